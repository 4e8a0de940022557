//! What operations take for an array: a borrow of any container, to read or to write.

use std::marker::PhantomData;
use std::ptr;

use super::{Array, ArrayMut, DeviceSlice, DeviceSliceMut, DeviceVec, PinnedVec};
use crate::Element;

/// An array to read: made from a slice, `Vec`, [`PinnedVec`], [`DeviceVec`], [`DeviceSlice`] or
/// [`batch`].
#[derive(Clone, Debug)]
pub struct Source<'a, T> {
    pub(crate) array: Array<'a>,
    element: PhantomData<&'a [T]>,
}

/// An array to write: made from a mutable slice, `Vec`, [`PinnedVec`], [`DeviceVec`],
/// [`DeviceSliceMut`] or [`batch_mut`].
#[derive(Debug)]
pub struct Target<'a, T> {
    pub(crate) array: ArrayMut<'a>,
    element: PhantomData<&'a mut [T]>,
}

impl<'a, T: Element> Source<'a, T> {
    fn new(array: Array<'a>) -> Self {
        Self { array, element: PhantomData }
    }
}

impl<'a, T: Element> Target<'a, T> {
    fn new(array: Array<'a>) -> Self {
        Self { array: ArrayMut(array), element: PhantomData }
    }
}

/// Many small arrays as one, so that a job on all of them costs one job's overhead.
///
/// ```
/// # use breakeven::{Engine, batch, batch_mut, input};
/// let gains = [vec![1, 2], vec![3]];
/// let mut totals = [vec![10, 20], vec![30]];
/// Engine::new().update(batch_mut(&mut totals), |total| total + input(batch(&gains)))?;
/// assert_eq!(totals, [vec![11, 22], vec![33]]);
/// # Ok::<(), breakeven::Error>(())
/// ```
pub fn batch<'a, T: Element, A: AsRef<[T]> + ?Sized + 'a>(
    arrays: impl IntoIterator<Item = &'a A>,
) -> Source<'a, T> {
    let slices = arrays.into_iter().map(|array| ptr::from_ref(array.as_ref()).cast_mut());
    // SAFETY: each is borrowed for `'a`.
    Source::new(unsafe { Array::batch(slices) })
}

/// Many small arrays as one to write; see [`batch`].
pub fn batch_mut<'a, T: Element, A: AsMut<[T]> + ?Sized + 'a>(
    arrays: impl IntoIterator<Item = &'a mut A>,
) -> Target<'a, T> {
    let slices = arrays.into_iter().map(|array| ptr::from_mut(array.as_mut()));
    // SAFETY: each is borrowed for `'a`.
    Target::new(unsafe { Array::batch(slices) })
}

impl<'a, T: Element> From<&'a [T]> for Source<'a, T> {
    fn from(slice: &'a [T]) -> Self {
        // SAFETY: it is borrowed for `'a`.
        Self::new(unsafe { Array::of_slice(ptr::from_ref(slice).cast_mut()) })
    }
}

impl<'a, T: Element> From<&'a mut [T]> for Target<'a, T> {
    fn from(slice: &'a mut [T]) -> Self {
        // SAFETY: it is borrowed for `'a`.
        Self::new(unsafe { Array::of_slice(slice) })
    }
}

/// Lets a borrowed container stand for all of its elements.
macro_rules! containers {
    ($([$($generics:tt)*] $container:ty;)*) => {$(
        impl<'a, T: Element, $($generics)*> From<&'a $container> for Source<'a, T> {
            fn from(container: &'a $container) -> Self {
                container.as_slice().into()
            }
        }

        impl<'a, T: Element, $($generics)*> From<&'a mut $container> for Target<'a, T> {
            fn from(container: &'a mut $container) -> Self {
                container.as_mut_slice().into()
            }
        }
    )*};
}

containers! {
    [] Vec<T>;
    [const N: usize] [T; N];
    [] PinnedVec<T>;
    [] DeviceVec<T>;
}

impl<'a, T: Element> From<DeviceSlice<'a, T>> for Source<'a, T> {
    fn from(slice: DeviceSlice<'a, T>) -> Self {
        Self::new(slice.array())
    }
}

impl<'a, T: Element> From<DeviceSliceMut<'a, T>> for Target<'a, T> {
    fn from(slice: DeviceSliceMut<'a, T>) -> Self {
        Self::new(slice.array())
    }
}
