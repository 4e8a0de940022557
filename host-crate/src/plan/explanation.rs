//! Why a job runs where it does, and what would change that.

use std::fmt;

use serde::Serialize;

use super::{Machine, ObservedTimes, Placement, Readiness, Traffic, Work, predict};
use crate::phase::Phase;
use crate::units::Seconds;

/// The expected cost of a job on one placement.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    /// The placement.
    pub placement: Placement,
    /// Its wall time once the GPU is started and the kernel compiled.
    pub seconds: f64,
    /// What starting and compiling add, if they are still to be done.
    pub first_use_seconds: f64,
    /// The time in each phase. Phases overlap, so these can add up to more than the wall time.
    pub phases: Vec<(Phase, f64)>,
    /// What limits it, such as `"the link"`.
    pub bottleneck: &'static str,
}

/// Where the figures behind a prediction come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// This machine's measured profile.
    Measured,
    /// Typical figures: this machine has not been measured yet.
    Assumed,
    /// Another machine's profile.
    OtherMachine,
}

impl Basis {
    /// Writes the line that says whose figures these are.
    pub(super) fn introduce(
        self,
        formatter: &mut fmt::Formatter<'_>,
        machine: &str,
    ) -> fmt::Result {
        let machine = machine.escape_debug();
        match self {
            Self::Measured => writeln!(formatter, "Predicted for {machine}:"),
            Self::Assumed => writeln!(
                formatter,
                "Predicted from typical figures (`breakeven devices` measures this machine):"
            ),
            Self::OtherMachine => {
                writeln!(formatter, "PREDICTION for another machine, not a measurement: {machine}:")
            }
        }
    }
}

/// Each placement's predicted cost for one job. It prints as a short report.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The kind of job, such as `"sort"`.
    pub job: &'static str,
    /// Its number of elements.
    pub len: usize,
    /// Where it runs.
    pub placement: Placement,
    /// One for each placement that could run it.
    pub predictions: Vec<Prediction>,
    /// What would make it quicker, or move it elsewhere.
    pub advice: Vec<String>,
    /// The machine that the predictions are for.
    pub machine: String,
    /// Where that machine's figures come from.
    pub basis: Basis,
    /// In a profile, the [mark](crate::profile::mark) of its last operation.
    #[serde(skip)]
    pub mark: u64,
    #[serde(skip)]
    work: Work,
}

impl Explanation {
    pub(crate) fn new(
        work: &Work,
        placement: Placement,
        predictions: &[Prediction],
        machine: &Machine,
        basis: Basis,
    ) -> Self {
        Self {
            job: work.name,
            len: work.len,
            placement,
            predictions: predictions.to_vec(),
            advice: advise(work, predictions, machine),
            machine: machine.describe(predictions.len() > 1),
            basis,
            mark: 0,
            work: work.clone(),
        }
    }

    /// The same job, predicted for a fresh process on another machine.
    #[must_use]
    pub fn for_machine(&self, machine: &Machine) -> Self {
        let predictions = predict(&self.work, machine, Readiness::NotStarted);
        let placement = match predictions.get(1) {
            Some(on_gpu) if self.work.has_device_data() => on_gpu.placement,
            _ => ObservedTimes::default().choose(self.work.kind(), &predictions, false),
        };
        Self::new(&self.work, placement, &predictions, machine, Basis::OtherMachine)
    }
}

fn quickest(predictions: &[Prediction]) -> Option<&Prediction> {
    predictions.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds))
}

fn advise(work: &Work, predictions: &[Prediction], machine: &Machine) -> Vec<String> {
    let (Some(best), [on_cpu, on_gpu, ..]) = (quickest(predictions), predictions) else {
        return Vec::new();
    };
    let mut advice = Vec::new();
    let mut consider = |change: &str, changed: Work, jobs: f64| {
        let predictions = predict(&changed, machine, Readiness::Started);
        if let Some(then) =
            quickest(&predictions).filter(|then| then.seconds / jobs < 0.8 * best.seconds)
        {
            advice.push(format!(
                "{change}: {} on {}.",
                Seconds(then.seconds / jobs),
                then.placement
            ));
        }
    };
    let with = |lie: fn(Traffic) -> Traffic| Work {
        reads: lie(work.reads),
        writes: lie(work.writes),
        ..work.clone()
    };
    consider(
        "With the arrays in a PinnedVec",
        with(|was| Traffic { pageable: 0.0, pinned: was.on_host(), ..was }),
        1.0,
    );
    consider(
        "With the arrays kept on the device",
        with(|was| Traffic { device: was.total(), ..Traffic::default() }),
        1.0,
    );
    if work.splits && !work.has_device_data() {
        let batched =
            with(|was| Traffic { pageable: 1000.0 * was.on_host(), ..Traffic::default() });
        consider(
            "In a batch of 1000 such jobs, each",
            Work { len: work.len.saturating_mul(1000), ..batched },
            1000.0,
        );
    }
    let saving = on_cpu.seconds - best.seconds;
    if saving > 0.0 && on_gpu.first_use_seconds > saving {
        let (cost, calls) =
            (Seconds(on_gpu.first_use_seconds), (on_gpu.first_use_seconds / saving).ceil());
        advice.push(format!(
            "The GPU's first use costs {cost}, which {calls} such jobs in one process repay."
        ));
    }
    advice
}

impl fmt::Display for Explanation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{} of {} elements, placed on {}", self.job, self.len, self.placement)?;
        self.basis.introduce(formatter, &self.machine)?;
        for Prediction { placement, seconds, first_use_seconds, phases, bottleneck } in
            &self.predictions
        {
            write!(formatter, "  {placement:<5}{:>9}, limited by {bottleneck}", Seconds(*seconds))?;
            if *first_use_seconds > 0.0 {
                write!(formatter, "; {} the first time", Seconds(seconds + first_use_seconds))?;
            }
            let phases: Vec<_> = phases
                .iter()
                .map(|(phase, seconds)| format!("{} {}", phase.name(), Seconds(*seconds)))
                .collect();
            writeln!(formatter, "\n       {}", phases.join(", "))?;
        }
        self.advice.iter().try_for_each(|advice| writeln!(formatter, "{advice}"))
    }
}
