//! Otsu's method of choosing a threshold.

use kernels::ops::cast;

use super::{AnyNumber, Array};
use crate::{AnyExpr, Bins, Dtype, Element, Engine, Error, Expr, Job, Result, Tensor, with_dtype};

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
    level(engine, values, None)?.ok_or_else(no_finite_value)
}

fn no_finite_value() -> Error {
    Error::Invalid("Otsu's method needs at least one finite value".into())
}

impl Array {
    /// The [`otsu`] level of the values that are not [padding](Self::is_padding), or of all of them
    /// if there are no others. Padding lies so far below air that the cut would fall between the two.
    ///
    /// # Errors
    /// As for [`otsu`].
    pub fn otsu(&self, engine: &Engine) -> Result<AnyNumber> {
        let values = self.values();
        let without = |padding| level(engine, &values, Some(&padding)).transpose();
        self.is_padding().and_then(without).unwrap_or_else(|| otsu(engine, &values))
    }

    /// The same of a [blurred](Self::blurred) image of it, which the engine then remembers.
    ///
    /// # Errors
    /// As for [`otsu`].
    pub fn otsu_of(&self, engine: &Engine, image: &Tensor<'_>) -> Result<AnyNumber> {
        engine.evaluate(&[image])?;
        let padding = self.is_padding().map(Tensor::from);
        let padding =
            padding.map(|padding| &padding & !padding.all(..)).unwrap_or(Tensor::scalar(false));
        let is_counted = image.ravel().is_finite() & !padding;
        let or = |other: f64| is_counted.select(image.ravel(), other);
        let ends = [or(f64::INFINITY).min(..), or(f64::NEG_INFINITY).max(..)]
            .map(|end| end.cast(Dtype::F64));
        engine.evaluate(&ends.each_ref())?;
        let (low, high) = (engine.item::<f64>(&ends[0])?, engine.item(&ends[1])?);
        if low >= high {
            return if low == high { Ok(low.into()) } else { Err(no_finite_value()) };
        }
        let (counts, edges) =
            or(f64::NAN).histogram(Bins::Between { count: BINS_OTHERWISE, low, high });
        let bin = last_bin_of_lower_class(&engine.to_vec(&counts.cast(Dtype::U64))?);
        let edges = engine.to_vec::<f64>(&edges)?;
        let level = edges[bin].midpoint(edges[bin + 1]);
        Ok(if image.dtype()? == Dtype::F32 { (level as f32).into() } else { level.into() })
    }
}

/// `None` if no finite value is left once those that are `skipped` have gone.
fn level<'a>(
    engine: &Engine,
    values: &AnyExpr<'a>,
    skipped: Option<&Expr<'a, bool>>,
) -> Result<Option<AnyNumber>> {
    let range = with_dtype!(values.dtype(), T => finite_range::<T>(engine, values, skipped))?;
    let Some((least, greatest)) = range else { return Ok(None) };
    if least == greatest {
        return Ok(Some(least));
    }
    if let (AnyNumber::Integer(least), AnyNumber::Integer(greatest)) = (least, greatest)
        && greatest - least < MOST_VALUES
    {
        // Counting from the least keeps 64-bit integers exact.
        let offsets = values.cast(Dtype::U16).typed::<u16>()? - least as u16;
        let count = (greatest - least + 1) as usize;
        let bins = Bins::Between { count, low: 0.0, high: count as f64 };
        let histogram = match skipped {
            None => engine.histogram(offsets, bins),
            Some(skipped) => engine.histogram(skipped.select(-1_i32, offsets.cast::<i32>()), bins),
        }?;
        let level = least + last_bin_of_lower_class(&histogram.counts) as i128;
        return Ok(Some(AnyNumber::Integer(level)));
    }
    let bins =
        Bins::Between { count: BINS_OTHERWISE, low: least.to_f64(), high: greatest.to_f64() };
    let histogram = match values.dtype() {
        Dtype::F32 => engine.histogram(unless(skipped, values.typed::<f32>()?, f64::NAN), bins),
        _ => engine
            .histogram(unless(skipped, values.cast(Dtype::F64).typed::<f64>()?, f64::NAN), bins),
    }?;
    let bin = last_bin_of_lower_class(&histogram.counts);
    let level = histogram.edges[bin].midpoint(histogram.edges[bin + 1]);
    Ok(Some(if values.dtype() == Dtype::F32 { (level as f32).into() } else { level.into() }))
}

/// `values`, with the nearest element to `other` in place of those that are `skipped`.
fn unless<'a, T: Element>(
    skipped: Option<&Expr<'a, bool>>,
    values: Expr<'a, T>,
    other: f64,
) -> Expr<'a, T> {
    match skipped {
        Some(skipped) => skipped.select(cast::<f64, T>(other), values),
        None => values,
    }
}

fn finite_range<'a, T: Element>(
    engine: &Engine,
    values: &AnyExpr<'a>,
    skipped: Option<&Expr<'a, bool>>,
) -> Result<Option<(AnyNumber, AnyNumber)>> {
    let values: Expr<T> = values.typed()?;
    let finite_or = |other: f64| {
        let finite = match T::DTYPE.is_float() {
            true => (values.gt(f64::NEG_INFINITY) & values.lt(f64::INFINITY))
                .select(&values, cast::<f64, T>(other)),
            false => values.clone(),
        };
        unless(skipped, finite, other)
    };
    let mut job = Job::new();
    let least = job.reduce(finite_or(f64::INFINITY).min());
    let greatest = job.reduce(finite_or(f64::NEG_INFINITY).max());
    let answers = engine.run(job)?;
    let (least, greatest) = (answers.get(least)?, answers.get(greatest)?);
    Ok((least <= greatest).then(|| (least.into(), greatest.into())))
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
