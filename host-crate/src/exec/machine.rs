//! Which machine profile the planner works with, and when this machine is due to be measured.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;

use super::{Executor, profile_cache};
use crate::DeviceInfo;
use crate::plan::{Basis, Machine, Readiness};

/// Typical figures. They do not ask rayon for its size, which would start its threads.
pub(super) static ASSUMED: LazyLock<Arc<Machine>> = LazyLock::new(|| {
    Arc::new(Machine::assumed(std::thread::available_parallelism().map_or(1, usize::from)))
});

pub(super) struct Machines {
    /// The profile that the user gave.
    given: Option<Arc<Machine>>,
    /// This machine's, from the cache folder or from measuring.
    own: OnceLock<Mutex<Option<Arc<Machine>>>>,
    is_due: AtomicBool,
    has_been_tried: AtomicBool,
}

impl Machines {
    pub fn new(given: Option<Machine>) -> Self {
        let (own, is_due, has_been_tried) = Default::default();
        Self { given: given.map(Arc::new), own, is_due, has_been_tried }
    }
}

impl Executor {
    /// The profile that the user gave, or this machine's if it has been measured.
    pub fn known_machine(&self) -> Option<Arc<Machine>> {
        let gpu = self.started_device().map(|device| &device.context.info().name);
        let is_current =
            |own: &Arc<Machine>| gpu.is_none() || own.gpu.as_ref().map(|gpu| &gpu.name) == gpu;
        let own = || self.own_machine().lock().clone().filter(is_current);
        self.shared.machines.given.clone().or_else(own)
    }

    /// Whether this machine was measured without a GPU, but has a driver that may find one by now.
    pub fn may_have_gained_gpu(&self) -> bool {
        self.shared.machines.given.is_none()
            && self.own_machine().lock().as_ref().is_some_and(|own| own.gpu.is_none())
            && self.readiness() == Readiness::NotStarted
            && DeviceInfo::driver_is_installed()
    }

    /// Names this machine's hardware, as its profile does.
    pub fn hardware(&self) -> String {
        profile_cache::hardware(self.ordinal())
    }

    /// Takes a newly measured profile, and stores it for later processes.
    pub fn adopt_machine(&self, machine: &Machine) {
        profile_cache::store(self.ordinal(), machine);
        *self.own_machine().lock() = Some(Arc::new(machine.clone()));
        // What it has learnt are corrections to other figures.
        self.shared.planner.forget();
    }

    /// Whether the caller should measure the machine now. It says so once: when that is `wanted`,
    /// or when enough work has been placed by assumed figures.
    pub fn should_measure(&self, wanted: bool) -> bool {
        let machines = &self.shared.machines;
        (wanted || machines.is_due.load(Relaxed))
            && !machines.has_been_tried.load(Relaxed)
            && self.known_machine().is_none()
            && !machines.has_been_tried.swap(true, Relaxed)
    }

    pub(super) fn measuring_is_due(&self) {
        self.shared.machines.is_due.store(true, Relaxed);
    }

    /// The best figures to be had without measuring.
    pub(super) fn machine(&self) -> (Arc<Machine>, Basis) {
        let known = self.known_machine();
        let (mut machine, basis) = known
            .map_or_else(|| (ASSUMED.clone(), Basis::Assumed), |known| (known, Basis::Measured));
        if machine.gpu.is_none() && self.may_have_gained_gpu() {
            // So a job that would repay a GPU looks for one, and says why if there is none.
            machine = machine.with_gpu_of(&ASSUMED).into();
        }
        let ratio = self.started_device().map(|device| device.context.info().f32_to_f64_ratio);
        (ratio.and_then(|ratio| machine.with_f64_ratio(ratio)).map_or(machine, Arc::new), basis)
    }

    fn own_machine(&self) -> &Mutex<Option<Arc<Machine>>> {
        let load = || Mutex::new(profile_cache::load(self.ordinal()).map(Arc::new));
        self.shared.machines.own.get_or_init(load)
    }
}
