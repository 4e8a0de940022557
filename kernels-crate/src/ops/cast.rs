//! Conversion between element types.

use crate::element::{Dtype, Element};

/// Converts as Rust's `as` does: integers wrap, and floats saturate, with NaN giving 0.
/// A number becomes `true` unless it is zero.
#[inline(always)]
pub fn cast<A: Element, B: Element>(value: A) -> B {
    macro_rules! convert {
        ($wide:expr) => {
            B::from_word(match const { B::DTYPE } {
                Dtype::Bool => (value != A::default()).to_word(),
                Dtype::U8 => ($wide as u8).to_word(),
                Dtype::I8 => ($wide as i8).to_word(),
                Dtype::U16 => ($wide as u16).to_word(),
                Dtype::I16 => ($wide as i16).to_word(),
                Dtype::U32 => ($wide as u32).to_word(),
                Dtype::I32 => ($wide as i32).to_word(),
                Dtype::U64 => ($wide as u64).to_word(),
                Dtype::I64 => ($wide as i64).to_word(),
                Dtype::F32 => ($wide as f32).to_word(),
                Dtype::F64 => ($wide as f64).to_word(),
            })
        };
    }
    let word = value.to_word();
    match const { A::DTYPE } {
        // A GPU converts narrow integers at an eighth of the rate at which it adds. Among the last bits
        // of a float whose unit is 1, they need only a subtraction.
        Dtype::I8 | Dtype::I16 | Dtype::U8 | Dtype::U16
            if cfg!(target_arch = "nvptx64") && matches!(B::DTYPE, Dtype::F32) =>
        {
            let sign = if A::DTYPE.is_signed() { 1 << (8 * size_of::<A>() - 1) } else { 0 };
            let zero = ((1 << 23) + sign) as f32;
            B::from_word((f32::from_bits(zero.to_bits() ^ word as u32) - zero).to_word())
        }
        Dtype::F32 => convert!(f32::from_word(word)),
        Dtype::F64 => convert!(f64::from_word(word)),
        Dtype::I8 => convert!(i8::from_word(word)),
        Dtype::I16 => convert!(i16::from_word(word)),
        Dtype::I32 => convert!(i32::from_word(word)),
        Dtype::I64 => convert!(i64::from_word(word)),
        Dtype::Bool | Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => convert!(word),
    }
}
