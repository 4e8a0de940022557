//! The kernel template that reduces each run of equal keys.
//!
//! It scans [`Tally`]s, and a run is written out by the element that follows it, so a run may span
//! any number of tiles and launches. Sums of floats are grouped by element index, here as on the CPU:
//!
//! 1. a lane adds up each run in its [`STRETCH`] from left to right;
//! 2. the stretches of a [`SPAN`] are scanned as [`warp::inclusive_scan`] does;
//! 3. the spans of a warp's [`PART`], the parts of a [`TILE`], and the tiles are added from left to right;
//! 4. a run that began before the stretch that closes it comes to
//!    `(tiles + parts) + ((spans + stretches) + elements)`.
//!
//! So a warp needs the others only for the first run that it closes.

use super::{Output, Select, pass_on};
use crate::block::look_back::{Grouping, Window};
use crate::block::warp_index;
use crate::element::Element;
use crate::fused::Rows;
use crate::scan::{Operator, WARPS, reports};
use crate::simt::memory::{self, GROUP};
use crate::simt::thread::{block_idx_x, keep_loop_rolled};
use crate::simt::warp::{
    WARP_SIZE, lane_id, lanemask_ge, sync_warp, warp_shuffle_idx, warp_shuffle_up, warp_vote_ballot,
};
use crate::{shared_array, warp};

const ROWS: usize = 2;
/// Neighbouring elements that a lane reduces at a time.
pub const STRETCH: usize = ROWS * GROUP;
/// Elements that a warp reduces at a time.
pub const SPAN: usize = WARP_SIZE * STRETCH;
/// Elements that a warp reduces.
pub const PART: usize = 4 * SPAN;
/// Elements that a block reduces.
pub const TILE: usize = WARPS * PART;

/// Of some neighbouring elements: how many runs they close, and the total of the one left open.
pub type Tally<O> = (u32, <O as Operator>::Total);

/// The tally of two neighbouring sets of elements.
#[inline(always)]
pub fn merge<O: Operator>(earlier: Tally<O>, later: Tally<O>) -> Tally<O> {
    (earlier.0 + later.0, if later.0 == 0 { O::merge(earlier.1, later.1) } else { later.1 })
}

/// Where a warp packs its run number `rank`. The gaps keep lanes to different banks when every
/// element closes a run.
#[inline(always)]
const fn slot(rank: u32) -> usize {
    (rank + rank / 16) as usize
}

/// A warp's shared memory, for as many runs as a span can close.
#[derive(Clone, Copy)]
struct Room<T> {
    keys: [u64; slot(SPAN as u32)],
    totals: [T; slot(SPAN as u32)],
    /// The key before the part. Registers are scarcest while it waits here.
    key_before: u64,
}

/// A warp on its way through its part. It packs the runs that it closes in its room.
struct Walk<'a, O: Operator> {
    arguments: &'a Select,
    room: *mut Room<O::Total>,
    /// The index of the part's first element.
    start: usize,
    /// In the last lane, the key before the next span.
    last: u64,
    /// That of the spans so far.
    tally: Tally<O>,
    /// How many of their runs have made room for later ones.
    dropped: u32,
}

