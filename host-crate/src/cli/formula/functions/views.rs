//! Shapes, and other ways to look at the same elements.

use anyhow::{Context, Result, bail, ensure};
use breakeven::Tensor;
use breakeven::tensor::Axes;

use crate::formula::array::Array;
use crate::formula::call::Call;
use crate::formula::signature::{Signature, entry};
use crate::formula::value::Value;

pub const FUNCTIONS: &[Signature] = &[
    entry("shape", "x", |call| {
        Value::sequence(shape(call)?.into_iter().map(Value::from).collect(), false)
    }),
    entry("ndim", "x", |call| Ok(call.array("x")?.ndim().into())),
    entry("size", "x, axis=None", size),
    entry("len", "x", len),
    entry("dtype", "x", |call| match call.value("x") {
        dtype @ Value::Type(_) => Ok(dtype),
        x => Ok(Value::Type(x.tensor()?.dtype()?)),
    }),
    entry("item", "x", |call| {
        let only = Value::new(call.array("x")?.tensor().reshape([]))?;
        let is_bool = only.tensor()?.dtype()? == breakeven::Dtype::Bool;
        Ok(only.number(call.engine)?.filter(|_| !is_bool).map_or(only, Value::Number))
    }),
    entry("reshape", "x, *shape, order='C'", |call| {
        Ok(reshape(call, integers(call, "shape")?)?.into())
    }),
    entry("ravel", "x, order='C'", |call| Ok(reshape(call, vec![-1])?.into())),
    entry("flatten", "x, order='C'", |call| Ok(reshape(call, vec![-1])?.copy()?.into())),
    entry("T", "x", |call| view(call, Tensor::t)),
    entry("mT matrix_transpose", "x", |call| view(call, |x| x.swapaxes(-1, -2))),
    entry("transpose permute_dims", "x, *axes", |call| match call.get("axes") {
        Some(_) => along(call, integers(call, "axes")?[..].into(), |x, order| x.transpose(order)),
        None => view(call, Tensor::t),
    }),
    entry("swapaxes", "x, axis1, axis2", |call| {
        let (first, second) = (call.integer("axis1")?, call.integer("axis2")?);
        view(call, move |x| x.swapaxes(first, second))
    }),
    entry("moveaxis", "x, source, destination", moveaxis),
    entry("flip", "x, axis=None", |call| along(call, call.axes()?, |x, axes| x.flip(axes))),
    entry("flipud", "x", |call| view(call, |x| x.flip(0))),
    entry("fliplr", "x", |call| view(call, |x| x.flip(1))),
    entry("squeeze", "x, axis=None", |call| along(call, call.axes()?, |x, axes| x.squeeze(axes))),
    entry("expand_dims", "x, axis", expand_dims),
    entry("broadcast_to", "x, shape", |call| {
        let shape = call.shape("shape")?;
        view(call, move |x| x.broadcast_to(&shape))
    }),
    entry("diagonal", "x, offset=0, axis1=0, axis2=1", diagonal),
];

fn view<'a>(
    call: &Call<'_, 'a>,
    view: impl Fn(&Tensor<'a>) -> Tensor<'a> + 'a,
) -> Result<Value<'a>> {
    Ok(call.array("x")?.view(view)?.into())
}

fn along<'a>(
    call: &Call<'_, 'a>,
    axes: Axes,
    change: fn(&Tensor<'a>, &Axes) -> Tensor<'a>,
) -> Result<Value<'a>> {
    view(call, move |x| change(x, &axes))
}

fn shape(call: &Call) -> Result<Vec<usize>> {
    if let Value::Number(_) = call.value("x") {
        Ok(Vec::new())
    } else {
        call.array("x")?.shape(call.engine)
    }
}

fn size<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let mut lens = shape(call)?;
    if call.get("axis").is_some() {
        lens = call.axes_among("axis", lens.len())?.into_iter().map(|axis| lens[axis]).collect();
    }
    Ok(lens.iter().product::<usize>().into())
}

fn len<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    match call.value("x") {
        Value::Sequence(sequence) => Ok(sequence.items.len().into()),
        _ => Ok((*shape(call)?.first().context("a single value has no length")?).into()),
    }
}

/// A tuple of integers, which may also be given one by one.
fn integers(call: &Call, name: &str) -> Result<Vec<i64>> {
    let items = match &call.all(name)[..] {
        [] => bail!("`{}` needs `{name}`", call.callee.name),
        [only] => only.one_or_more(call.engine)?,
        several => several.to_vec(),
    };
    let integer = |item: &Value| match item.count(call.engine) {
        Ok(count) => Ok(count.try_into().unwrap_or(i64::MAX)),
        Err(_) => item.integer(call.engine),
    };
    items.iter().map(integer).collect()
}

/// One length may be -1, for whatever is left.
fn reshape<'a>(call: &Call<'_, 'a>, lens: Vec<i64>) -> Result<Array<'a>> {
    let (x, own) = (call.array("x")?, shape(call)?);
    let mut shape: Vec<_> = lens.iter().map(|&len| usize::try_from(len).unwrap_or(1)).collect();
    if let Some(open) = lens.iter().position(|&len| len < 0) {
        let known = shape.iter().fold(1, |product: usize, &len| product.saturating_mul(len));
        let len: usize = own.iter().product();
        ensure!(
            lens[open + 1..].iter().all(|&len| len >= 0),
            "reshape of {own:?}: only one length may be -1"
        );
        ensure!(
            known > 0 && len.is_multiple_of(known),
            "reshape of {own:?}: {len} elements do not fill the shape {lens:?}"
        );
        shape[open] = len / known;
    }
    if call.choice("order", &["C", "F"])? == 0 {
        return x.reshaped(move |x| x.reshape(&shape));
    }
    shape.reverse();
    x.reshaped(move |x| x.t().reshape(&shape).t())
}

fn moveaxis<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let ndim = call.array("x")?.ndim();
    let (from, to) = (call.axes_among("source", ndim)?, call.axes_among("destination", ndim)?);
    ensure!(from.len() == to.len(), "moveaxis: each source needs one destination");
    let mut others = (0..ndim).filter(|axis| !from.contains(axis));
    let source =
        |axis| to.iter().position(|&it| it == axis).map(|at| from[at]).or_else(|| others.next());
    let order: Vec<_> = (0..ndim).filter_map(source).collect();
    view(call, move |x| x.transpose(&order[..]))
}

fn expand_dims<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let mut axes =
        call.axes_among("axis", call.array("x")?.ndim() + call.integers("axis")?.len())?;
    axes.sort_unstable();
    view(call, move |x| axes.iter().fold(x.clone(), |x, &axis| x.expand_dims(axis)))
}

pub fn diagonal<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (offset, axes) =
        (call.integer("offset")?, [call.integer("axis1")?, call.integer("axis2")?]);
    view(call, move |x| x.diagonal(offset as isize, axes))
}
