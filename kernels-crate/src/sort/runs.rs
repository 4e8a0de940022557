//! The end of a sort whose passes were over the high bytes alone: keys that agree in those form a
//! *run*, and each finds its place there by counting the keys that come before it.
//!
//! [`sort_runs`] does so in shared memory. The few runs that are too long for that, and not in order
//! already, it leaves to [`sort_long_runs`], which shares each among the whole device. If that would
//! take too long, the sort goes on with passes over all bytes.

use core::array::from_fn;
use core::ops::Range;

use super::coding::{Code, Coding};
use super::passes::Plan;
use super::tile::{AHEAD, Route};
use crate::block::{exclusive_scan, warp_index};
use crate::fused::for_each_row;
use crate::simt::atomic;
use crate::simt::memory::{global, store_scattered};
use crate::simt::thread::{block_idx_x, grid_dim_x, index_1d, keep_loop_rolled, sync_threads};
use crate::simt::warp::{WARP_SIZE, lane_id, lanemask_lt, warp_shuffle_idx, warp_vote_ballot};
use crate::{shared_array, warp};

/// Threads in a block of either kernel.
pub const RUN_THREADS: usize = 512;
/// Registers for each thread, so that a multiprocessor holds two blocks.
pub const RUN_REGISTERS: usize = 64;
const ITEMS: usize = 8;
/// The keys that a block looks at: a tile, and enough beyond it to see any short run end.
const VIEW: usize = RUN_THREADS * ITEMS;
/// The fewest keys in a long run.
pub const LONG_RUN: usize = 512;
/// A block sorts the runs that start among this many keys.
pub const RUN_TILE: usize = VIEW - LONG_RUN;
const _: () = assert!(RUN_TILE.is_multiple_of(WARP_SIZE * ITEMS), "a tile ends where a warp does");

/// No place, such as that of a key which another block moves.
const NOWHERE: u32 = u32::MAX;

const MOST_LONG_RUNS: usize = 1024;
/// The comparisons that long runs may take, for each key of the sort.
const COMPARISONS: u64 = 96;

/// The long runs that are out of order.
#[repr(C)]
pub struct LongRuns {
    count: u64,
    /// The sum of the squares of their lengths.
    comparisons: u64,
    /// The start and the end of each.
    bounds: [[usize; 2]; MOST_LONG_RUNS],
}

/// The argument of both kernels. They do nothing unless the plan has high passes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Runs {
    /// From codes, in the order of their high bytes, to keys.
    pub keys: Route,
    /// The values that go with them.
    pub values: Route,
    /// Elements in each array.
    pub len: usize,
    /// What made the codes.
    pub coding: Coding,
    /// The plan.
    pub plan: *mut Plan,
    /// Zeros at first.
    pub long_runs: *mut LongRuns,
    /// A zero for every [`LONG_RUN`] keys. It counts the reports of the long run that starts there.
    pub reports: *mut u32,
}

impl Runs {
    /// What the key at `index`, which exists, is sorted by.
    #[inline(always)]
    unsafe fn code(&self, index: usize) -> u64 {
        // SAFETY: the caller's contract.
        self.coding.clamp(unsafe { self.keys.from.at::<u64>(index).read() })
    }

    /// Lists the long run that holds the key at `index`, unless another block has.
    #[inline(always)]
    unsafe fn report(&self, index: usize, low_bits: u32) {
        // SAFETY: the caller's contract; searches stay below `len`, and each entry has one writer.
        unsafe {
            let high = self.code(index) >> low_bits;
            let first_reaching = |high: u64| {
                let (mut start, mut end) = (0, self.len);
                while start < end {
                    keep_loop_rolled();
                    let middle = (start + end) / 2;
                    let is_below = self.code(middle) >> low_bits < high;
                    (start, end) = if is_below { (middle + 1, end) } else { (start, middle) };
                }
                start
            };
            let (start, end) = (first_reaching(high), first_reaching(high + 1));
            if atomic::add(global(self.reports).add(start / LONG_RUN), 1) == 0 {
                let (list, len) = (global(self.long_runs), (end - start).min(1 << 26) as u64);
                atomic::add(&raw mut (*list).comparisons, len * len);
                let number = atomic::add(&raw mut (*list).count, 1) as usize;
                if number < MOST_LONG_RUNS {
                    (*list).bounds[number] = [start, end];
                }
            }
        }
    }

