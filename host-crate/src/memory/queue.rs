//! A stream, with what work on it needs: memory, kernels and the recording of its phases.

use std::ffi::c_void;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};

use super::{Array, Device, DeviceVec, Source, Target};
use crate::driver::{Context, DeviceBlock, DeviceInfo, Event, Kernel, Module, Shape, Stream};
use crate::profile::{Phase, Span, Track};
use crate::record::{self, Recorder};
use crate::{Dtype, Element, Error, Result};

/// A stream and its workspaces.
pub(super) struct StreamState {
    stream: Arc<Stream>,
    workspaces: Mutex<Vec<(&'static str, Arc<Workspace>)>>,
    /// See [`Queue::take_turn`].
    turn: Mutex<()>,
}

impl StreamState {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        let (workspaces, turn) = Default::default();
        Ok(Arc::new(Self { stream: Stream::new(context)?, workspaces, turn }))
    }
}

/// Device memory that starts as zeros and stays with one stream, so that a kernel which leaves it
/// ready for the next launch needs no clearing between launches. Hold it until the launch is queued.
pub(crate) struct Workspace {
    block: Arc<DeviceBlock>,
    pub address: u64,
    launches: AtomicU64,
}

impl Workspace {
    /// 1 for the first caller, 2 for the next, and so on: a tag that no earlier launch has written.
    pub fn next_launch(&self) -> u64 {
        self.launches.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// A recorder, and an event whose time on the recorder's clock is known.
#[derive(Clone)]
struct Recording {
    recorder: Arc<Recorder>,
    epoch: Arc<OnceLock<Result<(Event, f64)>>>,
}

/// Where GPU work goes. Cloning it gives the same stream.
#[derive(Clone)]
pub(crate) struct Queue {
    pub device: Arc<Device>,
    pub(super) state: Arc<StreamState>,
    recording: Option<Recording>,
    /// The launches into which a kernel over all of a stage's elements is cut.
    pub slices: usize,
}

impl Queue {
    /// A queue on a new stream.
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            state: StreamState::new(&device.context)?,
            recording: None,
            slices: 1,
        })
    }

    pub(super) fn on_stream(&self, state: Arc<StreamState>) -> Self {
        Self { state, ..self.clone() }
    }

    /// The same stream, with its work recorded.
    pub fn recording_to(&self, recorder: &Arc<Recorder>) -> Self {
        let recording = Recording { recorder: recorder.clone(), epoch: Arc::default() };
        Self { recording: Some(recording), ..self.clone() }
    }

    /// The same stream, for a stage that may take `seconds`, if that is too long for one launch.
    pub fn for_long_stage(&self, seconds: impl FnOnce() -> f64) -> Option<Self> {
        let longest = self.device.longest_launch()?.as_secs_f64();
        let slices = (seconds() / longest).ceil().min(u32::MAX.into()) as usize;
        (slices > 1).then(|| Self { slices, ..self.clone() })
    }

    /// Keeps other threads' launches from between the slices of a kernel, whose workspace they might share.
    pub fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.state.turn.lock()
    }

    pub fn recorder(&self) -> Option<&Recorder> {
        self.recording.as_ref().map(|recording| &*recording.recorder)
    }

    pub fn stream(&self) -> &Arc<Stream> {
        &self.state.stream
    }

    pub fn info(&self) -> &DeviceInfo {
        self.device.context.info()
    }

    /// Waits for the queued work.
    pub fn wait(&self) -> Result<()> {
        self.stream().synchronize()
    }

    /// `bytes` of device memory from the pool, with no defined content.
    pub fn block(&self, bytes: usize) -> Result<Arc<DeviceBlock>> {
        record::timed(self.recorder(), Phase::Allocate, "device memory", bytes, || {
            self.device.device_pool.allocate(bytes)
        })
    }

    /// Room for `len` elements, which no fill has touched.
    ///
    /// # Safety
    /// They are written before they are read, and before the user gets them.
    pub unsafe fn allocate<T: Element>(&self, len: usize) -> Result<DeviceVec<T>> {
        // SAFETY: the caller's contract.
        Ok(unsafe { DeviceVec::new(self.block(len.saturating_mul(size_of::<T>()))?, len) })
    }

    /// As [`allocate`](Self::allocate), for a type that is known at run time.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn allocate_array(&self, len: usize, dtype: Dtype) -> Result<Array<'static>> {
        let block = self.block(len.saturating_mul(dtype.size()))?;
        // SAFETY: the block has room, and the caller's contract.
        Ok(unsafe { Array::on_device(&block, 0, len, dtype) })
    }

    /// `len` words, whose zeroing is queued.
    pub fn zeros(&self, len: usize) -> Result<Array<'static>> {
        // SAFETY: they are zeroed next.
        let words = unsafe { self.allocate_array(len, Dtype::U64) }?;
        let address = self.claim(&words, true)?;
        // SAFETY: the array is claimed, and its block outlasts the work.
        let zero = || unsafe { self.stream().zero(address, words.bytes()) };
        self.timed(Phase::Kernel, "zero", words.bytes(), zero).map(|()| words)
    }

    /// This stream's workspace for `purpose`. It is replaced by a larger one of zeros if need be.
    pub fn workspace(&self, purpose: &'static str, bytes: usize) -> Result<Arc<Workspace>> {
        let mut workspaces = self.state.workspaces.lock();
        let fits =
            |(name, kept): &&(_, Arc<Workspace>)| *name == purpose && kept.block.bytes() >= bytes;
        if let Some((_, kept)) = workspaces.iter().find(fits) {
            return Ok(kept.clone());
        }
        workspaces.retain(|(name, _)| *name != purpose);
        let block = self.block(bytes)?;
        let address = block.write_on(self.stream())?;
        // SAFETY: the block is claimed for this stream.
        unsafe { self.stream().zero(address, block.bytes()) }?;
        let workspace = Arc::new(Workspace { block, address, launches: AtomicU64::new(0) });
        workspaces.push((purpose, workspace.clone()));
        Ok(workspace)
    }

    /// The address of a device array, for work that is queued here before its borrow ends.
    pub fn read<'a, T: Element>(&self, source: impl Into<Source<'a, T>>) -> Result<*const T> {
        Ok(self.claim(&source.into().array, false)? as *const T)
    }

    /// As [`read`](Self::read), for work that writes.
    pub fn write<'a, T: Element>(&self, target: impl Into<Target<'a, T>>) -> Result<*mut T> {
        Ok(self.claim(&target.into().array, true)? as *mut T)
    }

    /// Makes this stream wait for other streams' conflicting work on a device array.
    pub fn claim(&self, array: &Array<'_>, writes: bool) -> Result<u64> {
        let (block, offset) = array
            .device_block()
            .ok_or_else(|| Error::Invalid("the array is not on the GPU".into()))?;
        let (there, here) = (block.context().info().ordinal, self.info().ordinal);
        if there != here {
            return Err(Error::Invalid(format!(
                "the array is on GPU {there}, and this engine uses GPU {here}"
            )));
        }
        let address =
            if writes { block.write_on(self.stream()) } else { block.read_on(self.stream()) };
        Ok(address? + offset as u64)
    }

    /// The kernel `name` of the module that `ptx` writes, compiled once for each `key`.
    pub fn kernel(
        &self,
        key: impl Hash,
        name: &str,
        ptx: impl FnOnce() -> Result<String>,
    ) -> Result<Arc<Kernel>> {
        if let Some(kernel) = self.device.kernel(&key) {
            return Ok(kernel);
        }
        let compile = || {
            Module::compile(&self.device.context, &ptx()?, name, self.device.options.compiles_aside)
        };
        let kernel = Arc::new(record::timed(self.recorder(), Phase::Compile, name, 0, compile)?);
        self.device.keep_kernel(key, kernel.clone());
        Ok(kernel)
    }

    /// Queues a kernel with any parameters, and records it as `phase`.
    ///
    /// # Safety
    /// There is a pointer to the value of each parameter, the kernel's contract holds, and every device array
    /// among them is claimed.
    pub unsafe fn launch_as(
        &self,
        phase: Phase,
        kernel: &Kernel,
        shape: Shape,
        parameters: &[*const c_void],
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        self.timed(phase, kernel.name(), 0, || unsafe {
            kernel.launch(self.stream(), shape, parameters)
        })
    }

    /// Runs `enqueue`, between two events if the work is being recorded. The events stand in the
    /// stream, so the span holds none of the time that its work waited for earlier work.
    pub fn timed(
        &self,
        phase: Phase,
        label: &str,
        bytes: usize,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Some(Recording { recorder, epoch }) = &self.recording else { return enqueue() };
        let compare_clocks = || {
            let event = self.device.staging.with_idle_stream(|state| state.stream.timestamp())?;
            event.wait().map(|()| (event, recorder.now()))
        };
        epoch.get_or_init(compare_clocks).as_ref().map_err(Clone::clone)?;
        let before = self.stream().timestamp()?;
        enqueue()?;
        let after = self.stream().timestamp()?;
        let (track, label, epoch) =
            (Track::Stream(self.stream().number()), label.to_owned(), epoch.clone());
        let mark = recorder.mark();
        recorder.defer(move || {
            after.wait()?;
            let (epoch, epoch_time) = epoch.wait().as_ref().map_err(Clone::clone)?;
            let start = epoch_time + before.seconds_since(epoch)?;
            Ok(Span {
                phase,
                track,
                start,
                end: start + after.seconds_since(&before)?,
                bytes,
                label,
                mark,
            })
        });
        Ok(())
    }
}
