//! Host arrays that the GPU reaches without a copy.

use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

use super::{Device, host};
use crate::driver::PinnedBlock;
use crate::{Element, Result};

/// An array in page-locked host memory, which crosses PCIe at full speed and is never staged.
///
/// It dereferences to a slice, and any part of that slice counts as pinned. Without a GPU it is
/// pageable memory. [`Engine::pinned`](crate::Engine::pinned) makes one.
pub struct PinnedVec<T> {
    memory: Memory<T>,
}

enum Memory<T> {
    Pinned { block: PinnedBlock, len: usize },
    Pageable(Vec<T>),
}

impl<T: Element> PinnedVec<T> {
    /// `len` zeros, pinned if there is a device.
    pub(crate) fn zeros(device: Option<&Device>, len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        let memory = match device {
            Some(device) => {
                Memory::Pinned { block: device.pinned_pool.allocate(bytes, host::zero)?, len }
            }
            None => Memory::Pageable(host::zeros(len)?),
        };
        Ok(Self { memory })
    }

    /// Whether it really is pinned, which it is not without a GPU.
    pub fn is_pinned(&self) -> bool {
        matches!(self.memory, Memory::Pinned { .. })
    }

    /// All of it.
    pub fn as_slice(&self) -> &[T] {
        match &self.memory {
            // SAFETY: the block holds `len` elements, and the GPU uses it only during a borrow.
            Memory::Pinned { block, len } => unsafe {
                slice::from_raw_parts(block.host_address().cast(), *len)
            },
            Memory::Pageable(elements) => elements,
        }
    }

    /// All of it, to write.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        match &mut self.memory {
            // SAFETY: as for `as_slice`, and the borrow is exclusive.
            Memory::Pinned { block, len } => unsafe {
                slice::from_raw_parts_mut(block.host_address().cast(), *len)
            },
            Memory::Pageable(elements) => elements,
        }
    }
}

impl<T: Element> Deref for PinnedVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T: Element> DerefMut for PinnedVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.as_mut_slice()
    }
}

impl<T: Element> AsRef<[T]> for PinnedVec<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Element> AsMut<[T]> for PinnedVec<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T: Element> fmt::Debug for PinnedVec<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(formatter)
    }
}
