//! The cases `histogram` and `histogram-u8`.

use std::f32::consts::TAU;

use breakeven::{Bins, Element, Engine, Result};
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

fn count<T: Element>(values: &[T], bin: impl Fn(T) -> usize) -> [u64; BINS] {
    let mut counts = [0; BINS];
    values.iter().for_each(|&value| counts[bin(value).min(BINS - 1)] += 1);
    counts
}

fn count_in_parallel<T: Element>(values: &[T], bin: impl Fn(T) -> usize + Sync) -> [u64; BINS] {
    let add = |a: [u64; BINS], b: [u64; BINS]| std::array::from_fn(|bin| a[bin] + b[bin]);
    values.par_chunks(BLOCK).map(|block| count(block, &bin)).reduce(|| [0; BINS], add)
}

/// The counts in even bins from 0 to `high`. Those of data on the device stay there.
fn count_on<T: Element>(engine: &Engine, values: &Array<T>, high: f64) -> Result<Answer<Vec<u64>>> {
    let bins = Bins::Between { count: BINS, low: 0.0, high };
    if !matches!(values, Array::Device(_)) {
        return Ok(Answer::Ready(engine.histogram(values.input(), bins)?.counts));
    }
    let (counts, engine) =
        (engine.histogram_on_device(values.input(), bins)?.counts, engine.clone());
    Ok(Answer::queued(move || engine.download(&counts)))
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
        count_on(engine, angles, TAU.into())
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

/// Random bytes, with a bin for each value.
pub struct ByteHistogram;

impl Workload<1, 0> for ByteHistogram {
    type Item = u8;
    type Value = Vec<u64>;

    fn inputs(&self, n: usize) -> [Vec<u8>; 1] {
        [data::unsigned(1, n)]
    }

    fn one_thread(&self, [bytes]: [&[u8]; 1], []: [&mut [u8]; 0]) -> Vec<u64> {
        count(bytes, usize::from).into()
    }

    fn rayon(&self, [bytes]: [&[u8]; 1], []: [&mut [u8]; 0]) -> Vec<u64> {
        count_in_parallel(bytes, usize::from).into()
    }

    fn breakeven(
        &self,
        engine: &Engine,
        [bytes]: &[Array<u8>; 1],
        []: [Destination<u8>; 0],
    ) -> Result<Answer<Vec<u64>>> {
        count_on(engine, bytes, BINS as f64)
    }

    fn is_right(&self, bytes: [&[u8]; 1], []: [&[u8]; 0], counts: Vec<u64>) -> bool {
        counts == self.rayon(bytes, [])
    }
}
