//! Runs one function on small strided arrays at once, with none of a pass's set-up.

mod arithmetic;
mod dot;
mod reducing;
mod updating;

use std::cell::RefCell;

use kernels::ops::Op;
use smallvec::SmallVec;

pub use self::arithmetic::arithmetic;
pub use self::dot::dot;
pub use self::reducing::{Totals, first_truth};
pub use self::updating::Update;
use super::{BLOCK, choosing, loops, uniform, vectorized};
use crate::memory::Mutable;
use crate::memory::window::{Strided, Window, for_each_place};
use crate::program::{BlockFn, Callee, Program, Step, Value, Width};
use crate::{Dtype, Element, Result, with_dtype};

/// The most operands of a function.
pub const OPERANDS: usize = 3;

/// Operands in shorter runs than this are copied into one.
const SHORT_RUN: usize = 24;

/// The most values of a function: its operands, its constants and each step's results.
const VALUES: usize = 16;
/// The [cost](Program::cost) of a light function on elements of up to four bytes.
const LIGHT: usize = 6;

#[repr(C, align(64))]
struct Buffers([[u64; BLOCK + 8]; VALUES]);

thread_local!(static BUFFERS: RefCell<Box<Buffers>> = RefCell::new(Box::new(Buffers([[0; _]; _]))));

/// A short program as the loops to call. Its values are numbered, the operands first.
pub struct Recipe {
    operands: SmallVec<[Dtype; OPERANDS]>,
    constants: Vec<(usize, u64, Dtype)>,
    /// Each with its operands, and where its first and last results go.
    loops: Vec<(BlockFn, [usize; 4], [usize; 2])>,
    /// One loop that does it all if the operands after the first are single numbers.
    clamp: Option<(BlockFn, [usize; 4])>,
    result: usize,
    /// How many elements of its widest value fill a buffer.
    block: usize,
    /// Whether it computes anything but its result.
    has_intermediates: bool,
    pub dtype: Dtype,
    /// The widest type among its operands and its result.
    pub widest: Dtype,
    /// Whether it mostly waits for memory.
    pub is_light: bool,
    /// Whether it does if its second operand is a single number.
    pub is_light_by_number: bool,
}

impl Recipe {
    /// `inputs` says which operand each of the program's inputs is. It has one result, and no views.
    pub fn new(program: &Program, operands: &[Dtype], inputs: &[usize], scalars: &[u64]) -> Self {
        let (mut constants, mut loops, mut next) = (Vec::new(), Vec::new(), OPERANDS);
        let mut values = Vec::<usize>::new();
        for step in &program.steps {
            let own = [next, next + step.results().1 - 1];
            values.extend(match step {
                &Step::Input(input, _) => [inputs[usize::from(input)]; 2],
                &Step::Scalar(scalar, dtype) => {
                    constants.push((next, scalars[usize::from(scalar)], dtype));
                    own
                }
                Step::Apply(callee, given) => {
                    let (run, operands) =
                        choosing::find(&program.steps, step).unwrap_or_else(|| {
                            let light = super::arithmetic::find(*callee, None);
                            let operands = std::array::from_fn(|at| given[at.min(given.len() - 1)]);
                            (light.unwrap_or_else(|| loops::quickest(*callee)), operands)
                        });
                    loops.push((run, operands.map(|operand| values[operand.index()]), own));
                    own
                }
                _ => unreachable!("a function on elements has no other steps"),
            });
            next += if let Step::Input(..) = step { 0 } else { step.results().1 };
        }
        assert!(next < VALUES);
        let (result, dtype) = program.results[0];
        let (result, has_intermediates) = (values[result.index()], next > OPERANDS + 1);
        // A choice that makes its own comparison leaves the mask unread.
        let read: Vec<_> = loops.iter().flat_map(|step| step.1).chain([result]).collect();
        loops.retain(|step| step.2.iter().any(|value| read.contains(value)));
        let widest = operands
            .iter()
            .copied()
            .chain([dtype])
            .max_by_key(|dtype| dtype.size())
            .unwrap_or(dtype);
        let sizes = program.steps.iter().map(|step| step.results().0.size());
        let block = BLOCK * size_of::<u64>() / sizes.fold(widest.size(), usize::max);
        let is_light = program.cost() <= LIGHT * widest.size().div_ceil(4);
        let is_light_by_number = matches!(program.steps.last(), Some(&Step::Apply(callee, _))
            if loops.len() == 1 && uniform::find(callee).is_some());
        Self {
            operands: operands.into(),
            constants,
            loops,
            clamp: clamp(program, inputs),
            result,
            block,
            has_intermediates,
            dtype,
            widest,
            is_light,
            is_light_by_number,
        }
    }

