//! The operations whose result IEEE 754 fixes, each one instruction on either device.

use core::ops::{Add, Div, Mul, Neg, Sub};

use super::Float;
use crate::element::Element;

macro_rules! exact_operations {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*) = $home:ident::$method:ident;)*) => {
        /// The instructions behind the functions of the same names.
        pub trait Exact:
            Element
            + Add<Output = Self>
            + Sub<Output = Self>
            + Mul<Output = Self>
            + Div<Output = Self>
            + Neg<Output = Self>
        {
            $($(#[$doc])* fn $name($($argument: Self),*) -> Self;)*
        }

        $(
            $(#[$doc])*
            #[inline(always)]
            pub fn $name<T: Float>($($argument: T),*) -> T {
                <T as Exact>::$name($($argument),*)
            }
        )*

        exact_operations!(@for f32; $($name($($argument),*) = $home::$method;)*);
        exact_operations!(@for f64; $($name($($argument),*) = $home::$method;)*);
    };
    (@for $type:ident; $($name:ident($($argument:ident),*) = $home:ident::$method:ident;)*) => {
        const _: () = {
            // Without `std`, most of these are not methods yet.
            #[cfg(target_arch = "nvptx64")]
            use core::$type::math as unstable;
            #[cfg(not(target_arch = "nvptx64"))]
            use core::primitive::$type as unstable;
            use core::primitive::$type as stable;

            impl Exact for $type {$(
                #[inline(always)]
                fn $name($($argument: Self),*) -> Self {
                    $home::$method($($argument),*)
                }
            )*}
        };
    };
}

exact_operations! {
    /// The square root.
    sqrt(x) = unstable::sqrt;
    /// The largest whole number that is not above `x`.
    floor(x) = unstable::floor;
    /// The smallest whole number that is not below `x`.
    ceil(x) = unstable::ceil;
    /// `x` without its fraction.
    trunc(x) = unstable::trunc;
    /// The nearest whole number, or the even one of two.
    round_ties_even(x) = unstable::round_ties_even;
    /// `a * b + c`, rounded once.
    fma(a, b, c) = unstable::mul_add;
    /// `x` without its sign.
    abs(x) = stable::abs;
    /// `x` with the sign of `sign`.
    copysign(x, sign) = stable::copysign;
}

/// The value of an IEEE 754 half-precision number.
#[inline(always)]
pub fn half_to_float(bits: u16) -> f32 {
    let (sign, magnitude) = (u32::from(bits & 0x8000), u32::from(bits & 0x7fff));
    let subnormal = magnitude as i32 as f32 / (1 << 24) as f32;
    // Infinities and NaNs go from one largest exponent to the other; the rest change bias.
    let exponent_step = if magnitude >= 0x7c00 { 255 - 31 } else { 127 - 15 };
    let normal = (magnitude << 13) + (exponent_step << 23);
    f32::from_bits(sign << 16 | if magnitude < 0x400 { subnormal.to_bits() } else { normal })
}
