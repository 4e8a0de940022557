//! The end of a sort of 32-bit integers whose passes were over the high two bytes alone. Keys that
//! agree in those form a *run*, and a block sorts a *piece* of a few whole runs in shared memory.
//!
//! The piece's range of codes is cut into about as many *bins* as it has keys, so dealing the keys
//! into those leaves each within a few places of its own. Small sorting networks do the rest.
//!
//! A piece that is too long, or has crowded bins, is left to [`leftovers`](super::leftovers).

use core::array::from_fn;

use super::coding::{Code, Coding};
use super::column::Column;
use super::network::{self, WIDTH};
use super::passes::Plan;
use super::tile::Route;
use crate::block::exclusive_scan;
use crate::shared_array;
use crate::simt::atomic;
use crate::simt::digits::{high_product, in_order};
use crate::simt::memory::{
    GROUP, global, load_group, load_pair, store_group, store_pair, store_scattered,
};
use crate::simt::shared::{SharedArray, dynamic_shared};
use crate::simt::status::StatusWord;
use crate::simt::thread::{block_idx_x, grid_dim_x, keep_loop_rolled, sync_threads, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, lane_id, warp_shuffle_idx};

/// Threads in a block.
pub const PIECE_THREADS: usize = 512;
/// Registers for each thread, so that a multiprocessor holds two blocks.
pub const PIECE_REGISTERS: usize = 64;
const THREADS: u32 = PIECE_THREADS as u32;
const ITEMS: usize = 18;
const SLOTS: u32 = THREADS * ITEMS as u32;
/// The most keys in a piece. It may start anywhere in a warp's row.
const LONGEST_PIECE: u32 = SLOTS - WARP_SIZE as u32;
/// The most that a piece should have on average: chance adds less than six standard deviations.
pub(super) const USUAL_PIECE: u32 = LONGEST_PIECE - 6 * SLOTS.isqrt();

const LOW_BITS: u32 = 16;
/// How many runs there are, empty ones included.
pub(super) const RUNS: u32 = 1 << (u32::BITS - LOW_BITS);
/// The fewest blocks in a launch, which has a thread for each end of each piece.
pub const PIECE_BLOCKS: usize = 2 * RUNS as usize / PIECE_THREADS;

/// Bins that a thread adds up. An odd number of groups keeps lanes to different banks.
const OWN_BINS: usize = 3 * GROUP;
const BINS: u32 = THREADS * OWN_BINS as u32;
const _: () = assert!(BINS <= SLOTS, "the counters borrow the tags' room");

/// How far the networks' windows are shifted on every other turn.
const SHIFT: usize = 4;
/// The turns after which a piece is given up. Each moves a key by about half a window.
const TURNS: usize = 24;

/// The dynamic shared memory of a block.
pub const fn piece_shared_bytes(has_values: bool) -> usize {
    SLOTS as usize * if has_values { size_of::<u64>() } else { size_of::<u32>() }
}

/// The pieces that were given up.
#[repr(C)]
pub struct Leftovers {
    pub(super) count: u32,
    /// The start and the end of each.
    pub(super) bounds: [[u32; 2]; RUNS as usize],
}

/// The argument of [`sort_pieces`] and [`sort_leftovers`](super::sort_leftovers). They do nothing
/// unless the plan has pieces.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pieces {
    /// From the integers, which are sorted in place, to a spare array.
    pub keys: Route,
    /// Likewise any values, of 4 or 8 bytes.
    pub values: Route,
    /// Elements in each array: fewer than 2^31.
    pub len: u32,
    /// What makes codes of the keys.
    pub coding: Coding,
    /// The plan.
    pub plan: *mut Plan,
    /// Its count is zero at first.
    pub leftovers: *mut Leftovers,
}

impl Pieces {
    /// The index at which `run` starts, which sorting within pieces does not change.
    #[inline(always)]
    unsafe fn start_of(&self, run: u32) -> u32 {
        let (mut start, mut end) = (0, self.len);
        while start < end {
            keep_loop_rolled();
            let middle = (start + end) / 2;
            // SAFETY: it is below `len`.
            let key = unsafe { u32::load_relaxed(self.keys.from.at(middle as usize)) };
            let is_below = self.coding.flip(key) >> LOW_BITS < run;
            (start, end) = if is_below { (middle + 1, end) } else { (start, middle) };
        }
        start
    }
}

