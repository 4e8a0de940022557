//! What changed between two runs.

use std::collections::HashMap;

use serde::Serialize;

use super::text::{Grid, paragraph, plain};
use super::units::{percent, size, time, times};
use crate::bench::Results;

/// Runs differ by more than the samples of one run do, so smaller changes than this never count.
const LEAST_NOISE: f64 = 0.05;
/// A spread is two thirds of a standard deviation, which makes this two of them.
const SPREADS: f64 = 3.0;

/// One measurement in two runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The case's name.
    pub case: String,
    /// Its size.
    pub n: usize,
    /// The way's name.
    pub way: String,
    /// The median seconds of the first run.
    pub before: f64,
    /// The median seconds of the second.
    pub after: f64,
    /// The relative difference that noise could explain.
    pub noise: f64,
    /// Whether the times differ by more than that.
    pub significant: bool,
}

/// Pairs the measurements that both runs verified.
pub fn changes(before: &Results, after: &Results) -> Vec<Change> {
    let verified = before.measurements.iter().filter(|each| each.verified);
    let earlier: HashMap<_, _> = verified.map(|each| (each.key(), each)).collect();
    let pairs = after.measurements.iter().filter(|each| each.verified).filter_map(|after| {
        let before = earlier.get(&after.key())?;
        let noise = (SPREADS * before.spread.hypot(after.spread)).max(LEAST_NOISE);
        Some(Change {
            case: after.case.name.clone(),
            n: after.case.n,
            way: after.way.clone(),
            before: before.seconds,
            after: after.seconds,
            noise,
            significant: (after.seconds / before.seconds).ln().abs() > noise.ln_1p(),
        })
    });
    pairs.collect()
}

/// A table of the [`changes`] beyond the noise, and a count of the rest.
pub fn comparison(before: &Results, after: &Results) -> String {
    let changes = changes(before, after);
    let mut grid = Grid::new(["case", "n", "way", "before", "after", "noise", "change"]);
    for change in changes.iter().filter(|change| change.significant) {
        let Change { case, n, way, before, after, noise, .. } = change.clone();
        let direction = if after < before { "faster" } else { "slower" };
        let ratio = format!("{} {direction}", times(before.max(after) / before.min(after)));
        grid.rows.push(vec![case, size(n), way, time(before), time(after), percent(noise), ratio]);
    }

    let (changed, paired) = (grid.rows.len(), changes.len());
    let mut notes = vec![format!("{changed} of {paired} measurements changed beyond the noise.")];
    for (run, results) in [("first", before), ("second", after)] {
        let (right, wrong): (Vec<_>, Vec<_>) =
            results.measurements.iter().partition(|each| each.verified);
        if right.len() > paired {
            notes.push(format!("Measured only in the {run} run: {}.", right.len() - paired));
        }
        notes.extend(wrong.iter().map(|each| {
            let (case, n, way) = each.key();
            format!("In the {run} run, {way} gave a wrong result for {case} at {}.", size(n))
        }));
    }
    if !before.setup.is_same_machine(&after.setup) {
        notes.push("The runs are from different machines.".into());
    }
    let table = if changed == 0 { String::new() } else { plain(&grid.to_text()) + "\n" };
    table + &paragraph("", &notes.join(" "))
}
