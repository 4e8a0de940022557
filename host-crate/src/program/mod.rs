//! A fused expression as a flat list of distinct steps, which both devices run.

mod callee;

use kernels::ops::fold::FoldKind;
use smallvec::SmallVec;

pub(crate) use self::callee::{BlockFn, Callee, Custom, Signature, Width};
use crate::Dtype;
use crate::memory::Array;

/// The first or second result of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Value(u16);

impl Value {
    pub fn new(step: usize, result: usize) -> Self {
        Self((2 * step + result) as u16)
    }

    pub fn step(self) -> usize {
        self.index() / 2
    }

    /// A number below twice the number of steps.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// One step of a [`Program`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    /// The element of this input.
    Input(u16, Dtype),
    /// This scalar.
    Scalar(u16, Dtype),
    /// The element's index, as a `u64`.
    Index,
    Apply(Callee, SmallVec<[Value; 4]>),
}

impl Step {
    /// The type of its results, and how many it has.
    pub fn results(&self) -> (Dtype, usize) {
        match self {
            Self::Input(_, dtype) | Self::Scalar(_, dtype) => (*dtype, 1),
            Self::Index => (Dtype::U64, 1),
            Self::Apply(callee, _) => {
                let signature = callee.signature();
                (signature.result, signature.results)
            }
        }
    }
}

/// What to compute for each element, without the data: equal programs share a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Program {
    /// Each comes after its operands.
    pub steps: Vec<Step>,
    /// The first [`stored`](Self::stored) go to outputs; an algorithm reads the others.
    pub results: SmallVec<[(Value, Dtype); 2]>,
    pub stored: usize,
    pub folds: SmallVec<[(Value, FoldKind); 2]>,
}

impl Program {
    /// The values that are still needed after the last step.
    pub fn kept(&self) -> impl Iterator<Item = Value> {
        self.results.iter().map(|result| result.0).chain(self.folds.iter().map(|fold| fold.0))
    }

    /// The input that result `number` merely repeats, if it does. Its type may differ in all but size.
    pub fn plain_input(&self, number: usize) -> Option<usize> {
        match self.steps[self.results[number].0.step()] {
            Step::Input(input, _) => Some(input.into()),
            _ => None,
        }
    }

    /// Bytes that it reads for each element.
    pub fn input_width(&self) -> usize {
        let width = |step: &Step| if let Step::Input(_, dtype) = step { dtype.size() } else { 0 };
        self.steps.iter().map(width).sum()
    }

    /// Roughly its work on one element, in additions of `f32`.
    pub fn cost(&self) -> usize {
        let steps = self
            .steps
            .iter()
            .map(|step| if let Step::Apply(callee, _) = step { callee.cost() as usize } else { 0 });
        let folds = self.folds.iter().map(|(_, fold)| match fold {
            FoldKind::FloatSum | FoldKind::IntegerSum | FoldKind::Greatest => 3,
            FoldKind::FirstGreatest => 8,
            FoldKind::Moments => 24,
        });
        steps.chain(folds).sum()
    }
}

/// A program with the data that it reads. Every input has `len` elements.
#[derive(Clone, Default)]
pub(crate) struct Pass<'a> {
    pub program: Program,
    pub len: usize,
    pub inputs: Vec<Array<'a>>,
    pub scalars: SmallVec<[u64; 4]>,
    /// The inputs that are outputs too, by their numbers.
    pub updated: SmallVec<[usize; 2]>,
}

impl<'a> Pass<'a> {
    /// The array behind each result, unless some result has to be computed.
    pub fn plain_inputs(&self) -> Option<Vec<Array<'a>>> {
        let plain = |number| Some(self.inputs[self.program.plain_input(number)?].clone());
        (0..self.program.results.len()).map(plain).collect()
    }
}
