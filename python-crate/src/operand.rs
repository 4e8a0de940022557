//! Python's objects as the arguments of an operation.

use std::borrow::Cow;

use breakeven::tensor::{AnyNumber, Argument, Axes, NdArray, Scalar, Sharing, Ufunc};
use breakeven::{Dtype, tensor};
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyRange, PyTuple};

use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::{numpy_api, sharing};

pub enum Operand<'a> {
    Ours(&'a Array),
    /// NumPy's array, which is used where it lies, or a list.
    Foreign(Box<NdArray>),
    Scalar(Scalar),
    Number(AnyNumber),
}

impl<'a> Operand<'a> {
    #[inline]
    pub fn of(object: &'a Bound<'_, PyAny>) -> Result<Self> {
        if let Ok(array) = object.cast_exact::<Array>() {
            Ok(Self::Ours(array.get()))
        } else if let Ok(real) = object.cast_exact::<PyFloat>() {
            Ok(Self::Number(real.value().into()))
        } else if object.is_exact_instance_of::<PyInt>() {
            let whole = object.extract::<i64>().map(i128::from).or_else(|_| object.extract());
            whole.map(|whole| Self::Number(AnyNumber::Integer(whole))).map_err(|_| Failure::Lacking)
        } else if let Some(scalar) = numpy_api::scalar_of(object) {
            Ok(Self::Scalar(scalar))
        } else {
            Self::of_other(object)
        }
    }

    fn of_other(object: &Bound<'_, PyAny>) -> Result<Self> {
        if let Ok(truth) = object.cast_exact::<PyBool>() {
            return Ok(Self::Scalar(Scalar::from_bits(Dtype::Bool, truth.is_true().into())));
        }
        let is_sequence = object.is_instance_of::<PyList>()
            || object.is_instance_of::<PyTuple>()
            || object.is_instance_of::<PyRange>();
        let array = match object.cast_exact::<PyUntypedArray>() {
            Ok(array) => sharing::import(array, Sharing::Volatile)?,
            Err(_) if is_sequence => {
                let array = numpy_api::asarray(object.py())?.call1((object,))?;
                sharing::import(array.cast().map_err(PyErr::from)?, Sharing::Owned)?
            }
            Err(_) => return Err(Failure::Lacking),
        };
        Ok(Self::Foreign(array.into()))
    }

    #[inline]
    pub fn argument(&self) -> Argument<'_> {
        match self {
            Self::Ours(array) => Argument::Array(&array.inner),
            Self::Foreign(array) => Argument::Array(array),
            &Self::Scalar(scalar) => Argument::Scalar(scalar),
            &Self::Number(number) => Argument::Number(number),
        }
    }

    /// The same as a value to store in elements of `dtype`. NumPy refuses a float that no integer of them holds.
    #[inline]
    pub fn stored_as(&self, dtype: Dtype) -> Result<Argument<'_>> {
        let number = match self {
            _ if dtype.is_float() || dtype == Dtype::Bool => return Ok(self.argument()),
            &Self::Number(number) => number,
            Self::Scalar(scalar) if scalar.dtype().is_float() => scalar.number(),
            _ => return Ok(self.argument()),
        };
        match number {
            AnyNumber::Float(real) if !real.is_finite() => {
                Err(Failure::invalid("an integer is finite"))
            }
            AnyNumber::Float(real) => Ok(Argument::Number(AnyNumber::Integer(real as i128))),
            whole => Ok(Argument::Number(whole)),
        }
    }

    pub fn into_array(self, py: Python<'_>) -> Result<Cow<'a, NdArray>> {
        Ok(match self {
            Self::Ours(array) => Cow::Borrowed(&array.inner),
            Self::Foreign(array) => Cow::Owned(*array),
            single => {
                Cow::Owned(NdArray::apply(&Caller(py), Ufunc::Identity, &[single.argument()])?)
            }
        })
    }
}

/// Any operand as an array.
pub fn array_of<'a>(object: &'a Bound<'_, PyAny>) -> Result<Cow<'a, NdArray>> {
    Operand::of(object)?.into_array(object.py())
}

/// Anything that NumPy takes for a type.
pub fn dtype_of(object: &Bound<'_, PyAny>) -> Result<Dtype> {
    if object.is_none() {
        return Ok(Dtype::F64);
    }
    let descriptor = object
        .cast::<PyArrayDescr>()
        .cloned()
        .or_else(|_| PyArrayDescr::new(object.py(), object))?;
    numpy_api::dtype_of(&descriptor).ok_or(Failure::Lacking)
}

/// `None`, an integer, or a tuple of them.
pub fn axes_of(object: &Bound<'_, PyAny>, are_kept: bool) -> Result<Axes> {
    let axes = match object.cast::<PyTuple>() {
        _ if object.is_none() => Axes::from(..),
        Ok(axes) => Axes::from(&axes.extract::<Vec<i64>>()?[..]),
        Err(_) if object.is_instance_of::<PyBool>() => {
            return Err(Failure::invalid("an axis is an integer"));
        }
        Err(_) => Axes::from(object.extract::<i64>()?),
    };
    Ok(if are_kept { tensor::keepdims(axes) } else { axes })
}
