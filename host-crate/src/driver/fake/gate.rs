//! Holds one of the driver's functions back, so that a test can see what goes on without it.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// After this long a test has hung, and had better fail.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Gate {
    /// The function that is held back, and whether a call to it has come.
    closed: Mutex<Option<(&'static str, bool)>>,
    opened: Condvar,
}

impl Gate {
    pub fn close(&self, function: &'static str) {
        *self.closed.lock() = Some((function, false));
    }

    pub fn open(&self) {
        *self.closed.lock() = None;
        self.opened.notify_all();
    }

    pub fn holds_a_call(&self) -> bool {
        matches!(*self.closed.lock(), Some((_, true)))
    }

    /// Waits while `function` is held back, and tells whether the gate was opened in time.
    pub(super) fn pass(&self, function: &str) -> bool {
        let mut closed = self.closed.lock();
        let Some((_, has_come)) = closed.as_mut().filter(|(held, _)| *held == function) else {
            return true;
        };
        *has_come = true;
        self.opened.wait_while_for(&mut closed, |closed| closed.is_some(), PATIENCE);
        closed.take().is_none()
    }
}