    /// Its results, laid out as `place` says, which has no gaps. The operands broadcast to that.
    pub fn run(&self, place: Strided<'_>, operands: &[Window<'_>]) -> Result<Mutable> {
        assert!(operands.iter().map(|operand| operand.dtype).eq(self.operands.iter().copied()));
        let len = place.shape.iter().product();
        // SAFETY: every element is computed below.
        let mut output = unsafe { Mutable::uninit(len, self.dtype) }?;
        if len == 0 {
            return Ok(output);
        }
        let to = output.window_mut(place).expect("it is new");
        let mut windows = [*to; 1 + OPERANDS];
        windows[1..=operands.len()].copy_from_slice(operands);
        if let Some((run, operands, places)) = self.one_call(&windows[..=operands.len()]) {
            let operands = operands.map(|value| places[value + 1].cast_const());
            // SAFETY: each has as many elements as the loop reads, of its type and side by side. It has one result.
            unsafe { run(operands, [places[0]; 2], len, Width::Widest) };
            return Ok(output);
        }
        let mut axes = Window::axes(windows.each_ref());

        let is_constant =
            |axes: &[(usize, [isize; 4])], at| axes.iter().all(|(_, steps)| steps[at] == 0);
        let sizes = windows.map(|window| window.dtype.size() as isize);
        let mut packed = [const { None }; 1 + OPERANDS];
        for at in (1..=operands.len()).filter(|&at| !is_constant(&axes, at)) {
            let is_packed =
                axes.iter().all(|(_, steps)| steps[at] * sizes[0] == steps[0] * sizes[at]);
            if !is_packed && (axes[0].0 < SHORT_RUN || axes[0].1[at] != sizes[at]) {
                packed[at] = Some(Mutable::copy_of(&windows[at], place)?);
            }
        }
        if packed.iter().any(Option::is_some) {
            for (window, copy) in windows.iter_mut().zip(&packed) {
                *window = copy.as_ref().and_then(|copy| copy.window(place)).unwrap_or(*window);
            }
            axes = Window::axes(windows.each_ref());
        }

        BUFFERS.with_borrow_mut(|buffers| {
            let (run, mut places) = (axes[0].0, buffers.0.each_mut().map(|buffer| buffer.as_mut_ptr().cast::<u8>()));
            let is_constant: [bool; OPERANDS] = std::array::from_fn(|at| at < operands.len() && is_constant(&axes, at + 1));
            let given = (0..OPERANDS).filter(|&at| is_constant[at]).map(|at| (at, windows[at + 1].word(), windows[at + 1].dtype));
            let mut is_buffered = self.has_intermediates;
            for (value, word, dtype) in given.chain(self.constants.iter().copied()) {
                // SAFETY: a buffer has room for a block of any value.
                with_dtype!(dtype, T => unsafe { fill(places[value].cast(), run.min(self.block), T::from_word(word)) });
                is_buffered = true;
            }
            let is_computed = self.loops.iter().any(|(.., results)| results.contains(&self.result));
            let longest = if is_buffered { self.block } else { run };
            for_each_place(&axes[1..], windows.map(|window| window.first()), |line| {
                for start in (0..run).step_by(longest) {
                    let at = |window: usize| line[window].wrapping_offset(start as isize * sizes[window]);
                    for operand in (0..operands.len()).filter(|&operand| !is_constant[operand]) {
                        places[operand] = at(operand + 1);
                    }
                    let count = longest.min(run - start);
                    // SAFETY: each operand has `count` elements of the type that the program takes, side
                    // by side, and each result has room that nothing else uses.
                    unsafe {
                        if is_computed {
                            places[self.result] = at(0);
                        } else {
                            at(0).copy_from_nonoverlapping(places[self.result], count * self.dtype.size());
                        }
                        for &(run, operands, results) in &self.loops {
                            let operands = operands.map(|value| places[value].cast_const());
                            run(operands, results.map(|value| places[value]), count, Width::Widest);
                        }
                    }
                }
            });
        });
        Ok(output)
    }

    /// The loop that does it all in one call, its operands, and the first places of the result and the operands.
    #[inline]
    fn one_call(
        &self,
        windows: &[Window<'_>],
    ) -> Option<(BlockFn, [usize; 4], [*mut u8; 1 + OPERANDS])> {
        let (run, operands, runs) = match (self.clamp, &self.loops[..]) {
            (Some((run, operands)), _) if windows[2..].iter().all(|bound| bound.len() == 1) => {
                (run, operands, &windows[..2])
            }
            (_, &[(run, operands, _)]) if !self.has_intermediates => (run, operands, windows),
            _ => return None,
        };
        let places = std::array::from_fn(|at| windows[at.min(windows.len() - 1)].first());
        runs.iter().all(|window| window.is_run_like(&windows[0])).then_some((run, operands, places))
    }
}

/// The loop and its operands, if a program only holds its first operand above the second, or below the last.
fn clamp(program: &Program, inputs: &[usize]) -> Option<(BlockFn, [usize; 4])> {
    let (mut value, dtype) = program.results[0];
    let operand = |value: Value| match program.steps[value.step()] {
        Step::Input(input, _) => Some(inputs[usize::from(input)]),
        _ => None,
    };
    let [high, low] = [Op::Min, Op::Max].map(|op| match &program.steps[value.step()] {
        Step::Apply(callee, operands) if *callee == Callee::Builtin(op, dtype) => {
            let bound = operand(operands[1]).filter(|&bound| bound > 0)?;
            value = operands[0];
            Some(bound)
        }
        _ => None,
    });
    let is_clamp = dtype.is_float() && operand(value) == Some(0) && low.or(high).is_some();
    is_clamp.then(|| {
        let run = super::arithmetic::find_clamp(dtype, [low.is_some(), high.is_some()]);
        (run, [0, low.unwrap_or(0), high.unwrap_or(0), 0])
    })
}

/// # Safety
/// `first` has room for `len` elements.
unsafe fn fill<T: Element>(first: *mut T, len: usize, element: T) {
    vectorized(
        #[inline(always)]
        // SAFETY: the caller's contract.
        || unsafe { std::slice::from_raw_parts_mut(first, len) }.fill(element),
    );
}
