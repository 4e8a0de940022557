//! Lets the caller's thread stop long work, as on Ctrl-C.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// The time between two questions. Asking may be slow: Python has to take its lock.
const INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
enum Watch {
    Off,
    /// Whom to ask, and when that is next due. Short work never reads the clock twice.
    On(fn() -> bool, Option<Instant>),
    Interrupted,
}

thread_local!(static WATCH: Cell<Watch> = const { Cell::new(Watch::Off) });

/// Runs `work`, which is interrupted once `should_stop` says so.
pub fn watching<R>(should_stop: fn() -> bool, work: impl FnOnce() -> R) -> R {
    struct Outer(Watch);
    impl Drop for Outer {
        fn drop(&mut self) {
            WATCH.set(self.0);
        }
    }
    let _outer = Outer(WATCH.replace(Watch::On(should_stop, None)));
    work()
}

/// Fails from the moment that this thread's work is interrupted. Only the caller's thread ever is.
pub fn check() -> Result<()> {
    if let Watch::On(should_stop, due) = WATCH.get() {
        let now = Instant::now();
        WATCH.set(match due {
            Some(due) if now < due => return Ok(()),
            Some(_) if should_stop() => Watch::Interrupted,
            _ => Watch::On(should_stop, Some(now + INTERVAL)),
        });
    }
    outcome()
}

/// Fails if a [`check`] has.
pub fn outcome() -> Result<()> {
    if let Watch::Interrupted = WATCH.get() { Err(Error::Interrupted) } else { Ok(()) }
}
