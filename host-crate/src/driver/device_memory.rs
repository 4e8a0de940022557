//! Device memory that knows which streams have used it.
//!
//! Before work on a block is queued, the block makes that stream wait for conflicting work on
//! others. It remembers those streams through the pool, so a block can be dropped and handed out
//! again while its work is still queued, and the host never waits until it is really freed.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cust::sys;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::binding::OUT_OF_MEMORY;
use super::pool::Pool;
use super::{Context, Stream};
use crate::{Error, Result};

/// Sizes are rounded up to this, as the driver's are.
const GRANULE: usize = 512;

#[derive(Default)]
struct Users {
    writer: Option<Arc<Stream>>,
    /// Those that have read since the last write; each has waited for it.
    readers: SmallVec<[Arc<Stream>; 2]>,
}

impl Users {
    fn all(&self) -> impl Iterator<Item = &Arc<Stream>> {
        self.writer.iter().chain(&self.readers)
    }
}

struct Allocation {
    context: Arc<Context>,
    address: u64,
    bytes: usize,
    users: Mutex<Users>,
    /// What frees it, if another library made it.
    owner: Option<Box<dyn Any + Send + Sync>>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        for stream in self.users.get_mut().all() {
            // The work has ended either way, and a fault is reported by every later call.
            let _ = stream.synchronize();
        }
        if self.owner.is_none() {
            // SAFETY: no work uses the memory any more.
            self.context.clean_up(|| unsafe { sys::cuMemFree_v2(self.address) });
        }
    }
}

/// Hands out device memory, and keeps what comes back for the next request.
pub struct DevicePool {
    context: Arc<Context>,
    idle: Pool<Allocation>,
    keeps: bool,
    /// Bytes that have been handed out and have not come back.
    on_loan: AtomicUsize,
}

impl DevicePool {
    /// A pool that, if it `keeps` any, keeps idle at most a quarter of the memory that other programs
    /// leave it.
    pub fn new(context: &Arc<Context>, keeps: bool) -> Arc<Self> {
        let (idle, on_loan) = (Pool::new(0), AtomicUsize::new(0));
        Arc::new(Self { context: context.clone(), idle, keeps, on_loan })
    }

    /// At least `bytes` of memory with no defined content.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Arc<DeviceBlock>> {
        self.context.check_alive()?;
        let bytes = bytes.clamp(1, isize::MAX as usize).next_multiple_of(GRANULE);
        let allocation = match self.idle.take(bytes) {
            Some(idle) => idle,
            None => self.grow(bytes)?,
        };
        self.on_loan.fetch_add(allocation.bytes, Relaxed);
        Ok(Arc::new(DeviceBlock {
            allocation: ManuallyDrop::new(allocation),
            pool: Some(self.clone()),
        }))
    }

    fn grow(&self, bytes: usize) -> Result<Allocation> {
        if self.keeps {
            // What the others hold may have changed. Asking is slow, but so is allocating.
            self.idle.set_limit((self.available()? + self.on_loan.load(Relaxed)) / 4);
        }
        self.ask_driver(bytes).or_else(|error| {
            let Error::OutOfDeviceMemory { .. } = error else { return Err(error) };
            self.trim();
            self.ask_driver(bytes)
        })
    }

    fn ask_driver(&self, bytes: usize) -> Result<Allocation> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        match self.context.call(|| unsafe { sys::cuMemAlloc_v2(&mut address, bytes) }) {
            Ok(()) => Ok(Allocation {
                context: self.context.clone(),
                address,
                bytes,
                users: Mutex::default(),
                owner: None,
            }),
            Err(Error::Driver { code: OUT_OF_MEMORY, .. }) => {
                Err(Error::OutOfDeviceMemory { needed: bytes, available: self.available()? })
            }
            Err(error) => Err(error),
        }
    }

    /// Bytes that are free or idle.
    pub fn available(&self) -> Result<usize> {
        Ok(self.context.free_memory()? + self.idle_bytes())
    }

    pub fn idle_bytes(&self) -> usize {
        self.idle.idle_bytes()
    }

    /// Gives all idle memory back to the driver.
    pub fn trim(&self) {
        self.idle.trim();
    }
}

/// Device memory on loan from a pool. Its address comes only with a claim on a stream.
pub struct DeviceBlock {
    allocation: ManuallyDrop<Allocation>,
    /// None if it is another library's.
    pool: Option<Arc<DevicePool>>,
}

impl DeviceBlock {
    /// # Safety
    /// While `owner` lives, so many bytes at `address` are memory of the context's GPU.
    pub unsafe fn foreign(
        context: &Arc<Context>,
        (address, bytes): (u64, usize),
        owner: Box<dyn Any + Send + Sync>,
    ) -> Arc<Self> {
        let (context, users, owner) = (context.clone(), Mutex::default(), Some(owner));
        let allocation = ManuallyDrop::new(Allocation { context, address, bytes, users, owner });
        Arc::new(Self { allocation, pool: None })
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.allocation.context
    }

    pub fn bytes(&self) -> usize {
        self.allocation.bytes
    }

    /// The address, for work that only reads and is queued on `stream` while this is borrowed.
    pub fn read_on(&self, stream: &Arc<Stream>) -> Result<u64> {
        let mut users = self.allocation.users.lock();
        if !users.all().any(|user| Arc::ptr_eq(user, stream)) {
            users.writer.iter().try_for_each(|writer| stream.wait_for(writer))?;
            // A stream that only this list keeps alive gets no more work.
            users
                .readers
                .retain(|reader| Arc::strong_count(reader) > 1 || reader.is_idle() != Ok(true));
            users.readers.push(stream.clone());
        }
        Ok(self.allocation.address)
    }

    /// The address, for work that writes and is queued on `stream` before any other claim.
    pub fn write_on(&self, stream: &Arc<Stream>) -> Result<u64> {
        let mut users = self.allocation.users.lock();
        users.all().try_for_each(|user| stream.wait_for(user))?;
        *users = Users { writer: Some(stream.clone()), readers: SmallVec::new() };
        Ok(self.allocation.address)
    }
}

impl Drop for DeviceBlock {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let allocation = unsafe { ManuallyDrop::take(&mut self.allocation) };
        if let Some(pool) = &self.pool {
            pool.on_loan.fetch_sub(allocation.bytes, Relaxed);
            pool.idle.put(allocation.bytes, allocation);
        }
    }
}
