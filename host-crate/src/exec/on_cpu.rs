//! Brings a task's arrays to the host, and lends its algorithm the CPU.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::background::Ticket;
use super::progress::Progress;
use super::{Executor, Task, sweep};
use crate::Result;
use crate::algorithms::{Access, Chunks as ChunksOfWorker, Context, Cpu, Operands, elementwise};
use crate::cpu::ThreadBudget;
use crate::memory::{Array, Extent, Words};
use crate::parallel::{self, CarryChain, Chunks, Dealt, interrupt};

/// Elements of a chunk that waits for its carry: whole tiles of every kernel, and few enough for a
/// core's own cache.
const CARRIED_CHUNK: usize = 1 << 15;

/// Light work on fewer bytes takes no longer than handing them out and merging their results.
const LEAST_CHUNK_BYTES: usize = 128 << 10;

/// Which chunks the CPU takes.
#[derive(Clone, Copy)]
pub(super) enum Share<'s> {
    All,
    /// Those that the GPU does not, with the threads that do not feed it.
    BesideGpu,
    /// All, until the ticket is done.
    Until(&'s Ticket),
}

pub(super) struct OnCpu<'c> {
    executor: &'c Executor,
    task: &'c Task<'c, 'c>,
    /// The task's, on the host.
    operands: &'c Operands<'c>,
    progress: &'c Progress,
    share: Share<'c>,
    /// Those that are worth having, which is decided once.
    threads: OnceLock<usize>,
}

impl<'c> OnCpu<'c> {
    pub fn new(
        executor: &'c Executor,
        task: &'c Task<'c, 'c>,
        operands: &'c Operands<'c>,
        progress: &'c Progress,
    ) -> Self {
        Self { executor, task, operands, progress, share: Share::All, threads: OnceLock::new() }
    }

    /// Runs the CPU's share of a task. Arrays on the device are downloaded first, or uploaded after.
    pub fn run(
        executor: &Executor,
        task: &Task<'_, '_>,
        progress: &Progress,
        share: Share<'_>,
    ) -> Result<()> {
        let operands = on_host(executor, task)?;
        if task.len() > 0 {
            let cx = OnCpu { share, ..OnCpu::new(executor, task, &operands, progress) };
            // SAFETY: the task's algorithm has accepted the operands, and they are as it needs them.
            unsafe { task.algorithm.cpu(&cx, &operands) }?;
        }
        let Cow::Owned(operands) = operands else { return Ok(()) };
        let count = progress.chain.carry_at(task.len()).map_or(0, |carry| carry.count);
        for (number, (output, staged)) in
            task.operands.outputs.iter().zip(&operands.outputs).enumerate()
        {
            if output.identity() != staged.identity() {
                let (_, extent) = task.outputs[number];
                let filled =
                    if extent.is_counted() { extent.after(task.len(), count) } else { output.len };
                let [output, staged] =
                    [output, staged].map(|array| array.clone().truncated(filled));
                progress.begin_writing();
                // SAFETY: a task's outputs may be written.
                unsafe { executor.copy(&output, &staged) }?;
            }
        }
        Ok(())
    }

    fn widest_input(&self) -> usize {
        self.operands.pass.inputs.iter().map(|input| input.dtype.size()).max().unwrap_or(8)
    }

    /// The most elements that a thread takes at once: enough to make the taking cheap, and few
    /// enough that all threads finish together.
    fn chunk(&self, threads: usize) -> usize {
        match (self.task.algorithm.access(), self.share) {
            (Access::Carried, Share::BesideGpu) => sweep::shared_carried_chunk(self.task.len()),
            (Access::Carried, _) => CARRIED_CHUNK,
            (_, Share::All) if threads == 1 => self.task.len().next_power_of_two().min(1 << 24),
            _ => {
                let least =
                    (LEAST_CHUNK_BYTES / self.widest_input()).min(self.task.len() / threads);
                (self.task.len() / (4 * threads)).max(least).min(1 << 18)
            }
        }
    }
}

