//! Places all the stages of a program together.
//!
//! What a stage costs depends only on its own choice and on where its inputs lie. So of the ways to
//! run the first stages that leave the same copies in the same places, only the quickest matters.
//! The search keeps those, which makes it exact unless there are more than it has room for.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::price::Copies;
use super::{Choice, Machine, Placement, Prediction, Price, Problem, Readiness};

/// Ways that are kept after each stage, over the number of stages, and at least.
const WAYS: (usize, usize) = (4096, 8);

/// An upload that serves later programs too counts as if this many shared it.
const SHARERS: f64 = 8.0;

/// What a stage that does not fit adds, when the user insists on the GPU: enough that any way in
/// which all fit is better. The executor then says what is missing.
const UNFIT_SECONDS: f64 = 1e6;

/// What a search takes as given.
#[derive(Clone, Copy)]
pub(crate) struct Conditions<'c> {
    pub machine: &'c Machine,
    pub readiness: Readiness,
    /// The user's. Only `Auto` leaves a choice of device.
    pub placement: Placement,
    /// The user's limit on device memory.
    pub budget: Option<usize>,
}

/// A choice for each stage.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Route {
    /// `Both` if some stage is shared, or else `Gpu` if one runs there that need not, or else `Cpu`.
    pub placement: Placement,
    pub stages: Vec<Price>,
    pub seconds: f64,
    /// Starting the GPU, compiling, and uploads that later programs will not repeat.
    pub first_use_seconds: f64,
    pub fits: bool,
}

/// One way to run the stages so far.
struct Way {
    copies: Copies,
    /// As for a [`Route`], as a number that only rises.
    rank: usize,
    score: f64,
    /// Its last stage's place in the search's trail.
    last: Option<usize>,
}

const RANKS: [Placement; 3] = [Placement::Cpu, Placement::Gpu, Placement::Both];

