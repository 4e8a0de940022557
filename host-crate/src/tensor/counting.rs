//! Counts, distinct elements and searches.

use super::operand::side_by_side;
use super::{Operand, Tensor, promote};
use crate::algorithms::accumulate::{Accumulate, Weights};
use crate::algorithms::indexing::{Indexing, Subject};
use crate::graph::AnyExpr;
use crate::{Bins, Dtype, Engine, Error, Result, Side, s};

/// Counting and searching. Each takes the elements in row-major order.
impl<'a> Tensor<'a> {
    /// How often each integer from 0 up occurs, as `i64`, in at least `least_len` bins. The tensor's
    /// range is evaluated now, by the [thread's engine](Engine::scope), and the counts may be.
    pub fn bincount(&self, least_len: usize) -> Self {
        self.named("bincount", &[], || self.binned(None, least_len))
    }

    /// The same with the sum of their `weights`, as `f64`. Such a sum does not depend on the order of its
    /// terms: each is added exactly, down to 2^-82 of the bin's greatest.
    pub fn bincount_weighted(&self, weights: &Self, least_len: usize) -> Self {
        self.named("bincount", &[weights], || {
            self.binned(Some(&self.weighed_by(weights)?.cast(Dtype::F64)), least_len)
        })
    }

    /// The `i64` counts and the `f64` edges of [`Engine::histogram`].
    pub fn histogram(&self, bins: Bins<'_>) -> (Self, Self) {
        match self
            .whole(&(..).into())
            .and_then(|whole| whole.expect("all axes leave one result").elements.histogram(bins))
        {
            Ok([counts, edges]) => (Self::flat(counts.cast(Dtype::I64)), Self::flat(edges)),
            Err(error) => (Self(Err(error.clone())), Self(Err(error))),
        }
    }

    /// The same with the sum of each bin's `weights`, in their type.
    pub fn histogram_weighted(&self, weights: &Self, bins: Bins<'_>) -> (Self, Self) {
        let (_, edges) = self.histogram(bins);
        let sums = self.named("histogram", &[weights], || {
            // The last bin is closed. One more at each end takes what is outside.
            let count = edges.shape()?[0] - 1;
            let bin = edges.searchsorted(self, Side::Right) - self.eq(edges.index(s![-1]));
            let sums =
                bin.scattered_sums(self.weighed_by(weights)?, count + 2, Subject::default())?;
            Ok(sums.index(s![1..-1]).cast(weights.dtype()?))
        });
        (sums, edges)
    }

    /// Each distinct element once, in ascending order. All NaNs are equal.
    pub fn unique(&self) -> Self {
        self.sort(..).dedup()
    }

    /// Those, and how often each occurs, as `i64`.
    pub fn unique_counts(&self) -> (Self, Self) {
        self.sort(..).run_lengths()
    }

    /// Those, and for each element its `i64` index among them, in this tensor's shape.
    pub fn unique_inverse(&self) -> (Self, Self) {
        let distinct = self.unique();
        let inverse = distinct.searchsorted(self, Side::Left);
        (distinct, inverse)
    }

    /// For each of `values`, the `i64` index at which it could join these ascending elements.
    pub fn searchsorted(&self, values: impl Into<Operand<'a>>, side: Side) -> Self {
        let values = Self::from(values.into());
        self.named("searchsorted", &[&values], || {
            let dtype = promote(self.dtype()?, values.dtype()?);
            let table = self.cast(dtype).valid()?.row_major();
            Ok(values
                .cast(dtype)
                .look_up(Indexing::Search(side).algorithm(), &table)?
                .cast(Dtype::I64))
        })
    }

    /// Whether each element equals one of `others`.
    pub fn isin(&self, others: &Self) -> Self {
        self.named("isin", &[others], || {
            let dtype = promote(self.dtype()?, others.dtype()?);
            // Only `u64` with a signed type has no type that holds both.
            let is_mixed =
                !self.dtype()?.is_float() && !others.dtype()?.is_float() && dtype.is_float();
            let (dtype, others) = if is_mixed {
                (Dtype::U64, others.filter(others.ge(0)))
            } else {
                (dtype, others.clone())
            };
            let (values, sorted) = (self.cast(dtype), others.cast(dtype).sort(..));
            let is_among = sorted
                .searchsorted(&values, Side::Left)
                .lt(sorted.searchsorted(&values, Side::Right));
            Ok(is_among & if is_mixed { self.ge(0) } else { self.eq(self) })
        })
    }

    /// For each of `bins`, the sum in 64 bits of the `weights` whose element is that bin's number.
    pub(super) fn scattered_sums(
        &self,
        weights: &Self,
        bins: usize,
        subject: Subject,
    ) -> Result<Self> {
        let kind = if weights.dtype()?.is_float() { Weights::Floats } else { Weights::Integers };
        Ok(self.accumulated(weights, Accumulate { bins, weights: kind, subject })?.swap_remove(0))
    }

    /// Each output of a scattered sum by these keys, as `f64` or `i64`.
    pub(super) fn accumulated(&self, weights: &Self, sums: Accumulate) -> Result<Vec<Self>> {
        let wide = if sums.weights == Weights::Integers { Dtype::U64 } else { Dtype::F64 };
        let signed = |dtype: Dtype| if dtype.is_float() { dtype } else { Dtype::I64 };
        let (_, operands) = side_by_side([
            self.cast(Dtype::U64).laid()?.tensor().into(),
            weights.cast(wide).into(),
        ])?;
        if operands[0].len().most() == 0 || operands[1].len().most() == 0 {
            return Ok(sums
                .dtypes()
                .map(|dtype| Self::zeros([sums.bins], signed(dtype)))
                .collect());
        }
        let outputs = AnyExpr::run(sums, &operands, None, &[])?;
        Ok(outputs.iter().map(|output| Self::flat(output.cast(signed(output.dtype())))).collect())
    }

    /// One more than the greatest of these integers, none of which may be negative. It is evaluated now.
    pub(super) fn counts_up_to(&self) -> Result<usize> {
        let (laid, engine) = (self.laid()?, Engine::current());
        if self.dtype()?.is_float() {
            return Err(Error::Invalid(format!("it counts integers, not {}", self.dtype()?)));
        } else if laid.layout.len() == 0 {
            return Ok(0);
        }
        match engine.item::<u64>(&laid.tensor().cast(Dtype::U64).max(..))? {
            greatest if greatest < 1 << 59 => Ok(greatest as usize + 1),
            greatest if self.dtype()?.is_signed() && (greatest as i64) < 0 => {
                Err(Error::Invalid(format!("{} is negative", greatest as i64)))
            }
            greatest => Err(Error::Invalid(format!("{greatest} is too great"))),
        }
    }

    fn weighed_by<'w>(&self, weights: &'w Self) -> Result<&'w Self> {
        match self.laid()?.shape() == weights.laid()?.shape() {
            true => Ok(weights),
            false => Err(Error::Invalid("each element needs a weight".into())),
        }
    }
}
