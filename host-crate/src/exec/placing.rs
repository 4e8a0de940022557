//! Asks the planner where stages go, puts that into effect, and falls back on the CPU when the GPU
//! fails.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::describing::rough_work;
use super::machine::ASSUMED;
use super::routes::Searches;
use super::running::{Allotment, Site};
use super::{Executor, Outcome, Task};
use crate::plan::{
    self, Conditions, Explanation, Machine, ObservedTimes, Placement, Plan, Problem, Readiness,
    Route, Venture, Work,
};
use crate::record::Recorder;
use crate::{Error, NoGpu, Result};

/// A program that one thread finishes in this time goes to the CPU without a thought. So does one
/// whose every stage takes less than a launch.
pub(super) const TRIVIAL_SECONDS: f64 = 100e-6;
const LAUNCH_SECONDS: f64 = 10e-6;

/// No work on so few elements keeps a GPU busy, so it need not even be estimated.
const FEW_ELEMENTS: usize = 64;

/// Measuring the machine takes about a second, so it waits until programs have taken this long.
const MEASURE_AFTER_SECONDS: f64 = 5.0;

/// And it follows only one that takes all threads this long.
const LONG_SECONDS: f64 = 0.05;

pub(crate) type Warn = Box<dyn Fn(&str) + Send + Sync>;

pub(super) struct Planner {
    /// What has been learnt, and the time that placed programs have been expected to take.
    observed: Mutex<(ObservedTimes, f64)>,
    searches: Searches,
    warn: Warn,
    has_warned: AtomicBool,
}

impl Planner {
    pub fn new(warn: Warn) -> Self {
        Self {
            observed: Mutex::default(),
            searches: Searches::default(),
            warn,
            has_warned: AtomicBool::new(false),
        }
    }

    pub fn forget(&self) {
        self.observed.lock().0 = ObservedTimes::default();
    }
}

/// How a program is to run.
pub(super) struct Decision {
    /// `None` if every stage runs on the CPU.
    pub route: Option<Route>,
    /// One that is not taken now, but whose kernels should be ready for the next time.
    pub worth_preparing: Option<Route>,
    /// How long to wait for those. If they come in that time, the program is decided anew.
    pub patience: Option<Duration>,
    kind: u64,
    /// When it began, if its time will be a fair test of the route's.
    began: Option<Instant>,
}

impl Decision {
    /// Whether to wait for what the program leaves queued, so as to learn its time. Its uploads have kept the caller
    /// waiting for most of that anyway.
    pub fn is_worth_timing(&self) -> bool {
        const LEAST_SECONDS: f64 = 5e-3;
        self.route.as_ref().filter(|_| self.began.is_some()).is_some_and(|route| {
            route.seconds >= LEAST_SECONDS && route.stages.iter().any(|price| price.uploaded > 0.0)
        })
    }
}

/// What became of the GPU's part in a stage.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Course {
    #[default]
    AsPlanned,
    Failed,
}

impl Executor {
    /// Places and runs a program of one stage.
    pub fn run<'a>(&self, mut task: Task<'_, 'a>) -> Result<Outcome<'a>> {
        let has_device_data = task.has_device_data();
        let fixed = match self.placement {
            Placement::Auto | Placement::Both if has_device_data => Some(Placement::Gpu),
            Placement::Auto if task.len() <= FEW_ELEMENTS && task.operands.table.is_none() => {
                Some(Placement::Cpu)
            }
            Placement::Auto => is_trivial([&rough_work(&task)]).then_some(Placement::Cpu),
            Placement::Both if !task.algorithm.access().is_one_sweep() => Some(Placement::Gpu),
            fixed => Some(fixed),
        };
        if fixed == Some(Placement::Cpu) && self.recorder().is_none() {
            return self.attempt(&mut task, Site::Cpu, Allotment::default());
        }
        let decision = (fixed.is_none() || self.recorder().is_some())
            .then(|| self.decide(&self.describe_task(&task)));
        let planned = decision.as_ref().and_then(|decision| decision.route.as_ref());
        let planned = planned.map_or(Placement::Cpu, |route| route.stages[0].choice.placement);
        let mut course = Course::AsPlanned;
        let outcome = self.place(
            &mut task,
            fixed.unwrap_or(planned),
            has_device_data,
            &mut course,
            |task, site| self.attempt(task, site, Allotment::default()),
        );
        if let Some(decision) = decision.filter(|_| outcome.is_ok()) {
            self.learn(&decision, course, !has_device_data);
        }
        outcome
    }

