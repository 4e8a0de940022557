//! From the elements along some axes to one value.

use kernels::ops::monoid::MonoidKind;

use super::layout::Dims;
use super::promotion::{mean_of, sum_of};
use super::{Axes, Layout, Shape, Tensor, keepdims};
use crate::graph::{Along, AnyExpr, Peek, Statistic};
use crate::{Dtype, Result};

/// Reductions along any [`Axes`]. Those of all the elements that can share a pass do, and a short row is
/// read once however often it is reduced and used.
///
/// Floats are added and multiplied in `f64`, in an order that depends only on the shape, the axes and the
/// layout. A result from `f32` data is rounded once, at the end.
impl<'a> Tensor<'a> {
    /// The sum. Integers are added in 64 bits, and wrap.
    pub fn sum(&self, axes: impl Into<Axes>) -> Self {
        self.named("sum", &[], || Ok(self.total(&axes.into())?.cast(sum_of(self.dtype()?))))
    }

    /// The product, in the type of a sum.
    pub fn prod(&self, axes: impl Into<Axes>) -> Self {
        self.named("prod", &[], || {
            Ok(self.lines(&axes.into())?.fold(MonoidKind::Product)?.cast(sum_of(self.dtype()?)))
        })
    }

    /// The mean; NaN if there are no elements.
    pub fn mean(&self, axes: impl Into<Axes>) -> Self {
        self.named("mean", &[], || Ok(self.wide_mean(&axes.into())?.cast(mean_of(self.dtype()?))))
    }

    /// The mean squared deviation from the mean.
    #[doc(alias = "variance")]
    pub fn var(&self, axes: impl Into<Axes>) -> Self {
        self.var_ddof(axes, 0.0)
    }

    /// The sum of the squared deviations, over `ddof` less than their number.
    pub fn var_ddof(&self, axes: impl Into<Axes>, ddof: f64) -> Self {
        self.named("var", &[], || {
            Ok(self.wide_variance(&axes.into(), ddof)?.cast(mean_of(self.dtype()?)))
        })
    }

    /// The square root of [`var`](Self::var).
    pub fn std(&self, axes: impl Into<Axes>) -> Self {
        self.std_ddof(axes, 0.0)
    }

    /// The square root of [`var_ddof`](Self::var_ddof).
    pub fn std_ddof(&self, axes: impl Into<Axes>, ddof: f64) -> Self {
        self.named("std", &[], || {
            Ok(self.wide_variance(&axes.into(), ddof)?.sqrt().cast(mean_of(self.dtype()?)))
        })
    }

    /// The least element; NaN if there is one. No elements are an error.
    pub fn min(&self, axes: impl Into<Axes>) -> Self {
        self.named("min", &[], || self.extreme(Statistic::Min, MonoidKind::Least, &axes.into()))
    }

    /// The greatest element, likewise.
    pub fn max(&self, axes: impl Into<Axes>) -> Self {
        self.named("max", &[], || self.extreme(Statistic::Max, MonoidKind::Greatest, &axes.into()))
    }

    /// The `i64` index of the first least element, or of the first NaN. Along several axes it counts in
    /// their row-major order.
    pub fn argmin(&self, axes: impl Into<Axes>) -> Self {
        self.named("argmin", &[], || {
            self.place_of(Statistic::ArgMin, MonoidKind::Least, &axes.into())
        })
    }

    /// The index of the first greatest element, likewise.
    pub fn argmax(&self, axes: impl Into<Axes>) -> Self {
        self.named("argmax", &[], || {
            self.place_of(Statistic::ArgMax, MonoidKind::Greatest, &axes.into())
        })
    }

    /// The `i64` index in row-major order of the first element that [`min`](Self::min) gives. So unlike
    /// [`argmin`](Self::argmin) it takes -0 as less than +0, as an [`Expr`](crate::Expr) does.
    pub fn position_of_min(&self) -> Self {
        self.named("argmin", &[], || self.position_of(Statistic::ArgMin))
    }

    /// That of the first which [`max`](Self::max) gives, likewise.
    pub fn position_of_max(&self) -> Self {
        self.named("argmax", &[], || self.position_of(Statistic::ArgMax))
    }

    /// Whether any element is other than zero.
    pub fn any(&self, axes: impl Into<Axes>) -> Self {
        self.named("any", &[], || self.truth(Statistic::Any, MonoidKind::Greatest, &axes.into()))
    }

    /// Whether all are.
    pub fn all(&self, axes: impl Into<Axes>) -> Self {
        self.named("all", &[], || self.truth(Statistic::All, MonoidKind::Least, &axes.into()))
    }

