//! Runs a program a block at a time, so that its intermediate values never leave the first cache.

use std::cell::Cell;
use std::ops::Range;
use std::{ptr, slice};

use smallvec::{SmallVec, smallvec};

use super::loops::{self, merge_products};
use super::vectorized;
use crate::memory::{Array, host};
use crate::program::{BlockFn, Callee, Pass, Program, Step, Value, Width};
use crate::{Dtype, Element, with_dtype};
use kernels::ops::Op;

/// Elements in a block: several values of that many fit in the first cache.
pub const BLOCK: usize = 512;

/// Inputs this large are unlikely to be cached, and are fetched [`AHEAD`] elements ahead: the
/// processor's own prefetcher stops at each page's end. It saves a sixth of SAXPY's time on a Xeon.
const DISTANT_BYTES: usize = 4 << 20;
const AHEAD: usize = 2 * BLOCK;

/// A batch whose arrays are shorter than this on average is copied into whole blocks.
const SHORT_PIECE: usize = 48;

fn xp(bit: u32) -> bool {
    static X: std::sync::LazyLock<u32> =
        std::sync::LazyLock::new(|| std::env::var("BE_X").map_or(0, |x| x.parse().unwrap()));
    *X & bit != 0
}

/// Room for a block of any type. The extra line spreads the buffers over the cache's sets.
#[derive(Clone)]
#[repr(C, align(64))]
struct Buffer([u64; BLOCK + host::LINE / 8]);

thread_local! {
    /// The buffers of this thread's latest evaluator, for the next.
    static SPARE: Cell<Vec<Buffer>> = const { Cell::new(Vec::new()) };
}

/// A value that points into an array, which is read or written where it lies.
struct Cursor<'p> {
    value: Value,
    array: &'p Array<'p>,
    /// The piece of a batch that the latest block lay in.
    piece: usize,
}

/// An input that is fetched ahead.
struct Distant<'p> {
    array: &'p Array<'p>,
    piece: usize,
    /// The next byte to fetch.
    next: *const u8,
}

/// What a step does for each block.
enum Action<'p> {
    /// Copies an input that is in short pieces, or that an output is about to overwrite.
    Copy(Value, &'p Array<'p>),
    Count(Value),
    Apply {
        run: BlockFn,
        width: Width,
        operands: [Value; 4],
        step: usize,
    },
}

/// One thread's means to compute a pass over host arrays.
pub struct Evaluator<'p> {
    pass: &'p Pass<'p>,
    outputs: &'p [Array<'p>],
    cursors: SmallVec<[Cursor<'p>; 4]>,
    actions: SmallVec<[Action<'p>; 8]>,
    /// Where each value of the current block is.
    places: SmallVec<[*mut u8; 24]>,
    /// The outputs that no step writes straight into.
    copies: SmallVec<[(Value, &'p Array<'p>); 2]>,
    streaming: bool,
    /// The inputs that are worth fetching ahead.
    distant: SmallVec<[Distant<'p>; 3]>,
    /// The most elements in a block that starts a cache line.
    longest: usize,
    /// Elements to fetch before each loop over a block.
    share: usize,
    buffers: Vec<Buffer>,
}

/// The results for some neighbouring elements.
pub struct Block<'e> {
    /// Their indices.
    pub range: Range<usize>,
    program: &'e Program,
    places: &'e [*mut u8],
}

impl Block<'_> {
    /// The pass's result `number`, as its own type or as another number type of that size.
    pub fn result<T: Element>(&self, number: usize) -> &[T] {
        let (value, dtype) = self.program.results[number];
        assert!(dtype == T::DTYPE || (dtype.size() == size_of::<T>() && T::DTYPE != Dtype::Bool));
        // SAFETY: the value has been computed, and its bits are elements of `T`.
        unsafe { slice::from_raw_parts(self.places[value.index()].cast(), self.range.len()) }
    }

    /// The words of the pass's fold `number`.
    pub fn words(&self, number: usize) -> &[u64] {
        let (value, _) = self.program.folds[number];
        // SAFETY: the value has been computed, and a fold's has 64 bits.
        unsafe { slice::from_raw_parts(self.places[value.index()].cast(), self.range.len()) }
    }
}

impl<'p> Evaluator<'p> {
    /// None of the pass's inputs is on the device.
    pub fn new(pass: &'p Pass<'p>) -> Self {
        Self::storing(pass, &[])
    }

