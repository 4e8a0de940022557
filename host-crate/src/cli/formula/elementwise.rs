//! NumPy's operators and functions on elements, in terms of the library's, which never convert.

use anyhow::{Result, bail, ensure};
use breakeven::volume::{self, AnyNumber};
use breakeven::{AnyExpr, Dtype, Op};

use super::promotion::{float_for, integer_range, promote};
use super::value::Value;

#[derive(Clone, Copy, Debug)]
pub enum Elementwise {
    Identity,
    /// Works in the operands' common type.
    Plain(Op),
    /// Works in a float type.
    Float(Op),
    /// Leaves integers as they are.
    Rounding(Op),
    /// Works on whether each operand is other than zero.
    Logical(Op),
    Compare(Op),
    /// Compares the magnitude with infinity.
    BesideInfinity(Op),
    Divide,
    Square,
    Clamp,
    Where,
    Cast(Dtype),
}

impl Elementwise {
    /// There must be as many operands as the function has parameters.
    pub fn apply<'a>(self, operands: &[Value<'a>]) -> Result<AnyExpr<'a>> {
        let (first, dtype) = (&operands[0], common_type(operands));
        match self {
            Self::Identity => first.to(dtype),
            Self::Plain(Op::Pow) => power(first, &operands[1], dtype),
            Self::Plain(op) => plain(op, dtype, operands),
            Self::Float(op) => apply_in(op, float_type(operands), operands),
            Self::Rounding(op) if dtype.is_float() => apply_in(op, dtype, operands),
            Self::Rounding(Op::Round) if dtype == Dtype::Bool => first.to(float_for(dtype)),
            Self::Rounding(_) => first.to(dtype),
            Self::Logical(op) => apply_in(op, Dtype::Bool, operands),
            Self::Compare(op) => compare(op, first, &operands[1]),
            Self::BesideInfinity(op) => {
                let dtype = float_type(operands);
                let infinity = AnyExpr::scalar(f32::INFINITY).cast(dtype);
                apply(op, &[apply_in(Op::Abs, dtype, operands)?, infinity])
            }
            Self::Divide if dtype.is_float() => apply_in(Op::Div, dtype, operands),
            Self::Divide => apply_in(Op::Div, Dtype::F64, operands),
            Self::Square => square(first, dtype),
            Self::Clamp => clamp(operands),
            Self::Where => {
                let dtype = common_type(&operands[1..]);
                let [mask, a, b] = [(0, Dtype::Bool), (1, dtype), (2, dtype)]
                    .map(|(position, dtype)| operands[position].to(dtype));
                apply(Op::Select, &[mask?, a?, b?])
            }
            Self::Cast(dtype) => first.to(dtype),
        }
    }
}

/// The type in which operands meet. A plain number takes the others' type unless it is of a higher
/// kind, so `u8 + 1` is `u8` and `u8 + 1.0` is `f64`.
pub fn common_type(operands: &[Value]) -> Dtype {
    let typed = operands.iter().filter_map(Value::dtype).fold(Dtype::Bool, promote);
    operands.iter().fold(typed, |dtype, operand| match *operand {
        Value::Number(AnyNumber::Float(_)) if !dtype.is_float() => Dtype::F64,
        Value::Number(AnyNumber::Integer(whole)) if dtype == Dtype::Bool => {
            if whole > i64::MAX.into() { Dtype::U64 } else { Dtype::I64 }
        }
        _ => dtype,
    })
}

/// Typed operands become floats before they meet: `i16` with `u16` is `f32`, where `i32` is `f64`.
fn float_type(operands: &[Value]) -> Dtype {
    let each = |operand: &Value| float_for(operand.dtype().unwrap_or(common_type(operands)));
    operands.iter().map(each).fold(Dtype::F32, promote)
}

fn apply<'a>(op: Op, operands: &[AnyExpr<'a>]) -> Result<AnyExpr<'a>> {
    Ok(AnyExpr::apply(op, operands)?)
}

fn apply_in<'a>(op: Op, dtype: Dtype, operands: &[Value<'a>]) -> Result<AnyExpr<'a>> {
    apply(op, &operands.iter().map(|operand| operand.to(dtype)).collect::<Result<Vec<_>>>()?)
}

