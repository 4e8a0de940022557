//! The threads to work on: rayon's own, or fresh ones in a forked child, where those are gone.

use std::sync::OnceLock;

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use super::standby;
use crate::fork;

/// The pool of a forked child.
fn own() -> Option<&'static ThreadPool> {
    /// A lock could have been held at the fork, so each generation has a place of its own.
    struct Generation {
        pool: OnceLock<Option<ThreadPool>>,
        next: OnceLock<Box<Generation>>,
    }
    const fn generation() -> Generation {
        Generation { pool: OnceLock::new(), next: OnceLock::new() }
    }
    static FIRST: Generation = generation();

    fork::watch();
    let own = (0..fork::count().checked_sub(1)?)
        .fold(&FIRST, |older, _| older.next.get_or_init(|| generation().into()));
    own.pool.get_or_init(|| ThreadPoolBuilder::new().build().ok()).as_ref()
}

/// Runs `work`, which uses rayon's parallel iterators.
pub fn in_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    standby::dismiss();
    match own() {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

pub(super) fn in_place_scope<'s>(work: impl FnOnce(&Scope<'s>)) {
    standby::dismiss();
    match own() {
        Some(pool) => pool.in_place_scope(work),
        None => rayon::in_place_scope(work),
    }
}

pub(super) fn spawn(work: impl FnOnce() + Send + 'static) {
    match own() {
        Some(pool) => pool.spawn(work),
        None => rayon::spawn(work),
    }
}

/// Threads that can compute at once.
pub fn threads() -> usize {
    own().map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
}