/// The keys of a piece, as a thread has them: a block apart, with each warp's in one aligned line.
#[derive(Clone, Copy)]
struct Piece {
    start: u32,
    len: u32,
}

impl Piece {
    /// The position in the piece of this thread's `item`. It may lie past either end.
    #[inline(always)]
    fn position(self, item: usize) -> isize {
        (thread_idx_x() as i32 - (self.start % WARP_SIZE as u32) as i32) as isize
            + (item * PIECE_THREADS) as isize
    }

    /// Calls `visit` with each of this thread's items that exists.
    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize)) {
        let first = self.position(0) as i32;
        let left = self.len as i32 - first;
        for item in 0..ITEMS {
            if (left > (item * PIECE_THREADS) as i32) & (item > 0 || first >= 0) {
                visit(item);
            }
        }
    }

    /// What `read` gives for each item that exists, and `filler` for the rest.
    #[inline(always)]
    fn map<T: Copy>(self, filler: T, read: impl Fn(usize) -> T) -> [T; ITEMS] {
        let mut items = [filler; ITEMS];
        self.for_each(|item| items[item] = read(item));
        items
    }

    /// Where this thread's `item` lies in `column`, which holds `T`.
    #[inline(always)]
    fn address<T>(self, column: Column, item: usize) -> *mut T {
        let first = self.start / WARP_SIZE as u32 * WARP_SIZE as u32 + thread_idx_x();
        column.at::<T>(first as usize).wrapping_add(item * PIECE_THREADS)
    }

    #[inline(always)]
    unsafe fn prefetch(self, column: Column) {
        // SAFETY: the caller's column holds the piece.
        unsafe { column.prefetch(THREADS, self.start as usize, self.len.min(SLOTS)) }
    }
}

/// The range of a piece's codes, and its bins. Past the end is room for fillers, which stand in for
/// items that do not exist, and so spare the dealing all branches.
#[derive(Clone, Copy)]
struct Bins {
    span: u32,
    /// Bins for each code, as a fraction of 2^32.
    scale: u32,
}

impl Bins {
    #[inline(always)]
    fn new(runs: u32) -> Self {
        Self { span: runs << LOW_BITS, scale: BINS * RUNS / 130 * 128 / runs }
    }

    /// The offset of this thread's fillers. Each lane's have a bin to themselves.
    #[inline(always)]
    fn filler(self) -> u32 {
        self.span + (lane_id() + 1) * (self.span / (128 * WARP_SIZE as u32))
    }

    /// The bin of a code that lies `offset` into the range.
    #[inline(always)]
    fn of(self, offset: u32) -> usize {
        high_product(offset, self.scale) as usize
    }
}

/// What a key is sorted as: its code's offset in the range, and in a `u64` its position too, which
/// keeps equal keys in order and says where their values are.
#[inline(always)]
fn tag<T: Code>(offset: u32, position: u32) -> T {
    T::from_word(
        (u64::from(offset) << u32::BITS | u64::from(position)) >> (64 - 8 * size_of::<T>()),
    )
}

#[inline(always)]
fn offset_in<T: Code>(tag: T) -> u32 {
    (tag.to_word() >> (8 * size_of::<T>() - 32)) as u32
}

/// A block's shared memory.
#[derive(Clone, Copy)]
struct Shared {
    /// A counter for each bin, then the tags, and then the values.
    room: *mut u8,
    totals: SharedArray<u32, { PIECE_THREADS / WARP_SIZE }>,
    /// For each turn of the networks, whether it has changed anything.
    changed: SharedArray<bool, TURNS>,
}

