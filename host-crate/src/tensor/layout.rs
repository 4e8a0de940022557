//! Shapes and strides. A layout's methods are the views.

use std::fmt;

use smallvec::SmallVec;

use crate::memory::window::Strided;
use crate::program::{Axis, Mapping};
use crate::{Error, Result};

/// As in NumPy.
const MOST_AXES: usize = 64;

pub(super) type Dims = SmallVec<[usize; 4]>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    Known(Layout),
    /// One axis, whose length depends on the data.
    Counted,
}

/// Where each element of a shape lies in a flat array.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Layout {
    shape: Dims,
    strides: SmallVec<[isize; 4]>,
    offset: isize,
}

/// Deriving it would clone the elements one by one.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        let (shape, strides) = (Dims::from_slice(&self.shape), SmallVec::from_slice(&self.strides));
        Self { shape, strides, offset: self.offset }
    }
}

impl Shape {
    pub fn known(&self) -> Result<&Layout> {
        let Self::Known(layout) = self else {
            return Err(Error::Invalid(
                "the tensor's length depends on the data; `Engine::shape` finds it".into(),
            ));
        };
        Ok(layout)
    }

    pub fn axes(&self) -> usize {
        if let Self::Known(layout) = self { layout.shape.len() } else { 1 }
    }

    /// One axis with as many elements.
    pub fn flat(&self) -> Self {
        if let Self::Known(layout) = self {
            Self::Known(Layout::row_major(&[layout.len()]))
        } else {
            Self::Counted
        }
    }

    /// The same shape, with the last axis fastest.
    pub fn row_major(&self) -> Self {
        if let Self::Known(layout) = self {
            Self::Known(Layout::row_major(&layout.shape))
        } else {
            Self::Counted
        }
    }
}

/// The shape to which two broadcast, by NumPy's rule.
pub(super) fn broadcast(left: &[usize], right: &[usize]) -> Option<Dims> {
    let from_end =
        |shape: &[usize], back| shape.len().checked_sub(back).map_or(1, |axis| shape[axis]);
    let meet = |back| match (from_end(left, back), from_end(right, back)) {
        (1, len) | (len, 1) => Some(len),
        (len, other) => (len == other).then_some(len),
    };
    (1..=left.len().max(right.len())).rev().map(meet).collect()
}

impl Layout {
    /// The last axis is the fastest. The shape is that of some tensor.
    #[inline]
    pub fn row_major(shape: &[usize]) -> Self {
        match *shape {
            [len] => Self {
                shape: SmallVec::from_buf_and_len([len, 0, 0, 0], 1),
                strides: SmallVec::from_buf_and_len([1, 0, 0, 0], 1),
                offset: 0,
            },
            [rows, len] => Self {
                shape: SmallVec::from_buf_and_len([rows, len, 0, 0], 2),
                strides: SmallVec::from_buf_and_len([len.max(1) as isize, 1, 0, 0], 2),
                offset: 0,
            },
            _ => Self::dense(shape, 0..shape.len()),
        }
    }

    /// The same with the axes in this `order`, from the slowest to the fastest.
    pub fn dense(shape: &[usize], order: impl DoubleEndedIterator<Item = usize>) -> Self {
        let (mut strides, mut stride) = (SmallVec::from_elem(0, shape.len()), 1);
        for axis in order.rev() {
            strides[axis] = stride;
            stride *= shape[axis].max(1) as isize;
        }
        Self { shape: Dims::from_slice(shape), strides, offset: 0 }
    }

    /// A row-major layout of a shape that may be too large.
    #[inline]
    pub fn checked(shape: &[usize]) -> Result<Self> {
        Self::checked_len(shape).map(|_| Self::row_major(shape))
    }

