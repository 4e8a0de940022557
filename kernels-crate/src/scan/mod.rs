//! The kernel template that scans an expression in one pass.
//!
//! Sums of floats round, so their grouping is fixed by element index, and the CPU follows it:
//!
//! 1. a lane adds up its [`stretch`] from left to right;
//! 2. the stretches of a warp are scanned as [`warp::inclusive_scan`] does;
//! 3. the warps of a [`tile`], and the tiles, are added from left to right;
//! 4. a stretch starts from the `(tiles + warps) + stretches` before it.

mod operator;

pub use operator::{Extreme, FloatSum, IntegerSum, Operator, OperatorKind, Order};

use crate::block::look_back::Chain;
use crate::block::warp_index;
use crate::element::Element;
use crate::fused::{Extent, Rows};
use crate::simt::memory::{self, GROUP, load_group, store_group};
use crate::simt::thread::{block_dim_x, block_idx_x, grid_dim_x, keep_loop_rolled, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, lane_id, sync_warp};
use crate::{shared_array, warp};

/// Warps in a block.
pub const WARPS: usize = 8;
/// Elements in a row: a group for each lane of a warp.
pub const ROW: usize = WARP_SIZE * GROUP;

/// Rows that a warp evaluates at once.
const ROWS: usize = 4;

/// Neighbouring elements of `size` bytes that a lane scans.
pub const fn stretch(size: usize) -> usize {
    if size < 8 { 32 } else { 16 }
}

/// Elements of `size` bytes that a block scans.
pub const fn tile(size: usize) -> usize {
    WARPS * WARP_SIZE * stretch(size)
}

/// Elements of shared memory from one stretch to the next. The gap of one access between them
/// keeps lanes to different banks, whether they read by row or by stretch.
const fn pitch(size: usize) -> usize {
    stretch(size) + memory::group_alignment(size) / size
}

/// Elements of shared memory that hold a tile.
pub const fn staging(size: usize) -> usize {
    WARPS * WARP_SIZE * pitch(size)
}

/// The arguments of [`scan`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scan {
    /// The elements. Its `aligned_len` also speaks for `output`.
    pub extent: Extent,
    /// How many elements ahead of its own a warp prefetches. Memory then stays busy while blocks
    /// wait for each other.
    pub ahead: usize,
    /// Room for a result for each element.
    pub output: *mut u8,
    /// For the operator's totals.
    pub chain: Chain,
    /// What an [`Extreme`] goes by.
    pub order: Order,
    /// The bits of the total of all before the extent.
    pub seed: u64,
    /// Where a launch of whole tiles leaves the seed of the next.
    pub carry: *mut u64,
    /// Whether an element's result leaves out that element.
    pub exclusive: bool,
}

/// Whether this is the last thread of the launch, which reports its total.
#[inline(always)]
pub(crate) fn reports() -> bool {
    block_idx_x() == grid_dim_x() - 1 && thread_idx_x() == block_dim_x() - 1
}

/// Has the warp write `len` items, each store of its lanes falling in one aligned line.
#[inline(always)]
pub(crate) unsafe fn copy_out<T>(output: *mut T, len: u32, item: impl Fn(u32) -> T) {
    const AT_ONCE: u32 = 4;
    let skipped = (output.addr() / size_of::<T>() % WARP_SIZE) as u32;
    let mut done = 0;
    while done < skipped + len {
        keep_loop_rolled();
        let first = (done + lane_id()) as i32 - skipped as i32;
        let line = output.wrapping_offset(first as isize);
        for step in 0..AT_ONCE {
            let rank = first.wrapping_add_unsigned(step * WARP_SIZE as u32) as u32;
            if rank < len {
                // SAFETY: the caller has room for `len` items.
                unsafe { line.wrapping_add(step as usize * WARP_SIZE).write(item(rank)) };
            }
        }
        done += AT_ONCE * WARP_SIZE as u32;
    }
}

