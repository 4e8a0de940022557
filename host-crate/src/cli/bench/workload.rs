//! Cases that turn arrays into arrays or an answer, and how each way runs one.

use std::array;

use breakeven::bench::{Checked, Way};
use breakeven::{Element, Engine, Result};
use rayon::prelude::*;

use super::array::{Array, Destination, Memory};
use super::session::Trial;
use super::ways::WayName;

/// The calls that a `resident` sample queues before it waits: as many as the peers' samples do.
pub const QUEUED: usize = 10;

/// A job with `IN` input arrays and `OUT` output arrays, all of one length.
pub trait Workload<const IN: usize, const OUT: usize>: Sized {
    type Item: Element;
    /// What a call gives besides its output arrays.
    type Value: 'static;
    /// The calls in a `resident` sample.
    const QUEUED: usize = QUEUED;

    fn inputs(&self, n: usize) -> [Vec<Self::Item>; IN];

    fn one_thread(
        &self,
        inputs: [&[Self::Item]; IN],
        outputs: [&mut [Self::Item]; OUT],
    ) -> Self::Value;

    fn rayon(&self, inputs: [&[Self::Item]; IN], outputs: [&mut [Self::Item]; OUT]) -> Self::Value;

    fn breakeven(
        &self,
        engine: &Engine,
        inputs: &[Array<Self::Item>; IN],
        outputs: [Destination<Self::Item>; OUT],
    ) -> Result<Answer<Self::Value>>;

    fn is_right(
        &self,
        inputs: [&[Self::Item]; IN],
        outputs: [&[Self::Item]; OUT],
        value: Self::Value,
    ) -> bool;

    /// Whether the baselines work in place, on outputs that hold the inputs when a call begins.
    fn baselines_work_in_place(&self) -> bool {
        false
    }

    /// A second job to check through the same path, where the first could pass by accident.
    fn control(&self) -> Option<&Self> {
        None
    }
}

/// A value that may still be on the device.
pub enum Answer<V> {
    Ready(V),
    Queued(Box<dyn FnOnce() -> Result<V>>),
}

impl<V> Answer<V> {
    pub fn queued(read: impl FnOnce() -> Result<V> + 'static) -> Self {
        Self::Queued(Box::new(read))
    }

    fn read(self) -> Result<V> {
        match self {
            Self::Ready(value) => Ok(value),
            Self::Queued(read) => read(),
        }
    }
}

/// What the latest call left behind.
struct Outcome<'a, T, V, const OUT: usize> {
    arrays: &'a mut [Array<T>; OUT],
    answer: Option<Answer<V>>,
}

/// Measures each way of `trial`, building the buffers for one kind of memory at a time.
pub fn measure<W, const IN: usize, const OUT: usize>(
    trial: &mut Trial,
    work: &W,
) -> anyhow::Result<()>
where
    W: Workload<IN, OUT>,
{
    let n = trial.case.n;
    let ordinary = work.inputs(n).map(Array::Ordinary);
    let originals = ordinary.each_ref().map(Array::on_host);
    for ways in
        trial.ways.clone().chunk_by(|a, b| (a.memory(), a.is_fresh()) == (b.memory(), b.is_fresh()))
    {
        let (memory, engine) = (ways[0].memory(), &trial.engines.tuned.clone());
        let copies;
        let inputs = if memory == Memory::Ordinary {
            &ordinary
        } else {
            copies = try_each(|input| Array::copy_of(engine, memory, originals[input]))?;
            &copies
        };
        let mut outputs = try_each(|_| Array::output(engine, memory, n))?;
        for &way in ways {
            Call { work, way, originals, inputs }.measure(trial, &mut outputs)?;
        }
    }
    Ok(())
}

fn try_each<T, const N: usize>(make: impl FnMut(usize) -> Result<T>) -> Result<[T; N]> {
    let made: Vec<T> = (0..N).map(make).collect::<Result<_>>()?;
    let mut made = made.into_iter();
    Ok(array::from_fn(|_| made.next().expect("there are N")))
}

