//! Scans of pieces whose rows are too narrow for a warp's loads, down to those of one element.
//!
//! The order is that of [`columns`](super::columns). But a block has several pieces, and takes some rows of
//! each through shared memory at a time: all of its threads move neighbouring elements, and one thread walks
//! down each column.

use core::array::from_fn;

use super::THREADS;
use super::columns::Pieces;
use crate::fused::{Extent, for_each_row};
use crate::ops::cast;
use crate::ops::monoid::Monoid;
use crate::shared_array;
use crate::simt::memory::{self, GROUP};
use crate::simt::placeholder;
use crate::simt::thread::{block_idx_x, keep_loop_rolled, sync_threads, thread_idx_x};

/// The groups that a thread moves at each step.
const GROUPS: usize = 4;

/// The slots of a block. Each of its columns takes a power of two of them.
pub const SLOTS: usize = THREADS * GROUPS * GROUP;

/// The fewest slots of a column, which leave a thread for each column.
pub const FEWEST_ROWS: usize = SLOTS / THREADS;

/// The rows that a column's thread reads before it writes any.
const BATCH: usize = 8;

/// The arguments of [`scan`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Narrow {
    /// Whole slabs, from the job's first. Its `aligned_len` is zero unless every piece is aligned.
    pub extent: Extent,
    /// How they are cut up. Every row is whole.
    pub pieces: Pieces,
    /// The logarithm of the rows of a step.
    pub rows_log2: u32,
    /// The logarithm of the width, rounded up.
    pub width_log2: u32,
    /// A row of totals for each piece.
    pub totals: *mut u8,
    /// An item for each element, aligned as the extent says, or null.
    pub output: *mut u8,
}

/// Writes the running total of each column, which starts from the totals of the piece before. With no output, it
/// writes only each piece's own totals.
///
/// # Safety
/// The inputs hold the extent, the expression gives items, the rest is as [`Narrow`] says, and there is a block for
/// each [`SLOTS`] slots.
#[inline(always)]
pub unsafe fn scan<M: Monoid>(
    &Narrow { extent, pieces, rows_log2, width_log2, totals, output }: &Narrow,
) {
    // A row of slots after each piece spreads the columns over the banks.
    let tile = shared_array![M::Item; SLOTS + THREADS].as_ptr();
    let bounds = shared_array![(usize, usize); THREADS];
    let (thread, width, slots_log2) = (thread_idx_x(), pieces.width as u32, rows_log2 + width_log2);
    let slot = |piece: u32, place: u32| (piece << slots_log2) + (piece << width_log2) + place;
    let (step, is_running) = (width << rows_log2, !output.is_null());

    let (piece, column) = (thread >> width_log2, thread & ((1 << width_log2) - 1));
    let number = block_idx_x() as usize * (SLOTS >> slots_log2) + piece as usize;
    let (start, end) = pieces.bounds(number);
    let has_column = (piece < SLOTS as u32 >> slots_log2) & (column < width) & (start < extent.len);

    // SAFETY: the caller's contract. Each slot belongs to one thread from one barrier to the next.
    unsafe {
        if column == 0 {
            bounds.write(piece as usize, (start, end.min(extent.len)));
        }
        let own_total = memory::global(totals)
            .cast::<M::Total>()
            .wrapping_add(number * pieces.width + column as usize);
        let mut total = match has_column & is_running && !pieces.is_first(number) {
            true => own_total.sub(pieces.width).read(),
            false => M::IDENTITY,
        };
        sync_threads();

        let mut done = 0;
        while done < pieces.piece {
            keep_loop_rolled();
            // Where a slot's element is in the tile and in the job, and how many exist from there on.
            let locate = |number: u32| {
                let (piece, place) = (number >> slots_log2, number & ((1 << slots_log2) - 1));
                let (start, end) = bounds.read(piece as usize);
                let len = end.saturating_sub(start + done).min(step as usize) as u32;
                let slots = tile.add(slot(piece, place) as usize);
                (slots, start + done + place as usize, len.saturating_sub(place))
            };
            let locate_group =
                |group: usize| locate(((group * THREADS) as u32 + thread) * GROUP as u32);
            let is_whole = |count: u32| (extent.aligned_len > 0) & (count > 0);
            let groups: [_; GROUPS] = from_fn(locate_group);
            for_each_row!(ROW < GROUPS => match groups[ROW % GROUPS] {
                (_, index, count) if is_whole(count) => placeholder::load::<ROW>(index),
                (_, index, count) => placeholder::load_partial::<ROW>(index, count),
            });
            for_each_row!(ROW < GROUPS => placeholder::locate::<ROW>(groups[ROW % GROUPS].1));
            for_each_row!(ROW < GROUPS => {
                placeholder::compute::<ROW>();
                let (slots, _, count) = groups[ROW % GROUPS];
                for (lane, item) in placeholder::values::<M::Item, 0, ROW>().into_iter().enumerate() {
                    slots.add(lane).write(if lane < count as usize { item } else { cast(M::IDENTITY) });
                }
            });
            sync_threads();
            if has_column {
                let len = (pieces.piece - done).min(step as usize) as u32;
                total = walk::<M>(total, tile.add(slot(piece, column) as usize), width, len);
            }
            sync_threads();
            let output = |index: usize| memory::global(output).cast::<M::Item>().add(index);
            if is_running & (extent.aligned_len > 0) {
                for (slots, index, count) in from_fn::<_, GROUPS, _>(locate_group) {
                    if count > 0 {
                        memory::store_group(output(index), from_fn(|lane| slots.add(lane).read()));
                    }
                }
            } else if is_running {
                // Neighbouring threads take neighbouring elements, so that each store fills its sectors.
                let mut number = thread;
                while number < SLOTS as u32 {
                    keep_loop_rolled();
                    if let (slot, index, 1..) = locate(number) {
                        output(index).write(slot.read());
                    }
                    number += THREADS as u32;
                }
                sync_threads();
            }
            done += step as usize;
        }
        if has_column & !is_running {
            own_total.write(total);
        }
    }
}

/// Replaces the items of a column by their running totals, in whole batches that cover `len` elements of the rows.
///
/// # Safety
/// Those slots are this thread's.
#[inline(always)]
unsafe fn walk<M: Monoid>(
    mut total: M::Total,
    top: *mut M::Item,
    width: u32,
    len: u32,
) -> M::Total {
    let mut done = 0;
    while done < len {
        keep_loop_rolled();
        // SAFETY: the caller's contract.
        unsafe {
            let slots: [_; BATCH] = from_fn(|row| top.add((done + row as u32 * width) as usize));
            for (slot, item) in slots.map(|slot| (slot, slot.read())) {
                total = M::absorb(total, item);
                slot.write(cast(total));
            }
        }
        done += BATCH as u32 * width;
    }
    total
}

#[cfg(ptx_module = "axis")]
const _: () = {
    use crate::ops::monoid::{Greatest, Least, Product, Sum};

    macro_rules! entry_points {
        ($($kind:ident $dtype:ident $item:ident $total:ident = $identity:expr, $merge:expr;)*) => {$(
            entry_point!("axis", concat!("narrow_", stringify!($kind), "_", stringify!($item)), Narrow, scan::<$kind<$item>>);
        )*};
    }
    crate::for_each_monoid!([entry_points]);
};
