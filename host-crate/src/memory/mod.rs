//! Containers, and the moving of their bytes.

mod array;
mod batch;
mod borrow;
mod buffer;
mod device;
mod device_vec;
mod early_copy;
pub mod host;
mod host_block;
mod host_pool;
#[cfg(feature = "ndarray")]
mod host_slice;
mod mutable;
mod pinned_vec;
mod queue;
mod ring;
#[cfg_attr(not(feature = "files"), allow(dead_code))]
pub mod scratch;
pub mod staging;
mod summary;
mod transfer;
pub mod window;

pub(crate) use array::{Array, ArrayMut, Detached, Residence};
pub use borrow::{Source, Target, batch, batch_mut};
pub(crate) use buffer::Buffer;
pub(crate) use device::{Device, DeviceOptions};
pub use device_vec::{DeviceSlice, DeviceSliceMut, DeviceVec};
pub(crate) use early_copy::EarlyCopy;
pub(crate) use host_pool::HostPool;
#[cfg(feature = "ndarray")]
pub(crate) use host_slice::HostSlice;
pub use mutable::Owner;
pub(crate) use mutable::{Lease, Mutable};
pub use pinned_vec::PinnedVec;
pub(crate) use queue::Queue;
pub(crate) use summary::{Amount, Extent, Summary, Verdict, Words};
pub(crate) use transfer::DIRECT_BYTES;
