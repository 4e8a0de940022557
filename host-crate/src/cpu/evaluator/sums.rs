//! The sums of lines of floats, or of their products, with AVX2 or AVX-512. They have the order of
//! [`super::lines`], whose loops the compiler gives twice the shuffles and stores that these have.

use std::arch::x86_64::*;
use std::slice;

use kernels::axis::lines::threads;
use kernels::simt::memory::GROUP;

use super::AHEAD;
use super::lines::{LinesFn, together};
use crate::Dtype;
use crate::cpu::{Aligned, has_vectors, has_wide_vectors, vectorized};
use crate::memory::host::{self, Cache};

/// What multiplies the first operand.
const NOTHING: u8 = 0;
const VALUE: u8 = 1;
const ROW: u8 = 2;

/// The step that sums lines of `len` elements, if there is one here.
pub(super) fn find(dtype: Dtype, len: usize) -> Option<LinesFn> {
    match dtype {
        Dtype::F32 => widest::<f32, f32, NOTHING>(len),
        Dtype::F64 => widest::<f64, f64, NOTHING>(len),
        _ => None,
    }
}

pub(super) fn find_dot(dtype: Dtype, has_rows: bool, len: usize) -> Option<LinesFn> {
    match (dtype, has_rows) {
        (Dtype::F32, false) => widest::<f32, f32, VALUE>(len),
        (Dtype::F32, true) => widest::<f32, f64, ROW>(len),
        (_, false) => widest::<f64, f64, VALUE>(len),
        (_, true) => widest::<f64, f64, ROW>(len),
    }
}

/// The step with the widest vectors of which a line's lanes fill four.
fn widest<A, B, const FACTOR: u8>(len: usize) -> Option<LinesFn> {
    match GROUP * threads(len) / 4 {
        __m512d::LANES.. if has_wide_vectors() => Some(run::<__m512d, A, B, FACTOR>),
        __m256d::LANES.. if has_vectors() => Some(run::<__m256d, A, B, FACTOR>),
        _ => None,
    }
}

/// # Safety
/// The processor has these vectors. Each operand has a float for each element of the lines, but a row for just one
/// line, and `to` has room for an `f64` for each line.
unsafe fn run<V: Vector, A, B, const FACTOR: u8>(
    [a, b]: [*mut u8; 2],
    to: *mut u8,
    [lines, len]: [usize; 2],
    scratch: &mut Aligned<u64>,
) {
    let (width, together) = (GROUP * threads(len), together(len));
    let fours = bytemuck::cast_slice_mut::<_, f64>(scratch.first(together * width / 4));
    // A line is read in strips, an order that the processor's own prefetcher does not follow.
    let ahead = len * AHEAD.div_ceil(len);
    let mut line = Line::<A, B, FACTOR> { a: a.cast(), b: b.cast(), len, ahead };
    vectorized(
        #[inline(always)]
        // SAFETY: the caller's contract.
        move || unsafe {
            for totals in slice::from_raw_parts_mut(to.cast::<f64>(), lines).chunks_mut(together) {
                let fours = &mut fours[..totals.len() * width / 4];
                for number in 0..totals.len() {
                    let to = fours.as_mut_ptr().add(number * width / 4);
                    if width == 4 * V::LANES {
                        line.absorb::<V, 4>(to, width)
                    } else {
                        line.absorb::<V, 8>(to, width)
                    }
                    line.a = line.a.add(len);
                    line.b = if FACTOR == VALUE { line.b.add(len) } else { line.b };
                }
                merge::<V>(fours, totals);
            }
        },
    );
}

struct Line<A, B, const FACTOR: u8> {
    a: *const A,
    b: *const B,
    len: usize,
    /// How many elements later the line comes that is fetched while this one is read.
    ahead: usize,
}

/// These need a processor that has the vectors, and operands that have the line's elements.
impl<A, B, const FACTOR: u8> Line<A, B, FACTOR> {
    /// Has `width` lanes absorb it, so many vectors of them at a time, and stores the sum of each four.
    #[inline(always)]
    unsafe fn absorb<V: Vector, const VECTORS: usize>(&self, to: *mut f64, width: usize) {
        let strip = VECTORS * V::LANES;
        // SAFETY: the contract, and whole strips lie within the line.
        unsafe {
            for start in (0..width).step_by(strip) {
                let (mut lanes, mut first) = ([V::zero(); VECTORS], start);
                while first + strip <= self.len {
                    self.fetch(first + self.ahead, strip);
                    for (number, lanes) in lanes.iter_mut().enumerate() {
                        *lanes = lanes.add(self.terms::<V, false>(first + number * V::LANES));
                    }
                    first += width;
                }
                if first < self.len {
                    self.fetch(first + self.ahead, strip);
                    for (number, lanes) in lanes.iter_mut().enumerate() {
                        *lanes = lanes.add(self.terms::<V, true>(first + number * V::LANES));
                    }
                }
                for (number, &lanes) in lanes.as_chunks().0.iter().enumerate() {
                    to.add(start / 4).cast::<V>().add(number).write_unaligned(V::add_fours(lanes));
                }
            }
        }
    }

