//! The cases `scan` and `select`.

use std::f32::consts::PI;

use breakeven::{Combine, Engine, Result, Scan};
use rayon::prelude::*;

use super::array::{Array, Destination};
use super::data::{self, BLOCK};
use super::workload::{Answer, Workload};

/// The inclusive sum of u32, wrapping.
pub struct RunningSum;

fn running_sum(mut sum: u32, values: &[u32], sums: &mut [u32]) {
    for (value, out) in values.iter().zip(sums) {
        sum = sum.wrapping_add(*value);
        *out = sum;
    }
}

impl Workload<1, 1> for RunningSum {
    type Item = u32;
    type Value = ();

    fn inputs(&self, n: usize) -> [Vec<u32>; 1] {
        [data::random(1, n, |bits| bits)]
    }

    fn one_thread(&self, [values]: [&[u32]; 1], [sums]: [&mut [u32]; 1]) {
        running_sum(0, values, sums);
    }

    fn rayon(&self, [values]: [&[u32]; 1], [sums]: [&mut [u32]; 1]) {
        let total = |block: &[u32]| block.iter().copied().fold(0, u32::wrapping_add);
        let totals: Vec<_> = values.par_chunks(BLOCK).map(total).collect();
        let mut before = vec![0; totals.len() + 1];
        running_sum(0, &totals, &mut before[1..]);
        let blocks = values.par_chunks(BLOCK).zip(sums.par_chunks_mut(BLOCK));
        blocks.zip(before).for_each(|((values, sums), before)| running_sum(before, values, sums));
    }

    fn breakeven(
        &self,
        engine: &Engine,
        [values]: &[Array<u32>; 1],
        [sums]: [Destination<u32>; 1],
    ) -> Result<Answer<()>> {
        let (values, scan) = (values.input(), Scan::Inclusive(Combine::Sum));
        match sums {
            Destination::Existing(sums) => engine.scan_into(sums, values, scan)?,
            Destination::New(sums) => *sums = Some(engine.scan_on_device(values, scan)?),
            Destination::Fresh(sums) => *sums = engine.scan(values, scan)?,
        }
        Ok(Answer::Ready(()))
    }

    fn is_right(&self, [values]: [&[u32]; 1], [sums]: [&[u32]; 1], (): ()) -> bool {
        let step_is_right =
            |index: usize| sums[index].wrapping_add(values[index + 1]) == sums[index + 1];
        sums[0] == values[0] && data::all(sums.len() - 1, step_is_right)
    }
}

/// The f32 below π, in order. Its value is their number.
pub struct Select;

fn below_pi(values: &[f32]) -> impl Iterator<Item = &f32> {
    values.iter().filter(|&&value| value < PI)
}

fn counts_by_block(values: &[f32]) -> Vec<usize> {
    values.par_chunks(BLOCK).map(|block| below_pi(block).count()).collect()
}

fn select(values: &[f32], kept: &mut [f32]) -> usize {
    kept.iter_mut().zip(below_pi(values)).fold(0, |count, (slot, value)| {
        *slot = *value;
        count + 1
    })
}

impl Workload<1, 1> for Select {
    type Item = f32;
    type Value = usize;

    fn inputs(&self, n: usize) -> [Vec<f32>; 1] {
        [data::angles(1, n)]
    }

    fn one_thread(&self, [values]: [&[f32]; 1], [kept]: [&mut [f32]; 1]) -> usize {
        select(values, kept)
    }

    fn rayon(&self, [values]: [&[f32]; 1], [mut kept]: [&mut [f32]; 1]) -> usize {
        let counts = counts_by_block(values).into_iter();
        let parts: Vec<_> = counts.filter_map(|count| kept.split_off_mut(..count)).collect();
        values.par_chunks(BLOCK).zip(parts).map(|(block, part)| select(block, part)).sum()
    }

    fn breakeven(
        &self,
        engine: &Engine,
        [values]: &[Array<f32>; 1],
        [kept]: [Destination<f32>; 1],
    ) -> Result<Answer<usize>> {
        let values = values.input();
        Ok(match kept {
            Destination::Existing(kept) => {
                let count = engine.filter_into(kept, &values, values.lt(PI))?;
                Answer::queued(move || count.get())
            }
            Destination::New(kept) => {
                Answer::Ready(kept.insert(engine.filter_on_device(&values, values.lt(PI))?).len())
            }
            Destination::Fresh(kept) => {
                *kept = engine.filter(&values, values.lt(PI))?;
                Answer::Ready(kept.len())
            }
        })
    }

    fn is_right(&self, [values]: [&[f32]; 1], [mut kept]: [&[f32]; 1], count: usize) -> bool {
        let counts = counts_by_block(values);
        let parts: Vec<_> = counts.iter().filter_map(|&count| kept.split_off(..count)).collect();
        count == counts.iter().sum::<usize>()
            && values.par_chunks(BLOCK).zip_eq(parts).all(|(block, part)| below_pi(block).eq(part))
    }
}
