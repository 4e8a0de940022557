//! Shapes and strides.

use std::fmt;

use smallvec::SmallVec;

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
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Layout {
    shape: Dims,
    strides: Dims,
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

    /// The shape of an elementwise result, by NumPy's broadcasting. That a counted length equals
    /// another is checked when both are known.
    pub fn meet(&self, other: &Self) -> Result<Self> {
        let mismatch = || Error::Invalid(format!("the shapes {self} and {other} do not broadcast"));
        match (self, other) {
            _ if other.axes() == 0 || self == other => Ok(self.clone()),
            _ if self.axes() == 0 => Ok(other.clone()),
            (Self::Known(left), Self::Known(right)) => {
                let shape = broadcast(&left.shape, &right.shape).ok_or_else(mismatch)?;
                Layout::checked(&shape).map(Self::Known)
            }
            _ if self.axes() == other.axes() => Ok(Self::Counted),
            _ => Err(mismatch()),
        }
    }

    /// One axis with as many elements.
    pub fn flat(&self) -> Self {
        self.known().map_or(Self::Counted, |layout| Self::Known(Layout::row_major(&[layout.len()])))
    }

    /// The same shape, with the last axis fastest.
    pub fn row_major(&self) -> Self {
        self.known().map_or(Self::Counted, |layout| Self::Known(Layout::row_major(&layout.shape)))
    }
}

fn broadcast(left: &[usize], right: &[usize]) -> Option<Dims> {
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
    pub fn row_major(shape: &[usize]) -> Self {
        let mut strides = Dims::from_elem(1, shape.len());
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].max(1);
        }
        Self { shape: shape.into(), strides }
    }

    /// The same for a shape that a user gives.
    pub fn checked(shape: &[usize]) -> Result<Self> {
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
        Ok(Self::row_major(shape))
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn transposed(&self) -> Self {
        let reversed = |dims: &Dims| dims.iter().rev().copied().collect();
        Self { shape: reversed(&self.shape), strides: reversed(&self.strides) }
    }

    /// Its strides as a view of a shape that it broadcasts to.
    pub fn strides_in(&self, shape: &[usize]) -> Dims {
        let own = self
            .shape
            .iter()
            .zip(&self.strides)
            .map(|(&len, &stride)| if len == 1 { 0 } else { stride });
        std::iter::repeat_n(0, shape.len() - self.shape.len()).chain(own).collect()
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
