//! New arrays, and copies.

use breakeven::Tensor;
use breakeven::tensor::{Argument, NdArray, Ufunc};
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::{Lazy, Object};
use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::operand::{Operand, array_of, dtype_of};

/// A length, or a sequence of them.
pub fn shape_of(object: &Object<'_>) -> Result<SmallVec<[usize; 4]>> {
    let length = |object: &Object<'_>| match object.is_instance_of::<pyo3::types::PyBool>() {
        true => Err(Failure::invalid("a length is an integer")),
        false => Ok(object.extract::<usize>()?),
    };
    if object.is_exact_instance_of::<pyo3::types::PyInt>() {
        return Ok([length(object)?].into_iter().collect());
    }
    if let Ok(lengths) = object.cast_exact::<pyo3::types::PyTuple>() {
        return lengths.iter_borrowed().map(|len| length(&len)).collect();
    }
    match object.try_iter() {
        Ok(lengths) => lengths.map(|len| length(&len?)).collect(),
        Err(_) => Ok([length(object)?].into_iter().collect()),
    }
}

fn new(tensor: Lazy) -> Result<Array> {
    Ok(NdArray::try_from(tensor)?.into())
}

/// Zeros, with the axes in the order of `like`'s and on its device, if there is one.
#[pyfunction]
#[pyo3(signature = (shape, dtype, like = None))]
fn zeros(shape: &Object<'_>, dtype: &Object<'_>, like: Option<&Array>) -> Result<Array> {
    let (caller, dtype) = (&Caller(shape.py()), dtype_of(dtype)?);
    Ok(match like {
        Some(like) => like.inner.zeros_like(caller, dtype)?,
        None => NdArray::zeros(&shape_of(shape)?, dtype)?,
    }
    .into())
}

#[pyfunction]
fn arange(start: &Object<'_>, stop: &Object<'_>, step: &Object<'_>) -> Result<Array> {
    let whole =
        |object: &Object<'_>| object.cast_exact::<pyo3::types::PyInt>().ok()?.extract().ok();
    let now =
        || NdArray::arange_now(&Caller(start.py()), whole(start)?, whole(stop)?, whole(step)?);
    if let Some(range) = now() {
        return Ok(range.into());
    }
    let number = |object| match Operand::of(object)?.argument() {
        Argument::Number(number) => Ok(number),
        _ => Err(Failure::Lacking),
    };
    new(Tensor::arange_by(number(start)?, number(stop)?, number(step)?))
}

#[pyfunction]
fn linspace(start: f64, stop: f64, len: usize) -> Result<Array> {
    new(Tensor::linspace(start, stop, len))
}

#[pyfunction]
fn eye(rows: usize, columns: usize, offset: isize, dtype: &Object<'_>) -> Result<Array> {
    new(Tensor::eye([rows, columns], offset, dtype_of(dtype)?))
}

/// Any operand as an array, with no copy. One of NumPy's stays volatile, so it is for use within one call.
#[pyfunction]
fn operand<'py>(x: &Object<'py>) -> Result<Bound<'py, Array>> {
    x.cast_exact()
        .cloned()
        .or_else(|_| Ok(Bound::new(x.py(), Array::from(array_of(x)?.into_owned()))?))
}

/// A copy with its axes in the same order, of another type if one is given.
#[pyfunction]
#[pyo3(signature = (x, dtype = None))]
fn copy(x: &Object<'_>, dtype: Option<&Object<'_>>) -> Result<Array> {
    let function = dtype.map(dtype_of).transpose()?.map_or(Ufunc::Identity, Ufunc::Cast);
    Ok(NdArray::apply(&Caller(x.py()), function, &[Operand::of(x)?.argument()])?.into())
}

/// A copy in row-major order.
#[pyfunction]
fn contiguous(x: &Object<'_>) -> Result<Array> {
    Ok(array_of(x)?.contiguous(&Caller(x.py()))?.into())
}

/// An array with no axes as the scalar that it holds now.
#[pyfunction]
fn as_result(x: &Object<'_>) -> Result<Array> {
    Ok(Array::result(array_of(x)?.into_owned()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module: zeros arange linspace eye operand copy contiguous as_result)
}
