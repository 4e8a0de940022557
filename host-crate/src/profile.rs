//! Where the time went: what [`Engine::profile`](crate::Engine::profile) records.
//!
//! ```
//! use breakeven::profile::Phase;
//! use breakeven::{Engine, Placement, index};
//!
//! let engine = Engine::new().on(Placement::Cpu);
//! let (total, profile) = engine.profile(|engine| engine.sum(index(1000)))?;
//! assert_eq!(total?, 499_500);
//! assert!(profile.spans.iter().any(|span| span.phase == Phase::Cpu));
//! # Ok::<(), breakeven::Error>(())
//! ```

use serde::{Deserialize, Serialize};

use crate::plan::Explanation;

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
    /// Copying between ordinary and pinned memory.
    Stage,
    /// Copying to the GPU.
    Upload,
    /// A kernel, or a copy, on device memory.
    Kernel,
    /// A kernel that reads or writes pinned memory in place, over the link.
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

/// Who did some work. Spans of different tracks may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Track {
    /// A thread of the host.
    Thread(u32),
    /// A stream of the GPU.
    Stream(u32),
}

/// One stretch of work on one track.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Span {
    /// The kind of work.
    pub phase: Phase,
    /// Who did it.
    pub track: Track,
    /// Seconds from the start of the profile. The GPU's own clock times a stream's spans.
    pub start: f64,
    /// When it ended, likewise.
    pub end: f64,
    /// Bytes moved or allocated.
    pub bytes: usize,
    /// What it was, such as a kernel's name.
    pub label: String,
}

/// A host array that one call moved over the link, in however many chunks.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transfer {
    /// [`Phase::Upload`] or [`Phase::Download`].
    pub direction: Phase,
    /// Where the host array starts, which tells one array from another.
    pub address: usize,
    /// Its size.
    pub bytes: usize,
    /// Whether it is pinned.
    pub pinned: bool,
    /// When the call began, in seconds from the start of the profile.
    pub start: f64,
}

/// What [`Engine::profile`](crate::Engine::profile) recorded.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// Wall time, until all queued work had finished.
    pub seconds: f64,
    /// The work, in order of its start.
    pub spans: Vec<Span>,
    /// The host arrays that crossed the link, in order.
    pub transfers: Vec<Transfer>,
    /// How each job was placed, in order.
    pub decisions: Vec<Explanation>,
}
