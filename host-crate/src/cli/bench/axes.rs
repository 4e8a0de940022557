//! The cases `softmax` and `heat`: programs on a matrix.

use std::sync::Mutex;

use breakeven::tensor::keepdims;
use breakeven::{Engine, Result, Tensor, s};
use rayon::prelude::*;

use super::array::{Array, Destination};
use super::data;
use super::workload::{Answer, Workload};

/// The greatest divisor of `n` up to `most`.
pub fn side(n: usize, most: usize) -> usize {
    (2..=most.min(n)).rev().find(|&side| n.is_multiple_of(side)).unwrap_or(1)
}

/// The softmax of each row of f32, uniform in [-8, 8).
pub struct Softmax;

fn columns(n: usize) -> usize {
    side(n, 2048)
}

fn softmax((row, weights): (&[f32], &mut [f32])) {
    let (greatest, mut total) = (row.iter().copied().fold(f32::NEG_INFINITY, f32::max), 0.0);
    for (value, weight) in row.iter().zip(&mut *weights) {
        *weight = (value - greatest).exp();
        total += *weight;
    }
    weights.iter_mut().for_each(|weight| *weight /= total);
}

impl Workload<1, 1> for Softmax {
    type Item = f32;
    type Value = ();
    const QUEUED: usize = 1;

    fn inputs(&self, n: usize) -> [Vec<f32>; 1] {
        [data::random(1, n, |bits| (bits >> 8) as f32 / (1 << 20) as f32 - 8.0)]
    }

    fn one_thread(&self, [x]: [&[f32]; 1], [weights]: [&mut [f32]; 1]) {
        x.chunks(columns(x.len())).zip(weights.chunks_mut(columns(x.len()))).for_each(softmax);
    }

    fn rayon(&self, [x]: [&[f32]; 1], [weights]: [&mut [f32]; 1]) {
        x.par_chunks(columns(x.len()))
            .zip(weights.par_chunks_mut(columns(x.len())))
            .for_each(softmax);
    }

    fn breakeven(
        &self,
        engine: &Engine,
        [x]: &[Array<f32>; 1],
        [output]: [Destination<f32>; 1],
    ) -> Result<Answer<()>> {
        let x = x.matrix(columns(x.len()))?;
        let weights = (&x - x.max(keepdims(1))).exp();
        output.store_tensor(engine, &(&weights / weights.sum(keepdims(1)))).map(Answer::Ready)
    }

    /// The baselines add in f32.
    fn is_right(&self, [x]: [&[f32]; 1], [weights]: [&[f32]; 1], (): ()) -> bool {
        x.par_chunks(columns(x.len())).zip(weights.par_chunks(columns(x.len()))).all(
            |(row, weights)| {
                let exact: Vec<_> = row.iter().map(|&value| f64::from(value).exp()).collect();
                let total: f64 = exact.iter().sum();
                exact
                    .iter()
                    .zip(weights)
                    .all(|(exact, &weight)| (f64::from(weight) * total / exact - 1.0).abs() < 2e-5)
            },
        )
    }
}

/// Steps in which each inner f64 of a grid becomes the mean of its four neighbours.
#[derive(Default)]
pub struct Heat {
    /// The baselines' second grid, which they keep from call to call.
    spare: Mutex<Vec<f64>>,
}

const STEPS: usize = 40;

fn width(n: usize) -> usize {
    side(n, n.isqrt())
}

/// Writes row `number` of the grid after `old`.
fn diffuse(old: &[f64], (number, new): (usize, &mut [f64])) {
    let (width, start) = (new.len(), number * new.len());
    let own = &old[start..start + width];
    if number == 0 || start + width == old.len() || width < 3 {
        return new.copy_from_slice(own);
    }
    (new[0], new[width - 1]) = (own[0], own[width - 1]);
    let (above, below) = (&old[start - width + 1..], &old[start + width + 1..]);
    for (((new, above), below), (left, right)) in
        new[1..].iter_mut().zip(above).zip(below).zip(own.iter().zip(&own[2..]))
    {
        *new = 0.25 * (above + below + left + right);
    }
}

impl Heat {
    fn repeat(&self, start: &[f64], end: &mut [f64], step: impl Fn(&[f64], &mut [f64])) {
        let spare = &mut *self.spare.lock().expect("no step panics");
        spare.resize(start.len(), 0.0);
        for pair in 0..STEPS / 2 {
            step(if pair == 0 { start } else { end }, spare);
            step(spare, end);
        }
    }
}

impl Workload<1, 1> for Heat {
    type Item = f64;
    type Value = ();
    const QUEUED: usize = 1;

    fn inputs(&self, n: usize) -> [Vec<f64>; 1] {
        [data::random(1, n, |bits| f64::from(bits) / (1_u64 << 32) as f64)]
    }

    fn one_thread(&self, [start]: [&[f64]; 1], [end]: [&mut [f64]; 1]) {
        let width = width(start.len());
        self.repeat(start, end, |old, new| {
            new.chunks_mut(width).enumerate().for_each(|row| diffuse(old, row))
        });
    }

    fn rayon(&self, [start]: [&[f64]; 1], [end]: [&mut [f64]; 1]) {
        let width = width(start.len());
        self.repeat(start, end, |old, new| {
            new.par_chunks_mut(width).enumerate().for_each(|row| diffuse(old, row))
        });
    }

    fn breakeven(
        &self,
        engine: &Engine,
        [start]: &[Array<f64>; 1],
        [end]: [Destination<f64>; 1],
    ) -> Result<Answer<()>> {
        let mut u: Tensor<'_> = start.matrix(width(start.len()))?;
        engine.scope(|_| {
            for _ in 0..STEPS {
                let sum = u.index(s![..-2, 1..-1])
                    + u.index(s![2.., 1..-1])
                    + u.index(s![1..-1, ..-2])
                    + u.index(s![1..-1, 2..]);
                u.set(s![1..-1, 1..-1], 0.25 * sum);
            }
        });
        end.store_tensor(engine, &u).map(Answer::Ready)
    }

    fn is_right(&self, [start]: [&[f64]; 1], [end]: [&[f64]; 1], (): ()) -> bool {
        let mut expected = vec![0.0; start.len()];
        self.rayon([start], [&mut expected]);
        expected == end
    }
}
