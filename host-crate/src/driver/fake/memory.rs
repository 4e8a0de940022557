//! Host memory that plays the device's.

use std::alloc::{self, Layout};
use std::ops::Range;

/// What the real driver promises.
const ALIGNMENT: usize = 256;

pub struct Allocation {
    start: usize,
    layout: Layout,
}

impl Allocation {
    /// Memory that is full of `byte`, unless there are no bytes or too many.
    pub fn new(bytes: usize, byte: u8) -> Option<Self> {
        let layout = Layout::from_size_align(bytes, ALIGNMENT).ok().filter(|_| bytes > 0)?;
        // SAFETY: the size is not zero.
        let start = std::ptr::NonNull::new(unsafe { alloc::alloc(layout) })?;
        // SAFETY: these bytes have just been allocated.
        unsafe { start.write_bytes(byte, bytes) };
        Some(Self { start: start.as_ptr() as usize, layout })
    }

    pub fn addresses(&self) -> Range<usize> {
        self.start..self.start + self.layout.size()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.start as *mut u8, self.layout) };
    }
}
