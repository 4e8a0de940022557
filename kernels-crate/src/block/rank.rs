//! Stable ranking of a block's items by an 8-bit digit: the heart of a radix sort.
//!
//! Each thread holds the same number of items. They are in order by warp, then by their number
//! within the thread, then by lane, which is how a warp loads consecutive memory.
//!
//! The digits are counted first and ranked afterwards. That way a block can tell others its counts
//! early, and an item can go to its place the moment that it is ranked.

use super::{exclusive_scan, warp_index};
use crate::simt::atomic;
use crate::simt::digits::lanes_with_same_digit;
use crate::simt::memory::{GROUP, store_group};
use crate::simt::shared::SharedArray;
use crate::simt::thread::{sync_threads, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, lane_id, lanemask_ge, lanemask_lt, sync_warp};

/// How many values a digit has.
pub const DIGITS: usize = 256;

/// The ranks that the items with one digit get.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The first rank: the number of items with a lower digit.
    pub start: u32,
    /// The number of items with this digit.
    pub len: u32,
}

/// A ranking in a block of `WARPS` warps, at least 8, that holds fewer than 2^16 items.
#[derive(Clone, Copy)]
pub struct Ranking<const WARPS: usize> {
    /// How many items each warp has with each digit.
    counts: *mut u32,
    /// For each warp and digit, the rank of its next item. Narrow counters meet in fewer banks.
    cursors: SharedArray<[u16; DIGITS], WARPS>,
    totals: SharedArray<u32, WARPS>,
}

impl<const WARPS: usize> Ranking<WARPS> {
    /// Declares 516 bytes of shared memory a warp, so call it before any branch.
    ///
    /// A ranking borrows 1 KiB a warp of `scratch` from its [`start`](Self::start) until the
    /// barrier after its [`count`](Self::count), so that can be the array that the items are then ranked into.
    #[inline(always)]
    pub fn declare(scratch: *mut u32) -> Self {
        const { assert!(WARPS * WARP_SIZE >= DIGITS) };
        Self { counts: scratch, cursors: SharedArray::declare(), totals: SharedArray::declare() }
    }

    /// Starts a ranking.
    ///
    /// # Safety
    /// Every thread of the block calls it. The scratch is that much shared memory, aligned to 16
    /// bytes, and a barrier stands between any other use of it and this call.
    #[inline(always)]
    pub unsafe fn start(self) {
        for first in (0..DIGITS).step_by(WARP_SIZE * GROUP) {
            let index = warp_index() * DIGITS + first + lane_id() as usize * GROUP;
            // SAFETY: each lane clears its own groups of its warp's row.
            unsafe { store_group(self.counts.add(index), [0; GROUP]) };
        }
        sync_warp();
    }

    /// Counts the digits of the block's items. Two barriers.
    ///
    /// Thread `d` gets the run of digit `d`, and threads from [`DIGITS`] on get `None`.
    ///
    /// # Safety
    /// Every thread of the block calls it, once after each start, with digits below [`DIGITS`].
    #[inline(always)]
    pub unsafe fn count<const ITEMS: usize>(self, digits: [u32; ITEMS]) -> Option<Run> {
        let count = |warp, digit| self.counts.wrapping_add(warp * DIGITS).wrapping_add(digit);
        for digit in digits {
            // SAFETY: the counter is in this warp's row.
            unsafe { atomic::add(count(warp_index(), digit as usize), 1) };
        }
        sync_threads();

        let digit = thread_idx_x() as usize;
        let has_digit = WARPS * WARP_SIZE == DIGITS || digit < DIGITS;
        // They are read twice, as keeping them would take a register for each warp.
        let counts = || -> [u32; WARPS] {
            // SAFETY: the counting ended at the barrier.
            core::array::from_fn(|warp| unsafe { count(warp, digit).read() })
        };
        let len = if has_digit { counts().iter().sum() } else { 0 };
        // SAFETY: nothing else uses `totals`.
        let (start, _) = unsafe { exclusive_scan(len, 0, self.totals, |a, b| a + b) };
        has_digit.then(|| {
            let mut rank = start;
            for (warp, count) in counts().into_iter().enumerate() {
                // SAFETY: each thread sets the cursors of its own digit.
                unsafe { self.cursor(warp, digit).write(rank as u16) };
                rank += count;
            }
            Run { start, len }
        })
    }

    /// The rank of this thread's next item: how many items of the block have a lower digit, or
    /// the same digit and an earlier place.
    ///
    /// # Safety
    /// A barrier stands between [`count`](Self::count) and the first call. All lanes of a warp
    /// call it together, with the digits that they counted.
    #[inline(always)]
    pub unsafe fn next(self, digit: u32) -> u32 {
        let peers = lanes_with_same_digit(digit);
        let cursor = self.cursor(warp_index(), digit as usize);
        // SAFETY: the cursor is this warp's, and the warp has waited since it was last moved.
        let rank = u32::from(unsafe { cursor.read() }) + (peers & lanemask_lt()).count_ones();
        sync_warp();
        if peers & (lanemask_ge() << 1) == 0 {
            // SAFETY: only the last of the peers moves it, when all of them have read it.
            unsafe { cursor.write((rank + 1) as u16) };
        }
        sync_warp();
        rank
    }

    #[inline(always)]
    fn cursor(self, warp: usize, digit: usize) -> *mut u16 {
        self.cursors.as_ptr().wrapping_add(warp).cast::<u16>().wrapping_add(digit)
    }
}
