//! Sorts rows by a bitonic network. A key's index breaks ties, which makes that stable.
//!
//! A block sorts several short rows, or a part of a long one. Launches of [`merge`] then join those in pairs.

use core::array::from_fn;

use super::THREADS;
use super::network::{self, Slot, Tile, extreme, number};
use crate::element::Dtype;
use crate::fused::{Extent, Rows};
use crate::simt::memory::{self, GROUP};
use crate::simt::thread::{block_idx_x, grid_dim_x, keep_loop_rolled, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, lane_id, warp_vote_ballot};

/// The slots of a block. Each of its rows takes a power of two of them, and at least a group.
pub const SLOTS: usize = network::SLOTS;

/// Puts [keys](crate::element::Element::to_key) in the order that is wanted.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Direction {
    /// The bits that are flipped, of every key but the next.
    pub flipped: u64,
    /// The key of a NaN, which stays last.
    pub nan: u64,
    /// Whether there is such a key.
    pub has_nan: bool,
}

impl Direction {
    /// What a key is sorted by. The rank of that is the key again.
    #[inline(always)]
    pub fn rank(self, key: u64) -> u64 {
        if self.has_nan & (key == self.nan) { key } else { key ^ self.flipped }
    }
}

/// [`from_key`](crate::element::Element::from_key) as masks, so that one kernel serves every type.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Decoding {
    /// A key's highest bit.
    high: u64,
    /// The bits that are flipped in a key which has that, and in one which has not.
    flipped_if_high: u64,
    flipped_if_low: u64,
}

impl Decoding {
    /// That of the keys of `dtype`.
    pub const fn new(dtype: Dtype) -> Self {
        let high = 1 << (8 * dtype.size() - 1);
        let flipped = if dtype.is_float() || dtype.is_signed() { high } else { 0 };
        let flipped_if_low = if dtype.is_float() { high | (high - 1) } else { flipped };
        Self { high, flipped_if_high: flipped, flipped_if_low }
    }

    /// The bits of the element with this key.
    #[inline(always)]
    pub fn bits(self, key: u64) -> u64 {
        key ^ if key & self.high == 0 { self.flipped_if_low } else { self.flipped_if_high }
    }
}

/// The arguments of [`sort_rows`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortRows {
    /// Whole rows of keys, from the job's first. Its `aligned_len` is zero unless every row is aligned.
    pub extent: Extent,
    /// Keys in a row.
    pub len: u32,
    /// The logarithm of a row's slots in a block.
    pub slots_log2: u32,
    /// The order.
    pub direction: Direction,
    /// How keys become elements again.
    pub decoding: Decoding,
    /// Bytes in an element.
    pub size: u32,
    /// Room for each key's element, or for its `u64` index within its row.
    pub output: *mut u8,
    /// If a merge follows, where the slots go instead: the first word of all, then the second. Otherwise null.
    pub runs: *mut u32,
}

impl SortRows {
    /// The blocks that a row has, and this one's place among them.
    #[inline(always)]
    fn parts(&self) -> (u32, u32) {
        let parts = self.len.div_ceil(SLOTS as u32).max(1);
        (parts, block_idx_x() % parts)
    }

    /// What finds a slot's element: its index in the job and in its row, and how many exist from there on.
    #[inline(always)]
    fn locator(&self) -> impl Fn(u32) -> (usize, u32, u32) {
        let (&Self { extent, len, slots_log2, .. }, (parts, part)) = (self, self.parts());
        let start = (block_idx_x() / parts) as usize * (SLOTS >> slots_log2) * len as usize;
        let in_block = extent.len.saturating_sub(start).min(SLOTS) as u32;
        move |slot| {
            let row = (slot >> slots_log2) * len;
            let place = part * SLOTS as u32 + (slot & ((1 << slots_log2) - 1));
            (
                start + (row + place) as usize,
                place,
                if row < in_block { len.saturating_sub(place) } else { 0 },
            )
        }
    }

    /// Writes a sorted tile to the runs, or its results to the output.
    ///
    /// # Safety
    /// Those have room, and no thread writes the tile any more.
    #[inline(always)]
    unsafe fn write<const KEY_WORDS: usize, const WORDS: usize>(&self, tile: Tile<WORDS>) {
        let (locate, mut slot) = (self.locator(), thread_idx_x());
        // SAFETY: the caller's contract; each thread has its own slots.
        unsafe {
            while slot < SLOTS as u32 && !self.runs.is_null() {
                keep_loop_rolled();
                let [words] = tile.read(slot);
                let to = words_of::<WORDS>(self.runs, block_idx_x(), slot);
                (0..WORDS).for_each(|word| to[word].write(words[word]));
                slot += THREADS as u32;
            }
            while slot < SLOTS as u32 {
                keep_loop_rolled();
                let ((index, _, left), [words]) = (locate(slot), tile.read(slot));
                let bits =
                    self.decoding.bits(self.direction.rank(number(&words[..KEY_WORDS]) as u64));
                let (result, size) = match words.get(KEY_WORDS) {
                    Some(&place) => (place.into(), 8),
                    None => (bits, if KEY_WORDS == 2 { 8 } else { self.size.min(4) }),
                };
                let to = memory::global(self.output).wrapping_add(index * size as usize);
                match size {
                    _ if left == 0 => {}
                    1 => to.write(result as u8),
                    2 => to.cast::<u16>().write(result as u16),
                    8 => to.cast::<u64>().write(result),
                    _ => to.cast::<u32>().write(result as u32),
                }
                slot += THREADS as u32;
            }
        }
    }
}

