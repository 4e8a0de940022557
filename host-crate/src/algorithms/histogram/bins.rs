//! From the bins that a user asks for to their edges.

use kernels::element::Dtype;
use kernels::histogram::{Even, MAX_BINS};

use crate::memory::host;
use crate::{Error, Result};

/// How a histogram divides the numbers. A bin holds its lower edge, and the last one both edges.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Bins<'a> {
    /// This many bins of one width, from the least element to the greatest.
    Even(usize),
    /// Bins of one width over a given range, which saves a pass over the data.
    Between {
        /// How many there are.
        count: usize,
        /// The lower edge of the first.
        low: f64,
        /// The upper edge of the last.
        high: f64,
    },
    /// The bins between these edges, which ascend and may be infinite.
    Edges(&'a [f64]),
}

impl Bins<'_> {
    /// The most bins that a histogram has.
    pub const MAX_COUNT: usize = MAX_BINS;

    /// How many there are. It refuses whatever is wrong for any data.
    pub(super) fn checked_count(self) -> Result<usize> {
        let count = match self {
            Self::Even(count) | Self::Between { count, .. } => count,
            Self::Edges(edges) => edges.len().saturating_sub(1),
        };
        if !(1..=Self::MAX_COUNT).contains(&count) {
            return Err(Error::Invalid(format!(
                "a histogram has from 1 to {} bins, not {count}",
                Self::MAX_COUNT
            )));
        }
        match self {
            Self::Edges(edges) => check_ascending(edges).map(|()| count),
            Self::Between { low, high, .. }
                if !(low.is_finite() && high.is_finite() && low <= high) =>
            {
                Err(Error::Invalid(format!(
                    "a histogram's range is two finite numbers, the lower first, not {low} and {high}"
                )))
            }
            _ => Ok(count),
        }
    }

    /// The edges for elements of type `dtype`, which are NumPy's, and their formula if they have one.
    /// `extremes` are the least and the greatest element, if there are any but NaNs.
    pub(super) fn edges(
        self,
        dtype: Dtype,
        extremes: Option<[f64; 2]>,
    ) -> Result<(Vec<f64>, Option<Even>)> {
        let (count, [low, high]) = match self {
            Self::Edges(edges) => {
                return Ok((host::collected(edges.len(), edges.iter().copied())?, None));
            }
            Self::Between { count, low, high } => (count, [low, high]),
            Self::Even(count) => (count, extremes.unwrap_or([0.0, 1.0])),
        };
        if !(low.is_finite() && high.is_finite()) {
            return Err(Error::Invalid(format!(
                "the data runs from {low} to {high}, which no even bins can cover: give a finite range"
            )));
        }
        let (low, high) = if low == high { (low - 0.5, high + 0.5) } else { (low, high) };
        // NumPy works in the type of the range, and rounds the edges to that of float data.
        let single = dtype == Dtype::F32;
        let even =
            Even::new(count as u32, [low, high], single && matches!(self, Self::Even(_)), single);
        Ok((host::collected(count + 1, even.all())?, Some(even)))
    }
}

fn check_ascending(edges: &[f64]) -> Result<()> {
    let ascends = |[edge, next]: &[f64; 2]| edge <= next;
    match edges.array_windows().find(|pair| !ascends(pair)) {
        Some([edge, next]) => Err(Error::Invalid(format!(
            "a histogram's edges must ascend, but {next} follows {edge}"
        ))),
        None => Ok(()),
    }
}
