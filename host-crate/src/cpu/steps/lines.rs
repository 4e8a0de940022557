//! Finds the reductions of lines that one loop can do straight from their operands.

use kernels::ops::Op;
use kernels::ops::monoid::MonoidKind;

use super::{Replacement, Steps};
use crate::Dtype;
use crate::program::{Axis, Callee, Combiner, Mapping, Pass, Source, Step, Value};

/// From this length on, the extreme of each line is found on its own.
const LONG: usize = 16;

/// Each line's sum of the products in `f64` of two factors.
#[derive(Clone, Copy)]
pub struct Dot {
    pub left: Value,
    /// That of the left factor, and of the right one if it is a value.
    pub dtype: Dtype,
    pub right: Factor,
}

#[derive(Clone, Copy)]
pub enum Factor {
    Value(Value),
    /// A view of floats that is the same in each line, as a vector is that a matrix multiplies.
    Row(u16),
}

/// Each line's least or greatest element, as an item of its monoid.
#[derive(Clone, Copy)]
pub struct Extreme {
    pub of: Value,
    pub dtype: Dtype,
    pub is_greatest: bool,
    /// Whether it gives the `i32` index of the first such element instead.
    pub gives_place: bool,
}

impl Steps<'_> {
    pub(super) fn reduction(
        &self,
        pass: &Pass<'_>,
        combiner: Combiner,
        items: Value,
    ) -> Option<Replacement> {
        if combiner.kind == MonoidKind::Sum {
            return self.dot(pass, items).map(Replacement::Dot);
        }
        let extreme = || self.extreme(combiner, items).filter(|_| self.line >= LONG);
        self.place(pass, combiner, items).or_else(extreme).map(Replacement::Extreme)
    }

    fn dot(&self, pass: &Pass<'_>, items: Value) -> Option<Dot> {
        let (Callee::Builtin(Op::Mul, Dtype::F64), &[a, b]) = self.mergeable(items)? else {
            return None;
        };
        let row = |factor: Value| {
            let Step::View(view, _) = self.given[self.unwidened(factor).0.step()] else {
                return None;
            };
            let (rows, row) = pass.mappings[usize::from(view)].axes().split_first()?;
            let len: usize = row.iter().map(|axis| axis.len).product();
            (rows.stride == 0 && len == self.line).then_some(view)
        };
        let with_row = |left, right| {
            let (left, dtype) = self.unwidened(left);
            Some(Dot { left, dtype, right: Factor::Row(row(right)?) })
        };
        with_row(a, b).or_else(|| with_row(b, a)).or_else(|| {
            let ([left, right], dtype) = self.factors([a, b]);
            Some(Dot { left, dtype, right: Factor::Value(right) })
        })
    }

    fn extreme(&self, combiner: Combiner, items: Value) -> Option<Extreme> {
        let (of, dtype) = match self.applied(items) {
            Some((Callee::Cast { from, to }, &[of]))
                if [to, combiner.kind.item(from)] == [combiner.item; 2] =>
            {
                (of, from)
            }
            _ => (items, combiner.item),
        };
        let is_greatest = combiner.kind == MonoidKind::Greatest;
        let is_extreme = is_greatest || combiner.kind == MonoidKind::Least;
        is_extreme.then_some(Extreme { of, dtype, is_greatest, gives_place: false })
    }

    /// What `argmin` and `argmax` are made of: the least index of the elements that equal their line's
    /// extreme or are NaN.
    fn place(&self, pass: &Pass<'_>, combiner: Combiner, items: Value) -> Option<Extreme> {
        let &[mask, indices, otherwise] = self.operands(items, Op::Select)? else { return None };
        let (equals, nan) = match self.operands(mask, Op::Or) {
            Some(&[equals, is_nan]) => (equals, Some(self.operands(is_nan, Op::IsNan)?[0])),
            _ => (mask, None),
        };
        let (Callee::Builtin(Op::Eq, dtype), &[elements, spread]) = self.applied(equals)? else {
            return None;
        };
        let Step::Spread(total, _) = self.given[spread.step()] else { return None };
        let narrowing = Callee::Cast { from: MonoidKind::Least.item(dtype), to: dtype };
        let total = match self.applied(total) {
            Some((callee, &[total])) if callee == narrowing => total,
            _ => total,
        };
        let Step::Reduce(inner, items) = self.given[total.step()] else { return None };
        let extreme = self.extreme(inner, items)?;
        let is_place = combiner == Combiner::new(MonoidKind::Least, Dtype::I32)
            && (extreme.of, extreme.dtype) == (elements, dtype)
            && nan == dtype.is_float().then_some(elements)
            && self.counts_along_lines(pass, indices)
            && self.scalar(pass, otherwise) == Some(self.line as u64);
        is_place.then_some(Extreme { gives_place: true, ..extreme })
    }

    /// Whether a value is each element's index in its line.
    fn counts_along_lines(&self, pass: &Pass<'_>, mut value: Value) -> bool {
        if let Some((Callee::Cast { from: Dtype::U64 | Dtype::I64, to: Dtype::I32 }, &[of])) =
            self.applied(value)
        {
            value = of;
        }
        let Step::View(view, _) = self.given[value.step()] else { return false };
        let axes = [Axis::new(pass.len / self.line, 0), Axis::new(self.line, 1)];
        pass.program.views[usize::from(view)].source == Source::Offsets
            && pass.mappings[usize::from(view)] == Mapping::new(0, axes)
    }
}
