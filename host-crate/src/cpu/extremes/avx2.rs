//! The parts that a compiler does not vectorise: the order of floats, and a search that stops.

use std::arch::x86_64::*;

use crate::Element;
use crate::cpu::has_vectors;

/// Whether the functions here can take these items.
#[inline(always)]
pub fn suits<T>(items: &[T]) -> bool {
    size_of_val(items) >= size_of::<__m256>() && has_vectors()
}

/// The instruction for `f32` or the one for `f64`, whichever `T` is.
macro_rules! on_floats {
    ($single:expr, $double:expr, $a:expr, $b:expr) => {
        match size_of::<T>() {
            4 => $single($a, $b),
            _ => _mm256_castpd_ps($double(_mm256_castps_pd($a), _mm256_castps_pd($b))),
        }
    };
}

/// The least or greatest of floats that fill at least a vector, or a NaN. A zero may have either sign.
#[inline]
#[target_feature(enable = "avx2")]
pub fn extreme<T: Element, const IS_GREATEST: bool>(items: &[T]) -> T {
    let lanes = size_of::<__m256>() / size_of::<T>();
    let vector = |items: &[T], number: usize| _mm256_castsi256_ps(load(&items[number * lanes..]));
    // These give their second operand if either is NaN. So a total stays NaN once all its bits are set.
    let pick = |a, b| match IS_GREATEST {
        true => on_floats!(_mm256_max_ps, _mm256_max_pd, a, b),
        false => on_floats!(_mm256_min_ps, _mm256_min_pd, a, b),
    };
    let nans =
        |a, b| on_floats!(_mm256_cmp_ps::<_CMP_UNORD_Q>, _mm256_cmp_pd::<_CMP_UNORD_Q>, a, b);
    let merge = |a, b| _mm256_or_ps(pick(a, b), nans(a, b));
    let absorb = |total, a, b| _mm256_or_ps(pick(pick(a, b), total), nans(a, b));

    let mut totals = [vector(&items[items.len() - lanes..], 0); 4];
    let strips = items.chunks_exact(8 * lanes);
    let rest = strips.remainder();
    for strip in strips {
        for (pair, total) in totals.iter_mut().enumerate() {
            *total = absorb(*total, vector(strip, 2 * pair), vector(strip, 2 * pair + 1));
        }
    }
    let mut total = merge(merge(totals[0], totals[1]), merge(totals[2], totals[3]));
    for items in rest.chunks_exact(lanes) {
        total = merge(total, vector(items, 0));
    }
    total = merge(total, _mm256_permute2f128_ps::<1>(total, total));
    total = merge(total, _mm256_permute_ps::<0b01_00_11_10>(total));
    if size_of::<T>() == 4 {
        total = merge(total, _mm256_movehdup_ps(total));
    }
    T::from_word(_mm256_cvtsd_f64(_mm256_castps_pd(total)).to_bits())
}

/// The index of the first item whose bits within `mask` are `wanted`. The items fill at least a vector.
#[inline]
#[target_feature(enable = "avx2")]
pub fn position<T: Element>(items: &[T], wanted: u64, mask: u64) -> Option<usize> {
    let (size, lanes) = (size_of::<T>(), size_of::<__m256>() / size_of::<T>());
    let splat = |word: u64| match size {
        1 => _mm256_set1_epi8(word as i8),
        2 => _mm256_set1_epi16(word as i16),
        4 => _mm256_set1_epi32(word as i32),
        _ => _mm256_set1_epi64x(word as i64),
    };
    let (wanted, mask, bits_each) = (splat(wanted), splat(mask), if size == 2 { 2 } else { 1 });
    let matches = |items: &[T], at: usize| {
        let items = _mm256_and_si256(load(&items[at..]), mask);
        let bits = match size {
            1 => _mm256_movemask_epi8(_mm256_cmpeq_epi8(items, wanted)),
            2 => _mm256_movemask_epi8(_mm256_cmpeq_epi16(items, wanted)),
            4 => _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(items, wanted))),
            _ => _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(items, wanted))),
        };
        u64::from(bits as u32) << (at * bits_each)
    };
    // A glance takes as many as a word has bits for, so a short line has no branch to mispredict.
    let glance = |first: usize, len: usize| {
        let items = &items[first..][..len];
        let bits = (0..(len - 1) / lanes).fold(matches(items, len - lanes), |bits, vector| {
            bits | matches(items, vector * lanes)
        });
        (bits != 0).then(|| first + bits.trailing_zeros() as usize / bits_each)
    };
    let (most, mut first) = (64 / bits_each, 0);
    while first + most <= items.len() {
        if let Some(found) = glance(first, most) {
            return Some(found);
        }
        first += most;
    }
    let first = first.min(items.len() - lanes);
    glance(first, items.len() - first)
}

#[inline]
#[target_feature(enable = "avx2")]
fn load<T: Element>(items: &[T]) -> __m256i {
    assert!(size_of_val(items) >= size_of::<__m256i>());
    // SAFETY: it has those bytes.
    unsafe { _mm256_loadu_si256(items.as_ptr().cast()) }
}
