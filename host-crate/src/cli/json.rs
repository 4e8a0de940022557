//! Numbers in JSON, which has no NaN or infinity.

use breakeven::{Dtype, Element};
use serde_json::Value;

/// An element as JSON: integers exactly, and `"nan"`, `"inf"` or `"-inf"` where a float is one.
pub fn number<T: Element>(element: T) -> Value {
    let word = element.to_word();
    match T::DTYPE {
        Dtype::Bool => bool::from_word(word).into(),
        Dtype::I8 => i8::from_word(word).into(),
        Dtype::I16 => i16::from_word(word).into(),
        Dtype::I32 => i32::from_word(word).into(),
        Dtype::I64 => i64::from_word(word).into(),
        Dtype::F32 => number(f64::from(f32::from_word(word))),
        Dtype::F64 => match f64::from_word(word) {
            finite if finite.is_finite() => finite.into(),
            other => other.to_string().to_lowercase().into(),
        },
        _ => word.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_survives() {
        let numbers = [number(u64::MAX), number(-3i8), number(0.5f32), number(true)];
        assert_eq!(Value::from(numbers).to_string(), "[18446744073709551615,-3,0.5,true]");
        let others = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY].map(number);
        assert_eq!(others, ["nan", "inf", "-inf"]);
    }
}
