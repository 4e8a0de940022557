//! Operations that have no vector instruction, but need none for a block of moderate numbers.

use kernels::ops::{Op, cast};

use super::loops;
use super::vectors::with_width;
use crate::program::{BlockFn, Callee, Width};
use crate::{Dtype, Element};

/// The loop of an operation that has a shortcut.
pub fn find(callee: Callee) -> Option<BlockFn> {
    use Dtype::*;
    Some(match callee {
        Callee::Builtin(Op::FloorDiv, I32) => divide::<i32, false>,
        Callee::Builtin(Op::FloorDiv, U32) => divide::<u32, false>,
        Callee::Builtin(Op::FloorDiv, I64) => divide::<i64, false>,
        Callee::Builtin(Op::FloorDiv, U64) => divide::<u64, false>,
        Callee::Builtin(Op::Modulo, I32) => divide::<i32, true>,
        Callee::Builtin(Op::Modulo, U32) => divide::<u32, true>,
        Callee::Builtin(Op::Modulo, I64) => divide::<i64, true>,
        Callee::Builtin(Op::Modulo, U64) => divide::<u64, true>,
        Callee::Cast { from: F32, to } => return to_integers::<f32>(to),
        Callee::Cast { from: F64, to } => return to_integers::<f64>(to),
        _ => return None,
    })
}

fn to_integers<F: Element>(dtype: Dtype) -> Option<BlockFn> {
    Some(match dtype {
        Dtype::U8 => saturate::<F, u8>,
        Dtype::I8 => saturate::<F, i8>,
        Dtype::U16 => saturate::<F, u16>,
        Dtype::I16 => saturate::<F, i16>,
        Dtype::I32 => truncate::<F, i32>,
        Dtype::U32 => truncate::<F, u32>,
        Dtype::I64 => truncate::<F, i64>,
        Dtype::U64 => truncate::<F, u64>,
        _ => return None,
    })
}

/// Added to a whole number below [`MODERATE`], it leaves that number in its own low bits.
const MAGIC: f64 = (3_u64 << 51) as f64;
const MODERATE: f64 = (1_u64 << 50) as f64;

/// A whole number as an integer, which wraps.
#[inline(always)]
fn integer<T: Element>(whole: f64) -> T {
    T::from_word((whole + MAGIC).to_bits().wrapping_sub(MAGIC.to_bits()))
}

/// Such a quotient of floats is never rounded as far as the next whole number.
///
/// # Safety
/// As for [`block_fn`](super::block_fn).
unsafe fn divide<T: Element, const IS_MODULO: bool>(
    operands: [*const u8; 4],
    results: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    let callee = Callee::Builtin(if IS_MODULO { Op::Modulo } else { Op::FloorDiv }, T::DTYPE);
    let [dividends, divisors, ..] = operands.map(<*const u8>::cast::<T>);
    // SAFETY: the caller's contract.
    unsafe {
        attempt(
            callee,
            (operands, results, len, width),
            #[inline(always)]
            move |index| {
                let (a, b) =
                    (cast::<T, f64>(*dividends.add(index)), cast::<T, f64>(*divisors.add(index)));
                let quotient = (a / b).floor();
                let is_right = (a.abs() < MODERATE) & (b.abs() < MODERATE) & (b != 0.0);
                (integer::<T>(if IS_MODULO { a - quotient * b } else { quotient }), is_right)
            },
        );
    }
}

/// # Safety
/// As for [`block_fn`](super::block_fn).
unsafe fn truncate<F: Element, T: Element>(
    operands: [*const u8; 4],
    results: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    let callee = Callee::Cast { from: F::DTYPE, to: T::DTYPE };
    let [least, most] = [-MODERATE, MODERATE].map(|bound| cast::<T, f64>(cast(bound)));
    // SAFETY: the caller's contract.
    unsafe {
        attempt(
            callee,
            (operands, results, len, width),
            #[inline(always)]
            move |index| {
                let whole = cast::<F, f64>(*operands[0].cast::<F>().add(index)).trunc();
                (integer::<T>(whole), (least <= whole) & (whole <= most))
            },
        );
    }
}

/// Floats that are held within the range of a narrow `T` need no check.
///
/// # Safety
/// As for [`block_fn`](super::block_fn), and both `F` and `i32` hold every `T`.
unsafe fn saturate<F: Element, T: Element>(
    operands: [*const u8; 4],
    results: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    with_width(
        width,
        #[inline(always)]
        move || {
            let [least, most] = [f32::MIN, f32::MAX].map(|bound| cast::<T, F>(cast(bound)));
            for index in 0..len {
                // SAFETY: the caller's contract, and what is converted lies between the bounds.
                unsafe {
                    let item = *operands[0].cast::<F>().add(index);
                    let item =
                        if T::DTYPE.is_signed() && item.is_nan() { F::default() } else { item };
                    let item = if item > least { item } else { least };
                    let item = if item < most { item } else { most };
                    let whole: i32 = cast::<F, f64>(item).to_int_unchecked();
                    results[0].cast::<T>().add(index).write(cast(whole));
                }
            }
        },
    );
}

/// Stores what `guess` gives for each index, and runs the operation's own loop unless all were right.
///
/// # Safety
/// As for [`block_fn`](super::block_fn), and the operation gives a `T`.
#[inline(always)]
unsafe fn attempt<T>(
    callee: Callee,
    (operands, results, len, width): ([*const u8; 4], [*mut u8; 2], usize, Width),
    guess: impl Fn(usize) -> (T, bool),
) {
    // SAFETY: the caller's contract.
    unsafe {
        let all_are_right = with_width(
            width,
            #[inline(always)]
            move || {
                let mut all_are_right = true;
                for index in 0..len {
                    let (result, is_right) = guess(index);
                    results[0].cast::<T>().add(index).write(result);
                    all_are_right &= is_right;
                }
                all_are_right
            },
        );
        if !all_are_right {
            loops::find(callee)(operands, results, len, width);
        }
    }
}
