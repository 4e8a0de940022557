//! A map in which a step may reduce a whole line, and later steps use its total.
//!
//! Some threads of a block share each line and keep it in registers, so that a softmax reads its input
//! once. With `T` threads, element `i` of a line belongs to lane `i % 4T`. Each lane absorbs its
//! elements in turn, and the lanes are merged pairwise.

use super::THREADS;
use crate::fused::{Extent, for_each_row};
use crate::ops::monoid::Monoid;
use crate::simt::memory::GROUP;
use crate::simt::placeholder;
use crate::simt::thread::{index_1d, keep_loop_rolled, sync_threads};
use crate::simt::warp::{WARP_SIZE, lane_id, warp_shuffle_xor};
use crate::{block, shared_array};

/// The most elements in a line.
pub const LONGEST: usize = 8 * THREADS * GROUP;

/// The threads that share a line of `len` elements: up to a warp with a group each, and then as few
/// as have four groups each. That many loads in flight reach the memory's speed.
pub fn threads(len: usize) -> usize {
    let groups = len.div_ceil(GROUP).next_power_of_two();
    groups.min(WARP_SIZE).max(groups / 4).min(THREADS)
}

/// The arguments of [`map`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lines {
    /// Whole lines, from the job's first. Its `aligned_len` is zero unless every line is aligned.
    pub extent: Extent,
    /// Elements in a line.
    pub len: u32,
    /// The logarithm of its [`threads`].
    pub threads_log2: u32,
}

/// Stores the expressions' results, each of which has an element for each element or for each line.
///
/// # Safety
/// The arrays hold those, each line has its threads, and `ROWS` groups for each of them cover it.
#[inline(always)]
pub unsafe fn map<const ROWS: usize>(&Lines { extent, len, threads_log2 }: &Lines) {
    let line = index_1d() >> threads_log2;
    let place = index_1d() as u32 & ((1 << threads_log2) - 1);
    let start = line * len as usize;
    let len = if start < extent.len { len } else { 0 };
    let first = |row: usize| (((row as u32) << threads_log2) + place) * GROUP as u32;
    let (index, count) = (|row| start + first(row) as usize, |row| len.saturating_sub(first(row)));
    let is_whole = |row| (extent.aligned_len > 0) & (count(row) > 0);
    // SAFETY: the caller's contract; threads have different rows, and an aligned line has whole groups.
    unsafe {
        for_each_row!(ROW < ROWS => match is_whole(ROW) {
            true => placeholder::load::<ROW>(index(ROW)),
            false => placeholder::load_partial::<ROW>(index(ROW), count(ROW)),
        });
        for_each_row!(ROW < ROWS => placeholder::locate::<ROW>(index(ROW)));
        placeholder::compute_lines(threads_log2);
        for_each_row!(ROW < ROWS => match is_whole(ROW) {
            true => placeholder::store::<ROW>(index(ROW)),
            false => placeholder::store_partial::<ROW>(index(ROW), count(ROW)),
        });
        placeholder::store_line::<0>(line, u32::from((place == 0) & (len > 0)));
    }
}

/// As [`map`], for expressions that use no total but at their end. A thread then takes its groups in a loop,
/// so the kernel has one copy of a long expression, and compiles in a fraction of the time.
///
/// # Safety
/// As for that, with any number of groups.
#[inline(always)]
pub unsafe fn reduce(&Lines { extent, len, threads_log2 }: &Lines) {
    let (line, step) = (index_1d() >> threads_log2, (GROUP as u32) << threads_log2);
    let place = index_1d() as u32 & ((1 << threads_log2) - 1);
    let (start, mut done) = (line * len as usize, 0);
    let own_len = if start < extent.len { len } else { 0 };
    placeholder::begin_lines();
    // SAFETY: the caller's contract; threads have different groups, and an aligned line has whole ones.
    unsafe {
        while done < len {
            keep_loop_rolled();
            let first = done + place * GROUP as u32;
            let (index, count) = (start + first as usize, own_len.saturating_sub(first));
            placeholder::load_partial::<0>(index, count);
            placeholder::locate::<0>(index);
            placeholder::absorb_lines();
            placeholder::store_partial::<0>(index, count);
            done += step;
        }
        placeholder::end_lines(threads_log2);
        placeholder::store_line::<0>(line, u32::from((place == 0) & (own_len > 0)));
    }
}

