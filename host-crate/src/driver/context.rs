//! Finding a GPU, starting it, and knowing when it has been lost.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use cust::device::{Device, DeviceAttribute};
use cust::sys::{self, CUresult};
use cust::{CudaApiVersion, CudaFlags};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::binding::{NO_DEVICE, Outcome};
use crate::error::{Error, NoGpu, Result, describe};
use crate::fork;

const OLDEST_CAPABILITY: (u32, u32) = (7, 0);
const OLDEST_CUDA: ((u32, u32), &str) = ((11, 4), "CUDA 11.4");

/// After these errors, the driver's manual says, every later call fails too.
const FATAL: [u32; 10] = [214, 700, 702, 710, 714, 715, 716, 717, 718, 719];

/// What the driver says about a GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its number among the GPUs that `CUDA_VISIBLE_DEVICES` leaves visible.
    pub ordinal: u32,
    /// Its product name.
    pub name: String,
    /// Its compute capability, such as `(9, 0)`.
    pub capability: (u32, u32),
    /// The newest CUDA version that its driver supports.
    pub cuda_version: (u32, u32),
    /// Bytes of device memory.
    pub memory_bytes: usize,
    /// Streaming multiprocessors.
    pub multiprocessors: u32,
    /// Threads that one multiprocessor can hold.
    pub threads_per_multiprocessor: u32,
    /// Threads that one block can hold.
    pub threads_per_block: u32,
    /// Registers that one block can use.
    pub registers_per_block: u32,
    /// Bytes of shared memory in one multiprocessor.
    pub shared_bytes_per_multiprocessor: u32,
    /// Bytes of L2 cache.
    pub l2_bytes: u32,
    /// The peak clock in kHz.
    pub clock_khz: u32,
    /// The peak memory clock in kHz.
    pub memory_clock_khz: u32,
    /// The width of the memory bus.
    pub memory_bus_bits: u32,
    /// Copies that can run beside kernels.
    pub copy_engines: u32,
    /// Whether its memory corrects errors.
    pub ecc: bool,
    /// Whether it shares its memory with the host.
    pub integrated: bool,
    /// Whether a display limits how long a kernel may run.
    pub kernel_time_limit: bool,
    /// How many times faster its peak arithmetic is in `f32` than in `f64`.
    #[serde(default)]
    pub f32_to_f64_ratio: u32,
}

impl DeviceInfo {
    fn of(ordinal: u32) -> Result<Self> {
        use DeviceAttribute::*;
        let device = Device::get_device(ordinal).checked()?;
        let get = |attribute| device.get_attribute(attribute).checked().map(i32::cast_unsigned);
        let cuda = CudaApiVersion::get().checked()?;
        Ok(Self {
            ordinal,
            name: device.name().checked()?,
            capability: (get(ComputeCapabilityMajor)?, get(ComputeCapabilityMinor)?),
            cuda_version: (cuda.major().cast_unsigned(), cuda.minor().cast_unsigned()),
            memory_bytes: device.total_memory().checked()?,
            multiprocessors: get(MultiprocessorCount)?,
            threads_per_multiprocessor: get(MaxThreadsPerMultiprocessor)?,
            threads_per_block: get(MaxThreadsPerBlock)?,
            registers_per_block: get(MaxRegistersPerBlock)?,
            shared_bytes_per_multiprocessor: get(MaxSharedMemoryPerMultiprocessor)?,
            l2_bytes: get(L2CacheSize)?,
            clock_khz: get(ClockRate)?,
            memory_clock_khz: get(MemoryClockRate)?,
            memory_bus_bits: get(GlobalMemoryBusWidth)?,
            copy_engines: get(AsyncEngineCount)?,
            ecc: get(EccEnabled)? != 0,
            integrated: get(Integrated)? != 0,
            kernel_time_limit: get(KernelExecTimeout)? != 0,
            f32_to_f64_ratio: get(SingleToDoublePrecisionPerfRatio)?,
        })
    }

    /// Whether there is a driver to ask. Asking for its version does not start it.
    pub(crate) fn driver_is_installed() -> bool {
        CudaApiVersion::get().checked().is_ok()
    }

    /// Whether Breakeven can use this GPU.
    ///
    /// # Errors
    /// The GPU or its driver is too old.
    pub fn check_usable(&self) -> Result<(), NoGpu> {
        if self.capability < OLDEST_CAPABILITY {
            Err(NoGpu::OldDevice { name: self.name.clone(), capability: self.capability })
        } else if self.cuda_version < OLDEST_CUDA.0 {
            Err(NoGpu::OldDriver(OLDEST_CUDA.1))
        } else {
            Ok(())
        }
    }
}

fn will_not_start(error: Error) -> Error {
    if let Error::Driver { code, .. } = error { NoGpu::WillNotStart(code).into() } else { error }
}

/// The thread's current context, which may be null.
fn current() -> Result<sys::CUcontext> {
    let mut context = std::ptr::null_mut();
    // SAFETY: the pointer is to a local.
    unsafe { sys::cuCtxGetCurrent(&mut context) }.checked().map(|()| context)
}

/// Starts the driver, and counts the GPUs: at least one.
fn count_devices() -> Result<u32> {
    fork::watch();
    match cust::init(CudaFlags::empty()).checked().and_then(|()| Device::num_devices().checked()) {
        Ok(0) | Err(Error::Driver { code: NO_DEVICE, .. }) => Err(NoGpu::NoDevice.into()),
        counted => counted.map_err(will_not_start),
    }
}

