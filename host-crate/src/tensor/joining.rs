//! Larger tensors from smaller ones, and tensors with their elements moved.

use super::indexing::coordinates;
use super::layout::Dims;
use super::{AnyNumber, Axes, Layout, Tensor, promote};
use crate::algorithms::elementwise::Elementwise;
use crate::graph::AnyExpr;
use crate::{Dtype, Error, Result, Side};

/// Each element of a join looks at all of its parts, so more than this are joined in steps.
const MOST_PARTS: usize = 8;

/// What [`Tensor::pad`] puts around `1 2 3`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pad {
    /// This number.
    Constant(AnyNumber),
    /// `1 1 | 1 2 3 | 3 3`.
    Edge,
    /// `3 2 | 1 2 3 | 2 1`.
    Reflect,
    /// `2 1 | 1 2 3 | 3 2`.
    Symmetric,
    /// `2 3 | 1 2 3 | 1 2`.
    Wrap,
}

/// Joining, repeating and moving.
impl<'a> Tensor<'a> {
    /// The tensors one after another along an axis, in the type in which they meet.
    #[doc(alias = "concatenate")]
    pub fn concat(parts: &[&Self], axis: impl Into<Axes>) -> Self {
        let Some((first, others)) = parts.split_first() else { return nothing_to_join() };
        first.named("concat", others, || {
            let axis = axis.into();
            let laid = parts
                .iter()
                .map(|part| if axis.is_all() { part.ravel().laid() } else { part.laid() });
            let laid = laid.collect::<Result<Vec<_>>>()?;
            let (axis, mut shape) = (axis.one(laid[0].axes())?, Dims::from(laid[0].shape()));
            let is_alike = |other: &[usize]| {
                other.len() == shape.len()
                    && (0..shape.len()).all(|at| at == axis || other[at] == shape[at])
            };
            if !laid.iter().all(|part| is_alike(part.shape())) {
                return Err(Error::Invalid(format!("they may differ only in axis {axis}")));
            }
            shape[axis] = laid.iter().fold(0, |len, part| part.shape()[axis].saturating_add(len));
            let dtype = laid.iter().map(|part| part.elements.dtype()).fold(Dtype::Bool, promote);
            let mut parts: Vec<_> = laid.iter().map(|part| part.tensor().cast(dtype)).collect();
            if parts.len() > MOST_PARTS {
                let join =
                    |some: &[Self]| Self::concat(&some.iter().collect::<Vec<_>>(), axis).stored();
                parts = parts
                    .chunks(parts.len().div_ceil(MOST_PARTS).max(MOST_PARTS))
                    .map(join)
                    .collect();
            }
            let (mut joined, mut start) = (Self::zeros(&shape, dtype).checked()?, 0);
            for part in parts {
                let (base, len) = (joined.laid()?.packed(), part.shape()?[axis]);
                (joined, start) = (
                    base.with_view_set(base.layout.clone().sliced(axis, start, len, 1), &part)?,
                    start + len,
                );
            }
            Ok(joined)
        })
    }

    /// Tensors of one shape, one after another along a new axis.
    pub fn stack(parts: &[&Self], axis: impl Into<Axes>) -> Self {
        let Some((first, others)) = parts.split_first() else { return nothing_to_join() };
        first.named("stack", others, || {
            let (axis, shape) = (axis.into().one(first.ndim() + 1)?, first.laid()?.layout);
            let widened = parts.iter().map(|part| match part.laid()? {
                part if part.shape() == shape.shape() => Ok(part.tensor().expand_dims(axis)),
                _ => Err(Error::Invalid("they need one shape".into())),
            });
            Ok(Self::concat(&widened.collect::<Result<Vec<_>>>()?.iter().collect::<Vec<_>>(), axis))
        })
    }

    /// With the elements moved `shift` places along each of these axes. Those that leave at one end come
    /// back at the other. `..` moves them in row-major order.
    pub fn roll(&self, shift: isize, axes: impl Into<Axes>) -> Self {
        self.named("roll", &[], || {
            let (axes, laid) = (axes.into(), self.laid()?);
            if axes.is_all() {
                return Ok(self.ravel().roll(shift, 0).reshape(laid.shape()));
            }
            axes.resolve(laid.axes())?.into_iter().try_fold(laid.tensor(), |rolled, axis| {
                let (rolled, len) = (rolled.laid()?, laid.shape()[axis]);
                let moved = shift.checked_rem_euclid(len as isize).unwrap_or(0) as usize;
                Ok(Self::concat(
                    &[&rolled.part(axis, len - moved, moved), &rolled.part(axis, 0, len - moved)],
                    axis,
                ))
            })
        })
    }

