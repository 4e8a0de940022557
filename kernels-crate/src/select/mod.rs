//! The kernel templates that keep some of an expression's elements, in order and in one pass.

pub mod runs;

use crate::block::look_back::{Chain, Grouping};
use crate::block::warp_index;
use crate::element::Element;
use crate::fused::{Extent, Rows};
use crate::scan::{Order, ROW, WARPS, copy_out, reports};
use crate::simt::memory::{self, GROUP};
use crate::simt::thread::{block_idx_x, keep_loop_rolled};
use crate::simt::warp::{WARP_SIZE, lane_id, warp_shuffle_idx};
use crate::{shared_array, warp};

/// Rows that a warp evaluates at once. Their counts fill the bytes of one word.
const ROWS: usize = 4;

/// What [`select`] keeps of the expression's first result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The elements where its second result is true.
    Filter,
    /// Those too, and the others go to the second output.
    Partition,
    /// The elements that do not tie with the one before.
    Unique,
}

impl Rule {
    /// Its part of the name of an entry point.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Partition => "partition",
            Self::Unique => "unique",
        }
    }
}

/// Elements of `size` bytes that a block selects from.
pub const fn tile(size: usize) -> usize {
    WARPS * ROW * if size < 8 { 8 } else { 4 }
}

/// What a launch leaves for the host. If it had whole tiles, the job's next launch goes on from it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Outcome {
    /// How many elements or runs it has selected, whether or not they found room.
    pub count: u64,
    /// The bits of its last element or key.
    pub last: u64,
    /// The bits of the total of the run that is still open.
    pub total: u64,
}

/// An array that a launch fills from its start.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Output {
    /// Its first element.
    pub start: *mut u8,
    /// How many it can take. Any more are dropped.
    pub room: usize,
    /// Bytes in each.
    pub size: usize,
    /// Which of them tie, and which are extreme.
    pub order: Order,
}

impl Output {
    /// Has the warp write `len` items from `index` on, as far as there is room.
    #[inline(always)]
    unsafe fn write<T>(self, index: usize, len: u32, item: impl Fn(u32) -> T) {
        let len = self.room.saturating_sub(index).min(len as usize) as u32;
        // SAFETY: the array has that room, and the caller knows its elements' type.
        unsafe { copy_out(memory::global(self.start).cast::<T>().wrapping_add(index), len, item) }
    }
}

/// The arguments of [`select`] and [`runs::reduce_runs`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Select {
    /// The elements.
    pub extent: Extent,
    /// As for a [`Scan`](crate::scan::Scan).
    pub ahead: usize,
    /// For what is kept and what is rejected, or for keys and totals.
    pub outputs: [Output; 2],
    /// For counts in a `u32`, which the extent must fit, or for [`runs::Tally`]s.
    pub chain: Chain,
    /// What the job's previous launch left, or the default.
    pub previous: Outcome,
    /// Room for what this one leaves.
    pub outcome: *mut Outcome,
}

impl Select {
    /// The element of the expression's first result before the group at `index`.
    #[inline(always)]
    unsafe fn element_before<T: Element>(&self, index: usize) -> T {
        let Some(first) = index.checked_sub(GROUP) else { return T::from_word(self.previous.last) };
        // SAFETY: the kernel template's contract.
        let [[.., last]] =
            unsafe { Rows::<1>::evaluate(&self.extent, first, GROUP).values::<T, 0>() };
        last
    }
}

