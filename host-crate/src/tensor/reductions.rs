//! From a tensor to a single value, or a few.

use super::promotion::sum_of;
use super::{Axes, Shape, Tensor, Valid};
use crate::algorithms::quantiles::{Quantiles, Wanted};
use crate::graph::{AnyExpr, Peek, Statistic};
use crate::{Dtype, Error, Result};

/// Reductions. Those that can share a pass over the data do.
///
/// Floats are added in `f64`, in the order in which they lie. A result from `f32` data is rounded
/// once, at the end.
impl<'a> Tensor<'a> {
    /// The sum. Integers are added in 64 bits, and wrap.
    pub fn sum(&self, axes: impl Into<Axes>) -> Self {
        self.reduce(Statistic::Sum, axes.into()).cast_by(self, sum_of)
    }

    /// The mean; NaN if there are no elements.
    pub fn mean(&self, axes: impl Into<Axes>) -> Self {
        self.reduce(Statistic::Mean, axes.into()).cast_by(self, mean_of)
    }

    /// The mean squared deviation from the mean.
    #[doc(alias = "variance")]
    pub fn var(&self, axes: impl Into<Axes>) -> Self {
        self.reduce(Statistic::Variance, axes.into()).cast_by(self, mean_of)
    }

    /// The square root of that.
    pub fn std(&self, axes: impl Into<Axes>) -> Self {
        self.reduce(Statistic::Variance, axes.into()).sqrt().cast_by(self, mean_of)
    }

    /// The least element; NaN if there is one. No elements are an error.
    pub fn min(&self, axes: impl Into<Axes>) -> Self {
        self.reduce(Statistic::Min, axes.into())
    }

    /// The greatest element, likewise.
    pub fn max(&self, axes: impl Into<Axes>) -> Self {
        self.reduce(Statistic::Max, axes.into())
    }

    /// The row-major index of the first least element, or of the first NaN, as `i64`.
    pub fn argmin(&self, axes: impl Into<Axes>) -> Self {
        self.along(axes.into())
            .with_one_zero()
            .reduce(Statistic::ArgMin, (..).into())
            .cast(Dtype::I64)
    }

    /// The index of the first greatest element, likewise.
    pub fn argmax(&self, axes: impl Into<Axes>) -> Self {
        self.along(axes.into())
            .with_one_zero()
            .reduce(Statistic::ArgMax, (..).into())
            .cast(Dtype::I64)
    }

    /// Whether any element is other than zero.
    pub fn any(&self, axes: impl Into<Axes>) -> Self {
        self.reduce(Statistic::Any, axes.into())
    }

    /// Whether all are.
    pub fn all(&self, axes: impl Into<Axes>) -> Self {
        self.reduce(Statistic::All, axes.into())
    }

    /// How many are, as `i64`.
    pub fn count_nonzero(&self, axes: impl Into<Axes>) -> Self {
        self.cast(Dtype::Bool).sum(axes)
    }

    /// The number of elements, as `i64`. Unlike [`shape`](Self::shape), it may depend on the data.
    pub fn size(&self) -> Self {
        Self::attempt(|| {
            let valid = self.valid()?;
            let counted = |_| Self::flat(valid.elements.get().peek(Peek::Len));
            Ok(valid.shape.known().map_or_else(counted, |layout| Self::scalar(layout.len() as i64)))
        })
    }

    /// The sum of the products of two tensors of one axis, in the type in which they meet.
    pub fn dot(&self, other: &Self) -> Self {
        Self::attempt(|| {
            let (left, right) = (&self.valid()?.shape, &other.valid()?.shape);
            let differ = left.known().is_ok() && right.known().is_ok() && left != right;
            if left.axes() != 1 || right.axes() != 1 || differ {
                return Err(Error::Invalid(format!(
                    "`dot` takes two vectors of one length, not {left} and {right}"
                )));
            }
            let dtype = super::promote(self.dtype()?, other.dtype()?);
            let wide = Statistic::Sum.dtype(dtype);
            // Unlike the operands of `*`, neither is broadcast.
            let factor = |vector: &Self| {
                Self(vector.cast(wide).0.map(|valid| Valid { shape: Shape::Counted, ..valid }))
            };
            Ok((factor(self) * factor(other)).sum(..).cast(dtype))
        })
    }

    /// The middle element, or the mean of the middle two; NaN if any element is. Nothing is sorted.
    pub fn median(&self, axes: impl Into<Axes>) -> Self {
        self.order_statistics(Wanted::Median, axes.into()).reshape([]).cast_by(self, mean_of)
    }

    /// [`Engine::quantiles`](crate::Engine::quantiles): an `f64` for each fraction.
    pub fn quantiles(&self, fractions: &[f64], axes: impl Into<Axes>) -> Self {
        self.order_statistics(Wanted::Fractions(fractions.to_vec()), axes.into())
    }

    /// The elements that sorting would put at the indices `ranks`.
    pub fn nth_smallest(&self, ranks: &[usize], axes: impl Into<Axes>) -> Self {
        self.order_statistics(Wanted::Ranks(ranks.to_vec()), axes.into())
    }

    fn reduce(&self, statistic: Statistic, axes: Axes) -> Self {
        Self::attempt(|| {
            let elements = self.in_any_order(axes)?;
            statistic.check_len(elements.len().most())?;
            Ok(Self::flat(elements.reduce(statistic)))
        })
    }

    fn order_statistics(&self, wanted: Wanted, axes: Axes) -> Self {
        Self::attempt(|| {
            let elements = self.in_any_order(axes)?;
            let (algorithm, keys) =
                (Quantiles { dtype: elements.dtype(), wanted }, Statistic::Max.words(&elements));
            Ok(Self::flat(AnyExpr::run(algorithm, &[keys], None, &[])?.swap_remove(0)))
        })
    }

    fn in_any_order(&self, axes: Axes) -> Result<AnyExpr<'a>> {
        let valid = self.valid()?;
        axes.check_whole(valid.shape.axes()).map(|()| valid.elements.get().as_array())
    }

    /// A result in the type that `rule` has for its data.
    fn cast_by(&self, data: &Self, rule: fn(Dtype) -> Dtype) -> Self {
        Self::attempt(|| Ok(self.cast(rule(data.dtype()?))))
    }
}

fn mean_of(dtype: Dtype) -> Dtype {
    if dtype == Dtype::F32 { dtype } else { Dtype::F64 }
}
