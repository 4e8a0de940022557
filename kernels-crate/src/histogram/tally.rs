//! How a block gathers counts in shared memory.

use super::THREADS;
use crate::simt::atomic;
use crate::simt::shared::SharedArray;
use crate::simt::thread::{keep_loop_rolled, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, lane_id};

/// The most bins for [`Copies`].
pub const FEW_BINS: u32 = 8192;
/// The shared memory of a [`Tally`]: the counters, and the copies of the spare bin's.
pub const WORDS: usize = FEW_BINS as usize + WARP_SIZE;

type Words = SharedArray<u32, WORDS>;

/// A block's counts, on their way to the totals in device memory.
///
/// # Safety
/// Every thread of the block calls `new`, then `add` for bins up to `bins`, the spare one, then
/// `flush`, with a barrier between the stages. `totals` has a counter for each bin.
pub trait Tally {
    /// Starts with no counts.
    unsafe fn new(words: Words, totals: *mut u64, bins: u32) -> Self;
    /// Counts one element.
    unsafe fn add(&self, bin: u32);
    /// Adds what shared memory holds to the totals.
    unsafe fn flush(&self);
}

/// Calls `visit` for this thread's share of the numbers below `count`.
#[inline(always)]
fn share_out(count: u32, mut visit: impl FnMut(u32)) {
    let mut number = thread_idx_x();
    while number < count {
        keep_loop_rolled();
        visit(number);
        number += THREADS as u32;
    }
}

/// # Safety
/// `totals` has a counter for `bin`, unless `count` is zero.
#[inline(always)]
pub(super) unsafe fn add_to_total(totals: *mut u64, bin: u32, count: u32) {
    if count > 0 {
        // SAFETY: the caller's contract.
        unsafe { atomic::add(totals.add(bin as usize), count.into()) };
    }
}

/// For few bins: as many copies of each counter as fit, side by side, up to one for each lane.
///
/// Up to 256 bins, every lane thus keeps to its own bank, and the data cannot change the speed.
pub struct Copies {
    words: Words,
    totals: *mut u64,
    bins: u32,
    /// A power of two.
    copies: u32,
    /// This lane's copy of the first bin's counter.
    own: *mut u32,
}

impl Copies {
    /// Has some thread `visit` each bin with its count.
    ///
    /// # Safety
    /// It takes the place of [`flush`](Tally::flush).
    #[inline(always)]
    pub(super) unsafe fn for_each_count(&self, visit: impl Fn(u32, u32)) {
        share_out(self.bins, |bin| {
            // Neighbouring threads start at different copies, and so in different banks.
            let word = |copy| bin * self.copies + ((bin + copy) & (self.copies - 1));
            // SAFETY: the caller's contract.
            let count = |copy| unsafe { self.words.read(word(copy) as usize) };
            visit(bin, (0..self.copies).map(count).sum());
        });
    }
}

impl Tally for Copies {
    #[inline(always)]
    unsafe fn new(words: Words, totals: *mut u64, bins: u32) -> Self {
        let room = FEW_BINS >> (u32::BITS - (bins - 1).leading_zeros());
        let copies = room.min(WARP_SIZE as u32);
        // SAFETY: each word has one writer.
        share_out(WORDS as u32, |word| unsafe { words.write(word as usize, 0) });
        let own = words.as_ptr().wrapping_add((lane_id() & (copies - 1)) as usize);
        Self { words, totals, bins, copies, own }
    }

    #[inline(always)]
    unsafe fn add(&self, bin: u32) {
        // SAFETY: the trait's contract.
        unsafe { atomic::add(self.own.add((bin * self.copies) as usize), 1) };
    }

    #[inline(always)]
    unsafe fn flush(&self) {
        // SAFETY: the trait's contract.
        unsafe { self.for_each_count(|bin, count| add_to_total(self.totals, bin, count)) }
    }
}

/// For many bins: counters for those that the block meets first; the rest go to device memory.
///
/// A bin that holds much of the data is met early, and it is such bins whose updates would queue
/// up in device memory.
pub struct Cache {
    /// The bin that owns each slot, then the count in each slot.
    words: Words,
    totals: *mut u64,
    bins: u32,
}

impl Cache {
    const SLOTS: u32 = FEW_BINS / 2;
    const VACANT: u32 = u32::MAX;
}

impl Tally for Cache {
    #[inline(always)]
    unsafe fn new(words: Words, totals: *mut u64, bins: u32) -> Self {
        // SAFETY: each word has one writer.
        share_out(Self::SLOTS, |slot| unsafe {
            words.write(slot as usize, Self::VACANT);
            words.write((Self::SLOTS + slot) as usize, 0);
        });
        Self { words, totals, bins }
    }

    #[inline(always)]
    unsafe fn add(&self, bin: u32) {
        if bin == self.bins {
            return;
        }
        // Folding in the high bits parts bins that lie a power of two apart.
        let slot = (bin + bin / Self::SLOTS) % Self::SLOTS;
        // SAFETY: the trait's contract.
        unsafe {
            let owner = self.words.as_ptr().add(slot as usize);
            if atomic::claim(owner, Self::VACANT, bin) == bin {
                atomic::add(owner.add(Self::SLOTS as usize), 1);
            } else {
                add_to_total(self.totals, bin, 1);
            }
        }
    }

    #[inline(always)]
    unsafe fn flush(&self) {
        // SAFETY: the trait's contract; a vacant slot has no count.
        share_out(Self::SLOTS, |slot| unsafe {
            let count = self.words.read((Self::SLOTS + slot) as usize);
            add_to_total(self.totals, self.words.read(slot as usize), count);
        });
    }
}
