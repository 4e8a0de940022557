//! Scattered sums: an expression gives each element's bin and its weight.
//!
//! Only integers are added atomically, so the sums are the same on every run. Floats take two passes:
//! one finds each bin's greatest [level](fixed::Term::level), and the next adds digits. In each
//! pass a block gathers the first bins in [shared memory](Private).

pub mod fixed;
mod private;

use self::fixed::{BITS, Term, WINDOW};
pub use self::private::Private;
use self::private::Table;
use crate::element::Element;
use crate::fused::{Extent, Rows};
use crate::simt::atomic;
use crate::simt::memory::{self, GROUP};
use crate::simt::thread::{grid_dim_x, index_1d, keep_loop_rolled, sync_threads};

/// Threads in a block.
pub const THREADS: usize = 1024;

/// The arguments of every kernel here. All but the output start as zeros.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bins {
    /// The elements of the expression.
    pub extent: Extent,
    /// How many bins there are.
    pub bins: usize,
    /// How many sets of sums, a power of two. Threads that meet in a bin mostly use different ones.
    pub copies: usize,
    /// The bins that each block has in shared memory.
    pub private: Private,
    /// For each set and bin, a word or, for floats, a window.
    pub sums: *mut i64,
    /// For floats, a level for each bin.
    pub levels: *mut u64,
    /// Raised to `!position` by a bin that is out of range.
    pub out_of_bounds: *mut u64,
    /// Room for each bin's sum.
    pub output: *mut u64,
}

impl Bins {
    /// Calls `visit` with the bin and the weight of each of this thread's elements that is in range.
    ///
    /// # Safety
    /// The inputs hold the extent, the expression gives a `u64` and a `T`, and the rest is as it says.
    #[inline(always)]
    unsafe fn for_each<T: Element>(&self, visit: impl Fn(usize, T)) {
        let mut first = index_1d() * GROUP;
        while first < self.extent.len {
            keep_loop_rolled();
            // SAFETY: the caller's contract; only atomic updates reach `out_of_bounds`.
            unsafe {
                let rows = Rows::<1>::evaluate(&self.extent, first, GROUP);
                let ([bins], [weights]) = (rows.values::<u64, 0>(), rows.values::<T, 1>());
                for lane in 0..GROUP {
                    match first + lane {
                        index if index >= self.extent.len => {}
                        _ if bins[lane] < self.bins as u64 => {
                            visit(bins[lane] as usize, weights[lane])
                        }
                        index => {
                            let position = self.extent.position + index;
                            atomic::max(memory::global(self.out_of_bounds), !position as u64);
                        }
                    }
                }
            }
            first += grid_dim_x() as usize * THREADS * GROUP;
        }
    }

    /// Adds to one of a bin's `WORDS` in device memory.
    ///
    /// # Safety
    /// The bin exists, and has that many.
    #[inline(always)]
    unsafe fn add<const WORDS: usize>(&self, bin: usize, word: usize, term: i64) {
        if term != 0 {
            // SAFETY: the caller's contract.
            unsafe { atomic::add(self.sum(index_1d(), bin, WORDS).add(word), term) };
        }
    }

    /// Adds a block's private sums to those in device memory, once all of its threads are here.
    ///
    /// # Safety
    /// The arguments are as they say, with `WORDS` for each bin.
    #[inline(always)]
    unsafe fn flush<const WORDS: usize>(&self, table: Table<WORDS>) {
        sync_threads();
        table.for_each_bin(|bin| {
            for word in 0..WORDS {
                // SAFETY: the caller's contract.
                unsafe { self.add::<WORDS>(bin, word, table.merged(bin, word, |a, b| a + b)) };
            }
        });
    }

    /// A bin's level in device memory.
    #[inline(always)]
    fn level(&self, bin: usize) -> *mut u64 {
        // SAFETY: the levels are in device memory.
        unsafe { memory::global(self.levels) }.wrapping_add(bin)
    }

    /// The first of a bin's `words` in one set.
    ///
    /// # Safety
    /// The bin exists, and has that many.
    #[inline(always)]
    unsafe fn sum(&self, copy: usize, bin: usize, words: usize) -> *mut i64 {
        // SAFETY: the caller's contract.
        unsafe {
            memory::global(self.sums).add(((copy & (self.copies - 1)) * self.bins + bin) * words)
        }
    }

    /// Writes what `finish` makes of this thread's bin, with all of its sets added.
    ///
    /// # Safety
    /// The arguments are as they say, with `WORDS` for each bin.
    #[inline(always)]
    unsafe fn collect<const WORDS: usize>(&self, finish: impl Fn(usize, [i64; WORDS]) -> u64) {
        let (bin, mut total) = (index_1d(), [0_i64; WORDS]);
        if bin >= self.bins {
            return;
        }
        // SAFETY: the caller's contract.
        unsafe {
            for copy in 0..self.copies {
                keep_loop_rolled();
                let words = self.sum(copy, bin, WORDS);
                total =
                    core::array::from_fn(|word| total[word].wrapping_add(words.add(word).read()));
            }
            memory::global(self.output).add(bin).write(finish(bin, total));
        }
    }
}

