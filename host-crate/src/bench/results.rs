//! Measurements as plain data, and the lines of JSON in which they are saved.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Case, Phases, Setup};
use crate::{Error, Result};

/// The version of the saved format. Adding a field does not change it.
pub(super) const FORMAT: u64 = 1;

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

/// Each line stands alone, so that files can be filtered and joined with ordinary tools.
#[derive(Serialize, Deserialize)]
struct Line<M, S> {
    #[serde(flatten)]
    measurement: M,
    format: u64,
    machine: S,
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

    /// This measurement as one line of the saved format, without its newline.
    pub fn to_json(&self, setup: &Setup) -> String {
        let line = Line { measurement: self, format: FORMAT, machine: setup };
        serde_json::to_string(&line).expect("the keys of every map are names")
    }

    /// What tells one measurement of a run from another.
    pub(crate) fn key(&self) -> (&str, usize, &str) {
        (&self.case.name, self.case.n, &self.way)
    }
}

impl Results {
    /// The saved format: a line of JSON for each measurement.
    pub fn to_json_lines(&self) -> String {
        self.measurements.iter().map(|each| each.to_json(&self.setup) + "\n").collect()
    }

    /// Reads saved results. Of several lines for one case, size and way, the last counts.
    pub fn from_json_lines(text: &str) -> Result<Self> {
        let mut results: Option<Self> = None;
        let mut positions = HashMap::new();
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let invalid = |cause: String| Error::Invalid(format!("line {}: {cause}", index + 1));
            let Some(Line { measurement, machine, .. }) = parse(line).map_err(invalid)? else {
                continue;
            };
            let results = results
                .get_or_insert_with(|| Self { setup: machine.clone(), measurements: Vec::new() });
            if !results.setup.is_same_machine(&machine) {
                return Err(invalid("it is from another machine; keep a file for each".into()));
            }
            let key = (measurement.case.name.clone(), measurement.case.n, measurement.way.clone());
            let next = results.measurements.len();
            match *positions.entry(key).or_insert(next) {
                position if position == next => results.measurements.push(measurement),
                position => results.measurements[position] = measurement,
            }
        }
        results.ok_or_else(|| {
            Error::Invalid("it holds no measurements; `breakeven bench --json` prints them".into())
        })
    }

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

/// Gives `None` for a line that is blank, or that only states what follows from the others.
fn parse(line: &str) -> Result<Option<Line<Measurement, Setup>>, String> {
    if line.trim().is_empty() {
        return Ok(None);
    }
    let foreign = "it is not a result saved by `breakeven bench --json` or `sweep --json`";
    let value: serde_json::Value =
        serde_json::from_str(line).map_err(|error| format!("{foreign} ({error})"))?;
    match value["format"].as_u64() {
        Some(FORMAT) if value.get("break_even").is_some() => return Ok(None),
        Some(FORMAT) => {}
        Some(other) => {
            return Err(format!(
                "it is in format {other}, and this version reads format {FORMAT}; update Breakeven"
            ));
        }
        None => return Err(format!("{foreign} (it has no format version)")),
    }
    let line: Line<Measurement, Setup> =
        serde_json::from_value(value).map_err(|error| format!("it is damaged: {error}"))?;
    let Measurement { case, seconds, cold, .. } = &line.measurement;
    // Charts have logarithmic axes that span these.
    let is_plausible = |seconds: f64| (1e-15..1e9).contains(&seconds);
    if case.n == 0 || !is_plausible(*seconds) || !cold.is_none_or(is_plausible) {
        return Err("it is damaged: its size or time is out of range".into());
    }
    Ok(Some(line))
}
