//! Stable radix sort, least significant byte first, that moves the data once for each byte.
//!
//! [`count`] reads the keys and finds where each digit's keys will start in every pass. Each pass
//! is then a launch of [`sweep`], whose tiles learn their own offsets from the tiles before them.
//! This is Adinets and Merrill's Onesweep.

mod chain;
mod coding;
mod column;
mod count;
mod sweep;

pub use chain::WINDOW;
pub use coding::{Code, Coding};
pub use column::Column;
pub use count::{COUNT_THREADS, COUNT_TILE, Count, count};
pub use sweep::{Route, SWEEP_THREADS, Sweep, sweep};

entry_point!("sort", "sort_count_32", Count, count::<u32>);
entry_point!("sort", "sort_count_64", Count, count::<u64>);

/// The name of the counting kernel for keys of `width` bytes.
pub const fn count_kernel(width: usize) -> &'static str {
    if width <= 4 { "sort_count_32" } else { "sort_count_64" }
}

macro_rules! sweeps {
    ($($name:literal for $widths:pat => <$($parameter:tt),*>, $items:literal items;)*) => {
        $(entry_point!("sort", $name, Sweep, sweep::<$($parameter,)* $items>);)*

        /// The name of the sweep kernel that reads keys and values of these widths in bytes, and
        /// the length of its tiles. With no values, their width is 0.
        pub const fn sweep_kernel(key_width: usize, value_width: usize) -> (&'static str, usize) {
            match (key_width, value_width) {
                $($widths => ($name, $items * SWEEP_THREADS),)*
            }
        }
    };
}

// Tiles are as long as 48 KiB of shared memory allows: the runs of each digit grow with them.
sweeps! {
    "sort_sweep_32" for (..=4, 0) => <u32, u32, u32, false>, 40 items;
    "sort_sweep_64" for (_, 0) => <u64, u32, u64, false>, 16 items;
    "sort_sweep_32_32" for (..=4, ..=4) => <u32, u32, u32, true>, 32 items;
    "sort_sweep_32_64" for (..=4, _) => <u32, u64, u64, true>, 16 items;
    "sort_sweep_64_32" for (_, ..=4) => <u64, u32, u64, true>, 16 items;
    "sort_sweep_64_64" for _ => <u64, u64, u64, true>, 16 items;
}
