//! Reductions, scans, sorts and products.

use breakeven::Order;
use breakeven::tensor::Axes;
use pyo3::prelude::*;

use super::{Lazy, Object, of_one, of_two, pair};
use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::operand::{array_of, axes_of};

/// The reduction, scan or sort of this name.
#[pyfunction]
#[pyo3(signature = (name, x, axis, keepdims = false, ddof = 0.0))]
fn along(
    name: &str,
    x: &Object<'_>,
    axis: &Object<'_>,
    keepdims: bool,
    ddof: f64,
) -> Result<Array> {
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
    let axes = axes_of(axis, keepdims)?;
    of_one(x, |x| function(x, axes, ddof))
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
fn matmul(x: &Object<'_>, y: &Object<'_>) -> Result<Array> {
    of_two(x, y, |x, y| if x.ndim() == 1 && y.ndim() == 1 { x.dot(y) } else { x.matmul(y) })
}

#[pyfunction]
fn tensordot(x: &Object<'_>, y: &Object<'_>, x_axes: Vec<i64>, y_axes: Vec<i64>) -> Result<Array> {
    of_two(x, y, |x, y| x.tensordot(y, &x_axes[..], &y_axes[..]))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module: along quantiles top_k diff matmul tensordot)
}
