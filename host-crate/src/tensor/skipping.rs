//! Reductions that skip NaN.

use super::promotion::mean_of;
use super::{Axes, Tensor, keepdims};
use crate::{Dtype, Result};

/// Reductions that leave out every NaN.
impl Tensor<'_> {
    /// The [`sum`](Self::sum) of the numbers.
    pub fn nansum(&self, axes: impl Into<Axes>) -> Self {
        self.with_nan_as(0.0).sum(axes)
    }

    /// Their [`prod`](Self::prod).
    pub fn nanprod(&self, axes: impl Into<Axes>) -> Self {
        self.with_nan_as(1.0).prod(axes)
    }

    /// Their [`mean`](Self::mean); NaN if there are none.
    pub fn nanmean(&self, axes: impl Into<Axes>) -> Self {
        self.named("nanmean", &[], || {
            Ok(self.mean_of_numbers(&axes.into())?.cast(mean_of(self.dtype()?)))
        })
    }

    /// Their [`var_ddof`](Self::var_ddof); NaN unless there are more than `ddof`.
    pub fn nanvar(&self, axes: impl Into<Axes>, ddof: f64) -> Self {
        self.named("nanvar", &[], || {
            Ok(self.variance_of_numbers(&axes.into(), ddof)?.cast(mean_of(self.dtype()?)))
        })
    }

    /// The square root of that.
    pub fn nanstd(&self, axes: impl Into<Axes>, ddof: f64) -> Self {
        self.named("nanstd", &[], || {
            Ok(self.variance_of_numbers(&axes.into(), ddof)?.sqrt().cast(mean_of(self.dtype()?)))
        })
    }

    /// The least number; NaN if there is none.
    pub fn nanmin(&self, axes: impl Into<Axes>) -> Self {
        let axes = axes.into();
        self.unless_all_nan(self.with_nan_as(f64::INFINITY).min(&axes), &axes)
    }

    /// The greatest, likewise.
    pub fn nanmax(&self, axes: impl Into<Axes>) -> Self {
        let axes = axes.into();
        self.unless_all_nan(self.with_nan_as(f64::NEG_INFINITY).max(&axes), &axes)
    }

    /// The `i64` index of the first least number. With no number it is -1, where NumPy refuses.
    pub fn nanargmin(&self, axes: impl Into<Axes>) -> Self {
        let axes = axes.into();
        self.named("nanargmin", &[], || {
            self.eq(self.with_nan_as(f64::INFINITY).min(keepdims(&axes))).first_true(&axes)
        })
    }

    /// That of the first greatest, likewise.
    pub fn nanargmax(&self, axes: impl Into<Axes>) -> Self {
        let axes = axes.into();
        self.named("nanargmax", &[], || {
            self.eq(self.with_nan_as(f64::NEG_INFINITY).max(keepdims(&axes))).first_true(&axes)
        })
    }

    fn with_nan_as(&self, number: f64) -> Self {
        if self.dtype().is_ok_and(Dtype::is_float) {
            self.is_nan().select(number, self)
        } else {
            self.clone()
        }
    }

    fn unless_all_nan(&self, extreme: Self, axes: &Axes) -> Self {
        if extreme.dtype().is_ok_and(Dtype::is_float) {
            self.is_nan().all(axes).select(f64::NAN, extreme)
        } else {
            extreme
        }
    }

    fn mean_of_numbers(&self, axes: &Axes) -> Result<Self> {
        Ok(self.with_nan_as(0.0).cast(Dtype::F64).total(axes)? / self.eq(self).total(axes)?)
    }

    fn variance_of_numbers(&self, axes: &Axes, ddof: f64) -> Result<Self> {
        let deviations =
            self.eq(self).select(self.cast(Dtype::F64) - self.mean_of_numbers(&keepdims(axes))?, 0);
        let count = self.eq(self).total(axes)? - ddof;
        Ok(count.gt(0).select(deviations.square().total(axes)? / &count, f64::NAN))
    }
}
