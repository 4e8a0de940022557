//! GPU array computing in pure Rust that counts the copies.

pub use kernels::element::{Dtype, Element};
pub use kernels::with_dtype;

mod cpu;
mod engine;
mod gpu;

#[cfg(feature = "bench")]
pub mod bench;
#[cfg(feature = "files")]
pub mod io;
pub mod mesh;
#[cfg(feature = "bench")]
pub mod report;
#[cfg(feature = "files")]
pub mod volume;
