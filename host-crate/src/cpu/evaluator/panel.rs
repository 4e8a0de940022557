//! Reads a transposed view several lines ahead, so that each cache line of its array is fetched once.

use std::ops::Range;

use super::gather::Tile;
use super::views::Walk;
use crate::Element;
use crate::cpu::steps::lies_within;
use crate::cpu::{Aligned, vectorized};
use crate::memory::Array;
use crate::memory::host::LINE;
use crate::program::{Mapping, Value};

/// The side of the squares that are transposed.
const SIDE: usize = 8;

/// Lines shorter than this touch so few cache lines that those are still there for the next.
const SHORT: usize = 32;

/// A panel has more than [`SIDE`] lines only while it stays this small, and is never larger than the second.
const CACHED_BYTES: usize = 256 << 10;
const MOST_BYTES: usize = 8 << 20;

/// A copy of some neighbouring lines of a view.
pub(super) struct Panel<'p> {
    pub value: Value,
    array: &'p Array<'p>,
    mapping: &'p Mapping,
    most_lines: usize,
    /// The elements of the view that it has.
    held: Range<usize>,
    copy: Aligned<u8>,
}

impl<'p> Panel<'p> {
    /// One for a view whose lines share cache lines with each other, and not along themselves.
    pub fn new(value: Value, array: &'p Array<'p>, mapping: &'p Mapping) -> Option<Self> {
        let ([.., lines, line], size) = (mapping.axes(), array.dtype.size()) else { return None };
        let [down, across] = [lines, line].map(|axis| axis.stride.unsigned_abs() * size);
        let is_transposed = (1..LINE).contains(&down) && across >= LINE && line.len >= SHORT;
        let bytes = line.len.saturating_mul(size);
        (is_transposed && bytes <= MOST_BYTES / SIDE && lies_within(mapping, array.len)).then(
            || {
                let most_lines =
                    SIDE * (CACHED_BYTES / SIDE / bytes).clamp(1, 2 * LINE / size / SIDE);
                Self { value, array, mapping, most_lines, held: 0..0, copy: Aligned::default() }
            },
        )
    }

    /// Where the first element of `wanted` is, and the index at which those that follow it there end.
    ///
    /// # Safety
    /// The array is in one piece on the host, and nobody writes those elements meanwhile.
    pub unsafe fn run_at(&mut self, wanted: Range<usize>) -> (*mut u8, usize) {
        let size = self.array.dtype.size();
        if !self.held.contains(&wanted.start) {
            let most = wanted.len().min(self.most_lines * self.mapping.fastest().len);
            let tile = Walk::new(self.mapping, wanted.start).tile(most);
            self.held = wanted.start..wanted.start + tile.lines * tile.len;
            let fill = [fill::<u8>, fill::<u16>, fill::<u32>, fill::<u64>][size.ilog2() as usize];
            let to = self.copy.first(self.held.len() * size).as_mut_ptr();
            // SAFETY: the caller's contract, the view lies within its array, and the copy has room.
            unsafe { fill(self.array.run_at(0, &mut 0).0, tile, to) };
        }
        let before = (wanted.start - self.held.start) * size;
        (self.copy.as_mut_ptr().wrapping_add(before), self.held.end)
    }
}

/// # Safety
/// The array has the tile, and `to` has room for it.
unsafe fn fill<T: Element>(array: *const u8, tile: Tile, to: *mut u8) {
    let (from, to) = (array.cast::<T>(), to.cast::<T>());
    let whole = tile.len - tile.len % SIDE;
    vectorized(
        #[inline(always)]
        // SAFETY: the caller's contract.
        move || unsafe {
            for first in (0..whole).step_by(SIDE) {
                for line in 0..tile.lines {
                    // Otherwise the compiler makes vectors across the lines, with scatters.
                    std::hint::black_box(());
                    let elements =
                        std::array::from_fn(|at| *from.offset(tile.offset(line, first + at)));
                    to.add(line * tile.len + first).cast::<[T; SIDE]>().write(elements);
                }
            }
            for column in whole..tile.len {
                for line in 0..tile.lines {
                    to.add(line * tile.len + column).write(*from.offset(tile.offset(line, column)));
                }
            }
        },
    );
}
