//! Decides what an evaluator does for each block, and which arrays it uses where they lie.

use std::borrow::Cow;
use std::ptr;

use kernels::ops::Op;
use smallvec::SmallVec;

use super::join::{self, JoinFn};
use super::lines::{self, LinesFn};
use super::panel::Panel;
use super::tiled::{self, Sides, TiledFn};
use super::{BLOCK, Cursor, Distant, Evaluator, bytes};
use crate::cpu::arithmetic::MixedFn;
use crate::cpu::steps::{Clamp, Dot, Extreme, Factor, Join, Planned, Steps};
use crate::cpu::vectors::is_intel;
use crate::cpu::{Aligned, arithmetic, loops};
use crate::memory::{Array, host};
use crate::program::{Axis, BlockFn, Callee, Mapping, Source, Step, Value, Width};

/// Inputs this large are [`Distant`].
const DISTANT_BYTES: usize = 4 << 20;

/// A batch whose arrays are shorter than this on average is copied into whole blocks.
const SHORT_PIECE: usize = 48;

/// The most elements in a block of which no buffer holds each element. More would gain nothing.
const LONG_BLOCK: usize = 1 << 15;

/// What is known of an evaluator's user.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// It needs blocks that are no longer than it has said.
    Blocks,
    /// Likewise, and it has just written the inputs.
    Cached,
    /// It takes blocks of any length.
    Any,
    /// Likewise, and it only sums the results.
    Sums,
}

/// What a step does for each block. One that has an element only for `every` so many says how many.
pub(super) enum Action<'p> {
    /// Copies an input that is in short pieces, or that an output is about to overwrite.
    Copy(Value, &'p Array<'p>),
    Count(Value),
    /// Points at a view's elements where they lie side by side, and otherwise gathers them.
    View {
        value: Value,
        source: Source,
        mapping: Cow<'p, Mapping>,
        every: usize,
        buffer: *mut u8,
    },
    Apply {
        run: BlockFn,
        width: Width,
        operands: [Value; 4],
        step: u16,
        every: usize,
    },
    /// Arithmetic with scalars among its operands.
    Mix {
        run: MixedFn,
        width: Width,
        operands: [Value; 4],
        are_scalars: [bool; 4],
        to: Value,
        every: usize,
    },
    Tiled {
        run: TiledFn,
        sides: Sides,
        to: Value,
    },
    Join {
        run: JoinFn,
        join: Box<Join>,
        to: Value,
    },
    /// Takes the first value, of elements of this size, but the second where a view has padding.
    Choose {
        view: u16,
        from: [Value; 2],
        to: Value,
        size: usize,
        /// Its own room, if it may point at either value instead where that lies in an array.
        buffer: Option<*mut u8>,
    },
    /// Reduces each line, or spreads a value along it.
    AlongLines {
        run: LinesFn,
        from: [Value; 2],
        /// What takes the place of the second operand.
        rows: Option<Aligned<f64>>,
        to: Value,
    },
}

/// The mapping of one element of `every` so many, which are the same.
fn thinned(mapping: &Mapping, every: usize) -> Cow<'_, Mapping> {
    match mapping.axes() {
        [slower @ .., line] if every > 1 => {
            let axes = slower.iter().cloned().chain([Axis::new(line.len / every, 0)]);
            Cow::Owned(Mapping::new(mapping.offset, axes))
        }
        _ => Cow::Borrowed(mapping),
    }
}

