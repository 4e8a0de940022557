//! The steps of random programs, each as tensor code and as plain loops.

use std::cmp::Ordering;

use breakeven::{Bins, Combine, Dtype, Order, Scan, Side, Tensor};

const EDGES: [f64; 6] = [-500.0, -3.0, 0.0, 1.5, 40.0, 900.0];
const FRACTIONS: [f64; 3] = [0.0, 0.3, 0.95];

/// An operation on two values, `a` and `b`, of which some use only the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Add,
    Subtract,
    Multiply,
    Maximum,
    Greater,
    /// `3 * a + 1`.
    Affine,
    /// `a` as a whole number from 0 to 6, which makes for many equal keys.
    Residue,
    Cast(Dtype),
    /// `a` where `b` is above this, and `b` elsewhere.
    Select(f64),
    Sum,
    Mean,
    Max,
    ArgMin,
    Size,
    /// `a` where `b` is above this.
    Filter(f64),
    Partition(f64),
    IndicesAbove(f64),
    Cumsum,
    RunningMax,
    Dedup,
    /// The sums of `a` over the runs of `b`.
    SumByKey,
    Histogram,
    Quantiles,
    Sort,
    Argsort,
    /// `a` in the descending order of `b`.
    SortByKey,
    /// `a` at indices that are made of `b`, half of them negative.
    Take,
    /// `a` with `b` at those indices.
    Put,
    /// The places of `b` in `a`, which is sorted first.
    Search(Side),
}

/// An exact result, and how far from it a float may lie.
pub type Expected = (f64, f64);

impl Step {
    pub fn build<'a>(self, a: &Tensor<'a>, b: &Tensor<'a>) -> Vec<Tensor<'a>> {
        let both = |(first, second)| vec![first, second];
        let indices = || b.cast(Dtype::I64) % (2 * a.size()) - a.size();
        vec![match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Maximum => a.maximum(b),
            Self::Greater => a.gt(b),
            Self::Affine => 3 * a + 1,
            Self::Residue => a.cast(Dtype::I32) % 7,
            Self::Cast(dtype) => a.cast(dtype),
            Self::Select(bound) => b.gt(bound).select(a, b),
            Self::Sum => a.sum(..),
            Self::Mean => a.mean(..),
            Self::Max => a.max(..),
            Self::ArgMin => a.argmin(..),
            Self::Size => a.size(),
            Self::Filter(bound) => a.filter(b.gt(bound)),
            Self::Partition(bound) => return both(a.partition(b.gt(bound))),
            Self::IndicesAbove(bound) => b.gt(bound).flatnonzero(),
            Self::Cumsum => a.cumsum(0),
            Self::RunningMax => a.scan(Scan::Inclusive(Combine::Max), 0),
            Self::Dedup => a.dedup(),
            Self::SumByKey => return both(a.reduce_by_key(b, Combine::Sum)),
            Self::Histogram => a.histogram(Bins::Edges(&EDGES)).0,
            Self::Quantiles => a.quantiles(&FRACTIONS, 0),
            Self::Sort => a.sort(0),
            Self::Argsort => a.argsort(0),
            Self::SortByKey => a.sort_by_key(b, Order::Descending),
            Self::Take => a.take(&indices()),
            Self::Put => a.put(&indices(), b),
            Self::Search(side) => a.sort(0).searchsorted(b, side),
        }]
    }

    /// The results, of which the last has type `dtype`, for operands of these `types`. A single
    /// value has been repeated to the length of what it meets.
    pub fn reference(
        self,
        [a, b]: [&[f64]; 2],
        types: [Dtype; 2],
        dtype: Dtype,
    ) -> Vec<Vec<Expected>> {
        let exact = |values: Vec<f64>| values.into_iter().map(|value| (value, 0.0)).collect();
        let pairs = || a.iter().copied().zip(b.iter().copied());
        let zip = |f: &dyn Fn(f64, f64) -> f64| pairs().map(|(a, b)| f(a, b)).collect();
        let map = |f: &dyn Fn(f64) -> f64| a.iter().map(|&a| f(a)).collect();
        let kept = |bound, holds| pairs().filter(|x| (x.1 > bound) == holds).map(|x| x.0).collect();
        let fit = |value| wrapped(value, dtype);
        let len = a.len() as i64;
        let position = |b: f64| ((b as i64).rem_euclid(2 * len) % len) as usize;
        let mut sorted = a.to_vec();
        sorted.sort_by(f64::total_cmp);

        vec![exact(match self {
            Self::Add if dtype == Dtype::Bool => zip(&f64::max),
            Self::Add => zip(&|a, b| fit(a + b)),
            Self::Subtract => zip(&|a, b| fit(a - b)),
            Self::Multiply if dtype.is_float() => zip(&|a, b| fit(a * b)),
            Self::Multiply => zip(&|a, b| wrapped_integer(a as i128 * b as i128, dtype)),
            Self::Maximum => zip(&greater),
            Self::Greater => zip(&|a, b| f64::from(a > b)),
            Self::Affine => map(&|a| fit(fit(3.0 * a) + 1.0)),
            Self::Residue => map(&|a| converted(a, types[0], dtype).rem_euclid(7.0) + 0.0),
            Self::Cast(_) => map(&|a| converted(a, types[0], dtype)),
            Self::Select(bound) => zip(&|a, b| if b > bound { a } else { b }),
            Self::Sum => return vec![vec![total(a, dtype)]],
            Self::Mean => {
                let (sum, slack) = total(a, Dtype::F64);
                return vec![vec![(sum / len as f64, slack / len as f64)]];
            }
            Self::Max => vec![a.iter().copied().fold(f64::NEG_INFINITY, greater)],
            Self::ArgMin => {
                let least = a.iter().position(|&value| value == sorted[0]);
                vec![a.iter().position(|value| value.is_nan()).or(least).unwrap() as f64]
            }
            Self::Size => vec![len as f64],
            Self::Filter(bound) => kept(bound, true),
            Self::Partition(bound) => return [true, false].map(|it| exact(kept(bound, it))).into(),
            Self::IndicesAbove(bound) => {
                (0..b.len()).filter(|&i| b[i] > bound).map(|i| i as f64).collect()
            }
            Self::Cumsum => return vec![running_totals(a, dtype).collect()],
            Self::RunningMax => {
                let mut greatest = f64::NEG_INFINITY;
                let mut absorb = |value| {
                    greatest = greater(greatest, value);
                    greatest
                };
                a.iter().map(|&value| absorb(value)).collect()
            }
            Self::Dedup => a.chunk_by(|x, y| order(x, y).is_eq()).map(|run| run[0] + 0.0).collect(),
            Self::SumByKey => {
                let (mut keys, mut sums, mut start) = (Vec::new(), Vec::new(), 0);
                for run in b.chunk_by(|x, y| order(x, y).is_eq()) {
                    keys.push(run[0] + 0.0);
                    sums.push(total(&a[start..][..run.len()], dtype));
                    start += run.len();
                }
                return vec![exact(keys), sums];
            }
            Self::Histogram => {
                let count = |&[low, high]: &[f64; 2]| {
                    let is_below = |x| x < high || (x == high && high == EDGES[5]);
                    a.iter().filter(|&&x| x >= low && is_below(x)).count() as f64
                };
                EDGES.array_windows().map(count).collect()
            }
            Self::Quantiles if sorted[a.len() - 1].is_nan() => vec![f64::NAN; FRACTIONS.len()],
            Self::Quantiles => {
                let quantile = |fraction: f64| {
                    let place = fraction * (len - 1) as f64;
                    let [below, above] = [place.floor(), place.ceil()].map(|i| sorted[i as usize]);
                    let slack = 1e-14 * (below.abs() + above.abs()) + f64::MIN_POSITIVE;
                    (below + (above - below) * place.fract(), slack)
                };
                return vec![FRACTIONS.map(quantile).into()];
            }
            Self::Sort => sorted,
            Self::Argsort => ranked(a, order).map(|i| i as f64).collect(),
            Self::SortByKey => ranked(b, descending).map(|i| a[i]).collect(),
            Self::Take => b.iter().map(|&b| a[position(b)]).collect(),
            Self::Put => {
                let mut updated = a.to_vec();
                b.iter().for_each(|&b| updated[position(b)] = converted(b, types[1], dtype));
                updated
            }
            Self::Search(side) => {
                let last = if side == Side::Left { Ordering::Less } else { Ordering::Equal };
                b.iter().map(|b| sorted.partition_point(|a| order(a, b) <= last) as f64).collect()
            }
        })]
    }
}

