//! A recording, boiled down to where its time went.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::saved::known_phases;
use crate::profile::{Phase, Profile};

/// Equal slices of time in a timeline.
const SLICES: usize = 100;

/// Where the time of one call went.
///
/// Phases may overlap, so their [`busy`](Self::busy) times can add up to more than the call took.
/// The times [`alone`](Self::alone) and the [`overlap`](Self::overlap) cannot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Phases {
    /// Seconds during which each phase was under way on at least one stream or thread.
    #[serde(rename = "phases", deserialize_with = "known_phases")]
    pub busy: BTreeMap<Phase, f64>,
    /// Seconds during which each phase was the only one under way.
    #[serde(rename = "phases_alone", deserialize_with = "known_phases")]
    pub alone: BTreeMap<Phase, f64>,
    /// Seconds during which several phases were under way.
    pub overlap: f64,
    /// Bytes that each phase moved.
    #[serde(rename = "phase_bytes", deserialize_with = "known_phases")]
    pub bytes: BTreeMap<Phase, u64>,
    /// The wall time of the recorded call.
    #[serde(rename = "profiled_seconds")]
    pub seconds: f64,
    /// For each phase, a digit for each equal slice of the call: how many ninths of the slice the
    /// phase was busy, rounded up.
    #[serde(deserialize_with = "known_phases")]
    pub(crate) timeline: BTreeMap<Phase, String>,
}

impl Phases {
    /// Sums up a recording.
    pub fn of(profile: &Profile) -> Self {
        let mut phases = Self { seconds: profile.seconds, ..Self::default() };
        let mut intervals = BTreeMap::<Phase, Vec<(f64, f64)>>::new();
        for span in &profile.spans {
            intervals.entry(span.phase).or_default().push((span.start, span.end));
            *phases.bytes.entry(span.phase).or_default() += span.bytes as u64;
            phases.seconds = phases.seconds.max(span.end);
        }
        // A kernel that works in place moves what crossed the link without a copy.
        let in_place = [Phase::Upload, Phase::Download].map(|direction| {
            let transfers = profile.transfers.iter().filter(|each| each.direction == direction);
            let crossed: u64 = transfers.map(|transfer| transfer.bytes as u64).sum();
            crossed.saturating_sub(phases.moved(direction))
        });
        phases.bytes.entry(Phase::LinkAndKernel).and_modify(|bytes| *bytes = in_place.iter().sum());
        phases.bytes.retain(|_, bytes| *bytes > 0);

        let mut edges = Vec::new();
        for (phase, intervals) in intervals {
            let union = union(intervals);
            phases.busy.insert(phase, length(&union));
            phases.timeline.insert(phase, timeline(&union, phases.seconds));
            edges.extend(union.iter().flat_map(|&(start, end)| [(start, phase), (end, phase)]));
        }
        edges.sort_by(|a, b| a.0.total_cmp(&b.0));

        // A phase's own intervals are disjoint, so each of its edges switches it on or off.
        let (mut active, mut last) = (Vec::new(), 0.0);
        for (time, phase) in edges {
            match active[..] {
                [] => {}
                [only] => *phases.alone.entry(only).or_default() += time - last,
                _ => phases.overlap += time - last,
            }
            match active.iter().position(|&other| other == phase) {
                Some(position) => drop(active.swap_remove(position)),
                None => active.push(phase),
            }
            last = time;
        }
        phases
    }

    pub(super) fn on_cpu(seconds: f64) -> Self {
        let all = BTreeMap::from([(Phase::Cpu, seconds)]);
        Self { busy: all.clone(), alone: all, seconds, ..Self::default() }
    }

    /// The busy seconds of `phase`: zero if it did not occur.
    pub(crate) fn time(&self, phase: Phase) -> f64 {
        self.busy.get(&phase).copied().unwrap_or(0.0)
    }

    pub(crate) fn has(&self, phase: Phase) -> bool {
        self.busy.contains_key(&phase)
    }

    pub(crate) fn moved(&self, phase: Phase) -> u64 {
        self.bytes.get(&phase).copied().unwrap_or(0)
    }

    pub(crate) fn uses_gpu(&self) -> bool {
        self.has(Phase::Kernel) || self.crosses_link()
    }

    pub(crate) fn crosses_link(&self) -> bool {
        [Phase::Upload, Phase::LinkAndKernel, Phase::Download].iter().any(|&link| self.has(link))
    }

    /// Seconds in no phase: the caller's own code, and the driver between one step and the next.
    pub(crate) fn other(&self) -> f64 {
        (self.seconds - self.overlap - self.alone.values().sum::<f64>()).max(0.0)
    }
}

/// The seconds covered by at least one of `intervals`.
pub(crate) fn covered(intervals: Vec<(f64, f64)>) -> f64 {
    length(&union(intervals))
}

fn length(disjoint: &[(f64, f64)]) -> f64 {
    disjoint.iter().fold(0.0, |sum, (start, end)| sum + (end - start))
}

fn union(mut intervals: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    intervals.sort_by(|a, b| a.0.total_cmp(&b.0));
    intervals.dedup_by(|next, kept| {
        let joins = next.0 <= kept.1;
        if joins {
            kept.1 = kept.1.max(next.1);
        }
        joins
    });
    intervals
}

fn timeline(disjoint: &[(f64, f64)], seconds: f64) -> String {
    let mut shares = [0.0; SLICES];
    for &(start, end) in disjoint {
        let [start, end] = [start, end].map(|time| time / seconds * SLICES as f64);
        let touched = shares.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize);
        for (slice, share) in touched {
            *share += end.min(slice as f64 + 1.0) - start.max(slice as f64);
        }
    }
    shares.iter().map(|share| char::from(b'0' + ((share * 9.0).ceil() as u8).min(9))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::{Span, Track};

    #[test]
    fn overlap_is_counted_once() {
        use Phase::{Download, Kernel, Upload};
        let spans =
            [(Upload, 0, 3), (Upload, 1, 4), (Kernel, 3, 5), (Kernel, 5, 6), (Download, 7, 8)];
        let span = |(phase, start, end): (Phase, u8, u8)| {
            let (track, label) = (Track::Stream(start.into()), String::new());
            Span { phase, track, start: start.into(), end: end.into(), bytes: 10, label, mark: 0 }
        };
        let profile = Profile { seconds: 8.0, spans: spans.map(span).into(), ..Profile::default() };
        let phases = Phases::of(&profile);

        assert_eq!(phases.busy, [(Upload, 4.0), (Kernel, 3.0), (Download, 1.0)].into());
        assert_eq!(phases.alone, [(Upload, 3.0), (Kernel, 2.0), (Download, 1.0)].into());
        assert_eq!((phases.overlap, phases.other(), phases.moved(Upload)), (1.0, 1.0, 20));
        assert_eq!(phases.timeline[&Download], format!("{}5{}", "0".repeat(87), "9".repeat(12)));
    }
}
