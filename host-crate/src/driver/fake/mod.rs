//! A fake driver behind the binding table, for tests without a GPU.
//!
//! Device memory is host memory. Streams are as lazy as the real driver may be: work runs only when
//! something waits for it, so a missing wait gives a wrong result. Kernels do nothing, unless a
//! test stands in for them. Any call can be made to fail.

mod functions;
mod state;

use std::cell::RefCell;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::binding::Table;
use crate::NoGpu;
pub use state::{Settings, State};

thread_local! {
    /// A context carries its fake to every thread that uses it.
    static CURRENT: RefCell<Option<Arc<Fake>>> = const { RefCell::new(None) };
}

pub struct Fake {
    table: Option<&'static Table>,
    state: Mutex<State>,
}

impl Fake {
    /// Stands in for the driver of any GPU that this thread starts from now on.
    pub fn install(settings: Settings) -> Arc<Self> {
        let table = settings.installed.then(|| functions::table(settings.lacks_streams));
        let fake = Arc::new(Self { table, state: Mutex::new(State::new(settings)) });
        install(Some(fake.clone()));
        fake
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

pub(super) fn install(fake: Option<Arc<Fake>>) {
    CURRENT.set(fake);
}

pub(super) fn current() -> Option<Arc<Fake>> {
    CURRENT.with_borrow(Clone::clone)
}

pub(super) fn table() -> Option<Result<&'static Table, NoGpu>> {
    Some(current()?.table.ok_or(NoGpu::NoDriver("the fake driver")))
}
