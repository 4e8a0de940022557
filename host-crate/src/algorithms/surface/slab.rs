//! One slab on the device: its samples, its tables, and the launches that use them.

use std::ops::Range;

use kernels::surface::passes::{self, Classify, Emit};
use kernels::surface::{Contour, Numbering, TILE_GROUPS, TILE_WORDS};

use super::check_size;
use super::gpu::reached;
use crate::algorithms::Gpu;
use crate::codegen::Library;
use crate::driver::Shape;
use crate::gpu::KernelId;
use crate::memory::{Array, Queue};
use crate::program::Program;
use crate::{DeviceVec, Dtype, Result};

const PASSES: [&str; 3] = ["surface_classify", "surface_count", "surface_emit"];

pub fn kernels() -> [KernelId; 3] {
    PASSES.map(|name| KernelId::whole(Library::Surface, name, None))
}

/// A run of tiles whose vertices and triangles are numbered, ready to be written.
pub struct Slab<'a> {
    cx: &'a dyn Gpu,
    contour: &'a Contour,
    slab: passes::Slab,
    /// Where each counted tile starts in the mesh, and where the last ends.
    starts: Vec<[u64; 2]>,
    /// What the slab's addresses point into.
    _memory: (Array<'a>, DeviceVec<u64>, DeviceVec<u16>, DeviceVec<u64>),
}

impl<'a> Slab<'a> {
    /// Classifies and counts `tiles`, before which the mesh has `earlier` vertices and triangles.
    pub fn new(
        cx: &'a dyn Gpu,
        contour: &'a Contour,
        tiles: Range<usize>,
        earlier: [u64; 2],
    ) -> Result<Self> {
        let (queue, Contour { lattice, inside, dtype, .. }) = (cx.queue(), *contour);
        let counted = reached(&lattice, tiles.clone());
        let classified = reached(&lattice, counted.clone());

        let needed = lattice.samples_of(classified.clone());
        let samples = cx.window(needed.clone())?;
        // SAFETY: the two launches fill them.
        let (mut signs, mut groups, mut totals) = unsafe {
            (
                queue.allocate::<u64>(classified.len() * TILE_WORDS)?,
                queue.allocate::<u16>(counted.len() * TILE_GROUPS * 2)?,
                queue.allocate::<u64>(counted.len() * 2)?,
            )
        };
        let slab = passes::Slab {
            lattice,
            first_tile: tiles.start,
            samples: queue.claim(&samples, false)?,
            first_sample: needed.start,
            dtype,
            classified: classified.len(),
            signs: queue.write(&mut signs)? as u64,
            counted: counted.len(),
            tiles: queue.write(&mut totals)? as u64,
            groups: queue.write(&mut groups)? as u64,
        };
        let [classify, count, _] = kernels();
        // SAFETY: the arrays have the lengths that the slab states, and are claimed.
        unsafe {
            launch(queue, &classify, classified, &Classify { slab, inside })?;
            launch(queue, &count, counted.clone(), &slab)?;
        }

        // The host has to learn the mesh's size anyway, so it adds up the tiles itself.
        let mut starts = vec![[0; 2]; counted.len() + 1];
        queue.copy(starts[..counted.len()].as_flattened_mut(), &totals)?;
        Numbering::accumulate(&mut starts, earlier);
        check_size(starts[counted.len()][0])?;
        queue.copy(&mut totals, starts[..counted.len()].as_flattened())?;
        Ok(Self { cx, contour, slab, starts, _memory: (samples, signs, groups, totals) })
    }

    /// The numbers of vertices and of triangles before one of the counted tiles.
    pub fn start_of(&self, tile: usize) -> [u64; 2] {
        self.starts[tile - self.slab.first_tile]
    }

    /// The numbers of vertices and of triangles in some of the counted tiles.
    pub fn counts(&self, tiles: Range<usize>) -> [usize; 2] {
        let [start, end] = [tiles.start, tiles.end].map(|tile| self.start_of(tile));
        [0, 1].map(|kind| (end[kind] - start[kind]) as usize)
    }

    /// Appends the vertices and triangles of some of the counted tiles.
    pub fn emit(&self, tiles: Range<usize>) -> Result<()> {
        let (queue, counts) = (self.cx.queue(), self.counts(tiles.clone()));
        if counts == [0, 0] {
            return Ok(());
        }
        // SAFETY: the launch fills the arrays: the tiles that these reach are counted, and the
        // arrays have room for the counts. Each output's new elements are used only by its copy.
        unsafe {
            let vertices = queue.allocate_array(3 * counts[0], Dtype::F32)?;
            let triangles = queue.allocate_array(3 * counts[1], Dtype::U32)?;
            let arguments = Emit {
                slab: self.slab,
                field: self.contour.field,
                first_tile: tiles.start,
                vertices: queue.claim(&vertices, true)?,
                triangles: queue.claim(&triangles, true)?,
            };
            launch(queue, &kernels()[2], tiles, &arguments)?;
            queue.copy_array(&self.cx.extend(0, vertices.len)?, &vertices)?;
            queue.copy_array(&self.cx.extend(1, triangles.len)?, &triangles)
        }
    }
}

/// Queues a pass, with a block for each of `tiles`.
///
/// # Safety
/// That pass's contract holds.
unsafe fn launch<A: Copy>(
    queue: &Queue,
    pass: &KernelId,
    tiles: Range<usize>,
    arguments: &A,
) -> Result<()> {
    let kernel = pass.compile(queue, &Program::default())?;
    // SAFETY: the caller's contract.
    unsafe { kernel.launch(queue, Shape::new(tiles.len(), TILE_GROUPS), arguments) }
}
