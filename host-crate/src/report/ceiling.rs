//! How near a way comes to what the hardware allows.

use crate::bench::{Measurement, Setup};
use crate::profile::Phase;

/// The bytes that a way moves through the resource that limits it.
pub struct Traffic {
    pub resource: &'static str,
    pub bytes: u64,
    /// The time that those bytes need at the measured ceiling, as a share of the time taken.
    pub share: f64,
}

/// Gives `None` when the case declared no bytes and none crossed the link.
pub fn traffic(measurement: &Measurement, setup: &Setup) -> Option<Traffic> {
    let Measurement { case, phases, .. } = measurement;
    let declared = case.bytes_read.saturating_add(case.bytes_written);
    let gpu = setup.gpu.as_ref().filter(|_| phases.uses_gpu() && !phases.has(Phase::Cpu));
    let (resource, bytes, floor) = match gpu {
        Some(gpu) if phases.crosses_link() => {
            // A kernel that works on pinned memory in place records both directions as one.
            let in_place = phases.moved(Phase::LinkAndKernel) as f64;
            let written = case.bytes_written as f64 / declared.max(1) as f64;
            let up = phases.moved(Phase::Upload) as f64 + in_place * (1.0 - written);
            let down = phases.moved(Phase::Download) as f64 + in_place * written;
            let one_way = (up / gpu.upload_bandwidth).max(down / gpu.download_bandwidth);
            ("link", (up + down).round() as u64, one_way.max((up + down) / gpu.duplex_bandwidth))
        }
        Some(gpu) => ("device", declared, declared as f64 / gpu.device_bandwidth),
        None => ("host", declared, declared as f64 / setup.host_bandwidth),
    };
    (bytes > 0).then(|| Traffic { resource, bytes, share: floor / measurement.seconds })
}
