//! AVX2 has no instruction that moves chosen lanes together, so a table holds each mask's shuffle.

use std::arch::x86_64::*;

/// For each mask of `MASKS.ilog2()` lanes, the 32-bit parts of its lanes, and then those of the others.
#[repr(align(32))]
struct Shuffles<const MASKS: usize>([[u32; 8]; MASKS]);

impl<const MASKS: usize> Shuffles<MASKS> {
    const fn new() -> Self {
        let (mut shuffles, parts, mut mask) = ([[0; 8]; MASKS], 8 / MASKS.ilog2(), 0);
        while mask < MASKS {
            // The place of the next part of a lane that is not in the mask, and of one that is.
            let (mut next, mut part) = ([mask.count_ones() * parts, 0], 0);
            while part < 8 {
                let place = &mut next[mask >> (part / parts) & 1];
                shuffles[mask][*place as usize] = part;
                (*place, part) = (*place + 1, part + 1);
            }
            mask += 1;
        }
        Self(shuffles)
    }
}

/// Moves the masked lanes to the front, and the others behind them, both in order. A lane holds a `T`, of
/// 4 or 8 bytes.
///
/// # Safety
/// The processor has AVX2.
#[inline(always)]
pub unsafe fn masked_first<T>(vector: __m256i, mask: u32) -> __m256i {
    static OF_EIGHT: Shuffles<256> = Shuffles::new();
    static OF_FOUR: Shuffles<16> = Shuffles::new();
    let shuffles = if size_of::<T>() == 4 { &OF_EIGHT.0[..] } else { &OF_FOUR.0[..] };
    let shuffle = &shuffles[mask as usize % shuffles.len()];
    // SAFETY: the caller's contract, and a shuffle is an aligned vector.
    unsafe { _mm256_permutevar8x32_epi32(vector, _mm256_load_si256(shuffle.as_ptr().cast())) }
}

/// For each mask of eight lanes of `size` bytes, the bytes of its lanes.
const fn byte_shuffles(size: usize) -> [[u8; 16]; 256] {
    let (mut shuffles, mut mask) = ([[0; 16]; 256], 0);
    while mask < 256 {
        let (mut place, mut byte) = (0, 0);
        while byte < 8 * size {
            shuffles[mask][place] = byte as u8;
            (place, byte) = (place + (mask >> (byte / size) & 1), byte + 1);
        }
        mask += 1;
    }
    shuffles
}

/// Moves those of the first eight lanes that are masked to the front, in order. A lane holds a `T`, of 1 or
/// 2 bytes.
///
/// # Safety
/// The processor has AVX2.
#[inline(always)]
pub unsafe fn masked_of_eight<T>(vector: __m128i, mask: u32) -> __m128i {
    static SHUFFLES: [[[u8; 16]; 256]; 2] = [byte_shuffles(1), byte_shuffles(2)];
    let shuffle = &SHUFFLES[usize::from(size_of::<T>() > 1)][mask as usize % 256];
    // SAFETY: the caller's contract, and a shuffle is a vector's size.
    unsafe { _mm_shuffle_epi8(vector, _mm_loadu_si128(shuffle.as_ptr().cast())) }
}
