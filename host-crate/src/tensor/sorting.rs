//! Sorts along an axis, and order statistics.

use super::layout::Dims;
use super::operand::side_by_side;
use super::promotion::mean_of;
use super::{Axes, Tensor};
use crate::algorithms::axis::SortRows;
use crate::algorithms::quantiles::{Quantiles, Wanted};
use crate::algorithms::sort::{Sort, SortLongRows};
use crate::graph::{AnyExpr, Statistic};
use crate::{Dtype, Order, Result, s};

/// Sorting. NaNs come last, and -0 and +0 are equal, as in NumPy.
impl<'a> Tensor<'a> {
    /// The elements along one axis in ascending order. Of the zeros, -0 is first.
    pub fn sort(&self, axis: impl Into<Axes>) -> Self {
        self.sort_in(Order::Ascending, axis)
    }

    /// The same in either direction.
    pub fn sort_in(&self, order: Order, axis: impl Into<Axes>) -> Self {
        self.named("sort", &[], || self.sorted(order, &axis.into(), false))
    }

    /// The `i64` indices that would sort it along one axis. Equal elements stay in their order.
    pub fn argsort(&self, axis: impl Into<Axes>) -> Self {
        self.argsort_in(Order::Ascending, axis)
    }

    /// The same in either direction.
    pub fn argsort_in(&self, order: Order, axis: impl Into<Axes>) -> Self {
        self.named("argsort", &[], || self.with_one_zero().sorted(order, &axis.into(), true))
    }

    /// The elements in row-major order, in the order of their keys. Those of equal keys stay in their order.
    pub fn sort_by_key(&self, keys: &Self, order: Order) -> Self {
        self.named("sort_by_key", &[keys], || {
            let (shape, [keys, values]) = side_by_side([keys.with_one_zero().into(), self.into()])?;
            let sort = Sort::new(keys.dtype(), Some(values.dtype()), order);
            Ok(Self::new(
                AnyExpr::run(sort, &[keys, values], None, &[])?.swap_remove(1),
                shape.flat(),
            ))
        })
    }

    /// The middle element along any axes, or the mean of the middle two; NaN if any element is.
    pub fn median(&self, axes: impl Into<Axes>) -> Self {
        self.named("median", &[], || {
            Ok(self
                .order_statistics(Wanted::Median, &axes.into())?
                .index(s![0])
                .cast(mean_of(self.dtype()?)))
        })
    }

    /// The quantile at a fraction from 0 to 1, interpolated as NumPy does by default, in the type of a mean.
    #[doc(alias = "percentile")]
    pub fn quantile(&self, fraction: f64, axes: impl Into<Axes>) -> Self {
        Self::attempt(|| {
            Ok(self.quantiles(&[fraction], axes).index(s![0]).cast(mean_of(self.dtype()?)))
        })
    }

    /// The same as `f64` for each fraction, along a new first axis.
    pub fn quantiles(&self, fractions: &[f64], axes: impl Into<Axes>) -> Self {
        self.named("quantile", &[], || {
            self.order_statistics(Wanted::Fractions(fractions.to_vec()), &axes.into())
        })
    }

    /// The elements that sorting would put at the indices `ranks`, along a new first axis.
    pub fn nth_smallest(&self, ranks: &[usize], axes: impl Into<Axes>) -> Self {
        self.named("nth_smallest", &[], || {
            self.order_statistics(Wanted::Ranks(ranks.to_vec()), &axes.into())
        })
    }

