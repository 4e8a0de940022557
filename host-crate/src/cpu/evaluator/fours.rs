//! Two levels of a pairwise reduction at once.

use std::array::from_fn;
#[cfg(target_arch = "x86_64")]
use std::mem::transmute_copy;

use kernels::ops::monoid::Monoid;

use crate::cpu::{has_vectors, has_wide_vectors};
use crate::{Dtype, Element};

/// Whether [`merge`] has shuffles of its own for this monoid. Those that the compiler finds for AVX2 take
/// twice as long.
#[inline(always)]
pub(super) fn is_quick<M: Monoid>() -> bool {
    // Of the monoids of floats, only sums start from zero.
    let is_sum = M::Total::DTYPE == Dtype::F64 && M::IDENTITY.to_word() == 0;
    is_sum && has_vectors() && !has_wide_vectors()
}

/// Merges each four neighbouring items. `item` is asked only for four times as many as there are totals.
#[inline(always)]
pub(super) fn merge<M: Monoid>(item: impl Fn(usize) -> M::Total, totals: &mut [M::Total]) {
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_mut))]
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    if is_quick::<M>() {
        for totals in totals.as_chunks_mut::<4>().0 {
            let items: [_; 16] = from_fn(
                #[inline(always)]
                |at| item(4 * done + at),
            );
            // SAFETY: the totals are `f64`s, and the processor has AVX2.
            *totals = unsafe { transmute_copy(&add_fours(transmute_copy(&items))) };
            done += 4;
        }
    }
    for (total, number) in totals[done..].iter_mut().zip(done..) {
        let [a, b, c, d] = from_fn(|at| item(4 * number + at));
        *total = M::merge(M::merge(a, b), M::merge(c, d));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
#[target_feature(enable = "avx2")]
fn add_fours([a, b, c, d]: [std::arch::x86_64::__m256d; 4]) -> std::arch::x86_64::__m256d {
    use std::arch::x86_64::*;
    let add_pairs = |a, b| _mm256_add_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
    let (first, second) = (add_pairs(a, b), add_pairs(c, d));
    let crossed = _mm256_permute2f128_pd::<0x21>(first, second);
    _mm256_add_pd(crossed, _mm256_blend_pd::<0b1100>(first, second))
}
