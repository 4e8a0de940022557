//! Lowers expression graphs to a list of distinct steps, which both back ends run.

use std::sync::Arc;

use kernels::ops::Op;
use kernels::ops::fold::FoldKind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::node::{Callee, Children, Node};
use super::{AnyExpr, Job};
use crate::memory::Array;
use crate::{Dtype, Error, Result};

/// Distinct steps in one job.
const MOST_STEPS: usize = 10_000;

/// This many steps are quicker to search than to hash.
const FEW_STEPS: usize = 12;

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

/// A program with the data that it runs on. Every array has `len` elements.
#[derive(Clone, Default)]
pub(crate) struct Pass<'a> {
    pub program: Program,
    pub len: usize,
    pub inputs: Vec<Array<'a>>,
    pub scalars: SmallVec<[u64; 4]>,
    /// The arrays of targets.
    pub outputs: Vec<Array<'a>>,
    /// The inputs that are outputs too, by their numbers.
    pub updated: SmallVec<[usize; 2]>,
}

impl<'a> Pass<'a> {
    /// The pass that a job stands for. The job's targets stay borrowed with it.
    pub fn of_job(job: &Job<'a>) -> Result<Self> {
        let mut lowering = Lowering { job: Some(job), ..Lowering::default() };
        for store in &job.stores {
            lowering.meet(&store.target)?;
            lowering.result(&store.values)?;
            lowering.pass.outputs.push(store.target.clone());
        }
        lowering.pass.program.stored = job.stores.len();
        for (words, fold) in &job.folds {
            let value = lowering.lower(&words.node)?;
            lowering.pass.program.folds.push((value, *fold));
        }
        lowering.finish()
    }

    /// A pass whose results are these expressions, for an algorithm to read.
    pub fn of_values(values: &[&AnyExpr<'a>]) -> Result<Self> {
        let mut lowering = Lowering::default();
        values.iter().try_for_each(|values| lowering.result(values))?;
        lowering.finish()
    }

    /// The same pass, in which the first result that is not yet stored goes to `target`.
    ///
    /// # Safety
    /// `target` is a target's array, of that result's type and the pass's length.
    pub unsafe fn storing(mut self, target: Array<'a>) -> Self {
        self.outputs.push(target);
        self.program.stored += 1;
        self
    }

    /// The inputs, then the outputs, each with whether it is written.
    pub fn arrays(&self) -> impl Iterator<Item = (&Array<'a>, bool)> {
        self.inputs
            .iter()
            .map(|input| (input, false))
            .chain(self.outputs.iter().map(|output| (output, true)))
    }

    /// Whether it has arrays, and all are on the device, so that its work need only be queued.
    pub fn is_resident(&self) -> bool {
        self.arrays().next().is_some() && self.arrays().all(|(array, _)| array.is_on_device())
    }

    /// The error to give for a failure after its outputs may have begun to change.
    pub fn failed_midway(&self, error: Error) -> Error {
        if self.updated.is_empty() { error } else { Error::PartlyUpdated(Box::new(error)) }
    }

    /// The array that a result merely repeats, if it does. Its type may differ in all but size.
    pub fn plain_input(&self, result: usize) -> Option<&Array<'a>> {
        match self.program.steps[self.program.results[result].0.step()] {
            Step::Input(number, _) => Some(&self.inputs[usize::from(number)]),
            _ => None,
        }
    }
}

/// What makes two steps the same.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Input((usize, usize, Dtype)),
    Scalar(u64, Dtype),
    Step(Step),
}

#[derive(Default)]
struct Lowering<'a, 'job> {
    job: Option<&'job Job<'a>>,
    pass: Pass<'a>,
    len: Option<usize>,
    first_batch: Option<Array<'a>>,
    first_steps: SmallVec<[Identity; FEW_STEPS]>,
    later_steps: FxHashMap<Identity, usize>,
    /// Nodes with several users, so that each is walked once.
    shared: FxHashMap<*const Node, Value>,
}

