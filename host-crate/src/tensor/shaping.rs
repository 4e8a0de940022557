//! Changes of shape and type, and the reading of a tensor's elements in another order.

use super::{Layout, Shape, Tensor, Ufunc, Valid};
use crate::algorithms::indexing::Indexing;
use crate::graph::{AnyExpr, Length, Peek};
use crate::{Dtype, Error, Result, index};

/// Shapes and types.
impl<'a> Tensor<'a> {
    /// Converts each element, as [`Expr::cast`](crate::Expr::cast) does.
    #[doc(alias = "astype")]
    pub fn cast(&self, to: Dtype) -> Self {
        Self::apply(Ufunc::Cast(to), &[self.into()])
    }

    /// The same elements, in row-major order, in another shape.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Self {
        Self::attempt(|| {
            let (valid, layout) = (self.valid()?, Layout::checked(shape.as_ref())?);
            let len = valid.shape.known()?.len();
            if len != layout.len() {
                return Err(Error::Invalid(format!(
                    "{len} elements do not fill the shape {:?}",
                    layout.shape()
                )));
            }
            Ok(Self::shaped(valid.row_major()?, Shape::Known(layout)))
        })
    }

    /// The same elements, in row-major order, along one axis.
    #[doc(alias = "flatten")]
    pub fn ravel(&self) -> Self {
        Self::attempt(|| {
            self.valid().and_then(|valid| Ok(Self::new(valid.row_major()?, valid.shape.flat())))
        })
    }

    /// The same elements with the axes reversed. None is moved.
    #[doc(alias = "transpose")]
    pub fn t(&self) -> Self {
        let transposed = |shape: &Shape| {
            shape.known().map_or(Shape::Counted, |it| Shape::Known(it.transposed()))
        };
        Self(self.0.clone().map(|valid| Valid { shape: transposed(&valid.shape), ..valid }))
    }

    /// The same elements, repeated along new axes and those of length 1.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Self {
        Self::attempt(|| {
            let (valid, layout) = (self.valid()?, Layout::checked(shape.as_ref())?);
            let (len, shape) = (layout.len(), Shape::Known(layout));
            if valid.shape.meet(&shape)?.row_major() != shape {
                return Err(Error::Invalid(format!(
                    "the shape {} does not broadcast to {shape}",
                    valid.shape
                )));
            }
            let elements = valid.arranged(&shape)?;
            let is_one_of_many = elements.len() == Length::Single && shape.axes() > 0;
            Ok(Self::new(if is_one_of_many { elements.fill(len) } else { elements }, shape))
        })
    }
}

impl<'a> Valid<'a> {
    /// Its elements as an array in row-major order.
    pub(super) fn row_major(&self) -> Result<AnyExpr<'a>> {
        Ok(self.arranged(&self.shape.row_major())?.as_array())
    }

    /// Its elements in the order of a shape that it broadcasts to. A single value stays one.
    pub(super) fn arranged(&self, shape: &Shape) -> Result<AnyExpr<'a>> {
        let elements = self.elements.get();
        let (own, wanted) = match (&self.shape, shape) {
            (Shape::Known(own), Shape::Known(wanted)) => (own, wanted),
            (Shape::Known(own), _) if own.shape() == [1] => return Ok(elements.peek(Peek::Element)),
            _ => return Ok(elements),
        };
        if own.shape().is_empty() || own == wanted {
            return Ok(elements);
        }
        let strides = own.strides_in(wanted.shape());
        if strides == wanted.strides_in(wanted.shape()) && own.len() == wanted.len() {
            return Ok(elements);
        }
        if own.len() == 1 {
            return Ok(elements.peek(Peek::Element).fill(wanted.len()));
        }
        let position = index(wanted.len());
        let axes = wanted.shape().iter().zip(wanted.strides()).zip(strides);
        let offsets = axes.map(|((&len, &step), stride)| {
            &position / step as u64 % len.max(1) as u64 * stride as u64
        });
        let offsets = offsets.reduce(|sum, offset| sum + offset).unwrap_or(position.clone());
        Ok(AnyExpr::run(Indexing::Gather, &[offsets.into()], Some(&elements), &[])?.swap_remove(0))
    }
}
