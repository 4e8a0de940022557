//! DLPack's capsules for arrays on the GPU. Those of the host go by way of NumPy.

use std::ffi::{CStr, c_void};
use std::ptr;

use breakeven::Dtype;
use breakeven::tensor::{Export, NdArray, RawArray};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::array::Array;
use crate::caller::Caller;
use crate::failure::Result;
use crate::sharing::sharing_named;

/// `kDLCUDA`, and the GPU that the engine uses.
const DEVICE: [i32; 2] = [2, 0];
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

/// `DLTensor`.
#[repr(C)]
struct Description {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    dtype: DataType,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    description: Description,
}

/// `DLManagedTensor`.
#[repr(C)]
struct Unversioned {
    description: Description,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// What a capsule points to.
trait Managed: Sized {
    /// The capsule's name before and after a consumer has taken it.
    const NAMES: [&'static CStr; 2];

    fn new(description: Description, flags: u64, deleter: unsafe extern "C" fn(*mut Self)) -> Self;
    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;
    /// With its flags, unless it is of a version that may be laid out otherwise.
    fn description(&self) -> Option<(&Description, u64)>;
}

impl Managed for Versioned {
    const NAMES: [&'static CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];

    fn new(description: Description, flags: u64, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        Self {
            version: [1, 0],
            context: ptr::null_mut(),
            deleter: Some(deleter),
            flags,
            description,
        }
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    fn description(&self) -> Option<(&Description, u64)> {
        (self.version[0] == 1).then_some((&self.description, self.flags))
    }
}

impl Managed for Unversioned {
    const NAMES: [&'static CStr; 2] = [c"dltensor", c"used_dltensor"];

    fn new(description: Description, _: u64, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        Self { description, context: ptr::null_mut(), deleter: Some(deleter) }
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    fn description(&self) -> Option<(&Description, u64)> {
        Some((&self.description, 0))
    }
}

fn data_type(dtype: Dtype) -> DataType {
    let code = match dtype {
        Dtype::Bool => 6,
        _ if dtype.is_float() => 2,
        _ => u8::from(!dtype.is_signed()),
    };
    DataType { code, bits: 8 * dtype.size() as u8, lanes: 1 }
}

/// `DLDataType`.
#[derive(PartialEq)]
#[repr(C)]
struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

/// A managed tensor of ours, followed by what it points to.
#[repr(C)]
struct Exported<M> {
    managed: M,
    _held: ([Vec<i64>; 2], Export),
}

fn export<'py, M: Managed>(
    py: Python<'py>,
    array: &NdArray,
    flags: u64,
) -> Result<Bound<'py, PyAny>> {
    unsafe extern "C" fn delete<M>(managed: *mut M) {
        // SAFETY: the consumer calls it once, on the start of the box below.
        drop(unsafe { Box::from_raw(managed.cast::<Exported<M>>()) });
    }
    unsafe extern "C" fn drop_unless_taken<M: Managed>(capsule: *mut ffi::PyObject) {
        // SAFETY: it is the capsule below, which still owns the box if it has its first name.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, M::NAMES[0].as_ptr()) != 0 {
                delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAMES[0].as_ptr()).cast());
            }
        }
    }
    let (raw, export) = array.export(&Caller(py))?;
    let (shape, strides): (Vec<_>, Vec<_>) =
        raw.axes.iter().map(|&(len, stride)| (len as i64, stride as i64)).unzip();
    let description = Description {
        data: ptr::without_provenance_mut(raw.address),
        device: DEVICE,
        ndim: shape.len() as i32,
        dtype: data_type(raw.dtype),
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset: 0,
    };
    let managed =
        M::new(description, flags | if raw.is_writable { 0 } else { READ_ONLY }, delete::<M>);
    let exported = Box::into_raw(Box::new(Exported { managed, _held: ([shape, strides], export) }));
    // SAFETY: the name is static, and the capsule owns the box.
    unsafe {
        let capsule =
            ffi::PyCapsule_New(exported.cast(), M::NAMES[0].as_ptr(), Some(drop_unless_taken::<M>));
        Ok(Bound::from_owned_ptr_or_err(py, capsule)?)
    }
}

