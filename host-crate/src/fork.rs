//! Knowing that the process is a forked child, which has neither its parent's threads nor its GPU.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Has later forks counted. Whatever starts threads or the driver calls it first.
pub fn watch() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        static WATCHING: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only touches an atomic, which is allowed between a fork and an exec.
        WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
}

/// How many forks lie between the process that began to [`watch`] and this one.
pub fn count() -> u32 {
    FORKS.load(Relaxed)
}

/// The [`Hold`]s that exist, and a [`FORKING`] for each fork that has begun. A lock would not do: its waiters are
/// not in the child.
static HOLDS: AtomicU64 = AtomicU64::new(0);
const FORKING: u64 = 1 << 32;

/// A fork waits until this is dropped.
pub struct Hold(());

/// For short work on a thread that the user knows nothing of. It fails if a fork has begun.
///
/// The driver has started by the first call. So the fork waits before any handler of the driver's takes a lock.
pub fn hold_off() -> Option<Hold> {
    #[cfg(unix)]
    {
        extern "C" fn before() {
            HOLDS.fetch_add(FORKING, Relaxed);
            while !HOLDS.load(Acquire).is_multiple_of(FORKING) {
                std::thread::yield_now();
            }
        }
        extern "C" fn after() {
            HOLDS.fetch_sub(FORKING, Relaxed);
        }
        static WAITING: std::sync::Once = std::sync::Once::new();
        WAITING.call_once(|| {
            // SAFETY: as in `watch`.
            unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
        });
    }
    let one_more = |holds| (holds < FORKING).then_some(holds + 1);
    HOLDS.fetch_update(Acquire, Relaxed, one_more).ok().map(|_| Hold(()))
}

impl Drop for Hold {
    fn drop(&mut self) {
        HOLDS.fetch_sub(1, Release);
    }
}
