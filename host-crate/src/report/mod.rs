//! Text, pages and traces, rendered from plain data. Nothing here measures or prints.
//!
//! Tables fit 100 columns. They are coloured when stdout is a terminal and `NO_COLOR` is not set.

mod ceiling;
mod chart;
mod comparison;
mod findings;
mod legend;
mod page;
mod rows;
mod summary;
mod table;
mod text;
mod trace;
mod units;
mod verdict;

pub use chart::svg;
pub use comparison::{Change, changes, comparison};
pub use findings::{Finding, Waste, findings};
pub use page::html;
pub use summary::profile_summary;
pub use table::{case_table, heading, table};
pub use trace::chrome_trace;
pub use verdict::verdict;
