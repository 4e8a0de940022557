//! Passes a running total from each chunk to the next, whichever thread or device has them.
//!
//! A thread sums its chunk, trades that for the total of all earlier chunks, and finishes the chunk
//! while it is still in the cache. So memory is read once, as on the GPU.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

/// Polls before a waiting thread lets others run, in case its predecessor has no core.
const SPINS: u32 = 200;

/// What the elements before a chunk have left for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Carry {
    /// How many elements or runs have been selected.
    pub count: usize,
    /// The bits of the last element or key.
    pub last: u64,
    /// The bits of a running total.
    pub total: u64,
}

impl Carry {
    /// A kernel's summary is the count of its own chunk, the last element, and the total.
    pub const WORDS: usize = 3;
    pub const TOTAL_WORD: usize = 2;

    /// The carry after a chunk with this summary.
    pub fn after(self, [count, last, total]: [u64; Self::WORDS]) -> Self {
        Self { count: self.count + count as usize, last, total }
    }
}

/// The carry of a pass, and whose turn it is to extend it.
///
/// Chunks must be taken in order, each by a thread that is running, so that nobody waits for a
/// worker to start.
#[derive(Default)]
pub struct CarryChain {
    /// Where the chunk starts whose turn it is.
    turn: AtomicUsize,
    carry: Mutex<Carry>,
    broken: AtomicBool,
}

impl CarryChain {
    /// The carry of the chunk that starts at `start`, if it is that chunk's turn.
    pub fn carry_at(&self, start: usize) -> Option<Carry> {
        (self.turn.load(Ordering::Acquire) == start).then(|| *self.carry.lock())
    }

    /// Ends the turn of `chunk`.
    pub fn hand_on(&self, chunk: &Range<usize>, carry: Carry) {
        *self.carry.lock() = carry;
        self.turn.store(chunk.end, Ordering::Release);
    }

    /// Waits for the carry of `chunk`, hands on what `extend` makes of it, and returns it.
    /// It gives `None` if the pass has been abandoned.
    pub fn pass(&self, chunk: &Range<usize>, extend: impl FnOnce(Carry) -> Carry) -> Option<Carry> {
        let mut spins = 0..SPINS;
        loop {
            if let Some(before) = self.carry_at(chunk.start) {
                self.hand_on(chunk, extend(before));
                return Some(before);
            } else if self.is_broken() {
                return None;
            }
            spins.next().map_or_else(std::thread::yield_now, |_| std::hint::spin_loop());
        }
    }

    pub fn is_broken(&self) -> bool {
        self.broken.load(Ordering::Relaxed)
    }

    /// Runs one worker. If that fails or panics, the others stop waiting for its chunks.
    pub fn guard<E>(&self, work: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        struct Guard<'a>(Option<&'a AtomicBool>);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                self.0.inspect(|broken| broken.store(true, Ordering::Relaxed));
            }
        }
        let mut guard = Guard(Some(&self.broken));
        work().inspect(|()| guard.0 = None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parallel::{Chunks, workers};

    #[test]
    #[should_panic(expected = "the second chunk")]
    fn a_panic_does_not_leave_the_others_waiting() {
        let (chain, chunks) = (CarryChain::default(), Chunks::new(8 << 15));
        let _ = workers(4, |_| {
            chain.guard(|| {
                while let Some(chunk) = chunks.take_first(1 << 15) {
                    assert!(chunk.start != 1 << 15, "the second chunk panicked");
                    chain.pass(&chunk, |carry| carry);
                }
                Ok(())
            })
        });
    }
}
