//! Knowing that the process is a forked child, which has neither its parent's threads nor its GPU.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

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
