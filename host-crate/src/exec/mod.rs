//! The executor: the only code that allocates arrays, moves them, cuts work into chunks, overlaps
//! it with copies, splits it between devices, and falls back on the CPU.
//!
//! | Module | Job |
//! |---|---|
//! | [`program`] | Runs the stages of a schedule, and holds the arrays between them |
//! | [`task`], [`running`] | One stage with its arrays, and one attempt at it |
//! | [`placing`] | Asks the planner, and puts its choice into effect |
//! | [`on_cpu`], [`on_gpu`] | What an algorithm is lent on each device |
//! | [`sweep`], [`streamed`], [`carried`] | Host data through the GPU, a chunk at a time |
//! | [`background`] | Starts the GPU and compiles while the CPU works |
//! | [`prefetching`] | Uploads inputs while their program is being built |

mod background;
mod carried;
mod copying;
mod describing;
mod leasing;
mod machine;
mod on_cpu;
mod on_gpu;
mod placing;
mod prefetching;
mod profile_cache;
mod program;
mod progress;
mod residents;
mod routes;
mod running;
mod streamed;
mod sweep;
mod task;

use std::sync::{Arc, OnceLock};
use std::time::Instant;

pub(crate) use self::placing::Warn;
pub(crate) use self::prefetching::{Call, MOST_PREFETCHED_BYTES};
pub(crate) use self::profile_cache::cpu_name;
pub(crate) use self::program::fold_constants;
pub(crate) use self::task::{Destination, Outcome, Store, Task};
use crate::memory::{Device, DeviceOptions, HostPool, Queue};
use crate::plan::{Machine, Placement, Readiness};
use crate::profile::{Phase, Profile};
use crate::record::{self, Recorder};
use crate::{NoGpu, Result, fork};

/// What an engine's user has chosen.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    pub device: DeviceOptions,
    /// Bytes of device memory that a program on host data may use.
    pub device_budget: Option<usize>,
    /// An array between two stages that is larger than this goes to a scratch file.
    pub host_budget: Option<usize>,
    /// Whether the GPU gets ready as soon as some program would gain by it.
    pub is_long_lived: bool,
}

#[derive(Clone)]
pub(crate) struct Executor {
    shared: Arc<Shared>,
    pub placement: Placement,
    /// This executor's own stream, if it does not use the shared one.
    stream: Option<Queue>,
    recording: Option<Arc<Recording>>,
}

/// What an executor's clones have in common.
struct Shared {
    options: Options,
    background: background::Background,
    gpu: Arc<LazyGpu>,
    machines: machine::Machines,
    planner: placing::Planner,
    residents: residents::Residents,
    habits: prefetching::Habits,
    host_pool: Arc<HostPool>,
}

/// A GPU that starts when it is first asked for.
struct LazyGpu {
    options: DeviceOptions,
    /// The shared stream, or why there is none, and how long starting took.
    started: OnceLock<(Result<Queue>, f64)>,
}

struct Recording {
    recorder: Arc<Recorder>,
    queue: OnceLock<Queue>,
}

impl Executor {
    /// With a `machine`, it neither reads nor writes the profile in the user's cache folder.
    pub fn new(options: Options, machine: Option<Machine>, warn: Warn) -> Self {
        let shared = Shared {
            options,
            background: Default::default(),
            gpu: Arc::new(LazyGpu { options: options.device, started: OnceLock::new() }),
            machines: machine::Machines::new(machine),
            planner: placing::Planner::new(warn),
            residents: Default::default(),
            habits: Default::default(),
            host_pool: Arc::default(),
        };
        Self { shared: Arc::new(shared), placement: Placement::Auto, stream: None, recording: None }
    }

    pub fn on(&self, placement: Placement) -> Self {
        Self { placement, ..self.clone() }
    }

    pub fn with_new_stream(&self) -> Result<Self> {
        let stream = Some(Queue::new(&self.queue()?.device)?);
        let recording = self.recording.as_ref().map(|recording| Recording::to(&recording.recorder));
        Ok(Self { stream, recording, ..self.clone() })
    }