/// Describes every visible GPU, without starting any.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    (0..count_devices()?).map(DeviceInfo::of).collect()
}

/// A started GPU. Every driver call goes through [`call`](Self::call) or [`clean_up`](Self::clean_up).
pub struct Context {
    primary: cust::context::Context,
    info: DeviceInfo,
    lost: OnceLock<Error>,
    /// A failure met in a `Drop`, kept for the next call.
    unreported: Mutex<Option<Error>>,
    has_unreported: AtomicBool,
    pub(super) spare_timestamps: Mutex<Vec<super::stream::Spare>>,
    /// The latest of the user's own kernels: a fault surfaces at a later wait, which names no kernel.
    suspect: Mutex<Option<Arc<str>>>,
    #[cfg(test)]
    fake: Option<Arc<super::fake::Fake>>,
}

impl Context {
    pub fn new(ordinal: u32) -> Result<Arc<Self>> {
        let count = count_devices()?;
        if ordinal >= count {
            return Err(NoGpu::NoSuchDevice { asked: ordinal, count }.into());
        }
        let info = DeviceInfo::of(ordinal)?;
        info.check_usable()?;
        let (device, callers) = (Device::get_device(ordinal).checked()?, current()?);
        let primary = cust::context::Context::new(device).checked().map_err(will_not_start)?;
        // SAFETY: it is null, or the caller's.
        unsafe { sys::cuCtxSetCurrent(callers) }.checked()?;
        Ok(Arc::new(Self {
            primary,
            info,
            lost: OnceLock::new(),
            unreported: Mutex::new(None),
            has_unreported: AtomicBool::new(false),
            spare_timestamps: Mutex::default(),
            suspect: Mutex::new(None),
            #[cfg(test)]
            fake: super::fake::current(),
        }))
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Fails once a fault has ended the context.
    pub fn check_alive(&self) -> Result<()> {
        self.lost.get().cloned().map_or(Ok(()), Err)
    }

    /// Names `kernel` in the message of a later fault.
    pub fn suspect(&self, kernel: &Arc<str>) {
        *self.suspect.lock() = Some(kernel.clone());
    }

    /// Makes a driver call, unless an earlier failure is still to be reported.
    pub(super) fn call(&self, call: impl FnOnce() -> CUresult) -> Result<()> {
        self.check_alive()?;
        self.take_unreported()?;
        self.call_regardless(call)
    }

    /// Reports, once, a failure that a `Drop` has met.
    pub fn take_unreported(&self) -> Result<()> {
        let waiting = self.has_unreported.load(Ordering::Relaxed)
            && self.has_unreported.swap(false, Ordering::Relaxed);
        if waiting { self.unreported.lock().take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    /// Makes a driver call that must be tried whatever has happened, such as a wait.
    pub(super) fn call_regardless(&self, call: impl FnOnce() -> CUresult) -> Result<()> {
        self.entered(call).map_err(|error| match error {
            Error::Driver { code, .. } if FATAL.contains(&code) => self.lose(code),
            error => error,
        })
    }

    /// Releases something from a `Drop`.
    pub(super) fn clean_up(&self, release: impl FnOnce() -> CUresult) {
        if let Err(error) = self.call_regardless(release) {
            self.unreported.lock().get_or_insert(error);
            self.has_unreported.store(true, Ordering::Relaxed);
        }
    }

    /// Makes a call in this context, and leaves the thread's current one as it was: another library may
    /// be counting on that.
    fn entered(&self, call: impl FnOnce() -> CUresult) -> Result<()> {
        #[cfg(test)]
        super::fake::install(self.fake.clone());
        if fork::count() > 0 {
            return Err(NoGpu::Forked.into());
        }
        let (own, callers) = (self.primary.as_raw(), current()?);
        if own == callers {
            return call().checked();
        }
        // SAFETY: `primary` is alive, and the other context is null or the caller's.
        let enter = |context| unsafe { sys::cuCtxSetCurrent(context) }.checked();
        enter(own)?;
        call().checked().and(enter(callers))
    }

    fn lose(&self, code: u32) -> Error {
        let cause = match &*self.suspect.lock() {
            Some(kernel) => format!("{}; the last one launched was `{kernel}`", describe(code)),
            None => describe(code).to_owned(),
        };
        self.lost.get_or_init(|| Error::GpuLost(cause)).clone()
    }

    /// Ends all work as a fault does, after a failure that has left device memory in no known state.
    pub fn abandon(&self, cause: &Error) -> Error {
        self.lost.get_or_init(|| Error::GpuLost(cause.to_string())).clone()
    }

    /// Waits for all work on the GPU.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: takes no arguments.
        self.call_regardless(|| unsafe { sys::cuCtxSynchronize() })
    }

    /// Bytes of device memory that nobody holds.
    pub fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: both pointers are to locals.
        self.call(|| unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(free)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        #[cfg(test)]
        super::fake::install(self.fake.clone());
        for spare in std::mem::take(self.spare_timestamps.get_mut()) {
            // SAFETY: the last use.
            self.clean_up(|| unsafe { sys::cuEventDestroy_v2(spare.0) });
        }
    }
}
