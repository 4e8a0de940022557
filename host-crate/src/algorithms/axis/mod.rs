//! Reductions, scans and sorts along an axis. [`kernels::axis`] fixes their order.

mod columns;
mod lines;
mod sort;
mod walk;

pub use self::columns::Columns;
pub use self::lines::Lines;
pub use self::sort::SortRows;
