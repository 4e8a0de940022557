//! One attempt at a task, where it has been placed.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use super::background::Ticket;
use super::on_cpu::{OnCpu, Share};
use super::on_gpu::OnGpu;
use super::progress::Progress;
use super::task::Home;
use super::{Executor, Outcome, Task};
use crate::algorithms::Kernels;
use crate::memory::{Array, Extent, Queue};
use crate::{Error, Result, parallel};

/// The size up to which zeros are likely to be written, rather than mapped.
const CLEARED_BYTES: usize = 4 << 20;

/// Where a task runs.
#[derive(Clone, Copy)]
pub(super) enum Site<'s> {
    Cpu,
    Gpu(&'s Queue),
    /// Only for one sweep over host data.
    Both(&'s Queue),
    /// Likewise. The CPU starts, and once the ticket is done the GPU takes over, or shares the rest.
    Joining {
        ticket: &'s Ticket,
        shares: bool,
    },
}

/// What a program tells a stage about device memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Allotment {
    /// Whether outputs that may go anywhere stay on the device.
    pub outputs_on_device: bool,
    /// Bytes of the budget that the program's arrays take.
    pub held_bytes: usize,
}

impl Executor {
    pub(super) fn attempt<'a>(
        &self,
        task: &mut Task<'_, 'a>,
        site: Site<'_>,
        allotment: Allotment,
    ) -> Result<Outcome<'a>> {
        let stays = allotment.outputs_on_device && matches!(site, Site::Gpu(_));
        let outputs = match self.allocate(task, stays, None) {
            // Room for every element costs only addresses on the host. Where there is none, a first
            // pass with no room at all finds how much is needed.
            Err(Error::OutOfDeviceMemory { .. } | Error::OutOfHostMemory(_))
                if task.outputs.iter().all(|(_, extent)| extent.is_counted()) =>
            {
                let nowhere = self.allocate(task, stays, Some((0, 0)))?;
                let count = self.run_into(task, nowhere, site, allotment)?.summary.get()?[0];
                self.allocate(task, stays, Some((task.len(), count as usize)))
            }
            outputs => outputs,
        }?;
        let mut outcome = self.run_into(task, outputs, site, allotment)?;
        self.recycle_selections(task, &mut outcome);
        Ok(outcome)
    }

    /// A large one's room is new, and only now is it known how much of that has been touched.
    fn recycle_selections(&self, task: &Task<'_, '_>, outcome: &mut Outcome<'_>) {
        for ((array, home), &(_, extent)) in
            outcome.arrays.iter_mut().zip(&task.homes).zip(&task.outputs)
        {
            if matches!(home, Home::Anywhere)
                && extent.is_counted()
                && !array.is_on_device()
                && array.bytes() > CLEARED_BYTES
                && let Ok(written) = outcome.summary.filled(extent, task.len(), array.len)
            {
                self.shared.host_pool.adopt(array, written);
            }
        }
    }

    /// The array of each output. A new one has all the room that it may need, unless it is known
    /// how many of so many elements are `selected`.
    fn allocate<'a>(
        &self,
        task: &Task<'_, 'a>,
        stays: bool,
        selected: Option<(usize, usize)>,
    ) -> Result<Vec<Array<'a>>> {
        let mut arrays = Vec::with_capacity(task.outputs.len());
        for (home, &(dtype, extent)) in task.homes.iter().zip(&task.outputs) {
            let len = selected.map_or(task.room(extent), |(len, count)| extent.after(len, count));
            let on_device = matches!(home, Home::Device) || stays && matches!(home, Home::Anywhere);
            arrays.push(match (home, extent) {
                (Home::Existing(array), _) => array.clone(),
                (_, Extent::Appended(_)) => self.host_array(0, dtype)?,
                (_, Extent::Counters(_)) if on_device => self.queue()?.zeros(len)?,
                // SAFETY: nothing reads more of it than the algorithm has filled.
                _ if on_device => unsafe { self.queue()?.allocate_array(len, dtype) }?,
                (Home::Host, Extent::PerElement | Extent::Selected | Extent::Rejected) => {
                    // SAFETY: likewise.
                    unsafe { self.host_unfilled(len, dtype) }?
                }
                (Home::Host, _) => self.host_array(len, dtype)?,
                (_, Extent::PerElement | Extent::Fixed(_)) => self.host_recycled(len, dtype)?,
                // The allocator would clear all the room of a small one, where a large one's is only addresses.
                (_, Extent::Selected | Extent::Rejected) if len <= CLEARED_BYTES / dtype.size() => {
                    self.host_recycled(len, dtype)?
                }
                _ => self.host_temporary(len, dtype)?,
            });
        }
        Ok(arrays)
    }

    fn run_into<'a>(
        &self,
        task: &mut Task<'_, 'a>,
        outputs: Vec<Array<'a>>,
        site: Site<'_>,
        allotment: Allotment,
    ) -> Result<Outcome<'a>> {
        task.operands.outputs = outputs;
        let mut progress = Progress::new(task.len());
        let summary = self.run_at(task, site, allotment, &progress).and_then(|()| {
            task.algorithm
                .finish(&OnCpu::new(self, task, &task.operands, &progress), &task.operands)?;
            progress.summary(task)
        });
        task.gpu_has_joined = progress.gpu_has_joined.load(Relaxed);
        let mut arrays = std::mem::take(&mut task.operands.outputs);
        let summary = summary.map_err(|error| match task.operands.pass.updated[..] {
            [_, ..] if progress.has_written() => Error::PartlyUpdated(error.into()),
            _ => error,
        })?;
        progress.take_appended(&mut arrays);
        Ok(Outcome { arrays, outputs: task.outputs.clone(), summary, len: task.len() })
    }

    fn run_at(
        &self,
        task: &Task<'_, '_>,
        site: Site<'_>,
        allotment: Allotment,
        progress: &Progress,
    ) -> Result<()> {
        let on_gpu = |queue, shared| OnGpu::run(self, task, queue, allotment, progress, shared);
        match site {
            Site::Cpu => OnCpu::run(self, task, progress, Share::All),
            Site::Gpu(queue) => on_gpu(queue, false)?.collect(),
            Site::Both(queue) => {
                // Otherwise the CPU would have taken every chunk by the time that they are ready.
                self.compile(task, queue)?;
                let gpu = OnceLock::new();
                parallel::workers(2, |worker| match worker {
                    0 => progress.chain.guard(|| on_gpu(queue, true).map(|ran| _ = gpu.set(ran))),
                    _ => OnCpu::run(self, task, progress, Share::BesideGpu),
                })?;
                gpu.into_inner().map_or(Ok(()), OnGpu::collect)
            }
            Site::Joining { ticket, shares } => {
                OnCpu::run(self, task, progress, Share::Until(ticket))?;
                if progress.chunks.remaining() == 0 {
                    return Ok(());
                }
                let queue =
                    self.queue().and_then(|queue| self.compile(task, queue).map(|()| queue));
                progress.gpu_has_joined.store(queue.is_ok(), Relaxed);
                match queue.inspect_err(|error| self.warn_of_fallback(error)) {
                    Ok(queue) if shares => {
                        self.run_at(task, Site::Both(queue), allotment, progress)
                    }
                    Ok(queue) => on_gpu(queue, false)?.collect(),
                    Err(_) => OnCpu::run(self, task, progress, Share::All),
                }
            }
        }
    }

    /// The kernels that a task launches on this GPU.
    pub(super) fn kernels(&self, task: &Task<'_, '_>) -> Kernels {
        let device = self.started_device().map(|device| device.context.info());
        task.algorithm.kernels(&task.operands.inputs(), &task.operands.pass.program, device)
    }

    fn compile(&self, task: &Task<'_, '_>, queue: &Queue) -> Result<()> {
        let program = &task.operands.pass.program;
        self.kernels(task).iter().try_for_each(|kernel| kernel.compile(queue, program).map(drop))
    }
}
