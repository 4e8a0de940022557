//! The tensors that have a copy on the device, of which the least recently used goes first.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::memory::Buffer;

#[derive(Default)]
pub(super) struct Residents(Mutex<Uses>);

#[derive(Default)]
struct Uses {
    /// Each buffer, by its address, with the time of its latest use.
    latest: FxHashMap<usize, (Weak<Buffer>, u64)>,
    clock: u64,
}

impl Residents {
    /// Notes a use of a buffer, if it owns device memory.
    pub fn touch(&self, buffer: &Arc<Buffer>) {
        if buffer.owned_on_device().is_none() {
            return;
        }
        let uses = &mut *self.0.lock();
        if uses.latest.len() == uses.latest.capacity() {
            uses.latest.retain(|_, (buffer, _)| buffer.strong_count() > 0);
            uses.latest.reserve(uses.latest.len());
        }
        uses.clock += 1;
        uses.latest.insert(Arc::as_ptr(buffer).addr(), (Arc::downgrade(buffer), uses.clock));
    }

    /// Each with the bytes that it owns on the device, the least recently used first.
    fn by_age(&self) -> Vec<(Arc<Buffer>, usize)> {
        let alive = |(buffer, time): &(Weak<Buffer>, u64)| Some((buffer.upgrade()?, *time));
        let mut all: Vec<_> = self.0.lock().latest.values().filter_map(alive).collect();
        all.sort_by_key(|&(_, time)| time);
        let sized = |(buffer, _): (Arc<Buffer>, _)| Some((buffer.owned_on_device()?.1, buffer));
        all.into_iter().filter_map(sized).map(|(bytes, buffer)| (buffer, bytes)).collect()
    }

    /// Sends tensors to the host until that has freed `bytes`, and tells whether there were any.
    pub fn evict(&self, bytes: usize) -> Result<bool> {
        let mut freed = 0;
        for (buffer, size) in self.by_age() {
            if freed >= bytes {
                break;
            }
            // One that holds a bad index fails whoever reads it, and nobody else.
            if buffer.len().is_ok() {
                buffer.evict()?;
                freed += size;
            }
        }
        Ok(freed > 0)
    }

    /// Gives each a copy on the host.
    pub fn back_up(&self) -> Result<()> {
        let mut sound = self.by_age().into_iter().filter(|(buffer, _)| buffer.len().is_ok());
        sound.try_for_each(|(buffer, _)| buffer.back_up().map(drop))
    }

    /// Sends tensors to the host until the rest take at most `bytes`.
    pub fn shrink_to(&self, bytes: usize) -> Result<()> {
        let held: usize = self.by_age().iter().map(|(_, bytes)| bytes).sum();
        self.evict(held.saturating_sub(bytes)).map(drop)
    }
}
