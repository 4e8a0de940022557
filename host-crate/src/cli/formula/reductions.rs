//! Functions from an array to one value. Those of `f32` data are given as `f64`.

use anyhow::{Context, Result, ensure};
use breakeven::tensor::{AnyNumber, promote};
use breakeven::{Dtype, Tensor};

use super::value::{Value, shared_layout};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Sum,
    Mean,
    Variance,
    Deviation,
    Min,
    Max,
    Argmin,
    Argmax,
    Count,
    Any,
    All,
    Dot,
    Median,
}

pub fn reduce<'a>(reduction: Reduction, operands: &[Value<'a>]) -> Result<Value<'a>> {
    use Reduction::*;
    let data = operands[0].tensor();
    let is_f32 = data.dtype()? == Dtype::F32;
    let wide = if is_f32 { data.cast(Dtype::F64) } else { data.clone() };
    if let Min | Max | Argmin | Argmax = reduction {
        ensure!(data.shape()? != [0], "an array with no elements has no least or greatest");
    }
    match reduction {
        Sum => single(wide.sum(..), is_f32),
        Mean => single(wide.mean(..), is_f32),
        Variance => single(wide.var(..), is_f32),
        Deviation => single(wide.std(..), is_f32),
        // Narrow keys take half the passes.
        Median if is_f32 => quantile(&operands[0], Some(AnyNumber::Float(0.5)), 1.0),
        Median => single(data.median(..), false),
        Min => single(data.min(..), false),
        Max => single(data.max(..), false),
        Argmin => single(data.argmin(..), false),
        Argmax => single(data.argmax(..), false),
        Count => single(data.count_nonzero(..), false),
        Any => single(data.any(..), false),
        All => single(data.all(..), false),
        Dot => dot(operands),
    }
}

/// The quantile at `part` out of `whole`.
pub fn quantile<'a>(operand: &Value<'a>, part: Option<AnyNumber>, whole: f64) -> Result<Value<'a>> {
    let part = part.map(AnyNumber::to_f64).filter(|part| (0.0..=whole).contains(part));
    let fraction = part.with_context(|| format!("q must be one number from 0 to {whole}"))? / whole;
    let data = operand.tensor();
    single(data.quantiles(&[fraction], ..).reshape([]), data.dtype()? == Dtype::F32)
}

/// The products are taken in 64 bits, and their sum stays so.
fn dot<'a>(operands: &[Value<'a>]) -> Result<Value<'a>> {
    let is_vector = |x: &Value| x.layout.as_ref().is_some_and(|it| it.grid.shape().len() == 1);
    ensure!(
        operands.iter().all(is_vector),
        "`dot` takes two arrays of one axis; for others, write sum(a * b)"
    );
    shared_layout(operands)?;
    let (left, right) = (operands[0].tensor(), operands[1].tensor());
    let dtype = promote(left.dtype()?, right.dtype()?);
    let wide = if dtype.is_float() { Dtype::F64 } else { left.cast(dtype).sum(..).dtype()? };
    single(left.cast(wide).dot(&right.cast(wide)), dtype == Dtype::F32)
}

fn single(result: Tensor<'_>, widened: bool) -> Result<Value<'_>> {
    Ok(Value { widened, ..Value::single(result.checked()?) })
}
