//! What the operators and names in a formula stand for.

use std::f64::consts::{E, PI};

use breakeven::tensor::Ufunc::{self, *};
use breakeven::{Dtype, Op};

use super::reductions::Reduction;

#[derive(Clone, Copy, Debug)]
pub enum Function {
    Map(Ufunc),
    Reduce(Reduction),
    Cumsum,
    /// With the number that stands for the whole: 1 for a quantile and 100 for a percentile.
    Quantile(f64),
    Size,
    Index,
    Random(Dtype),
}

use Function::{Map, Reduce};

impl Function {
    /// Whether the result depends on the elements' positions, which NumPy counts in C order.
    pub fn counts_positions(self) -> bool {
        matches!(
            self,
            Reduce(Reduction::Argmin | Reduction::Argmax)
                | Self::Cumsum
                | Self::Index
                | Self::Random(_)
        )
    }

    /// This function with the type that was given for its parameter `type`.
    pub fn giving(self, dtype: Dtype) -> Self {
        if let Self::Random(_) = self { Self::Random(dtype) } else { Map(Cast(dtype)) }
    }
}

/// One way to call a function.
#[derive(Clone, Copy)]
pub struct Signature {
    /// The name and its aliases, with spaces between.
    names: &'static str,
    pub parameters: &'static str,
    pub function: Function,
}

impl Signature {
    pub fn arity(&self) -> usize {
        self.parameters.split(',').count()
    }

    pub fn ends_in_a_type(&self) -> bool {
        self.parameters.ends_with("type")
    }
}

const fn entry(names: &'static str, parameters: &'static str, function: Function) -> Signature {
    Signature { names, parameters, function }
}

const FUNCTIONS: &[Signature] = &[
    entry("abs absolute", "x", Map(Plain(Op::Abs))),
    entry("min minimum", "a, b", Map(Plain(Op::Min))),
    entry("max maximum", "a, b", Map(Plain(Op::Max))),
    entry("clamp clip", "x, low, high", Map(Clamp)),
    entry("where", "condition, a, b", Map(Where)),
    entry("cast astype", "x, type", Map(Cast(Dtype::F64))),
    entry("floor", "x", Map(Rounding(Op::Floor))),
    entry("ceil", "x", Map(Rounding(Op::Ceil))),
    entry("trunc", "x", Map(Rounding(Op::Trunc))),
    entry("round", "x", Map(Rounding(Op::Round))),
    entry("rint", "x", Map(Float(Op::Round))),
    entry("fabs", "x", Map(Float(Op::Abs))),
    entry("sign", "x", Map(Plain(Op::Sign))),
    entry("signbit", "x", Map(Float(Op::SignBit))),
    entry("copysign", "x, sign", Map(Float(Op::CopySign))),
    entry("nextafter", "x, towards", Map(Float(Op::NextAfter))),
    entry("mod remainder", "a, b", Map(Plain(Op::Modulo))),
    entry("fmod", "a, b", Map(Plain(Op::Rem))),
    entry("pow power", "x, exponent", Map(Plain(Op::Pow))),
    entry("square", "x", Map(Square)),
    entry("reciprocal", "x", Map(Plain(Op::Reciprocal))),
    entry("sqrt", "x", Map(Float(Op::Sqrt))),
    entry("cbrt", "x", Map(Float(Op::Cbrt))),
    entry("hypot", "a, b", Map(Float(Op::Hypot))),
    entry("exp", "x", Map(Float(Op::Exp))),
    entry("exp2", "x", Map(Float(Op::Exp2))),
    entry("expm1", "x", Map(Float(Op::Expm1))),
    entry("log", "x", Map(Float(Op::Log))),
    entry("log2", "x", Map(Float(Op::Log2))),
    entry("log10", "x", Map(Float(Op::Log10))),
    entry("log1p", "x", Map(Float(Op::Log1p))),
    entry("logaddexp", "a, b", Map(Float(Op::LogAddExp))),
    entry("sin", "x", Map(Float(Op::Sin))),
    entry("cos", "x", Map(Float(Op::Cos))),
    entry("tan", "x", Map(Float(Op::Tan))),
    entry("asin arcsin", "x", Map(Float(Op::Asin))),
    entry("acos arccos", "x", Map(Float(Op::Acos))),
    entry("atan arctan", "x", Map(Float(Op::Atan))),
    entry("atan2 arctan2", "y, x", Map(Float(Op::Atan2))),
    entry("sinh", "x", Map(Float(Op::Sinh))),
    entry("cosh", "x", Map(Float(Op::Cosh))),
    entry("tanh", "x", Map(Float(Op::Tanh))),
    entry("asinh arcsinh", "x", Map(Float(Op::Asinh))),
    entry("acosh arccosh", "x", Map(Float(Op::Acosh))),
    entry("atanh arctanh", "x", Map(Float(Op::Atanh))),
    entry("erf", "x", Map(Float(Op::Erf))),
    entry("erfc", "x", Map(Float(Op::Erfc))),
    entry("fma", "a, b, c", Map(Float(Op::Fma))),
    entry("isnan", "x", Map(Float(Op::IsNan))),
    entry("isinf", "x", Map(IsInf)),
    entry("isfinite", "x", Map(IsFinite)),
    entry("logical_and", "a, b", Map(Logical(Op::And))),
    entry("logical_or", "a, b", Map(Logical(Op::Or))),
    entry("logical_xor", "a, b", Map(Logical(Op::Xor))),
    entry("logical_not", "x", Map(Logical(Op::Not))),
    entry("sum", "x", Reduce(Reduction::Sum)),
    entry("mean", "x", Reduce(Reduction::Mean)),
    entry("var variance", "x", Reduce(Reduction::Variance)),
    entry("std", "x", Reduce(Reduction::Deviation)),
    entry("min amin", "x", Reduce(Reduction::Min)),
    entry("max amax", "x", Reduce(Reduction::Max)),
    entry("argmin", "x", Reduce(Reduction::Argmin)),
    entry("argmax", "x", Reduce(Reduction::Argmax)),
    entry("count count_nonzero", "x", Reduce(Reduction::Count)),
    entry("any", "x", Reduce(Reduction::Any)),
    entry("all", "x", Reduce(Reduction::All)),
    entry("dot", "a, b", Reduce(Reduction::Dot)),
    entry("median", "x", Reduce(Reduction::Median)),
    entry("quantile", "x, q", Function::Quantile(1.0)),
    entry("percentile", "x, q", Function::Quantile(100.0)),
    entry("cumsum", "x", Function::Cumsum),
    entry("size", "x", Function::Size),
    entry("index arange", "n", Function::Index),
    entry("random", "seed, n", Function::Random(Dtype::F64)),
    entry("random", "seed, n, type", Function::Random(Dtype::F64)),
];

