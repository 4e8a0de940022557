//! The steps between a block's elements and its lines, in the order that [`kernels::axis::lines`] fixes.

use std::array::from_fn;
use std::hint::{black_box, select_unpredictable};
use std::slice;

use kernels::axis::lines::threads;
use kernels::ops::cast;
use kernels::ops::monoid::{Monoid, MonoidKind, Sum};
use kernels::simt::memory::GROUP;
use kernels::with_monoid;

use super::gather;
use crate::cpu::{extreme, vectorized};
use crate::program::Combiner;
use crate::{Dtype, Element, with_dtype};

/// Runs a step on so many lines of so many elements. Its operands and its result do not overlap.
pub(super) type LinesFn =
    unsafe fn(from: [*mut u8; 2], to: *mut u8, shape: [usize; 2], scratch: &mut Vec<u64>);

/// From this length on, the extreme of each line is found on its own.
const LONG: usize = 128;

/// The step that finds the totals of lines of this length.
pub(super) fn reduce(combiner: Combiner, len: usize) -> LinesFn {
    match combiner.kind {
        MonoidKind::Least if len >= LONG => with_dtype!(combiner.item, T => extremes::<T, false>),
        MonoidKind::Greatest if len >= LONG => with_dtype!(combiner.item, T => extremes::<T, true>),
        kind => with_monoid!((kind, combiner.item), M => reduce_as::<M>),
    }
}

pub(super) fn spread(dtype: Dtype) -> LinesFn {
    [spread_as::<u8>, spread_as::<u16>, spread_as::<u32>, spread_as::<u64>]
        [dtype.size().ilog2() as usize]
}

/// # Safety
/// `from` holds an item for each element, and `to` has room for one for each line.
unsafe fn extremes<T: Element, const IS_GREATEST: bool>(
    [from, _]: [*mut u8; 2],
    to: *mut u8,
    [lines, len]: [usize; 2],
    _: &mut Vec<u64>,
) {
    vectorized(
        #[inline(always)]
        move || {
            for line in 0..lines {
                // SAFETY: the caller's contract.
                unsafe {
                    let items = slice::from_raw_parts(from.cast::<T>().add(line * len), len);
                    to.cast::<T>().add(line).write(extreme::<T, IS_GREATEST>(items));
                }
            }
        },
    );
}

/// # Safety
/// `from` holds an item for each element, and `to` has room for a total for each line.
unsafe fn reduce_as<M: Monoid>(
    [from, _]: [*mut u8; 2],
    to: *mut u8,
    shape: [usize; 2],
    scratch: &mut Vec<u64>,
) {
    // SAFETY: the caller's contract.
    unsafe { totals::<M>(move |at| cast(*from.cast::<M::Item>().add(at)), to, shape, scratch) }
}

/// The sums of the products of two operands.
///
/// # Safety
/// Each holds an `f64` for each element, and `to` has room for one for each line.
pub(super) unsafe fn dot(
    from: [*mut u8; 2],
    to: *mut u8,
    shape: [usize; 2],
    scratch: &mut Vec<u64>,
) {
    let [a, b] = from.map(<*mut u8>::cast::<f64>);
    // SAFETY: the caller's contract.
    unsafe { totals::<Sum<f64>>(move |at| *a.add(at) * *b.add(at), to, shape, scratch) }
}

