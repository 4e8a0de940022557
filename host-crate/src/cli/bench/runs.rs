//! The case `reduce-by-key`, whose arrays differ in type and in length.

use breakeven::bench::{Checked, Way};
use breakeven::{Combine, Count, Engine, Result};
use rayon::prelude::*;

use super::array::{Array, Memory};
use super::data;
use super::session::Trial;
use super::ways::WayName;
use super::workload::QUEUED;

/// Elements that have one key.
const RUN: usize = 100;

/// Keys, and a number for each.
type Pairs = (Array<u32>, Array<f32>);

/// What the latest call left behind.
struct Outcome {
    runs: Pairs,
    count: Option<Count>,
}

pub fn measure(trial: &mut Trial) -> anyhow::Result<()> {
    let (n, tuned) = (trial.case.n, &trial.engines.tuned.clone());
    let keys: Vec<_> = (0..n).into_par_iter().map(|index| (index / RUN) as u32).collect();
    let ordinary = (Array::Ordinary(keys), Array::Ordinary(data::angles(1, n)));
    let (keys, values) = (ordinary.0.on_host(), ordinary.1.on_host());
    for ways in trial.ways.clone().chunk_by(|a, b| a.memory() == b.memory()) {
        let (memory, copies) = (ways[0].memory(), &mut None);
        let pairs = match memory {
            Memory::Ordinary => &ordinary,
            _ => copies.insert((
                Array::copy_of(tuned, memory, keys)?,
                Array::copy_of(tuned, memory, values)?,
            )),
        };
        for &way in ways {
            let (engine, room) = (&trial.engine(way), n.div_ceil(RUN));
            let runs = (Array::output(tuned, memory, room)?, Array::output(tuned, memory, room)?);
            let mut outcome = Checked::new(
                Outcome { runs, count: None },
                |Outcome { runs, .. }| runs.0.poison(engine).and_then(|()| runs.1.poison(engine)),
                |Outcome { runs, count }| {
                    let is_counted = count.take().map_or(Ok(room), |count| count.get())? == room;
                    Ok(is_counted && is_right(values, &runs.0.read(engine)?, &runs.1.read(engine)?))
                },
            );
            let measured = match way.is_baseline() {
                true => Way::baseline(way.to_string(), |outcome: &mut Outcome| {
                    let runs =
                        if way == WayName::Rayon { in_parallel } else { in_turn }(keys, values);
                    outcome.runs = (Array::Ordinary(runs.0), Array::Ordinary(runs.1));
                }),
                false => Way::new(way.to_string(), engine, |engine, outcome| {
                    run(engine, way, pairs, outcome)
                }),
            };
            let measured =
                if way == WayName::Resident { measured.queued(QUEUED) } else { measured };
            trial.measure(way, &mut outcome, measured)?;
        }
    }
    Ok(())
}

fn run(engine: &Engine, way: WayName, (keys, values): &Pairs, outcome: &mut Outcome) -> Result<()> {
    let (run_keys, totals) = &mut outcome.runs;
    if way.copies_whole() {
        let keys = Array::Device(engine.upload(keys.source())?);
        let values = Array::Device(engine.upload(values.source())?);
        let runs = engine.reduce_by_key_on_device(keys.input(), values.input(), Combine::Sum)?;
        engine.copy(run_keys.target(), &runs.0)?;
        return engine.copy(totals.target(), &runs.1);
    }
    let targets = (run_keys.target(), totals.target());
    let count = engine.reduce_by_key_into(targets, keys.input(), values.input(), Combine::Sum)?;
    outcome.count = Some(count);
    Ok(())
}

fn sum(values: &[f32]) -> f32 {
    values.iter().copied().map(f64::from).sum::<f64>() as f32
}

/// The key and the sum of `run`, which is a part of `keys`.
fn reduce(keys: &[u32], values: &[f32], run: &[u32]) -> (u32, f32) {
    let start = (run.as_ptr().addr() - keys.as_ptr().addr()) / size_of::<u32>();
    (run[0], sum(&values[start..][..run.len()]))
}

fn in_turn(keys: &[u32], values: &[f32]) -> (Vec<u32>, Vec<f32>) {
    keys.chunk_by(u32::eq).map(|run| reduce(keys, values, run)).unzip()
}

fn in_parallel(keys: &[u32], values: &[f32]) -> (Vec<u32>, Vec<f32>) {
    keys.par_chunk_by(u32::eq).map(|run| reduce(keys, values, run)).unzip()
}

/// The orders of the additions differ, so the last bit may.
fn is_right(values: &[f32], keys: &[u32], totals: &[f32]) -> bool {
    let is_run = |(number, run): (usize, &[f32])| {
        keys[number] == number as u32 && totals[number].to_bits().abs_diff(sum(run).to_bits()) <= 1
    };
    [keys.len(), totals.len()] == [values.len().div_ceil(RUN); 2]
        && values.par_chunks(RUN).enumerate().all(is_run)
}
