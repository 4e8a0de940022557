//! New arrays.

use anyhow::{Result, bail, ensure};
use breakeven::tensor::{AnyNumber, Ufunc};
use breakeven::{Dtype, Tensor};

use crate::formula::MAX_ELEMENTS;
use crate::formula::array::Array;
use crate::formula::call::Call;
use crate::formula::signature::{Signature, entry};
use crate::formula::value::Value;

pub const FUNCTIONS: &[Signature] = &[
    entry("array", "x, dtype=None", |call| Ok(converted(call)?.copy()?.into())),
    entry("asarray", "x, dtype=None", |call| Ok(converted(call)?.into())),
    entry("copy ascontiguousarray", "x", copy),
    entry("zeros empty", "shape, dtype=None", |call| filled(call, Value::Number(0.0.into()))),
    entry("ones", "shape, dtype=None", |call| filled(call, Value::Number(1.0.into()))),
    entry("full", "shape, fill_value, dtype=None", |call| filled(call, call.value("fill_value"))),
    entry("zeros_like empty_like", "x, dtype=None", |call| filled_like(call, 0.into())),
    entry("ones_like", "x, dtype=None", |call| filled_like(call, 1.into())),
    entry("full_like", "x, fill_value, dtype=None", |call| {
        filled_like(call, call.value("fill_value"))
    }),
    entry("index", "n", |call| generated(call, "n", positions)),
    entry("arange", "stop, *, step=None, dtype=None", arange),
    entry("arange", "start, stop, step=None, dtype=None", arange),
    entry("linspace", "start, stop, num=50, endpoint=True, *, dtype=None", linspace),
    entry("eye", "N, M=None, k=0, dtype=None", eye),
    entry("identity", "N|n, dtype=None", eye),
    entry("diag", "x, k=0", diag),
    entry("meshgrid", "*vectors, indexing='xy', sparse=False", meshgrid),
];

/// What `make` gives for the shape that a parameter names: a length, a tuple, or an array whose shape and
/// geometry are taken.
pub fn generated<'a>(
    call: &Call<'_, 'a>,
    name: &str,
    make: impl FnOnce(&[usize]) -> Tensor<'a>,
) -> Result<Value<'a>> {
    let (shape, place) = match call.value(name) {
        Value::Array(array) if array.ndim() > 0 => (array.shape(call.engine)?, array.place),
        Value::None => (Vec::new(), None),
        _ => (call.shape(name)?, None),
    };
    let len = shape.iter().fold(1, |len: usize, &next| len.saturating_mul(next));
    ensure!(len <= MAX_ELEMENTS, "`{name}` may be at most {MAX_ELEMENTS} elements");
    let mut array = Array::new(make(&shape))?.at(place);
    array.origin = match call.value(name) {
        Value::Array(model) if model.ndim() > 0 && model.origin.is_none() => None,
        _ => Some(call.origin()),
    };
    Ok(array.into())
}

fn converted<'a>(call: &Call<'_, 'a>) -> Result<Array<'a>> {
    match (call.value("x"), call.dtype()?) {
        (Value::Sequence(sequence), dtype) => sequence.array(dtype),
        (x @ Value::Number(_), Some(dtype)) => {
            Array::new(Tensor::apply(Ufunc::Cast(dtype), &[x.operand()?]))
        }
        (x, Some(dtype)) if dtype != x.tensor()?.dtype()? => {
            let mut converted = x.array()?.like(x.array()?.tensor().cast(dtype))?;
            converted.widened = false;
            Ok(converted)
        }
        (x, _) => x.array(),
    }
}

fn copy<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(call.array("x")?.copy()?.into())
}

fn filled<'a>(call: &Call<'_, 'a>, value: Value<'a>) -> Result<Value<'a>> {
    let function = call.dtype()?.map_or(Ufunc::Identity, Ufunc::Cast);
    Value::new(Tensor::apply(function, &[value.operand()?]).broadcast_to(call.shape("shape")?))
}

fn filled_like<'a>(call: &Call<'_, 'a>, value: Value<'a>) -> Result<Value<'a>> {
    let x = call.array("x")?;
    let mut filled = x.tensor().zeros_like(call.dtype()?.unwrap_or(x.narrowed().dtype()?));
    filled.set([], value.operand()?);
    Ok(x.like(filled)?.into())
}

fn positions<'a>(shape: &[usize]) -> Tensor<'a> {
    Tensor::arange(if shape.contains(&0) { 0 } else { shape.iter().product() }).reshape(shape)
}

/// With a count or an array alone it is `index`.
fn arange<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let stop = call.value("stop");
    if call.callee.parameters.len() == 1 && (!stop.is_single() || stop.count(call.engine).is_ok()) {
        return generated(call, "stop", positions);
    }
    let number = |name, default: Option<i128>| {
        call.read(name, |value, engine| match (value, default) {
            (Value::None, Some(default)) => Ok(AnyNumber::Integer(default)),
            _ => value.number(engine)?.ok_or_else(|| value.unfit("one number")),
        })
    };
    let range = Tensor::arange_by(
        number("start", Some(0))?,
        number("stop", None)?,
        number("step", Some(1))?,
    );
    Value::new(call.typed(range)?)
}

fn linspace<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (start, stop, len) = (call.real("start")?, call.real("stop")?, call.count("num")?);
    let spaced = match call.flag("endpoint")? {
        true => Tensor::linspace(start, stop, len),
        false => Tensor::arange(len) * ((stop - start) / len as f64) + start,
    };
    let ends = Tensor::apply(
        Ufunc::Divide,
        &[call.value("start").operand()?, call.value("stop").operand()?],
    );
    let dtype = call.dtype()?.unwrap_or(ends.dtype()?);
    Value::new(if dtype.is_float() { spaced } else { spaced.floor() }.cast(dtype))
}

fn eye<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let shape = [call.count("N")?, call.count(if call.get("M").is_some() { "M" } else { "N" })?];
    let offset = call.get("k").map_or(Ok(0), |_| call.integer("k"))?;
    Value::new(Tensor::eye(shape, offset as isize, call.dtype()?.unwrap_or(Dtype::F64)))
}

/// The diagonal of a matrix, or the matrix that has a vector for its diagonal.
fn diag<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (x, offset) = (call.array("x")?, call.integer("k")? as isize);
    match x.shape(call.engine)?[..] {
        [_, _] => Ok(x.view(move |x| x.diagonal(offset, [0, 1]))?.into()),
        [len] => {
            let mut matrix =
                Tensor::zeros([len.saturating_add(offset.unsigned_abs()); 2], x.tensor().dtype()?);
            matrix.set_through(|matrix| matrix.diagonal(offset, [0, 1]), x.tensor());
            Value::new(matrix)
        }
        ref shape => bail!("diag of {shape:?}: it takes a vector or a matrix"),
    }
}

fn meshgrid<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let vectors = call.all("vectors").iter().map(Value::tensor).collect::<Result<Vec<_>>>()?;
    let is_exchanged = call.choice("indexing", &["xy", "ij"])? == 0 && vectors.len() > 1;
    let is_sparse = call.flag("sparse")?;
    let grids = Tensor::meshgrid(&vectors.iter().collect::<Vec<_>>())?;
    Value::tuple(grids.into_iter().zip(&vectors).enumerate().map(|(own, (grid, vector))| {
        let alone = || {
            (0..vectors.len())
                .filter(|&axis| axis != own)
                .fold(vector.ravel(), |it, axis| it.expand_dims(axis))
        };
        let grid = if is_sparse { alone() } else { grid };
        if is_exchanged { grid.swapaxes(0, 1) } else { grid }
    }))
}
