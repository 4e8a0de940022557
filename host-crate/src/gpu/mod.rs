//! The GPU back end. It never names the CPU's.

pub(crate) mod elementwise;
pub(crate) mod histogram;
pub(crate) mod keyed;
pub(crate) mod scan;
pub(crate) mod select;
pub(crate) mod sort;
pub(crate) mod surface;

mod fused;
mod glue;
mod ptx;
mod streamed;

pub(crate) use fused::{Fused, Launch, Operands, fuse, is_compiled};
pub(crate) use ptx::Ptx;
pub(crate) use streamed::Streamed;

use std::sync::Arc;

use crate::Result;
use crate::driver::Kernel;
use crate::memory::Queue;

/// The committed PTX module `$name`, indexed on first use.
macro_rules! ptx_module {
    ($name:literal) => {{
        const TEXT: &str = include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../kernels-crate/ptx/",
            $name,
            ".ptx"
        ));
        static MODULE: std::sync::LazyLock<$crate::gpu::Ptx<'static>> =
            std::sync::LazyLock::new(|| $crate::gpu::Ptx::index(TEXT));
        &*MODULE
    }};
}
pub(crate) use ptx_module;

/// The kernel `name` of a module, which has no holes. Only what it reaches is compiled.
pub(crate) fn kernel(queue: &Queue, module: &Ptx<'_>, name: &str) -> Result<Arc<Kernel>> {
    queue.kernel(("whole", name), name, || module.extract(name))
}
