//! The threads that a job gets.

use crate::profile::Phase;
use crate::record::{self, Recorder};
use crate::{Result, parallel};

/// How many threads are worth waking for a job, and where their time is noted.
#[derive(Clone, Copy)]
pub struct Crew<'a> {
    /// The label of their spans.
    pub name: &'static str,
    pub threads: usize,
    pub recorder: Option<&'a Recorder>,
}

impl Crew<'_> {
    /// Runs `work` on each thread, which it gives that thread's number.
    pub fn run(self, work: &(dyn Fn(usize) + Sync)) -> Result<()> {
        parallel::workers(self.threads, |worker| {
            record::timed(self.recorder, Phase::Cpu, self.name, 0, || work(worker));
            Ok(())
        })
    }
}
