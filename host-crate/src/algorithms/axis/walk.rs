//! Columns on the CPU: elements arrive in the order in which they lie, and meet a row of totals that
//! stays in the first cache.

use std::ops::Range;

use kernels::axis::columns::Pieces;
use kernels::ops::cast;
use kernels::ops::monoid::{Monoid, MonoidKind};
use kernels::with_monoid;

use super::Columns;
use crate::algorithms::{Cpu, Operands};
use crate::cpu::{Aligned, Block, Evaluator, vectorized, with_short};
use crate::program::{Axis, Callee, Combiner, Mapping, Pass, Step};
use crate::{Dtype, Element, Result};

/// The most columns that a thread works on at once.
const BAND: usize = 4096;

/// Elements that make it worth a thread's while to ask for work.
const CHUNK: usize = 1 << 14;

/// # Safety
/// As for [`Algorithm::cpu`](crate::algorithms::Algorithm::cpu).
pub(super) unsafe fn run(columns: &Columns, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
    let (Combiner { kind, item }, pass) = (columns.combiner, &operands.pass);
    // Short integers are compared before the cast that makes items of them.
    if let Step::Apply(Callee::Cast { from, to: Dtype::I32 }, given) =
        &pass.program.steps[pass.program.results[0].0.step()]
        && item == Dtype::I32
        && !columns.is_running
        && let Some(run) = with_short!((kind, *from), M => run_as::<M, i32> as Run)
    {
        let mut pass = pass.clone();
        pass.program.results[0] = (given[0], *from);
        // SAFETY: the caller's contract, and the pass now gives the short integers.
        return unsafe { run(columns, cx, &pass, operands) };
    }
    let run: Run = with_monoid!((kind, item), M => run_as::<M, <M as Monoid>::Total>);
    // SAFETY: the caller's contract.
    unsafe { run(columns, cx, pass, operands) }
}

type Run = unsafe fn(&Columns, &dyn Cpu, &Pass<'_>, &Operands<'_>) -> Result<()>;

/// # Safety
/// As for [`run`]. The pass has the operands' length and gives `M`'s items, and a reduction's output holds
/// `Stored`s.
unsafe fn run_as<M: Monoid, Stored: Element>(
    columns: &Columns,
    cx: &dyn Cpu,
    pass: &Pass<'_>,
    operands: &Operands<'_>,
) -> Result<()> {
    let (pieces, count) = (columns.pieces, columns.count(pass.len));
    let (bands, together) = (pieces.width.div_ceil(BAND), CHUNK.div_ceil(pieces.piece));
    // What every slab reads again, as a factor of `x.T @ x`, stays cached if they take turns at each piece.
    let is_shared = |mapping: &Mapping| mapping.axes()[0] == Axis::new(count / pieces.count, 0);
    let slabs = match together == 1 && pass.mappings.iter().any(is_shared) {
        true => count / pieces.count,
        false => 1,
    };
    cx.threads().share(count.div_ceil(together) * bands, &|units| {
        let mut evaluator = match (columns.combiner.kind, columns.is_running) {
            (MonoidKind::Sum, false) => Evaluator::summing(pass),
            _ => Evaluator::storing(pass, &[], 1),
        };
        let mut totals = vec![Aligned::default(); operands.outputs.len()];
        for unit in units {
            let (turn, left) = (unit / bands * together, unit % bands * BAND);
            let first = turn % slabs * pieces.count + turn / slabs;
            let (numbers, band) =
                (first..count.min(first + together), left..pieces.width.min(left + BAND));
            let (start, end) = (pieces.bounds(first).0, pieces.bounds(numbers.end - 1).1);
            let within = first % pieces.count;
            let walks = totals.iter_mut().zip(&operands.outputs).map(|(totals, output)| Walk {
                pieces,
                band: band.clone(),
                totals: totals.first(band.len()),
                // SAFETY: the caller's contract.
                earlier: operands.table.as_ref().map_or(&[], |table| unsafe { &*table.elements() }),
                output: output.host_address().expect("the output is in one piece").cast(),
                is_running: columns.is_running,
                number: first,
                within,
                left: 0,
                column: 0,
            });
            let mut walks: smallvec::SmallVec<[Walk<'_, M, Stored>; 1]> = walks.collect();
            let mut absorb = |range: Range<usize>| {
                evaluator.for_each_block(range, |block| {
                    for (value, walk) in walks.iter_mut().enumerate() {
                        // SAFETY: the caller's contract, and these columns of these pieces are this thread's.
                        unsafe {
                            match block.is_weighted() {
                                true => walk.add_weighted(block),
                                false => walk.absorb(block.range.start, block.result(value)),
                            }
                        }
                    }
                });
            };
            if bands == 1 {
                absorb(start..end);
            } else {
                (start..end)
                    .step_by(pieces.width)
                    .for_each(|row| absorb(row + band.start..row + band.end));
            }
        }
    })
}

/// Some columns of neighbouring pieces. If those are not all the columns, every row is whole.
struct Walk<'w, M: Monoid, Stored> {
    pieces: Pieces,
    band: Range<usize>,
    totals: &'w mut [M::Total],
    earlier: &'w [M::Total],
    /// A scan's has items instead.
    output: *mut Stored,
    is_running: bool,
    /// The piece's number among all, and in its slab.
    number: usize,
    within: usize,
    /// The band's elements that are still to come in that piece, and the place in the band of the next.
    left: usize,
    column: usize,
}

