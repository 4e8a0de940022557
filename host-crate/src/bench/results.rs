//! Measurements as plain data.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Case, Phases, Setup};

/// One way of doing one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Measurement {
    /// The job and its size.
    #[serde(flatten)]
    pub case: Case,
    /// The way's name.
    pub way: String,
    /// The median wall time of a warm call.
    pub seconds: f64,
    /// Whether the output was right. If not, no time here means anything.
    pub verified: bool,
    /// Half the interquartile range of the samples, as a fraction of their median.
    pub spread: f64,
    /// How many samples were taken.
    pub samples: usize,
    /// The wall time of the first call, with the GPU already started.
    pub first_call: f64,
    /// The wall time of start-up and one call in a fresh process, where that was measured.
    pub cold: Option<f64>,
    /// Whether this is plain CPU code that other ways are held against.
    pub baseline: bool,
    /// Where the time of one further, recorded call went.
    #[serde(flatten)]
    pub phases: Phases,
}

/// A machine and what was measured on it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Results {
    /// The machine.
    pub setup: Setup,
    /// The measurements, in the order in which they were taken.
    pub measurements: Vec<Measurement>,
}

impl Measurement {
    pub(super) fn blank(case: &Case, way: &str) -> Self {
        Self {
            case: case.clone(),
            way: way.into(),
            seconds: 0.0,
            verified: false,
            spread: 0.0,
            samples: 0,
            first_call: 0.0,
            cold: None,
            baseline: false,
            phases: Phases::default(),
        }
    }

    /// What tells one measurement of a run from another.
    pub(crate) fn key(&self) -> (&str, usize, &str) {
        (&self.case.name, self.case.n, &self.way)
    }
}

impl Results {
    /// The measurements of each case, in the order in which the cases first appear.
    pub(crate) fn by_case(&self) -> Vec<Vec<&Measurement>> {
        group_by(&self.measurements, |measurement| &measurement.case.name)
    }

    pub(crate) fn of_case(&self, name: &str) -> Vec<&Measurement> {
        self.measurements.iter().filter(|each| each.case.name == name).collect()
    }
}

/// Groups measurements that have the same `key`, keeping their order.
pub(crate) fn group_by<'a, K: Eq + std::hash::Hash>(
    measurements: impl IntoIterator<Item = &'a Measurement>,
    key: impl Fn(&'a Measurement) -> K,
) -> Vec<Vec<&'a Measurement>> {
    let (mut groups, mut positions) = (Vec::<Vec<_>>::new(), HashMap::new());
    for measurement in measurements {
        let position = *positions.entry(key(measurement)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(measurement);
    }
    groups
}
