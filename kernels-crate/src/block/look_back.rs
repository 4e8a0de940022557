//! A scan across all blocks of a launch, in one pass: Merrill and Garland's decoupled look-back.
//!
//! Each block publishes its own total, as its *tile status*, as soon as it has one. It then reads
//! the statuses of the blocks before it, back to the nearest that has already published a *prefix*,
//! the merge of everything up to and including that block, and publishes its own prefix in turn.
//!
//! A block waits only for blocks of lower index, which the GPU starts first.

use core::cell::Cell;

use super::warp_index;
use crate::simt::status::StatusWord;
use crate::simt::thread::{block_idx_x, sync_threads};
use crate::simt::warp::{Shuffle, WARP_SIZE, lane_id, warp_shuffle_idx, warp_vote_ballot};
use crate::{shared_array, warp};

/// Statuses that each lane reads at once. News of a prefix travels `WINDOW * WARP_SIZE` blocks in
/// each trip to memory, which has to outrun the rate at which blocks finish. On an H100 a scan
/// of 2^28 `u32` takes 0.72 ms with 2, and 0.74 with 4.
const WINDOW: usize = 2;

/// Words in a tile status: one sector of the cache. With statuses packed side by side, blocks slow
/// each other's reads, and a scan of 2^28 `u32` on an H100 took 0.90 ms rather than 0.77.
const WORDS: usize = 4;

/// How totals may be grouped when they are merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// In any way: the merge is exactly associative.
    Any,
    /// One block after another. A merge that rounds then gives the same bits on every run,
    /// whichever prefix a block happens to find.
    InOrder,
}

/// The totals of some neighbouring blocks, which the lanes of a warp hold a row at a time.
#[derive(Clone, Copy)]
pub struct Window<T> {
    totals: [T; WINDOW],
    /// The place of the first that counts.
    first: u32,
}

/// This lane's place in a row of a [`Window`].
#[inline(always)]
fn place(row: usize) -> u32 {
    (row * WARP_SIZE) as u32 + lane_id()
}

impl<T: Shuffle> Window<T> {
    /// The window with `change` made to each total.
    #[inline(always)]
    pub fn map<U>(self, change: impl Fn(T) -> U) -> Window<U> {
        Window { totals: self.totals.map(change), first: self.first }
    }

    /// The window from the last total that `is_wanted`, or all of it if none is.
    #[inline(always)]
    pub fn since_last(mut self, is_wanted: impl Fn(T) -> bool) -> Self {
        for (row, &total) in self.totals.iter().enumerate() {
            if let Some(lane) = warp_vote_ballot(is_wanted(total)).checked_ilog2() {
                self.first = self.first.max((row * WARP_SIZE) as u32 + lane);
            }
        }
        self
    }

    /// Gives lane 0 the merge of the totals.
    #[inline(always)]
    pub fn merge(self, identity: T, grouping: Grouping, merge: impl Fn(T, T) -> T + Copy) -> T {
        let mut merged = identity;
        for (row, &value) in self.totals.iter().enumerate() {
            let value = if place(row) < self.first { identity } else { value };
            merged = match grouping {
                Grouping::Any => merge(merged, warp::reduce(value, merge)),
                Grouping::InOrder => {
                    // Several shuffles at a time overlap; all at once would cost registers.
                    const AT_ONCE: u32 = 8;
                    let skipped = self.first.saturating_sub((row * WARP_SIZE) as u32);
                    (skipped / AT_ONCE..WARP_SIZE as u32 / AT_ONCE).fold(merged, |merged, batch| {
                        let value = |step| warp_shuffle_idx(value, batch * AT_ONCE + step);
                        (0..AT_ONCE).map(value).fold(merged, merge)
                    })
                }
            };
        }
        merged
    }
}

/// Where the blocks of a one-dimensional launch publish their totals.
///
/// Each word holds 32 bits of a total and a stamp with the launch's epoch. So a status needs no
/// fence, and the memory needs no clearing between launches.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Chain {
    /// [`Chain::BYTES_PER_BLOCK`] of device memory for each block. It starts as zeros, and is then
    /// used by one launch at a time.
    pub words: *mut u64,
    /// From 1 to [`Chain::LAST_EPOCH`], and different for each launch that uses these words.
    pub epoch: u32,
}

/// What a block has published so far.
#[derive(Clone, Copy)]
struct TileStatus<T> {
    value: T,
    is_valid: bool,
    is_prefix: bool,
}

impl Chain {
    /// The memory that each block needs. It holds a total of up to four 32-bit pieces.
    pub const BYTES_PER_BLOCK: usize = WORDS * size_of::<u64>();
    /// The greatest epoch. After it the words must be set to zero again.
    pub const LAST_EPOCH: u32 = u32::MAX >> 1;

    /// Takes each warp's total. Gives every thread the merge of `seed` and the totals of all warps
    /// of the launch before its own, then the same through the end of its block. Two barriers.
    ///
    /// Every thread of the launch must reach the call, once. The earlier value is always `merge`'s
    /// first argument.
    ///
    /// # Safety
    /// The fields are as they say, and the block has `WARPS` warps.
    #[inline(always)]
    pub unsafe fn exclusive_scan<T: Shuffle, const WARPS: usize>(
        &self,
        warp_total: T,
        identity: T,
        seed: T,
        grouping: Grouping,
        merge: impl Fn(T, T) -> T + Copy,
    ) -> (T, T) {
        let merge_blocks = |window: Window<T>| window.merge(identity, grouping, merge);
        // SAFETY: the caller's contract.
        unsafe {
            self.exclusive_scan_by::<T, WARPS>(warp_total, identity, seed, merge, merge_blocks)
        }
    }