impl Shared {
    /// Writes the tags of a piece's keys in the order of their bins.
    #[inline(always)]
    unsafe fn deal<T: Code>(self, piece: Piece, offsets: [u32; ITEMS], bins: Bins) {
        let (counters, tags, thread) =
            (self.room.cast::<u32>(), self.room.cast::<T>(), thread_idx_x());
        let own = |group: usize| counters.wrapping_add(thread as usize * OWN_BINS + group * GROUP);
        // SAFETY: a barrier ends each step. Bins are below `BINS`, and ranks below `SLOTS`.
        unsafe {
            let count = |bins: Bins, offset| atomic::add(counters.add(bins.of(offset)), 1);
            (0..OWN_BINS / GROUP).for_each(|group| store_group(own(group), [0; GROUP]));
            if thread < TURNS as u32 {
                self.changed.write(thread as usize, false);
            }
            sync_threads();
            offsets.into_iter().for_each(|offset| _ = count(bins, offset));
            sync_threads();

            let counts: [_; OWN_BINS / GROUP] = from_fn(|group| load_group(own(group)));
            let sum = counts.as_flattened().iter().sum();
            let (mut start, _) = exclusive_scan(sum, 0, self.totals, |a, b| a + b);
            for (group, counts) in counts.into_iter().enumerate() {
                let starts = counts.map(|count| {
                    start += count;
                    start - count
                });
                store_group(own(group), starts);
            }
            sync_threads();

            // The shuffle hides that these are the same bins, which would otherwise be kept in registers.
            let bins = Bins { scale: warp_shuffle_idx(bins.scale, 0), ..bins };
            let ranks = offsets.map(|offset| count(bins, offset));
            sync_threads();
            for item in 0..ITEMS {
                tags.add(ranks[item] as usize)
                    .write(tag(offsets[item], piece.position(item) as u32));
            }
            sync_threads();
        }
    }

    /// Sorts windows of `len` tags, and in turn windows that span the seams between those, until all
    /// seams are in order. Tells whether they came to be.
    #[inline(always)]
    unsafe fn settle<T: Code>(self, len: u32) -> bool {
        // With a constant bound, the compiler would make a copy of the network for each turn.
        for turn in 0..TURNS.min(len as usize + 2) {
            keep_loop_rolled();
            let (shift, seam) = if turn % 2 == 0 { (0, SHIFT) } else { (SHIFT, WIDTH - SHIFT) };
            let mut first = (shift + thread_idx_x() as usize * WIDTH) as u32;
            // SAFETY: each window has one thread, and lies among the tags. Threads that mark a turn
            // write the same, and a barrier ends it.
            unsafe {
                while first < len {
                    keep_loop_rolled();
                    let window = self.room.cast::<T>().add(first as usize);
                    let is_astray = || {
                        first + (seam as u32) < len
                            && window.add(seam).read() < window.add(seam - 1).read()
                    };
                    if turn < 2 || is_astray() {
                        sort_window(window);
                        self.changed.write(turn, true);
                    }
                    first += THREADS * WIDTH as u32;
                }
                sync_threads();
                if !self.changed.read(turn) {
                    return true;
                }
            }
        }
        false
    }

    /// Replaces each of the `piece`'s values by the one at the position that `sources` has for it.
    #[inline(always)]
    unsafe fn permute<V: Code>(
        self,
        piece: impl Fn() -> Piece,
        values: Column,
        sources: [u32; ITEMS],
    ) {
        let (staged, before) = (self.room.cast::<V>(), piece());
        // SAFETY: the column holds the piece, and all of it is read before the barrier.
        unsafe {
            let own = before.map(V::default(), |item| before.address::<V>(values, item).read());
            before.for_each(|item| staged.offset(before.position(item)).write(own[item]));
            sync_threads();
            let (after, own) = (piece(), sources.map(|source| staged.add(source as usize).read()));
            after.for_each(|item| store_scattered(after.address(values, item), own[item]));
        }
    }
}

