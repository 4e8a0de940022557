//! The queue of chunks that threads and devices take their work from.

use std::ops::Range;

use kernels::ops::fold::TILE;
use parking_lot::{Mutex, MutexGuard};

/// The elements of a job that nobody has taken yet. Each is handed out exactly once.
///
/// Every chunk is an aligned run of 2^k tiles, cut short only by the job's end, so chunks can be
/// reduced apart. Taking from both ends keeps one side's small chunks from misaligning the other's
/// large ones.
pub struct Chunks {
    len: usize,
    left: Mutex<Range<usize>>,
}

impl Chunks {
    pub fn new(len: usize) -> Self {
        Self { len, left: Mutex::new(0..len) }
    }

    pub fn remaining(&self) -> usize {
        self.left.lock().len()
    }

    /// The first chunk, of at most `most` elements or one tile.
    pub fn take_first(&self, most: usize) -> Option<Range<usize>> {
        let mut left = self.left();
        let chunk = self.largest_around(left.start, most, &left)?;
        left.start = chunk.end;
        Some(chunk)
    }

    /// The last chunk, likewise.
    pub fn take_last(&self, most: usize) -> Option<Range<usize>> {
        let mut left = self.left();
        let chunk = self.largest_around(left.end.checked_sub(1)?, most, &left)?;
        left.end = chunk.start;
        Some(chunk)
    }

    /// Hands out nothing more, after a failure.
    pub fn abandon(&self) {
        let mut left = self.left.lock();
        left.end = left.start;
    }

    /// The lock is held for nanoseconds, and a thread that slept on it would lose microseconds.
    fn left(&self) -> MutexGuard<'_, Range<usize>> {
        const TRIES: usize = 1000;
        for _ in 0..TRIES {
            if let Some(left) = self.left.try_lock() {
                return left;
            }
            std::hint::spin_loop();
        }
        self.left.lock()
    }

    fn largest_around(
        &self,
        element: usize,
        most: usize,
        left: &Range<usize>,
    ) -> Option<Range<usize>> {
        (TILE.ilog2()..=most.max(TILE).ilog2())
            .rev()
            .map(|power| {
                let start = element >> power << power;
                start..self.len.min(start + (1 << power))
            })
            .find(|chunk| !chunk.is_empty() && left.start <= chunk.start && chunk.end <= left.end)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn chunks_are_aligned_and_cover_each_element_once(
            len in 0..40 * TILE,
            takes in prop::collection::vec((any::<bool>(), 0..20 * TILE), 1..8),
        ) {
            let chunks = Chunks::new(len);
            let take = |&(first, most)| if first { chunks.take_first(most) } else { chunks.take_last(most) };
            let mut taken: Vec<_> = takes.iter().cycle().map_while(take).collect();
            taken.sort_by_key(|chunk| chunk.start);
            let mut next = 0;
            for chunk in taken {
                prop_assert_eq!(chunk.start, next);
                let size = chunk.len().next_power_of_two().max(TILE);
                prop_assert!(chunk.start % size == 0 && (chunk.len() == size || chunk.end == len));
                next = chunk.end;
            }
            prop_assert_eq!(next, len);
        }
    }
}
