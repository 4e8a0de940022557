//! `cvt`.

#![allow(clippy::unnecessary_cast, reason = "one cast serves every pair of types")]

use super::Operation;

macro_rules! with_integer {
    ($name:expr, $alias:ident => $body:expr) => {
        with_type!($name, $alias in [
            "s8" => i8, "s16" => i16, "s32" => i32, "s64" => i64,
            "u8" => u8, "u16" => u16, "u32" => u32, "u64" => u64
        ] => $body)
    };
}

pub fn conversion(modifiers: &[&str], to: &str, from: &str) -> Option<Operation> {
    Some(match (modifiers, to, from) {
        ([], "f64", "f32") => lanewise!(|a: f32| -> f64 { a.into() }),
        (["rn"], "f32", "f64") => lanewise!(|a: f64| -> f32 { a as f32 }),
        (["rn"], ..) => with_type!(to, To in floats => {
            with_integer!(from, From => lanewise!(|a: From| -> To { a as To }))
        }),
        ([rounding], ..) if to == from => with_type!(to, T in floats => match *rounding {
            "rni" => lanewise!(|a: T| -> T { a.round_ties_even() }),
            "rzi" => lanewise!(|a: T| -> T { a.trunc() }),
            "rmi" => lanewise!(|a: T| -> T { a.floor() }),
            "rpi" => lanewise!(|a: T| -> T { a.ceil() }),
            _ => return None,
        }),
        (["rzi"], ..) => with_type!(from, From in floats => with_integer!(to, To => {
            // It saturates as Rust's cast does, but a NaN is zero only if neither type has 64 bits.
            const IS_WIDE: bool = size_of::<From>() == 8 || To::BITS == 64;
            const OF_NAN: To = (IS_WIDE as To) << (To::BITS - 1);
            lanewise!(|a: From| -> To { if a.is_nan() { OF_NAN } else { a as To } })
        })),
        ([], ..) => with_integer!(to, To => {
            with_integer!(from, From => lanewise!(|a: From| -> To { a as To }))
        }),
        _ => return None,
    })
}
