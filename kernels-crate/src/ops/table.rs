//! The built-in operations: one table makes their inlined functions and finds them for the CPU.

use super::math::angle::{self, Angle};
use super::math::{self, remainder, trigonometry};
use super::{Operation, cast, maximum, minimum, random};
use crate::element::{Dtype, Element};
use crate::simt::truth;

/// A built-in operation on elements. Its operands share one type, unless it says otherwise.
///
/// Integer overflow wraps, and an integer division by zero gives 0, as does its remainder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`; integers round towards zero.
    Div,
    /// `a % b`, with the sign of `a`.
    Rem,
    /// `a / b` rounded down, as NumPy's `//`.
    FloorDiv,
    /// The remainder with the sign of `b`, as NumPy's `%`.
    Modulo,
    /// `-a`.
    Neg,
    /// The magnitude.
    Abs,
    /// The lesser. NaN spreads, and -0 is less than +0.
    Min,
    /// The greater. NaN spreads, and -0 is less than +0.
    Max,
    /// `a` to the power `b`. For integers, a negative power rounds towards zero.
    Pow,
    /// `a & b`.
    And,
    /// `a | b`.
    Or,
    /// `a ^ b`.
    Xor,
    /// `!a`.
    Not,
    /// `a << b`; 0 if `b` is negative or at least the width.
    Shl,
    /// `a >> b`; 0 or -1 if `b` is negative or at least the width.
    Shr,
    /// `a == b`.
    Eq,
    /// `a != b`.
    Ne,
    /// `a < b`.
    Lt,
    /// `a <= b`.
    Le,
    /// `a > b`.
    Gt,
    /// `a >= b`.
    Ge,
    /// `if mask { a } else { b }`, of a `bool` and two elements.
    Select,
    /// The square root.
    Sqrt,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds towards zero.
    Trunc,
    /// Rounds to the nearest integer, ties to even.
    Round,
    /// `a * b + c` with one rounding.
    Fma,
    /// Whether `a` is NaN.
    IsNan,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The tangent.
    Tan,
    /// e to the power `a`.
    Exp,
    /// The natural logarithm.
    Log,
    /// The hyperbolic tangent.
    Tanh,
    /// The error function.
    Erf,
    /// The angle of the point `(b, a)`.
    Atan2,
    /// An integer with its bytes in the other order.
    SwapBytes,
    /// The `f32` equal to the half-precision float whose bits are the `u16` `a`.
    HalfToFloat,
    /// [`Element::to_key`]: greatest for the maximum and for NaN.
    #[doc(hidden)]
    MaxKey,
    /// The complement of the key, so greatest for the minimum, and again for NaN.
    #[doc(hidden)]
    MinKey,
    /// A uniform element from a `u64` seed and a `u64` index.
    #[doc(hidden)]
    Random = 45, // The number that it was released with.
    /// 2 to the power `a`.
    Exp2,
    /// `exp(a) - 1`, precise near 0.
    Expm1,
    /// The logarithm to base 2.
    Log2,
    /// The logarithm to base 10.
    Log10,
    /// `log(1 + a)`, precise near 0.
    Log1p,
    /// `log(exp(a) + exp(b))`, without overflow.
    LogAddExp,
    /// The cube root.
    Cbrt,
    /// The length of the vector `(a, b)`.
    Hypot,
    /// The inverse sine.
    Asin,
    /// The inverse cosine.
    Acos,
    /// The inverse tangent.
    Atan,
    /// The hyperbolic sine.
    Sinh,
    /// The hyperbolic cosine.
    Cosh,
    /// The inverse hyperbolic sine.
    Asinh,
    /// The inverse hyperbolic cosine.
    Acosh,
    /// The inverse hyperbolic tangent.
    Atanh,
    /// `1 - erf(a)`, precise for a large `a`.
    Erfc,
    /// `a` with the sign of `b`. A NaN counts as positive.
    CopySign,
    /// The neighbour of `a` on the side of `b`.
    NextAfter,
    /// Whether `a` is negative or -0. A NaN never is.
    SignBit,
    /// -1, 0 or 1. Either zero gives +0, and NaN gives NaN.
    Sign,
    /// `1 / a`; integers round towards zero.
    Reciprocal,
    /// A standard normal number from a `u64` seed and a `u64` index.
    #[doc(hidden)]
    RandomNormal,
    /// A uniform `u32` or `u64` from a `u64` seed, a `u64` index and its greatest value.
    #[doc(hidden)]
    RandomInteger,
}

/// Code that is generic over the [`Operation`], for [`visit`] to call.
pub trait Visitor {
    /// What it returns.
    type Output;

    /// Runs it for `O`.
    fn visit<O: Operation>(self) -> Self::Output;
}

