//! Counting elements into bins, for histograms and for the passes of a radix select.
//!
//! A [`Binning`] says which bin an element belongs to, on either device. Each block gathers the
//! counts of its part of the input in shared memory, and then adds them to the 64-bit totals.

mod binning;
mod bytes;
mod intervals;
mod tally;

pub use binning::{Binning, Digits, MAX_BINS};
pub use bytes::{BYTE_VALUES, ByteValues, bin_of_byte, count_bytes};
pub use intervals::{Edges, Even, Intervals, Listed, Ruler};
pub use tally::{Cache, Copies, FEW_BINS, Tally};

use crate::fused::{Extent, Rows};
use crate::shared_array;
use crate::simt::memory::{self, GROUP};
use crate::simt::thread::{block_idx_x, sync_threads, thread_idx_x};

/// Threads in a block.
pub const THREADS: usize = 512;
const ROW: usize = THREADS * GROUP;
/// A block's elements are a multiple of this, and so of the two or three rows that it loads at once.
pub const TILE: usize = 6 * ROW;

/// The arguments of [`count`] and [`count_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Count<B: Binning> {
    /// The elements to count.
    pub extent: Extent,
    /// Elements for each block: a multiple of [`TILE`], below 2^31.
    pub span: usize,
    /// A total for each bin, which the launch adds to.
    pub totals: *mut u64,
    /// The table that `binning` was made from.
    pub table: *const B::Value,
    /// Which bin each element belongs to.
    pub binning: B,
    /// For [`count_bytes`], whether the bytes stand for signed numbers.
    pub is_signed: bool,
}

/// Counts the expression's elements, which have the type `B::Value`.
///
/// # Safety
/// The inputs hold the extent, the other arguments are as [`Count`] says, `T` has room for the
/// bins, and there is a block for each `span` elements.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexing keeps the array in registers")]
pub unsafe fn count<B: Binning, T: Tally, const ROWS: usize, const ITEMS: usize>(
    arguments: &Count<B>,
) {
    const { assert!(ITEMS == ROWS * GROUP && TILE.is_multiple_of(ROWS * ROW)) };
    let Count { extent, span, totals, table, binning, .. } = *arguments;
    let words = shared_array![u32; tally::WORDS];
    // SAFETY: both are in device memory.
    let (totals, table) = unsafe { (memory::global(totals), memory::global(table.cast_mut())) };
    // SAFETY: the caller's contract, and nothing else uses `words`.
    let tally = unsafe { T::new(words, totals, binning.bins()) };
    sync_threads();

    let start = block_idx_x() as usize * span;
    let mut first = start + thread_idx_x() as usize * GROUP;
    let end = extent.len.min(start + span);
    while first < end {
        // SAFETY: the caller's contract; the binning's bins are the tally's.
        unsafe {
            let rows = Rows::<ROWS>::evaluate(&extent, first, ROW);
            let values = rows.values::<B::Value, 0>();
            let values: [_; ITEMS] =
                core::array::from_fn(|item| values[item / GROUP][item % GROUP]);
            let mut bins = binning.bins_of(values, table);
            if !rows.is_whole() {
                let exists = |item| rows.index(item / GROUP) + item % GROUP < extent.len;
                bins = core::array::from_fn(
                    |item| if exists(item) { bins[item] } else { binning.bins() },
                );
            }
            for item in 0..ITEMS {
                tally.add(bins[item]);
            }
        }
        first += ROWS * ROW;
    }
    sync_threads();
    // SAFETY: every thread has finished adding.
    unsafe { tally.flush() };
}

macro_rules! entry_points {
    ($($name:literal: $binning:ty, $rows:literal;)*) => {$(
        entry_points!(@one "few", Copies, $name, $binning, $rows);
        entry_points!(@one "many", Cache, $name, $binning, $rows);
    )*};
    (@one $bins:literal, $tally:ty, $name:literal, $binning:ty, $rows:literal) => {
        entry_point!(
            "histogram",
            concat!("count_", $bins, "_", $name),
            Count<$binning>,
            count::<_, $tally, $rows, { $rows * GROUP }>
        );
    };
}

// Each has as many rows as fit in 64 registers, which lets two blocks share a multiprocessor.
entry_points! {
    "even_f32": Intervals<f32, Even>, 3;
    "even_f64": Intervals<f64, Even>, 2;
    "listed_f32": Intervals<f32, Listed>, 3;
    "listed_f64": Intervals<f64, Listed>, 2;
    "digits_u64": Digits, 2;
}
entry_point!("histogram", "count_bytes_even_f32", Count<Intervals<f32, Even>>, count_bytes);
entry_point!("histogram", "count_bytes_listed_f32", Count<Intervals<f32, Listed>>, count_bytes);
