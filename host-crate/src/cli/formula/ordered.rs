//! Functions that depend on the elements' order or rank, and take passes of their own.

use anyhow::{Context, Result};
use breakeven::volume::{Array, Grid, Order};
use breakeven::{AnyExpr, Combine, Dtype, Element, Engine, Scan, with_dtype};

use super::promotion::sum_of;
use super::value::{Scalar, Value};

/// The running sums, as one axis.
pub fn cumsum(engine: &Engine, operand: &Value) -> Result<Array> {
    fn typed<T: Element>(engine: &Engine, elements: &AnyExpr, grid: Grid) -> Result<Array> {
        let elements = elements.cast(T::DTYPE).typed::<T>()?;
        Ok(Array::filled(grid, |sums: &mut [T]| {
            engine.scan_into(sums, elements, Scan::Inclusive(Combine::Sum))
        })?)
    }
    let (elements, len) = operand.elements()?;
    let grid = Grid::new(&[len], Order::C)?;
    match sum_of(elements.dtype()) {
        Dtype::F32 => typed::<f32>(engine, &elements, grid),
        Dtype::F64 => typed::<f64>(engine, &elements, grid),
        Dtype::U64 => typed::<u64>(engine, &elements, grid),
        _ => typed::<i64>(engine, &elements, grid),
    }
}

pub fn median(engine: &Engine, operand: &Value) -> Result<Scalar> {
    let (elements, _) = operand.elements()?;
    let median = with_dtype!(elements.dtype(), T => engine.median(elements.typed::<T>()?)?);
    Ok(Scalar::statistic(median, elements.dtype()))
}

/// The quantile at `part` out of `whole`.
pub fn quantile(engine: &Engine, operand: &Value, part: &Value, whole: f64) -> Result<Scalar> {
    let part = part.as_f64().filter(|part| (0.0..=whole).contains(part));
    let fraction = part.with_context(|| format!("q must be one number from 0 to {whole}"))? / whole;
    let (elements, _) = operand.elements()?;
    let found =
        with_dtype!(elements.dtype(), T => engine.quantiles(elements.typed::<T>()?, &[fraction])?);
    Ok(Scalar::statistic(found[0], elements.dtype()))
}
