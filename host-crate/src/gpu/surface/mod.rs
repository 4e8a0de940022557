//! Marching cubes on the GPU: the passes of [`kernels::surface`], a slab at a time.

mod slab;

use std::ops::Range;

use kernels::surface::{Contour, Lattice, TILE_GROUPS, TILE_WORDS};

use self::slab::Surveyed;
use crate::memory::{Array, Device, Queue};
use crate::mesh::Mesh;
use crate::{Error, Result};

/// Bytes in a vertex, and in a triangle.
const ITEM_BYTES: usize = 12;

/// Bytes of signs and numbering for each tile.
const TABLE_BYTES: usize = 8 * TILE_WORDS + 4 * TILE_GROUPS + 16;

/// The mesh of `contour`, whose lattice has cells and holds `samples`. Those are one array, on the
/// host or on the device.
pub(crate) fn surface(queue: &Queue, contour: &Contour, samples: &Array<'_>) -> Result<Mesh> {
    let (lattice, budget) = (&contour.lattice, queue.budget()?);
    let sample_bytes = if samples.is_on_device() { 0 } else { samples.dtype.size() };
    let slab_bytes = |tiles: Range<usize>| {
        let classified = reached(lattice, reached(lattice, tiles));
        classified.len() * TABLE_BYTES + lattice.samples_of(classified).len() * sample_bytes
    };

    let mut mesh = Mesh::default();
    let mut next = 0;
    while next < lattice.tiles() {
        // The size of the mesh is not known yet, so a third of the memory is left for it.
        let tiles = longest(next..lattice.tiles(), budget / 3 * 2, slab_bytes);
        let room = remainder(budget, slab_bytes(tiles.clone()))?;
        let slab = Surveyed::new(queue, contour, samples, tiles.clone(), mesh.counts())?;
        let piece_bytes = |tiles| slab.counts(tiles).iter().sum::<usize>() * ITEM_BYTES;
        while next < tiles.end {
            let piece = longest(next..tiles.end, room, piece_bytes);
            remainder(budget, budget - room + piece_bytes(piece.clone()))?;
            next = piece.end;
            slab.append_to(&mut mesh, piece)?;
        }
    }
    Ok(mesh)
}

/// Whether an earlier surface has paid for compiling the kernels.
pub(crate) fn is_compiled(device: &Device) -> bool {
    device.kernel(("whole", "surface_emit")).is_some()
}

/// `tiles`, with the later ones that their cells and edges reach.
fn reached(lattice: &Lattice, tiles: Range<usize>) -> Range<usize> {
    tiles.start..lattice.tiles().min(tiles.end + lattice.reach())
}

/// The longest start of `tiles` whose `bytes` are within `room`, or else the first tile.
fn longest(
    tiles: Range<usize>,
    room: usize,
    bytes: impl Fn(Range<usize>) -> usize,
) -> Range<usize> {
    let (mut fits, mut too_long) = (tiles.start + 1, tiles.end + 1);
    while too_long - fits > 1 {
        let end = fits.midpoint(too_long);
        *(if bytes(tiles.start..end) <= room { &mut fits } else { &mut too_long }) = end;
    }
    tiles.start..fits
}

fn remainder(available: usize, needed: usize) -> Result<usize> {
    available.checked_sub(needed).ok_or(Error::OutOfDeviceMemory { needed, available })
}
