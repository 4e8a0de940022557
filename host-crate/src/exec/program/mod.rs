//! Runs a schedule: plans its stages together, and holds the arrays between them.

mod chain;
mod stage;
mod uploads;

use std::marker::PhantomData;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::background::Ticket;
use super::placing::{Course, blames_gpu};
use super::task::{Home, agree, old_elements_elsewhere};
use super::{Destination, Executor};
use crate::graph::{AnyExpr, Instruction, Kind, Length, Node, Peek, Policy, Schedule, Variable};
use crate::memory::{Array, Buffer, Queue};
use crate::parallel::interrupt;
use crate::plan::{Placement, Plan, Price, Problem};
use crate::{Element, Result, cpu, graph, with_dtype};

/// An array larger than this is stored only if it must be, unless the user has set a host budget.
const MOST_STORED_BYTES: usize = 4 << 30;

/// The arrays of a stage this long are worth not keeping alive.
const LARGE_LEN: usize = 1 << 14;

/// What a variable holds while a schedule runs.
#[derive(Clone)]
enum Value {
    Word(u64),
    Buffer(Arc<Buffer>),
}

/// One attempt at a schedule.
struct Run<'r, 'a> {
    executor: &'r Executor,
    schedule: &'r Schedule<'r>,
    /// Those of the roots that are handed to the caller.
    homes: &'r [Home<'a>],
    /// What the planner was told, and its operand for each array, unless there was nothing to decide.
    described: Option<&'r (Problem, FxHashMap<usize, usize>)>,
    values: Vec<Option<Value>>,
    course: Course,
    /// The roots borrow their inputs for this long.
    inputs: PhantomData<&'a ()>,
}