/// The total of a line, from the lanes of the `2^threads_log2` threads that share it.
///
/// Every thread of the block calls it, and holds its own line's total. If a line has more than a warp,
/// one barrier, [`sync_threads`].
///
/// # Safety
/// The block has [`THREADS`] threads.
#[inline(always)]
pub unsafe fn total<M: Monoid>(lanes: [M::Total; GROUP], threads_log2: u32) -> M::Total {
    const WARP_LOG2: u32 = WARP_SIZE.ilog2();
    let totals = shared_array![M::Total; THREADS / WARP_SIZE];
    let butterfly = |mut total, levels: u32, most: u32| {
        for level in 0..most {
            if level < levels {
                total = M::merge(total, warp_shuffle_xor(total, 1 << level));
            }
        }
        total
    };
    let total = butterfly(block::merge_pairwise(lanes, M::merge), threads_log2, WARP_LOG2);
    if threads_log2 <= WARP_LOG2 {
        return total;
    }
    let levels = threads_log2 - WARP_LOG2;
    let others = (1 << levels) - 1;
    // SAFETY: each warp writes its own place, before the barrier.
    unsafe {
        if lane_id() == 0 {
            totals.write(block::warp_index(), total);
        }
        sync_threads();
        let of_warp = totals.read(block::warp_index() & !others | lane_id() as usize & others);
        butterfly(of_warp, levels, (THREADS / WARP_SIZE).ilog2())
    }
}

entry_point!("axis", "lines_in_loop", Lines, reduce);
entry_point!("axis", "lines_1", Lines, map::<1>);
entry_point!("axis", "lines_2", Lines, map::<2>);
entry_point!("axis", "lines_4", Lines, map::<4>);
entry_point!("axis", "lines_8", Lines, map::<8>);

/// The inlined functions of each monoid.
#[cfg(ptx_module = "ops")]
mod inlined {
    use super::*;
    use crate::ops::monoid::{Greatest, Least, Product, Sum};
    use crate::simt::placeholder::{give, take, take_group};

    #[inline(always)]
    unsafe fn begin<M: Monoid>() {
        give::<0, _>([M::IDENTITY; GROUP]);
    }

    /// Takes how many of a group's elements exist, the lanes' totals, and the elements.
    #[inline(always)]
    unsafe fn absorb<M: Monoid>() {
        // SAFETY: the linker passes these operands.
        let (count, mut totals, items) =
            unsafe { (take::<u32>() as usize, take_group::<M::Total>(), take_group::<M::Item>()) };
        for lane in 0..GROUP {
            if lane < count {
                totals[lane] = M::absorb(totals[lane], items[lane]);
            }
        }
        give::<0, _>(totals);
    }

    /// Takes the logarithm of a line's threads, and the lanes' totals.
    #[inline(always)]
    unsafe fn end<M: Monoid>() {
        // SAFETY: the linker passes these operands, and the rest is the placeholder's contract.
        unsafe {
            let (threads_log2, lanes) = (take::<u32>(), take_group::<M::Total>());
            give::<0, _>([total::<M>(lanes, threads_log2); GROUP]);
        }
    }

    macro_rules! functions {
        ($($kind:ident $dtype:ident $item:ident $total:ident = $identity:expr, $merge:expr;)*) => {$(
            crate::inlined_function!(concat!("begin_", stringify!($kind), "_", stringify!($item)), begin::<$kind<$item>>);
            crate::inlined_function!(concat!("absorb_", stringify!($kind), "_", stringify!($item)), absorb::<$kind<$item>>);
            crate::inlined_function!(concat!("end_", stringify!($kind), "_", stringify!($item)), end::<$kind<$item>>);
        )*};
    }
    crate::for_each_monoid!([functions]);
}
