//! Functions on each element.

use std::f64::consts::PI;

use anyhow::{Context, Result, ensure};
use breakeven::tensor::Ufunc::{self, *};
use breakeven::{Dtype, Op};

use crate::formula::call::Call;
use crate::formula::elementwise::map;
use crate::formula::names::{self, TYPES};
use crate::formula::signature::{Signature, entry};
use crate::formula::value::Value;

pub const FUNCTIONS: &[Signature] = &[
    entry("abs absolute", "x", |call| apply(call, Plain(Op::Abs))),
    entry("where", "condition, a, b", |call| apply(call, Where)),
    entry("floor", "x", |call| apply(call, Rounding(Op::Floor))),
    entry("ceil", "x", |call| apply(call, Rounding(Op::Ceil))),
    entry("trunc", "x", |call| apply(call, Rounding(Op::Trunc))),
    entry("rint", "x", |call| apply(call, Float(Op::Round))),
    entry("fabs", "x", |call| apply(call, Float(Op::Abs))),
    entry("sign", "x", |call| apply(call, Plain(Op::Sign))),
    entry("signbit", "x", |call| apply(call, Float(Op::SignBit))),
    entry("copysign", "x, sign", |call| apply(call, Float(Op::CopySign))),
    entry("nextafter", "x, towards", |call| apply(call, Float(Op::NextAfter))),
    entry("mod remainder", "a, b", |call| apply(call, Plain(Op::Modulo))),
    entry("fmod", "a, b", |call| apply(call, Plain(Op::Rem))),
    entry("pow power", "x, exponent", |call| apply(call, Plain(Op::Pow))),
    entry("square", "x", |call| apply(call, Square)),
    entry("reciprocal", "x", |call| apply(call, Plain(Op::Reciprocal))),
    entry("sqrt", "x", |call| apply(call, Float(Op::Sqrt))),
    entry("cbrt", "x", |call| apply(call, Float(Op::Cbrt))),
    entry("hypot", "a, b", |call| apply(call, Float(Op::Hypot))),
    entry("exp", "x", |call| apply(call, Float(Op::Exp))),
    entry("exp2", "x", |call| apply(call, Float(Op::Exp2))),
    entry("expm1", "x", |call| apply(call, Float(Op::Expm1))),
    entry("log", "x", |call| apply(call, Float(Op::Log))),
    entry("log2", "x", |call| apply(call, Float(Op::Log2))),
    entry("log10", "x", |call| apply(call, Float(Op::Log10))),
    entry("log1p", "x", |call| apply(call, Float(Op::Log1p))),
    entry("logaddexp", "a, b", |call| apply(call, Float(Op::LogAddExp))),
    entry("sin", "x", |call| apply(call, Float(Op::Sin))),
    entry("cos", "x", |call| apply(call, Float(Op::Cos))),
    entry("tan", "x", |call| apply(call, Float(Op::Tan))),
    entry("asin arcsin", "x", |call| apply(call, Float(Op::Asin))),
    entry("acos arccos", "x", |call| apply(call, Float(Op::Acos))),
    entry("atan arctan", "x", |call| apply(call, Float(Op::Atan))),
    entry("atan2 arctan2", "y, x", |call| apply(call, Float(Op::Atan2))),
    entry("sinh", "x", |call| apply(call, Float(Op::Sinh))),
    entry("cosh", "x", |call| apply(call, Float(Op::Cosh))),
    entry("tanh", "x", |call| apply(call, Float(Op::Tanh))),
    entry("asinh arcsinh", "x", |call| apply(call, Float(Op::Asinh))),
    entry("acosh arccosh", "x", |call| apply(call, Float(Op::Acosh))),
    entry("atanh arctanh", "x", |call| apply(call, Float(Op::Atanh))),
    entry("erf", "x", |call| apply(call, Float(Op::Erf))),
    entry("erfc", "x", |call| apply(call, Float(Op::Erfc))),
    entry("fma", "a, b, c", |call| apply(call, Float(Op::Fma))),
    entry("isnan", "x", |call| apply(call, Float(Op::IsNan))),
    entry("isinf", "x", |call| apply(call, IsInf)),
    entry("isfinite", "x", |call| apply(call, IsFinite)),
    entry("logical_and", "a, b", |call| apply(call, Logical(Op::And))),
    entry("logical_or", "a, b", |call| apply(call, Logical(Op::Or))),
    entry("logical_xor", "a, b", |call| apply(call, Logical(Op::Xor))),
    entry("logical_not", "x", |call| apply(call, Logical(Op::Not))),
    entry("minimum", "a, b", |call| apply(call, Plain(Op::Min))),
    entry("maximum", "a, b", |call| apply(call, Plain(Op::Max))),
    entry("add", "a, b", |call| apply(call, Plain(Op::Add))),
    entry("subtract", "a, b", |call| apply(call, Plain(Op::Sub))),
    entry("multiply", "a, b", |call| apply(call, Plain(Op::Mul))),
    entry("divide true_divide", "a, b", |call| apply(call, Divide)),
    entry("floor_divide", "a, b", |call| apply(call, Plain(Op::FloorDiv))),
    entry("bitwise_and", "a, b", |call| apply(call, Plain(Op::And))),
    entry("bitwise_or", "a, b", |call| apply(call, Plain(Op::Or))),
    entry("bitwise_xor", "a, b", |call| apply(call, Plain(Op::Xor))),
    entry("left_shift bitwise_left_shift", "a, b", |call| apply(call, Plain(Op::Shl))),
    entry("right_shift bitwise_right_shift", "a, b", |call| apply(call, Plain(Op::Shr))),
    entry("equal", "a, b", |call| apply(call, Compare(Op::Eq))),
    entry("not_equal", "a, b", |call| apply(call, Compare(Op::Ne))),
    entry("less", "a, b", |call| apply(call, Compare(Op::Lt))),
    entry("less_equal", "a, b", |call| apply(call, Compare(Op::Le))),
    entry("greater", "a, b", |call| apply(call, Compare(Op::Gt))),
    entry("greater_equal", "a, b", |call| apply(call, Compare(Op::Ge))),
    entry("negative", "x", |call| apply(call, Plain(Op::Neg))),
    entry("positive", "x", |call| apply(call, Identity)),
    entry("invert bitwise_not bitwise_invert", "x", |call| apply(call, Plain(Op::Not))),
    entry("fmin", "a, b", |call| apply(call, SkippingNan(Op::Min))),
    entry("fmax", "a, b", |call| apply(call, SkippingNan(Op::Max))),
    entry("radians deg2rad", "x", |call| scaled(call, PI / 180.0)),
    entry("degrees rad2deg", "x", |call| scaled(call, 180.0 / PI)),
    entry("round around", "x, decimals=0", round),
    entry("clip clamp", "x, low|a_min|min, high|a_max|max", clip),
    entry("clip", "x, *, min|a_min=None, max|a_max=None", clip),
    entry("nan_to_num", "x, *, nan=0.0, posinf=None, neginf=None", nan_to_num),
    entry("isclose", "a, b, rtol=1e-5, atol=1e-8, equal_nan=False", isclose),
    entry("astype cast", "x, dtype", |call| cast(call, call.dtype()?.unwrap_or(Dtype::F64))),
];

