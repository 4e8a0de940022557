//! Brings a task's whole arrays to the device, and lends its algorithm the GPU.

use std::borrow::Cow;
use std::ops::Range;

use kernels::simt::memory::GROUP;
use smallvec::SmallVec;

use super::describing::longest_kernel_seconds;
use super::progress::Progress;
use super::running::Allotment;
use super::sweep::{LONGEST_CARRIED, Sweep, feeders};
use super::{Executor, Task};
use crate::algorithms::{Access, Context, Gpu, Operands, elementwise};
use crate::gpu::Launch;
use crate::memory::staging::USUAL_SLOT;
use crate::memory::{Array, Extent, Queue, Residence, Words};
use crate::parallel::Chunks;
use crate::program::Pass;
use crate::{Error, Result};

pub(super) struct OnGpu<'c> {
    executor: &'c Executor,
    task: &'c Task<'c, 'c>,
    queue: Cow<'c, Queue>,
    progress: &'c Progress,
    /// The task's, with whatever has to be whole on the device.
    operands: Cow<'c, Operands<'c>>,
    /// What is left of the user's budget, if there is one.
    budget: Option<usize>,
    /// Whether the CPU takes chunks too.
    shared: bool,
    /// See [`Self::is_better_made_whole`].
    makes_whole: bool,
}

impl<'c> OnGpu<'c> {
    /// Runs the GPU's share of a task, which is then to be [collected](Self::collect). It has
    /// finished by then, unless all of the task's arrays are on the device.
    pub fn run(
        executor: &'c Executor,
        task: &'c Task<'c, 'c>,
        queue: &'c Queue,
        allotment: Allotment,
        progress: &'c Progress,
        shared: bool,
    ) -> Result<Self> {
        let budget = executor.shared.options.device_budget;
        let budget = budget.map(|budget| budget.saturating_sub(allotment.held_bytes));
        let operands = Cow::Borrowed(&task.operands);
        let for_long_stage = queue.for_long_stage(|| longest_kernel_seconds(task, queue));
        let mut cx = Self {
            executor,
            task,
            queue: for_long_stage.map_or(Cow::Borrowed(queue), Cow::Owned),
            progress,
            operands,
            budget,
            shared,
            makes_whole: false,
        };
        let needed = cx.reserve()?;
        let ran = cx.stage().and_then(|()| match task.len() {
            0 => Ok(()),
            // SAFETY: the task's algorithm has accepted the operands, and they are as it needs them.
            _ => unsafe { task.algorithm.gpu(&cx, &cx.operands) },
        });
        match ran {
            Err(Error::OutOfDeviceMemory { needed: part, .. }) if part < needed => {
                Err(Error::OutOfDeviceMemory {
                    needed,
                    available: queue.device.device_pool.available()?,
                })
            }
            ran => ran.map(|()| cx),
        }
    }

