//! The user's choice of where jobs run.

use serde::{Deserialize, Serialize};

/// Where an engine runs its jobs. It never changes a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Placement {
    /// Wherever each job is expected to finish first. If the GPU fails, the CPU takes over.
    #[default]
    Auto,
    /// On the CPU. Arrays on the device are copied over and back.
    Cpu,
    /// On the GPU; without one, that is an error.
    Gpu,
    /// On both, which take chunks from one queue. A job that cannot be split runs on the GPU.
    Both,
}

impl std::fmt::Display for Placement {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Both => "both",
        })
    }
}
