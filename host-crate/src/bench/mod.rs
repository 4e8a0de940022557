//! Times several ways of doing one job, checks each, and finds where the GPU breaks even.
//!
//! This is the harness behind `breakeven bench`; [`report`](crate::report) renders its
//! [`Results`].
//!
//! ```
//! use breakeven::bench::{Case, Checked, Harness, Way};
//! use breakeven::{Engine, input, report};
//!
//! let engine = Engine::new();
//! let mut harness = Harness::new(&engine)?;
//!
//! let x: Vec<f32> = (0..1 << 12).map(|i| i as f32).collect();
//! let case = Case::new("square", x.len()).bytes_per_element(4, 4);
//! let mut squares = Checked::new(
//!     vec![0.0; x.len()],
//!     |out| Ok(out.fill(f32::NAN)),
//!     |out| Ok(out.iter().zip(&x).all(|(out, x)| *out == x * x)),
//! );
//!
//! let plain = Way::baseline("one-thread", |out: &mut Vec<f32>| {
//!     out.iter_mut().zip(&x).for_each(|(out, x)| *out = x * x)
//! });
//! harness.measure(&case, &mut squares, plain)?;
//! let placed = Way::new("auto", &engine, |engine, out: &mut Vec<f32>| {
//!     engine.eval_into(out, input(&x) * input(&x))
//! });
//! harness.measure(&case, &mut squares, placed)?;
//!
//! let results = harness.results();
//! assert!(results.measurements.iter().all(|way| way.verified));
//! print!("{}", report::table(results));
//! # Ok::<(), breakeven::Error>(())
//! ```

mod break_even;
mod case;
mod harness;
mod phases;
mod results;
mod saved;
mod setup;
mod statistics;
mod way;

pub use break_even::{BreakEven, Crossing};
pub use case::Case;
pub use harness::Harness;
pub use phases::Phases;
pub use results::{Measurement, Results};
pub use setup::{Gpu, Setup};
pub use way::{Checked, Way};

pub(crate) use break_even::break_evens;
pub(crate) use phases::covered;
pub(crate) use results::group_by;

/// How many of a case's baselines the other ways are held against: as many as a table has room for.
pub(crate) const BASELINES: usize = 2;