    /// With so many elements before and after each axis.
    pub fn pad(&self, widths: &[[usize; 2]], mode: Pad) -> Self {
        self.named("pad", &[], || {
            let laid = self.laid()?;
            if widths.len() != laid.axes() {
                return Err(Error::Invalid(format!(
                    "it takes a pair of widths for each axis, not {}",
                    widths.len()
                )));
            }
            let wider = |(&len, &[before, after]): (&usize, &[usize; 2])| {
                len.saturating_add(before).saturating_add(after)
            };
            let whole =
                Layout::checked(&laid.shape().iter().zip(widths).map(wider).collect::<Dims>())?;
            let Pad::Constant(number) = mode else {
                return (0..laid.axes()).try_fold(laid.tensor(), |padded, axis| {
                    padded.extended(axis, widths[axis], mode)
                });
            };
            let base = self.converted(number.into()).broadcast_to(whole.shape()).laid()?.packed();
            let inside = (0..laid.axes()).fold(whole, |view, axis| {
                view.sliced(axis, widths[axis][0], laid.shape()[axis], 1)
            });
            base.with_view_set(inside, &laid.tensor())
        })
    }

    /// The whole tensor so many times along each of the last axes.
    pub fn tile(&self, times: impl AsRef<[usize]>) -> Self {
        self.named("tile", &[], || {
            let (laid, times) = (self.laid()?, times.as_ref());
            let own = (laid.axes()..times.len())
                .fold(laid.layout.clone(), |layout, _| layout.with_axis(0, 1));
            let times = std::iter::repeat_n(1, own.shape().len() - times.len())
                .chain(times.iter().copied());
            let shape: Dims = times
                .clone()
                .zip(own.shape())
                .map(|(times, len)| len.saturating_mul(times))
                .collect();
            // The times of an empty axis are not bounded by the shape, and could overflow.
            let axes = times
                .zip(own.axes())
                .flat_map(|(times, axis)| [(if axis.0 == 0 { 1 } else { times }, 0), axis])
                .filter(|(len, _)| *len != 1);
            Layout::checked(&shape)
                .map(|_| laid.seen_as(Layout::strided(own.offset(), axes)).reshape(shape))
        })
    }

    /// Each slice along an axis so many times.
    pub fn repeat(&self, times: usize, axis: impl Into<Axes>) -> Self {
        self.named("repeat", &[], || {
            let (laid, axis) = self.along(&axis.into())?;
            let mut shape = Dims::from(laid.shape());
            let times = if shape[axis] == 0 { 1 } else { times };
            shape[axis] = shape[axis].saturating_mul(times);
            Layout::checked(&shape).map(|_| {
                laid.seen_as(laid.layout.clone().with_axis(axis + 1, times)).reshape(shape)
            })
        })
    }

    /// Each slice along an axis as many times as `counts` says for it, which is evaluated now.
    pub fn repeat_each(&self, counts: &Self, axis: impl Into<Axes>) -> Self {
        self.named("repeat", &[counts], || {
            let (laid, axis) = self.along(&axis.into())?;
            let counts = counts.broadcast_to([laid.shape()[axis]]);
            counts.counts_up_to()?;
            let ends = counts.cast(Dtype::I64).cumsum(0);
            let total = crate::Engine::current().item::<f64>(&counts.cast(Dtype::F64).sum(..))?;
            Ok(laid
                .tensor()
                .take_slices(&ends.searchsorted(Self::arange(total as usize), Side::Right), axis))
        })
    }

    /// With zeros above the diagonal that is `offset` above the main one, in the last two axes.
    pub fn tril(&self, offset: isize) -> Self {
        self.triangle("tril", |distance| distance.le(offset as i64))
    }

