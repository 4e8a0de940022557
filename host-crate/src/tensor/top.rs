//! The first few elements of each line in an order, found in one pass and a few small sorts.
//!
//! A line is cut into groups of neighbours. Its first `count` elements lie in the `count` groups whose winners come
//! first, so only the winners and those groups' elements are sorted, or are searched in the same way.

use kernels::ops::Op;

use super::layout::Dims;
use super::{Axes, Tensor};
use crate::algorithms::axis::SortRows;
use crate::graph::AnyExpr;
use crate::{Dtype, Error, Order, Result};

/// Smaller groups save too little of the sorting.
const LEAST_IN_GROUP: usize = 4;

/// Lines that can be sorted on chip are, if they are this short, or have so few elements in all that the launches
/// would take longer.
const SHORT: usize = 128;
const FEW: usize = 1 << 20;

/// So many winners or candidates are sorted in parts at once sooner than they are searched.
const MOST_IN_PARTS: usize = 1 << 18;

/// The first few in an order. NaNs come last, and -0 and +0 are equal, as in a [sort](Self::sort).
impl Tensor<'_> {
    /// The `count` greatest elements along one axis in descending order, and their `i64` indices. Of equal
    /// ones the first are taken, and a NaN only if the numbers are too few.
    pub fn top_k(&self, count: usize, axis: impl Into<Axes>) -> (Self, Self) {
        self.first_in(Order::Descending, count, axis.into())
    }

    /// The `count` least in ascending order, likewise.
    pub fn bottom_k(&self, count: usize, axis: impl Into<Axes>) -> (Self, Self) {
        self.first_in(Order::Ascending, count, axis.into())
    }

    fn first_in(&self, order: Order, count: usize, axis: Axes) -> (Self, Self) {
        let indices = self.named("top_k", &[], || {
            let (laid, along) = self.along(&axis)?;
            let (len, lines) = (laid.shape()[along], laid.tensor().moveaxis(along, -1));
            if len < count {
                return Err(Error::Invalid(format!("there are no {count} elements among {len}")));
            }
            let mut shape = Dims::from(lines.shape()?);
            shape[laid.axes() - 1] = count;
            let rows = lines.reshape([shape[..laid.axes() - 1].iter().product(), len]);
            Ok(rows
                .first_of_rows(order, count)?
                .cast(Dtype::I64)
                .reshape(shape)
                .moveaxis(-1, along))
        });
        (self.take_along_axis(&indices, axis), indices)
    }

    /// The `u64` indices of the first `count` elements of each row of a matrix.
    fn first_of_rows(&self, order: Order, count: usize) -> Result<Self> {
        let &[rows, len] = self.shape()? else { unreachable!("it is a matrix") };
        let columns =
            |matrix: &Self, start, len| Ok::<_, Error>(matrix.laid()?.part(1, start, len));
        // That leaves about as many winners as candidates.
        let group = 1 << (len.checked_div(count).unwrap_or(0).max(1).ilog2() / 2);
        let is_quick = len <= SortRows::ON_CHIP && (len <= SHORT || rows * len <= FEW);
        if group < LEAST_IN_GROUP || is_quick || rows == 0 {
            return columns(&self.argsort_in(order, 1).cast(Dtype::U64), 0, count);
        }
        let (groups, rest) = (len / group, len % group);
        let counting = |len: usize| Self::arange(len).cast(Dtype::U64);
        let pick = |matrix: &Self, places: &Self| {
            let starts = counting(rows).expand_dims(1) * matrix.shape()?[1] as u64;
            Ok::<_, Error>(matrix.take(&if rows > 1 { starts + places } else { places.clone() }))
        };

        let winners =
            columns(&self.ranks(order)?, 0, groups * group)?.reshape([rows, groups, group]).min(2);
        // In the order in which they lie, so that the first of equal candidates is the first in its row.
        let mut chosen = winners.least_of_rows(count)?;
        chosen = chosen
            .cast(if u32::try_from(groups).is_ok() { Dtype::U32 } else { Dtype::U64 })
            .sort(1);
        if rest > 0 {
            // What is left after the whole groups is always among the candidates.
            let last = Self::scalar(groups as u64).cast(chosen.dtype()?).broadcast_to([rows, 1]);
            chosen = Self::concat(&[&chosen, &last], 1);
        }
        let starts = |groups: &Self| groups.cast(Dtype::U64) * group as u64;
        let places = (starts(&chosen).expand_dims(2) + counting(group))
            .reshape([rows, chosen.shape()?[1] * group]);
        let candidates = pick(self, &columns(&places, 0, count * group + rest)?)?.ranks(order)?;
        let found = candidates.least_of_rows(count)?;
        Ok(starts(&pick(&chosen, &(&found >> group.ilog2()))?) + (found & (group as u64 - 1)))
    }

    /// The same for the least of some [ranks](Self::ranks). If one word holds a rank above its index, each part of a
    /// row is sorted and hands on its first words, and nothing has to be looked up.
    fn least_of_rows(&self, count: usize) -> Result<Self> {
        const PART: usize = SortRows::ON_CHIP;
        let &[rows, mut len] = self.shape()? else { unreachable!("it is a matrix") };
        if self.dtype()?.size() > 4 || rows * len > MOST_IN_PARTS || count > PART / 4 {
            return self.first_of_rows(Order::Ascending, count);
        }
        let least = |words: Self| Ok::<_, Error>(words.sort(1).laid()?.part(1, 0, count));
        let mut words = self.keys(Op::MaxKey)? << 32 | Self::arange(len).cast(Dtype::U64);
        while len > PART {
            let parts = len.div_ceil(PART);
            if len < parts * PART {
                let padding = Self::scalar(u64::MAX).broadcast_to([rows, parts * PART - len]);
                words = Self::concat(&[&words, &padding], 1);
            }
            len = parts * count;
            words = least(words.reshape([rows * parts, PART]))?.reshape([rows, len]);
        }
        Ok(least(words)? & u64::from(u32::MAX))
    }

    fn keys(&self, op: Op) -> Result<Self> {
        Ok(Self::flat(AnyExpr::apply(op, &[self.valid()?.row_major()])?).reshape(self.shape()?))
    }

    /// Integers that ascend as its elements come in an order.
    fn ranks(&self, order: Order) -> Result<Self> {
        if !self.dtype()?.is_float() {
            return Ok(if order == Order::Ascending { self.clone() } else { !self });
        }
        let key = if order == Order::Ascending { Op::MaxKey } else { Op::MinKey };
        let keys = self.with_one_zero().keys(key)?;
        // The least of `u32`s would be found in 64 bits.
        Ok(if self.dtype()? == Dtype::F32 { keys.cast(Dtype::I32) ^ i32::MIN } else { keys })
    }
}