    /// The outputs on the host that the algorithm needs whole on the device, by their numbers.
    fn staged_outputs(&self) -> impl Iterator<Item = (usize, &'c Array<'c>, Extent)> + use<'c> {
        let task = self.task;
        let outputs = task.operands.outputs.iter().zip(&task.outputs).enumerate();
        outputs.map(|(number, (array, &(_, extent)))| (number, array, extent)).filter(
            move |&(number, array, extent)| {
                !(array.is_on_device()
                    || task.is_swept(number)
                    || matches!(extent, Extent::Appended(_))
                    || task.algorithm.access() == Access::Halo)
            },
        )
    }

    /// The table, if it is on the host and the algorithm reads it whole.
    fn staged_table(&self) -> Option<&'c Array<'c>> {
        let is_copied = self.task.outputs.iter().any(|&(_, extent)| extent == Extent::Table);
        let is_whole = !is_copied && self.task.algorithm.access() != Access::Halo;
        self.task.operands.table.as_ref().filter(|table| is_whole && !table.is_on_device())
    }

    /// The arrays of the pass that are on the host, and that the kernel reads in any order.
    fn staged_inputs(&self) -> impl Iterator<Item = &'c Array<'c>> + use<'c> {
        let pass = &self.task.operands.pass;
        let inputs =
            if self.task.algorithm.access() == Access::Axis { &pass.inputs[..] } else { &[] };
        pass.viewed.iter().chain(inputs).filter(|array| !array.is_on_device())
    }

    /// Takes from the budget what the task needs at once, and gives that. Work on device data alone
    /// is not bound by the budget, nor are counters.
    fn reserve(&mut self) -> Result<usize> {
        let task = self.task;
        let outputs =
            self.staged_outputs().filter(|(.., extent)| !matches!(extent, Extent::Counters(_)));
        let staged: usize = outputs
            .map(|(_, array, _)| array)
            .chain(self.staged_table())
            .chain(self.staged_inputs())
            .map(Array::bytes)
            .fold(0, usize::saturating_add);
        let is_whole = task.algorithm.access() == Access::Whole;
        if staged == 0 && !is_whole {
            return Ok(0);
        }
        let needed =
            staged.saturating_add(task.algorithm.cost(&task.operands.inputs()).scratch_bytes);
        if let Some(available) =
            self.budget.filter(|_| staged > 0 || !task.reads().all(Array::is_on_device))
        {
            let left = available.checked_sub(needed);
            self.budget = Some(left.ok_or(Error::OutOfDeviceMemory { needed, available })?);
        }
        Ok(needed)
    }

    fn stage(&mut self) -> Result<()> {
        let (executor, given) = (self.executor, &self.task.operands);
        if let Some(table) = self.staged_table() {
            self.operands.to_mut().table = Some(executor.device_copy(table)?);
        }
        for (number, output, extent) in self.staged_outputs() {
            self.operands.to_mut().outputs[number] = match extent {
                Extent::Counters(len) => self.queue.zeros(len),
                // SAFETY: it is filled before it is read.
                _ => unsafe { self.queue.allocate_array(output.len, output.dtype) },
            }?;
        }
        self.makes_whole = self.is_better_made_whole()?;
        if self.makes_whole {
            for output in &mut self.operands.to_mut().outputs {
                // SAFETY: only what is filled is read.
                *output = unsafe { self.queue.allocate_array(output.len, output.dtype) }?;
            }
        }
        for (output, &(_, extent)) in self.operands.outputs.iter().zip(&self.task.outputs) {
            if let (Extent::Table, Some(table)) = (extent, &given.table) {
                // SAFETY: it is the task's output, or new.
                unsafe { executor.copy(output, table) }?;
            }
        }
        // A view's wide loads count on an array that starts where a group would, as ours do.
        for (number, array) in
            given.pass.viewed.iter().enumerate().filter(|(_, array)| array.is_on_device())
        {
            if !self.queue.claim(array, false)?.is_multiple_of((GROUP * array.dtype.size()) as u64)
            {
                self.operands.to_mut().pass.viewed[number] = executor.device_copy(array)?;
            }
        }
        let is_resident =
            self.task.algorithm.access() == Access::Axis || self.is_better_resident()?;
        if is_resident || self.staged_inputs().next().is_some() {
            let Pass { inputs, viewed, .. } = &mut self.operands.to_mut().pass;
            for array in viewed.iter_mut().filter(|array| !array.is_on_device()) {
                let (copy, same) = (executor.device_copy(array)?, (array.identity(), array.len));
                for input in inputs.iter_mut().filter(|input| (input.identity(), input.len) == same)
                {
                    *input = copy.clone();
                }
                *array = copy;
            }
            for input in inputs.iter_mut().filter(|input| is_resident && !input.is_on_device()) {
                *input = executor.device_copy(input)?;
            }
        }
        Ok(())
    }

    /// Whether the inputs should be uploaded whole, and fit. Several sweeps then cross PCIe once.
    /// And one whose outputs stay on the device has nothing to overlap its upload with but a
    /// kernel, while each chunk would cost a launch, or wait for the carry of the last.
    fn is_better_resident(&self) -> Result<bool> {
        let Operands { pass, outputs, .. } = &self.task.operands;
        let bytes: usize =
            pass.inputs.iter().filter(|input| !input.is_on_device()).map(Array::bytes).sum();
        let only_uploads = || {
            outputs.iter().all(Array::is_on_device)
                && pass.inputs.iter().any(|input| self.is_pageable(input))
        };
        let gains = match self.task.algorithm.access() {
            Access::Repeated => true,
            Access::Carried => only_uploads(),
            Access::Independent => !outputs.is_empty() && bytes > USUAL_SLOT && only_uploads(),
            _ => false,
        };
        Ok(gains && bytes > 0 && self.has_room_for(bytes)?)
    }

    /// Whether what a map or a selection makes of device data for pageable memory should be made on the device first,
    /// and fits. Its download has nothing to overlap with but the kernel. And a streamed chunk of a selection has to
    /// fit in a slot though all of it be selected, and waits for the count before it.
    fn is_better_made_whole(&self) -> Result<bool> {
        let (task, outputs) = (self.task, &self.task.operands.outputs);
        let mut extents = task.outputs.iter().map(|&(_, extent)| extent);
        let is_of_kind = match task.algorithm.access() {
            Access::Independent => extents.all(|extent| extent == Extent::PerElement),
            Access::Carried => extents.all(Extent::is_counted) && task.len() <= LONGEST_CARRIED,
            _ => false,
        };
        let bytes = outputs.iter().map(Array::bytes).fold(0, usize::saturating_add);
        let gains = is_of_kind
            && bytes > USUAL_SLOT
            && task.len() > 0
            && task.reads().next().is_some()
            && task.reads().all(Array::is_on_device)
            && outputs.iter().all(|output| self.is_pageable(output));
        Ok(gains && self.has_room_for(bytes)?)
    }

    fn is_pageable(&self, array: &Array<'_>) -> bool {
        array.residence(self.executor.ordinal()) == Residence::Pageable
    }

    /// Whether so many bytes of device memory can be had, besides the algorithm's own.
    fn has_room_for(&self, bytes: usize) -> Result<bool> {
        let scratch = self.task.algorithm.cost(&self.task.operands.inputs()).scratch_bytes;
        let needed = bytes.saturating_add(scratch);
        Ok(self.budget.is_none_or(|budget| needed <= budget)
            && self.executor.has_device_bytes(needed)?)
    }

    /// Brings back as much of each output as has been filled, if they were [made whole](Self::is_better_made_whole).
    fn collect_whole(&self) -> Result<()> {
        let task = self.task;
        let count = match task.algorithm.access() {
            Access::Carried => self.progress.wait_for_count(task.len())?,
            // A kernel that fails must do so before the output begins to change.
            _ => self.queue.wait().map(|()| task.len())?,
        };
        let outputs = task.operands.outputs.iter().zip(&self.operands.outputs);
        self.progress.begin_writing();
        for ((output, staged), (_, extent)) in outputs.zip(&task.outputs) {
            let filled = 0..extent.after(task.len(), count).min(output.len);
            // SAFETY: a task's outputs may be written.
            unsafe { self.queue.copy_array(&output.part(filled.clone()), &staged.part(filled)) }?;
        }
        Ok(())
    }

    /// Brings back the outputs that were staged. The CPU has finished with them.
    pub fn collect(self) -> Result<()> {
        if self.makes_whole {
            return self.collect_whole();
        }
        for (number, output, extent) in self.staged_outputs() {
            let staged = &self.operands.outputs[number];
            // SAFETY: a task's outputs may be written, and counters are new `u64`s.
            unsafe {
                if let (Extent::Counters(_), true) = (extent, self.progress.has_written()) {
                    let more = self.queue.download_array::<u64>(staged)?;
                    (*output.elements::<u64>())
                        .iter_mut()
                        .zip(more)
                        .for_each(|(count, more)| *count += more);
                    continue;
                }
                // A kernel that fails must do so before the output begins to change.
                self.queue.wait()?;
                self.progress.begin_writing();
                self.executor.copy(output, staged)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// The kernel was made for the pass and these outputs, which may be written.
    unsafe fn sweep_into(
        &self,
        outputs: &[(&Array<'_>, Extent)],
        kernel: &dyn Launch,
    ) -> Result<()> {
        let (access, own) = (self.task.algorithm.access(), Chunks::new(self.task.len()));
        let sweep = Sweep {
            queue: &self.queue,
            pass: &self.operands.pass,
            outputs,
            kernel,
            progress: self.progress,
            chunks: if access.is_one_sweep() { &self.progress.chunks } else { &own },
            budget: self.budget,
            shared: self.shared,
        };
        // SAFETY: the caller's contract.
        unsafe { sweep.run(access, || feeders(self.executor, self.task, self.shared)) }
    }
}

impl Context for OnGpu<'_> {
    fn report(&self, start: usize, summary: Words) {
        self.progress.report(start, summary);
    }

    unsafe fn extend(&self, output: usize, more: usize) -> Result<Array<'_>> {
        // SAFETY: the caller's contract.
        unsafe { self.progress.extend(output, self.task.outputs[output].0, more) }
    }

    unsafe fn values_in<'v>(&'v self, spare: &[Array<'v>]) -> Result<Vec<Array<'v>>> {
        let pass = &self.operands.pass;
        let Some(inputs) = pass.plain_inputs() else {
            let outputs: Vec<_> = spare.iter().map(|array| (array, Extent::PerElement)).collect();
            let kernel = elementwise::Launcher::compile(&self.queue, &pass.program)?;
            // SAFETY: the caller's contract, and the program stores its results.
            return unsafe { self.sweep_into(&outputs, &kernel) }.map(|()| spare.to_vec());
        };
        let on_device = |(input, spare): (Array<'v>, &Array<'v>)| match input.is_on_device() {
            true => Ok(input),
            // SAFETY: the caller's contract.
            false => unsafe { self.executor.copy(spare, &input) }.map(|()| spare.clone()),
        };
        inputs.into_iter().zip(spare).map(on_device).collect()
    }
}

impl Gpu for OnGpu<'_> {
    fn queue(&self) -> &Queue {
        &self.queue
    }

    unsafe fn sweep(&self, kernel: &dyn Launch) -> Result<()> {
        let outputs = self.operands.outputs.iter().zip(&self.task.outputs).enumerate();
        let swept = outputs.filter(|(number, _)| {
            self.task.is_swept(*number) || self.task.algorithm.access() == Access::Axis
        });
        let swept: SmallVec<[_; 2]> =
            swept.map(|(_, (array, &(_, extent)))| (array, extent)).collect();
        // SAFETY: the caller's contract.
        unsafe { self.sweep_into(&swept, kernel) }
    }

    fn report_queued(&self, summary: Array<'static>) {
        self.progress.report_queued(&self.queue, summary);
    }

    fn begin_writing(&self) {
        if self.task.operands.outputs.iter().any(Array::is_on_device) {
            self.progress.begin_writing();
        }
    }

    fn window(&self, range: Range<usize>) -> Result<Array<'_>> {
        let window = self.operands.table.as_ref().expect("windows are of a table").part(range);
        if window.is_on_device() { Ok(window) } else { self.executor.device_copy(&window) }
    }

    unsafe fn fill_window(
        &self,
        range: Range<usize>,
        fill: &dyn Fn(&Array<'_>) -> Result<()>,
    ) -> Result<()> {
        let window = self.operands.outputs[0].part(range);
        if window.is_on_device() {
            return fill(&window);
        }
        // SAFETY: the caller's contract, and a task's outputs may be written.
        unsafe {
            let staged = self.queue.allocate_array(window.len, window.dtype)?;
            fill(&staged).and_then(|()| self.executor.copy(&window, &staged))
        }
    }

    fn window_bytes(&self, len: usize) -> usize {
        let on_host = self.operands.table.as_ref().filter(|table| !table.is_on_device());
        on_host.map_or(0, |table| len * table.dtype.size())
    }

    fn budget(&self) -> Result<usize> {
        Ok(self.executor.available_device_bytes()?.min(self.budget.unwrap_or(usize::MAX)))
    }
}