impl<'a> Lowering<'a, '_> {
    fn finish(mut self) -> Result<Pass<'a>> {
        let idle = self.pass.program.steps.is_empty().then_some(0);
        self.pass.len = self.len.or(idle).ok_or_else(|| {
            Error::Invalid("the expression holds only scalars, so it has no length: give it an array, or `index`".into())
        })?;
        Ok(self.pass)
    }

    fn result(&mut self, values: &AnyExpr<'a>) -> Result<()> {
        let value = self.lower(&values.node)?;
        self.pass.program.results.push((value, values.dtype()));
        Ok(())
    }

    /// Walks with a stack of its own, as expressions may be deeper than the thread's.
    fn lower(&mut self, root: &Arc<Node>) -> Result<Value> {
        let mut walk: SmallVec<[_; 16]> = smallvec::smallvec![(root, false)];
        let mut values = SmallVec::<[Value; 16]>::new();
        while let Some((node, operands_done)) = walk.pop() {
            let value = match (&**node, self.shared.get(&Arc::as_ptr(node))) {
                (_, Some(&known)) => known,
                (Node::Apply(_, Children(operands)), _) if !operands_done => {
                    walk.push((node, true));
                    walk.extend(operands.iter().rev().map(|operand| (operand, false)));
                    continue;
                }
                (Node::Apply(callee, Children(operands)), _) => {
                    let value = self
                        .apply(*callee, values.drain(values.len() - operands.len()..).collect())?;
                    if Arc::strong_count(node) > 1 {
                        self.shared.insert(Arc::as_ptr(node), value);
                    }
                    value
                }
                (Node::Input(array), _) => self.input(array)?,
                (Node::Old(update), _) => self.old(*update)?,
                (&Node::Scalar(word, dtype), _) => {
                    self.step(Identity::Scalar(word, dtype), |pass| {
                        pass.scalars.push(word);
                        Step::Scalar(pass.scalars.len() as u16 - 1, dtype)
                    })?
                }
                (Node::Index(len), _) => {
                    self.agree_on(*len)?;
                    self.step(Identity::Step(Step::Index), |_| Step::Index)?
                }
            };
            values.push(value);
        }
        Ok(values[0])
    }

    fn apply(&mut self, callee: Callee, operands: SmallVec<[Value; 4]>) -> Result<Value> {
        // The cosine is the second result of the sine's step.
        let (callee, result) = match callee {
            Callee::Builtin(Op::Cos, dtype) => (Callee::Builtin(Op::Sin, dtype), 1),
            callee => (callee, 0),
        };
        let step = Step::Apply(callee, operands);
        Ok(Value::new(self.step(Identity::Step(step.clone()), |_| step)?.step(), result))
    }

    fn input(&mut self, array: &Array<'a>) -> Result<Value> {
        self.meet(array)?;
        self.step(Identity::Input(array.identity()), |pass| {
            pass.inputs.push(array.clone());
            Step::Input(pass.inputs.len() as u16 - 1, array.dtype)
        })
    }

    fn old(&mut self, update: u64) -> Result<Value> {
        let store =
            self.job.and_then(|job| job.stores.iter().find(|store| store.update == Some(update)));
        let store = store.ok_or_else(|| {
            Error::Invalid("the old elements of an update serve only in its own job".into())
        })?;
        let inputs = self.pass.inputs.len();
        let value = self.input(&store.target)?;
        self.pass.updated.extend(inputs..self.pass.inputs.len());
        Ok(value)
    }

    /// The step with this identity, which `make` makes if there is none yet.
    fn step(
        &mut self,
        identity: Identity,
        make: impl FnOnce(&mut Pass<'a>) -> Step,
    ) -> Result<Value> {
        let known = self.first_steps.iter().position(|first| *first == identity);
        if let Some(number) = known.or_else(|| self.later_steps.get(&identity).copied()) {
            return Ok(Value::new(number, 0));
        }
        let number = self.pass.program.steps.len();
        if number >= MOST_STEPS {
            return Err(Error::Invalid(format!(
                "the job has more than {MOST_STEPS} distinct steps; split it"
            )));
        }
        if number < FEW_STEPS {
            self.pass.program.steps.reserve(FEW_STEPS - number);
            self.first_steps.push(identity);
        } else {
            self.later_steps.insert(identity, number);
        }
        let step = make(&mut self.pass);
        self.pass.program.steps.push(step);
        Ok(Value::new(number, 0))
    }

    /// Checks that an array fits with those met so far.
    fn meet(&mut self, array: &Array<'a>) -> Result<()> {
        if let Some(lens) = array.batch_lens() {
            let first = self.first_batch.get_or_insert_with(|| array.clone());
            if let Some((a, b)) =
                first.batch_lens().into_iter().flatten().zip(lens).find(|(a, b)| a != b)
            {
                return Err(Error::LengthMismatch(a, b));
            }
        }
        self.agree_on(array.len)
    }

    fn agree_on(&mut self, len: usize) -> Result<()> {
        match *self.len.get_or_insert(len) {
            agreed if agreed == len => Ok(()),
            agreed => Err(Error::LengthMismatch(agreed, len)),
        }
    }
}
