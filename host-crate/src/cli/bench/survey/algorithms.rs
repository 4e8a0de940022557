//! The programs that the survey times.

use breakeven::{Bins, Dtype, Side, Tensor, s};
use clap::ValueEnum;

use crate::bench::axes::side;

pub const BINS: usize = 256;
/// Elements that `top-k` finds, and that `search` searches among.
pub const TOP: usize = 100;
pub const TABLE: usize = 1024;
/// The bits of each element that `bincount` counts, which every integer type has below its sign.
pub const LOW_BITS: i64 = 127;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Algorithm {
    /// x + x
    Add,
    /// The sine of each float
    Sin,
    /// The logarithm of each float
    Log,
    /// The sum
    Sum,
    /// The greatest element
    Max,
    /// Its index
    Argmax,
    /// The running sum
    Cumsum,
    /// The elements that are at most the middle one
    Filter,
    /// The value and the length of each run of equal neighbours
    RunLengths,
    /// 256 even bins over the data's range
    Histogram,
    /// The counts of each integer's lowest seven bits
    Bincount,
    /// x[x & (n - 1)], of integers
    Take,
    /// Each element's place among the first 1024, sorted
    Search,
    /// The elements in order
    Sort,
    /// The indices that would sort them
    Argsort,
    /// The median
    Median,
    /// The 100 greatest elements, and their indices
    TopK,
    /// Each distinct element once
    Unique,
    /// The sum of each row of 256
    SumRows,
    /// The sum of each of 256 columns
    SumColumns,
    /// The index of each row's greatest element
    ArgmaxRows,
    /// The running sum of each row
    CumsumRows,
    /// Each row in order
    SortRows,
}

/// The length of a row, where `n` elements are a matrix.
pub fn width(n: usize) -> usize {
    side(n, 256)
}

impl Algorithm {
    pub fn suits(self, dtype: Dtype) -> bool {
        match self {
            Self::Sin | Self::Log => dtype.is_float(),
            Self::Bincount | Self::Take => !dtype.is_float(),
            _ => true,
        }
    }

    /// The results for the `n` elements of `x`, not yet computed.
    pub fn program<'a>(self, x: &Tensor<'a>, n: usize, width: usize) -> Vec<Tensor<'a>> {
        let matrix = || x.reshape([n / width, width]);
        let both = |pair: (_, _)| <[_; 2]>::from(pair).into();
        vec![match self {
            Self::Add => x + x,
            Self::Sin => x.sin(),
            Self::Log => x.log(),
            Self::Sum => x.sum(0),
            Self::Max => x.max(0),
            Self::Argmax => x.argmax(0),
            Self::Cumsum => x.cumsum(0),
            Self::Filter => x.filter(x.le(x.index(s![n / 2]))),
            Self::RunLengths => return both(x.run_lengths()),
            Self::Histogram => return both(x.histogram(Bins::Even(BINS))),
            Self::Bincount => (x & LOW_BITS).bincount(LOW_BITS as usize + 1),
            Self::Take => x.take(&(x.cast(Dtype::U64) & (n as u64 - 1))),
            Self::Search => x.index(s![..TABLE.min(n)]).sort(0).searchsorted(x, Side::Left),
            Self::Sort => x.sort(0),
            Self::Argsort => x.argsort(0),
            Self::Median => x.median(0),
            Self::TopK => return both(x.top_k(TOP.min(n), 0)),
            Self::Unique => x.unique(),
            Self::SumRows => matrix().sum(1),
            Self::SumColumns => matrix().sum(0),
            Self::ArgmaxRows => matrix().argmax(1),
            Self::CumsumRows => matrix().cumsum(1),
            Self::SortRows => matrix().sort(1),
        }]
    }
}
