//! Reduces runs of equal keys, with the grouping that [`kernels::select::runs`] fixes.

use kernels::block::look_back::Grouping;
use kernels::scan::{Extreme, FloatSum, IntegerSum, Operator, OperatorKind, Order, WARPS};
use kernels::select::runs::{PART, SPAN, STRETCH, Tally, merge};
use kernels::simt::warp::WARP_SIZE;

use super::Runs;
use super::cpu::{differ_from_previous, element_before};
use super::pack::pack;
use crate::algorithms::scan::write;
use crate::algorithms::{Chunks, Cpu};
use crate::cpu::{BLOCK, Evaluator, vectorized};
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
        let (mut closes, mut values) = (Vec::new(), Vec::new());
        let (mut keys, mut totals, mut differs) = (Vec::new(), Vec::new(), [false; BLOCK]);
        for chunk in chunks {
            closes.clear();
            values.clear();
            totals.clear();
            keys.clear();
            let mut last = element_before::<u64>(&mut evaluator, chunk.start);
            evaluator.for_each_block(chunk.clone(), |block| {
                let (before, items) = (last, block.result(0));
                let starts = differ_from_previous(items, &mut last, key_order, &mut differs);
                keys.extend(before.filter(|_| starts[0]));
                pack(&mut keys, &items[..items.len() - 1], &starts[1..], true);
                closes.extend_from_slice(starts);
                values.extend_from_slice(block.result(1));
            });
            // The pass's first element starts a run, but closes none.
            closes[0] &= chunk.start > 0;
            if chunk.end == pass.len {
                keys.extend(last);
                closes.push(true);
                values.push(O::Item::default());
            }

            let parts = closes.chunks(PART).zip(values.chunks(PART));
            let parts: Vec<_> = parts
                .map(|(closes, values)| {
                    vectorized(
                        #[inline(always)]
                        || self.reduce_part::<O>(closes, values, &mut totals),
                    )
                })
                .collect();
            let tile = |parts: &[_]| parts.iter().copied().fold(Tally::<O>::default(), merge::<O>);
            let before = chain.pass(&chunk, |carry| {
                let tiles = parts.chunks(WARPS).map(tile);
                let (_, open) = tiles.fold((0, Element::from_word(carry.total)), merge::<O>);
                carry.after([keys.len() as u64, last.unwrap_or_default(), open.to_word()])
            })?;

            let mut earlier_tiles = (0, Element::from_word(before.total));
            for parts in parts.chunks(WARPS) {
                let earlier_parts = |number| merge::<O>(earlier_tiles, tile(&parts[..number]));
                for (number, &part) in parts.iter().enumerate() {
                    continue_run::<O>(&mut totals, earlier_parts(number), part);
                }
                earlier_tiles = earlier_parts(parts.len());
            }
            // SAFETY: the caller's contract, and the counts give each chunk a part of its own.
            unsafe {
                write_narrowed(&outputs[0], before.count, &keys, |key| key);
                write_narrowed(&outputs[1], before.count, &totals, |total| {
                    O::lower(total, self.order).to_word()
                });
            }
        }
        Some(())
    }

    /// Appends to `totals` those of the runs that a warp's part closes, as if nothing came before it.
    #[inline(always)]
    fn reduce_part<O: Operator>(
        &self,
        closes: &[bool],
        values: &[O::Item],
        totals: &mut Vec<O::Total>,
    ) -> Tally<O> {
        let (first, mut tally) = (totals.len(), Tally::<O>::default());
        let mut closed = [O::Total::default(); SPAN + 1];
        for (closes, values) in closes.chunks(SPAN).zip(values.chunks(SPAN)) {
            let (mut stretches, mut count) = ([Tally::<O>::default(); WARP_SIZE], 0);
            let elements = closes.chunks(STRETCH).zip(values.chunks(STRETCH));
            for (stretch, (closes, values)) in stretches.iter_mut().zip(elements) {
                *stretch = self.reduce_stretch::<O>(closes, values, &mut closed[count..]);
                count += stretch.0 as usize;
            }
            totals.extend_from_slice(&closed[..count]);

            let before_span = tally;
            for (stretch, through) in stretches.into_iter().zip(scan::<O>(stretches)) {
                continue_run::<O>(&mut totals[first..], tally, stretch);
                tally = merge::<O>(before_span, through);
            }
        }
        tally
    }

    /// Puts the totals of the runs that a thread's stretch closes at the start of `closed`.
    #[inline(always)]
    fn reduce_stretch<O: Operator>(
        &self,
        closes: &[bool],
        values: &[O::Item],
        closed: &mut [O::Total],
    ) -> Tally<O> {
        let (lift, nothing) = (|&value| O::lift(value, self.order), O::Total::default());
        if closes == [false; STRETCH] {
            return (0, values[..STRETCH].iter().map(lift).fold(nothing, O::merge));
        }
        let (mut count, mut open) = (0, nothing);
        for (&closes, value) in closes.iter().zip(values) {
            // The last write to a run's place is by the element that closes it.
            closed[count] = open;
            count += usize::from(closes);
            // Nothing has zero bits, and a choice between floats would be a branch.
            let kept = open.to_word() & u64::from(closes).wrapping_sub(1);
            open = O::merge(Element::from_word(kept), lift(value));
        }
        (count as u32, open)
    }
}

/// The tally through each of a warp's stretches.
#[inline(always)]
fn scan<O: Operator>(mut tallies: [Tally<O>; WARP_SIZE]) -> [Tally<O>; WARP_SIZE] {
    if O::GROUPING == Grouping::Any {
        (1..WARP_SIZE)
            .for_each(|lane| tallies[lane] = merge::<O>(tallies[lane - 1], tallies[lane]));
        return tallies;
    }
    // Apart, the counts and the totals make vectors.
    let (mut counts, mut totals) = (tallies.map(|tally| tally.0), tallies.map(|tally| tally.1));
    for level in 0..WARP_SIZE.ilog2() {
        let (earlier_counts, earlier_totals, distance) = (counts, totals, 1 << level);
        for lane in distance..WARP_SIZE {
            let earlier = (earlier_counts[lane - distance], earlier_totals[lane - distance]);
            (counts[lane], totals[lane]) =
                merge::<O>(earlier, (earlier_counts[lane], earlier_totals[lane]));
        }
    }
    std::array::from_fn(|lane| (counts[lane], totals[lane]))
}

/// If some elements with this `tally` close a run, merges into the first what came `before` them.
fn continue_run<O: Operator>(totals: &mut [O::Total], before: Tally<O>, tally: Tally<O>) {
    if tally.0 > 0 {
        let total = &mut totals[before.0 as usize];
        *total = O::merge(before.1, *total);
    }
}

/// Writes the low bytes of each item's `word` to `output` from `index` on, as [`write`] does.
unsafe fn write_narrowed<I: Copy>(
    output: &Array<'_>,
    index: usize,
    items: &[I],
    word: impl Fn(I) -> u64,
) {
    with_dtype!(output.dtype, T => {
        let items: Vec<T> = items.iter().map(|&item| T::from_word(word(item))).collect();
        // SAFETY: the caller's contract.
        unsafe { write(output, index, &items) }
    })
}
