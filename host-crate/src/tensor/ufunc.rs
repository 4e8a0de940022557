//! NumPy's operators and functions on elements, in terms of the kernels' own, which never convert.

use smallvec::SmallVec;

use super::operand::{Term, common_type, terms};
use super::promotion::{float_for, integer_range, promote};
use super::{AnyNumber, Layout, Operand, Tensor, Valid, number};
use crate::exec::fold_constants;
use crate::graph::Length;
use crate::program::Callee;
use crate::{AnyExpr, Dtype, Error, Op, Result};

/// A function on elements, with NumPy's rule for the type in which it works.
///
/// [`Tensor`] has a method or an operator for each. [`Tensor::apply`] is for programs that learn
/// the function from a user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ufunc {
    /// Gives its operand.
    Identity,
    /// Works in the operands' common type.
    Plain(Op),
    /// Works in a float type.
    Float(Op),
    /// Leaves integers as they are.
    Rounding(Op),
    /// Works on whether each operand is other than zero.
    Logical(Op),
    /// One of the six comparisons, on the operands' exact values.
    Compare(Op),
    /// Whether it is an infinity.
    IsInf,
    /// Whether it is neither that nor NaN.
    IsFinite,
    /// Gives a float, of integers too.
    Divide,
    /// Times itself.
    Square,
    /// The first operand, held between the second and the third.
    Clamp,
    /// The second operand where the first holds, and the third elsewhere.
    Where,
    /// Converts to this type.
    Cast(Dtype),
    /// The [`Op::Min`] or [`Op::Max`] of two operands, or the other where one is NaN.
    SkippingNan(Op),
}

impl<'a> Tensor<'a> {
    /// Applies a function to each element of the operands, which are broadcast to one shape.
    pub fn apply(function: Ufunc, operands: &[Operand<'a>]) -> Self {
        Self::attempt(|| {
            let (shape, terms) = terms(&|| function.name(), operands, false)?;
            let elements = function.apply(&terms)?;
            let constant =
                elements.as_word().filter(|_| terms.iter().all(|term| term.constant().is_some()));
            Ok(Self(Self::new(elements, shape).0.map(|valid| Valid { constant, ..valid })))
        })
    }

    /// Converts each element, as [`Expr::cast`](crate::Expr::cast) does.
    #[doc(alias = "astype")]
    pub fn cast(&self, to: Dtype) -> Self {
        if self.dtype() == Ok(to) {
            self.clone()
        } else {
            Self::apply(Ufunc::Cast(to), &[self.into()])
        }
    }

    /// Applies a user's function. A tensor is converted only to a type that holds all of its own values.
    pub(crate) fn call(function: Callee, operands: &[Operand<'a>]) -> Self {
        Self::attempt(|| {
            let signature = function.signature();
            let (shape, terms) = terms(&|| signature.name.into(), operands, false)?;
            let operand = |(term, &dtype): (&Term<'a>, &Dtype)| match common_type(&[
                term.clone(),
                Term::Typed(AnyExpr::word(0, dtype), None),
            ]) {
                common if common == dtype => term.to(dtype),
                _ => refuse(format!(
                    "`{}` takes {dtype}, not {}; `cast` converts it",
                    signature.name,
                    common_type(std::slice::from_ref(term))
                )),
            };
            let mut operands =
                terms.iter().zip(signature.operands).map(operand).collect::<Result<Vec<_>>>()?;
            // A single value would be computed even for a tensor that has no element.
            if let (Ok(0), Length::Single) = (shape.known().map(Layout::len), operands[0].len()) {
                operands[0] = operands[0].fill(0);
            }
            Ok(Self::new(AnyExpr::call(function, operands, signature.result), shape))
        })
    }
}

impl Ufunc {
    /// What an error calls it.
    fn name(self) -> String {
        match self {
            Self::Plain(op)
            | Self::Float(op)
            | Self::Rounding(op)
            | Self::Logical(op)
            | Self::SkippingNan(op)
            | Self::Compare(op) => format!("{op:?}"),
            other => format!("{other:?}"),
        }
        .to_lowercase()
    }

