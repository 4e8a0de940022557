//! Finds the choices by padding that together take each element from just one part, as those of a
//! concatenation, a stack or a roll do.

use std::ops::Range;

use kernels::ops::Op;
use smallvec::SmallVec;

use super::{SHORT_LINE, Steps};
use crate::cpu::BLOCK;
use crate::program::{Axis, Mapping, Pass, Source, Step, Value};

/// Longer chains of choices are not followed.
const MOST_PARTS: usize = 16;

/// Lines of `period` elements, of which each column comes from one part.
#[derive(Clone)]
pub struct Join {
    pub period: usize,
    pub parts: Vec<Part>,
    /// The parts that are values.
    pub values: SmallVec<[Value; 4]>,
}

#[derive(Clone)]
pub struct Part {
    pub columns: Range<usize>,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub enum Origin {
    Value(Value),
    /// A viewed array that has all of the part: the first element's offset, and the distances to the next
    /// line and to the next column.
    Array {
        number: u16,
        first: isize,
        step: isize,
        stride: isize,
    },
}

impl Steps<'_> {
    pub(super) fn join(&self, pass: &Pass<'_>, joined: Value) -> Option<Join> {
        let (mut choices, mut rest, mut period, mut covered) =
            (SmallVec::<[(Range<usize>, Value); 4]>::new(), joined, None, 0);
        while period != Some(covered) {
            let &[mask, inside, outside] = self.operands(rest, Op::Select)? else { return None };
            let line = self.padded_line(pass, mask).filter(|_| choices.len() < MOST_PARTS)?;
            let overlaps = |(other, _): &(Range<_>, _)| {
                other.start < line.valid.end && line.valid.start < other.end
            };
            if *period.get_or_insert(line.len) != line.len || choices.iter().any(overlaps) {
                return None;
            }
            choices.push((line.valid.clone(), inside));
            (rest, covered) = (outside, covered + line.valid.len());
        }

        let mut join = Join { period: covered, parts: Vec::new(), values: SmallVec::new() };
        for (columns, value) in choices {
            let origin = self.in_array(pass, value, &columns, join.period).unwrap_or_else(|| {
                join.values.push(value);
                Origin::Value(value)
            });
            join.parts.push(Part { columns, origin });
        }
        // A join always copies. A choice can be computed in place, or point at a long part where it lies.
        let is_computed = |value: &Value| self.applied(*value).is_some();
        let is_copied = join.period <= BLOCK || self.kept().any(|value| value == joined);
        let is_better =
            join.period < SHORT_LINE || is_copied && !join.values.iter().any(is_computed);
        (is_better && pass.updated.is_empty()).then_some(join)
    }

    /// The lines of a mask that is the same in each of them.
    fn padded_line<'m>(&self, pass: &'m Pass<'_>, mask: Value) -> Option<&'m Axis> {
        let Step::View(view, _) = self.given[mask.step()] else { return None };
        let (line, slower) = pass.mappings[usize::from(view)].axes().split_last()?;
        let is_mask = pass.program.views[usize::from(view)].source == Source::Valid;
        (is_mask && !line.valid.is_empty() && !slower.iter().any(Axis::is_padded)).then_some(line)
    }

    fn in_array(
        &self,
        pass: &Pass<'_>,
        value: Value,
        columns: &Range<usize>,
        period: usize,
    ) -> Option<Origin> {
        let (number, view) = self.shown(pass, value)?;
        let axes = [Axis::new(view.len() / period, period as isize), Axis::new(columns.len(), 1)];
        let part = Mapping::new(columns.start as isize, axes).then(view)?;
        let (step, stride) = match part.axes() {
            [all] => (all.stride.wrapping_mul(columns.len() as isize), all.stride),
            [lines, line] if line.len == columns.len() => (lines.stride, line.stride),
            _ => return None,
        };
        super::lies_within(&part, pass.viewed[usize::from(number)].len).then_some(Origin::Array {
            number,
            first: part.offset,
            step,
            stride,
        })
    }
}
