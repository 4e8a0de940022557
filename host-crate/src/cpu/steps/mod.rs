//! A program's steps as the CPU runs them: two cheap ones share a loop, a choice by padding only copies,
//! and a fold takes its elements as they are.

mod tiling;

use kernels::ops::Op;
use kernels::ops::fold::FoldKind;
use kernels::ops::monoid::MonoidKind;
use smallvec::{SmallVec, smallvec};

pub use self::tiling::{Side, TILED_LINE, Tiled};
use super::arithmetic;
use crate::Dtype;
use crate::program::{Callee, Combiner, Pass, Source, Step, Value};

/// Padding in lines shorter than this is quicker to mask than to copy.
const SHORT_LINE: usize = 16;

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

/// What a fold absorbs.
#[derive(Clone, Copy)]
pub struct Folded {
    pub fold: FoldKind,
    /// What it applies to the operands itself, to get its words.
    pub callee: Option<Callee>,
    /// If it takes only one, that is both.
    pub operands: [Value; 2],
    pub dtype: Dtype,
}

/// What is done in place of a step.
enum Replacement {
    Merged(Merged),
    Choice(u16, [Value; 2]),
    Dot([Value; 2]),
    Tiled(Tiled),
    WideSum(SmallVec<[Value; 4]>),
}

