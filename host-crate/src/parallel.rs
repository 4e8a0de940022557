//! Sharing a range of elements among threads and devices.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use kernels::ops::fold::TILE;
use parking_lot::Mutex;

use crate::Result;

/// How long a caller that has run out of work watches for the others before it sleeps. Waking it
/// again would take about as long.
const PATIENCE: Duration = Duration::from_micros(200);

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
        let mut left = self.left.lock();
        let chunk = self.largest_around(left.start, most, &left)?;
        left.start = chunk.end;
        Some(chunk)
    }

    /// The last chunk, likewise.
    pub fn take_last(&self, most: usize) -> Option<Range<usize>> {
        let mut left = self.left.lock();
        let chunk = self.largest_around(left.end.checked_sub(1)?, most, &left)?;
        left.end = chunk.start;
        Some(chunk)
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

/// Runs `work(0)` here and `work(1..count)` on rayon's threads, and returns the first error.
///
/// Workers may run one after another, so none may wait for another to start.
pub fn workers(count: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    if count <= 1 {
        return work(0);
    }
    let workers =
        Workers { work: &work, count, finished: AtomicUsize::new(0), outcome: Mutex::new(Ok(())) };
    rayon::in_place_scope(|scope| {
        workers.run(scope, 0);
        // One of rayon's own threads runs other workers while it waits.
        if rayon::current_thread_index().is_none() {
            let since = Instant::now();
            while workers.finished.load(Ordering::Relaxed) < count && since.elapsed() < PATIENCE {
                std::thread::yield_now();
            }
        }
    });
    workers.outcome.into_inner()
}

struct Workers<'a> {
    work: &'a (dyn Fn(usize) -> Result<()> + Sync),
    count: usize,
    finished: AtomicUsize,
    outcome: Mutex<Result<()>>,
}

impl<'a> Workers<'a> {
    /// Each worker starts a few more, since waking a thread costs the waker microseconds.
    fn run(&'a self, scope: &rayon::Scope<'a>, worker: usize) {
        const RECRUITS: usize = 4;
        for recruit in (RECRUITS * worker + 1..self.count).take(RECRUITS) {
            scope.spawn(move |scope| self.run(scope, recruit));
        }
        if let Err(error) = (self.work)(worker) {
            let mut outcome = self.outcome.lock();
            *outcome = outcome.clone().and(Err(error));
        }
        self.finished.fetch_add(1, Ordering::Relaxed);
    }
}

/// Threads that can compute at once.
pub fn threads() -> usize {
    rayon::current_num_threads()
}

/// The largest power of two that is at most `count`, or 1.
pub fn floor_power_of_two(count: usize) -> usize {
    1 << count.max(1).ilog2()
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
