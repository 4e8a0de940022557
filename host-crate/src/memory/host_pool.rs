//! Recycles the large arrays between a program's stages: touching a page for the first time costs more
//! than computing on it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Array;
use super::host_block::HostBlock;
use crate::{Dtype, Result, limits};

/// The allocator recycles smaller arrays itself.
const LEAST_BYTES: usize = 128 << 10;
const MOST_IDLE_BYTES: usize = 1 << 30;
/// Beyond this, it keeps no more than an eighth of the memory.
const SURELY_SPARE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct HostPool(Mutex<Idle>);

#[derive(Default)]
struct Idle {
    /// Each is full of elements. The oldest is first.
    blocks: Vec<HostBlock>,
    /// Bytes that were allocated beside them, and for which none has been freed yet.
    debt: usize,
}

impl HostPool {
    /// An array with any elements, which comes back when it is dropped. If no idle one fits, about as many
    /// bytes are freed before `make` makes one, so the pool adds little to the most memory that is taken.
    ///
    /// A block is freed only for half its size or more, or a loop's small arrays and its large ones would push each
    /// other out in every turn.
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
        let Idle { blocks, debt } = &mut *idle;
        let found = blocks
            .iter()
            .rposition(|block| block.holds() == Some((len, dtype)))
            .map(|place| blocks.remove(place));
        let mut freed = Vec::new();
        if found.is_none() {
            *debt += len * dtype.size();
            freed.extend(blocks.extract_if(.., |block| {
                let is_due = *debt >= bytes(block) / 2;
                *debt = debt.saturating_sub(if is_due { bytes(block) } else { 0 });
                is_due
            }));
            *debt = if blocks.is_empty() { 0 } else { *debt };
        }
        drop((idle, freed));
        let array = match found {
            Some(block) => Array::owning(block, len, dtype),
            None => make()?,
        };
        Ok(array.returning_to(Arc::downgrade(self)))
    }

    pub(super) fn take_back(&self, block: HostBlock) {
        let idle = &mut self.0.lock().blocks;
        let all: usize = idle.iter().chain([&block]).map(bytes).sum();
        if all <= SURELY_SPARE_BYTES || all <= MOST_IDLE_BYTES.min(limits::total_memory() / 8) {
            idle.push(block);
        }
    }

    pub fn trim(&self) {
        *self.0.lock() = Idle::default();
    }
}

fn bytes(block: &HostBlock) -> usize {
    block.holds().map_or(0, |(len, dtype)| len * dtype.size())
}

#[test]
fn a_loop_with_small_arrays_and_a_large_one_soon_allocates_nothing() {
    let (pool, made) = (Arc::new(HostPool::default()), std::cell::Cell::new(0));
    let array = |len: usize| {
        let make = || Ok(Array::from_vec(vec![made.replace(made.get() + 1); len]));
        pool.array(len, Dtype::U8, make).unwrap()
    };
    let turn = || {
        let (first, small) = (array(LEAST_BYTES), array(LEAST_BYTES));
        drop(first);
        drop((array(8 * LEAST_BYTES), small));
    };
    (0..2).for_each(|_| turn());
    let warm: u8 = made.get();
    (0..3).for_each(|_| turn());
    assert_eq!(made.get(), warm);
}
