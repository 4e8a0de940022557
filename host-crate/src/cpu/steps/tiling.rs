//! Finds the arithmetic that can read its views where they lie, and what it need compute only once a line.

use kernels::ops::Op;

use super::{Planned, Replacement, Steps};
use crate::Dtype;
use crate::cpu::BLOCK;
use crate::program::{Callee, Mapping, Pass, Source, Step, Value};

/// The least length of the lines of such a view: a vector or two.
pub const TILED_LINE: usize = 16;

/// What lies deeper behind a broadcast is stored, and not computed again.
const MOST_DEPTH: usize = 4;

/// A sum, difference, product or quotient of floats, of which a side is a view.
#[derive(Clone, Copy)]
pub struct Tiled {
    pub op: Op,
    pub dtype: Dtype,
    /// Only a difference is.
    pub is_squared: bool,
    pub sides: [Side; 2],
}

#[derive(Clone, Copy)]
pub enum Side {
    Value(Value),
    /// A value that has one element for each run of so many, which is a line of the other side.
    Runs(Value, usize),
    /// A view of an array, whose fastest stride is 0 or 1. If both sides are, their lines are equally long.
    View(u16),
}

impl Side {
    pub fn value(self) -> Option<Value> {
        match self {
            Self::Value(value) | Self::Runs(value, _) => Some(value),
            Self::View(_) => None,
        }
    }
}

/// Whether many of a view's blocks would have to be gathered, though its lines could be read in place.
fn is_gathered(mapping: &Mapping) -> bool {
    let line = mapping.fastest();
    let is_broadcast = mapping.axes().iter().any(|axis| axis.stride == 0);
    line.stride == 0 || line.len < if is_broadcast { 4 * BLOCK } else { BLOCK }
}

impl Steps<'_> {
    pub(super) fn tiled(
        &mut self,
        pass: &Pass<'_>,
        (op, dtype): (Op, Dtype),
        operands: [Value; 2],
    ) -> Option<Replacement> {
        let view = |value: Value| {
            let Step::View(view, _) = self.given[value.step()] else { return None };
            let (source, mapping) =
                (pass.program.views[usize::from(view)].source, &pass.mappings[usize::from(view)]);
            let has_lines = mapping.axes().len() > 1 && mapping.fastest().len >= TILED_LINE;
            (has_lines && matches!((source, mapping.fastest().stride), (Source::Array(..), 0 | 1)))
                .then_some((view, mapping))
        };
        let views = operands.map(view);
        let line = views.iter().flatten().find(|view| is_gathered(view.1))?.1.fastest().len;
        let repeat = [0, 1].map(|side| match views[side] {
            Some((_, mapping)) if mapping.fastest().len == line => mapping.fastest().stride == 0,
            _ => self.repeats(pass, operands[side], line, MOST_DEPTH),
        });
        if !dtype.is_float() || !pass.updated.is_empty() || repeat == [true; 2] {
            return None;
        }
        let sides = [0, 1].map(|side| match (views[side], operands[side]) {
            (Some((view, mapping)), value) if mapping.fastest().len == line => {
                self.release(value);
                Side::View(view)
            }
            (_, value) if repeat[side] && self.is_unshared(value) => {
                self.thin(value, line);
                Side::Runs(value, line)
            }
            (_, value) => Side::Value(value),
        });
        Some(Replacement::Tiled(Tiled { op, dtype, is_squared: false, sides }))
    }

    /// The square of a tiled difference that has no other user, in the same loop.
    pub(super) fn squared(&mut self, [a, b]: [Value; 2]) -> Option<Replacement> {
        let (Planned::Tiled(&tiled), 2) = (self.get(a.step()), self.users[a.step()]) else {
            return None;
        };
        (a == b && tiled.op == Op::Sub && !tiled.is_squared).then(|| {
            self.users[a.step()] = 0;
            Replacement::Tiled(Tiled { is_squared: true, ..tiled })
        })
    }

    /// Whether a value is the same along each run of this length, as far as `depth` steps tell.
    fn repeats(&self, pass: &Pass<'_>, value: Value, run: usize, depth: usize) -> bool {
        let step = self.get(value.step());
        match step {
            Planned::Given(Step::Scalar(..)) => return true,
            Planned::Given(&Step::View(view, _)) => {
                let line = pass.mappings[usize::from(view)].fastest();
                return line.stride == 0 && line.len.is_multiple_of(run) && !line.is_padded();
            }
            Planned::Given(Step::Apply(Callee::Builtin(..) | Callee::Cast { .. }, _)) => {}
            Planned::Merged(merged) if merged.patch.is_none() => {}
            _ => return false,
        }
        depth > 0 && step.reads().all(|operand| self.repeats(pass, operand, run, depth - 1))
    }

    /// Whether it and all the steps behind it but scalars have one user each.
    fn is_unshared(&self, value: Value) -> bool {
        matches!(self.given[value.step()], Step::Scalar(..))
            || self.users[value.step()] == 1
                && self.get(value.step()).reads().all(|operand| self.is_unshared(operand))
    }

    /// Has it and the steps behind it computed once for each run.
    fn thin(&mut self, value: Value, run: usize) {
        self.thinned.push((value.step(), run));
        for operand in self.get(value.step()).reads().collect::<Vec<_>>() {
            self.thin(operand, run);
        }
    }

    /// How many elements each one of a step's stands for, if it is thinned.
    pub fn run_of(&self, step: usize) -> Option<usize> {
        self.thinned.iter().find(|thinned| thinned.0 == step).map(|thinned| thinned.1)
    }
}
