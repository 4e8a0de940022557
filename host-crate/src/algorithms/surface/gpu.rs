//! Marching cubes on the GPU: the passes of [`kernels::surface`], a slab at a time.

use std::ops::Range;

use kernels::surface::{Contour, Lattice, TILE_GROUPS, TILE_WORDS};

use super::slab::Slab;
use crate::algorithms::Gpu;
use crate::{Error, Result};

/// Bytes in a vertex, and in a triangle.
const ITEM_BYTES: usize = 12;

/// Bytes of signs and numbering for each tile.
const TABLE_BYTES: usize = 8 * TILE_WORDS + 4 * TILE_GROUPS + 16;

/// Appends the mesh of `contour`, whose lattice has cells and holds the table's samples.
pub fn extract(cx: &dyn Gpu, contour: &Contour) -> Result<()> {
    let (lattice, budget) = (&contour.lattice, cx.budget()?);
    let slab_bytes = |tiles: Range<usize>| {
        let classified = reached(lattice, reached(lattice, tiles));
        classified.len() * TABLE_BYTES + cx.window_bytes(lattice.samples_of(classified).len())
    };

    let (mut next, mut earlier) = (0, [0, 0]);
    while next < lattice.tiles() {
        // The size of the mesh is not known yet, so a third of the memory is left for it.
        let tiles = longest(next..lattice.tiles(), budget / 3 * 2, slab_bytes);
        let room = remainder(budget, slab_bytes(tiles.clone()))?;
        let slab = Slab::new(cx, contour, tiles.clone(), earlier)?;
        let piece_bytes = |tiles| slab.counts(tiles).iter().sum::<usize>() * ITEM_BYTES;
        while next < tiles.end {
            let piece = longest(next..tiles.end, room, piece_bytes);
            remainder(budget, budget - room + piece_bytes(piece.clone()))?;
            next = piece.end;
            slab.emit(piece)?;
        }
        earlier = slab.start_of(next);
    }
    Ok(())
}

/// `tiles`, with the later ones that their cells and edges reach.
pub fn reached(lattice: &Lattice, tiles: Range<usize>) -> Range<usize> {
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