/// A type's name is the function that casts to it.
pub fn casts() -> [Signature; TYPES.len()] {
    TYPES.map(|(names, _)| {
        entry(names, "x", |call| {
            cast(call, names::dtype(call.callee.name).context("no such type")?)
        })
    })
}

pub fn apply<'a>(call: &Call<'_, 'a>, function: Ufunc) -> Result<Value<'a>> {
    map(call.engine, function, call.values())
}

fn cast<'a>(call: &Call<'_, 'a>, dtype: Dtype) -> Result<Value<'a>> {
    match call.value("x") {
        Value::Sequence(sequence) => Ok(sequence.array(Some(dtype))?.into()),
        x => map(call.engine, Cast(dtype), vec![x]),
    }
}

fn scaled<'a>(call: &Call<'_, 'a>, factor: f64) -> Result<Value<'a>> {
    let dtype = apply(call, Float(Op::Abs))?.tensor()?.dtype()?;
    map(call.engine, Plain(Op::Mul), vec![cast(call, dtype)?, Value::Number(factor.into())])
}

/// Scales, rounds and scales back, as NumPy does.
fn round<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (x, decimals) = (call.value("x"), call.integer("decimals")?);
    if decimals == 0 {
        return map(call.engine, Rounding(Op::Round), vec![x]);
    }
    ensure!(decimals.abs() <= 308, "`decimals` may be at most 308");
    let dtype = x.tensor()?.dtype()?;
    if decimals > 0 && !dtype.is_float() {
        return Ok(x.array()?.copy()?.into());
    }
    let scale = Value::Number(format!("1e{}", decimals.abs()).parse()?);
    let [there, back] =
        if decimals > 0 { [Plain(Op::Mul), Divide] } else { [Divide, Plain(Op::Mul)] };
    let rounded = map(
        call.engine,
        Rounding(Op::Round),
        vec![map(call.engine, there, vec![x, scale.clone()])?],
    )?;
    let result = map(call.engine, back, vec![rounded, scale])?;
    if dtype.is_float() { Ok(result) } else { map(call.engine, Cast(dtype), vec![result]) }
}

fn clip<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (function, operands) = match call.values()[..] {
        [ref x, Value::None, Value::None] => (Identity, vec![x.clone()]),
        [ref x, ref low, Value::None] => (Plain(Op::Max), vec![x.clone(), low.clone()]),
        [ref x, Value::None, ref high] => (Plain(Op::Min), vec![x.clone(), high.clone()]),
        _ => (Clamp, call.values()),
    };
    map(call.engine, function, operands)
}

fn nan_to_num<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (array, x) = (call.array("x")?, call.tensor("x")?);
    let greatest = match x.dtype()? {
        Dtype::F32 => f32::MAX.into(),
        Dtype::F64 => f64::MAX,
        _ => return Ok(array.copy()?.into()),
    };
    let number = |name, default| call.get(name).map_or(Ok(default), |_| call.real(name));
    let infinite = x.gt(0).select(number("posinf", greatest)?, number("neginf", -greatest)?);
    let finite = x.is_inf().select(infinite.cast(x.dtype()?), &x);
    Ok(array.like(x.is_nan().select(number("nan", 0.0)?, finite))?.into())
}

pub fn isclose<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let equal =
        map(call.engine, Compare(Op::Eq), vec![call.value("a"), call.value("b")])?.array()?;
    let (a, b) = (call.tensor("a")? * 1.0, call.tensor("b")? * 1.0);
    let is_near = (&a - &b).abs().le(call.real("atol")? + call.real("rtol")? * b.abs());
    let are_nan = a.is_nan() & b.is_nan() & call.flag("equal_nan")?;
    Ok(equal.like(equal.tensor() | (is_near & b.is_finite()) | are_nan)?.into())
}
