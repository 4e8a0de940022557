//! Where an array's bytes live: in the file itself, in memory, or in a scratch file.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::Arc;

use memmap2::Mmap;

use crate::memory::scratch::Buffer;
use crate::{Dtype, Element};

/// Read-only bytes that are cheap to clone and to slice.
#[derive(Clone)]
pub(crate) struct Bytes {
    owner: Arc<dyn Deref<Target = [u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    pub fn new(owner: impl Deref<Target = [u8]> + Send + Sync + 'static) -> Self {
        Self { range: 0..owner.len(), owner: Arc::new(owner) }
    }

    /// # Safety
    /// Nothing may change the file while these bytes live.
    pub unsafe fn map(file: &File) -> io::Result<Self> {
        // SAFETY: the mapping is only read, as types for which any bits are a value, and the
        // caller answers for the file.
        unsafe { Mmap::map(file) }.map(Self::new)
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        let start = self.range.start;
        Self { owner: self.owner.clone(), range: start + range.start..start + range.end }
    }

    /// Everything after the first `count` bytes.
    pub fn skip(&self, count: usize) -> Self {
        self.slice(count.min(self.len())..self.len())
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.owner[self.range.clone()]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// A `Vec` of elements, seen as bytes.
pub(crate) struct Elements<T>(pub Vec<T>);

impl<T: Element> Deref for Elements<T> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        bytes_of(&self.0)
    }
}

pub(crate) fn bytes_of<T: Element>(elements: &[T]) -> &[u8] {
    // SAFETY: no element type has padding.
    unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

/// `bytes` as numbers. They must be aligned, and `T` must not be `bool`.
pub(crate) fn numbers_in<T: Element>(bytes: &[u8]) -> &[T] {
    assert!(T::DTYPE != Dtype::Bool && bytes.as_ptr().cast::<T>().is_aligned());
    // SAFETY: the bytes are aligned, and any bits are a value of every element type but `bool`.
    unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / size_of::<T>()) }
}

/// Zeroed room for elements.
#[derive(Debug)]
pub(crate) struct Room<T> {
    buffer: Buffer,
    element: PhantomData<T>,
}

impl<T: Element> Room<T> {
    /// `buffer` must be zeroed.
    pub fn new(buffer: Buffer) -> Self {
        Self { buffer, element: PhantomData }
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        let (start, len) = (self.buffer.as_mut_ptr().cast::<T>(), self.buffer.len());
        assert!(start.is_aligned());
        // SAFETY: the bytes are aligned, began as zeros, which are a value of every element type,
        // and have since been written only as `T`.
        unsafe { std::slice::from_raw_parts_mut(start, len / size_of::<T>()) }
    }

    pub fn into_buffer(self) -> Buffer {
        self.buffer
    }
}
