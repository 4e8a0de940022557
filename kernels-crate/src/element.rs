//! The types that arrays hold.

use core::fmt::{self, Debug, Display};

/// An element type as a run-time value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant is the Rust type of the same name")]
#[non_exhaustive]
#[repr(u8)]
pub enum Dtype {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

/// Evaluates `$body` with `$T` naming the Rust type of a run-time [`Dtype`].
///
/// The body is compiled for each type. One that asks no more of `$T` than [`Element`] will go on
/// compiling when a type is added.
///
/// ```
/// # use kernels::{element::Dtype, with_dtype};
/// assert_eq!(with_dtype!(Dtype::I16, T => size_of::<T>()), 2);
/// ```
#[macro_export]
macro_rules! with_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_dtype!(@each $dtype, $T, $body;
            Bool bool, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64,
            F32 f32, F64 f64)
    };
    (@each $dtype:expr, $T:ident, $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::element::Dtype::$variant => {
                type $T = $type;
                $body
            })*
            #[allow(unreachable_patterns, reason = "other crates must allow for more types")]
            _ => ::core::unreachable!(),
        }
    };
}

impl Dtype {
    /// Every element type.
    pub const ALL: &[Self] = {
        use Dtype::*;
        &[Bool, U8, I8, U16, I16, U32, I32, U64, I64, F32, F64]
    };

    /// Bytes in one element.
    pub const fn size(self) -> usize {
        with_dtype!(self, T => size_of::<T>())
    }

    /// The type's name in Rust, such as `"f32"`.
    pub const fn name(self) -> &'static str {
        with_dtype!(self, T => T::NAME)
    }

    /// Whether this is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

impl Display for Dtype {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A type that arrays hold: `bool`, the 8- to 64-bit integers, `f32` and `f64`.
///
/// None has padding, and all zero bits are a value of each. The trait is sealed.
pub trait Element:
    sealed::Sealed + Copy + Default + PartialOrd + Debug + Display + Send + Sync + 'static
{
    /// This type as a run-time value.
    const DTYPE: Dtype;
    /// This type's name in Rust.
    #[doc(hidden)]
    const NAME: &'static str;
    /// What a sum of these is: `f64` for floats, and 64 bits for the rest.
    type Sum: Element;

    /// The element's bits, with zeros above them.
    fn to_word(self) -> u64;

    /// The element whose bits are the low bits of `word`.
    fn from_word(word: u64) -> Self;

    /// A number, no wider than the element, that is ordered as the elements are: -0 before +0,
    /// and NaNs, all equal, last.
    #[doc(hidden)]
    #[inline(always)]
    fn to_key(self) -> u64 {
        let (word, sign) = (self.to_word(), sign_bit::<Self>());
        let ones = sign | (sign - 1);
        match Self::DTYPE {
            _ if self.is_nan() => ones,
            Dtype::F32 | Dtype::F64 => word ^ if word & sign == 0 { sign } else { ones },
            dtype if dtype.is_signed() => word ^ sign,
            _ => word,
        }
    }

    /// The inverse of [`to_key`](Self::to_key), up to the sign and payload of a NaN.
    #[doc(hidden)]
    #[inline(always)]
    fn from_key(key: u64) -> Self {
        let sign = sign_bit::<Self>();
        Self::from_word(match Self::DTYPE {
            Dtype::F32 | Dtype::F64 if key & sign == 0 => !key,
            dtype if dtype.is_float() || dtype.is_signed() => key ^ sign,
            _ => key,
        })
    }

    /// Whether this is a float that is not a number.
    #[inline(always)]
    #[expect(clippy::eq_op, reason = "only NaN differs from itself")]
    fn is_nan(self) -> bool {
        self != self
    }
}

const fn sign_bit<T>() -> u64 {
    1 << (8 * size_of::<T>() - 1)
}

macro_rules! elements {
    ($($type:ident: $dtype:ident, $sum:ty, |$x:ident| $to:expr, |$word:ident| $from:expr;)*) => {$(
        impl sealed::Sealed for $type {}

        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
            const NAME: &'static str = stringify!($type);
            type Sum = $sum;

            #[inline(always)]
            fn to_word(self) -> u64 {
                let $x = self;
                u64::from($to)
            }

            #[inline(always)]
            fn from_word($word: u64) -> Self {
                $from
            }
        }
    )*};
}

elements! {
    bool: Bool, u64, |x| x, |word| word & 1 != 0;
    u8: U8, u64, |x| x, |word| word as u8;
    i8: I8, i64, |x| x as u8, |word| word as i8;
    u16: U16, u64, |x| x, |word| word as u16;
    i16: I16, i64, |x| x as u16, |word| word as i16;
    u32: U32, u64, |x| x, |word| word as u32;
    i32: I32, i64, |x| x as u32, |word| word as i32;
    u64: U64, u64, |x| x, |word| word;
    i64: I64, i64, |x| x as u64, |word| word as i64;
    f32: F32, f64, |x| x.to_bits(), |word| f32::from_bits(word as u32);
    f64: F64, f64, |x| x.to_bits(), |word| f64::from_bits(word);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_keys_ascend<T: Element>(ascending: &[T]) {
        assert!(ascending.is_sorted_by(|a, b| a.to_key() < b.to_key()), "{ascending:?}");
        for &x in ascending.iter().filter(|x| !x.is_nan()) {
            assert_eq!(T::from_key(x.to_key()).to_word(), x.to_word());
        }
    }

    #[test]
    fn keys_are_ordered_as_the_elements_are() {
        assert_keys_ascend(&[false, true]);
        assert_keys_ascend(&[i8::MIN, -1, 0, 1, i8::MAX]);
        assert_keys_ascend(&[0, 1 << 63, u64::MAX]);
        assert_keys_ascend(&[f32::NEG_INFINITY, -1.0, -0.0, 0.0, 1e-45, f32::INFINITY, -f32::NAN]);
        assert_keys_ascend(&[f64::MIN, -0.0, 0.0, f64::INFINITY, f64::NAN]);
        assert!(f32::from_key(f32::NAN.to_key()).is_nan());
    }
}
