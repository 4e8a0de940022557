//! One pass that counts elements into bins, wherever it has been placed.

use std::hash::BuildHasher;

use kernels::histogram::{Binning, FEW_BINS};

use crate::cpu::histogram::Tally;
use crate::engine::launching::{self, Helpers, NextChunk};
use crate::engine::{Engine, Site};
use crate::expr::Pass;
use crate::gpu::histogram::Counter;
use crate::memory::DeviceVec;
use crate::parallel::{self, Chunks};
use crate::plan::Work;
use crate::{Result, gpu};

/// The most elements that a thread takes at once.
const CPU_CHUNK: usize = 1 << 16;

/// A count for each bin, where the pass left them.
pub(super) enum Counts {
    OnHost(Vec<u64>),
    OnDevice(DeviceVec<u64>),
}

impl Counts {
    pub fn on_host(self, engine: &Engine) -> Result<Vec<u64>> {
        match self {
            Self::OnHost(counts) => Ok(counts),
            Self::OnDevice(counts) => engine.download(&counts),
        }
    }

    pub fn on_device(self, engine: &Engine) -> Result<DeviceVec<u64>> {
        match self {
            Self::OnHost(counts) => engine.upload(&counts),
            Self::OnDevice(counts) => Ok(counts),
        }
    }
}

impl Engine {
    /// The work of one pass, whose table has `entries` entries.
    pub(super) fn counting_work<B: Binning>(
        &self,
        name: &'static str,
        pass: &Pass<'_>,
        binning: &B,
        entries: usize,
    ) -> Work {
        let (work, bins) = (self.work_of(name, pass), binning.bins());
        let probes = f64::from(entries.max(1).ilog2());
        // Many counters miss the CPU's nearest cache, and the GPU's shared memory.
        let (cpu_cost, gpu_cost) = if bins <= FEW_BINS { (8.0, 16.0) } else { (30.0, 200.0) };
        Work {
            variant: rustc_hash::FxBuildHasher.hash_one((work.variant, B::NAME, bins.ilog2())),
            cpu_cost: work.cpu_cost + cpu_cost + 6.0 * probes,
            gpu_cost: work.gpu_cost + gpu_cost + 8.0 * probes,
            extra_launches: 2,
            device_bytes: bins as usize * size_of::<u64>() + entries * size_of::<B::Value>(),
            needs_compile: self.needs_compile(|device| {
                gpu::histogram::is_compiled(device, binning, &pass.program)
            }),
            ..work
        }
    }

    /// Counts the elements of the pass's result.
    ///
    /// # Safety
    /// That result has the type `B::Value`, and `table` is the binning's.
    pub(super) unsafe fn count_at<B: Binning>(
        &self,
        site: Site<'_>,
        pass: &Pass<'_>,
        work: &Work,
        binning: B,
        table: &[B::Value],
    ) -> Result<Counts> {
        // SAFETY: the caller's contract.
        let tally = || unsafe { Tally::new(binning, table) };
        let (Site::Gpu(queue) | Site::Both(queue)) = site else {
            let (tally, chunks) = (tally()?, Chunks::new(pass.len));
            let threads = self.crew(work).threads.min(tally.most_workers(pass.len));
            self.with_host_arrays(pass, |pass| {
                parallel::workers(threads, |_| {
                    tally.work(pass, || chunks.take_first(CPU_CHUNK), self.recorder())
                })
            })?;
            return Ok(Counts::OnHost(tally.into_counts()));
        };

        // SAFETY: the caller's contract.
        let counter = unsafe { Counter::prepare(queue, pass, binning, table) }?;
        if let Site::Gpu(_) = site {
            // SAFETY: the counter was made for this pass.
            unsafe { launching::launch(queue, pass, &counter, None) }?;
            return Ok(Counts::OnDevice(counter.into_counts()));
        }
        let tally = tally()?;
        let help = |next: NextChunk<'_>| tally.work(pass, next, self.recorder());
        let helpers =
            Helpers { threads: tally.most_workers(pass.len), chunk: CPU_CHUNK, work: &help };
        // SAFETY: as above.
        unsafe { launching::launch(queue, pass, &counter, Some(helpers)) }?;
        let mut counts = tally.into_counts();
        counts
            .iter_mut()
            .zip(queue.download(&counter.into_counts())?)
            .for_each(|(count, more)| *count += more);
        Ok(Counts::OnHost(counts))
    }
}
