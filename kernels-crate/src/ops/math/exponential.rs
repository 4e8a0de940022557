//! The exponential and the logarithm.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::fma;
use super::real::{Polynomial, Real, select};

/// `exp r = 1 + r + r² EXP(r)` within ln 2 / 2 of 0, to 2^-28 and 2^-57.
#[rustfmt::skip]
pub const EXP: Polynomial = Polynomial {
    single: &[0.49999994, 0.16666521, 0.041668262, 0.008368688, 0.001382151],
    double: &[
        0.5000000000000011, 0.1666666666666646, 0.04166666666652854, 0.00833333333347289,
        0.001388888894380396, 0.00019841269541684233, 2.4801493041166357e-5, 2.755756173918106e-6,
        2.7630246855600287e-7, 2.5006390178839967e-8,
    ],
};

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

/// What the nearest `T` leaves of ln 2.
#[inline(always)]
pub fn ln_2_low<T: Real>() -> T {
    T::pick(-1.9046542e-9, 2.3190468138462996e-17)
}

/// A power of two, which may lie a little outside the range of `T`.
#[derive(Clone, Copy)]
pub struct PowerOfTwo<T>(T);

impl<T: Real> PowerOfTwo<T> {
    /// Leaves the sum of two exponent fields in the low bits.
    const ROUNDER: f64 = T::ROUNDER + 2.0 * T::BIAS;

    /// The one nearest to `exp x`, and `high + low`, the logarithm of the factor that remains.
    #[inline(always)]
    pub fn near_exp(x: T) -> (Self, T, T) {
        let rounded = fma(x, T::of(LOG2_E), T::of(Self::ROUNDER));
        let exponent = rounded - T::of(Self::ROUNDER);
        (Self(rounded), fma(exponent, T::of(-LN_2), x), exponent * -ln_2_low::<T>())
    }

    /// Multiplies in two halves, so that only the result can overflow or be subnormal.
    #[inline(always)]
    pub fn times(self, x: T) -> T {
        let half = self.0.bits() >> 1 << T::FRACTION_WIDTH;
        x * T::with_bits(half) * T::with_bits((self.0.bits() << T::FRACTION_WIDTH) - half)
    }

    /// Multiplies at once, by a power that is known to be a normal number.
    #[inline(always)]
    pub fn times_in_range(self, x: T) -> T {
        x * T::with_bits((self.0.bits() << T::FRACTION_WIDTH) - T::of(1.0).bits())
    }
}

/// `x`, or a bound past which `exp` in `T` gives 0 or infinity anyway.
#[inline(always)]
pub fn clamp_for_exp<T: Real>(x: T) -> T {
    x.at_least(T::pick(-105.0, -746.0)).at_most(T::pick(89.0, 710.0))
}

#[inline(always)]
fn exp_parts<T: Real>(x: T) -> (PowerOfTwo<T>, T) {
    let (power, high, low) = PowerOfTwo::near_exp(x);
    let (rest, one) = (high + low, T::of(1.0));
    (power, fma(fma(EXP.at(rest), rest, one), rest, one))
}

#[inline(always)]
pub fn exp<T: Real>(x: T) -> T {
    let (power, factor) = exp_parts(clamp_for_exp(x));
    power.times(factor)
}

/// `exp x`, where that is known to be far from overflow and underflow.
#[inline(always)]
pub fn exp_in_range<T: Real>(x: T) -> T {
    let (power, factor) = exp_parts(x);
    power.times_in_range(factor)
}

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
