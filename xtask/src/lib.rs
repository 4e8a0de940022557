//! Builds a `no_std` Rust crate to PTX with rustc's own NVPTX back end.
//!
//! In a build script:
//!
//! ```no_run
//! xtask::PtxBuilder::new("kernels").build().unwrap_or_else(|error| panic!("{error}"));
//! ```
//!
//! The package's code then gets the PTX from `breakeven::include_ptx!()`.

mod builder;
#[doc(hidden)]
pub mod conda;

pub use builder::{BuildError, PtxBuilder};
