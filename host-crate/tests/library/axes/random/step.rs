//! The steps of random programs, each on tensors and on the reference.

use breakeven::tensor::{Axes, Index, Pad, Slice, keepdims};
use breakeven::{Dtype, Tensor, s};

use crate::axes::dense::{Dense, broadcast, for_each_index, narrow};

/// One entry of an index.
#[derive(Clone, Debug)]
pub enum Entry {
    At(usize),
    /// The first place, how many, and the step.
    Every(usize, usize, i64),
    NewAxis,
}

/// A way to pick elements. All but `Take` are views.
#[derive(Clone, Debug)]
pub enum Pick {
    Index(Vec<Entry>),
    Reshape(Vec<usize>),
    Transpose(Vec<usize>),
    Flip(usize),
    Squeeze,
    Broadcast(Vec<usize>),
    /// Of the last two axes.
    Diagonal(isize),
    Take(usize, Vec<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fold {
    Sum,
    Mean,
    Var,
    Min,
    Max,
    ArgMax,
    Count,
}

#[derive(Clone, Copy, Debug)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Max,
    /// The first where it is less than 3, and else the second.
    Select,
}

/// It takes one or two values. A second has the type of the first.
#[derive(Clone, Debug)]
pub enum Step {
    Pick(Pick),
    Cast(Dtype),
    Affine,
    Binary(Binary),
    /// Assigns the second to what these pick of the first.
    Set(Vec<Pick>),
    /// Assigns 7 to the elements above 3.
    SetMasked,
    Concat(usize),
    Pad(Vec<[usize; 2]>),
    Roll(usize, isize),
    Reduce(Fold, Vec<usize>, bool),
    Scan(Fold, usize),
    Sort(usize),
    /// The elements above 3.
    Filter,
    Dedup,
}

fn entries<'a>(entries: &[Entry]) -> Vec<Index<'a>> {
    let entry = |entry: &Entry| match *entry {
        Entry::At(place) => Index::At(place as i64),
        Entry::Every(first, count, step) => {
            let stop = Some(first as i64 + count as i64 * step).filter(|&stop| stop >= 0);
            Index::Slice(Slice { start: Some(first as i64), stop, step })
        }
        Entry::NewAxis => Index::NewAxis,
    };
    entries.iter().map(entry).collect()
}

impl Pick {
    /// Its entries, if it is an index.
    fn entries<'a>(&self) -> Option<Vec<Index<'a>>> {
        match self {
            Self::Index(index) => Some(entries(index)),
            Self::Take(axis, places) => {
                let places: Vec<_> = places.iter().map(|&place| place as i32).collect();
                let places = Tensor::from_vec(places.clone(), [places.len()]).unwrap();
                Some((0..*axis).map(|_| (..).into()).chain([places.into()]).collect())
            }
            _ => None,
        }
    }

    fn build<'a>(&self, x: &Tensor<'a>) -> Tensor<'a> {
        match self {
            Self::Index(_) | Self::Take(..) => x.index(self.entries().unwrap()),
            Self::Reshape(shape) => x.reshape(shape),
            Self::Transpose(order) => x.transpose(&order[..]),
            Self::Flip(axis) => x.flip(*axis),
            Self::Squeeze => x.squeeze(..),
            Self::Broadcast(shape) => x.broadcast_to(shape),
            Self::Diagonal(offset) => x.diagonal(*offset, [-2, -1]),
        }
    }

    pub fn expect(&self, x: &Dense) -> Dense {
        match self {
            Self::Index(entries) => {
                let (mut x, mut axis) = (x.clone(), 0);
                for entry in entries {
                    match *entry {
                        Entry::At(place) => x = x.take(axis, &[place]).without(&[axis]),
                        Entry::Every(first, count, step) => {
                            let place = |number| (first as i64 + number as i64 * step) as usize;
                            x = x.take(axis, &(0..count).map(place).collect::<Vec<_>>());
                        }
                        Entry::NewAxis => x.shape.insert(axis, 1),
                    }
                    axis += usize::from(!matches!(entry, Entry::At(_)));
                }
                x
            }
            Self::Reshape(shape) => x.reshaped(shape),
            Self::Transpose(order) => x.transposed(order),
            &Self::Flip(axis) => x.take(axis, &(0..x.shape[axis]).rev().collect::<Vec<_>>()),
            Self::Squeeze => {
                x.reshaped(&x.shape.iter().copied().filter(|&len| len != 1).collect::<Vec<_>>())
            }
            Self::Broadcast(shape) => Dense::from_fn(x.dtype, shape, |index| x.at(index)),
            &Self::Diagonal(offset) => {
                let (batch, &[rows, columns]) = x.shape.split_last_chunk().unwrap();
                let column = |row: usize| row.checked_add_signed(offset).filter(|&at| at < columns);
                let on: Vec<_> = (0..rows).filter_map(|row| Some([row, column(row)?])).collect();
                Dense::from_fn(x.dtype, &[batch, &[on.len()]].concat(), |index| {
                    x.at(&[&index[..batch.len()], &on[index[batch.len()]]].concat())
                })
            }
            Self::Take(axis, places) => x.take(*axis, places),
        }
    }
}

