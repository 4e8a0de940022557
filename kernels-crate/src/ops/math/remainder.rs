//! The exact remainder of a division, with the sign of the dividend.

use super::real::{Real, select};
use super::{abs, copysign, fma, trunc};

/// Every whole number up to this one is a `T`.
#[inline(always)]
fn largest_quotient<T: Real>() -> T {
    T::of((2_u64 << T::FRACTION_WIDTH) as f64)
}

/// Whether the quotient is finite, yet too large for [`short`].
#[inline(always)]
pub fn is_long<T: Real>(x: T, y: T) -> bool {
    (abs(x) > abs(y) * largest_quotient()) & (y != T::of(0.0)) & (abs(x) < T::of(f64::INFINITY))
}

#[inline(always)]
pub fn short<T: Real>(x: T, y: T) -> T {
    let (dividend, divisor) = (abs(x), abs(y));
    let rest = fma(-trunc(dividend / divisor), divisor, dividend);
    // The division may have rounded up to a whole number.
    let rest = select(rest < T::of(0.0), rest + divisor, rest);
    // An infinite divisor leaves all of a finite dividend.
    select(dividend < divisor, x, copysign(rest, x))
}

/// Long division, each of whose digits is one [`short`] division.
#[inline(always)]
pub fn long<T: Real>(mut x: T, y: T) -> T {
    let mut divisor = abs(y);
    while is_long(x, divisor) {
        divisor = divisor * largest_quotient();
    }
    loop {
        x = short(x, divisor);
        if divisor > abs(y) {
            divisor = divisor / largest_quotient();
        } else {
            return x;
        }
    }
}
