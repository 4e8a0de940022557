//! The kinds of data that the survey gives to each algorithm.

use std::f64::consts::TAU;

use breakeven::{Dtype, Element, with_dtype};
use clap::ValueEnum;
use rayon::prelude::*;

use super::column::Column;
use crate::bench::data::{BLOCK, scramble};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Distribution {
    /// Integers over their whole range, and floats in [0, 2π): what the others are held against
    Uniform,
    /// One value
    Constant,
    /// Ascending over that range
    Sorted,
    /// Runs of 100 equal values
    Runs,
    /// The eighth power of a uniform fraction: half the values in 1/256 of the range
    Skewed,
    /// Eight distinct values
    Few,
    /// Integers below 100, and floats from 1e6 to 1e6 + 10
    Narrow,
    /// Denormal floats
    Tiny,
    /// Floats of which one in a hundred is NaN
    Nans,
    /// A misaligned view of uniform data, which starts at its array's second element
    Offset,
}

impl Distribution {
    pub fn suits(self, dtype: Dtype) -> bool {
        dtype.is_float() || !matches!(self, Self::Tiny | Self::Nans)
    }

    /// The bits of element `index` of `n`.
    #[inline]
    fn word(self, dtype: Dtype, index: u64, n: u64) -> u64 {
        let random = scramble(index);
        let fraction = |bits: u64| (bits >> 11) as f64 / (1_u64 << 53) as f64;
        let float = |number: f64| match dtype {
            Dtype::F32 => (number as f32).to_word(),
            _ => number.to_word(),
        };
        let place = match self {
            Self::Narrow if dtype.is_float() => return float(1e6 + 10.0 * fraction(random)),
            Self::Narrow => return random % 100,
            Self::Tiny => return random >> if dtype == Dtype::F32 { 64 - 23 } else { 64 - 52 },
            Self::Nans if random.is_multiple_of(100) => return float(f64::NAN),
            Self::Uniform | Self::Nans | Self::Offset => random,
            Self::Constant => u64::MAX / 3,
            Self::Sorted => (u64::MAX / n * index) ^ u64::from(dtype.is_signed()) << 63,
            Self::Runs => scramble(index / 100),
            Self::Skewed => (fraction(random).powi(8) * u64::MAX as f64) as u64,
            Self::Few => scramble(random % 8),
        };
        if dtype.is_float() {
            float(TAU * fraction(place))
        } else {
            place >> (64 - 8 * dtype.size())
        }
    }

    pub fn sample(self, dtype: Dtype, n: usize) -> Box<dyn Column> {
        let indices = (0..n).into_par_iter().with_min_len(BLOCK);
        let words = indices.map(|index| self.word(dtype, index as u64, n as u64));
        with_dtype!(dtype, T => Box::new(words.map(T::from_word).collect::<Vec<_>>()))
    }
}
