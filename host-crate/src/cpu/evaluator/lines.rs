//! The steps between a block's elements and its lines, in the order that [`kernels::axis::lines`] fixes.

use std::slice;

use kernels::axis::lines::threads;
use kernels::ops::monoid::Monoid;
use kernels::simt::memory::GROUP;
use kernels::with_monoid;

use crate::cpu::vectorized;
use crate::program::Combiner;
use crate::{Dtype, Element};

/// Runs a step on so many lines of so many elements. Its operand and its result do not overlap.
pub(super) type LinesFn =
    unsafe fn(from: *mut u8, to: *mut u8, shape: [usize; 2], scratch: &mut Vec<u64>);

pub(super) fn reduce(combiner: Combiner) -> LinesFn {
    with_monoid!((combiner.kind, combiner.item), M => reduce_as::<M>)
}

pub(super) fn spread(dtype: Dtype) -> LinesFn {
    [spread_as::<u8>, spread_as::<u16>, spread_as::<u32>, spread_as::<u64>]
        [dtype.size().ilog2() as usize]
}

/// # Safety
/// `from` holds an item for each element, and `to` has room for a total for each line.
unsafe fn reduce_as<M: Monoid>(
    from: *mut u8,
    to: *mut u8,
    [lines, len]: [usize; 2],
    scratch: &mut Vec<u64>,
) {
    let width = GROUP * threads(len);
    scratch.resize(scratch.len().max(2 * lines * width), 0);
    // SAFETY: the caller's contract, and a word has room for a total, of which any bits are one.
    let (items, totals, scratch) = unsafe {
        let scratch =
            slice::from_raw_parts_mut(scratch.as_mut_ptr().cast::<M::Total>(), 2 * lines * width);
        (
            slice::from_raw_parts(from.cast::<M::Item>(), lines * len),
            slice::from_raw_parts_mut(to.cast(), lines),
            scratch,
        )
    };
    vectorized(
        #[inline(always)]
        || {
            let (mut lanes, mut merged) = scratch.split_at_mut(lines * width);
            lanes.fill(M::IDENTITY);
            // Lines that fill their lanes once are absorbed in one loop.
            let (len, lanes_at_once) =
                if len == width { (items.len(), items.len()) } else { (len, width) };
            for (lanes, line) in lanes.chunks_mut(lanes_at_once).zip(items.chunks(len)) {
                for row in line.chunks(lanes_at_once) {
                    lanes
                        .iter_mut()
                        .zip(row)
                        .for_each(|(lane, &item)| *lane = M::absorb(*lane, item));
                }
            }
            // No pair straddles two lines, so each level is one loop too.
            for level in 0..width.ilog2() {
                let pairs = lanes[..(lines * width) >> level].as_chunks().0;
                merged.iter_mut().zip(pairs).for_each(|(merged, &[a, b])| *merged = M::merge(a, b));
                std::mem::swap(&mut lanes, &mut merged);
            }
            totals.copy_from_slice(&lanes[..lines]);
        },
    );
}

/// # Safety
/// `from` holds a `T` for each line, and `to` has room for one for each element.
unsafe fn spread_as<T: Element>(
    from: *mut u8,
    to: *mut u8,
    [lines, len]: [usize; 2],
    _: &mut Vec<u64>,
) {
    // SAFETY: the caller's contract.
    let (values, elements) = unsafe {
        (
            slice::from_raw_parts(from.cast::<T>(), lines),
            slice::from_raw_parts_mut(to.cast(), lines * len),
        )
    };
    vectorized(
        #[inline(always)]
        || elements.chunks_mut(len).zip(values).for_each(|(line, &value)| line.fill(value)),
    );
}
