//! Where a job should run: a machine's measured ceilings, and the costs predicted from them.
//!
//! ```
//! use breakeven::plan::Machine;
//! use breakeven::{Engine, Job, random};
//!
//! let mut job = Job::new();
//! let _ = job.reduce(random::<f32>(1, 1 << 20).sin().sum());
//! let with_a_gpu = Engine::new().explain(&job)?.for_machine(&Machine::h100());
//! assert_eq!(with_a_gpu.predictions.len(), 3); // the CPU, the GPU and both
//! # Ok::<(), breakeven::Error>(())
//! ```

mod explanation;
mod learning;
mod machine;
mod model;
pub(crate) mod placement;
#[cfg(test)]
mod tests;

pub use explanation::{Basis, Explanation, Prediction};
pub(crate) use learning::Experience;
pub use machine::{CpuProfile, GpuProfile, Machine};
pub(crate) use model::{Readiness, Traffic, Work, predict, threads_for};
pub(crate) use placement::Placement;