    /// Predicts what a task would cost on each placement.
    pub fn explain(&self, task: &Task<'_, '_>) -> Explanation {
        let problem = self.describe_task(task);
        let placement = self.plan_of(&problem).stages[0].placement;
        self.explain_work(&problem.steps[0].work, placement)
    }

    /// What a profile says of a task that runs on `placement`, with the recorder, if one is taken.
    pub(super) fn explain_for_profile(
        &self,
        task: &Task<'_, '_>,
        placement: Placement,
    ) -> Option<(&Recorder, Explanation)> {
        let recorder = self.recorder()?;
        Some((recorder, self.explain_work(&self.describe_task(task).steps[0].work, placement)))
    }

    fn explain_work(&self, work: &Work, placement: Placement) -> Explanation {
        let (machine, basis) = self.machine();
        let mut predictions = plan::predict(work, &machine, self.readiness());
        self.shared.planner.observed.lock().0.correct(work.kind(), &mut predictions);
        Explanation::new(work, placement, &predictions, &machine, basis)
    }

    fn conditions<'m>(&self, machine: &'m Machine, problem: &Problem) -> Conditions<'m> {
        let is_on_host = problem.operands.iter().all(|operand| !operand.on_device);
        let is_trivial = is_trivial(problem.steps.iter().map(|step| &step.work))
            && (0..problem.steps.len()).all(|step| !problem.is_tied_to_gpu(step));
        let placement = match self.placement {
            Placement::Auto if is_trivial && is_on_host => Placement::Cpu,
            placement => placement,
        };
        Conditions {
            machine,
            readiness: self.readiness(),
            placement,
            budget: self.shared.options.device_budget,
        }
    }

    /// How a program would run now.
    pub(super) fn plan_of(&self, problem: &Problem) -> Plan {
        let (machine, basis) = self.machine();
        let conditions = self.conditions(&machine, problem);
        let routes = self.shared.planner.searches.routes(problem, &machine, conditions);
        let (observed, _) = &*self.shared.planner.observed.lock();
        let mut predictions = Route::predictions(&routes);
        observed.correct(problem.kind(), &mut predictions);
        let choose = || {
            observed.choose(
                problem.kind(),
                &predictions,
                conditions.readiness == Readiness::Started,
            )
        };
        let route = Route::take(routes, (conditions.placement == Placement::Auto).then(choose));
        Plan::new(problem, &route, conditions, basis)
    }

    /// How a program is to run. The planner remembers that it has.
    pub(super) fn decide(&self, problem: &Problem) -> Decision {
        let kind = problem.kind();
        let is_plain = || match self.conditions(&ASSUMED, problem).placement {
            Placement::Auto => {
                (0..problem.steps.len()).all(|step| !problem.is_tied_to_gpu(step))
                    && self.shared.planner.observed.lock().0.repeats_on_cpu(kind)
            }
            placement => placement == Placement::Cpu,
        };
        if self.recorder().is_none() && is_plain() {
            return Decision {
                route: None,
                worth_preparing: None,
                patience: None,
                kind,
                began: None,
            };
        }
        let (machine, basis) = self.machine();
        // Where the user insists on the GPU, its absence is an error and no reason for another plan.
        let is_demanded = matches!(self.placement, Placement::Gpu | Placement::Both);
        let machine = if is_demanded && machine.gpu.is_none() { ASSUMED.clone() } else { machine };
        let mut conditions = self.conditions(&machine, problem);
        if conditions.readiness == Readiness::Unusable {
            if is_demanded {
                conditions.readiness = Readiness::Started;
            } else {
                self.warn_of_failed_start();
            }
        }
        let routes = self.shared.planner.searches.routes(problem, &machine, conditions);
        let (is_long_lived, mut worth_preparing, mut patience) =
            (self.shared.options.is_long_lived, None, None);
        let chosen = (conditions.placement == Placement::Auto).then(|| {
            let (observed, spent) = &mut *self.shared.planner.observed.lock();
            let mut predictions = Route::predictions(&routes);
            observed.correct(kind, &mut predictions);
            *spent += predictions[0].seconds;
            if predictions[0].seconds >= LONG_SECONDS
                && *spent >= MEASURE_AFTER_SECONDS
                && !is_long_lived
            {
                self.measuring_is_due();
            }
            let is_started = conditions.readiness == Readiness::Started;
            let chosen = observed.decide(kind, &predictions, is_started);
            let is_compiled = |route: &Route| {
                let mut stages = route.stages.iter().zip(&problem.steps);
                is_started
                    && stages.all(|(price, step)| {
                        price.choice.placement == Placement::Cpu || step.work.compile_effort == 0
                    })
            };
            let mut venture = || {
                observed.venture(
                    kind,
                    &predictions,
                    basis,
                    [is_started, routes.get(1).is_some_and(is_compiled)],
                    machine.gpu.as_ref().map_or(0.0, |gpu| gpu.compile_seconds),
                )
            };
            let route =
                |placement| routes.iter().find(|route| route.placement == placement).cloned();
            match (is_long_lived && chosen == Placement::Cpu).then(&mut venture) {
                Some(Venture::Try(placement)) => return placement,
                Some(Venture::Prepare(placement)) => worth_preparing = route(placement),
                Some(Venture::Await(placement, seconds)) => {
                    worth_preparing = route(placement);
                    patience = Duration::try_from_secs_f64(seconds).ok();
                }
                Some(Venture::Nothing) | None => {}
            }
            chosen
        });
        let route = Route::take(routes, chosen);
        if let Some(recorder) = self.recorder().filter(|_| !problem.steps.is_empty()) {
            recorder.plan(Plan::new(problem, &route, conditions, basis));
        }
        let is_fair = chosen.is_some()
            && route.first_use_seconds == 0.0
            && patience.is_none()
            && self.recorder().is_none();
        Decision {
            route: Some(route),
            worth_preparing,
            patience,
            kind,
            began: is_fair.then(Instant::now),
        }
    }

    /// Notes how a program went. Its time counts only if its work `has_finished`.
    pub(super) fn learn(&self, decision: &Decision, course: Course, has_finished: bool) {
        let observed = || self.shared.planner.observed.lock();
        match (course, &decision.route, decision.began) {
            (Course::Failed, ..) => observed().0.observe_failure(decision.kind),
            (_, Some(route), Some(began)) if has_finished => {
                let seconds = began.elapsed().as_secs_f64();
                observed().0.observe(decision.kind, route.placement, route.seconds, seconds);
            }
            _ => {}
        }
    }

    /// Has `run` do a task where it is `planned`.
    ///
    /// Under [`Placement::Auto`], the CPU does not stand idle while the GPU gets ready, unless the
    /// task `is_tied` to that. And if the GPU fails, `run` is called again with the CPU, unless the
    /// error is [`Error::PartlyUpdated`] or blames the arguments.
    pub(super) fn place<'t, 'a, R>(
        &self,
        task: &mut Task<'t, 'a>,
        planned: Placement,
        is_tied: bool,
        course: &mut Course,
        mut run: impl FnMut(&mut Task<'t, 'a>, Site<'_>) -> Result<R>,
    ) -> Result<R> {
        let is_auto = self.placement == Placement::Auto && planned != Placement::Cpu;
        let ticket = (is_auto && !is_tied && !self.is_ready(task))
            .then(|| self.prepare_in_background(self.kernels(task), &task.operands.pass.program));
        let mut attempt = |task: &mut Task<'t, 'a>, mut placement| {
            let mut joining = None;
            if let Some(ticket) = ticket.as_ref().filter(|_| placement != Placement::Cpu) {
                let can_join = task.algorithm.access().is_one_sweep() && !task.has_device_data();
                // A GPU that failed after the CPU had begun an update would leave it half done.
                if can_join && !task.operands.pass.updated.is_empty() {
                    placement = Placement::Cpu;
                } else if can_join {
                    joining = Some(Site::Joining { ticket, shares: placement == Placement::Both });
                } else if self.is_quicker_on_cpu(task) {
                    placement = Placement::Cpu;
                } else {
                    ticket.wait();
                }
            }
            let explained = self.explain_for_profile(task, placement);
            let site = match (joining, placement) {
                (Some(joining), _) => joining,
                (_, Placement::Gpu) => Site::Gpu(self.queue()?),
                (_, Placement::Both) => Site::Both(self.queue()?),
                _ => Site::Cpu,
            };
            let result = self.with_room(|| run(task, site))?;
            if let Some((recorder, mut explanation)) = explained {
                if joining.is_some() {
                    explanation.placement =
                        if task.gpu_has_joined { Placement::Both } else { Placement::Cpu };
                }
                recorder.decide(explanation);
            }
            Ok(result)
        };
        match attempt(task, planned) {
            Err(error) if is_auto && can_retry(&error, task) => {
                *course = Course::Failed;
                self.warn_of_fallback(&error);
                attempt(task, Placement::Cpu)
            }
            outcome => outcome,
        }
    }

    /// Runs `work`, and again for as long as it lacks device memory that idle tensors can give up.
    pub fn with_room<R>(&self, mut work: impl FnMut() -> Result<R>) -> Result<R> {
        loop {
            match work() {
                Err(Error::OutOfDeviceMemory { needed, available })
                    if self.shared.options.device_budget.is_none_or(|budget| needed <= budget)
                        && self
                            .shared
                            .residents
                            .evict(needed.saturating_sub(available).max(1))? => {}
                outcome => return outcome,
            }
        }
    }

    fn is_ready(&self, task: &Task<'_, '_>) -> bool {
        let program = &task.operands.pass.program;
        self.started_device().is_some_and(|device| {
            self.kernels(task).iter().all(|kernel| kernel.is_compiled(device, program))
        })
    }

    /// Whether the CPU would finish before a GPU that has yet to get ready.
    fn is_quicker_on_cpu(&self, task: &Task<'_, '_>) -> bool {
        let work = &self.describe_task(task).steps[0].work;
        let (machine, _) = self.machine();
        match &plan::predict(work, &machine, self.readiness())[..] {
            [on_cpu, on_gpu, ..] => on_cpu.seconds < on_gpu.seconds + on_gpu.first_use_seconds,
            _ => true,
        }
    }

    /// Whether it has turned out that there is no GPU to use.
    pub(super) fn is_without_gpu(&self) -> bool {
        let is_without = self.readiness() == Readiness::Unusable;
        if is_without {
            self.warn_of_failed_start();
        }
        is_without
    }

    fn warn_of_failed_start(&self) {
        if let (true, Err(error)) = (self.has_prepared_in_background(), self.queue()) {
            self.warn_of_fallback(&error);
        }
    }

    pub(super) fn warn_of_fallback(&self, error: &Error) {
        // A long-lived process looks for a GPU unasked, so it is no news that there is none.
        let is_absent =
            matches!(error, Error::NoGpu(NoGpu::NoDriver(_) | NoGpu::NoDevice | NoGpu::Forked));
        let is_news = !is_absent || !self.shared.options.is_long_lived;
        if is_news && !self.shared.planner.has_warned.swap(true, Relaxed) {
            (self.shared.planner.warn)(&format!("running on the CPU instead: {error}"));
        }
    }
}

fn is_trivial<'w>(stages: impl IntoIterator<Item = &'w Work>) -> bool {
    let times = stages.into_iter().map(|work| work.serial_seconds(&ASSUMED.cpu));
    let (total, longest) =
        times.fold((0.0, 0.0_f64), |(total, longest), time| (total + time, longest.max(time)));
    total < TRIVIAL_SECONDS || longest < LAUNCH_SECONDS
}

/// Whether an error is the GPU's, rather than one that the CPU would meet too.
pub(super) fn blames_gpu(error: &Error) -> bool {
    !matches!(
        error,
        Error::Invalid(_)
            | Error::LengthMismatch(..)
            | Error::PartlyUpdated(_)
            | Error::Io(_)
            | Error::Interrupted
    )
}

/// Whether the CPU could succeed where the GPU failed.
fn can_retry(error: &Error, task: &Task<'_, '_>) -> bool {
    matches!(error, Error::OutOfDeviceMemory { .. } | Error::Kernel { .. })
        || blames_gpu(error) && !task.has_device_data()
}
