//! Running totals, sorts and order statistics.

use anyhow::{Result, ensure};
use breakeven::tensor::Axes;
use breakeven::{Order, Tensor};

use crate::formula::array::Array;
use crate::formula::call::Call;
use crate::formula::signature::{Signature, entry};
use crate::formula::value::Value;

const RUNNING: &str = "x, axis=None, dtype=None";
const OF_FUNCTION: &str = "x, axis=0, dtype=None";
const SORT: &str = "x, axis=-1, kind=None, *, stable=None, descending=False";
const QUANTILE: &str = "x, q, axis=None, *, method='linear', keepdims=False";

pub const FUNCTIONS: &[Signature] = &[
    entry("cumsum cumulative_sum", RUNNING, |call| scan(call, |x, axis| x.cumsum(axis))),
    entry("cumprod cumulative_prod", RUNNING, |call| scan(call, |x, axis| x.cumprod(axis))),
    entry("nancumsum", RUNNING, |call| {
        scan(call, |x, axis| x.is_nan().select(false, &x).cumsum(axis))
    }),
    entry("nancumprod", RUNNING, |call| {
        scan(call, |x, axis| x.is_nan().select(true, &x).cumprod(axis))
    }),
    entry("add.accumulate", OF_FUNCTION, |call| scan(call, |x, axis| x.cumsum(axis))),
    entry("multiply.accumulate", OF_FUNCTION, |call| scan(call, |x, axis| x.cumprod(axis))),
    entry("minimum.accumulate", OF_FUNCTION, |call| scan(call, |x, axis| x.cummin(axis))),
    entry("maximum.accumulate", OF_FUNCTION, |call| scan(call, |x, axis| x.cummax(axis))),
    entry("sort", SORT, sort),
    entry("argsort", SORT, argsort),
    entry("top_k", "x, k, *, axis=-1, mode='largest'", top_k),
    entry("median", "x, axis=None, *, keepdims=False", median),
    entry("quantile", QUANTILE, |call| quantile(call, 1.0)),
    entry("percentile", QUANTILE, |call| quantile(call, 100.0)),
];

fn scan<'a>(call: &Call<'_, 'a>, scan: fn(Tensor<'a>, Axes) -> Tensor<'a>) -> Result<Value<'a>> {
    let x = call.array("x")?;
    let totals = call.typed(scan(call.typed(x.tensor())?, call.axes()?))?;
    if call.get("axis").is_some() {
        return Ok(x.like(totals)?.into());
    }
    let mut flat = Array::new(totals)?;
    flat.origin = x.origin.map(|_| call.origin());
    Ok(flat.into())
}

/// Every sort is stable, whatever kind is asked for.
fn order(call: &Call) -> Result<Order> {
    call.choice("kind", &["stable", "quicksort", "mergesort", "heapsort"])?;
    Ok(if call.flag("descending")? { Order::Descending } else { Order::Ascending })
}

/// As a method it sorts in place.
fn sort<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let x = call.array("x")?;
    let sorted = x.narrowed().sort_in(order(call)?, call.axes()?);
    if !call.callee.is_method {
        return Ok(call.across(&x, sorted)?.into());
    }
    call.integer("axis")?;
    x.update(|tensor| *tensor = sorted).map(|()| x.into())
}

fn argsort<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let x = call.array("x")?;
    Ok(call.across(&x, x.tensor().argsort_in(order(call)?, call.axes()?))?.into())
}

fn top_k<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (x, data, k, axis) = (call.array("x")?, call.tensor("x")?, call.count("k")?, call.axes()?);
    let (values, indices) = match call.choice("mode", &["largest", "smallest"])? {
        0 => data.top_k(k, axis),
        _ => data.bottom_k(k, axis),
    };
    Value::sequence(vec![call.across(&x, values)?.into(), call.across(&x, indices)?.into()], false)
}

fn median<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let x = call.array("x")?;
    Ok(call.across(&x, x.narrowed().median(call.axes()?))?.into())
}

/// `whole` is 1 for a quantile and 100 for a percentile.
fn quantile<'a>(call: &Call<'_, 'a>, whole: f64) -> Result<Value<'a>> {
    call.choice("method", &["linear"])?;
    let (x, q, parts) = (call.array("x")?, call.value("q"), call.read("q", Value::reals)?);
    ensure!(parts.iter().all(|part| (0.0..=whole).contains(part)), "q must be from 0 to {whole}");
    let fractions: Vec<_> = parts.iter().map(|part| part / whole).collect();
    if q.is_single() {
        return Ok(call.across(&x, x.narrowed().quantile(fractions[0], call.axes()?))?.into());
    }
    let found = x.narrowed().quantiles(&fractions, call.axes()?).checked()?;
    let shape = [&q.array()?.shape(call.engine)?, &found.shape()?[1..]].concat();
    Value::new(found.reshape(shape))
}
