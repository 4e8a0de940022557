//! Moves, logic, shifts and bit fields.

use super::Operation;
use crate::syntax::Type;

/// `mov` or `selp`, which change no bit of any type.
pub fn choice(name: &str, type_name: &str) -> Option<Operation> {
    let bits = Type::named(type_name)?.bits;
    Some(with_type!(bits, T in [1 => bool, 16 => u16, 32 => u32, 64 => u64] => match name {
        "mov" => lanewise!(|a: T| -> T { a }),
        _ => lanewise!(|a: T, b: T, first: bool| -> T { if first { a } else { b } }),
    }))
}

/// The low and the high half of a word.
pub fn half_of(type_name: &str) -> Option<[Operation; 2]> {
    Some(match type_name {
        "b32" => [
            lanewise!(|a: u32| -> u16 { a as u16 }),
            lanewise!(|a: u32| -> u16 { (a >> 16) as u16 }),
        ],
        "b64" => [
            lanewise!(|a: u64| -> u32 { a as u32 }),
            lanewise!(|a: u64| -> u32 { (a >> 32) as u32 }),
        ],
        _ => return None,
    })
}

/// A word from its low and its high half.
pub fn joined(type_name: &str) -> Option<Operation> {
    Some(match type_name {
        "b32" => lanewise!(|low: u16, high: u16| -> u32 { u32::from(high) << 16 | u32::from(low) }),
        "b64" => lanewise!(|low: u32, high: u32| -> u64 { pair(low, high) }),
        _ => return None,
    })
}

pub fn operation(name: &[&str], type_name: &str) -> Option<Operation> {
    Some(match (name, type_name) {
        (["and" | "or" | "xor" | "not"], _) => with_type!(type_name, T in [
            "pred" => bool, "b16" => u16, "b32" => u32, "b64" => u64
        ] => match name[0] {
            "and" => lanewise!(|a: T, b: T| -> T { a & b }),
            "or" => lanewise!(|a: T, b: T| -> T { a | b }),
            "xor" => lanewise!(|a: T, b: T| -> T { a ^ b }),
            _ => lanewise!(|a: T| -> T { !a }),
        }),
        (["bfe"], _) => with_type!(type_name, T in [
            "s32" => i32, "s64" => i64, "u32" => u32, "u64" => u64
        ] => lanewise!(|a: T, start: u32, len: u32| -> T {
            // Shifting the field to the top and back extends it as its type demands.
            let above = T::BITS.saturating_sub(len & 0xff);
            a.unbounded_shr(start & 0xff).unbounded_shl(above).unbounded_shr(above)
        })),
        (["prmt"], "b32") => lanewise!(|low: u32, high: u32, selectors: u32| -> u32 {
            u32::from_le_bytes([0, 4, 8, 12].map(|at| selected(pair(low, high), selectors >> at)))
        }),
        (["shf", "l", "wrap"], "b32") => lanewise!(|low: u32, high: u32, by: u32| -> u32 {
            (pair(low, high) << (by % 32) >> 32) as u32
        }),
        (["shf", "l", "clamp"], "b32") => lanewise!(|low: u32, high: u32, by: u32| -> u32 {
            (pair(low, high) << by.min(32) >> 32) as u32
        }),
        (["shf", "r", "wrap"], "b32") => lanewise!(|low: u32, high: u32, by: u32| -> u32 {
            (pair(low, high) >> (by % 32)) as u32
        }),
        (["shf", "r", "clamp"], "b32") => lanewise!(|low: u32, high: u32, by: u32| -> u32 {
            (pair(low, high) >> by.min(32)) as u32
        }),
        _ => with_type!(type_name, T in bits => match name {
            ["shl"] => lanewise!(|a: T, by: u32| -> T { a.unbounded_shl(by) }),
            ["shr"] => lanewise!(|a: T, by: u32| -> T { a.unbounded_shr(by) }),
            ["clz"] => lanewise!(|a: T| -> u32 { a.leading_zeros() }),
            ["popc"] => lanewise!(|a: T| -> u32 { a.count_ones() }),
            ["brev"] => lanewise!(|a: T| -> T { a.reverse_bits() }),
            _ => return None,
        }),
    })
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// The byte that a selector's low three bits name, or with the fourth its sign in every bit.
fn selected(bytes: u64, selector: u32) -> u8 {
    let byte = (bytes >> (8 * (selector & 7))) as i8;
    (if selector & 8 == 0 { byte } else { byte >> 7 }).cast_unsigned()
}