/// Scans the expression's first result.
///
/// The tile waits for its prefix in shared memory, which holds more of them than registers would,
/// and where rows, which suit device memory, turn into stretches, which suit a scan.
///
/// # Safety
/// The arrays hold the extent, the other arguments are as [`Scan`] says, `STAGING` is [`staging`],
/// and there is a block of [`WARPS`] warps for each [`tile`].
#[inline(always)]
pub unsafe fn scan<O: Operator, const STAGING: usize>(arguments: &Scan) {
    let &Scan { extent, ahead, output, chain, order, seed, carry, exclusive } = arguments;
    let (stretch, pitch) = (stretch(size_of::<O::Item>()), pitch(size_of::<O::Item>()));
    let staged = shared_array![O::Item; STAGING].as_ptr();
    let staged = staged.wrapping_add(warp_index() * WARP_SIZE * pitch);
    let (lane, span) = (lane_id() as usize, WARP_SIZE * stretch);
    let my_stretch = staged.wrapping_add(lane * pitch);
    let my_group = staged.wrapping_add(lane * GROUP / stretch * pitch + lane * GROUP % stretch);
    let in_row = |row: usize| my_group.wrapping_add(row * (ROW / stretch) * pitch);
    let start = (block_idx_x() as usize * WARPS + warp_index()) * span;
    let (first, len) = (start + lane * GROUP, extent.len.saturating_sub(start).min(span) as u32);
    let absorb = |total, item| O::merge(total, O::lift(item, order));
    let nothing = O::Total::default();

    // SAFETY: the caller's contract. Each warp has its own part of `staged`, with a barrier between
    // access by row and by stretch.
    unsafe {
        let mut done = 0;
        while done * ROW < len as usize {
            keep_loop_rolled();
            Rows::<ROWS>::prefetch(&extent, first + done * ROW + ahead, ROW);
            let rows = Rows::<ROWS>::evaluate(&extent, first + done * ROW, ROW);
            for (row, &group) in rows.values::<O::Item, 0>().iter().enumerate() {
                store_group(in_row(done + row), group);
            }
            done += ROWS;
        }
        sync_warp();

        let groups = (0..stretch / GROUP).map(|group| my_stretch.add(group * GROUP));
        let items = groups.clone().flat_map(|group| load_group(group));
        let (before_lane, warp_total) =
            warp::exclusive_scan(items.fold(nothing, absorb), nothing, O::merge);
        let seed = O::Total::from_word(seed);
        let (before_warp, through_tile) =
            chain.exclusive_scan::<_, WARPS>(warp_total, nothing, seed, O::GROUPING, O::merge);
        if reports() {
            memory::global(carry).write(through_tile.to_word());
        }

        let mut total = O::merge(before_warp, before_lane);
        for group in groups {
            let scanned = load_group(group).map(|item| {
                let before = total;
                total = absorb(total, item);
                O::lower(if exclusive { before } else { total }, order)
            });
            store_group(group, scanned);
        }
        sync_warp();

        let output = memory::global(output).cast::<O::Item>();
        if start + span <= extent.aligned_len {
            for row in 0..span / ROW {
                // Passed on whole, a group would be copied 8 bytes at a time.
                let [a, b, c, d] = load_group(in_row(row));
                store_group(output.add(first + row * ROW), [a, b, c, d]);
            }
        } else {
            let item = |index| staged.add(index / stretch * pitch + index % stretch).read();
            copy_out(output.wrapping_add(start), len, |index| item(index as usize));
        }
    }
}

entry_point!("scan", "integer_sum_1", Scan, scan::<IntegerSum<u8>, { staging(1) }>);
entry_point!("scan", "integer_sum_2", Scan, scan::<IntegerSum<u16>, { staging(2) }>);
entry_point!("scan", "integer_sum_4", Scan, scan::<IntegerSum<u32>, { staging(4) }>);
entry_point!("scan", "integer_sum_8", Scan, scan::<IntegerSum<u64>, { staging(8) }>);
entry_point!("scan", "float_sum_4", Scan, scan::<FloatSum<f32>, { staging(4) }>);
entry_point!("scan", "float_sum_8", Scan, scan::<FloatSum<f64>, { staging(8) }>);
entry_point!("scan", "extreme_1", Scan, scan::<Extreme<u8>, { staging(1) }>);
entry_point!("scan", "extreme_2", Scan, scan::<Extreme<u16>, { staging(2) }>);
entry_point!("scan", "extreme_4", Scan, scan::<Extreme<u32>, { staging(4) }>);
entry_point!("scan", "extreme_8", Scan, scan::<Extreme<u64>, { staging(8) }>);
