//! Arrays whose element width is known only at run time, so that few kernels serve all types.

use core::array::from_fn;

use super::coding::Code;
use crate::block::warp_index;
use crate::element::Element;
use crate::simt::memory::{global, prefetch, store_low_bytes, store_scattered};
use crate::simt::thread::{keep_loop_rolled, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, lane_id};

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

    /// Starts bringing `len` elements, from index `first` on, into the cache. The block's `threads`
    /// threads share the work.
    ///
    /// # Safety
    /// The elements are readable.
    #[inline(always)]
    pub(super) unsafe fn prefetch(self, threads: u32, first: usize, len: u32) {
        const LINE: u32 = 128;
        let (start, mut byte) = (first * self.width as usize, thread_idx_x() * LINE);
        while byte < len * self.width {
            keep_loop_rolled();
            // SAFETY: the caller's contract.
            unsafe { prefetch(self.at::<u8>(start + byte as usize)) };
            byte += threads * LINE;
        }
    }

    /// Stores a word for each rank below `len`, cut or widened to the elements' width. `item` gives
    /// the word, and what to add to the rank, wrapping, to get its index. The block's `WARPS` warps
    /// share the work.
    ///
    /// # Safety
    /// Those elements are writable.
    #[inline(always)]
    pub(super) unsafe fn scatter<C: Code, const WARPS: usize>(
        self,
        len: u32,
        item: impl Fn(u32) -> (usize, C),
    ) {
        let narrow = size_of::<C>() == 4;
        // SAFETY: the caller's contract.
        unsafe {
            match self.width {
                0 => {}
                1 if narrow => self.scatter_as::<u8, C, WARPS>(len, item),
                2 if narrow => self.scatter_as::<u16, C, WARPS>(len, item),
                4 if narrow => self.scatter_as::<u32, C, WARPS>(len, item),
                _ => self.scatter_as::<u64, C, WARPS>(len, item),
            }
        }
    }

    /// [`scatter`](Self::scatter), for a column that holds `T`.
    ///
    /// The cache is slow to take part of a 32-byte sector, so no sector is split between warps:
    /// each has a window of fewer than 32 ranks, and stores the sectors that start in it. Its last
    /// lanes are for the end of the last of those.
    #[inline(always)]
    pub(super) unsafe fn scatter_as<T: Element, C: Code, const WARPS: usize>(
        self,
        len: u32,
        item: impl Fn(u32) -> (usize, C),
    ) {
        /// Windows that a warp takes out of shared memory before it stores them.
        const BATCH: usize = 7;
        // A sector of narrower elements would leave too little of a window.
        let sector = if size_of::<T>() < 4 { 1 } else { 32 / size_of::<T>() as u32 };
        let window = WARP_SIZE as u32 + 1 - sector;
        let (mut start, stride) = (warp_index() as u32 * window, WARPS as u32 * window);
        while start < len {
            keep_loop_rolled();
            let rank = |step| start + lane_id() + step as u32 * stride;
            let batch: [_; BATCH] = from_fn(|step| item(rank(step).min(len - 1)));
            for (step, (shift, word)) in batch.into_iter().enumerate() {
                let index = shift.wrapping_add(rank(step) as usize);
                let into_sector = (index as u32 % sector).min(rank(step));
                if (lane_id().wrapping_sub(into_sector) < window) & (rank(step) < len) {
                    let target = (self.address as *mut T).wrapping_add(index);
                    // SAFETY: the contract of `scatter`.
                    unsafe { store_scattered(target, T::from_word(word.to_word())) };
                }
            }
            start += BATCH as u32 * stride;
        }
    }

    /// Stores a word at `index`, cut to the elements' width.
    ///
    /// # Safety
    /// That element is writable.
    #[inline(always)]
    pub(super) unsafe fn store(self, index: usize, word: u64) {
        let target = self.address as usize + index * self.width as usize;
        // SAFETY: the caller's contract.
        unsafe { store_low_bytes(target as *mut u8, self.width as usize, word) }
    }

    #[inline(always)]
    pub(super) fn at<T>(self, index: usize) -> *mut T {
        // SAFETY: columns are in device memory.
        unsafe { global((self.address as *mut T).wrapping_add(index)) }
    }
}
