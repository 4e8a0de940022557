//! New values for some of a tensor's elements.

use super::indexing::{Picked, arrays_in};
use super::laid::Laid;
use super::layout::Dims;
use super::{Index, Layout, Operand, Tensor, Ufunc};
use crate::algorithms::indexing::{Indexer, Indexing};
use crate::graph::{AnyExpr, Length};
use crate::program::{Axis, Mapping};
use crate::{Dtype, Error, Op, Result};

/// Assignment. It gives the name a new tensor: no memory is written, and clones and earlier views keep
/// the old values. So the right side is as if computed first, however the two overlap.
///
/// Values are cast to the tensor's type and broadcast. Where indices repeat, the last value stays.
impl<'a> Tensor<'a> {
    /// NumPy's `x[...] = values`.
    ///
    /// ```
    /// use breakeven::{Engine, Tensor, s};
    ///
    /// let mut x = Tensor::arange(5);
    /// x.set(s![1..], x.index(s![..-1]) * 10);
    /// x.set(s![x.gt(15)], -1);
    /// assert_eq!(Engine::new().to_vec::<i64>(&x)?, [0, 0, 10, -1, -1]);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    #[doc(alias = "assign", alias = "setitem")]
    pub fn set(&mut self, entries: impl AsRef<[Index<'a>]>, values: impl Into<Operand<'a>>) {
        let (entries, values) = (entries.as_ref(), self.converted(values.into()));
        let others = [&arrays_in(entries)[..], &[&values]].concat();
        *self = self.named("assignment", &others, || {
            if let Some(mask) = self.whole_mask(entries).filter(|_| values.ndim() == 0) {
                return Ok(mask.select(&values, &*self));
            }
            let base = self.laid()?.packed();
            let picked = Picked::new(&base.layout, entries)?;
            if picked.arrays.is_empty() {
                return base.with_view_set(picked.layout, &values);
            }
            let offsets = picked.offsets(&base)?;
            let subject = picked.among(&offsets, self.subject("assignment", &others));
            base.with_scattered(&offsets, &values, Indexer { indexing: Indexing::Scatter, subject })
        });
    }

    /// Gives new values to the elements that `pick` picks. It is called on a tensor of this shape, and
    /// may take any views of that, and index it. A broadcast cannot be written through.
    ///
    /// ```
    /// # use breakeven::{Engine, Tensor};
    /// let mut x = Tensor::full([2, 2], 0_u8);
    /// x.set_through(|x| x.flip(1).diagonal(0, [0, 1]), 7);
    /// assert_eq!(Engine::new().to_vec::<u8>(&x)?, [0, 7, 7, 0]);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    pub fn set_through(
        &mut self,
        pick: impl FnOnce(&Self) -> Self,
        values: impl Into<Operand<'a>>,
    ) {
        let values = self.converted(values.into());
        *self = self.named("assignment", &[&values], || {
            let base = self.laid()?.packed();
            let offsets = base.offsets().laid()?;
            let picked = pick(&offsets.tensor()).laid()?;
            if picked.layout.is_broadcast() && picked.layout.len() > 0 {
                Err(Error::Invalid("a broadcast cannot be written through".into()))
            } else if picked.elements.is(&offsets.elements) {
                base.with_view_set(picked.layout, &values)
            } else {
                base.with_scattered(
                    &picked.tensor().cast(Dtype::U64),
                    &values,
                    self.scatter("assignment", &[&values]),
                )
            }
        });
    }

    /// Whether `pick` would give a view of it if it were stored with no gaps, as NumPy's arrays are. There
    /// a `reshape` aliases its base only if this holds.
    pub fn has_view(&self, pick: impl FnOnce(&Self) -> Self) -> bool {
        self.laid().is_ok_and(|laid| {
            let offsets = Laid { layout: laid.layout.packed(), ..laid }.offsets();
            pick(&offsets).is_view_of(&offsets)
        })
    }

