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

const fn lanes<T>() -> usize {
    size_of::<__m256>() / size_of::<T>()
}

/// The least or greatest of some floats, or a NaN. A zero may have either sign.
///
/// # Safety
/// This [`suits`] them.
#[inline(always)]
pub unsafe fn extreme<T: Element, const IS_GREATEST: bool>(items: &[T]) -> T {
    // SAFETY: the caller's contract, and each vector lies within the items.
    unsafe {
        // The picks give their second operand if either is NaN. So a total stays NaN once all its bits are set.
        macro_rules! pick {
            ($a:expr, $b:expr) => {
                match IS_GREATEST {
                    true => on_floats!(_mm256_max_ps, _mm256_max_pd, $a, $b),
                    false => on_floats!(_mm256_min_ps, _mm256_min_pd, $a, $b),
                }
            };
        }
        macro_rules! merge {
            ($a:expr, $b:expr $(, $total:expr)?) => {{
                let (a, b) = ($a, $b);
                let best = pick!(a, b);
                $(let best = pick!(best, $total);)?
                let nans = on_floats!(_mm256_cmp_ps::<_CMP_UNORD_Q>, _mm256_cmp_pd::<_CMP_UNORD_Q>, a, b);
                _mm256_or_ps(best, nans)
            }};
        }
        let (first, lanes) = (items.as_ptr(), lanes::<T>());
        let (mut total, mut done) = (_mm256_loadu_ps(first.add(items.len() - lanes).cast()), 0);
        if items.len() >= 16 * lanes {
            let mut totals = [total; 4];
            while done + 8 * lanes <= items.len() {
                for total in &mut totals {
                    let [a, b] = first.add(done).cast::<[__m256; 2]>().read_unaligned();
                    (*total, done) = (merge!(a, b, *total), done + 2 * lanes);
                }
            }
            total = merge!(merge!(totals[0], totals[1]), merge!(totals[2], totals[3]));
        }
        while done + 2 * lanes <= items.len() {
            let [a, b] = first.add(done).cast::<[__m256; 2]>().read_unaligned();
            (total, done) = (merge!(a, b, total), done + 2 * lanes);
        }
        if done + lanes < items.len() {
            total = merge!(total, _mm256_loadu_ps(first.add(done).cast()));
        }
        total = merge!(total, _mm256_permute2f128_ps::<1>(total, total));
        total = merge!(total, _mm256_permute_ps::<0b01_00_11_10>(total));
        if size_of::<T>() == 4 {
            total = merge!(total, _mm256_movehdup_ps(total));
        }
        T::from_word(_mm256_cvtsd_f64(_mm256_castps_pd(total)).to_bits())
    }
}

/// The index of the first item whose bits within `mask` are `wanted`.
///
/// # Safety
/// This [`suits`] the items.
#[inline(always)]
pub unsafe fn position<T: Element>(items: &[T], wanted: u64, mask: u64) -> Option<usize> {
    // A glance takes as many as a word has bits for, so a short line has no branch to mispredict.
    let (most, mut first) = (64 / bits_each::<T>(), 0);
    // SAFETY: the caller's contract, and each part fills a vector.
    unsafe {
        let sought = [splat::<T>(wanted), splat::<T>(mask)];
        while first + most <= items.len() {
            if let Some(found) = glance(&items[first..][..most], sought) {
                return Some(first + found);
            }
            first += most;
        }
        let first = first.min(items.len() - lanes::<T>());
        Some(first + glance(&items[first..], sought)?)
    }
}

/// How many bits a comparison leaves for an item.
const fn bits_each<T>() -> usize {
    if size_of::<T>() == 2 { 2 } else { 1 }
}

#[inline(always)]
unsafe fn glance<T: Element>(items: &[T], sought: [__m256i; 2]) -> Option<usize> {
    let last = items.len() - lanes::<T>();
    // SAFETY: the contract of `position`.
    unsafe {
        let mut bits = matches(items, last, sought);
        for vector in 0..last.div_ceil(lanes::<T>()) {
            bits |= matches(items, vector * lanes::<T>(), sought);
        }
        (bits != 0).then_some(bits.trailing_zeros() as usize / bits_each::<T>())
    }
}

/// The bits of a glance for the vector that starts at `first`.
#[inline(always)]
unsafe fn matches<T: Element>(items: &[T], first: usize, [wanted, mask]: [__m256i; 2]) -> u64 {
    // SAFETY: the contract of `position`, and the vector lies within the items.
    let bits = unsafe {
        let items = _mm256_and_si256(_mm256_loadu_si256(items.as_ptr().add(first).cast()), mask);
        match size_of::<T>() {
            1 => _mm256_movemask_epi8(_mm256_cmpeq_epi8(items, wanted)),
            2 => _mm256_movemask_epi8(_mm256_cmpeq_epi16(items, wanted)),
            4 => _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(items, wanted))),
            _ => _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(items, wanted))),
        }
    };
    u64::from(bits as u32) << (first * bits_each::<T>())
}

#[inline(always)]
unsafe fn splat<T>(word: u64) -> __m256i {
    // SAFETY: the contract of `position`.
    unsafe {
        match size_of::<T>() {
            1 => _mm256_set1_epi8(word as i8),
            2 => _mm256_set1_epi16(word as i16),
            4 => _mm256_set1_epi32(word as i32),
            _ => _mm256_set1_epi64x(word as i64),
        }
    }
}
