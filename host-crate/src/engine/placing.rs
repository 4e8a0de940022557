//! Puts the planner's decisions into effect, and falls back on the CPU when the GPU fails.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use super::Engine;
use super::figures::ASSUMED;
use crate::cpu::Crew;
use crate::expr::Pass;
use crate::memory::{Device, Queue};
use crate::plan::{self, Experience, Explanation, Placement, Readiness, Traffic, Work};
use crate::{Error, Result, parallel};

/// A job that one thread finishes in this time goes to the CPU without a thought.
const TRIVIAL_SECONDS: f64 = 100e-6;

/// Measuring the machine takes about a second, so it waits until jobs have taken this long.
const MEASURE_AFTER_SECONDS: f64 = 5.0;

/// And only a job that takes all threads this long is made to wait for it.
const LONG_JOB_SECONDS: f64 = 0.05;

/// An explanation of a job this large is worth measuring the machine for.
const MEASURE_TO_EXPLAIN_LEN: usize = 1 << 24;

pub(super) type Warn = Box<dyn Fn(&str) + Send + Sync>;

pub(super) struct Planner {
    /// What has been learnt, and the time that placed jobs have been expected to take.
    experience: Mutex<(Experience, f64)>,
    warn: Warn,
    has_warned: AtomicBool,
}

impl Planner {
    pub fn new(warn: Warn) -> Self {
        Self { experience: Mutex::default(), warn, has_warned: AtomicBool::new(false) }
    }

    pub fn forget(&self) {
        self.experience.lock().0 = Experience::default();
    }
}

