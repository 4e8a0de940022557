//! Arrays in the GPU's memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use super::Array;
use crate::Element;
use crate::driver::DeviceBlock;

/// An array in the GPU's memory: the twin of `Box<[T]>`.
///
/// [`Engine::upload`](crate::Engine::upload) and
/// [`Engine::eval_on_device`](crate::Engine::eval_on_device) make one, already filled. Dropping it
/// gives its memory to the pool, which hands it on only after the work queued on it. Only a pool
/// that is too full to keep the memory waits for that work.
///
/// The borrow checker guards it as it does a `Vec`. This compiles:
///
/// ```no_run
/// # use breakeven::{Engine, input};
/// # let engine = Engine::new();
/// let mut data = engine.upload(&[1.0_f32, 2.0])?;
/// let doubled = 2.0 * input(data.slice(..1));
/// engine.sum(doubled)?;
/// engine.update(&mut data, |data| 2.0 * data)?;
/// drop(data);
/// # Ok::<(), breakeven::Error>(())
/// ```
///
/// But an expression cannot outlive its input,
///
/// ```compile_fail,E0505
/// # use breakeven::{Engine, input};
/// # let engine = Engine::new();
/// let data = engine.upload(&[1.0_f32, 2.0])?;
/// let doubled = 2.0 * input(data.slice(..1));
/// drop(data);
/// engine.sum(doubled)?;
/// # Ok::<(), breakeven::Error>(())
/// ```
///
/// and an output cannot be an input too, except through `update`:
///
/// ```compile_fail,E0502
/// # use breakeven::{Engine, input};
/// # let engine = Engine::new();
/// let mut data = engine.upload(&[1.0_f32, 2.0])?;
/// engine.eval_into(&mut data, 2.0 * input(&data))?;
/// # Ok::<(), breakeven::Error>(())
/// ```
pub struct DeviceVec<T> {
    block: Arc<DeviceBlock>,
    len: usize,
    element: PhantomData<T>,
}

/// Part of a [`DeviceVec`]: the twin of `&[T]`.
#[derive(Clone, Copy)]
pub struct DeviceSlice<'a, T> {
    whole: &'a DeviceVec<T>,
    start: usize,
    len: usize,
}

/// Part of a [`DeviceVec`], to write: the twin of `&mut [T]`.
pub struct DeviceSliceMut<'a, T> {
    part: DeviceSlice<'a, T>,
    exclusive: PhantomData<&'a mut T>,
}

impl<T: Element> DeviceVec<T> {
    /// # Safety
    /// `block` has room for `len` elements, and they are written before they are read.
    pub(super) unsafe fn new(block: Arc<DeviceBlock>, len: usize) -> Self {
        Self { block, len, element: PhantomData }
    }

    /// The vector of an array of `T`s that starts a block, and is the only user of that.
    pub(crate) fn from_array(array: Array<'_>) -> Self {
        let (block, offset) = array.device_block().expect("the array is on the device");
        assert!(offset == 0 && array.dtype == T::DTYPE && Arc::strong_count(block) == 1);
        Self { block: block.clone(), len: array.len, element: PhantomData }
    }

    /// Its elements, which nobody can write any more.
    pub(crate) fn into_array(self) -> Array<'static> {
        // SAFETY: the block holds them.
        unsafe { Array::on_device(&self.block, 0, self.len, T::DTYPE) }
    }

    /// How many elements it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Shortens it to at most `len` elements. It keeps its memory.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// All of it.
    pub fn as_slice(&self) -> DeviceSlice<'_, T> {
        DeviceSlice { whole: self, start: 0, len: self.len }
    }

    /// All of it, to write.
    pub fn as_mut_slice(&mut self) -> DeviceSliceMut<'_, T> {
        self.slice_mut(..)
    }

    /// The elements in `range`.
    ///
    /// # Panics
    /// If the range is out of bounds, as indexing a slice does.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> DeviceSlice<'_, T> {
        self.as_slice().slice(range)
    }

    /// The elements in `range`, to write.
    ///
    /// # Panics
    /// If the range is out of bounds.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> DeviceSliceMut<'_, T> {
        DeviceSliceMut { part: self.slice(range), exclusive: PhantomData }
    }
}

impl<'a, T: Element> DeviceSlice<'a, T> {
    /// How many elements it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The elements in `range`.
    ///
    /// # Panics
    /// If the range is out of bounds.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        assert!(
            start <= end && end <= self.len,
            "range {start}..{end} is outside {} elements",
            self.len
        );
        Self { start: self.start + start, len: end - start, ..self }
    }

    pub(super) fn array(self) -> Array<'a> {
        // SAFETY: the range lies inside the vector, which is borrowed for `'a`.
        unsafe {
            Array::on_device(&self.whole.block, self.start * size_of::<T>(), self.len, T::DTYPE)
        }
    }
}

impl<'a, T: Element> DeviceSliceMut<'a, T> {
    /// How many elements it holds.
    pub fn len(&self) -> usize {
        self.part.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.part.is_empty()
    }

    pub(super) fn array(self) -> Array<'a> {
        self.part.array()
    }
}

macro_rules! debug_by_len {
    ($($type:ident $(<$lifetime:lifetime>)?),*) => {$(
        impl<T: Element> fmt::Debug for $type<$($lifetime,)? T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(formatter, "{}<{}>({} elements)", stringify!($type), T::NAME, self.len())
            }
        }
    )*};
}
debug_by_len!(DeviceVec, DeviceSlice<'_>, DeviceSliceMut<'_>);