impl Fold {
    pub fn build<'a>(self, x: &Tensor<'a>, axes: Axes) -> Tensor<'a> {
        match self {
            Self::Sum => x.sum(axes),
            Self::Mean => x.mean(axes),
            Self::Var => x.var(axes),
            Self::Min => x.min(axes),
            Self::Max => x.max(axes),
            Self::ArgMax => x.argmax(axes),
            Self::Count => x.count_nonzero(axes),
        }
    }

    pub fn dtype(self, of: Dtype) -> Dtype {
        match self {
            Self::ArgMax | Self::Count => Dtype::I64,
            Self::Mean | Self::Var if !of.is_float() => Dtype::F64,
            Self::Sum if !of.is_float() && (of.is_signed() || of == Dtype::Bool) => Dtype::I64,
            Self::Sum if !of.is_float() => Dtype::U64,
            _ => of,
        }
    }

    pub fn of(self, line: &[f64]) -> f64 {
        let (each, len) = (line.iter().copied(), line.len() as f64);
        match self {
            Self::Sum => each.fold(0.0, |sum, value| sum + value),
            Self::Mean => Self::Sum.of(line) / len,
            Self::Var => {
                let mean = Self::Mean.of(line);
                each.map(|value| (value - mean) * (value - mean)).sum::<f64>() / len
            }
            Self::Min => each.min_by(f64::total_cmp).unwrap_or(f64::NAN),
            Self::Max => each.max_by(f64::total_cmp).unwrap_or(f64::NAN),
            Self::ArgMax => {
                let greatest = Self::Max.of(line);
                line.iter().position(|&value| value == greatest).unwrap_or(0) as f64
            }
            Self::Count => each.filter(|&value| value != 0.0).count() as f64,
        }
    }

    /// Whether its result from such elements depends on their order.
    pub fn rounds(self, of: Dtype) -> bool {
        matches!(self, Self::Sum | Self::Mean | Self::Var) && self.dtype(of).is_float()
    }
}

impl Step {
    pub fn build<'a>(&self, a: &Tensor<'a>, b: &Tensor<'a>) -> Tensor<'a> {
        let mut changed = a.clone();
        match self {
            Self::Pick(pick) => return pick.build(a),
            Self::Cast(dtype) => return a.cast(*dtype),
            Self::Affine => return a * 3 + 1,
            Self::Binary(Binary::Add) => return a + b,
            Self::Binary(Binary::Sub) => return a - b,
            Self::Binary(Binary::Mul) => return a * b,
            Self::Binary(Binary::Max) => return a.maximum(b),
            Self::Binary(Binary::Select) => return a.lt(3).select(a, b),
            Self::Set(picks) => match picks[0].entries().filter(|_| picks.len() == 1) {
                Some(entries) => changed.set(entries, b),
                None => {
                    let pick = |x: &Tensor<'a>| picks.iter().fold(x.clone(), |x, it| it.build(&x));
                    changed.set_through(pick, b);
                }
            },
            Self::SetMasked => changed.set(s![a.gt(3)], 7),
            Self::Concat(axis) => return Tensor::concat(&[a, b], *axis),
            Self::Pad(widths) => return a.pad(widths, Pad::Constant(5.into())),
            Self::Roll(axis, shift) => return a.roll(*shift, *axis),
            Self::Reduce(fold, axes, true) => return fold.build(a, keepdims(&axes[..])),
            Self::Reduce(fold, axes, false) => return fold.build(a, axes[..].into()),
            Self::Scan(Fold::Sum, axis) => return a.cumsum(*axis),
            Self::Scan(Fold::Min, axis) => return a.cummin(*axis),
            Self::Scan(_, axis) => return a.cummax(*axis),
            Self::Sort(axis) => return a.sort(*axis),
            // A view makes the length known, so that it may be broadcast.
            Self::Filter => return (a.index(s![a.gt(3)]) - 1).index(s![..]),
            Self::Dedup => return a.dedup().index(s![..]),
        }
        changed
    }

