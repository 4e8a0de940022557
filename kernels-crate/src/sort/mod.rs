//! Stable radix sort, least significant byte first, that moves the data at most once for each byte.
//!
//! [`count()`] reads the keys and finds where each digit's keys will start in every pass. Each pass
//! is then a launch of [`sweep()`], whose tiles learn their own offsets from the tiles before them.
//! This is Adinets and Merrill's Onesweep.
//!
//! The counts also show which bytes need no pass. And many keys seldom need one for their low bytes:
//! [`sort_pieces`] orders 32-bit integers that agree in the high two. For keys of 8 bytes [`plan()`]
//! chooses some of the high bytes, and [`sort_runs`] orders the keys that agree in those.

mod coding;
mod column;
mod count;
mod leftovers;
mod look_back;
pub(crate) mod network;
mod passes;
mod pieces;
mod plan;
mod runs;
mod sweep;
mod tile;

pub use coding::{Code, Coding};
pub use column::Column;
pub use count::{COUNT_THREADS, COUNT_TILE, Count, count};
pub use leftovers::{LEFTOVER_SHARED_BYTES, LEFTOVER_THREADS, sort_leftovers};
pub use look_back::WINDOW;
pub use passes::{Plan, Round};
pub use pieces::{
    Leftovers, PIECE_BLOCKS, PIECE_REGISTERS, PIECE_THREADS, Pieces, piece_shared_bytes,
    sort_pieces,
};
pub use plan::{PLAN_THREADS, Planning, SAMPLE, plan};
pub use runs::{
    LONG_RUN, LongRuns, RUN_REGISTERS, RUN_THREADS, RUN_TILE, Runs, sort_long_runs, sort_runs,
};
pub use sweep::{Sweep, sweep};
pub use tile::{Pass, Route};

use crate::simt::warp::WARP_SIZE;

entry_point!("sort", "sort_count_32", Count, count::<u32>);
entry_point!("sort", "sort_count_64", Count, count::<u64>);
entry_point!("sort", "sort_plan", Planning, plan);
entry_point!("sort", "sort_runs", Runs, sort_runs);
entry_point!("sort", "sort_long_runs", Runs, sort_long_runs);
entry_point!("sort", "sort_pieces", Pieces, sort_pieces::<u32, u32>);
entry_point!("sort", "sort_pieces_32", Pieces, sort_pieces::<u64, u32>);
entry_point!("sort", "sort_pieces_64", Pieces, sort_pieces::<u64, u64>);
entry_point!("sort", "sort_leftovers_32", Pieces, sort_leftovers::<u32>);
entry_point!("sort", "sort_leftovers_64", Pieces, sort_leftovers::<u64>);

/// The name of the counting kernel for keys of `width` bytes.
pub const fn count_kernel(width: usize) -> &'static str {
    if width <= 4 { "sort_count_32" } else { "sort_count_64" }
}

/// The names of the kernels that sort pieces and leftovers, with values of `width` bytes: 0, 4 or 8.
pub const fn piece_kernels(width: usize) -> [&'static str; 2] {
    match width {
        0 => ["sort_pieces", "sort_leftovers_32"],
        4 => ["sort_pieces_32", "sort_leftovers_32"],
        _ => ["sort_pieces_64", "sort_leftovers_64"],
    }
}

/// A sweep kernel, and the shape of its launch.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SweepKernel {
    /// Its entry point.
    pub name: &'static str,
    /// Threads in a block.
    pub threads: usize,
    /// Keys in a tile.
    pub tile: usize,
    /// Dynamic shared memory for a block: a tile of keys or values, and for pairs their digits.
    pub shared_bytes: usize,
}

impl SweepKernel {
    /// Registers for each thread: with more, a multiprocessor would not hold 16 warps.
    pub const REGISTERS: usize = 128;
    /// The shared memory that a multiprocessor needs for long tiles.
    pub const LONG_TILES_SHARED_BYTES: usize = 96 << 10;
}

macro_rules! sweeps {
    ($($name:literal for $case:pat => $K:ty, $V:ty, $pairs:literal, $warps:literal x $items:literal;)*) => {
        $(entry_point!("sort", $name, Sweep, sweep::<$K, $V, $pairs, $warps, $items>);)*

        impl SweepKernel {
            /// The kernel that reads keys and values of these widths in bytes; with no values,
            /// their width is 0. It has long tiles only if they are allowed.
            pub fn new(key_width: usize, value_width: usize, long_tiles: bool) -> Self {
                let (name, threads, items, bytes) = match (key_width, value_width, long_tiles) {
                    $($case => {
                        let bytes = size_of::<$K>().max(size_of::<$V>()) + usize::from($pairs);
                        ($name, $warps * WARP_SIZE, $items, bytes)
                    })*
                };
                Self { name, threads, tile: threads * items, shared_bytes: threads * items * bytes }
            }
        }
    };
}

// Warps x items. Longer tiles give each digit longer runs to write: on an H100, 2^28 pairs take
// 9.4 ms in tiles of 8 x 32, and 7.7 ms in tiles of 16 x 32.
sweeps! {
    "sort_sweep_32" for (..=4, 0, _) => u32, u32, false, 8 x 40;
    "sort_sweep_64" for (_, 0, _) => u64, u32, false, 8 x 20;
    "sort_sweep_32_32" for (..=4, ..=4, false) => u32, u32, true, 8 x 32;
    "sort_sweep_32_32_long" for (..=4, ..=4, true) => u32, u32, true, 16 x 32;
    "sort_sweep_32_64" for (..=4, _, _) => u32, u64, true, 8 x 18;
    "sort_sweep_64_32" for (_, ..=4, _) => u64, u32, true, 8 x 18;
    "sort_sweep_64_64" for _ => u64, u64, true, 8 x 18;
}
