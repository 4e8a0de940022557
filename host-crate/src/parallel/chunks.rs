//! The queue of chunks that threads and devices take their work from.

use std::ops::Range;

use kernels::ops::fold::TILE;
use parking_lot::Mutex;

use super::{Stretches, lock_briefly};

/// The elements of a job that nobody has taken yet. Each is handed out exactly once.
///
/// Every chunk is an aligned run of 2^k tiles, cut short only by the job's end, so chunks can be
/// reduced apart. Taking from both ends keeps one side's small chunks from misaligning the other's
/// large ones.
pub struct Chunks {
    len: usize,
    left: Mutex<Range<usize>>,
}

/// Chunks of one size, of which each thread has a stretch.
pub struct Dealt {
    stretches: Stretches,
    size: usize,
    len: usize,
}

impl Dealt {
    pub fn of(&self, thread: usize) -> impl Iterator<Item = Range<usize>> {
        self.stretches
            .of(thread)
            .map(|number| number * self.size..self.len.min((number + 1) * self.size))
    }

    pub fn abandon(&self) {
        self.stretches.abandon();
    }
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
        let mut left = lock_briefly(&self.left);
        let chunk = self.largest_around(left.start, most, &left)?;
        left.start = chunk.end;
        Some(chunk)
    }

    /// The last chunk, likewise.
    pub fn take_last(&self, most: usize) -> Option<Range<usize>> {
        let mut left = lock_briefly(&self.left);
        let chunk = self.largest_around(left.end.checked_sub(1)?, most, &left)?;
        left.end = chunk.start;
        Some(chunk)
    }

    /// Shares all of them out among so many threads, unless some have been taken.
    pub fn deal(&self, most: usize, threads: usize) -> Option<Dealt> {
        let (mut left, size) = (lock_briefly(&self.left), 1 << most.max(TILE).ilog2());
        (left.len() == self.len).then(|| {
            left.end = left.start;
            Dealt {
                stretches: Stretches::new(self.len.div_ceil(size), threads),
                size,
                len: self.len,
            }
        })
    }

    /// Hands out nothing more, after a failure.
    pub fn abandon(&self) {
        let mut left = self.left.lock();
        left.end = left.start;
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
