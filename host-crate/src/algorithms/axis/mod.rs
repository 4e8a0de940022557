//! Reductions, scans and sorts along an axis. [`kernels::axis`] fixes their order.

mod columns;
mod lines;
mod narrow;
mod sort;
pub mod tiles;
mod walk;

pub use self::columns::Columns;
pub use self::lines::Lines;
pub use self::narrow::NarrowScan;
pub use self::sort::SortRows;
