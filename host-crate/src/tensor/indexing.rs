//! Picking elements by slices, masks and arrays of indices.

use super::laid::Laid;
use super::layout::Dims;
use super::{Axes, Index, Layout, Tensor};
use crate::algorithms::indexing::{Indexer, Indexing, Subject};
use crate::graph::{AnyExpr, Length};
use crate::{Dtype, Error, Result, s};

/// Indexing, by NumPy's rules. A negative index counts from the end, and one out of range is an error.
impl<'a> Tensor<'a> {
    /// NumPy's `x[...]`. Without a tensor among the entries it is a view.
    ///
    /// ```
    /// use breakeven::{Engine, Tensor, s};
    ///
    /// let (engine, x) = (Engine::new(), Tensor::arange(12).reshape([3, 4]));
    /// assert_eq!(engine.to_vec::<i64>(&x.index(s![1.., ..;-2]))?, [7, 5, 11, 9]);
    /// assert_eq!(engine.to_vec::<i64>(&x.index(s![x.index(s![.., 0]).gt(3), -1]))?, [7, 11]);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    #[doc(alias = "slice")]
    pub fn index(&self, entries: impl AsRef<[Index<'a>]>) -> Self {
        let entries = entries.as_ref();
        if let Some(mask) = self.whole_mask(entries) {
            return self.filter(mask);
        }
        self.named("indexing", &arrays_in(entries), || {
            let laid = self.laid()?;
            let picked = Picked::new(&laid.layout, entries)?;
            if picked.arrays.is_empty() {
                return Ok(laid.seen_as(picked.layout));
            }
            // A gather reads a stored array, which should not be far larger than the tensor.
            let is_fit = matches!(laid.elements.get().len(), Length::Known(len) if len / 2 <= laid.layout.len());
            let (laid, picked) = if is_fit { (laid, picked) } else { picked.of_packed(&laid) };
            let offsets = picked.offsets(&laid)?;
            let subject = picked.among(&offsets, self.subject("indexing", &arrays_in(entries)));
            offsets.look_up(Indexer { indexing: Indexing::Gather, subject }, &laid.elements.get())
        })
    }

    /// The elements at `indices` in row-major order, in the shape of those.
    #[doc(alias = "gather")]
    pub fn take(&self, indices: &Self) -> Self {
        self.named("take", &[indices], || {
            let gather =
                Indexer { indexing: Indexing::Gather, subject: self.subject("take", &[indices]) };
            indices.counted_from_start(&self.size())?.look_up(gather, &self.valid()?.row_major())
        })
    }

    /// The slices at `indices` along one axis: NumPy's `take` with an axis.
    pub fn take_slices(&self, indices: &Self, axis: impl Into<Axes>) -> Self {
        self.named("take", &[indices], || {
            let mut entries = vec![Index::from(..); axis.into().one(self.ndim())?];
            entries.push(indices.as_indices()?.into());
            Ok(self.index(entries))
        })
    }

    /// Of each line along an axis, the elements at that line of `indices`, such as an
    /// [`argsort`](Self::argsort) gives.
    pub fn take_along_axis(&self, indices: &Self, axis: impl Into<Axes>) -> Self {
        let axis = axis.into();
        if axis.is_all() {
            return self.take(indices);
        }
        self.named("take_along_axis", &[indices], || {
            let (laid, along) = (self.laid()?, axis.one(self.ndim())?);
            if indices.ndim() != laid.axes() {
                return Err(Error::Invalid("they need the same number of axes".into()));
            }
            let mut entries: Vec<Index<'_>> =
                (0..laid.axes()).map(|axis| coordinates(laid.shape(), axis).into()).collect();
            entries[along] = indices.as_indices()?.into();
            Ok(self.index(entries))
        })
    }

    /// For each axis, the `i64` indices of the elements that are other than zero, in row-major order.
    ///
    /// # Errors
    /// It holds an error.
    pub fn nonzero(&self) -> Result<Vec<Self>> {
        let (positions, Ok(shape)) = (self.flatnonzero().checked()?, self.shape()) else {
            return Ok(vec![self.flatnonzero()]);
        };
        let along = |(axis, (len, stride)): (usize, (usize, isize))| {
            let slower =
                if stride == 1 { positions.clone() } else { positions.floor_div(stride as i64) };
            if axis == 0 { slower } else { slower % len as i64 }
        };
        Ok(Layout::row_major(shape).axes().enumerate().map(along).collect())
    }

    /// The mask that is an index's only entry, if it has this tensor's shape.
    pub(super) fn whole_mask<'e>(&self, entries: &'e [Index<'a>]) -> Option<&'e Self> {
        let [Index::Array(mask)] = entries else { return None };
        let fits = self.shape().ok().zip(mask.shape().ok()).is_none_or(|(own, its)| own == its);
        (fits && mask.ndim() == self.ndim() && mask.dtype() == Ok(Dtype::Bool)).then_some(mask)
    }

    fn as_indices(&self) -> Result<&Self> {
        match self.dtype()? {
            dtype if dtype.is_float() || dtype == Dtype::Bool => {
                Err(Error::Invalid(format!("indices are integers, not {dtype}")))
            }
            _ => Ok(self),
        }
    }

    /// These indices into `len` elements as `u64`, of which those out of range are `len` or more.
    pub(super) fn counted_from_start(&self, len: &Self) -> Result<Self> {
        let unsigned = self.as_indices()?.cast(Dtype::U64);
        if !self.dtype()?.is_signed() {
            return Ok(unsigned);
        }
        // The sum is the lesser only if it wraps, as that of a negative index in range does.
        Ok(unsigned.minimum(&unsigned + len.cast(Dtype::U64)))
    }

    /// What `indexer` finds in `table` for each element.
    pub(super) fn look_up(&self, indexer: Indexer, table: &AnyExpr<'a>) -> Result<Self> {
        let valid = self.valid()?;
        let found = AnyExpr::run(indexer, &[valid.row_major()], Some(table), &[])?.swap_remove(0);
        Ok(Self::new(found, valid.shape.row_major()))
    }

    pub(super) fn subject(&self, operation: &str, others: &[&Self]) -> Subject {
        Subject { text: Some(self.describe(operation, others).into()), sharing: None }
    }
}

pub(super) fn arrays_in<'e, 'a>(entries: &'e [Index<'a>]) -> Vec<&'e Tensor<'a>> {
    entries
        .iter()
        .filter_map(|entry| if let Index::Array(array) = entry { Some(array) } else { None })
        .collect()
}

/// The place that an index names along an axis of `len`.
#[inline]
pub(super) fn place_along(index: i64, len: usize) -> Result<usize> {
    let place = usize::try_from(if index < 0 { index + len as i64 } else { index });
    place.ok().filter(|&place| place < len).ok_or_else(|| {
        Error::Invalid(format!("the index {index} is out of range for an axis of {len}"))
    })
}

/// The `i64` index along one axis of a shape, which broadcasts to that shape.
pub(super) fn coordinates<'a>(shape: &[usize], axis: usize) -> Tensor<'a> {
    let only: Dims =
        (0..shape.len()).map(|other| if other == axis { shape[axis] } else { 1 }).collect();
    Tensor::arange(shape[axis]).reshape(only)
}

/// An index, with all of its entries but the tensors applied to a layout.
pub(super) struct Picked<'a> {
    pub layout: Layout,
    /// Integers, each with the axis of that layout which it indexes.
    pub arrays: Vec<(usize, Tensor<'a>)>,
    /// Where their common shape goes among the other axes.
    pub place: usize,
}

impl<'a> Picked<'a> {
    pub fn new(layout: &Layout, entries: &[Index<'a>]) -> Result<Self> {
        let is_mask = |array: &Tensor<'_>| array.dtype() == Ok(Dtype::Bool);
        let taken = entries.iter().map(|entry| match entry {
            Index::NewAxis | Index::Ellipsis => 0,
            Index::Array(mask) if is_mask(mask) => mask.ndim(),
            _ => 1,
        });
        let (taken, axes) = (taken.sum::<usize>(), layout.shape().len());
        let rest = axes
            .checked_sub(taken)
            .ok_or_else(|| Error::Invalid(format!("{taken} axes are indexed, of {axes}")))?;
        if entries.iter().filter(|entry| matches!(entry, Index::Ellipsis)).count() > 1 {
            return Err(Error::Invalid("an index has at most one ellipsis".into()));
        }

        let (mut picked, mut axis) =
            (Self { layout: layout.clone(), arrays: Vec::new(), place: 0 }, 0);
        // Beside a tensor, an integer counts as one. If they stand apart, their axes come first.
        let is_pick = |entry: &Index<'_>| matches!(entry, Index::At(_) | Index::Array(_));
        let first = entries.iter().position(is_pick).unwrap_or(0);
        let are_together = !entries[first..].iter().skip_while(|entry| is_pick(entry)).any(is_pick);
        for (number, entry) in entries.iter().enumerate() {
            if number == first && are_together {
                picked.place = axis;
            }
            let len = picked.layout.shape().get(axis).copied().unwrap_or(0);
            let layout = std::mem::take(&mut picked.layout);
            (picked.layout, axis) = match entry {
                &Index::At(place) => {
                    (layout.sliced(axis, place_along(place, len)?, 1, 1).without_axis(axis), axis)
                }
                Index::Slice(slice) if slice.step == 0 => {
                    return Err(Error::Invalid("a slice's step cannot be 0".into()));
                }
                Index::Slice(slice) => {
                    let (start, len) = slice.places(len);
                    (layout.sliced(axis, start, len, slice.step as isize), axis + 1)
                }
                Index::NewAxis => (layout.with_axis(axis, 1), axis + 1),
                Index::Ellipsis => (layout, axis + rest),
                Index::Array(mask) if is_mask(mask) => {
                    let (layout, mask) = if mask.ndim() == 0 {
                        (layout.with_axis(axis, 1), mask.ravel())
                    } else {
                        (layout, mask.clone())
                    };
                    let (mask, end) = (mask.laid()?, axis + mask.ndim());
                    if mask.shape() != &layout.shape()[axis..end] {
                        return Err(Error::Invalid(format!(
                            "the mask does not fit axes of {:?}",
                            &layout.shape()[axis..end]
                        )));
                    }
                    picked.arrays.extend((axis..).zip(mask.tensor().nonzero()?));
                    (layout, end)
                }
                Index::Array(indices) => {
                    picked.arrays.push((axis, indices.as_indices()?.clone()));
                    (layout, axis + 1)
                }
            };
        }
        Layout::checked(picked.layout.shape()).map(|_| picked)
    }

    /// The same of a copy of what the slices leave.
    fn of_packed(self, laid: &Laid<'a>) -> (Laid<'a>, Self) {
        let packed = Laid { elements: laid.elements.clone(), layout: self.layout }.packed();
        let layout = packed.layout.clone();
        (packed, Self { layout, ..self })
    }

    /// `subject` for a pass over its [`offsets`](Self::offsets), in which an index picks a whole slice.
    pub fn among(&self, offsets: &Tensor<'_>, subject: Subject) -> Subject {
        let after = self.layout.shape().len() - self.arrays.len() - self.place;
        let sharing = offsets.shape().ok().map(|shape| {
            let (indices, slice) = shape[self.place..].split_at(shape.len() - self.place - after);
            [slice, indices].map(|lens| lens.iter().product::<usize>().max(1))
        });
        Subject { sharing, ..subject }
    }

    /// Where in `laid`'s array each element of the result lies, as `u64`. An index that is out of range
    /// gives an offset that is.
    pub fn offsets(&self, laid: &Laid<'a>) -> Result<Tensor<'a>> {
        if let ([(_, indices)], &[len], [1]) =
            (&self.arrays[..], self.layout.shape(), self.layout.strides())
            && laid.elements.get().len() == Length::Known(len)
        {
            // A vector that is all of its array has the same bounds.
            return indices.counted_from_start(&Tensor::scalar(len as i64));
        }
        let (mut offsets, mut are_valid) = (Tensor::scalar(0_u64), Tensor::scalar(true));
        for (axis, indices) in &self.arrays {
            let (len, stride) = (self.layout.shape()[*axis], self.layout.strides()[*axis]);
            let places = indices.counted_from_start(&Tensor::scalar(len as i64))?;
            are_valid = (are_valid & places.lt(len as u64)).checked()?;
            offsets += places * Tensor::scalar(stride as u64);
        }
        let others: Dims = (0..self.layout.shape().len())
            .filter(|axis| self.arrays.iter().all(|(its, _)| its != axis))
            .collect();
        let mut starts = match self.layout.len() {
            0 => Tensor::full(self.layout.permuted(&others).shape(), 0_u64),
            _ if others.is_empty() => Tensor::scalar(self.layout.offset() as u64),
            _ => Tensor::laid_out(
                AnyExpr::index(laid.elements.get().len()),
                self.layout.permuted(&others),
            ),
        };
        if !others.is_empty() {
            starts = (0..offsets.ndim()).fold(starts, |starts, _| starts.expand_dims(self.place));
            let widen = |picked: Tensor<'a>| {
                (self.place..others.len())
                    .fold(picked, |picked, _| picked.index(s![Ellipsis, NewAxis]))
            };
            (offsets, are_valid) = (widen(offsets), widen(are_valid));
        }
        are_valid.select(offsets + starts, u64::MAX).checked()
    }
}
