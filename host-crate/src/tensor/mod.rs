//! Lazy arrays with NumPy's types and shapes, from which whole programs are built.

mod array;
mod assigning;
mod axes;
mod binning;
mod counting;
mod creating;
mod evaluating;
pub mod image;
mod index;
mod indexing;
mod joining;
mod laid;
mod layout;
#[cfg(feature = "ndarray")]
mod ndarray;
pub(crate) mod number;
mod operand;
mod operators;
mod places;
mod products;
mod promotion;
mod random;
mod reductions;
mod scans;
mod selecting;
mod skipping;
mod sorting;
mod surfaces;
mod top;
mod ufunc;
mod views;

use std::fmt;

pub use self::array::{
    Argument, Computed, Export, Key, LineOp, NdArray, Prefetch, RawArray, Runner, Scalar, Sharing,
};
pub use self::axes::{Axes, keepdims};
pub use self::index::{Index, Slice};
pub use self::joining::Pad;
use self::laid::Laid;
use self::layout::{Layout, Shape};
#[cfg(feature = "ndarray")]
pub use self::ndarray::OnHost;
pub use self::number::AnyNumber;
pub use self::operand::Operand;
pub use self::promotion::promote;
pub use self::ufunc::Ufunc;
use crate::graph::{AnyExpr, Handle, Length, MOST_BACKLOG};
pub use crate::memory::Owner;
use crate::{Dtype, Engine, Error, Result};

/// A lazy array whose type and shape are known at run time.
///
/// Operations on tensors only describe a program. When an [`Engine`] is asked for a result, it cuts
/// the program into stages, places them all together, and keeps what lies between them where it is
/// needed. The same text runs with or without a GPU, and gives the same bits.
///
/// ```
/// use breakeven::{Engine, Tensor};
///
/// let engine = Engine::new();
/// let x = Tensor::from_slice(&[4.0_f32, -1.0, 3.0, 0.5], [4])?;
/// let sums = x.filter(x.gt(0)).sort(0).cumsum(0); // nothing has run yet
/// println!("{}", engine.plan(&[&sums])?);
/// assert_eq!(engine.to_vec::<f32>(&sums)?, [0.5, 3.5, 7.5]);
/// # Ok::<(), breakeven::Error>(())
/// ```
///
/// Types and shapes of results are NumPy 2's. A plain number takes the type of what it meets. A length
/// that depends on the data, as a [`filter`](Self::filter)'s does, is never broadcast, even if it is 1.
/// A view or a second axis needs that length, so there the [thread's engine](Engine::scope) finds it.
///
/// An operation that is given the wrong types or shapes makes a tensor that holds the error, as does
/// all that is computed from it. [`checked`](Self::checked) tells at once, and an engine later.
#[derive(Clone)]
#[must_use = "a tensor does nothing until an engine evaluates it"]
pub struct Tensor<'a>(Result<Valid<'a>>);

#[derive(Clone)]
struct Valid<'a> {
    /// An array in which the elements lie, or a single value that stands for each.
    elements: Handle<'a>,
    shape: Shape,
    /// Its bits, if it comes from literals alone. Only such a value may steer what is built from it:
    /// another is known or not depending on what has been evaluated.
    constant: Option<u64>,
}

impl<'a> Tensor<'a> {
    fn new(elements: AnyExpr<'a>, shape: Shape) -> Self {
        let engine = (elements.backlog() > MOST_BACKLOG).then(Engine::current);
        let bytes = elements.len().most().saturating_mul(elements.dtype().size());
        let elements = Handle::new(elements);
        let evaluated = match engine {
            Some(Engine { executor }) if bytes <= executor.most_stored_bytes() => {
                executor.keep(&[elements.get()], true)
            }
            _ => Ok(()),
        };
        Self(evaluated.map(|()| Valid { elements, shape, constant: None }))
    }

    /// Elements that are held already.
    fn of_handle(elements: Handle<'a>, shape: Shape) -> Self {
        Self(Ok(Valid { elements, shape, constant: None }))
    }

    /// A tensor of one axis, or of none if the elements are a single value.
    fn flat(elements: AnyExpr<'a>) -> Self {
        let shape = match elements.len() {
            Length::Single => Shape::Known(Layout::row_major(&[])),
            Length::Known(len) => Shape::Known(Layout::row_major(&[len])),
            Length::AtMost { .. } => Shape::Counted,
        };
        Self::new(elements, shape)
    }

    /// What `make` gives, or its error.
    pub(crate) fn attempt(make: impl FnOnce() -> Result<Self>) -> Self {
        make().unwrap_or_else(|error| Self(Err(error)))
    }