#[derive(Clone, Copy)]
pub enum Planned<'s> {
    Given(&'s Step),
    Merged(&'s Merged),
    /// The first value, but the second where this view has padding.
    Choice(u16, &'s [Value; 2]),
    /// Each line's sum of the products of two `f64` values.
    Dot(&'s [Value; 2]),
    Tiled(&'s Tiled),
    /// The sum in `f64` of two `f32` values, or of two such pairs.
    WideSum(&'s [Value]),
}

impl<'s> Planned<'s> {
    pub fn reads(self) -> impl Iterator<Item = Value> + 's {
        let (operands, others) = match self {
            Self::Given(step) => (step.operands(), [None; 2]),
            Self::Merged(merged) => {
                (&merged.operands[..], [merged.patch.map(|patch| patch.1), None])
            }
            Self::Choice(_, operands) | Self::Dot(operands) => (&operands[..], [None; 2]),
            Self::Tiled(tiled) => (&[][..], tiled.sides.map(Side::value)),
            Self::WideSum(terms) => (terms, [None; 2]),
        };
        operands.iter().copied().chain(others.into_iter().flatten())
    }
}

pub struct Steps<'p> {
    given: &'p [Step],
    /// For each step, how many users it has, as far as a byte counts. It has none once it is merged away.
    users: SmallVec<[u8; 16]>,
    /// Each with the number of the step that it replaces, in order.
    replaced: SmallVec<[(usize, Replacement); 1]>,
    /// The steps that are computed once for each run of so many elements.
    thinned: Vec<(usize, usize)>,
    results: &'p [(Value, Dtype)],
    pub folds: SmallVec<[Folded; 2]>,
}

impl<'p> Steps<'p> {
    pub fn new(pass: &'p Pass<'_>) -> Self {
        let (program, given) = (&pass.program, &pass.program.steps[..]);
        let mut steps = Self {
            given,
            users: smallvec![0; given.len()],
            replaced: SmallVec::new(),
            thinned: Vec::new(),
            results: &program.results,
            folds: SmallVec::new(),
        };
        for value in given.iter().flat_map(Step::operands).copied().chain(program.kept()) {
            steps.users[value.step()] = steps.users[value.step()].saturating_add(1);
        }
        steps.folds = program.folds.iter().map(|&(words, fold)| steps.fold(words, fold)).collect();
        for (number, step) in given.iter().enumerate() {
            let replacement = match *step {
                _ if steps.users[number] == 0 => None,
                Step::Apply(Callee::Builtin(op, dtype), ref operands) => match op {
                    Op::Select => steps.choice(pass, operands),
                    Op::Add | Op::Sub | Op::Mul | Op::Div => {
                        steps.arithmetic(pass, (op, dtype), [operands[0], operands[1]])
                    }
                    _ => None,
                },
                Step::Reduce(Combiner { kind: MonoidKind::Sum, .. }, items) => steps.dot(items),
                _ => None,
            };
            steps.replaced.extend(replacement.map(|replacement| (number, replacement)));
        }
        steps
    }

    /// The values that are still needed after the last step.
    pub fn kept(&self) -> impl Iterator<Item = Value> {
        let results = self.results.iter().map(|result| result.0);
        results.chain(self.folds.iter().flat_map(|fold| fold.operands))
    }

    /// Each that is left, with its number.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Planned<'_>)> {
        (0..self.given.len())
            .filter(|&number| self.users[number] > 0)
            .map(|number| (number, self.get(number)))
    }

    fn get(&self, number: usize) -> Planned<'_> {
        let place = self.replaced.binary_search_by_key(&number, |(replaced, _)| *replaced);
        match place.map(|place| &self.replaced[place].1) {
            Ok(Replacement::Merged(merged)) => Planned::Merged(merged),
            Ok(Replacement::Choice(view, sides)) => Planned::Choice(*view, sides),
            Ok(Replacement::Dot(factors)) => Planned::Dot(factors),
            Ok(Replacement::Tiled(tiled)) => Planned::Tiled(tiled),
            Ok(Replacement::WideSum(terms)) => Planned::WideSum(terms),
            Err(_) => Planned::Given(&self.given[number]),
        }
    }

    /// The function and the operands of a value that has one user, and nothing merged into it.
    fn mergeable(&self, value: Value) -> Option<(Callee, &'p [Value])> {
        match (self.get(value.step()), &self.given[value.step()], self.users[value.step()]) {
            (Planned::Given(_), Step::Apply(callee, operands), 1) => Some((*callee, operands)),
            _ => None,
        }
    }

    /// A fold, with the step before it if that only widens its elements or multiplies them.
    fn fold(&mut self, words: Value, fold: FoldKind) -> Folded {
        use FoldKind::{FirstGreatest, FloatSum, Greatest, IntegerSum};
        let is_float = matches!(fold, FloatSum | FoldKind::Moments);
        let dtype = if is_float { Dtype::F64 } else { Dtype::U64 };
        let plain = Folded { fold, callee: None, operands: [words; 2], dtype };
        let Some((callee, operands)) = self.mergeable(words) else { return plain };
        let dtype = match (fold, callee) {
            (FloatSum, Callee::Cast { from: Dtype::F32, to: Dtype::F64 }) => Dtype::F32,
            (FloatSum, Callee::Builtin(Op::Mul, Dtype::F64)) => Dtype::F64,
            (IntegerSum, Callee::Cast { from, to }) if !from.is_float() && !to.is_float() => from,
            (Greatest | FirstGreatest, Callee::Builtin(Op::MinKey | Op::MaxKey, dtype)) => dtype,
            _ => return plain,
        };
        self.users[words.step()] = 0;
        let operands = [operands[0], operands[operands.len() - 1]];
        Folded { fold, callee: Some(callee), operands, dtype }
    }

    fn dot(&mut self, items: Value) -> Option<Replacement> {
        let (Callee::Builtin(Op::Mul, Dtype::F64), &[a, b]) = self.mergeable(items)? else {
            return None;
        };
        self.users[items.step()] = 0;
        Some(Replacement::Dot([a, b]))
    }

    /// Notes that a step no longer reads a value.
    fn release(&mut self, value: Value) {
        if self.users[value.step()] < u8::MAX {
            self.users[value.step()] -= 1;
        }
    }

    fn arithmetic(
        &mut self,
        pass: &Pass<'_>,
        typed: (Op, Dtype),
        [a, b]: [Value; 2],
    ) -> Option<Replacement> {
        let special = match typed {
            (Op::Mul, _) => self.squared([a, b]),
            (Op::Add, Dtype::F64) => self.wide_sum([a, b]),
            _ => None,
        };
        let commutes = matches!(typed.0, Op::Add | Op::Mul);
        special
            .or_else(|| self.pair(typed, a, b))
            .or_else(|| if commutes { self.pair(typed, b, a) } else { None })
            .or_else(|| self.tiled(pass, typed, [a, b]))
    }

    fn wide_sum(&mut self, sides: [Value; 2]) -> Option<Replacement> {
        const WIDEN: Callee = Callee::Cast { from: Dtype::F32, to: Dtype::F64 };
        let terms = |side: Value| match (self.get(side.step()), self.users[side.step()]) {
            (Planned::Given(Step::Apply(callee, term)), 1) if *callee == WIDEN => Some(&term[..]),
            (Planned::WideSum(pair @ [_, _]), 1) => Some(pair),
            _ => None,
        };
        let (a, b) = (terms(sides[0])?, terms(sides[1])?);
        let terms = (a.len() == b.len()).then(|| a.iter().chain(b).copied().collect())?;
        sides.iter().for_each(|side| self.users[side.step()] = 0);
        Some(Replacement::WideSum(terms))
    }

    /// `then` of a value and another, in the loop of the first if it has no other user. A scalar factor
    /// comes first.
    fn pair(
        &mut self,
        (then, dtype): (Op, Dtype),
        first: Value,
        other: Value,
    ) -> Option<Replacement> {
        let (callee, terms) = self.mergeable(first)?;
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
        Some(Replacement::Merged(Merged { callee, then: Some(then), operands, patch: None }))
    }

    /// A choice between some values and what fills their padding. If they are computed for it alone,
    /// that is done in its place.
    fn choice(&mut self, pass: &Pass<'_>, operands: &[Value]) -> Option<Replacement> {
        let &[mask, inside, outside] = operands else { return None };
        let Step::View(view, _) = self.given[mask.step()] else { return None };
        if pass.program.views[usize::from(view)].source != Source::Valid
            || pass.mappings[usize::from(view)].fastest().len < SHORT_LINE
        {
            return None;
        }
        self.release(mask);
        let merged = match (self.get(inside.step()), self.users[inside.step()]) {
            (Planned::Merged(merged), 1) if merged.patch.is_none() => merged.clone(),
            (Planned::Given(step @ Step::Apply(callee, operands)), 1) if step.results().1 == 1 => {
                Merged { callee: *callee, then: None, operands: operands.clone(), patch: None }
            }
            _ => return Some(Replacement::Choice(view, [inside, outside])),
        };
        self.users[inside.step()] = 0;
        Some(Replacement::Merged(Merged { patch: Some((view, outside)), ..merged }))
    }
}
