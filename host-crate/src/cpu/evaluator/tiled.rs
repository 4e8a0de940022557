//! Arithmetic that reads broadcasts and short lines where they lie, rather than from a gathered copy.

use std::array::from_fn;
use std::hint::black_box;
use std::ops::{Add, Div, Mul, Range, Sub};
use std::slice;

use kernels::ops::{Op, cast};

use crate::cpu::steps::{Side, TILED_LINE, Tiled, Weighted};
use crate::cpu::vectors::{unrolled, vectorized};
use crate::program::{Pass, Source, Value};
use crate::{Dtype, Element};

/// Computes a block of a step, given where the values are.
pub(super) type TiledFn = unsafe fn(&Sides, &[*mut u8], Range<usize>, to: *mut u8);

/// Adds the products for a part of a block, which starts at `first`, to a ring of totals from one of them on.
pub(super) type WeightedFn =
    unsafe fn(&Sides, &[*mut u8], first: usize, part: Range<usize>, (&mut [f64], usize));

trait Float:
    Element + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
}
impl Float for f32 {}
impl Float for f64 {}

/// An operation as a constant.
const ADD: u8 = 0;
const SUB: u8 = 1;
const MUL: u8 = 2;
const DIV: u8 = 3;
const SQUARED_SUB: u8 = 4;

pub(super) fn find(tiled: &Tiled) -> TiledFn {
    fn of<T: Float>(tiled: &Tiled) -> TiledFn {
        match tiled.op {
            Op::Add => run::<T, ADD>,
            Op::Sub if tiled.is_squared => run::<T, SQUARED_SUB>,
            Op::Sub => run::<T, SUB>,
            Op::Mul => run::<T, MUL>,
            _ => run::<T, DIV>,
        }
    }
    if tiled.dtype == Dtype::F32 { of::<f32>(tiled) } else { of::<f64>(tiled) }
}

pub(super) fn find_weighted(weighted: &Weighted) -> WeightedFn {
    match weighted.dtypes {
        [Dtype::F32, Dtype::F32] => add_weighted::<f32, f32>,
        [Dtype::F32, _] => add_weighted::<f32, f64>,
        _ => add_weighted::<f64, f64>,
    }
}

#[inline(always)]
fn apply<T: Float, const OP: u8>(a: T, b: T) -> T {
    match OP {
        ADD => a + b,
        SUB => a - b,
        MUL => a * b,
        DIV => a / b,
        _ => (a - b) * (a - b),
    }
}

/// Two operands, whose lines are equally long.
pub(super) struct Sides {
    operands: [Operand; 2],
    /// Whether each repeats one element along a line.
    repeat: [bool; 2],
    line: usize,
}

enum Operand {
    Value(Value),
    /// A value that has one element for each line.
    Runs(Value),
    /// Planes of so many lines. The distances are those between planes, lines and elements.
    Array {
        first: *const u8,
        lines: usize,
        distances: [isize; 3],
    },
}

/// An operand's part of a tile.
#[derive(Clone, Copy)]
struct Lines<T> {
    first: *const T,
    /// From one line to the next.
    step: isize,
}

impl Sides {
    /// The viewed arrays are on the host.
    pub fn new(pass: &Pass<'_>, sides: [Side; 2], line: usize) -> Self {
        let operands = sides.map(|side| match side {
            Side::Value(value) => Operand::Value(value),
            Side::Runs(value) => Operand::Runs(value),
            Side::View(view) => {
                let (view, mapping) =
                    (pass.program.views[usize::from(view)], &pass.mappings[usize::from(view)]);
                let (Source::Array(array, dtype), [planes @ .., lines, line]) =
                    (view.source, mapping.axes())
                else {
                    unreachable!("a side shows lines of an array")
                };
                let array = pass.viewed[usize::from(array)].run_at(0, &mut 0).0;
                let first = array.wrapping_offset(mapping.offset * dtype.size() as isize);
                let plane = planes.first().map_or(0, |planes| planes.stride);
                Operand::Array {
                    first,
                    lines: lines.len,
                    distances: [plane, lines.stride, line.stride],
                }
            }
        });
        let repeats = |operand: &Operand| {
            matches!(operand, Operand::Runs(_) | Operand::Array { distances: [.., 0], .. })
        };
        Self { repeat: operands.each_ref().map(repeats), operands, line }
    }

