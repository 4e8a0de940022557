//! Copies pageable memory to or from the device through a ring of pinned slots, which all threads work on together.
//!
//! PCIe is busy from the first slot to the last, and the driver gets one large copy for each. If each thread had
//! slots of its own, an upload could not start until they had copied many megabytes.
//!
//! No slot may stay in a core's own caches: on a Xeon, PCIe reads and writes such lines at less than half its rate.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::staging::{Allowance, Slot};
use super::transfer::Transfer;
use super::{Queue, host};
use crate::profile::Phase;
use crate::{Result, parallel, record};

const SLOTS: usize = 4;

/// A slot that cannot be [demoted](host::demote) is given time to leave the caches before the GPU writes to it again.
const UNDEMOTED_SLOTS: usize = 16;

/// A transfer is cut into this many chunks, within these sizes. Nothing overlaps an upload's first or a download's
/// last, but an H100 takes chunks of 512 KiB at only 80% of PCIe's rate.
const CHUNKS: usize = 8;
const CHUNK_BYTES: [usize; 2] = [512 << 10, 4 << 20];

/// What a thread copies at a time.
const PIECE_BYTES: usize = 128 << 10;

/// What makes it worth waking a thread.
const BYTES_PER_THREAD: usize = 512 << 10;

struct Ring<'a> {
    transfer: &'a Transfer<'a>,
    /// Elements in the chunk that a slot holds.
    chunk: usize,
    /// Chunks take these in turn. The threads that work on one share its lock, and the next chunk waits for them.
    turns: Vec<RwLock<Turn>>,
    /// The first element that no thread has taken.
    next: Mutex<usize>,
}

struct Turn {
    slot: Slot,
    /// Elements of its chunk that the threads have yet to copy.
    left: AtomicUsize,
}

/// When it returns or unwinds, none of its work is still running.
pub(super) fn run(queue: &Queue, transfer: &Transfer<'_>, most_threads: usize) -> Result<()> {
    let (array, is_download) = (transfer.host, transfer.direction == Phase::Download);
    let [least, most] = CHUNK_BYTES;
    let chunk_bytes = (array.bytes() / CHUNKS).next_power_of_two().clamp(least, most);
    let slots = if is_download && !host::can_demote() { UNDEMOTED_SLOTS } else { SLOTS };
    let slots = slots.min(array.bytes().div_ceil(chunk_bytes));

    let _allowance = Allowance::wait_for(queue, slots, chunk_bytes);
    let chunk = chunk_bytes / array.dtype.size();
    let mut ring = Ring { transfer, chunk, turns: Vec::new(), next: Mutex::new(0) };
    for number in 0..slots {
        let mut slot = Slot::new(queue, chunk_bytes)?;
        if is_download {
            let chunk = ring.chunk_of(number * chunk);
            slot.in_flight = Some(chunk.clone());
            ring.send(&slot, chunk)?;
        }
        ring.turns.push(RwLock::new(Turn { slot, left: 0.into() }));
    }
    let threads = (array.bytes() / BYTES_PER_THREAD).min(most_threads);
    parallel::with_helpers(threads, |_| {
        ring.work().inspect_err(|_| *ring.next.lock() = array.len)
    })?;
    ring.turns.into_iter().try_for_each(|turn| turn.into_inner().slot.finish().map(drop))
}

impl Ring<'_> {
    /// Copies pieces until none is left. The thread that completes a chunk hands its slot to the GPU.
    fn work(&self) -> Result<()> {
        while let Some((turn, piece)) = self.take()? {
            let (chunk, len) = (self.chunk_of(piece.start), piece.len());
            self.copy(&turn.slot, piece, chunk.start);
            if turn.left.fetch_sub(len, Ordering::AcqRel) > len {
                continue;
            }
            let due = match self.transfer.direction {
                Phase::Upload => chunk,
                _ => self.chunk_of(chunk.start + self.turns.len() * self.chunk),
            };
            if !due.is_empty() {
                self.send(&turn.slot, due)?;
            }
        }
        Ok(())
    }

    /// The next piece and its slot. While the GPU has that, every thread that wants a piece waits.
    fn take(&self) -> Result<Option<(RwLockReadGuard<'_, Turn>, Range<usize>)>> {
        let mut next = parallel::lock_briefly(&self.next);
        let (array, start, chunk) = (self.transfer.host, *next, self.chunk_of(*next));
        if start == array.len {
            return Ok(None);
        }
        let turn = &self.turns[start / self.chunk % self.turns.len()];
        if start == chunk.start {
            let Turn { slot, left } = &mut *turn.write();
            slot.finish()?;
            (slot.in_flight, *left) = (Some(chunk.clone()), chunk.len().into());
        }
        *next = chunk.end.min(start + PIECE_BYTES / array.dtype.size());
        Ok(Some((turn.read(), start..*next)))
    }

    /// Copies a piece to or from the slot, whose chunk starts at `first`.
    fn copy(&self, slot: &Slot, piece: Range<usize>, first: usize) {
        let array = self.transfer.host;
        let [before, bytes] =
            [piece.start - first, piece.len()].map(|len| len * array.dtype.size());
        let staged = slot.pinned.host_address().wrapping_add(before);
        let is_upload = self.transfer.direction == Phase::Upload;
        let name = if is_upload { "fill slot" } else { "empty slot" };
        // SAFETY: the piece is ours alone, in the slot and in the array, which is a target's if it is written.
        record::timed(slot.queue.recorder(), Phase::Stage, name, bytes, || unsafe {
            match is_upload {
                true if host::can_demote() => array.read_range(piece, staged),
                true => array.stream_range(piece, staged),
                false => array.write_range(piece, staged, array.bytes() >= host::STREAMING_BYTES),
            }
            host::demote(staged, bytes);
            host::end_streaming();
        });
    }

    /// Queues a chunk's copy over PCIe.
    fn send(&self, slot: &Slot, chunk: Range<usize>) -> Result<()> {
        let Transfer { direction, host, device } = *self.transfer;
        let [before, bytes] = [chunk.start, chunk.len()].map(|len| len * host.dtype.size());
        let (pinned, device) = (slot.pinned.host_address(), device + before as u64);
        // SAFETY: the device array is claimed, and no thread uses the slot until it has been waited for.
        unsafe { slot.queue.copy_over_pcie(direction, pinned, device, bytes) }
    }

    /// The chunk that holds an element. It is empty if there is none.
    fn chunk_of(&self, element: usize) -> Range<usize> {
        let start = element - element % self.chunk;
        start..self.transfer.host.len.min(start + self.chunk)
    }
}
