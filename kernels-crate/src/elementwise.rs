//! The kernel templates that map and reduce, for any number of inputs, outputs and reductions.

use core::marker::PhantomData;

use crate::fused::{self, Extent, Rows};
use crate::ops::fold::{Fold, LANES, Partial, TILE};
use crate::simt::memory::{self, GROUP};
use crate::simt::placeholder;
use crate::simt::thread::{block_idx_x, grid_dim_x, keep_loop_rolled, thread_idx_x};
use crate::simt::warp::{Shuffle, WARP_SIZE, lane_id, sync_warp, warp_shuffle_idx};
use crate::{block, shared_array, warp};

/// Threads in a block of each kernel template.
pub const THREADS: usize = 256;
const WARPS: usize = THREADS / WARP_SIZE;

/// Elements that a block of [`map`] handles for each row.
pub const MAP_ROW: usize = THREADS * GROUP;
/// Elements that a block of a reduction handles: a tile for each warp.
pub const REDUCE_BLOCK: usize = WARPS * TILE;

/// Children of a [`Node`]: as many as a warp merges at once.
const FAN_IN: u32 = (WARP_SIZE * GROUP) as u32;
const _: () = assert!(LANES == WARP_SIZE * GROUP);

/// Stores the expressions' results.
///
/// # Safety
/// The arrays hold the extent, and there is a block for each `ROWS * MAP_ROW` elements.
#[inline(always)]
pub unsafe fn map<const ROWS: usize>(extent: &Extent) {
    let first = block_idx_x() as usize * ROWS * MAP_ROW + thread_idx_x() as usize * GROUP;
    // SAFETY: the caller's contract; threads have different rows.
    unsafe { Rows::<ROWS>::evaluate(extent, first, MAP_ROW).emit() }
}

/// The arguments of [`reduce_light`] and [`reduce_heavy`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reduce {
    /// The elements to reduce.
    pub extent: Extent,
    /// [`nodes_for`] nodes for each reduction, with their counters at zero, as a launch leaves them.
    pub trees: *mut Node,
    /// Room for each reduction's result.
    pub results: *mut Partial,
    /// Whether [`reduce_heavy`], which has few loads in flight, may fetch its inputs ahead.
    pub prefetches: bool,
}

/// Where up to 128 blocks, or nodes of the level below, leave their results.
#[repr(C)]
pub struct Node {
    children: [Partial; FAN_IN as usize],
    arrivals: u32,
}

/// Nodes in the tree over `blocks` blocks.
#[inline(always)]
pub fn nodes_for(mut blocks: u32) -> usize {
    let mut nodes = 0;
    while blocks > 1 {
        blocks = blocks.div_ceil(FAN_IN);
        nodes += blocks;
    }
    nodes as usize
}

/// Reduces the expressions in the order that [`fold`](crate::ops::fold) fixes, in one launch, and
/// stores those that have an output. Each thread keeps four rows of loads in flight.
///
/// # Safety
/// The arrays hold the extent, the other arguments are as [`Reduce`] says, and there is a block
/// for each `REDUCE_BLOCK` elements.
#[inline(always)]
pub unsafe fn reduce_light(&Reduce { extent, trees, results, .. }: &Reduce) {
    const ROWS: usize = 4;
    let tile = (block_idx_x() as usize * WARPS + block::warp_index()) * TILE;
    let end = extent.len.min(tile + TILE);
    let mut first = tile + lane_id() as usize * GROUP;
    let whole = tile + TILE <= extent.aligned_len;
    // A whole tile has a loop to itself, with no test in it for the end.
    while whole && first < end {
        keep_loop_rolled();
        // SAFETY: the caller's contract; threads have different rows, and the tile is whole.
        unsafe { Rows::<ROWS>::evaluate_as(true, &extent, first, LANES).emit() };
        first += ROWS * LANES;
    }
    while first < end {
        keep_loop_rolled();
        // SAFETY: the caller's contract; threads have different rows.
        unsafe { Rows::<1>::evaluate_as(false, &extent, first, LANES).emit() };
        first += LANES;
    }
    // SAFETY: the caller's contract; every thread gets here.
    unsafe { placeholder::finish(trees.cast(), results.cast()) }
}

/// As [`reduce_light`], for an expression that is long enough to hide the wait for its loads, and
/// slow to compile: the kernel has one copy of it, where that has five.
///
/// # Safety
/// As for that.
#[inline(always)]
pub unsafe fn reduce_heavy(&Reduce { extent, trees, results, prefetches }: &Reduce) {
    const AHEAD: u32 = 2 * LANES as u32;
    let start = block_idx_x() as usize * REDUCE_BLOCK;
    // Decided for the block: the assembler then sees that lanes never part at its branches.
    let whole = start + REDUCE_BLOCK <= extent.aligned_len;
    let mut first = start + block::warp_index() * TILE + lane_id() as usize * GROUP;
    // The loop goes by the elements from `first` on, which take 32 bits where `first` takes 64.
    let mut left = extent.len.saturating_sub(first).min(TILE) as i32;
    while left > 0 {
        keep_loop_rolled();
        // SAFETY: the caller's contract; threads have different rows.
        unsafe {
            if prefetches && left > AHEAD as i32 {
                placeholder::prefetch::<0>(first, AHEAD);
            }
            fused::emit_group(whole, &extent, first, left as u32);
        }
        (first, left) = (first + LANES, left - LANES as i32);
    }
    // SAFETY: the caller's contract; every thread gets here.
    unsafe { placeholder::finish(trees.cast(), results.cast()) }
}

/// A partial result of which only the words in use pass between lanes.
struct State<F>(Partial, PhantomData<F>);

impl<F> Clone for State<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for State<F> {}