/// Another library's managed tensor. As Python's object, it is released with the interpreter's lock held.
#[pyclass(frozen, module = "breakeven._core")]
struct Imported {
    address: usize,
    release: unsafe fn(usize),
}

impl Drop for Imported {
    fn drop(&mut self) {
        // SAFETY: the last use of a managed tensor that has been taken.
        unsafe { (self.release)(self.address) }
    }
}

/// `None` if the capsule is not of this kind.
fn import<M: Managed>(capsule: &Bound<'_, PyAny>, sharing: &str) -> Result<Option<NdArray>> {
    unsafe fn release<M: Managed>(address: usize) {
        let managed = ptr::with_exposed_provenance_mut::<M>(address);
        // SAFETY: the caller's contract.
        unsafe { (*managed).deleter().into_iter().for_each(|delete| delete(managed)) }
    }
    let refused = |reason: &str| PyBufferError::new_err(format!("the DLPack tensor {reason}"));
    // SAFETY: by the protocol, a capsule of this name points to such a struct, with a length and perhaps
    // a stride for each axis, and its memory lives until the deleter is called.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule.as_ptr(), M::NAMES[0].as_ptr()) == 0 {
            return Ok(None);
        }
        let managed = ffi::PyCapsule_GetPointer(capsule.as_ptr(), M::NAMES[0].as_ptr()).cast::<M>();
        let (description, flags) =
            (*managed).description().ok_or_else(|| refused("is of a later version"))?;
        let dtype = Dtype::ALL.iter().copied().find(|&dtype| data_type(dtype) == description.dtype);
        let dtype = dtype.ok_or_else(|| refused("has a type that Breakeven lacks"))?;
        if description.device != DEVICE {
            return Err(refused(
                "is not on the first GPU; CUDA_VISIBLE_DEVICES says which that is",
            )
            .into());
        }
        let (mut axes, mut dense) = (smallvec::SmallVec::new(), 1);
        for axis in (0..description.ndim as usize).rev() {
            let len = *description.shape.add(axis);
            let stride =
                if description.strides.is_null() { dense } else { *description.strides.add(axis) };
            axes.insert(0, (len as usize, stride as isize));
            dense *= len;
        }
        let address = description.data.addr() + description.byte_offset as usize;
        let raw =
            RawArray { address, on_gpu: true, dtype, axes, is_writable: flags & READ_ONLY == 0 };
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::NAMES[1].as_ptr());
        let owner = Py::new(
            capsule.py(),
            Imported { address: managed.expose_provenance(), release: release::<M> },
        )?;
        Ok(Some(NdArray::from_raw(
            &Caller(capsule.py()),
            &raw,
            Box::new(owner),
            sharing_named(sharing)?,
        )?))
    }
}

/// The array on the GPU that a capsule describes, with no copy.
#[pyfunction]
fn from_capsule(capsule: &Bound<'_, PyAny>, sharing: &str) -> Result<Array> {
    let array = match import::<Versioned>(capsule, sharing)? {
        None => import::<Unversioned>(capsule, sharing)?,
        array => array,
    };
    Ok(array
        .ok_or_else(|| PyBufferError::new_err("this is no DLPack capsule, or has been used"))?
        .into())
}

/// The capsule of an array on the GPU.
#[pyfunction]
fn to_capsule<'py>(
    array: &Bound<'py, Array>,
    is_versioned: bool,
    is_copy: bool,
) -> Result<Bound<'py, PyAny>> {
    let (py, array) = (array.py(), &array.get().inner);
    match is_versioned {
        _ if !array.is_on_gpu() => {
            Err(PyBufferError::new_err("the array is not on the GPU").into())
        }
        true => export::<Versioned>(py, array, if is_copy { IS_COPIED } else { 0 }),
        false if array.is_writable() => export::<Unversioned>(py, array, 0),
        false => {
            Err(PyBufferError::new_err("only DLPack 1 can say that an array is read-only").into())
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module: from_capsule to_capsule)
}
