//! Arithmetic that reads broadcasts and short lines where they lie, rather than from a gathered copy.

use std::array::from_fn;
use std::hint::black_box;
use std::ops::{Add, Div, Mul, Range, Sub};

use kernels::ops::Op;

use super::gather::Tile;
use super::views::Walk;
use crate::cpu::steps::{Side, TILED_LINE, Tiled};
use crate::cpu::vectorized;
use crate::memory::host;
use crate::program::{Pass, Source, Value};
use crate::{Dtype, Element};

/// Computes a block of a step, given where the values are.
pub(super) type TiledFn =
    unsafe fn(&Pass<'_>, [Side; 2], &[*mut u8], Range<usize>, to: *mut u8, scratch: &mut Vec<u64>);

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

/// An operand's part of a tile.
#[derive(Clone, Copy)]
struct Lines<T> {
    first: *const T,
    /// From one line to the next.
    step: isize,
    /// Whether a line repeats one element.
    repeats: bool,
}

/// # Safety
/// The values have been computed, `to` has room for the block and is apart from them, and the viewed
/// arrays are on the host.
unsafe fn run<T: Float, const OP: u8>(
    pass: &Pass<'_>,
    sides: [Side; 2],
    places: &[*mut u8],
    block: Range<usize>,
    to: *mut u8,
    scratch: &mut Vec<u64>,
) {
    let walk = |side| match side {
        Side::View(view) => Some(Walk::new(&pass.mappings[usize::from(view)], block.start)),
        Side::Value(_) | Side::Runs(..) => None,
    };
    let (mut walks, mut done) = ([walk(sides[0]), walk(sides[1])], 0);
    let room = block.len() + host::LINE / size_of::<u64>();
    while done < block.len() {
        // The lines of both are equally long, but they may end their planes at different places.
        let tiles = walks.each_ref().map(|walk| Some(walk.as_ref()?.tile(block.len() - done)));
        let shapes = tiles.iter().flatten().map(|tile| [tile.lines, tile.len]);
        let [lines, len] = shapes.min().expect("a side is a view");
        let mut operands = [Lines { first: std::ptr::null(), step: 0, repeats: false }; 2];
        for (number, operand) in operands.iter_mut().enumerate() {
            let place = |value: Value| places[value.index()].cast::<T>();
            *operand = match (sides[number], tiles[number], &mut walks[number]) {
                (Side::View(view), Some(tile), Some(walk)) => {
                    let tile = Tile { lines, ..tile };
                    walk.pass(tile);
                    // SAFETY: the caller's contract, and the part of the scratch has room for a tile.
                    unsafe {
                        locate(pass, view, tile, || {
                            scratch.resize(scratch.len().max(2 * room), 0);
                            scratch.as_mut_ptr().add(number * room).cast()
                        })
                    }
                }
                (Side::Runs(value, run), ..) => {
                    let before = if done == 0 { 0 } else { (block.start % run + done) / run };
                    Lines { first: place(value).wrapping_add(before), step: 1, repeats: true }
                }
                (Side::Value(value), ..) => Lines {
                    first: place(value).wrapping_add(done),
                    step: len as isize,
                    repeats: false,
                },
                (Side::View(_), ..) => unreachable!("a view has a walk"),
            };
        }
        let (to, shape) = (to.cast::<T>().wrapping_add(done), [lines, len]);
        vectorized(
            #[inline(always)]
            // SAFETY: the caller's contract, and each operand has these lines.
            move || unsafe {
                match operands.map(|operand| operand.repeats) {
                    [false, false] => combine::<T, OP, 1, 1>(operands, to, shape),
                    [false, true] => combine::<T, OP, 1, 0>(operands, to, shape),
                    [true, false] => combine::<T, OP, 0, 1>(operands, to, shape),
                    [true, true] => unreachable!("such a step is computed once for each run"),
                }
            },
        );
        done += lines * len;
    }
}

/// A tile of a view in its array, or in a copy if it reaches outside that.
///
/// # Safety
/// The array is on the host, and `spare` gives room for the tile and a cache line more.
#[inline(always)]
unsafe fn locate<T: Element>(
    pass: &Pass<'_>,
    view: u16,
    tile: Tile,
    spare: impl FnOnce() -> *mut T,
) -> Lines<T> {
    let Source::Array(array, _) = pass.program.views[usize::from(view)].source else {
        unreachable!("a side shows an array")
    };
    let (array, repeats) = (&pass.viewed[usize::from(array)], tile.stride == 0);
    let elements = array.run_at(0, &mut 0).0.cast::<T>().cast_const();
    if tile.lies_within(array.len) {
        return Lines { first: elements.wrapping_offset(tile.first), step: tile.step, repeats };
    }
    let (tile, copy) = (Tile { len: if repeats { 1 } else { tile.len }, ..tile }, spare());
    // SAFETY: the caller's contract.
    unsafe { tile.gather_checked(elements, array.len, copy) };
    Lines { first: copy, step: tile.len as isize, repeats }
}

/// `A` and `B` are the operands' strides along a line.
///
/// # Safety
/// The operands have so many lines of so many elements, and `to` has room for them elsewhere.
#[inline(always)]
unsafe fn combine<T: Float, const OP: u8, const A: usize, const B: usize>(
    [a, b]: [Lines<T>; 2],
    to: *mut T,
    [lines, len]: [usize; 2],
) {
    for line in 0..lines {
        // SAFETY: the caller's contract.
        unsafe {
            let (a, b) =
                (a.first.offset(line as isize * a.step), b.first.offset(line as isize * b.step));
            let (to, (first_a, first_b)) = (to.add(line * len), (*a, *b));
            let at = |index: usize| {
                let a = if A == 0 { first_a } else { *a.add(index) };
                apply::<T, OP>(a, if B == 0 { first_b } else { *b.add(index) })
            };
            let Some(last) = len.checked_sub(TILED_LINE) else {
                (0..len).for_each(|index| to.add(index).write(at(index)));
                continue;
            };
            // The last vector may overlap the one before.
            let mut next = 0;
            while next < len {
                // Otherwise the compiler makes vectors across these, with gathers and scatters.
                black_box(());
                let first = next.min(last);
                to.add(first).cast::<[T; TILED_LINE]>().write(from_fn(
                    #[inline(always)]
                    |lane| at(first + lane),
                ));
                next += TILED_LINE;
            }
        }
    }
}