impl Conditions<'_> {
    pub(super) fn capacity(&self) -> usize {
        let memory = self.machine.gpu.as_ref().map_or(0, |gpu| gpu.memory_bytes / 10 * 9);
        self.budget.map_or(memory, |budget| budget.min(memory))
    }

    /// The choices for a stage, whether or not each can be made.
    pub(super) fn choices(&self, problem: &Problem, step: usize) -> SmallVec<[Choice; 6]> {
        let has_gpu = self.machine.gpu.is_some() && self.readiness != Readiness::Unusable;
        let (is_tied, splits) = (problem.is_tied_to_gpu(step), problem.steps[step].work.splits);
        let [cpu, gpu, both] = match self.placement {
            _ if !has_gpu => [true, false, false],
            Placement::Cpu => [true, false, false],
            Placement::Auto => [!is_tied, true, splits && !is_tied],
            Placement::Gpu => [false, true, false],
            Placement::Both => [false, true, splits && !is_tied],
        };
        let mut choices = SmallVec::new();
        choices.extend(cpu.then_some(Choice::on(Placement::Cpu)));
        choices.extend(both.then_some(Choice::on(Placement::Both)));
        for (keeps_inputs, outputs_on_device) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            let choice = Choice { placement: Placement::Gpu, keeps_inputs, outputs_on_device };
            choices.extend(gpu.then_some(choice));
        }
        choices
    }

    /// What the search minimises.
    pub(super) fn score(&self, price: &Price) -> f64 {
        let unfit = if price.needed_bytes > self.capacity() { UNFIT_SECONDS } else { 0.0 };
        price.seconds + price.one_off_seconds / SHARERS + unfit
    }

    /// The quickest route of each [placement](Route::placement) that there is one of, in the order
    /// CPU, GPU, both. If any fits in device memory, all do.
    pub fn search(&self, problem: &Problem) -> Vec<Route> {
        let most_ways = (WAYS.0 / problem.steps.len().max(1)).max(WAYS.1);
        let mut trail: Vec<(Price, Option<usize>)> = Vec::new();
        let mut ways = vec![Way { copies: Copies::new(), rank: 0, score: 0.0, last: None }];
        for step in 0..problem.steps.len() {
            let mut next: Vec<(Way, Price)> = Vec::new();
            for way in &ways {
                self.extend(problem, step, way, &mut next);
            }
            next.sort_by(|(a, _), (b, _)| a.score.total_cmp(&b.score));
            // The quickest of each rank stays in any case, so that the CPU always has a route.
            let mut seen = [false; RANKS.len()];
            ways.clear();
            for (way, price) in next {
                let is_first = !std::mem::replace(&mut seen[way.rank], true);
                let is_same = |other: &Way| other.rank == way.rank && other.copies == way.copies;
                if is_first || (ways.len() < most_ways && !ways.iter().any(is_same)) {
                    trail.push((price, way.last));
                    ways.push(Way { last: Some(trail.len() - 1), ..way });
                }
            }
        }

        let route = |rank: usize| {
            let last = ways.iter().find(|way| way.rank == rank)?.last;
            let back = std::iter::successors(last, |&stage| trail[stage].1);
            let mut stages: Vec<_> = back.map(|stage| trail[stage].0).collect();
            stages.reverse();
            Some(self.route(problem, RANKS[rank], stages))
        };
        let mut routes: Vec<Route> = (0..RANKS.len()).filter_map(route).collect();
        if routes.iter().any(|route| route.fits) {
            routes.retain(|route| route.fits);
        }
        routes
    }

    /// Adds to `next` each way to go on from `way`, with the price of the stage.
    fn extend(&self, problem: &Problem, step: usize, way: &Way, next: &mut Vec<(Way, Price)>) {
        for choice in self.choices(problem, step) {
            let mut copies = way.copies.clone();
            let Some(price) = problem.price(step, choice, &mut copies, self.machine) else {
                continue;
            };
            let rank = match choice.placement {
                Placement::Both => 2,
                Placement::Gpu => usize::from(!problem.is_tied_to_gpu(step)),
                _ => 0,
            };
            let (rank, score) = (way.rank.max(rank), way.score + self.score(&price));
            next.push((Way { copies, rank, score, last: way.last }, price));
            if self.placement == Placement::Both && choice.placement == Placement::Both {
                // The user has asked for every stage to be shared that can be.
                break;
            }
        }
    }

    fn route(&self, problem: &Problem, placement: Placement, stages: Vec<Price>) -> Route {
        let is_cold = self.readiness == Readiness::NotStarted;
        let on_gpu = || {
            problem
                .steps
                .iter()
                .zip(&stages)
                .filter(|(_, price)| price.choice.placement != Placement::Cpu)
        };
        let kernels = on_gpu().flat_map(|(step, _)| &step.kernels);
        let due: FxHashSet<_> = kernels.filter(|kernel| is_cold || !kernel.is_compiled).collect();
        let effort: usize = due.iter().map(|kernel| kernel.compile_effort).sum();
        let preparing =
            self.machine.gpu.as_ref().filter(|_| on_gpu().next().is_some()).map_or(0.0, |gpu| {
                effort as f64 * gpu.compile_seconds
                    + if is_cold { gpu.start_up_seconds } else { 0.0 }
            });
        Route {
            placement,
            seconds: stages.iter().map(|price| price.seconds).sum(),
            first_use_seconds: preparing
                + stages.iter().map(|price| price.one_off_seconds).sum::<f64>(),
            fits: stages.iter().all(|price| price.needed_bytes <= self.capacity()),
            stages,
        }
    }
}

impl Route {
    /// The routes as rivals. What the first has to pay for anyway is no cost of the others.
    pub fn predictions(routes: &[Self]) -> SmallVec<[Prediction; 3]> {
        let prediction = |route: &Self| Prediction {
            placement: route.placement,
            seconds: route.seconds,
            first_use_seconds: (route.first_use_seconds - routes[0].first_use_seconds).max(0.0),
            phases: Vec::new(),
            bottleneck: "",
        };
        routes.iter().map(prediction).collect()
    }

    /// The route with this placement. Where the user has left no choice, that is the last.
    pub fn take(mut routes: Vec<Self>, placement: Option<Placement>) -> Self {
        let chosen = routes.iter().position(|route| Some(route.placement) == placement);
        routes.swap_remove(chosen.unwrap_or(routes.len() - 1))
    }
}
