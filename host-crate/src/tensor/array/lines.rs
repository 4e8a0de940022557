//! Reductions, scans, sorts and products of a [few](super::few) elements.
//!
//! Floats are combined in the order that `docs/numerics.md` gives for the general way. A case whose order
//! is more intricate is left to that.

use kernels::ops::fold::LANES;
use kernels::ops::{cast, maximum, minimum};
use kernels::scan::stretch;

use super::few::{FEW, Few, with_wide};
use super::{NdArray, Runner, Scalar};
use crate::graph::Along;
use crate::tensor::layout::Dims;
use crate::tensor::promotion::{mean_of, promote, sum_of};
use crate::tensor::{Axes, Layout};
use crate::{Dtype, Element};

/// An operation along axes, which is the [`Tensor`](crate::Tensor)'s method of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is the method of the same name")]
pub enum LineOp {
    Sum,
    Prod,
    Mean,
    Min,
    Max,
    ArgMin,
    ArgMax,
    Any,
    All,
    CountNonzero,
    Median,
    CumSum,
    CumProd,
    Sort,
    ArgSort,
    CumMin,
    CumMax,
}

impl LineOp {
    fn keeps_lines(self) -> bool {
        matches!(
            self,
            Self::CumSum | Self::CumProd | Self::CumMin | Self::CumMax | Self::Sort | Self::ArgSort
        )
    }
}

/// A result that has been computed.
#[derive(Clone, Debug)]
pub enum Computed {
    /// One with no axes.
    Scalar(Scalar),
    /// Any other.
    Array(NdArray),
}

/// The type of a sum.
trait Wide: Element {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    /// A key under which the two zeros are equal.
    fn rank(self) -> u64 {
        self.plus(Self::default()).to_key()
    }
}

