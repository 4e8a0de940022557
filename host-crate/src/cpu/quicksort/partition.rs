//! A partition in place, a vector at a time.

use super::lanes::{Mask, Vector, Word, first};

/// Vectors that are read at once, from one end or the other.
const BATCH: usize = 4;

/// Puts the words below `pivot` first, and counts them. There are at least two batches.
///
/// A batch from each end waits in registers, which leaves room for the results. The next is always
/// read from the end that has less room.
#[target_feature(enable = "avx512f,bmi2,popcnt")]
pub fn partition<W: Word>(words: &mut [W], pivot: W) -> usize {
    let (start, len, batch) = (words.as_mut_ptr(), words.len(), BATCH * W::LANES);
    assert!(len >= 2 * batch);
    // SAFETY: the processor has AVX-512. Reads keep to the slice, and both ends have room for
    // whatever has just been read. What is left at last is a gap of the size of the waiting batches.
    unsafe {
        let read = |from: usize| -> [Vector; BATCH] {
            let vector = |number| W::load(start.add(from + number * W::LANES), !0);
            [vector(0), vector(1), vector(2), vector(3)]
        };
        let mut ends = Ends { start, low: 0, high: len, pivot: pivot.splat() };
        let (waiting, mut unread) = ([read(0), read(len - batch)], batch..len - batch);
        while unread.len() % batch > 0 {
            let count = (unread.len() % batch).min(W::LANES);
            ends.put(W::load(start.add(unread.start), first(count)), first(count));
            unread.start += count;
        }
        while !unread.is_empty() {
            let from = if unread.start - ends.low <= ends.high - unread.end {
                unread.start += batch;
                unread.start - batch
            } else {
                unread.end -= batch;
                unread.end
            };
            for vector in read(from) {
                ends.put(vector, first(W::LANES));
            }
        }
        for &vector in waiting.as_flattened() {
            ends.put(vector, first(W::LANES));
        }
        ends.low
    }
}

/// The words before `low` are below the pivot, and those from `high` on are not.
struct Ends<W> {
    start: *mut W,
    low: usize,
    high: usize,
    pivot: Vector,
}

impl<W: Word> Ends<W> {
    /// Adds the lanes of `mask`. The others hold the greatest word.
    ///
    /// # Safety
    /// The processor has AVX-512, and each end has room for a vector.
    #[inline(always)]
    unsafe fn put(&mut self, vector: Vector, mask: Mask) {
        // SAFETY: the caller's contract.
        unsafe {
            let below = W::less(vector, self.pivot);
            let lows = below.count_ones() as usize;
            let highs = mask.count_ones() as usize - lows;
            W::store(self.start.add(self.low), !0, W::compress(below, vector));
            (self.low, self.high) = (self.low + lows, self.high - highs);
            W::store(self.start.add(self.high), first(highs), W::compress(!below, vector));
        }
    }
}
