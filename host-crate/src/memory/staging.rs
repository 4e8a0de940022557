//! Streams chunks through slots of pinned memory, so that copying, PCIe and kernels overlap.
//!
//! Each worker has a few slots, each with a stream. While the GPU works on one slot, the worker
//! fills the next.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::Queue;
use super::queue::StreamState;
use crate::driver::{Context, PinnedBlock, PinnedPool};
use crate::profile::Phase;
use crate::record;
use crate::{Error, Result};

/// Pinned bytes that slots in use may hold, over all calls. As many again may lie idle.
const MOST_BYTES: usize = 128 << 20;

/// Slots for each worker: one being filled or emptied, one with the GPU.
pub const DEPTH: usize = 2;

/// Most slots have one of two sizes, so that one job's serve the next: room for reductions'
/// results, or that and a usual chunk.
const SMALLEST_SLOT: usize = 16 << 10;
pub const USUAL_SLOT: usize = 2 << 20;

/// How many workers stage a job, and how much each puts in a slot.
pub struct Division {
    pub workers: usize,
    pub slot_bytes: usize,
}

impl Division {
    /// The driver takes one call at a time, so a chunk costs tens of microseconds when many threads
    /// call it: on an H100, chunks of 256 KiB halve the rate that 2 MiB reach.
    pub fn for_bytes(bytes: usize, threads: usize) -> Self {
        const LEAST_CHUNK: usize = 768 << 10;
        let workers = (bytes / (DEPTH * LEAST_CHUNK))
            .clamp(1, threads.min(MOST_BYTES / (DEPTH * USUAL_SLOT)));
        Self { workers, slot_bytes: (bytes / (workers * DEPTH)).clamp(LEAST_CHUNK, USUAL_SLOT) }
    }
}

/// The pinned memory and the streams of one device's slots.
pub(super) struct Staging {
    context: Arc<Context>,
    pool: Arc<PinnedPool>,
    idle_streams: Mutex<Vec<Arc<StreamState>>>,
    bytes_in_use: Mutex<usize>,
    released: Condvar,
}

impl Staging {
    pub fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            pool: PinnedPool::new(context, MOST_BYTES),
            idle_streams: Mutex::default(),
            bytes_in_use: Mutex::new(0),
            released: Condvar::new(),
        }
    }

    pub fn trim(&self) {
        self.pool.trim();
    }

    fn stream(&self) -> Result<Arc<StreamState>> {
        let idle = self.idle_streams.lock().pop();
        idle.map_or_else(|| StreamState::new(&self.context), Ok)
    }

    /// Lends a stream that has no work, for something that leaves none on it.
    pub fn with_idle_stream<R>(&self, work: impl FnOnce(&StreamState) -> Result<R>) -> Result<R> {
        let state = self.stream()?;
        let result = work(&state);
        self.idle_streams.lock().push(state);
        result
    }
}

/// A worker's share of [`MOST_BYTES`]. It is taken in one piece, and its holder never waits for
/// another worker, so workers cannot deadlock.
pub(crate) struct Allowance<'a> {
    staging: &'a Staging,
    bytes: usize,
}

impl<'a> Allowance<'a> {
    /// Waits until there is room for so many slots that hold `slot_bytes` each.
    pub fn wait_for(queue: &'a Queue, slots: usize, slot_bytes: usize) -> Self {
        let (staging, bytes) = (&queue.device.staging, slots * Slot::rounded(slot_bytes));
        assert!(bytes <= MOST_BYTES);
        let mut in_use = staging.bytes_in_use.lock();
        staging.released.wait_while(&mut in_use, |in_use| *in_use + bytes > MOST_BYTES);
        *in_use += bytes;
        Self { staging, bytes }
    }
}

impl Drop for Allowance<'_> {
    fn drop(&mut self) {
        *self.staging.bytes_in_use.lock() -= self.bytes;
        self.staging.released.notify_all();
    }
}

/// Pinned memory and a stream, for one chunk at a time.
pub(crate) struct Slot {
    pub queue: Queue,
    pub pinned: PinnedBlock,
    /// The chunk whose work may still be running.
    pub in_flight: Option<Range<usize>>,
}

impl Slot {
    fn rounded(bytes: usize) -> usize {
        if bytes <= SMALLEST_SLOT {
            return SMALLEST_SLOT;
        }
        bytes.next_multiple_of(SMALLEST_SLOT).max(USUAL_SLOT + SMALLEST_SLOT)
    }

    /// A slot of at least `bytes`, within somebody's [`Allowance`].
    pub fn new(queue: &Queue, bytes: usize) -> Result<Self> {
        let (staging, bytes) = (&queue.device.staging, Self::rounded(bytes));
        record::timed(queue.recorder(), Phase::Allocate, "staging slot", bytes, || {
            let pinned = staging.pool.allocate(bytes, |_| {}).or_else(|error| {
                let Error::OutOfHostMemory(_) = error else { return Err(error) };
                queue.device.pinned_pool.trim();
                staging.pool.allocate(bytes, |_| {})
            })?;
            Ok(Self { queue: queue.on_stream(staging.stream()?), pinned, in_flight: None })
        })
    }

    /// Waits for the chunk that is in flight, and gives it.
    pub fn finish(&mut self) -> Result<Option<Range<usize>>> {
        self.in_flight.take().map(|chunk| self.queue.wait().map(|()| chunk)).transpose()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.in_flight.is_some() {
            // A failure is on its way to the caller, who must find nothing still running.
            let _ = self.queue.wait();
        }
        self.queue.device.staging.idle_streams.lock().push(self.queue.state.clone());
    }
}

/// What happens to each chunk. Neither step may use rayon: it could start another worker on this
/// thread, which might wait for the slots that this one holds.
pub(crate) trait Stages {
    /// Fills the slot and queues the chunk's work on the slot's stream.
    fn begin(&self, slot: &Slot, chunk: Range<usize>) -> Result<()>;

    /// Takes the results from the slot; its work has finished.
    fn end(&self, slot: &Slot, chunk: Range<usize>) -> Result<()>;
}

/// One worker: puts the chunks that `next` gives through [`DEPTH`] slots of `bytes` each.
/// When it returns or unwinds, none of its work is still running.
pub(crate) fn pipeline(
    queue: &Queue,
    bytes: usize,
    mut next: impl FnMut() -> Option<Range<usize>>,
    stages: &impl Stages,
) -> Result<()> {
    let _allowance = Allowance::wait_for(queue, DEPTH, bytes);
    let mut slots = Vec::<Slot>::with_capacity(DEPTH);
    let finish = |slot: &mut Slot| slot.finish()?.map_or(Ok(()), |chunk| stages.end(slot, chunk));
    let mut turn = 0;
    loop {
        // Taking a chunk only when a slot is free leaves it to whoever can start it soonest.
        slots.get_mut(turn).map_or(Ok(()), finish)?;
        let Some(chunk) = next() else { break };
        if turn == slots.len() {
            slots.push(Slot::new(queue, bytes)?);
        }
        slots[turn].in_flight = Some(chunk.clone());
        stages.begin(&slots[turn], chunk)?;
        turn = (turn + 1) % DEPTH;
    }
    let (newer, older) = slots.split_at_mut(turn);
    older.iter_mut().chain(newer).try_for_each(finish)
}