    /// With zeros below that diagonal.
    pub fn triu(&self, offset: isize) -> Self {
        self.triangle("triu", |distance| distance.ge(offset as i64))
    }

    /// The differences of neighbours along an axis, taken `order` times, which is at most 1,000 unless
    /// that leaves none. Those of bools are whether they differ.
    pub fn diff(&self, order: usize, axis: impl Into<Axes>) -> Self {
        const MOST_ORDER: usize = 1000;
        self.named("diff", &[], || {
            let (laid, axis) = self.along(&axis.into())?;
            if order >= laid.shape()[axis] {
                return Ok(laid.part(axis, 0, 0));
            } else if order > MOST_ORDER {
                return Err(Error::Invalid(format!("the order is at most {MOST_ORDER}")));
            }
            (0..order).try_fold(laid.tensor(), |values, _| {
                let values = values.laid()?;
                let [earlier, later] =
                    [0, 1].map(|start| values.part(axis, start, values.shape()[axis] - 1));
                Ok(if values.elements.dtype() == Dtype::Bool {
                    later ^ earlier
                } else {
                    later - earlier
                })
            })
        })
    }

    fn triangle(&self, operation: &str, stays: impl FnOnce(Self) -> Self) -> Self {
        self.named(operation, &[], || {
            let laid = self.laid()?;
            let matrix = match *laid.shape() {
                [] => return Err(Error::Invalid("it needs an axis".into())),
                [len] => [len, len],
                [.., rows, columns] => [rows, columns],
            };
            Ok(stays(coordinates(&matrix, 1) - coordinates(&matrix, 0))
                .select(laid.tensor(), self.converted(0.into())))
        })
    }

    /// Padded along one axis with its own elements.
    fn extended(&self, axis: usize, [before, after]: [usize; 2], mode: Pad) -> Result<Self> {
        let (laid, len) = (self.laid()?, self.shape()?[axis]);
        if before + after == 0 {
            return Ok(self.clone());
        } else if len == 0 {
            return Err(Error::Invalid(format!("axis {axis} has no element to pad with")));
        }
        let (first, last) = (laid.part(axis, 0, 1), laid.part(axis, len - 1, 1));
        // What follows the last element, again and again, and what comes before the first.
        let flipped = |start| laid.part(axis, start, len - 1).flip(axis);
        let [next, earlier] = match mode {
            Pad::Wrap => [vec![self.clone()], vec![self.clone()]],
            Pad::Symmetric => {
                [vec![self.flip(axis), self.clone()], vec![self.flip(axis), self.clone()]]
            }
            Pad::Reflect if len > 1 => [
                vec![flipped(0), laid.part(axis, 1, len - 1)],
                vec![flipped(1), laid.part(axis, 0, len - 1)],
            ],
            _ => [vec![last], vec![first]],
        };
        // `width` elements of a cycle of parts, going forwards from its start or backwards from its end.
        let margin = |mut cycle: Vec<Self>, width: usize, is_before: bool| {
            cycle.truncate(if width <= cycle[0].shape()?[axis] { 1 } else { 2 });
            if is_before {
                cycle.reverse();
            }
            let cycle = if let [one] = &cycle[..] {
                one.clone()
            } else {
                Self::concat(&[&cycle[0], &cycle[1]], axis)
            };
            let mut times = Dims::from_elem(1, laid.axes());
            times[axis] = width.div_ceil(cycle.shape()?[axis]);
            let repeated = cycle.tile(times).laid()?;
            Ok::<_, Error>(repeated.part(
                axis,
                if is_before { repeated.shape()[axis] - width } else { 0 },
                width,
            ))
        };
        Ok(Self::concat(
            &[&margin(earlier, before, true)?, self, &margin(next, after, false)?],
            axis,
        ))
    }

    /// The same tensor, which is computed once and stored, whatever uses it.
    fn stored(&self) -> Self {
        Self::attempt(|| {
            let valid = self.valid()?;
            Ok(Self::new(
                AnyExpr::run(Elementwise::default(), &[valid.row_major()], None, &[])?
                    .swap_remove(0),
                valid.shape.row_major(),
            ))
        })
    }
}

fn nothing_to_join<'a>() -> Tensor<'a> {
    Tensor(Err(Error::Invalid("there is no tensor to join".into())))
}
