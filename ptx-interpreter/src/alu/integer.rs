//! Integer arithmetic and comparisons.

use super::Operation;

pub fn operation(name: &[&str], type_name: &str) -> Option<Operation> {
    Some(match name {
        ["setp", "eq"] if type_name.starts_with('b') => {
            with_type!(type_name, T in bits => lanewise!(|a: T, b: T| -> bool { a == b }))
        }
        ["setp", "ne"] if type_name.starts_with('b') => {
            with_type!(type_name, T in bits => lanewise!(|a: T, b: T| -> bool { a != b }))
        }
        ["abs" | "neg"] => {
            with_type!(type_name, T in ["s16" => i16, "s32" => i32, "s64" => i64] => {
                match name[0] {
                    "abs" => lanewise!(|a: T| -> T { a.wrapping_abs() }),
                    _ => lanewise!(|a: T| -> T { a.wrapping_neg() }),
                }
            })
        }
        [_, "wide" | "hi"] => return widening(name, type_name),
        _ => with_type!(type_name, T in integers => match name {
            ["add"] => lanewise!(|a: T, b: T| -> T { a.wrapping_add(b) }),
            ["sub"] => lanewise!(|a: T, b: T| -> T { a.wrapping_sub(b) }),
            ["mul", "lo"] => lanewise!(|a: T, b: T| -> T { a.wrapping_mul(b) }),
            ["mad", "lo"] => lanewise!(|a: T, b: T, c: T| -> T { a.wrapping_mul(b).wrapping_add(c) }),
            // Division by zero gives an unspecified value, and no fault.
            ["div"] => lanewise!(|a: T, b: T| -> T { if b == 0 { !0 } else { a.wrapping_div(b) } }),
            ["rem"] => lanewise!(|a: T, b: T| -> T { if b == 0 { !0 } else { a.wrapping_rem(b) } }),
            ["min"] => lanewise!(|a: T, b: T| -> T { a.min(b) }),
            ["max"] => lanewise!(|a: T, b: T| -> T { a.max(b) }),
            ["shr"] => lanewise!(|a: T, by: u32| -> T { a.unbounded_shr(by) }),
            ["setp", "eq"] => lanewise!(|a: T, b: T| -> bool { a == b }),
            ["setp", "ne"] => lanewise!(|a: T, b: T| -> bool { a != b }),
            ["setp", "lt"] => lanewise!(|a: T, b: T| -> bool { a < b }),
            ["setp", "le"] => lanewise!(|a: T, b: T| -> bool { a <= b }),
            ["setp", "gt"] => lanewise!(|a: T, b: T| -> bool { a > b }),
            ["setp", "ge"] => lanewise!(|a: T, b: T| -> bool { a >= b }),
            _ => return None,
        }),
    })
}

/// Products of twice the width.
fn widening(name: &[&str], type_name: &str) -> Option<Operation> {
    macro_rules! high {
        ($narrow:ty, $wide:ty) => {
            lanewise!(|a: $narrow, b: $narrow| -> $narrow {
                ((<$wide>::from(a) * <$wide>::from(b)) >> <$narrow>::BITS) as $narrow
            })
        };
    }
    macro_rules! any {
        ($narrow:ty, $wide:ty) => {
            match name {
                ["mul", "hi"] => high!($narrow, $wide),
                ["mul", "wide"] => lanewise!(|a: $narrow, b: $narrow| -> $wide {
                    <$wide>::from(a) * <$wide>::from(b)
                }),
                ["mad", "wide"] => lanewise!(|a: $narrow, b: $narrow, c: $wide| -> $wide {
                    (<$wide>::from(a) * <$wide>::from(b)).wrapping_add(c)
                }),
                _ => return None,
            }
        };
    }
    Some(match (name, type_name) {
        (_, "s16") => any!(i16, i32),
        (_, "u16") => any!(u16, u32),
        (_, "s32") => any!(i32, i64),
        (_, "u32") => any!(u32, u64),
        (["mul", "hi"], "s64") => high!(i64, i128),
        (["mul", "hi"], "u64") => high!(u64, u128),
        _ => return None,
    })
}

/// The result and the carry, or borrow, of a sum or difference whose third operand is one too.
pub fn with_carry(subtracts: bool, type_name: &str) -> Option<[Operation; 2]> {
    Some(with_type!(type_name, T in ["s32" | "u32" => u32, "s64" | "u64" => u64] => {
        if subtracts {
            [
                lanewise!(|a: T, b: T, borrow: bool| -> T { a.borrowing_sub(b, borrow).0 }),
                lanewise!(|a: T, b: T, borrow: bool| -> bool { a.borrowing_sub(b, borrow).1 }),
            ]
        } else {
            [
                lanewise!(|a: T, b: T, carry: bool| -> T { a.carrying_add(b, carry).0 }),
                lanewise!(|a: T, b: T, carry: bool| -> bool { a.carrying_add(b, carry).1 }),
            ]
        }
    }))
}