    /// Cuts a part of the block that starts at `first` into tiles: some whole lines, or a part of one. `visit`
    /// gets each one's operands, its index in the block and its shape.
    #[inline(always)]
    fn for_each_tile<A, B>(
        &self,
        places: &[*mut u8],
        first: usize,
        part: Range<usize>,
        mut visit: impl FnMut((Lines<A>, Lines<B>), usize, [usize; 2]),
    ) {
        let (mut line, mut column) = (part.start / self.line, part.start % self.line);
        let first_line = if part.start == first { line } else { first / self.line };
        let (mut done, end) = (part.start - first, part.end - first);
        while done < end {
            let len = (end - done).min(self.line - column);
            let mut lines = if len == self.line { (end - done) / len } else { 1 };
            let mut locate = |operand: &Operand| match *operand {
                Operand::Value(value) => {
                    (places[value.index()].cast_const(), done as isize, len as isize)
                }
                Operand::Runs(value) => {
                    (places[value.index()].cast_const(), (line - first_line) as isize, 1)
                }
                Operand::Array { first, lines: each, distances } => {
                    let (plane, row) =
                        if line < each { (0, line) } else { (line / each, line % each) };
                    lines = lines.min(each - row);
                    let [a, b, c] = distances;
                    (first, plane as isize * a + row as isize * b + column as isize * c, b)
                }
            };
            let (a, b) = (locate(&self.operands[0]), locate(&self.operands[1]));
            visit((Lines::new(a), Lines::new(b)), done, [lines, len]);
            (line, column, done) = (line + lines, 0, done + lines * len);
        }
    }
}

impl<T> Lines<T> {
    #[inline(always)]
    fn new((array, offset, step): (*const u8, isize, isize)) -> Self {
        Self { first: array.cast::<T>().wrapping_offset(offset), step }
    }

    #[inline(always)]
    fn line(self, line: usize) -> *const T {
        self.first.wrapping_offset(line as isize * self.step)
    }
}

/// # Safety
/// The values have been computed, and `to` has room for the block and is apart from them.
unsafe fn run<T: Float, const OP: u8>(
    sides: &Sides,
    places: &[*mut u8],
    block: Range<usize>,
    to: *mut u8,
) {
    vectorized(
        #[inline(always)]
        move || {
            sides.for_each_tile(
                places,
                block.start,
                block,
                #[inline(always)]
                // SAFETY: the caller's contract, and each operand has these lines.
                |operands, done, shape| unsafe {
                    let to = to.cast::<T>().add(done);
                    match sides.repeat {
                        [false, false] => combine::<T, OP, 1, 1>(operands, to, shape),
                        [false, true] => combine::<T, OP, 1, 0>(operands, to, shape),
                        [true, false] => combine::<T, OP, 0, 1>(operands, to, shape),
                        [true, true] => unreachable!("such a step is computed once for each run"),
                    }
                },
            )
        },
    );
}

/// # Safety
/// The values have been computed, and the part lies in the block.
unsafe fn add_weighted<T: Float, W: Float>(
    sides: &Sides,
    places: &[*mut u8],
    first: usize,
    part: Range<usize>,
    (totals, mut column): (&mut [f64], usize),
) {
    const ROWS: usize = 4;
    vectorized(
        #[inline(always)]
        move || {
            sides.for_each_tile::<T, W>(
                places,
                first,
                part,
                #[inline(always)]
                |(items, weights), _, [lines, len]| {
                    // SAFETY: the caller's contract, and each operand has these lines.
                    let line = |line: usize| unsafe {
                        (slice::from_raw_parts(items.line(line), len), *weights.line(line))
                    };
                    // Several rows at once keep more reads of memory in flight.
                    let together =
                        if len == totals.len() && column == 0 { lines / ROWS } else { 0 };
                    for first in (0..together).map(|number| number * ROWS) {
                        add_lines::<T, W, ROWS>(totals, from_fn(|row| line(first + row)));
                    }
                    let mut next = together * ROWS;
                    while next < lines {
                        let fitting = ((totals.len() - column) / len).min(lines - next);
                        let places = totals[column..][..fitting * len].chunks_exact_mut(len);
                        for (totals, number) in places.zip(next..) {
                            // A length that is known leaves a short line no loop.
                            match (len, line(number)) {
                                (TILED_LINE, (items, weight)) => add_lines(
                                    &mut totals[..TILED_LINE],
                                    [(&items[..TILED_LINE], weight)],
                                ),
                                (_, line) => add_lines(totals, [line]),
                            }
                        }
                        (next, column) = (next + fitting, (column + fitting * len) % totals.len());
                        if fitting == 0 {
                            let (items, weight) = line(next);
                            (next, column) = (next + 1, add_around(totals, column, items, weight));
                        }
                    }
                },
            )
        },
    );
}

