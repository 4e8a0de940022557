//! One slab on the device: its samples, its tables, and the launches that use them.

use std::ops::Range;

use kernels::surface::passes::{Classify, Emit, Slab};
use kernels::surface::{Contour, Numbering, TILE_GROUPS, TILE_WORDS};

use super::reached;
use crate::codegen::Library;
use crate::driver::Shape;
use crate::gpu::kernel;
use crate::memory::{Array, Queue};
use crate::mesh::Mesh;
use crate::{DeviceVec, Result};

/// A run of tiles whose vertices and triangles are numbered, ready to be written.
pub(super) struct Surveyed<'a> {
    queue: &'a Queue,
    contour: &'a Contour,
    slab: Slab,
    /// Where each counted tile starts in the mesh, and where the last ends.
    starts: Vec<[u64; 2]>,
    /// What the slab's addresses point into.
    _memory: (Option<DeviceVec<u8>>, DeviceVec<u64>, DeviceVec<u16>, DeviceVec<u64>),
}

impl<'a> Surveyed<'a> {
    /// Classifies and counts `tiles`, before which the mesh has `earlier` vertices and triangles.
    pub fn new(
        queue: &'a Queue,
        contour: &'a Contour,
        samples: &'a Array<'_>,
        tiles: Range<usize>,
        earlier: [u64; 2],
    ) -> Result<Self> {
        let Contour { lattice, inside, dtype, .. } = *contour;
        let counted = reached(&lattice, tiles.clone());
        let classified = reached(&lattice, counted.clone());

        let needed = lattice.samples_of(classified.clone());
        let bytes = needed.start * dtype.size()..needed.end * dtype.size();
        let upload = |all: *mut u8| {
            // SAFETY: the array is borrowed, and elements have no padding.
            queue
                .upload(&unsafe { std::slice::from_raw_parts(all, samples.bytes()) }[bytes.clone()])
        };
        let uploaded = samples.host_address().map(upload).transpose()?;
        // SAFETY: the two launches fill them.
        let (mut signs, mut groups, mut totals) = unsafe {
            (
                queue.allocate::<u64>(classified.len() * TILE_WORDS)?,
                queue.allocate::<u16>(counted.len() * TILE_GROUPS * 2)?,
                queue.allocate::<u64>(counted.len() * 2)?,
            )
        };
        let slab = Slab {
            lattice,
            first_tile: tiles.start,
            samples: match &uploaded {
                Some(uploaded) => queue.read(uploaded)? as u64,
                None => queue.claim(samples, false)? + bytes.start as u64,
            },
            first_sample: needed.start,
            dtype,
            classified: classified.len(),
            signs: queue.write(&mut signs)? as u64,
            counted: counted.len(),
            tiles: queue.write(&mut totals)? as u64,
            groups: queue.write(&mut groups)? as u64,
        };
        // SAFETY: the arrays have the lengths that the slab states, and are claimed.
        unsafe {
            launch(queue, "surface_classify", classified, &Classify { slab, inside })?;
            launch(queue, "surface_count", counted.clone(), &slab)?;
        }

        // The host has to learn the mesh's size anyway, so it adds up the tiles itself.
        let mut starts = vec![[0; 2]; counted.len() + 1];
        queue.copy(starts[..counted.len()].as_flattened_mut(), &totals)?;
        Numbering::accumulate(&mut starts, earlier);
        Mesh::check_size(starts[counted.len()][0])?;
        queue.copy(&mut totals, starts[..counted.len()].as_flattened())?;
        Ok(Self { queue, contour, slab, starts, _memory: (uploaded, signs, groups, totals) })
    }

    /// The numbers of vertices and of triangles in some of the surveyed tiles.
    pub fn counts(&self, tiles: Range<usize>) -> [usize; 2] {
        let [start, end] =
            [tiles.start, tiles.end].map(|at| self.starts[at - self.slab.first_tile]);
        [0, 1].map(|kind| (end[kind] - start[kind]) as usize)
    }

    /// Adds the vertices and triangles of some of the surveyed tiles to `mesh`.
    pub fn append_to(&self, mesh: &mut Mesh, tiles: Range<usize>) -> Result<()> {
        let (queue, counts) = (self.queue, self.counts(tiles.clone()));
        if counts == [0, 0] {
            return Ok(());
        }
        // SAFETY: the launch fills them.
        let (mut vertices, mut triangles) = unsafe {
            (queue.allocate::<f32>(3 * counts[0])?, queue.allocate::<u32>(3 * counts[1])?)
        };
        let arguments = Emit {
            slab: self.slab,
            field: self.contour.field,
            first_tile: tiles.start,
            vertices: queue.write(&mut vertices)? as u64,
            triangles: queue.write(&mut triangles)? as u64,
        };
        // SAFETY: the tiles that these reach are counted, and the outputs have room for the counts.
        unsafe { launch(queue, "surface_emit", tiles, &arguments) }?;
        let (new_vertices, new_triangles) = mesh.grow(counts)?;
        queue.copy(new_vertices.as_flattened_mut(), &vertices)?;
        queue.copy(new_triangles.as_flattened_mut(), &triangles)
    }
}

/// Queues the pass `name`, with a block for each of `tiles`.
///
/// # Safety
/// That pass's contract holds.
unsafe fn launch<A: Copy>(
    queue: &Queue,
    name: &str,
    tiles: Range<usize>,
    arguments: &A,
) -> Result<()> {
    let kernel = kernel(queue, Library::Surface, name)?;
    // SAFETY: the caller's contract.
    unsafe { queue.launch(&kernel, Shape::new(tiles.len(), TILE_GROUPS), arguments) }
}
