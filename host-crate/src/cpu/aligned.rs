//! Scratch memory that starts at a cache line, so that no vector straddles two.

use crate::Element;
use crate::memory::host::LINE;

#[derive(Clone, Default)]
pub struct Aligned<T>(Vec<T>);

impl<T: Element> Aligned<T> {
    /// Its first `len` elements. They keep their values until it has to grow.
    #[inline]
    pub fn first(&mut self, len: usize) -> &mut [T] {
        let spare = LINE / size_of::<T>();
        if self.0.len() < len + spare {
            self.0 = vec![T::default(); len + spare];
        }
        let start = self.start();
        &mut self.0[start..][..len]
    }

    /// Where those are.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.0.as_mut_ptr().wrapping_add(self.start())
    }

    #[inline]
    fn start(&self) -> usize {
        self.0.as_ptr().addr().wrapping_neg() % LINE / size_of::<T>()
    }
}
