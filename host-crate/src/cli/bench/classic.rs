//! The element-wise cases and the reductions.

use std::cell::OnceCell;

use breakeven::{Engine, Job, Result};
use rayon::prelude::*;

use super::array::{Array, Destination};
use super::data::{self, BLOCK, angles};
use super::workload::{Answer, Workload};

/// `c = 2a + b`.
pub struct Saxpy;
/// `c = a + b`.
pub struct Add;

/// Implements a case whose `$formula` reads the same on numbers and on expressions.
macro_rules! binary_case {
    ($case:ty, |$a:ident, $b:ident| $formula:expr) => {
        impl Workload<2, 1> for $case {
            type Item = f32;
            type Value = ();

            fn inputs(&self, n: usize) -> [Vec<f32>; 2] {
                [1, 2].map(|seed| angles(seed, n))
            }

            fn one_thread(&self, [a, b]: [&[f32]; 2], [c]: [&mut [f32]; 1]) {
                c.iter_mut().zip(a).zip(b).for_each(|((c, $a), $b)| *c = $formula);
            }

            fn rayon(&self, [a, b]: [&[f32]; 2], [c]: [&mut [f32]; 1]) {
                c.par_iter_mut().zip(a).zip(b).for_each(|((c, $a), $b)| *c = $formula);
            }

            fn breakeven(
                &self,
                engine: &Engine,
                inputs: &[Array<f32>; 2],
                [c]: [Destination<f32>; 1],
            ) -> Result<Answer<()>> {
                let [$a, $b] = inputs.each_ref().map(Array::input);
                c.store(engine, $formula).map(Answer::Ready)
            }

            fn is_right(&self, [a, b]: [&[f32]; 2], [c]: [&[f32]; 1], (): ()) -> bool {
                let expected = |$a: f32, $b: f32| $formula;
                data::all(c.len(), |index| c[index] == expected(a[index], b[index]))
            }
        }
    };
}

binary_case!(Saxpy, |a, b| 2.0 * a + b);
binary_case!(Add, |a, b| a + b);

/// `voxel < LEVEL ? 1 : 0`.
pub struct Threshold;

/// The middle of the voxels' 12 bits.
const LEVEL: i32 = 2048;

impl Workload<1, 1> for Threshold {
    type Item = i32;
    type Value = ();

    fn inputs(&self, n: usize) -> [Vec<i32>; 1] {
        [data::random(1, n, |bits| (bits >> 20) as i32)]
    }

    fn one_thread(&self, [voxels]: [&[i32]; 1], [mask]: [&mut [i32]; 1]) {
        mask.iter_mut().zip(voxels).for_each(|(mask, &voxel)| *mask = i32::from(voxel < LEVEL));
    }

    fn rayon(&self, [voxels]: [&[i32]; 1], [mask]: [&mut [i32]; 1]) {
        mask.par_iter_mut().zip(voxels).for_each(|(mask, &voxel)| *mask = i32::from(voxel < LEVEL));
    }

    fn breakeven(
        &self,
        engine: &Engine,
        [voxels]: &[Array<i32>; 1],
        [mask]: [Destination<i32>; 1],
    ) -> Result<Answer<()>> {
        mask.store(engine, voxels.input().lt(LEVEL).cast()).map(Answer::Ready)
    }

    fn is_right(&self, [voxels]: [&[i32]; 1], [mask]: [&[i32]; 1], (): ()) -> bool {
        data::all(mask.len(), |index| mask[index] == i32::from(voxels[index] < LEVEL))
    }
}

/// The sum of one term for each element.
pub struct Sum {
    term: Term,
    control: Option<Box<Sum>>,
    /// The sum in f64, and that of the terms' magnitudes.
    reference: OnceCell<[f64; 2]>,
}

#[derive(Clone, Copy)]
enum Term {
    Value,
    SquaredSineAndCosine,
    Sine,
}

/// The error that a sum may have, relative to the sum of magnitudes.
const TOLERANCE: f64 = 1e-6;

impl Sum {
    pub fn of_values() -> Self {
        Self::of(Term::Value)
    }

    /// Any input makes this come to n, so the sum of sines is its control.
    pub fn of_trig() -> Self {
        Self {
            control: Some(Box::new(Self::of(Term::Sine))),
            ..Self::of(Term::SquaredSineAndCosine)
        }
    }

    fn of(term: Term) -> Self {
        Self { term, control: None, reference: OnceCell::new() }
    }
}

