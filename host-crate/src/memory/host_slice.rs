//! An array that is lent out as a slice.

use std::marker::PhantomData;
use std::ops::Deref;

use super::Array;
use crate::Element;

/// A tensor's elements on the host, which nobody writes any more.
#[derive(Debug)]
pub(crate) struct HostSlice<'a, T>(Array<'a>, PhantomData<&'a [T]>);

impl<'a, T: Element> HostSlice<'a, T> {
    /// It gives an array back that is not `T`s in one piece on the host.
    pub fn new(array: Array<'a>) -> Result<Self, Array<'a>> {
        if array.dtype == T::DTYPE && array.host_address().is_some() {
            Ok(Self(array, PhantomData))
        } else {
            Err(array)
        }
    }

    pub fn from_vec(elements: Vec<T>) -> Self {
        Self(Array::from_vec(elements), PhantomData)
    }
}

impl<T: Element> Deref for HostSlice<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the array owns or borrows them, and only its own stage wrote to it.
        unsafe { &*self.0.elements() }
    }
}
