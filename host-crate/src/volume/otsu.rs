//! Otsu's method of choosing a threshold.

use kernels::ops::cast;

use super::AnyNumber;
use crate::{AnyExpr, Bins, Dtype, Element, Engine, Error, Expr, Job, Result, with_dtype};

/// Integers get a bin each if they span no more values than 16 bits do.
const MOST_VALUES: i128 = 1 << 16;
const BINS_OTHERWISE: usize = 256;

/// The level that best parts `values` into those above it and the rest, as scikit-image finds it.
///
/// Integers that span at most 65,536 values get a bin each. Other values fall into 256 bins, and
/// the level is the middle of one. NaNs and infinities are skipped. If all the values are the same,
/// that is the level.
///
/// # Errors
/// If there are no finite values, or the engine fails.
pub fn otsu(engine: &Engine, values: &AnyExpr<'_>) -> Result<AnyNumber> {
    let (least, greatest) = with_dtype!(values.dtype(), T => finite_range::<T>(engine, values))?;
    if least == greatest {
        return Ok(least);
    }
    if let (AnyNumber::Integer(least), AnyNumber::Integer(greatest)) = (least, greatest)
        && greatest - least < MOST_VALUES
    {
        // Counting from the least keeps 64-bit integers exact.
        let offsets = values.cast(Dtype::U16).typed::<u16>()? - least as u16;
        let count = (greatest - least + 1) as usize;
        let histogram =
            engine.histogram(offsets, Bins::Between { count, low: 0.0, high: count as f64 })?;
        return Ok(AnyNumber::Integer(least + last_bin_of_lower_class(&histogram.counts) as i128));
    }
    let bins =
        Bins::Between { count: BINS_OTHERWISE, low: least.to_f64(), high: greatest.to_f64() };
    let histogram = match values.dtype() {
        Dtype::F32 => engine.histogram(values.typed::<f32>()?, bins),
        _ => engine.histogram(values.cast(Dtype::F64).typed::<f64>()?, bins),
    }?;
    let bin = last_bin_of_lower_class(&histogram.counts);
    let level = histogram.edges[bin].midpoint(histogram.edges[bin + 1]);
    Ok(if values.dtype() == Dtype::F32 { (level as f32).into() } else { level.into() })
}

fn finite_range<T: Element>(
    engine: &Engine,
    values: &AnyExpr<'_>,
) -> Result<(AnyNumber, AnyNumber)> {
    let values: Expr<T> = values.typed()?;
    let finite_or = |other: f64| match T::DTYPE.is_float() {
        true => (values.gt(f64::NEG_INFINITY) & values.lt(f64::INFINITY))
            .select(&values, cast::<f64, T>(other)),
        false => values.clone(),
    };
    let mut job = Job::new();
    let least = job.reduce(finite_or(f64::INFINITY).min());
    let greatest = job.reduce(finite_or(f64::NEG_INFINITY).max());
    let answers = engine.run(job)?;
    match (answers.get(least)?, answers.get(greatest)?) {
        (least, greatest) if least <= greatest => Ok((least.into(), greatest.into())),
        _ => Err(Error::Invalid("Otsu's method needs at least one finite value".into())),
    }
}

/// The first cut that leaves the greatest variance between the two classes. Evenly spaced bins can
/// stand for their values by their indices.
fn last_bin_of_lower_class(counts: &[u64]) -> usize {
    let add = |(weight, moment): (u128, u128), (bin, &count): (usize, &u64)| {
        (weight + u128::from(count), moment + bin as u128 * u128::from(count))
    };
    let all = counts.iter().enumerate().fold((0, 0), add);
    let (mut lower, mut best) = ((0, 0), (0, 0.0));
    for (bin, count) in counts.iter().enumerate() {
        lower = add(lower, (bin, count));
        let upper = (all.0 - lower.0, all.1 - lower.1);
        let mean = |(weight, moment): (u128, u128)| moment as f64 / weight as f64;
        // An empty class gives NaN, which is never the greatest.
        let variance = lower.0 as f64 * upper.0 as f64 * (mean(lower) - mean(upper)).powi(2);
        if variance > best.1 {
            best = (bin, variance);
        }
    }
    best.0
}