fn squared_sine_and_cosine(x: &f32) -> f64 {
    let (sine, cosine) = x.sin_cos();
    f64::from(sine * sine + cosine * cosine)
}

impl Workload<1, 0> for Sum {
    type Item = f32;
    type Value = f64;

    fn inputs(&self, n: usize) -> [Vec<f32>; 1] {
        [angles(1, n)]
    }

    fn one_thread(&self, [x]: [&[f32]; 1], []: [&mut [f32]; 0]) -> f64 {
        match self.term {
            Term::Value => x.iter().map(|&x| f64::from(x)).sum(),
            Term::SquaredSineAndCosine => x.iter().map(squared_sine_and_cosine).sum(),
            Term::Sine => x.iter().map(|x| f64::from(x.sin())).sum(),
        }
    }

    fn rayon(&self, [x]: [&[f32]; 1], []: [&mut [f32]; 0]) -> f64 {
        match self.term {
            Term::Value => x.par_iter().map(|&x| f64::from(x)).sum(),
            Term::SquaredSineAndCosine => x.par_iter().map(squared_sine_and_cosine).sum(),
            Term::Sine => x.par_iter().map(|x| f64::from(x.sin())).sum(),
        }
    }

    fn breakeven(
        &self,
        engine: &Engine,
        [x]: &[Array<f32>; 1],
        []: [Destination<f32>; 0],
    ) -> Result<Answer<f64>> {
        let x = x.input();
        let terms = match self.term {
            Term::Value => x,
            Term::SquaredSineAndCosine => x.sin().square() + x.cos().square(),
            Term::Sine => x.sin(),
        };
        let mut job = Job::new();
        let total = job.reduce(terms.sum());
        let answers = engine.run(job)?;
        Ok(Answer::queued(move || answers.get(total)))
    }

    fn is_right(&self, [x]: [&[f32]; 1], []: [&[f32]; 0], total: f64) -> bool {
        let kind = self.term;
        let term = |&x: &f32| match kind {
            Term::Value => f64::from(x),
            Term::SquaredSineAndCosine => 1.0,
            Term::Sine => f64::from(x).sin(),
        };
        let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
        let block = |block: &[f32]| {
            block.iter().map(term).map(|term| [term, term.abs()]).fold([0.0; 2], add)
        };
        let [exact, magnitudes] =
            *self.reference.get_or_init(|| x.par_chunks(BLOCK).map(block).reduce(|| [0.0; 2], add));
        (total - exact).abs() <= TOLERANCE * magnitudes
    }

    fn control(&self) -> Option<&Self> {
        self.control.as_deref()
    }
}

/// The index of the first greatest f32.
pub struct Argmax;

/// Positive floats are in the order of their bits, and a maximum of integers vectorises.
fn greatest_bits(block: &[f32]) -> u32 {
    block.iter().map(|x| x.to_bits()).fold(0, u32::max)
}

fn first_greatest(x: &[f32], of_blocks: Vec<u32>) -> u64 {
    let greatest = of_blocks.iter().copied().fold(0, u32::max);
    let start = BLOCK * of_blocks.iter().take_while(|&&bits| bits != greatest).count();
    (start + x[start..].iter().take_while(|x| x.to_bits() != greatest).count()) as u64
}

impl Workload<1, 0> for Argmax {
    type Item = f32;
    type Value = u64;

    fn inputs(&self, n: usize) -> [Vec<f32>; 1] {
        [angles(1, n)]
    }

    fn one_thread(&self, [x]: [&[f32]; 1], []: [&mut [f32]; 0]) -> u64 {
        first_greatest(x, x.chunks(BLOCK).map(greatest_bits).collect())
    }

    fn rayon(&self, [x]: [&[f32]; 1], []: [&mut [f32]; 0]) -> u64 {
        first_greatest(x, x.par_chunks(BLOCK).map(greatest_bits).collect())
    }

    fn breakeven(
        &self,
        engine: &Engine,
        [x]: &[Array<f32>; 1],
        []: [Destination<f32>; 0],
    ) -> Result<Answer<u64>> {
        let mut job = Job::new();
        let index = job.reduce(x.input().argmax());
        let answers = engine.run(job)?;
        Ok(Answer::queued(move || answers.get(index)))
    }

    fn is_right(&self, [x]: [&[f32]; 1], []: [&[f32]; 0], found: u64) -> bool {
        let found = found as usize;
        let loses = |index: usize| x[index] < x[found] || x[index] == x[found] && index >= found;
        found < x.len() && data::all(x.len(), loses)
    }
}