const TYPES: [(&str, Dtype); 11] = [
    ("bool bool_", Dtype::Bool),
    ("u8 uint8", Dtype::U8),
    ("i8 int8", Dtype::I8),
    ("u16 uint16", Dtype::U16),
    ("i16 int16", Dtype::I16),
    ("u32 uint32", Dtype::U32),
    ("i32 int32", Dtype::I32),
    ("u64 uint64", Dtype::U64),
    ("i64 int64 int", Dtype::I64),
    ("f32 float32", Dtype::F32),
    ("f64 float64 float", Dtype::F64),
];

pub const CONSTANTS: [(&str, f64); 4] =
    [("pi", PI), ("e", E), ("inf", f64::INFINITY), ("nan", f64::NAN)];

/// The ways to call `name`. A type's name is the function that casts to it.
pub fn signatures(name: &str) -> impl Iterator<Item = Signature> {
    all_signatures().filter(move |signature| signature.names.split(' ').any(|known| known == name))
}

pub fn function_names() -> impl Iterator<Item = &'static str> {
    all_signatures().flat_map(|signature| signature.names.split(' '))
}

fn all_signatures() -> impl Iterator<Item = Signature> {
    let casts = TYPES.map(|(names, dtype)| entry(names, "x", Map(Cast(dtype))));
    FUNCTIONS.iter().copied().chain(casts)
}

/// The list of functions for `--help`.
pub fn help() -> String {
    let name = |signature: &Signature| signature.names.split(' ').next().unwrap_or_default();
    let mut lines = vec![String::from("Functions:"), String::new()];
    for signature in FUNCTIONS {
        let form = format!("  {}({})", name(signature), signature.parameters);
        match lines.last_mut() {
            Some(line) if line.len() + form.len() <= 100 => line.push_str(&form),
            _ => lines.push(form),
        }
    }
    lines.join("\n")
}

pub fn dtype(name: &str) -> Option<Dtype> {
    let found = TYPES.iter().find(|(names, _)| names.split(' ').any(|known| known == name));
    found.map(|&(_, dtype)| dtype)
}

/// What one of the parser's operators does to `arity` operands.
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
