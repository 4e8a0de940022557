//! The threads that a job gets.

use crate::parallel::{Stretches, interrupt};
use crate::profile::Phase;
use crate::record::{self, Recorder};
use crate::{Result, parallel};

/// How many threads are worth waking for a job, and where their time is noted.
#[derive(Clone, Copy)]
pub struct ThreadBudget<'a> {
    /// The label of their spans.
    pub name: &'static str,
    pub count: usize,
    pub recorder: Option<&'a Recorder>,
}

impl ThreadBudget<'_> {
    /// Runs `work` on this thread, as one span.
    pub fn timed<R>(self, work: impl FnOnce() -> R) -> R {
        record::timed(self.recorder, Phase::Cpu, self.name, 0, work)
    }

    /// Runs `work` on each thread that it takes, which hands it some of the numbers below `units`.
    pub fn share(
        self,
        units: usize,
        work: &(dyn Fn(&mut dyn Iterator<Item = usize>) + Sync),
    ) -> Result<()> {
        let threads = self.count.min(units);
        let stretches = Stretches::new(units, threads);
        parallel::with_helpers(threads, |thread| {
            let goes_on = |_: &usize| {
                units <= 1 || interrupt::check().inspect_err(|_| stretches.abandon()).is_ok()
            };
            self.timed(|| work(&mut stretches.of(thread).take_while(goes_on)));
            Ok(())
        })
        .and(interrupt::outcome())
    }

    /// Runs `work` on each thread, which it gives that thread's number.
    pub fn run(self, work: &(dyn Fn(usize) + Sync)) -> Result<()> {
        parallel::workers(self.count, |worker| {
            self.timed(|| work(worker));
            Ok(())
        })
    }
}
