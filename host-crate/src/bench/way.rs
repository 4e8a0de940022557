//! One way of doing a job, and the output that shows whether it did.

use std::fmt;
use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::profile::Profile;
use crate::{Engine, Result};

/// No call is faster than the clock's tick, and ratios divide by times.
const TICK: Duration = Duration::from_nanos(1);

type Step<'a, T, R = ()> = Box<dyn FnMut(&mut T) -> Result<R> + 'a>;
type EngineStep<'a, T> = Box<dyn FnMut(&Engine, &mut T) -> Result<()> + 'a>;

/// A job's output, with the means to spoil it and to check it.
pub struct Checked<'a, T> {
    output: T,
    poison: Step<'a, T>,
    is_right: Step<'a, T, bool>,
}

impl<'a, T> Checked<'a, T> {
    /// `poison` leaves `output` wrong, so that a way cannot pass on what an earlier call wrote.
    /// `is_right` judges it after exactly one call on the poisoned output.
    pub fn new(
        output: T,
        poison: impl FnMut(&mut T) -> Result<()> + 'a,
        is_right: impl FnMut(&mut T) -> Result<bool> + 'a,
    ) -> Self {
        Self { output, poison: Box::new(poison), is_right: Box::new(is_right) }
    }
}

/// One way of doing a job whose output is a `T`.
#[must_use = "a way does nothing until it is measured"]
pub struct Way<'a, T> {
    pub(super) name: String,
    pub(super) queued: Option<usize>,
    pub(super) cold: Option<f64>,
    work: Work<'a, T>,
    prepare: Option<Step<'a, T>>,
}

enum Work<'a, T> {
    Baseline(Box<dyn FnMut(&mut T) + 'a>),
    OnEngine(Engine, EngineStep<'a, T>),
}

impl<'a, T> Way<'a, T> {
    /// A way that works through `engine`. Its phases are those of the calls that `run` makes on
    /// the engine that it is handed.
    pub fn new(
        name: impl Into<String>,
        engine: &Engine,
        run: impl FnMut(&Engine, &mut T) -> Result<()> + 'a,
    ) -> Self {
        Self::of(name.into(), Work::OnEngine(engine.clone(), Box::new(run)))
    }

    /// Plain CPU code, against which speed-ups and break-even sizes are stated. Only the first two
    /// baselines of a case are used for that.
    pub fn baseline(name: impl Into<String>, run: impl FnMut(&mut T) + 'a) -> Self {
        Self::of(name.into(), Work::Baseline(Box::new(run)))
    }

    fn of(name: String, work: Work<'a, T>) -> Self {
        Self { name, queued: None, cold: None, work, prepare: None }
    }

    /// Makes each sample queue `calls` calls and then wait, as a program does whose data stays on
    /// the device.
    pub fn queued(self, calls: usize) -> Self {
        Self { queued: Some(calls.max(1)), ..self }
    }

    /// Runs `prepare`, untimed, before every call: to shuffle again what a call sorts, say.
    pub fn before_each(self, prepare: impl FnMut(&mut T) -> Result<()> + 'a) -> Self {
        Self { prepare: Some(Box::new(prepare)), ..self }
    }

    /// Records the time that this way took in a fresh process, the GPU's start-up included.
    pub fn cold(self, time: Duration) -> Self {
        Self { cold: Some(time.max(TICK).as_secs_f64()), ..self }
    }

    /// Times one call, with no warm-up: in a fresh process, the figure for [`cold`](Self::cold).
    /// Gives `None` if the output was wrong.
    ///
    /// # Errors
    /// The first that the way, or poisoning or checking `output`, gives.
    pub fn first_call(self, output: &mut Checked<'_, T>) -> Result<Option<Duration>> {
        let (seconds, verified) = Pair { way: self, output }.first_call()?;
        Ok(verified.then(|| Duration::from_secs_f64(seconds)))
    }

    pub(super) fn is_baseline(&self) -> bool {
        matches!(self.work, Work::Baseline(_))
    }
}

/// A way with its output, whatever their types, so that the harness is compiled once.
pub(super) trait Subject {
    fn poison(&mut self) -> Result<()>;
    fn is_right(&mut self) -> Result<bool>;
    /// Whether calls may follow each other with nothing in between.
    fn repeats(&self) -> bool;
    /// The seconds that `calls` calls take, waiting for the GPU at the end.
    fn time(&mut self, calls: usize) -> Result<f64>;
    /// Records one call, unless the way uses no engine.
    fn profile(&mut self) -> Result<Option<Profile>>;

    /// The seconds of one call on a poisoned output, and whether it left that right.
    fn first_call(&mut self) -> Result<(f64, bool)> {
        self.poison()?;
        Ok((self.time(1)?, self.is_right()?))
    }
}

pub(super) struct Pair<'way, 'output, 'check, T> {
    pub way: Way<'way, T>,
    pub output: &'output mut Checked<'check, T>,
}

impl<T> Pair<'_, '_, '_, T> {
    fn prepare(&mut self) -> Result<()> {
        self.way.prepare.as_mut().map_or(Ok(()), |prepare| prepare(&mut self.output.output))
    }
}

impl<T> Subject for Pair<'_, '_, '_, T> {
    fn poison(&mut self) -> Result<()> {
        (self.output.poison)(&mut self.output.output)
    }

    fn is_right(&mut self) -> Result<bool> {
        (self.output.is_right)(&mut self.output.output)
    }

    fn repeats(&self) -> bool {
        self.way.prepare.is_none()
    }

    fn time(&mut self, calls: usize) -> Result<f64> {
        self.prepare()?;
        let output = &mut self.output.output;
        let start = Instant::now();
        match &mut self.way.work {
            Work::Baseline(run) => (0..calls).for_each(|_| run(black_box(output))),
            Work::OnEngine(engine, run) => {
                (0..calls).try_for_each(|_| run(engine, black_box(output)))?;
                engine.wait()?;
            }
        }
        Ok(start.elapsed().max(TICK).as_secs_f64())
    }

    fn profile(&mut self) -> Result<Option<Profile>> {
        self.prepare()?;
        let Work::OnEngine(engine, run) = &mut self.way.work else { return Ok(None) };
        let output = &mut self.output.output;
        let (outcome, profile) = engine.profile(|engine| run(engine, output))?;
        outcome.map(|()| Some(profile))
    }
}

impl<T> fmt::Debug for Checked<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Checked").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Way<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Way").field(&self.name).finish()
    }
}
