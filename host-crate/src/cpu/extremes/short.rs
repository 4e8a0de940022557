//! Monoids for the extremes of 8 or 16 bits. The GPU widens such elements, but a vector holds more as they are.

use std::marker::PhantomData;

use kernels::ops::monoid::Monoid;
use kernels::ops::{maximum, minimum};

pub struct Short<T, const IS_GREATEST: bool>(PhantomData<T>);

macro_rules! implement {
    ($($type:ty: $least:expr, $greatest:expr;)*) => {$(
        impl<const IS_GREATEST: bool> Monoid for Short<$type, IS_GREATEST> {
            const NAME: &'static str = stringify!($type);
            type Item = $type;
            type Total = $type;
            const IDENTITY: $type = if IS_GREATEST { $least } else { $greatest };

            #[inline(always)]
            fn merge(a: $type, b: $type) -> $type {
                if IS_GREATEST { maximum(a, b) } else { minimum(a, b) }
            }
        }
    )*};
}

implement! {
    bool: false, true;
    u8: u8::MIN, u8::MAX;
    i8: i8::MIN, i8::MAX;
    u16: u16::MIN, u16::MAX;
    i16: i16::MIN, i16::MAX;
}

/// As [`kernels::with_monoid`] for these, or `None` if there is no such.
macro_rules! with_short {
    ($monoid:expr, $M:ident => $body:expr) => {
        $crate::cpu::with_short!(@each $monoid, $M, $body; Bool bool, U8 u8, I8 i8, U16 u16, I16 i16)
    };
    (@each $monoid:expr, $M:ident, $body:expr; $($dtype:ident $type:ty),*) => {
        match $monoid {
            $((::kernels::ops::monoid::MonoidKind::Least, $crate::Dtype::$dtype) => {
                type $M = $crate::cpu::Short<$type, false>;
                Some($body)
            }
            (::kernels::ops::monoid::MonoidKind::Greatest, $crate::Dtype::$dtype) => {
                type $M = $crate::cpu::Short<$type, true>;
                Some($body)
            })*
            _ => None,
        }
    };
}
pub(crate) use with_short;
