//! Reductions, scans and sorts along one axis of elements in the shape `(outer, axis, inner)`.
//!
//! [`lines`] takes an axis that is the fastest, and short enough to stay in registers. [`columns`]
//! takes any other, in pieces whose totals a later launch combines, and [`narrow`] scans the pieces
//! that have few columns. [`tiles`] maps operands whose axes lie in different orders.

pub mod columns;
pub mod lines;
pub mod narrow;
pub mod sort;
pub mod tiles;

mod network;

/// Threads in a block.
pub const THREADS: usize = 256;
