//! The operations on whole arrays, from which the package's Python source builds NumPy's functions.

pub mod along;
mod creating;
mod images;
mod searching;
pub mod shaping;

use breakeven::Tensor;
use breakeven::tensor::NdArray;
use pyo3::prelude::*;

use crate::array::Array;
use crate::caller::Caller;
use crate::failure::Result;
use crate::operand::array_of;

type Object<'py> = Bound<'py, PyAny>;
type Lazy = Tensor<'static>;

/// What `make` makes of one operand's tensor.
fn of_one(x: &Object<'_>, make: impl FnOnce(&Lazy) -> Lazy + Send) -> Result<Array> {
    Ok(Array::result(NdArray::compute(&Caller(x.py()), &[&*array_of(x)?], |all| make(&all[0]))?))
}

/// The same of two, whose lengths are found first so that a mismatch is an error now.
fn of_two(
    x: &Object<'_>,
    y: &Object<'_>,
    make: impl FnOnce(&Lazy, &Lazy) -> Lazy + Send,
) -> Result<Array> {
    let (caller, x, y) = (&Caller(x.py()), array_of(x)?, array_of(y)?);
    x.shape(caller).and(y.shape(caller))?;
    Ok(Array::result(NdArray::compute(caller, &[&x, &y], |all| make(&all[0], &all[1]))?))
}

/// Two results of one operand.
fn pair(x: &Object<'_>, make: impl FnOnce(&Lazy) -> (Lazy, Lazy) + Send) -> Result<(Array, Array)> {
    let results =
        NdArray::compute_all(&Caller(x.py()), &[&*array_of(x)?], |all| make(&all[0]).into())?;
    Ok(results.map(Array::result).into())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    along::register(module)?;
    creating::register(module)?;
    images::register(module)?;
    searching::register(module)?;
    shaping::register(module)
}
