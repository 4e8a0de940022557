//! The CUDA driver: the only module that names cust.
//!
//! [`symbols`] and [`binding`] are the raw layer. The rest is fallible and owning: every call is checked, and every
//! handle keeps its [`Context`] alive and is released on drop.

mod binding;
mod context;
mod device_memory;
#[cfg(test)]
pub mod fake;
mod graph;
mod module;
mod pinned_memory;
mod pool;
mod stream;
mod symbols;
#[cfg(test)]
mod tests;

pub use binding::replace_driver;
pub use context::{Context, DeviceInfo, devices};
pub use device_memory::{DeviceBlock, DevicePool};
pub use graph::{Chain, Graph};
pub use module::{Kernel, Module, Shape};
pub use pinned_memory::{PinnedBlock, PinnedPool, advise_huge_pages, pinned_address};
pub use stream::{Event, Stream};
