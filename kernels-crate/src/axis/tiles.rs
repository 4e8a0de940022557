//! A map whose threads cover the elements in tiles, for an expression that reads a transposed view.
//!
//! A warp has a few neighbouring groups of each of several rows. So it uses whole sectors both of the
//! arrays that lie along the rows and of those that lie down the columns, with no shared memory.

use super::THREADS;
use crate::fused::{Extent, Rows};
use crate::simt::memory::GROUP;
use crate::simt::thread::{block_idx_x, thread_idx_x};

/// Neighbouring threads with neighbouring groups, which leaves a warp eight rows.
const ABREAST: usize = 4;

/// The most rows in a tile. On an H100, adding a transpose of 2^26 `f32`s takes 269 µs so, and 287 µs with 16.
pub const MOST_ROWS: usize = THREADS / ABREAST;

/// The arguments of [`map`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tiles {
    /// The elements, as rows of which the last may be short.
    pub extent: Extent,
    /// Elements in a row.
    pub width: usize,
    /// The logarithm of the rows in a tile. A tile has a group for each thread of a block.
    pub rows_log2: u32,
    /// Tiles across a row.
    pub across: u32,
}

/// Stores the expressions' results.
///
/// # Safety
/// The arrays hold the extent, a tile has at most [`MOST_ROWS`], and there is a block for each tile.
#[inline(always)]
pub unsafe fn map(&Tiles { extent, width, rows_log2, across }: &Tiles) {
    let (band, thread) = (block_idx_x() / across.max(1), thread_idx_x() as usize);
    let (part, row) =
        ((thread / ABREAST) >> rows_log2, (thread / ABREAST) & ((1 << rows_log2) - 1));
    let row = (band as usize) << rows_log2 | row;
    let group = (block_idx_x() - band * across) as usize * (THREADS >> rows_log2)
        + part * ABREAST
        + thread % ABREAST;
    // A row has the groups that start in it, so every group is aligned whatever the width.
    let first = (row * width).next_multiple_of(GROUP) + group * GROUP;
    if first < extent.len.min((row + 1) * width) {
        // SAFETY: the caller's contract; threads have different groups.
        unsafe { Rows::<1>::evaluate(&extent, first, GROUP).emit() }
    }
}

entry_point!("axis", "map_in_tiles", Tiles, map);
