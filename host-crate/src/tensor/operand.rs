//! What an elementwise operation takes.

use smallvec::SmallVec;

use super::promotion::{integer_range, promote};
use super::{AnyNumber, Shape, Tensor};
use crate::exec::fold_constants;
use crate::graph::AnyExpr;
use crate::{Dtype, Element, Error, Result, with_dtype};

/// A tensor, a reference to one, or a plain number.
///
/// As in NumPy 2, a plain number takes the type of what it meets unless it is of a higher kind:
/// `u8` data `+ 1` is `u8`, and `+ 1.0` is `f64`. Its own Rust type makes no difference.
#[derive(Clone, Debug)]
pub enum Operand<'a> {
    /// A number with no type yet.
    Number(AnyNumber),
    /// A tensor.
    Tensor(Tensor<'a>),
}

impl<T: Element> From<T> for Operand<'_> {
    fn from(value: T) -> Self {
        if T::DTYPE == Dtype::Bool {
            Self::Tensor(Tensor::scalar(value))
        } else {
            Self::Number(value.into())
        }
    }
}

impl From<AnyNumber> for Operand<'_> {
    fn from(number: AnyNumber) -> Self {
        Self::Number(number)
    }
}

impl<'a, 'longer: 'a> From<Tensor<'longer>> for Operand<'a> {
    fn from(tensor: Tensor<'longer>) -> Self {
        Self::Tensor(tensor)
    }
}

impl<'a, 'longer: 'a> From<&Tensor<'longer>> for Operand<'a> {
    fn from(tensor: &Tensor<'longer>) -> Self {
        Self::Tensor(tensor.clone())
    }
}

/// A plain number becomes an `i64`, a `u64` if it is too large for that, or an `f64`.
impl<'a> From<Operand<'a>> for Tensor<'a> {
    fn from(operand: Operand<'a>) -> Self {
        match operand {
            Operand::Tensor(tensor) => tensor,
            number => Self::apply(super::Ufunc::Identity, &[number]),
        }
    }
}

impl<'a> Operand<'a> {
    /// Its value, if it comes from literals alone.
    pub fn constant(&self) -> Option<AnyNumber> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Tensor(Tensor(valid)) => {
                let valid = valid.as_ref().ok()?;
                with_dtype!(valid.elements.dtype(), T => valid.constant.map(|word| T::from_word(word).into()))
            }
        }
    }

    /// Its part in an operation of a shape that it broadcasts to.
    fn term(&self, shape: &Shape) -> Result<Term<'a>> {
        Ok(match self {
            Self::Number(number) => Term::Number(*number),
            Self::Tensor(tensor) => Term::Typed(tensor.valid()?.arranged(shape)?, self.constant()),
        })
    }
}

/// The parts of operands in an operation of a shape that they broadcast to.
pub(super) fn terms<'a>(
    operands: &[Operand<'a>],
    shape: &Shape,
) -> Result<SmallVec<[Term<'a>; 3]>> {
    operands.iter().map(|operand| operand.term(shape)).collect()
}

/// The shape to which all these broadcast.
pub(super) fn common_shape(operands: &[Operand<'_>]) -> Result<Shape> {
    operands.iter().try_fold(Shape::Known(super::Layout::row_major(&[])), |shape, operand| {
        match operand {
            Operand::Number(_) => Ok(shape),
            Operand::Tensor(tensor) => shape.meet(&tensor.valid()?.shape),
        }
    })
}

/// An operand whose shape has been seen to.
#[derive(Clone)]
pub(super) enum Term<'a> {
    Number(AnyNumber),
    /// With its value, if it comes from literals alone.
    Typed(AnyExpr<'a>, Option<AnyNumber>),
}

impl<'a> Term<'a> {
    pub fn dtype(&self) -> Option<Dtype> {
        if let Self::Typed(elements, _) = self { Some(elements.dtype()) } else { None }
    }

    pub fn constant(&self) -> Option<AnyNumber> {
        match *self {
            Self::Number(number) => Some(number),
            Self::Typed(_, constant) => constant,
        }
    }

    /// The term as `dtype`. A typed one wraps, but a whole number that does not fit is refused.
    pub fn to(&self, dtype: Dtype) -> Result<AnyExpr<'a>> {
        let elements = match (self, integer_range(dtype)) {
            (Self::Typed(elements, _), _) => elements.clone(),
            (Self::Number(AnyNumber::Integer(whole)), Some(range)) if !range.contains(whole) => {
                return Err(Error::Invalid(format!(
                    "{whole} does not fit in {dtype}; cast the other operand to a wider type, or write {whole}.0"
                )));
            }
            (&Self::Number(AnyNumber::Integer(whole)), Some(_)) => {
                with_dtype!(dtype, T => AnyExpr::scalar(T::from_word(whole as u64)))
            }
            (Self::Number(number), _) => AnyExpr::scalar(number.to_f64()),
        };
        Ok(fold_constants(elements.cast(dtype)))
    }

    /// The term in its own type, which for a plain number has 64 bits.
    pub fn elements(&self) -> Result<AnyExpr<'a>> {
        self.to(common_type(std::slice::from_ref(self)))
    }
}

/// The type in which terms meet.
pub(super) fn common_type(terms: &[Term<'_>]) -> Dtype {
    let typed = terms.iter().filter_map(Term::dtype).reduce(promote).unwrap_or(Dtype::Bool);
    terms.iter().fold(typed, |dtype, term| match *term {
        Term::Number(AnyNumber::Float(_)) if !dtype.is_float() => Dtype::F64,
        Term::Number(AnyNumber::Integer(whole)) if dtype == Dtype::Bool => {
            if whole > i64::MAX.into() { Dtype::U64 } else { Dtype::I64 }
        }
        _ => dtype,
    })
}
