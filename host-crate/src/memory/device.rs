//! A started GPU, with the pools and caches that all of its streams share.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::Array;
use super::staging::Staging;
use crate::driver::{Context, DevicePool, Kernel, PinnedPool};
use crate::key::Key;
use crate::{Result, limits};

/// Compiled kernels that are kept. A program that makes more starts afresh.
const MOST_KERNELS: usize = 4096;

/// A display ends a kernel after a few seconds, by default two on Windows, and is frozen until then.
const LONGEST_BESIDE_DISPLAY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DeviceOptions {
    pub ordinal: u32,
    /// No pools and no staging.
    pub naive: bool,
    /// Whether several threads compile at once.
    pub compiles_aside: bool,
    /// The user's limit on the time of a launch.
    pub longest_launch: Option<Duration>,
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
        let idle_pinned_bytes = if options.naive { 0 } else { limits::available_memory() / 4 };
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

    /// The time that no launch should pass, if there is one.
    pub fn longest_launch(&self) -> Option<Duration> {
        let for_display = self.context.info().kernel_time_limit.then_some(LONGEST_BESIDE_DISPLAY);
        self.options.longest_launch.or(for_display)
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
