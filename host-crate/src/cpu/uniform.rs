//! Operations on integers that cost far less when their second operand is the same throughout a block.

use kernels::ops::{Op, cast};

use super::loops;
use super::vectors::with_width;
use crate::program::{BlockFn, Callee, Width};
use crate::{Dtype, Element};

/// A shorter block does not repay finding a reciprocal.
const LEAST_LEN: usize = 32;

/// An operation as a constant: its place here.
const OPS: [Op; 5] = [Op::FloorDiv, Op::Modulo, Op::Shl, Op::Shr, Op::Pow];

/// The loop of such an operation, which takes any operands.
pub fn find(callee: Callee) -> Option<BlockFn> {
    fn of<T: Element, U: Bits>(op: Op) -> Option<BlockFn> {
        let loops: [BlockFn; OPS.len()] =
            [run::<T, U, 0>, run::<T, U, 1>, run::<T, U, 2>, run::<T, U, 3>, run::<T, U, 4>];
        Some(loops[OPS.iter().position(|&own| own == op)?])
    }
    let Callee::Builtin(op, dtype) = callee else { return None };
    match dtype {
        // A vector of these has a count for each lane.
        Dtype::U32 | Dtype::I32 if matches!(op, Op::Shl | Op::Shr) => None,
        Dtype::U8 => of::<u8, u8>(op),
        Dtype::I8 => of::<i8, u8>(op),
        Dtype::U16 => of::<u16, u16>(op),
        Dtype::I16 => of::<i16, u16>(op),
        Dtype::U32 => of::<u32, u32>(op),
        Dtype::I32 => of::<i32, u32>(op),
        Dtype::U64 => of::<u64, u64>(op),
        Dtype::I64 => of::<i64, u64>(op),
        _ => None,
    }
}

/// An unsigned type, whose arithmetic wraps.
trait Bits: Element + std::ops::BitXor<Output = Self> {
    fn times(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn left(self, count: u32) -> Self;
    fn right(self, count: u32) -> Self;

    /// Division by a number above 1, as Granlund and Montgomery do it: by the high half of a product.
    fn divider(divisor: Self) -> impl Fn(Self) -> Self;
}

macro_rules! bits {
    ($($type:ty: $double:ty),*) => {$(
        impl Bits for $type {
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn left(self, count: u32) -> Self {
                self.wrapping_shl(count)
            }

            #[inline(always)]
            fn right(self, count: u32) -> Self {
                self.wrapping_shr(count)
            }

            #[inline(always)]
            fn divider(divisor: Self) -> impl Fn(Self) -> Self {
                let (shift, divisor) = ((divisor - 1).ilog2(), <$double>::from(divisor));
                // The reciprocal has one more bit than the type, which is always set.
                let reciprocal = ((((2 << shift) - divisor) << Self::BITS) / divisor + 1) as Self;
                #[inline(always)]
                move |dividend| {
                    let product = <$double>::from(dividend) * <$double>::from(reciprocal);
                    let high = (product >> Self::BITS) as Self;
                    (high + ((dividend - high) >> 1)).right(shift)
                }
            }
        }
    )*};
}

bits!(u8: u16, u16: u32, u32: u64, u64: u128);

/// It computes in `U`, which has the size of `T`.
///
/// # Safety
/// As for [`block_fn`](super::block_fn).
unsafe fn run<T: Element, U: Bits, const OP: usize>(
    operands: [*const u8; 4],
    results: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    // SAFETY: the caller's contract. The results are written before they are read.
    let (firsts, seconds, to) = unsafe {
        let [firsts, seconds] =
            [0, 1].map(|at| std::slice::from_raw_parts(operands[at].cast::<T>(), len));
        (firsts, seconds, std::slice::from_raw_parts_mut(results[0].cast::<T>(), len))
    };
    let is_done = len >= LEAST_LEN
        && with_width(
            width,
            #[inline(always)]
            move || is_uniform(seconds) && apply::<T, U>(OPS[OP], firsts, cast(seconds[0]), to),
        );
    if !is_done {
        let general = loops::general(Callee::Builtin(OPS[OP], T::DTYPE));
        // SAFETY: the caller's contract.
        unsafe { general(operands, results, len, width) }
    }
}

#[inline(always)]
fn is_uniform<T: Element>(items: &[T]) -> bool {
    let differences =
        |found: T, item: &T| T::from_word(found.to_word() | (item.to_word() ^ items[0].to_word()));
    items[0] == items[items.len() - 1]
        && items.iter().fold(T::default(), differences) == T::default()
}

/// Stores `op` of each item and a number, and says so, unless that is one of the edge cases.
#[inline(always)]
fn apply<T: Element, U: Bits>(op: Op, items: &[T], number: i64, to: &mut [T]) -> bool {
    let is_within = (0..8 * size_of::<T>() as i64).contains(&number);
    match op {
        Op::FloorDiv | Op::Modulo if number > 1 => {
            let divide = U::divider(cast(number));
            map(
                items,
                to,
                #[inline(always)]
                |item| {
                    let quotient = rounded_down(item, &divide);
                    match op {
                        Op::FloorDiv => quotient,
                        _ => cast::<T, U>(item).minus(quotient.times(cast(number))),
                    }
                },
            );
        }
        Op::Shl if is_within => map(items, to, |item| cast::<T, U>(item).left(number as u32)),
        Op::Shr if is_within => {
            map(items, to, |item| rounded_down(item, |bits: U| bits.right(number as u32)));
        }
        Op::Pow if number > 2 => {
            // From the exponent's highest bit down. The first step also fills the results.
            for (step, bit) in (0..number.ilog2()).rev().enumerate() {
                for (to, &item) in to.iter_mut().zip(items) {
                    let power = cast::<T, U>(if step == 0 { item } else { *to });
                    let square = power.times(power);
                    *to = cast(if number >> bit & 1 == 1 {
                        square.times(cast(item))
                    } else {
                        square
                    });
                }
            }
        }
        _ => return false,
    }
    true
}

/// A quotient of either sign by an unsigned division: that of a complement is the complement of the quotient.
#[inline(always)]
fn rounded_down<T: Element, U: Bits>(dividend: T, divide: impl Fn(U) -> U) -> U {
    let sign = U::default().minus(cast(dividend < T::default()));
    divide(cast::<T, U>(dividend) ^ sign) ^ sign
}

#[inline(always)]
fn map<T: Element, U: Element>(items: &[T], to: &mut [T], change: impl Fn(T) -> U) {
    for (to, &item) in to.iter_mut().zip(items) {
        *to = cast(change(item));
    }
}
