//! Keys of every type, in either direction, as unsigned codes in ascending order.

use core::ops::{BitAnd, BitXor};

use crate::element::{Dtype, Element};
use crate::simt::digits::byte_of;

/// What a key's code is held in: `u32` for keys of up to 4 bytes, and `u64` for the rest.
pub trait Code: Element + Ord + BitAnd<Output = Self> + BitXor<Output = Self> {
    /// The sum, wrapping.
    fn plus(self, other: Self) -> Self;
    /// All ones if the highest bit is set, and otherwise zero.
    fn spread_sign(self) -> Self;
    /// Byte number `place`. Only for the GPU.
    fn digit(self, place: u32) -> u32;
}

macro_rules! codes {
    ($($type:ty: $digit:expr;)*) => {$(
        impl Code for $type {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn spread_sign(self) -> Self {
                (self.cast_signed() >> (Self::BITS - 1)).cast_unsigned()
            }

            #[inline(always)]
            fn digit(self, place: u32) -> u32 {
                $digit(self, place)
            }
        }
    )*};
}
codes! {
    u32: byte_of;
    u64: |code: u64, place: u32| u32::from((code >> (8 * place)) as u8);
}

/// A one-to-one map from the bits of a key to a code, given as masks so that one kernel serves
/// every type of a width.
///
/// The NaNs of both signs get the highest codes, and keep their bits that way. They are sorted as
/// if they all had the lowest of those codes, and so stay in their order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Coding {
    /// Bits flipped in every key.
    flipped: u64,
    /// Bits flipped in negative keys: a float's magnitude.
    flipped_if_negative: u64,
    /// How many NaNs have each sign. Subtracting this wraps the lower lot round to the top.
    nans: u64,
    /// The highest code that is told apart from those above it.
    ceiling: u64,
}

impl Coding {
    /// The coding that sorts keys of type `dtype`.
    pub const fn new(dtype: Dtype, descending: bool) -> Self {
        let sign = 1 << (8 * dtype.size() - 1);
        let ones = sign | (sign - 1);
        let nans = match dtype {
            Dtype::F32 => (1 << (f32::MANTISSA_DIGITS - 1)) - 1,
            Dtype::F64 => (1 << (f64::MANTISSA_DIGITS - 1)) - 1,
            _ => 0,
        };
        let ascending = if dtype.is_float() || dtype.is_signed() { sign } else { 0 };
        Self {
            flipped: if descending { ascending ^ ones } else { ascending },
            flipped_if_negative: if dtype.is_float() { sign - 1 } else { 0 },
            nans,
            ceiling: if dtype.is_float() { ones - 2 * nans + 1 } else { ones },
        }
    }

    /// Whether every key is its own code.
    pub const fn is_identity(&self) -> bool {
        self.flipped == 0
    }

    /// The code of the key with these bits.
    #[inline(always)]
    pub fn encode<C: Code>(&self, bits: C) -> C {
        let ordered = self.flip_negative(bits) ^ C::from_word(self.flipped);
        ordered.plus(C::from_word(self.nans.wrapping_neg()))
    }

    /// The bits of the key with this code.
    #[inline(always)]
    pub fn decode<C: Code>(&self, code: C) -> C {
        self.flip_negative(code.plus(C::from_word(self.nans)) ^ C::from_word(self.flipped))
    }

    /// The code of an integer, or the integer with a code.
    #[inline(always)]
    pub fn flip<C: Code>(&self, bits: C) -> C {
        bits ^ C::from_word(self.flipped)
    }

    /// What a code is sorted by: itself, or the same number for every NaN.
    #[inline(always)]
    pub fn clamp<C: Code>(&self, code: C) -> C {
        code.min(C::from_word(self.ceiling))
    }

    #[inline(always)]
    fn flip_negative<C: Code>(&self, bits: C) -> C {
        bits ^ (bits.spread_sign() & C::from_word(self.flipped_if_negative))
    }
}
