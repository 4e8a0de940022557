//! The sort's vectors with AVX2.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use kernels::sort::Code;

use super::lanes::{Mask, Vector, first};
use crate::cpu::compress::masked_first;

/// AVX2 compares only signed numbers, so each word has its highest bit flipped while it is in here.
#[derive(Clone, Copy)]
pub struct Avx2<W>(__m256i, PhantomData<W>);

/// Each of these needs AVX2.
impl<W: Code> Avx2<W> {
    /// The 32-bit parts of a word.
    const PARTS: usize = size_of::<W>() / 4;

    #[inline(always)]
    fn new(vector: __m256i) -> Self {
        Self(vector, PhantomData)
    }

    /// The vector with what `part` gives for each lane and each part of it.
    #[inline(always)]
    unsafe fn of_parts(part: impl Fn(usize, usize) -> i32) -> __m256i {
        let mut parts = [0; 8];
        for (number, place) in parts.iter_mut().enumerate() {
            *place = part(number / Self::PARTS, number % Self::PARTS);
        }
        // SAFETY: the parts fill a vector.
        unsafe { _mm256_loadu_si256(parts.as_ptr().cast()) }
    }

    #[inline(always)]
    unsafe fn flipped(vector: __m256i) -> __m256i {
        let highest = |_, part| if part + 1 == Self::PARTS { i32::MIN } else { 0 };
        // SAFETY: the caller's contract.
        unsafe { _mm256_xor_si256(vector, Self::of_parts(highest)) }
    }

    /// All ones in the first `count` lanes.
    #[inline(always)]
    unsafe fn first_lanes(count: usize) -> __m256i {
        // SAFETY: the caller's contract.
        unsafe {
            let lanes = Self::of_parts(|lane, _| lane as i32);
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), lanes)
        }
    }
}

impl<W: Code> Vector for Avx2<W> {
    type Word = W;
    const LANES: usize = 8 / Self::PARTS;

    #[target_feature(enable = "avx2,bmi2,popcnt")]
    unsafe fn compiled<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    unsafe fn splat(word: W) -> Self {
        // SAFETY: the trait's contract.
        unsafe {
            Self::new(Self::flipped(match Self::PARTS {
                1 => _mm256_set1_epi32(word.to_word() as i32),
                _ => _mm256_set1_epi64x(word.to_word() as i64),
            }))
        }
    }

    #[inline(always)]
    unsafe fn load(from: *const W, count: usize) -> Self {
        // SAFETY: likewise.
        unsafe {
            if count == Self::LANES {
                return Self::new(Self::flipped(_mm256_loadu_si256(from.cast())));
            }
            let mask = Self::first_lanes(count);
            let padding = _mm256_xor_si256(mask, _mm256_set1_epi32(-1));
            Self::new(Self::flipped(_mm256_or_si256(
                _mm256_maskload_epi32(from.cast(), mask),
                padding,
            )))
        }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut W, count: usize) {
        // SAFETY: likewise.
        unsafe {
            // A masked store takes an AMD processor a dozen cycles.
            if count == Self::LANES {
                _mm256_storeu_si256(to.cast(), Self::flipped(self.0));
            } else if count > 0 {
                _mm256_maskstore_epi32(to.cast(), Self::first_lanes(count), Self::flipped(self.0));
            }
        }
    }

    #[inline(always)]
    unsafe fn split(self, mask: Mask, count: usize, low: *mut W, high: *mut W) {
        // The lanes that do not count go in the middle.
        let mask = mask | first(Self::LANES) & !first(count);
        // SAFETY: likewise.
        unsafe {
            let parted = masked_first::<W>(Self::flipped(self.0), mask);
            _mm256_storeu_si256(low.cast(), parted);
            _mm256_storeu_si256(high.sub(Self::LANES).cast(), parted);
        }
    }

    #[inline(always)]
    unsafe fn less(self, other: Self) -> Mask {
        // SAFETY: likewise.
        unsafe {
            match Self::PARTS {
                1 => _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(other.0, self.0))),
                _ => _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(other.0, self.0))),
            }
            .cast_unsigned()
        }
    }

    #[inline(always)]
    unsafe fn pick(self, other: Self, mask: Mask) -> Self {
        let (a, b) = (self.0, other.0);
        // SAFETY: likewise.
        unsafe {
            let mask = Self::of_parts(|lane, _| -((mask >> lane & 1) as i32));
            Self::new(match Self::PARTS {
                1 => _mm256_blendv_epi8(_mm256_min_epi32(a, b), _mm256_max_epi32(a, b), mask),
                _ => _mm256_blendv_epi8(a, b, _mm256_xor_si256(_mm256_cmpgt_epi64(a, b), mask)),
            })
        }
    }

    #[inline(always)]
    unsafe fn swap(self, apart: usize) -> Self {
        let source = |lane, part| ((lane ^ apart) * Self::PARTS + part) as i32;
        // SAFETY: likewise.
        unsafe { Self::new(_mm256_permutevar8x32_epi32(self.0, Self::of_parts(source))) }
    }

    #[inline(always)]
    unsafe fn interleave(self, other: Self, half: usize) -> Self {
        let (a, b) = (self.0, other.0);
        // SAFETY: likewise.
        unsafe {
            // These work within each 128 bits.
            let (low, high) = match Self::PARTS {
                1 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
                _ => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
            };
            Self::new(match half {
                0 => _mm256_permute2x128_si256::<0x20>(low, high),
                _ => _mm256_permute2x128_si256::<0x31>(low, high),
            })
        }
    }
}
