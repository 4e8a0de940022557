//! Typed expressions, their sources and their methods.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use kernels::ops::{Op, cast};

use super::AnyExpr;
use crate::graph::Length;
use crate::memory::Source;
use crate::program::Callee;
use crate::{Element, Error, Result};

macro_rules! classes {
    ($($(#[$doc:meta])* $class:ident: $parent:ident = $($type:ty)*;)*) => {$(
        $(#[$doc])*
        pub trait $class: $parent {}
        $(impl $class for $type {})*
    )*};
}

classes! {
    /// Every element type but `bool`.
    Number: Element = u8 i8 u16 i16 u32 i32 u64 i64 f32 f64;
    /// The integer element types.
    Integer: Number = u8 i8 u16 i16 u32 i32 u64 i64;
    /// `f32` and `f64`.
    Float: Number = f32 f64;
    /// The integer element types and `bool`.
    Bits: Element = bool u8 i8 u16 i16 u32 i32 u64 i64;
}

/// A lazy array of `T`: a recipe for each element, which borrows its inputs.
///
/// It has Rust's operators, with another expression or a scalar on either side; [`Op`] gives their
/// edge cases. Cloning is cheap, and operators also take references. However long it grows, an
/// engine runs it in one pass, and computes each distinct subexpression once.
///
/// ```
/// # use breakeven::{Engine, input};
/// let (a, b) = ([1.0_f32, 2.0], [0.5_f32, 0.25]);
/// let c = 2.0 * input(&a) + input(&b);
/// assert_eq!(Engine::new().eval(c.gt(3.0).select(&c, 0.0))?, [0.0, 4.25]);
/// # Ok::<(), breakeven::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "an expression does nothing until an engine runs it"]
pub struct Expr<'a, T> {
    any: AnyExpr<'a>,
    element: PhantomData<T>,
}

/// An expression, a reference to one, or a scalar that stands for every element.
///
/// A scalar is an argument of the kernel, so another value needs no new compile. Equal scalars
/// count as one, so that equal subexpressions do: `a * x + b` has a second kernel for `a == b`.
pub trait IntoExpr<'a, T> {
    /// The expression.
    fn into_expr(self) -> Expr<'a, T>;
}

impl<'a, T: Element> IntoExpr<'a, T> for T {
    fn into_expr(self) -> Expr<'a, T> {
        Expr::new(AnyExpr::scalar(self))
    }
}

impl<'a, 'longer: 'a, T: Element> IntoExpr<'a, T> for Expr<'longer, T> {
    fn into_expr(self) -> Expr<'a, T> {
        self
    }
}

impl<'a, 'longer: 'a, T: Element> IntoExpr<'a, T> for &Expr<'longer, T> {
    fn into_expr(self) -> Expr<'a, T> {
        self.clone()
    }
}

impl<'a, T> From<Expr<'a, T>> for AnyExpr<'a> {
    fn from(expr: Expr<'a, T>) -> Self {
        expr.any
    }
}

impl<'a> AnyExpr<'a> {
    /// The same expression with its type known.
    ///
    /// # Errors
    /// Its elements are not of type `T`.
    pub fn typed<T: Element>(&self) -> Result<Expr<'a, T>> {
        if self.dtype() != T::DTYPE {
            let text = format!("the expression gives {}, not {}", self.dtype(), T::NAME);
            return Err(Error::Invalid(text));
        }
        Ok(Expr::new(self.clone()))
    }
}

/// The elements of an array, on the host or on the device.
pub fn input<'a, T: Element>(array: impl Into<Source<'a, T>>) -> Expr<'a, T> {
    Expr::new(AnyExpr::input(array.into().array))
}

/// `0, 1, … len - 1`, which no memory holds.
pub fn index<'a>(len: usize) -> Expr<'a, u64> {
    Expr::new(AnyExpr::index(Length::Known(len)))
}

/// `len` random elements, which no memory holds: floats uniform in [0, 1), the rest over their type.
///
/// They depend only on `seed` and the index. They are no good as secrets.
pub fn random<'a, T: Element>(seed: u64, len: usize) -> Expr<'a, T> {
    index(len).random(seed)
}