    /// NumPy's `np.add.at(x, index, values)`: every value is added, also where indices repeat. The sums
    /// are as exact as [`bincount`](Self::bincount)'s.
    #[doc(alias = "scatter_add", alias = "index_add")]
    pub fn add_at(&mut self, entries: impl AsRef<[Index<'a>]>, values: impl Into<Operand<'a>>) {
        let (entries, values) = (entries.as_ref(), self.converted(values.into()));
        let others = [&arrays_in(entries)[..], &[&values]].concat();
        *self = self.named("add_at", &others, || {
            let (base, dtype) = (self.laid()?.packed(), self.dtype()?);
            let picked = Picked::new(&base.layout, entries)?;
            let offsets = picked.offsets(&base)?;
            let sums = offsets.scattered_sums(
                &values.fitted(&offsets)?,
                base.layout.len(),
                picked.among(&offsets, self.subject("add_at", &others)),
            )?;
            let sums = Self::laid_out(sums.valid()?.row_major(), base.layout.clone());
            let added = (base.tensor().cast(sums.dtype()?) + &sums).cast(dtype);
            // Adding 0 would change -0.
            Ok(sums.eq(0).select(base.tensor(), added))
        });
    }

    /// A tensor like this one, with `values` at `indices` in row-major order.
    #[doc(alias = "scatter")]
    pub fn put(&self, indices: &Self, values: impl Into<Operand<'a>>) -> Self {
        let values = self.converted(values.into());
        self.named("put", &[indices, &values], || {
            let (valid, offsets) = (self.valid()?, indices.counted_from_start(&self.size())?);
            let (_, operands) = super::operand::side_by_side([offsets.into(), (&values).into()])?;
            let mut outputs = AnyExpr::run(
                self.scatter("put", &[indices, &values]),
                &operands,
                Some(&valid.row_major()),
                &[],
            )?;
            Ok(Self::new(outputs.swap_remove(0), valid.shape.row_major()))
        })
    }

    pub(super) fn converted(&self, values: Operand<'a>) -> Self {
        Self::attempt(|| Ok(Self::apply(Ufunc::Cast(self.dtype()?), &[values])))
    }

    fn scatter(&self, operation: &str, others: &[&Self]) -> Indexer {
        Indexer { indexing: Indexing::Scatter, subject: self.subject(operation, others) }
    }

    /// These values for the elements of `target`. A single one needs no shape, which may not be known.
    fn fitted(&self, target: &Self) -> Result<Self> {
        if self.ndim() == 0 {
            Ok(self.clone())
        } else {
            self.fitted_to(target.laid()?.shape()).map(|laid| laid.tensor())
        }
    }

    /// The same for a shape. Leading axes of length 1 that it has no room for are dropped.
    fn fitted_to(&self, shape: &[usize]) -> Result<Laid<'a>> {
        let Laid { elements, mut layout } = self.laid()?;
        while layout.shape().len() > shape.len() && layout.shape()[0] == 1 {
            layout = layout.without_axis(0);
        }
        let refusal = || Error::Invalid(format!("the values do not broadcast to {shape:?}"));
        Ok(Laid { elements, layout: layout.broadcast_to(shape).ok_or_else(refusal)? })
    }
}

/// Each of these takes a tensor with no gaps.
impl<'a> Laid<'a> {
    /// Where each element lies.
    fn offsets(&self) -> Tensor<'a> {
        Tensor::laid_out(AnyExpr::index(Length::Known(self.layout.len())), self.layout.clone())
    }

    fn with_scattered(
        &self,
        offsets: &Tensor<'a>,
        values: &Tensor<'a>,
        scatter: Indexer,
    ) -> Result<Tensor<'a>> {
        let (_, operands) =
            super::operand::side_by_side([offsets.into(), values.fitted(offsets)?.into()])?;
        let elements =
            AnyExpr::run(scatter, &operands, Some(&self.elements.get()), &[])?.swap_remove(0);
        Ok(Tensor::laid_out(elements, self.layout.clone()))
    }

    /// With new values in a view of it. One that is a box of some reshaping fuses with what is around it.
    pub(super) fn with_view_set(&self, view: Layout, values: &Tensor<'a>) -> Result<Tensor<'a>> {
        let (values, old) = (values.fitted_to(view.shape())?, self.elements.get());
        if view.len() == 0 {
            return Ok(self.tensor());
        }
        let Some(padded) = padded(view.clone(), values.layout.clone(), self.layout.len()) else {
            let offsets = Tensor::laid_out(AnyExpr::index(old.len()), view);
            return self.with_scattered(&offsets, &values.tensor(), Indexing::Scatter.algorithm());
        };
        let (is_inside, new) = (AnyExpr::valid(&padded), values.elements.get());
        let is_whole = !padded.is_padded();
        let new = if new.len() == Length::Single { new } else { new.view(padded) };
        let elements =
            if is_whole { new } else { AnyExpr::apply(Op::Select, &[is_inside, new, old])? };
        Ok(Tensor::laid_out(elements, self.layout.clone()))
    }
}

/// For each of `len` elements, where among `values` its own lies, with padding for those outside `view`.
fn padded(mut view: Layout, mut values: Layout, len: usize) -> Option<Mapping> {
    let long: Dims = view.order().into_iter().filter(|&axis| view.shape()[axis] > 1).collect();
    for &axis in &long {
        if view.strides()[axis] < 0 {
            (view, values) = (view.flipped(axis), values.flipped(axis));
        }
    }
    let (mut axes, mut offset, mut slab, mut start) =
        (Vec::new(), values.offset(), len, view.offset() as usize);
    let each = long
        .iter()
        .map(|&axis| (view.shape()[axis], view.strides()[axis] as usize, values.strides()[axis]));
    // The last axis holds whatever lies between the fastest one's elements.
    for (count, step, stride) in each.chain([(1, 1, 0)]) {
        let valid = start / step..start / step + count;
        if !slab.is_multiple_of(step) || valid.end > slab / step {
            return None;
        }
        offset = offset.wrapping_sub(stride.wrapping_mul(valid.start as isize));
        axes.push(Axis { len: slab / step, stride, valid });
        (slab, start) = (step, start % step);
    }
    Some(Mapping::new(offset, axes))
}
