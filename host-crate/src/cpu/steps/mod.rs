//! A program's steps as the CPU runs them: two cheap ones share a loop, a choice by padding only copies,
//! a fold takes its elements as they are, and some longer patterns have loops of their own.

mod joining;
mod lines;
mod tiling;

use std::slice;

use kernels::ops::Op;
use kernels::ops::fold::FoldKind;
use smallvec::{SmallVec, smallvec};

pub use self::joining::{Join, Origin, Part};
pub use self::lines::{Dot, Extreme, Factor};
pub use self::tiling::{Side, TILED_LINE, Tiled, Weighted};
use super::{arithmetic, choosing};
use crate::Dtype;
use crate::program::{BlockFn, Callee, Mapping, Pass, Source, Step, Value};

/// Padding in lines shorter than this is quicker to mask than to copy.
const SHORT_LINE: usize = 16;

const WIDEN: Callee = Callee::Cast { from: Dtype::F32, to: Dtype::F64 };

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
    /// Whether it takes -0 as +0.
    pub has_one_zero: bool,
}

/// Floats that are held above a scalar, then below another, or either.
#[derive(Clone, Copy)]
pub struct Clamp {
    pub of: Value,
    pub dtype: Dtype,
    pub bounds: [Option<Value>; 2],
}

/// What is done in place of a step.
enum Replacement {
    Merged(Merged),
    Choice(u16, [Value; 2]),
    Join(Box<Join>),
    Clamp(Clamp),
    Compared((BlockFn, [Value; 4])),
    Dot(Dot),
    Extreme(Extreme),
    Tiled(Tiled),
    WideSum(SmallVec<[Value; 4]>),
}

