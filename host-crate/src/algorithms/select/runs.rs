//! Reduces runs of equal keys, with the grouping that [`kernels::select::runs`] fixes.

use kernels::scan::{Extreme, FloatSum, IntegerSum, Operator, OperatorKind, Order};
use kernels::select::runs::{STRETCH, TILE, Tally, extend, merge};

use super::Runs;
use super::cpu::{differ_from_previous, element_before};
use super::pack::pack;
use crate::algorithms::scan::{Tile, write};
use crate::algorithms::{Chunks, Cpu};
use crate::cpu::{BLOCK, Evaluator};
use crate::memory::Array;
use crate::parallel::CarryChain;
use crate::program::Pass;
use crate::{Element, Result, with_dtype};

impl Runs {
    /// # Safety
    /// `outputs` are on the host, of the keys' and the values' own types, and may be written.
    pub(super) unsafe fn run_on_cpu(
        &self,
        cx: &dyn Cpu,
        pass: &Pass<'_>,
        outputs: &[Array<'_>],
    ) -> Result<()> {
        let work = match (self.operator, self.values.size()) {
            (OperatorKind::IntegerSum, _) => Self::work::<IntegerSum<u64>>,
            (OperatorKind::FloatSum, 4) => Self::work::<FloatSum<f32>>,
            (OperatorKind::FloatSum, _) => Self::work::<FloatSum<f64>>,
            (OperatorKind::Extreme, _) => Self::work::<Extreme<u64>>,
        };
        cx.sweep(usize::MAX, &|chunks| {
            // SAFETY: the caller's contract.
            unsafe { work(self, chunks, cx.chain(), pass, outputs) };
            Ok(())
        })
    }

    /// As on the GPU, a run is written out by the element that follows it.
    unsafe fn work<O: Operator>(
        &self,
        chunks: Chunks<'_>,
        chain: &CarryChain,
        pass: &Pass<'_>,
        outputs: &[Array<'_>],
    ) -> Option<()> {
        let (mut evaluator, key_order) = (Evaluator::new(pass), Order::ascending(self.keys));
        let mut piece = Piece::<O> { order: self.order, closes: Vec::new(), values: Vec::new() };
        let (mut keys, mut totals, mut differs) = (Vec::new(), Vec::new(), [false; BLOCK]);
        for chunk in chunks {
            piece.closes.clear();
            piece.values.clear();
            keys.clear();
            let mut last = element_before::<u64>(&mut evaluator, chunk.start);
            evaluator.for_each_block(chunk.clone(), |block| {
                let (before, items) = (last, block.result(0));
                let starts = differ_from_previous(items, &mut last, key_order, &mut differs);
                keys.extend(before.filter(|_| starts[0]));
                pack(&mut keys, &items[..items.len() - 1], &starts[1..], true);
                piece.closes.extend_from_slice(starts);
                piece.values.extend_from_slice(block.result(1));
            });
            // The pass's first element starts a run, but closes none.
            piece.closes[0] &= chunk.start > 0;
            if chunk.end == pass.len {
                keys.extend(last);
                piece.closes.push(true);
                piece.values.push(O::Item::default());
            }

            let tiles = piece.tiles();
            let before = chain.pass(&chunk, |carry| {
                let tallies = tiles.iter().map(|tile| tile.total);
                let (_, open) = tallies.fold((0, Element::from_word(carry.total)), merge::<O>);
                carry.after([keys.len() as u64, last.unwrap_or_default(), open.to_word()])
            })?;
            piece.close_runs(&tiles, Element::from_word(before.total), &mut totals);
            // SAFETY: the caller's contract, and the counts give each chunk a part of its own.
            unsafe {
                write_narrowed(&outputs[0], before.count, &keys);
                write_narrowed(&outputs[1], before.count, &totals);
            }
        }
        Some(())
    }
}

/// Some neighbouring values, and whether each closes the run before it.
struct Piece<O: Operator> {
    order: Order,
    closes: Vec<bool>,
    values: Vec<O::Item>,
}

impl<O: Operator> Piece<O> {
    fn stretches(
        &self,
        tile: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = (bool, O::Total)>> {
        let stretches = self.closes[tile * TILE..]
            .chunks(STRETCH)
            .zip(self.values[tile * TILE..].chunks(STRETCH));
        stretches.take(TILE / STRETCH).map(|(closes, values)| {
            closes.iter().zip(values).map(|(&closes, &value)| (closes, O::lift(value, self.order)))
        })
    }

    fn tiles(&self) -> Vec<Tile<Tally<O>>> {
        let tally =
            |tile| self.stretches(tile).map(|items| items.fold(Tally::<O>::default(), extend::<O>));
        (0..self.values.len().div_ceil(TILE))
            .map(|tile| Tile::new(tally(tile), merge::<O>))
            .collect()
    }

    /// Sets `totals` to the bits of the totals of the runs that close here.
    fn close_runs(&self, tiles: &[Tile<Tally<O>>], open: O::Total, totals: &mut Vec<u64>) {
        let closed: usize = tiles.iter().map(|tile| tile.total.0 as usize).sum();
        totals.resize(closed + 1, 0);
        let mut before = (0, open);
        for (number, tile) in tiles.iter().enumerate() {
            for (stretch, items) in self.stretches(number).enumerate() {
                items.fold(tile.start(before, stretch, merge::<O>), |tally, item| {
                    // The last write to a run's place is by the element that closes it.
                    totals[tally.0 as usize] = O::lower(tally.1, self.order).to_word();
                    extend::<O>(tally, item)
                });
            }
            before = merge::<O>(before, tile.total);
        }
        totals.pop();
    }
}

/// Writes the low bytes of `words` to `output` from `index` on, as [`write`] does.
unsafe fn write_narrowed(output: &Array<'_>, index: usize, words: &[u64]) {
    with_dtype!(output.dtype, T => {
        let items: Vec<T> = words.iter().map(|&word| T::from_word(word)).collect();
        // SAFETY: the caller's contract.
        unsafe { write(output, index, &items) }
    })
}
