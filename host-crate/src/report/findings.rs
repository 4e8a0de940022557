//! Waste that a recording shows, with its cost and its remedy.

use std::collections::HashMap;

use serde::Serialize;

use super::units::{bytes, time};
use crate::bench::covered;
use crate::profile::{Phase, Profile, Transfer};

/// Waste below this share of the recording, start-up aside, is not worth a finding.
const NOTABLE: f64 = 0.05;
/// Smaller copies are bound by latency, which pinning does not shorten.
const WORTH_PINNING: usize = 1 << 20;
const MANY_LAUNCHES: usize = 50;
/// A kernel this short costs about as much to launch as to run.
const TINY_KERNEL: f64 = 20e-6;
/// Launches that each have this much data sent to them are the chunks of a large job.
const CHUNK: usize = 64 << 10;
/// A longer wait between two launches is the caller's own work.
const LAUNCH_GAP: f64 = 50e-6;

/// A kind of waste.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Waste {
    /// The same host array is uploaded again and again.
    RepeatedUpload,
    /// A download is uploaded straight back.
    RoundTrip,
    /// Large copies use ordinary memory.
    OrdinaryMemory,
    /// Many kernels do almost nothing.
    TinyLaunches,
    /// Start-up takes longer than the work.
    StartUp,
}

/// Something that a recorded stretch of code could do better.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub waste: Waste,
    /// The time at stake: the most that the remedy could save.
    pub seconds: f64,
    /// What was seen, as a sentence.
    pub observation: String,
    /// What to do about it, as a sentence.
    pub remedy: String,
}

/// The waste in `profile`, costliest first.
pub fn findings(profile: &Profile) -> Vec<Finding> {
    let [repeated, round_trips] = needless_uploads(profile);
    let all = [
        repeated,
        round_trips,
        ordinary_memory(profile),
        tiny_launches(profile),
        start_up(profile),
    ];
    let least = NOTABLE * (profile.seconds - busy(profile, is_start_up));
    let mut found: Vec<_> = all.into_iter().flatten().filter(|each| each.seconds > least).collect();
    found.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    found
}

fn is_start_up(phase: Phase) -> bool {
    matches!(phase, Phase::StartUp | Phase::Compile)
}

fn busy(profile: &Profile, includes: impl Fn(Phase) -> bool) -> f64 {
    let spans = profile.spans.iter().filter(|span| includes(span.phase));
    covered(spans.map(|span| (span.start, span.end)).collect())
}

fn total<'a>(transfers: impl IntoIterator<Item = &'a Transfer>) -> usize {
    transfers.into_iter().map(|transfer| transfer.bytes).sum()
}

/// The share of all copying time that falls to `moved` bytes.
fn copy_time(profile: &Profile, moved: usize) -> f64 {
    use Phase::*;
    let copying = busy(profile, |phase| matches!(phase, Stage | Upload | LinkAndKernel | Download));
    copying * moved as f64 / total(&profile.transfers).max(1) as f64
}

/// Uploads of an array that was last seen going up, and of one that was last seen coming down.
fn needless_uploads(profile: &Profile) -> [Option<Finding>; 2] {
    let mut last_direction = HashMap::new();
    let (mut repeated, mut returned) = (Vec::new(), Vec::new());
    for transfer in &profile.transfers {
        let last = last_direction.insert((transfer.address, transfer.bytes), transfer.direction);
        match (last, transfer.direction) {
            (Some(Phase::Upload), Phase::Upload) => repeated.push(transfer),
            (Some(Phase::Download), Phase::Upload) => returned.push(transfer),
            _ => {}
        }
    }
    let finding = |waste, uploads: Vec<&Transfer>, crossings: usize, what: &str, remedy: &str| {
        let (count, moved) = (uploads.len(), total(uploads));
        let uploads = if count == 1 { "upload" } else { "uploads" };
        let observation =
            format!("{count} {uploads}, {} in all, sent {what}.", bytes(moved as u64));
        let seconds = copy_time(profile, crossings * moved);
        (count > 0).then_some(Finding { waste, seconds, observation, remedy: remedy.into() })
    };
    [
        finding(
            Waste::RepeatedUpload,
            repeated,
            1,
            "a buffer that had been uploaded before",
            "If it has not changed, upload it once with `Engine::upload` and use the `DeviceVec`.",
        ),
        finding(
            Waste::RoundTrip,
            returned,
            2,
            "back what had just been downloaded",
            "Keep it on the GPU with `Engine::eval_on_device`, or fuse the steps into one expression.",
        ),
    ]
}