    /// An evaluator whose [`run`](Self::run) stores the first results in `outputs`, on the host.
    pub fn storing(pass: &'p Pass<'p>, outputs: &'p [Array<'p>]) -> Self {
        assert!(pass.inputs.iter().chain(outputs).all(|array| !array.is_on_device()));
        let bytes = |arrays: &[Array<'_>]| arrays.iter().map(Array::bytes).sum::<usize>();
        let mut this = Self {
            pass,
            outputs,
            cursors: SmallVec::new(),
            actions: SmallVec::new(),
            places: smallvec![ptr::null_mut(); 2 * pass.program.steps.len()],
            copies: SmallVec::new(),
            // An update has just read the lines that it writes.
            streaming: bytes(outputs) >= host::STREAMING_BYTES && pass.updated.is_empty(),
            distant: pass
                .inputs
                .iter()
                .filter(|_| bytes(&pass.inputs) >= DISTANT_BYTES)
                .filter(|input| has_long_runs(input) && (!xp(2) || input.host_address().is_some()))
                .map(|array| Distant { array, piece: 0, next: ptr::null() })
                .collect(),
            longest: BLOCK,
            share: 0,
            buffers: SPARE.take(),
        };
        let direct = this.choose_direct_outputs();
        this.plan_actions(&direct);
        this
    }

    /// The values that their step writes straight into an output.
    fn choose_direct_outputs(&mut self) -> SmallVec<[Value; 2]> {
        let mut direct = SmallVec::new();
        for (array, &(value, _)) in self.outputs.iter().zip(&self.pass.program.results) {
            let computed = matches!(self.pass.program.steps[value.step()], Step::Apply(..));
            if computed && has_long_runs(array) && !self.streaming && !direct.contains(&value) {
                direct.push(value);
                self.cursors.push(Cursor { value, array, piece: 0 });
            } else {
                self.copies.push((value, array));
            }
        }
        direct
    }

    fn plan_actions(&mut self, direct: &[Value]) {
        let pass = self.pass;
        let mut buffered = SmallVec::<[Value; 24]>::new();
        let (mut in_registers, mut replaced) = (0, SmallVec::new());
        let steps = merge_products(&pass.program);
        for (number, step) in steps.iter().enumerate() {
            let Some(step) = step else { continue };
            let value = Value::new(number, 0);
            match step {
                &Step::Input(input, _) => {
                    let (array, updated) =
                        (&pass.inputs[usize::from(input)], pass.updated.contains(&input.into()));
                    if updated
                        && !self.reads_in_place(&steps, value, array, direct.len(), &mut replaced)
                    {
                        self.actions.insert(0, Action::Copy(value, array));
                    } else if has_long_runs(array) {
                        self.cursors.push(Cursor { value, array, piece: 0 });
                        continue;
                    } else {
                        self.actions.push(Action::Copy(value, array));
                    }
                }
                Step::Scalar(..) => {}
                Step::Index => self.actions.push(Action::Count(value)),
                Step::Apply(callee, given) => {
                    let mut operands = [given[0]; 4];
                    operands[..given.len()].copy_from_slice(given);
                    let replaced = replaced
                        .iter()
                        .find(|(new, _)| *new == value)
                        .map(|&(_, position)| position);
                    operands.swap(0, replaced.unwrap_or(0));
                    let in_place = replaced.and_then(|_| loops::find_in_place(*callee));
                    let is_scalar = |value: &Value| {
                        matches!(pass.program.steps[value.step()], Step::Scalar(..))
                    };
                    let scales = is_scalar(&given[0]) && !given[1..].iter().any(is_scalar);
                    let scaled = scales.then(|| loops::find_scaled(*callee)).flatten();
                    in_registers += usize::from(scaled.is_some());
                    self.actions.push(Action::Apply {
                        run: in_place.or(scaled).unwrap_or_else(|| loops::find(*callee)),
                        width: self.widest_for(*callee, given),
                        operands,
                        step: number,
                    });
                }
            }
            let results = (0..step.results().1).map(|result| Value::new(number, result));
            buffered.extend(results.filter(|value| !direct.contains(value)));
        }
        let loops = self.actions.len() + self.copies.len();
        self.share = BLOCK.div_ceil(loops.max(1));
        // One loop from cached inputs to an output, which reads no buffer, needs no short blocks.
        if pass.program.kept().all(|value| direct.contains(&value)) && !direct.is_empty() {
            let size = |value: &Value| pass.program.steps[value.step()].results().0.size();
            if loops == 1 && buffered.len() == in_registers && self.distant.is_empty() {
                self.longest = usize::MAX;
            } else if xp(4) && loops <= 3 && pass.scalars.is_empty() {
                self.longest = BLOCK * 8 / buffered.iter().map(size).max().unwrap_or(8).max(4);
                self.share = self.longest.div_ceil(loops);
            }
        }
        self.assign_buffers(&buffered);
    }

    /// Whether an input that is also an output can be read where it lies: nothing reads it once
    /// the step that overwrites it has begun, or only that step's own loop in place.
    /// In that case `replaced` gains the step's value and the operand's position.
    fn reads_in_place(
        &self,
        steps: &[Option<Step>],
        old: Value,
        array: &Array<'_>,
        direct: usize,
        replaced: &mut SmallVec<[(Value, usize); 2]>,
    ) -> bool {
        if !has_long_runs(array) || self.pass.program.kept().any(|value| value == old) {
            return false;
        }
        let is_it = |cursor: &&Cursor<'_>| cursor.array.identity() == array.identity();
        let Some(&Cursor { value: new, .. }) = self.cursors[..direct].iter().find(is_it) else {
            return true;
        };
        let reads_it = |step: &Option<Step>| matches!(step, Some(Step::Apply(_, operands)) if operands.contains(&old));
        match &steps[new.step()] {
            _ if steps[new.step() + 1..].iter().any(reads_it) => false,
            step if !reads_it(step) => true,
            Some(Step::Apply(callee, operands)) if loops::find_in_place(*callee).is_some() => {
                let position = usize::from(operands[0] != old);
                let commutes = !matches!(callee, Callee::Builtin(Op::Sub, _));
                let fits = operands[0] != operands[1] && (position == 0 || commutes);
                replaced.extend(fits.then_some((new, position)));
                fits
            }
            _ => false,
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

    /// Blocks begin where the first output's cache lines do, so that stores fill whole lines.
    /// This many elements of its first line come before it.
    fn lead(&self) -> usize {
        let lead = |output: &Array<'_>| {
            Some(output.host_address()?.addr() % host::LINE / output.dtype.size())
        };
        self.outputs.first().and_then(lead).unwrap_or(0)
    }

    /// Gives each of `values`, which are in order, a buffer that no living value has.
    fn assign_buffers(&mut self, values: &[Value]) {
        let (pass, program) = (self.pass, &self.pass.program);
        let mut last_use: SmallVec<[usize; 24]> =
            (0..self.places.len()).map(|index| index / 2).collect();
        for action in &self.actions {
            if let Action::Apply { operands, step, .. } = action {
                operands.iter().for_each(|operand| last_use[operand.index()] = *step);
            }
        }
        program.kept().for_each(|value| last_use[value.index()] = usize::MAX);

        // For each buffer, the last step that uses it.
        let mut busy_until = SmallVec::<[usize; 24]>::new();
        let mut assigned = SmallVec::<[usize; 24]>::new();
        let mut scalars = SmallVec::<[((u64, Dtype), usize); 4]>::new();
        for &value in values {
            // Equal scalars share a buffer: a long loop has hundreds, which would fill the cache.
            if let Step::Scalar(number, dtype) = program.steps[value.step()] {
                let scalar = (pass.scalars[usize::from(number)], dtype);
                if let Some(&(_, buffer)) = scalars.iter().find(|(other, _)| *other == scalar) {
                    assigned.push(buffer);
                    continue;
                }
                scalars.push((scalar, busy_until.len()));
            }
            // Scalars are filled once, and updated inputs before any step: theirs are never shared.
            let own = match program.steps[value.step()] {
                Step::Input(input, _) => pass.updated.contains(&input.into()),
                ref step => matches!(step, Step::Scalar(..)),
            };
            let free = busy_until.iter().position(|&until| !own && until < value.step());
            let buffer = free.unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(buffer + 1), 0);
            busy_until[buffer] = if own { usize::MAX } else { last_use[value.index()] };
            assigned.push(buffer);
        }

        if self.buffers.len() < busy_until.len() {
            self.buffers.resize(busy_until.len(), Buffer([0; _]));
        }
        let first = self.buffers.as_mut_ptr();
        for (&value, buffer) in values.iter().zip(assigned) {
            self.places[value.index()] = first.wrapping_add(buffer).cast();
        }
        for ((word, dtype), buffer) in scalars {
            let (place, len) = (first.wrapping_add(buffer), pass.len.min(BLOCK));
            // SAFETY: the buffer exists, and has room for a block of any type.
            with_dtype!(dtype, T => fill(unsafe { slice::from_raw_parts_mut(place.cast(), len) }, T::from_word(word)));
        }
    }

    /// Computes `range` block by block, and shows each block to `visit`. There are no outputs.
    pub fn for_each_block(&mut self, range: Range<usize>, visit: impl FnMut(&Block<'_>)) {
        assert!(self.outputs.is_empty());
        // SAFETY: nothing is written.
        unsafe { self.run(range, visit) }
    }

    /// As [`for_each_block`](Self::for_each_block), and stores the outputs.
    ///
    /// # Safety
    /// Nobody else uses this range of the outputs.
    pub unsafe fn run(&mut self, range: Range<usize>, mut visit: impl FnMut(&Block<'_>)) {
        assert!(range.end <= self.pass.len);
        let lead = self.lead();
        let mut start = range.start;
        while start < range.end {
            let mut end = match (start + lead) % BLOCK {
                // Only the first block starts within a line.
                0 => range.end.min(start.saturating_add(self.longest)),
                done => range.end.min(start + BLOCK - done),
            };
            for Cursor { value, array, piece } in &mut self.cursors {
                let (address, end_of_run) = array.run_at(start, piece);
                (self.places[value.index()], end) = (address, end.min(end_of_run));
            }
            // SAFETY: the caller's contract, and the block lies inside the arrays.
            unsafe { self.compute(start..end) };
            visit(&Block { range: start..end, program: &self.pass.program, places: &self.places });
            start = end;
        }
        if self.streaming {
            host::end_streaming();
        }
    }

    unsafe fn compute(&mut self, block: Range<usize>) {
        let (places, len) = (&self.places[..], block.len());
        // A later block's inputs are asked for a share at a time, so that they arrive during the
        // work rather than hold it up.
        let ahead = (block.start + AHEAD).min(self.pass.len - 1);
        for Distant { array, piece, next } in &mut self.distant {
            *next = array.run_at(ahead, piece).0;
        }
        let mut fetch_ahead = || {
            for Distant { array, next, .. } in &mut self.distant {
                let bytes = self.share * array.dtype.size();
                host::prefetch(host::Cache::Second, *next, bytes);
                *next = next.wrapping_add(bytes);
            }
        };
        // SAFETY: the caller's contract. Each step's operands come before it, and its results have
        // places that no living value shares.
        unsafe {
            for action in &self.actions {
                fetch_ahead();
                match *action {
                    Action::Copy(value, array) => {
                        array.read_range(block.clone(), places[value.index()])
                    }
                    Action::Count(value) => {
                        let indices =
                            slice::from_raw_parts_mut(places[value.index()].cast::<u64>(), len);
                        vectorized(
                            #[inline(always)]
                            || {
                                indices
                                    .iter_mut()
                                    .zip(block.start as u64..)
                                    .for_each(|(place, index)| *place = index)
                            },
                        );
                    }
                    Action::Apply { run, width, operands, step } => {
                        let results = [0, 1].map(|result| places[Value::new(step, result).index()]);
                        run(
                            operands.map(|operand| places[operand.index()].cast_const()),
                            results,
                            len,
                            width,
                        );
                    }
                }
            }
            for &(value, output) in &self.copies {
                fetch_ahead();
                output.write_range(block.clone(), places[value.index()], self.streaming);
            }
        }
    }
}

/// Whether a host array is worth computing on where it lies, in blocks that end where its runs do.
fn has_long_runs(array: &Array<'_>) -> bool {
    array.batch_lens().is_none_or(|lens| lens.len() * SHORT_PIECE <= array.len)
}

fn fill<T: Element>(buffer: &mut [T], scalar: T) {
    vectorized(
        #[inline(always)]
        || buffer.fill(scalar),
    );
}

impl Drop for Evaluator<'_> {
    fn drop(&mut self) {
        const MOST_SPARE: usize = 64;
        if self.buffers.len() <= MOST_SPARE {
            let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.buffers)));
        }
    }
}
