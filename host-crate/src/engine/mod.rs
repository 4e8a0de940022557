//! The public operations. Each names an algorithm, its operands and a destination, and hands them to
//! the executor.

mod builder;
mod calibration;
mod containers;
mod count;
mod elementwise;
mod histogram;
mod indexing;
mod machine;
mod output;
mod quantiles;
mod scan;
mod scope;
mod select;
mod sort;
mod surface;

use std::fmt;

pub use builder::EngineBuilder;
pub use count::Count;
pub use elementwise::Answers;
pub use histogram::Histogram;

use crate::Result;
use crate::driver::{self, DeviceInfo};
use crate::exec::Executor;
use crate::memory::Queue;
use crate::plan::Placement;
use crate::profile::Profile;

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
    pub(crate) executor: Executor,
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
        Self { executor: self.executor.on(placement) }
    }

    /// Where this engine runs its jobs.
    pub fn placement(&self) -> Placement {
        self.executor.placement
    }

    /// The same engine on a stream of its own, whose work overlaps that of other streams. Arrays
    /// pass freely between streams: each use waits for the conflicting ones before it.
    ///
    /// # Errors
    /// There is no usable GPU.
    pub fn with_new_stream(&self) -> Result<Self> {
        Ok(Self { executor: self.executor.with_new_stream()? })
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
        let Some(device) = self.executor.started_device() else { return Ok(()) };
        self.queue()?.wait().and_then(|()| device.context.take_unreported())
    }

    /// Gives the pools' idle device, pinned and pageable memory back to the system.
    pub fn trim(&self) {
        self.executor.trim();
    }

    /// Runs `work`, and records the phases of all that it does with the engine that it is given.
    ///
    /// # Errors
    /// Queued work failed.
    pub fn profile<R>(&self, work: impl FnOnce(&Self) -> R) -> Result<(R, Profile)> {
        self.executor.profile(|executor| Self { executor }.scope(work))
    }

    /// The same engine, which records all that it does until [`take_profile`](Self::take_profile).
    #[must_use]
    pub fn recording(&self) -> Self {
        Self { executor: self.executor.recorded() }
    }

    /// What it has [recorded](Self::recording) since it was last asked.
    ///
    /// # Errors
    /// Queued work failed.
    pub fn take_profile(&self) -> Result<Profile> {
        self.executor.take_profile()
    }

    /// Runs `work`. While that computes on the CPU, this thread asks `should_stop` twenty times a second,
    /// and once it says so every call fails with [`Error::Interrupted`](crate::Error::Interrupted).
    ///
    /// Tensors stay as they were. An existing array that was being written may be partly new.
    pub fn interruptible<R>(&self, should_stop: fn() -> bool, work: impl FnOnce(&Self) -> R) -> R {
        crate::parallel::interrupt::watching(should_stop, || work(self))
    }

    /// Gives the host a copy of each tensor that the planner has left on the GPU. Call it before a
    /// fork: the child computes on the CPU with threads of its own, and cannot reach the GPU.
    ///
    /// # Errors
    /// Host memory is short, or the GPU fails.
    pub fn prepare_fork(&self) -> Result<()> {
        self.executor.back_up_residents()
    }

    /// This engine's stream. The first call starts the GPU.
    pub(crate) fn queue(&self) -> Result<&Queue> {
        self.executor.queue()
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gpu = self.executor.started_device().map(|device| &device.context.info().name);
        formatter
            .debug_struct("Engine")
            .field("placement", &self.placement())
            .field("gpu", &gpu)
            .finish_non_exhaustive()
    }
}
