//! Reduces runs of equal keys, with the grouping that [`kernels::select::runs`] fixes.

use kernels::scan::{Extreme, FloatSum, IntegerSum, Operator, OperatorKind, Order};
use kernels::select::runs::{STRETCH, TILE, Tally, extend, merge};

use super::{BLOCK, Evaluator, differ_from_previous, element_before, pack};
use crate::cpu::Crew;
use crate::cpu::scan::{Relay, Tile, write};
use crate::expr::Pass;
use crate::memory::Array;
use crate::{Element, Result, with_dtype};

/// Reduces the pass's second result over each run of its first, both widened as for the kernel.
/// Returns how many runs there are, with or without room.
///
/// # Safety
/// `outputs` are targets' arrays on the host, of the keys' and the values' own types.
pub unsafe fn reduce_runs(
    crew: Crew<'_>,
    pass: &Pass<'_>,
    (operator, order): (OperatorKind, Order),
    outputs: &[Array<'_>],
) -> Result<usize> {
    let reduce = match (operator, outputs[1].dtype.size()) {
        (OperatorKind::IntegerSum, _) => reduce_as::<IntegerSum<u64>>,
        (OperatorKind::FloatSum, 4) => reduce_as::<FloatSum<f32>>,
        (OperatorKind::FloatSum, _) => reduce_as::<FloatSum<f64>>,
        (OperatorKind::Extreme, _) => reduce_as::<Extreme<u64>>,
    };
    // SAFETY: the caller's contract.
    unsafe { reduce(crew, pass, order, outputs) }
}

unsafe fn reduce_as<O: Operator>(
    crew: Crew<'_>,
    pass: &Pass<'_>,
    order: Order,
    outputs: &[Array<'_>],
) -> Result<usize> {
    let key_order = Order::ascending(outputs[0].dtype);
    let worker = |relay: &Relay<(usize, O::Total)>| {
        let mut evaluator = Evaluator::new(pass);
        let mut piece = Piece::<O> { order, closes: Vec::new(), values: Vec::new() };
        let (mut keys, mut totals, mut differs) = (Vec::new(), Vec::new(), [false; BLOCK]);
        while let Some(range) = relay.take() {
            piece.closes.clear();
            piece.values.clear();
            keys.clear();
            let mut last = element_before::<u64>(&mut evaluator, range.start);
            evaluator.for_each_block(range.clone(), |block| {
                let starts =
                    differ_from_previous(block.result(0), &mut last, key_order, &mut differs);
                pack(&mut keys, block.result(0), starts, true);
                piece.closes.extend_from_slice(starts);
                piece.values.extend_from_slice(block.result(1));
            });
            // The job's first element starts a run, but closes none.
            piece.closes[0] &= range.start > 0;
            if range.end == pass.len {
                piece.closes.push(true);
                piece.values.push(O::Item::default());
            }

            let tiles = piece.tiles();
            let (started, open) = relay.pass(&range, |(started, open)| {
                let tallies = tiles.iter().map(|tile| tile.total);
                (started + keys.len(), tallies.fold((0, open), merge::<O>).1)
            });
            piece.close_runs(&tiles, open, &mut totals);
            // SAFETY: the caller's contract, and the counts give each piece a part of its own.
            unsafe {
                write_narrowed(&outputs[0], started, &keys);
                write_narrowed(&outputs[1], started.saturating_sub(1), &totals);
            }
        }
    };
    Ok(Relay::run(crew, pass.len, Default::default(), worker)?.0)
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
