//! Builds a `no_std` Rust crate to PTX with rustc's own NVPTX back end.
//!
//! In a build script:
//!
//! ```no_run
//! let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
//! xtask::PtxBuilder::new("kernels").copy_to(out.join("kernels.ptx")).build().unwrap();
//! ```

mod builder;
#[doc(hidden)]
pub mod conda;

pub use builder::{BuildError, PtxBuilder};
