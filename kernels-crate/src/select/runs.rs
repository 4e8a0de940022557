//! The kernel template that reduces each run of equal keys.
//!
//! It scans [`Tally`]s, and a run is written out by the element that follows it, so a run may span
//! any number of tiles and launches. Sums of floats are grouped by element index, here as on the
//! CPU: a thread's [`STRETCH`] from left to right, a warp's stretches as
//! [`warp::inclusive_scan`] does, then warps and tiles from left to right.
//! A stretch starts from `(tiles + warps) + stretches` before it.

use super::{Outcome, Output, ROWS, Select, bits};
use crate::block::warp_index;
use crate::element::Element;
use crate::fused::Rows;
use crate::scan::{Operator, WARPS, reports};
use crate::simt::memory::{self, GROUP};
use crate::simt::thread::index_1d;
use crate::simt::warp::{WARP_SIZE, sync_warp};
use crate::{shared_array, warp};

/// Neighbouring elements that a thread reduces.
pub const STRETCH: usize = ROWS * GROUP;
/// Elements that a block reduces.
pub const TILE: usize = WARPS * WARP_SIZE * STRETCH;

/// Of some neighbouring elements: how many runs they close, and the total of the one left open.
pub type Tally<O> = (u32, <O as Operator>::Total);

/// The tally of two neighbouring sets of elements.
#[inline(always)]
pub fn merge<O: Operator>(earlier: Tally<O>, later: Tally<O>) -> Tally<O> {
    (earlier.0 + later.0, if later.0 == 0 { O::merge(earlier.1, later.1) } else { later.1 })
}

/// The tally after one more element: whether it closes the open run, and its value.
#[inline(always)]
pub fn extend<O: Operator>(tally: Tally<O>, (closes, value): (bool, O::Total)) -> Tally<O> {
    let open = if closes { O::Total::default() } else { tally.1 };
    (tally.0 + u32::from(closes), O::merge(open, value))
}

/// Where a warp packs its run number `rank`. The gaps keep lanes to different banks when every
/// element closes a run.
#[inline(always)]
const fn slot(rank: usize) -> usize {
    rank + rank / STRETCH
}

/// Reduces the expression's second result over each run of its first.
///
/// So that few kernels serve all types, keys are widened to words, and so are values other than
/// those of a float sum. The outputs take their low bytes.
///
/// # Safety
/// The arrays hold the extent, the other arguments are as [`Select`] says, and there is a block of
/// [`WARPS`] warps for each [`TILE`]. The job's last launch counts one element more, which closes
/// the last run; the others have whole tiles.
#[inline(always)]
pub unsafe fn reduce_runs<O: Operator>(arguments: &Select) {
    let &Select { extent, outputs: [run_keys, run_totals], chain, previous, outcome, .. } =
        arguments;
    let packed =
        shared_array![u64; slot(TILE)].as_ptr().wrapping_add(warp_index() * slot(TILE / WARPS));
    let nothing = Tally::<O>::default();

    let first = index_1d() * STRETCH;
    // SAFETY: the caller's contract.
    let (key_before, keys, values) = unsafe {
        let key_before = arguments.element_before::<u64>(first);
        let rows = Rows::<ROWS>::evaluate(&extent, first, GROUP);
        (key_before, rows.values::<u64, 0>(), rows.values::<O::Item, 1>())
    };
    let (keys, values) = (keys.as_flattened(), values.as_flattened());
    let previous_key = |place: usize| if place == 0 { key_before } else { keys[place - 1] };

    let mut closes = bits(|row, place| {
        let place = row * GROUP + place;
        !run_keys.order.ties(previous_key(place), keys[place])
    });
    if first + STRETCH > extent.len {
        let end = extent.len.checked_sub(first).map_or(0, |place| 1u32 << place);
        closes = closes & end.saturating_sub(1) | end;
    }
    closes &= !u32::from(extent.position + first == 0);
    let closes_run = |place: usize| closes & 1 << place != 0;
    let element = |place| (closes_run(place), O::lift(values[place], run_totals.order));

    let tally = (0..STRETCH).map(element).fold(nothing, extend::<O>);
    let (before_lane, warp_tally) = warp::exclusive_scan(tally, nothing, merge::<O>);
    let pack = |word_before: &mut dyn FnMut(usize) -> u64| {
        let mut rank = before_lane.0;
        for place in 0..STRETCH {
            let word = word_before(place);
            if closes_run(place) {
                // SAFETY: each run has a slot of its own in the warp's part.
                unsafe { packed.add(slot(rank as usize)).write(word) };
                rank += 1;
            }
        }
    };
    pack(&mut |place| previous_key(place));

    let seed = (0, O::Total::from_word(previous.total));
    // SAFETY: the caller's contract; a barrier stands between each packing and copy.
    unsafe {
        let (before_warp, (count, total)) =
            chain.exclusive_scan::<_, WARPS>(warp_tally, nothing, seed, O::GROUPING, merge::<O>);
        if reports() {
            let last = keys[STRETCH - 1];
            memory::global(outcome).write(Outcome {
                count: count.into(),
                last,
                total: total.to_word(),
            });
        }
        write_narrowed(run_keys, before_warp.0 as usize, warp_tally.0, packed);
        sync_warp();
        let mut tally = merge::<O>(before_warp, before_lane);
        pack(&mut |place| {
            let closed = O::lower(tally.1, run_totals.order).to_word();
            tally = extend::<O>(tally, element(place));
            closed
        });
        sync_warp();
        write_narrowed(run_totals, before_warp.0 as usize, warp_tally.0, packed);
    }
}

/// Has the warp narrow `len` packed words into the elements from `index` on.
#[inline(always)]
unsafe fn write_narrowed(output: Output, index: usize, len: u32, words: *const u64) {
    // SAFETY: the caller has the words, and each arm has the output's size.
    unsafe {
        let word = |rank: u32| words.add(slot(rank as usize)).read();
        match output.size {
            1 => output.write(index, len, |rank| word(rank) as u8),
            2 => output.write(index, len, |rank| word(rank) as u16),
            4 => output.write(index, len, |rank| word(rank) as u32),
            _ => output.write(index, len, word),
        }
    }
}

entry_point!("select", "runs_integer_sum_8", Select, reduce_runs::<crate::scan::IntegerSum<u64>>);
entry_point!("select", "runs_float_sum_4", Select, reduce_runs::<crate::scan::FloatSum<f32>>);
entry_point!("select", "runs_float_sum_8", Select, reduce_runs::<crate::scan::FloatSum<f64>>);
entry_point!("select", "runs_extreme_8", Select, reduce_runs::<crate::scan::Extreme<u64>>);