macro_rules! wide {
    ($($type:ty: $plus:path, $times:path;)*) => {$(
        impl Wide for $type {
            #[inline]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    )*};
}

wide! {
    f64: std::ops::Add::add, std::ops::Mul::mul;
    i64: i64::wrapping_add, i64::wrapping_mul;
    u64: u64::wrapping_add, u64::wrapping_mul;
}

impl NdArray {
    /// An operation along all axes or one, if it has a few elements that lie at rest in row-major order.
    /// Otherwise, or if anything is wrong, `None`, and [`compute`](Self::compute) has to do it.
    ///
    /// ```
    /// # use breakeven::{Engine, tensor::{Computed, LineOp, NdArray}};
    /// let engine = Engine::new();
    /// let x = NdArray::arange_now(&engine, 0, 5, 1).unwrap();
    /// let total = x.along_now(&engine, LineOp::Sum, &(..).into());
    /// assert!(matches!(total, Some(Computed::Scalar(total)) if total.number() == 10.into()));
    /// ```
    pub fn along_now(&self, runner: &impl Runner, op: LineOp, axes: &Axes) -> Option<Computed> {
        let Some(shape) = self.ordered_shape() else {
            if let Some(result) = self.along_cached(runner, op, axes) {
                return Some(result);
            }
            let is_whole =
                !axes.are_kept && (axes.is_all() || self.ndim() == 1 && axes.one(1).is_ok());
            let whole = is_whole.then(|| self.reduce_now(runner, op)).flatten();
            return whole.map(Computed::Scalar).or_else(|| self.along_transposed(runner, op, axes));
        };
        let (along, mut left) = around(shape, axes)?;
        if op.keeps_lines() {
            left = if axes.is_all() { Dims::from_slice(&[along.len]) } else { shape.into() };
        }
        let dtype = self.dtype();
        with_wide!(if op == LineOp::Mean { Dtype::F64 } else { dtype }, W => {
            let mut items = Few::<W>::new();
            self.read_few(runner, &mut items)?;
            Lines { items: &mut items, along, left: &left }.apply(op, dtype)
        })
    }

    /// A reduction of a matrix in column-major order is one of its transpose.
    fn along_transposed(&self, runner: &impl Runner, op: LineOp, axes: &Axes) -> Option<Computed> {
        self.known_layout().filter(|_| self.ndim() == 2 && !axes.are_kept && !op.keeps_lines())?;
        let axes = match axes.is_all() {
            true => (!matches!(op, LineOp::ArgMin | LineOp::ArgMax)).then(|| axes.clone())?,
            false => (1 - axes.one(2).ok()?).into(),
        };
        self.t(runner)
            .ok()
            .filter(|rows| rows.ordered_shape().is_some())?
            .along_now(runner, op, &axes)
    }

    /// [`Tensor::matmul`](crate::Tensor::matmul) of vectors or matrices, likewise.
    pub fn matmul_now(&self, runner: &impl Runner, other: &Self) -> Option<Computed> {
        let is_transposed = |matrix: &Self| {
            matrix.known_layout().is_some_and(|layout| matches!(*layout.strides(), [1, (2..)]))
        };
        // A product with a vector is the same from the other side of the matrix's transpose.
        match (self.ndim(), other.ndim()) {
            (2, 1) if is_transposed(self) => other.matmul_as_laid(runner, &self.t(runner).ok()?),
            (1, 2) if is_transposed(other) => other.t(runner).ok()?.matmul_as_laid(runner, self),
            _ => self.matmul_as_laid(runner, other),
        }
    }

    fn matmul_as_laid(&self, runner: &impl Runner, other: &Self) -> Option<Computed> {
        if self.few_shape().and(other.few_shape()).is_none() {
            return self.matmul_cached(runner, other);
        }
        let ((&len, rows), (&its_len, columns)) =
            (self.few_shape()?.split_last()?, other.few_shape()?.split_first()?);
        let [outer, inner] = [rows, columns].map(|lens| lens.iter().product::<usize>());
        // The products for a single row or column are added in the order in which the matrix lies.
        let is_ordered =
            outer.min(inner) > 1 || self.ordered_shape().and(other.ordered_shape()).is_some();
        let is_plain = is_ordered && len == its_len && rows.len().max(columns.len()) <= 1;
        // More results would be chains of `fma`s.
        (is_plain && outer * inner <= 256 && outer * len * inner <= FEW).then_some(())?;
        let left: Dims = rows.iter().chain(columns).copied().collect();
        let dtype = promote(self.dtype(), other.dtype());
        with_wide!(dtype, W => {
            let (mut own, mut its) = (Few::<W>::new(), Few::<W>::new());
            self.read_few(runner, &mut own).and(other.read_few(runner, &mut its))?;
            let mut items = Few::from_elem(W::default(), outer * len * inner);
            for (products, row) in items.chunks_mut(len * inner).zip(own.chunks(len)) {
                for ((products, factor), its) in products.chunks_mut(inner).zip(row).zip(its.chunks(inner)) {
                    products.iter_mut().zip(its).for_each(|(product, &its)| *product = factor.times(its));
                }
            }
            Lines { items: &mut items, along: Along { outer, len, inner }, left: &left }.sum(dtype, |sum| sum)
        })
    }

    /// Its shape, if it has a few elements whose axes lie in row-major order and none of which repeats.
    #[inline]
    fn ordered_shape(&self) -> Option<&[usize]> {
        let (shape, layout) = (self.few_shape()?, self.known_layout()?);
        let strides = layout.axes().filter(|&(len, _)| len > 1).map(|(_, stride)| stride.abs());
        strides.chain([0]).is_sorted_by(|slower, faster| slower > faster).then_some(shape)
    }

    #[inline]
    fn few_shape(&self) -> Option<&[usize]> {
        self.known_layout().filter(|layout| (1..=FEW).contains(&layout.len())).map(Layout::shape)
    }
}

/// How a shape lies around one axis or all of them, and the shape of a reduction along that.
#[inline]
pub(super) fn around(shape: &[usize], axes: &Axes) -> Option<(Along, Dims)> {
    let (first, end) = match axes.is_all() {
        true => (0, shape.len()),
        false => axes.one(shape.len()).ok().map(|axis| (axis, axis + 1))?,
    };
    let [outer, len, inner] =
        [&shape[..first], &shape[first..end], &shape[end..]].map(|lens| lens.iter().product());
    let mut left = Dims::from_slice(&shape[..first]);
    if axes.are_kept {
        left.resize(end, 1);
    }
    left.extend_from_slice(&shape[end..]);
    Some((Along { outer, len, inner }, left))
}

/// Elements in row-major order, and the shape of the result.
struct Lines<'l, W> {
    items: &'l mut [W],
    along: Along,
    left: &'l [usize],
}

impl<W: Wide> Lines<'_, W> {
    fn apply(self, op: LineOp, dtype: Dtype) -> Option<Computed> {
        let (zero, len) = (W::default(), self.along.len);
        let count = |line: &mut [W]| line.iter().filter(|&&item| item != zero).count() as i64;
        match op {
            LineOp::Sum => self.sum(sum_of(dtype), |sum| sum),
            LineOp::Mean => self.sum(mean_of(dtype), |sum| cast(cast::<W, f64>(sum) / len as f64)),
            LineOp::Prod => self.total(sum_of(dtype), cast(1_u64), W::times, |product| product),
            LineOp::Min => self.reduce(dtype, |line| line.iter().copied().fold(line[0], minimum)),
            LineOp::Max => self.reduce(dtype, |line| line.iter().copied().fold(line[0], maximum)),
            LineOp::ArgMin => self.reduce(Dtype::I64, |line| first_best(line, W::lt)),
            LineOp::ArgMax => self.reduce(Dtype::I64, |line| first_best(line, W::gt)),
            LineOp::Any => self.reduce(Dtype::Bool, count),
            LineOp::All => self.reduce(Dtype::Bool, |line| i64::from(count(line) == len as i64)),
            LineOp::CountNonzero => self.reduce(Dtype::I64, count),
            LineOp::CumSum if !dtype.is_float() => {
                self.change(sum_of(dtype), |line| run(line, zero, W::plus))
            }
            LineOp::CumSum if self.items.len() == len => {
                self.change(dtype, |line| scan(line, stretch(dtype.size())))
            }
            LineOp::CumSum => self.running(dtype, zero, W::plus),
            LineOp::CumProd => self.running(sum_of(dtype), cast(1_u64), W::times),
            LineOp::CumMin => self.change(dtype, |line| run(line, line[0], minimum)),
            LineOp::CumMax => self.change(dtype, |line| run(line, line[0], maximum)),
            LineOp::Median => self.reduce(mean_of(dtype), median),
            LineOp::Sort => self.change(dtype, sort),
            LineOp::ArgSort => self.change(Dtype::I64, |line| {
                let mut pairs: Few<(u64, u64)> =
                    line.iter().map(|item| item.rank()).zip(0..).collect();
                pairs.sort_by_key(|&(rank, _)| rank);
                line.iter_mut().zip(&pairs).for_each(|(item, &(_, index))| *item = cast(index));
            }),
        }
    }

    fn sum(self, dtype: Dtype, finish: impl Fn(W) -> W) -> Option<Computed> {
        if self.items.len() > self.along.len {
            return self.total(dtype, W::default(), W::plus, finish);
        }
        self.reduce(dtype, |line| {
            let (lanes, rest) = line.split_at_mut(line.len().min(LANES));
            for items in rest.chunks(LANES) {
                lanes.iter_mut().zip(items).for_each(|(lane, &item)| *lane = lane.plus(item));
            }
            finish(in_pairs(lanes, W::plus).plus(W::default()))
        })
    }

    /// The totals along an axis. Starting from the `identity` makes +0 of a sum of -0s.
    fn total(
        self,
        dtype: Dtype,
        identity: W,
        merge: impl Fn(W, W) -> W + Copy,
        finish: impl Fn(W) -> W,
    ) -> Option<Computed> {
        let Along { len, inner, .. } = self.along;
        (len <= if inner == 1 { LANES } else { 32 }).then_some(())?;
        self.reduce(dtype, |line| {
            finish(match line {
                [first, rest @ ..] if len <= 4 => rest.iter().copied().fold(*first, merge),
                _ if inner == 1 => merge(in_pairs(line, merge), identity),
                _ => line.iter().copied().fold(identity, merge),
            })
        })
    }

    /// The running totals along an axis that is too short to be cut into pieces.
    fn running(
        self,
        dtype: Dtype,
        identity: W,
        merge: impl Fn(W, W) -> W + Copy,
    ) -> Option<Computed> {
        (2..=32)
            .contains(&self.along.len)
            .then(|| self.change(dtype, |line| run(line, identity, merge)))?
    }

    /// What `reduce` makes of each line, cast to `dtype`.
    #[inline]
    fn reduce<R: Element>(
        mut self,
        dtype: Dtype,
        reduce: impl Fn(&mut [W]) -> R,
    ) -> Option<Computed> {
        if self.left.is_empty() {
            return Some(Computed::Scalar(Scalar::of(reduce(self.items), dtype)));
        }
        let mut results = Few::new();
        self.for_each(&mut |line| results.push(reduce(line)));
        Some(Computed::Array(NdArray::of_few(&results, dtype, Layout::row_major(self.left))))
    }

    /// The lines as `change` leaves them, cast to `dtype`.
    fn change(mut self, dtype: Dtype, mut change: impl FnMut(&mut [W])) -> Option<Computed> {
        self.for_each(&mut change);
        Some(Computed::Array(NdArray::of_few(self.items, dtype, Layout::row_major(self.left))))
    }

    fn for_each(&mut self, visit: &mut dyn FnMut(&mut [W])) {
        let Along { len, inner, .. } = self.along;
        if inner == 1 {
            return self.items.chunks_mut(len).for_each(visit);
        }
        let line = &mut Few::from_elem(W::default(), len)[..];
        for slab in self.items.chunks_mut(len * inner) {
            for column in 0..inner {
                (0..len).for_each(|row| line[row] = slab[row * inner + column]);
                visit(line);
                (0..len).for_each(|row| slab[row * inner + column] = line[row]);
            }
        }
    }
}

/// Merges neighbours, then neighbouring results, and so on.
fn in_pairs<W: Wide>(lanes: &mut [W], merge: impl Fn(W, W) -> W) -> W {
    let mut len = lanes.len();
    while len > 1 {
        (0..len / 2).for_each(|pair| lanes[pair] = merge(lanes[2 * pair], lanes[2 * pair + 1]));
        if len % 2 == 1 {
            lanes[len / 2] = lanes[len - 1];
        }
        len = len.div_ceil(2);
    }
    lanes[0]
}

/// The index of the first NaN, or else of the first element that none `beats`.
fn first_best<W: Wide>(line: &[W], beats: impl Fn(&W, &W) -> bool) -> i64 {
    let mut best = (0, line[0]);
    for (index, &item) in (0..).zip(line) {
        if item.is_nan() {
            return index;
        } else if beats(&item, &best.1) {
            best = (index, item);
        }
    }
    best.0
}

fn sort<W: Wide>(line: &mut [W]) {
    let mut keys: Few<u64> = line.iter().map(|item| item.to_key()).collect();
    keys.sort_unstable();
    line.iter_mut().zip(&keys).for_each(|(item, &key)| *item = W::from_key(key));
}

fn median<W: Wide>(line: &mut [W]) -> f64 {
    sort(line);
    let [below, above, last] =
        [(line.len() - 1) / 2, line.len() / 2, line.len() - 1].map(|at| cast::<W, f64>(line[at]));
    match below == above {
        _ if last.is_nan() => last,
        true => below,
        false => below / 2.0 + above / 2.0,
    }
}

/// The running total from `total` on.
fn run<W: Wide>(items: &mut [W], mut total: W, merge: impl Fn(W, W) -> W) {
    for item in items {
        total = merge(total, *item);
        *item = total;
    }
}

/// The running sum of one span, grouped in stretches.
fn scan<W: Wide>(line: &mut [W], stretch: usize) {
    let total = |items: &[W]| items.iter().copied().fold(W::default(), W::plus);
    let mut totals: Few<W> = line.chunks(stretch).map(total).collect();
    for distance in [1, 2, 4, 8, 16] {
        for at in (distance..totals.len()).rev() {
            totals[at] = totals[at - distance].plus(totals[at]);
        }
    }
    let starts = [W::default()].into_iter().chain(totals);
    starts.zip(line.chunks_mut(stretch)).for_each(|(start, items)| run(items, start, W::plus));
}