/// Adds integer weights.
///
/// # Safety
/// The inputs hold the extent, the expression gives a `u64` and a weight, the rest is as [`Bins`] says,
/// and the launch has the private bins' memory. No block gets 2^31 elements.
#[inline(always)]
pub unsafe fn add_integers(bins: &Bins) {
    // SAFETY: the caller's contract.
    unsafe { add_each(bins, |weight: i64| weight) }
}

/// Counts each bin's terms, and ignores their weights, which are floats.
///
/// # Safety
/// As for [`add_integers`].
#[inline(always)]
pub unsafe fn count_floats(bins: &Bins) {
    // SAFETY: the caller's contract.
    unsafe { add_each(bins, |_: f64| 1) }
}

/// Adds the integer that `term` makes of each weight.
///
/// # Safety
/// As for [`add_integers`].
#[inline(always)]
unsafe fn add_each<T: Element>(bins: &Bins, term: impl Fn(T) -> i64) {
    // SAFETY: the caller's contract.
    unsafe {
        let table = Table::<1>::new(bins.private);
        sync_threads();
        bins.for_each(
            #[inline(always)]
            |bin, weight| {
                let mut weight = term(weight);
                if table.holds(bin) && weight == i64::from(weight as i32) {
                    weight = i64::from(table.add(bin, 0, weight as i32)) << i32::BITS;
                }
                bins.add::<1>(bin, 0, weight);
            },
        );
        bins.flush(table);
    }
}

/// Raises each bin's level to that of its weights.
///
/// # Safety
/// As for [`add_integers`].
#[inline(always)]
pub unsafe fn find_levels(bins: &Bins) {
    // SAFETY: the caller's contract. A level that is read too early is only too low.
    unsafe {
        let raise = |bin, level: u64| {
            if bins.level(bin).read_volatile() < level {
                atomic::max(bins.level(bin), level);
            }
        };
        let table = Table::<1>::new(bins.private);
        sync_threads();
        bins.for_each(
            #[inline(always)]
            |bin, weight| match Term::new(weight).level {
                level if table.holds(bin) => _ = atomic::max(table.word(bin, 0), level as i32),
                level => raise(bin, level.into()),
            },
        );
        sync_threads();
        table.for_each_bin(|bin| raise(bin, table.merged(bin, 0, i64::max) as u64));
    }
}

/// Adds the digits of float weights. A carry from one word to the next leaves a window's value as it
/// was, and only that is rounded.
///
/// # Safety
/// As for [`find_levels`], which has seen every element.
#[inline(always)]
pub unsafe fn add_floats(bins: &Bins) {
    // SAFETY: the caller's contract; no term's level is above its bin's.
    unsafe {
        let table = Table::<WINDOW>::new(bins.private);
        table.for_each_bin(|bin| table.level(bin).write(bins.level(bin).read() as u8));
        sync_threads();
        let add_shared = |bin, term: Term| {
            let (level, mut carry) = (table.level(bin).read().into(), 0);
            for number in 0..3 {
                if let Some(word) = term.word(number, level) {
                    let digit = term.digits[number] as i32 + (carry << (i32::BITS - BITS));
                    carry = table.add(bin, word, digit);
                }
            }
            if let Some(word) = term.word(2, level) {
                bins.add::<WINDOW>(bin, word, i64::from(carry) << i32::BITS);
            }
        };
        let add_global = |bin, term: Term| {
            let level = bins.level(bin).read() as u32;
            for number in 0..3 {
                if let Some(word) = term.word(number, level) {
                    bins.add::<WINDOW>(bin, word, term.digits[number]);
                }
            }
        };
        bins.for_each(
            #[inline(always)]
            |bin, weight| match Term::new(weight) {
                term if table.holds(bin) => add_shared(bin, term),
                term => add_global(bin, term),
            },
        );
        bins.flush(table);
    }
}

/// Writes the sums of integers.
///
/// # Safety
/// The arguments are as [`Bins`] says, and there is a thread for each bin.
#[inline(always)]
pub unsafe fn collect_integers(bins: &Bins) {
    // SAFETY: the caller's contract.
    unsafe { bins.collect(|_, [total]| total as u64) }
}

/// Writes the sums of floats.
///
/// # Safety
/// As for [`collect_integers`].
#[inline(always)]
pub unsafe fn collect_floats(bins: &Bins) {
    // SAFETY: the caller's contract.
    unsafe {
        bins.collect(|bin, window| fixed::round(bins.level(bin).read() as u32, window).to_bits());
    }
}

entry_point!("accumulate", "add_integers", Bins, add_integers);
entry_point!("accumulate", "count_floats", Bins, count_floats);
entry_point!("accumulate", "find_levels", Bins, find_levels);
entry_point!("accumulate", "add_floats", Bins, add_floats);
entry_point!("accumulate", "collect_integers", Bins, collect_integers);
entry_point!("accumulate", "collect_floats", Bins, collect_floats);
