//! A bitonic network, in which each thread of a block keeps some neighbouring slots in registers.
//!
//! Most of its steps pair a thread's own slots, and most of the others pair lanes of a warp.

use core::array::from_fn;

use super::THREADS;
use crate::fused::for_each_row;
use crate::shared_array;
use crate::simt::thread::{keep_loop_rolled, sync_threads, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, warp_shuffle_xor};

/// The slots of a thread.
const OWN: usize = 16;
const OWN_LOG2: u32 = OWN.ilog2();
const OWN_LEVELS: usize = OWN_LOG2 as usize;

/// The slots of a block.
pub const SLOTS: usize = THREADS * OWN;

/// A number of up to three words, the most significant first.
pub type Slot<const WORDS: usize> = [u32; WORDS];
type Own<const WORDS: usize> = [Slot<WORDS>; OWN];

/// A block's slots in shared memory.
#[derive(Clone, Copy)]
pub struct Tile<const WORDS: usize>(*mut u32);

impl<const WORDS: usize> Tile<WORDS> {
    /// As for [`shared_array!`].
    #[inline(always)]
    pub fn declare() -> Self {
        Self(shared_array![[u32; SLOTS]; WORDS].as_ptr().cast())
    }

    /// Where a slot is kept. Neighbours are in different banks, and so are the lanes' first slots. To flip the bits
    /// of a slot's number within its thread is to flip those of its place.
    #[inline(always)]
    fn place(slot: u32) -> u32 {
        slot ^ (slot / WARP_SIZE as u32 % OWN as u32)
    }

    #[inline(always)]
    fn words(self, place: u32) -> [*mut u32; WORDS] {
        from_fn(|word| self.0.wrapping_add(place as usize).wrapping_add(word * SLOTS))
    }

    /// The slots `first ^ 0`, `first ^ 1` and so on.
    ///
    /// # Safety
    /// As for a [`SharedArray`](crate::simt::shared::SharedArray). `N` is a power of two up to a thread's slots.
    #[inline(always)]
    pub unsafe fn read<const N: usize>(self, first: u32) -> [Slot<WORDS>; N] {
        // SAFETY: the caller's contract.
        from_fn(|at| self.words(Self::place(first) ^ at as u32).map(|word| unsafe { word.read() }))
    }

    /// # Safety
    /// Likewise.
    #[inline(always)]
    pub unsafe fn write<const N: usize>(self, first: u32, slots: [Slot<WORDS>; N]) {
        for at in 0..N * WORDS {
            let (slot, word) = (at / WORDS, at % WORDS);
            // SAFETY: the caller's contract.
            unsafe { self.words(Self::place(first) ^ slot as u32)[word].write(slots[slot][word]) };
        }
    }

    /// Sorts each run of `2^run_log2` slots in ascending order. If the runs are `BITONIC`, and so each rise and then
    /// fall, only the last merge is needed.
    ///
    /// Every thread of the block calls it. It begins and ends with a barrier, [`sync_threads`].
    ///
    /// # Safety
    /// The block has [`THREADS`] threads, and every slot has been written.
    #[inline(always)]
    pub unsafe fn sort<const BITONIC: bool>(self, run_log2: u32) {
        let first = thread_idx_x() * OWN as u32;
        // SAFETY: the caller's contract. A thread writes only its own slots, and reads others' between two barriers.
        unsafe {
            sync_threads();
            let mut own = self.read(first);
            for merged in if BITONIC { run_log2 } else { 1 }..run_log2 + 1 {
                keep_loop_rolled();
                // The first step of a merge of two ascending runs pairs mirror images.
                let mirrors = |level: u32| !BITONIC && level + 1 == merged;
                for level in (OWN_LOG2..merged).rev() {
                    keep_loop_rolled();
                    let distance = if mirrors(level) { (2 << level) - 1 } else { 1 << level };
                    let (lanes, is_low) = (distance >> OWN_LOG2, first & 1 << level == 0);
                    if lanes >= WARP_SIZE as u32 {
                        self.write(first, own);
                        sync_threads();
                        own = keep(own, self.read(first ^ distance), is_low);
                        sync_threads();
                    } else if mirrors(level) {
                        own = keep(
                            own,
                            from_fn(|at| warp_shuffle_xor(own[OWN - 1 - at], lanes)),
                            is_low,
                        );
                    } else {
                        own = keep(own, warp_shuffle_xor(own, lanes), is_low);
                    }
                }
                for_each_row!(STEP < OWN_LEVELS => {
                    let level = OWN_LOG2.saturating_sub(1 + STEP as u32);
                    if mirrors(level) {
                        own = order_pairs(own, (2 << level) - 1);
                    } else if level < merged {
                        own = order_pairs(own, 1 << level);
                    }
                });
            }
            self.write(first, own);
            sync_threads();
        }
    }
}

/// A slot as one number.
#[inline(always)]
pub fn number(words: &[u32]) -> u128 {
    words.iter().fold(0, |high, &word| high << 32 | u128::from(word))
}

/// The lesser of two slots, or the greater.
#[inline(always)]
pub fn extreme<const WORDS: usize>(a: Slot<WORDS>, b: Slot<WORDS>, is_least: bool) -> Slot<WORDS> {
    if WORDS == 1 {
        return [if is_least { a[0].min(b[0]) } else { a[0].max(b[0]) }; WORDS];
    }
    let is_a = (number(&a) < number(&b)) == is_least;
    from_fn(|word| if is_a { a[word] } else { b[word] })
}

/// The lesser of each pair of slots if this thread's are the low ones, and otherwise the greater.
#[inline(always)]
fn keep<const WORDS: usize>(own: Own<WORDS>, others: Own<WORDS>, is_low: bool) -> Own<WORDS> {
    from_fn(|at| extreme(own[at], others[at], is_low))
}

/// Orders each two of a thread's slots whose places differ in the bits of `distance`.
#[inline(always)]
fn order_pairs<const WORDS: usize>(own: Own<WORDS>, distance: usize) -> Own<WORDS> {
    from_fn(|at| {
        let (low, high) = (at.min(at ^ distance), at.max(at ^ distance));
        extreme(own[low], own[high], at == low)
    })
}
