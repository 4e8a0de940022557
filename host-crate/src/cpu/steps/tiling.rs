//! Finds the arithmetic that can read its views where they lie, and what it need compute only once a line.

use kernels::ops::Op;

use super::{Planned, Replacement, Steps, lies_within};
use crate::Dtype;
use crate::cpu::BLOCK;
use crate::program::{Axis, Callee, Mapping, Pass, Step, Value};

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
    /// Elements in a line.
    pub line: usize,
}

/// Lines that are each multiplied by a weight, as the rows of a matrix are by the elements of a vector.
#[derive(Clone, Copy)]
pub struct Weighted {
    /// The lines, and the weights.
    pub sides: [Side; 2],
    /// Those of the sides. The products have the second.
    pub dtypes: [Dtype; 2],
    pub line: usize,
}

#[derive(Clone, Copy)]
pub enum Side {
    Value(Value),
    /// A value that is the same along each line, and is computed once for each.
    Runs(Value),
    /// A view that lies within its array, with two or three axes, of which the fastest is a line and has a
    /// stride of 0 or 1.
    View(u16),
}

impl Side {
    pub fn value(self) -> Option<Value> {
        match self {
            Self::Value(value) | Self::Runs(value) => Some(value),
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
        let views = operands.map(|value| self.lines_of(pass, value));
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
                Side::Runs(value)
            }
            (_, value) => Side::Value(value),
        });
        Some(Replacement::Tiled(Tiled { op, dtype, is_squared: false, sides, line }))
    }

    /// Leaves the product that is the only result to whoever sums it, if it is one of lines and weights.
    pub(super) fn weigh(&mut self, pass: &Pass<'_>) {
        let &[(product, summed)] = self.results else { return };
        let Some((Callee::Builtin(Op::Mul, dtype), &[a, b])) = self.mergeable(product) else {
            return;
        };
        let is_weight = |&(_, weights, line): &(_, _, usize)| {
            line >= TILED_LINE
                && self.repeats(pass, weights, line, MOST_DEPTH)
                && self.is_unshared(weights)
        };
        let orders = [(a, b), (b, a)].map(|(lines, weights)| {
            Some((lines, weights, self.run_behind(pass, weights, MOST_DEPTH)?)).filter(is_weight)
        });
        let (Some((lines, weights, line)), true) =
            (orders[0].or(orders[1]), dtype.is_float() && dtype == summed)
        else {
            return;
        };
        let (lines, own) = if dtype == Dtype::F64 { self.unwidened(lines) } else { (lines, dtype) };
        let side = match self.lines_of(pass, lines) {
            Some((view, mapping)) if mapping.fastest() == &Axis::new(line, 1) => Side::View(view),
            _ => Side::Value(lines),
        };
        let sides = [side, Side::Runs(weights)];
        let reads: Vec<_> = sides.into_iter().filter_map(Side::value).collect();
        self.exchange(&[product], &reads);
        self.thin(weights, line);
        (self.results, self.weighted) = (&[], Some(Weighted { sides, dtypes: [own, dtype], line }));
    }

    /// The view that a value is, if it can be a [`Side`].
    fn lines_of<'m>(&self, pass: &'m Pass<'_>, value: Value) -> Option<(u16, &'m Mapping)> {
        let Step::View(view, _) = self.given[value.step()] else { return None };
        let (array, mapping) = self.shown(pass, value)?;
        let has_lines = matches!(mapping.axes().len(), 2 | 3)
            && mapping.fastest().len >= TILED_LINE
            && matches!(mapping.fastest().stride, 0 | 1);
        (has_lines && lies_within(mapping, pass.viewed[usize::from(array)].len))
            .then_some((view, mapping))
    }

    /// The shortest line of the views that are at most `depth` steps behind a value.
    fn run_behind(&self, pass: &Pass<'_>, value: Value, depth: usize) -> Option<usize> {
        if let Step::View(view, _) = self.given[value.step()] {
            return Some(pass.mappings[usize::from(view)].fastest().len);
        }
        let (depth, operands) = (depth.checked_sub(1)?, self.given[value.step()].operands());
        operands.iter().filter_map(|&operand| self.run_behind(pass, operand, depth)).min()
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
        self.is_scalar(value)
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
