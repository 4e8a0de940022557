//! One pass of the sort, in which each block moves a tile and learns from those before it where to.

use super::coding::Code;
use super::column::Column;
use super::look_back::TileStatus;
use super::passes::Round;
use super::tile::{Mover, Pass};
use crate::block::rank::DIGITS;
use crate::shared_array;
use crate::simt::atomic;
use crate::simt::memory::global;
use crate::simt::thread::{grid_dim_x, sync_threads, thread_idx_x};
use crate::simt::warp::WARP_SIZE;

/// The argument of the sweep kernels. A launch has fewer than 2^30 keys, and a block for each tile.
/// With keys of 8 bytes it may have fewer blocks, which then take one tile after another.
///
/// The host queues the most passes that a [`Round`] can have, and the last ones run.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sweep {
    /// The pass, if it is not the first of all. The round gives its byte, and only the first encodes.
    pub pass: Pass,
    /// What the first pass of all reads: the keys, and the values.
    pub inputs: [Column; 2],
    /// The round.
    pub round: *mut Round,
    /// How many passes of the round follow this one.
    pub later: u32,
    /// Launches in a pass, all of one size.
    pub launches: u32,
    /// How many of them came before this one.
    pub launch: u32,
    /// Tiles in each.
    pub tiles: u32,
    /// The index at which this launch's first tile starts. Its last tiles may lie past the keys' end.
    pub first: usize,
    /// For each digit, the index that this launch's first key with it goes to. The first launch of a
    /// pass has a row for each byte.
    pub starts: *mut u64,
    /// Receives the `starts` of a launch that goes on where this one ends.
    pub next_starts: *mut u64,
    /// [`WINDOW`](super::WINDOW) rows of [`DIGITS`] words, and then a row for each tile. They were
    /// zero before the first pass.
    pub table: *mut u32,
    /// The counter that hands out tiles, which was zero too.
    pub tickets: *mut u32,
}

impl Sweep {
    /// The launch as the plan has it, unless that leaves it out. It counts all earlier launches.
    ///
    /// # Safety
    /// The plan has been made.
    #[inline(always)]
    unsafe fn as_planned(mut self) -> Option<Self> {
        // SAFETY: the caller's contract.
        let round = unsafe { global(self.round).read() };
        let earlier = round.earlier + round.passes.checked_sub(self.later + 1)?;
        if earlier == 0 {
            [self.pass.keys.from, self.pass.values.from] = self.inputs;
        }
        self.pass.encode &= earlier == 0;
        self.pass.place = round.place(self.later);
        self.launch += earlier * self.launches;
        if self.first == 0 {
            self.starts = self.starts.wrapping_add(self.pass.place as usize * DIGITS);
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
    let (mover, ticket) = (Mover::<K, V, PAIRS, WARPS, ITEMS>::declare(), shared_array![u32; 1]);
    let (is_wide, thread) = (size_of::<K>() == size_of::<u64>(), thread_idx_x() as usize);
    // SAFETY: the caller's contract, and a barrier parts one tile's shared memory from the next's.
    unsafe {
        let Some(arguments) = arguments.as_planned() else { return };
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
            let status = || TileStatus::new(arguments.table, arguments.launch, tile, thread);
            let claim = |count| {
                let start = global(arguments.starts).add(thread).read();
                let start = start + u64::from(status().resolve(count));
                if tile == arguments.tiles - 1 {
                    global(arguments.next_starts).add(thread).write(start + u64::from(count));
                }
                start
            };
            let first = arguments.first + tile as usize * (WARPS * WARP_SIZE * ITEMS);
            mover.move_tile(&arguments.pass, first, |count| status().publish(count), claim);
            if !goes_on {
                return;
            }
        }
    }
}
