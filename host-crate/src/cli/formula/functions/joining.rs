//! Larger arrays from smaller ones, and arrays with their elements moved.

use anyhow::{Result, ensure};
use breakeven::tensor::Pad;
use breakeven::{Dtype, Tensor};

use crate::formula::array::Array;
use crate::formula::call::Call;
use crate::formula::place::Place;
use crate::formula::signature::{Signature, entry};
use crate::formula::syntax::MAX_DEPTH;
use crate::formula::value::Value;

pub const FUNCTIONS: &[Signature] = &[
    entry("concatenate concat", "arrays, axis=0, *, dtype=None", |call| concat(call, parts(call)?)),
    entry("append", "x, values, axis=None", |call| {
        concat(call, vec![call.array("x")?, call.array("values")?])
    }),
    entry("stack", "arrays, axis=0, *, dtype=None", stack),
    entry("hstack", "arrays", |call| {
        let axis = i32::from(parts(call)?.first().is_some_and(|first| first.ndim() > 1));
        join(call, axis, |x| if x.ndim() == 0 { x.ravel() } else { x })
    }),
    entry("vstack", "arrays", |call| {
        join(call, 0, |x| if x.ndim() < 2 { x.ravel().expand_dims(0) } else { x })
    }),
    entry("column_stack", "arrays", |call| {
        join(call, 1, |x| if x.ndim() < 2 { x.ravel().expand_dims(1) } else { x })
    }),
    entry("roll", "x, shift, axis=None", roll),
    entry("pad", "x, pad_width, mode='constant', *, constant_values=0", pad),
    entry("tile", "x, reps", |call| Value::new(call.tensor("x")?.tile(call.shape("reps")?))),
    entry("repeat", "x, repeats, axis=None", repeat),
    entry("tril", "x, k=0", |call| Value::new(call.tensor("x")?.tril(call.integer("k")? as isize))),
    entry("triu", "x, k=0", |call| Value::new(call.tensor("x")?.triu(call.integer("k")? as isize))),
    entry("diff", "x, n=1, axis=-1, prepend=None, append=None", diff),
];

fn parts<'a>(call: &Call<'_, 'a>) -> Result<Vec<Array<'a>>> {
    if let Value::Array(whole) = call.value("arrays") {
        call.budget.spend(whole.shape(call.engine)?.first().map_or(0, |&len| len))?;
    }
    call.read("arrays", |arrays, engine| arrays.items(engine)?.iter().map(Value::array).collect())
}

fn join<'a>(
    call: &Call<'_, 'a>,
    axis: i32,
    widen: fn(Tensor<'a>) -> Tensor<'a>,
) -> Result<Value<'a>> {
    let parts: Vec<_> = parts(call)?.iter().map(|part| widen(part.narrowed())).collect();
    Value::new(Tensor::concat(&parts.iter().collect::<Vec<_>>(), axis))
}

fn concat<'a>(call: &Call<'_, 'a>, parts: Vec<Array<'a>>) -> Result<Value<'a>> {
    let tensors =
        parts.iter().map(|part| call.typed(part.narrowed())).collect::<Result<Vec<_>>>()?;
    among(call, &parts, Tensor::concat(&tensors.iter().collect::<Vec<_>>(), call.axes()?))
}

fn stack<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (parts, axis) = (parts(call)?, call.integer("axis")?);
    let tensors =
        parts.iter().map(|part| call.typed(part.narrowed())).collect::<Result<Vec<_>>>()?;
    let stacked = Tensor::stack(&tensors.iter().collect::<Vec<_>>(), axis).checked()?;
    let parts = parts.iter().map(|part| part.view(move |x| x.expand_dims(axis)));
    among(call, &parts.collect::<Result<Vec<_>>>()?, stacked)
}

/// Volumes that are joined as frames stay where they are.
fn among<'a>(call: &Call<'_, 'a>, parts: &[Array<'a>], joined: Tensor<'a>) -> Result<Value<'a>> {
    let places = parts.iter().map(|part| Ok(call.across(part, joined.clone())?.place));
    let places = places.collect::<Result<Vec<_>>>()?;
    let joined = Array::new(joined)?;
    let place = Place::shared(places.iter().flatten(), &joined.shape(call.engine)?);
    Ok(joined.at(place).into())
}

fn roll<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (x, shifts) = (call.array("x")?, call.integers("shift")?);
    if call.get("axis").is_none() {
        return Value::new(
            x.narrowed()
                .roll(shifts.iter().fold(0, |all: isize, &it| all.saturating_add(it as isize)), ..),
        );
    }
    let axes = call.integers("axis")?;
    let count = if shifts.len() == 1 { axes.len() } else { shifts.len() };
    ensure!(
        [1, count].contains(&axes.len()) && count <= MAX_DEPTH,
        "roll: each shift needs one axis"
    );
    let moves = shifts.iter().cycle().zip(axes.iter().cycle()).take(count);
    Ok(x.like(moves.fold(x.narrowed(), |x, (&shift, &axis)| x.roll(shift as isize, axis)))?.into())
}

fn pad<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (x, widths) = (call.array("x")?, call.tensor("pad_width")?);
    ensure!(!widths.dtype()?.is_float(), "the widths of `pad` are whole numbers");
    let widths = call.engine.to_vec::<i64>(&widths.cast(Dtype::I64).broadcast_to([x.ndim(), 2]))?;
    ensure!(widths.iter().all(|&width| width >= 0), "the widths of `pad` cannot be negative");
    let widths: Vec<_> =
        widths.as_chunks().0.iter().map(|pair: &[i64; 2]| pair.map(|it| it as usize)).collect();
    let constant = call.read("constant_values", |value, engine| {
        value.number(engine)?.ok_or_else(|| value.unfit("one number"))
    })?;
    let modes = [Pad::Constant(constant), Pad::Edge, Pad::Reflect, Pad::Symmetric, Pad::Wrap];
    let mode = modes[call.choice("mode", &["constant", "edge", "reflect", "symmetric", "wrap"])?];
    let padded = Array::new(x.narrowed().pad(&widths, mode))?;
    Ok(padded.at(x.place.map(|place| place.padded(&widths))).into())
}

fn repeat<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (x, repeats) = (call.array("x")?, call.value("repeats"));
    let repeated = match repeats.is_single() {
        true => x.narrowed().repeat(call.count("repeats")?, call.axes()?),
        false => x.narrowed().repeat_each(&repeats.indices()?, call.axes()?),
    };
    Ok(call.across(&x, repeated)?.into())
}

fn diff<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (x, order, axis) = (call.array("x")?, call.count("n")?, call.integer("axis")?);
    ensure!(order <= MAX_DEPTH, "differences may be nested at most {MAX_DEPTH} deep");
    call.budget.spend(order)?;
    let mut whole = x.narrowed();
    whole.diff(0, axis).checked().map(drop)?;
    for name in
        ["prepend", "append"].into_iter().filter(|name| order > 0 && call.get(name).is_some())
    {
        let (mut end, mut shape) = (call.tensor(name)?, x.shape(call.engine)?);
        if end.ndim() == 0 {
            shape[call.axes_among("axis", x.ndim())?[0]] = 1;
            end = end.broadcast_to(shape);
        }
        whole =
            Tensor::concat(&if name == "prepend" { [&end, &whole] } else { [&whole, &end] }, axis);
    }
    Ok(call.across(&x, whole.diff(order, axis))?.into())
}