/// The task's operands, with a staging buffer for each array that the CPU cannot use where it lies.
fn on_host<'t, 'a>(executor: &Executor, task: &'t Task<'_, 'a>) -> Result<Cow<'t, Operands<'a>>> {
    let (given, mut operands) = (&task.operands, Cow::Borrowed(&task.operands));
    for (number, input) in
        given.pass.inputs.iter().enumerate().filter(|(_, input)| input.is_on_device())
    {
        operands.to_mut().pass.inputs[number] = executor.host_copy(input)?;
    }
    for (number, array) in
        given.pass.viewed.iter().enumerate().filter(|(_, array)| array.host_address().is_none())
    {
        operands.to_mut().pass.viewed[number] = executor.host_copy(array)?;
    }
    let mut table = given.table.as_ref();
    for (number, output) in given.outputs.iter().enumerate() {
        if output.is_on_device() || !(task.is_swept(number) || output.host_address().is_some()) {
            operands.to_mut().outputs[number] =
                executor.host_temporary(output.len, output.dtype)?;
        }
        if let Some(table) = table.take_if(|_| task.outputs[number].1 == Extent::Table) {
            // SAFETY: it is the task's output, or new.
            unsafe { executor.copy(&operands.outputs[number], table) }?;
        }
    }
    if let Some(table) = table.filter(|table| table.host_address().is_none()) {
        operands.to_mut().table = Some(executor.host_copy(table)?);
    }
    Ok(operands)
}

impl Context for OnCpu<'_> {
    fn report(&self, start: usize, summary: Words) {
        self.progress.report(start, summary);
    }

    unsafe fn extend(&self, output: usize, more: usize) -> Result<Array<'_>> {
        // SAFETY: the caller's contract.
        unsafe { self.progress.extend(output, self.task.outputs[output].0, more) }
    }

    unsafe fn values_in<'v>(&'v self, spare: &[Array<'v>]) -> Result<Vec<Array<'v>>> {
        let pass = &self.operands.pass;
        let is_one_piece = |array: &Array<'_>| array.host_address().is_some();
        match pass.plain_inputs().filter(|inputs| inputs.iter().all(is_one_piece)) {
            Some(inputs) => Ok(inputs),
            // SAFETY: the caller's contract.
            None => unsafe { elementwise::run_on_cpu(self, pass, spare) }.map(|()| spare.to_vec()),
        }
    }
}

impl Cpu for OnCpu<'_> {
    fn threads(&self) -> ThreadBudget<'_> {
        let count = match self.share {
            Share::BesideGpu => {
                parallel::threads().saturating_sub(sweep::feeders(self.executor, self.task, true))
            }
            _ => *self.threads.get_or_init(|| self.executor.threads_for(self.task)),
        };
        ThreadBudget {
            name: self.task.algorithm.name(),
            count: count.max(1),
            recorder: self.executor.recorder(),
        }
    }

    fn sweep(
        &self,
        most_threads: usize,
        worker: &(dyn Fn(ChunksOfWorker<'_>) -> Result<()> + Sync),
    ) -> Result<()> {
        let (access, threads, own) =
            (self.task.algorithm.access(), self.threads(), Chunks::new(self.task.len()));
        let chunks = if access.is_one_sweep() { &self.progress.chunks } else { &own };
        let most = self.chunk(threads.count.min(most_threads));
        let count = threads.count.min(most_threads).min(self.task.len().div_ceil(most.max(1)));
        let is_alone = matches!(self.share, Share::All) && access != Access::Carried;
        let dealt = (is_alone && count > 1).then(|| chunks.deal(most, count)).flatten();
        let abandon = || {
            chunks.abandon();
            dealt.iter().for_each(Dealt::abandon);
        };
        let take = || {
            let chunk = match self.share {
                Share::All => return chunks.take_first(most),
                Share::Until(ticket) if ticket.is_done() => None,
                Share::BesideGpu if access != Access::Carried => chunks.take_last(most),
                _ => chunks.take_first(most),
            };
            chunk.inspect(|_| self.progress.begin_writing())
        };
        parallel::with_helpers(count, |thread| {
            let mut own = dealt.as_ref().map(|dealt| dealt.of(thread));
            let mut next = || {
                if most < self.task.len() && interrupt::check().is_err() {
                    abandon();
                }
                own.as_mut().map_or_else(take, Iterator::next)
            };
            let Some(first) = next() else { return Ok(()) };
            let mut mine = std::iter::once(first).chain(std::iter::from_fn(next));
            self.progress
                .chain
                .guard(|| threads.timed(|| worker(&mut mine)))
                .inspect_err(|_| abandon())
        })
        .and(interrupt::outcome())
    }

    fn chain(&self) -> &CarryChain {
        &self.progress.chain
    }
}
