//! The steps between a block's elements and its lines, in the order that [`kernels::axis::lines`] fixes.

use std::array::from_fn;
use std::hint::{black_box, select_unpredictable};
use std::slice;

use kernels::axis::lines::threads;
use kernels::ops::cast;
use kernels::ops::monoid::{Monoid, MonoidKind, Sum};
use kernels::simt::memory::GROUP;
use kernels::with_monoid;

use super::{BLOCK, gather, views};
use crate::cpu::extremes::first_extreme;
use crate::cpu::{Aligned, convert, extreme, vectorized};
use crate::memory::host::LINE;
use crate::program::{Combiner, Pass};
use crate::{Dtype, Element, with_dtype};

/// Runs a step on so many lines of so many elements. Its operands and its result do not overlap.
pub type LinesFn =
    unsafe fn(from: [*mut u8; 2], to: *mut u8, shape: [usize; 2], scratch: &mut Aligned<u64>);

/// The step that finds the totals of lines of this length.
pub fn reduce(combiner: Combiner, _len: usize) -> LinesFn {
    #[cfg(target_arch = "x86_64")]
    if let (MonoidKind::Sum, Some(run)) = (combiner.kind, super::sums::find(combiner.item, _len)) {
        return run;
    }
    with_monoid!((combiner.kind, combiner.item), M => reduce_as::<M>)
}

/// The step that finds each line's extreme, as an item of its monoid, or the `i32` index of the first such.
pub fn find_extreme(dtype: Dtype, is_greatest: bool, gives_place: bool) -> LinesFn {
    with_dtype!(dtype, T => match (is_greatest, gives_place) {
        (false, false) => extremes::<T, false, false>,
        (false, true) => extremes::<T, false, true>,
        (true, false) => extremes::<T, true, false>,
        (true, true) => extremes::<T, true, true>,
    })
}

/// The step that sums the products of floats with others of their type, or with [`rows`].
pub fn find_dot(dtype: Dtype, has_rows: bool, _len: usize) -> LinesFn {
    #[cfg(target_arch = "x86_64")]
    if let Some(run) = super::sums::find_dot(dtype, has_rows, _len) {
        return run;
    }
    match (dtype, has_rows) {
        (Dtype::F32, false) => dots::<f32, f32, false>,
        (Dtype::F32, true) => dots::<f32, f64, true>,
        (_, false) => dots::<f64, f64, false>,
        (_, true) => dots::<f64, f64, true>,
    }
}

/// How many lines of this length are reduced together.
pub(super) fn together(len: usize) -> usize {
    (BLOCK / len).max(1)
}

/// The first lines of a view that are all alike, in `f64`: as many as are reduced together. Its array is on the
/// host.
pub(super) fn rows(pass: &Pass<'_>, view: u16, line: usize) -> Aligned<f64> {
    let (source, mapping) =
        (pass.program.views[usize::from(view)].source, &pass.mappings[usize::from(view)]);
    let mut copy = Vec::<u64>::with_capacity(line + LINE / 8);
    // SAFETY: the copy has room for a line and a cache line more, and any bits are a float.
    unsafe {
        let row = views::read(pass, (source, mapping), 0..line, copy.as_mut_ptr().cast());
        rows_from(row, source.dtype().size(), line)
    }
}

/// # Safety
/// The row has `len` floats of this size.
pub unsafe fn rows_from(row: *const u8, size: usize, len: usize) -> Aligned<f64> {
    let mut rows = Aligned::default();
    let all = rows.first(together(len) * len);
    // SAFETY: the caller's contract.
    unsafe {
        match size {
            4 => convert(slice::from_raw_parts(row.cast::<f32>(), len), all, f64::from),
            _ => all[..len].copy_from_slice(slice::from_raw_parts(row.cast(), len)),
        }
    }
    gather::repeat(all, len);
    rows
}

pub(super) fn spread(dtype: Dtype) -> LinesFn {
    [spread_as::<u8>, spread_as::<u16>, spread_as::<u32>, spread_as::<u64>]
        [dtype.size().ilog2() as usize]
}

