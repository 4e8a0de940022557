//! Text, pages and traces, rendered from plain data. Nothing here measures or prints.
//!
//! Text fits 100 columns, and only [`coloured_table`] has escape codes in it. Whatever is in the
//! name of a case, a way or a machine stays text in every form. [`bench`](crate::bench) shows how
//! to get the `Results` that most of these functions take; the others take a
//! [`Profile`](crate::profile::Profile):
//!
//! ```
//! use breakeven::{Engine, index, report};
//!
//! let (total, profile) = Engine::new().profile(|engine| engine.sum(index(1000)))?;
//! assert_eq!(total?, 499_500);
//! print!("{}", report::profile_summary(&profile));
//! let trace = report::chrome_trace([("sum", &profile)]);
//! assert!(trace.starts_with(r#"{"traceEvents":"#));
//! # Ok::<(), breakeven::Error>(())
//! ```

mod ceiling;
mod chart;
mod comparison;
mod findings;
mod legend;
mod page;
mod rows;
mod summary;
mod survey;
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
pub use survey::survey;
pub use table::{coloured_table, table};
pub use trace::chrome_trace;
pub use verdict::verdict;