macro_rules! methods {
    ($class:ident: $($(#[$doc:meta])* $name:ident($($operand:ident),*) = $op:ident -> $result:ty;)*) => {
        impl<'a, T: $class> Expr<'a, T> {$(
            $(#[$doc])*
            pub fn $name(&self $(, $operand: impl IntoExpr<'a, T>)*) -> Expr<'a, $result> {
                Self::apply(Op::$op, [self.clone() $(, $operand.into_expr())*])
            }
        )*}
    };
}

methods! { Element:
    /// The lesser of each pair. NaN spreads, and -0 is less than +0.
    minimum(other) = Min -> T;
    /// The greater of each pair, likewise.
    maximum(other) = Max -> T;
}

methods! { Number:
    /// The magnitude.
    abs() = Abs -> T;
    /// -1, 0 or 1. Either zero gives +0, and NaN gives NaN.
    sign() = Sign -> T;
    /// `1 / self`; integers round towards zero.
    reciprocal() = Reciprocal -> T;
    /// To the power `exponent`.
    pow(exponent) = Pow -> T;
    /// The quotient rounded down, as NumPy's `//`.
    floor_div(divisor) = FloorDiv -> T;
    /// The remainder with the divisor's sign, as NumPy's `%`.
    modulo(divisor) = Modulo -> T;
}

methods! { Float:
    /// The square root.
    sqrt() = Sqrt -> T;
    /// Rounded down.
    floor() = Floor -> T;
    /// Rounded up.
    ceil() = Ceil -> T;
    /// Rounded towards zero.
    trunc() = Trunc -> T;
    /// Rounded to the nearest integer, ties to even, as in NumPy.
    round() = Round -> T;
    /// `self * factor + addend` with one rounding. Nothing else is ever fused.
    fma(factor, addend) = Fma -> T;
    /// Whether it is NaN.
    is_nan() = IsNan -> bool;
    /// The sine.
    sin() = Sin -> T;
    /// The cosine.
    cos() = Cos -> T;
    /// The tangent.
    tan() = Tan -> T;
    /// e to this power.
    exp() = Exp -> T;
    /// The natural logarithm.
    log() = Log -> T;
    /// The hyperbolic tangent.
    tanh() = Tanh -> T;
    /// The error function.
    erf() = Erf -> T;
    /// The angle of the point `(x, self)`.
    atan2(x) = Atan2 -> T;
    /// 2 to this power.
    exp2() = Exp2 -> T;
    /// `exp(self) - 1`, which keeps its precision near 0.
    expm1() = Expm1 -> T;
    /// The logarithm to base 2.
    log2() = Log2 -> T;
    /// The logarithm to base 10.
    log10() = Log10 -> T;
    /// `log(1 + self)`, which keeps its precision near 0.
    log1p() = Log1p -> T;
    /// `log(exp(self) + exp(other))`, without overflow.
    logaddexp(other) = LogAddExp -> T;
    /// The cube root.
    cbrt() = Cbrt -> T;
    /// The length of the vector `(self, other)`, without overflow.
    hypot(other) = Hypot -> T;
    /// The inverse sine.
    asin() = Asin -> T;
    /// The inverse cosine.
    acos() = Acos -> T;
    /// The inverse tangent.
    atan() = Atan -> T;
    /// The hyperbolic sine.
    sinh() = Sinh -> T;
    /// The hyperbolic cosine.
    cosh() = Cosh -> T;
    /// The inverse hyperbolic sine.
    asinh() = Asinh -> T;
    /// The inverse hyperbolic cosine.
    acosh() = Acosh -> T;
    /// The inverse hyperbolic tangent.
    atanh() = Atanh -> T;
    /// `1 - erf(self)`, which keeps its precision for large numbers.
    erfc() = Erfc -> T;
    /// With the sign of `sign`. A NaN counts as positive.
    copysign(sign) = CopySign -> T;
    /// The neighbouring float on the side of `towards`.
    nextafter(towards) = NextAfter -> T;
    /// Whether it is negative or -0. A NaN never is.
    signbit() = SignBit -> bool;
}

impl<'a, T: Element> Expr<'a, T> {
    /// `any` has type `T`.
    pub(crate) fn new(any: AnyExpr<'a>) -> Self {
        debug_assert_eq!(any.dtype(), T::DTYPE);
        Self { any, element: PhantomData }
    }

    /// `op` exists for `T`, takes `N` of them, and gives `R`.
    pub(crate) fn apply<R: Element, const N: usize>(op: Op, operands: [Self; N]) -> Expr<'a, R> {
        Expr::new(AnyExpr::call(
            Callee::Builtin(op, T::DTYPE),
            operands.map(AnyExpr::from),
            R::DTYPE,
        ))
    }

    /// Converts each element as Rust's `as` does: integers wrap, and floats saturate, with NaN
    /// giving 0. A number becomes `true` unless it is zero.
    pub fn cast<U: Element>(&self) -> Expr<'a, U> {
        Expr::new(self.any.cast(U::DTYPE))
    }

    /// Held between `low` and `high`. NaN spreads.
    pub fn clamp(&self, low: impl IntoExpr<'a, T>, high: impl IntoExpr<'a, T>) -> Self {
        self.maximum(low).minimum(high)
    }
}

impl<T: Number> Expr<'_, T> {
    /// Times itself.
    pub fn square(&self) -> Self {
        self * self
    }
}

impl<'a> Expr<'a, bool> {
    /// `if_true` where this holds and `if_false` elsewhere: NumPy's `where`.
    pub fn select<T: Element>(
        &self,
        if_true: impl IntoExpr<'a, T>,
        if_false: impl IntoExpr<'a, T>,
    ) -> Expr<'a, T> {
        let operands = [self.any.clone(), if_true.into_expr().any, if_false.into_expr().any];
        Expr::new(AnyExpr::call(Callee::Builtin(Op::Select, T::DTYPE), operands, T::DTYPE))
    }
}

impl<'a> Expr<'a, u64> {
    /// The elements of [`random`] at these indices.
    pub fn random<T: Element>(&self, seed: u64) -> Expr<'a, T> {
        let operands = [AnyExpr::scalar(seed), self.any.clone()];
        Expr::new(AnyExpr::call(Callee::Builtin(Op::Random, T::DTYPE), operands, T::DTYPE))
    }

    /// The standard normal numbers at these indices in the stream of `seed`.
    ///
    /// ```
    /// # use breakeven::{Engine, index};
    /// let variance = Engine::new().variance(index(100_000).normal::<f32>(7))?;
    /// assert!((variance - 1.0).abs() < 0.02);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    pub fn normal<T: Float>(&self, seed: u64) -> Expr<'a, T> {
        let operands = [AnyExpr::scalar(seed), self.any.clone()];
        Expr::new(AnyExpr::call(Callee::Builtin(Op::RandomNormal, T::DTYPE), operands, T::DTYPE))
    }

    /// The random integers at these indices in the stream of `seed`. All in `range` are equally
    /// likely, to one part in 2^32, and the type makes no difference to which are drawn.
    ///
    /// ```
    /// # use breakeven::{Engine, index};
    /// let dice = index(1000).integers(7, 1..=6_u8)?;
    /// assert_eq!(Engine::new().max(dice)?, 6);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// The range is empty.
    pub fn integers<T: Integer>(&self, seed: u64, range: RangeInclusive<T>) -> Result<Expr<'a, T>> {
        let (least, greatest) = (*range.start(), *range.end());
        if range.is_empty() {
            return Err(Error::Invalid(format!(
                "there are no integers from {least} to {greatest}"
            )));
        }
        let last = cast::<T, u64>(greatest).wrapping_sub(cast(least));
        // A range that fits in 32 bits needs half as many random bits.
        let last = u32::try_from(last).map_or_else(|_| AnyExpr::scalar(last), AnyExpr::scalar);
        let offsets =
            AnyExpr::apply(Op::RandomInteger, &[AnyExpr::scalar(seed), self.any.clone(), last])?;
        Ok(Expr::<T>::new(offsets.cast(T::DTYPE)) + least)
    }
}
