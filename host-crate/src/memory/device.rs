//! A started GPU, with the pools and caches that all of its streams share.

use std::hash::Hash;
use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::staging::Staging;
use super::{Array, host};
use crate::Result;
use crate::driver::{Context, DevicePool, Kernel, PinnedPool};
use crate::key::Key;

/// Compiled kernels that are kept. A program that makes more starts afresh.
const MOST_KERNELS: usize = 4096;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DeviceOptions {
    pub ordinal: u32,
    /// No pools and no staging.
    pub naive: bool,
    /// Whether several threads compile at once.
    pub compiles_aside: bool,
}

pub(crate) struct Device {
    pub context: Arc<Context>,
    pub options: DeviceOptions,
    pub device_pool: Arc<DevicePool>,
    pub pinned_pool: Arc<PinnedPool>,
    pub(super) staging: Staging,
    kernels: RwLock<FxHashMap<Key, Arc<Kernel>>>,
    /// By their bytes; see [`Queue::constants`](super::Queue::constants).
    pub(super) constants: RwLock<FxHashMap<Box<[u8]>, Array<'static>>>,
}

impl Device {
    pub fn start(options: DeviceOptions) -> Result<Arc<Self>> {
        let context = Context::new(options.ordinal)?;
        // Other programs may want memory too.
        let idle_pinned_bytes = if options.naive { 0 } else { host::available_bytes() / 4 };
        Ok(Arc::new(Self {
            device_pool: DevicePool::new(&context, !options.naive),
            pinned_pool: PinnedPool::new(&context, idle_pinned_bytes),
            staging: Staging::new(&context),
            kernels: RwLock::default(),
            constants: RwLock::default(),
            context,
            options,
        }))
    }

    /// Gives all idle memory back.
    pub fn trim(&self) {
        self.constants.write().clear();
        self.device_pool.trim();
        self.pinned_pool.trim();
        self.staging.trim();
    }

    /// The kernel that was made for `key`, if it is still kept.
    pub fn kernel(&self, key: impl Hash) -> Option<Arc<Kernel>> {
        self.kernels.read().get(&Key::of(key)).cloned()
    }

    pub(super) fn keep_kernel(&self, key: impl Hash, kernel: Arc<Kernel>) {
        let mut kernels = self.kernels.write();
        let forgotten = (kernels.len() >= MOST_KERNELS).then(|| std::mem::take(&mut *kernels));
        let twin = kernels.insert(Key::of(key), kernel);
        // Unloading a kernel waits for the GPU, which must not hold up other threads' look-ups.
        drop(kernels);
        drop((forgotten, twin));
    }
}
