//! Which machine's figures the planner works with, and when it measures this one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;

use super::{Engine, calibration, profile_cache};
use crate::Result;
use crate::plan::{Basis, Machine};
use crate::profile::Phase;
use crate::record;

/// Typical figures. They do not ask rayon for its size, which would start its threads.
pub(super) static ASSUMED: LazyLock<Arc<Machine>> = LazyLock::new(|| {
    Arc::new(Machine::assumed(std::thread::available_parallelism().map_or(1, usize::from)))
});

pub(super) struct Figures {
    /// The profile that the user gave.
    given: Option<Arc<Machine>>,
    /// This machine's, from the cache folder or from measuring.
    own: OnceLock<Mutex<Option<Arc<Machine>>>>,
    measuring: AtomicBool,
}

impl Figures {
    pub fn new(given: Option<Machine>) -> Self {
        Self { given: given.map(Arc::new), own: OnceLock::new(), measuring: AtomicBool::new(false) }
    }
}

/// The machine's profile.
impl Engine {
    /// This machine's ceilings. They are measured, which starts the GPU and takes about a second,
    /// unless the user's cache folder holds a profile of this hardware.
    ///
    /// # Errors
    /// Memory is too short to measure, or the GPU failed meanwhile.
    pub fn machine(&self) -> Result<Machine> {
        self.known_machine().map_or_else(|| self.measure_machine(), |known| Ok((*known).clone()))
    }

    /// As [`machine`](Self::machine), but measured now, and stored in place of the old profile.
    ///
    /// # Errors
    /// As for that.
    pub fn measure_machine(&self) -> Result<Machine> {
        let measure = || calibration::measure(self, profile_cache::hardware(self.ordinal()));
        let machine =
            record::timed(self.recorder(), Phase::StartUp, "measuring the machine", 0, measure)?;
        profile_cache::store(self.ordinal(), &machine);
        *self.own_machine().lock() = Some(Arc::new(machine.clone()));
        // What it has learnt are corrections to other figures.
        self.shared.planner.forget();
        Ok(machine)
    }

    /// The best figures to be had, measuring them first if `measure` and nobody has tried to.
    pub(super) fn figures(&self, measure: bool) -> (Arc<Machine>, Basis) {
        let known = self.known_machine().or_else(|| {
            let first = measure && !self.shared.figures.measuring.swap(true, Ordering::Relaxed);
            first.then(|| self.machine().ok().map(Arc::new))?
        });
        known.map_or_else(|| (ASSUMED.clone(), Basis::Assumed), |known| (known, Basis::Measured))
    }

    fn own_machine(&self) -> &Mutex<Option<Arc<Machine>>> {
        let load = || Mutex::new(profile_cache::load(self.ordinal()).map(Arc::new));
        self.shared.figures.own.get_or_init(load)
    }

    fn known_machine(&self) -> Option<Arc<Machine>> {
        let gpu = self.started_device().map(|device| &device.context.info().name);
        let is_current =
            |own: &Arc<Machine>| gpu.is_none() || own.gpu.as_ref().map(|gpu| &gpu.name) == gpu;
        let own = || self.own_machine().lock().clone().filter(is_current);
        self.shared.figures.given.clone().or_else(own)
    }
}
