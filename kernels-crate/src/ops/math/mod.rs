//! Elementary functions that give the same bits on every device.
//!
//! They are built only from operations that IEEE 754 defines exactly, stay within 2 ULP over the
//! whole range (but see [`logaddexp`]), and have the special cases of C99. Expressions compute with
//! the same code.
//!
//! ```
//! use kernels::ops::math;
//!
//! kernels::element_function! {
//!     pub fn damped(t: f32) -> f32 {
//!         math::exp(-t) * math::cos(t)
//!     }
//! }
//! assert_eq!(damped(0.0), 1.0);
//! ```

// Apart from the ways for far angles and long divisions, nothing here has a branch or a table, so
// that loops over it vectorise, and all of it returns something for any argument.
pub(super) mod angle;
mod exact;
mod exponential;
mod hyperbolic;
mod logarithm;
mod power;
mod real;
pub(super) mod remainder;
mod roots;
mod sigmoid;
mod sign;
pub(super) mod trigonometry;

use core::ops::{Add, Div, Mul, Neg, Sub};

use angle::Angle;
pub use exact::{abs, ceil, copysign, floor, fma, half_to_float, round_ties_even, sqrt, trunc};
pub use exponential::{exp2, expm1};
pub use hyperbolic::{acosh, asinh, atanh, cosh, sinh};
pub use logarithm::{log1p, log2, log10, logaddexp};
use real::Real;
pub use roots::{cbrt, hypot};
pub use sigmoid::erfc;
pub use sign::{nextafter, sign, signbit};
pub use trigonometry::{acos, asin, atan};

use crate::element::Element;

/// `f32` or `f64`. The trait is sealed by `Real`, whose items are no part of the interface.
pub trait Float:
    Element
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Real
{
}

impl<T: Real> Float for T {}

/// The sine of an angle in radians.
#[inline(always)]
pub fn sin<T: Float>(x: T) -> T {
    sin_cos(x).0
}

/// The cosine of an angle in radians.
#[inline(always)]
pub fn cos<T: Float>(x: T) -> T {
    sin_cos(x).1
}

/// The sine and the cosine, for little more than the cost of one.
#[inline(always)]
pub fn sin_cos<T: Float>(x: T) -> (T, T) {
    let near = trigonometry::sin_cos(Angle::near(x));
    unless(angle::is_far(x), near, move || trigonometry::sin_cos(Angle::far(x)))
}

/// The tangent of an angle in radians.
#[inline(always)]
pub fn tan<T: Float>(x: T) -> T {
    let near = trigonometry::tan(Angle::near(x));
    unless(angle::is_far(x), near, move || trigonometry::tan(Angle::far(x)))
}

/// The angle of the point `(x, y)`, from -π to π.
#[inline(always)]
pub fn atan2<T: Float>(y: T, x: T) -> T {
    trigonometry::atan2(y, x)
}

/// e to the power `x`.
#[inline(always)]
pub fn exp<T: Float>(x: T) -> T {
    exponential::exp(x)
}

/// The natural logarithm.
#[inline(always)]
pub fn log<T: Float>(x: T) -> T {
    logarithm::log(x)
}

/// `x` to the power `y`.
#[inline(always)]
pub fn pow<T: Float>(x: T, y: T) -> T {
    power::pow(x, y)
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh<T: Float>(x: T) -> T {
    sigmoid::tanh(x)
}

/// The error function.
#[inline(always)]
pub fn erf<T: Float>(x: T) -> T {
    sigmoid::erf(x)
}

/// The exact remainder of `x / y`, with the sign of `x`. On the GPU, `x % y` is not exact.
#[inline(always)]
pub fn fmod<T: Float>(x: T, y: T) -> T {
    unless(remainder::is_long(x, y), remainder::short(x, y), move || remainder::long(x, y))
}

/// The `easy` result, unless the case `is_hard`. The long code for that stays out of the caller's.
#[inline(always)]
fn unless<R>(is_hard: bool, easy: R, hard: impl FnOnce() -> R) -> R {
    #[cold]
    #[inline(never)]
    fn call<R>(hard: impl FnOnce() -> R) -> R {
        hard()
    }
    if is_hard { call(hard) } else { easy }
}
