//! The dot product of two vectors of floats, in the order of [`kernels::ops::fold`].

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kernels::block::merge_pairwise;
use kernels::ops::cast;
use kernels::ops::fold::{LANES, TILE};

use super::reducing::{as_slice, share};
use crate::cpu::{unrolled, vectorized};
use crate::memory::window::Window;
use crate::{Dtype, Element};

/// `None` unless both have as many floats of one type, side by side.
pub fn dot(a: &Window<'_>, b: &Window<'_>) -> Option<f64> {
    match a.dtype {
        _ if a.len() != b.len() => None,
        Dtype::F32 => Some(of_slices::<f32>(as_slice(a)?, as_slice(b)?)),
        _ => Some(of_slices::<f64>(as_slice(a)?, as_slice(b)?)),
    }
}

fn of_slices<T: Element>(a: &[T], b: &[T]) -> f64 {
    let sums: Vec<_> = a.chunks(TILE).map(|_| AtomicU64::new(0)).collect();
    share(sums.len(), 2 * size_of::<[T; TILE]>(), |tiles| {
        let all = a.chunks(TILE).zip(b.chunks(TILE)).zip(&sums);
        for ((a, b), sum) in all.skip(tiles.start).take(tiles.len()) {
            sum.store(of_tile(a, b).to_bits(), Relaxed);
        }
    });
    let mut sums: Vec<_> = sums.into_iter().map(|sum| f64::from_bits(sum.into_inner())).collect();
    while sums.len() > 1 {
        sums = sums.chunks(2).map(|pair| pair.iter().sum()).collect();
    }
    sums.pop().unwrap_or(0.0)
}

fn of_tile<T: Element>(a: &[T], b: &[T]) -> f64 {
    vectorized(
        #[inline(always)]
        move || {
            #[repr(align(64))]
            struct Lanes([f64; LANES]);
            let Lanes(lanes) = &mut Lanes([0.0; LANES]);
            let ((a_rows, a_rest), (b_rows, b_rest)) =
                (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
            for (a, b) in a_rows.iter().zip(b_rows) {
                absorb(lanes, a, b);
            }
            absorb(lanes, a_rest, b_rest);
            let fours: [f64; LANES / 4] = unrolled(
                #[inline(always)]
                |at| (lanes[4 * at] + lanes[4 * at + 1]) + (lanes[4 * at + 2] + lanes[4 * at + 3]),
            );
            merge_pairwise(fours, |a, b| a + b)
        },
    )
}

#[inline(always)]
fn absorb<T: Element>(lanes: &mut [f64], a: &[T], b: &[T]) {
    for ((lane, &a), &b) in lanes.iter_mut().zip(a).zip(b) {
        *lane += cast::<T, f64>(a) * cast::<T, f64>(b);
    }
}
