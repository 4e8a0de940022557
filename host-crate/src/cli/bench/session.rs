//! One run of `bench` or `sweep`: measures, shows progress, and prints as results arrive.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use breakeven::bench::{Case, Checked, Harness, Results, Way};
use breakeven::profile::Profile;
use breakeven::{DeviceVec, Engine, Placement, index, input, report};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{CaseName, Options, WayName, cold};
use crate::output::{self, ClosedPipe, Output};
use crate::report::{save, table};

pub struct Session<'a> {
    options: &'a Options,
    engines: Engines,
    output: Output,
    /// The machine, with no measurements.
    blank: Results,
    /// Redrawn only between measurements, so that no thread of its own disturbs them.
    progress: ProgressBar,
    traced: Vec<(String, Profile)>,
    failures: usize,
    /// How many bytes of the table have been printed.
    shown: usize,
}

#[derive(Clone)]
pub struct Engines {
    pub tuned: Engine,
    pub naive: Engine,
}

/// One case at one size, as the code of the case sees it.
pub struct Trial<'a, 'options> {
    pub case: Case,
    /// The ways to measure, grouped by where their data lies.
    pub ways: Vec<WayName>,
    pub engines: Engines,
    pub meter: Meter<'a, 'options>,
}

pub enum Meter<'a, 'options> {
    Full {
        session: &'a mut Session<'options>,
        harness: &'a mut Harness,
        cold: Option<Duration>,
    },
    /// Gets the time of one call, if that was right.
    FirstCall(&'a mut Option<Duration>),
}

impl Trial<'_, '_> {
    pub fn engine(&self, way: WayName) -> Engine {
        let Engines { tuned, naive } = &self.engines;
        if way.is_naive() { naive } else { tuned }.on(way.placement())
    }

    pub fn measure<T>(
        &mut self,
        name: WayName,
        output: &mut Checked<T>,
        way: Way<T>,
    ) -> Result<()> {
        let way = match name {
            WayName::ResidentFlushed => flushing(way, self.engine(name))?,
            _ => way,
        };
        match &mut self.meter {
            Meter::FirstCall(time) => **time = way.first_call(output)?,
            Meter::Full { session, harness, cold } => {
                let title = format!("{} {name} at n = {}", self.case.name, self.case.n);
                session.progress.set_message(title.clone());
                let way = match cold {
                    Some(time) if name == WayName::Gpu => way.cold(*time),
                    _ => way,
                };
                if harness.measure(&self.case, output, way).context(name)?.is_some() {
                    session.publish(title, name, harness)?;
                }
            }
        }
        Ok(())
    }
}

/// Has each call begin with the GPU's cache full of other data. That is read and not written, or the
/// call would pay for storing it.
fn flushing<T>(way: Way<T>, engine: Engine) -> Result<Way<T>> {
    // A cache does not always evict its oldest line, so this is several times its size.
    let bytes = 4 * engine.start_gpu()?.l2_bytes as usize;
    let other: DeviceVec<u64> = engine.eval_on_device(index(bytes / size_of::<u64>()))?;
    Ok(way.before_each(move |_| engine.sum(input(&other)).map(drop)))
}

pub fn progress_bar() -> Result<ProgressBar> {
    Ok(ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{bar:30} {elapsed:>3} {wide_msg}")?)
        .with_finish(ProgressFinish::AndClear))
}

impl<'a> Session<'a> {
    pub fn new(
        options: &'a Options,
        tuned: Engine,
        harness: &Harness,
        output: Output,
    ) -> Result<Self> {
        let blank = harness.results().clone();
        let setup = &blank.setup;
        if let Some(why) = setup.no_gpu.as_ref().filter(|_| options.needs_gpu()) {
            bail!("no usable GPU: {why}");
        }
        let engines = Engines { tuned, naive: options.naive_engine() };
        if setup.gpu.is_some() {
            // Or the first naive call would be charged with it.
            engines.naive.start_gpu()?;
        }
        Ok(Self {
            options,
            engines,
            output,
            blank,
            progress: progress_bar()?,
            traced: Vec::new(),
            failures: 0,
            shown: 0,
        })
    }