/// Where the words are of the slot so many after a block's first.
///
/// # Safety
/// `runs` is in device memory, and has that slot.
#[inline(always)]
unsafe fn words_of<const WORDS: usize>(runs: *mut u32, block: u32, slot: u32) -> [*mut u32; WORDS] {
    let block = |word: usize| word * grid_dim_x() as usize + block as usize;
    // SAFETY: the caller's contract.
    from_fn(|word| unsafe { memory::global(runs).add(block(word) * SLOTS + slot as usize) })
}

/// Sorts keys of `KEY_WORDS` words. If a slot has a word more, that is the key's index, which is then the result.
///
/// # Safety
/// The inputs hold the extent, the expression gives keys, the rest is as [`SortRows`] says, and there is a
/// block for each [`SLOTS`] slots.
#[inline(always)]
pub unsafe fn sort_rows<const KEY_WORDS: usize, const WORDS: usize>(arguments: &SortRows) {
    let &SortRows { extent, slots_log2, direction, .. } = arguments;
    let (tile, locate) = (Tile::<WORDS>::declare(), arguments.locator());
    let mut slot = thread_idx_x() * GROUP as u32;
    // SAFETY: the caller's contract. Each slot is written by one thread before the sort.
    unsafe {
        while slot < SLOTS as u32 {
            keep_loop_rolled();
            let (index, place, left) = locate(slot);
            let row = Extent { len: index + left as usize, position: 0, ..extent };
            let is_whole = (extent.aligned_len > 0) & (left > 0);
            let [keys] = Rows::<1>::evaluate_as(is_whole, &row, index, GROUP).values::<u64, 0>();
            let slots: [_; GROUP] = from_fn(|lane| {
                let rank = if (lane as u32) < left { direction.rank(keys[lane]) } else { u64::MAX };
                let words = [(rank >> 32) as u32, rank as u32, place + lane as u32];
                from_fn(|word| words[2 - KEY_WORDS + word])
            });
            tile.write(slot, slots);
            slot += (THREADS * GROUP) as u32;
        }
        tile.sort::<false>(slots_log2);
        arguments.write::<KEY_WORDS, WORDS>(tile);
    }
}

/// The arguments of [`merge`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Merge {
    /// The rows, and where the merged runs go.
    pub rows: SortRows,
    /// The runs that the launch before has left.
    pub from: *mut u32,
    /// The blocks in each of those but a row's last: a power of two.
    pub run: u32,
}

/// Merges each two neighbouring runs of a row.
///
/// # Safety
/// The arguments are as [`Merge`] says, and the launch has the blocks that [`sort_rows`] had.
#[inline(always)]
pub unsafe fn merge<const KEY_WORDS: usize, const WORDS: usize>(
    &Merge { rows, from, run }: &Merge,
) {
    const BLOCK: u32 = SLOTS as u32;
    let (tile, (parts, part)) = (Tile::<WORDS>::declare(), rows.parts());
    let earlier = part & (2 * run - 1);
    let (first, in_both) = (block_idx_x() - earlier, (parts - (part - earlier)).min(2 * run));
    let (before, middle, end) = (earlier * BLOCK, run.min(in_both) * BLOCK, in_both * BLOCK);
    let read = |slot: u32, end: u32| -> Slot<WORDS> {
        match slot < end {
            // SAFETY: the caller's contract, and the slot is in one of the two runs.
            true => unsafe { words_of(from, first, slot).map(|word| word.read()) },
            false => [u32::MAX; WORDS],
        }
    };
    // How many of the slots that come before this block's are the first run's.
    let taken = partition_point(before.saturating_sub(end - middle), before.min(middle), |taken| {
        number(&read(taken, middle)) <= number(&read(middle + before - 1 - taken, end))
    });
    // SAFETY: the caller's contract. Each slot is written by one thread before the sort.
    unsafe {
        // The lesser of the next of one run and of their mirror images in the other are the least of both.
        for slot in (0..SLOTS / THREADS).map(|round| (round * THREADS) as u32 + thread_idx_x()) {
            let image = middle + before - taken + BLOCK - 1 - slot;
            tile.write(slot, [extreme(read(taken + slot, middle), read(image, end), true)]);
        }
        tile.sort::<true>(BLOCK.ilog2());
        rows.write::<KEY_WORDS, WORDS>(tile);
    }
}

/// The first number from `low` to `high` of which something no longer `holds`. Each lane tries one at a time.
///
/// All 32 lanes call it, and each holds the result.
#[inline(always)]
fn partition_point(mut low: u32, mut high: u32, holds: impl Fn(u32) -> bool) -> u32 {
    while low < high {
        keep_loop_rolled();
        let step = (high - low).div_ceil(WARP_SIZE as u32);
        let tried = low + (lane_id() + 1) * step - 1;
        low += step * warp_vote_ballot(tried < high && holds(tried)).count_ones();
        high = high.min(low + step - 1);
    }
    low
}

macro_rules! entry_points {
    ($($name:literal = $key_words:literal of $words:literal),*) => {$(
        entry_point!("axis", $name, SortRows, sort_rows::<$key_words, $words>);
        entry_point!("axis", concat!($name, "_merge"), Merge, merge::<$key_words, $words>);
    )*};
}
entry_points!("sort_rows_4" = 1 of 1, "sort_rows_8" = 2 of 2, "argsort_rows_4" = 1 of 2, "argsort_rows_8" = 2 of 3);
