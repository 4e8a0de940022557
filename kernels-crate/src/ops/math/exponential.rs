//! Exponentials.

use core::f64::consts::{LN_2, LOG2_E};

use super::real::{Polynomial, Real, exact_sum, select};
use super::{Float, abs, fma};

/// `exp r = 1 + r + r² EXP(r)` within ln 2 / 2 of 0, to 2^-28 and 2^-57.
#[rustfmt::skip]
const EXP: Polynomial = Polynomial {
    single: &[0.49999994, 0.16666521, 0.041668262, 0.008368688, 0.001382151],
    double: &[
        0.5000000000000011, 0.1666666666666646, 0.04166666666652854, 0.00833333333347289,
        0.001388888894380396, 0.00019841269541684233, 2.4801493041166357e-5, 2.755756173918106e-6,
        2.7630246855600287e-7, 2.5006390178839967e-8,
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

    /// The one whose exponent is nearest to `x`, and that exponent.
    #[inline(always)]
    pub fn near_exp2(x: T) -> (Self, T) {
        let rounded = x + T::of(Self::ROUNDER);
        (Self(rounded), rounded - T::of(Self::ROUNDER))
    }

    /// The one nearest to `exp x`, and `high + low`, the logarithm of the factor that remains.
    #[inline(always)]
    pub fn near_exp(x: T) -> (Self, T, T) {
        let rounded = fma(x, T::of(LOG2_E), T::of(Self::ROUNDER));
        let exponent = rounded - T::of(Self::ROUNDER);
        (Self(rounded), fma(exponent, T::of(-LN_2), x), exponent * -ln_2_low::<T>())
    }

    /// Half of it, which must be a normal number.
    #[inline(always)]
    fn half(self) -> T {
        T::with_bits((self.0.bits() << T::FRACTION_WIDTH) - T::of(2.0).bits())
    }

    /// One over its square, or 2^-80 if that is more. It must be at least 1.
    #[inline(always)]
    pub fn inverse_square(self) -> T {
        let exponent = (self.0 - T::of(Self::ROUNDER)).at_most(T::of(40.0));
        Self(fma(exponent, T::of(-2.0), T::of(Self::ROUNDER))).times_in_range(T::of(1.0))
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

/// `exp(high + low)` as a sum that is a few bits more precise than a `T`, for the remainder that
/// [`PowerOfTwo::near_exp`] gives.
#[inline(always)]
pub fn exp_of_rest<T: Real>(high: T, low: T) -> (T, T) {
    let rest = high + low;
    let (head, head_error) = exact_sum(T::of(1.0), high);
    (head, fma(EXP.at(rest), rest * rest, head_error + low))
}

/// 2 to the power `x`, which is exact for a whole `x`.
#[inline(always)]
pub fn exp2<T: Float>(x: T) -> T {
    let x = x.at_least(T::pick(-151.0, -1076.0)).at_most(T::pick(128.0, 1024.0));
    let (power, exponent) = PowerOfTwo::near_exp2(x);
    let (fraction, one) = (x - exponent, T::of(1.0));
    let rest = fma(fraction, T::of(LN_2), fraction * ln_2_low());
    power.times(fma(fma(EXP.at(rest), rest, one), rest, one))
}

/// `exp(x) - 1`, which keeps its precision near 0.
#[inline(always)]
pub fn expm1<T: Float>(x: T) -> T {
    let (power, high, low) = PowerOfTwo::near_exp(clamp_for_exp(x.at_least(T::of(-40.0))));
    let rest = high + low;
    // Half of the result comes first, since the power itself may overflow.
    let scale = power.half();
    let (offset, offset_error) = exact_sum(scale, T::of(-0.5));
    let (head, head_error) = exact_sum(offset, scale * high);
    // Below ½ the first sum's terms are out of order, and its error is too small to matter.
    let error = select(scale > T::of(0.5), head_error + offset_error, head_error);
    let half = head + fma(scale, fma(EXP.at(rest), rest * rest, low), error);
    select(abs(x) < T::of(1e-17), x, half + half)
}
