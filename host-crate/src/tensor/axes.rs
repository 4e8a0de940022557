//! Which axes an operation works along.

use std::ops::RangeFull;

use smallvec::SmallVec;

use super::layout::Dims;
use crate::{Error, Result};

/// One axis such as `0`, several such as `[0, 2]`, or `..` for all of them. A negative one counts
/// from the end. An operation along one axis takes `..` as all the elements in row-major order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axes {
    named: Option<SmallVec<[i64; 2]>>,
    pub(super) are_kept: bool,
}

/// The same axes, which a reduction leaves in its result with a length of 1.
///
/// ```
/// # use breakeven::{Tensor, tensor::keepdims};
/// let x = Tensor::full([2, 3], 1.0);
/// assert_eq!(x.sum(1).shape()?, [2]);
/// assert_eq!(x.sum(keepdims(1)).shape()?, [2, 1]);
/// # Ok::<(), breakeven::Error>(())
/// ```
pub fn keepdims(axes: impl Into<Axes>) -> Axes {
    Axes { are_kept: true, ..axes.into() }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self { named: None, are_kept: false }
    }
}

impl From<&Self> for Axes {
    fn from(axes: &Self) -> Self {
        axes.clone()
    }
}

macro_rules! from_integers {
    ($($type:ty)*) => {$(
        impl From<&[$type]> for Axes {
            fn from(axes: &[$type]) -> Self {
                let named = axes.iter().map(|&axis| (axis as i128).min(i64::MAX.into()) as i64);
                Self { named: Some(named.collect()), are_kept: false }
            }
        }

        impl<const N: usize> From<[$type; N]> for Axes {
            fn from(axes: [$type; N]) -> Self {
                axes[..].into()
            }
        }

        impl From<$type> for Axes {
            fn from(axis: $type) -> Self {
                [axis].into()
            }
        }
    )*};
}
from_integers!(i32 i64 isize usize);

impl Axes {
    pub(super) fn is_all(&self) -> bool {
        self.named.is_none()
    }

    /// Each, counted from the first of `count`, in the order in which they were named.
    pub(super) fn resolve(&self, count: usize) -> Result<Dims> {
        let Some(named) = &self.named else { return Ok((0..count).collect()) };
        let mut axes = Dims::new();
        for &name in named {
            let axis = usize::try_from(if name < 0 { name + count as i64 } else { name });
            match axis.ok().filter(|&axis| axis < count) {
                None => {
                    return Err(Error::Invalid(format!("there is no axis {name} among {count}")));
                }
                Some(axis) if axes.contains(&axis) => {
                    return Err(Error::Invalid(format!("axis {axis} is named twice")));
                }
                Some(axis) => axes.push(axis),
            }
        }
        Ok(axes)
    }

    /// The only one.
    pub(super) fn one(&self, count: usize) -> Result<usize> {
        match self.resolve(count)?[..] {
            [axis] => Ok(axis),
            ref axes => Err(Error::Invalid(format!("it works along one axis, not {}", axes.len()))),
        }
    }
}
