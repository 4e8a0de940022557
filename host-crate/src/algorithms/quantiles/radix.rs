//! Radix select: the keys of given ranks, found a digit at a time by counting.

use kernels::histogram::{Digits, FEW_BINS, MAX_BINS};

use crate::Result;

/// The widest digit: one whose counters just fit in a block's shared memory.
const DIGIT_BITS: u32 = FEW_BINS.ilog2();

// The first digit of a float's key must hold its sign and exponent, and one bit more, to tell NaNs
// from infinity. An `f64` has twelve of those.
const _: () = assert!(even_share(64) >= 13 && even_share(32) >= 10);

/// The most ranks at once, which leaves room for digits of three bits.
pub(super) const MAX_RANKS: usize = MAX_BINS >> 3;

/// The search for the keys of some ranks.
pub(super) struct RadixSelect {
    /// For each rank, ascending: the digits known so far, and its rank among the keys that begin so.
    wanted: Vec<(u64, u64)>,
    unknown_bits: u32,
}

impl RadixSelect {
    /// `ranks` ascend, and are at most [`MAX_RANKS`].
    pub fn new(ranks: &[usize], key_bits: u32) -> Self {
        Self {
            wanted: ranks.iter().map(|&rank| (0, rank as u64)).collect(),
            unknown_bits: key_bits,
        }
    }

    /// Passes over keys of this width, unless there are thousands of ranks.
    pub const fn passes(key_bits: u32) -> u32 {
        key_bits.div_ceil(DIGIT_BITS)
    }

    /// The binning of the first pass.
    pub fn first_digits(key_bits: u32) -> Digits {
        let digit_bits = even_share(key_bits);
        Digits::new(&[0], digit_bits, key_bits - digit_bits)
    }

    /// The key of each rank, found from the counts that `count` makes with a binning and its table.
    ///
    /// It also gives how many keys have the greatest first digit. Of floats, those are the NaNs.
    pub fn run(
        mut self,
        mut count: impl FnMut(Digits, &[u64]) -> Result<Vec<u64>>,
    ) -> Result<(Vec<u64>, u64)> {
        let mut greatest_first_digits = None;
        while self.unknown_bits > 0 && !self.wanted.is_empty() {
            let counts = self.learn_digit(&mut count)?;
            greatest_first_digits = greatest_first_digits.or(counts.last().copied());
        }
        Ok((
            self.wanted.into_iter().map(|(key, _)| key).collect(),
            greatest_first_digits.unwrap_or(0),
        ))
    }

    fn learn_digit(
        &mut self,
        count: impl FnOnce(Digits, &[u64]) -> Result<Vec<u64>>,
    ) -> Result<Vec<u64>> {
        let mut prefixes: Vec<u64> = self.wanted.iter().map(|&(prefix, _)| prefix).collect();
        prefixes.dedup();
        let room = (MAX_BINS / prefixes.len()).ilog2();
        let digit_bits = even_share(self.unknown_bits).min(room);
        self.unknown_bits -= digit_bits;
        let counts = count(Digits::new(&prefixes, digit_bits, self.unknown_bits), &prefixes)?;

        let groups = self.wanted.chunk_by_mut(|(a, _), (b, _)| a == b);
        for (group, counts) in groups.zip(counts.chunks(1 << digit_bits)) {
            let (mut digit, mut earlier) = (0, 0);
            for (prefix, rank) in group {
                while digit + 1 < counts.len() && earlier + counts[digit] <= *rank {
                    (digit, earlier) = (digit + 1, earlier + counts[digit]);
                }
                (*prefix, *rank) = (*prefix << digit_bits | digit as u64, *rank - earlier);
            }
        }
        Ok(counts)
    }
}

/// The width of a digit, if all the passes over `bits` bits are to have the same.
const fn even_share(bits: u32) -> u32 {
    bits.div_ceil(RadixSelect::passes(bits))
}