/// # Safety
/// `from` holds a `T` for each element, and `to` has room for a result for each line.
unsafe fn extremes<T: Element, const IS_GREATEST: bool, const GIVES_PLACE: bool>(
    [from, _]: [*mut u8; 2],
    to: *mut u8,
    [lines, len]: [usize; 2],
    _: &mut Aligned<u64>,
) {
    vectorized(
        #[inline(always)]
        move || {
            for line in 0..lines {
                // SAFETY: the caller's contract.
                unsafe {
                    let items = slice::from_raw_parts(from.cast::<T>().add(line * len), len);
                    if GIVES_PLACE {
                        let place = first_extreme::<T, IS_GREATEST>(items);
                        to.cast::<i32>().add(line).write(place as i32);
                        continue;
                    }
                    let found = extreme::<T, IS_GREATEST>(items);
                    match const { MonoidKind::Least.item(T::DTYPE) } {
                        Dtype::I32 => to.cast::<i32>().add(line).write(cast(found)),
                        Dtype::I64 => to.cast::<i64>().add(line).write(cast(found)),
                        _ => to.cast::<T>().add(line).write(found),
                    }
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
    scratch: &mut Aligned<u64>,
) {
    let from = from.cast::<M::Item>();
    // SAFETY: the caller's contract.
    unsafe { totals::<M>(move |first, at| cast(*from.add(first + at)), to, shape, scratch) }
}

/// The sums of the products of two operands.
///
/// # Safety
/// Each has an element for each of the lines', but the second has only the [`rows`] if it `IS_ROW`. `to` has
/// room for an `f64` for each line.
unsafe fn dots<A: Element, B: Element, const IS_ROW: bool>(
    [a, b]: [*mut u8; 2],
    to: *mut u8,
    shape: [usize; 2],
    scratch: &mut Aligned<u64>,
) {
    let (a, b) = (a.cast::<A>(), b.cast::<B>());
    // SAFETY: the caller's contract.
    unsafe {
        let product = move |first: usize, at: usize| {
            let b = *b.add(if IS_ROW { at } else { first + at });
            cast::<A, f64>(*a.add(first + at)) * cast::<B, f64>(b)
        };
        totals::<Sum<f64>>(product, to, shape, scratch)
    }
}

/// `item` gives an element as a total. It gets the index of the first of the lines that are reduced
/// [`together`], and the element's index from there.
///
/// # Safety
/// `to` has room for a total for each line.
#[inline(always)]
unsafe fn totals<M: Monoid>(
    item: impl Fn(usize, usize) -> M::Total + Copy,
    to: *mut u8,
    [lines, len]: [usize; 2],
    scratch: &mut Aligned<u64>,
) {
    let (width, together) = (GROUP * threads(len), together(len));
    let scratch = scratch.first(2 * together * width);
    // SAFETY: the caller's contract, and a word has room for a total, of which any bits are one.
    let (totals, scratch) = unsafe {
        let scratch = slice::from_raw_parts_mut(scratch.as_mut_ptr().cast(), scratch.len());
        (slice::from_raw_parts_mut(to.cast::<M::Total>(), lines), scratch)
    };
    vectorized(
        #[inline(always)]
        move || {
            for (number, totals) in totals.chunks_mut(together).enumerate() {
                let first = number * together * len;
                reduce_together::<M>(move |at| item(first, at), totals, [len, width], scratch);
            }
        },
    );
}

/// Each line has `len` items, and `width` lanes.
#[inline(always)]
fn reduce_together<M: Monoid>(
    item: impl Fn(usize) -> M::Total + Copy,
    totals: &mut [M::Total],
    [len, width]: [usize; 2],
    scratch: &mut [M::Total],
) {
    let lines = totals.len();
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
    _: &mut Aligned<u64>,
) {
    vectorized(
        #[inline(always)]
        // SAFETY: the caller's contract.
        move || unsafe { gather::spread::<T>(from.cast(), to.cast(), shape) },
    );
}
