//! Sorts short rows on chip, by a bitonic network. A key's index breaks ties, which makes that stable.

use super::THREADS;
use crate::element::Dtype;
use crate::fused::{Extent, Rows};
use crate::shared_array;
use crate::simt::memory::{self, GROUP};
use crate::simt::thread::{block_idx_x, keep_loop_rolled, sync_threads, thread_idx_x};

/// The slots of a block. Each of its rows takes a power of two of them, and at least a group.
pub const SLOTS: usize = 4096;

/// Puts [keys](crate::element::Element::to_key) in the order that is wanted.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Direction {
    /// The bits that are flipped, of every key but the next.
    pub flipped: u64,
    /// The key of a NaN, which stays last.
    pub nan: u64,
    /// Whether there is such a key.
    pub has_nan: bool,
}

impl Direction {
    /// What a key is sorted by. The rank of that is the key again.
    #[inline(always)]
    pub fn rank(self, key: u64) -> u64 {
        if self.has_nan & (key == self.nan) { key } else { key ^ self.flipped }
    }
}

/// [`from_key`](crate::element::Element::from_key) as masks, so that one kernel serves every type.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Decoding {
    /// A key's highest bit.
    high: u64,
    /// The bits that are flipped in a key which has that, and in one which has not.
    flipped_if_high: u64,
    flipped_if_low: u64,
}

impl Decoding {
    /// That of the keys of `dtype`.
    pub const fn new(dtype: Dtype) -> Self {
        let high = 1 << (8 * dtype.size() - 1);
        let flipped = if dtype.is_float() || dtype.is_signed() { high } else { 0 };
        let flipped_if_low = if dtype.is_float() { high | (high - 1) } else { flipped };
        Self { high, flipped_if_high: flipped, flipped_if_low }
    }

    /// The bits of the element with this key.
    #[inline(always)]
    pub fn bits(self, key: u64) -> u64 {
        key ^ if key & self.high == 0 { self.flipped_if_low } else { self.flipped_if_high }
    }
}

/// The arguments of [`sort_rows`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortRows {
    /// Whole rows of keys, from the job's first. Its `aligned_len` is zero unless every row is aligned.
    pub extent: Extent,
    /// Keys in a row.
    pub len: u32,
    /// The logarithm of a row's slots.
    pub slots_log2: u32,
    /// The order.
    pub direction: Direction,
    /// How keys become elements again.
    pub decoding: Decoding,
    /// Whether a key's result is its index within its row, rather than its element.
    pub gives_indices: bool,
    /// Bytes in a result.
    pub size: u32,
    /// Room for the result of each key in order.
    pub output: *mut u8,
}

/// # Safety
/// The inputs hold the extent, the expression gives keys, the rest is as [`SortRows`] says, and there is a
/// block for each [`SLOTS`] slots.
#[inline(always)]
pub unsafe fn sort_rows(arguments: &SortRows) {
    let &SortRows { extent, len, slots_log2, direction, decoding, gives_indices, size, output } =
        arguments;
    let (ranks, indices) = (shared_array![u64; SLOTS], shared_array![u16; SLOTS]);
    let (thread, slots, len) = (thread_idx_x() as usize, 1 << slots_log2, len as usize);
    // Where a slot's row starts and ends, and its place there.
    let locate = |slot: usize| {
        let start = ((block_idx_x() as usize * SLOTS + slot) >> slots_log2) * len;
        (start, extent.len.min(start + len), slot & (slots - 1))
    };
    // SAFETY: the caller's contract. Between two barriers each slot belongs to one thread.
    unsafe {
        for round in 0..SLOTS / (THREADS * GROUP) {
            keep_loop_rolled();
            let first = (round * THREADS + thread) * GROUP;
            let (start, end, place) = locate(first);
            let row = Extent { len: end, position: 0, aligned_len: extent.aligned_len.min(end) };
            let [keys] = Rows::<1>::evaluate(&row, start + place, GROUP).values::<u64, 0>();
            for (lane, key) in keys.into_iter().enumerate() {
                ranks.write(
                    first + lane,
                    if place + lane < len { direction.rank(key) } else { u64::MAX },
                );
                indices.write(first + lane, (place + lane) as u16);
            }
        }
        for merged in 1..slots_log2 + 1 {
            keep_loop_rolled();
            for level in (0..merged).rev() {
                keep_loop_rolled();
                sync_threads();
                // The first step of a merge pairs mirror images, so every run ascends.
                let distance = if level + 1 == merged { (1 << merged) - 1 } else { 1 << level };
                for round in 0..SLOTS / (2 * THREADS) {
                    let pair = round * THREADS + thread;
                    let low = pair + (pair >> level << level);
                    let [a, b] =
                        [low, low ^ distance].map(|slot| (ranks.read(slot), indices.read(slot)));
                    if (b.0 < a.0) | (b.0 == a.0) & (b.1 < a.1) {
                        for (slot, (rank, index)) in [(low, b), (low ^ distance, a)] {
                            ranks.write(slot, rank);
                            indices.write(slot, index);
                        }
                    }
                }
            }
        }
        sync_threads();
        for slot in (0..SLOTS / THREADS).map(|round| round * THREADS + thread) {
            keep_loop_rolled();
            let (start, end, place) = locate(slot);
            if start + place < end {
                let result = match gives_indices {
                    true => indices.read(slot).into(),
                    false => decoding.bits(direction.rank(ranks.read(slot))),
                };
                let to = memory::global(output).add((start + place) * size as usize);
                match size {
                    1 => to.write(result as u8),
                    2 => to.cast::<u16>().write(result as u16),
                    4 => to.cast::<u32>().write(result as u32),
                    _ => to.cast::<u64>().write(result),
                }
            }
        }
    }
}

entry_point!("axis", "sort_rows", SortRows, sort_rows);
