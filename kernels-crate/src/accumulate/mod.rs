//! Scattered sums: an expression gives each element's bin and its weight.
//!
//! Only integers are added atomically, so the sums are the same on every run. Floats take two passes:
//! one finds each bin's greatest [level](fixed::Term::level), and the next adds digits.

pub mod fixed;

use self::fixed::{Term, WINDOW};
use crate::element::Element;
use crate::fused::{Extent, Rows};
use crate::simt::atomic;
use crate::simt::memory::{self, GROUP};
use crate::simt::thread::{index_1d, keep_loop_rolled};

/// Threads in a block.
pub const THREADS: usize = 256;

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
        // SAFETY: the caller's contract; only atomic updates reach `out_of_bounds`.
        unsafe {
            let rows = Rows::<1>::evaluate(&self.extent, index_1d() * GROUP, GROUP);
            let ([bins], [weights]) = (rows.values::<u64, 0>(), rows.values::<T, 1>());
            let lane = |lane: usize| match rows.index(0) + lane {
                index if index >= self.extent.len => {}
                _ if bins[lane] < self.bins as u64 => visit(bins[lane] as usize, weights[lane]),
                index => {
                    _ = atomic::max(
                        memory::global(self.out_of_bounds),
                        !(self.extent.position + index) as u64,
                    )
                }
            };
            (0..GROUP).for_each(lane);
        }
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
/// and there is a thread for each group.
#[inline(always)]
pub unsafe fn add_integers(bins: &Bins) {
    // SAFETY: the caller's contract.
    unsafe {
        bins.for_each(|bin, weight: i64| _ = atomic::add(bins.sum(index_1d(), bin, 1), weight))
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
        bins.for_each(|bin, weight| {
            let (level, own) =
                (memory::global(bins.levels).add(bin), Term::new(weight).level.into());
            if level.read_volatile() < own {
                atomic::max(level, own);
            }
        });
    }
}

/// Adds the digits of float weights.
///
/// # Safety
/// As for [`find_levels`], which has seen every element.
#[inline(always)]
pub unsafe fn add_floats(bins: &Bins) {
    // SAFETY: the caller's contract; no term's level is above its bin's.
    unsafe {
        bins.for_each(|bin, weight| {
            let (term, level) =
                (Term::new(weight), memory::global(bins.levels).add(bin).read() as u32);
            for number in 0..3 {
                if let Some(word) = term.word(number, level).filter(|_| term.digits[number] != 0) {
                    atomic::add(bins.sum(index_1d(), bin, WINDOW).add(word), term.digits[number]);
                }
            }
        });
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
        bins.collect(|bin, window| {
            fixed::round(memory::global(bins.levels).add(bin).read() as u32, window).to_bits()
        });
    }
}

entry_point!("accumulate", "add_integers", Bins, add_integers);
entry_point!("accumulate", "find_levels", Bins, find_levels);
entry_point!("accumulate", "add_floats", Bins, add_floats);
entry_point!("accumulate", "collect_integers", Bins, collect_integers);
entry_point!("accumulate", "collect_floats", Bins, collect_floats);
