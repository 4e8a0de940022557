//! Where each stage of a program should run: a machine's measured ceilings, and the costs predicted from them.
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

mod cards;
mod explanation;
mod machine;
mod model;
mod observed;
pub(crate) mod placement;
mod price;
mod problem;
mod program;
mod search;
#[cfg(test)]
mod tests;

pub use explanation::{Basis, Explanation, Prediction};
pub use machine::{CpuProfile, GpuProfile, Machine};
pub(crate) use model::{
    Memory, Readiness, Traffic, Work, longest_kernel_seconds, predict, threads_for,
};
pub(crate) use observed::{ObservedTimes, Venture};
pub(crate) use placement::Placement;
pub(crate) use price::Price;
pub(crate) use problem::{Choice, Goal, Kernel, Operand, Problem, Step};
pub use program::{Plan, PlannedStage};
pub(crate) use search::{Conditions, Route};
