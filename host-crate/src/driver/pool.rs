//! Blocks of memory that wait to be used again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A block that has waited this long is freed when another comes back. Otherwise a program whose
/// sizes vary would keep one for every chance peak. Getting it again costs far less time than this.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Idle blocks, up to a limit on their bytes. Dropping a block frees it.
pub struct Pool<B> {
    idle: Mutex<Idle<B>>,
}

struct Idle<B> {
    /// By size, then by when they came back.
    blocks: BTreeMap<(usize, u64), B>,
    /// The size of each and the time of its return, in the order of those.
    ages: BTreeMap<u64, (usize, Instant)>,
    bytes: usize,
    limit: usize,
    clock: u64,
}

impl<B> Idle<B> {
    fn remove(&mut self, (size, age): (usize, u64)) -> Option<B> {
        self.ages.remove(&age);
        self.bytes -= size;
        self.blocks.remove(&(size, age))
    }
}

impl<B> Pool<B> {
    pub fn new(limit: usize) -> Self {
        let idle =
            Idle { blocks: BTreeMap::new(), ages: BTreeMap::new(), bytes: 0, limit, clock: 0 };
        Self { idle: Mutex::new(idle) }
    }

    /// Changes the limit, from the next block that comes back.
    pub fn set_limit(&self, limit: usize) {
        self.idle.lock().limit = limit;
    }

    /// The smallest block that holds `bytes`, unless it would waste more than an eighth of that.
    pub fn take(&self, bytes: usize) -> Option<B> {
        let mut idle = self.idle.lock();
        let fitting = (bytes, 0)..=(bytes.saturating_add(bytes / 8), u64::MAX);
        let key = *idle.blocks.range(fitting).next()?.0;
        idle.remove(key)
    }

    /// Keeps a block, and frees those that have waited longest until the rest is within the limit.
    pub fn put(&self, bytes: usize, block: B) {
        self.put_at(Instant::now(), bytes, block);
    }

    fn put_at(&self, now: Instant, bytes: usize, block: B) {
        let mut idle = self.idle.lock();
        let (age, limit) = (idle.clock, idle.limit);
        if bytes > limit {
            drop(idle);
            return drop(block);
        }
        idle.clock += 1;
        idle.bytes += bytes;
        idle.ages.insert(age, (bytes, now));
        idle.blocks.insert((bytes, age), block);
        drop(idle);
        self.free_oldest_while(|idle_bytes, since| {
            idle_bytes > limit || now - since > LONGEST_WAIT
        });
    }

    /// Frees every block.
    pub fn trim(&self) {
        self.free_oldest_while(|_, _| true);
    }

    /// `is_due` sees how many bytes are idle, and since when the oldest block has been.
    fn free_oldest_while(&self, is_due: impl Fn(usize, Instant) -> bool) {
        let oldest = || {
            let mut idle = self.idle.lock();
            let (&age, &(size, since)) = idle.ages.first_key_value()?;
            is_due(idle.bytes, since).then(|| idle.remove((size, age)))?
        };
        // Freeing is slow, so it happens outside the lock.
        while oldest().is_some() {}
    }

    pub fn idle_bytes(&self) -> usize {
        self.idle.lock().bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_fit_is_taken_and_a_wasteful_one_is_not() {
        let pool = Pool::new(10_000);
        for size in [1000, 900, 2000] {
            pool.put(size, size);
        }
        assert_eq!([890, 890, 890].map(|bytes| pool.take(bytes)), [Some(900), Some(1000), None]);
        assert_eq!(pool.idle_bytes(), 2000);
    }

    #[test]
    fn a_block_that_has_waited_long_goes_when_another_comes_back() {
        let (pool, start) = (Pool::new(1000), Instant::now());
        for (turn, name) in (0..).zip(["stale", "recent", "new"]) {
            pool.put_at(start + turn * LONGEST_WAIT, 100, name);
        }
        assert_eq!([100; 3].map(|bytes| pool.take(bytes)), [Some("recent"), Some("new"), None]);
    }

    #[test]
    fn the_oldest_goes_when_the_limit_is_passed() {
        let pool = Pool::new(250);
        for (size, name) in [(100, "old"), (100, "middle"), (120, "new"), (251, "too large")] {
            pool.put(size, name);
        }
        assert_eq!(
            [100, 100, 120].map(|bytes| pool.take(bytes)),
            [Some("middle"), None, Some("new")]
        );
    }
}
