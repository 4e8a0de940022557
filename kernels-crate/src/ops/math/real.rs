//! What lets one body serve both float widths.

use core::num::Wrapping;
use core::ops::{Add, BitAnd, BitXor, Shl, Shr, Sub};

pub use core::hint::select_unpredictable as select;

use super::exact::Exact;
use super::fma;

/// A float with its bits and its constants.
pub trait Real: Exact {
    /// The unsigned integer of the same width.
    type Bits: Copy
        + PartialEq
        + Default
        + Add<Output = Self::Bits>
        + Sub<Output = Self::Bits>
        + BitAnd<Output = Self::Bits>
        + BitXor<Output = Self::Bits>
        + Shl<usize, Output = Self::Bits>
        + Shr<usize, Output = Self::Bits>;

    /// Bits in all.
    const WIDTH: usize = 8 * size_of::<Self>();
    /// Bits below the exponent.
    const FRACTION_WIDTH: usize = if Self::WIDTH == 32 { 23 } else { 52 };
    /// The exponent field of 1.
    const BIAS: f64 = if Self::WIDTH == 32 { 127.0 } else { 1023.0 };
    /// Adding this rounds a number to a whole one, and leaves that in the low bits of the sum.
    /// A cast would saturate, which x86 cannot do on a vector.
    const ROUNDER: f64 = (3_u64 << (Self::FRACTION_WIDTH - 1)) as f64;

    fn bits(self) -> Self::Bits;
    fn with_bits(bits: Self::Bits) -> Self;
    /// `value`, rounded to this type.
    fn of(value: f64) -> Self;
    fn widen(self) -> f64;
    /// The one of two constants that has this type.
    fn pick(single: f32, double: f64) -> Self;
    /// The one of two lists that has this type.
    fn pick_list<'a>(single: &'a [f32], double: &'a [f64]) -> &'a [Self];

    /// `self`, negated if the top bit of `bits` is set.
    #[inline(always)]
    fn flip_sign(self, bits: Self::Bits) -> Self {
        Self::with_bits(self.bits() ^ (bits & Self::of(-0.0).bits()))
    }

    /// Whether the sign bit is set, as it is in -0.
    #[inline(always)]
    fn has_sign(self) -> bool {
        Self::is_top_set(self.bits())
    }

    #[inline(always)]
    fn is_top_set(bits: Self::Bits) -> bool {
        bits & Self::of(-0.0).bits() != Self::Bits::default()
    }

    /// The smaller of the two, or NaN if `self` is. The built-in `min` differs between devices.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        select(self > limit, limit, self)
    }

    /// The larger of the two, or NaN if `self` is.
    #[inline(always)]
    fn at_least(self, limit: Self) -> Self {
        select(self < limit, limit, self)
    }
}

macro_rules! real {
    ($type:ty, $bits:ty, $pick:tt) => {
        impl Real for $type {
            type Bits = Wrapping<$bits>;

            #[inline(always)]
            fn bits(self) -> Self::Bits {
                Wrapping(self.to_bits())
            }

            #[inline(always)]
            fn with_bits(bits: Self::Bits) -> Self {
                Self::from_bits(bits.0)
            }

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn pick(single: f32, double: f64) -> Self {
                (single, double).$pick
            }

            #[inline(always)]
            fn pick_list<'a>(single: &'a [f32], double: &'a [f64]) -> &'a [Self] {
                (single, double).$pick
            }
        }
    };
}

real!(f32, u32, 0);
real!(f64, u64, 1);

/// A polynomial for each width, constant term first.
///
/// Each was fitted to 50-digit values by Remez's or Lawson's algorithm, weighted so as to minimise
/// the largest error of the function that it serves. At least the first three coefficients were
/// rounded one at a time, and the rest fitted again after each. The errors quoted are those of the
/// fits, `f32` first.
pub struct Polynomial {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

impl Polynomial {
    #[inline(always)]
    pub fn at<T: Real>(&self, x: T) -> T {
        polynomial(T::pick_list(self.single, self.double), x)
    }
}

/// The value at `x` of the polynomial with these coefficients, constant term first.
#[inline(always)]
pub fn polynomial<T: Real>(coefficients: &[T], x: T) -> T {
    let mut power = coefficients.len() - 1;
    let mut sum = coefficients[power];
    // A long chain of dependent steps stalls a CPU, so the small terms go two at a time.
    if power > 8 {
        while power > 3 {
            power -= 2;
            sum = fma(sum, x * x, fma(coefficients[power + 1], x, coefficients[power]));
        }
    }
    while power > 0 {
        power -= 1;
        sum = fma(sum, x, coefficients[power]);
    }
    sum
}

/// `a + b` and the error of its rounding. `a` must be a multiple of the last place of `b`, as it
/// is when it is the larger.
#[inline(always)]
pub fn exact_sum<T: Real>(a: T, b: T) -> (T, T) {
    let sum = a + b;
    (sum, (a - sum) + b)
}

/// [`exact_sum`] for terms in either order, at twice the cost (Knuth).
#[inline(always)]
pub fn exact_sum_of_any<T: Real>(a: T, b: T) -> (T, T) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// `a * b` and the error of its rounding.
#[inline(always)]
pub fn exact_product<T: Real>(a: T, b: T) -> (T, T) {
    let product = a * b;
    (product, fma(a, b, -product))
}
