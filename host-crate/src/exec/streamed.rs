//! A sweep whose chunks are independent, streamed through the GPU.
//!
//! The kernel reads and writes pinned memory in place, so upload, arithmetic and download overlap
//! within each launch and no device memory is needed. Pageable memory goes through the slots of
//! [`staging`]. Copying each chunk to the device and back instead took a third longer on an H100.

use std::ops::Range;

use kernels::ops::fold::TILE;

use super::sweep::{Place, Places, Sweep};
use crate::memory::staging::{self, Division, Slot, Stages};
use crate::parallel::{self, Carry, floor_power_of_two};
use crate::profile::Phase;
use crate::{Error, Result};

/// The most elements of pinned arrays that the GPU takes at once when the CPU shares the work.
const SHARED_CHUNK: usize = 1 << 22;

/// A slot holds the staged inputs, then the staged outputs, then the chunk's summary.
struct Streamed<'s> {
    sweep: &'s Sweep<'s>,
    places: &'s Places,
    /// The most elements in a chunk: a power of two.
    chunk: usize,
}

/// Streams chunks from the front, on `workers` threads, until none is left.
///
/// # Safety
/// As for [`Sweep::run`].
pub(super) unsafe fn run(sweep: &Sweep<'_>, places: &Places, workers: usize) -> Result<()> {
    let (len, staged) = (sweep.pass.len, places.staged[0] + places.staged[1]);
    let whole = len.checked_next_power_of_two().unwrap_or(len);
    let chunk = match Division::for_bytes(len.saturating_mul(staged), workers)
        .slot_bytes
        .checked_div(staged)
    {
        Some(fitting) => fitting,
        None if sweep.shared => (whole / 8).min(SHARED_CHUNK),
        None => whole,
    };
    // What is on its way through the GPU at one time stays within the budget.
    let in_flight = workers * staging::DEPTH * (staged + places.pinned);
    let allowed = sweep.budget.and_then(|budget| budget.checked_div(in_flight));
    let chunk = floor_power_of_two(chunk.min(allowed.unwrap_or(chunk))).max(TILE);

    let (streamed, chunks) = (Streamed { sweep, places, chunk }, sweep.chunks);
    let slot_bytes = streamed.summary_offset() + sweep.kernel.summary_words() * size_of::<u64>();
    // Shared chunks shrink towards the end, so that both devices finish together.
    let most =
        || if sweep.shared { (chunks.remaining() / 4).clamp(chunk / 8, chunk) } else { chunk };
    parallel::workers(workers, |_| {
        staging::pipeline(sweep.queue, slot_bytes, || chunks.take_first(most()), &streamed)
            .inspect_err(|_| chunks.abandon())
    })
}

impl Streamed<'_> {
    /// Where in a slot an array is.
    fn offset(&self, is_output: bool, before: usize) -> usize {
        self.chunk * (before + if is_output { self.places.staged[0] } else { 0 })
    }

    fn summary_offset(&self) -> usize {
        self.offset(true, self.places.staged[1])
    }
}

impl Stages for Streamed<'_> {
    fn begin(&self, slot: &Slot, range: Range<usize>) -> Result<()> {
        let Self { sweep, places, .. } = *self;
        // SAFETY: the slot has room for a chunk, and is this worker's.
        unsafe { sweep.fill(slot, places, &range, |before| self.offset(false, before)) };
        let in_slot = |offset: usize| slot.pinned.device_address() + offset as u64;
        let staged = |is_output, before| in_slot(self.offset(is_output, before));
        let mut chunk = sweep.chunk(&slot.queue, places, range, Carry::default(), staged);
        chunk.summary = in_slot(self.summary_offset()) as *mut u64;
        if places.staged != [0, 0] {
            chunk.phase = Phase::LinkAndKernel;
        }
        // SAFETY: the slot and this chunk of each array are this worker's until the slot is waited for.
        let launched = unsafe { sweep.kernel.launch(&chunk) };
        let refused =
            matches!(launched, Err(Error::Kernel { .. } | Error::OutOfDeviceMemory { .. }));
        if !refused && places.outputs.iter().any(|place| matches!(place, Place::Direct(_))) {
            sweep.progress.begin_writing();
        }
        launched
    }

    fn end(&self, slot: &Slot, range: Range<usize>) -> Result<()> {
        let Self { sweep, places, .. } = *self;
        // SAFETY: the kernel has written the outputs and the summary, and the chunk is this worker's.
        let summary = unsafe {
            sweep.empty(slot, sweep.staged_parts(places, &range, [0, 0]), |before| {
                self.offset(true, before)
            });
            let first = slot.pinned.host_address().add(self.summary_offset());
            std::slice::from_raw_parts(first.cast(), sweep.kernel.summary_words())
        };
        if !summary.is_empty() {
            sweep.progress.report(range.start, summary.into());
        }
        Ok(())
    }
}
