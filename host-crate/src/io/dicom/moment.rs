//! What tells apart, and puts in order, the images at one position.

use dicom_core::Tag;

use super::attributes::*;
use super::dataset::Dataset;
use super::groups::Groups;
use crate::volume::geometry::FrameStep;

/// The fields are in the order of their say.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Moment {
    /// The number of the time point, and the phases of heartbeat and breath.
    phases: [Option<f64>; 3],
    /// The date as a number, and the seconds since midnight.
    acquired: Option<(u32, f64)>,
    /// Milliseconds after the trigger, and after the start of the series.
    delays: [Option<f64>; 2],
    pub segment_and_echo: [Option<f64>; 2],
    /// The echo time and the b-value.
    pub weighting: [Option<f64>; 2],
}

impl Moment {
    pub fn new(groups: Groups, index: usize) -> Self {
        let top = groups.top;
        let content = groups.find(FRAME_CONTENT_SEQUENCE, &[FRAME_ACQUISITION_DATE_TIME]);
        let acquired = (content.text(FRAME_ACQUISITION_DATE_TIME).and_then(|it| date_time(&it)))
            .or_else(|| date_and_time(top, ACQUISITION_DATE, ACQUISITION_TIME))
            .or_else(|| date_time(&top.text(ACQUISITION_DATE_TIME)?));
        let heart = |tag| groups.hint(CARDIAC_SYNCHRONIZATION_SEQUENCE, tag);
        let in_cine = top.hint(FRAME_TIME).map(|step| step * index as f64);
        Self {
            phases: [
                (groups.hint(FRAME_CONTENT_SEQUENCE, TEMPORAL_POSITION_INDEX))
                    .or(top.hint(TEMPORAL_POSITION_IDENTIFIER)),
                heart(NOMINAL_PERCENTAGE_OF_CARDIAC_PHASE),
                groups.hint(
                    RESPIRATORY_SYNCHRONIZATION_SEQUENCE,
                    NOMINAL_PERCENTAGE_OF_RESPIRATORY_PHASE,
                ),
            ],
            acquired,
            delays: [
                heart(NOMINAL_CARDIAC_TRIGGER_DELAY_TIME).or(top.hint(TRIGGER_TIME)),
                top.hint(FRAME_REFERENCE_TIME).or(in_cine),
            ],
            segment_and_echo: [
                groups.hint(SEGMENT_IDENTIFICATION_SEQUENCE, REFERENCED_SEGMENT_NUMBER),
                top.hint(ECHO_NUMBERS),
            ],
            weighting: [
                groups.hint(MR_ECHO_SEQUENCE, EFFECTIVE_ECHO_TIME).or(top.hint(ECHO_TIME)),
                groups.hint(MR_DIFFUSION_SEQUENCE, DIFFUSION_B_VALUE),
            ],
        }
    }

    /// The time from each of `moments` to the next, if some clock says that it is even.
    pub fn step(moments: &[Self]) -> Option<FrameStep> {
        let by = |clock: fn(&Self) -> Option<f64>, unit| {
            let times: Vec<f64> = moments.iter().map(clock).collect::<Option<_>>()?;
            let step = (times.last()? - times[0]) / (times.len() - 1) as f64;
            let is_even = times.array_windows().all(|[a, b]| (b - a - step).abs() < 0.02 * step);
            FrameStep::stated(step, unit).filter(|_| is_even)
        };
        by(|moment| moment.delays[0], "ms")
            .or_else(|| by(|moment| moment.delays[1], "ms"))
            .or_else(|| by(|moment| moment.acquired.map(|(_, seconds)| seconds), "s"))
    }
}

pub fn date_and_time(dataset: &Dataset, date: Tag, time: Tag) -> Option<(u32, f64)> {
    let date = dataset.text(date).and_then(|date| date.replace('.', "").parse().ok());
    Some((date.unwrap_or(0), seconds(&dataset.text(time)?)?))
}

/// Reads `YYYYMMDDHHMMSS.FFFFFF`, and leaves any time zone.
fn date_time(text: &str) -> Option<(u32, f64)> {
    let (date, time) = text.split(['+', '-']).next()?.split_at_checked(8)?;
    Some((date.parse().ok()?, seconds(time)?))
}

/// Reads `HHMMSS.FFFFFF`, which may stop early, and which older files write with colons.
fn seconds(time: &str) -> Option<f64> {
    let digits: f64 = format!("{:0<6}", time.replace(':', "")).parse().ok()?;
    let (hours, minutes) = ((digits / 1e4).floor(), (digits / 1e2).floor() % 1e2);
    Some(3600.0 * hours + 60.0 * minutes + digits % 1e2).filter(|seconds| seconds.is_finite())
}
