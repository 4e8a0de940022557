//! The operators and functions on each element of a tensor.

use std::ops;

use super::Ufunc::*;
use super::{Operand, Tensor};
use crate::Op;

macro_rules! binary {
    (@number_first $trait:ident $method:ident $function:expr, $($type:ty)*) => {$(
        impl<'a> ops::$trait<&Tensor<'a>> for $type {
            type Output = Tensor<'a>;

            fn $method(self, right: &Tensor<'a>) -> Tensor<'a> {
                Tensor::apply($function, &[self.into(), right.into()])
            }
        }

        impl<'a> ops::$trait<Tensor<'a>> for $type {
            type Output = Tensor<'a>;

            fn $method(self, right: Tensor<'a>) -> Tensor<'a> {
                ops::$trait::$method(self, &right)
            }
        }
    )*};
    ($($trait:ident $method:ident, $assigning:ident $assign:ident = $function:expr;)*) => {$(
        impl<'a, R: Into<Operand<'a>>> ops::$trait<R> for &Tensor<'a> {
            type Output = Tensor<'a>;

            fn $method(self, right: R) -> Tensor<'a> {
                Tensor::apply($function, &[self.into(), right.into()])
            }
        }

        impl<'a, R: Into<Operand<'a>>> ops::$trait<R> for Tensor<'a> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                Self::apply($function, &[self.into(), right.into()])
            }
        }

        /// The name stands for a new tensor. No memory is written, and clones keep the old value.
        impl<'a, R: Into<Operand<'a>>> ops::$assigning<R> for Tensor<'a> {
            fn $assign(&mut self, right: R) {
                *self = ops::$trait::$method(&*self, right);
            }
        }

        // One type of each kind, so that a literal's need not be written.
        binary!(@number_first $trait $method $function, i64 f64);
    )*};
}

binary! {
    Add add, AddAssign add_assign = Plain(Op::Add);
    Sub sub, SubAssign sub_assign = Plain(Op::Sub);
    Mul mul, MulAssign mul_assign = Plain(Op::Mul);
    Div div, DivAssign div_assign = Divide;
    Rem rem, RemAssign rem_assign = Plain(Op::Modulo);
    BitAnd bitand, BitAndAssign bitand_assign = Plain(Op::And);
    BitOr bitor, BitOrAssign bitor_assign = Plain(Op::Or);
    BitXor bitxor, BitXorAssign bitxor_assign = Plain(Op::Xor);
    Shl shl, ShlAssign shl_assign = Plain(Op::Shl);
    Shr shr, ShrAssign shr_assign = Plain(Op::Shr);
}

macro_rules! unary {
    ($($trait:ident $method:ident),*) => {$(
        impl<'a> ops::$trait for &Tensor<'a> {
            type Output = Tensor<'a>;

            fn $method(self) -> Tensor<'a> {
                Tensor::apply(Plain(Op::$trait), &[self.into()])
            }
        }

        impl ops::$trait for Tensor<'_> {
            type Output = Self;

            fn $method(self) -> Self {
                ops::$trait::$method(&self)
            }
        }
    )*};
}

