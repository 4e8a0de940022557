//! The instructions that only compute on registers, as the PTX ISA defines them.

/// An [`Operation`] that applies a closure's body in each lane.
macro_rules! lanewise {
    (|$($name:ident: $type:ty),+| -> $result:ty $body:block) => {
        $crate::alu::Operation {
            compute: |[$($name),+, ..]| {
                let mut row = [0; $crate::code::WARP_SIZE];
                for (lane, word) in row.iter_mut().enumerate() {
                    $(let $name = <$type as $crate::alu::Scalar>::from_word($name[lane]);)+
                    *word = <$result as $crate::alu::Scalar>::to_word($body);
                }
                row
            },
            result_bits: <$result as $crate::alu::Scalar>::WIDTH,
            operand_bits: &[$(<$type as $crate::alu::Scalar>::WIDTH),+],
        }
    };
}

/// Evaluates `$body` with `$alias` as the Rust type of the PTX type `$name`, or returns `None`.
macro_rules! with_type {
    ($name:expr, $alias:ident in integers => $body:expr) => {
        with_type!($name, $alias in [
            "s16" => i16, "s32" => i32, "s64" => i64, "u16" => u16, "u32" => u32, "u64" => u64
        ] => $body)
    };
    ($name:expr, $alias:ident in bits => $body:expr) => {
        with_type!($name, $alias in ["b16" => u16, "b32" => u32, "b64" => u64] => $body)
    };
    ($name:expr, $alias:ident in floats => $body:expr) => {
        with_type!($name, $alias in ["f32" => f32, "f64" => f64] => $body)
    };
    ($name:expr, $alias:ident in [$($pattern:pat => $type:ty),+] => $body:expr) => {
        match $name {
            $($pattern => {
                type $alias = $type;
                $body
            })+
            _ => return None,
        }
    };
}

mod atomic;
mod bits;
mod convert;
mod float;
mod integer;

pub use atomic::update;
pub use bits::{half_of, joined};
pub use integer::with_carry;

use crate::code::Compute;

/// Arithmetic, and the widths of the registers that it takes.
pub struct Operation {
    pub compute: Compute,
    pub result_bits: u32,
    pub operand_bits: &'static [u32],
}

/// The operation of an opcode that has been split at its dots.
pub fn operation(words: &[&str]) -> Option<Operation> {
    let (&type_name, name) = words.split_last()?;
    match name {
        ["cvt", modifiers @ .., to] => convert::conversion(modifiers, to, type_name),
        ["mov" | "selp"] => bits::choice(name[0], type_name),
        _ if type_name.starts_with('f') => float::operation(name, type_name),
        _ => integer::operation(name, type_name).or_else(|| bits::operation(name, type_name)),
    }
}

/// A value that a register holds.
pub trait Scalar {
    const WIDTH: u32;

    fn from_word(word: u64) -> Self;

    /// Extends a signed value by its sign, as a conversion into a wider register must.
    fn to_word(self) -> u64;
}

macro_rules! scalars {
    ($($type:ty: $width:expr, $from_word:expr, $to_word:expr;)*) => {$(
        impl Scalar for $type {
            const WIDTH: u32 = $width;

            fn from_word(word: u64) -> Self {
                $from_word(word)
            }

            fn to_word(self) -> u64 {
                $to_word(self)
            }
        }
    )*};
    ($($type:ty),*) => {
        scalars! { $($type: <$type>::BITS, |word| word as Self, |value| value as u64;)* }
    };
}

scalars!(u8, u16, u32, u64, i8, i16, i32, i64);
scalars! {
    bool: 1, |word| word & 1 == 1, u64::from;
    // Whatever NaN goes into a GPU's single-precision arithmetic, this one comes out.
    f32: 32, |word| f32::from_bits(word as u32),
        |value: f32| if value.is_nan() { 0x7fff_ffff } else { value.to_bits().into() };
    f64: 64, f64::from_bits, f64::to_bits;
}