/// Adds a line that goes past the last total from `column` on, and gives the column after it.
#[inline(always)]
fn add_around<T: Float, W: Float>(
    totals: &mut [f64],
    mut column: usize,
    mut items: &[T],
    weight: W,
) -> usize {
    while !items.is_empty() {
        let (run, rest) = items.split_at(items.len().min(totals.len() - column));
        add_lines(&mut totals[column..][..run.len()], [(run, weight)]);
        (items, column) = (rest, (column + run.len()) % totals.len());
    }
    column
}

/// Adds each line in turn, times its weight.
#[inline(always)]
fn add_lines<T: Float, W: Float, const ROWS: usize>(totals: &mut [f64], lines: [(&[T], W); ROWS]) {
    assert!(lines.iter().all(|(items, _)| items.len() == totals.len()));
    let term = |row: usize, at: usize| {
        let (items, weight) = lines[row];
        // SAFETY: it is the index of a total.
        cast::<W, f64>(cast::<T, W>(unsafe { *items.get_unchecked(at) }) * weight)
    };
    let (strips, rest) = totals.as_chunks_mut::<TILED_LINE>();
    for (number, strip) in strips.iter_mut().enumerate() {
        // Otherwise the compiler makes vectors across these, with gathers and scatters.
        black_box(());
        let mut totals = *strip;
        for row in 0..ROWS {
            for (lane, total) in totals.iter_mut().enumerate() {
                *total += term(row, number * TILED_LINE + lane);
            }
        }
        *strip = totals;
    }
    for (total, at) in rest.iter_mut().zip(strips.len() * TILED_LINE..) {
        (0..ROWS).for_each(|row| *total += term(row, at));
    }
}

/// `A` and `B` are the operands' strides along a line.
///
/// # Safety
/// The operands have so many lines of so many elements, and `to` has room for them elsewhere.
#[inline(always)]
unsafe fn combine<T: Float, const OP: u8, const A: usize, const B: usize>(
    (a, b): (Lines<T>, Lines<T>),
    to: *mut T,
    [lines, len]: [usize; 2],
) {
    // SAFETY: the caller's contract.
    unsafe {
        // A length that is known leaves a short line no loop.
        match len {
            ..TILED_LINE => combine_lines::<T, OP, A, B, 1>((a, b), to, [lines, len]),
            TILED_LINE => combine_lines::<T, OP, A, B, TILED_LINE>((a, b), to, [lines, TILED_LINE]),
            32 => combine_lines::<T, OP, A, B, 32>((a, b), to, [lines, 32]),
            _ => combine_lines::<T, OP, A, B, TILED_LINE>((a, b), to, [lines, len]),
        }
    }
}

/// # Safety
/// As for [`combine`], and the lines are no shorter than a `STRIP`.
#[inline(always)]
unsafe fn combine_lines<
    T: Float,
    const OP: u8,
    const A: usize,
    const B: usize,
    const STRIP: usize,
>(
    (a, b): (Lines<T>, Lines<T>),
    to: *mut T,
    [lines, len]: [usize; 2],
) {
    for line in 0..lines {
        // SAFETY: the caller's contract.
        unsafe {
            let (a, b) = (a.line(line), b.line(line));
            let (to, (first_a, first_b)) = (to.add(line * len), (*a, *b));
            let at = |index: usize| {
                let a = if A == 0 { first_a } else { *a.add(index) };
                apply::<T, OP>(a, if B == 0 { first_b } else { *b.add(index) })
            };
            let mut next = 0;
            while next < len {
                // Otherwise the compiler makes vectors across these, with gathers and scatters.
                black_box(());
                // The last strip may overlap the one before.
                let first = next.min(len - STRIP);
                to.add(first).cast::<[T; STRIP]>().write(unrolled(
                    #[inline(always)]
                    |lane| at(first + lane),
                ));
                next += STRIP;
            }
        }
    }
}
