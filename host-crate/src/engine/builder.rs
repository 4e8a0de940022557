//! The options of an engine.

use std::fmt;
use std::time::Duration;

use super::Engine;
use crate::exec::{Executor, Options, Warn};
use crate::plan::Machine;

/// Options for an [`Engine`]; see [`Engine::builder`].
#[derive(Default)]
#[must_use = "options do nothing until `build` is called"]
pub struct EngineBuilder {
    options: Options,
    machine: Option<Machine>,
    warn: Option<Warn>,
}

impl EngineBuilder {
    /// Uses the GPU with this number among those that `CUDA_VISIBLE_DEVICES` leaves visible.
    pub fn device(mut self, ordinal: u32) -> Self {
        self.options.device.ordinal = ordinal;
        self
    }

    /// Limits the device memory that a program on host data uses: the chunks that it streams, and the
    /// tensors that it leaves there. [`DeviceVec`](crate::DeviceVec)s do not count. Without it, a
    /// program takes what it needs of what is free.
    pub fn device_budget(mut self, bytes: usize) -> Self {
        self.options.device_budget = Some(bytes);
        self
    }

    /// Limits the arrays that a program keeps in ordinary memory between its stages. A larger one is
    /// computed again each time, or failing that goes to a temporary file. Inputs and results do not count.
    pub fn host_budget(mut self, bytes: usize) -> Self {
        self.options.host_budget = Some(bytes);
        self
    }

    /// Cuts each of Breakeven's kernels into launches that are expected to take at most this long, so that
    /// others get a turn on the GPU. Where a display limits a kernel's time, it is 100 ms unless set.
    pub fn longest_launch(mut self, time: Duration) -> Self {
        self.options.device.longest_launch = Some(time);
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

    /// Says that the process will run many programs, as an interpreter does. The GPU is then started, and
    /// kernels are compiled, in the background as soon as a program would gain by them. Otherwise that
    /// waits until they have been missed for as long as they take, since a process cannot exit meanwhile.
    pub fn long_lived(mut self, is_long_lived: bool) -> Self {
        self.options.is_long_lived = is_long_lived;
        self.options.device.compiles_aside = is_long_lived;
        self
    }

    /// Switches off the pools and the staging of uploads and downloads, so that each allocation
    /// and copy is one plain driver call. It is there to measure what they save.
    pub fn naive(mut self, naive: bool) -> Self {
        self.options.device.naive = naive;
        self
    }

    /// The engine. It has not started the GPU.
    pub fn build(self) -> Engine {
        let warn = self
            .warn
            .unwrap_or_else(|| Box::new(|warning| eprintln!("breakeven: warning: {warning}")));
        Engine { executor: Executor::new(self.options, self.machine, warn) }
    }
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("EngineBuilder").field(&self.options).finish_non_exhaustive()
    }
}
