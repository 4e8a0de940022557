//! Functions from the elements along some axes to one value.

use anyhow::{Result, ensure};
use breakeven::tensor::{AnyNumber, Axes, Ufunc};
use breakeven::volume::Order;
use breakeven::{Dtype, Op, Tensor};

use super::elements;
use crate::formula::array::Origin;
use crate::formula::call::Call;
use crate::formula::signature::{Signature, entry};
use crate::formula::value::Value;
use crate::output;

const PLAIN: &str = "x, axis=None, *, keepdims=False";
const TYPED: &str = "x, axis=None, dtype=None, *, keepdims=False";
const FOLD: &str = "x, axis=None, dtype=None, *, keepdims=False, initial=None, where=None";
const EXTREME: &str = "x, axis=None, *, keepdims=False, initial=None, where=None";
const TRUTH: &str = "x, axis=None, *, keepdims=False, where=None";
const SPREAD: &str = "x, axis=None, dtype=None, *, ddof|correction=0, keepdims=False";
const OF_FUNCTION: &str = "x, axis=0, dtype=None, *, keepdims=False, initial=None, where=None";

pub const FUNCTIONS: &[Signature] = &[
    entry("sum", FOLD, sum),
    entry("prod", FOLD, prod),
    entry("mean", "x, axis=None, dtype=None, *, keepdims=False, where=None", mean),
    entry("var variance", SPREAD, |call| spread(call, |x, axes, ddof| x.var_ddof(axes, ddof))),
    entry("std", SPREAD, |call| spread(call, |x, axes, ddof| x.std_ddof(axes, ddof))),
    entry("min", "a, b", |call| of_two(call, Op::Min)),
    entry("max", "a, b", |call| of_two(call, Op::Max)),
    entry("min amin", EXTREME, |call| extreme(call, Op::Min)),
    entry("max amax", EXTREME, |call| extreme(call, Op::Max)),
    entry("ptp", PLAIN, |call| reduce(call, |x, axes| x.max(&axes) - x.min(axes))),
    entry("argmin", PLAIN, |call| match call.is_of_all()? {
        true => Value::new(call.array("x")?.tensor().position_of_min()),
        false => reduce(call, |x, axes| x.argmin(axes)),
    }),
    entry("argmax", PLAIN, |call| match call.is_of_all()? {
        true => Value::new(call.array("x")?.tensor().position_of_max()),
        false => reduce(call, |x, axes| x.argmax(axes)),
    }),
    entry("count_nonzero count", PLAIN, |call| reduce(call, |x, axes| x.count_nonzero(axes))),
    entry("any", TRUTH, |call| truth(call, false)),
    entry("all", TRUTH, |call| truth(call, true)),
    entry("average", "x, axis=None, weights=None, *, keepdims=False", average),
    entry("linalg.norm", "x, *, axis=None, keepdims=False", norm),
    entry("nansum", TYPED, |call| reduce(call, |x, axes| x.nansum(axes))),
    entry("nanprod", TYPED, |call| reduce(call, |x, axes| x.nanprod(axes))),
    entry("nanmean", TYPED, |call| reduce(call, |x, axes| x.nanmean(axes))),
    entry("nanvar", SPREAD, |call| spread(call, |x, axes, ddof| x.nanvar(axes, ddof))),
    entry("nanstd", SPREAD, |call| spread(call, |x, axes, ddof| x.nanstd(axes, ddof))),
    entry("nanmin", PLAIN, |call| reduce(call, |x, axes| x.nanmin(axes))),
    entry("nanmax", PLAIN, |call| reduce(call, |x, axes| x.nanmax(axes))),
    entry("nanargmin", PLAIN, |call| of_a_number(call, reduce(call, |x, axes| x.nanargmin(axes))?)),
    entry("nanargmax", PLAIN, |call| of_a_number(call, reduce(call, |x, axes| x.nanargmax(axes))?)),
    entry("add.reduce", OF_FUNCTION, sum),
    entry("multiply.reduce", OF_FUNCTION, prod),
    entry("minimum.reduce", OF_FUNCTION, |call| extreme(call, Op::Min)),
    entry("maximum.reduce", OF_FUNCTION, |call| extreme(call, Op::Max)),
    entry("allclose", "a, b, rtol=1e-5, atol=1e-8, equal_nan=False", |call| {
        Value::new(elements::isclose(call)?.tensor()?.all(..))
    }),
    entry("array_equal", "a, b", array_equal),
];

