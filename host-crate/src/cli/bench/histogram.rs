//! The case `histogram`.

use std::f32::consts::TAU;

use breakeven::{Bins, Engine, Result};
use rayon::prelude::*;

use super::array::{Array, Destination};
use super::data::{self, BLOCK};
use super::workload::{Answer, Workload};

const BINS: usize = 256;
/// How near to an edge, relatively, a value may fall on either side: the rounding of f32.
const BLUR: f64 = 2.0 * f32::EPSILON as f64;

/// Angles into 256 even bins.
pub struct Histogram;

fn plain_bin(angle: f32) -> usize {
    (angle * (BINS as f32 / TAU)) as usize
}

fn count(angles: &[f32], bin: impl Fn(f32) -> usize) -> [u64; BINS] {
    let mut counts = [0; BINS];
    angles.iter().for_each(|&angle| counts[bin(angle).min(BINS - 1)] += 1);
    counts
}

fn count_in_parallel(angles: &[f32], bin: impl Fn(f32) -> usize + Sync) -> [u64; BINS] {
    let add = |a: [u64; BINS], b: [u64; BINS]| std::array::from_fn(|bin| a[bin] + b[bin]);
    angles.par_chunks(BLOCK).map(|block| count(block, &bin)).reduce(|| [0; BINS], add)
}

impl Workload<1, 0> for Histogram {
    type Item = f32;
    type Value = Vec<u64>;

    fn inputs(&self, n: usize) -> [Vec<f32>; 1] {
        [data::angles(1, n)]
    }

    fn one_thread(&self, [angles]: [&[f32]; 1], []: [&mut [f32]; 0]) -> Vec<u64> {
        count(angles, plain_bin).into()
    }

    fn rayon(&self, [angles]: [&[f32]; 1], []: [&mut [f32]; 0]) -> Vec<u64> {
        count_in_parallel(angles, plain_bin).into()
    }

    fn breakeven(
        &self,
        engine: &Engine,
        [angles]: &[Array<f32>; 1],
        []: [Destination<f32>; 0],
    ) -> Result<Answer<Vec<u64>>> {
        let bins = Bins::Between { count: BINS, low: 0.0, high: TAU.into() };
        if !matches!(angles, Array::Device(_)) {
            return Ok(Answer::Ready(engine.histogram(angles.input(), bins)?.counts));
        }
        let (counts, engine) =
            (engine.histogram_on_device(angles.input(), bins)?.counts, engine.clone());
        Ok(Answer::queued(move || engine.download(&counts)))
    }

    fn is_right(&self, [angles]: [&[f32]; 1], []: [&[f32]; 0], counts: Vec<u64>) -> bool {
        let [fewest, most] = [1.0 + BLUR, 1.0 - BLUR].map(|nudge| {
            let scale = nudge * BINS as f64 / f64::from(TAU);
            count_in_parallel(angles, |angle| (f64::from(angle) * scale) as usize)
        });
        let is_right_below = |edge: usize| {
            let [fewest, counted, most] =
                [&fewest[..], &counts, &most].map(|bins| bins[..edge].iter().sum::<u64>());
            (fewest..=most).contains(&counted)
        };
        counts.len() == BINS && (1..=BINS).all(is_right_below)
    }
}