#[derive(Clone, Copy)]
pub enum Planned<'s> {
    Given(&'s Step),
    Merged(&'s Merged),
    /// The first value, but the second where this view has padding.
    Choice(u16, &'s [Value; 2]),
    Join(&'s Join),
    Clamp(&'s Clamp),
    /// A choice that makes its own comparison: its loop, and that one's operands.
    Compared(&'s (BlockFn, [Value; 4])),
    Dot(&'s Dot),
    Extreme(&'s Extreme),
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
            Self::Choice(_, operands) => (&operands[..], [None; 2]),
            Self::Compared((_, operands)) => (&operands[..], [None; 2]),
            Self::Join(join) => (&join.values[..], [None; 2]),
            Self::Clamp(clamp) => (slice::from_ref(&clamp.of), clamp.bounds),
            Self::Dot(&Dot { left, right: Factor::Value(right), .. }) => {
                (&[][..], [Some(left), Some(right)])
            }
            Self::Dot(Dot { left: of, .. }) | Self::Extreme(Extreme { of, .. }) => {
                (slice::from_ref(of), [None; 2])
            }
            Self::Tiled(tiled) => (&[][..], tiled.sides.map(Side::value)),
            Self::WideSum(terms) => (terms, [None; 2]),
        };
        operands.iter().copied().chain(others.into_iter().flatten())
    }
}

pub struct Steps<'p> {
    given: &'p [Step],
    /// Elements in a line, if the program reduces lines.
    line: usize,
    /// For each step, how many users it has, as far as a byte counts. It has none once it is merged away.
    users: SmallVec<[u8; 16]>,
    /// Each with the number of the step that it replaces, in order.
    replaced: SmallVec<[(usize, Replacement); 1]>,
    /// The steps that are computed once for each run of so many elements.
    thinned: Vec<(usize, usize)>,
    results: &'p [(Value, Dtype)],
    pub folds: SmallVec<[Folded; 2]>,
    /// What takes the place of the only result.
    pub weighted: Option<Weighted>,
}

impl<'p> Steps<'p> {
    /// If the only result `is_summed` and wanted for nothing else, it may be left [`Weighted`].
    pub fn new(pass: &'p Pass<'_>, line: usize, is_summed: bool) -> Self {
        let (program, given) = (&pass.program, &pass.program.steps[..]);
        let mut steps = Self {
            given,
            line,
            users: smallvec![0; given.len()],
            replaced: SmallVec::new(),
            thinned: Vec::new(),
            results: &program.results,
            folds: SmallVec::new(),
            weighted: None,
        };
        for value in given.iter().flat_map(Step::operands).copied().chain(program.kept()) {
            steps.users[value.step()] = steps.users[value.step()].saturating_add(1);
        }
        steps.folds = program.folds.iter().map(|&fold| steps.fold(pass, fold)).collect();
        // Large patterns are sought from their last steps back, before smaller ones take their parts.
        for (number, step) in given.iter().enumerate().rev() {
            let replacement = match *step {
                _ if steps.users[number] == 0 => None,
                Step::Reduce(combiner, items) => steps.reduction(pass, combiner, items),
                Step::Apply(Callee::Builtin(Op::Select, _), _) => {
                    steps.join(pass, Value::new(number, 0)).map(Box::new).map(Replacement::Join)
                }
                Step::Apply(Callee::Builtin(op @ (Op::Min | Op::Max), dtype), ref operands) => {
                    steps.clamp(op, dtype, operands).map(Replacement::Clamp)
                }
                _ => None,
            };
            if let Some(replacement) = replacement {
                steps.replace(number, replacement);
                let reads: SmallVec<[Value; 4]> = steps.get(number).reads().collect();
                steps.exchange(step.operands(), &reads);
            }
        }
        if is_summed {
            steps.weigh(pass);
        }
        for (number, step) in given.iter().enumerate() {
            let replacement = match *step {
                _ if steps.users[number] == 0 => None,
                _ if !matches!(steps.get(number), Planned::Given(_)) => None,
                _ if steps.run_of(number).is_some() => None,
                Step::Apply(Callee::Builtin(op, dtype), ref operands) => match op {
                    Op::Select => steps.choice(pass, operands).or_else(|| steps.compared(step)),
                    Op::Add | Op::Sub | Op::Mul | Op::Div => {
                        steps.arithmetic(pass, (op, dtype), [operands[0], operands[1]])
                    }
                    _ => None,
                },
                _ => None,
            };
            if let Some(replacement) = replacement {
                steps.replace(number, replacement);
            }
        }
        steps
    }

    /// The results that are computed.
    pub fn results(&self) -> impl Iterator<Item = Value> {
        self.results.iter().map(|result| result.0)
    }

    /// The values that are still needed after the last step.
    pub fn kept(&self) -> impl Iterator<Item = Value> {
        let sides = self.weighted.iter().flat_map(|weighted| weighted.sides);
        let folded = self.folds.iter().flat_map(|fold| fold.operands);
        self.results().chain(folded).chain(sides.filter_map(Side::value))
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
            Ok(Replacement::Join(join)) => Planned::Join(join),
            Ok(Replacement::Clamp(clamp)) => Planned::Clamp(clamp),
            Ok(Replacement::Compared(choice)) => Planned::Compared(choice),
            Ok(Replacement::Dot(dot)) => Planned::Dot(dot),
            Ok(Replacement::Extreme(extreme)) => Planned::Extreme(extreme),
            Ok(Replacement::Tiled(tiled)) => Planned::Tiled(tiled),
            Ok(Replacement::WideSum(terms)) => Planned::WideSum(terms),
            Err(_) => Planned::Given(&self.given[number]),
        }
    }

    fn replace(&mut self, number: usize, replacement: Replacement) {
        let place = self.replaced.partition_point(|(replaced, _)| *replaced < number);
        self.replaced.insert(place, (number, replacement));
    }

    /// Notes that a step reads other values than it did. What is left with no user is dropped.
    fn exchange(&mut self, old: &[Value], new: &[Value]) {
        for value in new {
            self.users[value.step()] = self.users[value.step()].saturating_add(1);
        }
        let mut unread = SmallVec::<[Value; 8]>::from_slice(old);
        while let Some(value) = unread.pop() {
            self.release(value);
            if self.users[value.step()] == 0 {
                unread.extend(self.get(value.step()).reads());
            }
        }
    }

    /// The function that gives a value, and its operands.
    fn applied(&self, value: Value) -> Option<(Callee, &'p [Value])> {
        let Step::Apply(callee, operands) = &self.given[value.step()] else { return None };
        Some((*callee, operands))
    }

    /// The operands of a value, if `op` gives it.
    fn operands(&self, value: Value, op: Op) -> Option<&'p [Value]> {
        let (callee, operands) = self.applied(value)?;
        matches!(callee, Callee::Builtin(own, _) if own == op).then_some(operands)
    }

    pub fn is_scalar(&self, value: Value) -> bool {
        matches!(self.given[value.step()], Step::Scalar(..))
    }

    /// The bits of a value that is a scalar.
    fn scalar(&self, pass: &Pass<'_>, value: Value) -> Option<u64> {
        let Step::Scalar(number, _) = self.given[value.step()] else { return None };
        Some(pass.scalars[usize::from(number)])
    }

    /// The number of the viewed array that a value shows, and how it does.
    fn shown<'m>(&self, pass: &'m Pass<'_>, value: Value) -> Option<(u16, &'m Mapping)> {
        let Step::View(view, _) = self.given[value.step()] else { return None };
        let Source::Array(array, _) = pass.program.views[usize::from(view)].source else {
            return None;
        };
        Some((array, &pass.mappings[usize::from(view)]))
    }

    /// An `f64` value, or the `f32` one that it was cast from.
    fn unwidened(&self, value: Value) -> (Value, Dtype) {
        match self.applied(value) {
            Some((WIDEN, &[narrow])) => (narrow, Dtype::F32),
            _ => (value, Dtype::F64),
        }
    }

    /// The same for two factors, which keep one type.
    fn factors(&self, factors: [Value; 2]) -> ([Value; 2], Dtype) {
        match factors.map(|factor| self.unwidened(factor)) {
            [(a, Dtype::F32), (b, Dtype::F32)] => ([a, b], Dtype::F32),
            _ => (factors, Dtype::F64),
        }
    }

    /// The function and the operands of a value that has one user, and nothing merged into it.
    fn mergeable(&self, value: Value) -> Option<(Callee, &'p [Value])> {
        match (self.get(value.step()), &self.given[value.step()], self.users[value.step()]) {
            (Planned::Given(_), Step::Apply(callee, operands), 1) => Some((*callee, operands)),
            _ => None,
        }
    }

    /// A fold, with the steps before it that only widen its elements, multiply them or add zero.
    fn fold(&mut self, pass: &Pass<'_>, (words, fold): (Value, FoldKind)) -> Folded {
        use FoldKind::{FirstGreatest, FloatSum, Greatest, IntegerSum};
        let is_float = matches!(fold, FloatSum | FoldKind::Moments);
        let dtype = if is_float { Dtype::F64 } else { Dtype::U64 };
        let plain = Folded { fold, callee: None, operands: [words; 2], dtype, has_one_zero: false };
        let Some((callee, given)) = self.mergeable(words) else { return plain };
        let mut has_one_zero = false;
        let (operands, dtype) = match (fold, callee) {
            (FloatSum, WIDEN) => ([given[0]; 2], Dtype::F32),
            (FloatSum, Callee::Builtin(Op::Mul, Dtype::F64)) => self.factors([given[0], given[1]]),
            (IntegerSum, Callee::Cast { from, to }) if !from.is_float() && !to.is_float() => {
                ([given[0]; 2], from)
            }
            (Greatest | FirstGreatest, Callee::Builtin(Op::MinKey | Op::MaxKey, dtype)) => {
                let sum = self
                    .applied(given[0])
                    .filter(|(own, _)| *own == Callee::Builtin(Op::Add, dtype));
                let plus_zero = sum
                    .map(|(_, terms)| terms)
                    .filter(|terms| self.scalar(pass, terms[1]) == Some(0));
                has_one_zero = plus_zero.is_some();
                ([plus_zero.unwrap_or(given)[0]; 2], dtype)
            }
            _ => return plain,
        };
        self.exchange(&[words], &operands);
        Folded { fold, callee: Some(callee), operands, dtype, has_one_zero }
    }

    fn clamp(&self, op: Op, dtype: Dtype, operands: &[Value]) -> Option<Clamp> {
        let bounded = |operands: &[Value]| match [0, 1].map(|at| self.is_scalar(operands[at])) {
            [false, true] => Some((operands[0], operands[1])),
            [true, false] => Some((operands[1], operands[0])),
            _ => None,
        };
        let (of, bound) = bounded(operands).filter(|_| dtype.is_float())?;
        let raised =
            self.mergeable(of).filter(|(callee, _)| *callee == Callee::Builtin(Op::Max, dtype));
        Some(match (op, raised.and_then(|(_, operands)| bounded(operands))) {
            (Op::Max, _) => Clamp { of, dtype, bounds: [Some(bound), None] },
            (_, Some((of, low))) => Clamp { of, dtype, bounds: [Some(low), Some(bound)] },
            (_, None) => Clamp { of, dtype, bounds: [None, Some(bound)] },
        })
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

    /// A choice whose mask is a comparison that has no other user.
    fn compared(&mut self, step: &Step) -> Option<Replacement> {
        self.mergeable(step.operands()[0])?;
        let choice = choosing::find(self.given, step)?;
        self.exchange(step.operands(), &choice.1);
        Some(Replacement::Compared(choice))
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

/// Whether an array of `room` elements has all that a mapping shows, padding included.
pub fn lies_within(mapping: &Mapping, room: usize) -> bool {
    let moves = mapping.axes().iter().map(|axis| (axis.len as i128 - 1) * axis.stride as i128);
    let first = mapping.offset as i128;
    let (least, greatest) =
        moves.fold((first, first), |(low, high), by| (low + by.min(0), high + by.max(0)));
    least >= 0 && greatest < room as i128
}