    /// Moves a thread's values, which lie a warp apart from index `first` on, to their places after
    /// index `base`.
    #[inline(always)]
    unsafe fn move_values<const N: usize>(&self, first: usize, base: usize, places: [u32; N]) {
        #[inline(always)]
        unsafe fn move_as<V: Code, const N: usize>(
            runs: &Runs,
            first: usize,
            base: usize,
            places: [u32; N],
        ) {
            let available = runs.len.saturating_sub(first).min(VIEW) as u32;
            // SAFETY: loads stop at `len`, and the places are below it.
            unsafe {
                let values = runs.values.from.load::<V, N, WARP_SIZE>(first, Some(available));
                for item in 0..N {
                    if places[item] != NOWHERE {
                        runs.values.to.store(base + places[item] as usize, values[item].to_word());
                    }
                }
            }
        }
        // SAFETY: the caller's contract.
        unsafe {
            match self.values.from.width {
                0 => {}
                8 => move_as::<u64, N>(self, first, base, places),
                _ => move_as::<u32, N>(self, first, base, places),
            }
        }
    }
}

/// How many of the `tags` in `run` are less than `own`.
///
/// # Safety
/// They are readable, and so is the one after them.
#[inline(always)]
unsafe fn rank(own: u64, tags: *const u64, run: Range<u32>) -> u32 {
    let (mut less, mut other) = (0, run.start);
    while other < run.end {
        keep_loop_rolled();
        // SAFETY: the caller's contract.
        let [one, next] = unsafe { tags.add(other as usize).cast::<[u64; 2]>().read() };
        less += u32::from(one < own) + u32::from((next < own) & (other + 1 < run.end));
        other += 2;
    }
    less
}

