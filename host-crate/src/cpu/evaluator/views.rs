//! Reads a block of a view, a line at a time.

use std::ops::Range;
use std::slice;

use smallvec::{SmallVec, smallvec};

use crate::Element;
use crate::cpu::vectorized;
use crate::memory::Array;
use crate::program::{Mapping, Pass, Source};

/// Where `range` of a pass's view is: in its array if it lies there side by side, or else in `buffer`.
///
/// # Safety
/// `buffer` has room for that many elements of any type, and the viewed arrays are on the host.
#[inline(always)]
pub(super) unsafe fn read(
    pass: &Pass<'_>,
    number: usize,
    range: Range<usize>,
    buffer: *mut u8,
) -> *mut u8 {
    let (mapping, source) = (&pass.mappings[number], pass.program.views[number].source);
    let walk = Walk::new(mapping, range.start);
    if let Source::Array(array, _) = source {
        let (array, first) = (&pass.viewed[usize::from(array)], walk.offset() as usize);
        let is_run = mapping.fastest().stride == 1 && range.len() <= walk.left_in_line();
        if is_run && first < array.len && range.len() <= array.len - first {
            return array.run_at(first, &mut 0).0;
        }
    }
    // SAFETY: the caller's contract.
    unsafe { fill(pass, source, walk, buffer, range.len()) };
    buffer
}

/// # Safety
/// As for [`read`].
unsafe fn fill(pass: &Pass<'_>, source: Source, walk: Walk<'_>, buffer: *mut u8, len: usize) {
    let stride = walk.mapping.fastest().stride;
    // SAFETY: the caller's contract, and each array is read as a type of its size.
    unsafe {
        match source {
            Source::Valid => walk.fill(
                slice::from_raw_parts_mut(buffer.cast::<u8>(), len),
                #[inline(always)]
                |walk, truths| {
                    truths.fill(0);
                    let valid = walk.valid(truths.len());
                    truths[valid].fill(1);
                },
            ),
            Source::Offsets => walk.fill(
                slice::from_raw_parts_mut(buffer.cast(), len),
                #[inline(always)]
                |walk, offsets: &mut [isize]| {
                    let mut next = walk.offset();
                    for offset in offsets {
                        (*offset, next) = (next, next.wrapping_add(stride));
                    }
                },
            ),
            Source::Array(array, dtype) => {
                let gather = [gather::<u8>, gather::<u16>, gather::<u32>, gather::<u64>]
                    [dtype.size().ilog2() as usize];
                gather(walk, &pass.viewed[usize::from(array)], buffer, len);
            }
        }
    }
}

/// Copies those elements of `range` that are padding in a mapping.
///
/// # Safety
/// `from` and `to` are apart, and each has that many elements of `size` bytes.
pub(super) unsafe fn patch(
    mapping: &Mapping,
    range: Range<usize>,
    from: *const u8,
    to: *mut u8,
    size: usize,
) {
    let (mut walk, mut done) = (Walk::new(mapping, range.start), 0);
    while done < range.len() {
        let len = walk.left_in_line().min(range.len() - done);
        let valid = walk.valid(len);
        for part in [0..valid.start, valid.end..len].into_iter().filter(|part| !part.is_empty()) {
            let first = (done + part.start) * size;
            // SAFETY: the caller's contract.
            unsafe { to.add(first).copy_from_nonoverlapping(from.add(first), part.len() * size) };
        }
        done += len;
        walk.next_line();
    }
}

