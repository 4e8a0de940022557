//! What the planner knows of a program: its stages, and the arrays between them.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Memory, Placement, Work};

/// What is to become of an array once the program has run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Goal {
    #[default]
    Dropped,
    /// It stays wherever it falls.
    Kept,
    In(Memory),
}

/// An array that stages read or write.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Operand {
    /// Its expected size, and the memory that it takes.
    pub bytes: f64,
    pub room: usize,
    /// Its copies before the program runs.
    pub on_host: Option<Memory>,
    pub on_device: bool,
    /// Whether the user put it on the device, and so wants its readers to run there.
    pub is_placed: bool,
    /// Whether later programs are likely to read it too, so that one upload would serve them all.
    pub recurs: bool,
    /// Whether its stage makes it on the host, wherever that runs.
    pub is_made_on_host: bool,
    pub goal: Goal,
    /// The last step that reads it. [`Problem::push`] sets it.
    pub last_use: Option<usize>,
}

/// A stage, with the numbers of its operands.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Step {
    /// Its `device_bytes` are its scratch alone. [`Problem::push`] fills in the traffic.
    pub work: Work,
    pub inputs: SmallVec<[usize; 4]>,
    /// Those that have to be on the device whole.
    pub whole: SmallVec<[usize; 2]>,
    /// Those of which it reads only a part, and how great a part.
    pub shares: Vec<(usize, f64)>,
    pub outputs: SmallVec<[usize; 2]>,
    /// Whether its outputs have to be too.
    pub has_whole_outputs: bool,
    pub kernels: SmallVec<[Kernel; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kernel {
    pub hash: u64,
    /// Its time to compile, in units of the profile's.
    pub compile_effort: usize,
    pub is_compiled: bool,
}

impl Step {
    /// The part of an input that it reads.
    pub(super) fn share(&self, input: usize) -> f64 {
        self.shares.iter().find(|(number, _)| *number == input).map_or(1.0, |&(_, share)| share)
    }
}

/// Where a stage runs, and where its arrays go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Choice {
    pub placement: Placement,
    /// Whether the inputs that are [read again](Problem::is_read_again) are uploaded to stay.
    pub keeps_inputs: bool,
    pub outputs_on_device: bool,
}

impl Choice {
    /// Host data goes in and comes out.
    pub const fn on(placement: Placement) -> Self {
        Self { placement, keeps_inputs: false, outputs_on_device: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Problem {
    pub operands: Vec<Operand>,
    pub steps: Vec<Step>,
}

impl Problem {
    pub fn push(&mut self, mut step: Step) {
        (step.work.reads, step.work.writes) = Default::default();
        for &input in &step.inputs {
            let operand = &mut self.operands[input];
            operand.last_use = Some(self.steps.len());
            let memory = if operand.on_device { Memory::Device } else { operand.host_memory() };
            let bytes = operand.bytes * step.share(input);
            step.work.reads.add(memory, bytes);
        }
        for operand in step.outputs.iter().map(|&output| &self.operands[output]) {
            let memory =
                if let Goal::In(memory) = operand.goal { memory } else { Memory::Pageable };
            step.work.writes.add(memory, operand.bytes);
        }
        let uncompiled = step.kernels.iter().filter(|kernel| !kernel.is_compiled);
        step.work.compile_effort = uncompiled.map(|kernel| kernel.compile_effort).sum();
        self.steps.push(step);
    }

    /// Adds a program that runs after this one, and shares no array with it.
    pub fn append(&mut self, later: Self) {
        let first = self.operands.len();
        self.operands.extend(later.operands);
        for mut step in later.steps {
            let numbers = step.inputs.iter_mut().chain(&mut step.whole).chain(&mut step.outputs);
            numbers
                .chain(step.shares.iter_mut().map(|(number, _)| number))
                .for_each(|number| *number += first);
            self.push(step);
        }
    }

    /// Equal for programs that should cost the same for each element. That of one stage is its own.
    pub fn kind(&self) -> u64 {
        let kinds = self.steps.iter().map(|step| step.work.kind());
        kinds.reduce(|all, next| FxBuildHasher.hash_one((all, next))).unwrap_or_default()
    }

    /// Whether a copy of an operand is of use after `step`.
    pub fn is_read_again(&self, operand: usize, step: usize) -> bool {
        let operand = &self.operands[operand];
        operand.recurs || operand.last_use > Some(step)
    }

    /// Whether the user has put an array of a stage on the device.
    pub fn is_tied_to_gpu(&self, step: usize) -> bool {
        let Step { inputs, outputs, .. } = &self.steps[step];
        let is_placed =
            |operand: &Operand| operand.is_placed || operand.goal == Goal::In(Memory::Device);
        inputs.iter().chain(outputs).any(|&number| is_placed(&self.operands[number]))
    }
}

impl Operand {
    pub(super) fn host_memory(&self) -> Memory {
        match self.goal {
            Goal::In(Memory::Pinned) => Memory::Pinned,
            _ => self.on_host.unwrap_or(Memory::Pageable),
        }
    }
}