    /// Asks for so many elements of the operands that change from line to line.
    #[inline(always)]
    fn fetch(&self, first: usize, count: usize) {
        host::prefetch(Cache::Second, self.a.wrapping_add(first).cast(), count * size_of::<A>());
        if FACTOR == VALUE {
            host::prefetch(
                Cache::Second,
                self.b.wrapping_add(first).cast(),
                count * size_of::<B>(),
            );
        }
    }

    /// A vector of terms. If it `MAY_END` beyond the line, those there are zeros.
    #[inline(always)]
    unsafe fn terms<V: Vector, const MAY_END: bool>(&self, first: usize) -> V {
        let left = self.len as i32 - first as i32;
        // SAFETY: the contract.
        unsafe {
            let a = V::load::<A, MAY_END>(self.a.wrapping_add(first), left);
            match FACTOR {
                NOTHING => a,
                _ => a.mul(V::load::<B, MAY_END>(self.b.wrapping_add(first), left)),
            }
        }
    }
}

/// Adds up each total's share of the lanes, pairwise. No group straddles two shares, so each level is one loop.
///
/// # Safety
/// The processor has these vectors.
#[inline(always)]
unsafe fn merge<V: Vector>(mut lanes: &mut [f64], totals: &mut [f64]) {
    while lanes.len() >= 4 * totals.len() {
        let (first, count) = (lanes.as_mut_ptr(), lanes.len() / 4);
        // SAFETY: each group lies within the lanes, and is read before its sum is stored, which is no later on.
        unsafe {
            for number in 0..count / V::LANES {
                let sums = V::add_fours(first.cast::<[V; 4]>().add(number).read_unaligned());
                first.cast::<V>().add(number).write_unaligned(sums);
            }
            for number in count - count % V::LANES..count {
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

/// A vector of `f64`s. Each function needs a processor that has such.
trait Vector: Copy {
    const LANES: usize = size_of::<Self>() / size_of::<f64>();

    unsafe fn zero() -> Self;
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;

    /// The floats there, which must exist. If they `MAY_END`, no more than `left` are read, and the rest are zeros.
    unsafe fn load<T, const MAY_END: bool>(from: *const T, left: i32) -> Self;

    /// The pairwise sum of each four neighbouring lanes.
    unsafe fn add_fours(vectors: [Self; 4]) -> Self;
}

#[expect(unsafe_op_in_unsafe_fn, reason = "each function has the contract of its instructions")]
impl Vector for __m256d {
    #[inline(always)]
    unsafe fn zero() -> Self {
        _mm256_setzero_pd()
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        _mm256_add_pd(self, other)
    }

    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        _mm256_mul_pd(self, other)
    }

    #[inline(always)]
    unsafe fn load<T, const MAY_END: bool>(from: *const T, left: i32) -> Self {
        let mask = _mm_cmpgt_epi32(_mm_set1_epi32(left), _mm_setr_epi32(0, 1, 2, 3));
        match (size_of::<T>(), MAY_END) {
            (4, false) => _mm256_cvtps_pd(_mm_loadu_ps(from.cast())),
            (4, true) => _mm256_cvtps_pd(_mm_maskload_ps(from.cast(), mask)),
            (_, false) => _mm256_loadu_pd(from.cast()),
            (_, true) => _mm256_maskload_pd(from.cast(), _mm256_cvtepi32_epi64(mask)),
        }
    }

    #[inline(always)]
    unsafe fn add_fours([a, b, c, d]: [Self; 4]) -> Self {
        let (first, second) = (_mm256_hadd_pd(a, b), _mm256_hadd_pd(c, d));
        let crossed = _mm256_permute2f128_pd::<0x21>(first, second);
        crossed.add(_mm256_blend_pd::<0b1100>(first, second))
    }
}

#[expect(unsafe_op_in_unsafe_fn, reason = "each function has the contract of its instructions")]
impl Vector for __m512d {
    #[inline(always)]
    unsafe fn zero() -> Self {
        _mm512_setzero_pd()
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        _mm512_add_pd(self, other)
    }

    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        _mm512_mul_pd(self, other)
    }

    #[inline(always)]
    unsafe fn load<T, const MAY_END: bool>(from: *const T, left: i32) -> Self {
        let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
        let mask = _mm256_cmpgt_epi32_mask(_mm256_set1_epi32(left), lanes);
        match (size_of::<T>(), MAY_END) {
            (4, false) => _mm512_cvtps_pd(_mm256_loadu_ps(from.cast())),
            (4, true) => _mm512_cvtps_pd(_mm256_maskz_loadu_ps(mask, from.cast())),
            (_, false) => _mm512_loadu_pd(from.cast()),
            (_, true) => _mm512_maskz_loadu_pd(mask, from.cast()),
        }
    }

    #[inline(always)]
    unsafe fn add_fours([a, b, c, d]: [Self; 4]) -> Self {
        #[inline(always)]
        unsafe fn add_pairs(a: __m512d, b: __m512d) -> __m512d {
            let even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
            let odd = _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15);
            _mm512_permutex2var_pd(a, even, b).add(_mm512_permutex2var_pd(a, odd, b))
        }
        add_pairs(add_pairs(a, b), add_pairs(c, d))
    }
}