impl Executor {
    /// Evaluates `roots` and has them remembered, wherever they fall. If `all_held`, so is every
    /// node behind them that a user holds.
    pub fn keep(&self, roots: &[AnyExpr<'_>], all_held: bool) -> Result<()> {
        self.evaluate(roots, Vec::new(), &[], all_held).map(drop)
    }

    /// The same, with a plan that brings the first `wanted` roots to the host.
    pub fn keep_for_host(&self, roots: &[AnyExpr<'_>], wanted: usize) -> Result<()> {
        self.evaluate(roots, Vec::new(), &vec![Home::Host; wanted], false).map(drop)
    }

    /// Evaluates `roots` into `destinations`. A single value is an array of one element.
    ///
    /// An array that is new is the caller's own. For [`Destination::Host`] it may instead be one
    /// that others share, on either device.
    pub fn deliver<'a>(
        &self,
        roots: &[AnyExpr<'a>],
        destinations: impl IntoIterator<Item = Destination<'a>>,
    ) -> Result<Vec<Array<'a>>> {
        let homes: Vec<_> = destinations.into_iter().map(Home::from).collect();
        assert_eq!(homes.len(), roots.len());
        for (root, home) in roots.iter().zip(&homes) {
            if let Home::Existing(target) = home {
                assert_eq!(target.dtype, root.dtype(), "a target has its root's type");
            }
        }
        self.evaluate(roots, homes.clone(), &homes, false)
    }

    /// How `roots` would be brought to the host.
    pub fn plan(&self, roots: &[AnyExpr<'_>]) -> Result<Plan> {
        let (schedule, homes) =
            (self.schedule(roots, false, false)?, vec![Home::Host; roots.len()]);
        Ok(self.plan_of(&self.describe_schedule(&schedule, &homes).0))
    }

    /// The size past which an array is not stored merely to save work.
    pub fn most_stored_bytes(&self) -> usize {
        self.shared.options.host_budget.unwrap_or(MOST_STORED_BYTES)
    }

    fn schedule<'g>(
        &self,
        roots: &'g [AnyExpr<'_>],
        keeps_roots: bool,
        keeps_held: bool,
    ) -> Result<Schedule<'g>> {
        let policy =
            Policy { keeps_roots, keeps_held, most_stored_bytes: self.most_stored_bytes() };
        Schedule::new(&roots.iter().map(AnyExpr::node).collect::<Vec<_>>(), policy)
    }

    /// The first roots are handed over in `homes`, and planned for as if they were in `goals`.
    fn evaluate<'a>(
        &self,
        roots: &[AnyExpr<'a>],
        homes: Vec<Home<'a>>,
        goals: &[Home<'a>],
        all_held: bool,
    ) -> Result<Vec<Array<'a>>> {
        let schedule = self.schedule(roots, homes.is_empty(), all_held)?;
        if !all_held && schedule.stages().any(|(_, stage)| stage.len.most() >= LARGE_LEN) {
            graph::next_epoch();
        }
        if let Some(choice) = self.foregone_choice(&schedule, goals) {
            let prices = vec![Price::unplanned(choice); schedule.instructions.len()];
            let mut run = Run::new(self, &schedule, &homes, None);
            return run.all(&prices, roots).inspect(|_| run.remember());
        }
        let (described, decision) = loop {
            let described = self.describe_schedule(&schedule, goals);
            let decision = self.decide(&described.0);
            let stages = decision.worth_preparing.as_ref().map_or(&[][..], |route| &route.stages);
            let tickets = self.prepare_stages(&schedule, &described.0, stages);
            if !decision.patience.is_some_and(|most| Ticket::wait_for_all(&tickets, most)) {
                break (described, decision);
            }
        };
        let mut run = Run::new(self, &schedule, &homes, Some(&described));
        let stages = decision.route.as_ref().map_or(&[][..], |route| &route.stages);
        let uses_gpu = stages.iter().any(|price| price.choice.placement != Placement::Cpu);
        let is_timed = uses_gpu && decision.is_worth_timing() && self.started_device().is_some();
        let wait = |arrays| {
            if is_timed { self.queue().and_then(Queue::wait).map(|()| arrays) } else { Ok(arrays) }
        };
        let arrays = match run.all(stages, roots).and_then(wait) {
            // What lay on the device may be lost, but nothing that it was computed from has changed.
            Err(error) if self.placement == Placement::Auto && uses_gpu && blames_gpu(&error) => {
                self.warn_of_fallback(&error);
                run.course = Course::Failed;
                run.all(&[], roots)
            }
            arrays => arrays,
        }?;
        // Arrays that stay on the device may still be queued.
        let is_queued = |&root: &usize| matches!(&run.values[root], Some(Value::Buffer(buffer)) if buffer.copies()[0].is_none());
        self.learn(&decision, run.course, is_timed || !schedule.roots.iter().any(is_queued));
        run.remember();
        Ok(arrays)
    }

    /// Has the GPU started, and the kernels compiled of the stages that run there, in the background.
    fn prepare_stages(
        &self,
        schedule: &Schedule<'_>,
        problem: &Problem,
        prices: &[Price],
    ) -> Vec<Ticket> {
        let (device, mut tickets) =
            (self.started_device().map(|device| device.context.info()), Vec::new());
        for (((_, stage), step), price) in schedule.stages().zip(&problem.steps).zip(prices) {
            if price.choice.placement != Placement::Cpu && step.work.compile_effort > 0 {
                self.recorder().inspect(|recorder| recorder.set_mark(stage.mark));
                let kernels = stage.algorithm.kernels(
                    &schedule.expected_inputs(stage),
                    &stage.program,
                    device,
                );
                tickets.push(self.prepare_in_background(kernels, &stage.program));
            }
        }
        tickets
    }
}

