//! Runs a program a block at a time, so that its intermediate values never leave the first cache.

mod actions;
mod buffers;
mod gather;
mod join;
pub(super) mod lines;
mod panel;
#[cfg(target_arch = "x86_64")]
mod sums;
mod tiled;
mod views;

use std::ops::Range;
use std::{ptr, slice};

use smallvec::{SmallVec, smallvec};

use self::actions::{Action, Use};
use self::buffers::Buffers;
use self::panel::Panel;
use self::tiled::{Sides, WeightedFn};
use super::{Aligned, Folded, vectorized};
use crate::memory::{Array, host};
use crate::program::{Pass, Program, Value};
use crate::{Dtype, Element};

/// Elements in a block: several values of that many fit in the first cache.
pub const BLOCK: usize = 512;

/// How many elements ahead an input is fetched.
const AHEAD: usize = 2 * BLOCK;

/// A value that points into an array, which is read or written where it lies.
struct Cursor<'p> {
    value: Value,
    array: &'p Array<'p>,
    /// The piece of a batch that the latest block lay in.
    piece: usize,
}

/// An input that is unlikely to be cached. It is fetched ahead, since Intel's own prefetcher stops at
/// each page's end. That saves a sixth of SAXPY's time on a Xeon. An EPYC is quicker without.
struct Distant<'p> {
    array: &'p Array<'p>,
    /// Which of its elements the pass's first is.
    offset: isize,
    piece: usize,
    /// The next byte to fetch.
    next: *const u8,
}

/// One thread's means to compute a pass over host arrays.
pub struct Evaluator<'p> {
    pass: &'p Pass<'p>,
    outputs: &'p [Array<'p>],
    /// Elements in a line, if the program reduces lines, and else 1. A block has whole lines.
    line: usize,
    cursors: SmallVec<[Cursor<'p>; 4]>,
    panels: Vec<Panel<'p>>,
    actions: SmallVec<[Action<'p>; 2]>,
    /// Where each value of the current block is.
    places: SmallVec<[*mut u8; 12]>,
    /// The outputs that no step writes straight into, and whether each has one element for each line.
    copies: Vec<(Value, &'p Array<'p>, bool)>,
    folds: SmallVec<[Folded; 2]>,
    weighted: Option<(WeightedFn, Sides)>,
    streaming: bool,
    distant: Vec<Distant<'p>>,
    /// The most elements in a block.
    longest: usize,
    /// Elements to fetch before each loop over a block.
    share: usize,
    buffers: Buffers,
    /// For the lanes of reductions.
    scratch: Aligned<u64>,
}

/// The results for some neighbouring elements.
pub struct Block<'e> {
    /// Their indices.
    pub range: Range<usize>,
    program: &'e Program,
    folds: &'e [Folded],
    weighted: Option<&'e (WeightedFn, Sides)>,
    places: &'e [*mut u8],
}

impl Block<'_> {
    /// The pass's result `number`, as its own type or as another number type of that size.
    pub fn result<T: Element>(&self, number: usize) -> &[T] {
        let (value, dtype) = self.program.results[number];
        assert!(!self.is_weighted());
        assert!(dtype == T::DTYPE || (dtype.size() == size_of::<T>() && T::DTYPE != Dtype::Bool));
        // SAFETY: the value has been computed, and its bits are elements of `T`.
        unsafe { slice::from_raw_parts(self.places[value.index()].cast(), self.range.len()) }
    }

    /// Whether the result has not been computed, and can only be [added](Self::add_weighted) to totals.
    pub fn is_weighted(&self) -> bool {
        self.weighted.is_some()
    }

    /// Adds a part of the result to some `f64` totals in turn, from the one at `first` on, and round again.
    pub fn add_weighted<T: Element>(&self, part: Range<usize>, totals: &mut [T], first: usize) {
        let (add, sides) = self.weighted.expect("the result is weighted");
        assert!(T::DTYPE == Dtype::F64 && first < totals.len());
        assert!(self.range.start <= part.start && part.end <= self.range.end);
        // SAFETY: the values have been computed, and the rest has just been checked.
        unsafe {
            let totals = slice::from_raw_parts_mut(totals.as_mut_ptr().cast(), totals.len());
            add(sides, self.places, self.range.start, part, (totals, first));
        }
    }

    /// The operands of the pass's fold `number`.
    pub fn folded<T: Element>(&self, number: usize) -> [&[T]; 2] {
        let Folded { operands, dtype, .. } = self.folds[number];
        assert!(dtype == T::DTYPE);
        // SAFETY: the values have been computed, and their bits are elements of `T`.
        operands.map(|value| unsafe {
            slice::from_raw_parts(self.places[value.index()].cast(), self.range.len())
        })
    }
}

