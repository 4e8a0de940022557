//! Collectives of one warp. All 32 lanes must reach the same call; none needs a barrier.

use crate::simt::warp::{Shuffle, WARP_SIZE, lane_id, warp_shuffle_down, warp_shuffle_up};

/// Merges the lanes' values pairwise: neighbours first, then neighbouring pairs, and so on.
///
/// Lane 0 holds the result. The earlier lanes' value is always `merge`'s first argument.
#[inline(always)]
pub fn reduce<T: Shuffle>(mut value: T, merge: impl Fn(T, T) -> T) -> T {
    for level in 0..WARP_SIZE.ilog2() {
        value = merge(value, warp_shuffle_down(value, 1 << level));
    }
    value
}

/// Gives each lane the merge of the values of all lanes up to and including its own.
///
/// The earlier lanes' value is always `merge`'s first argument.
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