    /// How many are, as `i64`.
    pub fn count_nonzero(&self, axes: impl Into<Axes>) -> Self {
        self.named("count_nonzero", &[], || {
            Ok(self.cast(Dtype::Bool).total(&axes.into())?.cast(Dtype::I64))
        })
    }

    /// The number of elements, as `i64`. Unlike [`shape`](Self::shape), it may depend on the data.
    pub fn size(&self) -> Self {
        Self::attempt(|| {
            let valid = self.valid()?;
            let counted = |_| Self::flat(valid.elements.get().peek(Peek::Len));
            Ok(valid.shape.known().map_or_else(counted, |layout| Self::scalar(layout.len() as i64)))
        })
    }

    /// The sum in 64 bits, whose sign may be lost.
    pub(super) fn total(&self, axes: &Axes) -> Result<Self> {
        match self.whole(axes)? {
            Some(whole) => whole.statistic(Statistic::Sum),
            None => self.lines(axes)?.fold(MonoidKind::Sum),
        }
    }

    fn wide_mean(&self, axes: &Axes) -> Result<Self> {
        if let Some(whole) = self.whole(axes)? {
            return whole.statistic(Statistic::Mean);
        }
        let lines = self.cast(mean_of(self.dtype()?)).lines(axes)?;
        Ok(lines.fold(MonoidKind::Sum)? / lines.along.len as f64)
    }

    fn wide_variance(&self, axes: &Axes, ddof: f64) -> Result<Self> {
        let count = match self.whole(axes)? {
            Some(whole) if ddof == 0.0 => return whole.statistic(Statistic::Variance),
            Some(_) => self.size(),
            None => Self::scalar(self.lines(axes)?.along.len as i64),
        };
        let squares = match self.squares_in_one_pass(axes)? {
            Some(squares) => squares,
            None => {
                (self.cast(Dtype::F64) - self.wide_mean(&keepdims(axes))?).square().total(axes)?
            }
        };
        Ok(squares / (count - ddof).maximum(0))
    }

    /// The sum of the squared deviations down columns of `f32`, by way of those from each column's first element.
    /// That is at most `√len` standard deviations from the mean, so of the 53 bits at least 29 are left.
    fn squares_in_one_pass(&self, axes: &Axes) -> Result<Option<Self>> {
        if self.dtype()? != Dtype::F32 || self.whole(axes)?.is_some() {
            return Ok(None);
        }
        let (along, laid) = (self.lines(axes)?.along, self.laid()?);
        if !along.is_read_again() || along.len > 1 << 24 {
            return Ok(None);
        }
        let reduced = axes.resolve(laid.axes())?;
        let first =
            reduced.iter().fold(laid.layout.clone(), |first, &axis| first.sliced(axis, 0, 1, 1));
        let (first, kept) = (laid.seen_as(first).cast(Dtype::F64), keepdims(axes));
        let distance = self.wide_mean(&kept)? - &first;
        let squares = (self.cast(Dtype::F64) - &first).square().total(&kept)?;
        let squares = (squares - distance.square() * along.len as f64).maximum(0);
        Ok(Some(if axes.are_kept { squares } else { squares.squeeze(&reduced[..]) }))
    }

    fn extreme(&self, statistic: Statistic, kind: MonoidKind, axes: &Axes) -> Result<Self> {
        if let Some(whole) = self.whole(axes)? {
            return whole.statistic(statistic);
        }
        let lines = self.lines(axes)?;
        statistic.check_len(lines.along.len)?;
        Ok(lines.fold(kind)?.cast(self.dtype()?))
    }

    fn position_of(&self, statistic: Statistic) -> Result<Self> {
        if self.is_permuted() {
            return self.first_extreme(statistic, true);
        }
        let whole = Whole { elements: self.valid()?.row_major(), axes: 0 };
        Ok(whole.statistic(statistic)?.cast(Dtype::I64))
    }

    fn place_of(&self, statistic: Statistic, kind: MonoidKind, axes: &Axes) -> Result<Self> {
        if let Some(whole) = self.whole(axes)? {
            if self.is_permuted() {
                let first = self.first_extreme(statistic, false)?;
                return Ok(first.reshape(Dims::from_elem(1, whole.axes)));
            }
            let elements = self.with_one_zero().valid()?.row_major();
            return Ok(Whole { elements, ..whole }.statistic(statistic)?.cast(Dtype::I64));
        }
        let is_extreme = self.eq(self.extreme(statistic, kind, &keepdims(axes))?);
        (if self.dtype()?.is_float() { is_extreme | self.is_nan() } else { is_extreme })
            .first_true(axes)
    }

