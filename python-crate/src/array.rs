//! The array's class: its attributes, and its conversions to Python's numbers.

use std::sync::OnceLock;

use breakeven::Dtype;
use breakeven::tensor::{AnyNumber, Export, NdArray, Scalar};
use numpy::PyArrayDescr;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::caller::Caller;
use crate::failure::Result;
use crate::numpy_api;

/// An array that behaves as NumPy's does, and runs on the CPU, the GPU or both.
///
/// Make one with `asarray`, `zeros` and their like. Work on large arrays is lazy until a result is printed,
/// converted, tested or evaluated, and is then planned and fused as a whole.
#[pyclass(frozen, weakref, module = "breakeven")]
pub struct Array {
    pub inner: NdArray,
    /// Whether it stands for one of NumPy's scalars, which cannot be written, as a lazy sum does.
    #[pyo3(get, name = "_is_scalar")]
    pub is_scalar: bool,
    /// Whoever reads `__cuda_array_interface__` holds only this object.
    pub export: OnceLock<Export>,
}

impl From<NdArray> for Array {
    #[inline]
    fn from(inner: NdArray) -> Self {
        Self { inner, is_scalar: false, export: OnceLock::new() }
    }
}

impl Array {
    /// The result of a function, which with no axes is a scalar.
    #[inline]
    pub fn result(inner: NdArray) -> Self {
        match inner.ndim() {
            0 => Self { is_scalar: true, ..inner.read_only().into() },
            _ => inner.into(),
        }
    }

    pub fn lens(&self, py: Python<'_>) -> Result<&[usize]> {
        Ok(self.inner.shape(&Caller(py))?)
    }

    /// The element of an array with no axes.
    fn element(&self, py: Python<'_>) -> Result<Scalar> {
        match self.inner.ndim() {
            0 => Ok(self.inner.get(&Caller(py), &[])?),
            _ => Err(PyTypeError::new_err(
                "only 0-dimensional arrays can be converted to Python scalars",
            )
            .into()),
        }
    }
}

#[pymethods]
impl Array {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        Ok(PyTuple::new(py, self.lens(py)?)?)
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.inner.ndim()
    }

    /// The number of elements.
    #[getter]
    fn size(&self, py: Python<'_>) -> Result<usize> {
        Ok(self.lens(py)?.iter().product())
    }

    /// The type of its elements, which is one of NumPy's.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Bound<'py, PyArrayDescr> {
        numpy_api::descriptor(py, self.inner.dtype()).clone()
    }

    /// For each axis, how many bytes apart its neighbours lie.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(
            py,
            self.inner.strides().iter().map(|stride| stride * self.inner.dtype().size() as isize),
        )
    }

    /// "gpu" if it was put there, or comes from an array that was. Otherwise "cpu", wherever it is computed.
    #[getter]
    fn device(&self) -> &'static str {
        if self.inner.is_on_gpu() { "gpu" } else { "cpu" }
    }

    #[getter]
    fn _is_writable(&self) -> bool {
        self.inner.is_writable()
    }

    fn _is_view_of(&self, other: &Self) -> bool {
        self.inner.is_view_of(&other.inner)
    }

    fn __len__(&self, py: Python<'_>) -> Result<usize> {
        self.lens(py)?
            .first()
            .copied()
            .ok_or_else(|| PyTypeError::new_err("len() of unsized object").into())
    }

    fn __bool__(&self, py: Python<'_>) -> Result<bool> {
        let reason = match self.size(py)? {
            1 => {
                let first = SmallVec::<[i64; 4]>::from_elem(0, self.inner.ndim());
                return Ok(self.inner.get(&Caller(py), &first)?.number().to_f64() != 0.0);
            }
            0 => {
                "an empty array is ambiguous. Use `array.size > 0` to check that an array is not empty."
            }
            _ => "an array with more than one element is ambiguous. Use a.any() or a.all()",
        };
        Err(PyValueError::new_err(format!("The truth value of {reason}")).into())
    }

    fn __float__(&self, py: Python<'_>) -> Result<f64> {
        Ok(self.element(py)?.number().to_f64())
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(numpy_api::new_scalar(py, self.element(py)?)?.call_method0("__int__")?)
    }

    fn __index__(&self, py: Python<'_>) -> Result<i128> {
        let is_integer = self.inner.ndim() == 0
            && self.inner.dtype() != Dtype::Bool
            && !self.inner.dtype().is_float();
        match is_integer.then(|| self.element(py)).transpose()?.map(Scalar::number) {
            Some(AnyNumber::Integer(whole)) => Ok(whole),
            _ => Err(PyTypeError::new_err(
                "only integer scalar arrays can be converted to a scalar index",
            )
            .into()),
        }
    }
}
