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
    /// An array with any elements, which comes back when it is dropped. If no idle one fits, all are
    /// freed before `make` makes one, so the pool adds nothing to the most memory that is taken.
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
        drop(idle);
        let array = match found {
            Some(block) => Array::owning(block, len, dtype),
            None => (self.trim(), make()?).1,
        };
        Ok(array.returning_to(Arc::downgrade(self)))
    }

    pub(super) fn take_back(&self, block: HostBlock) {
        let mut idle = self.0.lock();
        let bytes = idle
            .iter()
            .chain([&block])
            .filter_map(HostBlock::holds)
            .map(|(len, dtype)| len * dtype.size());
        if bytes.sum::<usize>() <= MOST_IDLE_BYTES {
            idle.push(block);
        }
    }

    pub fn trim(&self) {
        self.0.lock().clear();
    }
}