impl<'p> Evaluator<'p> {
    pub(super) fn plan(&mut self, usage: Use) {
        let pass = self.pass;
        let per_line = if self.line > 1 { pass.program.per_line() } else { Vec::new() };
        let is_per_line = |value: Value| per_line.get(value.step()) == Some(&true);
        if usage != Use::Cached {
            self.choose_distant_inputs();
        }
        let direct = self.choose_direct_outputs(is_per_line);

        let steps = Steps::new(pass, self.line, usage == Use::Sums);
        let mut widest = 1;
        let (mut buffered, mut keeps_scalars) = (SmallVec::<[Value; 16]>::new(), false);
        for (number, planned) in steps.iter() {
            let (value, (dtype, results)) =
                (Value::new(number, 0), pass.program.steps[number].results());
            let every =
                steps.run_of(number).unwrap_or(if is_per_line(value) { self.line } else { 1 });
            if every == 1
                || is_per_line(value)
                || matches!(planned, Planned::Given(Step::Scalar(..)))
            {
                widest = widest.max(dtype.size());
            }
            let mut apply = |this: &Self, callee, then, given: &[Value]| {
                let action;
                (action, keeps_scalars) = this.apply(callee, then, given, value, every);
                action
            };
            let along_lines = |run, from| Action::AlongLines { run, from, rows: None, to: value };
            let action = match planned {
                Planned::Given(&Step::Input(input, _)) => {
                    let array = &pass.inputs[usize::from(input)];
                    if pass.updated.contains(&input.into())
                        && !self.reads_in_place(&steps, value, array, direct.len())
                    {
                        self.actions.insert(0, Action::Copy(value, array));
                        None
                    } else if self.has_long_runs(array) {
                        self.cursors.push(Cursor { value, array, piece: 0 });
                        continue;
                    } else {
                        Some(Action::Copy(value, array))
                    }
                }
                Planned::Given(Step::Scalar(..)) => None,
                Planned::Given(Step::Index) => Some(Action::Count(value)),
                Planned::Given(&Step::View(number, _)) => {
                    let number = usize::from(number);
                    if let Some(panel) = self.panel(value, number).filter(|_| every == 1) {
                        self.panels.push(panel);
                        continue;
                    }
                    let (source, mapping) =
                        (pass.program.views[number].source, thinned(&pass.mappings[number], every));
                    Some(Action::View { value, source, mapping, every, buffer: ptr::null_mut() })
                }
                Planned::Tiled(tiled) => {
                    let sides = Sides::new(pass, tiled.sides, tiled.line);
                    Some(Action::Tiled { run: tiled::find(tiled), sides, to: value })
                }
                Planned::Join(join) => {
                    let (run, join) = (join::find(dtype.size()), Box::new(join.clone()));
                    Some(Action::Join { run, join, to: value })
                }
                Planned::Clamp(&Clamp { of, dtype, bounds }) => {
                    keeps_scalars = true;
                    let [low, high] = bounds.map(|bound| bound.unwrap_or(of));
                    Some(Action::Apply {
                        run: arithmetic::find_clamp(dtype, bounds.map(|bound| bound.is_some())),
                        width: Width::Widest,
                        operands: [of, low, high, of],
                        step: number as u16,
                        every,
                    })
                }
                Planned::Compared(&(run, operands)) => {
                    let (width, step) = (Width::Widest, number as u16);
                    Some(Action::Apply { run, width, operands, step, every })
                }
                Planned::WideSum(terms) => Some(Action::Apply {
                    run: if terms.len() == 2 {
                        arithmetic::wide_sum::<2>
                    } else {
                        arithmetic::wide_sum::<4>
                    },
                    width: Width::Widest,
                    operands: std::array::from_fn(|term| terms[term % terms.len()]),
                    step: number as u16,
                    every,
                }),
                Planned::Given(&Step::Reduce(combiner, from)) => {
                    Some(along_lines(lines::reduce(combiner, self.line), [from; 2]))
                }
                Planned::Given(&Step::Spread(from, _)) => {
                    Some(along_lines(lines::spread(dtype), [from; 2]))
                }
                Planned::Extreme(&Extreme { of, dtype, is_greatest, gives_place }) => {
                    Some(along_lines(lines::find_extreme(dtype, is_greatest, gives_place), [of; 2]))
                }
                Planned::Dot(&Dot { left, dtype, right }) => {
                    let (right, rows) = match right {
                        Factor::Value(right) => (right, None),
                        Factor::Row(view) => (left, Some(lines::rows(pass, view, self.line))),
                    };
                    let (run, from) =
                        (lines::find_dot(dtype, rows.is_some(), self.line), [left, right]);
                    Some(Action::AlongLines { run, from, rows, to: value })
                }
                Planned::Choice(view, &from) => {
                    let may_point = pass.updated.is_empty() && !direct.contains(&value);
                    let buffer = may_point.then(ptr::null_mut);
                    Some(Action::Choose { view, from, to: value, size: dtype.size(), buffer })
                }
                Planned::Given(Step::Apply(callee, operands)) => {
                    Some(apply(self, *callee, None, operands))
                }
                Planned::Merged(merged) => {
                    let action = apply(self, merged.callee, merged.then, &merged.operands);
                    self.actions.push(action);
                    merged.patch.map(|(view, outside)| Action::Choose {
                        view,
                        from: [value, outside],
                        to: value,
                        size: dtype.size(),
                        buffer: None,
                    })
                }
            };
            if let Some(action) = action {
                self.actions.push(action);
            }
            for result in (0..results)
                .map(|result| Value::new(number, result))
                .filter(|result| !direct.contains(result))
            {
                buffered.push(result);
            }
        }

        let may_grow = matches!(usage, Use::Any | Use::Sums);
        self.assign_buffers(&steps, &buffered, widest, may_grow && self.line == 1);
        let loops = self.actions.len() + self.copies.len();
        self.share = self.longest.div_ceil(loops.max(1));
        // One loop from cached inputs to an output, which reads no buffer, needs no short blocks.
        let is_unbuffered = loops == 1
            && buffered.iter().all(|&value| keeps_scalars && steps.is_scalar(value))
            && !direct.is_empty()
            && steps.kept().all(|value| direct.contains(&value));
        if is_unbuffered && self.distant.is_empty() {
            self.longest = usize::MAX;
        } else if may_grow && let longest @ 1.. = self.longest_if_sparse(&steps, is_per_line) {
            // One loop leaves no gaps to fetch in. Fetching before it costs a Xeon up to a third more time.
            self.distant.clear();
            self.longest = self.longest.max(longest);
        }
        self.weighted = steps.weighted.map(|weighted| {
            (tiled::find_weighted(&weighted), Sides::new(pass, weighted.sides, weighted.line))
        });
        self.folds = steps.folds;
    }

