//! Replaces the crate with which cust's build script looks for a CUDA toolkit.

/// Links nothing: Breakeven defines the driver's symbols itself and opens the driver at run time.
pub fn include_cuda() {}
