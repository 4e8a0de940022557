//! The options of an engine.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::figures::Figures;
use super::placing::{Planner, Warn};
use super::{Engine, Shared};
use crate::memory::DeviceOptions;
use crate::plan::{Machine, Placement};

/// Options for an [`Engine`]; see [`Engine::builder`].
#[derive(Default)]
#[must_use = "options do nothing until `build` is called"]
pub struct EngineBuilder {
    options: DeviceOptions,
    machine: Option<Machine>,
    warn: Option<Warn>,
}

impl EngineBuilder {
    /// Uses the GPU with this number among those that `CUDA_VISIBLE_DEVICES` leaves visible.
    pub fn device(mut self, ordinal: u32) -> Self {
        self.options.ordinal = ordinal;
        self
    }

    /// Limits the device memory through which a job streams host data, and so the size of its
    /// chunks. [`DeviceVec`](crate::DeviceVec)s do not count. Without it, a job takes what it needs
    /// of what is free.
    pub fn device_budget(mut self, bytes: usize) -> Self {
        self.options.budget = Some(bytes);
        self
    }

    /// Places jobs by this profile, and neither reads nor writes the one in the user's cache folder.
    pub fn machine(mut self, machine: Machine) -> Self {
        self.machine = Some(machine);
        self
    }

    /// Hands warnings, such as why the CPU has taken over, to `warn` rather than to standard error.
    pub fn on_warning(mut self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.warn = Some(Box::new(warn));
        self
    }

    /// Switches off the pools and the staging of uploads and downloads, so that each allocation
    /// and copy is one plain driver call. It is there to measure what they save.
    pub fn naive(mut self, naive: bool) -> Self {
        self.options.naive = naive;
        self
    }

    /// The engine. It has not started the GPU.
    pub fn build(self) -> Engine {
        let warn = self
            .warn
            .unwrap_or_else(|| Box::new(|warning| eprintln!("breakeven: warning: {warning}")));
        let shared = Shared {
            options: self.options,
            gpu: OnceLock::new(),
            figures: Figures::new(self.machine),
            planner: Planner::new(warn),
        };
        Engine {
            shared: Arc::new(shared),
            placement: Placement::Auto,
            stream: None,
            recording: None,
        }
    }
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("EngineBuilder").field(&self.options).finish_non_exhaustive()
    }
}
