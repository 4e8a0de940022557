//! The GPU back end. It never names the CPU's.

pub(crate) mod elementwise;
pub(crate) mod histogram;
pub(crate) mod keyed;
pub(crate) mod scan;
pub(crate) mod select;
pub(crate) mod sort;
pub(crate) mod surface;

mod fused;
mod streamed;

pub(crate) use fused::{Fused, Launch, Operands, fuse, is_compiled};
pub(crate) use streamed::Streamed;

use std::sync::Arc;

use crate::Result;
use crate::codegen::{self, Library};
use crate::driver::Kernel;
use crate::memory::Queue;

/// The kernel `name` of a library, which has no placeholders. Only what it reaches is compiled.
pub(crate) fn kernel(queue: &Queue, library: Library, name: &str) -> Result<Arc<Kernel>> {
    queue.kernel(("whole", name), name, || codegen::extract(library, name, None))
}