/// # Safety
/// The window is this thread's, and is aligned to two tags.
#[inline(always)]
unsafe fn sort_window<T: Code>(window: *mut T) {
    // SAFETY: the caller's contract.
    unsafe {
        let pairs: [_; WIDTH / 2] = from_fn(|pair| load_pair(window.add(2 * pair)));
        let tags = network::sorted(from_fn(|place| pairs[place / 2][place % 2]), in_order);
        for pair in 0..WIDTH / 2 {
            store_pair(window.add(2 * pair), [tags[2 * pair], tags[2 * pair + 1]]);
        }
    }
}

/// Tags are held as `T`, which is `u64` if there are values, and values as `V`.
///
/// # Safety
/// The launch is as [`Pieces`] describes, with at least [`PIECE_BLOCKS`] blocks of [`PIECE_THREADS`],
/// and [`piece_shared_bytes`].
#[inline(always)]
pub unsafe fn sort_pieces<T: Code, V: Code>(arguments: &Pieces) {
    let Pieces {
        keys: Route { from: keys, .. }, values: Route { from: values, .. }, coding, ..
    } = *arguments;
    let shared = Shared {
        room: dynamic_shared(),
        totals: SharedArray::declare(),
        changed: SharedArray::declare(),
    };
    // The two ends of each of the block's pieces, and of an empty one.
    let bounds = shared_array![u32; PIECE_THREADS + 2];
    let (has_values, thread) = (size_of::<T>() > size_of::<u32>(), thread_idx_x());

    // SAFETY: the caller's contract. A piece has one block, which has read all of an array's part
    // before it writes any. A barrier ends each step that uses shared memory.
    unsafe {
        let runs = global(arguments.plan).read().runs_in_piece;
        if runs == 0 {
            return;
        }
        let first_run =
            |number: u32| (number * grid_dim_x() + block_idx_x()).saturating_mul(runs).min(RUNS);
        let run = first_run(thread / 2) + thread % 2 * runs;
        bounds.write(
            thread as usize,
            if run < RUNS { arguments.start_of(run) } else { arguments.len },
        );
        if thread < 2 {
            bounds.write(PIECE_THREADS + thread as usize, arguments.len);
        }
        sync_threads();
        let piece_at = |number: u32| {
            let [start, end] = load_pair(bounds.as_ptr().add(2 * number as usize));
            Piece { start, len: end - start }
        };
        let bins = Bins::new(runs);

        for number in (0..).take_while(|&number| first_run(number) < RUNS) {
            keep_loop_rolled();
            let (piece, base) = (piece_at(number), first_run(number) << LOW_BITS);
            if piece.len < 2 {
                continue;
            }
            let key_at = |offset: u32| coding.flip(base.wrapping_add(offset));
            let is_sorted = piece.len <= LONGEST_PIECE && {
                // The shuffle hides that it is flipped twice. Otherwise each load would be flipped in its
                // own branch, and waited for there.
                let filler = warp_shuffle_idx(key_at(bins.filler()), lane_id());
                let own = piece.map(filler, |item| piece.address::<u32>(keys, item).read());
                shared.deal::<T>(piece, own.map(|key| coding.flip(key).wrapping_sub(base)), bins);
                if has_values {
                    piece.prefetch(values)
                } else {
                    piece_at(number + 1).prefetch(keys)
                }
                shared.settle::<T>(piece.len)
            };
            // Reading it again is cheaper than the registers that would say which items exist.
            let piece = piece_at(number);
            if is_sorted {
                let tags = piece.map(T::default(), |item| {
                    shared.room.cast::<T>().offset(piece.position(item)).read()
                });
                piece.for_each(|item| {
                    store_scattered(piece.address(keys, item), key_at(offset_in(tags[item])))
                });
                if has_values {
                    piece_at(number + 1).prefetch(keys);
                    sync_threads();
                    shared.permute::<V>(
                        || piece_at(number),
                        values,
                        tags.map(|tag| tag.to_word() as u32),
                    );
                }
            } else if thread == 0 {
                let list = global(arguments.leftovers);
                let entry = atomic::add(&raw mut (*list).count, 1) as usize;
                let bounds = (&raw mut (*list).bounds).cast::<[u32; 2]>();
                bounds.add(entry).write([piece.start, piece.start + piece.len]);
            }
            sync_threads();
        }
    }
}
