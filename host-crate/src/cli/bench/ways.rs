//! The ways in which the built-in cases are done.

use std::fmt::{self, Display};

use breakeven::Placement;
use clap::ValueEnum;

use super::array::Memory;

/// In the order in which they are measured and shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum WayName {
    /// The plain loop
    OneThread,
    /// The plain parallel iterator
    Rayon,
    /// Allocate, blocking copies from ordinary memory, launch, copy back, free
    NaiveGpu,
    /// The same steps with DeviceVec's pools and staging
    Containers,
    /// `jobs` only: eight threads on one stream
    DefaultStream,
    /// `jobs` only: eight threads with a stream each
    Streams,
    /// Breakeven on the CPU
    Cpu,
    /// Breakeven on the GPU, from and to ordinary memory
    Gpu,
    /// Breakeven, placed by the planner
    Auto,
    /// `rayon`, into a new output for each call
    RayonFresh,
    /// `cpu`, into a new output for each call
    CpuFresh,
    /// `gpu`, into a new output for each call
    GpuFresh,
    /// `auto`, into a new output for each call
    AutoFresh,
    /// The naive steps from pinned memory
    NaivePinned,
    /// Breakeven on the GPU, from and to pinned memory
    GpuPinned,
    /// Breakeven on both at once, from and to pinned memory
    BothPinned,
    /// Breakeven, placed by the planner, from and to pinned memory
    AutoPinned,
    /// Breakeven with inputs and outputs on the device
    Resident,
    /// One such call and a wait, with none of its data in the GPU's cache
    ResidentFlushed,
}

impl WayName {
    pub fn placement(self) -> Placement {
        match self {
            Self::OneThread | Self::Rayon | Self::RayonFresh | Self::Cpu | Self::CpuFresh => {
                Placement::Cpu
            }
            Self::Auto | Self::AutoFresh | Self::AutoPinned => Placement::Auto,
            Self::BothPinned => Placement::Both,
            _ => Placement::Gpu,
        }
    }

    pub fn needs_gpu(self) -> bool {
        matches!(self.placement(), Placement::Gpu | Placement::Both)
    }

    /// Where the inputs lie, and where the outputs must end up.
    pub fn memory(self) -> Memory {
        match self {
            Self::NaivePinned | Self::GpuPinned | Self::BothPinned | Self::AutoPinned => {
                Memory::Pinned
            }
            Self::Resident | Self::ResidentFlushed => Memory::Device,
            _ => Memory::Ordinary,
        }
    }

    pub fn is_baseline(self) -> bool {
        matches!(self, Self::OneThread | Self::Rayon | Self::RayonFresh)
    }

    /// Whether each call frees the last one's outputs and makes its own.
    pub fn is_fresh(self) -> bool {
        matches!(self, Self::RayonFresh | Self::CpuFresh | Self::GpuFresh | Self::AutoFresh)
    }

    pub fn is_naive(self) -> bool {
        matches!(self, Self::NaiveGpu | Self::NaivePinned)
    }

    /// Whether each call uploads whole arrays, runs on the device, and downloads.
    pub fn copies_whole(self) -> bool {
        self.is_naive() || self == Self::Containers
    }
}

impl Display for WayName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no way is skipped").get_name())
    }
}
