//! The few [pieces](super::pieces) that could not be sorted in shared memory. A block takes each
//! through passes of its own, so the time stays in proportion to their keys, whatever those are.

use super::coding::Code;
use super::pieces::Pieces;
use super::tile::{Mover, Pass, Route};
use crate::block::exclusive_scan;
use crate::block::rank::DIGITS;
use crate::shared_array;
use crate::simt::atomic;
use crate::simt::memory::global;
use crate::simt::thread::{block_idx_x, grid_dim_x, keep_loop_rolled, sync_threads, thread_idx_x};
use crate::simt::warp::WARP_SIZE;

/// Threads in a block: one for each digit.
pub const LEFTOVER_THREADS: usize = DIGITS;
const WARPS: usize = LEFTOVER_THREADS / WARP_SIZE;
const ITEMS: usize = 12;
const TILE: usize = LEFTOVER_THREADS * ITEMS;
/// The dynamic shared memory of a block: a tile of values and of digits.
pub const LEFTOVER_SHARED_BYTES: usize = TILE * (size_of::<u64>() + 1);

/// Any values are held as `V`.
///
/// # Safety
/// The launch is as [`Pieces`] describes, with blocks of [`LEFTOVER_THREADS`] and
/// [`LEFTOVER_SHARED_BYTES`], and follows [`sort_pieces`](super::sort_pieces).
#[inline(always)]
pub unsafe fn sort_leftovers<V: Code>(arguments: &Pieces) {
    let Pieces { keys, values, coding, .. } = *arguments;
    let mover = Mover::<u32, V, true, WARPS, ITEMS>::declare();
    let (counts, totals) = (shared_array![u32; DIGITS], shared_array![u32; WARPS]);
    let thread = thread_idx_x() as usize;

    // SAFETY: the caller's contract. A piece has one block, which stays within it in both arrays, and
    // a barrier ends each step.
    unsafe {
        let list = &*global(arguments.leftovers);
        let mut entry = block_idx_x();
        while entry < list.count {
            keep_loop_rolled();
            let [start, end] =
                list.bounds.get_unchecked(entry as usize).map(|bound| bound as usize);
            let key = |index| keys.from.at::<u32>(index).read();
            let is_one_run = (key(start) ^ key(end - 1)) <= u16::MAX.into();
            for place in 0..if is_one_run { 2 } else { 4 } {
                keep_loop_rolled();
                let [keys, values] = [keys, values].map(|there| match place % 2 {
                    0 => there,
                    _ => Route { from: there.to, to: there.from },
                });
                counts.write(thread, 0);
                sync_threads();
                for first in (start + thread..end).step_by(TILE) {
                    keep_loop_rolled();
                    let available = (end - first) as u32;
                    let own =
                        keys.from.load::<u32, ITEMS, LEFTOVER_THREADS>(first, Some(available));
                    for (item, key) in own.into_iter().enumerate() {
                        if ((item * LEFTOVER_THREADS) as u32) < available {
                            atomic::add(
                                counts.as_ptr().add(coding.flip(key).digit(place) as usize),
                                1,
                            );
                        }
                    }
                }
                sync_threads();

                let (earlier, _) = exclusive_scan(counts.read(thread), 0, totals, |a, b| a + b);
                let pass =
                    Pass { keys, values, len: end, coding, place, encode: true, decode: true };
                let mut next = (start + earlier as usize) as u64;
                for first in (start..end).step_by(TILE) {
                    keep_loop_rolled();
                    let claim = |count| {
                        next += u64::from(count);
                        next - u64::from(count)
                    };
                    mover.move_tile(&pass, first, |_| (), claim);
                    sync_threads();
                }
            }
            entry += grid_dim_x();
        }
    }
}
