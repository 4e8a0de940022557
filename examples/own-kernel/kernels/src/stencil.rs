//! Level 2: whole kernels, with one thread for each element.

use kernels::simt::thread::{block_dim_x, block_idx_x, index_1d, sync_threads, thread_idx_x};
use kernels::simt::warp::{WARP_SIZE, lane_id, warp_shuffle_up};
use kernels::{block, shared_array};

/// Threads in a block. With another number, the kernels panic.
pub const THREADS: usize = 256;

kernels::kernel! {
    /// Blends each element with its two neighbours. Beyond the ends there are zeros.
    ///
    /// # Safety
    /// The launch is one-dimensional, and `to` has room for as many elements as `from` holds.
    pub unsafe fn smooth(from: &[f32], to: *mut f32) {
        let tile = shared_array![f32; THREADS + 2];
        assert!(block_dim_x() as usize == THREADS);
        let (thread, index) = (thread_idx_x() as usize, index_1d());
        let shifted = |by: usize| from.get((index + by).wrapping_sub(1)).copied().unwrap_or(0.0);
        // SAFETY: each place has one writer, and the barrier stands before the reads.
        unsafe {
            tile.write(thread, shifted(0));
            if thread < 2 {
                tile.write(THREADS + thread, shifted(THREADS));
            }
            sync_threads();
            let [left, middle, right] = [0, 1, 2].map(|offset| tile.read(thread + offset));
            if index < from.len() {
                to.add(index).write(0.25 * (left + right) + 0.5 * middle);
            }
        }
    }

    /// Finds, for each block, the greatest rise from an element to the next, or zero.
    ///
    /// # Safety
    /// The launch is one-dimensional, and `rises` has room for an element for each block.
    pub unsafe fn steepest(values: &[f32], rises: *mut f32) {
        let totals = shared_array![f32; THREADS / WARP_SIZE];
        assert!(block_dim_x() as usize == THREADS);
        // `max` passes over NaN, so that stands for what lies beyond the ends.
        let at = |index: usize| values.get(index).copied().unwrap_or(f32::NAN);
        let value = at(index_1d());
        let passed_up = warp_shuffle_up(value, 1);
        let before = if lane_id() == 0 { at(index_1d().wrapping_sub(1)) } else { passed_up };
        // SAFETY: the block has that many warps, and only its first thread gets the result.
        unsafe {
            if let Some(rise) = block::reduce((value - before).max(0.0), totals, f32::max) {
                rises.add(block_idx_x() as usize).write(rise);
            }
        }
    }
}
