//! A set of bits, with counts that tell how many are set before any place.

use super::THREADS;
use super::mask::{WORD, low_bits};
use crate::simt::memory::global;
use crate::simt::thread::{block_idx_x, index_1d, keep_loop_rolled, sync_threads, thread_idx_x};
use crate::simt::warp::WARP_SIZE;
use crate::{block, shared_array};

/// Words in a tile.
pub const TILE: usize = THREADS;

/// The bits and their counts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CountedBits {
    /// The bits.
    pub words: *mut u64,
    /// The number of words.
    pub len: usize,
    /// For each word, the bits that are set before it in its tile.
    pub within: *mut u16,
    /// For each tile, the bits that are set before it, and then the number of all.
    pub before: *mut u64,
}

impl CountedBits {
    /// How many bits are set up to and with `place`. Only the low 32 bits are given.
    ///
    /// # Safety
    /// The place exists, the counts are complete, and nobody writes them.
    #[inline(always)]
    pub unsafe fn through(&self, place: usize) -> u32 {
        let word = place / WORD;
        // SAFETY: the caller's contract.
        unsafe {
            let own = *self.words.add(word) & low_bits(place % WORD + 1);
            *self.before.add(word / TILE) as u32
                + u32::from(*self.within.add(word))
                + own.count_ones()
        }
    }

    /// The same, with its pointers marked as [`global`].
    ///
    /// # Safety
    /// They are to device memory.
    #[inline(always)]
    pub(super) unsafe fn on_device(self) -> Self {
        let Self { words, len, within, before } = self;
        // SAFETY: the caller's contract.
        unsafe {
            Self { words: global(words), len, within: global(within), before: global(before) }
        }
    }
}

/// Counts within a tile, and leaves its total in `before`.
///
/// # Safety
/// The bits are there, with room for one word at least, the counts have room, and there is a block for each tile.
#[inline(always)]
pub unsafe fn count(ranks: &CountedBits) {
    let (totals, index) = (shared_array![u32; THREADS / WARP_SIZE], index_1d());
    // SAFETY: the caller's contract.
    unsafe {
        let ranks = ranks.on_device();
        // After a branch here, the compiler would give each side its own copy of the scan's shuffles.
        let last = ranks.len.saturating_sub(1);
        let own =
            ranks.words.add(index.min(last)).read().count_ones() * u32::from(index < ranks.len);
        let (earlier, total) = block::exclusive_scan(own, 0, totals, |a, b| a + b);
        if index < ranks.len {
            ranks.within.add(index).write(earlier as u16);
        }
        if thread_idx_x() == 0 {
            ranks.before.add(block_idx_x() as usize).write(total.into());
        }
    }
}

/// Completes the counts.
///
/// # Safety
/// It follows [`count`], with one block.
#[inline(always)]
pub unsafe fn add_up(ranks: &CountedBits) {
    let (totals, tiles) = (shared_array![u32; THREADS / WARP_SIZE], ranks.len.div_ceil(TILE));
    let mut all = 0;
    for round in 0..=tiles / THREADS {
        keep_loop_rolled();
        let tile = round * THREADS + thread_idx_x() as usize;
        // SAFETY: the caller's contract; a barrier ends each round.
        unsafe {
            let before = global(ranks.before).add(tile.min(tiles));
            let own = before.read() as u32 * u32::from(tile < tiles);
            let (earlier, total) = block::exclusive_scan(own, 0, totals, |a, b| a + b);
            if tile <= tiles {
                before.write(all + u64::from(earlier));
            }
            all += u64::from(total);
        }
        sync_threads();
    }
}

entry_point!("image", "count_bits", CountedBits, count);
entry_point!("image", "add_up_bits", CountedBits, add_up);
