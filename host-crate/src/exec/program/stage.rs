//! Runs one stage of a schedule: finds its arrays, places it, and keeps what it leaves.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Run, Value};
use crate::algorithms::Operands;
use crate::exec::Task;
use crate::exec::running::{Allotment, Site};
use crate::exec::task::{Home, agree};
use crate::graph::{Length, Stage};
use crate::memory::{Array, Extent};
use crate::plan::{Choice, Placement, Price};
use crate::program::Pass;
use crate::{Dtype, Error, Result};

impl<'a> Run<'_, 'a> {
    pub(super) fn stage(
        &mut self,
        stage: &Stage,
        step: usize,
        price: Option<&Price>,
    ) -> Result<()> {
        let executor = self.executor;
        let choice = price.map_or(Choice::on(Placement::Cpu), |price| price.choice);
        if choice.placement == Placement::Gpu && choice.outputs_on_device {
            self.take_early_copies(stage, step);
        }
        let mut task = self.bind(stage, choice.placement == Placement::Gpu)?;
        let mut bound = Some(choice.placement == Placement::Gpu);
        // What was planned to be on the host may have stayed on the device, or the other way round.
        let planned = if choice.placement == Placement::Both && task.has_device_data() {
            Placement::Gpu
        } else {
            choice.placement
        };
        let is_tied = self.described.is_some_and(|(problem, _)| problem.is_tied_to_gpu(step));
        let mut course = self.course;
        let outcome = executor.place(&mut task, planned, is_tied, &mut course, |task, site| {
            let mut attempt = |keeps_inputs, allotment| {
                let has_moved = self.move_inputs(stage, step, site, keeps_inputs)?;
                let for_gpu = matches!(site, Site::Gpu(_));
                // After a failure, arrays may have been evicted.
                if bound.take() != Some(for_gpu) || has_moved {
                    *task = self.bind(stage, for_gpu)?;
                }
                executor.attempt(task, site, allotment)
            };
            let held_bytes = price.map_or(0, |price| price.held_bytes);
            let allotment = Allotment { outputs_on_device: choice.outputs_on_device, held_bytes };
            // A second try that kept its inputs would make room by evicting them, for ever.
            let mut keeps_inputs = choice.keeps_inputs;
            match executor.with_room(|| attempt(std::mem::take(&mut keeps_inputs), allotment)) {
                // Other programs may have taken what the plan counted on, and what it counted as
                // held has been evicted by now.
                Err(Error::OutOfDeviceMemory { .. })
                    if held_bytes > 0 || choice != Choice::on(choice.placement) =>
                {
                    attempt(false, Allotment::default())
                }
                outcome => outcome,
            }
        });
        self.course = course;
        let outcome = outcome?;
        if outcome.summary.is_known() {
            outcome.summary.check()?;
        }

        let len = outcome.len;
        let has_device_output = outcome.arrays.iter().any(Array::is_on_device);
        let (summary, buffers) =
            outcome.into_buffers(has_device_output.then(|| executor.queue()).transpose()?);
        for (&variable, buffer) in stage.outputs.iter().zip(buffers) {
            let buffer = Arc::new(buffer);
            // The caller's own array is not ours to move.
            if self.direct_home(variable).is_none() {
                executor.shared.residents.touch(&buffer);
            }
            self.values[variable] = Some(Value::Buffer(buffer));
        }
        for (fold, &(statistic, variable)) in stage.statistics.iter().enumerate() {
            let (dtype, state) =
                (self.schedule.variables[variable].dtype, summary.get()?.as_chunks().0[fold]);
            self.values[variable] = Some(Value::Word(statistic.result(dtype, state, len)?));
        }
        Ok(())
    }

    /// Makes the copies of a stage's inputs that later stages will use too, and tells whether it has.
    fn move_inputs(
        &self,
        stage: &Stage,
        step: usize,
        site: Site<'_>,
        keeps_inputs: bool,
    ) -> Result<bool> {
        let (executor, mut has_moved) = (self.executor, false);
        let Some((problem, operands)) = self.described else { return Ok(false) };
        for variable in stage.arrays() {
            if !problem.is_read_again(operands[&variable], step) {
                continue;
            }
            let buffer = self.buffer(variable);
            match (site, buffer.copies()) {
                (Site::Gpu(queue), [_, None]) if keeps_inputs => {
                    buffer.keep(
                        executor.device_copy(&self.array(variable, false)?)?.detach(),
                        Some(queue),
                    );
                    executor.shared.residents.touch(buffer);
                }
                (Site::Cpu, [None, _]) => {
                    buffer.keep(executor.host_copy(&self.array(variable, true)?)?.detach(), None)
                }
                _ => continue,
            }
            has_moved = true;
        }
        Ok(has_moved)
    }

    /// A stage with its arrays: of each, the copy on the device if there is one and it is for the GPU.
    pub(super) fn bind<'t>(&self, stage: &'t Stage, for_gpu: bool) -> Result<Task<'t, 'a>> {
        let part = |variable, range: Option<Range<usize>>| {
            self.array(variable, for_gpu)
                .map(|array| range.map_or(array.clone(), |range| array.part(range)))
        };
        let input = |&(input, start): &(_, Option<usize>)| {
            part(input, start.map(|start| start..start + stage.len.most()))
        };
        let inputs: Vec<_> = stage.inputs.iter().map(input).collect::<Result<_>>()?;
        let viewed = stage
            .viewed
            .iter()
            .map(|(array, reach)| part(*array, Some(reach.clone())))
            .collect::<Result<_>>()?;
        let table =
            |(table, dtype)| self.array(table, for_gpu).map(|array| array.reinterpret(dtype));
        let table = stage.table.map(table).transpose()?;
        let len = match stage.len {
            Length::Known(len) => len,
            _ => inputs
                .iter()
                .chain(&table)
                .next()
                .map(|array: &Array<'a>| array.len)
                .expect("a length comes from an array"),
        };
        inputs.iter().try_for_each(|input| agree(len, input.len))?;
        let scalars = stage.scalars.iter().map(|&scalar| self.word(scalar)).collect();
        if for_gpu {
            stage.program.remember_bytes();
        }
        let (program, mappings) = (stage.program.clone(), stage.mappings.clone());
        let pass =
            Pass { program, len, inputs, scalars, updated: SmallVec::new(), viewed, mappings };
        let parameters = stage.parameters.iter().map(|&parameter| self.word(parameter)).collect();
        let task =
            Task::of(&*stage.algorithm, Operands { pass, table, parameters, outputs: Vec::new() })?;

        let home = |(&variable, &(dtype, extent)): (&usize, &(Dtype, Extent))| match self
            .direct_home(variable)
        {
            Some(Home::Existing(target))
                if matches!(extent, Extent::PerElement | Extent::Fixed(_))
                    && target.dtype == dtype =>
            {
                Home::Existing(target.clone())
            }
            Some(Home::Existing(_)) | None => Home::Anywhere,
            Some(home) => home.clone(),
        };
        let homes: SmallVec<[_; 2]> = stage.outputs.iter().zip(&task.outputs).map(home).collect();
        task.with_homes(homes.into_iter())
    }
}
