//! Decides what an evaluator does for each block, and which arrays it uses where they lie.

use std::ptr;

use kernels::ops::Op;
use smallvec::SmallVec;

use super::lines::{self, LinesFn};
use super::{BLOCK, Cursor, Distant, Evaluator, bytes};
use crate::cpu::loops::{self, Steps};
use crate::memory::{Array, host};
use crate::program::{BlockFn, Callee, Source, Step, Value, Width};

/// Inputs this large are [`Distant`].
const DISTANT_BYTES: usize = 4 << 20;

/// A batch whose arrays are shorter than this on average is copied into whole blocks.
const SHORT_PIECE: usize = 48;

fn xp(bit: u32) -> bool {
    static X: std::sync::LazyLock<u32> =
        std::sync::LazyLock::new(|| std::env::var("BE_X").map_or(0, |x| x.parse().unwrap()));
    *X & bit != 0
}

/// What a step does for each block.
pub(super) enum Action<'p> {
    /// Copies an input that is in short pieces, or that an output is about to overwrite.
    Copy(Value, &'p Array<'p>),
    Count(Value),
    /// Points at a view's elements where they lie side by side, and otherwise gathers them.
    View {
        value: Value,
        number: u16,
        buffer: *mut u8,
    },
    Apply {
        run: BlockFn,
        width: Width,
        operands: [Value; 4],
        step: u16,
        per_line: bool,
    },
    /// Reduces each line, or spreads a value along it.
    AlongLines {
        run: LinesFn,
        from: Value,
        to: Value,
    },
}

impl<'p> Evaluator<'p> {
    pub(super) fn plan(&mut self) {
        let pass = self.pass;
        let per_line = if self.line > 1 { pass.program.per_line() } else { Vec::new() };
        let is_per_line = |value: Value| per_line.get(value.step()) == Some(&true);
        self.choose_distant_inputs();
        let direct = self.choose_direct_outputs(is_per_line);

        let steps = Steps::merging_products(&pass.program);
        let mut buffered = SmallVec::<[Value; 16]>::new();
        let (mut in_registers, mut replaced) = (0, SmallVec::new());
        for (number, step) in steps.iter() {
            let value = Value::new(number, 0);
            match *step {
                Step::Input(input, _) => {
                    let array = &pass.inputs[usize::from(input)];
                    if pass.updated.contains(&input.into())
                        && !self.reads_in_place(&steps, value, array, direct.len(), &mut replaced)
                    {
                        self.actions.insert(0, Action::Copy(value, array));
                    } else if self.has_long_runs(array) {
                        self.cursors.push(Cursor { value, array, piece: 0 });
                        continue;
                    } else {
                        self.actions.push(Action::Copy(value, array));
                    }
                }
                Step::Scalar(..) => {}
                Step::Index => self.actions.push(Action::Count(value)),
                Step::View(number, _) => {
                    self.actions.push(Action::View { value, number, buffer: ptr::null_mut() })
                }
                Step::Reduce(combiner, from) => {
                    self.actions.push(Action::AlongLines {
                        run: lines::reduce(combiner),
                        from,
                        to: value,
                    });
                }
                Step::Spread(from, dtype) => {
                    self.actions.push(Action::AlongLines {
                        run: lines::spread(dtype),
                        from,
                        to: value,
                    });
                }
                Step::Apply(callee, ref given) => {
                    let mut operands = [given[0]; 4];
                    operands[..given.len()].copy_from_slice(given);
                    let replaced = replaced
                        .iter()
                        .find(|(new, _)| *new == value)
                        .map(|&(_, position)| position);
                    operands.swap(0, replaced.unwrap_or(0));
                    let is_scalar = |value: &Value| {
                        matches!(pass.program.steps[value.step()], Step::Scalar(..))
                    };
                    let scales = is_scalar(&given[0]) && !given[1..].iter().any(is_scalar);
                    let scaled = scales.then(|| loops::find_scaled(callee)).flatten();
                    in_registers += usize::from(scaled.is_some());
                    let special = replaced.and_then(|_| loops::find_in_place(callee)).or(scaled);
                    self.actions.push(Action::Apply {
                        run: special.unwrap_or_else(|| loops::find(callee)),
                        width: self.widest_for(callee, given),
                        operands,
                        step: number as u16,
                        per_line: is_per_line(value),
                    });
                }
            }
            let results = (0..step.results().1).map(|result| Value::new(number, result));
            buffered.extend(results.filter(|value| !direct.contains(value)));
        }

        let loops = self.actions.len() + self.copies.len();
        if xp(4)
            && self.line == 1
            && loops <= 3
            && pass.scalars.is_empty()
            && !direct.is_empty()
            && pass.program.folds.is_empty()
        {
            self.longest = 2 * BLOCK;
        }
        self.share = self.longest.div_ceil(loops.max(1));
        self.assign_buffers(&steps, &buffered);
        // One loop from cached inputs to an output, which reads no buffer, needs no short blocks.
        let is_unbuffered = loops == 1 && buffered.len() == in_registers && !direct.is_empty();
        if is_unbuffered
            && self.distant.is_empty()
            && pass.program.kept().all(|value| direct.contains(&value))
        {
            self.longest = usize::MAX;
        }
    }

