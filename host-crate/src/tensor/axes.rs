//! Which axes an operation works along.

use std::ops::RangeFull;

use crate::{Error, Result};

/// An axis, counted from the end if it is negative, or `..` for all the elements in row-major order.
///
/// An axis can be named only of a tensor that has no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axes(Option<i128>);

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self(None)
    }
}

macro_rules! from_integers {
    ($($type:ty)*) => {$(
        impl From<$type> for Axes {
            fn from(axis: $type) -> Self {
                Self(Some(axis as i128))
            }
        }
    )*};
}
from_integers!(i32 isize usize);

impl Axes {
    /// Refuses any but all the axes of a tensor that has so many.
    pub(super) fn check_whole(self, axes: usize) -> Result<()> {
        let axes = axes as i128;
        match self.0 {
            Some(axis) if !(-axes..axes).contains(&axis) => {
                Err(Error::Invalid(format!("a tensor of {axes} axes has no axis {axis}")))
            }
            Some(axis) if axes > 1 => Err(Error::Invalid(format!(
                "working along axis {axis} of {axes} is not supported; `..` takes all the elements"
            ))),
            _ => Ok(()),
        }
    }
}
