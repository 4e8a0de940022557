//! The steps between a block's elements and its lines, in the order that [`kernels::axis::lines`] fixes.

use std::array::from_fn;
use std::hint::{black_box, select_unpredictable};
use std::ops::Range;
use std::slice;

use kernels::axis::lines::threads;
use kernels::ops::cast;
use kernels::ops::monoid::{Monoid, MonoidKind, Sum};
use kernels::simt::memory::GROUP;
use kernels::with_monoid;

use super::{BLOCK, fours, gather, views};
use crate::cpu::extremes::first_extreme;
use crate::cpu::steps::{Dot, Extreme, Factor};
use crate::cpu::{Aligned, extreme, vectorized};
use crate::memory::host::LINE;
use crate::program::{Combiner, Pass};
use crate::{Dtype, Element, with_dtype};

/// Runs a step on so many lines of so many elements. Its operands and its result do not overlap.
pub(super) type LinesFn =
    unsafe fn(from: [*mut u8; 2], to: *mut u8, shape: [usize; 2], scratch: &mut Aligned<u64>);

/// Lanes that fit in the registers.
const STRIP: usize = 32;

/// The step that finds the totals of lines.
pub(super) fn reduce(combiner: Combiner) -> LinesFn {
    with_monoid!((combiner.kind, combiner.item), M => reduce_as::<M>)
}

pub(super) fn find_extreme(&Extreme { dtype, is_greatest, gives_place, .. }: &Extreme) -> LinesFn {
    with_dtype!(dtype, T => match (is_greatest, gives_place) {
        (false, false) => extremes::<T, false, false>,
        (false, true) => extremes::<T, false, true>,
        (true, false) => extremes::<T, true, false>,
        (true, true) => extremes::<T, true, true>,
    })
}

pub(super) fn find_dot(dot: &Dot) -> LinesFn {
    match (dot.dtype, dot.right) {
        (Dtype::F32, Factor::Value(_)) => dots::<f32, f32, false>,
        (Dtype::F32, Factor::Row(_)) => dots::<f32, f64, true>,
        (_, Factor::Value(_)) => dots::<f64, f64, false>,
        (_, Factor::Row(_)) => dots::<f64, f64, true>,
    }
}

/// How many lines of this length are reduced together.
pub(super) fn together(len: usize) -> usize {
    (BLOCK / len).max(1)
}

/// The first lines of a [`Factor::Row`] in `f64`, as many as are reduced together. Its array is on the host.
pub(super) fn rows(pass: &Pass<'_>, view: u16, line: usize) -> Aligned<f64> {
    let (source, mapping) =
        (pass.program.views[usize::from(view)].source, &pass.mappings[usize::from(view)]);
    let (mut copy, mut rows) = (Vec::<u64>::with_capacity(line + LINE / 8), Aligned::default());
    let all = rows.first(together(line) * line);
    // SAFETY: the copy has room for a line and a cache line more, and any bits are a float.
    unsafe {
        let row = views::read(pass, (source, mapping), 0..line, copy.as_mut_ptr().cast());
        match source.dtype().size() {
            4 => (0..line).for_each(|at| all[at] = cast(*row.cast::<f32>().add(at))),
            _ => all[..line].copy_from_slice(slice::from_raw_parts(row.cast(), line)),
        }
    }
    gather::repeat(all, line);
    rows
}

pub(super) fn spread(dtype: Dtype) -> LinesFn {
    [spread_as::<u8>, spread_as::<u16>, spread_as::<u32>, spread_as::<u64>]
        [dtype.size().ilog2() as usize]
}

/// # Safety
/// `from` holds a `T` for each element, and `to` has room for a result of an [`Extreme`] for each line.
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
        fours::merge::<M>(item, &mut lanes[..count]);
    } else if len < width {
        pad::<M>(item, lanes, [len, width]);
    } else if fours::is_quick::<M>() {
        count /= 4;
        for (line, merged) in lanes[..count].chunks_exact_mut(width / 4).enumerate() {
            absorb_and_merge::<M>(move |at| item(line * len + at), merged, len);
        }
    } else {
        for (line, lanes) in lanes.chunks_exact_mut(width).enumerate() {
            absorb::<M>(move |at| item(line * len + at), lanes, len);
        }
    }
    // No group straddles two lines, so each level is one loop for all of them.
    while count >= 4 * lines {
        let from = lanes[..count].as_ptr();
        // SAFETY: it is asked only for those lanes.
        fours::merge::<M>(move |at| unsafe { *from.add(at) }, &mut merged[..count / 4]);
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

/// Gives each item of lines that are shorter than their lanes its own, and the identity to the rest.
#[inline(always)]
fn pad<M: Monoid>(
    item: impl Fn(usize) -> M::Total,
    lanes: &mut [M::Total],
    [len, width]: [usize; 2],
) {
    const VECTOR: usize = 8;
    let items = lanes.len() / width * len;
    for (line, lanes) in lanes.chunks_exact_mut(width).enumerate() {
        let start = line * len;
        if start + width > items {
            lanes.fill(M::IDENTITY);
            (0..len).for_each(|at| lanes[at] = item(start + at));
            continue;
        }
        // It reads on into the next line, so as to read whole vectors.
        for (number, strip) in lanes.as_chunks_mut::<VECTOR>().0.iter_mut().enumerate() {
            black_box(());
            let (first, left) = (start + number * VECTOR, len as i32 - (number * VECTOR) as i32);
            *strip = from_fn(
                #[inline(always)]
                |at| select_unpredictable((at as i32) < left, item(first + at), M::IDENTITY),
            );
        }
    }
}

/// Has the lanes absorb a line that is longer than they are.
#[inline(always)]
fn absorb<M: Monoid>(item: impl Fn(usize) -> M::Total + Copy, lanes: &mut [M::Total], len: usize) {
    let (width, whole) = (lanes.len(), len - len % STRIP);
    for (number, lanes) in lanes.as_chunks_mut().0.iter_mut().enumerate() {
        *lanes = strip::<M>(item, number * STRIP..whole, width);
    }
    for (lane, at) in lanes[whole % width..].iter_mut().zip(whole..len) {
        *lane = M::merge(*lane, item(at));
    }
}

/// The same, with each four lanes merged before they leave the registers.
#[inline(always)]
fn absorb_and_merge<M: Monoid>(
    item: impl Fn(usize) -> M::Total + Copy,
    merged: &mut [M::Total],
    len: usize,
) {
    let (width, whole) = (4 * merged.len(), len - len % STRIP);
    for (number, merged) in merged.as_chunks_mut::<{ STRIP / 4 }>().0.iter_mut().enumerate() {
        let lanes = strip::<M>(item, number * STRIP..whole, width);
        if whole < len && number * STRIP == whole % width {
            let mut lanes = black_box(lanes);
            for (lane, at) in lanes.iter_mut().zip(whole..len) {
                *lane = M::merge(*lane, item(at));
            }
            fours::merge::<M>(|at| lanes[at], merged);
        } else {
            fours::merge::<M>(|at| lanes[at], merged);
        }
    }
}

/// The totals of the strips of items that start `width` apart in a range.
#[inline(always)]
fn strip<M: Monoid>(
    item: impl Fn(usize) -> M::Total,
    Range { start: mut first, end }: Range<usize>,
    width: usize,
) -> [M::Total; STRIP] {
    let mut totals = [M::IDENTITY; STRIP];
    while first < end {
        for (at, total) in totals.iter_mut().enumerate() {
            *total = M::merge(*total, item(first + at));
        }
        first += width;
    }
    totals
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