/// It reads through pointers, since other threads may be writing other parts of the array.
///
/// # Safety
/// The array is in one piece on the host, its elements have the size of `T`, and `to` has room for `len`.
unsafe fn gather<T: Element>(walk: Walk<'_>, array: &Array<'_>, to: *mut u8, len: usize) {
    let (from, room) = (array.run_at(0, &mut 0).0.cast::<T>(), array.len);
    let stride = walk.mapping.fastest().stride;
    walk.fill(
        // SAFETY: the caller's contract.
        unsafe { slice::from_raw_parts_mut(to.cast(), len) },
        #[inline(always)]
        |walk, run| {
            let first = walk.offset() as usize;
            let at =
                |step: usize| match first.wrapping_add_signed(stride.wrapping_mul(step as isize)) {
                    // SAFETY: it lies in the array.
                    index if index < room => unsafe { from.add(index).read() },
                    _ => T::default(),
                };
            match stride {
                0 => run.fill(at(0)),
                1 if (16..=room.saturating_sub(first)).contains(&run.len()) => {
                    // SAFETY: they lie in the array.
                    run.copy_from_slice(unsafe {
                        slice::from_raw_parts(from.add(first), run.len())
                    })
                }
                _ => run.iter_mut().enumerate().for_each(|(step, element)| *element = at(step)),
            }
        },
    );
}

/// A place in a view.
struct Walk<'m> {
    mapping: &'m Mapping,
    /// Its line's coordinates, and the offset of that line's first element.
    line: SmallVec<[usize; 4]>,
    line_offset: isize,
    column: usize,
}

impl<'m> Walk<'m> {
    #[inline(always)]
    fn new(mapping: &'m Mapping, position: usize) -> Self {
        let (line, line_offset) = (SmallVec::new(), mapping.offset);
        let mut walk = Self { mapping, line, line_offset, column: position };
        if mapping.axes().len() > 1 {
            walk.line = smallvec![0; mapping.axes().len() - 1];
            let mut rest = position / mapping.fastest().len;
            walk.column -= rest * mapping.fastest().len;
            for (coordinate, axis) in walk.line.iter_mut().zip(mapping.axes()).rev() {
                (*coordinate, rest) = (rest % axis.len, rest / axis.len);
                walk.line_offset =
                    walk.line_offset.wrapping_add(axis.stride.wrapping_mul(*coordinate as isize));
            }
        }
        walk
    }

    #[inline(always)]
    fn offset(&self) -> isize {
        self.line_offset
            .wrapping_add(self.mapping.fastest().stride.wrapping_mul(self.column as isize))
    }

    #[inline(always)]
    fn left_in_line(&self) -> usize {
        self.mapping.fastest().len - self.column
    }

    /// Which of the next `len` elements of its line are no padding.
    #[inline(always)]
    fn valid(&self, len: usize) -> Range<usize> {
        let mut slower = self.line.iter().zip(self.mapping.axes());
        let valid = if slower.all(|(coordinate, axis)| axis.valid.contains(coordinate)) {
            &self.mapping.fastest().valid
        } else {
            &(0..0)
        };
        let [start, end] =
            [valid.start, valid.end].map(|bound| bound.saturating_sub(self.column).min(len));
        start..end
    }

    #[inline(always)]
    fn next_line(&mut self) {
        self.column = 0;
        for (coordinate, axis) in self.line.iter_mut().zip(self.mapping.axes()).rev() {
            (*coordinate, self.line_offset) =
                (*coordinate + 1, self.line_offset.wrapping_add(axis.stride));
            if *coordinate < axis.len {
                break;
            }
            (*coordinate, self.line_offset) =
                (0, self.line_offset.wrapping_sub(axis.stride.wrapping_mul(axis.len as isize)));
        }
    }

    /// Has `fill` fill each part of `elements` that lies in one line, from this place on.
    #[inline(always)]
    fn fill<T>(mut self, elements: &mut [T], fill: impl Fn(&Self, &mut [T])) {
        vectorized(
            #[inline(always)]
            || {
                let mut elements = elements;
                while !elements.is_empty() {
                    let (run, rest) =
                        elements.split_at_mut(elements.len().min(self.left_in_line()));
                    fill(&self, run);
                    elements = rest;
                    self.next_line();
                }
            },
        );
    }
}
