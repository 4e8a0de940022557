//! Packs the chosen elements of a block together.

use crate::Element;
#[cfg(target_arch = "x86_64")]
use crate::cpu::{
    compress::{masked_first, masked_of_eight},
    has_vectors, has_wide_vectors,
};

/// Conditions that are looked at together.
const GLANCE: usize = 64;

/// Appends the items whose condition is as `wanted`.
pub fn pack<T: Element>(packed: &mut Vec<T>, items: &[T], conditions: &[bool], wanted: bool) {
    #[cfg(target_arch = "x86_64")]
    if size_of::<T>() >= 4 && has_wide_vectors() {
        // SAFETY: just checked.
        return unsafe { pack_with_avx512(packed, items, conditions, wanted) };
    } else if has_vectors() {
        // SAFETY: likewise.
        return unsafe { pack_with_avx2(packed, items, conditions, wanted) };
    }
    pack_one_by_one(packed, items, conditions, wanted);
}

fn pack_one_by_one<T: Element>(
    packed: &mut Vec<T>,
    items: &[T],
    conditions: &[bool],
    wanted: bool,
) {
    packed.reserve(items.len());
    for (items, conditions) in items.chunks(GLANCE).zip(conditions.chunks(GLANCE)) {
        if conditions == [wanted; GLANCE] {
            packed.extend_from_slice(items);
        } else if conditions != [!wanted; GLANCE] {
            let (start, mut len) = (packed.as_mut_ptr(), packed.len());
            // Every item is written and only some are counted, as a branch would be mispredicted.
            for (&item, &condition) in items.iter().zip(conditions) {
                // SAFETY: there is room for all of the items.
                unsafe { start.add(len).write(item) };
                len += usize::from(condition == wanted);
            }
            // SAFETY: that many have been written.
            unsafe { packed.set_len(len) };
        }
    }
}

/// For elements of 4 or 8 bytes. The compiler does not find these instructions by itself.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,popcnt")]
fn pack_with_avx512<T: Element>(
    packed: &mut Vec<T>,
    items: &[T],
    conditions: &[bool],
    wanted: bool,
) {
    use std::arch::x86_64::*;

    packed.reserve(items.len());
    let ((items, last_items), (conditions, last_conditions)) =
        (items.as_chunks::<GLANCE>(), conditions.as_chunks::<GLANCE>());
    let (start, mut len) = (packed.as_mut_ptr(), packed.len());
    let lanes = size_of::<__m512i>() / size_of::<T>();
    // SAFETY: each load is of a whole vector of a slice. There is room for all of the items, and a
    // store ends no later than it would if all were chosen.
    unsafe {
        for (items, conditions) in items.iter().zip(conditions) {
            let conditions = _mm512_loadu_si512(conditions.as_ptr().cast());
            let chosen = _mm512_cmpeq_epi8_mask(conditions, _mm512_set1_epi8(wanted.into()));
            for first in (0..GLANCE).step_by(lanes) {
                let (vector, chosen) = (
                    _mm512_loadu_si512(items[first..].as_ptr().cast()),
                    chosen >> first & ((1 << lanes) - 1),
                );
                let vector = match size_of::<T>() {
                    4 => _mm512_maskz_compress_epi32(chosen as u16, vector),
                    _ => _mm512_maskz_compress_epi64(chosen as u8, vector),
                };
                _mm512_storeu_si512(start.add(len).cast(), vector);
                len += chosen.count_ones() as usize;
            }
        }
        packed.set_len(len);
    }
    pack_one_by_one(packed, last_items, last_conditions, wanted);
}

/// For elements of any size.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,popcnt")]
fn pack_with_avx2<T: Element>(packed: &mut Vec<T>, items: &[T], conditions: &[bool], wanted: bool) {
    use std::arch::x86_64::*;

    const CONDITIONS: usize = size_of::<__m256i>();
    packed.reserve(items.len());
    let ((items, last_items), (conditions, last_conditions)) =
        (items.as_chunks::<CONDITIONS>(), conditions.as_chunks::<CONDITIONS>());
    let (start, mut len) = (packed.as_mut_ptr(), packed.len());
    let lanes = size_of::<__m256i>() / size_of::<T>().max(4);
    // SAFETY: as with AVX-512.
    unsafe {
        for (items, conditions) in items.iter().zip(conditions) {
            let conditions = _mm256_loadu_si256(conditions.as_ptr().cast());
            let chosen = _mm256_cmpeq_epi8(conditions, _mm256_set1_epi8(wanted.into()));
            let chosen = _mm256_movemask_epi8(chosen).cast_unsigned();
            if chosen == 0 {
                continue;
            }
            for first in (0..CONDITIONS / lanes).map(|vector| vector * lanes) {
                let chosen = chosen >> first & ((1 << lanes) - 1);
                let (from, to) = (items[first..].as_ptr(), start.add(len));
                match size_of::<T>() {
                    1 => _mm_storeu_si64(
                        to.cast(),
                        masked_of_eight::<T>(_mm_loadu_si64(from.cast()), chosen),
                    ),
                    2 => _mm_storeu_si128(
                        to.cast(),
                        masked_of_eight::<T>(_mm_loadu_si128(from.cast()), chosen),
                    ),
                    _ => _mm256_storeu_si256(
                        to.cast(),
                        masked_first::<T>(_mm256_loadu_si256(from.cast()), chosen),
                    ),
                }
                len += chosen.count_ones() as usize;
            }
        }
        packed.set_len(len);
    }
    pack_one_by_one(packed, last_items, last_conditions, wanted);
}
