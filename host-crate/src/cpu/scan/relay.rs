//! Hands pieces of a job to threads in order, and passes a running total from each to the next.
//!
//! A thread sums its piece, trades that for the total of all earlier pieces, and finishes the piece
//! while it is still in the cache. So memory is read once, as on the GPU.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::Result;
use crate::cpu::Crew;

/// Elements in a piece: whole tiles of every kernel, and few enough for a core's own cache.
const PIECE: usize = 1 << 15;

/// Polls before a waiting thread lets others run, in case its predecessor has no core.
const SPINS: u32 = 200;

/// The state of a job whose running total is a `T`.
pub struct Relay<T> {
    len: usize,
    taken: AtomicUsize,
    /// Where the piece starts whose turn it is.
    turn: AtomicUsize,
    total: Mutex<T>,
    broken: AtomicBool,
}

impl<T: Copy + Send> Relay<T> {
    /// Runs `worker` on the crew's threads, and returns the total after the last piece.
    /// Each worker takes pieces until none is left, and calls [`pass`](Self::pass) once for each.
    pub fn run(crew: Crew<'_>, len: usize, seed: T, worker: impl Fn(&Self) + Sync) -> Result<T> {
        let (taken, turn, broken) = Default::default();
        let relay = Self { len, taken, turn, total: Mutex::new(seed), broken };
        Crew { threads: crew.threads.min(len.div_ceil(PIECE)), ..crew }.run(&|_| {
            let _runner = Runner(&relay.broken);
            worker(&relay);
        })?;
        Ok(relay.total.into_inner())
    }

    /// The most elements that a piece has.
    pub fn longest_piece(&self) -> usize {
        self.len.min(PIECE)
    }

    /// The next piece. Only a running thread takes one, so none waits for a worker to start.
    pub fn take(&self) -> Option<Range<usize>> {
        let start = self.taken.fetch_add(PIECE, Ordering::Relaxed);
        (start < self.len).then(|| start..self.len.min(start + PIECE))
    }

    /// Waits for the total before `piece`, passes on what `extend` makes of it, and returns it.
    pub fn pass(&self, piece: &Range<usize>, extend: impl FnOnce(T) -> T) -> T {
        let mut spins = 0..SPINS;
        while self.turn.load(Ordering::Acquire) != piece.start {
            assert!(!self.broken.load(Ordering::Relaxed), "another thread of this job panicked");
            spins.next().map_or_else(std::thread::yield_now, |_| std::hint::spin_loop());
        }
        let before = *self.total.lock();
        *self.total.lock() = extend(before);
        self.turn.store(piece.end, Ordering::Release);
        before
    }
}

/// Tells the others if its thread panics, as they would wait for its piece for ever.
struct Runner<'a>(&'a AtomicBool);

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(std::thread::panicking(), Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "panicked")]
    fn a_panic_does_not_leave_the_others_waiting() {
        let crew = Crew { name: "test", threads: 4, recorder: None };
        let _ = Relay::run(crew, 8 * PIECE, 0, |relay| {
            while let Some(piece) = relay.take() {
                assert!(piece.start != PIECE, "the second piece panicked");
                relay.pass(&piece, |total| total + 1);
            }
        });
    }
}
