//! Products of vectors, matrices and tensors.

use anyhow::{Result, bail, ensure};
use breakeven::tensor::{Ufunc, promote};
use breakeven::{Dtype, Op, Tensor};

use super::{elements, views};
use crate::formula::array::Array;
use crate::formula::call::Call;
use crate::formula::signature::{Signature, entry};
use crate::formula::value::Value;

pub const FUNCTIONS: &[Signature] = &[
    entry("dot", "a, b", dot),
    entry("matmul", "a, b", |call| Value::new(call.tensor("a")?.matmul(&call.tensor("b")?))),
    entry("tensordot", "a, b, axes=2", tensordot),
    entry("outer", "a, b", |call| Value::new(call.tensor("a")?.outer(&call.tensor("b")?))),
    entry("add.outer", "a, b", |call| outer(call, Op::Add)),
    entry("subtract.outer", "a, b", |call| outer(call, Op::Sub)),
    entry("multiply.outer", "a, b", |call| outer(call, Op::Mul)),
    entry("minimum.outer", "a, b", |call| outer(call, Op::Min)),
    entry("maximum.outer", "a, b", |call| outer(call, Op::Max)),
    entry("trace", "x, offset=0, axis1=0, axis2=1", |call| {
        Value::new(views::diagonal(call)?.tensor()?.sum(-1))
    }),
];

/// The products of two vectors are taken in 64 bits, and their sum stays so.
fn dot<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (a, b) = (call.tensor("a")?, call.tensor("b")?);
    match (a.ndim(), b.ndim()) {
        (0, _) | (_, 0) => return elements::apply(call, Ufunc::Plain(Op::Mul)),
        (1, 1) => {}
        (_, 1 | 2) => return Value::new(a.matmul(&b)),
        _ => return Value::new(a.tensordot(&b, -1, -2)),
    }
    let dtype = promote(a.dtype()?, b.dtype()?);
    let wide = if dtype.is_float() { Dtype::F64 } else { a.cast(dtype).sum(..).dtype()? };
    let mut product = Array::new(a.cast(wide).dot(&b.cast(wide)))?;
    product.widened = dtype == Dtype::F32;
    Ok(product.into())
}

fn tensordot<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (a, b, axes) = (call.tensor("a")?, call.tensor("b")?, call.value("axes"));
    let (own, its): (Vec<_>, Vec<_>) = if axes.is_single() {
        let count = call.count("axes")?;
        ensure!(
            count <= a.ndim().min(b.ndim()),
            "tensordot: there are no {count} axes to sum over"
        );
        (-(count as i64)..0).zip(0..).unzip()
    } else {
        let integers = |axes: &Value| -> Result<Vec<i64>> {
            axes.one_or_more(call.engine)?.iter().map(|axis| axis.integer(call.engine)).collect()
        };
        let [own, its] = &axes.items(call.engine)?[..] else {
            bail!("the `axes` of `tensordot` are a number or a pair")
        };
        (integers(own)?, integers(its)?)
    };
    Value::new(a.tensordot(&b, &own[..], &its[..]))
}

fn outer<'a>(call: &Call<'_, 'a>, op: Op) -> Result<Value<'a>> {
    let b = call.tensor("b")?;
    let a = (0..b.ndim()).fold(call.tensor("a")?, |a, _| a.expand_dims(-1));
    Value::new(Tensor::apply(Ufunc::Plain(op), &[a.into(), b.into()]))
}