/// What a cast makes of a value of type `from`.
fn converted(value: f64, from: Dtype, to: Dtype) -> f64 {
    match to {
        Dtype::Bool => f64::from(value != 0.0),
        _ if from.is_float() && !to.is_float() => {
            let (least, count) = integer_range(to);
            (value as i128).clamp(least, least + count - 1) as f64
        }
        _ => wrapped(value, to),
    }
}

/// The result of arithmetic in `dtype`, from that in `f64`.
fn wrapped(value: f64, dtype: Dtype) -> f64 {
    match dtype {
        Dtype::F64 => value,
        Dtype::F32 => f64::from(value as f32),
        _ => wrapped_integer(value as i128, dtype),
    }
}

fn wrapped_integer(value: i128, dtype: Dtype) -> f64 {
    let (least, count) = integer_range(dtype);
    ((value - least).rem_euclid(count) + least) as f64
}

/// The least value of a type, and how many it has.
fn integer_range(dtype: Dtype) -> (i128, i128) {
    let count = 1 << (8 * dtype.size());
    (if dtype.is_signed() { -count / 2 } else { 0 }, count)
}

fn running_totals(values: &[f64], dtype: Dtype) -> impl Iterator<Item = Expected> {
    values.iter().scan((0.0, 0.0), move |(sum, magnitudes), value| {
        (*sum, *magnitudes) = (*sum + value, *magnitudes + value.abs());
        let slack = 1e-6 * *magnitudes + f64::MIN_POSITIVE;
        Some(if dtype.is_float() { (*sum, slack) } else { (wrapped(*sum, dtype), 0.0) })
    })
}

fn total(values: &[f64], dtype: Dtype) -> Expected {
    running_totals(values, dtype).last().unwrap_or((0.0, 0.0))
}

fn greater(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::max_by(a, b, f64::total_cmp) }
}

/// NumPy's order: the zeros are equal, and so are NaNs, which come last.
fn order(a: &f64, b: &f64) -> Ordering {
    a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

/// NaNs come last in either direction.
fn descending(a: &f64, b: &f64) -> Ordering {
    order(&-a, &-b)
}

fn ranked(keys: &[f64], order: fn(&f64, &f64) -> Ordering) -> impl Iterator<Item = usize> {
    let mut indices: Vec<_> = (0..keys.len()).collect();
    indices.sort_by(|&i, &j| order(&keys[i], &keys[j]));
    indices.into_iter()
}
