//! Logarithms.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::exponential::{PowerOfTwo, clamp_for_exp, exp_of_rest, ln_2_low};
use super::real::{Polynomial, Real, exact_sum, exact_sum_of_any, select};
use super::{Float, abs, fma};

/// `log(1 + f) = f + f² LOG(f)` for `1 + f` from √½ to √2, to 2^-25 and 2^-56.
#[rustfmt::skip]
const LOG: Polynomial = Polynomial {
    single: &[
        -0.4999999, 0.3333395, -0.25001818, 0.19962169, -0.165694, 0.14915708, -0.14312686,
        0.087463096,
    ],
    double: &[
        -0.5000000000000003, 0.33333333333333043, -0.24999999999976422, 0.20000000000082563,
        -0.16666666671185662, 0.14285714279731188, -0.12499999614013288, 0.11111111101223142,
        -0.10000017640497133, 0.09090927148987323, -0.0833286952788789, 0.07691442217888574,
        -0.07149881531587207, 0.0668580141398344, -0.06194641872874149, 0.0565993588991693,
        -0.05677906412305728, 0.06526745820819471, -0.06003897869032944, 0.02617486508701883,
    ],
};

/// Writes a positive normal number as `2^exponent * (1 + fraction)`, the latter from √½ to √2.
#[inline(always)]
pub fn split_normal<T: Real>(x: T) -> (T, T) {
    let (one, least) = (T::of(1.0), T::of(FRAC_1_SQRT_2));
    let field = (x.bits() + (one.bits() - least.bits())) >> T::FRACTION_WIDTH;
    let exponent = T::with_bits(T::of(T::ROUNDER).bits() + field) - T::of(T::ROUNDER + T::BIAS);
    (exponent, T::with_bits(x.bits() + one.bits() - (field << T::FRACTION_WIDTH)) - one)
}

/// [`split_normal`] for subnormal numbers too.
#[inline(always)]
pub fn split<T: Real>(x: T) -> (T, T) {
    let is_subnormal = x < T::pick(f32::MIN_POSITIVE, f64::MIN_POSITIVE);
    let (exponent, fraction) =
        split_normal(select(is_subnormal, x * T::of((1_u64 << 60) as f64), x));
    (select(is_subnormal, exponent - T::of(60.0), exponent), fraction)
}

/// `log` if `x` is positive and finite, and otherwise the logarithm of `x`.
#[inline(always)]
pub fn or_special_log<T: Real>(x: T, log: T) -> T {
    let (zero, infinity) = (T::of(0.0), T::of(f64::INFINITY));
    select(x > zero, select(x < infinity, log, x), select(x == zero, -infinity, T::of(f64::NAN)))
}

#[inline(always)]
pub fn log<T: Real>(x: T) -> T {
    let (exponent, fraction) = split(x);
    let tail = fma(LOG.at(fraction), fraction * fraction, exponent * ln_2_low());
    or_special_log(x, fma(exponent, T::of(LN_2), fraction + tail))
}

/// `log(1 + fraction) * (factor + factor_low) + small`.
#[inline(always)]
fn scaled_log<T: Real>(fraction: T, (factor, factor_low): (T, T), small: T) -> T {
    let slope = fma(LOG.at(fraction), fraction * factor, factor_low);
    fma(fraction, factor, fma(fraction, slope, small))
}

/// The logarithm to base 2, which is exact for powers of two.
#[inline(always)]
pub fn log2<T: Float>(x: T) -> T {
    let (exponent, fraction) = split(x);
    let factor = (T::of(LOG2_E), T::pick(1.925963e-8, 2.0355273740931033e-17));
    or_special_log(x, exponent + scaled_log(fraction, factor, T::of(0.0)))
}

/// The logarithm to base 10, which is exact for powers of ten.
#[inline(always)]
pub fn log10<T: Float>(x: T) -> T {
    let (exponent, fraction) = split(x);
    let factor = (T::of(LOG10_E), T::pick(-1.010305e-8, 1.098319650216765e-17));
    let small = exponent * T::pick(-1.4320989e-8, -2.8037281277851704e-18);
    or_special_log(x, fma(exponent, T::of(LOG10_2), scaled_log(fraction, factor, small)))
}

/// `log(2^doublings * x) + small` as a sum of two, for a positive normal `x`.
///
/// A caller whose `x` was rounded passes the relative error as `small`.
#[inline(always)]
pub fn corrected_log<T: Real>(x: T, doublings: T, small: T) -> (T, T) {
    let (exponent, fraction) = split_normal(x);
    let exponent = exponent + doublings;
    let head = fma(exponent, T::of(LN_2), fraction);
    let head_error = fma(exponent, T::of(LN_2), -head) + fraction;
    let small = fma(exponent, ln_2_low(), head_error) + small;
    (head, fma(LOG.at(fraction), fraction * fraction, small))
}

/// `log(1 + x)`, which keeps its precision near 0.
#[inline(always)]
pub fn log1p<T: Float>(x: T) -> T {
    let (sum, error) = exact_sum(T::of(1.0), x);
    let (head, tail) = corrected_log(sum, T::of(0.0), error / sum);
    // The sum has lost the sign of -0.
    select(x == T::of(0.0), x, or_special_log(sum, head + tail))
}

/// `log(exp(x) + exp(y))`, which neither overflows nor underflows on the way.
///
/// It adds a logarithm of at most ln 2 to the greater operand. If that is between -1.4 and 0 the two
/// may cancel, and the error is then within 2 ULP of the logarithm rather than of the result.
#[inline(always)]
pub fn logaddexp<T: Float>(x: T, y: T) -> T {
    let zero = T::of(0.0);
    let (greater, lesser) = (select(x > y, x, y), select(x > y, y, x));
    let (gap, gap_low) = exact_sum_of_any(lesser, -greater);
    // Equal infinities have no difference.
    let clamped = select(x == y, zero, clamp_for_exp(gap));
    let (power, high, low) = PowerOfTwo::near_exp(clamped);
    let (head, tail) = exp_of_rest(high, low + select(clamped == gap, gap_low, zero));
    let (ratio, ratio_low) = exact_sum(head, tail);

    let (sum, error) = exact_sum(T::of(1.0), power.times(ratio));
    let (head, tail) = corrected_log(sum, zero, (error + power.times(ratio_low)) / sum);
    let (total, total_low) = exact_sum_of_any(greater, head);
    total + (tail + select(abs(greater) < T::of(f64::INFINITY), total_low, zero))
}