/// One way's call of a workload.
struct Call<'a, W, T, const IN: usize, const OUT: usize> {
    work: &'a W,
    way: WayName,
    /// The inputs in ordinary memory, for checking.
    originals: [&'a [T]; IN],
    inputs: &'a [Array<T>; IN],
}

impl<W, T: Element, const IN: usize, const OUT: usize> Call<'_, W, T, IN, OUT>
where
    W: Workload<IN, OUT, Item = T>,
{
    fn measure(&self, trial: &mut Trial, arrays: &mut [Array<T>; OUT]) -> anyhow::Result<()> {
        let (engine, name) = (&trial.engine(self.way), self.way.to_string());
        let mut outcome = Checked::new(
            Outcome { arrays, answer: None },
            |outcome| {
                outcome.answer = None;
                outcome.arrays.iter_mut().try_for_each(|array| array.poison(engine))
            },
            |outcome| {
                let is_right = self.check(engine, outcome)?;
                let Some(work) = self.work.control() else { return Ok(is_right) };
                let control = Self { work, ..*self };
                control.run(engine, outcome)?;
                Ok(is_right && control.check(engine, outcome)?)
            },
        );
        let way = match self.way.is_baseline() {
            true if self.work.baselines_work_in_place() && !self.way.is_fresh() => {
                Way::baseline(name, |outcome| self.run_baseline(outcome)).before_each(|outcome| {
                    let mut pairs = outcome.arrays.iter_mut().zip(self.originals);
                    pairs.try_for_each(|(array, input)| engine.copy(array.on_host_mut(), input))
                })
            }
            true => Way::baseline(name, |outcome| self.run_baseline(outcome)),
            false => Way::new(name, engine, |engine, outcome| self.run(engine, outcome)),
        };
        let way = if self.way == WayName::Resident { way.queued(W::QUEUED) } else { way };
        trial.measure(self.way, &mut outcome, way)
    }

    fn run_baseline(&self, outcome: &mut Outcome<T, W::Value, OUT>) {
        let inputs = std::hint::black_box(self.originals);
        if self.way.is_fresh() {
            for (array, input) in outcome.arrays.iter_mut().zip(inputs) {
                let elements = array.freed();
                *elements = match self.work.baselines_work_in_place() {
                    true => input.par_iter().copied().collect(),
                    false => vec![T::default(); input.len()],
                };
            }
        }
        let outputs = outcome.arrays.each_mut().map(Array::on_host_mut);
        outcome.answer = Some(Answer::Ready(match self.way {
            WayName::OneThread => self.work.one_thread(inputs, outputs),
            _ => self.work.rayon(inputs, outputs),
        }));
    }

    fn run(&self, engine: &Engine, outcome: &mut Outcome<T, W::Value, OUT>) -> Result<()> {
        if self.way.is_baseline() {
            self.run_baseline(outcome);
            return Ok(());
        }
        let answer = if self.way.copies_whole() {
            let inputs =
                try_each(|input| engine.upload(self.inputs[input].on_host()).map(Array::Device))?;
            let mut made = [const { None }; OUT];
            let answer =
                self.work.breakeven(engine, &inputs, made.each_mut().map(Destination::New))?;
            for (array, made) in outcome.arrays.iter_mut().zip(made.iter().flatten()) {
                engine.copy(&mut array.on_host_mut()[..made.len()], made)?;
            }
            answer
        } else {
            let outputs = outcome.arrays.each_mut().map(|array| match self.way.is_fresh() {
                true => Destination::Fresh(array.freed()),
                false => Destination::Existing(array.target()),
            });
            self.work.breakeven(engine, self.inputs, outputs)?
        };
        outcome.answer = Some(match self.way.memory() {
            Memory::Device => answer,
            _ => Answer::Ready(answer.read()?),
        });
        Ok(())
    }

    fn check(&self, engine: &Engine, outcome: &mut Outcome<T, W::Value, OUT>) -> Result<bool> {
        let Some(answer) = outcome.answer.take() else { return Ok(false) };
        let outputs: [_; OUT] = try_each(|output| outcome.arrays[output].read(engine))?;
        Ok(self.work.is_right(
            self.originals,
            outputs.each_ref().map(|output| &**output),
            answer.read()?,
        ))
    }
}
