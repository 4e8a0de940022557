//! What the operators, and the names of types and constants, stand for.

use std::f64::consts::{E, PI};

use breakeven::tensor::Ufunc::{self, *};
use breakeven::{Dtype, Op};

pub const TYPES: [(&str, Dtype); 11] = [
    ("bool bool_", Dtype::Bool),
    ("u8 uint8", Dtype::U8),
    ("i8 int8", Dtype::I8),
    ("u16 uint16", Dtype::U16),
    ("i16 int16", Dtype::I16),
    ("u32 uint32", Dtype::U32),
    ("i32 int32", Dtype::I32),
    ("u64 uint64", Dtype::U64),
    ("i64 int64 int int_ intp", Dtype::I64),
    ("f32 float32", Dtype::F32),
    ("f64 float64 float double", Dtype::F64),
];

pub const CONSTANTS: [(&str, f64); 4] =
    [("pi", PI), ("e", E), ("inf", f64::INFINITY), ("nan", f64::NAN)];

pub fn dtype(name: &str) -> Option<Dtype> {
    let found = TYPES.iter().find(|(names, _)| names.split(' ').any(|known| known == name));
    found.map(|&(_, dtype)| dtype)
}

/// What one of the parser's operators, other than `@`, does to `arity` operands.
pub fn operator(symbol: &str, arity: usize) -> Ufunc {
    match (symbol, arity) {
        ("+", 1) => Identity,
        ("-", 1) => Plain(Op::Neg),
        ("~", _) => Plain(Op::Not),
        ("+", _) => Plain(Op::Add),
        ("-", _) => Plain(Op::Sub),
        ("*", _) => Plain(Op::Mul),
        ("/", _) => Divide,
        ("//", _) => Plain(Op::FloorDiv),
        ("%", _) => Plain(Op::Modulo),
        ("**", _) => Plain(Op::Pow),
        ("&", _) => Plain(Op::And),
        ("|", _) => Plain(Op::Or),
        ("^", _) => Plain(Op::Xor),
        ("<<", _) => Plain(Op::Shl),
        (">>", _) => Plain(Op::Shr),
        ("<", _) => Compare(Op::Lt),
        ("<=", _) => Compare(Op::Le),
        (">", _) => Compare(Op::Gt),
        (">=", _) => Compare(Op::Ge),
        ("==", _) => Compare(Op::Eq),
        ("!=", _) => Compare(Op::Ne),
        _ => unreachable!("the parser has no operator {symbol}"),
    }
}
