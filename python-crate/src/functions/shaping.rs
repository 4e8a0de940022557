//! Views, and arrays with their elements joined, repeated or moved.

use std::borrow::Cow;

use breakeven::tensor::{Argument, NdArray, Pad};
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::creating::shape_of;
use super::{Lazy, Object, of_one, of_two};
use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::operand::{Operand, array_of, axes_of};

/// The array of which a view is made. A scalar cannot be written, but an array that is made of it can.
fn viewed<'a>(x: &'a Object<'_>) -> Result<Cow<'a, NdArray>> {
    match x.cast_exact::<Array>().map(Bound::get) {
        Ok(array) if array.is_scalar => Ok(Cow::Owned(array.inner.contiguous(&Caller(x.py()))?)),
        _ => array_of(x),
    }
}

/// A view. That of NumPy's array stays volatile.
fn view(x: &Object<'_>, change: impl FnOnce(&Lazy) -> Lazy) -> Result<Array> {
    Ok(viewed(x)?.view_with(&Caller(x.py()), change)?.ok_or(Failure::Lacking)?.into())
}

/// `shape` for `len` elements, with the one length that may be negative worked out.
pub fn completed(shape: &[isize], len: usize) -> Result<SmallVec<[usize; 4]>> {
    let given = shape.iter().filter_map(|&len| usize::try_from(len).ok());
    let rest = || {
        let rest = len.checked_div(given.clone().fold(1, usize::saturating_mul));
        rest.filter(|_| given.clone().count() + 1 == shape.len())
    };
    let shape = shape.iter().map(|&len| usize::try_from(len).ok().or_else(rest));
    shape
        .collect::<Option<_>>()
        .ok_or_else(|| Failure::invalid("the length that is left out cannot be found"))
}

/// A view in another shape, in which one length may be -1. Where only a copy can be that, `None`.
#[pyfunction]
fn reshape(x: &Object<'_>, shape: Vec<isize>) -> Result<Option<Array>> {
    let (caller, array) = (&Caller(x.py()), viewed(x)?);
    let shape = completed(&shape, array.shape(caller)?.iter().product())?;
    Ok(array.reshape(caller, &shape)?.map(Array::from))
}

/// With its axes in this order, or reversed.
#[pyfunction]
#[pyo3(signature = (x, order = None))]
fn transpose(x: &Object<'_>, order: Option<Vec<i64>>) -> Result<Array> {
    match order {
        Some(order) => view(x, |x| x.transpose(&order[..])),
        None => Ok(viewed(x)?.t(&Caller(x.py()))?.into()),
    }
}

#[pyfunction]
fn flip(x: &Object<'_>, axis: &Object<'_>) -> Result<Array> {
    let axes = axes_of(axis, false)?;
    view(x, |x| x.flip(axes))
}

#[pyfunction]
fn squeeze(x: &Object<'_>, axis: &Object<'_>) -> Result<Array> {
    let axes = axes_of(axis, false)?;
    view(x, |x| x.squeeze(axes))
}

#[pyfunction]
fn broadcast_to(x: &Object<'_>, shape: &Object<'_>) -> Result<Array> {
    let shape = shape_of(shape)?;
    Ok(view(x, |x| x.broadcast_to(shape))?.inner.read_only().into())
}

/// Unlike NumPy's, it may be written.
#[pyfunction]
fn diagonal(x: &Object<'_>, offset: isize, first: i64, second: i64) -> Result<Array> {
    view(x, |x| x.diagonal(offset, [first, second]))
}

#[pyfunction]
fn read_only(x: &Array) -> Array {
    x.inner.clone().read_only().into()
}

#[pyfunction]
fn concat(parts: Vec<Object<'_>>, axis: i64) -> Result<Array> {
    let py = parts.first().ok_or_else(|| Failure::invalid("there is nothing to join"))?.py();
    let parts = parts.iter().map(array_of).collect::<Result<Vec<_>>>()?;
    Ok(NdArray::concat(&Caller(py), &parts.iter().map(|part| &**part).collect::<Vec<_>>(), axis)?
        .into())
}

#[pyfunction]
fn roll(x: &Object<'_>, shift: isize, axis: i64) -> Result<Array> {
    Ok(array_of(x)?.roll(&Caller(x.py()), shift, axis)?.into())
}

#[pyfunction]
fn pad(
    x: &Object<'_>,
    widths: Vec<[usize; 2]>,
    mode: &str,
    constant: &Object<'_>,
) -> Result<Array> {
    let mode = match (mode, Operand::of(constant)?.argument()) {
        ("constant", Argument::Number(number)) => Pad::Constant(number),
        ("constant", Argument::Scalar(scalar)) => Pad::Constant(scalar.number()),
        ("edge", _) => Pad::Edge,
        ("reflect", _) => Pad::Reflect,
        ("symmetric", _) => Pad::Symmetric,
        ("wrap", _) => Pad::Wrap,
        _ => return Err(Failure::Lacking),
    };
    of_one(x, |x| x.pad(&widths, mode))
}

#[pyfunction]
fn tile(x: &Object<'_>, times: &Object<'_>) -> Result<Array> {
    let times = shape_of(times)?;
    of_one(x, |x| x.tile(times))
}

#[pyfunction]
fn repeat(x: &Object<'_>, times: &Object<'_>, axis: &Object<'_>) -> Result<Array> {
    let (is_flat, axis) = (axis.is_none(), axes_of(axis, false)?);
    match times.extract::<usize>() {
        Ok(times) => {
            match is_flat.then(|| array_of(x).ok()?.repeat_now(&Caller(x.py()), times)).flatten() {
                Some(few) => Ok(few.into()),
                None => of_one(x, |x| x.repeat(times, axis)),
            }
        }
        Err(_) => of_two(x, times, |x, times| x.repeat_each(times, axis)),
    }
}

#[pyfunction]
fn triangle(x: &Object<'_>, offset: isize, is_upper: bool) -> Result<Array> {
    of_one(x, |x| if is_upper { x.triu(offset) } else { x.tril(offset) })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module: reshape transpose flip squeeze broadcast_to diagonal read_only concat roll pad tile repeat triangle)
}
