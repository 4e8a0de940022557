//! Reads a block of a view, several lines at a time.

use std::ops::Range;
use std::slice;

use smallvec::{SmallVec, smallvec};

use super::BLOCK;
use super::gather::{Tile, copy, repeat};
use crate::Element;
use crate::cpu::vectorized;
use crate::memory::Array;
use crate::program::{Mapping, Pass, Source};

/// What a view shows outside its array, as each part of a concatenation does beside the others.
static ZEROS: [u64; 4 * BLOCK] = [0; _];

/// Where `range` of a pass's view is, to be read: in its array if it lies there side by side, and most often
/// in `buffer` if not.
///
/// # Safety
/// `buffer` has room for that many of its elements and a cache line more, and the viewed arrays are on the host.
#[inline(always)]
pub(super) unsafe fn read(
    pass: &Pass<'_>,
    (source, mapping): (Source, &Mapping),
    range: Range<usize>,
    buffer: *mut u8,
) -> *mut u8 {
    let walk = Walk::new(mapping, range.start);
    if let Source::Array(array, _) = source {
        let (array, first) = (&pass.viewed[usize::from(array)], walk.offset() as usize);
        let is_run = mapping.fastest().stride == 1 && range.len() <= walk.left_in_line();
        if is_run && first < array.len && range.len() <= array.len - first {
            return array.run_at(first, &mut 0).0;
        }
        let is_outside = first >= array.len && first.checked_add(range.len()).is_some();
        if is_run && is_outside && range.len() * array.dtype.size() <= size_of_val(&ZEROS) {
            return ZEROS.as_ptr().cast_mut().cast();
        }
    }
    // SAFETY: the caller's contract.
    unsafe { fill(pass, source, walk, buffer, range.len()) };
    buffer
}