    /// The same, for a caller who has a quicker way to give lane 0 the merge of a [`Window`].
    ///
    /// # Safety
    /// As for [`exclusive_scan`](Self::exclusive_scan).
    #[inline(always)]
    pub unsafe fn exclusive_scan_by<T: Shuffle, const WARPS: usize>(
        &self,
        warp_total: T,
        identity: T,
        seed: T,
        merge: impl Fn(T, T) -> T + Copy,
        merge_blocks: impl FnOnce(Window<T>) -> T,
    ) -> (T, T) {
        let (totals, results) = (shared_array![T; WARPS], shared_array![(T, T); WARPS]);
        let lane = lane_id() as usize;
        // SAFETY: the caller's contract. Each place of the two arrays has one writer, and a barrier
        // before it is read.
        unsafe {
            if lane == 0 {
                totals.write(warp_index(), warp_total);
            }
            sync_threads();
            if warp_index() == 0 {
                let merge_warps = |count: usize| {
                    let mut merged = identity;
                    for warp in (0..WARPS).filter(|&warp| warp < count) {
                        merged = merge(merged, totals.read(warp));
                    }
                    merged
                };
                let total = merge_warps(WARPS);
                // Waiting until after the look-back costs a scan 1% of its speed, but wide totals
                // would take too many registers meanwhile.
                let earlier_warps = (size_of::<T>() <= size_of::<u64>()).then(|| merge_warps(lane));
                let earlier_blocks = if block_idx_x() == 0 {
                    seed
                } else {
                    self.publish(total, false);
                    merge_blocks(self.look_back(identity))
                };
                self.publish(merge(earlier_blocks, total), true);
                let earlier_blocks = warp_shuffle_idx(earlier_blocks, 0);
                if lane < WARPS {
                    let earlier_warps = earlier_warps.unwrap_or_else(|| merge_warps(lane));
                    results.write(
                        lane,
                        (merge(earlier_blocks, earlier_warps), merge(earlier_blocks, total)),
                    );
                }
            }
            sync_threads();
            results.read(warp_index())
        }
    }

    /// Waits for the totals of the blocks before this one, back to a prefix.
    #[inline(always)]
    unsafe fn look_back<T: Shuffle>(&self, identity: T) -> Window<T> {
        let oldest = block_idx_x() as i32 - (WINDOW * WARP_SIZE) as i32;
        let mut totals = [identity; WINDOW];
        loop {
            // Places before the first block read its status again, and are never the nearest.
            let block = |row| (oldest + place(row) as i32).max(0) as u32;
            // SAFETY: the caller's contract.
            let statuses: [_; WINDOW] =
                core::array::from_fn(|row| unsafe { self.read(block(row), identity) });
            let (mut nearest, mut is_prefix) = (0, false);
            for (row, status) in statuses.iter().enumerate() {
                totals[row] = status.value;
                let prefixes = warp_vote_ballot(status.is_prefix);
                let missing = warp_vote_ballot(!status.is_valid);
                if prefixes | missing != 0 {
                    nearest =
                        ((row + 1) * WARP_SIZE - 1) as u32 - (prefixes | missing).leading_zeros();
                    is_prefix = prefixes > missing;
                }
            }
            if is_prefix {
                return Window { totals, first: nearest };
            }
        }
    }

    /// Publishes lane 0's `value` for this block.
    #[inline(always)]
    unsafe fn publish<T: Shuffle>(&self, value: T, is_prefix: bool) {
        let stamp = u64::from(self.epoch << 1 | u32::from(is_prefix)) << 32;
        if lane_id() == 0 {
            self.for_each_word(block_idx_x(), value, |word, piece| {
                // SAFETY: the caller's contract.
                unsafe { u64::store_relaxed(word, stamp | u64::from(piece)) };
                piece
            });
        }
    }

    /// The status of `block`. One whose words have different stamps is half written.
    #[inline(always)]
    unsafe fn read<T: Shuffle>(&self, block: u32, shape: T) -> TileStatus<T> {
        let (all_total, all_prefix) = (Cell::new(true), Cell::new(true));
        let value = self.for_each_word(block, shape, |word, _| {
            // SAFETY: the caller's contract.
            let word = unsafe { u64::load_relaxed(word) };
            let stamp = (word >> 32) as u32;
            all_total.set(all_total.get() & (stamp == self.epoch << 1));
            all_prefix.set(all_prefix.get() & (stamp == self.epoch << 1 | 1));
            word as u32
        });
        TileStatus {
            value,
            is_valid: all_total.get() | all_prefix.get(),
            is_prefix: all_prefix.get(),
        }
    }

    /// Replaces each piece of `value` by `exchange` of it and its word in the status of `block`.
    #[inline(always)]
    fn for_each_word<T: Shuffle>(
        &self,
        block: u32,
        value: T,
        exchange: impl Fn(*mut u64, u32) -> u32,
    ) -> T {
        let (status, pieces) = (self.words.wrapping_add(block as usize * WORDS), Cell::new(0));
        value.map_pieces(|piece| {
            let number = pieces.replace(pieces.get() + 1);
            assert!(number < WORDS);
            exchange(status.wrapping_add(number), piece)
        })
    }
}
