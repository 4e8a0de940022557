//! A recording for a terminal.

use super::findings::findings;
use super::text::{Grid, paragraph, plain};
use super::units::{bytes, percent, rate, time};
use crate::bench::Phases;
use crate::profile::{Phase, Profile};

const BAR: f64 = 30.0;

/// The time in each phase of `profile`, and its [`findings`](super::findings()), as plain text.
pub fn profile_summary(profile: &Profile) -> String {
    let phases = Phases::of(profile);
    let mut grid = Grid::new(["phase", "busy", "share", "bytes", "rate"]);
    let mut shares = Vec::new();
    let mut row = |name: &str, busy: f64, moved: u64| {
        let share = busy / phases.seconds.max(f64::MIN_POSITIVE);
        let traffic = (moved > 0 && busy > 0.0).then(|| [bytes(moved), rate(moved as f64 / busy)]);
        let cells = [name.into(), time(busy), percent(share)].into_iter();
        grid.rows.push(cells.chain(traffic.unwrap_or_default()).collect());
        shares.push(share);
    };
    for (&phase, &busy) in &phases.busy {
        row(phase.name(), busy, if phase == Phase::Allocate { 0 } else { phases.moved(phase) });
    }
    row("other", phases.other(), 0);

    let overlap = match phases.overlap {
        0.0 => String::new(),
        seconds => format!(", with phases overlapping for {}", time(seconds)),
    };
    let bar = |row: usize| "#".repeat((shares[row] * BAR).round() as usize);
    let table = plain(&grid.compact().to_text_with(bar));
    let mut text = format!("Profile: {} in all{overlap}\n{table}", time(phases.seconds));
    for finding in findings(profile) {
        let lead = format!("  {} at stake: ", time(finding.seconds));
        text += &paragraph(&lead, &format!("{} {}", finding.observation, finding.remedy));
    }
    text
}
