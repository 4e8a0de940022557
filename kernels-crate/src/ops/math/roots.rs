//! The cube root and the hypotenuse.
//!
//! Each ends with a step of Newton's method on an exact residual, so a root that the type can hold
//! comes out exactly.

use super::exponential::PowerOfTwo;
use super::logarithm::split;
use super::real::{Polynomial, Real, exact_product, exact_sum, select};
use super::{Float, abs, copysign, fma, sqrt};

/// `1 / cbrt(1 + f)` for `1 + f` from √½ to √2, to 2^-17.
#[rustfmt::skip]
const INVERSE_CBRT: Polynomial = Polynomial {
    single: &[1.0000038, -0.33324608, 0.22162387, -0.17623962, 0.16028431, -0.105914496],
    double: &[1.00000385, -0.33324465, 0.22162099, -0.17625241, 0.16031647, -0.10593115],
};

/// The cube root.
#[inline(always)]
pub fn cbrt<T: Float>(x: T) -> T {
    let (zero, one, third) = (T::of(0.0), T::of(1.0), T::of(1.0 / 3.0));
    let (exponent, fraction) = split(abs(x));
    let (power, thirds) = PowerOfTwo::near_exp2(exponent * third);
    let left_over = fma(thirds, T::of(-3.0), exponent);
    let by_left_over = |below: f64, above: f64| {
        select(left_over < zero, T::of(below), select(left_over > zero, T::of(above), one))
    };
    let cube = (one + fraction) * by_left_over(0.5, 2.0);

    // Steps on the inverse of the root need no division.
    let mut inverse = INVERSE_CBRT.at(fraction) * by_left_over(1.25992105, 0.79370053);
    if T::WIDTH == 64 {
        inverse = fma(fma(-cube * inverse, inverse * inverse, one), inverse * third, inverse);
    }
    let rough = cube * (inverse * inverse);
    let (square, square_low) = exact_product(rough, rough);
    let residual = fma(-square_low, rough, fma(-square, rough, cube));
    let root = power.times_in_range(fma(residual, inverse * inverse * third, rough));
    select((abs(x) > zero) & (abs(x) < T::of(f64::INFINITY)), copysign(root, x), x)
}

/// `sqrt(high + low)` as a sum of nearly twice the precision.
#[inline(always)]
pub fn long_sqrt<T: Real>(high: T, low: T) -> (T, T) {
    let root = sqrt(high);
    let slope = (root + root).at_least(T::pick(f32::MIN_POSITIVE, f64::MIN_POSITIVE));
    (root, (fma(-root, root, high) + low) / slope)
}

/// The length of the vector `(x, y)`, which neither overflows nor underflows on the way.
#[inline(always)]
pub fn hypot<T: Float>(x: T, y: T) -> T {
    let (x, y, infinity) = (abs(x), abs(y), T::of(f64::INFINITY));
    let (long, short) = (select(x > y, x, y), select(x > y, y, x));
    // A power of two near the long side, whose inverse is a normal number too.
    let least = T::pick(f32::MIN_POSITIVE, f64::MIN_POSITIVE);
    let unit = long.at_least(least).at_most(T::of(1.0) / least).bits() & infinity.bits();
    let inverse = T::with_bits((T::of(1.0).bits() << 1) - unit);

    let (long_square, long_low) = exact_product(long * inverse, long * inverse);
    let (short_square, short_low) = exact_product(short * inverse, short * inverse);
    let (sum, sum_low) = exact_sum(long_square, short_square);
    let (root, root_low) = long_sqrt(sum, sum_low + (long_low + short_low));
    // An infinite side outweighs a NaN.
    select((x == infinity) | (y == infinity), infinity, (root + root_low) * T::with_bits(unit))
}
