//! What stands between the brackets of NumPy's `x[...]`.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use super::Tensor;

/// One entry of an index. [`s!`](crate::s) makes a list of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Index<'a> {
    /// One place along an axis, which the result loses. A negative one counts from the end.
    At(i64),
    /// Some places along an axis.
    Slice(Slice),
    /// An axis of length 1: NumPy's `None`.
    NewAxis,
    /// All axes that the other entries leave: NumPy's `...`.
    Ellipsis,
    /// Places along an axis, as integers, or a mask over as many axes as it has.
    Array(Tensor<'a>),
}

/// Python's `start:stop:step`. A negative end counts from the axis's end, and one beyond it is cut.
/// With a negative step it runs down from `start`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The first place.
    pub start: Option<i64>,
    /// The place at which it stops, and which it leaves out.
    pub stop: Option<i64>,
    /// The distance from each place to the next.
    pub step: i64,
}

/// A list of [`Index`](crate::tensor::Index) entries. A step follows its range after a semicolon.
///
/// | NumPy | Here |
/// |---|---|
/// | `x[1:-1, 2]` | `x.index(s![1..-1, 2])` |
/// | `x[::-1, :, None]` | `x.index(s![..;-1, .., NewAxis])` |
/// | `x[..., rows]` | `x.index(s![Ellipsis, &rows])` |
#[macro_export]
macro_rules! s {
    (@one $range:expr; $step:expr) => {
        Index::Slice($crate::tensor::Slice { step: $step, ..$crate::tensor::Slice::from($range) })
    };
    (@one $entry:expr) => { Index::from($entry) };
    ($($entry:expr $(; $step:expr)?),* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::tensor::Index::{self, Ellipsis, NewAxis};
        #[allow(clippy::reversed_empty_ranges, reason = "a negative end counts from the end")]
        let entries: [Index<'_>; _] = [$($crate::s!(@one $entry $(; $step)?)),*];
        entries
    }};
}

impl Slice {
    /// Its first place along an axis of `len`, and how many it has. The step is not zero.
    #[inline]
    pub(super) fn places(self, len: usize) -> (usize, usize) {
        if self.step == 1 {
            let place = |end: i64| {
                (end + if end < 0 { len as i64 } else { 0 }).clamp(0, len as i64) as usize
            };
            let start = self.start.map_or(0, place);
            return (start, self.stop.map_or(len, place).saturating_sub(start));
        }
        let (len, step) = (len as i128, i128::from(self.step));
        let (least, most) = if step > 0 { (0, len) } else { (-1, len - 1) };
        let place = |end: i64| (i128::from(end) + if end < 0 { len } else { 0 }).clamp(least, most);
        let (from, to) = if step > 0 { (least, most) } else { (most, least) };
        let (start, stop) = (self.start.map_or(from, place), self.stop.map_or(to, place));
        let span = ((stop - start) * step.signum()).max(0).unsigned_abs();
        (start.max(0) as usize, (span as u64).div_ceil(self.step.unsigned_abs()) as usize)
    }
}

impl From<RangeFull> for Slice {
    fn from(_: RangeFull) -> Self {
        Self { start: None, stop: None, step: 1 }
    }
}

impl<S: Into<Slice>> From<S> for Index<'_> {
    fn from(slice: S) -> Self {
        Self::Slice(slice.into())
    }
}

impl<'a, 'longer: 'a> From<Tensor<'longer>> for Index<'a> {
    fn from(tensor: Tensor<'longer>) -> Self {
        Self::Array(tensor)
    }
}

impl<'a, 'longer: 'a> From<&Tensor<'longer>> for Index<'a> {
    fn from(tensor: &Tensor<'longer>) -> Self {
        Self::Array(tensor.clone())
    }
}

fn saturated(place: i128) -> i64 {
    place.min(i64::MAX.into()) as i64
}

macro_rules! from_integers {
    ($($type:ty)*) => {$(
        impl From<$type> for Index<'_> {
            fn from(place: $type) -> Self {
                Self::At(saturated(place as i128))
            }
        }

        impl From<Range<$type>> for Slice {
            fn from(Range { start, end }: Range<$type>) -> Self {
                Self { start: Some(saturated(start as i128)), ..(..end).into() }
            }
        }

        impl From<RangeFrom<$type>> for Slice {
            fn from(RangeFrom { start }: RangeFrom<$type>) -> Self {
                Self { start: Some(saturated(start as i128)), ..(..).into() }
            }
        }

        impl From<RangeTo<$type>> for Slice {
            fn from(RangeTo { end }: RangeTo<$type>) -> Self {
                Self { stop: Some(saturated(end as i128)), ..(..).into() }
            }
        }
    )*};
}
from_integers!(i32 i64 isize usize);
