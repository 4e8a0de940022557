//! The instructions that the sort needs, for each width of word.

use std::arch::x86_64::*;

use kernels::sort::Code;

pub type Vector = __m512i;

/// One bit for each lane.
pub type Mask = u32;

/// The mask of the first `count` lanes.
#[inline(always)]
pub fn first(count: usize) -> Mask {
    (1 << count) - 1
}

/// A word of which a vector holds several.
///
/// Every method needs AVX-512, and those with a pointer need the masked lanes to exist there.
#[expect(clippy::missing_safety_doc, reason = "it is the same for all")]
pub trait Word: Code {
    const LANES: usize;

    unsafe fn splat(self) -> Vector;
    /// The other lanes get the greatest word.
    unsafe fn load(from: *const Self, mask: Mask) -> Vector;
    unsafe fn store(to: *mut Self, mask: Mask, vector: Vector);
    unsafe fn less(a: Vector, b: Vector) -> Mask;
    /// Moves the masked lanes to the front.
    unsafe fn compress(mask: Mask, vector: Vector) -> Vector;
    /// The greater word in the masked lanes, and the lesser in the others.
    unsafe fn pick(mask: Mask, a: Vector, b: Vector) -> Vector;
    /// Each lane gets the word at `index(lane)` among those of `a` and then `b`.
    unsafe fn shuffle(a: Vector, b: Vector, index: impl Fn(usize) -> usize) -> Vector;
}

macro_rules! words {
    ($($word:ident, $lanes:literal: $splat:ident $load:ident $store:ident $less:ident $compress:ident
        $min:ident $max:ident $shuffle:ident;)*) => {$(
        impl Word for $word {
            const LANES: usize = $lanes;

            #[inline(always)]
            unsafe fn splat(self) -> Vector {
                // SAFETY: the trait's contract.
                unsafe { $splat(self.cast_signed()) }
            }

            #[inline(always)]
            unsafe fn load(from: *const Self, mask: Mask) -> Vector {
                // SAFETY: likewise.
                unsafe { $load(Self::MAX.splat(), mask as _, from.cast()) }
            }

            #[inline(always)]
            unsafe fn store(to: *mut Self, mask: Mask, vector: Vector) {
                // SAFETY: likewise.
                unsafe { $store(to.cast(), mask as _, vector) }
            }

            #[inline(always)]
            unsafe fn less(a: Vector, b: Vector) -> Mask {
                // SAFETY: likewise.
                unsafe { $less(a, b).into() }
            }

            #[inline(always)]
            unsafe fn compress(mask: Mask, vector: Vector) -> Vector {
                // SAFETY: likewise.
                unsafe { $compress(vector, mask as _, vector) }
            }

            #[inline(always)]
            unsafe fn pick(mask: Mask, a: Vector, b: Vector) -> Vector {
                // SAFETY: likewise.
                unsafe { $max($min(a, b), mask as _, a, b) }
            }

            #[inline(always)]
            unsafe fn shuffle(a: Vector, b: Vector, index: impl Fn(usize) -> usize) -> Vector {
                let mut indices = [0; $lanes];
                for (lane, place) in indices.iter_mut().enumerate() {
                    *place = index(lane) as Self;
                }
                // SAFETY: likewise, and the indices fill a vector.
                unsafe { $shuffle(a, Self::load(indices.as_ptr(), !0), b) }
            }
        }
    )*};
}

words! {
    u32, 16: _mm512_set1_epi32 _mm512_mask_loadu_epi32 _mm512_mask_storeu_epi32 _mm512_cmplt_epu32_mask
        _mm512_mask_compress_epi32 _mm512_min_epu32 _mm512_mask_max_epu32 _mm512_permutex2var_epi32;
    u64, 8: _mm512_set1_epi64 _mm512_mask_loadu_epi64 _mm512_mask_storeu_epi64 _mm512_cmplt_epu64_mask
        _mm512_mask_compress_epi64 _mm512_min_epu64 _mm512_mask_max_epu64 _mm512_permutex2var_epi64;
}
