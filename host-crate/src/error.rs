//! What can go wrong, in words that need no driver to print.

use crate::units::Bytes;

/// The result of a Breakeven call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is wrong; the text says which and why.
    #[error("{0}")]
    Invalid(String),
    /// Arrays that meet in one job differ in length.
    #[error("arrays of {0} and {1} elements cannot meet in one job")]
    LengthMismatch(usize, usize),
    /// There is no GPU that Breakeven can use.
    #[error("no usable GPU: {0}")]
    NoGpu(NoGpu),
    /// The GPU has too little free memory, even with the pools emptied.
    #[error(
        "the job needs {} of GPU memory and {} is available: free some, or use the CPU",
        Bytes(*.needed as u64), Bytes(*.available as u64)
    )]
    #[non_exhaustive]
    OutOfDeviceMemory {
        /// Bytes that were asked for.
        needed: usize,
        /// Bytes that could be had.
        available: usize,
    },
    /// The host could not provide, or could not pin, this many bytes.
    #[error("could not get {} of host memory: use less data, or free some memory", Bytes(*.0 as u64))]
    OutOfHostMemory(usize),
    /// The driver refused a call.
    #[error("the NVIDIA driver's {call} failed with error {code}: {}", describe(*.code))]
    #[non_exhaustive]
    Driver {
        /// The driver function.
        call: &'static str,
        /// Its `CUresult`.
        code: u32,
    },
    /// A kernel could not be compiled, launched or run.
    #[error("kernel `{name}`: {cause}")]
    #[non_exhaustive]
    Kernel {
        /// The kernel's entry point.
        name: String,
        /// What went wrong.
        cause: String,
    },
    /// A fault has ended all GPU work of this process.
    #[error(
        "the GPU stopped after a fault, and the data on it is lost; restart the program to use it again ({0})"
    )]
    GpuLost(String),
    /// A file could not be read or written; the text says which and why.
    #[error("{0}")]
    Io(String),
    /// An update in place failed midway, and was not tried again.
    #[error("the update stopped partway: some elements are new and the rest are old ({0})")]
    PartlyUpdated(Box<Error>),
    /// The caller has stopped the work; see [`Engine::interruptible`](crate::Engine::interruptible).
    #[error("the work was interrupted")]
    Interrupted,
}

impl From<NoGpu> for Error {
    fn from(cause: NoGpu) -> Self {
        Self::NoGpu(cause)
    }
}

/// Why there is no GPU to use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoGpu {
    /// The driver's library, named here, could not be opened.
    #[error("the NVIDIA driver is not installed ({0} could not be opened)")]
    NoDriver(&'static str),
    /// The driver lacks what is named here.
    #[error("the NVIDIA driver is too old (it lacks {0}); update it")]
    OldDriver(&'static str),
    /// The driver, or the GPU, failed to start with this `CUresult`.
    #[error("the NVIDIA driver could not start it (error {}: {})", .0, describe(*.0))]
    WillNotStart(u32),
    /// The driver sees no GPU.
    #[error("the NVIDIA driver sees no GPU; if there is one, check CUDA_VISIBLE_DEVICES")]
    NoDevice,
    /// There are GPUs, but none of the number asked for.
    #[error("there is no GPU number {asked}; the driver sees {count}, numbered from 0")]
    #[non_exhaustive]
    NoSuchDevice {
        /// The number asked for.
        asked: u32,
        /// How many there are.
        count: u32,
    },
    /// The process is a forked child of one that had begun to compute.
    #[error("a forked child cannot use the GPU; start the process with `spawn` instead")]
    Forked,
    /// The GPU is older than Volta.
    #[error("{name} is too old: it has compute capability {}.{}, and 7.0 is needed", .capability.0, .capability.1)]
    #[non_exhaustive]
    OldDevice {
        /// The GPU's name.
        name: String,
        /// Its compute capability.
        capability: (u32, u32),
    },
}

/// The meaning of the `CUresult`s that a user can act on, and the remedy.
pub(crate) fn describe(code: u32) -> &'static str {
    match code {
        1 => "an argument is out of range",
        2 => "memory is exhausted",
        3 => "the driver could not start",
        4 => "the driver is shutting down",
        34 => {
            "the library that was found is the toolkit's stub; take its `stubs` folder off LD_LIBRARY_PATH"
        }
        46 => {
            "the GPU is another process's alone, or barred from computing; wait for that process, \
             choose another GPU, or run `nvidia-smi -c DEFAULT` as root"
        }
        100 => "no GPU is visible",
        101 => "there is no such GPU",
        102 => "the virtual GPU has no licence; ask its administrator for one",
        214 => "the GPU's memory has an uncorrectable error",
        218 => "the PTX is not valid",
        221 => {
            "the driver's PTX compiler is missing; install libnvidia-ptxjitcompiler of the driver's \
             version, or give the container the `compute` capability"
        }
        222 => "the PTX is newer than the driver; update the driver",
        223 => "compiling PTX is switched off; unset CUDA_DISABLE_PTX_JIT",
        500 => "the name was not found",
        600 => "the work has not finished",
        700 => "a kernel reached outside its memory",
        701 => "the block needs more registers or shared memory than the GPU has",
        702 => "a kernel ran past the display's time limit",
        710 => "an assertion failed in a kernel",
        715 | 719 => "a kernel panicked or hit an illegal instruction",
        716 => "a kernel used a misaligned address",
        802 => "a service that the driver needs is not running; start nvidia-fabricmanager",
        803 => {
            "the driver's library and kernel module differ in version; reboot after an update, or \
             take the `compat` folder of a cuda-compat package off the library path"
        }
        804 => {
            "a cuda-compat package is loaded, which this GPU does not support; remove it, or take \
             its `compat` folder off the library path"
        }
        805..=809 => {
            "the MPS server cannot be reached or is full; restart it, or stop other clients"
        }
        _ => "see CUresult in the CUDA driver's manual",
    }
}