    fn choose_distant_inputs(&mut self) {
        let pass = self.pass;
        if bytes(&pass.inputs) + bytes(&pass.viewed) < DISTANT_BYTES {
            return;
        }
        let inputs = pass
            .inputs
            .iter()
            .filter(|input| self.has_long_runs(input) && (!xp(2) || input.host_address().is_some()))
            .map(|input| (input, 0));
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
    /// step that overwrites it has begun, or only that step's own loop in place. In that case
    /// `replaced` gains the step's value and the operand's position.
    fn reads_in_place(
        &self,
        steps: &Steps<'_>,
        old: Value,
        array: &Array<'_>,
        direct: usize,
        replaced: &mut SmallVec<[(Value, usize); 2]>,
    ) -> bool {
        if !self.has_long_runs(array) || self.pass.program.kept().any(|value| value == old) {
            return false;
        }
        let is_it = |cursor: &&Cursor<'_>| cursor.array.identity() == array.identity();
        let Some(&Cursor { value: new, .. }) = self.cursors[..direct].iter().find(is_it) else {
            return true;
        };
        match steps.iter().filter(|(_, step)| step.operands().contains(&old)).last() {
            Some((number, Step::Apply(callee, operands))) if number == new.step() => {
                let position = usize::from(operands[0] != old);
                let fits = loops::find_in_place(*callee).is_some()
                    && operands[0] != operands[1]
                    && (position == 0 || !matches!(callee, Callee::Builtin(Op::Sub, _)));
                replaced.extend(fits.then_some((new, position)));
                fits
            }
            last => last.is_none_or(|(number, _)| number < new.step()),
        }
    }

    /// The vectors for a step. A wide load that straddles two cache lines is slow to miss, so a
    /// step that does little but load a misaligned input is quicker with narrower ones.
    fn widest_for(&self, callee: Callee, operands: &[Value]) -> Width {
        let straddles = |operand: &Value| match self.pass.program.steps[operand.step()] {
            Step::Input(input, dtype) => {
                self.pass.inputs[usize::from(input)].host_address().map_or(xp(1), |array| {
                    !array
                        .addr()
                        .wrapping_sub(self.lead() * dtype.size())
                        .is_multiple_of(host::LINE)
                })
            }
            _ => false,
        };
        let only_loads =
            matches!(callee, Callee::Builtin(Op::Add | Op::Sub | Op::Mul | Op::MulThenAdd, _));
        if only_loads && self.distant.is_empty() && operands.iter().any(straddles) {
            Width::Half
        } else {
            Width::Widest
        }
    }
}
