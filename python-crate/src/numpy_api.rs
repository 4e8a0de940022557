//! NumPy's types, scalars and arrays, through its C interface.

use std::ffi::c_int;
use std::ptr;

use breakeven::Dtype;
use breakeven::tensor::{RawArray, Scalar};
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, PyArrayObject};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

/// For each [`Dtype`], NumPy's, and the type of its scalars.
#[inline]
fn types(py: Python<'_>) -> &[(Py<PyArrayDescr>, Py<PyType>)] {
    static TYPES: PyOnceLock<Vec<(Py<PyArrayDescr>, Py<PyType>)>> = PyOnceLock::new();
    TYPES.get_or_init(py, || {
        let pair = |&dtype: &Dtype| {
            let descriptor = breakeven::with_dtype!(dtype, T => numpy::dtype::<T>(py));
            (descriptor.clone().unbind(), descriptor.typeobj().unbind())
        };
        Dtype::ALL.iter().map(pair).collect()
    })
}

/// `numpy.asarray`.
pub fn asarray(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static ASARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    ASARRAY.import(py, "numpy", "asarray")
}

#[inline]
pub fn descriptor(py: Python<'_>, dtype: Dtype) -> &Bound<'_, PyArrayDescr> {
    types(py)[dtype as usize].0.bind(py)
}

/// `None` if Breakeven has no such type, or its bytes are in the other order.
pub fn dtype_of(descriptor: &Bound<'_, PyArrayDescr>) -> Option<Dtype> {
    let known = types(descriptor.py()).iter().position(|(known, _)| known.is(descriptor));
    let is_same = |&dtype: &Dtype| descriptor.is_equiv_to(self::descriptor(descriptor.py(), dtype));
    known.map(|place| Dtype::ALL[place]).or_else(|| Dtype::ALL.iter().copied().find(is_same))
}

/// The value of one of NumPy's scalars.
#[inline]
pub fn scalar_of(object: &Bound<'_, PyAny>) -> Option<Scalar> {
    let py = object.py();
    let known =
        types(py).iter().rposition(|(_, known)| known.as_ptr() == object.get_type_ptr().cast());
    let dtype = known.map(|place| Dtype::ALL[place]).or_else(|| other_scalar_type(object))?;
    let mut bits = 0_u64;
    // SAFETY: it is a scalar of at most 8 bytes, which start a word on this machine.
    unsafe { PY_ARRAY_API.PyArray_ScalarAsCtype(py, object.as_ptr(), (&raw mut bits).cast()) };
    Some(Scalar::from_bits(dtype, bits))
}

/// C has two names for some integers, and NumPy a type for each.
fn other_scalar_type(object: &Bound<'_, PyAny>) -> Option<Dtype> {
    // SAFETY: both are live objects, and the second is a type.
    let is_number = unsafe {
        pyo3::ffi::PyObject_TypeCheck(
            object.as_ptr(),
            npyffi::get_type_object(object.py(), NpyTypes::PyNumberArrType_Type),
        )
    };
    dtype_of(&(is_number != 0).then(|| object.getattr("dtype").ok())??.cast_into().ok()?)
}

#[inline]
pub fn new_scalar(py: Python<'_>, scalar: Scalar) -> PyResult<Bound<'_, PyAny>> {
    let (mut bits, descriptor) = (scalar.bits(), descriptor(py, scalar.dtype()).as_dtype_ptr());
    // SAFETY: the word starts with an element of that type, which is copied.
    unsafe {
        let scalar =
            PY_ARRAY_API.PyArray_Scalar(py, (&raw mut bits).cast(), descriptor, ptr::null_mut());
        Bound::from_owned_ptr_or_err(py, scalar)
    }
}

/// Where an array lies, unless its type, byte order or alignment is not Breakeven's.
pub fn raw_of(array: &Bound<'_, PyUntypedArray>) -> Option<RawArray> {
    let dtype = dtype_of(&array.dtype())?;
    // SAFETY: it is a live array.
    let fields = unsafe { &(*array.as_array_ptr()).fields };
    let (address, size) = (fields.data.expose_provenance(), dtype.size() as isize);
    let axis = |(&len, &stride): (&usize, &isize)| {
        (len <= 1 || stride % size == 0).then_some((len, stride / size))
    };
    let mut axes = smallvec::SmallVec::new();
    for pair in array.shape().iter().zip(array.strides()) {
        axes.push(axis(pair)?);
    }
    let is_writable = fields.flags & NPY_ARRAY_WRITEABLE != 0;
    (address.is_multiple_of(dtype.size()) && (dtype != Dtype::Bool || holds_only_truths(array)))
        .then_some(RawArray { address, on_gpu: false, dtype, axes, is_writable })
}

/// Whether each byte of an array of `bool`s is 0 or 1. Pillow's masks, for one, have 255.
fn holds_only_truths(array: &Bound<'_, PyUntypedArray>) -> bool {
    if array.is_contiguous() && !array.is_empty() {
        // SAFETY: the array has these bytes.
        let bytes = unsafe {
            std::slice::from_raw_parts(
                (*array.as_array_ptr()).fields.data.cast::<u8>(),
                array.len(),
            )
        };
        return RawArray::are_bools(bytes);
    }
    let greatest = || array.call_method1("view", ("u1",))?.call_method0("max")?.extract::<u8>();
    array.is_empty() || greatest().is_ok_and(|greatest| greatest <= 1)
}

/// The addresses from an array's least to just past its greatest.
pub fn bytes_of(array: &Bound<'_, PyUntypedArray>) -> std::ops::Range<usize> {
    // SAFETY: it is a live array.
    let first = unsafe { (*array.as_array_ptr()).fields.data }.addr();
    if array.is_empty() {
        return first..first;
    }
    let spans = array
        .shape()
        .iter()
        .zip(array.strides())
        .map(|(&len, &stride)| (len as isize - 1) * stride);
    spans.fold(first..first + array.dtype().itemsize(), |bytes, span| {
        bytes.start.wrapping_add_signed(span.min(0))..bytes.end.wrapping_add_signed(span.max(0))
    })
}

/// An array on memory of the host.
///
/// # Safety
/// The memory is as `raw` says for as long as `owner` lives.
pub unsafe fn new_array<'py>(
    raw: &RawArray,
    owner: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, size) = (owner.py(), raw.dtype.size() as isize);
    let (mut shape, mut strides): (smallvec::SmallVec<[_; 4]>, smallvec::SmallVec<[_; 4]>) =
        raw.axes.iter().map(|&(len, stride)| (len as isize, stride * size)).unzip();
    // SAFETY: the caller's contract. NumPy takes over the references to the type and the owner.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            descriptor(py, raw.dtype).clone().into_dtype_ptr(),
            shape.len() as c_int,
            shape.as_mut_ptr(),
            strides.as_mut_ptr(),
            ptr::with_exposed_provenance_mut(raw.address),
            if raw.is_writable { NPY_ARRAY_WRITEABLE } else { 0 },
            ptr::null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(
            py,
            array.as_ptr().cast::<PyArrayObject>(),
            owner.into_ptr(),
        ) {
            0 => Ok(array),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
