//! Functions that take indices, or give them.

use anyhow::{Result, ensure};
use breakeven::{Dtype, Tensor};

use crate::formula::call::Call;
use crate::formula::signature::{Signature, entry};
use crate::formula::value::Value;

pub const FUNCTIONS: &[Signature] = &[
    entry("take", "x, indices, axis=None, *, mode='raise'", take),
    entry("take_along_axis", "x, indices, axis=-1", |call| {
        let x = call.array("x")?;
        Ok(call
            .across(&x, x.narrowed().take_along_axis(&call.tensor("indices")?, call.axes()?))?
            .into())
    }),
    entry("nonzero where", "x", |call| Value::tuple(nonzero(call)?)),
    entry("flatnonzero", "x", |call| Value::new(call.tensor("x")?.flatnonzero())),
    entry("argwhere", "x", |call| {
        Value::new(Tensor::stack(&nonzero(call)?.iter().collect::<Vec<_>>(), 1))
    }),
    entry("unravel_index", "indices, shape", unravel_index),
    entry("add.at", "x, indices, values", add_at),
];

fn take<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (x, mut indices) = (call.tensor("x")?, call.read("indices", |value, _| value.indices())?);
    let mode = call.choice("mode", &["raise", "wrap", "clip"])?;
    if mode > 0 && !indices.dtype()?.is_float() {
        let shape = call.engine.shape(&x)?;
        let len: usize = match call.get("axis") {
            Some(_) => {
                call.axes_among("axis", shape.len())?.iter().map(|&axis| shape[axis]).product()
            }
            None => shape.iter().product(),
        };
        let (places, len) = (indices.cast(Dtype::I64), len as i64);
        indices = if mode == 1 { places % len } else { places.clamp(0, len - 1) };
    }
    Value::new(if call.get("axis").is_some() {
        x.take_slices(&indices, call.axes()?)
    } else {
        x.take(&indices)
    })
}

fn nonzero<'a>(call: &Call<'_, 'a>) -> Result<Vec<Tensor<'a>>> {
    let x = call.tensor("x")?;
    ensure!(x.ndim() > 0, "`{}` of one argument needs an array with an axis", call.callee.name);
    Ok(x.nonzero()?)
}

fn unravel_index<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (indices, shape) =
        (call.read("indices", |value, _| value.indices())?, call.shape("shape")?);
    let len = Tensor::full(&shape, false).checked()?.shape()?.iter().product::<usize>() as i64;
    let are_inside = !indices.dtype()?.is_float()
        && call.engine.item(&(indices.ge(0) & indices.lt(len)).all(..))?;
    ensure!(are_inside, "unravel_index: an index is no whole number within the shape {shape:?}");
    let along = |axis: usize| {
        indices.cast(Dtype::I64).floor_div(shape[axis + 1..].iter().product::<usize>() as i64)
            % shape[axis] as i64
    };
    Value::tuple((0..shape.len()).map(along))
}

fn add_at<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (entries, values) =
        (call.value("indices").entries(call.engine)?, call.value("values").operand()?);
    call.value("x").writable()?.update(|x| x.add_at(entries, values)).map(|()| Value::None)
}
