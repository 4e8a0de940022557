//! Statistics of an image by label.

use super::Tensor;
use crate::algorithms::indexing::{Indexing, Subject};
use crate::graph::AnyExpr;
use crate::tensor::operand::side_by_side;
use crate::{Dtype, Error, Result, Side};

/// Labels with up to so many more numbers between them than they are get a bin for each number.
const MOST_GAPS: usize = 1 << 12;

/// The values under each of some labels. Each statistic is a tensor with an element for each, in their order.
///
/// Sums do not depend on the order of their terms; see [`Tensor::bincount_weighted`].
#[derive(Clone, Debug)]
#[must_use = "regions do nothing until a statistic of them is evaluated"]
pub struct Regions<'a> {
    values: Tensor<'a>,
    /// The bin of each value. The last is for the labels that nobody asked for.
    bins: Tensor<'a>,
    count: usize,
    /// The bin of each label.
    wanted: Tensor<'a>,
    /// The number of values in each bin, and their sum.
    sizes: Tensor<'a>,
    sums: Tensor<'a>,
}

/// Statistics by label.
impl<'a> Tensor<'a> {
    /// Its elements where `labels`, which has the same shape, is each of the `wanted`.
    pub fn by_label(&self, labels: &Self, wanted: &[i64]) -> Regions<'a> {
        let mut distinct = wanted.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let (&first, &last) = (distinct.first().unwrap_or(&0), distinct.last().unwrap_or(&0));
        let is_dense = last.abs_diff(first) < (2 * distinct.len() + MOST_GAPS) as u64;
        let others = if is_dense { last.abs_diff(first) as usize + 1 } else { distinct.len() };
        let bin = |label: &i64| match is_dense {
            true => label.abs_diff(first),
            false => distinct.partition_point(|other| other < label) as u64,
        };
        let wanted =
            Self::attempt(|| Self::from_vec(wanted.iter().map(bin).collect(), [wanted.len()]));
        let bins = self.named("by_label", &[labels], || {
            if self.laid()?.shape() != labels.laid()?.shape() {
                return Err(Error::Invalid("each element needs a label".into()));
            }
            let whole = labels.cast(Dtype::I64);
            let (bin, is_wanted) = match is_dense {
                true => (&whole - first, whole.ge(first) & whole.le(last)),
                false => {
                    let distinct = Self::from_vec(distinct, [others])?;
                    let bin = distinct.searchsorted(&whole, Side::Left).minimum(others as i64 - 1);
                    (bin.clone(), distinct.take(&bin).eq(&whole))
                }
            };
            Ok((is_wanted & whole.eq(labels)).select(bin, others as i64))
        });
        let totals = |weights: &Self| {
            Self::attempt(|| bins.scattered_sums(weights, others + 1, Subject::default()))
        };
        let (sizes, sums) = (totals(&Self::scalar(1_i64)), totals(&self.cast(Dtype::F64)));
        Regions { values: self.clone(), bins, count: others + 1, wanted, sizes, sums }
    }
}

impl<'a> Regions<'a> {
    /// The number of values, as `i64`.
    pub fn count(&self) -> Tensor<'a> {
        self.sizes.take(&self.wanted)
    }

    /// Their sum, as `f64`.
    pub fn sum(&self) -> Tensor<'a> {
        self.sums.take(&self.wanted)
    }

    /// Their mean, as `f64`. Of none it is NaN.
    pub fn mean(&self) -> Tensor<'a> {
        (&self.sums / &self.sizes).take(&self.wanted)
    }

    /// The mean of their squared distances from that.
    pub fn var(&self) -> Tensor<'a> {
        Tensor::attempt(|| {
            let deviations =
                self.values.cast(Dtype::F64) - (&self.sums / &self.sizes).take(&self.bins);
            let squares =
                self.bins.scattered_sums(&deviations.square(), self.count, Subject::default())?;
            Ok((squares / &self.sizes).take(&self.wanted))
        })
    }

    /// The root of that.
    pub fn std(&self) -> Tensor<'a> {
        self.var().sqrt()
    }

    /// The least, in the values' type, where NaN is greater than any number. Of none it is 0.
    pub fn min(&self) -> Tensor<'a> {
        Tensor::attempt(|| self.extreme(-1))
    }

    /// The greatest, likewise.
    pub fn max(&self) -> Tensor<'a> {
        Tensor::attempt(|| self.extreme(0))
    }

    /// The value whose key is greatest once the bits of `flip` have been inverted.
    fn extreme(&self, flip: i64) -> Result<Tensor<'a>> {
        let (dtype, mut greatest) = (self.values.dtype()?, Tensor::full([self.count], i64::MIN));
        let keys = self.values.order_keys()?.cast(Dtype::I64) ^ flip;
        if !keys.laid()?.is_empty() {
            let (_, operands) = side_by_side([self.bins.cast(Dtype::U64).into(), keys.into()])?;
            let table = greatest.valid()?.row_major();
            greatest = Tensor::flat(
                AnyExpr::run(Indexing::Raise.algorithm(), &operands, Some(&table), &[])?
                    .swap_remove(0),
            );
        }
        let found = (greatest ^ flip).unkeyed(dtype)?;
        Ok(self.sizes.gt(0).select(&found, found.zeros_like(dtype)).take(&self.wanted))
    }
}
