//! Copies each part of a concatenation straight to its place.

use std::ops::Range;

use super::gather::{copy, strided};
use crate::Element;
use crate::cpu::steps::{Join, Origin, Part};
use crate::cpu::vectorized;
use crate::program::Pass;

/// Short lines are filled a column at a time, so only as many at once as have this many bytes.
const GROUP_BYTES: usize = 8 << 10;

/// Parts of lines with fewer elements than this are short.
const SHORT: usize = 8;

/// Computes a block of a join, given where the values are.
pub(super) type JoinFn = unsafe fn(&Pass<'_>, &Join, &[*mut u8], Range<usize>, to: *mut u8);

pub(super) fn find(size: usize) -> JoinFn {
    [run::<u8>, run::<u16>, run::<u32>, run::<u64>][size.ilog2() as usize]
}

/// # Safety
/// The values have been computed, `to` has room for the block and is apart from them, the viewed arrays are
/// on the host, and the elements of all have the size of `T`.
unsafe fn run<T: Element>(
    pass: &Pass<'_>,
    &Join { period, ref parts, .. }: &Join,
    places: &[*mut u8],
    block: Range<usize>,
    to: *mut u8,
) {
    let (mut line, mut column, mut done) = (block.start / period, block.start % period, 0);
    while done < block.len() {
        let left = block.len() - done;
        let end = period.min(column + left);
        let most = left.min(GROUP_BYTES / size_of::<T>());
        let lines = if column == 0 { (most / period).max(1) } else { 1 };
        for Part { columns, origin } in parts {
            let own = columns.start.max(column)..columns.end.min(end);
            if own.is_empty() {
                continue;
            }
            let at = done + own.start - column;
            let (from, steps) = match *origin {
                Origin::Value(value) => {
                    (places[value.index()].cast::<T>().wrapping_add(at), [period as isize, 1])
                }
                Origin::Array { number, first, step, stride } => {
                    let array = pass.viewed[usize::from(number)].run_at(0, &mut 0).0.cast::<T>();
                    let across = (own.start - columns.start) as isize * stride;
                    (array.wrapping_offset(first + line as isize * step + across), [step, stride])
                }
            };
            // SAFETY: the caller's contract, and the part lies within its array.
            unsafe { copy_lines(from, steps, to.cast::<T>().add(at), period, [lines, own.len()]) };
        }
        (line, column, done) = (line + lines, 0, done + lines * (end - column));
    }
}

/// # Safety
/// Both have so many lines of so many elements, which are `period` apart in `to`.
#[inline(always)]
unsafe fn copy_lines<T: Element>(
    from: *const T,
    [step, stride]: [isize; 2],
    to: *mut T,
    period: usize,
    [lines, len]: [usize; 2],
) {
    // SAFETY: the caller's contract.
    unsafe {
        if len < SHORT {
            for column in 0..len {
                let (from, to) = (from.offset(column as isize * stride), to.add(column));
                for line in 0..lines {
                    to.add(line * period).write(*from.offset(line as isize * step));
                }
            }
            return;
        }
        vectorized(
            #[inline(always)]
            move || {
                for line in 0..lines {
                    let (from, to) = (from.offset(line as isize * step), to.add(line * period));
                    match (stride, len * size_of::<T>()) {
                        (1, GROUP_BYTES..) => to.copy_from_nonoverlapping(from, len),
                        (1, bytes) => copy(from.cast(), to.cast(), bytes),
                        (-1, _) => strided(from, -1, to, len),
                        _ => strided(from, stride, to, len),
                    }
                }
            },
        );
    }
}