/// Selects by a `rule` that is known when compiling.
///
/// Each warp packs its elements into its own part of shared memory, for which it needs no other's
/// count, and copies them out once it knows where they go.
///
/// # Safety
/// The arrays hold the extent, the other arguments are as [`Select`] says, `TILE` is [`tile`], and
/// there is a block of [`WARPS`] warps for each tile.
#[inline(always)]
pub unsafe fn select<T: Element, const TILE: usize>(arguments: &Select, rule: Rule) {
    let &Select { extent, ahead, outputs: [kept, rejected], chain, outcome, .. } = arguments;
    let span = TILE / WARPS;
    let packed = shared_array![T; TILE].as_ptr().wrapping_add(warp_index() * span);
    let start = block_idx_x() as usize * TILE + warp_index() * span;
    let len = extent.len.saturating_sub(start).min(span) as u32;
    let add = |a: u32, b: u32| a + b;

    let mut last = T::default();
    if rule == Rule::Unique {
        // SAFETY: the caller's contract.
        last = unsafe { arguments.element_before(start) };
    }
    let (mut done, mut warp_count) = (0, 0u32);
    while done < len {
        keep_loop_rolled();
        let first = done + lane_id() * GROUP as u32;
        let index = |row: usize, place: usize| first + (row * ROW + place) as u32;
        // SAFETY: the caller's contract.
        let rows = unsafe {
            Rows::<ROWS>::prefetch(&extent, start + first as usize + ahead, ROW);
            Rows::<ROWS>::evaluate(&extent, start + first as usize, ROW)
        };
        // SAFETY: the caller's contract.
        let items = unsafe { rows.values::<T, 0>() };
        let mut keep = if rule == Rule::Unique {
            let starts_job = extent.position + rows.index(0) == 0;
            differ_from_previous(&items, &mut last, kept.order) | u32::from(starts_job)
        } else {
            // SAFETY: the caller's contract.
            let conditions = unsafe { rows.values::<bool, 1>() };
            bits(|row, place| conditions[row][place])
        };
        if !rows.is_whole() {
            keep &= bits(|row, place| index(row, place) < len);
        }

        let count = |row: usize| (keep >> (row * GROUP) & ((1 << GROUP) - 1)).count_ones() as u8;
        let (before_lane, row_counts) =
            warp::exclusive_scan(u32::from_le_bytes(core::array::from_fn(count)), 0, add);
        for (row, group) in items.iter().enumerate() {
            let mut rank = warp_count + u32::from(before_lane.to_le_bytes()[row]);
            for (place, &item) in group.iter().enumerate() {
                let is_kept = keep & 1 << (row * GROUP + place) != 0;
                // The rejected fill the warp's part from its end.
                let slot =
                    if is_kept { rank } else { span as u32 - 1 - (index(row, place) - rank) };
                if is_kept || rule == Rule::Partition {
                    // SAFETY: each element has a slot of its own in the warp's part.
                    unsafe { packed.add(slot as usize).write(item) };
                }
                rank += u32::from(is_kept);
            }
            warp_count += u32::from(row_counts.to_le_bytes()[row]);
        }
        done += (ROWS * ROW) as u32;
    }

    // SAFETY: the caller's contract; the scan's barriers stand between the packing and the copies.
    unsafe {
        let (before, count) =
            chain.exclusive_scan::<_, WARPS>(warp_count, 0, 0, Grouping::Any, add);
        if reports() {
            memory::global(outcome).write(Outcome {
                count: count.into(),
                last: last.to_word(),
                total: 0,
            });
        }
        kept.write(before as usize, warp_count, |rank| packed.add(rank as usize).read());
        if rule == Rule::Partition {
            let from_end = |rank: u32| packed.add(span - 1 - rank as usize).read();
            rejected.write(start - before as usize, len - warp_count, from_end);
        }
    }
}

/// Which of a thread's elements do not tie with the one before. The last lane's `last` is the
/// element before the rows, and becomes their last.
#[inline(always)]
fn differ_from_previous<T: Element>(items: &[[T; GROUP]; ROWS], last: &mut T, order: Order) -> u32 {
    let before_group = items.map(|[.., end]| pass_on(end, last));
    bits(|row, place| {
        let previous = if place == 0 { before_group[row] } else { items[row][place - 1] };
        !order.ties(previous, items[row][place])
    })
}

/// The `end` of the lane before this one. The first lane gets the last lane's `last`, which becomes
/// its `end`.
#[inline(always)]
fn pass_on<T: Element>(end: T, last: &mut T) -> T {
    let (last_lane, earlier_end) = (WARP_SIZE as u32 - 1, core::mem::replace(last, end));
    let passed_on = if lane_id() == last_lane { earlier_end } else { end };
    warp_shuffle_idx(passed_on, (lane_id() + last_lane) % WARP_SIZE as u32)
}

/// A bit for each of a thread's elements.
#[inline(always)]
fn bits(is_set: impl Fn(usize, usize) -> bool) -> u32 {
    (0..ROWS * GROUP).fold(0, |bits, bit| bits | u32::from(is_set(bit / GROUP, bit % GROUP)) << bit)
}

macro_rules! entry_points {
    ($($name:literal = $rule:ident),*) => {$(
        entry_points!($name, $rule; u8 1, u16 2, u32 4, u64 8);
    )*};
    ($name:literal, $rule:ident; $($type:ident $size:literal),*) => {$(
        entry_point!("select", concat!($name, "_", $size), Select, |arguments| {
            select::<$type, { tile($size) }>(arguments, Rule::$rule)
        });
    )*};
}
entry_points!("filter" = Filter, "partition" = Partition, "unique" = Unique);
