//! One pass of the sort: each block moves a tile of keys, and their values, to where one byte of
//! the keys puts them.

use core::array::from_fn;

use super::coding::{Code, Coding};
use super::column::Column;
use super::look_back::TileStatus;
use super::plan::Round;
use crate::block::rank::{DIGITS, Ranking};
use crate::block::warp_index;
use crate::shared_array;
use crate::simt::atomic;
use crate::simt::memory::global;
use crate::simt::shared::{SharedArray, dynamic_shared};
use crate::simt::thread::{grid_dim_x, sync_threads, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, lane_id, warp_shuffle_idx};

/// How many elements ahead of its own tile a block prefetches, so that memory stays busy while it
/// ranks. Four times as far is worse than not at all.
pub(super) const AHEAD: usize = 1 << 19;

/// An array before and after a pass. The two do not overlap.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Route {
    /// What is read.
    pub from: Column,
    /// What is written.
    pub to: Column,
}

/// The argument of the sweep kernels. A launch has fewer than 2^30 keys, and a block for each tile.
/// With keys of 8 bytes it may have fewer blocks, which then take one tile after another.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sweep {
    /// The keys.
    pub keys: Route,
    /// The values that go with them.
    pub values: Route,
    /// Elements in each array.
    pub len: usize,
    /// The index at which this launch's first tile starts. Its last tiles may lie past `len`.
    pub first: usize,
    /// Tiles in this launch.
    pub tiles: u32,
    /// For each digit, the index that this launch's first key with it goes to.
    pub starts: *mut u64,
    /// Receives the `starts` of a launch that goes on where this one ends.
    pub next_starts: *mut u64,
    /// [`WINDOW`](super::WINDOW) rows of [`DIGITS`] words, and then a row for each tile.
    pub table: *mut u32,
    /// The counter that hands out tiles.
    pub tickets: *mut u32,
    /// What makes codes of the keys.
    pub coding: Coding,
    /// How many launches, all of this size, have used `table` and `tickets` since they were zero.
    pub launch: u32,
    /// The byte to sort by.
    pub place: u32,
    /// Whether `keys.from` holds the keys themselves, rather than their codes.
    pub encode: bool,
    /// Whether `keys.to` is to hold the keys themselves.
    pub decode: bool,
    /// What overrides the rest, for keys of 8 bytes.
    pub planned: Planned,
}

/// A launch's part in a [`Round`] that is planned on the device.
///
/// The host queues the most passes that the round can have, and the last ones run. It gives each the
/// `starts` of byte 0, counts in `launch` only the launches of the same pass, and sets `encode` as
/// for the first pass of all.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Planned {
    /// The round, or null if the launch is not planned.
    pub round: *mut Round,
    /// How many passes of the round follow this one.
    pub later: u32,
    /// Launches in a pass.
    pub launches: u32,
    /// What the first pass of all reads: the keys, and the values.
    pub inputs: [Column; 2],
}

impl Planned {
    /// That of a launch which is not planned.
    pub const NOT: Self =
        Self { round: core::ptr::null_mut(), later: 0, launches: 0, inputs: [Column::ABSENT; 2] };
}

impl Sweep {
    /// The launch as its plan has it, unless that leaves it out.
    ///
    /// # Safety
    /// Any plan has been made.
    #[inline(always)]
    unsafe fn as_planned(mut self) -> Option<Self> {
        let Planned { round, later, launches, inputs } = self.planned;
        if round.is_null() {
            return Some(self);
        }
        // SAFETY: the caller's contract.
        let round = unsafe { global(round).read() };
        let earlier = round.earlier + round.passes.checked_sub(later + 1)?;
        if earlier == 0 {
            [self.keys.from, self.values.from] = inputs;
        }
        self.encode &= earlier == 0;
        self.launch += earlier * launches;
        self.place = round.place(later);
        if self.first == 0 {
            self.starts = self.starts.wrapping_add(self.place as usize * DIGITS);
        }
        Some(self)
    }
}

/// Keys are held as `K` and values, if there are `PAIRS`, as `V`.
///
/// # Safety
/// The launch is as [`Sweep`] describes, with blocks of `WARPS` warps, tiles of `ITEMS` keys for
/// each thread, and the dynamic shared memory that [`SweepKernel`](super::SweepKernel) asks for.
#[inline(always)]
pub unsafe fn sweep<K: Code, V: Code, const PAIRS: bool, const WARPS: usize, const ITEMS: usize>(
    arguments: &Sweep,
) {
    let sorted_digits = dynamic_shared::<u8>();
    let sorted = sorted_digits.wrapping_add(if PAIRS { WARPS * WARP_SIZE * ITEMS } else { 0 });
    let (shifts, ticket) = (SharedArray::declare(), shared_array![u32; 1]);
    let is_wide = size_of::<K>() == size_of::<u64>();
    // SAFETY: the caller's contract, and a barrier parts one tile's shared memory from the next's.
    unsafe {
        let ranking = Ranking::declare(sorted.cast());
        let shared = Shared { sorted, sorted_digits, shifts, ranking };
        let Some(arguments) = (if is_wide { arguments.as_planned() } else { Some(*arguments) })
        else {
            return;
        };
        // Tiles go to blocks in the order that they ask, so none waits for one that has not started.
        // If blocks go on, each asks once in vain.
        let goes_on = is_wide & (grid_dim_x() < arguments.tiles);
        let used = arguments.launch * (arguments.tiles + if goes_on { grid_dim_x() } else { 0 });
        loop {
            if thread_idx_x() == 0 {
                ticket.write(0, atomic::add(global(arguments.tickets), 1) - used);
            }
            sync_threads();
            let tile = ticket.read(0);
            if goes_on & (tile >= arguments.tiles) {
                return;
            }
            ranking.start();
            sweep_tile::<K, V, PAIRS, WARPS, ITEMS>(&arguments, shared, tile);
            if !goes_on {
                return;
            }
        }
    }
}