    /// Describes the machine, ahead of about `measurements` measurements.
    pub fn begin(&mut self, measurements: usize) -> Result<()> {
        self.show(&self.blank.clone())?;
        if let Some(why) = self.blank.setup.no_gpu.as_ref().filter(|_| self.output.is_json()) {
            output::note(format_args!("Only the CPU ways run, since {why}."));
        }
        self.progress.set_length(measurements as u64);
        Ok(())
    }

    /// Measures `ways`, and if `cold` then also the way `gpu` in a fresh process. A failure is
    /// reported at once and ends the run only in [`finish`](Self::finish).
    pub fn measure(
        &mut self,
        harness: &mut Harness,
        name: CaseName,
        n: usize,
        ways: &[WayName],
        cold: bool,
    ) -> Result<()> {
        let (case, position) = (name.at(n), self.progress.position() + ways.len() as u64);
        self.progress.set_message(format!("{name} at n = {n}"));
        let mut ways = ways.to_vec();
        ways.retain(|way| harness.would_measure(&case, &way.to_string()));
        if ways.is_empty() {
            return Ok(());
        }

        let cold =
            (cold && ways.contains(&WayName::Gpu)).then(|| cold::time(name, n, self.options));
        let outcome = cold.transpose().and_then(|cold| {
            let engines = self.engines.clone();
            let meter = Meter::Full { session: self, harness, cold };
            (name.definition().measure)(&mut Trial { case, ways, engines, meter })
        });
        self.progress.set_position(position);
        // The next case or size may need the memory that the pools now hold.
        self.engines.tuned.trim();
        match outcome {
            Err(error) if !error.is::<ClosedPipe>() => {
                let error = error.context(format!("{name} at n = {n}"));
                self.progress.suspend(|| output::error(&error));
                self.failures += 1;
                Ok(())
            }
            other => other,
        }
    }

    /// Hands out the measurement that `harness` has just taken.
    fn publish(&mut self, title: String, way: WayName, harness: &Harness) -> Result<()> {
        self.progress.inc(1);
        let results = harness.results();
        let Some(measurement) = results.measurements.last() else { return Ok(()) };
        if self.output.is_json() {
            let mut latest = self.blank.clone();
            latest.measurements.push(measurement.clone());
            self.print(latest.to_json_lines())?;
        }
        if !measurement.verified {
            self.note(format!("{title} gave a wrong result"));
            self.failures += 1;
        }
        let Some(profile) = harness.last_profile() else { return Ok(()) };
        let decision = profile.decisions.first().filter(|_| way.placement() == Placement::Auto);
        if let Some(decision) = decision.filter(|_| self.options.explain) {
            self.note(format!("\n{title}\n{decision}"));
        }
        if self.options.profile {
            self.note(format!("\n{title}\n{}", report::profile_summary(profile)));
        }
        if self.options.trace.is_some() {
            self.traced.push((title, profile.clone()));
        }
        Ok(())
    }

    /// Prints what the table has gained: it grows only at its end, by a case at a time.
    pub fn show(&mut self, results: &Results) -> Result<()> {
        if self.output.is_json() {
            return Ok(());
        }
        let gained = table(results).split_off(self.shown);
        self.shown += gained.len();
        if gained.is_empty() { Ok(()) } else { self.print(gained) }
    }

    pub fn print(&self, text: String) -> Result<()> {
        self.progress.suspend(|| output::print(text))
    }

    pub fn note(&self, text: String) {
        self.progress.suspend(|| output::note(text));
    }

    /// Writes the files that were asked for, and fails if any measurement did.
    pub fn finish(self, results: &Results) -> Result<()> {
        self.progress.finish_and_clear();
        if let Some(path) = &self.options.html {
            save(path, &report::html(results))?;
        }
        if let Some(path) = &self.options.trace {
            let named = self.traced.iter().map(|(title, profile)| (&**title, profile));
            save(path, &report::chrome_trace(named))?;
        }
        if self.failures > 0 {
            bail!("{} of the measurements failed", self.failures);
        }
        Ok(())
    }
}