/// On the GPU, what a `connective` makes of two elements that are `bool`s.
#[inline(always)]
fn on_truths<T: Element>(a: T, b: T, connective: fn(bool, bool) -> bool) -> Option<T> {
    (cfg!(target_arch = "nvptx64") && matches!(T::DTYPE, Dtype::Bool))
        .then(|| cast(connective(cast(a), cast(b))))
}

/// Whether a truncated division's `remainder` is on the other side of zero from the `divisor`.
#[inline(always)]
fn rounded_up<T: Element>(remainder: T, divisor: T) -> bool {
    let zero = T::default();
    (remainder != zero) & ((remainder < zero) != (divisor < zero))
}

#[inline(always)]
fn integer_power<T: Element>(base: T, exponent: T, multiply: impl Fn(T, T) -> T) -> T {
    let (zero, one) = (T::default(), T::from_word(1));
    if exponent < zero && !matches!(cast::<T, i64>(base), -1 | 1) {
        return zero;
    }
    let (mut power, mut square, mut bits) = (one, base, exponent.to_word());
    while bits != 0 {
        if bits & 1 != 0 {
            power = multiply(power, square);
        }
        (square, bits) = (multiply(square, square), bits >> 1);
    }
    power
}

/// Shifts by `count`, or all the way if that is negative or at least the width.
#[inline(always)]
fn shift<T: Element>(bits: T, count: T, by: impl Fn(T, u32) -> T) -> T {
    let count = count.to_word().min(64) as u32;
    // Given one 64-bit shift, LLVM leaves the bound to PTX, which sees only 32 bits of the count.
    if size_of::<T>() == 8 { by(by(bits, count / 2), count - count / 2) } else { by(bits, count) }
}

/// NumPy's `divmod` of floats, given their C remainder.
macro_rules! floored {
    ($a:ident, $b:ident, $remainder:expr) => {{
        let remainder: T = $remainder;
        let step = rounded_up(remainder, $b);
        let inexact = ($a - remainder) / $b - if step { 1.0 } else { 0.0 };
        let below = math::floor(inexact);
        let quotient = if inexact - below > 0.5 { below + 1.0 } else { below };
        let quotient = if inexact == 0.0 { T::copysign(0.0, $a / $b) } else { quotient };
        let modulo = if step { remainder + $b } else { remainder };
        (
            if $b == 0.0 { $a / $b } else { quotient },
            if remainder == 0.0 { T::copysign(0.0, $b) } else { modulo },
        )
    }};
}

/// Calls `$then!(TYPE, …)` for each type of a class.
macro_rules! for_each_type {
    (all, $($rest:tt)*) => { for_each_type!([bool u8 i8 u16 i16 u32 i32 u64 i64 f32 f64], $($rest)*) };
    (bits, $($rest:tt)*) => { for_each_type!([bool u8 i8 u16 i16 u32 i32 u64 i64], $($rest)*) };
    (integers, $($rest:tt)*) => { for_each_type!([u8 i8 u16 i16 u32 i32 u64 i64], $($rest)*) };
    (signed, $($rest:tt)*) => { for_each_type!([i8 i16 i32 i64], $($rest)*) };
    (unsigned, $($rest:tt)*) => { for_each_type!([u8 u16 u32 u64], $($rest)*) };
    (floats, $($rest:tt)*) => { for_each_type!([f32 f64], $($rest)*) };
    ([$($type:ident)*], $then:ident! $arguments:tt) => {{ $($then!($type, $arguments);)* }};
}

/// Defines one operation for one type, and returns its visit if `$dtype` is that type.
macro_rules! define {
    ($type:ident, (
        $dtype:ident, $visitor:ident, $name:expr,
        |$($operand:ident: $operand_type:ty),*| -> $results:ty { $easy:expr }
        $(if $is_hard:block $hard:block $(or $guess:block)?)?
    )) => {
        if $dtype == <$type>::DTYPE {
            #[allow(dead_code, reason = "some rows name their types outright")]
            type T = $type;
            struct Row;
            define!(@impl ($($operand,)*), ($($operand_type,)*), $results, concat!($name, "_", stringify!($type)), $easy $(, $is_hard, $hard $(, $guess)?)?);
            return Some($visitor.visit::<Row>());
        }
    };
    (@impl $pattern:pat, $operands:ty, $results:ty, $name:expr, $easy:expr $(, $is_hard:block, $hard:block $(, $guess:block)?)?) => {
        impl Operation for Row {
            const NAME: &'static str = $name;
            type Operands = $operands;
            type Results = $results;

            #[inline(always)]
            fn easy($pattern: $operands) -> $results { $easy }
            $(
                #[inline(always)]
                fn is_hard($pattern: $operands) -> bool $is_hard

                #[inline(always)]
                fn hard($pattern: $operands) -> $results $hard
                $(
                    #[inline(always)]
                    fn guess($pattern: $operands) -> ($results, bool) $guess
                )?
            )?
        }
        #[cfg(ptx_module = "ops")]
        crate::inlined_function!($name, super::inlined::<Row>);
    };
}

