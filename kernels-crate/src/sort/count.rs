//! The first kernel of a sort: one read of the keys counts the digits of every place, from
//! which its last block makes the [plan](super::passes).

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::coding::{Code, Coding};
use super::column::Column;
use super::passes::{Plan, Shares, choose};
use crate::block::exclusive_scan;
use crate::block::rank::DIGITS;
use crate::simt::atomic;
use crate::simt::memory::{arrives_last, global};
use crate::simt::thread::{block_idx_x, grid_dim_x, sync_threads, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, lane_id};
use crate::{shared_array, warp};

/// Threads in a block of the counting kernel: one for each digit.
pub const COUNT_THREADS: usize = DIGITS;
const ITEMS: usize = 16;
/// Keys that a block of the counting kernel takes at a time.
pub const COUNT_TILE: usize = COUNT_THREADS * ITEMS;

/// The argument of the counting kernels. No block may get 2^32 keys or more.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Count {
    /// The keys.
    pub keys: Column,
    /// How many there are: at least one.
    pub len: usize,
    /// What makes codes of them.
    pub coding: Coding,
    /// A row of [`DIGITS`] zeros for each byte of a code. They become the index at which each
    /// digit's keys start, once sorted by that byte.
    pub starts: *mut u64,
    /// A zero. It gets the bits that vary among the codes, once each has been inverted if its highest
    /// bit is set.
    pub varying: *mut u64,
    /// A zero, which is left so.
    pub finished_blocks: *mut u32,
    /// Receives the plan.
    pub plan: *mut Plan,
    /// Whether the data starts where it has to end, and so must move an even number of times.
    pub starts_at_home: bool,
    /// Whether the kernels that sort [`Pieces`](super::Pieces) follow the passes.
    pub has_pieces: bool,
}

/// # Safety
/// The launch is as [`Count`] describes, and `C` is the type that holds its keys.
#[inline(always)]
pub unsafe fn count<C: Code>(arguments: &Count) {
    let Count { keys, len, coding, .. } = *arguments;
    // A digit has a row of 32 counters, one in each bank; column `c` counts for place
    // `c % size_of::<C>()`. Each lane takes the places in an order of its own, so that the lanes
    // of a warp are always in different banks, whatever the keys.
    let counters = shared_array![u32; DIGITS * WARP_SIZE];
    let totals = shared_array![u64; COUNT_THREADS / WARP_SIZE];
    let (is_last, shares) = (shared_array![bool; 1], Shares::declare());
    let (thread, places) = (thread_idx_x() as usize, size_of::<C>());

    // SAFETY: barriers part the clearing, the atomic counting and the reading of the counters.
    // Loads stop at `len`, and `starts` has a row for each byte of a key.
    unsafe {
        for row in 0..WARP_SIZE {
            counters.write(row * COUNT_THREADS + thread, 0);
        }
        sync_threads();

        let code_of = |key: C| coding.clamp(coding.encode(key));
        let folded = |code: C| (code ^ code.spread_sign()).to_word();
        let (usual, mut varying) = (folded(code_of(keys.load::<C, 1, 1>(0, None)[0])), 0);
        let mut tally = |key: C| {
            let code = code_of(key);
            varying |= folded(code) ^ usual;
            for step in 0..places as u32 {
                let column = lane_id() ^ step;
                let row = code.digit(column % places as u32) as usize;
                atomic::add(counters.as_ptr().add(column as usize).add(row * WARP_SIZE), 1);
            }
        };
        let mut first = block_idx_x() as usize * COUNT_TILE;
        while first + COUNT_TILE <= len {
            keys.load::<C, ITEMS, COUNT_THREADS>(first + thread, None)
                .into_iter()
                .for_each(&mut tally);
            first += grid_dim_x() as usize * COUNT_TILE;
        }
        for index in (first + thread..len).step_by(COUNT_THREADS) {
            tally(keys.load::<C, 1, 1>(index, None)[0]);
        }
        let varying =
            warp::reduce(C::from_word(varying), |a, b| C::from_word(a.to_word() | b.to_word()))
                .to_word();
        let all = AtomicU64::from_ptr(global(arguments.varying));
        if lane_id() == 0 && varying & !all.load(Relaxed) != 0 {
            all.fetch_or(varying, Relaxed);
        }
        sync_threads();

        let starts = |place: usize| global(arguments.starts).add(place * DIGITS + thread);
        for step in 0..places {
            let column = lane_id() as usize ^ step;
            let copies = (0..WARP_SIZE).step_by(places).map(|copy| column ^ copy);
            let count: u32 = copies.map(|column| counters.read(thread * WARP_SIZE + column)).sum();
            if count != 0u32 && column % places < keys.width as usize {
                atomic::add(starts(column % places), count.into());
            }
        }

        sync_threads();
        if thread == 0 {
            is_last.write(0, arrives_last(arguments.finished_blocks, grid_dim_x()));
        }
        sync_threads();
        if is_last.read(0) {
            for place in 0..keys.width as usize {
                let (start, _) =
                    exclusive_scan(starts(place).read_volatile(), 0, totals, |a, b| a + b);
                starts(place).write(start);
                sync_threads();
            }
            choose::<C>(arguments, shares);
        }
    }
}
