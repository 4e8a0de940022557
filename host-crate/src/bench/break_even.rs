//! The size from which a way on the GPU beats one on the CPU.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{BASELINES, Measurement, Results, Setup, group_by};
use crate::profile::Phase;

/// To be expected to catch up, a way must cost at most this share of its rival for each further
/// element. Nearer than that, noise would decide where the lines meet.
const CATCHING_UP: f64 = 0.9;

/// How one GPU way compares with one CPU way over a range of sizes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BreakEven {
    /// The case's name.
    pub case: String,
    /// The GPU way.
    pub way: String,
    /// The CPU way.
    pub against: String,
    /// Whether the GPU way pays for a fresh process: start-up, loading kernels, empty pools.
    pub cold: bool,
    /// Where the two meet.
    #[serde(flatten)]
    pub crossing: Crossing,
}

/// Where the times of a GPU way and a CPU way meet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "crossing", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Crossing {
    /// The GPU wins at every size measured.
    #[non_exhaustive]
    Below {
        /// The smallest size measured.
        n: usize,
    },
    /// The GPU wins from a size that lies between two measured ones.
    #[non_exhaustive]
    At {
        /// That size, interpolated on logarithmic axes.
        n: usize,
    },
    /// The GPU loses at the largest size measured, but each further element costs it less.
    #[non_exhaustive]
    Beyond {
        /// The size at which it would catch up, by extrapolation.
        n: usize,
    },
    /// The GPU loses at the largest size measured, and is not catching up.
    #[non_exhaustive]
    Never {
        /// That size.
        largest: usize,
        /// How many times as long the GPU way takes there.
        slower_by: f64,
    },
}

/// Both ways at one size.
#[derive(Clone, Copy)]
struct Point {
    n: usize,
    gpu: f64,
    warm_gpu: f64,
    cpu: f64,
}

impl Results {
    /// Holds each way of `case` that runs on the GPU alone against the first two baselines, and
    /// against a way named `cpu`.
    ///
    /// Cold figures are those given to [`Way::cold`](super::Way::cold). If the case has none, they
    /// are estimated as the GPU's start-up plus a warm call.
    pub fn break_evens(&self, case: &str) -> Vec<BreakEven> {
        break_evens(&self.of_case(case), &self.setup)
    }
}

/// As [`Results::break_evens`], given the measurements of one case.
pub(crate) fn break_evens(case: &[&Measurement], setup: &Setup) -> Vec<BreakEven> {
    let ways = group_by(case.iter().copied().filter(|each| each.verified), |each| &each.way);
    let cold_was_measured = ways.iter().flatten().any(|each| each.cold.is_some());
    let start_up = setup.gpu.as_ref().map(|gpu| gpu.start_up);
    let time = |each: &Measurement, cold| match cold {
        false => Some(each.seconds),
        true if cold_was_measured => each.cold,
        true => start_up.filter(|_| each.phases.crosses_link()).map(|time| time + each.seconds),
    };

    let baselines = ways.iter().filter(|way| way[0].baseline).take(BASELINES);
    let own_cpu = ways.iter().find(|way| !way[0].baseline && way[0].way == "cpu");
    let times_by_size = |way: &[&Measurement]| -> BTreeMap<_, _> {
        way.iter().map(|each| (each.case.n, each.seconds)).collect()
    };
    let rivals: Vec<_> =
        baselines.chain(own_cpu).map(|way| (&way[0].way, times_by_size(way))).collect();

    let on_gpu = |each: &&Measurement| each.phases.uses_gpu() && !each.phases.has(Phase::Cpu);
    let mut found = Vec::new();
    for way in ways.iter().filter(|way| way.iter().all(on_gpu)) {
        for cold in [false, true] {
            for (rival, rival_times) in &rivals {
                let point = |each: &&Measurement| {
                    let (n, warm_gpu) = (each.case.n, each.seconds);
                    let (gpu, cpu) = (time(each, cold)?, *rival_times.get(&n)?);
                    Some(Point { n, gpu, warm_gpu, cpu })
                };
                let mut points: Vec<_> = way.iter().filter_map(point).collect();
                points.sort_by_key(|point| point.n);
                found.extend(crossing(&points).map(|crossing| BreakEven {
                    case: way[0].case.name.clone(),
                    way: way[0].way.clone(),
                    against: rival.to_string(),
                    cold,
                    crossing,
                }));
            }
        }
    }
    found
}

fn crossing(points: &[Point]) -> Option<Crossing> {
    let (first, last) = (points.first()?, points.last()?);
    let Some(last_loss) = points.iter().rposition(|point| point.gpu >= point.cpu) else {
        return Some(Crossing::Below { n: first.n });
    };
    if let [loss, win, ..] = points[last_loss..] {
        let [behind, ahead] = [loss.gpu / loss.cpu, win.cpu / win.gpu].map(f64::ln);
        let growth = (win.n as f64 / loss.n as f64).powf(behind / (behind + ahead));
        return Some(Crossing::At { n: (loss.n as f64 * growth).round() as usize });
    }

    // Start-up varies from one process to the next, so the slope comes from the warm times.
    let origin = Point { n: 0, gpu: 0.0, warm_gpu: 0.0, cpu: 0.0 };
    let from = if first.n < last.n { first } else { &origin };
    let elements = (last.n - from.n) as f64;
    let gpu_slope = (last.warm_gpu - from.warm_gpu).max(0.0) / elements;
    let cpu_slope = (last.cpu - from.cpu) / elements;
    Some(if gpu_slope < CATCHING_UP * cpu_slope {
        let further = (last.gpu - last.cpu) / (cpu_slope - gpu_slope);
        Crossing::Beyond { n: (last.n as f64 + further).round() as usize }
    } else {
        Crossing::Never { largest: last.n, slower_by: last.gpu / last.cpu }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A CPU that takes 1 for each element, against a GPU with a fixed cost and a cost for each.
    fn against_linear_gpu(fixed: f64, each: f64) -> Option<Crossing> {
        let point = |n: usize| {
            let gpu = fixed + each * n as f64;
            Point { n, gpu, warm_gpu: gpu, cpu: n as f64 }
        };
        crossing(&[100, 1000, 10_000].map(point))
    }

    #[test]
    fn each_kind_of_crossing_is_told_apart() {
        assert_eq!(against_linear_gpu(10.0, 0.5), Some(Crossing::Below { n: 100 }));
        assert_eq!(against_linear_gpu(3000.0, 0.0), Some(Crossing::At { n: 3000 }));
        assert_eq!(against_linear_gpu(50_000.0, 0.5), Some(Crossing::Beyond { n: 100_000 }));
        let never = Crossing::Never { largest: 10_000, slower_by: 2.0 };
        assert_eq!(against_linear_gpu(0.0, 2.0), Some(never));
        assert_eq!(crossing(&[]), None);
    }

    #[test]
    fn a_lucky_early_win_is_not_the_crossing() {
        let point = |(n, gpu)| Point { n, gpu, warm_gpu: gpu, cpu: 1.0 };
        let points = [(1, 0.9), (100, 2.0), (10_000, 0.5)].map(point);
        assert_eq!(crossing(&points), Some(Crossing::At { n: 1000 }));
    }
}
