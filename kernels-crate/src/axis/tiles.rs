//! A map whose threads cover the elements in tiles, for an expression that reads a transposed view.
//!
//! A warp has a few neighbouring groups of each of several rows. So it uses whole sectors both of the
//! arrays that lie along the rows and of those that lie down the columns, with no shared memory.

use crate::fused::{Extent, Rows};
use crate::simt::memory::GROUP;
use crate::simt::thread::{block_idx_x, thread_idx_x};

use super::THREADS;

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
    /// The logarithm of the neighbouring threads that have neighbouring groups.
    pub abreast_log2: u32,
    /// The logarithm of the tiles in a stack. Blocks go down a stack, and then on to the next one across.
    pub stack_log2: u32,
    /// Tiles across a row.
    pub across: u32,
}

/// Stores the expressions' results.
///
/// # Safety
/// The arrays hold the extent, and there is a block for each tile of the stacks that cover it.
#[inline(always)]
pub unsafe fn map(&Tiles { extent, width, rows_log2, abreast_log2, stack_log2, across }: &Tiles) {
    let split = |number: u32, bits: u32| (number >> bits, number & ((1 << bits) - 1));
    let (stack, tile) = split(block_idx_x(), stack_log2);
    let band = stack / across.max(1);
    let (rest, beside) = split(thread_idx_x(), abreast_log2);
    let (part, row) = split(rest, rows_log2);
    let row = ((band << stack_log2 | tile) as usize) << rows_log2 | row as usize;
    let group = (stack - band * across) as usize * (THREADS >> rows_log2)
        + (part << abreast_log2 | beside) as usize;
    // A row has the groups that start in it, so every group is aligned whatever the width.
    let first = (row * width).next_multiple_of(GROUP) + group * GROUP;
    if first < extent.len.min((row + 1) * width) {
        // SAFETY: the caller's contract; threads have different groups.
        unsafe { Rows::<1>::evaluate(&extent, first, GROUP).emit() }
    }
}

entry_point!("axis", "map_in_tiles", Tiles, map);
