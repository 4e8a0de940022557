//! Arrays whose element width is known only at run time, so that few kernels serve all types.

use core::array::from_fn;

use super::coding::Code;
use crate::element::Element;
use crate::simt::digits::store_scattered;
use crate::simt::memory::global;
use crate::simt::thread::thread_idx_x;

/// Keys or values in device memory, as unsigned numbers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Column {
    /// The address of the first element.
    pub address: u64,
    /// Bytes in an element: 1, 2, 4 or 8.
    pub width: u32,
}

impl Column {
    /// No array. Reading it gives each element's index, and writing it does nothing.
    pub const ABSENT: Self = Self { address: 0, width: 0 };

    /// Whether the elements are as wide as `T`.
    #[inline(always)]
    pub(super) fn holds<T>(self) -> bool {
        self.width as usize == size_of::<T>()
    }

    /// Loads `N` elements, `STRIDE` apart, from index `first` on. Where the array ends after
    /// `available` more elements, the rest of the result means nothing.
    ///
    /// # Safety
    /// The elements are readable, and `C` is the [`Code`] type for their width.
    #[inline(always)]
    pub(super) unsafe fn load<C: Code, const N: usize, const STRIDE: usize>(
        self,
        first: usize,
        available: Option<u32>,
    ) -> [C; N] {
        // SAFETY: the caller's contract.
        unsafe {
            if self.holds::<C>() && available.is_none() {
                let first = self.at::<C>(first);
                return from_fn(|item| first.add(item * STRIDE).read());
            }
            let mut words = from_fn(|item| C::from_word((first + item * STRIDE) as u64));
            let available = available.unwrap_or(u32::MAX);
            self.load_if_holds::<C, C, N, STRIDE>(first, available, &mut words);
            if size_of::<C>() == 4 {
                self.load_if_holds::<u16, C, N, STRIDE>(first, available, &mut words);
                self.load_if_holds::<u8, C, N, STRIDE>(first, available, &mut words);
            }
            words
        }
    }

    /// The width and the bound make one predicate, which costs fewer registers than a branch would.
    #[inline(always)]
    unsafe fn load_if_holds<T: Element, C: Code, const N: usize, const STRIDE: usize>(
        self,
        first: usize,
        available: u32,
        words: &mut [C; N],
    ) {
        let (first, available) =
            (self.at::<T>(first), if self.holds::<T>() { available } else { 0 });
        for (item, word) in words.iter_mut().enumerate() {
            if ((item * STRIDE) as u32) < available {
                // SAFETY: the contract of `load`.
                *word = C::from_word(unsafe { first.add(item * STRIDE).read() }.to_word());
            }
        }
    }

    /// Stores a word for each rank below `len`, cut or widened to the elements' width. `item` gives
    /// the word, and what to add to the rank, wrapping, to get its index.
    ///
    /// The block's `threads` threads share the work, each taking `BATCH` ranks at a time.
    ///
    /// # Safety
    /// Those elements are writable, and `item` can be called for the rest of the last batch too.
    #[inline(always)]
    pub(super) unsafe fn scatter<C: Code, const BATCH: usize>(
        self,
        threads: u32,
        len: u32,
        item: impl Fn(u32) -> (usize, C),
    ) {
        let narrow = size_of::<C>() == 4;
        // SAFETY: the caller's contract.
        unsafe {
            match self.width {
                0 => {
                    (thread_idx_x()..len).step_by(threads as usize).for_each(|rank| _ = item(rank))
                }
                1 if narrow => self.scatter_as::<u8, C, BATCH>(threads, len, item),
                2 if narrow => self.scatter_as::<u16, C, BATCH>(threads, len, item),
                4 if narrow => self.scatter_as::<u32, C, BATCH>(threads, len, item),
                _ => self.scatter_as::<u64, C, BATCH>(threads, len, item),
            }
        }
    }

    /// [`scatter`](Self::scatter), for a column that holds `T`.
    #[inline(always)]
    pub(super) unsafe fn scatter_as<T: Element, C: Code, const BATCH: usize>(
        self,
        threads: u32,
        len: u32,
        item: impl Fn(u32) -> (usize, C),
    ) {
        let mut rank = thread_idx_x();
        while rank < len {
            let batch: [_; BATCH] = from_fn(|step| item(rank + step as u32 * threads));
            let first = self.at::<T>(rank as usize);
            for (step, (shift, word)) in batch.into_iter().enumerate() {
                if step as u32 * threads < len - rank {
                    let target = first.wrapping_add(shift).wrapping_add(step * threads as usize);
                    // SAFETY: the contract of `scatter`.
                    unsafe { store_scattered(target, T::from_word(word.to_word())) };
                }
            }
            rank += BATCH as u32 * threads;
        }
    }

    #[inline(always)]
    fn at<T>(self, index: usize) -> *mut T {
        // SAFETY: columns are in device memory.
        unsafe { global((self.address as *mut T).wrapping_add(index)) }
    }
}
