//! Host memory that an array owns.

use std::mem::{self, ManuallyDrop};
use std::sync::Weak;

use super::{HostPool, Owner, scratch};
use crate::{Dtype, Element, Error, Result, with_dtype};

pub(super) enum HostBlock {
    /// The parts of a `Vec`, which may come back as one of any type of the same size.
    Heap {
        start: *mut u8,
        capacity: usize,
        dtype: Dtype,
        /// Where it goes when it is dropped.
        pool: Weak<HostPool>,
    },
    File {
        start: *mut u8,
        _map: scratch::Buffer,
    },
    /// Memory that something else frees.
    Foreign {
        start: *mut u8,
        _owner: Owner,
    },
}

// SAFETY: the block owns what `start` points to.
unsafe impl Send for HostBlock {}
// SAFETY: a shared reference gives only the address.
unsafe impl Sync for HostBlock {}

impl HostBlock {
    pub fn from_vec<T: Element>(elements: Vec<T>) -> Self {
        let mut elements = ManuallyDrop::new(elements);
        let (start, capacity) = (elements.as_mut_ptr().cast(), elements.capacity());
        Self::Heap { start, capacity, dtype: T::DTYPE, pool: Weak::new() }
    }

    pub fn in_scratch_file(bytes: usize) -> Result<Self> {
        let mut map =
            scratch::Buffer::zeroed(bytes).map_err(|error| Error::Io(error.to_string()))?;
        Ok(Self::File { start: map.as_mut_ptr(), _map: map })
    }

    pub fn start(&self) -> *mut u8 {
        let (Self::Heap { start, .. } | Self::File { start, .. } | Self::Foreign { start, .. }) =
            self;
        *start
    }

    /// The number and the type of its elements, if it is a `Vec`.
    pub fn holds(&self) -> Option<(usize, Dtype)> {
        if let Self::Heap { capacity, dtype, .. } = *self { Some((capacity, dtype)) } else { None }
    }

    /// Its first `len` elements, if it is a `Vec`. That leaves the block empty.
    ///
    /// # Safety
    /// It starts with `len` valid `T`s.
    pub unsafe fn take_vec<T: Element>(&mut self, len: usize) -> Option<Vec<T>> {
        let Self::Heap { start, capacity, dtype, .. } = self else { return None };
        assert!(dtype.size() == size_of::<T>() && len <= *capacity);
        // SAFETY: the caller's contract, and elements of one size have one alignment.
        Some(unsafe { Vec::from_raw_parts(start.cast(), len, mem::take(capacity)) })
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        if let Self::Heap { start, capacity, dtype, ref pool } = *self {
            if let Some(pool) = pool.upgrade().filter(|_| capacity > 0) {
                return pool.take_back(Self::Heap { start, capacity, dtype, pool: Weak::new() });
            }
            // SAFETY: these are a `Vec`'s parts, or its capacity is zero and nothing is freed.
            with_dtype!(dtype, T => drop(unsafe { Vec::<T>::from_raw_parts(start.cast(), 0, capacity) }))
        }
    }
}
