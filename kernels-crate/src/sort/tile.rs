//! How a block moves a tile of keys, and their values, to where one byte of the keys puts them.

use core::array::from_fn;
use core::marker::PhantomData;

use super::coding::{Code, Coding};
use super::column::Column;
use crate::block::rank::{DIGITS, Ranking};
use crate::block::warp_index;
use crate::simt::shared::{SharedArray, dynamic_shared};
use crate::simt::thread::{sync_threads, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, lane_id, warp_shuffle_idx};

/// How many elements of 8 bytes ahead of its own tile a block prefetches, so that memory stays busy
/// while it ranks. On an H100 half or twice as far takes about 2% longer, and eight times as far is
/// worse than not at all.
pub(super) const AHEAD: usize = 1 << 18;

/// An array before and after a pass. The two do not overlap.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Route {
    /// What is read.
    pub from: Column,
    /// What is written.
    pub to: Column,
}

/// What the tiles of a pass have in common.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass {
    /// The keys.
    pub keys: Route,
    /// The values that go with them.
    pub values: Route,
    /// The index at which the keys end.
    pub len: usize,
    /// What makes codes of the keys.
    pub coding: Coding,
    /// The byte to sort by.
    pub place: u32,
    /// Whether `keys.from` holds the keys themselves, rather than their codes.
    pub encode: bool,
    /// Whether `keys.to` is to hold the keys themselves.
    pub decode: bool,
}

/// The shared memory of a block of `WARPS` warps, whose tiles have `ITEMS` keys for each thread. Keys
/// are held as `K` and values, if there are `PAIRS`, as `V`.
#[derive(Clone, Copy)]
pub(super) struct Mover<K, V, const PAIRS: bool, const WARPS: usize, const ITEMS: usize> {
    /// The tile in sorted order: first its keys, and then its values.
    sorted: *mut u8,
    /// The keys' digits, which the values follow.
    sorted_digits: *mut u8,
    /// For each digit, what turns a rank in the tile into an index in the output.
    shifts: SharedArray<usize, DIGITS>,
    ranking: Ranking<WARPS>,
    types: PhantomData<(K, V)>,
}

impl<K: Code, V: Code, const PAIRS: bool, const WARPS: usize, const ITEMS: usize>
    Mover<K, V, PAIRS, WARPS, ITEMS>
{
    /// Declares the memory, so call it before any branch. It takes the dynamic shared memory too:
    /// a tile of keys or values, and for pairs their digits.
    #[inline(always)]
    pub fn declare() -> Self {
        let sorted_digits = dynamic_shared::<u8>();
        let sorted = sorted_digits.wrapping_add(if PAIRS { WARPS * WARP_SIZE * ITEMS } else { 0 });
        let (shifts, ranking) = (SharedArray::declare(), Ranking::declare(sorted.cast()));
        Self { sorted, sorted_digits, shifts, ranking, types: PhantomData }
    }

    /// Moves the tile that starts at index `first`. Thread `d` gives the tile's count of digit `d` to
    /// `publish` as soon as it can, and later to `claim`, which returns the index that those keys go to.
    ///
    /// # Safety
    /// Every thread of the block calls it, after a barrier. The columns hold the tile and what is claimed.
    #[inline(always)]
    pub unsafe fn move_tile(
        self,
        pass: &Pass,
        first: usize,
        publish: impl FnOnce(u32),
        claim: impl FnOnce(u32) -> u64,
    ) {
        const { assert!(WARP_SIZE * ITEMS >= DIGITS) };
        let Self { sorted, sorted_digits, shifts, ranking, .. } = self;
        let Pass { keys, values, coding, place, .. } = *pass;
        let (thread, threads) = (thread_idx_x() as usize, WARPS * WARP_SIZE);
        let tile_len = threads * ITEMS;

        // SAFETY: a barrier ends each step that writes shared memory before the next step reads it.
        // Ranks are below the tile's length, and with their shifts they are below `len`.
        unsafe {
            ranking.start();
            let len = pass.len.saturating_sub(first).min(tile_len) as u32;
            let own = (warp_index() * WARP_SIZE * ITEMS) as u32 + lane_id();
            let available = (len < tile_len as u32).then(|| len.saturating_sub(own));

            let mut codes = keys.from.load::<K, ITEMS, WARP_SIZE>(first + own as usize, available);
            let own_values = PAIRS
                .then(|| values.from.load::<V, ITEMS, WARP_SIZE>(first + own as usize, available));
            let ahead = if PAIRS { AHEAD } else { AHEAD * size_of::<u64>() / size_of::<K>() };
            if first + ahead + tile_len <= pass.len {
                keys.from.prefetch(threads as u32, first + ahead, tile_len as u32);
                if PAIRS {
                    values.from.prefetch(threads as u32, first + ahead, tile_len as u32);
                }
            }
            if pass.encode {
                codes = codes.map(|key| coding.encode(key));
            }
            if let Some(available) = available {
                // What fills up a short tile has the last digit and the last places, so it ranks last.
                let filler = K::from_word(0xff << (8 * place));
                let is_real = |item| ((item * WARP_SIZE) as u32) < available;
                codes = from_fn(|item| if is_real(item) { codes[item] } else { filler });
            }

            let run = ranking.count(codes.map(|code| coding.clamp(code).digit(place)));
            if let Some(run) = run {
                publish(run.len);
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
                shifts.write(thread, (claim(run.len) as usize).wrapping_sub(run.start as usize));
            }
            sync_threads();

            let code_at = |rank: u32| {
                let code = sorted_codes.add(rank as usize).read();
                (shifts.read(digit_of(code) as usize), code)
            };
            if keys.to.holds::<K>() && !pass.decode {
                keys.to.scatter_as::<K, K, WARPS>(len, code_at);
            } else {
                let coding = if pass.decode { coding } else { Coding::new(K::DTYPE, false) };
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
}
