//! Decides what an evaluator does for each block, and which arrays it uses where they lie.

use std::borrow::Cow;
use std::ptr;

use kernels::ops::Op;
use smallvec::SmallVec;

use super::lines::{self, LinesFn};
use super::tiled::{self, TiledFn};
use super::{BLOCK, Cursor, Distant, Evaluator, bytes};
use crate::cpu::arithmetic::MixedFn;
use crate::cpu::steps::{Planned, Side, Steps};
use crate::cpu::vectors::is_intel;
use crate::cpu::{arithmetic, loops, shortcuts};
use crate::memory::{Array, host};
use crate::program::{Axis, BlockFn, Callee, Mapping, Source, Step, Value, Width};

/// Inputs this large are [`Distant`].
const DISTANT_BYTES: usize = 4 << 20;

/// A batch whose arrays are shorter than this on average is copied into whole blocks.
const SHORT_PIECE: usize = 48;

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
        sides: [Side; 2],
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
    /// If it `may_grow`, blocks of few or narrow values get more elements.
    pub(super) fn plan(&mut self, inputs_are_cached: bool, may_grow: bool) {
        let pass = self.pass;
        let per_line = if self.line > 1 { pass.program.per_line() } else { Vec::new() };
        let is_per_line = |value: Value| per_line.get(value.step()) == Some(&true);
        if !inputs_are_cached {
            self.choose_distant_inputs();
        }
        let direct = self.choose_direct_outputs(is_per_line);

        let steps = Steps::new(pass);
        let mut widest = 1;
        let (mut buffered, mut in_registers) = (SmallVec::<[Value; 16]>::new(), 0);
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
                let (action, is_scaled) = this.apply(callee, then, given, value, every);
                in_registers += usize::from(is_scaled);
                action
            };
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
                    let (source, mapping) =
                        (pass.program.views[number].source, thinned(&pass.mappings[number], every));
                    Some(Action::View { value, source, mapping, every, buffer: ptr::null_mut() })
                }
                Planned::Tiled(tiled) => {
                    Some(Action::Tiled { run: tiled::find(tiled), sides: tiled.sides, to: value })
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
                    let run = lines::reduce(combiner, self.line);
                    Some(Action::AlongLines { run, from: [from; 2], to: value })
                }
                Planned::Given(&Step::Spread(from, _)) => Some(Action::AlongLines {
                    run: lines::spread(dtype),
                    from: [from; 2],
                    to: value,
                }),
                Planned::Dot(&from) => {
                    Some(Action::AlongLines { run: lines::dot, from, to: value })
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

        self.assign_buffers(&steps, &buffered, widest, may_grow);
        let loops = self.actions.len() + self.copies.len();
        self.share = self.longest.div_ceil(loops.max(1));
        // One loop from cached inputs to an output, which reads no buffer, needs no short blocks.
        let is_unbuffered = loops == 1 && buffered.len() == in_registers && !direct.is_empty();
        if is_unbuffered
            && !matches!(self.actions[0], Action::Tiled { .. })
            && self.distant.is_empty()
            && steps.kept().all(|value| direct.contains(&value))
        {
            self.longest = usize::MAX;
        }
        self.folds = steps.folds;
    }

    /// The action of a step that applies a function, and whether it keeps a scalar in a register.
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
            return (Action::Mix { run, width, operands, are_scalars, to: result, every }, false);
        }
        let run = light.or_else(|| shortcuts::find(callee)).unwrap_or_else(|| loops::find(callee));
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
            Planned::Choice(..) => true,
            Planned::Dot(_) | Planned::Tiled(_) | Planned::WideSum(_) => false,
            Planned::Given(step) => {
                matches!(step, Step::Apply(callee, _) if arithmetic::find(*callee, None).is_some())
            }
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