impl<'p> Evaluator<'p> {
    /// None of the pass's inputs is on the device. A block has at most [`BLOCK`] elements.
    pub fn new(pass: &'p Pass<'p>) -> Self {
        let mut this = Self::unplanned(pass, &[], 1, false);
        this.plan(Use::Blocks);
        this
    }

    /// An evaluator whose [`run`](Self::run) stores the first results in `outputs`, on the host. If
    /// the program reduces lines, each has `line` elements, and every output is in one piece.
    #[inline]
    pub fn storing(pass: &'p Pass<'p>, outputs: &'p [Array<'p>], line: usize) -> Self {
        // An update has just read the lines that it writes.
        let streaming = bytes(outputs) >= host::STREAMING_BYTES && pass.updated.is_empty();
        let mut this = Self::unplanned(pass, outputs, line, streaming);
        this.plan(Use::Any);
        this
    }

    /// Likewise, for a pass whose outputs are read again before they leave the cache.
    pub fn relaying(pass: &'p Pass<'p>, outputs: &'p [Array<'p>], inputs_are_cached: bool) -> Self {
        let mut this = Self::unplanned(pass, outputs, 1, false);
        // Its loops are so quick that finding each block's views would take a third of the time.
        this.longest = 2 * BLOCK;
        this.plan(if inputs_are_cached { Use::Cached } else { Use::Blocks });
        this
    }

    /// One whose results are only summed, so that they may be [weighted](Block::is_weighted).
    pub fn summing(pass: &'p Pass<'p>) -> Self {
        let mut this = Self::unplanned(pass, &[], 1, false);
        this.plan(Use::Sums);
        this
    }

    #[inline(always)]
    fn unplanned(
        pass: &'p Pass<'p>,
        outputs: &'p [Array<'p>],
        line: usize,
        streaming: bool,
    ) -> Self {
        assert!(pass.inputs.iter().chain(outputs).all(|array| !array.is_on_device()));
        assert!(pass.viewed.iter().all(|array| array.host_address().is_some()));
        Self {
            pass,
            outputs,
            line,
            cursors: SmallVec::new(),
            panels: Vec::new(),
            actions: SmallVec::new(),
            places: smallvec![ptr::null_mut(); 2 * pass.program.steps.len()],
            copies: Vec::new(),
            folds: SmallVec::new(),
            weighted: None,
            streaming,
            distant: Vec::new(),
            longest: if line == 1 { BLOCK } else { lines::together(line) * line },
            share: 0,
            buffers: Buffers::spare(),
            scratch: Aligned::default(),
        }
    }

    /// What each of the pass's folds absorbs.
    pub fn folds(&self) -> &[Folded] {
        &self.folds
    }

    /// Blocks begin where the first output's cache lines do, so that stores fill whole lines.
    /// This many elements of its first line come before it.
    fn lead(&self) -> usize {
        let lead = |output: &Array<'_>| {
            Some(output.host_address()?.addr() % host::LINE / output.dtype.size())
        };
        self.outputs.first().and_then(lead).unwrap_or(0)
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
    /// Nobody else uses this range of the outputs, which has whole lines.
    pub unsafe fn run(&mut self, range: Range<usize>, mut visit: impl FnMut(&Block<'_>)) {
        assert!(range.end <= self.pass.len);
        let lead = self.lead();
        let mut start = range.start;
        while start < range.end {
            let mut end = match (start + lead) % BLOCK {
                // Only the first block starts within a cache line.
                done @ 1.. if self.line == 1 => range.end.min(start + BLOCK - done),
                _ => range.end.min(start.saturating_add(self.longest)),
            };
            for Cursor { value, array, piece } in &mut self.cursors {
                let (address, end_of_run) = array.run_at(start, piece);
                (self.places[value.index()], end) = (address, end.min(end_of_run));
            }
            for panel in &mut self.panels {
                // SAFETY: a pass that has panels updates nothing, and its viewed arrays are on the host.
                let (address, end_of_run) = unsafe { panel.run_at(start..range.end) };
                (self.places[panel.value.index()], end) = (address, end.min(end_of_run));
            }
            // SAFETY: the caller's contract, and the block lies inside the arrays.
            unsafe { self.compute(start..end) };
            let (program, folds, places) = (&self.pass.program, &self.folds, &self.places);
            let weighted = self.weighted.as_ref();
            visit(&Block { range: start..end, program, folds, weighted, places });
            start = end;
        }
        if self.streaming {
            host::end_streaming();
        }
    }

    unsafe fn compute(&mut self, block: Range<usize>) {
        let (places, len, line) = (&mut self.places[..], block.len(), self.line);
        let one_of = |every: usize| match every {
            1 => block.clone(),
            _ => block.start / every..block.end.div_ceil(every),
        };
        let lines = one_of(line);
        // A later block's inputs are asked for a share at a time, so that they arrive during the
        // work rather than hold it up.
        let ahead = (block.start + AHEAD).max(block.end);
        for Distant { array, offset, piece, next } in &mut self.distant {
            *next = array.run_at(ahead.saturating_add_signed(*offset).min(array.len - 1), piece).0;
        }
        let mut fetch_ahead = || {
            for Distant { array, next, .. } in &mut self.distant {
                let bytes = self.share * array.dtype.size();
                host::prefetch(host::Cache::Second, *next, bytes);
                *next = next.wrapping_add(bytes);
            }
        };
        if self.actions.is_empty() && self.copies.is_empty() {
            fetch_ahead();
        }
        // SAFETY: the caller's contract. Each step's operands come before it, and its results have
        // places that no living value shares.
        unsafe {
            for action in &mut self.actions {
                fetch_ahead();
                match *action {
                    Action::Copy(value, array) => {
                        array.read_range(block.clone(), places[value.index()])
                    }
                    Action::Count(value) => count(
                        block.start,
                        slice::from_raw_parts_mut(places[value.index()].cast(), len),
                    ),
                    Action::Tiled { run, ref sides, to } => {
                        run(sides, places, block.clone(), places[to.index()]);
                    }
                    Action::Join { run, ref join, to } => {
                        run(self.pass, join, places, block.clone(), places[to.index()]);
                    }
                    Action::View { value, source, ref mapping, every, buffer } => {
                        places[value.index()] =
                            views::read(self.pass, (source, mapping), one_of(every), buffer);
                    }
                    Action::Apply { run, width, operands, step, every } => {
                        let results =
                            [0, 1].map(|result| places[Value::new(step.into(), result).index()]);
                        let operands = operands.map(|operand| places[operand.index()].cast_const());
                        run(operands, results, one_of(every).len(), width);
                    }
                    Action::Mix { run, width, operands, are_scalars, to, every } => {
                        let operands = operands.map(|operand| places[operand.index()].cast_const());
                        let len = one_of(every).len();
                        run(operands, are_scalars, places[to.index()], len, width);
                    }
                    Action::Choose { view, from, to, size, buffer } => {
                        let mapping = &self.pass.mappings[usize::from(view)];
                        let from = from.map(|value| places[value.index()]);
                        if let Some(buffer) = buffer {
                            let whole = views::are_padding(mapping, block.clone())
                                .map(|are| from[usize::from(are)]);
                            // Another value's buffer may be reused while this one lives.
                            let lasting = whole.filter(|&place| !self.buffers.contain(place));
                            places[to.index()] = lasting.unwrap_or(buffer);
                        }
                        if !from.contains(&places[to.index()]) || buffer.is_none() {
                            views::choose(mapping, block.clone(), from, places[to.index()], size);
                        }
                    }
                    Action::AlongLines { run, from, ref mut rows, to } => {
                        let mut from = from.map(|value| places[value.index()]);
                        if let Some(rows) = rows {
                            from[1] = rows.as_mut_ptr().cast();
                        }
                        run(from, places[to.index()], [lines.len(), line], &mut self.scratch);
                    }
                }
            }
            for &(value, output, per_line) in &self.copies {
                fetch_ahead();
                let range = if per_line { lines.clone() } else { block.clone() };
                output.write_range(range, places[value.index()], self.streaming && !per_line);
            }
        }
    }
}

fn bytes(arrays: &[Array<'_>]) -> usize {
    arrays.iter().map(Array::bytes).sum()
}

fn count(first: usize, indices: &mut [u64]) {
    vectorized(
        #[inline(always)]
        || indices.iter_mut().zip(first as u64..).for_each(|(place, index)| *place = index),
    );
}