impl<O: Operator> Walk<'_, O> {
    /// The key and the total of a packed run.
    #[inline(always)]
    unsafe fn run(&self, rank: u32) -> (*mut u64, *mut O::Total) {
        // SAFETY: the caller's rank is below `SPAN`.
        unsafe {
            let (keys, totals) = (&raw mut (*self.room).keys, &raw mut (*self.room).totals);
            (keys.cast::<u64>().add(slot(rank)), totals.cast::<O::Total>().add(slot(rank)))
        }
    }

    /// Reduces the next span, which has this `number`, and tells whether its runs displaced others.
    #[inline(always)]
    unsafe fn advance(&mut self, number: u32, ahead: Option<usize>) -> bool {
        let &Select { extent, outputs: [run_keys, run_totals], .. } = self.arguments;
        let first = self.start + number as usize * SPAN + lane_id() as usize * STRETCH;
        // SAFETY: the kernel template's contract.
        let (keys, values) = unsafe {
            if let Some(ahead) = ahead {
                Rows::<1>::prefetch(&extent, first + ahead, 0);
            }
            let rows = Rows::<ROWS>::evaluate(&extent, first, GROUP);
            (rows.values::<u64, 0>(), rows.values::<O::Item, 1>())
        };
        let (keys, values) = (keys.as_flattened(), values.as_flattened());
        let key_before = pass_on(keys[STRETCH - 1], &mut self.last);
        let previous_key = |place: usize| if place == 0 { key_before } else { keys[place - 1] };

        let differing = |ties: &dyn Fn(u64, u64) -> bool| {
            let differs = |place| u32::from(!ties(previous_key(place), keys[place]));
            (0..STRETCH).fold(0, |bits, place| bits | differs(place) << place)
        };
        let mut closes = match run_keys.order.has_nans() {
            true => differing(&|a, b| run_keys.order.ties(a, b)),
            false => differing(&|a, b| a == b),
        };
        if first + STRETCH > extent.len {
            let end = extent.len.checked_sub(first).map_or(0, |place| 1u32 << place);
            closes = closes & end.saturating_sub(1) | end;
        }
        closes &= !u32::from(extent.position + first == 0);

        let (earlier, count) = warp::exclusive_scan(closes.count_ones(), 0, |a, b| a + b);
        let is_full = self.tally.0 + count - self.dropped > SPAN as u32;
        if is_full {
            self.dropped = self.tally.0;
        }
        let first_rank = self.tally.0 - self.dropped + earlier;
        let (mut rank, mut open) = (first_rank, O::Total::default());
        sync_warp();
        for (place, &value) in values.iter().enumerate() {
            if closes & 1 << place != 0 {
                // SAFETY: each run has a slot of its own in the warp's room.
                unsafe {
                    self.run(rank).0.write(previous_key(place));
                    self.run(rank).1.write(open);
                }
                (rank, open) = (rank + 1, O::Total::default());
            }
            open = O::merge(open, O::lift(value, run_totals.order));
        }

        let (before, through) = scan_open_runs::<O>(self.tally.1, closes != 0, open);
        if closes != 0 {
            // SAFETY: this lane has just written it.
            unsafe { self.continue_run(first_rank, before) };
        }
        self.tally = (self.tally.0 + count, through);
        is_full
    }

    /// Merges into a packed run the total of what came `before`.
    #[inline(always)]
    unsafe fn continue_run(&self, rank: u32, before: O::Total) {
        // SAFETY: the caller has the slot to itself.
        unsafe {
            let total = self.run(rank).1;
            total.write(O::merge(before, total.read()));
        }
    }

    /// Writes out the packed runs, given the tally of all `before` the part.
    #[inline(always)]
    unsafe fn flush(&mut self, before: Tally<O>) {
        let [run_keys, run_totals] = self.arguments.outputs;
        let (index, len) = ((before.0 + self.dropped) as usize, self.tally.0 - self.dropped);
        // SAFETY: the kernel template's contract; barriers part the lanes' uses of the slots.
        unsafe {
            sync_warp();
            if (self.dropped == 0) & (len > 0) & (lane_id() == 0) {
                self.continue_run(0, before.1);
            }
            sync_warp();
            // Each store of the lanes falls in one aligned line.
            let skipped = index as u32 % WARP_SIZE as u32;
            for done in (0..skipped + len).step_by(WARP_SIZE) {
                keep_loop_rolled();
                let rank = (done + lane_id()).wrapping_sub(skipped);
                if rank < len {
                    let ((key, total), index) = (self.run(rank), index + rank as usize);
                    store_narrowed(run_keys, index, key.read());
                    store_narrowed(
                        run_totals,
                        index,
                        O::lower(total.read(), run_totals.order).to_word(),
                    );
                }
            }
        }
        self.dropped = self.tally.0;
    }
}

/// Takes the total of the run that is open before a span, and of the one that each stretch leaves
/// open. Gives that of the run which is open before this lane's stretch, and after the span.
///
/// It is a scan of tallies, in which one vote does the work of their counts.
#[inline(always)]
fn scan_open_runs<O: Operator>(
    before_span: O::Total,
    closes: bool,
    mut open: O::Total,
) -> (O::Total, O::Total) {
    let closers = warp_vote_ballot(closes) & !(lanemask_ge() << 1);
    let reach = lane_id() - (closers | 1).ilog2();
    for level in 0..WARP_SIZE.ilog2() {
        let earlier = warp_shuffle_up(open, 1 << level);
        if reach >= 1 << level {
            open = O::merge(earlier, open);
        }
    }
    let through = if closers == 0 { O::merge(before_span, open) } else { open };
    let before = warp_shuffle_up(through, 1);
    (
        if lane_id() == 0 { before_span } else { before },
        warp_shuffle_idx(through, WARP_SIZE as u32 - 1),
    )
}