/// `item` is asked only for elements of the lines, and gives each as a total.
///
/// # Safety
/// `to` has room for a total for each line.
#[inline(always)]
unsafe fn totals<M: Monoid>(
    item: impl Fn(usize) -> M::Total + Copy,
    to: *mut u8,
    [lines, len]: [usize; 2],
    scratch: &mut Vec<u64>,
) {
    let width = GROUP * threads(len);
    scratch.resize(scratch.len().max(2 * lines * width + 8), 0);
    // SAFETY: the caller's contract, and a word has room for a total, of which any bits are one.
    let (totals, scratch) = unsafe {
        let aligned = scratch.as_mut_ptr().add(scratch.as_ptr().align_offset(64).min(8));
        let scratch = slice::from_raw_parts_mut(aligned.cast::<M::Total>(), 2 * lines * width);
        (slice::from_raw_parts_mut(to.cast::<M::Total>(), lines), scratch)
    };
    vectorized(
        #[inline(always)]
        move || {
            let (mut lanes, mut merged) = scratch.split_at_mut(lines * width);
            let mut count = lines * width;
            if len == width {
                count /= 4;
                for (number, lane) in lanes[..count].iter_mut().enumerate() {
                    *lane = merge_four::<M>(from_fn(|at| item(4 * number + at)));
                }
            } else if len < width {
                pad::<M>(item, lanes, [len, width]);
            } else {
                for (line, lanes) in lanes.chunks_exact_mut(width).enumerate() {
                    absorb::<M>(move |at| item(line * len + at), lanes, len);
                }
            }
            // No group straddles two lines, so each level is one loop for all of them.
            while count >= 4 * lines {
                for (merged, &four) in merged.iter_mut().zip(lanes[..count].as_chunks().0) {
                    *merged = merge_four::<M>(four);
                }
                (lanes, merged, count) = (merged, lanes, count / 4);
            }
            // Every lane starts from the identity, which matters only to a sum of negative zeros.
            if count == lines {
                for (total, &lane) in totals.iter_mut().zip(&*lanes) {
                    *total = M::merge(M::IDENTITY, lane);
                }
            } else {
                for (total, &[a, b]) in totals.iter_mut().zip(lanes.as_chunks().0) {
                    *total = M::merge(M::IDENTITY, M::merge(a, b));
                }
            }
        },
    );
}

#[inline(always)]
fn merge_four<M: Monoid>([a, b, c, d]: [M::Total; 4]) -> M::Total {
    M::merge(M::merge(a, b), M::merge(c, d))
}

/// Gives each item of lines that are shorter than their lanes its own, and the identity to the rest.
#[inline(always)]
fn pad<M: Monoid>(
    item: impl Fn(usize) -> M::Total,
    lanes: &mut [M::Total],
    [len, width]: [usize; 2],
) {
    const STRIP: usize = 8;
    let items = lanes.len() / width * len;
    for (line, lanes) in lanes.chunks_exact_mut(width).enumerate() {
        let start = line * len;
        if start + width > items {
            lanes.fill(M::IDENTITY);
            (0..len).for_each(|at| lanes[at] = item(start + at));
            continue;
        }
        // It reads on into the next line, so as to read whole vectors.
        for (number, strip) in lanes.as_chunks_mut::<STRIP>().0.iter_mut().enumerate() {
            black_box(());
            let (first, left) = (start + number * STRIP, len as i32 - (number * STRIP) as i32);
            *strip = from_fn(
                #[inline(always)]
                |at| select_unpredictable((at as i32) < left, item(first + at), M::IDENTITY),
            );
        }
    }
}

/// Has the lanes absorb a line that is longer than they are, a strip of them at a time in registers.
#[inline(always)]
fn absorb<M: Monoid>(item: impl Fn(usize) -> M::Total, lanes: &mut [M::Total], len: usize) {
    const STRIP: usize = 32;
    let (width, whole) = (lanes.len(), len - len % STRIP);
    for (number, strip) in lanes.as_chunks_mut::<STRIP>().0.iter_mut().enumerate() {
        let mut totals = [M::IDENTITY; STRIP];
        let mut first = number * STRIP;
        while first < whole {
            for (at, total) in totals.iter_mut().enumerate() {
                *total = M::merge(*total, item(first + at));
            }
            first += width;
        }
        *strip = totals;
    }
    for (lane, at) in lanes[whole % width..].iter_mut().zip(whole..len) {
        *lane = M::merge(*lane, item(at));
    }
}

/// # Safety
/// `from` holds a `T` for each line, and `to` is a buffer.
unsafe fn spread_as<T: Element>(
    [from, _]: [*mut u8; 2],
    to: *mut u8,
    shape: [usize; 2],
    _: &mut Vec<u64>,
) {
    vectorized(
        #[inline(always)]
        // SAFETY: the caller's contract.
        move || unsafe { gather::spread::<T>(from.cast(), to.cast(), shape) },
    );
}
