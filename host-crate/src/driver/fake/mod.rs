//! A fake driver, for tests without a GPU.
//!
//! Device memory is host memory. Streams are as lazy as the real driver may be: work runs only when
//! something waits for it, so a missing wait gives a wrong result. Any call can be made to fail.
//! Kernels do nothing, unless a test stands in for them or asks for [`Settings::interpreted`].
//!
//! `tests/library` compiles this folder too, so it uses nothing from the rest of the crate.

mod card;
mod functions;
mod gate;
mod kernels;
mod memory;
mod state;

use std::cell::RefCell;
use std::io::Write;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};

pub use card::Card;
pub use functions::symbol;
pub use state::{Settings, State};

/// Starts each line in which the fake gives the cause of a fault, a refusal or a misuse.
pub const COMPLAINT: &str = "fake driver:";

thread_local! {
    /// A context carries its fake to every thread that uses it.
    static CURRENT: RefCell<Option<Arc<Fake>>> = const { RefCell::new(None) };
}

static SHARED: OnceLock<Arc<Fake>> = OnceLock::new();

pub struct Fake {
    pub settings: Settings,
    pub gate: gate::Gate,
    state: Mutex<State>,
}

impl Fake {
    fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            settings,
            gate: Default::default(),
            state: Mutex::new(State::new(settings)),
        })
    }

    /// Stands in for the driver of any GPU that this thread starts from now on.
    pub fn install(settings: Settings) -> Arc<Self> {
        let fake = Self::new(settings);
        install(Some(fake.clone()));
        fake
    }

    /// Stands in for the driver of every thread that has no fake of its own.
    #[allow(dead_code, reason = "it is for `tests/library`")]
    pub fn install_for_all(settings: Settings) {
        SHARED.get_or_init(|| Self::new(settings));
    }

    /// The fake behind [`symbol`].
    fn called() -> Arc<Self> {
        current().or_else(|| SHARED.get().cloned()).expect("a fake has been installed")
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

pub fn install(fake: Option<Arc<Fake>>) {
    CURRENT.set(fake);
}

pub fn current() -> Option<Arc<Fake>> {
    CURRENT.with_borrow(Clone::clone)
}

/// Not `eprintln!`, which on a thread of a pool writes to the capture of whichever test started it.
fn complain(cause: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("{COMPLAINT} {cause}\n").as_bytes());
}
