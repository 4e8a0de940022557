//! Reductions, scans and sorts along one axis of elements in the shape `(outer, axis, inner)`.
//!
//! [`lines`] takes an axis that is the fastest, and short enough to stay in registers. [`columns`]
//! takes any other, in pieces whose totals a later launch combines.

pub mod columns;
pub mod lines;
pub mod sort;

/// Threads in a block.
pub const THREADS: usize = 256;
