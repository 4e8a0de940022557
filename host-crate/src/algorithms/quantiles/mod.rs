//! Order statistics, by a radix select: nothing is sorted.

mod radix;

use kernels::histogram::{Binning, Digits};
use smallvec::smallvec;

use self::radix::{MAX_RANKS, RadixSelect};
use super::histogram::{self, cost_of_counting};
use super::{Access, Algorithm, Context, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::memory::{Amount, Extent, host};
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Element, Error, Result, with_dtype};

/// Which order statistics to find.
#[derive(Clone, Debug)]
pub enum Wanted {
    /// The elements that sorting would put at these indices.
    Ranks(Vec<usize>),
    /// The quantile at each of these fractions, as `f64`, interpolated as NumPy does by default.
    Fractions(Vec<f64>),
    /// The middle element or the mean of the middle two, as `f64`.
    Median,
}

/// Finds order statistics of elements of type `dtype`. Its value is their `Op::MaxKey`.
pub struct Quantiles {
    pub dtype: Dtype,
    pub wanted: Wanted,
}

impl Quantiles {
    fn key_bits(&self) -> u32 {
        8 * self.dtype.size() as u32
    }

    pub fn fractions(&self) -> Option<&[f64]> {
        match &self.wanted {
            Wanted::Ranks(_) => None,
            Wanted::Fractions(fractions) => Some(fractions),
            Wanted::Median => Some(&[0.5]),
        }
    }

    /// Refuses what `len` elements do not have.
    pub fn check(&self, len: usize) -> Result<()> {
        let invalid = |text| Err(Error::Invalid(text));
        if let Wanted::Ranks(ranks) = &self.wanted {
            check_count(ranks.len(), MAX_RANKS, "ranks")?;
            let refuse = |rank| {
                invalid(format!(
                    "there is no rank {rank} among {len} elements; the least has rank 0"
                ))
            };
            return ranks.iter().find(|&&rank| rank >= len).map_or(Ok(()), refuse);
        }
        let fractions = self.fractions().unwrap_or_default();
        if len == 0 {
            return invalid("an empty array has no quantiles or median".into());
        }
        if let Some(fraction) = fractions.iter().find(|fraction| !(0.0..=1.0).contains(*fraction)) {
            return invalid(format!("a quantile lies between 0 and 1, not at {fraction}"));
        }
        check_count(fractions.len(), MAX_RANKS / 2, "quantiles")
    }

    /// Appends the results, from the counts that `count` makes with a binning and its table.
    fn run(
        &self,
        cx: &dyn Context,
        len: usize,
        count: impl FnMut(Digits, &[u64]) -> Result<Vec<u64>>,
    ) -> Result<()> {
        let last = len.saturating_sub(1);
        let places = self.fractions().unwrap_or_default().iter().map(|part| part * last as f64);
        let neighbours = places.clone().flat_map(|place| [place.floor(), place.ceil()]);
        let ranks = match &self.wanted {
            Wanted::Ranks(ranks) => ranks.clone(),
            _ => neighbours.map(|rank| last.min(rank as usize)).collect(),
        };
        let mut ascending = ranks.clone();
        ascending.sort_unstable();
        ascending.dedup();
        let (keys, nans) = RadixSelect::new(&ascending, self.key_bits()).run(count)?;
        let key_of = |rank: &usize| keys[ascending.partition_point(|other| other < rank)];
        let keys: Vec<u64> = ranks.iter().map(key_of).collect();

        if let Wanted::Ranks(_) = self.wanted {
            return with_dtype!(self.dtype, T => {
                cx.append(0, &keys.into_iter().map(T::from_key).collect::<Vec<_>>())
            });
        }
        let element = |key| with_dtype!(self.dtype, T => kernels::ops::cast(T::from_key(key)));
        let quantile = |(&[below, above], place): (&[u64; 2], f64)| match self.wanted {
            _ if self.dtype.is_float() && nans > 0 => f64::NAN,
            Wanted::Median => f64::midpoint(element(below), element(above)),
            _ => interpolate(element(below), element(above), place.fract()),
        };
        cx.append(0, &keys.as_chunks().0.iter().zip(places).map(quantile).collect::<Vec<_>>())
    }
}

impl Algorithm for Quantiles {
    fn name(&self) -> &'static str {
        "quantiles"
    }

    fn access(&self) -> Access {
        Access::Repeated
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        inputs.expect(&[Dtype::U64])?;
        self.check(inputs.len)?;
        let (dtype, len) = match &self.wanted {
            Wanted::Ranks(ranks) => (self.dtype, ranks.len()),
            _ => (Dtype::F64, self.fractions().unwrap_or_default().len()),
        };
        Ok(smallvec![(dtype, Extent::Appended(Amount::Exactly(len)))])
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let bins = RadixSelect::first_digits(self.key_bits()).bins() as usize;
        let (each, passes) = (cost_of_counting(bins, 1), RadixSelect::passes(self.key_bits()));
        Cost {
            sweeps: passes - 1,
            launches: passes * (each.launches + 2),
            scratch_bytes: bins * size_of::<u64>(),
            ..each
        }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        // The first pass has few bins. Each later one has as many again for every distinct prefix.
        let bins = RadixSelect::first_digits(self.key_bits()).bins() as usize;
        let ranks = match &self.wanted {
            Wanted::Ranks(ranks) => ranks.len(),
            _ => 2 * self.fractions().unwrap_or_default().len(),
        };
        let mut kernels: Kernels =
            [bins, bins * ranks].map(histogram::gpu::kernel::<Digits>).into();
        kernels.dedup();
        kernels
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, Operands { pass, .. }: &Operands<'_>) -> Result<()> {
        self.run(cx, pass.len, |digits, table| {
            let mut counts = host::zeros(digits.bins() as usize)?;
            // SAFETY: the select pairs each binning with its table.
            unsafe { histogram::cpu::count(cx, pass, digits, table, &mut counts) }.map(|()| counts)
        })
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, Operands { pass, .. }: &Operands<'_>) -> Result<()> {
        self.run(cx, pass.len, |digits, table| {
            let counts = cx.queue().zeros(digits.bins() as usize)?;
            // SAFETY: the pass gives keys, and the select pairs each binning with its table.
            unsafe { histogram::gpu::count(cx, &pass.program, digits, table, &counts) }?;
            cx.queue().download_array(&counts)
        })
    }
}

fn check_count(count: usize, most: usize, things: &str) -> Result<()> {
    if count > most {
        return Err(Error::Invalid(format!(
            "one call finds at most {most} {things}, not {count}: sort the array instead"
        )));
    }
    Ok(())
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
