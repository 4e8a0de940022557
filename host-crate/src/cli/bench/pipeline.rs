//! The case `pipeline`: a program of four steps.

use std::f32::consts::FRAC_PI_2;

use breakeven::{Combine, Engine, Order, Result, Scan, Tensor, input};
use rayon::prelude::*;

use super::array::{Array, Destination};
use super::data::{self, BLOCK};
use super::workload::{Answer, Workload};

/// Keeps the f32 above π/2, sorts them, and gives the mean of their running sum.
///
/// The running sums are added in `f64` and rounded to `f32`, by the baselines too.
pub struct Pipeline;

fn is_kept(value: &f32) -> bool {
    *value > FRAC_PI_2
}

/// Replaces each value by the sum of `before` and all up to it.
fn running_sum(mut before: f64, values: &mut [f32]) {
    for value in values {
        before += f64::from(*value);
        *value = before as f32;
    }
}

fn sum(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}

impl Workload<1, 0> for Pipeline {
    type Item = f32;
    type Value = f32;

    fn inputs(&self, n: usize) -> [Vec<f32>; 1] {
        [data::angles(1, n)]
    }

    fn one_thread(&self, [values]: [&[f32]; 1], []: [&mut [f32]; 0]) -> f32 {
        let mut kept: Vec<_> = values.iter().copied().filter(is_kept).collect();
        // Positive floats are in the order of their bits.
        kept.sort_unstable_by_key(|value| value.to_bits());
        running_sum(0.0, &mut kept);
        (sum(&kept) / kept.len() as f64) as f32
    }

    fn rayon(&self, [values]: [&[f32]; 1], []: [&mut [f32]; 0]) -> f32 {
        let mut kept: Vec<_> = values.par_iter().copied().filter(is_kept).collect();
        kept.par_sort_unstable_by_key(|value| value.to_bits());
        let totals: Vec<_> = kept.par_chunks(BLOCK).map(sum).collect();
        let befores =
            totals.iter().scan(0.0, |sum, total| Some(std::mem::replace(sum, *sum + total)));
        let blocks = kept.par_chunks_mut(BLOCK).zip(befores.collect::<Vec<_>>());
        blocks.for_each(|(block, before)| running_sum(before, block));
        (kept.par_chunks(BLOCK).map(sum).sum::<f64>() / kept.len() as f64) as f32
    }

    /// Data that has been uploaded by hand is kept on the device by hand, a call for each step.
    fn breakeven(
        &self,
        engine: &Engine,
        [values]: &[Array<f32>; 1],
        []: [Destination<f32>; 0],
    ) -> Result<Answer<f32>> {
        let x = values.input();
        Ok(Answer::Ready(if let Array::Device(_) = values {
            let kept = engine.filter_on_device(&x, x.gt(FRAC_PI_2))?;
            let sorted = engine.sort_on_device(input(&kept), Order::Ascending)?;
            let sums = engine.scan_on_device(input(&sorted), Scan::Inclusive(Combine::Sum))?;
            engine.mean(input(&sums))? as f32
        } else {
            let x = Tensor::from(x);
            engine.item(&x.filter(x.gt(FRAC_PI_2)).sort(0).cumsum(0).mean(0))?
        }))
    }

    /// The orders of the additions differ, so the last bit may. With nothing kept, the mean is NaN.
    fn is_right(&self, inputs: [&[f32]; 1], []: [&[f32]; 0], mean: f32) -> bool {
        mean.to_bits().abs_diff(self.rayon(inputs, []).to_bits()) <= 1
            || mean.is_nan() && !inputs[0].iter().any(is_kept)
    }
}
