//! What this process may use of the machine: a container, a batch system or `ulimit` can make that less than it has.
//!
//! Breakeven sizes its pools and its threads by these, and refuses an array that cannot fit.

use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use crate::parallel;

/// What is taken for the memory of a system that does not tell.
const UNKNOWN_BYTES: u64 = 1 << 30;

/// Bytes of memory, as of one moment.
#[derive(Clone, Copy)]
struct Memory {
    total: u64,
    available: u64,
    /// The most that one more allocation can fill, with swap, before the process is killed for it.
    fillable: u64,
}

/// The limit of the process's control group, and what the group has taken that the system cannot drop.
#[derive(Clone, Copy)]
struct Group {
    limit: u64,
    used: u64,
}

impl Memory {
    fn now() -> Self {
        let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::everything());
        let Some(mut system) =
            System::new_with_specifics(memory).ok().filter(|it| it.total_memory() > 0)
        else {
            return Self { total: u64::MAX, available: UNKNOWN_BYTES, fillable: u64::MAX };
        };
        let (total, available) = (system.total_memory(), system.available_memory());
        let machine = Self { total, available, fillable: total + system.total_swap() };
        Group::of_process(&mut system)
            .map_or(machine, |group| machine.within(group, system.free_swap()))
    }

    fn within(self, Group { limit, used }: Group, swap: u64) -> Self {
        if limit >= self.total {
            return self;
        }
        let left = limit.saturating_sub(used);
        Self { total: limit, available: self.available.min(left), fillable: left + swap }
    }
}

impl Group {
    fn of_process(system: &mut System) -> Option<Self> {
        let (this, nothing) =
            (sysinfo::get_current_pid().ok()?, ProcessRefreshKind::nothing().without_tasks());
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[this]), false, nothing);
        // The group's own figure for free memory counts the page cache as used.
        let group = system.process(this)?.cgroup_limits()?;
        Some(Self { limit: group.total_memory, used: group.rss })
    }
}

fn narrow(bytes: u64) -> usize {
    bytes.try_into().unwrap_or(usize::MAX)
}

/// Bytes of memory that the machine has, or the process's container if that has less. It is read once.
pub fn total_memory() -> usize {
    static TOTAL: LazyLock<u64> = LazyLock::new(|| Memory::now().total);
    narrow(*TOTAL)
}

/// Bytes of memory that the process could take now.
pub fn available_memory() -> usize {
    narrow(Memory::now().available).min(address_space())
}

/// The threads that compute. The first call starts rayon's global ones: as many as rayon would, or else as many as
/// can be had. Call it before your own first use of rayon, which panics if it cannot start them all.
pub fn threads() -> usize {
    parallel::threads()
}

/// Whether the process would be killed for filling so many more bytes, which most systems grant regardless.
pub(crate) fn exceeds_memory(bytes: usize) -> bool {
    // Asking takes some hundred microseconds, so it is for arrays that are a good part of all.
    const SURELY_POSSIBLE: usize = 16 << 20;
    bytes > SURELY_POSSIBLE && bytes > total_memory() / 16 && bytes as u64 > Memory::now().fillable
}

/// The bytes that `ulimit -v` and `ulimit -d` let the process map.
pub(crate) fn address_space() -> usize {
    #[cfg(unix)]
    {
        let limit = |resource| {
            let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
            // SAFETY: the pointer is to a local, which a failure leaves as it is.
            unsafe { libc::getrlimit(resource, &mut limit) };
            usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
        };
        limit(libc::RLIMIT_AS).min(limit(libc::RLIMIT_DATA))
    }
    #[cfg(not(unix))]
    usize::MAX
}

#[test]
fn only_a_limit_below_the_machines_memory_counts() {
    let machine = Memory { total: 1000, available: 600, fillable: 1050 };
    let within = |limit, used| {
        let Memory { total, available, fillable } = machine.within(Group { limit, used }, 20);
        [total, available, fillable]
    };
    assert_eq!(within(1000, 300), [1000, 600, 1050]);
    assert_eq!(within(200, 50), [200, 150, 170]);
    assert_eq!(within(900, 100), [900, 600, 820]);
    assert_eq!(within(200, 250), [200, 0, 20]);
}
