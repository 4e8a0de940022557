//! A partition in place, a vector at a time.

use super::lanes::Vector;

/// Vectors that are read at once, from one end or the other.
const BATCH: usize = 4;

/// Puts the words below `pivot` first, and counts them. There are at least two batches.
///
/// A batch from each end waits in registers, which leaves room for the results. The next is always
/// read from the end that has less room.
///
/// # Safety
/// The processor has such vectors.
pub unsafe fn partition<V: Vector>(words: &mut [V::Word], pivot: V::Word) -> usize {
    let (start, len) = (words.as_mut_ptr(), words.len());
    assert!(len >= 2 * BATCH * V::LANES);
    // SAFETY: the caller's contract. Reads keep to the slice, and both ends have room for whatever has
    // just been read. What is left at last is a gap of the size of the waiting batches.
    unsafe {
        V::compiled(
            #[inline(always)]
            move || {
                let batch = BATCH * V::LANES;
                let mut ends = Ends { start, low: 0, high: len, pivot: V::splat(pivot) };
                let (waiting, mut unread) =
                    ([ends.read(0), ends.read(len - batch)], batch..len - batch);
                while unread.len() % batch > 0 {
                    let count = (unread.len() % batch).min(V::LANES);
                    ends.put(V::load(start.add(unread.start), count), count);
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
                    for vector in ends.read(from) {
                        ends.put(vector, V::LANES);
                    }
                }
                for &vector in waiting.as_flattened() {
                    ends.put(vector, V::LANES);
                }
                ends.low
            },
        )
    }
}

/// The words before `low` are below the pivot, and those from `high` on are not.
struct Ends<V: Vector> {
    start: *mut V::Word,
    low: usize,
    high: usize,
    pivot: V,
}

impl<V: Vector> Ends<V> {
    /// # Safety
    /// The processor has such vectors, and there is a batch at `from`.
    #[inline(always)]
    unsafe fn read(&self, from: usize) -> [V; BATCH] {
        let mut batch = [self.pivot; BATCH];
        for (number, vector) in batch.iter_mut().enumerate() {
            // SAFETY: the caller's contract.
            *vector = unsafe { V::load(self.start.add(from + number * V::LANES), V::LANES) };
        }
        batch
    }

    /// Adds the first `count` lanes. The others hold the greatest word.
    ///
    /// # Safety
    /// The processor has such vectors, and each end has room for one.
    #[inline(always)]
    unsafe fn put(&mut self, vector: V, count: usize) {
        // SAFETY: the caller's contract.
        unsafe {
            let below = vector.less(self.pivot);
            vector.split(below, count, self.start.add(self.low), self.start.add(self.high));
            let lows = below.count_ones() as usize;
            (self.low, self.high) = (self.low + lows, self.high + lows - count);
        }
    }
}
