//! Describes tasks and schedules to the planner, which knows nothing of arrays or algorithms.

use std::hash::BuildHasher;

use kernels::ops::fold::TILE;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::machine::ASSUMED;
use super::placing::TRIVIAL_SECONDS;
use super::task::Home;
use super::{Executor, Task};
use crate::algorithms::{Access, Algorithm, Inputs, Outputs};
use crate::graph::{Kind, Length, Schedule, Variable};
use crate::memory::{Array, Detached, Extent, Queue, Residence};
use crate::plan::{self, Choice, Goal, Kernel, Memory, Operand, Placement, Problem, Step, Work};
use crate::program::Program;
use crate::{Dtype, parallel};

/// The least work that is worth handing to a thread that is awake.
const LEAST_SHARE_SECONDS: f64 = 6e-6;

impl Executor {
    /// The threads that are worth waking for a task on the CPU.
    pub(super) fn threads_for(&self, task: &Task<'_, '_>) -> usize {
        if task.len() <= TILE && task.algorithm.access().is_one_sweep() {
            return 1;
        }
        let work = rough_work(task);
        match plan::threads_for(&work, &ASSUMED.cpu) {
            1 => parallel::awake_threads(
                (work.serial_seconds(&ASSUMED.cpu) / LEAST_SHARE_SECONDS) as usize,
            ),
            // A thread that loses its core to the compiler holds up all that wait for its carry. A compile
            // may end long before the stage does, so it is left at most a quarter of the cores.
            several if task.algorithm.access() == Access::Carried => {
                let all = parallel::threads();
                several.min(all - self.background_threads().min(all / 4))
            }
            several => several.min(parallel::threads()),
        }
    }

