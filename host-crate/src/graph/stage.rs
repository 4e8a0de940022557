//! What a schedule is made of.

use std::ops::{Deref, Range};
use std::sync::Arc;

use smallvec::SmallVec;

use super::node::Cache;
use super::{Length, Node, Peek, Statistic};
use crate::Dtype;
use crate::algorithms::Algorithm;
use crate::program::{Callee, Mapping, Program};

/// An array or a single value that exists between stages. It is named by its place in the schedule.
pub(crate) struct Variable<'g> {
    pub dtype: Dtype,
    pub len: Length,
    /// The leaf that holds it, if it exists already.
    pub source: Option<&'g Node>,
    /// Where it is to be remembered, if anywhere.
    pub cache: Option<&'g Cache>,
    /// The last instruction that reads it, if any does.
    pub last_use: Option<usize>,
}

impl Variable<'_> {
    pub(super) fn new(dtype: Dtype, len: Length) -> Self {
        Self { dtype, len, source: None, cache: None, last_use: None }
    }
}

/// One kernel, or one algorithm with its values fused in.
#[derive(Clone)]
pub(crate) struct Stage {
    pub algorithm: Arc<dyn Algorithm>,
    /// The serial of its last node.
    pub mark: u64,
    pub(super) wiring: Arc<Wiring>,
}

impl Deref for Stage {
    type Target = Wiring;

    fn deref(&self) -> &Wiring {
        &self.wiring
    }
}

/// A stage's program, and the variables that it reads and writes.
pub(crate) struct Wiring {
    pub program: Program,
    pub len: Length,
    /// The variables behind the program's inputs, scalars and views, as [`Fused`](super::Fused) has their nodes.
    pub inputs: SmallVec<[(usize, Option<usize>); 4]>,
    pub scalars: SmallVec<[usize; 4]>,
    pub viewed: Vec<(usize, Range<usize>)>,
    pub mappings: Vec<Mapping>,
    /// With the type that the algorithm reads it as.
    pub table: Option<(usize, Dtype)>,
    pub parameters: SmallVec<[usize; 2]>,
    pub outputs: SmallVec<[usize; 2]>,
    /// What each of the program's folds is for.
    pub statistics: SmallVec<[(Statistic, usize); 2]>,
}

impl Wiring {
    pub(super) fn empty(len: Length) -> Self {
        let (program, inputs, scalars, viewed, mappings, table, parameters, outputs, statistics) =
            Default::default();
        Self {
            program,
            len,
            inputs,
            scalars,
            viewed,
            mappings,
            table,
            parameters,
            outputs,
            statistics,
        }
    }

    /// The arrays that it reads, each once.
    pub fn arrays(&self) -> SmallVec<[usize; 8]> {
        let (inputs, viewed) =
            (self.inputs.iter().map(|input| input.0), self.viewed.iter().map(|viewed| viewed.0));
        let mut arrays: SmallVec<_> =
            inputs.chain(viewed).chain(self.table.map(|table| table.0)).collect();
        arrays.sort_unstable();
        arrays.dedup();
        arrays
    }

    /// How many elements of an array it reads, unless that is all of them.
    pub fn elements_read(&self, array: usize) -> Option<usize> {
        let inputs = self
            .inputs
            .iter()
            .filter(|input| input.0 == array)
            .map(|(_, start)| start.map(|_| self.len.most()));
        let viewed = self
            .viewed
            .iter()
            .filter(|viewed| viewed.0 == array)
            .map(|(_, reach)| Some(reach.len()));
        inputs.chain(viewed).chain(self.table.filter(|table| table.0 == array).map(|_| None)).sum()
    }
}

#[derive(Clone)]
pub(crate) enum Instruction {
    Stage(Stage),
    /// Arithmetic on single values, which the host does.
    Apply {
        callee: Callee,
        operands: SmallVec<[usize; 3]>,
        result: usize,
    },
    Peek {
        peek: Peek,
        array: usize,
        result: usize,
    },
}

impl Instruction {
    pub fn reads(&self) -> SmallVec<[usize; 8]> {
        match self {
            Self::Stage(stage) => stage
                .arrays()
                .iter()
                .chain(&stage.scalars)
                .chain(&stage.parameters)
                .copied()
                .collect(),
            Self::Apply { operands, .. } => operands[..].into(),
            Self::Peek { array, .. } => [*array][..].into(),
        }
    }
}
