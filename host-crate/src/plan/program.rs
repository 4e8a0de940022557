//! The plan of a whole program, as users read it.

use std::fmt;

use serde::Serialize;

use super::{Basis, Conditions, Machine, ObservedTimes, Placement, Problem, Readiness, Route};
use crate::units::{Bytes, Seconds};

/// Stages that are listed when a plan is printed.
const MOST_SHOWN: usize = 40;

/// One kernel, or one algorithm with the arithmetic before it fused in.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PlannedStage {
    /// What it does, such as `"sort"`.
    pub name: &'static str,
    /// Its number of elements. Of a selection's, half are taken to remain.
    pub len: usize,
    /// Where it runs.
    pub placement: Placement,
    /// Its time, with the transfers that it causes.
    pub seconds: f64,
    /// Bytes that cross PCIe to the GPU for it.
    pub uploaded_bytes: u64,
    /// Bytes that come back.
    pub downloaded_bytes: u64,
}

/// Where each stage of a program runs, and what that is predicted to cost. It prints as a table.
///
/// Times are those once the GPU has started and the kernels are compiled.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// In the order in which they run.
    pub stages: Vec<PlannedStage>,
    /// Bytes that cross PCIe, either way.
    pub pcie_bytes: u64,
    /// The time of all the stages.
    pub seconds: f64,
    /// What starting the GPU, compiling, and uploading data that then stays there add to that.
    pub first_use_seconds: f64,
    /// The time with every stage on the CPU.
    pub all_cpu_seconds: f64,
    /// The time with every stage on the GPU, if there is one and they fit.
    pub all_gpu_seconds: Option<f64>,
    /// What first use adds to that.
    pub all_gpu_first_use_seconds: Option<f64>,
    /// The machine that the predictions are for.
    pub machine: String,
    /// Where that machine's figures come from.
    pub basis: Basis,
    #[serde(skip)]
    problem: Problem,
}

impl Plan {
    pub(crate) fn new(
        problem: &Problem,
        route: &Route,
        conditions: Conditions<'_>,
        basis: Basis,
    ) -> Self {
        let all_on =
            |placement| Route::take(Conditions { placement, ..conditions }.search(problem), None);
        let has_gpu =
            conditions.machine.gpu.is_some() && conditions.readiness != Readiness::Unusable;
        let all_gpu = has_gpu.then(|| all_on(Placement::Gpu)).filter(|route| route.fits);
        let stages = problem.steps.iter().zip(&route.stages).map(|(step, price)| PlannedStage {
            name: step.work.name,
            len: step.work.len,
            placement: price.choice.placement,
            seconds: price.seconds,
            uploaded_bytes: price.uploaded as u64,
            downloaded_bytes: price.downloaded as u64,
        });
        Self {
            stages: stages.collect(),
            pcie_bytes: route
                .stages
                .iter()
                .map(|price| price.uploaded + price.downloaded)
                .sum::<f64>() as u64,
            seconds: route.seconds,
            first_use_seconds: route.first_use_seconds,
            all_cpu_seconds: all_on(Placement::Cpu).seconds,
            all_gpu_seconds: all_gpu.as_ref().map(|route| route.seconds),
            all_gpu_first_use_seconds: all_gpu.map(|route| route.first_use_seconds),
            machine: conditions.machine.describe(has_gpu),
            basis,
            problem: problem.clone(),
        }
    }

    /// The same program, planned for a fresh process on another machine.
    #[must_use]
    pub fn for_machine(&self, machine: &Machine) -> Self {
        let (readiness, placement) = (Readiness::NotStarted, Placement::Auto);
        let conditions = Conditions { machine, readiness, placement, budget: None };
        let routes = conditions.search(&self.problem);
        let chosen = ObservedTimes::default().choose(0, &Route::predictions(&routes), false);
        Self::new(
            &self.problem,
            &Route::take(routes, Some(chosen)),
            conditions,
            Basis::OtherMachine,
        )
    }

    /// Adds the plan of a program that ran after this one.
    pub(crate) fn append(&mut self, later: Self) {
        self.stages.extend(later.stages);
        self.pcie_bytes = self.pcie_bytes.saturating_add(later.pcie_bytes);
        self.seconds += later.seconds;
        self.first_use_seconds += later.first_use_seconds;
        self.all_cpu_seconds += later.all_cpu_seconds;
        self.all_gpu_seconds = self.all_gpu_seconds.zip(later.all_gpu_seconds).map(|(a, b)| a + b);
        // Most of each is the start of the GPU, which is paid for once.
        let first_uses = self.all_gpu_first_use_seconds.zip(later.all_gpu_first_use_seconds);
        self.all_gpu_first_use_seconds = first_uses.map(|(a, b)| a.max(b));
        self.problem.append(later.problem);
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.stages.len() == 1 { "" } else { "s" };
        writeln!(formatter, "A program of {} stage{plural}", self.stages.len())?;
        self.basis.introduce(formatter, &self.machine)?;
        let mut row = |cells: [&dyn fmt::Display; 6]| {
            let [name, len, place, time, up, down] = cells;
            writeln!(formatter, "  {name:<14}{len:>12}  {place:<6}{time:>9}{up:>12}{down:>12}")
        };
        row([&"stage", &"elements", &"place", &"time", &"uploaded", &"downloaded"])?;
        for stage in self.stages.iter().take(MOST_SHOWN) {
            let (up, down) = (Bytes(stage.uploaded_bytes), Bytes(stage.downloaded_bytes));
            row([&stage.name, &stage.len, &stage.placement, &Seconds(stage.seconds), &up, &down])?;
        }
        if self.stages.len() > MOST_SHOWN {
            writeln!(formatter, "  and {} more", self.stages.len() - MOST_SHOWN)?;
        }
        let mut total = |name: &str, seconds: f64, first_use: f64, rest: &str| {
            write!(formatter, "{name:<16}{:>9}{rest}", Seconds(seconds))?;
            if first_use > 0.0 {
                write!(formatter, "; {} the first time", Seconds(seconds + first_use))?;
            }
            writeln!(formatter)
        };
        let moved = format!(", with {} over PCIe", Bytes(self.pcie_bytes));
        total("Total", self.seconds, self.first_use_seconds, &moved)?;
        total("All on the CPU", self.all_cpu_seconds, 0.0, "")?;
        match self.all_gpu_seconds.zip(self.all_gpu_first_use_seconds) {
            Some((seconds, first_use)) => total("All on the GPU", seconds, first_use, ""),
            None => writeln!(
                formatter,
                "All on the GPU  not possible: there is none, or too little memory"
            ),
        }
    }
}
