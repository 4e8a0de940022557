//! Recycles the large arrays between a program's stages: touching a page for the first time costs more
//! than computing on it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Array;
use super::host_block::HostBlock;
use crate::{Dtype, Result};

/// The allocator recycles smaller arrays itself.
const LEAST_BYTES: usize = 128 << 10;
const MOST_IDLE_BYTES: usize = 1 << 30;

/// Idle blocks, each full of elements.
#[derive(Default)]
pub(crate) struct HostPool(Mutex<Vec<HostBlock>>);

impl HostPool {
    /// An array with any elements, which comes back when it is dropped. If no idle one fits, as many
    /// bytes are freed before `make` makes one, so the pool adds nothing to the most memory that is taken.
    pub fn array(
        self: &Arc<Self>,
        len: usize,
        dtype: Dtype,
        make: impl FnOnce() -> Result<Array<'static>>,
    ) -> Result<Array<'static>> {
        if !(LEAST_BYTES..=MOST_IDLE_BYTES).contains(&len.saturating_mul(dtype.size())) {
            return make();
        }
        let mut idle = self.0.lock();
        let found = idle
            .iter()
            .rposition(|block| block.holds() == Some((len, dtype)))
            .map(|place| idle.remove(place));
        let mut due = if found.is_some() { 0 } else { len * dtype.size() };
        let oldest = idle.iter().take_while(|block| {
            let is_due = due > 0;
            due = due.saturating_sub(bytes(block));
            is_due
        });
        let oldest = ..oldest.count();
        let freed: Vec<_> = idle.drain(oldest).collect();
        drop((idle, freed));
        let array = match found {
            Some(block) => Array::owning(block, len, dtype),
            None => make()?,
        };
        Ok(array.returning_to(Arc::downgrade(self)))
    }

    pub(super) fn take_back(&self, block: HostBlock) {
        let mut idle = self.0.lock();
        if idle.iter().chain([&block]).map(bytes).sum::<usize>() <= MOST_IDLE_BYTES {
            idle.push(block);
        }
    }

    pub fn trim(&self) {
        self.0.lock().clear();
    }
}

fn bytes(block: &HostBlock) -> usize {
    block.holds().map_or(0, |(len, dtype)| len * dtype.size())
}
