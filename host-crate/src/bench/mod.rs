//! Times several ways of doing one job, checks each, and finds where the GPU breaks even.
//!
//! This is the harness behind `breakeven bench`; [`report`](crate::report) renders its
//! [`Results`].
//!
//! ```no_run
//! use breakeven::bench::{Case, Checked, Harness, Way};
//! use breakeven::{Engine, input, report};
//!
//! let engine = Engine::new();
//! let mut harness = Harness::new(&engine)?;
//!
//! let x: Vec<f32> = (0..1 << 20).map(|i| i as f32).collect();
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
//! print!("{}", report::table(harness.results()));
//! # Ok::<(), breakeven::Error>(())
//! ```

mod break_even;
mod case;
mod harness;
mod phases;
mod results;
mod setup;
mod statistics;
mod way;

pub use break_even::{BreakEven, Crossing};
pub use case::{Case, Question};
pub use harness::Harness;
pub use phases::Phases;
pub use results::{Measurement, Results};
pub use setup::{Gpu, Setup};
pub use way::{Checked, FirstCall, Way};

pub(crate) use phases::covered;
pub(crate) use results::group_by;