    /// Whether it may be applied to so many operands. An [`Op`] checks their number for itself.
    fn takes(self, operands: usize) -> bool {
        match self {
            Self::Compare(op) => {
                operands == 2 && matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge)
            }
            Self::Rounding(op) => {
                operands == 1 && matches!(op, Op::Floor | Op::Ceil | Op::Trunc | Op::Round)
            }
            Self::SkippingNan(op) => operands == 2 && matches!(op, Op::Min | Op::Max),
            Self::Plain(Op::Pow) | Self::Divide => operands == 2,
            Self::Clamp | Self::Where => operands == 3,
            Self::Plain(op) if op != Op::Abs => operands > 0,
            Self::Float(_) | Self::Logical(_) => operands > 0,
            _ => operands == 1,
        }
    }

    pub(super) fn apply<'a>(self, operands: &[Term<'a>]) -> Result<AnyExpr<'a>> {
        if !self.takes(operands.len()) {
            return refuse(format!("there is no function {self:?} of {} operands", operands.len()));
        }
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
            Self::IsInf | Self::IsFinite => {
                let (op, dtype) =
                    (if self == Self::IsInf { Op::Eq } else { Op::Lt }, float_type(operands));
                let infinity = Term::Number(f64::INFINITY.into()).to(dtype)?;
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
            Self::SkippingNan(op) if dtype.is_float() => {
                let (a, b) = (first.to(dtype)?, operands[1].to(dtype)?);
                let unless_nan = |own: &AnyExpr<'a>, other: &AnyExpr<'a>| {
                    apply(
                        Op::Select,
                        &[apply(Op::IsNan, std::slice::from_ref(own))?, other.clone(), own.clone()],
                    )
                };
                apply(op, &[unless_nan(&a, &b)?, unless_nan(&b, &a)?])
            }
            Self::SkippingNan(op) => plain(op, dtype, operands),
        }
    }
}

/// Typed operands become floats before they meet: `i16` with `u16` is `f32`, where `i32` is `f64`.
fn float_type(operands: &[Term<'_>]) -> Dtype {
    let each = |operand: &Term<'_>| float_for(operand.dtype().unwrap_or(common_type(operands)));
    operands.iter().map(each).fold(Dtype::F32, promote)
}

fn apply<'a>(op: Op, operands: &[AnyExpr<'a>]) -> Result<AnyExpr<'a>> {
    AnyExpr::apply(op, operands).map(fold_constants)
}

fn apply_in<'a>(op: Op, dtype: Dtype, operands: &[Term<'a>]) -> Result<AnyExpr<'a>> {
    apply(
        op,
        &operands.iter().map(|operand| operand.to(dtype)).collect::<Result<SmallVec<[_; 3]>>>()?,
    )
}

fn plain<'a>(op: Op, dtype: Dtype, operands: &[Term<'a>]) -> Result<AnyExpr<'a>> {
    let (op, dtype) = match (op, dtype) {
        (Op::Add, Dtype::Bool) => (Op::Or, dtype),
        (Op::Mul, Dtype::Bool) => (Op::And, dtype),
        (Op::Abs, Dtype::Bool) => return operands[0].to(dtype),
        (Op::Neg, Dtype::Bool) => {
            return refuse("bools cannot be negated; `~` or `logical_not` inverts them");
        }
        (Op::Sub, Dtype::Bool) => {
            return refuse("bools cannot be subtracted; write `^`, or cast them to int8");
        }
        (Op::FloorDiv | Op::Modulo | Op::Rem | Op::Pow | Op::Shl | Op::Shr, Dtype::Bool) => {
            (op, Dtype::I8)
        }
        (Op::Xor, Dtype::F32 | Dtype::F64) => {
            return refuse(format!(
                "`^` is exclusive or, which {dtype} does not have; a power is `**` or `pow`"
            ));
        }
        (Op::And | Op::Or | Op::Not | Op::Shl | Op::Shr, Dtype::F32 | Dtype::F64) => {
            return refuse(format!(
                "this needs integers or bools, and they meet here as {dtype}; \
             a comparison beside it needs brackets, as in (a < b) & (c < d)"
            ));
        }
        _ => (op, dtype),
    };
    apply_in(op, dtype, operands)
}

fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(reason.into()))
}

fn square<'a>(base: &Term<'a>, dtype: Dtype) -> Result<AnyExpr<'a>> {
    let base = base.to(if dtype == Dtype::Bool { Dtype::I8 } else { dtype })?;
    apply(Op::Mul, &[base.clone(), base])
}

/// With NumPy's short cuts, which are exact and far cheaper than a general power.
fn power<'a>(base: &Term<'a>, exponent: &Term<'a>, dtype: Dtype) -> Result<AnyExpr<'a>> {
    let known = exponent.constant().map(AnyNumber::to_f64);
    if !dtype.is_float() && known.is_some_and(|exponent| exponent < 0.0) {
        return refuse(
            "an integer cannot have a negative integer power; write the power with a point, as -1.0",
        );
    }
    match (exponent, known) {
        (Term::Number(AnyNumber::Integer(2)), _) => square(base, base.dtype().unwrap_or(dtype)),
        (_, Some(2.0)) => square(base, dtype),
        (_, Some(0.5)) => apply(Op::Sqrt, &[base.to(dtype)?]),
        (_, Some(-1.0)) => apply(Op::Div, &[Term::Number(1.into()).to(dtype)?, base.to(dtype)?]),
        _ => plain(Op::Pow, dtype, &[base.clone(), exponent.clone()]),
    }
}

/// A bound beyond an integer type's range is no bound, so `clamp(u8, -1, 300)` works.
fn clamp<'a>(operands: &[Term<'a>]) -> Result<AnyExpr<'a>> {
    // Unlike the bounds, a plain number that is clamped has a type of its own.
    let dtype = promote(common_type(operands), common_type(&operands[..1]));
    let mut clamped = operands[0].to(dtype)?;
    for (op, bound) in [Op::Max, Op::Min].into_iter().zip(&operands[1..]) {
        if let (Term::Number(AnyNumber::Integer(bound)), Some(range)) =
            (bound, integer_range(dtype))
            && if op == Op::Max { bound < range.start() } else { bound > range.end() }
        {
            continue;
        }
        clamped = apply(op, &[clamped, bound.to(dtype)?])?;
    }
    Ok(clamped)
}

fn compare<'a>(op: Op, left: &Term<'a>, right: &Term<'a>) -> Result<AnyExpr<'a>> {
    let mirrored = match op {
        Op::Lt => Op::Gt,
        Op::Le => Op::Ge,
        Op::Gt => Op::Lt,
        Op::Ge => Op::Le,
        _ => op,
    };
    match (left.dtype(), right.dtype(), right) {
        (.., &Term::Number(number)) => {
            Ok(fold_constants(number::compare(&left.elements()?, op, number).into()))
        }
        (None, ..) => compare(mirrored, right, left),
        (Some(Dtype::U64), Some(other), _) if other.is_signed() => compare(mirrored, right, left),
        // No type holds both, and `f64` would round them.
        (Some(other), Some(Dtype::U64), _) if other.is_signed() => {
            let negative = compare(Op::Lt, left, &Term::Number(AnyNumber::Integer(0)))?;
            let if_negative = AnyExpr::scalar(matches!(op, Op::Lt | Op::Le | Op::Ne));
            let otherwise = apply(op, &[left.to(Dtype::U64)?, right.elements()?])?;
            apply(Op::Select, &[negative, if_negative, otherwise])
        }
        _ => {
            let operands = [left.clone(), right.clone()];
            apply_in(op, common_type(&operands), &operands)
        }
    }
}