    /// The sorted elements, or their indices.
    fn sorted(&self, order: Order, axis: &Axes, gives_indices: bool) -> Result<Self> {
        let dtype = self.dtype()?;
        let (sort, result) = if gives_indices {
            (Sort::of_indices(dtype, order), Dtype::I64)
        } else {
            (Sort::new(dtype, None, order), dtype)
        };
        // A short row needs one launch, even if it is the only one.
        let is_short_row =
            !axis.is_all() && self.ndim() > 1 && self.laid()?.layout.len() <= SortRows::ON_CHIP;
        if !is_short_row
            && let Some(sorted) = self.as_one_line(axis, |keys| {
                Ok(AnyExpr::run(sort, &[keys], None, &[])?[0].cast(result))
            })?
        {
            return Ok(sorted);
        }
        let axis = axis.one(self.ndim())?;
        let rows = self.moveaxis(axis, -1).laid()?;
        let (len, keys) = (rows.shape()[rows.axes() - 1], rows.tensor().valid()?.row_major());
        let sorted = if len <= 1 || rows.layout.len() == 0 {
            if gives_indices { Self::zeros([rows.layout.len()], result) } else { Self::flat(keys) }
        } else if len <= SortRows::LONGEST {
            let sort = SortRows { dtype, len, order, gives_indices };
            Self::flat(
                AnyExpr::run(sort, &[Statistic::Max.words(&keys)], None, &[])?[0].cast(result),
            )
        } else if !gives_indices {
            let count = rows.layout.len() / len;
            let numbers = if count <= 1 << 16 { Dtype::U16 } else { Dtype::U64 };
            let row = Self::arange(count).cast(numbers).expand_dims(1).broadcast_to([count, len]);
            let sort = SortLongRows::new(dtype, len, order, numbers);
            Self::flat(
                AnyExpr::run(sort, &[keys, row.valid()?.row_major()], None, &[])?.swap_remove(0),
            )
        } else {
            // All the elements are sorted together, and then put back in their rows by a stable sort.
            let places = Self::flat(
                AnyExpr::run(
                    Sort::of_indices(dtype, order),
                    std::slice::from_ref(&keys),
                    None,
                    &[],
                )?
                .swap_remove(0),
            );
            let row = places.floor_div(len as u64).cast(if rows.layout.len() / len <= 1 << 16 {
                Dtype::U16
            } else {
                Dtype::U64
            });
            (&places % len as u64).cast(result).sort_by_key(&row, Order::Ascending)
        };
        Ok(sorted.reshape(rows.shape()).moveaxis(-1, axis))
    }

    /// Of all the elements they are found without a sort.
    fn order_statistics(&self, wanted: Wanted, axes: &Axes) -> Result<Self> {
        let algorithm = Quantiles { dtype: self.dtype()?, wanted };
        if let Some(whole) = self.whole(axes)? {
            let found = Self::flat(
                AnyExpr::run(algorithm, &[Statistic::Max.words(&whole.elements)], None, &[])?
                    .swap_remove(0),
            );
            return Ok((0..whole.axes).fold(found, |found, _| found.expand_dims(-1)));
        }
        let laid = self.laid()?;
        let reduced = axes.resolve(laid.axes())?;
        let others: Dims = (0..laid.axes()).filter(|axis| !reduced.contains(axis)).collect();
        let [count, len] =
            [&others, &reduced].map(|axes| axes.iter().map(|&axis| laid.shape()[axis]).product());
        algorithm.check(len)?;
        let sorted = laid
            .seen_as(laid.layout.permuted(&[&others[..], &reduced].concat()))
            .reshape([count, len])
            .sort(1)
            .t();
        let at = |ranks: Vec<usize>| {
            let ranks =
                Self::from_vec(ranks.iter().map(|&rank| rank as u64).collect(), [ranks.len()]);
            Self::attempt(|| Ok(sorted.index(s![ranks?])))
        };
        let found = match algorithm.wanted {
            Wanted::Ranks(ranks) => at(ranks),
            ref wanted => {
                let places: Vec<f64> = algorithm
                    .fractions()
                    .unwrap_or_default()
                    .iter()
                    .map(|part| part * (len - 1) as f64)
                    .collect();
                let [below, above] = [f64::floor, f64::ceil].map(|round| {
                    at(places.iter().map(|&place| round(place) as usize).collect()).cast(Dtype::F64)
                });
                let between = match wanted {
                    Wanted::Median => &below / 2 + &above / 2,
                    _ => interpolate(
                        &below,
                        &above,
                        &Self::from_vec(
                            places.iter().map(|place| place.fract()).collect(),
                            [places.len(), 1],
                        )?,
                    ),
                };
                sorted
                    .index(s![-1])
                    .is_nan()
                    .select(f64::NAN, below.eq(&above).select(&below, between))
            }
        };
        let left = (0..laid.axes()).filter_map(|axis| {
            if others.contains(&axis) {
                Some(laid.shape()[axis])
            } else {
                axes.are_kept.then_some(1)
            }
        });
        Ok(found.reshape(found.shape()?[..1].iter().copied().chain(left).collect::<Dims>()))
    }
}

/// From whichever end is nearer, as NumPy does, so that it is exact at both.
fn interpolate<'a>(below: &Tensor<'a>, above: &Tensor<'a>, part: &Tensor<'a>) -> Tensor<'a> {
    let step = above - below;
    let nearer = part.lt(0.5).select(below + &step * part, above - &step * (1.0 - part));
    step.is_finite().select(nearer, below * (1.0 - part) + above * part)
}