    pub fn expect(&self, a: &Dense, b: &Dense) -> Dense {
        let dtype = a.dtype;
        match self {
            Self::Pick(pick) => pick.expect(a),
            Self::Cast(dtype) => a.map(*dtype, |value| value),
            Self::Affine => a.map(dtype, |value| narrow(value * 3.0, dtype) + 1.0),
            Self::Binary(op) => {
                Dense::from_fn(dtype, &broadcast(&a.shape, &b.shape).unwrap(), |index| {
                    let (a, b) = (a.at(index), b.at(index));
                    match op {
                        Binary::Add => a + b,
                        Binary::Sub => a - b,
                        Binary::Mul => a * b,
                        Binary::Max => Fold::Max.of(&[a, b]),
                        Binary::Select if a < 3.0 => a,
                        Binary::Select => b,
                    }
                })
            }
            Self::Set(picks) => {
                let picked = picks.iter().fold(a.positions(), |x, pick| pick.expect(&x));
                let mut changed = a.clone();
                for_each_index(&picked.shape, |at| {
                    changed.values[picked.at(at) as usize] = b.at(at);
                });
                changed
            }
            Self::SetMasked => a.map(dtype, |value| if value > 3.0 { 7.0 } else { value }),
            Self::Concat(axis) => a.concat(b, *axis),
            Self::Pad(widths) => widths.iter().enumerate().fold(a.clone(), |x, (axis, widths)| {
                let [before, after] = widths.map(|width| {
                    let shape = [&x.shape[..axis], &[width], &x.shape[axis + 1..]].concat();
                    Dense::from_fn(dtype, &shape, |_| 5.0)
                });
                before.concat(&x, axis).concat(&after, axis)
            }),
            &Self::Roll(axis, shift) => a.change_lines(axis, dtype, |line| {
                line.rotate_right(shift.rem_euclid(line.len() as isize) as usize);
            }),
            Self::Reduce(fold, axes, keeps) => {
                let kept = a.reduce(axes, fold.dtype(dtype), |line| fold.of(line));
                if *keeps { kept } else { kept.without(axes) }
            }
            &Self::Scan(fold, axis) => a.change_lines(axis, fold.dtype(dtype), |line| {
                (1..line.len()).for_each(|at| line[at] = fold.of(&line[at - 1..=at]));
            }),
            &Self::Sort(axis) => a.change_lines(axis, dtype, |line| line.sort_by(f64::total_cmp)),
            Self::Filter => {
                let kept: Vec<_> = a.values.iter().filter(|&&value| value > 3.0).collect();
                Dense::from_fn(dtype, &[kept.len()], |at| kept[at[0]] - 1.0)
            }
            Self::Dedup => {
                let mut kept = a.values.clone();
                kept.dedup();
                Dense::from_fn(dtype, &[kept.len()], |at| kept[at[0]] + 0.0)
            }
        }
    }

    /// How far each element of its result may be from the reference's, unless it has to be the same.
    pub fn slack(&self, a: &Dense) -> Option<Dense> {
        let (fold, step) = match self {
            Self::Reduce(Fold::Var, axes, keeps) => {
                (Fold::Var, Self::Reduce(Fold::Mean, axes.clone(), *keeps))
            }
            Self::Reduce(fold, ..) | Self::Scan(fold, _) => (*fold, self.clone()),
            _ => return None,
        };
        let precision = if a.dtype == Dtype::F32 { 3e-7 } else { 1e-11 };
        let magnitude = |value: f64| if fold == Fold::Var { value * value } else { value.abs() };
        fold.rounds(a.dtype).then(|| {
            let magnitudes = a.map(Dtype::F64, |value| magnitude(value) * precision + 1e-30);
            step.expect(&magnitudes, &magnitudes)
        })
    }
}
