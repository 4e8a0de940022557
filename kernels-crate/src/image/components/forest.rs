//! Union-find that any number of threads work on at once, without a lock.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A tree for each component, in which each run's parent is an earlier run, or itself.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Forest(pub *mut u32);

/// Each of these needs the runs to exist, and all other access to the parents to be through them.
impl Forest {
    #[inline(always)]
    unsafe fn parent<'p>(self, run: u32) -> &'p AtomicU32 {
        // SAFETY: the contract.
        unsafe { AtomicU32::from_ptr(self.0.add(run as usize)) }
    }

    /// A run's root. Each run on the way gets its grandparent, so threads on one long path shorten it for each other.
    #[inline(always)]
    pub(super) unsafe fn root(self, mut run: u32) -> u32 {
        // SAFETY: the contract. A run that has a parent never becomes a root again, and any ancestor will do for it.
        unsafe {
            let mut parent = self.parent(run).load(Relaxed);
            while parent != run {
                let next = self.parent(parent).load(Relaxed);
                if next == parent {
                    break;
                }
                self.parent(run).store(next, Relaxed);
                (run, parent) = (parent, next);
            }
            parent
        }
    }

    #[inline(always)]
    pub(super) unsafe fn unite(self, mut a: u32, mut b: u32) {
        loop {
            // SAFETY: the contract.
            unsafe {
                (a, b) = (self.root(a), self.root(b));
                (a, b) = (a.min(b), a.max(b));
                if a == b || self.parent(b).compare_exchange(b, a, Relaxed, Relaxed).is_ok() {
                    return;
                }
            }
        }
    }
}
