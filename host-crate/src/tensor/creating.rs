//! Making tensors.

use super::{Layout, Shape, Tensor, Valid};
use crate::graph::{AnyExpr, Length};
use crate::memory::{Array, Source};
use crate::{Dtype, Element, Expr, Result};

/// Making tensors. A shape is row-major: its last axis is the fastest.
impl<'a> Tensor<'a> {
    /// Borrows an array, on the host or on the device.
    ///
    /// # Errors
    /// The elements do not fill the shape.
    pub fn from_slice<T: Element>(
        elements: impl Into<Source<'a, T>>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        Self::flat(AnyExpr::buffer(elements.into().array)).reshape(shape).checked()
    }

    /// Takes a vector over.
    ///
    /// # Errors
    /// The elements do not fill the shape.
    pub fn from_vec<T: Element>(elements: Vec<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::flat(AnyExpr::buffer(Array::from_vec(elements))).reshape(shape).checked()
    }

    /// A tensor with no axes. Unlike a plain number, it has a type of its own.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::unevaluated(AnyExpr::scalar(value))
    }

    /// One value everywhere, which no memory holds.
    pub fn full<T: Element>(shape: impl AsRef<[usize]>, value: T) -> Self {
        Self::scalar(value).broadcast_to(shape)
    }

    /// `0, 1, … len - 1` as `i64`, which no memory holds.
    pub fn arange(len: usize) -> Self {
        Self::attempt(|| {
            let indices = AnyExpr::index(Length::Known(len)).cast(Dtype::I64);
            Ok(Self::new(indices, Shape::Known(Layout::checked(&[len])?)))
        })
    }

    /// A flat tensor of an expression in which nothing has been evaluated.
    pub(super) fn unevaluated(value: AnyExpr<'a>) -> Self {
        let constant = value.as_word();
        Self(Self::flat(value).0.map(|valid| Valid { constant, ..valid }))
    }
}

/// A tensor of one axis, or of none if the expression holds only scalars.
impl<'a> From<AnyExpr<'a>> for Tensor<'a> {
    fn from(expr: AnyExpr<'a>) -> Self {
        Self::unevaluated(expr)
    }
}

/// Likewise.
impl<'a, T> From<Expr<'a, T>> for Tensor<'a> {
    fn from(expr: Expr<'a, T>) -> Self {
        AnyExpr::from(expr).into()
    }
}
