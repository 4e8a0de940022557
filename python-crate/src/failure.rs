//! Why a call was not carried out, and the handing of it to NumPy.

use breakeven::Error;
use pyo3::call::PyCallArgs;
use pyo3::exceptions::{
    PyException, PyKeyboardInterrupt, PyMemoryError, PyOSError, PyRuntimeError, PyValueError,
};
use pyo3::prelude::*;
use pyo3::{create_exception, intern};

use crate::caller;

create_exception!(
    breakeven._core,
    Lacking,
    PyException,
    "Breakeven has no such operation, or not for these types."
);
create_exception!(
    breakeven._core,
    Invalid,
    PyValueError,
    "Breakeven takes the arguments to be wrong."
);
create_exception!(
    breakeven,
    GpuError,
    PyRuntimeError,
    "The GPU was asked for, and there is none or it failed."
);

pub type Result<T> = std::result::Result<T, Failure>;

pub enum Failure {
    /// NumPy may well be able to.
    Lacking,
    /// NumPy knows which exception to raise.
    Invalid(String),
    Raised(Box<PyErr>),
}

impl Failure {
    pub fn invalid(reason: &str) -> Self {
        Self::Invalid(reason.into())
    }

    /// Has NumPy's array do the method `name` of `array` instead, unless an exception has been raised.
    #[cold]
    pub fn hand_over<'py>(
        self,
        array: &Bound<'py, PyAny>,
        name: &str,
        arguments: impl PyCallArgs<'py> + IntoPyObject<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let is_invalid = match self {
            Self::Raised(error) => return Err(*error),
            refusal => matches!(refusal, Self::Invalid(_)),
        };
        let fallback = array.py().import("breakeven._fallback")?;
        fallback.call_method1(intern!(array.py(), "method"), (array, name, arguments, is_invalid))
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let text = error.to_string();
        Self::from(match error {
            Error::Invalid(_) | Error::LengthMismatch(..) => return Self::Invalid(text),
            Error::OutOfHostMemory(_) | Error::OutOfDeviceMemory { .. } => {
                PyMemoryError::new_err(text)
            }
            Error::Interrupted => {
                caller::take_interruption().unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
            }
            Error::Io(_) => PyOSError::new_err(text),
            _ => GpuError::new_err(text),
        })
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Raised(error.into())
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Lacking => Lacking::new_err(()),
            Failure::Invalid(reason) => Invalid::new_err(reason),
            Failure::Raised(error) => *error,
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("Lacking", module.py().get_type::<Lacking>())?;
    module.add("Invalid", module.py().get_type::<Invalid>())?;
    module.add("GpuError", module.py().get_type::<GpuError>())
}
