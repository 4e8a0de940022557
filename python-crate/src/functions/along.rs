//! Reductions, scans, sorts and products.

use breakeven::tensor::{Axes, Computed, LineOp};
use breakeven::{Combine, Order, Scan};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::{Lazy, Object, of_one, of_two, pair};
use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::numpy_api;
use crate::operand::{array_of, axes_of};

/// Python's object for a result. One with no axes is NumPy's scalar.
#[inline]
pub fn object_of(py: Python<'_>, result: Computed) -> Result<Object<'_>> {
    Ok(match result {
        Computed::Scalar(scalar) => numpy_api::new_scalar(py, scalar),
        Computed::Array(array) => Array::from(array).into_bound_py_any(py),
    }?)
}

fn line_op(name: &str) -> Option<LineOp> {
    Some(match name {
        "sum" => LineOp::Sum,
        "prod" => LineOp::Prod,
        "mean" => LineOp::Mean,
        "min" => LineOp::Min,
        "max" => LineOp::Max,
        "argmin" => LineOp::ArgMin,
        "argmax" => LineOp::ArgMax,
        "any" => LineOp::Any,
        "all" => LineOp::All,
        "count_nonzero" => LineOp::CountNonzero,
        // The caller narrows a small array's sums, which wraps them alike.
        "cumsum" | "wrapping_cumsum" => LineOp::CumSum,
        "cumprod" => LineOp::CumProd,
        "cummin" => LineOp::CumMin,
        "cummax" => LineOp::CumMax,
        "median" => LineOp::Median,
        "sort" => LineOp::Sort,
        "argsort" => LineOp::ArgSort,
        _ => return None,
    })
}

/// The reduction, scan or sort of this name.
#[pyfunction]
#[pyo3(signature = (name, x, axis, keepdims = false, ddof = 0.0))]
fn along<'py>(
    name: &str,
    x: &Object<'py>,
    axis: &Object<'_>,
    keepdims: bool,
    ddof: f64,
) -> Result<Object<'py>> {
    let (py, axes) = (x.py(), axes_of(axis, keepdims)?);
    if let Some(op) = line_op(name)
        && let Some(result) = array_of(x)?.along_now(&Caller(py), op, &axes)
    {
        return object_of(py, result);
    }
    macro_rules! by_name {
        ($($plain:ident)*; $($name:literal => $other:expr,)*) => {{
            let function: fn(&Lazy, Axes, f64) -> Lazy = match name {
                $(stringify!($plain) => |x, axes, _| x.$plain(axes),)*
                $($name => $other,)*
                _ => return Err(Failure::Lacking),
            };
            function
        }};
    }
    let function = by_name! {
        sum prod mean min max argmin argmax any all count_nonzero median nansum nanprod nanmean nanmin nanmax
        nanargmin nanargmax cumsum cumprod cummin cummax sort argsort;
        "wrapping_cumsum" => |x, axis, _| x.scan(Scan::Inclusive(Combine::Sum), axis),
        "var" => Lazy::var_ddof,
        "std" => Lazy::std_ddof,
        "nanvar" => Lazy::nanvar,
        "nanstd" => Lazy::nanstd,
        "sort_descending" => |x, axis, _| x.sort_in(Order::Descending, axis),
        "argsort_descending" => |x, axis, _| x.argsort_in(Order::Descending, axis),
    };
    // These refuse an empty array, and a selection may turn out to be one.
    if name.ends_with("min") || name.ends_with("max") || name == "median" {
        array_of(x)?.shape(&Caller(x.py()))?;
    }
    Ok(of_one(x, |x| function(x, axes, ddof))?.into_bound_py_any(py)?)
}

/// The quantiles as `float64`, along a new first axis.
#[pyfunction]
fn quantiles(
    x: &Object<'_>,
    fractions: Vec<f64>,
    axis: &Object<'_>,
    keepdims: bool,
) -> Result<Array> {
    array_of(x)?.shape(&Caller(x.py()))?;
    let axes = axes_of(axis, keepdims)?;
    of_one(x, |x| x.quantiles(&fractions, axes))
}

#[pyfunction]
fn top_k(x: &Object<'_>, count: usize, axis: &Object<'_>, largest: bool) -> Result<(Array, Array)> {
    let axis = axes_of(axis, false)?;
    pair(x, |x| if largest { x.top_k(count, axis) } else { x.bottom_k(count, axis) })
}

#[pyfunction]
fn diff(x: &Object<'_>, order: usize, axis: i64) -> Result<Array> {
    of_one(x, |x| x.diff(order, axis))
}

#[pyfunction]
pub fn matmul<'py>(x: &Object<'py>, y: &Object<'_>) -> Result<Object<'py>> {
    let py = x.py();
    if let Some(product) = array_of(x)?.matmul_now(&Caller(py), &*array_of(y)?) {
        return object_of(py, product);
    }
    let product =
        of_two(x, y, |x, y| if x.ndim() == 1 && y.ndim() == 1 { x.dot(y) } else { x.matmul(y) });
    Ok(product?.into_bound_py_any(py)?)
}

#[pyfunction]
fn tensordot(x: &Object<'_>, y: &Object<'_>, x_axes: Vec<i64>, y_axes: Vec<i64>) -> Result<Array> {
    of_two(x, y, |x, y| x.tensordot(y, &x_axes[..], &y_axes[..]))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module: along quantiles top_k diff matmul tensordot)
}