impl<F: Fold> Shuffle for State<F> {
    #[inline(always)]
    fn map_pieces(self, exchange: impl Fn(u32) -> u32 + Copy) -> Self {
        let mut partial = [0; 3];
        for (exchanged, word) in partial.iter_mut().zip(self.0).take(F::WORDS) {
            *exchanged = word.map_pieces(exchange);
        }
        Self(partial, PhantomData)
    }
}

impl<F: Fold> State<F> {
    #[inline(always)]
    fn of(neighbours: [Partial; GROUP]) -> Self {
        Self(block::merge_pairwise(neighbours, F::merge), PhantomData)
    }

    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        Self(F::merge(self.0, later.0), PhantomData)
    }
}

/// Merges one reduction's lanes across the launch, and writes the result.
///
/// Each block leaves its total in a node. The block that completes a node merges it and carries
/// that total up a level, so none ever waits, and the order does not depend on which came last.
///
/// # Safety
/// Every thread of the launch calls this; `tree` and `result` are one reduction's, of [`Reduce`].
#[inline(always)]
pub unsafe fn finish<F: Fold>(lanes: [Partial; GROUP], tree: *mut Node, result: *mut Partial) {
    let totals = shared_array![State<F>; WARPS];
    // SAFETY: the block has `WARPS` warps, and nothing else uses `totals`.
    let total = unsafe { block::reduce(State::<F>::of(lanes), totals, State::merge) };
    if block::warp_index() > 0 {
        return;
    }
    let mut total = total.map_or([0; 3], |total| total.0);
    let (mut level, mut index, mut count) = (tree, block_idx_x(), grid_dim_x());
    while count > 1 {
        keep_loop_rolled();
        let children = FAN_IN.min(count - index / FAN_IN * FAN_IN);
        // SAFETY: the tree has this node. Each child has one writer, and is read only by the
        // last to arrive, after all have been written.
        unsafe {
            let node = level.add((index / FAN_IN) as usize);
            let first_child = (&raw mut (*node).children).cast::<Partial>();
            let child = |number: u32| first_child.add(number as usize);
            let last = lane_id() == 0 && {
                // For the unused words, LLVM would peel a copy off this loop.
                child(index % FAN_IN)
                    .cast::<u64>()
                    .copy_from_nonoverlapping(total.as_ptr(), F::WORDS);
                memory::arrives_last(&raw mut (*node).arrivals, children)
            };
            if !warp_shuffle_idx(last, 0) {
                return;
            }
            sync_warp();
            let read = |number| if number < children { child(number).read() } else { [0; 3] };
            let first = lane_id() * GROUP as u32;
            let mine = [read(first), read(first + 1), read(first + 2), read(first + 3)];
            total = warp::reduce(State::<F>::of(mine), State::merge).0;
            (index, count) = (index / FAN_IN, count.div_ceil(FAN_IN));
            level = level.add(count as usize);
        }
    }
    if lane_id() == 0 {
        // SAFETY: one thread of the launch gets here.
        unsafe { result.write(total) };
    }
}

entry_point!("elementwise", "map_1", Extent, map::<1>);
entry_point!("elementwise", "map_4", Extent, map::<4>);
entry_point!("elementwise", "reduce_1", Reduce, reduce_heavy);
entry_point!("elementwise", "reduce_4", Reduce, reduce_light);

/// The inlined functions of each fold.
#[cfg(ptx_module = "ops")]
mod inlined {
    use super::*;
    use crate::ops::fold::{FirstGreatest, FloatSum, Greatest, IntegerSum, Moments};

    #[inline(always)]
    unsafe fn take_states() -> [Partial; GROUP] {
        // SAFETY: the linker passes the lanes' first words next, then their second and their third.
        let [a, b, c] = unsafe {
            [placeholder::take_group(), placeholder::take_group(), placeholder::take_group()]
        };
        [0, 1, 2, 3].map(|lane| [a[lane], b[lane], c[lane]])
    }

    /// Takes the group's position and, if `PARTIAL`, its count, then the lanes' states and words.
    #[inline(always)]
    unsafe fn absorb<F: Fold, const PARTIAL: bool>() {
        // SAFETY: the linker passes these operands.
        let (position, count, states, words) = unsafe {
            let position = placeholder::take::<u64>();
            let count = if PARTIAL { placeholder::take::<u32>() as usize } else { GROUP };
            (position, count, take_states(), placeholder::take_group::<u64>())
        };
        let states = F::absorb_row(states, words, position, count);
        placeholder::give::<0, u64>(states.map(|state| state[0]));
        placeholder::give::<4, u64>(states.map(|state| state[1]));
        placeholder::give::<8, u64>(states.map(|state| state[2]));
    }

    /// Takes the trees, the results, the reduction's number and the state of each lane.
    #[inline(always)]
    unsafe fn finish_one<F: Fold>() {
        // SAFETY: the linker passes these operands, and the rest is the placeholder's contract.
        unsafe {
            let trees = memory::global(placeholder::take::<u64>() as *mut Node);
            let results = memory::global(placeholder::take::<u64>() as *mut Partial);
            let number = placeholder::take::<u64>() as usize;
            let lanes = take_states();
            let tree = trees.add(number * nodes_for(grid_dim_x()));
            finish::<F>(lanes, tree, results.add(number));
        }
    }

    macro_rules! for_each_fold {
        ($($fold:ident),*) => {$(
            crate::inlined_function!(concat!("absorb_", stringify!($fold)), absorb::<$fold, false>);
            crate::inlined_function!(concat!("absorb_partial_", stringify!($fold)), absorb::<$fold, true>);
            crate::inlined_function!(concat!("finish_", stringify!($fold)), finish_one::<$fold>);
        )*};
    }
    for_each_fold!(FloatSum, IntegerSum, Greatest, FirstGreatest, Moments);
}
