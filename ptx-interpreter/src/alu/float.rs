//! IEEE arithmetic, rounded to nearest. Approximate and flushing forms are not implemented.

use super::Operation;

pub fn operation(name: &[&str], type_name: &str) -> Option<Operation> {
    if let ["abs" | "neg" | "copysign"] = name {
        return on_sign(name[0], type_name);
    }
    Some(with_type!(type_name, T in floats => match name {
        ["add"] | ["add", "rn"] => lanewise!(|a: T, b: T| -> T { a + b }),
        ["sub"] | ["sub", "rn"] => lanewise!(|a: T, b: T| -> T { a - b }),
        ["mul"] | ["mul", "rn"] => lanewise!(|a: T, b: T| -> T { a * b }),
        ["div", "rn"] => lanewise!(|a: T, b: T| -> T { a / b }),
        ["fma", "rn"] => lanewise!(|a: T, b: T, c: T| -> T { a.mul_add(b, c) }),
        ["rcp", "rn"] => lanewise!(|a: T| -> T { a.recip() }),
        ["sqrt", "rn"] => lanewise!(|a: T| -> T { a.sqrt() }),
        // A NaN loses to any number, and -0 is less than +0.
        ["min"] => lanewise!(|a: T, b: T| -> T {
            if b.is_nan() || a < b || (a == b && a.is_sign_negative()) { a } else { b }
        }),
        ["max"] => lanewise!(|a: T, b: T| -> T {
            if b.is_nan() || a > b || (a == b && a.is_sign_positive()) { a } else { b }
        }),
        ["setp", relation] => {
            macro_rules! holds_if {
                ($orders:pat) => {
                    lanewise!(|a: T, b: T| -> bool { matches!(a.partial_cmp(&b), $orders) })
                };
            }
            use std::cmp::Ordering::{Equal, Greater, Less};
            match *relation {
                "eq" => holds_if!(Some(Equal)),
                "ne" => holds_if!(Some(Less | Greater)),
                "lt" => holds_if!(Some(Less)),
                "le" => holds_if!(Some(Less | Equal)),
                "gt" => holds_if!(Some(Greater)),
                "ge" => holds_if!(Some(Greater | Equal)),
                "equ" => holds_if!(None | Some(Equal)),
                "neu" => holds_if!(None | Some(Less | Greater)),
                "ltu" => holds_if!(None | Some(Less)),
                "leu" => holds_if!(None | Some(Less | Equal)),
                "gtu" => holds_if!(None | Some(Greater)),
                "geu" => holds_if!(None | Some(Greater | Equal)),
                "num" => holds_if!(Some(Less | Equal | Greater)),
                "nan" => lanewise!(|a: T, b: T| -> bool { a.is_nan() || b.is_nan() }),
                _ => return None,
            }
        }
        _ => return None,
    }))
}

fn on_sign(name: &str, type_name: &str) -> Option<Operation> {
    Some(with_type!(type_name, T in ["f32" => u32, "f64" => u64] => {
        const SIGN: T = 1 << (T::BITS - 1);
        match name {
            "abs" => lanewise!(|a: T| -> T { a & !SIGN }),
            "neg" => lanewise!(|a: T| -> T { a ^ SIGN }),
            _ => lanewise!(|sign: T, magnitude: T| -> T { sign & SIGN | magnitude & !SIGN }),
        }
    }))
}
