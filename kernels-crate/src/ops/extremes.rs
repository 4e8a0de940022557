//! The lesser and the greater of two elements.

use super::cast;
use crate::element::{Dtype, Element};

/// The lesser element. NaN spreads, and -0 is less than +0.
#[inline(always)]
pub fn minimum<T: Element>(a: T, b: T) -> T {
    if cfg!(target_arch = "nvptx64") && matches!(T::DTYPE, Dtype::F32) {
        return spreading_nan(a, b, f32::min);
    }
    // Equal floats differ at most in the sign bit of a zero.
    let tie = T::from_word(a.to_word() | b.to_word());
    let unequal = if (a < b) | a.is_nan() { a } else { b };
    if T::DTYPE.is_float() && a == b { tie } else { unequal }
}

/// The greater element. NaN spreads, and -0 is less than +0.
#[inline(always)]
pub fn maximum<T: Element>(a: T, b: T) -> T {
    if cfg!(target_arch = "nvptx64") && matches!(T::DTYPE, Dtype::F32) {
        return spreading_nan(a, b, f32::max);
    }
    let tie = T::from_word(a.to_word() & b.to_word());
    let unequal = if (a > b) | a.is_nan() { a } else { b };
    if T::DTYPE.is_float() && a == b { tie } else { unequal }
}

/// An `extreme` of two `f32`s by the GPU's one instruction, which orders the zeros but passes over a NaN.
#[inline(always)]
fn spreading_nan<T: Element>(a: T, b: T, extreme: fn(f32, f32) -> f32) -> T {
    cast(if a.is_nan() | b.is_nan() {
        f32::from_bits(u32::MAX >> 1)
    } else {
        extreme(cast(a), cast(b))
    })
}
