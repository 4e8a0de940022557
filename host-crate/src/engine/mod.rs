//! The public operations. Each lowers its expression, has it placed, and runs a back end.

pub(crate) mod histogram;
pub(crate) mod keyed;
pub(crate) mod scan;
pub(crate) mod select;
pub(crate) mod sort;
pub(crate) mod surface;

mod builder;
mod calibration;
mod chained;
mod containers;
mod elementwise;
mod figures;
mod launching;
mod outputs;
mod placing;
mod profile_cache;
mod stand_ins;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

pub use builder::EngineBuilder;
pub use elementwise::Answers;
pub(crate) use placing::Site;

use crate::Result;
use crate::driver::{self, DeviceInfo};
use crate::memory::{Device, DeviceOptions, Queue};
use crate::plan::Placement;
use crate::profile::{Phase, Profile};
use crate::record::{self, Recorder};

/// Runs jobs on the CPU, the GPU or both, with the same bits either way.
///
/// Making one is cheap: the GPU starts only when a job would repay it, or asks for it. Clones share
/// the GPU, its pools, its kernels and what has been learnt, and any thread can use them.
///
/// A call that borrows host memory returns when it is done with it. A call on device data alone
/// is queued on the engine's stream, and whatever uses that data next waits for it. Such a call
/// itself waits only for what it returns to the host: a value, a length or a bad index.
///
/// ```
/// use breakeven::{Engine, input};
///
/// let engine = Engine::new();
/// let (a, b) = (vec![1.0_f32; 1000], vec![0.5_f32; 1000]);
/// let c: Vec<f32> = engine.eval(2.0 * input(&a) + input(&b))?;
/// assert_eq!(engine.sum(input(&c))?, 2500.0);
/// # Ok::<(), breakeven::Error>(())
/// ```
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    placement: Placement,
    /// This engine's own stream, if it does not use the shared one.
    stream: Option<Queue>,
    recording: Option<Arc<Recording>>,
}

/// What an engine's clones have in common.
struct Shared {
    options: DeviceOptions,
    /// The shared stream, or why there is none, and how long starting took.
    gpu: OnceLock<(Result<Queue>, f64)>,
    figures: figures::Figures,
    planner: placing::Planner,
}

struct Recording {
    recorder: Arc<Recorder>,
    queue: OnceLock<Queue>,
}

impl Engine {
    /// An engine that places each job itself, with GPU 0 at its disposal.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Options for a new engine.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    /// The same engine with another placement.
    #[must_use]
    pub fn on(&self, placement: Placement) -> Self {
        Self { placement, ..self.clone() }
    }

    /// Where this engine runs its jobs.
    pub fn placement(&self) -> Placement {
        self.placement
    }

    /// The same engine on a stream of its own, whose work overlaps that of other streams. Arrays
    /// pass freely between streams: each use waits for the conflicting ones before it.
    ///
    /// # Errors
    /// There is no usable GPU.
    pub fn with_new_stream(&self) -> Result<Self> {
        let stream = Some(Queue::new(&self.queue()?.device)?);
        let recording = self.recording.as_ref().map(|recording| Recording::to(&recording.recorder));
        Ok(Self { stream, recording, ..self.clone() })
    }

    /// Describes every visible GPU, usable or not, without starting any.
    ///
    /// # Errors
    /// There is no driver, or it sees no GPU.
    pub fn devices() -> Result<Vec<DeviceInfo>> {
        driver::devices()
    }

    /// Starts the GPU now, unless it has been started, and describes it.
    ///
    /// # Errors
    /// There is no usable GPU.
    pub fn start_gpu(&self) -> Result<DeviceInfo> {
        Ok(self.queue()?.info().clone())
    }

    /// Waits for the work queued on this engine's stream.
    ///
    /// # Errors
    /// Some of it failed, or the driver refused to take back something that was dropped.
    pub fn wait(&self) -> Result<()> {
        let Some(device) = self.started_device() else { return Ok(()) };
        self.queue()?.wait().and_then(|()| device.context.take_unreported())
    }

    /// Gives the pools' idle device and pinned memory back to the system.
    pub fn trim(&self) {
        if let Some(device) = self.started_device() {
            device.trim();
        }
    }

    /// Runs `work`, and records the phases of all that it does with the engine that it is given.
    ///
    /// # Errors
    /// Queued work failed.
    pub fn profile<R>(&self, work: impl FnOnce(&Self) -> R) -> Result<(R, Profile)> {
        let recorder = Arc::new(Recorder::new());
        let result = work(&Self { recording: Some(Recording::to(&recorder)), ..self.clone() });
        Ok((result, recorder.finish()?))
    }

    pub(crate) fn recorder(&self) -> Option<&Recorder> {
        self.recording.as_ref().map(|recording| &*recording.recorder)
    }

    /// The number of this engine's GPU.
    pub(crate) fn ordinal(&self) -> u32 {
        self.shared.options.ordinal
    }

    pub(crate) fn started_device(&self) -> Option<&Device> {
        Some(&self.shared.gpu.get()?.0.as_ref().ok()?.device)
    }

    /// This engine's stream. The first call starts the GPU.
    pub(crate) fn queue(&self) -> Result<&Queue> {
        let (shared, _) = self.shared.gpu.get_or_init(|| {
            let began = Instant::now();
            let start = || Queue::new(&Device::start(self.shared.options)?);
            (
                record::timed(self.recorder(), Phase::StartUp, "driver and context", 0, start),
                began.elapsed().as_secs_f64(),
            )
        });
        let queue =
            self.stream.as_ref().map_or_else(|| shared.as_ref().map_err(Clone::clone), Ok)?;
        queue.device.context.check_alive()?;
        Ok(self.recording.as_ref().map_or(queue, |recording| {
            recording.queue.get_or_init(|| queue.recording_to(&recording.recorder))
        }))
    }
}

impl Recording {
    fn to(recorder: &Arc<Recorder>) -> Arc<Self> {
        Arc::new(Self { recorder: recorder.clone(), queue: OnceLock::new() })
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gpu = self.started_device().map(|device| &device.context.info().name);
        formatter
            .debug_struct("Engine")
            .field("placement", &self.placement)
            .field("gpu", &gpu)
            .finish_non_exhaustive()
    }
}