fn plain<'a>(op: Op, dtype: Dtype, operands: &[Value<'a>]) -> Result<AnyExpr<'a>> {
    let (op, dtype) = match (op, dtype) {
        (Op::Add, Dtype::Bool) => (Op::Or, dtype),
        (Op::Mul, Dtype::Bool) => (Op::And, dtype),
        (Op::Abs, Dtype::Bool) => return operands[0].to(dtype),
        (Op::Neg, Dtype::Bool) => bail!("bools cannot be negated; write `~` for not"),
        (Op::Sub, Dtype::Bool) => {
            bail!("bools cannot be subtracted; write `^`, or cast with int8()")
        }
        (Op::FloorDiv | Op::Modulo | Op::Rem | Op::Pow | Op::Shl | Op::Shr, Dtype::Bool) => {
            (op, Dtype::I8)
        }
        (Op::Xor, Dtype::F32 | Dtype::F64) => {
            bail!("`^` is exclusive or, which {dtype} does not have; write `**` for a power")
        }
        (Op::And | Op::Or | Op::Not | Op::Shl | Op::Shr, Dtype::F32 | Dtype::F64) => bail!(
            "this needs integers or bools, and they meet here as {dtype}; \
             a comparison beside it needs brackets, as in (a < b) & (c < d)"
        ),
        _ => (op, dtype),
    };
    apply_in(op, dtype, operands)
}

fn square<'a>(base: &Value<'a>, dtype: Dtype) -> Result<AnyExpr<'a>> {
    let base = base.to(if dtype == Dtype::Bool { Dtype::I8 } else { dtype })?;
    apply(Op::Mul, &[base.clone(), base])
}

/// With NumPy's short cuts, which are exact and far cheaper than a general power.
fn power<'a>(base: &Value<'a>, exponent: &Value<'a>, dtype: Dtype) -> Result<AnyExpr<'a>> {
    let known = exponent.as_f64();
    ensure!(
        dtype.is_float() || known.is_none_or(|exponent| exponent >= 0.0),
        "an integer cannot have a negative integer power; write the power with a point, as -1.0"
    );
    match (exponent, known) {
        (Value::Number(AnyNumber::Integer(2)), _) => square(base, base.dtype().unwrap_or(dtype)),
        (_, Some(2.0)) => square(base, dtype),
        (_, Some(0.5)) => apply(Op::Sqrt, &[base.to(dtype)?]),
        (_, Some(-1.0)) => apply(Op::Div, &[AnyExpr::scalar(1_u8).cast(dtype), base.to(dtype)?]),
        _ => plain(Op::Pow, dtype, &[base.clone(), exponent.clone()]),
    }
}

/// A bound beyond an integer type's range is no bound, so `clamp(u8, -1, 300)` works.
fn clamp<'a>(operands: &[Value<'a>]) -> Result<AnyExpr<'a>> {
    // Unlike the bounds, a plain number that is clamped has a type of its own.
    let dtype = promote(common_type(operands), common_type(&operands[..1]));
    let mut clamped = operands[0].to(dtype)?;
    for (op, bound) in [Op::Max, Op::Min].into_iter().zip(&operands[1..]) {
        if let (Value::Number(AnyNumber::Integer(bound)), Some(range)) =
            (bound, integer_range(dtype))
            && if op == Op::Max { bound < range.start() } else { bound > range.end() }
        {
            continue;
        }
        clamped = apply(op, &[clamped, bound.to(dtype)?])?;
    }
    Ok(clamped)
}

fn compare<'a>(op: Op, left: &Value<'a>, right: &Value<'a>) -> Result<AnyExpr<'a>> {
    let mirrored = match op {
        Op::Lt => Op::Gt,
        Op::Le => Op::Ge,
        Op::Gt => Op::Lt,
        Op::Ge => Op::Le,
        _ => op,
    };
    match (left.dtype(), right.dtype(), right) {
        (.., &Value::Number(number)) => Ok(volume::compare(&left.expr()?, op, number).into()),
        (None, ..) => compare(mirrored, right, left),
        (Some(Dtype::U64), Some(other), _) if other.is_signed() => compare(mirrored, right, left),
        // No type holds both, and `f64` would round them.
        (Some(other), Some(Dtype::U64), _) if other.is_signed() => {
            let negative = compare(Op::Lt, left, &Value::Number(AnyNumber::Integer(0)))?;
            let if_negative = AnyExpr::scalar(matches!(op, Op::Lt | Op::Le | Op::Ne));
            let otherwise = apply(op, &[left.to(Dtype::U64)?, right.expr()?])?;
            apply(Op::Select, &[negative, if_negative, otherwise])
        }
        _ => {
            let operands = [left.clone(), right.clone()];
            apply_in(op, common_type(&operands), &operands)
        }
    }
}