/// # Safety
/// The launch is as [`Runs`] describes, with a block of [`RUN_THREADS`] for each tile.
#[inline(always)]
pub unsafe fn sort_runs(arguments: &Runs) {
    let Runs { keys, coding, .. } = *arguments;
    // Each key's low bits and then its position, so that no two are equal. One more is at each end.
    let tags = shared_array![u64; VIEW + 2].as_ptr().wrapping_add(1);
    // Run 0 is the rest of one that started before the tile.
    let starts = shared_array![u16; VIEW + 2];
    let is_unsorted = shared_array![bool; VIEW + 1];
    let last_run = shared_array![u32; 1];
    let totals = shared_array![u32; RUN_THREADS / WARP_SIZE];

    // SAFETY: a barrier ends each step that writes shared memory before the next step reads it, and
    // threads that mark one run write the same. Keys are read below `len`, and stay in their runs.
    unsafe {
        let Plan { high, low_bits, .. } = global(arguments.plan).read();
        if high.passes == 0 {
            return;
        }
        let first = block_idx_x() as usize * RUN_TILE;
        let len = (arguments.len - first).min(VIEW) as u32;
        let own = (warp_index() * WARP_SIZE * ITEMS) as u32 + lane_id();
        let position = |item: usize| own + (item * WARP_SIZE) as u32;
        let tag = |item: usize| tags.add(own as usize).add(item * WARP_SIZE);
        let available = (len < VIEW as u32).then(|| len.saturating_sub(own));
        let codes = keys.from.load::<u64, ITEMS, WARP_SIZE>(first + own as usize, available);
        let mut above = arguments.code((first + (own - lane_id()).min(len) as usize).max(1) - 1);
        if first + AHEAD + RUN_TILE <= arguments.len {
            keys.from.prefetch(RUN_THREADS as u32, first + AHEAD, RUN_TILE as u32);
            arguments.values.from.prefetch(RUN_THREADS as u32, first + AHEAD, RUN_TILE as u32);
        }
        if own == 0 {
            tags.sub(1).write(above << (64 - low_bits));
            tags.add(VIEW).write(0);
            is_unsorted.write(0, false);
            starts.write(0, 0);
        }

        // A bit for each item that starts a run.
        let mut heads = u32::from(first + own as usize == 0);
        for (item, code) in codes.into_iter().enumerate() {
            let code = coding.clamp(code);
            let passed_on = if lane_id() == WARP_SIZE as u32 - 1 { above } else { code };
            let previous =
                warp_shuffle_idx(passed_on, lane_id().wrapping_sub(1) % WARP_SIZE as u32);
            let is_head = ((code ^ previous) >> low_bits != 0) | (position(item) >= len);
            heads |= u32::from(is_head) << item;
            tag(item).write(code << (64 - low_bits) | u64::from(position(item)));
            is_unsorted.write(own as usize + item * WARP_SIZE + 1, false);
            above = code;
        }

        let (earlier, count) = exclusive_scan(heads.count_ones(), 0, totals, |a, b| a + b);
        if own == RUN_TILE as u32 {
            last_run.write(0, earlier);
            starts.write(count as usize + 1, VIEW as u16);
        }
        let mut earlier = warp_shuffle_idx(earlier, 0);
        let runs: [u32; ITEMS] = from_fn(|item| {
            let is_head = heads >> item & 1 == 1;
            let lanes = warp_vote_ballot(is_head);
            let run = earlier + (lanes & lanemask_lt()).count_ones() + u32::from(is_head);
            earlier += lanes.count_ones();
            if is_head {
                starts.write(run as usize, position(item) as u16);
            }
            if !is_head & (tag(item).read() < tag(item).sub(1).read()) {
                is_unsorted.write(run as usize, true);
            }
            run
        });
        sync_threads();

        // A run is the block's that sees all of it. One that none does is cut where the tiles meet.
        let end_of = |run: u32| u32::from(starts.read(run as usize + 1));
        let from = Some(end_of(0)).filter(|&end| end < LONG_RUN as u32).unwrap_or(0);
        let to = Some(end_of(last_run.read(0))).filter(|&end| end < VIEW as u32);
        let to = to.unwrap_or(RUN_TILE as u32).min(len);

        let (mut places, mut unsorted_long_run) = ([NOWHERE; ITEMS], NOWHERE);
        for_each_row!(ITEM < ITEMS => {
            let (item, mut place) = (ITEM % ITEMS, position(ITEM));
            if (from <= place) & (place < to) {
                if is_unsorted.read(runs[item] as usize) {
                    let run = u32::from(starts.read(runs[item] as usize))..end_of(runs[item]);
                    if run.end - run.start < LONG_RUN as u32 {
                        place = run.start + rank(tag(item).read(), tags, run);
                    } else if place == run.start {
                        unsorted_long_run = place;
                    }
                }
                places[item] = place;
                if keys.to.holds::<u64>() {
                    let target = (keys.to.address as *mut u64).add(first).add(place as usize);
                    store_scattered(target, coding.decode(codes[item]));
                }
            }
        });
        arguments.move_values(first + own as usize, first, places);
        const { assert!(WARP_SIZE * ITEMS <= LONG_RUN, "a thread meets the start of one at most") };
        if unsorted_long_run != NOWHERE {
            arguments.report(first + unsorted_long_run as usize, low_bits);
        }
    }
}

/// A warp places a key at a time.
///
/// # Safety
/// The launch is as [`Runs`] describes, with blocks of [`RUN_THREADS`], and follows [`sort_runs`].
#[inline(always)]
pub unsafe fn sort_long_runs(arguments: &Runs) {
    let Runs { keys, coding, len, .. } = *arguments;
    // SAFETY: the caller's contract. The runs lie below `len`, and each key gets a place of its own.
    unsafe {
        let (list, plan) = (&*global(arguments.long_runs), global(arguments.plan));
        if list.count > MOST_LONG_RUNS as u64 || list.comparisons > COMPARISONS * len as u64 {
            if index_1d() == 0 {
                (*plan).all = (*plan).retry;
            }
            return;
        }
        let mut own = index_1d() / WARP_SIZE;
        for &[start, end] in list.bounds.iter().take(list.count as usize) {
            keep_loop_rolled();
            while start + own < end {
                let (index, mut before) = (start + own, 0_u32);
                let code = arguments.code(index);
                for other in (lane_id()..(end - start) as u32).step_by(WARP_SIZE) {
                    let its = arguments.code(start + other as usize);
                    before += u32::from((its < code) | (its == code) & (other < own as u32));
                }
                let target = start + warp::reduce(before, |a, b| a + b) as usize;
                if lane_id() == 0 {
                    keys.to.store(target, coding.decode(keys.from.at::<u64>(index).read()));
                    arguments.move_values(index, target, [0]);
                }
                own += grid_dim_x() as usize * (RUN_THREADS / WARP_SIZE);
            }
            own -= end - start;
        }
    }
}
