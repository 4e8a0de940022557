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

pub use crate::phase::Phase;
use crate::plan::{Explanation, Plan};

/// A number that rises as this thread builds operations on tensors, and with each call.
///
/// Lazy work runs long after it was written. Its spans, transfers and decisions carry the mark of the
/// last operation in their stage, so marks taken along a program tell which part of it they belong to.
pub fn mark() -> u64 {
    crate::graph::tick()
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
    /// The [`mark`] of the operation that it served.
    pub mark: u64,
}

/// A host array that one call moved over PCIe, in however many chunks.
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
    /// The [`mark`] of the operation that it served.
    pub mark: u64,
}

/// What [`Engine::profile`](crate::Engine::profile) recorded.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// Wall time, until all queued work had finished.
    pub seconds: f64,
    /// The work, in order of its start.
    pub spans: Vec<Span>,
    /// The host arrays that crossed PCIe, in order.
    pub transfers: Vec<Transfer>,
    /// How each stage was placed, in order.
    pub decisions: Vec<Explanation>,
    /// The plans of all the calls, one after another, as they were made beforehand.
    pub plan: Option<Plan>,
}
