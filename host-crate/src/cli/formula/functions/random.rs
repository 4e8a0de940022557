//! Random numbers, from a seed or from a generator that gives each draw another.

use std::cell::Cell;

use anyhow::{Result, ensure};
use breakeven::tensor::{AnyNumber, Ufunc};
use breakeven::{Dtype, Op, Tensor};

use super::creating::generated;
use crate::formula::call::Call;
use crate::formula::elementwise::{map, operate};
use crate::formula::signature::{Signature, entry};
use crate::formula::value::Value;

/// Between the seeds of a generator's draws: 2^64 over the golden ratio, so that they meet no small seed.
const SEED_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

pub const FUNCTIONS: &[Signature] = &[
    entry("random.default_rng default_rng", "seed", |call| {
        Ok(Value::Generator(Cell::new(seed(call)?).into()))
    }),
    entry("random", "seed, size|n, dtype=None", uniform),
    entry("standard_normal", "seed, size|n, dtype=None", normal),
    entry("normal", "seed, n, dtype=None", |call| {
        ensure!(
            !matches!(call.value("seed"), Value::Generator(_)),
            "write normal(loc, scale, size)"
        );
        normal(call)
    }),
    entry("normal", "seed, loc=0, scale=1, size", |call| {
        scaled(call, normal(call)?, call.value("scale"), "loc")
    }),
    entry("uniform", "seed, low=0, high=1, size", |call| {
        let width =
            map(call.engine, Ufunc::Plain(Op::Sub), vec![call.value("high"), call.value("low")])?;
        scaled(call, uniform(call)?, width, "low")
    }),
    entry("integers", "seed, low, high=None, size|n, dtype=None, endpoint=False", integers),
];

fn seed(call: &Call) -> Result<u64> {
    match call.value("seed") {
        Value::Generator(next) => Ok(next.replace(next.get().wrapping_add(SEED_STEP))),
        _ => Ok(call.count("seed")? as u64),
    }
}

fn uniform<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (seed, dtype) = (seed(call)?, call.dtype()?.unwrap_or(Dtype::F64));
    generated(call, "size", |shape| Tensor::random(seed, shape, dtype))
}

fn normal<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (seed, dtype) = (seed(call)?, call.dtype()?.unwrap_or(Dtype::F64));
    let size = if call.get("n").is_some() { "n" } else { "size" };
    generated(call, size, |shape| Tensor::normal(seed, shape, dtype))
}

fn scaled<'a>(
    call: &Call<'_, 'a>,
    drawn: Value<'a>,
    scale: Value<'a>,
    start: &str,
) -> Result<Value<'a>> {
    operate(
        call.engine,
        "+",
        vec![operate(call.engine, "*", vec![drawn, scale])?, call.value(start)],
    )
}

fn integers<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let whole = |name| {
        call.read(name, |value, engine| match value.number(engine)? {
            Some(AnyNumber::Integer(whole)) => Ok(whole),
            _ => Err(value.unfit("a whole number")),
        })
    };
    let (low, high) = if call.get("high").is_some() {
        (whole("low")?, whole("high")?)
    } else {
        (0, whole("low")?)
    };
    let last = high.saturating_sub((!call.flag("endpoint")?).into());
    let (seed, dtype) = (seed(call)?, call.dtype()?.unwrap_or(Dtype::I64));
    generated(call, "size", |shape| Tensor::integers(seed, low..=last, shape, dtype))
}
