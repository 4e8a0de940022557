//! A program's steps as the CPU runs them: two cheap ones share a loop, and a choice by padding has none.

use kernels::ops::Op;
use smallvec::{SmallVec, smallvec};

use super::arithmetic;
use crate::Dtype;
use crate::program::{Callee, Program, Source, Step, Value};

/// A step that applies a function, with what has been merged into it.
#[derive(Clone)]
pub struct Merged {
    pub callee: Callee,
    /// What is then applied to its result and the third operand.
    pub then: Option<Op>,
    pub operands: SmallVec<[Value; 4]>,
    /// A view, and what replaces the result where that has padding.
    pub patch: Option<(u16, Value)>,
}

#[derive(Clone, Copy)]
pub enum Planned<'s> {
    Given(&'s Step),
    Merged(&'s Merged),
}

impl<'s> Planned<'s> {
    pub fn reads(self) -> impl Iterator<Item = Value> + 's {
        let (operands, patch) = match self {
            Self::Given(step) => (step.operands(), None),
            Self::Merged(merged) => (&merged.operands[..], merged.patch),
        };
        operands.iter().copied().chain(patch.map(|(_, value)| value))
    }
}

pub struct Steps<'p> {
    given: &'p [Step],
    /// For each step, how many users it has, as far as a byte counts. It has none once it is merged away.
    users: SmallVec<[u8; 16]>,
    /// Each with the number of the step that it replaces, in order.
    merged: SmallVec<[(usize, Merged); 1]>,
}

impl<'p> Steps<'p> {
    pub fn new(program: &'p Program) -> Self {
        let given = &program.steps[..];
        let mut steps = Self { given, users: smallvec![0; given.len()], merged: SmallVec::new() };
        for value in given.iter().flat_map(Step::operands).copied().chain(program.kept()) {
            steps.users[value.step()] = steps.users[value.step()].saturating_add(1);
        }
        for (number, step) in given.iter().enumerate() {
            let &Step::Apply(Callee::Builtin(op, dtype), ref operands) = step else { continue };
            let merged = match op {
                Op::Select => steps.patch(program, operands),
                Op::Sub => steps.pair((op, dtype), operands[0], operands[1]),
                Op::Add | Op::Mul => steps
                    .pair((op, dtype), operands[0], operands[1])
                    .or_else(|| steps.pair((op, dtype), operands[1], operands[0])),
                _ => None,
            };
            steps.merged.extend(merged.map(|merged| (number, merged)));
        }
        steps
    }

    /// Each that is left, with its number.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Planned<'_>)> {
        (0..self.given.len())
            .filter(|&number| self.users[number] > 0)
            .map(|number| (number, self.get(number)))
    }

    fn get(&self, number: usize) -> Planned<'_> {
        let merged = self.merged.binary_search_by_key(&number, |(replaced, _)| *replaced);
        merged.map_or(Planned::Given(&self.given[number]), |place| {
            Planned::Merged(&self.merged[place].1)
        })
    }

    /// `then` of a value and another, in the loop of the first if it has no other user. A scalar factor
    /// comes first.
    fn pair(&mut self, (then, dtype): (Op, Dtype), first: Value, other: Value) -> Option<Merged> {
        let (Planned::Given(&Step::Apply(callee, ref terms)), 1) =
            (self.get(first.step()), self.users[first.step()])
        else {
            return None;
        };
        arithmetic::find(callee, Some(then))
            .filter(|_| matches!(callee, Callee::Builtin(_, own) if own == dtype))?;
        let is_scaled = matches!(
            (callee, &self.given[terms[1].step()]),
            (Callee::Builtin(Op::Mul, _), Step::Scalar(..))
        );
        let operands = SmallVec::from_slice(&[
            terms[usize::from(is_scaled)],
            terms[usize::from(!is_scaled)],
            other,
        ]);
        self.users[first.step()] = 0;
        Some(Merged { callee, then: Some(then), operands, patch: None })
    }

    /// A choice between computed values and what fills their padding.
    fn patch(&mut self, program: &Program, operands: &[Value]) -> Option<Merged> {
        let &[mask, inside, outside] = operands else { return None };
        let (&Step::View(view, _), [1, 1]) =
            (&self.given[mask.step()], [mask, inside].map(|value| self.users[value.step()]))
        else {
            return None;
        };
        let merged = match self.get(inside.step()) {
            _ if program.views[usize::from(view)].source != Source::Valid => return None,
            Planned::Merged(merged) if merged.patch.is_none() => merged.clone(),
            Planned::Given(step @ Step::Apply(callee, operands)) if step.results().1 == 1 => {
                Merged { callee: *callee, then: None, operands: operands.clone(), patch: None }
            }
            _ => return None,
        };
        (self.users[mask.step()], self.users[inside.step()]) = (0, 0);
        Some(Merged { patch: Some((view, outside)), ..merged })
    }
}