/// Of all the elements, these are taken in the order of the origin, and are `f64` for `f32` data.
const TOTALS: [&str; 5] = ["sum", "mean", "var", "variance", "std"];

fn reduce<'a>(
    call: &Call<'_, 'a>,
    reduction: impl FnOnce(Tensor<'a>, Axes) -> Tensor<'a>,
) -> Result<Value<'a>> {
    let x = call.array("x")?;
    let data = call.typed(x.tensor())?;
    let is_total =
        TOTALS.contains(&call.callee.name) && call.is_of_all()? && call.get("dtype").is_none();
    let widened = is_total && data.dtype()? == Dtype::F32;
    let data = match x.origin.as_ref().filter(|_| is_total && call.get("where").is_none()) {
        Some(Origin { order: Order::C, .. }) => data.ravel(),
        Some(_) => data.t().ravel(),
        None => data,
    };
    let data = if widened { data.cast(Dtype::F64) } else { data };
    let mut result = call.across(&x, call.typed(reduction(data, call.axes()?))?)?;
    result.widened = widened;
    Ok(result.into())
}

/// What `where=` says, as bools.
fn mask<'a>(call: &Call<'_, 'a>) -> Result<Option<Tensor<'a>>> {
    let mask = |_| {
        Ok(call
            .tensor("where")?
            .cast(Dtype::Bool)
            .broadcast_to(call.array("x")?.shape(call.engine)?))
    };
    call.get("where").map(mask).transpose()
}

/// With `neutral` in place of the elements that a mask leaves out.
fn masked<'a>(x: Tensor<'a>, mask: Option<&Tensor<'a>>, neutral: bool) -> Tensor<'a> {
    mask.map_or_else(|| x.clone(), |mask| mask.select(&x, neutral))
}

fn sum<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let mask = mask(call)?;
    fold(call, Op::Add, |x, axes| masked(x, mask.as_ref(), false).sum(axes))
}

fn prod<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let mask = mask(call)?;
    fold(call, Op::Mul, |x, axes| masked(x, mask.as_ref(), true).prod(axes))
}

/// A reduction that `initial=` joins by `op`.
fn fold<'a>(
    call: &Call<'_, 'a>,
    op: Op,
    reduction: impl FnOnce(Tensor<'a>, Axes) -> Tensor<'a>,
) -> Result<Value<'a>> {
    let initial = call.get("initial").map(Value::operand).transpose()?;
    reduce(call, |x, axes| match (reduction(x, axes), initial) {
        (result, Some(initial)) if let Ok(dtype) = result.dtype() => {
            let initial = Tensor::apply(Ufunc::Cast(dtype), &[initial]);
            Tensor::apply(Ufunc::Plain(op), &[result.into(), initial.into()])
        }
        (result, _) => result,
    })
}

fn mean<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let Some(mask) = mask(call)? else { return reduce(call, |x, axes| x.mean(axes)) };
    reduce(call, |x, axes| {
        let dtype = x.dtype().ok().filter(|dtype| dtype.is_float()).unwrap_or(Dtype::F64);
        (mask.select(x.cast(Dtype::F64), 0).sum(&axes) / mask.count_nonzero(axes)).cast(dtype)
    })
}

fn spread<'a>(
    call: &Call<'_, 'a>,
    reduction: fn(Tensor<'a>, Axes, f64) -> Tensor<'a>,
) -> Result<Value<'a>> {
    let ddof = call.real("ddof")?;
    reduce(call, |x, axes| reduction(x, axes, ddof))
}

fn truth<'a>(call: &Call<'_, 'a>, of_all: bool) -> Result<Value<'a>> {
    let mask = mask(call)?;
    reduce(call, |x, axes| {
        let x = masked(x, mask.as_ref(), of_all);
        if of_all { x.all(axes) } else { x.any(axes) }
    })
}