    /// The same for an operation on this and on `others`. If it refuses them, the error says which
    /// operation that is, and their shapes.
    fn named(
        &self,
        operation: &str,
        others: &[&Self],
        make: impl FnOnce() -> Result<Self>,
    ) -> Self {
        Self::attempt(|| {
            [&self].into_iter().chain(others).try_for_each(|operand| operand.valid().map(drop))?;
            make().and_then(Self::checked).map_err(|error| match error {
                Error::Invalid(cause) => {
                    // An operation that it is built from has given its own name.
                    let cause = cause.rsplit_once("]: ").map_or(&*cause, |(_, cause)| cause);
                    Error::Invalid(format!("{}: {cause}", self.describe(operation, others)))
                }
                error => error,
            })
        })
    }

    fn describe(&self, operation: &str, others: &[&Self]) -> String {
        const MOST_SHAPES: usize = 8;
        let operands = [&self]
            .into_iter()
            .chain(others)
            .take(MOST_SHAPES)
            .filter_map(|operand| operand.0.as_ref().ok());
        format!(
            "{operation} of {}",
            operands.map(|valid| valid.shape.to_string()).collect::<Vec<_>>().join(" and ")
        )
    }

    /// The tensor and one of its axes, which for `..` is its elements in row-major order.
    fn along(&self, axis: &Axes) -> Result<(Laid<'a>, usize)> {
        if axis.is_all() {
            Ok((self.ravel().laid()?, 0))
        } else {
            Ok((self.laid()?, axis.one(self.ndim())?))
        }
    }

    /// What `change` makes of all the elements, if they are one line along `axis`.
    fn as_one_line(
        &self,
        axis: &Axes,
        change: impl FnOnce(AnyExpr<'a>) -> Result<AnyExpr<'a>>,
    ) -> Result<Option<Self>> {
        let valid = self.valid()?;
        let shape = match (axis.is_all(), &valid.shape) {
            (true, shape) => shape.flat(),
            (false, shape) => {
                let along = axis.one(self.ndim())?;
                if shape.known().is_ok_and(|layout| {
                    (0..self.ndim()).any(|axis| axis != along && layout.shape()[axis] != 1)
                }) {
                    return Ok(None);
                }
                shape.row_major()
            }
        };
        Ok(Some(Self::new(change(valid.row_major())?, shape)))
    }

    /// With +0 in place of -0.
    fn with_one_zero(&self) -> Self {
        if self.dtype().is_ok_and(Dtype::is_float) { self + 0.0 } else { self.clone() }
    }

    /// Its elements in row-major order.
    #[cfg(feature = "files")]
    pub(crate) fn elements(&self) -> Result<AnyExpr<'a>> {
        self.valid().map(Valid::row_major)
    }

    fn valid(&self) -> Result<&Valid<'a>> {
        self.0.as_ref().map_err(Error::clone)
    }

    /// The tensor, unless it holds an error.
    ///
    /// # Errors
    /// An operation behind it was given the wrong types or shapes.
    pub fn checked(self) -> Result<Self> {
        self.0.map(|valid| Self(Ok(valid)))
    }

    /// The type of its elements.
    ///
    /// # Errors
    /// It holds an error.
    pub fn dtype(&self) -> Result<Dtype> {
        Ok(self.valid()?.elements.dtype())
    }

    /// The length of each axis.
    ///
    /// # Errors
    /// It holds an error, or its length depends on the data: [`Engine::shape`] gives that.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(self.valid()?.shape.known()?.shape())
    }

    /// The number of axes; 0 if it holds an error.
    pub fn ndim(&self) -> usize {
        self.0.as_ref().map_or(0, |valid| valid.shape.axes())
    }

    /// For each axis, how many elements apart its neighbours lie.
    ///
    /// # Errors
    /// It holds an error.
    pub fn strides(&self) -> Result<&[isize]> {
        Ok(self.valid()?.shape.known().map_or(&[1], Layout::strides))
    }

    /// Where its first element lies in the array that it looks at.
    ///
    /// # Errors
    /// It holds an error.
    pub fn offset(&self) -> Result<isize> {
        Ok(self.valid()?.shape.known().map_or(0, Layout::offset))
    }

    /// Whether both look at one array.
    pub fn is_view_of(&self, other: &Self) -> bool {
        matches!((&self.0, &other.0), (Ok(own), Ok(its)) if own.elements.is(&its.elements))
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(valid) => write!(formatter, "Tensor<{}>{}", valid.elements.dtype(), valid.shape),
            Err(error) => write!(formatter, "Tensor({error:?})"),
        }
    }
}