impl<'r, 'a> Run<'r, 'a> {
    fn new(
        executor: &'r Executor,
        schedule: &'r Schedule<'r>,
        homes: &'r [Home<'a>],
        described: Option<&'r (Problem, FxHashMap<usize, usize>)>,
    ) -> Self {
        Self {
            executor,
            schedule,
            homes,
            described,
            values: Vec::new(),
            course: Course::AsPlanned,
            inputs: PhantomData,
        }
    }

    /// Runs every instruction, and gives the roots that are handed to the caller. Stages that have
    /// no price run on the CPU.
    fn all(&mut self, prices: &[Price], roots: &[AnyExpr<'a>]) -> Result<Vec<Array<'a>>> {
        let (executor, schedule) = (self.executor, self.schedule);
        self.values = schedule
            .variables
            .iter()
            .map(|variable| variable.source.map(|leaf| self.open(leaf)).transpose())
            .collect::<Result<_>>()?;
        // A copy that only this program wants goes when it has been read for the last time.
        if let Some((problem, operands)) = self.described {
            for (&variable, &operand) in operands {
                if let Some(Value::Buffer(source)) = &mut self.values[variable]
                    && !problem.operands[operand].recurs
                    && source.owned_on_device().is_none()
                {
                    *source = source.fork().into();
                }
            }
        }
        self.refuse_unstorable(prices)?;
        self.prepare(prices)?;
        self.upload_small_inputs(prices)?;
        // The instructions before `chained` have run already.
        let (mut steps, mut chained) = (0.., 0);
        for (number, instruction) in schedule.instructions.iter().enumerate() {
            match instruction {
                Instruction::Stage(stage) => {
                    let step = steps.next().unwrap_or_default();
                    interrupt::check()?;
                    executor.recorder().inspect(|recorder| recorder.set_mark(stage.mark));
                    if number >= chained {
                        chained = number + self.chain(number, prices.get(step..).unwrap_or(&[]))?;
                    }
                    if number >= chained {
                        self.stage(stage, step, prices.get(step))?;
                    }
                }
                Instruction::Apply { callee, operands, result } => {
                    let words: SmallVec<[u64; 4]> =
                        operands.iter().map(|&operand| self.word(operand)).collect();
                    // SAFETY: a node's operands have the types that its operation takes.
                    self.values[*result] =
                        Some(Value::Word(unsafe { cpu::apply_to_words(*callee, &words) }));
                }
                &Instruction::Peek { peek, array, result } => {
                    self.values[result] = Some(Value::Word(self.peek(peek, array)?));
                }
            }
            let made =
                if let Instruction::Stage(stage) = instruction { &stage.outputs[..] } else { &[] };
            for &variable in instruction.reads().iter().chain(made) {
                let is_needed = schedule.variables[variable].last_use > Some(number)
                    || schedule.variables[variable].cache.is_some()
                    || schedule.roots.contains(&variable);
                self.values[variable].take_if(|_| !is_needed);
            }
        }

        executor.mark_now();
        let mut arrays = Vec::new();
        for ((&root, home), expr) in schedule.roots.iter().zip(self.homes).zip(roots) {
            let array = match self.values[root].as_ref().expect("a root is held to the end") {
                &Value::Word(word) => {
                    with_dtype!(expr.dtype(), T => Array::from_vec(vec![T::from_word(word)]))
                }
                Value::Buffer(_) => {
                    self.array(root, matches!(home, Home::Device))?.reinterpret(expr.dtype())
                }
            };
            arrays.push(match home {
                Home::Existing(target) => {
                    agree(target.len, array.len)?;
                    // SAFETY: a target may be written.
                    unsafe { executor.copy(target, &array) }.map(|()| array)?
                }
                Home::Device if self.direct_home(root).is_none() || !array.is_on_device() => {
                    executor.device_copy(&array)?
                }
                _ if array.is_on_device() && !matches!(home, Home::Device) => {
                    with_dtype!(array.dtype, T => Array::from_vec(executor.vec_of::<T>(array)?))
                }
                _ => array,
            });
        }
        Ok(arrays)
    }

    /// The value of a leaf.
    fn open(&self, leaf: &Node) -> Result<Value> {
        Ok(match &leaf.kind {
            &Kind::Scalar(word) => Value::Word(word),
            Kind::Array(array) => Value::Buffer(Buffer::of(array.clone()).into()),
            Kind::Buffer(buffer) => {
                if buffer.owned_on_device().is_some_and(|(gpu, _)| gpu != self.executor.ordinal()) {
                    buffer.evict()?;
                }
                self.executor.shared.residents.touch(buffer);
                Value::Buffer(buffer.clone())
            }
            _ => return Err(old_elements_elsewhere()),
        })
    }

    /// Asks for the memory of later stages' huge outputs and gives it back untouched, so that a
    /// refusal comes before the work and not after it.
    fn refuse_unstorable(&self, prices: &[Price]) -> Result<()> {
        for (step, (_, stage)) in self.schedule.stages().enumerate().skip(1) {
            let stays = prices.get(step).is_some_and(|price| price.choice.outputs_on_device);
            for &output in stage.outputs.iter().filter(|_| !stays) {
                let Variable { len, dtype, .. } = self.schedule.variables[output];
                if let (Length::Known(len), None | Some(Home::Host)) =
                    (len, self.direct_home(output))
                    && len.saturating_mul(dtype.size()) > MOST_STORED_BYTES
                {
                    self.executor.host_temporary(len, dtype)?;
                }
            }
        }
        Ok(())
    }

    /// Makes room within the budget, and has later stages' kernels compiled while earlier ones run.
    fn prepare(&self, prices: &[Price]) -> Result<()> {
        let executor = self.executor;
        let needed =
            prices.iter().map(|price| price.needed_bytes).max().filter(|&needed| needed > 0);
        if let Some((budget, needed)) = executor.shared.options.device_budget.zip(needed) {
            executor.shared.residents.shrink_to(budget.saturating_sub(needed))?;
        }
        if let (Placement::Auto, Some((problem, _))) = (executor.placement, self.described) {
            executor.prepare_stages(self.schedule, problem, prices);
        }
        Ok(())
    }

    /// The caller's home for a variable that its stage makes for the caller alone.
    fn direct_home(&self, variable: usize) -> Option<&Home<'a>> {
        let found = &self.schedule.variables[variable];
        let mut homes =
            self.schedule.roots.iter().zip(self.homes).filter(|(root, _)| **root == variable);
        let is_alone = found.source.is_none() && found.cache.is_none() && found.last_use.is_none();
        homes.next().filter(|_| is_alone && homes.next().is_none()).map(|(_, home)| home)
    }

    fn word(&self, variable: usize) -> u64 {
        let Some(Value::Word(word)) = self.values[variable] else {
            unreachable!("it is a single value")
        };
        word
    }

    fn buffer(&self, variable: usize) -> &Arc<Buffer> {
        let Some(Value::Buffer(buffer)) = &self.values[variable] else {
            unreachable!("it is an array")
        };
        buffer
    }

    /// A variable's elements, on the device if it has a copy there and that is preferred. It waits
    /// for a length that is not known yet.
    fn array(&self, variable: usize, prefers_device: bool) -> Result<Array<'a>> {
        let buffer = self.buffer(variable);
        let (len, [on_host, on_device]) = (buffer.len()?, buffer.copies());
        let copy = if prefers_device { on_device.or(on_host) } else { on_host.or(on_device) };
        // SAFETY: the roots borrow their inputs for `'a`, and the other arrays are owned.
        Ok(unsafe { copy.expect("a buffer has a copy").attach() }.truncated(len))
    }

    fn peek(&self, peek: Peek, variable: usize) -> Result<u64> {
        let array = self.array(variable, false)?;
        if let Peek::Len = peek {
            return Ok(array.len as u64);
        }
        agree(1, array.len)?;
        with_dtype!(array.dtype, T => Ok(self.executor.vec_of::<T>(array)?[0].to_word()))
    }

    /// Has the nodes that are kept remember their values.
    fn remember(&mut self) {
        self.schedule.mark_computed();
        let longest = self.schedule.stages().map(|(_, stage)| stage.len.most()).max().unwrap_or(0);
        for (variable, value) in self.schedule.variables.iter().zip(self.values.drain(..)) {
            if let Some(Kind::Buffer(source)) = variable.source.map(|leaf| &leaf.kind) {
                source.serve(longest);
            }
            let Some((cache, value)) = variable.cache.zip(value) else { continue };
            let (kind, len) = match value {
                Value::Word(word) => (Kind::Scalar(word), Length::Single),
                Value::Buffer(buffer) => {
                    let len = buffer.known_len().map_or(variable.len, Length::Known);
                    (Kind::Buffer(buffer), len)
                }
            };
            let _ = cache.set(Node::leaf(kind, variable.dtype, len));
        }
    }
}

/// An operation on constants as a constant, so that no pass repeats it for every element.
pub(crate) fn fold_constants(expr: AnyExpr<'_>) -> AnyExpr<'_> {
    let Some((callee, words)) = expr.on_constants() else { return expr };
    // SAFETY: a node's operands have the types that its operation takes.
    AnyExpr::word(unsafe { cpu::apply_to_words(callee, &words) }, expr.dtype())
}
