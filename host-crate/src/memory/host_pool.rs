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
    pub fn array(
        self: &Arc<Self>,
        len: usize,
        dtype: Dtype,
        make: impl FnOnce() -> Result<Array<'static>>,
    ) -> Result<Array<'static>> {
        if !is_recycled(len, dtype) {
            return make();
        }
        let mut idle = self.0.lock();
        let found = idle.take(len, dtype);
        let freed = if found.is_none() { idle.make_way(len * dtype.size()) } else { Vec::new() };
        drop((idle, freed));
        let mut array = match found {
            Some(block) => Array::owning(block, len, dtype),
            None => make()?,
        };
        array.return_to(Arc::downgrade(self));
        Ok(array)
    }

    /// Has a new array of zeros come here when it is dropped, if most of its pages are among the `written` elements.
    pub fn adopt(self: &Arc<Self>, array: &mut Array<'_>, written: usize) {
        if is_recycled(array.len, array.dtype) && fills(written, array.len) {
            let freed = self.0.lock().make_way(array.bytes());
            drop(freed);
            array.return_to(Arc::downgrade(self));
        }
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

impl Idle {
    /// The shortest block that fits, and of equal ones the latest.
    fn take(&mut self, len: usize, dtype: Dtype) -> Option<HostBlock> {
        let fits = |(room, its)| its == dtype && fills(len, room);
        let fitting = (0..self.blocks.len())
            .rev()
            .filter(|&place| self.blocks[place].holds().is_some_and(fits));
        fitting
            .min_by_key(|&place| bytes(&self.blocks[place]))
            .map(|place| self.blocks.remove(place))
    }

    /// The blocks to free for so many new bytes. One goes only for half its size or more, or a loop's small arrays
    /// and its large ones would push each other out in every turn.
    fn make_way(&mut self, new_bytes: usize) -> Vec<HostBlock> {
        let Self { blocks, debt } = self;
        *debt += new_bytes;
        let is_due = |block: &mut HostBlock| {
            let is_due = *debt >= bytes(block) / 2;
            *debt = debt.saturating_sub(if is_due { bytes(block) } else { 0 });
            is_due
        };
        let freed = blocks.extract_if(.., is_due).collect();
        *debt = if blocks.is_empty() { 0 } else { *debt };
        freed
    }
}

fn is_recycled(len: usize, dtype: Dtype) -> bool {
    (LEAST_BYTES..=MOST_IDLE_BYTES).contains(&len.saturating_mul(dtype.size()))
}

/// Lengths that depend on the data are seldom the same twice, so a block may be half as long again as its array.
fn fills(len: usize, room: usize) -> bool {
    (len..=len + len / 2).contains(&room)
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

#[test]
fn the_room_of_a_selection_serves_a_later_array_only_if_it_was_mostly_filled() {
    const ROOM: usize = 6 * LEAST_BYTES;
    let is_reused = |written: usize, len: usize| {
        let (pool, mut selection) =
            (Arc::new(HostPool::default()), Array::from_vec(vec![7_u8; ROOM]));
        pool.adopt(&mut selection, written);
        drop(selection);
        let array = pool.array(len, Dtype::U8, || Ok(Array::from_vec(vec![0_u8; len]))).unwrap();
        let elements = array.into_vec::<u8>().ok().unwrap();
        assert_eq!(elements.len(), len);
        elements[0] == 7
    };
    let [most, half] = [ROOM / 3 * 2, ROOM / 2];
    assert!(is_reused(most, most) && is_reused(most, ROOM));
    assert!(!is_reused(half, most) && !is_reused(most, half) && !is_reused(most, ROOM + 1));
}

#[test]
fn a_loop_of_selections_leaves_one_room_idle() {
    let pool = Arc::new(HostPool::default());
    for turn in 0..10 {
        let mut selection = Array::from_vec(vec![0_u8; 2 * LEAST_BYTES + turn]);
        pool.adopt(&mut selection, 2 * LEAST_BYTES);
        drop(selection);
        assert_eq!(pool.0.lock().blocks.len(), 1);
    }
}