/// The tally of the tiles in a window of the look-back. The totals before the last tile that closes
/// a run make no difference, which as a rule leaves few to add in order.
#[inline(always)]
fn merge_tiles<O: Operator>(tallies: Window<Tally<O>>) -> Tally<O> {
    let count = tallies.map(|tally| tally.0).merge(0, Grouping::Any, |a, b| a + b);
    let open = tallies.since_last(|tally| tally.0 > 0).map(|tally| tally.1);
    (count, open.merge(O::Total::default(), O::GROUPING, O::merge))
}

/// Reduces the expression's second result over each run of its first.
///
/// So that few kernels serve all types, keys are widened to words, and so are values other than
/// those of a float sum. The outputs take their low bytes.
///
/// A warp whose runs do not all fit in shared memory keeps the last. Once it knows where they go,
/// it goes through the earlier spans again, which the cache still holds.
///
/// # Safety
/// The arrays hold the extent, the other arguments are as [`Select`] says, and there is a block of
/// [`WARPS`] warps for each [`TILE`]. The job's last launch counts one element more, which closes
/// the last run; the others have whole tiles.
#[inline(always)]
pub unsafe fn reduce_runs<O: Operator>(arguments: &Select) {
    let &Select { extent, ahead, chain, previous, outcome, .. } = arguments;
    let room = shared_array![Room<O::Total>; WARPS].as_ptr().wrapping_add(warp_index());
    let start = block_idx_x() as usize * TILE + warp_index() * PART;
    let (nothing, seed) = (Tally::<O>::default(), (0, O::Total::from_word(previous.total)));

    // SAFETY: the caller's contract, and each warp has its own room.
    unsafe {
        let set_out =
            move |last| Walk::<O> { arguments, room, start, last, tally: nothing, dropped: 0 };
        let (mut walk, mut displaced_spans) = (set_out(arguments.element_before(start)), 0);
        if lane_id() == 0 {
            (*room).key_before = walk.last;
        }
        // Decided for the block: the assembler then sees that lanes never part at the loop's branch.
        let spans =
            (extent.len + 1 - block_idx_x() as usize * TILE).min(PART).div_ceil(SPAN) as u32;
        for span in 0..spans {
            keep_loop_rolled();
            if walk.advance(span, Some(ahead)) {
                displaced_spans = span;
            }
        }

        let outcome = memory::global(outcome);
        if reports() {
            (*outcome).last = walk.last;
        }
        let (before, (count, total)) = chain.exclusive_scan_by::<_, WARPS>(
            walk.tally,
            nothing,
            seed,
            merge::<O>,
            merge_tiles::<O>,
        );
        if reports() {
            ((*outcome).count, (*outcome).total) = (count.into(), total.to_word());
        }

        walk.flush(before);
        let mut walk = set_out((*room).key_before);
        for span in 0..displaced_spans {
            keep_loop_rolled();
            walk.advance(span, None);
            walk.flush(before);
        }
    }
}

/// Stores a word's low bytes at `index`, if there is room.
#[inline(always)]
unsafe fn store_narrowed(output: Output, index: usize, word: u64) {
    if index < output.room {
        // SAFETY: the array has that room.
        unsafe { memory::store_low_bytes(output.start.add(index * output.size), output.size, word) }
    }
}

entry_point!("select", "runs_integer_sum_8", Select, reduce_runs::<crate::scan::IntegerSum<u64>>);
entry_point!("select", "runs_float_sum_4", Select, reduce_runs::<crate::scan::FloatSum<f32>>);
entry_point!("select", "runs_float_sum_8", Select, reduce_runs::<crate::scan::FloatSum<f64>>);
entry_point!("select", "runs_extreme_8", Select, reduce_runs::<crate::scan::Extreme<u64>>);