fn ordinary_memory(profile: &Profile) -> Option<Finding> {
    let is_costly = |transfer: &&Transfer| !transfer.pinned && transfer.bytes >= WORTH_PINNING;
    let moved = total(profile.transfers.iter().filter(is_costly));
    // A naive copy is staged inside the driver, where it cannot be told from the copy itself.
    let staging = Some(busy(profile, |phase| phase == Phase::Stage)).filter(|&time| time > 0.0);
    (moved > 0).then(|| Finding {
        waste: Waste::OrdinaryMemory,
        seconds: staging.unwrap_or_else(|| copy_time(profile, moved)),
        observation: format!(
            "{} of ordinary memory crossed the link, so the CPU copied it as well.",
            bytes(moved as u64)
        ),
        remedy: "Keep buffers that are used many times in a `PinnedVec`, which the GPU reaches directly.".into(),
    })
}

fn tiny_launches(profile: &Profile) -> Option<Finding> {
    let spans = profile.spans.iter();
    let kernels = spans.filter(|span| matches!(span.phase, Phase::Kernel | Phase::LinkAndKernel));
    let tiny: Vec<_> = kernels.filter(|span| span.end - span.start < TINY_KERNEL).collect();
    if tiny.len() < MANY_LAUNCHES || total(&profile.transfers) / tiny.len() >= CHUNK {
        return None;
    }
    Some(Finding {
        waste: Waste::TinyLaunches,
        seconds: tiny.windows(2).map(|pair| (pair[1].start - pair[0].start).min(LAUNCH_GAP)).sum(),
        observation: format!(
            "{} kernels each ran for less than {}.",
            tiny.len(),
            time(TINY_KERNEL)
        ),
        remedy: "Join small arrays with `batch`, or fuse the steps into one expression.".into(),
    })
}

fn start_up(profile: &Profile) -> Option<Finding> {
    let (seconds, work) = (busy(profile, is_start_up), busy(profile, |phase| !is_start_up(phase)));
    (seconds > work).then(|| Finding {
        waste: Waste::StartUp,
        seconds,
        observation: format!("Start-up took longer than the {} of work that followed.", time(work)),
        remedy:
            "Give each process more to do, or let `auto` place the job: it starts the GPU only \
                 when that pays."
                .into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::{Span, Track};

    const LARGE: usize = 8 << 20;

    /// Steps that follow each other. A copy is of the array at the given address.
    fn recording(pinned: bool, steps: &[(Phase, f64, usize)]) -> Profile {
        let mut profile = Profile::default();
        for &(phase, seconds, address) in steps {
            let (start, track, bytes) = (profile.seconds, Track::Stream(0), LARGE);
            profile.seconds += seconds;
            let (end, label) = (profile.seconds, String::new());
            profile.spans.push(Span { phase, track, start, end, bytes, label, mark: 0 });
            if matches!(phase, Phase::Upload | Phase::Download) {
                profile.transfers.push(Transfer {
                    direction: phase,
                    address,
                    bytes,
                    pinned,
                    start,
                    mark: 0,
                });
            }
        }
        profile
    }

    fn found(pinned: bool, steps: &[(Phase, f64, usize)]) -> Vec<(Waste, f64)> {
        let all = findings(&recording(pinned, steps));
        all.iter().map(|each| (each.waste, (each.seconds * 1e6).round() / 1e6)).collect()
    }

    #[test]
    fn each_kind_of_waste_is_found_and_priced() {
        use Phase::*;
        let (up, kernel, down) = ((Upload, 1.0, 1), (Kernel, 1.0, 0), (Download, 1.0, 2));
        assert_eq!(found(true, &[up, kernel, down]), []);
        assert_eq!(found(true, &[up, kernel, up, kernel, up]), [(Waste::RepeatedUpload, 2.0)]);
        assert_eq!(found(true, &[up, kernel, down, (Upload, 1.0, 2)]), [(Waste::RoundTrip, 2.0)]);
        assert_eq!(found(false, &[(Stage, 3.0, 0), up, kernel]), [(Waste::OrdinaryMemory, 3.0)]);
        assert_eq!(found(true, &[(StartUp, 5.0, 0), up, kernel]), [(Waste::StartUp, 5.0)]);
        assert_eq!(found(true, &[(Kernel, 5e-6, 0); 101]), [(Waste::TinyLaunches, 500e-6)]);
    }

    #[test]
    fn what_hardly_matters_is_not_reported() {
        use Phase::*;
        assert_eq!(found(false, &[(Upload, 1.0, 1), (Upload, 1.0, 1), (Kernel, 100.0, 0)]), []);
        let chunks = [&[(Upload, 1e-4, 1)][..], &[(Kernel, 5e-6, 0); 100]].concat();
        assert_eq!(found(true, &chunks), []);
    }
}
