//! The sums of lines of floats, or of their products, with AVX2. They have the order of [`super::lines`], whose
//! loops the compiler gives twice the shuffles and stores that these have.

use std::arch::x86_64::*;
use std::slice;

use kernels::axis::lines::threads;
use kernels::simt::memory::GROUP;

use super::lines::{LinesFn, together};
use crate::Dtype;
use crate::cpu::{Aligned, has_vectors, has_wide_vectors};

/// The `f64`s in a vector.
const LANES: usize = 4;

/// What multiplies the first operand.
const NOTHING: u8 = 0;
const VALUE: u8 = 1;
const ROW: u8 = 2;

fn suits(len: usize) -> bool {
    has_vectors() && !has_wide_vectors() && GROUP * threads(len) >= 4 * LANES
}

/// The step that sums lines of `len` elements, if there is one here.
pub(super) fn find(dtype: Dtype, len: usize) -> Option<LinesFn> {
    match dtype {
        Dtype::F32 if suits(len) => Some(run::<f32, f32, NOTHING>),
        Dtype::F64 if suits(len) => Some(run::<f64, f64, NOTHING>),
        _ => None,
    }
}

pub(super) fn find_dot(dtype: Dtype, has_rows: bool, len: usize) -> Option<LinesFn> {
    suits(len).then_some(match (dtype, has_rows) {
        (Dtype::F32, false) => run::<f32, f32, VALUE>,
        (Dtype::F32, true) => run::<f32, f64, ROW>,
        (_, false) => run::<f64, f64, VALUE>,
        (_, true) => run::<f64, f64, ROW>,
    })
}

/// # Safety
/// The processor has AVX2. Each operand has a float for each element of the lines, but a row for just one line,
/// and `to` has room for an `f64` for each line.
#[target_feature(enable = "avx2")]
unsafe fn run<A, B, const FACTOR: u8>(
    [a, b]: [*mut u8; 2],
    to: *mut u8,
    [lines, len]: [usize; 2],
    scratch: &mut Aligned<u64>,
) {
    let (width, together) = (GROUP * threads(len), together(len));
    let fours = bytemuck::cast_slice_mut::<_, f64>(scratch.first(together * width / 4));
    // SAFETY: the caller's contract.
    unsafe {
        let totals = slice::from_raw_parts_mut(to.cast::<f64>(), lines);
        let mut line = Line::<A, B, FACTOR> { a: a.cast(), b: b.cast(), len };
        for totals in totals.chunks_mut(together) {
            let fours = &mut fours[..totals.len() * width / 4];
            for number in 0..totals.len() {
                let to = fours.as_mut_ptr().add(number * width / 4);
                if width == 4 * LANES {
                    line.absorb::<4>(to, width)
                } else {
                    line.absorb::<8>(to, width)
                }
                line.a = line.a.add(len);
                line.b = if FACTOR == VALUE { line.b.add(len) } else { line.b };
            }
            merge(fours, totals);
        }
    }
}

struct Line<A, B, const FACTOR: u8> {
    a: *const A,
    b: *const B,
    len: usize,
}

/// These need AVX2, and operands that have the line's elements.
impl<A, B, const FACTOR: u8> Line<A, B, FACTOR> {
    /// Has `width` lanes absorb it, so many vectors of them at a time, and stores the sum of each four.
    #[inline(always)]
    unsafe fn absorb<const VECTORS: usize>(&self, to: *mut f64, width: usize) {
        // SAFETY: the contract, and whole strips lie within the line.
        unsafe {
            for strip in 0..width / (VECTORS * LANES) {
                let (mut lanes, mut first) =
                    ([_mm256_setzero_pd(); VECTORS], strip * VECTORS * LANES);
                while first + VECTORS * LANES <= self.len {
                    for (number, lanes) in lanes.iter_mut().enumerate() {
                        *lanes = _mm256_add_pd(*lanes, self.terms::<false>(first + number * LANES));
                    }
                    first += width;
                }
                if first < self.len {
                    for (number, lanes) in lanes.iter_mut().enumerate() {
                        *lanes = _mm256_add_pd(*lanes, self.terms::<true>(first + number * LANES));
                    }
                }
                for (number, &lanes) in lanes.as_chunks().0.iter().enumerate() {
                    _mm256_storeu_pd(to.add(strip * VECTORS + number * LANES), add_fours(lanes));
                }
            }
        }
    }

    /// A vector of terms. If it `MAY_END` beyond the line, those there are zeros.
    #[inline(always)]
    unsafe fn terms<const MAY_END: bool>(&self, first: usize) -> __m256d {
        let left = self.len as i32 - first as i32;
        // SAFETY: the contract.
        unsafe {
            let a = load::<A, MAY_END>(self.a.wrapping_add(first), left);
            match FACTOR {
                NOTHING => a,
                _ => _mm256_mul_pd(a, load::<B, MAY_END>(self.b.wrapping_add(first), left)),
            }
        }
    }
}

/// # Safety
/// The processor has AVX2, and there is a vector of floats there. If it `MAY_END`, no more than `left` are read.
#[inline(always)]
unsafe fn load<T, const MAY_END: bool>(from: *const T, left: i32) -> __m256d {
    // SAFETY: the caller's contract.
    unsafe {
        let mask = _mm_cmpgt_epi32(_mm_set1_epi32(left), _mm_setr_epi32(0, 1, 2, 3));
        match (size_of::<T>(), MAY_END) {
            (4, false) => _mm256_cvtps_pd(_mm_loadu_ps(from.cast())),
            (4, true) => _mm256_cvtps_pd(_mm_maskload_ps(from.cast(), mask)),
            (_, false) => _mm256_loadu_pd(from.cast()),
            (_, true) => _mm256_maskload_pd(from.cast(), _mm256_cvtepi32_epi64(mask)),
        }
    }
}

/// Adds up each total's share of the lanes, pairwise. No group straddles two shares, so each level is one loop.
#[inline]
#[target_feature(enable = "avx2")]
fn merge(mut lanes: &mut [f64], totals: &mut [f64]) {
    while lanes.len() >= 4 * totals.len() {
        let (first, count) = (lanes.as_mut_ptr(), lanes.len() / 4);
        // SAFETY: each group lies within the lanes, and is read before its sum is stored, which is no later on.
        unsafe {
            for number in 0..count / LANES {
                let sums = add_fours(first.cast::<[__m256d; 4]>().add(number).read_unaligned());
                _mm256_storeu_pd(first.add(number * LANES), sums);
            }
            for number in count - count % LANES..count {
                let [a, b, c, d] = first.cast::<[f64; 4]>().add(number).read();
                first.add(number).write((a + b) + (c + d));
            }
        }
        lanes = &mut lanes[..count];
    }
    let are_pairs = lanes.len() > totals.len();
    for (at, total) in totals.iter_mut().enumerate() {
        *total = if are_pairs { lanes[2 * at] + lanes[2 * at + 1] } else { lanes[at] };
    }
}

/// The pairwise sum of each vector.
#[inline]
#[target_feature(enable = "avx2")]
fn add_fours([a, b, c, d]: [__m256d; 4]) -> __m256d {
    let (first, second) = (_mm256_hadd_pd(a, b), _mm256_hadd_pd(c, d));
    let crossed = _mm256_permute2f128_pd::<0x21>(first, second);
    _mm256_add_pd(crossed, _mm256_blend_pd::<0b1100>(first, second))
}
