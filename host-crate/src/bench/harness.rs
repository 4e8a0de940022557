//! The order of a measurement: check, warm up, sample, then profile and check again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::statistics::median_and_spread;
use super::way::{Pair, Subject};
use super::{Case, Checked, Measurement, Phases, Results, Setup, Way};
use crate::profile::Profile;
use crate::{Engine, Error, Result};

/// Calls are grouped into samples at least this long, beside which the clock costs nothing.
const SHORTEST_SAMPLE: f64 = 200e-6;
/// Enough calls for `auto` to have seen what each placement costs.
const WARM_UP_CALLS: usize = 6;
const SAMPLES: usize = 5;
const SAMPLES_OF_SLOW_WAYS: usize = 3;
const PROFILES: usize = 7;
/// A recording whose length is within this share of the median is as good as any.
const NEAR_ENOUGH: f64 = 0.1;
/// A sweep leaves a way behind once a call of it would take longer than this.
const SLOWEST_SWEPT_CALL: f64 = 1.0;

/// Measures ways of doing jobs, and keeps the results. The [module](super) has an example.
#[derive(Debug)]
pub struct Harness {
    results: Results,
    time_per_way: Duration,
    last_profile: Option<Profile>,
    /// During a sweep, how each way of each case fared when it was last measured.
    paces: Option<HashMap<(String, String), Pace>>,
}

#[derive(Debug)]
struct Pace {
    n: usize,
    seconds_per_call: f64,
    seconds_spent: f64,
}

impl Pace {
    fn is_too_slow_at(&self, n: usize) -> bool {
        self.seconds_per_call * n as f64 / self.n as f64 > SLOWEST_SWEPT_CALL
    }
}

impl Harness {
    /// Starts the engine's GPU, if it has one, and describes the machine.
    ///
    /// The start-up time that reports show is this call's, so make it before any other use of
    /// the GPU.
    ///
    /// # Errors
    /// As for [`Engine::machine`]. Having no GPU is no error: [`Setup::no_gpu`] says why.
    pub fn new(engine: &Engine) -> Result<Self> {
        Ok(Self {
            results: Results { setup: Setup::measure(engine)?, measurements: Vec::new() },
            time_per_way: Duration::from_millis(200),
            last_profile: None,
            paces: None,
        })
    }

    /// Sets how long each way is sampled: 0.2 s unless told. Slow ways take longer, since each
    /// gets at least three samples.
    #[must_use]
    pub fn time_per_way(self, time_per_way: Duration) -> Self {
        Self { time_per_way, ..self }
    }

    /// Checks `way` on a poisoned `output` and, if it is right, times it.
    ///
    /// A wrong output is no error: its measurement is not [`verified`](Measurement::verified).
    /// Gives `None` when a [sweep](Self::sweep) has left the way behind.
    ///
    /// # Errors
    /// The first that the way, or poisoning or checking `output`, gives; and [`Error::Invalid`] for
    /// a case of no elements. Nothing is then added to the results.
    pub fn measure<T>(
        &mut self,
        case: &Case,
        output: &mut Checked<'_, T>,
        way: Way<'_, T>,
    ) -> Result<Option<&Measurement>> {
        if case.n == 0 {
            return Err(Error::Invalid(format!("the case {} needs a size from 1 up", case.name)));
        }
        let mut measurement = Measurement::blank(case, &way.name);
        (measurement.baseline, measurement.cold) = (way.is_baseline(), way.cold);
        let queued = way.queued;
        self.take(measurement, queued, &mut Pair { way, output })
    }

    /// Whether [`measure`](Self::measure) would measure this way, and so whether its buffers are
    /// worth building.
    pub fn would_measure(&self, case: &Case, way: &str) -> bool {
        let pace = self.paces.as_ref().and_then(|all| all.get(&(case.name.clone(), way.into())));
        !pace.is_some_and(|pace| pace.is_too_slow_at(case.n))
    }

    /// Calls `measure` with each of the growing `sizes` for as long as the next is expected to end
    /// within `limit`, and gives the first size left out for want of time.
    ///
    /// A way whose calls would take over a second is left out of the larger sizes.
    ///
    /// ```
    /// use std::time::Duration;
    /// use breakeven::bench::{Case, Checked, Harness, Way};
    /// use breakeven::{Engine, index, report};
    ///
    /// let engine = Engine::new();
    /// let mut harness = Harness::new(&engine)?.time_per_way(Duration::from_millis(10));
    /// let sizes = (10..14).map(|power| 1 << power);
    /// harness.sweep(sizes, Duration::from_secs(60), |harness, n| {
    ///     let expected = (n * (n - 1) / 2) as u64;
    ///     let mut total = Checked::new(0, |sum| Ok(*sum = 0), |sum| Ok(*sum == expected));
    ///     let way = Way::new("auto", &engine, |engine, sum| Ok(*sum = engine.sum(index(n))?));
    ///     harness.measure(&Case::new("triangle", n), &mut total, way).map(drop)
    /// })?;
    /// print!("{}", report::table(harness.results()));
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// The first that `measure` gives. What was measured until then is kept.
    pub fn sweep<E>(
        &mut self,
        sizes: impl IntoIterator<Item = usize>,
        limit: Duration,
        mut measure: impl FnMut(&mut Self, usize) -> Result<(), E>,
    ) -> Result<Option<usize>, E> {
        let start = Instant::now();
        self.paces = Some(HashMap::new());
        let mut last_step = None;
        let mut outcome = Ok(None);
        for n in sizes {
            let expected = last_step.map_or(0.0, |(last, spent)| self.next_step(last, spent, n));
            if start.elapsed().as_secs_f64() + expected > limit.as_secs_f64() {
                outcome = Ok(Some(n));
                break;
            }
            let step = Instant::now();
            if let Err(error) = measure(self, n) {
                outcome = Err(error);
                break;
            }
            last_step = Some((n, step.elapsed().as_secs_f64()));
        }
        self.paces = None;
        outcome
    }

