//! Marching cubes on one bit for each sample.
//!
//! The samples lie on a [`Lattice`], whose points are numbered in memory order with no gap
//! between rows, so that a volume of any shape costs the same for each sample. Three passes:
//!
//! 1. **Classify** packs whether each point is inside into [`Signs`].
//! 2. **Count** finds the crossed edges and cells of a [`GROUP`] of points with a few operations
//!    on words, and notes where in its [`TILE`] the group's vertices and triangles start. The host
//!    adds up the tiles, which completes the [`Numbering`].
//! 3. **Emit** places a vertex on each crossed edge of the [`Field`], and joins them. The index of
//!    a vertex is the number of crossed edges before it, which is a population count away from
//!    the numbering, so no table of edges is ever stored.
//!
//! Vertices are ordered by point and then axis, and triangles by cell. The CPU runs the same code
//! on each group as a GPU thread does, so how the work is divided leaves no trace in the mesh.

mod cases;
mod field;
mod lattice;
pub mod passes;
mod signs;

pub use cases::EDGES;
pub use field::{Field, Inside};
pub use lattice::{Edge, Lattice};
pub use signs::{Numbering, Signs};

use crate::element::Dtype;

/// Points whose signs share a word.
pub const WORD: usize = u64::BITS as usize;

/// Consecutive points that one thread works on. A word of signs holds these and the next two:
/// the far corner of the last cell, and the end of the edge that starts there.
pub const GROUP: usize = WORD - 2;

/// Groups in a tile, and threads in a block. A tile's vertices and triangles fit in `u16`.
pub const TILE_GROUPS: usize = 128;

/// Points in a tile.
pub const TILE: usize = TILE_GROUPS * GROUP;

/// Words of signs in a tile.
pub const TILE_WORDS: usize = TILE / WORD;

const _: () = assert!(TILE.is_multiple_of(WORD) && TILE * cases::MOST_TRIANGLES <= 0xffff);

/// A surface to find, all but its samples.
#[derive(Clone, Copy, Debug)]
pub struct Contour {
    /// Where the samples lie.
    pub lattice: Lattice,
    /// Their type.
    pub dtype: Dtype,
    /// Which of them are inside.
    pub inside: Inside,
    /// What they mean.
    pub field: Field,
}

/// A mask of the lowest `count` bits, or of all.
#[inline(always)]
pub const fn low_bits(count: usize) -> u64 {
    if count < WORD { (1 << count) - 1 } else { u64::MAX }
}

/// The positions of the bits that are set, lowest first.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let position = core::num::NonZero::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(position as usize)
    })
}
