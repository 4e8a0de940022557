//! The cases `sort`, `sort-u64` and `sort-pairs`.

use std::marker::PhantomData;

use breakeven::{Element, Engine, Order, Result};
use rayon::prelude::*;

use super::array::{Array, Destination};
use super::data::{self, BLOCK, scramble};
use super::workload::{Answer, Workload};

/// Whether `sorted` ascends and gives the same `n` numbers as `unsorted`.
fn is_sorting_of(
    n: usize,
    unsorted: impl Fn(usize) -> u64 + Sync,
    sorted: impl Fn(usize) -> u64 + Sync,
) -> bool {
    let difference = |index| scramble(unsorted(index)).wrapping_sub(scramble(sorted(index)));
    let differences = (0..n).into_par_iter().with_min_len(BLOCK).map(difference);
    differences.reduce(|| 0, u64::wrapping_add) == 0
        && data::all(n - 1, |index| sorted(index) <= sorted(index + 1))
}

/// Random unsigned keys.
#[derive(Default)]
pub struct Sort<K>(PhantomData<K>);

impl<K: Element + Ord> Workload<1, 1> for Sort<K> {
    type Item = K;
    type Value = ();

    fn inputs(&self, n: usize) -> [Vec<K>; 1] {
        [data::unsigned(1, n)]
    }

    fn baselines_work_in_place(&self) -> bool {
        true
    }

    fn one_thread(&self, _: [&[K]; 1], [keys]: [&mut [K]; 1]) {
        keys.sort_unstable();
    }

    fn rayon(&self, _: [&[K]; 1], [keys]: [&mut [K]; 1]) {
        keys.par_sort_unstable();
    }

    fn breakeven(
        &self,
        engine: &Engine,
        [keys]: &[Array<K>; 1],
        [sorted]: [Destination<K>; 1],
    ) -> Result<Answer<()>> {
        let (keys, order) = (keys.input(), Order::Ascending);
        match sorted {
            Destination::Existing(sorted) => engine.sort_into(sorted, keys, order)?,
            Destination::New(sorted) => *sorted = Some(engine.sort_on_device(keys, order)?),
            Destination::Fresh(sorted) => *sorted = engine.sort(keys, order)?,
        }
        Ok(Answer::Ready(()))
    }

    fn is_right(&self, [keys]: [&[K]; 1], [sorted]: [&[K]; 1], (): ()) -> bool {
        is_sorting_of(keys.len(), |index| keys[index].to_word(), |index| sorted[index].to_word())
    }
}

/// Random u32 keys with ascending values, so that the pairs ascend only if the sort is stable.
pub struct SortPairs;

fn pack((&key, &value): (&u32, &u32)) -> u64 {
    u64::from(key) << 32 | u64::from(value)
}

fn unpack(((key, value), pair): ((&mut u32, &mut u32), u64)) {
    (*key, *value) = ((pair >> 32) as u32, pair as u32);
}

impl Workload<2, 2> for SortPairs {
    type Item = u32;
    type Value = ();

    fn inputs(&self, n: usize) -> [Vec<u32>; 2] {
        let values = (0..n).into_par_iter().map(|index| index.try_into().unwrap_or(u32::MAX));
        [data::random(1, n, |bits| bits), values.collect()]
    }

    fn one_thread(&self, [keys, values]: [&[u32]; 2], [sorted, carried]: [&mut [u32]; 2]) {
        let mut pairs: Vec<_> = keys.iter().zip(values).map(pack).collect();
        pairs.sort_unstable();
        sorted.iter_mut().zip(carried).zip(pairs).for_each(unpack);
    }

    fn rayon(&self, [keys, values]: [&[u32]; 2], [sorted, carried]: [&mut [u32]; 2]) {
        let mut pairs: Vec<_> = keys.par_iter().zip(values).map(pack).collect();
        pairs.par_sort_unstable();
        sorted.par_iter_mut().zip(carried).zip(pairs).for_each(unpack);
    }

    fn breakeven(
        &self,
        engine: &Engine,
        inputs: &[Array<u32>; 2],
        outputs: [Destination<u32>; 2],
    ) -> Result<Answer<()>> {
        let ([keys, values], order) = (inputs.each_ref().map(Array::input), Order::Ascending);
        match outputs {
            [Destination::Existing(sorted), Destination::Existing(carried)] => {
                engine.sort_pairs_into((sorted, carried), keys, values, order)?;
            }
            [Destination::New(sorted), Destination::New(carried)] => {
                (*sorted, *carried) =
                    Some(engine.sort_pairs_on_device(keys, values, order)?).unzip();
            }
            [Destination::Fresh(sorted), Destination::Fresh(carried)] => {
                (*sorted, *carried) = engine.sort_pairs(keys, values, order)?;
            }
            _ => unreachable!("the outputs of a call are all of one kind"),
        }
        Ok(Answer::Ready(()))
    }

    fn is_right(&self, inputs: [&[u32]; 2], outputs: [&[u32]; 2], (): ()) -> bool {
        let pair = |[keys, values]: [&[u32]; 2], index| pack((&keys[index], &values[index]));
        is_sorting_of(inputs[0].len(), |index| pair(inputs, index), |index| pair(outputs, index))
    }
}
