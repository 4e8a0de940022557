//! A block's private copy of the first bins, in shared memory.
//!
//! Only words of 32 bits have quick atomic updates there. So a word wraps, and whoever made it wrap
//! carries the difference on.

use super::THREADS;
use crate::simt::atomic;
use crate::simt::shared::dynamic_shared;
use crate::simt::thread::{keep_loop_rolled, thread_idx_x};
use crate::simt::warp::lane_id;

#[cfg(ptx_module = "accumulate")]
core::arch::global_asm!(".extern .shared .align 16 .b8 dynamic_shared[];");

/// Which bins a block keeps to itself until it has seen all of its elements.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Private {
    /// How many, from the first on. The others are updated in device memory.
    pub bins: u32,
    /// How many copies each word has, side by side, for different lanes. A power of two up to 32.
    pub copies: u32,
}

impl Private {
    /// The dynamic shared memory for bins of `words` words. Each also has a byte for its level.
    pub const fn shared_bytes(self, words: u32) -> u32 {
        self.bins * (self.copies * words * size_of::<i32>() as u32 + 1)
    }
}

/// The private bins, of `WORDS` words each.
#[derive(Clone, Copy)]
pub(super) struct Table<const WORDS: usize> {
    private: Private,
    words: *mut i32,
}

impl<const WORDS: usize> Table<WORDS> {
    /// Sets every word to zero.
    ///
    /// # Safety
    /// Every thread of the block calls it, before any branch. The launch has the
    /// [memory](Private::shared_bytes), and a barrier follows.
    #[inline(always)]
    pub unsafe fn new(private: Private) -> Self {
        let table = Self { private, words: dynamic_shared() };
        // SAFETY: the caller's contract; each word has one writer.
        share_out(table.len(), |word| unsafe { table.words.add(word as usize).write(0) });
        table
    }

    #[inline(always)]
    pub fn holds(self, bin: usize) -> bool {
        bin < self.private.bins as usize
    }

    /// Calls `visit` with this thread's share of the bins.
    #[inline(always)]
    pub fn for_each_bin(self, visit: impl Fn(usize)) {
        share_out(self.private.bins, |bin| visit(bin as usize));
    }

    /// This lane's copy of a bin's word.
    #[inline(always)]
    pub fn word(self, bin: usize, word: usize) -> *mut i32 {
        self.copy(bin, word, lane_id())
    }

    #[inline(always)]
    pub fn level(self, bin: usize) -> *mut u8 {
        self.words.wrapping_add(self.len() as usize).cast::<u8>().wrapping_add(bin)
    }

    /// Adds to a bin's word, and gives what that lost by wrapping: -1, 0 or 1 times 2^32.
    ///
    /// # Safety
    /// The table has that word, and all other access to it is atomic.
    #[inline(always)]
    pub unsafe fn add(self, bin: usize, word: usize, term: i32) -> i32 {
        // SAFETY: the caller's contract.
        let held = unsafe { atomic::add(self.word(bin, word), term) };
        i32::from(term < 0).wrapping_neg() + i32::from(held.wrapping_add(term) < held)
    }

    /// All copies of a bin's word, merged.
    ///
    /// # Safety
    /// The table has that word, and a barrier has followed its last update.
    #[inline(always)]
    pub unsafe fn merged(self, bin: usize, word: usize, merge: impl Fn(i64, i64) -> i64) -> i64 {
        // Neighbouring threads start at different copies, and so in different banks.
        (0..self.private.copies).fold(0, |merged, copy| {
            keep_loop_rolled();
            // SAFETY: the caller's contract.
            merge(merged, unsafe { self.copy(bin, word, lane_id() + copy).read() }.into())
        })
    }

    #[inline(always)]
    fn len(self) -> u32 {
        self.private.bins * self.private.copies * WORDS as u32
    }

    #[inline(always)]
    fn copy(self, bin: usize, word: usize, copy: u32) -> *mut i32 {
        let Private { bins, copies } = self.private;
        let index = (word as u32 * bins + bin as u32) * copies + (copy & (copies - 1));
        self.words.wrapping_add(index as usize)
    }
}

/// Calls `visit` with this thread's share of the numbers below `count`.
#[inline(always)]
fn share_out(count: u32, visit: impl Fn(u32)) {
    let mut number = thread_idx_x();
    while number < count {
        keep_loop_rolled();
        visit(number);
        number += THREADS as u32;
    }
}