/// Where a job runs.
#[derive(Clone, Copy)]
pub(crate) enum Site<'e> {
    Cpu,
    Gpu(&'e Queue),
    /// Only for work that [splits](Work::splits).
    Both(&'e Queue),
}

impl Engine {
    fn readiness(&self) -> Readiness {
        match self.shared.gpu.get() {
            None => Readiness::NotStarted,
            Some((Ok(queue), _)) if queue.device.context.check_alive().is_ok() => {
                Readiness::Started
            }
            Some(_) => Readiness::Unusable,
        }
    }

    /// A description of reading a pass's inputs, computing it and writing its outputs, for an
    /// algorithm to add its own work to.
    pub(crate) fn work_of(&self, name: &'static str, pass: &Pass<'_>) -> Work {
        use std::hash::BuildHasher;
        let cost = pass.program.cost() as f64;
        Work {
            name,
            variant: rustc_hash::FxBuildHasher.hash_one(&pass.program),
            len: pass.len,
            reads: Traffic::of(&pass.inputs, self.ordinal()),
            writes: Traffic::of(&pass.outputs, self.ordinal()),
            cpu_cost: cost,
            gpu_cost: cost,
            ..Work::default()
        }
    }

    /// Whether a job's kernel is still to be compiled, which `is_compiled` tells of a started GPU.
    pub(super) fn needs_compile(&self, is_compiled: impl FnOnce(&Device) -> bool) -> bool {
        !self.started_device().is_some_and(is_compiled)
    }

    /// The threads that are worth waking for a job on the CPU.
    pub(super) fn crew(&self, work: &Work) -> Crew<'_> {
        let threads = match plan::threads_for(work, &ASSUMED.cpu) {
            1 => 1,
            several => several.min(parallel::threads()),
        };
        Crew { name: work.name, threads, recorder: self.recorder() }
    }

    /// The placement that the user fixed, as far as the job allows it.
    fn fixed_placement(&self, work: &Work) -> Option<Placement> {
        match self.placement {
            Placement::Auto | Placement::Both if work.has_device_data() => Some(Placement::Gpu),
            Placement::Auto => None,
            Placement::Both if !work.splits => Some(Placement::Gpu),
            fixed => Some(fixed),
        }
    }

    /// What the planner makes of a job. It is placed on `placement`, if that has been decided.
    pub(crate) fn explain_work(&self, work: &Work, placement: Option<Placement>) -> Explanation {
        let (machine, basis) =
            self.figures(placement.is_none() && work.len >= MEASURE_TO_EXPLAIN_LEN);
        let mut predictions = plan::predict(work, &machine, self.readiness());
        let (experience, _) = &*self.shared.planner.experience.lock();
        experience.correct(work, &mut predictions);
        let choose =
            || experience.choose(work, &predictions, self.readiness() == Readiness::Started);
        let placement = placement.or(self.fixed_placement(work)).unwrap_or_else(choose);
        Explanation::new(work, placement, &predictions, &machine, basis)
    }

    /// Decides where `work` goes, and has `run` do it there.
    ///
    /// Under [`Placement::Auto`], if the GPU fails, `run` is called again with the CPU, unless the
    /// error is [`Error::PartlyUpdated`] or blames the arguments.
    pub(crate) fn place<R>(
        &self,
        work: &Work,
        mut run: impl FnMut(Site<'_>) -> Result<R>,
    ) -> Result<R> {
        let trivial =
            || (work.serial_seconds(&ASSUMED.cpu) < TRIVIAL_SECONDS).then_some(Placement::Cpu);
        let (placement, modelled) = self
            .fixed_placement(work)
            .or_else(trivial)
            .map_or_else(|| self.decide(work), |fixed| (fixed, None));
        let mut attempt = |placement| {
            let explanation = self.recorder().map(|_| self.explain_work(work, Some(placement)));
            let result = run(match placement {
                Placement::Auto | Placement::Cpu => Site::Cpu,
                Placement::Gpu => Site::Gpu(self.queue()?),
                Placement::Both => Site::Both(self.queue()?),
            })?;
            if let Some((recorder, explanation)) = self.recorder().zip(explanation) {
                recorder.decide(explanation);
            }
            Ok(result)
        };

        let timing = modelled.map(|predicted| (predicted, Instant::now()));
        match attempt(placement) {
            Err(error)
                if self.placement == Placement::Auto
                    && placement != Placement::Cpu
                    && can_retry(&error, work) =>
            {
                self.shared.planner.experience.lock().0.observe_failure(work);
                self.warn_once(&format!("running on the CPU instead: {error}"));
                attempt(Placement::Cpu)
            }
            outcome => outcome.inspect(|_| {
                if let Some((predicted, began)) = timing {
                    self.shared.planner.experience.lock().0.observe(
                        work,
                        placement,
                        predicted,
                        began.elapsed().as_secs_f64(),
                    );
                }
            }),
        }
    }

    /// The planner's choice, with the model's time for it if this run will be a fair test of that.
    fn decide(&self, work: &Work) -> (Placement, Option<f64>) {
        let planner = &self.shared.planner;
        let this_job = work.serial_seconds(&ASSUMED.cpu) / ASSUMED.cpu.threads as f64;
        let spent = planner.experience.lock().1 + this_job;
        let (machine, _) =
            self.figures(this_job >= LONG_JOB_SECONDS && spent >= MEASURE_AFTER_SECONDS);
        let readiness = self.readiness();
        let modelled = plan::predict(work, &machine, readiness);
        let mut corrected = modelled.clone();

        let (experience, spent) = &mut *planner.experience.lock();
        experience.correct(work, &mut corrected);
        *spent += corrected[0].seconds;
        let placement = experience.decide(work, &corrected, readiness == Readiness::Started);
        let fair = |prediction: &&plan::Prediction| {
            prediction.placement == placement && prediction.first_use_seconds == 0.0
        };
        (
            placement,
            modelled
                .iter()
                .find(fair)
                .filter(|_| self.recorder().is_none())
                .map(|prediction| prediction.seconds),
        )
    }

    fn warn_once(&self, warning: &str) {
        if !self.shared.planner.has_warned.swap(true, Ordering::Relaxed) {
            (self.shared.planner.warn)(warning);
        }
    }
}

/// Whether the CPU could succeed where the GPU failed.
fn can_retry(error: &Error, work: &Work) -> bool {
    match error {
        Error::Invalid(_) | Error::LengthMismatch(..) | Error::PartlyUpdated(_) => false,
        Error::OutOfDeviceMemory { .. } | Error::Kernel { .. } => true,
        _ => !work.has_device_data(),
    }
}
