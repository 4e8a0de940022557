//! Loops of one or two sums, differences or products, whose result may lie where an operand does.
//!
//! Such a step does little but load and store, so two in one loop take hardly longer than one.

use std::ops::{Add, Mul, Sub};

use kernels::ops::{Op, cast};

use super::vectors::{unrolled, with_width};
use crate::memory::host::{self, Cache};
use crate::program::{BlockFn, Callee, Width};
use crate::{Dtype, Element};

/// Elements that are all read before any is written. The compiler then uses vectors with no proof that
/// the arrays are apart.
const STRIDE: usize = 16;

/// An operation as a constant. The last leaves its first operand as it is.
const ADD: u8 = 0;
const SUB: u8 = 1;
const MUL: u8 = 2;
const NOTHING: u8 = 3;

trait Arithmetic: Element {
    fn apply<const OP: u8>(self, other: Self) -> Self;
}

macro_rules! arithmetic {
    ($($($type:ty),*: $add:ident $sub:ident $mul:ident;)*) => {$($(
        impl Arithmetic for $type {
            #[inline(always)]
            fn apply<const OP: u8>(self, other: Self) -> Self {
                match OP {
                    ADD => self.$add(other),
                    SUB => self.$sub(other),
                    MUL => self.$mul(other),
                    _ => self,
                }
            }
        }
    )*)*};
}

arithmetic! {
    f32, f64: add sub mul;
    u32, u64: wrapping_add wrapping_sub wrapping_mul;
}

/// As a [`BlockFn`] with one result, which also learns which operands are scalars.
pub type MixedFn = unsafe fn(
    operands: [*const u8; 4],
    are_scalars: [bool; 4],
    result: *mut u8,
    len: usize,
    width: Width,
);

/// The instance of a generic loop for `callee`, and `then` of its result and a third operand, if there is one.
macro_rules! instance {
    ($function:ident, $callee:expr, $then:expr) => {{
        let Callee::Builtin(first, dtype) = $callee else { return None };
        match dtype {
            Dtype::F32 => instance!(@floats $function, (first, $then), f32),
            Dtype::F64 => instance!(@floats $function, (first, $then), f64),
            Dtype::U32 | Dtype::I32 => instance!(@integers $function, (first, $then), u32),
            Dtype::U64 | Dtype::I64 => instance!(@integers $function, (first, $then), u64),
            _ => None,
        }
    }};
    (@floats $function:ident, $ops:expr, $T:ty) => {
        instance!(@each $function, $ops, $T: None => NOTHING, Some(Op::Add) => ADD,
            Some(Op::Sub) => SUB, Some(Op::Mul) => MUL)
    };
    (@integers $function:ident, $ops:expr, $T:ty) => {
        instance!(@each $function, $ops, $T: None => NOTHING, Some(Op::Add) => ADD)
    };
    (@each $function:ident, $ops:expr, $T:ty: $($then:pat => $THEN:ident),*) => {
        match $ops {
            $((Op::Add, $then) => Some($function::<$T, ADD, $THEN>),
              (Op::Sub, $then) => Some($function::<$T, SUB, $THEN>),
              (Op::Mul, $then) => Some($function::<$T, MUL, $THEN>),)*
            _ => None,
        }
    };
}

/// The loop of `callee`, and `then` of its result and a third operand, if there is one.
pub fn find(callee: Callee, then: Option<Op>) -> Option<BlockFn> {
    instance!(run, callee, then)
}

/// The same for operands of which some are scalars. It reads only the start of those, so that the
/// constants of a long formula do not fill the first cache.
pub fn find_mixed(callee: Callee, then: Option<Op>) -> Option<MixedFn> {
    instance!(mixed, callee, then)
}

/// The loop of a product and a sum whose first factor is a scalar, which it keeps in a register.
pub fn find_scaled(callee: Callee, then: Option<Op>) -> Option<BlockFn> {
    match (callee, then) {
        (Callee::Builtin(Op::Mul, Dtype::F32), Some(Op::Add)) => Some(scaled::<f32>),
        (Callee::Builtin(Op::Mul, Dtype::F64), Some(Op::Add)) => Some(scaled::<f64>),
        _ => None,
    }
}

/// # Safety
/// As for [`block_fn`](super::block_fn), but the result's array may be an operand's.
unsafe fn run<T: Arithmetic, const FIRST: u8, const THEN: u8>(
    operands: [*const u8; 4],
    [result, _]: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    let [a, b, c, _] = operands.map(<*const u8>::cast::<T>);
    // SAFETY: the caller's contract. An operand that is not used is some other one.
    unsafe {
        let at = move |first: usize, lane: usize| {
            let index = first + lane;
            (*a.add(index)).apply::<FIRST>(*b.add(index)).apply::<THEN>(*c.add(index))
        };
        fill(result.cast(), len, width, at, |_| ());
    }
}

