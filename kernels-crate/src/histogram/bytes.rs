//! Counting elements of one byte. They have so few values that it is quicker to count those, and
//! to find each value's bin afterwards.

use super::tally::{self, Copies, Tally, add_to_total};
use super::{Binning, Count, ROW, Ruler};
use crate::fused::Rows;
use crate::ops::cast;
use crate::shared_array;
use crate::simt::memory::{self, GROUP};
use crate::simt::thread::{block_idx_x, keep_loop_rolled, sync_threads, thread_idx_x};

/// How many values a byte has.
pub const BYTE_VALUES: usize = 256;
/// Rows that a thread loads at once. On an H100, 2^28 bytes take 100 µs with 12, and 109 µs with 6.
const ROWS: usize = 12;
/// The same where each byte is a load of its own.
const PARTIAL_ROWS: usize = 3;

/// A bin for each value of a byte.
#[derive(Clone, Copy, Debug)]
pub struct ByteValues;

// SAFETY: every byte is below the number of bins.
unsafe impl Binning for ByteValues {
    type Value = u8;
    const NAME: &'static str = "values";

    #[inline(always)]
    fn bins(&self) -> u32 {
        BYTE_VALUES as u32
    }

    #[inline(always)]
    fn guess(&self, byte: u8) -> (u32, bool) {
        (byte.into(), true)
    }

    #[inline(always)]
    unsafe fn search<const N: usize>(&self, _: [u8; N], bins: [u32; N], _: *const u8) -> [u32; N] {
        bins
    }
}

/// The bin of the number that `byte` stands for, if it has one.
///
/// # Safety
/// `table` is the binning's.
#[inline(always)]
pub unsafe fn bin_of_byte<B: Binning<Value: Ruler>>(
    binning: &B,
    table: *const B::Value,
    byte: u8,
    is_signed: bool,
) -> Option<u32> {
    let number = if is_signed { i32::from(byte.cast_signed()) } else { i32::from(byte) };
    // SAFETY: the caller's contract.
    let [bin] = unsafe { binning.bins_of([cast(number)], table) };
    (bin < binning.bins()).then_some(bin)
}

/// Counts the expression's elements, which are bytes.
///
/// # Safety
/// The inputs hold the extent, the other arguments are as [`Count`] says, and there is a block for
/// each `span` elements.
#[inline(always)]
pub unsafe fn count_bytes<B: Binning<Value: Ruler>>(arguments: &Count<B>) {
    let Count { extent, span, totals, table, binning, is_signed } = *arguments;
    let words = shared_array![u32; tally::WORDS];
    // SAFETY: the caller's contract. Barriers part the tally's stages, and it has a bin for each byte.
    unsafe {
        let (totals, table) = (memory::global(totals), memory::global(table.cast_mut()));
        let tally = Copies::new(words, totals, ByteValues.bins());
        sync_threads();

        let start = block_idx_x() as usize * span;
        let (mut first, end) =
            (start + thread_idx_x() as usize * GROUP, extent.len.min(start + span));
        // Whole rows have a loop to themselves, in which a group stays packed in one register.
        while first + (ROWS - 1) * ROW + GROUP <= extent.aligned_len.min(end) {
            keep_loop_rolled();
            let rows = Rows::<ROWS>::evaluate_as(true, &extent, first, ROW);
            rows.values::<u8, 0>().as_flattened().iter().for_each(|&byte| tally.add(byte.into()));
            first += ROWS * ROW;
        }
        while first < end {
            keep_loop_rolled();
            let rows = Rows::<PARTIAL_ROWS>::evaluate_as(false, &extent, first, ROW);
            let left = (end - first) as u32;
            for (item, &byte) in rows.values::<u8, 0>().as_flattened().iter().enumerate() {
                if ((item / GROUP * ROW + item % GROUP) as u32) < left {
                    tally.add(byte.into());
                }
            }
            first += PARTIAL_ROWS * ROW;
        }
        sync_threads();

        tally.for_each_count(|byte, count| {
            if let Some(bin) = bin_of_byte(&binning, table, byte as u8, is_signed) {
                add_to_total(totals, bin, count);
            }
        });
    }
}