    /// The number of elements in such a shape.
    pub fn checked_len(shape: &[usize]) -> Result<usize> {
        if shape.len() > MOST_AXES {
            return Err(Error::Invalid(format!(
                "a tensor has at most {MOST_AXES} axes, not {}",
                shape.len()
            )));
        }
        // No allocation is larger than `isize::MAX` bytes, and an element has up to 8.
        let bytes = shape.iter().try_fold(8, |bytes: usize, &len| bytes.checked_mul(len.max(1)));
        if bytes.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
            return Err(Error::Invalid(format!("the shape {shape:?} has too many elements")));
        }
        Ok(shape.iter().product())
    }

    /// Each axis's length and stride, from the element at `offset` on.
    pub fn strided(offset: isize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut layout = Self { offset, ..Self::default() };
        axes.into_iter().for_each(|(len, stride)| layout.push(len, stride));
        layout
    }

    /// Adds an axis after the others.
    #[inline]
    pub fn push(&mut self, len: usize, stride: isize) {
        self.shape.push(len);
        self.strides.push(stride);
    }

    /// Starts so many elements further on.
    #[inline]
    pub fn shift(&mut self, by: isize) {
        self.offset += by;
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    #[inline]
    pub fn offset(&self) -> isize {
        self.offset
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + Clone {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    #[inline]
    pub fn place(&self) -> Strided<'_> {
        Strided { offset: self.offset, shape: &self.shape, strides: &self.strides }
    }

    /// Where the element at a row-major position lies.
    pub fn offset_at(&self, mut position: usize) -> isize {
        self.axes().rev().fold(self.offset, |offset, (len, stride)| {
            let along;
            (along, position) = (position % len, position / len);
            offset + along as isize * stride
        })
    }

    /// Whether its elements lie side by side, in any order.
    pub fn is_dense(&self) -> bool {
        let mut strides = self.axes().zip(self.packed().strides);
        strides.all(|((len, own), packed)| len <= 1 || own.abs() == packed)
    }

    /// Whether they lie side by side in row-major order.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let next = |expected: isize, (len, stride): (usize, isize)| {
            (len == 1 || stride == expected).then(|| expected * len as isize)
        };
        self.axes().rev().try_fold(1, next).is_some()
    }

    #[inline]
    pub fn is_broadcast(&self) -> bool {
        self.axes().any(|(len, stride)| len > 1 && stride == 0)
    }

    /// Whether some of its elements might be one, as those of another library's sliding windows are.
    pub fn may_repeat(&self) -> bool {
        let mut axes = self
            .order()
            .into_iter()
            .rev()
            .map(|axis| (self.shape()[axis], self.strides()[axis].unsigned_abs()));
        let span = |span: usize, (len, stride): (usize, usize)| {
            (len <= 1 || stride >= span).then(|| span + len.saturating_sub(1) * stride)
        };
        axes.try_fold(1, span).is_none()
    }

    /// Its axes from the slowest in memory to the fastest. Those of a broadcast are in their own order.
    pub fn order(&self) -> Dims {
        let mut order: Dims = (0..self.shape.len()).collect();
        if !self.is_broadcast() {
            // An axis of one element has no stride to speak of, and keeps its place.
            let mut long: Dims =
                order.iter().copied().filter(|&axis| self.shape[axis] > 1).collect();
            long.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis].abs()));
            order
                .iter_mut()
                .filter(|axis| self.shape[**axis] > 1)
                .zip(long)
                .for_each(|(place, axis)| *place = axis);
        }
        order
    }

    /// A layout of its shape and order with no gaps.
    #[inline]
    pub fn packed(&self) -> Self {
        if self.strides.is_sorted_by(|slower, faster| slower.abs() >= faster.abs()) {
            return Self::row_major(&self.shape);
        }
        Self::dense(&self.shape, self.order().into_iter())
    }

    /// Its elements in row-major order.
    pub fn mapping(&self) -> Mapping {
        Mapping::new(self.offset, self.axes().map(|(len, stride)| Axis::new(len, stride)))
    }

    /// These of its axes, in this order. Any other is held at 0.
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self::strided(self.offset, order.iter().map(|&axis| (self.shape[axis], self.strides[axis])))
    }

    /// `len` elements of an axis, `step` apart, from `start` on. They exist.
    #[inline]
    pub fn sliced(mut self, axis: usize, start: usize, len: usize, step: isize) -> Self {
        self.offset += if len > 0 { start as isize * self.strides[axis] } else { 0 };
        self.strides[axis] *= if len > 1 { step } else { 1 };
        self.shape[axis] = len;
        self
    }

    pub fn flipped(self, axis: usize) -> Self {
        let len = self.shape[axis];
        self.sliced(axis, len.saturating_sub(1), len, -1)
    }

    /// With a new axis at this place, along which it repeats.
    pub fn with_axis(mut self, axis: usize, len: usize) -> Self {
        self.shape.insert(axis, len);
        self.strides.insert(axis, 0);
        self
    }

    /// With an axis held at 0.
    pub fn without_axis(mut self, axis: usize) -> Self {
        self.shape.remove(axis);
        self.strides.remove(axis);
        self
    }

    /// As a view of a shape, if it broadcasts to that.
    pub fn broadcast_to(&self, shape: &[usize]) -> Option<Self> {
        let (new, old) = shape.split_at(shape.len().checked_sub(self.shape.len())?);
        let stride = |((own, stride), &len)| {
            if own == len { Some((len, stride)) } else { (own == 1).then_some((len, 0)) }
        };
        let axes = new.iter().map(|&len| Some((len, 0))).chain(self.axes().zip(old).map(stride));
        Some(Self::strided(self.offset, axes.collect::<Option<SmallVec<[_; 4]>>>()?))
    }

    /// The same elements in row-major order, in a shape of as many, if strides can say that.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut reshaped = Self { offset: self.offset, ..Self::row_major(shape) };
        if self.is_contiguous() {
            return Some(reshaped);
        }
        let mapping = self.mapping();
        let (mut slower, mut rest) = (mapping.axes().iter().rev(), Axis::new(1, 1));
        for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] > 1 && mapping.len() > 0) {
            if rest.len == 1 {
                rest = slower.next()?.clone();
            }
            reshaped.strides[axis] = rest.len.is_multiple_of(shape[axis]).then_some(rest.stride)?;
            rest =
                Axis::new(rest.len / shape[axis], rest.stride.wrapping_mul(shape[axis] as isize));
        }
        Some(reshaped)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(layout) => write!(formatter, "{:?}", layout.shape()),
            Self::Counted => formatter.write_str("[?]"),
        }
    }
}
