//! Order statistics.

use kernels::ops::Op;

use super::radix::{MAX_RANKS, Selection};
use crate::engine::{Engine, Site};
use crate::expr::{AnyExpr, IntoExpr, Pass};
use crate::plan::Work;
use crate::{Element, Error, Result, with_dtype};

/// The keys of some ranks, and whether any element is NaN.
struct Selected {
    keys: Vec<u64>,
    has_nan: bool,
}

/// Order statistics. They are exact, and nothing is sorted: a radix select counts one digit in each
/// pass over the data, of which 32-bit elements need three. Data larger than the GPU's memory is
/// streamed.
impl Engine {
    /// The elements that sorting would put at the indices `ranks`. NaNs come last.
    ///
    /// # Errors
    /// A rank is not below the number of elements, or there are more than 2^21 ranks.
    pub fn nth_smallest<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        ranks: &[usize],
    ) -> Result<Vec<T>> {
        let values = values.into_expr().into();
        let keys = self.select_keys(&values, &keys_of(&values)?, ranks)?.keys;
        Ok(keys.into_iter().map(T::from_key).collect())
    }

    /// The quantile at each of `fractions`, interpolated linearly between the two nearest elements
    /// as `numpy.quantile` does by default. If any element is NaN, so is every quantile.
    ///
    /// ```
    /// # use breakeven::{Engine, input};
    /// let quartiles = Engine::new().quantiles(input(&[40, 10, 30, 20]), &[0.25, 0.5, 0.75])?;
    /// assert_eq!(quartiles, [17.5, 25.0, 32.5]);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// There are no elements, a fraction is not between 0 and 1, or there are more than 2^20.
    pub fn quantiles<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        fractions: &[f64],
    ) -> Result<Vec<f64>> {
        self.blend_neighbours(&values.into_expr().into(), fractions, interpolate)
    }

    /// The middle element, or the mean of the middle two; NaN if any element is.
    ///
    /// # Errors
    /// There are no elements.
    pub fn median<'a, T: Element>(&self, values: impl IntoExpr<'a, T>) -> Result<f64> {
        Ok(self.blend_neighbours(&values.into_expr().into(), &[0.5], |below, above, _| {
            below.midpoint(above)
        })?[0])
    }

    /// For each fraction, `blend` of the elements on either side of it, and of its place between them.
    fn blend_neighbours(
        &self,
        values: &AnyExpr<'_>,
        fractions: &[f64],
        blend: fn(f64, f64, f64) -> f64,
    ) -> Result<Vec<f64>> {
        let pass = keys_of(values)?;
        let last = pass
            .len
            .checked_sub(1)
            .ok_or_else(|| Error::Invalid("an empty array has no quantiles or median".into()))?;
        if let Some(fraction) = fractions.iter().find(|fraction| !(0.0..=1.0).contains(*fraction)) {
            return Err(Error::Invalid(format!(
                "a quantile lies between 0 and 1, not at {fraction}"
            )));
        }
        check_count(fractions.len(), MAX_RANKS / 2, "quantiles")?;
        let places = fractions.iter().map(|fraction| fraction * last as f64);
        let neighbours = places.clone().flat_map(|place| [place.floor(), place.ceil()]);
        let ranks: Vec<_> = neighbours.map(|rank| last.min(rank as usize)).collect();

        let Selected { keys, has_nan } = self.select_keys(values, &pass, &ranks)?;
        let element = |key| with_dtype!(values.dtype(), T => kernels::ops::cast(T::from_key(key)));
        let quantile = |(&[below, above], place): (&[u64; 2], f64)| {
            if has_nan { f64::NAN } else { blend(element(below), element(above), place.fract()) }
        };
        Ok(keys.as_chunks().0.iter().zip(places).map(quantile).collect())
    }

    /// `pass` is [`keys_of`] the values.
    fn select_keys(
        &self,
        values: &AnyExpr<'_>,
        pass: &Pass<'_>,
        ranks: &[usize],
    ) -> Result<Selected> {
        check_count(ranks.len(), MAX_RANKS, "ranks")?;
        if let Some(rank) = ranks.iter().find(|&&rank| rank >= pass.len) {
            return Err(Error::Invalid(format!(
                "there is no rank {rank} among {} elements; the least has rank 0",
                pass.len
            )));
        }
        let mut ascending = ranks.to_vec();
        ascending.sort_unstable();
        ascending.dedup();

        let (dtype, key_bits) = (values.dtype(), 8 * values.dtype().size() as u32);
        let each_pass =
            self.counting_work("quantiles", pass, &Selection::first_digits(key_bits), 1);
        let select = |site: Site<'_>, pass: &Pass<'_>| {
            let count = |digits, table: &[u64]| {
                // SAFETY: the pass gives keys, and the selection pairs each binning with its table.
                unsafe { self.count_at(site, pass, &each_pass, digits, table) }?.on_host(self)
            };
            Selection::new(&ascending, key_bits).run(count)
        };
        let (keys, greatest_first_digits) =
            self.place(&repeated(&each_pass, Selection::passes(key_bits)), |site| match site {
                Site::Cpu => self.with_host_arrays(pass, |pass| select(site, pass)),
                Site::Gpu(queue) | Site::Both(queue) => select(
                    Site::Gpu(queue),
                    &self.resident_if_it_fits(pass, each_pass.device_bytes)?,
                ),
            })?;
        let key_of = |rank: &usize| keys[ascending.partition_point(|other| other < rank)];
        Ok(Selected {
            keys: ranks.iter().map(key_of).collect(),
            has_nan: dtype.is_float() && greatest_first_digits > 0,
        })
    }
}

fn keys_of<'a>(values: &AnyExpr<'a>) -> Result<Pass<'a>> {
    Pass::of_values(&[&AnyExpr::apply(Op::MaxKey, std::slice::from_ref(values))?])
}

fn check_count(count: usize, most: usize, things: &str) -> Result<()> {
    if count > most {
        return Err(Error::Invalid(format!(
            "one call finds at most {most} {things}, not {count}: sort the array instead"
        )));
    }
    Ok(())
}

/// The work of several passes over inputs that are moved only once.
fn repeated(pass: &Work, passes: u32) -> Work {
    let again = f64::from(passes - 1) * pass.reads.total();
    Work {
        cpu_cost: f64::from(passes) * pass.cpu_cost,
        gpu_cost: f64::from(passes) * pass.gpu_cost,
        cpu_extra_bytes: again,
        gpu_extra_bytes: again,
        extra_launches: passes * (pass.extra_launches + 2),
        ..pass.clone()
    }
}

/// NumPy's formula, wherever the step between the two is finite.
fn interpolate(below: f64, above: f64, weight: f64) -> f64 {
    match above - below {
        _ if below == above => below,
        step if !step.is_finite() => below * (1.0 - weight) + above * weight,
        step if weight < 0.5 => below + step * weight,
        step => above - step * (1.0 - weight),
    }
}
