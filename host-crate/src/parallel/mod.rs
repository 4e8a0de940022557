//! Sharing a range of elements among threads and devices.

mod carry;
mod chunks;
mod helpers;
pub mod interrupt;
mod pool;
mod spawning;
mod standby;
mod stretches;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

pub use self::carry::{Carry, CarryChain};
pub use self::chunks::{Chunks, Dealt};
pub use self::helpers::with_helpers;
pub use self::pool::{in_pool, spawn, threads};
pub use self::standby::awake_threads;
pub use self::stretches::Stretches;
use crate::Result;

/// How long a caller that has run out of work watches for the others before it sleeps. Waking it
/// again would take about as long.
const PATIENCE: Duration = Duration::from_micros(200);

/// Runs `work(0)` here and `work(1..count)` on rayon's threads, and returns the first error.
///
/// Workers may run one after another, so none may wait for another to start.
pub fn workers(count: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    if count <= 1 {
        return work(0);
    }
    let workers =
        Workers { work: &work, count, finished: AtomicUsize::new(0), outcome: Mutex::new(Ok(())) };
    pool::in_place_scope(|scope| {
        workers.run(scope, 0);
        // One of rayon's own threads runs other workers while it waits.
        if rayon::current_thread_index().is_none() {
            let since = Instant::now();
            while workers.finished.load(Ordering::Relaxed) < count && since.elapsed() < PATIENCE {
                std::thread::yield_now();
            }
        }
    });
    workers.outcome.into_inner()
}

struct Workers<'a> {
    work: &'a (dyn Fn(usize) -> Result<()> + Sync),
    count: usize,
    finished: AtomicUsize,
    outcome: Mutex<Result<()>>,
}

impl<'a> Workers<'a> {
    fn run(&'a self, scope: &rayon::Scope<'a>, worker: usize) {
        for recruit in recruits(worker, self.count) {
            scope.spawn(move |scope| self.run(scope, recruit));
        }
        if let Err(error) = (self.work)(worker) {
            let mut outcome = self.outcome.lock();
            *outcome = outcome.clone().and(Err(error));
        }
        self.finished.fetch_add(1, Ordering::Relaxed);
    }
}

/// Each worker starts a few more, since waking a thread costs the waker microseconds.
fn recruits(worker: usize, count: usize) -> impl Iterator<Item = usize> {
    const RECRUITS: usize = 4;
    (RECRUITS * worker + 1..count).take(RECRUITS)
}

/// Takes a lock that is held for nanoseconds. A thread that slept on it would lose microseconds.
pub fn lock_briefly<T>(lock: &Mutex<T>) -> MutexGuard<'_, T> {
    const TRIES: usize = 1000;
    for _ in 0..TRIES {
        if let Some(guard) = lock.try_lock() {
            return guard;
        }
        std::hint::spin_loop();
    }
    lock.lock()
}

/// The largest power of two that is at most `count`, or 1.
pub fn floor_power_of_two(count: usize) -> usize {
    1 << count.max(1).ilog2()
}
