//! How near a way comes to what the hardware allows.

use super::units::percent;
use crate::bench::{Measurement, Setup};
use crate::profile::Phase;

/// Fewer bytes than this may stay in a cache from one call to the next, and then the memory's rate is no
/// limit. An H100 has 50 MiB of L2.
const UNCACHED_BYTES: u64 = 64 << 20;

/// The bytes that a way moves through the resource that limits it.
pub struct Traffic {
    pub resource: &'static str,
    pub bytes: u64,
    /// The time that those bytes need at the measured ceiling, as a share of the time taken. Data that
    /// may be cached has none.
    pub share: Option<f64>,
}

impl Traffic {
    /// A ceiling is the measured rate of a copy, which a way can pass: by only reading, say.
    pub fn share_as_text(&self) -> Option<String> {
        self.share.map(|share| if share > 1.0 { "full".into() } else { percent(share) })
    }
}

/// Gives `None` when the case declared no bytes and none crossed the link.
pub fn traffic(measurement: &Measurement, setup: &Setup) -> Option<Traffic> {
    let Measurement { case, phases, .. } = measurement;
    let declared = case.bytes_read.saturating_add(case.bytes_written);
    let gpu = setup.gpu.as_ref().filter(|_| phases.uses_gpu() && !phases.has(Phase::Cpu));
    let (resource, bytes, floor) = match gpu {
        Some(gpu) => {
            // A kernel that works on pinned memory in place records both directions as one.
            let in_place = phases.moved(Phase::LinkAndKernel) as f64;
            let written = case.bytes_written as f64 / declared.max(1) as f64;
            let up = phases.moved(Phase::Upload) as f64 + in_place * (1.0 - written);
            let down = phases.moved(Phase::Download) as f64 + in_place * written;
            let one_way = (up / gpu.upload_bandwidth).max(down / gpu.download_bandwidth);
            let on_link = one_way.max((up + down) / gpu.duplex_bandwidth);
            match declared as f64 / gpu.device_bandwidth {
                // Work on the device may download a small result.
                on_device if on_device >= on_link || !phases.crosses_link() => {
                    ("device", declared, on_device)
                }
                _ => ("link", (up + down).round() as u64, on_link),
            }
        }
        None => ("host", declared, declared as f64 / setup.host_bandwidth),
    };
    let is_limited =
        resource == "link" || bytes >= UNCACHED_BYTES || measurement.way == "resident-flushed";
    let share = is_limited.then_some(floor / measurement.seconds);
    (bytes > 0).then_some(Traffic { resource, bytes, share })
}
