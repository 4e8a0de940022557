//! Which bin an element belongs to, on either device.

use core::hint::select_unpredictable;

use crate::element::Element;
use crate::simt::thread::keep_loop_rolled;

/// The most bins that a [`Binning`] has.
pub const MAX_BINS: usize = 1 << 24;

/// A rule that gives most elements their bin by arithmetic, and the rest by a search, which may
/// need a table.
///
/// An element that has no bin gets a *spare* one, after the last, which costs less than a branch.
///
/// # Safety
/// A sure guess and the result of a search are at most [`bins`](Self::bins).
pub unsafe trait Binning: Copy + Send + Sync {
    /// The form into which an expression first brings its elements.
    type Value: Element;
    /// With that type, it names the entry points.
    const NAME: &'static str;

    /// How many bins there are: at least one, and at most [`MAX_BINS`].
    fn bins(&self) -> u32;

    /// A bin, found with no branch and no memory access, and whether it is sure to be right.
    fn guess(&self, value: Self::Value) -> (u32, bool);

    /// Corrects the guesses for some values. Taking several lets their waits for memory overlap.
    ///
    /// # Safety
    /// `table` is the one that this was made from.
    unsafe fn search<const N: usize>(
        &self,
        values: [Self::Value; N],
        guesses: [u32; N],
        table: *const Self::Value,
    ) -> [u32; N];

    /// The bin of each value.
    ///
    /// # Safety
    /// As for [`search`](Self::search).
    #[inline(always)]
    unsafe fn bins_of<const N: usize>(
        &self,
        values: [Self::Value; N],
        table: *const Self::Value,
    ) -> [u32; N] {
        let (mut guesses, mut all_sure) = ([0; N], true);
        for index in 0..N {
            let (guess, sure) = self.guess(values[index]);
            guesses[index] = guess;
            all_sure &= sure;
        }
        // SAFETY: the caller's contract.
        if all_sure { guesses } else { unsafe { self.search(values, guesses, table) } }
    }
}

/// For each of `N` items, the last entry of an ascending list that it has `reached`, or else its
/// start. That entry is fewer than `2 * stride` places from the start, and at most `last`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexing keeps the array in registers")]
pub(super) fn last_reached<const N: usize>(
    mut starts: [u32; N],
    mut stride: u32,
    last: u32,
    reached: impl Fn(usize, u32) -> bool,
) -> [u32; N] {
    while stride > 0 {
        keep_loop_rolled();
        for item in 0..N {
            let probe = last.min(starts[item] + stride);
            starts[item] = select_unpredictable(reached(item, probe), probe, starts[item]);
        }
        stride /= 2;
    }
    starts
}

/// The first stride of a search among `candidates` entries.
pub(super) fn first_stride(candidates: usize) -> u32 {
    (candidates.next_power_of_two() / 2) as u32
}

/// A pass of a radix select: a bin for each next digit of the keys that begin with one of a few
/// prefixes. The table holds the prefixes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Digits {
    /// The least key with the first prefix, without the bits after the digit.
    first: u64,
    /// The same of the greatest key with the last prefix, less `first`.
    reach: u64,
    later_bits: u32,
    digit_bits: u32,
    prefixes: u32,
    stride: u32,
}

impl Digits {
    /// Bins for keys that are one of the ascending `prefixes`, a digit, and `later_bits` more bits.
    ///
    /// # Panics
    /// If that makes no bins, or more than [`MAX_BINS`].
    pub fn new(prefixes: &[u64], digit_bits: u32, later_bits: u32) -> Self {
        assert!((1..=MAX_BINS >> digit_bits).contains(&prefixes.len()));
        let [first, last] = [0, prefixes.len() - 1].map(|index| prefixes[index] << digit_bits);
        Self {
            first,
            reach: last - first + ((1 << digit_bits) - 1),
            later_bits,
            digit_bits,
            prefixes: prefixes.len() as u32,
            stride: first_stride(prefixes.len()),
        }
    }
}

// SAFETY: a sure guess is a digit, and a search stops at the last prefix.
unsafe impl Binning for Digits {
    type Value = u64;
    const NAME: &'static str = "digits";

    #[inline(always)]
    fn bins(&self) -> u32 {
        self.prefixes << self.digit_bits
    }

    #[inline(always)]
    fn guess(&self, key: u64) -> (u32, bool) {
        let offset = (key >> self.later_bits).wrapping_sub(self.first);
        let inside = offset <= self.reach;
        (select_unpredictable(inside, offset as u32, self.bins()), (self.prefixes == 1) | !inside)
    }

    #[inline(always)]
    unsafe fn search<const N: usize>(
        &self,
        keys: [u64; N],
        _: [u32; N],
        table: *const u64,
    ) -> [u32; N] {
        let prefixes = keys.map(|key| key >> self.later_bits >> self.digit_bits);
        // SAFETY: the table has an entry for each prefix.
        let entry = |number: u32| unsafe { table.add(number as usize).read() };
        let reached = |index: usize, probe| entry(probe) <= prefixes[index];
        let found = last_reached([0; N], self.stride, self.prefixes - 1, reached);
        core::array::from_fn(|index| {
            let digit = (keys[index] >> self.later_bits) as u32 & ((1 << self.digit_bits) - 1);
            let wanted = entry(found[index]) == prefixes[index];
            select_unpredictable(wanted, found[index] << self.digit_bits | digit, self.bins())
        })
    }
}
