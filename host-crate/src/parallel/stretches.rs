//! Numbered units of work, of which each thread has a stretch of its own.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

/// Hands out each number below a count once. A thread starts on its own stretch, so the next job on the same
/// data finds that in its cache, and then takes from the ends of the others'.
pub struct Stretches {
    left: SmallVec<[Stretch; 2]>,
    /// Units that are handed out together, so that their numbers fit in 32 bits.
    grain: usize,
    units: usize,
}

/// The numbers from its low half up to its high half.
#[repr(align(128))]
struct Stretch(AtomicU64);

impl Stretch {
    fn take(&self, is_own: bool) -> Option<usize> {
        let shorter = |ends: u64| {
            (ends >> 32 > ends & 0xffff_ffff)
                .then(|| if is_own { ends + 1 } else { ends - (1 << 32) })
        };
        let ends = self.0.fetch_update(Relaxed, Relaxed, shorter).ok()?;
        Some(if is_own { ends as u32 as usize } else { (ends >> 32) as usize - 1 })
    }
}

impl Stretches {
    pub fn new(units: usize, threads: usize) -> Self {
        let (grain, threads) = (units.div_ceil(1 << 31).max(1), threads.max(1));
        let start = |thread: usize| (units.div_ceil(grain) * thread).div_ceil(threads) as u64;
        let stretch = |thread| Stretch(AtomicU64::new(start(thread + 1) << 32 | start(thread)));
        Self { left: (0..threads).map(stretch).collect(), grain, units }
    }

    /// The units that the thread with this number gets.
    pub fn of(&self, thread: usize) -> impl Iterator<Item = usize> {
        let owners = (thread..self.left.len()).chain(0..thread);
        owners
            .flat_map(move |owner| {
                std::iter::from_fn(move || self.left[owner].take(owner == thread))
            })
            .flat_map(|number| number * self.grain..self.units.min((number + 1) * self.grain))
    }

    /// Hands out nothing more, after a failure.
    pub fn abandon(&self) {
        self.left.iter().for_each(|Stretch(ends)| ends.store(0, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_does_its_own_stretch_and_then_the_ends_of_the_others() {
        let stretches = Stretches::new(8, 3);
        assert_eq!(stretches.of(1).take(5).collect::<Vec<_>>(), [3, 4, 5, 7, 6]);
        assert_eq!(stretches.of(0).collect::<Vec<_>>(), [0, 1, 2]);
        assert_eq!(stretches.of(2).count(), 0);
    }

    #[test]
    fn racing_threads_take_each_unit_once() {
        for (units, threads) in [(0, 2), (1, 5), (10_000, 1), (100_001, 4)] {
            let stretches = &Stretches::new(units, threads);
            let mut taken: Vec<_> = std::thread::scope(|scope| {
                let take = |thread| scope.spawn(move || stretches.of(thread).collect::<Vec<_>>());
                let all: Vec<_> = (0..threads).map(take).collect();
                all.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
            });
            taken.sort_unstable();
            assert!(taken.into_iter().eq(0..units));
        }
    }
}
