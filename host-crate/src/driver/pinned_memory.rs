//! Host memory that the GPU can reach directly.
//!
//! It is mapped on huge pages and then registered, which is several times quicker than the
//! driver's own allocation, is as fast to use, and stays readable after the GPU is lost. Whoever queues work on
//! it waits for that work before giving it up.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use cust::sys;
use memmap2::MmapMut;
use parking_lot::RwLock;

use super::Context;
use super::binding::OUT_OF_MEMORY;
use super::pool::Pool;
use crate::{Error, Result, limits};

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Every pinned range of the process, by its start, so that any slice of one is recognised.
static PINNED: RwLock<BTreeMap<usize, Range>> = RwLock::new(BTreeMap::new());

struct Range {
    bytes: usize,
    ordinal: u32,
    device_address: u64,
}

/// Where the GPU `ordinal` finds these host bytes, if they are pinned for it.
pub fn pinned_address(host: *const u8, bytes: usize, ordinal: u32) -> Option<u64> {
    let pinned = PINNED.read();
    let (start, range) = pinned.range(..=host.addr()).next_back()?;
    let offset = host.addr() - start;
    (range.ordinal == ordinal && offset + bytes <= range.bytes)
        .then_some(range.device_address + offset as u64)
}

/// Asks for huge pages under untouched memory, so that first touching it takes far fewer faults.
pub fn advise_huge_pages(start: *mut u8, bytes: usize) {
    let skipped = start.align_offset(HUGE_PAGE);
    let whole_pages = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole_pages > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: advice changes no content, and a refusal costs only speed.
        unsafe {
            libc::madvise(start.wrapping_add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE);
        }
    }
}

struct Allocation {
    context: Arc<Context>,
    start: *mut u8,
    bytes: usize,
    device_address: u64,
    _map: MmapMut,
}

// SAFETY: `start` points into the map, which this owns.
unsafe impl Send for Allocation {}
// SAFETY: a shared reference gives only addresses.
unsafe impl Sync for Allocation {}

impl Allocation {
    fn new(context: &Arc<Context>, bytes: usize, prepare: fn(&mut [u8])) -> Result<Self> {
        if limits::exceeds_memory(bytes) {
            return Err(Error::OutOfHostMemory(bytes));
        }
        let alignment = if bytes < HUGE_PAGE { PAGE } else { HUGE_PAGE };
        let mut map = MmapMut::map_anon(bytes + alignment - PAGE)
            .map_err(|_| Error::OutOfHostMemory(bytes))?;
        let skipped = map.as_ptr().align_offset(alignment);
        let memory = &mut map[skipped..skipped + bytes];
        advise_huge_pages(memory.as_mut_ptr(), bytes);
        prepare(memory);

        let start = memory.as_mut_ptr();
        let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the range is mapped, and `Drop` unregisters it before it is unmapped.
        match context.call(|| unsafe { sys::cuMemHostRegister_v2(start.cast(), bytes, flags) }) {
            Err(Error::Driver { code: OUT_OF_MEMORY, .. }) => Err(Error::OutOfHostMemory(bytes)),
            registered => registered,
        }?;
        let mut this =
            Self { context: context.clone(), start, bytes, device_address: 0, _map: map };
        // SAFETY: the range is registered.
        context.call(|| unsafe {
            sys::cuMemHostGetDevicePointer_v2(&mut this.device_address, start.cast(), 0)
        })?;
        let range =
            Range { bytes, ordinal: context.info().ordinal, device_address: this.device_address };
        PINNED.write().insert(start.addr(), range);
        Ok(this)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        PINNED.write().remove(&self.start.addr());
        // SAFETY: the range is registered, and no work uses it.
        self.context.clean_up(|| unsafe { sys::cuMemHostUnregister(self.start.cast()) });
    }
}

/// Hands out pinned memory, and keeps what comes back for the next request.
pub struct PinnedPool {
    context: Arc<Context>,
    idle: Pool<Allocation>,
}

impl PinnedPool {
    /// A pool that keeps at most `idle_limit` bytes that nobody uses.
    pub fn new(context: &Arc<Context>, idle_limit: usize) -> Arc<Self> {
        Arc::new(Self { context: context.clone(), idle: Pool::new(idle_limit) })
    }

    /// At least `bytes` of memory, as `prepare` leaves it. New memory is prepared before it is
    /// pinned, so `prepare` can fault its pages in faster than the driver's one thread would.
    pub fn allocate(self: &Arc<Self>, bytes: usize, prepare: fn(&mut [u8])) -> Result<PinnedBlock> {
        let bytes = bytes.clamp(1, isize::MAX as usize).next_multiple_of(PAGE);
        let allocation = match self.idle.take(bytes) {
            Some(idle) => {
                // SAFETY: an idle block has no other user, and all of its bytes are initialised.
                prepare(unsafe { std::slice::from_raw_parts_mut(idle.start, bytes) });
                idle
            }
            None => Allocation::new(&self.context, bytes, prepare).or_else(|error| {
                let Error::OutOfHostMemory(_) = error else { return Err(error) };
                self.trim();
                Allocation::new(&self.context, bytes, prepare)
            })?,
        };
        Ok(PinnedBlock { allocation: ManuallyDrop::new(allocation), pool: self.clone() })
    }

    /// Gives all idle memory back to the system.
    pub fn trim(&self) {
        self.idle.trim();
    }
}

/// Page-aligned pinned memory on loan from a pool.
pub struct PinnedBlock {
    allocation: ManuallyDrop<Allocation>,
    pool: Arc<PinnedPool>,
}

impl PinnedBlock {
    pub fn host_address(&self) -> *mut u8 {
        self.allocation.start
    }

    pub fn device_address(&self) -> u64 {
        self.allocation.device_address
    }
}

impl Drop for PinnedBlock {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let allocation = unsafe { ManuallyDrop::take(&mut self.allocation) };
        self.pool.idle.put(allocation.bytes, allocation);
    }
}