    /// The choice for every stage, if the planner could make no other: all the arrays lie where the user has
    /// said that the work runs, or it is so little that it runs on the CPU.
    pub(super) fn foregone_choice(
        &self,
        schedule: &Schedule<'_>,
        goals: &[Home<'_>],
    ) -> Option<Choice> {
        let all_lie = |on_device: bool| {
            schedule.variables.iter().all(|variable| match variable.source.map(|leaf| &leaf.kind) {
                Some(Kind::Buffer(buffer)) => {
                    buffer.has_copies() == [!on_device, on_device]
                        || on_device && buffer.has_copies()[1]
                }
                Some(Kind::Array(array)) => array.is_on_device() == on_device,
                _ => true,
            })
        };
        let is_trivial = || {
            let seconds = schedule.stages().map(|(_, stage)| {
                let (mut work, _) =
                    work(&*stage.algorithm, &schedule.expected_inputs(stage), &stage.program);
                let arrays = stage.arrays().into_iter().chain(stage.outputs.iter().copied());
                let bytes = |array: usize| {
                    sized(schedule.variables[array].len.most(), schedule.variables[array].dtype)
                        .bytes
                };
                work.reads.pageable = arrays.map(bytes).sum();
                work.serial_seconds(&ASSUMED.cpu)
            });
            seconds.sum::<f64>() < TRIVIAL_SECONDS
        };
        let is_wanted_on_host = |home: &Home<'_>| self.goal(home) != Some(Goal::In(Memory::Device));
        let is_on_cpu = match self.placement {
            _ if self.recorder().is_some() || self.shared.options.device_budget.is_some() => false,
            Placement::Gpu if goals.is_empty() && all_lie(true) => {
                return Some(Choice { outputs_on_device: true, ..Choice::on(Placement::Gpu) });
            }
            Placement::Auto => self.is_without_gpu() || is_trivial(),
            placement => placement == Placement::Cpu,
        };
        (is_on_cpu && all_lie(false) && goals.iter().all(is_wanted_on_host))
            .then_some(Choice::on(Placement::Cpu))
    }

    /// A task as a program of one stage.
    pub(super) fn describe_task(&self, task: &Task<'_, '_>) -> Problem {
        let mut problem = Problem::default();
        let (inputs, program) = (task.operands.inputs(), &task.operands.pass.program);
        let mut step = self.step(task.algorithm, &inputs, program, &task.outputs);
        for array in task.reads() {
            step.inputs.push(problem.operands.len());
            let memory = memory(array.residence(self.ordinal()));
            let on_device = memory == Memory::Device;
            let on_host = (!on_device).then_some(memory);
            problem.operands.push(Operand {
                on_host,
                on_device,
                is_placed: on_device,
                ..sized(array.len, array.dtype)
            });
        }
        if task.operands.table.is_some() && needs_whole_table(task.algorithm, &task.outputs) {
            step.whole.extend(step.inputs.last().copied());
        }
        for (home, &output) in task.homes.iter().zip(&task.outputs) {
            step.outputs.push(problem.operands.len());
            let goal = self.goal(home).unwrap_or(Goal::In(Memory::Pageable));
            problem
                .operands
                .push(Operand { goal, ..output_of(task.algorithm, &inputs, output, inputs.len) });
        }
        problem.push(step);
        problem
    }

    /// A schedule's stages, and the operand of each of its arrays. `homes` has those of the roots
    /// that are handed to the caller.
    pub(super) fn describe_schedule(
        &self,
        schedule: &Schedule<'_>,
        homes: &[Home<'_>],
    ) -> (Problem, FxHashMap<usize, usize>) {
        let (mut problem, mut numbers) = (Problem::default(), FxHashMap::default());
        // Only a program whose results stay with the library is likely to be a turn of a loop.
        let may_recur = schedule
            .roots
            .iter()
            .take(homes.len())
            .all(|&root| schedule.variables[root].len == Length::Single);
        for (_, stage) in schedule.stages() {
            let inputs = schedule.expected_inputs(stage);
            let most = Inputs { len: stage.len.most(), ..inputs.clone() };
            let outputs = stage.algorithm.outputs(&most).unwrap_or_default();
            let mut step = self.step(&*stage.algorithm, &inputs, &stage.program, &outputs);
            step.work.device_bytes = stage.algorithm.cost(&most).scratch_bytes;
            let needs_table = needs_whole_table(&*stage.algorithm, &outputs);
            for variable in stage.arrays() {
                let number = *numbers.entry(variable).or_insert_with(|| {
                    problem.operands.push(self.source(&schedule.variables[variable], may_recur));
                    problem.operands.len() - 1
                });
                let is_table = stage.table.is_some_and(|(table, _)| table == variable);
                let is_viewed = stage.viewed.iter().any(|(viewed, _)| *viewed == variable);
                step.inputs.push(number);
                if is_viewed || is_table && needs_table || stage.algorithm.access() == Access::Axis
                {
                    step.whole.push(number);
                }
                let share = stage
                    .elements_read(variable)
                    .map(|len| len as f64 / schedule.variables[variable].len.expected() as f64);
                step.shares.extend(share.filter(|&share| share < 1.0).map(|share| (number, share)));
            }
            for (&variable, &output) in stage.outputs.iter().zip(&outputs) {
                let home = schedule.roots.iter().zip(homes).find(|(root, _)| **root == variable);
                let is_kept = schedule.variables[variable].cache.is_some();
                let otherwise = if is_kept { Goal::Kept } else { Goal::Dropped };
                let goal = home.and_then(|(_, home)| self.goal(home)).unwrap_or(otherwise);
                numbers.insert(variable, problem.operands.len());
                step.outputs.push(problem.operands.len());
                problem.operands.push(Operand {
                    goal,
                    ..output_of(&*stage.algorithm, &inputs, output, most.len)
                });
            }
            problem.push(step);
        }
        (problem, numbers)
    }

    fn step(
        &self,
        algorithm: &dyn Algorithm,
        inputs: &Inputs,
        program: &Program,
        outputs: &Outputs,
    ) -> Step {
        let (device, access) = (self.started_device(), algorithm.access());
        let kernels =
            algorithm.kernels(inputs, program, device.map(|device| device.context.info()));
        let kernels = kernels.iter().map(|kernel| Kernel {
            hash: FxBuildHasher.hash_one(kernel.key(program)),
            compile_effort: kernel.compile_effort(),
            is_compiled: device.is_some_and(|device| kernel.is_compiled(device, program)),
        });
        let (work, variant) = work(algorithm, inputs, program);
        Step {
            work: Work { variant: FxBuildHasher.hash_one((program, variant)), ..work },
            has_whole_outputs: !outputs.is_empty()
                && !access.is_one_sweep()
                && access != Access::Halo,
            kernels: kernels.collect(),
            ..Step::default()
        }
    }

    fn goal(&self, home: &Home<'_>) -> Option<Goal> {
        Some(Goal::In(match home {
            Home::Existing(array) => memory(array.residence(self.ordinal())),
            Home::Host => Memory::Pageable,
            Home::Device => Memory::Device,
            Home::Anywhere => return None,
        }))
    }

    /// An array that exists before the program runs.
    fn source(&self, variable: &Variable<'_>, may_recur: bool) -> Operand {
        let ([on_host, on_device], owner, recurs) = match variable.source.map(|leaf| &leaf.kind) {
            Some(Kind::Buffer(buffer)) => {
                (buffer.copies(), buffer.owned_on_device(), buffer.has_served())
            }
            Some(Kind::Array(array)) if array.is_on_device() => {
                ([None, Some(array.clone())], None, false)
            }
            Some(Kind::Array(array)) => ([Some(array.clone()), None], None, false),
            _ => ([None, None], None, false),
        };
        // What another GPU holds comes by way of the host.
        let is_here =
            on_device.is_some() && owner.is_none_or(|(ordinal, _)| ordinal == self.ordinal());
        let on_host = on_host.map(|array: Detached| memory(array.residence(self.ordinal())));
        Operand {
            on_host: on_host.or((!is_here).then_some(Memory::Pageable)),
            on_device: is_here,
            is_placed: is_here && owner.is_none(),
            recurs: recurs && may_recur,
            ..sized(variable.len.expected(), variable.dtype)
        }
    }
}

fn memory(residence: Residence) -> Memory {
    match residence {
        Residence::Pageable => Memory::Pageable,
        Residence::Pinned(_) => Memory::Pinned,
        Residence::Device => Memory::Device,
    }
}

fn needs_whole_table(algorithm: &dyn Algorithm, outputs: &Outputs) -> bool {
    algorithm.access() != Access::Halo && outputs.iter().all(|&(_, extent)| extent != Extent::Table)
}

fn sized(len: usize, dtype: Dtype) -> Operand {
    let room = len.saturating_mul(dtype.size());
    Operand { bytes: room as f64, room, ..Operand::default() }
}

/// An output of a pass that is expected to have `inputs.len` elements, and has at most `most`.
fn output_of(
    algorithm: &dyn Algorithm,
    inputs: &Inputs,
    (dtype, extent): (Dtype, Extent),
    most: usize,
) -> Operand {
    let room = sized(most, dtype).room;
    match extent {
        Extent::PerElement => Operand { room, ..sized(inputs.len, dtype) },
        Extent::Selected | Extent::Rejected => {
            Operand { room, ..sized(inputs.len.div_ceil(2), dtype) }
        }
        Extent::Counters(len) | Extent::Fixed(len) => sized(len, dtype),
        Extent::Table => sized(inputs.table.map_or(0, |(_, len)| len), dtype),
        // These never leave the host, unless the algorithm has said what it sends there.
        Extent::Appended(_) => {
            let bytes = algorithm.cost(inputs).appended_bytes;
            Operand { bytes, is_made_on_host: true, ..Operand::default() }
        }
    }
}

/// A stage's work but for its traffic, and the algorithm's own variant.
fn work(algorithm: &dyn Algorithm, inputs: &Inputs, program: &Program) -> (Work, u64) {
    let (cost, fused, is_one_sweep) =
        (algorithm.cost(inputs), program.cost() as f64, algorithm.access().is_one_sweep());
    let again = f64::from(cost.sweeps) * inputs.len as f64 * program.input_width() as f64;
    let work = Work {
        name: algorithm.name(),
        len: inputs.len,
        cpu_cost: f64::from(cost.sweeps + 1) * (fused + cost.cpu),
        gpu_cost: f64::from(cost.sweeps + 1) * (fused + cost.gpu),
        gpu_f64_cost: f64::from(cost.sweeps + 1) * (program.f64_cost() as f64 + cost.gpu_f64),
        cpu_extra_bytes: cost.cpu_bytes + again,
        gpu_extra_bytes: cost.gpu_bytes + again,
        extra_launches: cost.launches,
        overlaps: is_one_sweep,
        splits: is_one_sweep,
        device_bytes: cost.scratch_bytes,
        ..Work::default()
    };
    (work, cost.variant)
}

/// A task's work as if all of its arrays were pageable, which is quick to work out.
pub(super) fn rough_work(task: &Task<'_, '_>) -> Work {
    let (mut work, _) = work(task.algorithm, &task.operands.inputs(), &task.operands.pass.program);
    work.reads.pageable = task.reads().map(|array| array.bytes() as f64).sum();
    let written =
        task.outputs.iter().map(|&(dtype, extent)| task.room(extent) as f64 * dtype.size() as f64);
    work.writes.pageable = written.sum();
    work
}

/// A generous estimate of the time that a task's kernels take, which needs no profile.
pub(super) fn longest_kernel_seconds(task: &Task<'_, '_>, queue: &Queue) -> f64 {
    // Pageable memory comes in small chunks, but a kernel reaches all that is pinned in one launch.
    let is_pinned =
        |array: &&Array<'_>| matches!(array.residence(queue.info().ordinal), Residence::Pinned(_));
    let pinned = task.reads().chain(&task.operands.outputs).filter(is_pinned);
    plan::longest_kernel_seconds(&rough_work(task), pinned.map(Array::bytes).sum(), queue.info())
}
