//! Filters, morphology, connected components, distances and resampling.
//!
//! An image is row-major, with the shape `[planes, rows, columns]`. What decides a result's bits is a plain
//! function here, which the CPU calls too.

#![expect(clippy::needless_range_loop, reason = "indexing keeps the arrays in registers")]

mod border;
pub mod components;
pub mod counted;
pub mod dilation;
pub mod distance;
pub mod line;
pub mod mask;
pub mod median;

pub mod resampling;
mod samples;
pub mod window;

pub use border::{Border, Mode};
pub use samples::{OUTSIDE, Rounding, Samples, Slab};

/// Threads in a block, of every kernel here.
pub const THREADS: usize = 256;

/// The plane, the row and the column of an element.
#[inline(always)]
pub fn place_of(index: usize, [rows, columns]: [usize; 2]) -> [usize; 3] {
    let row = index / columns.max(1);
    let plane = row / rows.max(1);
    [plane, row - plane * rows, index - row * columns]
}
