//! The memory that the engine keeps for reuse.

use breakeven::Engine;
use breakeven::tensor::Runner;
use pyo3::prelude::*;

use crate::caller::Caller;

/// Gives the pools' idle memory back to the system.
#[pyfunction]
fn trim(py: Python<'_>) {
    Caller(py).run(Engine::trim);
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module: trim)
}