/// # Safety
/// As for [`run`].
unsafe fn mixed<T: Arithmetic, const FIRST: u8, const THEN: u8>(
    operands: [*const u8; 4],
    are_scalars: [bool; 4],
    result: *mut u8,
    len: usize,
    width: Width,
) {
    let masks = are_scalars.map(|is_scalar| if is_scalar { 0 } else { usize::MAX });
    // SAFETY: the caller's contract. An operand that is not used is some other one.
    unsafe {
        let of = move |operand: usize, first: usize, lane: usize| {
            *operands[operand].cast::<T>().add(first & masks[operand]).add(lane)
        };
        fill(
            result.cast(),
            len,
            width,
            #[inline(always)]
            move |first, lane| {
                let pair = of(0, first, lane).apply::<FIRST>(of(1, first, lane));
                pair.apply::<THEN>(of(2, first, lane))
            },
            |_| (),
        );
    }
}

/// # Safety
/// As for [`run`], but the first operand's array has only the scalar.
unsafe fn scaled<T: Arithmetic>(
    operands: [*const u8; 4],
    [result, _]: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    // The loop does little but wait for the second cache. Fetching from that ahead saves a tenth of
    // its time on a Xeon when the arrays differ in alignment.
    const AHEAD_BYTES: usize = 1024;
    let [scalar, x, y, _] = operands.map(<*const u8>::cast::<T>);
    let fetch_ahead = move |first: usize| {
        for array in [operands[1], operands[2], result] {
            host::prefetch(
                Cache::First,
                array.wrapping_add(first * size_of::<T>() + AHEAD_BYTES),
                STRIDE * size_of::<T>(),
            );
        }
    };
    // SAFETY: the caller's contract.
    unsafe {
        let scalar = *scalar;
        fill(
            result.cast(),
            len,
            width,
            #[inline(always)]
            move |first, lane| {
                scalar.apply::<MUL>(*x.add(first + lane)).apply::<ADD>(*y.add(first + lane))
            },
            fetch_ahead,
        );
    }
}

/// The sum in `f64` of two operands of `f32`, or of two such pairs.
///
/// # Safety
/// As for [`block_fn`](super::block_fn).
pub unsafe fn wide_sum<const TERMS: usize>(
    operands: [*const u8; 4],
    [result, _]: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    // SAFETY: the caller's contract.
    unsafe {
        let term = move |term: usize, index| f64::from(*operands[term].cast::<f32>().add(index));
        fill(
            result.cast(),
            len,
            width,
            #[inline(always)]
            move |first, lane| {
                let pair = |pair| term(pair, first + lane) + term(pair + 1, first + lane);
                if TERMS == 2 { pair(0) } else { pair(0) + pair(2) }
            },
            |_| (),
        );
    }
}

/// The loop that holds floats above the scalar that is its second operand, then below the third, or either.
pub fn find_clamp(dtype: Dtype, has_bounds: [bool; 2]) -> BlockFn {
    fn of<T: Element>(has_bounds: [bool; 2]) -> BlockFn {
        match has_bounds {
            [true, true] => clamp::<T, true, true>,
            [true, false] => clamp::<T, true, false>,
            [false, _] => clamp::<T, false, true>,
        }
    }
    if dtype == Dtype::F32 { of::<f32>(has_bounds) } else { of::<f64>(has_bounds) }
}

/// One comparison for each bound gives what `maximum` and `minimum` do.
///
/// # Safety
/// As for [`run`], but the arrays of the bounds have only the scalars.
unsafe fn clamp<T: Element, const HAS_LOW: bool, const HAS_HIGH: bool>(
    operands: [*const u8; 4],
    [result, _]: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    let [items, low, high, _] = operands.map(<*const u8>::cast::<T>);
    // SAFETY: the caller's contract. An operand that is not used is some other one.
    unsafe {
        let (low, high) = (*low, *high);
        if HAS_LOW && low.is_nan() || HAS_HIGH && high.is_nan() {
            return (0..len).for_each(|at| result.cast::<T>().add(at).write(cast(f32::NAN)));
        }
        // The zeros compare as equal, but a low bound of -0 leaves +0 as it is, and a high one of +0 leaves -0.
        let floor = if low.to_key() == cast::<f32, T>(-0.0).to_key() {
            T::from_key(low.to_key() - 1)
        } else {
            low
        };
        let ceiling = if high.to_word() == 0 { T::from_key(high.to_key() + 1) } else { high };
        fill(
            result.cast(),
            len,
            width,
            #[inline(always)]
            move |first, lane| {
                let item = *items.add(first + lane);
                let item = if HAS_LOW && item <= floor { low } else { item };
                if HAS_HIGH && item >= ceiling { high } else { item }
            },
            |_| (),
        );
    }
}

/// `at` gives the element that is so many places after the first of a stride.
///
/// # Safety
/// `result` has room for `len` elements.
#[inline(always)]
unsafe fn fill<T: Element>(
    result: *mut T,
    len: usize,
    width: Width,
    at: impl Fn(usize, usize) -> T,
    before_stride: impl Fn(usize),
) {
    // SAFETY: the caller's contract.
    with_width(
        width,
        #[inline(always)]
        move || unsafe {
            let whole = len - len % STRIDE;
            for first in (0..whole).step_by(STRIDE) {
                before_stride(first);
                // Otherwise the compiler makes vectors across the strides, with gathers and scatters.
                std::hint::black_box(());
                result.add(first).cast::<[T; STRIDE]>().write(unrolled(
                    #[inline(always)]
                    |lane| at(first, lane),
                ));
            }
            (whole..len).for_each(|index| result.add(index).write(at(index, 0)));
        },
    );
}
