//! The uploads that come before the stage that needs them.

use smallvec::SmallVec;

use super::{Run, Value};
use crate::graph::Stage;
use crate::memory::DIRECT_BYTES;
use crate::plan::{Placement, Price, Problem};
use crate::{Error, Result};

impl Run<'_, '_> {
    /// Uploads the small inputs together, before the first kernel. One that went with its own stage would be waited
    /// for, and with it every kernel that is queued by then.
    ///
    /// It leaves them to their stages if the GPU is not ready for all of those, or its memory is scarce.
    pub(super) fn upload_small_inputs(&self, prices: &[Price]) -> Result<()> {
        let (executor, Some((problem, _))) = (self.executor, self.described) else { return Ok(()) };
        let stages = self.schedule.stages().zip(&problem.steps).zip(prices);
        let mut inputs = SmallVec::<[usize; 8]>::new();
        for (((_, stage), step), _) in
            stages.filter(|(_, price)| price.choice.placement == Placement::Gpu)
        {
            if step.work.compile_effort > 0 || executor.shared.options.device_budget.is_some() {
                return Ok(());
            }
            inputs.extend(stage.arrays().into_iter().filter(|&array| self.is_small_on_host(array)));
        }
        inputs.sort_unstable();
        inputs.dedup();
        if inputs.is_empty() || problem.steps.len() == 1 {
            return Ok(());
        }
        let arrays =
            inputs.iter().map(|&input| self.array(input, false)).collect::<Result<Vec<_>>>()?;
        let queue = executor.queue()?;
        let copies = match queue.upload_together(&arrays) {
            Err(Error::OutOfDeviceMemory { .. }) => return Ok(()),
            copies => copies?,
        };
        for (input, copy) in inputs.into_iter().zip(copies) {
            self.buffer(input).keep(copy.detach(), Some(queue));
            executor.shared.residents.touch(self.buffer(input));
        }
        Ok(())
    }

    /// Takes what has been [prefetched](crate::exec::prefetching) for a stage on the GPU whose outputs stay there.
    /// Any other overlaps its uploads with its downloads.
    pub(super) fn take_early_copies(&self, stage: &Stage, step: usize) {
        // The CPU could not begin a stage on device data while its kernels are compiled.
        let is_compiled =
            |(problem, _): &(Problem, _)| problem.steps[step].work.compile_effort == 0;
        if self.executor.placement == Placement::Auto && !self.described.is_some_and(is_compiled) {
            return;
        }
        for variable in stage.arrays() {
            let buffer = self.buffer(variable);
            let reads_most =
                || stage.elements_read(variable).is_none_or(|len| len > buffer.room / 2);
            if let Some(early) = buffer.early_copy.get().filter(|_| reads_most())
                && let Some((copy, queue)) = early.take()
                && queue.info().ordinal == self.executor.ordinal()
            {
                buffer.keep(copy, Some(&queue));
                self.executor.shared.residents.touch(buffer);
            }
        }
    }

    fn is_small_on_host(&self, variable: usize) -> bool {
        let Some(Value::Buffer(buffer)) = &self.values[variable] else { return false };
        (1..=DIRECT_BYTES / buffer.dtype.size()).contains(&buffer.room)
            && buffer.has_copies() == [true, false]
            && self
                .array(variable, false)
                .is_ok_and(|array| array.len > 0 && array.host_address().is_some())
    }
}
