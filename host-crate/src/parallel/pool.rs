//! The threads to work on: rayon's own, fresh ones in a forked child, or the caller's where none can be started.

use std::sync::OnceLock;

use rayon::{Scope, ThreadPool};

use super::spawning::{Started, work_alone};
use super::standby;
use crate::fork;

/// The pool to work in, unless that is rayon's current one, which is then safe to use.
fn own() -> Option<&'static ThreadPool> {
    static HAS_GLOBAL: OnceLock<bool> = OnceLock::new();

    fork::watch();
    let is_in_pool = || rayon::current_thread_index().is_some();
    let has_threads = match fork::count() {
        0 => {
            is_in_pool()
                || *HAS_GLOBAL.get_or_init(|| Started::new().map(Started::become_global).is_some())
        }
        forks => match of_child(forks) {
            None => is_in_pool(),
            pool => return pool,
        },
    };
    if !has_threads {
        work_alone();
    }
    None
}

/// The pool of a child that has come by so many forks.
fn of_child(forks: u32) -> Option<&'static ThreadPool> {
    /// A lock could have been held at the fork, so each generation has a place of its own.
    struct Generation {
        pool: OnceLock<Option<ThreadPool>>,
        next: OnceLock<Box<Generation>>,
    }
    const fn generation() -> Generation {
        Generation { pool: OnceLock::new(), next: OnceLock::new() }
    }
    static FIRST: Generation = generation();

    let own = (1..forks).fold(&FIRST, |older, _| older.next.get_or_init(|| generation().into()));
    own.pool.get_or_init(|| Started::new()?.into_pool()).as_ref()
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

/// Has `work` run on some thread, and does not wait for it.
pub fn spawn(work: impl FnOnce() + Send + 'static) {
    match own() {
        Some(pool) => pool.spawn(work),
        None => rayon::spawn(work),
    }
}

/// Threads that can compute at once.
pub fn threads() -> usize {
    own().map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
}
