//! The lines of JSON in which results are saved.

use std::collections::{BTreeMap, HashMap};

use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::{Measurement, Results, Setup, break_evens};
use crate::profile::Phase;
use crate::{Error, Result};

/// The version of the format. Adding a field or a phase does not change it.
const FORMAT: u64 = 1;

/// Each line stands alone, so that files can be filtered and joined with ordinary tools.
#[derive(Serialize, Deserialize)]
struct Line<M, S> {
    #[serde(flatten)]
    measurement: M,
    format: u64,
    machine: S,
}

impl Results {
    /// The saved format, which `breakeven report` reads: a line of JSON for each measurement, then
    /// one for each [break-even size](Self::break_evens) of the cases that have several sizes.
    pub fn to_json_lines(&self) -> String {
        let measured = self.measurements.iter().map(|measurement| {
            let line = Line { measurement, format: FORMAT, machine: &self.setup };
            serde_json::to_string(&line).expect("the keys of every map are names")
        });
        let mut cases = self.by_case();
        cases.retain(|case| case.iter().any(|each| each.case.n != case[0].case.n));
        let derived = cases.iter().flat_map(|case| break_evens(case, &self.setup)).map(|each| {
            json!({ "case": each.case, "break_even": each, "format": FORMAT }).to_string()
        });
        measured.chain(derived).map(|line| line + "\n").collect()
    }

    /// Reads saved results. Of several lines for one case, size and way, the last counts.
    ///
    /// Fields and phases that this version does not know are passed over, and so are lines with no
    /// brace in them, such as a title or what a program said on stderr.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `text` holds no measurement, or naming the first line that is damaged,
    /// in a newer format, or from another machine than those above it.
    pub fn from_json_lines(text: &str) -> Result<Self> {
        let mut results: Option<Self> = None;
        let mut positions = HashMap::new();
        for (index, line) in text.lines().enumerate() {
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
}

/// Gives `None` for a line that is no JSON, or that only states what follows from the others.
fn parse(line: &str) -> Result<Option<Line<Measurement, Setup>>, String> {
    if !line.contains(['{', '}']) {
        return Ok(None);
    }
    let foreign = "it is not a result saved by `breakeven bench --json` or `sweep --json`";
    // Joined files have a byte order mark wherever one of them began.
    let value: Value = match serde_json::from_str(line.trim_start_matches('\u{feff}')) {
        Ok(value) => value,
        Err(error) if error.is_eof() => {
            return Err("it is cut short; each result must be whole and on one line".into());
        }
        Err(error) => return Err(format!("{foreign} (bad JSON at column {})", error.column())),
    };
    match value["format"].as_u64() {
        Some(FORMAT) if value.get("break_even").is_some() => return Ok(None),
        Some(FORMAT) => {}
        Some(newer @ 2..) => {
            return Err(format!(
                "it is in format {newer}, and this version reads format {FORMAT}; update Breakeven"
            ));
        }
        _ => return Err(format!("{foreign} (it has no format version, such as \"format\":1)")),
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

/// Reads a map by phase, without the phases that a later version has added.
pub(super) fn known_phases<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<BTreeMap<Phase, T>, D::Error> {
    let known = |(name, value): (String, T)| {
        let phase: Result<_, D::Error> = Phase::deserialize(name.into_deserializer());
        Some((phase.ok()?, value))
    };
    Ok(BTreeMap::deserialize(deserializer)?.into_iter().filter_map(known).collect())
}
