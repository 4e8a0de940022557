//! Help with a queue of work, for which the caller waits only if it has arrived.
//!
//! A sleeping thread takes tens of microseconds to wake, and milliseconds on a busy machine. By then the
//! caller may have emptied the queue alone.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Instant;

use parking_lot::Mutex;

use super::{PATIENCE, pool, recruits, standby};
use crate::Result;

type Work<'w> = dyn Fn(usize) -> Result<()> + Sync + 'w;

/// The bit of [`Job::present`] that turns latecomers away.
const CLOSED: usize = 1 << (usize::BITS - 1);

/// Runs `work(0)` here, and each of `work(1..count)` whose thread is ready before that ends. It returns the
/// first error.
pub fn with_helpers(count: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    if count <= 1 {
        return work(0);
    }
    let job = Arc::new(Job {
        // SAFETY: only the lifetime changes. `close` ends every use before this function returns.
        work: unsafe { std::mem::transmute::<*const Work<'_>, *const Work<'static>>(&work) },
        count,
        caller: thread::current(),
        uses_standby: standby::is_served(),
        present: AtomicUsize::new(0),
        outcome: Mutex::new(Ok(Ok(()))),
    });
    job.run(0);
    job.close();
    let outcome = std::mem::replace(&mut *job.outcome.lock(), Ok(Ok(())));
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

pub(super) struct Job {
    work: *const Work<'static>,
    count: usize,
    caller: Thread,
    uses_standby: bool,
    /// The helpers at work, and whether it is [`CLOSED`].
    present: AtomicUsize,
    outcome: Mutex<thread::Result<Result<()>>>,
}

// SAFETY: the pointer is to something `Sync`.
unsafe impl Send for Job {}
// SAFETY: likewise.
unsafe impl Sync for Job {}

impl Job {
    /// Only for the caller, and for helpers that are counted as present. It never unwinds.
    fn run(self: &Arc<Self>, worker: usize) {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            recruits(worker, self.count).for_each(|recruit| Arc::clone(self).send_to(recruit));
            // SAFETY: the caller keeps the work alive while anyone is present.
            unsafe { (*self.work)(worker) }
        }));
        if matches!(outcome, Ok(Ok(()))) {
            return;
        }
        let mut first = self.outcome.lock();
        if let (Ok(Ok(())), _) | (Ok(_), Err(_)) = (&*first, &outcome) {
            *first = outcome;
        }
    }

    fn send_to(self: Arc<Self>, worker: usize) {
        if !self.uses_standby {
            pool::spawn(move || self.help(worker));
        } else if let Err(job) = standby::offer(worker, self) {
            pool::spawn(move || {
                job.help(worker);
                standby::serve(worker);
            });
        }
    }

    pub fn help(self: Arc<Self>, worker: usize) {
        let enter = |present| (present < CLOSED).then_some(present + 1);
        if self.present.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter).is_ok() {
            self.run(worker);
            if self.present.fetch_sub(1, Ordering::Release) == CLOSED + 1 {
                self.caller.unpark();
            }
        }
    }

    /// Lets no more helpers in, and waits for those that are.
    fn close(&self) {
        self.present.fetch_or(CLOSED, Ordering::Relaxed);
        let since = Instant::now();
        while self.present.load(Ordering::Acquire) != CLOSED {
            if since.elapsed() < PATIENCE { std::hint::spin_loop() } else { thread::park() }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn a_helper_that_comes_late_does_nothing() {
        let (runs, pool) = (AtomicUsize::new(0), pool(1));
        pool.install(|| {
            with_helpers(8, |_| Ok(_ = runs.fetch_add(1, Ordering::Relaxed))).unwrap();
            while rayon::yield_now() == Some(rayon::Yield::Executed) {}
        });
        assert_eq!(runs.into_inner(), 1);
    }

    /// The outcome of a job in which only the helper does `work`.
    fn helped(work: fn() -> Result<()>) -> Result<()> {
        let both = std::sync::Barrier::new(2);
        pool(2).install(|| {
            let caller = thread::current().id();
            with_helpers(2, |_| {
                both.wait();
                if thread::current().id() == caller { Ok(()) } else { work() }
            })
        })
    }

    #[test]
    fn a_helpers_error_and_panic_reach_the_caller() {
        assert!(matches!(helped(|| Err(Error::Interrupted)), Err(Error::Interrupted)));
        assert!(catch_unwind(|| helped(|| panic!("the helper"))).is_err());
    }
}
