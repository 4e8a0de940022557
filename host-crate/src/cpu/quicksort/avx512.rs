//! The sort's vectors with AVX-512.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use super::lanes::{Mask, Vector, first};

#[derive(Clone, Copy)]
pub struct Avx512<W>(__m512i, PhantomData<W>);

macro_rules! vectors {
    ($($word:ident, $lanes:literal: $splat:ident $load:ident $store:ident $less:ident $compress:ident
        $min:ident $max:ident $shuffle:ident;)*) => {$(
        impl Avx512<$word> {
            /// Each lane gets the word at `index(lane)` among its own and then the other's.
            #[inline(always)]
            unsafe fn shuffle(self, other: Self, index: impl Fn(usize) -> usize) -> Self {
                let mut indices = [0; $lanes];
                for (lane, place) in indices.iter_mut().enumerate() {
                    *place = index(lane) as $word;
                }
                // SAFETY: the contract of `Vector`, and the indices fill a vector.
                unsafe { Self($shuffle(self.0, Self::load(indices.as_ptr(), $lanes).0, other.0), PhantomData) }
            }
        }

        impl Vector for Avx512<$word> {
            type Word = $word;
            const LANES: usize = $lanes;

            #[target_feature(enable = "avx512f,bmi2,popcnt")]
            unsafe fn compiled<R>(work: impl FnOnce() -> R) -> R {
                work()
            }

            #[inline(always)]
            unsafe fn splat(word: $word) -> Self {
                // SAFETY: the trait's contract.
                unsafe { Self($splat(word.cast_signed()), PhantomData) }
            }

            #[inline(always)]
            unsafe fn load(from: *const $word, count: usize) -> Self {
                // SAFETY: likewise.
                unsafe { Self($load($splat(-1), first(count) as _, from.cast()), PhantomData) }
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut $word, count: usize) {
                // SAFETY: likewise.
                unsafe { $store(to.cast(), first(count) as _, self.0) }
            }

            #[inline(always)]
            unsafe fn split(self, mask: Mask, count: usize, low: *mut $word, high: *mut $word) {
                let highs = count - mask.count_ones() as usize;
                // SAFETY: likewise.
                unsafe {
                    Self($compress(self.0, mask as _, self.0), PhantomData).store(low, $lanes);
                    Self($compress(self.0, !mask as _, self.0), PhantomData).store(high.sub(highs), highs);
                }
            }

            #[inline(always)]
            unsafe fn less(self, other: Self) -> Mask {
                // SAFETY: likewise.
                unsafe { $less(self.0, other.0).into() }
            }

            #[inline(always)]
            unsafe fn pick(self, other: Self, mask: Mask) -> Self {
                // SAFETY: likewise.
                unsafe { Self($max($min(self.0, other.0), mask as _, self.0, other.0), PhantomData) }
            }

            #[inline(always)]
            unsafe fn swap(self, apart: usize) -> Self {
                // SAFETY: likewise.
                unsafe { self.shuffle(self, |lane| lane ^ apart) }
            }

            #[inline(always)]
            unsafe fn interleave(self, other: Self, half: usize) -> Self {
                // SAFETY: likewise.
                unsafe { self.shuffle(other, |lane| (half * $lanes + lane) / 2 + lane % 2 * $lanes) }
            }
        }
    )*};
}

vectors! {
    u32, 16: _mm512_set1_epi32 _mm512_mask_loadu_epi32 _mm512_mask_storeu_epi32 _mm512_cmplt_epu32_mask
        _mm512_mask_compress_epi32 _mm512_min_epu32 _mm512_mask_max_epu32 _mm512_permutex2var_epi32;
    u64, 8: _mm512_set1_epi64 _mm512_mask_loadu_epi64 _mm512_mask_storeu_epi64 _mm512_cmplt_epu64_mask
        _mm512_mask_compress_epi64 _mm512_min_epu64 _mm512_mask_max_epu64 _mm512_permutex2var_epi64;
}
