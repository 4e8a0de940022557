//! Finds stages on the CPU that each read the one before near their own elements, as a loop of
//! stencils does, and runs them together.

use super::{Run, Value};
use crate::algorithms::Access;
use crate::cpu::ThreadBudget;
use crate::cpu::wavefront::{self, Tiling};
use crate::graph::{Instruction, Length, Stage};
use crate::memory::Buffer;
use crate::plan::{Placement, Price};
use crate::program::Source;
use crate::{Result, parallel};

/// A chain ends here, so that looking for one takes no longer than a stage.
const MOST_LINKS: usize = 64;

impl<'r> Run<'r, '_> {
    /// Runs the chain that starts at instruction `first`, if one does and it pays, and says how many
    /// stages that was. `prices` start at that stage too.
    pub(super) fn chain(&mut self, first: usize, prices: &[Price]) -> Result<usize> {
        let (executor, (stages, reach)) = (self.executor, self.links(first, prices));
        let [stage, _, ..] = stages[..] else { return Ok(0) };
        let (len, dtype) = (stage.len.most(), self.schedule.variables[stage.outputs[0]].dtype);
        let threads = parallel::threads();
        let Some(tiling) = Tiling::new(len, dtype.size(), reach, stages.len(), threads) else {
            return Ok(0);
        };

        // Each stage overwrites what the one before it read.
        let pair = [executor.host_recycled(len, dtype)?, executor.host_recycled(len, dtype)?];
        let mut levels = Vec::with_capacity(stages.len());
        for (stage, output) in stages.iter().zip(pair.iter().cycle()) {
            let task = self.bind(stage, false)?;
            if let Some((recorder, explanation)) =
                executor.explain_for_profile(&task, Placement::Cpu)
            {
                recorder.decide(explanation);
            }
            levels.push((task.operands.pass, [output.clone()]));
            let buffer = Buffer::of(output.clone().detach());
            buffer.count_as_result();
            self.values[stage.outputs[0]] = Some(Value::Buffer(buffer.into()));
        }
        let threads = ThreadBudget { name: "map", count: threads, recorder: executor.recorder() };
        // SAFETY: `links` has checked what each stage reads, and nobody else has the pair.
        unsafe { wavefront::run(threads, &levels, tiling) }.map(|()| stages.len())
    }

    /// The longest chain from instruction `first` on, and the furthest that a link reaches.
    fn links(&self, first: usize, prices: &[Price]) -> (Vec<&'r Stage>, usize) {
        let (schedule, mut stages, mut furthest) = (self.schedule, Vec::<&Stage>::new(), 0);
        for (number, instruction) in (first..).zip(&schedule.instructions[first..]).take(MOST_LINKS)
        {
            let Instruction::Stage(stage) = instruction else { break };
            let price = prices.get(stages.len());
            let before = stages.last().map(|before| before.outputs[0]);
            if price.is_some_and(|price| price.choice.placement != Placement::Cpu)
                || !self.is_large_map_on_host(stage, before)
            {
                break;
            }
            if let Some(before) = before {
                let [old, new] = [before, stage.outputs[0]].map(|it| &schedule.variables[it]);
                let is_relayed = (old.dtype, old.len) == (new.dtype, new.len)
                    && old.last_use == Some(number)
                    && old.cache.is_none()
                    && !schedule.roots.contains(&before);
                let reach = reach(stage, before).filter(|reach| {
                    is_relayed && reach * old.dtype.size() <= wavefront::MOST_REACH
                });
                let Some(reach) = reach else { break };
                furthest = furthest.max(reach);
            }
            stages.push(stage);
        }
        (stages, furthest)
    }

    /// Whether a stage makes one array, which may lie anywhere, from arrays that lie in one piece on
    /// the host, and from the output of the stage `before`.
    fn is_large_map_on_host(&self, stage: &Stage, before: Option<usize>) -> bool {
        let is_on_host = |array: usize| match &self.values[array] {
            Some(Value::Buffer(buffer)) => buffer.copies()[0].is_some(),
            _ => Some(array) == before,
        };
        matches!(stage.len, Length::Known(wavefront::LEAST_LEN..))
            && stage.algorithm.access() == Access::Independent
            && stage.algorithm.stores_values()
            && matches!(stage.outputs[..], [output] if self.direct_home(output).is_none())
            && stage.arrays().into_iter().all(is_on_host)
    }
}

/// How far from an element of its own a stage reads `array`, if it reads that only through shifts.
fn reach(stage: &Stage, array: usize) -> Option<usize> {
    let inputs = stage.inputs.iter().filter(|(input, _)| *input == array);
    let mut furthest = inputs.filter_map(|(_, start)| *start).max().unwrap_or(0);
    for (view, mapping) in stage.program.views.iter().zip(&stage.mappings) {
        let Source::Array(number, _) = view.source else { continue };
        let (viewed, part) = &stage.viewed[usize::from(number)];
        if *viewed == array {
            let is_shift = view.axes == 1 && mapping.fastest().stride == 1;
            let shift = is_shift.then_some(mapping.offset + part.start as isize)?;
            furthest = furthest.max(shift.unsigned_abs());
        }
    }
    Some(furthest)
}
