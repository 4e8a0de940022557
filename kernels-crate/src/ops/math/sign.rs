//! Signs and neighbours, all of which are exact.

use super::real::select;
use super::{Float, copysign};

/// -1 or 1 with the sign of `x`. As in NumPy, either zero gives +0, and NaN gives NaN.
#[inline(always)]
pub fn sign<T: Float>(x: T) -> T {
    let zero = T::of(0.0);
    select(x == zero, zero, select(x.is_nan(), x, copysign(T::of(1.0), x)))
}

/// Whether `x` is negative or -0. A NaN never is, because devices give theirs different signs.
#[inline(always)]
pub fn signbit<T: Float>(x: T) -> bool {
    x.has_sign() & !x.is_nan()
}

/// The neighbour of `x` on the side of `towards`, or `towards` if the two are equal.
#[inline(always)]
pub fn nextafter<T: Float>(x: T, towards: T) -> T {
    let (zero, least) = (T::of(0.0), T::from_word(1));
    let is_outwards = (x < towards) == (x > zero);
    let next = T::with_bits(select(is_outwards, x.bits() + least.bits(), x.bits() - least.bits()));
    let next = select(x == zero, copysign(least, towards), next);
    select(x.is_nan(), x, select((x == towards) | towards.is_nan(), towards, next))
}
