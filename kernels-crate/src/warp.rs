//! Collectives of one warp.
//!
//! `merge` should be associative, and need not be commutative: the earlier lanes' value is always
//! its first argument. The grouping is fixed, so one that rounds gives the same bits on every run.
//!
//! ```no_run
//! # let wanted = true;
//! // Each lane that has something to write learns its place among those that do.
//! let (place, count) = kernels::warp::exclusive_scan(u32::from(wanted), 0, |a, b| a + b);
//! ```

use crate::simt::warp::{
    Shuffle, WARP_SIZE, lane_id, warp_shuffle_down, warp_shuffle_idx, warp_shuffle_up,
};

/// Merges the lanes' values pairwise: neighbours first, then neighbouring pairs, and so on.
///
/// All 32 lanes call it. Lane 0 holds the result; the others run `merge` too, and what they get
/// means nothing. No barrier.
#[inline(always)]
pub fn reduce<T: Shuffle>(mut value: T, merge: impl Fn(T, T) -> T) -> T {
    for level in 0..WARP_SIZE.ilog2() {
        value = merge(value, warp_shuffle_down(value, 1 << level));
    }
    value
}

/// The merge of the values of all lanes up to and including this one.
///
/// All 32 lanes call it, and each holds its own result. No barrier.
#[inline(always)]
pub fn inclusive_scan<T: Shuffle>(mut value: T, merge: impl Fn(T, T) -> T) -> T {
    for level in 0..WARP_SIZE.ilog2() {
        let earlier = warp_shuffle_up(value, 1 << level);
        if lane_id() >= 1 << level {
            value = merge(earlier, value);
        }
    }
    value
}

/// The merge of the values of all lanes before this one, which is `identity` for the first, and
/// the merge of the whole warp.
///
/// All 32 lanes call it, and each holds both results. No barrier.
#[inline(always)]
pub fn exclusive_scan<T: Shuffle>(value: T, identity: T, merge: impl Fn(T, T) -> T) -> (T, T) {
    let through = inclusive_scan(value, merge);
    let before = warp_shuffle_up(through, 1);
    let total = warp_shuffle_idx(through, WARP_SIZE as u32 - 1);
    (if lane_id() == 0 { identity } else { before }, total)
}