    /// Runs `work`, and records all that it does with the executor that it is given.
    pub fn profile<R>(&self, work: impl FnOnce(Self) -> R) -> Result<(R, Profile)> {
        let recorded = self.recorded();
        let result = work(recorded.clone());
        Ok((result, recorded.take_profile()?))
    }

    /// The same executor, with a recorder of its own.
    pub fn recorded(&self) -> Self {
        Self { recording: Some(Recording::to(&Arc::new(Recorder::new()))), ..self.clone() }
    }

    /// Waits for the recorded work, and hands over what has been recorded.
    pub fn take_profile(&self) -> Result<Profile> {
        self.recorder().map_or(Ok(Profile::default()), Recorder::finish)
    }

    pub fn unrecorded(&self) -> Self {
        Self { recording: None, ..self.clone() }
    }

    pub fn recorder(&self) -> Option<&Recorder> {
        self.recording.as_ref().map(|recording| &*recording.recorder)
    }

    /// The number of its GPU.
    fn ordinal(&self) -> u32 {
        self.shared.options.device.ordinal
    }

    pub fn started_device(&self) -> Option<&Device> {
        Some(&self.shared.gpu.started.get()?.0.as_ref().ok()?.device)
    }

    /// How long the GPU took to start, which it must have been asked to.
    pub fn start_up_seconds(&self) -> f64 {
        self.shared.gpu.started.wait().1
    }

    fn readiness(&self) -> Readiness {
        match self.shared.gpu.started.get() {
            _ if fork::count() > 0 => Readiness::Unusable,
            None => Readiness::NotStarted,
            Some((Ok(queue), _)) if queue.device.context.check_alive().is_ok() => {
                Readiness::Started
            }
            Some(_) => Readiness::Unusable,
        }
    }

    /// Its stream. The first call starts the GPU.
    pub fn queue(&self) -> Result<&Queue> {
        if fork::count() > 0 {
            return Err(NoGpu::Forked.into());
        }
        let shared = self.shared.gpu.start(self.recorder());
        let queue = self.stream.as_ref().map_or(shared, Ok)?;
        queue.device.context.check_alive()?;
        Ok(self.recording.as_ref().map_or(queue, |recording| {
            recording.queue.get_or_init(|| queue.recording_to(&recording.recorder))
        }))
    }

    /// Bytes of device memory that work on host data may take now. It asks the driver, which is slow.
    pub fn available_device_bytes(&self) -> Result<usize> {
        Ok(self.usable(self.queue()?.device.device_pool.available()?))
    }

    /// Whether it may take so many. The driver is not asked if that much lies idle.
    fn has_device_bytes(&self, bytes: usize) -> Result<bool> {
        let idle = self.queue()?.device.device_pool.idle_bytes();
        Ok(bytes <= self.usable(idle) || bytes <= self.available_device_bytes()?)
    }

    fn usable(&self, device_bytes: usize) -> usize {
        (device_bytes / 10 * 9).min(self.shared.options.device_budget.unwrap_or(usize::MAX))
    }

    /// Gives the pools' idle memory back to the system.
    pub fn trim(&self) {
        self.shared.host_pool.trim();
        if let Some(device) = self.started_device() {
            device.trim();
        }
    }
}

impl LazyGpu {
    fn start(&self, recorder: Option<&Recorder>) -> Result<&Queue> {
        let (queue, _) = self.started.get_or_init(|| {
            let began = Instant::now();
            let start = || Queue::new(&Device::start(self.options)?);
            let queue = record::timed(recorder, Phase::StartUp, "driver and context", 0, start);
            (queue, began.elapsed().as_secs_f64())
        });
        queue.as_ref().map_err(Clone::clone)
    }
}

impl Recording {
    fn to(recorder: &Arc<Recorder>) -> Arc<Self> {
        Arc::new(Self { recorder: recorder.clone(), queue: OnceLock::new() })
    }
}