/// Visits the operation `op` on the type `dtype`, if there is one.
///
/// [`Op::Sin`] gives the sine and the cosine, which share most of their work; so does [`Op::Cos`].
#[allow(clippy::bool_comparison, clippy::useless_conversion, reason = "a row serves many types")]
pub fn visit<V: Visitor>(op: Op, dtype: Dtype, visitor: V) -> Option<V::Output> {
    macro_rules! table {
        ($($name:ident $(| $alias:ident)? { $($class:tt: [$($row:tt)*])* })*) => {
            match op {$(
                Op::$name $(| Op::$alias)? => {
                    $(for_each_type!($class, define!(dtype, visitor, stringify!($name), $($row)*));)*
                }
            )*}
        };
    }
    table! {
        Add {
            integers: [|a: T, b: T| -> T { a.wrapping_add(b) }]
            floats: [|a: T, b: T| -> T { a + b }]
        }
        Sub {
            integers: [|a: T, b: T| -> T { a.wrapping_sub(b) }]
            floats: [|a: T, b: T| -> T { a - b }]
        }
        Mul {
            integers: [|a: T, b: T| -> T { a.wrapping_mul(b) }]
            floats: [|a: T, b: T| -> T { a * b }]
        }
        Div {
            integers: [|a: T, b: T| -> T { if b == 0 { 0 } else { a.wrapping_div(b) } }]
            floats: [|a: T, b: T| -> T { a / b }]
        }
        Rem {
            integers: [|a: T, b: T| -> T { a.checked_rem(b).unwrap_or(0) }]
            floats: [|a: T, b: T| -> T { remainder::short(a, b) }
                if { remainder::is_long(a, b) } { remainder::long(a, b) }]
        }
        FloorDiv {
            integers: [|a: T, b: T| -> T {
                if b == 0 { 0 } else { a.wrapping_div(b) - T::from(rounded_up(a.wrapping_rem(b), b)) }
            }]
            floats: [|a: T, b: T| -> T { floored!(a, b, remainder::short(a, b)).0 }
                if { remainder::is_long(a, b) } { floored!(a, b, remainder::long(a, b)).0 }]
        }
        Modulo {
            integers: [|a: T, b: T| -> T {
                a.checked_rem(b).map_or(0, |rest| if rounded_up(rest, b) { rest + b } else { rest })
            }]
            floats: [|a: T, b: T| -> T { floored!(a, b, remainder::short(a, b)).1 }
                if { remainder::is_long(a, b) } { floored!(a, b, remainder::long(a, b)).1 }]
        }
        Neg {
            integers: [|a: T| -> T { a.wrapping_neg() }]
            floats: [|a: T| -> T { -a }]
        }
        Abs {
            signed: [|a: T| -> T { a.wrapping_abs() }]
            unsigned: [|a: T| -> T { a }]
            floats: [|a: T| -> T { a.abs() }]
        }
        Min { all: [|a: T, b: T| -> T { minimum(a, b) }] }
        Max { all: [|a: T, b: T| -> T { maximum(a, b) }] }
        Pow {
            integers: [|a: T, b: T| -> T { integer_power(a, b, T::wrapping_mul) }]
            floats: [|a: T, b: T| -> T { math::pow(a, b) }]
        }
        And { bits: [|a: T, b: T| -> T { on_truths(a, b, truth::both).unwrap_or(a & b) }] }
        Or { bits: [|a: T, b: T| -> T { on_truths(a, b, truth::either).unwrap_or(a | b) }] }
        Xor { bits: [|a: T, b: T| -> T { a ^ b }] }
        Not { bits: [|a: T| -> T { !a }] }
        Shl { integers: [|a: T, b: T| -> T { shift(a, b, T::unbounded_shl) }] }
        Shr { integers: [|a: T, b: T| -> T { shift(a, b, T::unbounded_shr) }] }
        Eq { all: [|a: T, b: T| -> bool { a == b }] }
        Ne { all: [|a: T, b: T| -> bool { a != b }] }
        Lt { all: [|a: T, b: T| -> bool { a < b }] }
        Le { all: [|a: T, b: T| -> bool { a <= b }] }
        Gt { all: [|a: T, b: T| -> bool { a > b }] }
        Ge { all: [|a: T, b: T| -> bool { a >= b }] }
        Select { all: [|mask: bool, a: T, b: T| -> T { if mask { a } else { b } }] }
        Sqrt { floats: [|a: T| -> T { math::sqrt(a) }] }
        Floor { floats: [|a: T| -> T { math::floor(a) }] }
        Ceil { floats: [|a: T| -> T { math::ceil(a) }] }
        Trunc { floats: [|a: T| -> T { math::trunc(a) }] }
        Round { floats: [|a: T| -> T { math::round_ties_even(a) }] }
        Fma { floats: [|a: T, b: T, c: T| -> T { math::fma(a, b, c) }] }
        IsNan { floats: [|a: T| -> bool { a.is_nan() }] }
        Sin | Cos {
            floats: [|a: T| -> (T, T) { trigonometry::sin_cos(Angle::near(a)) }
                if { angle::is_far(a) } { trigonometry::sin_cos(Angle::far(a)) }
                or { let (angle, is_sure) = Angle::guess(a); (trigonometry::sin_cos(angle), is_sure) }]
        }
        Tan {
            floats: [|a: T| -> T { trigonometry::tan(Angle::near(a)) }
                if { angle::is_far(a) } { trigonometry::tan(Angle::far(a)) }]
        }
        Exp { floats: [|a: T| -> T { math::exp(a) }] }
        Log { floats: [|a: T| -> T { math::log(a) }] }
        Tanh { floats: [|a: T| -> T { math::tanh(a) }] }
        Erf { floats: [|a: T| -> T { math::erf(a) }] }
        Atan2 { floats: [|a: T, b: T| -> T { math::atan2(a, b) }] }
        Exp2 { floats: [|a: T| -> T { math::exp2(a) }] }
        Expm1 { floats: [|a: T| -> T { math::expm1(a) }] }
        Log2 { floats: [|a: T| -> T { math::log2(a) }] }
        Log10 { floats: [|a: T| -> T { math::log10(a) }] }
        Log1p { floats: [|a: T| -> T { math::log1p(a) }] }
        LogAddExp { floats: [|a: T, b: T| -> T { math::logaddexp(a, b) }] }
        Cbrt { floats: [|a: T| -> T { math::cbrt(a) }] }
        Hypot { floats: [|a: T, b: T| -> T { math::hypot(a, b) }] }
        Asin { floats: [|a: T| -> T { math::asin(a) }] }
        Acos { floats: [|a: T| -> T { math::acos(a) }] }
        Atan { floats: [|a: T| -> T { math::atan(a) }] }
        Sinh { floats: [|a: T| -> T { math::sinh(a) }] }
        Cosh { floats: [|a: T| -> T { math::cosh(a) }] }
        Asinh { floats: [|a: T| -> T { math::asinh(a) }] }
        Acosh { floats: [|a: T| -> T { math::acosh(a) }] }
        Atanh { floats: [|a: T| -> T { math::atanh(a) }] }
        Erfc { floats: [|a: T| -> T { math::erfc(a) }] }
        CopySign { floats: [|a: T, b: T| -> T { if math::signbit(b) { -a.abs() } else { a.abs() } }] }
        NextAfter { floats: [|a: T, b: T| -> T { math::nextafter(a, b) }] }
        SignBit { floats: [|a: T| -> bool { math::signbit(a) }] }
        Sign {
            signed: [|a: T| -> T { a.signum() }]
            unsigned: [|a: T| -> T { a.min(1) }]
            floats: [|a: T| -> T { math::sign(a) }]
        }
        Reciprocal {
            signed: [|a: T| -> T { if a.unsigned_abs() == 1 { a } else { 0 } }]
            unsigned: [|a: T| -> T { T::from(a == 1) }]
            floats: [|a: T| -> T { 1.0 / a }]
        }
        SwapBytes { integers: [|a: T| -> T { a.swap_bytes() }] }
        HalfToFloat { [u16]: [|a: T| -> f32 { math::half_to_float(a) }] }
        MaxKey { all: [|a: T| -> u64 { a.to_key() }] }
        MinKey { all: [|a: T| -> u64 { if Element::is_nan(a) { u64::MAX } else { !a.to_key() } }] }
        Random { all: [|seed: u64, index: u64| -> T { random::uniform(random::bits(seed, index)) }] }
        RandomNormal { floats: [|seed: u64, index: u64| -> T { random::normal(seed, index) }] }
        RandomInteger {
            [u32]: [|seed: u64, index: u64, last: T| -> T { random::narrow_integer(seed, index, last) }]
            [u64]: [|seed: u64, index: u64, last: T| -> T { random::wide_integer(seed, index, last) }]
        }
    }
    None
}

/// Visits the operation that [`cast`]s from one type to another.
pub fn visit_cast<V: Visitor>(from: Dtype, to: Dtype, visitor: V) -> Option<V::Output> {
    macro_rules! cast_to {
        ($to:ident, ()) => {
            if to == <$to>::DTYPE {
                for_each_type!(
                    all,
                    define!(from, visitor, concat!("As_", stringify!($to)), |a: T| -> $to {
                        cast(a)
                    })
                );
            }
        };
    }
    for_each_type!(all, cast_to!());
    None
}