unary!(Neg neg, Not not);

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*) = $function:expr;)*) => {
        /// Functions on each element, which are NumPy's. So are the operators: `/` gives a float, and
        /// `%` has the divisor's sign.
        impl<'a> Tensor<'a> {$(
            $(#[$doc])*
            pub fn $name(&self $(, $operand: impl Into<Operand<'a>>)*) -> Self {
                Self::apply($function, &[self.into() $(, $operand.into())*])
            }
        )*}
    };
}

methods! {
    /// `self == other`.
    eq(other) = Compare(Op::Eq);
    /// `self != other`.
    ne(other) = Compare(Op::Ne);
    /// `self < other`.
    lt(other) = Compare(Op::Lt);
    /// `self <= other`.
    le(other) = Compare(Op::Le);
    /// `self > other`.
    gt(other) = Compare(Op::Gt);
    /// `self >= other`.
    ge(other) = Compare(Op::Ge);
    /// The lesser of each pair. NaN spreads.
    minimum(other) = Plain(Op::Min);
    /// The greater of each pair, likewise.
    maximum(other) = Plain(Op::Max);
    /// The lesser of each pair, or the one that is not NaN.
    fmin(other) = SkippingNan(Op::Min);
    /// The greater of each pair, likewise.
    fmax(other) = SkippingNan(Op::Max);
    /// Held between `low` and `high`.
    #[doc(alias = "clip")]
    clamp(low, high) = Clamp;
    /// `if_true` where this holds, and `if_false` elsewhere.
    #[doc(alias = "where")]
    select(if_true, if_false) = Where;
    /// The magnitude.
    abs() = Plain(Op::Abs);
    /// -1, 0 or 1. Either zero gives +0, and NaN gives NaN.
    sign() = Plain(Op::Sign);
    /// `1 / self`; integers round towards zero.
    reciprocal() = Plain(Op::Reciprocal);
    /// Times itself.
    square() = Square;
    /// To the power `exponent`.
    pow(exponent) = Plain(Op::Pow);
    /// The quotient rounded down.
    floor_div(divisor) = Plain(Op::FloorDiv);
    /// The remainder with the dividend's sign.
    fmod(divisor) = Plain(Op::Rem);
    /// Rounded down.
    floor() = Rounding(Op::Floor);
    /// Rounded up.
    ceil() = Rounding(Op::Ceil);
    /// Rounded towards zero.
    trunc() = Rounding(Op::Trunc);
    /// Rounded to the nearest integer, ties to even.
    round() = Rounding(Op::Round);
    /// The square root.
    sqrt() = Float(Op::Sqrt);
    /// `self * factor + addend` with one rounding.
    fma(factor, addend) = Float(Op::Fma);
    /// The sine.
    sin() = Float(Op::Sin);
    /// The cosine.
    cos() = Float(Op::Cos);
    /// The tangent.
    tan() = Float(Op::Tan);
    /// The angle of the point `(x, self)`.
    atan2(x) = Float(Op::Atan2);
    /// e to this power.
    exp() = Float(Op::Exp);
    /// The natural logarithm.
    log() = Float(Op::Log);
    /// The hyperbolic tangent.
    tanh() = Float(Op::Tanh);
    /// The error function.
    erf() = Float(Op::Erf);
    /// 2 to this power.
    exp2() = Float(Op::Exp2);
    /// `exp(self) - 1`, which keeps its precision near 0.
    expm1() = Float(Op::Expm1);
    /// The logarithm to base 2.
    log2() = Float(Op::Log2);
    /// The logarithm to base 10.
    log10() = Float(Op::Log10);
    /// `log(1 + self)`, which keeps its precision near 0.
    log1p() = Float(Op::Log1p);
    /// `log(exp(self) + exp(other))`, without overflow.
    logaddexp(other) = Float(Op::LogAddExp);
    /// The cube root.
    cbrt() = Float(Op::Cbrt);
    /// The length of the vector `(self, other)`, without overflow.
    hypot(other) = Float(Op::Hypot);
    /// The inverse sine.
    #[doc(alias = "arcsin")]
    asin() = Float(Op::Asin);
    /// The inverse cosine.
    #[doc(alias = "arccos")]
    acos() = Float(Op::Acos);
    /// The inverse tangent.
    #[doc(alias = "arctan")]
    atan() = Float(Op::Atan);
    /// The hyperbolic sine.
    sinh() = Float(Op::Sinh);
    /// The hyperbolic cosine.
    cosh() = Float(Op::Cosh);
    /// The inverse hyperbolic sine.
    #[doc(alias = "arcsinh")]
    asinh() = Float(Op::Asinh);
    /// The inverse hyperbolic cosine.
    #[doc(alias = "arccosh")]
    acosh() = Float(Op::Acosh);
    /// The inverse hyperbolic tangent.
    #[doc(alias = "arctanh")]
    atanh() = Float(Op::Atanh);
    /// `1 - erf(self)`, which keeps its precision for large numbers.
    erfc() = Float(Op::Erfc);
    /// With the sign of `sign`. A NaN counts as positive.
    copysign(sign) = Float(Op::CopySign);
    /// The neighbouring float on the side of `towards`.
    nextafter(towards) = Float(Op::NextAfter);
    /// Whether it is negative or -0. A NaN never is.
    signbit() = Float(Op::SignBit);
    /// Whether it is NaN.
    is_nan() = Float(Op::IsNan);
    /// Whether it is an infinity.
    is_inf() = IsInf;
    /// Whether it is neither.
    is_finite() = IsFinite;
    /// Whether both are other than zero.
    logical_and(other) = Logical(Op::And);
    /// Whether either is.
    logical_or(other) = Logical(Op::Or);
    /// Whether exactly one is.
    logical_xor(other) = Logical(Op::Xor);
    /// Whether it is zero.
    logical_not() = Logical(Op::Not);
}