    /// Everything measured so far.
    pub fn results(&self) -> &Results {
        &self.results
    }

    /// The recording from which the latest measurement's phases came, unless it was a baseline.
    pub fn last_profile(&self) -> Option<&Profile> {
        self.last_profile.as_ref()
    }

    /// The seconds that size `n` should take, given that size `last` took `spent`.
    fn next_step(&self, last: usize, spent: f64, n: usize) -> f64 {
        let paces = self.paces.iter().flat_map(HashMap::values);
        let left_behind = paces.filter(|pace| pace.n == last && pace.is_too_slow_at(n));
        let saved: f64 = left_behind.map(|pace| pace.seconds_spent).sum();
        (spent - saved) * n as f64 / last.max(1) as f64
    }

    fn take(
        &mut self,
        mut measurement: Measurement,
        queued: Option<usize>,
        subject: &mut dyn Subject,
    ) -> Result<Option<&Measurement>> {
        if !self.would_measure(&measurement.case, &measurement.way) {
            return Ok(None);
        }
        let start = Instant::now();
        let (first_call, verified) = subject.first_call()?;
        (measurement.first_call, measurement.seconds) = (first_call, first_call);
        measurement.verified = verified;
        self.last_profile = None;

        if verified {
            let budget = self.time_per_way.as_secs_f64();
            let seconds_per_call = warm_up(subject, first_call, budget)?;
            let grouped = (SHORTEST_SAMPLE / seconds_per_call).ceil() as usize;
            let calls = if subject.repeats() { queued.unwrap_or(grouped) } else { 1 };
            let mut samples = sample(subject, calls, budget)?;
            measurement.samples = samples.len();
            (measurement.seconds, measurement.spread) = median_and_spread(&mut samples);

            if measurement.baseline {
                measurement.phases = Phases::on_cpu(measurement.seconds);
            } else {
                // The engine may have learnt to work differently since the first call.
                subject.poison()?;
                let checked = subject.profile()?;
                measurement.verified = subject.is_right()?;
                self.last_profile = typical_profile(subject, checked, measurement.seconds, budget)?;
                measurement.phases = self.last_profile.as_ref().map(Phases::of).unwrap_or_default();
            }
        }

        if let Some(paces) = &mut self.paces {
            let pace = Pace {
                n: measurement.case.n,
                seconds_per_call: measurement.seconds,
                seconds_spent: start.elapsed().as_secs_f64(),
            };
            paces.insert((measurement.case.name.clone(), measurement.way.clone()), pace);
        }
        self.results.measurements.push(measurement);
        Ok(self.results.measurements.last())
    }
}

/// Lets caches, clocks, worker threads and the planner settle, and gives the time of a call then.
fn warm_up(subject: &mut dyn Subject, first_call: f64, budget: f64) -> Result<f64> {
    let start = Instant::now();
    let (mut calls, mut fastest) = (0, first_call);
    loop {
        let spent = start.elapsed().as_secs_f64();
        let settled = calls >= WARM_UP_CALLS && spent >= budget / 5.0;
        if settled || spent + fastest > 2.0 * budget {
            return Ok(fastest);
        }
        fastest = fastest.min(subject.time(1)?);
        calls += 1;
    }
}

/// The seconds per call of each sample.
fn sample(subject: &mut dyn Subject, calls: usize, budget: f64) -> Result<Vec<f64>> {
    let start = Instant::now();
    let mut samples = Vec::new();
    loop {
        samples.push(subject.time(calls)? / calls as f64);
        let spent = start.elapsed().as_secs_f64();
        let wanted = if spent > 4.0 * budget { SAMPLES_OF_SLOW_WAYS } else { SAMPLES };
        if spent >= budget && samples.len() >= wanted {
            return Ok(samples);
        }
    }
}

/// Of `first` and some more recordings, the one whose length is nearest to the `median` sample.
fn typical_profile(
    subject: &mut dyn Subject,
    first: Option<Profile>,
    median: f64,
    budget: f64,
) -> Result<Option<Profile>> {
    let Some(mut best) = first else { return Ok(None) };
    let start = Instant::now();
    let distance = |profile: &Profile| (profile.seconds / median - 1.0).abs();
    for _ in 1..PROFILES {
        if distance(&best) < NEAR_ENOUGH || start.elapsed().as_secs_f64() + median > budget {
            break;
        }
        best = subject.profile()?.filter(|next| distance(next) < distance(&best)).unwrap_or(best);
    }
    Ok(Some(best))
}
