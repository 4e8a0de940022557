//! A fused expression as a flat list of distinct steps, which both devices run.

mod callee;
mod mapping;
mod view;

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use kernels::ops::fold::FoldKind;
use kernels::ops::monoid::{Monoid, MonoidKind};
use kernels::with_monoid;
use smallvec::SmallVec;

pub(crate) use self::callee::{BlockFn, Callee, Custom, Signature, Width};
pub(crate) use self::mapping::{Axis, Mapping};
pub(crate) use self::view::{Field, Source, Spacing, View, ViewWord};
use crate::key::Key;
use crate::memory::Array;
use crate::{Dtype, Element};

/// The most [words](Program::words) of a program on the GPU: a kernel's parameters hold 4 KiB.
pub(crate) const MOST_WORDS: usize = 480;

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

/// A [`Monoid`] as a run-time value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Combiner {
    pub kind: MonoidKind,
    pub item: Dtype,
}

impl Combiner {
    /// The one for elements of `dtype`, once they are cast to its items.
    pub fn new(kind: MonoidKind, dtype: Dtype) -> Self {
        Self { kind, item: kind.item(dtype) }
    }

    pub fn total(self) -> Dtype {
        with_monoid!((self.kind, self.item), M => <M as Monoid>::Total::DTYPE)
    }

    pub fn name(self) -> &'static str {
        with_monoid!((self.kind, self.item), M => M::NAME)
    }

    /// The bits of the total of no elements.
    pub fn identity(self) -> u64 {
        with_monoid!((self.kind, self.item), M => M::IDENTITY.to_word())
    }

    /// Roughly its work on one element, in additions of `f32`.
    pub fn cost(self) -> usize {
        3
    }

    /// Its instructions in `f64` for one element: the operation, and a conversion if the item is narrower.
    pub fn f64_cost(self) -> usize {
        if self.total() == Dtype::F64 { 1 + usize::from(self.item != Dtype::F64) } else { 0 }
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
    /// What the view with this number shows, of this type.
    View(u16, Dtype),
    /// Of operands that have one element for each line, so has the result.
    Apply(Callee, SmallVec<[Value; 4]>),
    /// The total of each line.
    Reduce(Combiner, Value),
    /// A line's one element, of this type, for each of its elements.
    Spread(Value, Dtype),
}

impl Step {
    /// The type of its results, and how many it has.
    pub fn results(&self) -> (Dtype, usize) {
        match self {
            Self::Input(_, dtype)
            | Self::Scalar(_, dtype)
            | Self::View(_, dtype)
            | Self::Spread(_, dtype) => (*dtype, 1),
            Self::Reduce(combiner, _) => (combiner.total(), 1),
            Self::Index => (Dtype::U64, 1),
            Self::Apply(callee, _) => {
                let signature = callee.signature();
                (signature.result, signature.results)
            }
        }
    }

    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Apply(_, operands) => operands,
            Self::Reduce(_, operand) | Self::Spread(operand, _) => std::slice::from_ref(operand),
            _ => &[],
        }
    }
}

/// What to compute for each element, without the data: equal programs share a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Program {
    /// Each comes after its operands.
    pub steps: Vec<Step>,
    /// The first [`stored`](Self::stored) go to outputs; an algorithm reads the others.
    pub results: SmallVec<[(Value, Dtype); 2]>,
    pub stored: usize,
    pub folds: SmallVec<[(Value, FoldKind); 2]>,
    /// The inputs that start at an odd place of their arrays. Only their own loads are narrow.
    pub shifted: Vec<u16>,
    pub views: Vec<View>,
    /// Whether its views need 64 bits for a position or an offset.
    pub has_wide_offsets: bool,
    /// All of the above as bytes. They are found when it is first hashed, after which it does not change.
    pub bytes: Bytes,
}

/// See [`Program::bytes`]. Clones share them, and they make no difference to a comparison.
#[derive(Clone, Debug, Default, Eq)]
pub(crate) struct Bytes(OnceLock<Arc<[u8]>>);

impl PartialEq for Bytes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Program {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.remember_bytes().hash(hasher);
    }
}

impl Program {
    /// Its [bytes](Self::bytes), which its later clones then need not find again.
    pub fn remember_bytes(&self) -> &[u8] {
        let Self { steps, results, stored, folds, shifted, views, has_wide_offsets, bytes } = self;
        let all = (steps, results, stored, folds, shifted, views, has_wide_offsets);
        bytes.0.get_or_init(|| Key::of(all).bytes().into())
    }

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

    /// For each step, whether it has one element for each line.
    pub fn per_line(&self) -> Vec<bool> {
        let mut per_line = Vec::<bool>::with_capacity(self.steps.len());
        for step in &self.steps {
            per_line.push(match step {
                Step::Apply(_, operands) => operands.iter().any(|operand| per_line[operand.step()]),
                step => matches!(step, Step::Reduce(..)),
            });
        }
        per_line
    }

    /// For each step, whether all elements of a group have the same value.
    pub fn uniform_in_groups(&self) -> Vec<bool> {
        let mut uniform = Vec::<bool>::with_capacity(self.steps.len());
        for step in &self.steps {
            uniform.push(match step {
                Step::Scalar(..) => true,
                &Step::View(view, _) => {
                    let View { source, spacing, .. } = self.views[usize::from(view)];
                    spacing == Spacing::Same && source != Source::Valid
                }
                // A user's function is not called on elements past the end.
                Step::Apply(Callee::Custom(_), _) => false,
                Step::Apply(_, operands) => operands.iter().all(|operand| uniform[operand.step()]),
                _ => false,
            });
        }
        uniform
    }

    /// The words that a kernel takes for its arrays, scalars and views.
    pub fn words(&self) -> usize {
        let is_word = |step: &&Step| matches!(step, Step::Input(..) | Step::Scalar(..));
        self.steps.iter().filter(is_word).count() + self.stored + self.view_words().len()
    }

    /// Roughly its work on one element, in additions of `f32`.
    pub fn cost(&self) -> usize {
        let steps = self.steps.iter().map(|step| match step {
            Step::Apply(callee, _) => callee.cost() as usize,
            Step::Reduce(combiner, _) => combiner.cost(),
            Step::View(..) | Step::Spread(..) => 1,
            _ => 0,
        });
        let folds = self.folds.iter().map(|(_, fold)| match fold {
            FoldKind::FloatSum | FoldKind::IntegerSum | FoldKind::Greatest => 3,
            FoldKind::FirstGreatest => 4,
            FoldKind::Moments => 24,
        });
        steps.chain(folds).sum()
    }

    /// Roughly the GPU's instructions in `f64` for one element.
    pub fn f64_cost(&self) -> usize {
        let steps = self.steps.iter().map(|step| match step {
            Step::Apply(callee, _) => callee.f64_cost() as usize,
            Step::Reduce(combiner, _) => combiner.f64_cost(),
            _ => 0,
        });
        let folds = self.folds.iter().map(|(_, fold)| match fold {
            FoldKind::FloatSum => 1,
            FoldKind::Moments => 4,
            _ => 0,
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
    /// The arrays that its views show, of any lengths.
    pub viewed: Vec<Array<'a>>,
    /// That of each view.
    pub mappings: Vec<Mapping>,
}

impl<'a> Pass<'a> {
    /// The array behind each result, unless some result has to be computed.
    pub fn plain_inputs(&self) -> Option<Vec<Array<'a>>> {
        let plain = |number| Some(self.inputs[self.program.plain_input(number)?].clone());
        (0..self.program.results.len()).map(plain).collect()
    }
}
