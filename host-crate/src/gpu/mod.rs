//! What every algorithm's GPU launcher is made of: compiled kernels, and the chunk that one
//! launch works on.

mod chunk;
mod kernel;

pub(crate) use chunk::{Chunk, Launch};
pub(crate) use kernel::{Compiled, KernelId};
