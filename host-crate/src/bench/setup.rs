//! The description of the machine that goes with saved results.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::plan::Machine;
use crate::{Engine, Error, Result};

/// The machine on which results were measured, with its ceilings in bytes a second.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    /// The version of Breakeven.
    pub version: String,
    /// The CPU's name.
    pub cpu: String,
    /// The threads that work on the CPU.
    pub threads: usize,
    /// How fast those threads read or copy host memory, whichever moves more bytes.
    pub host_bandwidth: f64,
    /// The GPU, if one could be used.
    pub gpu: Option<Gpu>,
    /// Why no GPU could be used.
    pub no_gpu: Option<String>,
}

/// The GPU of a [`Setup`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gpu {
    /// Its name.
    pub name: String,
    /// Its memory, in bytes.
    pub memory: u64,
    /// The seconds that the driver and a context took to start.
    pub start_up: f64,
    /// From pinned memory to the device.
    pub upload_bandwidth: f64,
    /// From the device to pinned memory.
    pub download_bandwidth: f64,
    /// Both directions at once, added up.
    pub duplex_bandwidth: f64,
    /// Reads and writes of device memory, added up.
    pub device_bandwidth: f64,
}

impl Setup {
    pub(super) fn measure(engine: &Engine) -> Result<Self> {
        let start = Instant::now();
        let no_gpu = engine.start_gpu().err().map(|error| match error {
            Error::NoGpu(why) => why.to_string(),
            other => other.to_string(),
        });
        let start_up = start.elapsed().as_secs_f64();
        let Machine { cpu, gpu, .. } = engine.machine()?;
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").into(),
            cpu: cpu.name,
            threads: cpu.threads,
            host_bandwidth: cpu.read_bandwidth.max(cpu.copy_bandwidth),
            gpu: gpu.filter(|_| no_gpu.is_none()).map(|gpu| Gpu {
                name: gpu.name,
                memory: gpu.memory_bytes as u64,
                start_up,
                upload_bandwidth: gpu.upload_bandwidth,
                download_bandwidth: gpu.download_bandwidth,
                duplex_bandwidth: gpu.duplex_bandwidth,
                device_bandwidth: gpu.memory_bandwidth,
            }),
            no_gpu,
        })
    }

    pub(crate) fn is_same_machine(&self, other: &Self) -> bool {
        let gpu_name = |setup: &Self| setup.gpu.as_ref().map(|gpu| gpu.name.clone());
        (&self.cpu, self.threads, gpu_name(self)) == (&other.cpu, other.threads, gpu_name(other))
    }
}