impl<M: Monoid, Stored: Element> Walk<'_, M, Stored> {
    /// # Safety
    /// The items are the next in the band, from `position` on, and their part of the output may be written.
    unsafe fn absorb(&mut self, mut position: usize, mut items: &[M::Item]) {
        vectorized(
            #[inline(always)]
            || {
                while !items.is_empty() {
                    if self.left == 0 {
                        self.begin_piece();
                    }
                    let is_alone = self.totals.len() == 1;
                    let most = if is_alone {
                        self.left
                    } else {
                        self.left.min(self.totals.len() - self.column)
                    };
                    let (run, rest) = items.split_at(items.len().min(most));
                    let totals = &mut self.totals[self.column..];
                    // SAFETY: the caller's contract.
                    let running = self.is_running.then(|| unsafe {
                        std::slice::from_raw_parts_mut(
                            self.output.cast::<M::Item>().add(position),
                            run.len(),
                        )
                    });
                    match (running, is_alone) {
                        (None, true) => totals[0] = run.iter().copied().fold(totals[0], M::absorb),
                        (None, false) => totals
                            .iter_mut()
                            .zip(run)
                            .for_each(|(total, &item)| *total = M::absorb(*total, item)),
                        (Some(running), true) => {
                            totals[0] = run
                                .iter()
                                .zip(running)
                                .fold(totals[0], |total, (&item, to)| step::<M>(total, item, to));
                        }
                        (Some(running), false) => {
                            let each = totals.iter_mut().zip(run).zip(running);
                            each.for_each(|((total, &item), to)| {
                                *total = step::<M>(*total, item, to)
                            });
                        }
                    }
                    self.column = if self.column + run.len() < self.totals.len() {
                        self.column + run.len()
                    } else {
                        0
                    };
                    (position, items, self.left) =
                        (position + run.len(), rest, self.left - run.len());
                    if self.left == 0 {
                        // SAFETY: the caller's contract.
                        unsafe { self.end_piece() };
                    }
                }
            },
        );
    }

    /// # Safety
    /// As for [`absorb`](Self::absorb), of the block's products.
    unsafe fn add_weighted(&mut self, block: &Block<'_>) {
        let mut rest = block.range.clone();
        while !rest.is_empty() {
            if self.left == 0 {
                self.begin_piece();
            }
            let len = rest.len().min(self.left);
            block.add_weighted(rest.start..rest.start + len, self.totals, self.column);
            self.column = (self.column + len) % self.totals.len();
            (rest.start, self.left) = (rest.start + len, self.left - len);
            if self.left == 0 {
                // SAFETY: the caller's contract.
                unsafe { self.end_piece() };
            }
        }
    }

    #[inline(always)]
    fn begin_piece(&mut self) {
        let Pieces { slab, piece, width, .. } = self.pieces;
        let len = piece.min(slab - self.within * piece);
        (self.left, self.column) =
            (if self.band.len() == width { len } else { len / width * self.band.len() }, 0);
        match self.is_running && self.within > 0 {
            true => self
                .totals
                .copy_from_slice(&self.earlier[(self.number - 1) * width..][self.band.clone()]),
            false => self.totals.fill(M::IDENTITY),
        }
    }

    /// # Safety
    /// The piece's part of the output may be written.
    #[inline(always)]
    unsafe fn end_piece(&mut self) {
        if !self.is_running {
            let place = self.number * self.pieces.width + self.band.start;
            for (place, &total) in (place..).zip(&*self.totals) {
                // SAFETY: the caller's contract.
                unsafe { self.output.add(place).write(cast(total)) };
            }
        }
        self.number += 1;
        self.within = if self.within + 1 < self.pieces.count { self.within + 1 } else { 0 };
    }
}

/// The total after one more item, which is also written `to` the output.
#[inline(always)]
fn step<M: Monoid>(total: M::Total, item: M::Item, to: &mut M::Item) -> M::Total {
    let total = M::absorb(total, item);
    *to = cast(total);
    total
}
