//! Collectives of a one-dimensional block of `WARPS` whole warps.
//!
//! Each takes `totals`, shared memory with a place for each warp, and a `merge` as for the
//! collectives of a [`warp`].
//!
//! ```
//! use kernels::simt::thread::{block_idx_x, index_1d};
//!
//! kernels::kernel! {
//!     /// # Safety
//!     /// A block has 256 threads, and `sums` has room for an element for each block.
//!     pub unsafe fn block_sums(values: &[f32], sums: *mut f32) {
//!         let totals = kernels::shared_array![f32; 8];
//!         let value = values.get(index_1d()).copied().unwrap_or(0.0);
//!         if let Some(sum) = unsafe { kernels::block::reduce(value, totals, |a, b| a + b) } {
//!             unsafe { sums.add(block_idx_x() as usize).write(sum) };
//!         }
//!     }
//! }
//! ```

#[doc(hidden)]
pub mod look_back;
#[doc(hidden)]
pub mod rank;

use crate::simt::shared::SharedArray;
use crate::simt::thread::{sync_threads, thread_idx_x};
use crate::simt::warp::{Shuffle, WARP_SIZE, lane_id, warp_shuffle_up};
use crate::warp;

/// The index of this thread's warp in its block.
#[inline(always)]
pub fn warp_index() -> usize {
    thread_idx_x() as usize / WARP_SIZE
}

/// Merges `values` pairwise, as [`warp::reduce`] does across lanes. `N` is a power of two.
#[doc(hidden)]
#[inline(always)]
pub fn merge_pairwise<T: Copy, const N: usize>(mut values: [T; N], merge: impl Fn(T, T) -> T) -> T {
    const { assert!(N.is_power_of_two(), "a reduction merges a power of two of warps or values") };
    for level in 0..N.ilog2() {
        for pair in 0..(N / 2) >> level {
            values[pair] = merge(values[2 * pair], values[2 * pair + 1]);
        }
    }
    values[0]
}

/// Merges the threads' values pairwise, in the order of [`warp::reduce`]. It compiles only if
/// `WARPS` is a power of two.
///
/// Every thread of the block calls it. Thread 0 gets the result, and the others `None`. One
/// barrier, [`sync_threads`].
///
/// # Safety
/// The block has `WARPS` warps, and a barrier stands between this and any other use of `totals`.
#[inline(always)]
pub unsafe fn reduce<T: Shuffle, const WARPS: usize>(
    value: T,
    totals: SharedArray<T, WARPS>,
    merge: impl Fn(T, T) -> T + Copy,
) -> Option<T> {
    let total = warp::reduce(value, merge);
    if lane_id() == 0 {
        // SAFETY: each warp writes its own place.
        unsafe { totals.write(warp_index(), total) };
    }
    sync_threads();
    // SAFETY: every place was written before the barrier.
    (thread_idx_x() == 0)
        .then(|| merge_pairwise(unsafe { totals.as_ptr().cast::<[T; WARPS]>().read() }, merge))
}

/// The merge of the values of all threads before this one, which is `identity` for the first, and
/// the merge of the whole block.
///
/// Every thread of the block calls it, and each holds both results. One barrier, [`sync_threads`].
///
/// # Safety
/// As for [`reduce`].
#[inline(always)]
pub unsafe fn exclusive_scan<T: Shuffle, const WARPS: usize>(
    value: T,
    identity: T,
    totals: SharedArray<T, WARPS>,
    merge: impl Fn(T, T) -> T + Copy,
) -> (T, T) {
    let through_this_lane = warp::inclusive_scan(value, merge);
    if lane_id() as usize == WARP_SIZE - 1 {
        // SAFETY: each warp writes its own place.
        unsafe { totals.write(warp_index(), through_this_lane) };
    }
    sync_threads();
    let (mut before, mut total) = (identity, identity);
    for warp in 0..WARPS {
        if warp == warp_index() {
            before = total;
        }
        // SAFETY: every place was written before the barrier.
        total = merge(total, unsafe { totals.read(warp) });
    }
    let earlier_lanes = warp_shuffle_up(through_this_lane, 1);
    (if lane_id() == 0 { before } else { merge(before, earlier_lanes) }, total)
}
