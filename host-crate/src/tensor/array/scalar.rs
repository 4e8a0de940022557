//! Single elements, and what a function on arrays takes.

use super::NdArray;
use crate::graph::AnyExpr;
use crate::tensor::{AnyNumber, Tensor};
use crate::{Dtype, Element, with_dtype};

/// One element of any type. Unlike a plain number, it has a type of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    dtype: Dtype,
    bits: u64,
}

impl Scalar {
    /// The element whose bits are the lowest of these.
    pub fn from_bits(dtype: Dtype, bits: u64) -> Self {
        Self { dtype, bits: with_dtype!(dtype, T => T::from_word(bits).to_word()) }
    }

    /// Its type.
    pub fn dtype(self) -> Dtype {
        self.dtype
    }

    /// Its bits, with zeros above them.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// Its exact value. A `bool` is 0 or 1.
    pub fn number(self) -> AnyNumber {
        with_dtype!(self.dtype, T => T::from_word(self.bits).into())
    }
}

impl From<Scalar> for Tensor<'_> {
    fn from(scalar: Scalar) -> Self {
        AnyExpr::word(scalar.bits, scalar.dtype).into()
    }
}

/// An array, an element or a plain number: what an [`Operand`](crate::tensor::Operand) is to tensors.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// An array.
    Array(&'a NdArray),
    /// An element, whose type counts as an array's does.
    Scalar(Scalar),
    /// A number, which takes the type of what it meets.
    Number(AnyNumber),
}

impl<'a> Argument<'a> {
    /// Its type, unless it is a plain number.
    pub fn dtype(self) -> Option<Dtype> {
        match self {
            Self::Array(array) => Some(array.dtype()),
            Self::Scalar(scalar) => Some(scalar.dtype),
            Self::Number(_) => None,
        }
    }

    pub(super) fn array(&self) -> Option<&'a NdArray> {
        if let Self::Array(array) = *self { Some(array) } else { None }
    }
}

impl<'a> From<&'a NdArray> for Argument<'a> {
    fn from(array: &'a NdArray) -> Self {
        Self::Array(array)
    }
}

impl<T: Element> From<T> for Argument<'_> {
    fn from(value: T) -> Self {
        match T::DTYPE {
            Dtype::Bool => Self::Scalar(Scalar::from_bits(Dtype::Bool, value.to_word())),
            _ => Self::Number(value.into()),
        }
    }
}
