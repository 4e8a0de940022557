//! Copies some lines of a view out of its array.
//!
//! It reads through pointers, since other threads may be writing other parts of the array. A short line
//! is written as whole vectors, whose excess the next line overwrites.

use std::hint::black_box;
use std::mem::MaybeUninit;

use crate::Element;
use crate::memory::host::LINE;

/// A cache line's worth of any elements, wherever they start.
type Vector = MaybeUninit<[u8; LINE]>;

/// Evenly spaced lines of evenly spaced elements.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    /// The offset of the first element.
    pub first: isize,
    pub lines: usize,
    /// From one line to the next.
    pub step: isize,
    pub len: usize,
    pub stride: isize,
}

impl Tile {
    #[inline(always)]
    pub fn offset(self, line: usize, column: usize) -> isize {
        let start = self.first.wrapping_add(self.step.wrapping_mul(line as isize));
        start.wrapping_add(self.stride.wrapping_mul(column as isize))
    }

    /// The least and the greatest offset.
    #[inline(always)]
    fn reach(self) -> [i128; 2] {
        let down = self.step as i128 * (self.lines - 1) as i128;
        let across = self.stride as i128 * (self.len - 1) as i128;
        [down.min(0) + across.min(0), down.max(0) + across.max(0)]
            .map(|far| self.first as i128 + far)
    }

    /// Copies its elements, with zero for each that lies outside the array.
    ///
    /// # Safety
    /// The array has `room` elements, and `to` has room for the tile's and for a cache line more.
    #[inline(always)]
    pub unsafe fn gather<T: Element>(self, array: *const T, room: usize, to: *mut T) {
        let (Self { lines, step, len, stride, .. }, [least, greatest]) = (self, self.reach());
        let (lanes, room) = (LINE / size_of::<T>(), room as i128);
        // SAFETY: the caller's contract, and every read lies in the array.
        unsafe {
            if greatest < 0 || least >= room {
                return to.write_bytes(0, lines * len);
            } else if least < 0 || greatest >= room {
                return self.gather_checked(array, room as usize, to);
            }
            let from = array.offset(self.first);
            let each_line =
                (0..lines).map(|line| (from.offset(line as isize * step), to.add(line * len)));
            match stride {
                0 if step == 1 => spread(from, to, [lines, len]),
                0 => each_line.for_each(|(from, to)| splat(*from, to, len)),
                1 => {
                    let bytes = len * size_of::<T>();
                    let is_spare = bytes < LINE && greatest + lanes as i128 <= room;
                    for (from, to) in each_line {
                        copy(from.cast(), to.cast(), if is_spare { LINE } else { bytes });
                    }
                }
                // A known stride becomes loads of whole vectors, and shuffles.
                -1 => {
                    for (from, to) in each_line {
                        strided(from, -1, to, len)
                    }
                }
                2 => {
                    for (from, to) in each_line {
                        strided(from, 2, to, len)
                    }
                }
                3 => {
                    for (from, to) in each_line {
                        strided(from, 3, to, len)
                    }
                }
                4 => {
                    for (from, to) in each_line {
                        strided(from, 4, to, len)
                    }
                }
                _ => {
                    for (from, to) in each_line {
                        strided(from, stride, to, len)
                    }
                }
            }
        }
    }

    /// # Safety
    /// As for [`gather`](Self::gather).
    unsafe fn gather_checked<T: Element>(self, array: *const T, room: usize, to: *mut T) {
        for line in 0..self.lines {
            for column in 0..self.len {
                let index = self.offset(line, column) as usize;
                // SAFETY: the caller's contract.
                unsafe {
                    let element = if index < room { *array.add(index) } else { T::default() };
                    to.add(line * self.len + column).write(element);
                }
            }
        }
    }
}

/// As `memcpy`, whose call and string instructions are slow for a part of a block.
///
/// # Safety
/// Both have that many bytes, and are apart.
#[inline(always)]
pub(super) unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller's contract.
    unsafe {
        let Some(last) = bytes.checked_sub(LINE) else {
            return to.copy_from_nonoverlapping(from, bytes);
        };
        let copy = |at| to.add(at).cast::<Vector>().write(from.add(at).cast::<Vector>().read());
        for at in (0..last).step_by(LINE) {
            // Otherwise the compiler calls `memcpy`.
            black_box(());
            copy(at);
        }
        copy(last);
    }
}

/// # Safety
/// Both have that many elements.
#[inline(always)]
pub(super) unsafe fn strided<T: Element>(from: *const T, stride: isize, to: *mut T, len: usize) {
    for index in 0..len {
        // SAFETY: the caller's contract.
        unsafe { to.add(index).write(*from.offset(index as isize * stride)) };
    }
}

/// Fills each of so many lines of so many elements with its own value.
///
/// # Safety
/// `to` has room for those and for a cache line more.
#[inline(always)]
pub(super) unsafe fn spread<T: Element>(values: *const T, to: *mut T, [lines, len]: [usize; 2]) {
    macro_rules! each {
        ($len:literal) => {
            for line in 0..lines {
                to.cast::<[T; $len]>().add(line).write([*values.add(line); $len]);
            }
        };
    }
    // SAFETY: the caller's contract.
    unsafe {
        match len {
            2 => each!(2),
            3 => each!(3),
            4 => each!(4),
            _ => {
                for line in 0..lines {
                    splat(*values.add(line), to.add(line * len), len)
                }
            }
        }
    }
}

/// # Safety
/// `to` has room for `len` elements and for a cache line more.
#[inline(always)]
unsafe fn splat<T: Element>(value: T, to: *mut T, len: usize) {
    let word = value.to_word() * (u64::MAX / (u64::MAX >> (64 - 8 * size_of::<T>())));
    for first in (0..len).step_by(LINE / size_of::<T>()) {
        // Otherwise the compiler makes vectors across these, with scatters.
        black_box(());
        // SAFETY: the caller's contract.
        unsafe { to.add(first).cast::<[u64; LINE / 8]>().write_unaligned([word; _]) };
    }
}

/// Repeats the first `len` elements until all are filled.
#[inline(always)]
pub(super) fn repeat<T: Copy>(elements: &mut [T], mut len: usize) {
    while len < elements.len() {
        elements.copy_within(..len.min(elements.len() - len), len);
        len *= 2;
    }
}