    /// The `i64` index of the first element that is true, or -1.
    pub(super) fn first_true(&self, axes: &Axes) -> Result<Self> {
        if self.is_permuted()
            && let Some(whole) = self.whole(axes)?
        {
            return Ok(self.first_that(Self::clone)?.reshape(Dims::from_elem(1, whole.axes)));
        }
        let laid = self.laid()?;
        let reduced = axes.resolve(laid.axes())?;
        let only: Dims = (0..laid.axes())
            .map(|axis| if reduced.contains(&axis) { laid.shape()[axis] } else { 1 })
            .collect();
        let len: usize = only.iter().product();
        let places = Self::arange(len).cast(if i32::try_from(len).is_ok() {
            Dtype::I32
        } else {
            Dtype::I64
        });
        let first = laid
            .tensor()
            .select(places.reshape(only), len as u64)
            .lines(axes)?
            .fold(MonoidKind::Least)?;
        Ok(first.lt(len as u64).select(&first, -1).cast(Dtype::I64))
    }

    fn truth(&self, statistic: Statistic, kind: MonoidKind, axes: &Axes) -> Result<Self> {
        match self.whole(axes)? {
            Some(whole) => whole.statistic(statistic),
            None => Ok(self.cast(Dtype::Bool).lines(axes)?.fold(kind)?.gt(0)),
        }
    }

    /// Its elements, if a reduction along `axes` has only one result.
    pub(super) fn whole(&self, axes: &Axes) -> Result<Option<Whole<'a>>> {
        let (valid, reduced) = (self.valid()?, axes.resolve(self.ndim())?);
        let elements = match &valid.shape {
            Shape::Counted if reduced.is_empty() => return Ok(None),
            Shape::Counted => valid.elements.get(),
            Shape::Known(layout)
                if (0..self.ndim())
                    .all(|axis| layout.shape()[axis] == 1 || reduced.contains(&axis)) =>
            {
                self.laid()?.array(&layout.order())
            }
            Shape::Known(_) => return Ok(None),
        };
        Ok(Some(Whole {
            elements,
            axes: self.ndim() - if axes.are_kept { 0 } else { reduced.len() },
        }))
    }

    /// Its elements with `axes` brought together, where the fastest of them lies.
    fn lines(&self, axes: &Axes) -> Result<Lines<'a>> {
        let laid = self.laid()?;
        let (shape, reduced, order) =
            (laid.shape(), axes.resolve(laid.axes())?, laid.layout.order());
        let fastest = order
            .iter()
            .rposition(|axis| reduced.contains(axis) && shape[*axis] != 1)
            .map_or(0, |place| place + 1);
        let (own, outer): (Dims, Dims) =
            order[..fastest].iter().copied().partition(|axis| reduced.contains(axis));
        let [outer_len, len, inner] = [&outer, &own, &order[fastest..]]
            .map(|axes: &[usize]| axes.iter().map(|&axis| shape[axis]).product());
        let left: Dims = (0..shape.len())
            .map(|axis| if reduced.contains(&axis) { 1 } else { shape[axis] })
            .collect();
        let stay: Dims =
            (0..shape.len()).filter(|axis| axes.are_kept || !reduced.contains(axis)).collect();
        Ok(Lines {
            elements: laid.array(&[&outer, &own, &order[fastest..]].concat()),
            along: Along { outer: outer_len, len, inner },
            result: Layout::dense(&left, order.into_iter()).permuted(&stay),
        })
    }
}

/// All of a tensor's elements, for a result that has so many axes of length 1.
pub(super) struct Whole<'a> {
    pub elements: AnyExpr<'a>,
    pub axes: usize,
}

impl<'a> Whole<'a> {
    fn statistic(self, statistic: Statistic) -> Result<Tensor<'a>> {
        statistic.check_len(self.elements.len().most())?;
        Ok(Tensor::laid_out(
            self.elements.reduce(statistic),
            Layout::row_major(&Dims::from_elem(1, self.axes)),
        ))
    }
}

struct Lines<'a> {
    elements: AnyExpr<'a>,
    along: Along,
    result: Layout,
}

impl<'a> Lines<'a> {
    fn fold(&self, kind: MonoidKind) -> Result<Tensor<'a>> {
        Ok(Tensor::laid_out(self.elements.fold_along(kind, self.along)?, self.result.clone()))
    }
}
