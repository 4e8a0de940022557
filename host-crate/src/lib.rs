//! GPU array computing in pure Rust that counts the copies.
//!
//! An [`Engine`] runs lazy [`Expr`]essions and Thrust's algorithms on the CPU, the GPU or both,
//! whichever finishes first with start-up and transfers counted, and the result has the same bits
//! wherever it ran. No CUDA toolkit is needed, and without a GPU everything runs on the CPU.
//!
//! ```
//! use breakeven::{Engine, input};
//!
//! let engine = Engine::new();
//! let phases: Vec<f32> = (0..1000).map(|step| step as f32).collect();
//! let x = input(&phases);
//! let total = engine.sum(x.sin().square() + x.cos().square())?; // one pass, no temporary array
//! assert!((total - 1000.0).abs() < 1e-3);
//! # Ok::<(), breakeven::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write a whole program, and have it planned as one | [`Tensor`] |
//! | Describe one pass | [`input`], [`index`], [`random`] and [`Expr`]; [`Job`] for several results from one pass |
//! | Evaluate, reduce, scan, select, sort or count it | [`Engine`] |
//! | Save copies | [`DeviceVec`], [`PinnedVec`], [`batch`] |
//! | Choose where it runs, or learn why it runs there | [`Placement`], [`plan`] |
//! | See where the time went | [`profile`]; `bench` and `report`, with the feature `bench` |
//! | Run your own kernels | [`own`] |
//! | Filter, clean, label, measure or resample an image | [`image`] |
//! | Turn a scan into a mask or a surface | [`Isosurface`], [`mesh`]; `io` and `volume`, with the feature `files` |

#![warn(missing_debug_implementations)]

mod algorithms;
mod codegen;
mod cpu;
mod driver;
mod engine;
mod error;
mod exec;
mod expr;
mod fork;
mod gpu;
mod graph;
mod key;
mod memory;
mod parallel;
mod phase;
#[cfg(feature = "files")]
mod picture;
mod program;
mod record;
#[cfg(test)]
mod tests;
mod units;
mod vector;

#[cfg(feature = "bench")]
pub mod bench;
#[cfg(feature = "files")]
pub mod io;
pub mod limits;
pub mod mesh;
pub mod own;
pub mod plan;
pub mod profile;
#[cfg(feature = "bench")]
pub mod report;
pub mod tensor;
#[cfg(feature = "files")]
pub mod volume;

pub use algorithms::histogram::Bins;
pub use algorithms::indexing::Side;
pub use algorithms::scan::{Combine, Scan};
pub use algorithms::sort::Order;
pub use driver::DeviceInfo;
#[doc(hidden)]
pub use driver::replace_driver;
pub use engine::{Answers, Count, Engine, EngineBuilder, Histogram};
pub use error::{Error, NoGpu, Result};
pub use expr::{
    AnyExpr, Bits, Comparand, Expr, Float, Integer, IntoExpr, Isosurface, Job, Number, Reduction,
    Ticket, index, input, random,
};
pub use kernels::element::{Dtype, Element};
pub use kernels::ops::Op;
pub use kernels::with_dtype;
pub use memory::{
    DeviceSlice, DeviceSliceMut, DeviceVec, PinnedVec, Source, Target, batch, batch_mut,
};
pub use plan::placement::Placement;
pub use tensor::{Tensor, image};

/// Runs the programs of the manual as tests.
#[cfg(all(doctest, feature = "bench", feature = "files"))]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/axes.md")]
#[doc = include_str!("../../docs/images.md")]
#[doc = include_str!("../../docs/library.md")]
#[doc = include_str!("../../docs/measuring.md")]
#[doc = include_str!("../../docs/surfaces.md")]
#[doc = include_str!("../../docs/volumes.md")]
struct Manual;