    /// How long a block may be if one loop reduces elements where they lie, and the buffers hold only one
    /// element for each of many. Otherwise 0.
    fn longest_if_sparse(&self, steps: &Steps<'_>, is_per_line: impl Fn(Value) -> bool) -> usize {
        let mut loops = steps.folds.len() + usize::from(steps.weighted.is_some());
        loops += steps.results().filter(|&value| !is_per_line(value)).count();
        let (mut longest, mut reads_scalar) =
            (LONG_BLOCK, steps.kept().any(|value| steps.is_scalar(value)));
        for action in &self.actions {
            let every = match *action {
                Action::View { every, .. }
                | Action::Apply { every, .. }
                | Action::Mix { every, .. } => every,
                Action::AlongLines { from, to, .. } if is_per_line(to) => {
                    loops += 1;
                    reads_scalar |= from.iter().any(|&value| steps.is_scalar(value));
                    self.line
                }
                _ => 1,
            };
            longest = longest.min(every.saturating_mul(BLOCK / 2));
        }
        let unit = if self.line == 1 { BLOCK } else { lines::together(self.line) * self.line };
        if loops == 1 && !reads_scalar { longest / unit * unit } else { 0 }
    }

    /// A panel for a view that needs one, if blocks can end where it does.
    fn panel(&self, value: Value, view: usize) -> Option<Panel<'p>> {
        let (pass, mapping) = (self.pass, &self.pass.mappings[view]);
        let Source::Array(array, _) = pass.program.views[view].source else { return None };
        let fits = mapping.fastest().len.is_multiple_of(self.line) && pass.updated.is_empty();
        Panel::new(value, &pass.viewed[usize::from(array)], mapping).filter(|_| fits)
    }

    /// The action of a step that applies a function, and whether it reads only the start of its scalars.
    fn apply(
        &self,
        callee: Callee,
        then: Option<Op>,
        given: &[Value],
        result: Value,
        every: usize,
    ) -> (Action<'p>, bool) {
        let is_scalar =
            |value: &Value| matches!(self.pass.program.steps[value.step()], Step::Scalar(..));
        let scaled = arithmetic::find_scaled(callee, then)
            .filter(|_| is_scalar(&given[0]) && !given[1..].iter().any(is_scalar));
        let light = scaled.or_else(|| arithmetic::find(callee, then));
        let mut operands = [given[0]; 4];
        operands[..given.len()].copy_from_slice(given);
        let is_narrow = light.is_some() && self.pass.len > BLOCK && self.straddles(given);
        let width = if is_narrow { Width::Half } else { Width::Widest };
        let are_scalars = operands.each_ref().map(is_scalar);
        if let (Some(run), None, true) =
            (arithmetic::find_mixed(callee, then), scaled, are_scalars.contains(&true))
        {
            return (Action::Mix { run, width, operands, are_scalars, to: result, every }, true);
        }
        let run = light.unwrap_or_else(|| loops::quickest(callee));
        (
            Action::Apply { run, width, operands, step: result.step() as u16, every },
            scaled.is_some(),
        )
    }

    fn choose_distant_inputs(&mut self) {
        let pass = self.pass;
        if bytes(&pass.inputs) + bytes(&pass.viewed) < DISTANT_BYTES || !is_intel() {
            return;
        }
        let inputs =
            pass.inputs.iter().filter(|input| self.has_long_runs(input)).map(|input| (input, 0));
        // Of an array's shifted views, the one that is furthest on fetches for the others.
        let viewed = (0..).zip(&pass.viewed).filter_map(|(number, array)| {
            let shifts = pass.program.views.iter().zip(&pass.mappings).filter(|(view, mapping)| {
                view.source == Source::Array(number, array.dtype)
                    && view.axes == 1
                    && mapping.fastest().stride == 1
            });
            Some((array, shifts.map(|(_, mapping)| mapping.offset).max()?))
        });
        let distant = |(array, offset)| Distant { array, offset, piece: 0, next: ptr::null() };
        self.distant =
            inputs.chain(viewed).filter(|(array, _)| array.len > 0).map(distant).collect();
    }

    /// The values that their step writes straight into an output. Theirs are the first cursors.
    fn choose_direct_outputs(
        &mut self,
        is_per_line: impl Fn(Value) -> bool,
    ) -> SmallVec<[Value; 2]> {
        let mut direct = SmallVec::new();
        for (array, &(value, _)) in self.outputs.iter().zip(&self.pass.program.results) {
            let computed = matches!(self.pass.program.steps[value.step()], Step::Apply(..))
                && !is_per_line(value);
            if computed && self.has_long_runs(array) && !self.streaming && !direct.contains(&value)
            {
                direct.push(value);
                self.cursors.push(Cursor { value, array, piece: 0 });
            } else {
                self.copies.push((value, array, is_per_line(value)));
            }
        }
        direct
    }

    /// Whether a host array is worth computing on where it lies, in blocks that end where its runs do.
    fn has_long_runs(&self, array: &Array<'_>) -> bool {
        array
            .batch_lens()
            .is_none_or(|lens| self.line == 1 && lens.len() * SHORT_PIECE <= array.len)
    }

    /// Whether an input that is also an output can be read where it lies: nothing reads it once the
    /// step that overwrites it has begun, or only a loop of that step which allows for it.
    fn reads_in_place(
        &self,
        steps: &Steps<'_>,
        old: Value,
        array: &Array<'_>,
        direct: usize,
    ) -> bool {
        if !self.has_long_runs(array) || steps.kept().any(|value| value == old) {
            return false;
        }
        let is_it = |cursor: &&Cursor<'_>| cursor.array.identity() == array.identity();
        let Some(new) = self.cursors[..direct].iter().find(is_it).map(|cursor| cursor.value.step())
        else {
            return true;
        };
        let mut readers = steps.iter().filter(|(_, step)| step.reads().any(|value| value == old));
        readers.all(|(number, step)| match step {
            _ if number != new => number < new,
            Planned::Merged(merged) => merged.patch.is_none(),
            Planned::Choice(..) | Planned::Clamp(_) => true,
            Planned::Given(step) => {
                matches!(step, Step::Apply(callee, _) if arithmetic::find(*callee, None).is_some())
            }
            _ => false,
        })
    }

    /// Whether some operand is a cached input that is aligned unlike the output. A wide load that straddles
    /// two cache lines is slow to miss, so a step that does little but load is quicker with narrower ones.
    fn straddles(&self, operands: &[Value]) -> bool {
        let straddles = |operand: &Value| {
            let Step::Input(input, dtype) = self.pass.program.steps[operand.step()] else {
                return false;
            };
            let first = self.pass.inputs[usize::from(input)].host_address();
            first.is_some_and(|first| {
                !first.addr().wrapping_sub(self.lead() * dtype.size()).is_multiple_of(host::LINE)
            })
        };
        self.distant.is_empty() && operands.iter().any(straddles)
    }
}