/// A block's shared memory.
#[derive(Clone, Copy)]
struct Shared<const WARPS: usize> {
    /// The tile in sorted order: first its keys, and then its values.
    sorted: *mut u8,
    /// The keys' digits, which the values follow.
    sorted_digits: *mut u8,
    /// For each digit, what turns a rank in the tile into an index in the output.
    shifts: SharedArray<usize, DIGITS>,
    ranking: Ranking<WARPS>,
}

/// Moves a tile.
#[inline(always)]
unsafe fn sweep_tile<
    K: Code,
    V: Code,
    const PAIRS: bool,
    const WARPS: usize,
    const ITEMS: usize,
>(
    arguments: &Sweep,
    Shared { sorted, sorted_digits, shifts, ranking }: Shared<WARPS>,
    tile: u32,
) {
    const { assert!(WARP_SIZE * ITEMS >= DIGITS) };
    let Sweep { keys, values, coding, place, .. } = *arguments;
    let (thread, threads) = (thread_idx_x() as usize, WARPS * WARP_SIZE);
    let tile_len = threads * ITEMS;

    // SAFETY: a barrier ends each step that writes shared memory before the next step reads it.
    // Ranks are below the tile's length, and with their shifts they are below `len`.
    unsafe {
        let first = arguments.first + tile as usize * tile_len;
        let len = arguments.len.saturating_sub(first).min(tile_len) as u32;
        let own = (warp_index() * WARP_SIZE * ITEMS) as u32 + lane_id();
        let available = (len < tile_len as u32).then(|| len.saturating_sub(own));

        let mut codes = keys.from.load::<K, ITEMS, WARP_SIZE>(first + own as usize, available);
        let own_values =
            PAIRS.then(|| values.from.load::<V, ITEMS, WARP_SIZE>(first + own as usize, available));
        if first + AHEAD + tile_len <= arguments.len {
            keys.from.prefetch(threads as u32, first + AHEAD, tile_len as u32);
            if PAIRS {
                values.from.prefetch(threads as u32, first + AHEAD, tile_len as u32);
            }
        }
        if arguments.encode {
            codes = codes.map(|key| coding.encode(key));
        }
        if let Some(available) = available {
            // What fills up a short tile has the last digit and the last places, so it ranks last.
            let filler = K::from_word(0xff << (8 * place));
            let is_real = |item| ((item * WARP_SIZE) as u32) < available;
            codes = from_fn(|item| if is_real(item) { codes[item] } else { filler });
        }

        let run = ranking.count(codes.map(|code| coding.clamp(code).digit(place)));
        let status = TileStatus::new(arguments.table, arguments.launch, tile, thread);
        if let Some(run) = run {
            status.publish(run.len);
        }
        sync_threads();

        // The shuffle hides that these are the digits just counted. Working them out again is
        // cheaper than the register that each would otherwise be kept in.
        let ceiling = warp_shuffle_idx(coding.clamp(K::from_word(u64::MAX)), 0);
        let digit_of = |code: K| code.min(ceiling).digit(place);
        let sorted_codes = sorted.cast::<K>();
        let ranks = codes.map(|code| {
            let rank = ranking.next(digit_of(code)) as usize;
            sorted_codes.add(rank).write(code);
            rank
        });

        if let Some(run) = run {
            let start = global(arguments.starts).add(thread).read();
            let start = start + u64::from(status.resolve(run.len));
            shifts.write(thread, (start as usize).wrapping_sub(run.start as usize));
            if tile == arguments.tiles - 1 {
                global(arguments.next_starts).add(thread).write(start + u64::from(run.len));
            }
        }
        sync_threads();

        let code_at = |rank: u32| {
            let code = sorted_codes.add(rank as usize).read();
            (shifts.read(digit_of(code) as usize), code)
        };
        if keys.to.holds::<K>() && !arguments.decode {
            keys.to.scatter_as::<K, K, WARPS>(len, code_at);
        } else {
            let coding = if arguments.decode { coding } else { Coding::new(K::DTYPE, false) };
            keys.to.scatter::<K, WARPS>(len, |rank| {
                let (shift, code) = code_at(rank);
                (shift, coding.decode(code))
            });
        }

        if let Some(own_values) = own_values {
            let sorted_values = sorted.cast::<V>();
            for item in 0..ITEMS {
                let rank = item * threads + thread;
                sorted_digits.add(rank).write(digit_of(sorted_codes.add(rank).read()) as u8);
            }
            sync_threads();
            for item in 0..ITEMS {
                sorted_values.add(ranks[item]).write(own_values[item]);
            }
            sync_threads();
            values.to.scatter::<V, WARPS>(len, |rank| {
                let digit = sorted_digits.add(rank as usize).read();
                (shifts.read(digit.into()), sorted_values.add(rank as usize).read())
            });
        }
    }
}
