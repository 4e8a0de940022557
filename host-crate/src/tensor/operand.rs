//! What an elementwise operation takes.

use smallvec::SmallVec;

use super::layout::{Dims, broadcast};
use super::promotion::promote;
use super::{AnyNumber, Layout, Shape, Tensor};
use crate::exec::fold_constants;
use crate::graph::{AnyExpr, Length};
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
                let valid = valid.as_ref().ok().filter(|valid| valid.shape.axes() == 0)?;
                with_dtype!(valid.elements.dtype(), T => valid.constant.map(|word| T::from_word(word).into()))
            }
        }
    }

    /// Its part in an operation of a shape that it broadcasts to.
    fn term(&self, shape: &Shape) -> Result<Term<'a>> {
        Ok(match self {
            Self::Number(number) => Term::Number(*number),
            Self::Tensor(tensor) => Term::Typed(tensor.valid()?.arranged(shape), self.constant()),
        })
    }
}

/// The layout of a result whose operands have these, if they broadcast. Its axes lie in the order of the
/// first operand that has all of them, unless it is to be `row_major`.
#[inline]
pub(super) fn meeting_layout<'l>(
    layouts: impl Iterator<Item = &'l Layout> + Clone,
    row_major: bool,
) -> Option<Result<Layout>> {
    let mut shapes = layouts.clone().map(Layout::shape);
    let (first, met) = (shapes.next().unwrap_or_default(), &mut Dims::new());
    let dims = if shapes.clone().all(|shape| shape == first) {
        first
    } else {
        *met = shapes.try_fold(first.into(), |dims: Dims, shape| broadcast(&dims, shape))?;
        met
    };
    let leader = layouts
        .into_iter()
        .find(|layout| !row_major && layout.shape() == dims && !layout.is_broadcast());
    Some(leader.map_or_else(|| Layout::checked(dims), |leader| Ok(leader.packed())))
}

/// The [shape](meeting_layout) to which operands broadcast, and the part of each in it.
pub(super) fn terms<'a>(
    operation: &dyn Fn() -> String,
    operands: &[Operand<'a>],
    row_major: bool,
) -> Result<(Shape, SmallVec<[Term<'a>; 3]>)> {
    let mut shapes = SmallVec::<[&Shape; 3]>::new();
    for operand in operands {
        if let Operand::Tensor(tensor) = operand {
            shapes.push(&tensor.valid()?.shape);
        }
    }
    let is_counted = shapes.contains(&&Shape::Counted);
    if is_counted && shapes.iter().any(|shape| shape.axes() > 1) {
        let sized = |operand: &Operand<'a>| match operand {
            Operand::Tensor(tensor) if tensor.ndim() > 0 => Ok(tensor.laid()?.tensor().into()),
            other => Ok(other.clone()),
        };
        return terms(
            operation,
            &operands.iter().map(sized).collect::<Result<Vec<_>>>()?,
            row_major,
        );
    }
    let layouts = || {
        shapes
            .iter()
            .filter_map(|shape| if let Shape::Known(layout) = shape { Some(layout) } else { None })
    };
    let Some(layout) = meeting_layout(layouts(), row_major) else {
        let shapes: Vec<_> = shapes.iter().map(ToString::to_string).collect();
        return Err(Error::Invalid(format!(
            "{} of {}: the shapes do not broadcast",
            operation(),
            shapes.join(" and ")
        )));
    };
    // That a counted length equals another is checked when both are known.
    let shape = if is_counted { Shape::Counted } else { Shape::Known(layout?) };
    for operand in operands {
        if let Operand::Tensor(tensor) = operand {
            tensor.valid()?.announce(&shape);
        }
    }
    let terms = operands.iter().map(|operand| operand.term(&shape)).collect::<Result<_>>()?;
    Ok((shape, terms))
}

/// The shape to which two operands broadcast, and the elements of each in its row-major order. At
/// least one is an array.
pub(super) fn side_by_side<'a>(operands: [Operand<'a>; 2]) -> Result<(Shape, [AnyExpr<'a>; 2])> {
    let (shape, terms) = terms(&|| "a pairing".into(), &operands, true)?;
    let [first, second] = [terms[0].elements()?, terms[1].elements()?];
    let is_single = first.len().meet(second.len()) == Length::Single;
    Ok((shape.clone(), [if is_single { first.fill(shape.known()?.len()) } else { first }, second]))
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
        Ok(match self {
            Self::Typed(elements, _) => fold_constants(elements.cast(dtype)),
            Self::Number(number) => AnyExpr::word(number.bits_as(dtype)?, dtype),
        })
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
