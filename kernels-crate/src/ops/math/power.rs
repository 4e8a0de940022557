//! `x` to the power `y`, as `exp(y log x)`.
//!
//! The exponential magnifies the error of its argument, so that is computed in more than the
//! result's precision. The error before the last rounding is under half a unit, which makes powers
//! such as 10² exact.

use core::f64::consts::LN_2;

use super::exponential::{PowerOfTwo, clamp_for_exp, exp_of_rest, ln_2_low};
use super::logarithm::{or_special_log, split, split_normal};
use super::real::{Real, exact_product, exact_sum, polynomial, select};
use super::{abs, fma, trunc};

/// `log(1 + f) = f + f² SHORT_LOG(f)` for `1 + f` from √½ to √2, to 2^-35.
#[rustfmt::skip]
const SHORT_LOG: &[f64] = &[
    -0.5000000002115832, 0.33333334048421476, -0.24999994935159575, 0.1999989794949997,
    -0.1666692184918855, 0.14290569901540365, -0.12497523592983344, 0.11009728564764194,
    -0.09926385262764269, 0.10013997299212732, -0.09874541272532963, 0.05363363623179845,
];

/// `exp r = 1 + r + r² SHORT_EXP(r)` within ln 2 / 2 of 0, to 2^-28.
#[rustfmt::skip]
const SHORT_EXP: &[f64] = &[
    0.4999999343057804, 0.16666520439213547, 0.04166839184078288, 0.008368741918574223,
    0.001381447349685547,
];

/// `log((1 + s) / (1 - s)) = 2s + ⅔s³ + s⁵ LONG_LOG(s²)` up to 0.1716, to 2^-66.
#[rustfmt::skip]
const LONG_LOG: &[f64] = &[
    0.4000000000000226, 0.2857142857009683, 0.22222222520432144, 0.1818178432094184,
    0.15386759531244448, 0.13256764860314343, 0.13196834684208025,
];

/// What the nearest `f64` leaves of ⅔.
const TWO_THIRDS_LOW: f64 = 3.700743415417188e-17;

#[inline(always)]
pub fn pow<T: Real>(x: T, y: T) -> T {
    let (zero, one, base) = (T::of(0.0), T::of(1.0), abs(x));
    let positive_power = if T::WIDTH == 32 { short_power(base, y) } else { long_power(base, y) };
    let size = select((y == zero) | (base == one), one, positive_power);

    let half = y * T::of(0.5);
    let is_whole = trunc(y) == y;
    let is_odd = is_whole & (trunc(half) != half);
    let is_complex = !is_whole & (x < zero) & (base < T::of(f64::INFINITY));
    select(is_complex, T::of(f64::NAN), select(is_odd, size.flip_sign(x.bits()), size))
}

/// For `f32`, working in `f64`.
#[inline(always)]
fn short_power<T: Real>(x: T, y: T) -> T {
    let (exponent, fraction) = split_normal(x.widen());
    let log =
        fma(exponent, LN_2, fma(polynomial(SHORT_LOG, fraction), fraction * fraction, fraction));
    let product = y.widen() * or_special_log(x.widen(), log);
    let (power, rest, _) = PowerOfTwo::near_exp(product.at_least(-105.0).at_most(89.0));
    T::of(power.times_in_range(fma(fma(polynomial(SHORT_EXP, rest), rest, 1.0), rest, 1.0)))
}

/// For `f64`, working in pairs of `f64`.
#[inline(always)]
fn long_power<T: Real>(x: T, y: T) -> T {
    let (x, y) = (x.widen(), y.widen());
    let (log, log_low) = long_log(x);
    let (product, product_low) = exact_product(y, or_special_log(x, log));
    let clamped = clamp_for_exp(product);
    let product_low = select(clamped == product, fma(y, log_low, product_low), 0.0);

    let (power, high, low) = PowerOfTwo::near_exp(clamped);
    let (head, tail) = exp_of_rest(high, low + product_low);
    T::of(power.times(head + tail))
}

/// The logarithm of a positive finite number, as a sum that is good to 64 bits.
#[inline(always)]
fn long_log(x: f64) -> (f64, f64) {
    let (exponent, fraction) = split(x);
    let (divisor, divisor_low) = exact_sum(2.0, fraction);
    let reciprocal = 1.0 / divisor;
    let s = fraction * reciprocal;
    let s_low = fma(-s, divisor_low, fma(-s, divisor, fraction)) * reciprocal;

    let (square, square_low) = exact_product(s, s);
    let (cube, cube_low) = exact_product(square, s);
    let (cubic, cubic_low) = exact_product(cube, 2.0 / 3.0);
    let cubic_low =
        fma(fma(square_low, s, cube_low), 2.0 / 3.0, fma(cube, TWO_THIRDS_LOW, cubic_low));
    // The series' derivative is 2 + 2s² + 2s⁴ + ...
    let low = fma(s_low + s_low, fma(square, square, square) + 1.0, cubic_low);

    let (whole, whole_low) = exact_product(exponent, LN_2);
    let (sum, first_error) = exact_sum(whole, s + s);
    let (sum, second_error) = exact_sum(sum, cubic);
    let low = (first_error + second_error) + (fma(exponent, ln_2_low(), whole_low) + low);
    exact_sum(sum, fma(polynomial(LONG_LOG, square), cube * square, low))
}
