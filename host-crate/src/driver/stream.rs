//! Streams, which run their work in order, and events, which mark a point in one.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use cust::event::EventFlags;
use cust::stream::StreamFlags;
use cust::sys::{self, CUevent, CUstream};

use super::Context;
use super::binding::NOT_READY;
use crate::{Error, Result};

/// A queue of GPU work that never waits for another unless told to.
pub struct Stream {
    context: Arc<Context>,
    raw: CUstream,
    number: u32,
}

// SAFETY: the driver lets any thread use a stream.
unsafe impl Send for Stream {}
// SAFETY: and several at once.
unsafe impl Sync for Stream {}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        static STREAMS: AtomicU32 = AtomicU32::new(0);
        let mut raw = ptr::null_mut();
        // cust's own constructor would drop this flag.
        let flags = StreamFlags::NON_BLOCKING.bits();
        // SAFETY: the pointer is to a local.
        context.call(|| unsafe { sys::cuStreamCreate(&mut raw, flags) })?;
        let number = STREAMS.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::new(Self { context: context.clone(), raw, number }))
    }

    /// Tells this stream from every other of the process.
    pub fn number(&self) -> u32 {
        self.number
    }

    pub(super) fn raw(&self) -> CUstream {
        self.raw
    }

    /// Waits for the queued work. Even after an error, none of it is still running.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        let waited = self.context.call_regardless(|| unsafe { sys::cuStreamSynchronize(self.raw) });
        if waited.is_err() {
            // If this wait fails too, the context is dead, and so is the work.
            let _ = self.context.synchronize();
        }
        waited
    }

    /// Whether all queued work has finished.
    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        match self.context.call(|| unsafe { sys::cuStreamQuery(self.raw) }) {
            Err(Error::Driver { code: NOT_READY, .. }) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Sends the queued work to the GPU now. Windows gathers launches otherwise, and limits the time of them all.
    pub fn flush(&self) {
        // SAFETY: the stream is alive. A fault that the query meets is reported by every later call.
        let _ = self.context.call_regardless(|| unsafe { sys::cuStreamQuery(self.raw) });
    }

    /// Makes work queued here from now on wait for the work queued on `other` so far.
    pub fn wait_for(&self, other: &Stream) -> Result<()> {
        if ptr::eq(self, other) {
            return Ok(());
        }
        let event = other.mark(EventFlags::DISABLE_TIMING)?;
        // SAFETY: both are alive, and the wait outlasts the event's destruction.
        self.context.call(|| unsafe { sys::cuStreamWaitEvent(self.raw, event.raw, 0) })
    }

    /// An event that notes the time at which the work queued so far ends.
    pub fn timestamp(&self) -> Result<Event> {
        self.mark(EventFlags::DEFAULT)
    }

    fn mark(&self, flags: EventFlags) -> Result<Event> {
        let keeps_time = flags == EventFlags::DEFAULT;
        let spare = keeps_time.then(|| self.context.spare_timestamps.lock().pop()).flatten();
        let mut raw = spare.map_or(ptr::null_mut(), |Spare(raw)| raw);
        if raw.is_null() {
            // SAFETY: the pointer is to a local.
            self.context.call(|| unsafe { sys::cuEventCreate(&mut raw, flags.bits()) })?;
        }
        let event = Event { context: self.context.clone(), raw, keeps_time };
        // SAFETY: both are alive.
        self.context.call(|| unsafe { sys::cuEventRecord(raw, self.raw) })?;
        Ok(event)
    }

    /// Queues a copy to the device.
    ///
    /// # Safety
    /// Both ranges stay valid, and free of conflicting access, until the copy has run.
    pub unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        self.context.call(|| unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, self.raw) })
    }

    /// Queues a copy from the device.
    ///
    /// # Safety
    /// As for [`upload`](Self::upload).
    pub unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        self.context.call(|| unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, self.raw) })
    }

    /// Queues a copy within the device.
    ///
    /// # Safety
    /// As for [`upload`](Self::upload).
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        self.context.call(|| unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, bytes, self.raw) })
    }

    /// Queues the zeroing of device memory.
    ///
    /// # Safety
    /// As for [`upload`](Self::upload).
    pub unsafe fn zero(&self, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        self.context.call(|| unsafe { sys::cuMemsetD8Async(to, 0, bytes, self.raw) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the last use; the driver lets queued work finish.
        self.context.clean_up(|| unsafe { sys::cuStreamDestroy_v2(self.raw) });
    }
}

/// A point in a stream's work.
pub struct Event {
    context: Arc<Context>,
    raw: CUevent,
    keeps_time: bool,
}

/// A timestamp's event between two uses. Making one costs more than the work that it often times.
pub(super) struct Spare(pub CUevent);

// SAFETY: the driver lets any thread use an event.
unsafe impl Send for Spare {}

// SAFETY: the driver lets any thread use an event.
unsafe impl Send for Event {}
// SAFETY: and several at once.
unsafe impl Sync for Event {}

impl Event {
    /// Waits until the stream has reached this point.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        self.context.call(|| unsafe { sys::cuEventSynchronize(self.raw) })
    }

    /// Seconds on the GPU's clock from `earlier` to this; both have been reached.
    pub fn seconds_since(&self, earlier: &Event) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and the pointer is to a local.
        self.context.call(|| unsafe {
            sys::cuEventElapsedTime(&mut milliseconds, earlier.raw, self.raw)
        })?;
        Ok(f64::from(milliseconds) / 1e3)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.keeps_time {
            return self.context.spare_timestamps.lock().push(Spare(self.raw));
        }
        // SAFETY: the last use.
        self.context.clean_up(|| unsafe { sys::cuEventDestroy_v2(self.raw) });
    }
}
