//! What `atom` and `red` do to a word.

use super::Scalar;
use crate::code::Update;

macro_rules! update {
    ($type:ty, |$old:pat_param, $($operand:ident),+| $new:expr) => {
        |old, operands| {
            let ($old, [$($operand),+, ..]) = (<$type>::from_word(old), operands.map(<$type>::from_word));
            <$type>::to_word($new)
        }
    };
}

pub fn update(name: &str, type_name: &str) -> Option<Update> {
    Some(match (name, type_name) {
        ("inc", "u32") => update!(u32, |old, limit| if old >= limit { 0 } else { old + 1 }),
        ("add" | "min" | "max", _) => with_type!(type_name, T in [
            "s32" => i32, "s64" => i64, "u32" => u32, "u64" => u64
        ] => match name {
            "add" => update!(T, |old, value| old.wrapping_add(value)),
            "min" => update!(T, |old, value| old.min(value)),
            _ => update!(T, |old, value| old.max(value)),
        }),
        _ => with_type!(type_name, T in ["b32" => u32, "b64" => u64] => match name {
            "and" => update!(T, |old, value| old & value),
            "or" => update!(T, |old, value| old | value),
            "xor" => update!(T, |old, value| old ^ value),
            "exch" => update!(T, |_, value| value),
            "cas" => update!(T, |old, expected, value| if old == expected { value } else { old }),
            _ => return None,
        }),
    })
}
