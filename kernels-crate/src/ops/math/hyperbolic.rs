//! The hyperbolic sine and cosine, and the inverse hyperbolic functions.
//!
//! Each follows its textbook formula, and carries the rounding errors of the steps in which that
//! would lose digits.

use super::exponential::{PowerOfTwo, exp_of_rest};
use super::logarithm::{corrected_log, or_special_log};
use super::real::{Real, exact_product, exact_sum, exact_sum_of_any, select};
use super::roots::long_sqrt;
use super::{Float, abs, copysign, fma};

/// `(exp(size) + sign * exp(-size)) / 2`.
#[inline(always)]
fn mean_of_exponentials<T: Real>(size: T, sign: T) -> T {
    let (power, high, low) = PowerOfTwo::near_exp(size.at_most(T::pick(90.0, 711.0)));
    let ((up, up_tail), (down, down_tail)) = (exp_of_rest(high, low), exp_of_rest(-high, -low));
    let weight = sign * power.inverse_square();
    let (head, head_error) = exact_sum(up, weight * down);
    power.times((head + (fma(weight, down_tail, up_tail) + head_error)) * T::of(0.5))
}

/// The hyperbolic sine.
#[inline(always)]
pub fn sinh<T: Float>(x: T) -> T {
    odd(x, mean_of_exponentials(abs(x), T::of(-1.0)))
}

/// The hyperbolic cosine.
#[inline(always)]
pub fn cosh<T: Float>(x: T) -> T {
    mean_of_exponentials(abs(x), T::of(1.0))
}

/// The value at `x` of an odd function with a slope of 1 at 0, given its value at `abs(x)`.
#[inline(always)]
fn odd<T: Real>(x: T, of_size: T) -> T {
    select(abs(x) < T::pick(2e-4, 1e-8), x, copysign(of_size, x))
}

/// `log(x + sqrt(x² + offset))`, for an offset of 1 or -1.
#[inline(always)]
fn log_of_sum_with_root<T: Real>(x: T, offset: T) -> T {
    let zero = T::of(0.0);
    let (square, square_low) = exact_product(x, x);
    let (radicand, radicand_low) = exact_sum_of_any(square, offset);
    let (root, root_low) = long_sqrt(radicand, radicand_low + square_low);
    let (sum, sum_low) = exact_sum_of_any(root, x);
    // Long before the square overflows, the sum is `2x`.
    let is_large = x > T::of(1e9);
    let (head, tail) = corrected_log(
        select(is_large, x, sum),
        select(is_large, T::of(1.0), zero),
        select(is_large, zero, (sum_low + root_low) / sum),
    );
    select(x < T::of(f64::INFINITY), head + tail, x)
}

/// The inverse hyperbolic sine.
#[inline(always)]
pub fn asinh<T: Float>(x: T) -> T {
    odd(x, log_of_sum_with_root(abs(x), T::of(1.0)))
}

/// The inverse hyperbolic cosine, from 0 up.
#[inline(always)]
pub fn acosh<T: Float>(x: T) -> T {
    select(x < T::of(1.0), T::of(f64::NAN), log_of_sum_with_root(x, T::of(-1.0)))
}

/// The inverse hyperbolic tangent.
#[inline(always)]
pub fn atanh<T: Float>(x: T) -> T {
    let (one, size) = (T::of(1.0), abs(x));
    let ((above, above_low), (below, below_low)) = (exact_sum(one, size), exact_sum(one, -size));
    let ratio = above / below;
    let residual = fma(-ratio, below_low, fma(-ratio, below, above) + above_low);
    let (head, tail) = corrected_log(ratio, T::of(0.0), residual / above);
    odd(x, or_special_log(ratio, (head + tail) * T::of(0.5)))
}