/// # Safety
/// As for [`read`].
unsafe fn fill(pass: &Pass<'_>, source: Source, walk: Walk<'_>, buffer: *mut u8, len: usize) {
    // SAFETY: the caller's contract, and each array is read as a type of its size.
    unsafe {
        match source {
            Source::Valid => mask(walk, slice::from_raw_parts_mut(buffer, len)),
            Source::Offsets => walk.fill(
                buffer.cast::<isize>(),
                len,
                #[inline(always)]
                |tile, offsets| {
                    for line in 0..tile.lines {
                        let mut next = tile.offset(line, 0);
                        for offset in
                            slice::from_raw_parts_mut(offsets.add(line * tile.len), tile.len)
                        {
                            (*offset, next) = (next, next.wrapping_add(tile.stride));
                        }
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

/// Notes which elements are no padding.
fn mask(mut walk: Walk<'_>, mut truths: &mut [u8]) {
    truths.fill(0);
    while !truths.is_empty() {
        let tile = walk.tile(truths.len());
        let (own, rest) = truths.split_at_mut(tile.lines * tile.len);
        let (lines, columns) = walk.valid(tile);
        if !lines.is_empty() {
            let valid = &mut own[lines.start * tile.len..lines.end * tile.len];
            valid[columns].fill(1);
            repeat(valid, tile.len);
        }
        truths = rest;
        walk.pass(tile);
    }
}

/// Whether the elements of `range` are padding in a mapping, if they lie in one line and are all alike.
pub(super) fn are_padding(mapping: &Mapping, range: Range<usize>) -> Option<bool> {
    let walk = Walk::new(mapping, range.start);
    let tile = (range.len() <= walk.left_in_line()).then(|| walk.tile(range.len()))?;
    let (lines, columns) = walk.valid(tile);
    let valid = lines.len() * columns.len();
    (valid == 0 || valid == range.len()).then_some(valid == 0)
}

/// Copies the elements of `range` from `inside`, but from `outside` those that are padding in a mapping.
///
/// # Safety
/// Each has that many elements of `size` bytes, and is either `to` or apart from it.
pub(super) unsafe fn choose(
    mapping: &Mapping,
    range: Range<usize>,
    [inside, outside]: [*mut u8; 2],
    to: *mut u8,
    size: usize,
) {
    let take = |from: *mut u8, part: Range<usize>| {
        if from != to && !part.is_empty() {
            let first = part.start * size;
            vectorized(
                #[inline(always)]
                // SAFETY: the caller's contract.
                move || unsafe { copy(from.add(first), to.add(first), part.len() * size) },
            );
        }
    };
    let (mut walk, mut done, mut copied) = (Walk::new(mapping, range.start), 0, 0);
    while done < range.len() {
        let tile = walk.tile(range.len() - done);
        let (lines, columns) = walk.valid(tile);
        for start in lines.map(|line| done + line * tile.len) {
            take(outside, copied..start + columns.start);
            copied = start + columns.end;
            take(inside, start + columns.start..copied);
        }
        done += tile.lines * tile.len;
        walk.pass(tile);
    }
    take(outside, copied..done);
}

/// # Safety
/// The array is in one piece on the host, its elements have the size of `T`, and `to` has room for `len`
/// and a cache line more.
unsafe fn gather<T: Element>(walk: Walk<'_>, array: &Array<'_>, to: *mut u8, len: usize) {
    let (from, room) = (array.run_at(0, &mut 0).0.cast::<T>(), array.len);
    // SAFETY: the caller's contract.
    unsafe {
        walk.fill(
            to.cast(),
            len,
            #[inline(always)]
            move |tile, to| tile.gather(from, room, to),
        );
    }
}

/// A place in a view.
pub(super) struct Walk<'m> {
    mapping: &'m Mapping,
    /// Its line's coordinates, and the offset of that line's first element.
    line: SmallVec<[usize; 4]>,
    line_offset: isize,
    column: usize,
}

impl<'m> Walk<'m> {
    #[inline(always)]
    pub fn new(mapping: &'m Mapping, position: usize) -> Self {
        let (line, line_offset) = (SmallVec::new(), mapping.offset);
        let mut walk = Self { mapping, line, line_offset, column: position };
        if mapping.axes().len() > 1 {
            walk.line = smallvec![0; mapping.axes().len() - 1];
            let mut rest = position / mapping.fastest().len;
            walk.column -= rest * mapping.fastest().len;
            for (coordinate, axis) in walk.line.iter_mut().zip(mapping.axes()).rev() {
                // The slowest axis needs no division.
                (*coordinate, rest) =
                    if rest < axis.len { (rest, 0) } else { (rest % axis.len, rest / axis.len) };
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

    /// The next elements, of which there are at most `most`: some whole lines, or a part of one.
    #[inline(always)]
    pub fn tile(&self, most: usize) -> Tile {
        let (len, stride) = (self.left_in_line().min(most), self.mapping.fastest().stride);
        let (lines, step) = match (self.line.last(), self.mapping.axes()) {
            (Some(row), [.., rows, _]) if self.column == 0 && most >= 2 * len => {
                ((most / len).min(rows.len - row), rows.stride)
            }
            _ => (1, 0),
        };
        Tile { first: self.offset(), lines, step, len, stride }
    }

    /// Which lines and columns of the next tile are no padding.
    #[inline(always)]
    fn valid(&self, tile: Tile) -> (Range<usize>, Range<usize>) {
        let within = |valid: &Range<usize>, first: usize, len: usize| {
            valid.start.saturating_sub(first).min(len)..valid.end.saturating_sub(first).min(len)
        };
        let mut slower = self.line.iter().zip(self.mapping.axes());
        let lines =
            slower.next_back().map_or(0..1, |(&row, rows)| within(&rows.valid, row, tile.lines));
        let is_valid = slower.all(|(coordinate, axis)| axis.valid.contains(coordinate));
        let columns = within(&self.mapping.fastest().valid, self.column, tile.len);
        (if is_valid { lines } else { 0..0 }, columns)
    }

    /// Moves to the line after the next tile.
    #[inline(always)]
    fn pass(&mut self, tile: Tile) {
        if let Some(row) = self.line.last_mut() {
            *row += tile.lines - 1;
            let down = tile.step.wrapping_mul(tile.lines as isize - 1);
            self.line_offset = self.line_offset.wrapping_add(down);
        }
        self.next_line();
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

    /// Has `fill` fill `len` elements from this place on, a tile at a time. Of equal lines it fills one.
    ///
    /// # Safety
    /// `to` has room for them.
    #[inline(always)]
    unsafe fn fill<T: Copy>(mut self, mut to: *mut T, mut len: usize, fill: impl Fn(Tile, *mut T)) {
        vectorized(
            #[inline(always)]
            || {
                while len > 0 {
                    let tile = self.tile(len);
                    let (count, repeats) = (tile.lines * tile.len, tile.step == 0);
                    fill(if repeats { Tile { lines: 1, ..tile } } else { tile }, to);
                    if repeats {
                        // SAFETY: the caller's contract.
                        repeat(unsafe { slice::from_raw_parts_mut(to, count) }, tile.len);
                    }
                    (to, len) = (to.wrapping_add(count), len - count);
                    self.pass(tile);
                }
            },
        );
    }
}