fn extreme<'a>(call: &Call<'_, 'a>, op: Op) -> Result<Value<'a>> {
    let find = |x: Tensor<'a>, axes: Axes| if op == Op::Min { x.min(axes) } else { x.max(axes) };
    let Some(initial) = call.get("initial") else {
        let is_empty = call.array("x")?.tensor().shape() == Ok(&[0]);
        ensure!(!is_empty, "an array with no elements has no least or greatest");
        ensure!(
            call.get("where").is_none(),
            "`where=` needs `initial=`, for where it leaves nothing"
        );
        return reduce(call, find);
    };
    let (mask, data) = (mask(call)?, call.typed(call.array("x")?.tensor())?);
    let (dtype, is_empty) = (data.dtype()?, call.engine.shape(&data)?.contains(&0));
    let initial = Tensor::apply(Ufunc::Cast(dtype), &[initial.operand()?]);
    fold(call, op, |x, axes| match mask {
        _ if is_empty => x.any(axes).select(&initial, &initial),
        Some(mask) => find(mask.select(x, &initial), axes),
        None => find(x, axes),
    })
}

/// `max(a, b)` compares each element, even with a number that NumPy would take for an axis.
fn of_two<'a>(call: &Call<'_, 'a>, op: Op) -> Result<Value<'a>> {
    let (name, ndim) = (call.callee.name, call.value("a").array().map_or(0, |a| a.ndim() as i128));
    match call.value("b") {
        Value::None => return call.as_call_of(&format!("a{name}")),
        Value::Sequence(axes) if !axes.is_list => return call.as_call_of(&format!("a{name}")),
        Value::Number(AnyNumber::Integer(axis))
            if if call.callee.is_bare {
                ndim > 1 && (-ndim..ndim).contains(&axis)
            } else {
                ndim > 0
            } =>
        {
            output::warning(format_args!(
                "`{name}` compares each element with {axis} here, where NumPy takes an axis; write \
                 {name}(x, axis={axis}) for the axis, or {name}imum(x, {axis}) to compare"
            ));
        }
        _ => {}
    }
    elements::apply(call, Ufunc::Plain(op))
}

/// The library gives -1 where there is no number, and NumPy refuses.
fn of_a_number<'a>(call: &Call<'_, 'a>, places: Value<'a>) -> Result<Value<'a>> {
    let tensor = places.tensor()?;
    call.engine.evaluate(&[&tensor])?;
    ensure!(call.engine.item::<bool>(&tensor.ge(0).all(..))?, "there are only NaNs to choose from");
    Ok(places)
}

fn average<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    if call.get("weights").is_none() {
        return mean(call);
    }
    let (shape, mut weights) = (call.array("x")?.shape(call.engine)?, call.tensor("weights")?);
    let own = call.engine.shape(&weights)?;
    if own != shape {
        let axes =
            call.get("axis").map_or(Ok(Vec::new()), |_| call.axes_among("axis", shape.len()))?;
        ensure!(
            matches!(axes[..], [axis] if own == [shape[axis]]),
            "average of {shape:?}: weights of {own:?} fit neither that nor `axis=`"
        );
        weights = (axes[0] + 1..shape.len())
            .fold(weights, |it, _| it.expand_dims(-1))
            .broadcast_to(shape);
    }
    let dtype = ((call.tensor("x")? * 1.0) * &weights).dtype()?;
    let weights = weights.cast(Dtype::F64);
    reduce(call, |x, axes| ((x * &weights).sum(&axes) / weights.sum(axes)).cast(dtype))
}

fn norm<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let dtype = (call.tensor("x")? * 1.0).dtype()?;
    reduce(call, |x, axes| x.cast(Dtype::F64).square().sum(axes).sqrt().cast(dtype))
}

fn array_equal<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (a, b) = (call.tensor("a")?, call.tensor("b")?);
    let are_alike = call.engine.shape(&a)? == call.engine.shape(&b)?;
    Value::new(if are_alike { a.eq(b).all(..) } else { Tensor::scalar(false) })
}
