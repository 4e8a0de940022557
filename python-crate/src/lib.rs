//! `breakeven._core`: Python's way to an [`NdArray`](breakeven::tensor::NdArray).
//!
//! This crate turns Python's objects into Rust's and back, and decides nothing about how work is done. What
//! it refuses, the package's Python source hands to NumPy.

mod array;
mod caller;
mod dlpack;
mod failure;
mod functions;
mod indexing;
mod lending;
mod memory;
mod methods;
mod nesting;
mod numpy_api;
mod operand;
mod operators;
mod sharing;
mod ufunc;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<array::Array>()?;
    caller::register(module)?;
    dlpack::register(module)?;
    failure::register(module)?;
    functions::register(module)?;
    lending::register(module)?;
    memory::register(module)?;
    sharing::register(module)?;
    ufunc::register(module)
}

/// Adds functions to a module.
macro_rules! add_functions {
    ($module:ident: $($function:ident)*) => {{
        $($module.add_function(pyo3::wrap_pyfunction!($function, $module)?)?;)*
        Ok(())
    }};
}
use add_functions;
