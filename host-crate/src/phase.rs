//! The kinds of work that profiles measure and plans predict.

use serde::{Deserialize, Serialize};

/// A kind of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Starting the driver and the GPU, or measuring the machine.
    StartUp,
    /// Compiling a kernel.
    Compile,
    /// Getting memory from the driver or the system, or giving it back.
    Allocate,
    /// Copying between pageable and pinned memory.
    Stage,
    /// Copying to the GPU.
    Upload,
    /// A kernel, or a copy, on device memory.
    Kernel,
    /// A kernel that reads or writes pinned memory in place, over PCIe.
    LinkAndKernel,
    /// Copying from the GPU.
    Download,
    /// Computing on the CPU.
    Cpu,
}

impl Phase {
    /// The phase's name for people, such as `"link + kernel"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::StartUp => "start-up",
            Self::Compile => "compile",
            Self::Allocate => "allocate",
            Self::Stage => "stage",
            Self::Upload => "upload",
            Self::Kernel => "kernel",
            Self::LinkAndKernel => "link + kernel",
            Self::Download => "download",
            Self::Cpu => "cpu",
        }
    }
}
