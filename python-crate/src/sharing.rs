//! Arrays from and to NumPy with no copy, and from and to addresses on the GPU.

use std::borrow::Cow;
use std::ffi::c_int;

use breakeven::Dtype;
use breakeven::tensor::{Export, NdArray, RawArray, Sharing};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyBufferError, PyKeyboardInterrupt};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::numpy_api;
use crate::operand::dtype_of;

/// The base of an array of NumPy's that looks at ours.
#[pyclass(frozen, module = "breakeven._core")]
struct Exported(#[expect(dead_code, reason = "it is only held")] Export);

/// NumPy's array where it lies. One that is misaligned, has its bytes in the other order, or has other truths
/// than 0 and 1, is copied.
pub fn import(array: &Bound<'_, PyUntypedArray>, sharing: Sharing) -> Result<NdArray> {
    let Some(raw) = numpy_api::raw_of(array) else {
        let native = array.dtype().call_method1("newbyteorder", ("=",))?;
        let is_truths = dtype_of(&native)? == Dtype::Bool;
        let numbers =
            if is_truths { array.call_method1("view", ("u1",))? } else { array.clone().into_any() };
        return import(
            numbers.call_method1("astype", (native,))?.cast().map_err(PyErr::from)?,
            Sharing::Owned,
        );
    };
    // SAFETY: the array keeps its memory alive. Python code that breaks its promise about sharing has a
    // race, as it would have with NumPy alone.
    Ok(unsafe {
        NdArray::from_raw(&Caller(array.py()), &raw, Box::new(array.clone().unbind()), sharing)
    }?)
}

/// An array of ours or of NumPy's, to write to.
pub fn target_of<'a>(object: &'a Bound<'_, PyAny>) -> Result<Cow<'a, NdArray>> {
    match (object.cast_exact::<Array>(), object.cast_exact::<PyUntypedArray>()) {
        (Ok(array), _) => Ok(Cow::Borrowed(&array.get().inner)),
        (_, Ok(array)) if numpy_api::raw_of(array).is_some() => {
            import(array, Sharing::Volatile).map(Cow::Owned)
        }
        _ => Err(Failure::Lacking),
    }
}

pub fn sharing_named(name: &str) -> Result<Sharing> {
    Ok(match name {
        "owned" => Sharing::Owned,

        "borrowed" => Sharing::Borrowed,
        "volatile" => Sharing::Volatile,
        _ => return Err(Failure::invalid("there is no such way to share")),
    })
}

#[pyfunction]
fn from_numpy(array: Bound<'_, PyUntypedArray>, sharing: &str) -> Result<Array> {
    Ok(import_views(array.py(), vec![array], sharing_named(sharing)?)?.swap_remove(0))
}

/// NumPy's arrays where they lie. If there are several they overlap, and are views of one base.
pub fn import_views(
    py: Python<'_>,
    arrays: Vec<Bound<'_, PyUntypedArray>>,
    sharing: Sharing,
) -> Result<Vec<Array>> {
    let views = arrays.iter().map(numpy_api::raw_of).collect::<Option<Vec<_>>>();
    let views = views.filter(|views| !views.is_empty()).ok_or(Failure::Lacking)?;
    let owner = Box::new(arrays.into_iter().map(Bound::unbind).collect::<Vec<_>>());
    // SAFETY: as in `import`. Arrays that overlap leave no gap that is not the memory of one of them.
    let arrays = unsafe { NdArray::from_raw_views(&Caller(py), &views, owner, sharing) }?;
    Ok(arrays.into_iter().map(Array::from).collect())
}

/// What `owner`'s `__cuda_array_interface__` describes. The strides are in elements.
#[pyfunction]
fn from_cuda(
    owner: Bound<'_, PyAny>,
    address: usize,
    is_read_only: bool,
    dtype: &Bound<'_, PyAny>,
    axes: Vec<(usize, isize)>,
    sharing: &str,
) -> Result<Array> {
    let raw = RawArray {
        address,
        on_gpu: true,
        dtype: dtype_of(dtype)?,
        axes: axes.into(),
        is_writable: !is_read_only,
    };
    // SAFETY: the protocol has the owner keep the memory alive.
    Ok(unsafe {
        NdArray::from_raw(
            &Caller(dtype.py()),
            &raw,
            Box::new(owner.unbind()),
            sharing_named(sharing)?,
        )
    }?
    .into())
}

#[pymethods]
impl Array {
    /// NumPy's array on the same memory, or on a copy if that is on the GPU.
    pub fn _view<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let copy = (self.inner.is_on_gpu() || self.is_scalar)
            .then(|| self.inner.to_device(&Caller(py), false));
        let (raw, export) =
            copy.transpose()?.as_ref().unwrap_or(&self.inner).export(&Caller(py))?;
        // SAFETY: the export keeps the memory where it is.
        Ok(unsafe { numpy_api::new_array(&raw, Bound::new(py, Exported(export))?.into_any()) }?)
    }

    /// The same, or NumPy's scalar if it stands for one.
    pub fn _numpy<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        match self.is_scalar {
            true => Ok(numpy_api::new_scalar(py, self.inner.get(&Caller(py), &[])?)?),
            false => self._view(py),
        }
    }

    /// The address of its first element, which from now on stays where it is.
    fn _address(&self, py: Python<'_>) -> Result<usize> {
        let (raw, export) = self.inner.export(&Caller(py))?;
        self.export.get_or_init(|| export);
        Ok(raw.address)
    }

    fn _copy_to(&self, py: Python<'_>, on_gpu: bool) -> Result<Self> {
        Ok(Self { is_scalar: self.is_scalar, ..self.inner.to_device(&Caller(py), on_gpu)?.into() })
    }

    unsafe fn __getbuffer__(
        array: Bound<'_, Self>,
        buffer: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let py = array.py();
        if array.get().inner.is_on_gpu() || array.get().is_scalar {
            return Err(PyBufferError::new_err("only an array on the host is a buffer"));
        }
        let view = array.get()._view(py).map_err(PyErr::from).inspect_err(|error| {
            if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                // SAFETY: it takes no arguments. NumPy drops this error and asks in another way, so the
                // signal has to come again.
                unsafe { ffi::PyErr_SetInterrupt() };
            }
        })?;
        // SAFETY: the caller's buffer then belongs to NumPy's array, which also releases it.
        match unsafe { ffi::PyObject_GetBuffer(view.as_ptr(), buffer, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module: from_numpy from_cuda)
}
