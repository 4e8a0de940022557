//! A pass with arrays on the host, streamed through the GPU in chunks.
//!
//! The kernel reads and writes pinned memory in place, so upload, arithmetic and download overlap
//! within each launch and no device memory is needed. Ordinary memory goes through the slots of
//! [`staging`]. Copying each chunk to the device and back instead took a third longer on an H100.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use kernels::ops::fold::{Partial, TILE};

use super::{Launch, Operands};
use crate::expr::Pass;
use crate::memory::staging::{self, Division, Slot, Stages};
use crate::memory::{Array, Queue, Residence, host};
use crate::parallel::{Chunks, floor_power_of_two};
use crate::profile::Phase;
use crate::record;
use crate::totals::Totals;
use crate::{Error, Result};

/// The most elements of pinned arrays that the GPU takes at once when the CPU shares the job.
const SHARED_CHUNK: usize = 1 << 22;

/// Where the kernel finds an array.
#[derive(Clone, Copy)]
enum Place {
    /// Pinned or on the device, from this address.
    Direct(u64),
    /// In the slot, after arrays that have this many bytes for each element.
    Staged(usize),
}

/// A pass made ready for workers to stream.
pub struct Streamed<'p> {
    queue: &'p Queue,
    pass: &'p Pass<'p>,
    kernel: &'p dyn Launch,
    /// For each of [`Pass::arrays`].
    places: Vec<Place>,
    /// Bytes in a slot for each element.
    staged_width: usize,
    workers: usize,
    /// The most elements in a chunk: a power of two.
    chunk: usize,
    shared: bool,
    has_written: AtomicBool,
}

impl<'p> Streamed<'p> {
    /// Cuts up a pass for at most `threads` workers. If `shared`, the CPU will take chunks too.
    pub fn prepare(
        queue: &'p Queue,
        pass: &'p Pass<'p>,
        kernel: &'p dyn Launch,
        threads: usize,
        shared: bool,
    ) -> Result<Self> {
        let (mut places, mut staged_width, mut host_width) = (Vec::new(), 0, 0);
        for (array, writes) in pass.arrays() {
            if !array.is_on_device() {
                queue.note_transfer(if writes { Phase::Download } else { Phase::Upload }, array);
                host_width += array.dtype.size();
            }
            places.push(match array.residence(queue.info().ordinal) {
                Residence::Device => Place::Direct(queue.claim(array, writes)?),
                Residence::Pinned(address) => Place::Direct(address),
                Residence::Ordinary => {
                    staged_width += array.dtype.size();
                    Place::Staged(staged_width - array.dtype.size())
                }
            });
        }
        if pass.arrays().any(|(array, _)| array.is_on_device()) {
            // The slots' streams know nothing of the claims, so what those wait for has to be over.
            queue.wait()?;
        }

        let whole = pass.len.next_power_of_two();
        let Division { workers, slot_bytes } =
            Division::for_bytes(pass.len * staged_width, threads);
        let chunk = match slot_bytes.checked_div(staged_width) {
            Some(fitting) => fitting,
            None if shared => (whole / 8).min(SHARED_CHUNK),
            None => whole,
        };
        // What is on its way through the GPU at one time stays within the budget.
        let allowed = queue
            .device
            .options
            .budget
            .and_then(|budget| budget.checked_div(workers * staging::DEPTH * host_width));
        let chunk = floor_power_of_two(chunk.min(allowed.unwrap_or(chunk))).max(TILE);
        Ok(Self {
            queue,
            pass,
            kernel,
            places,
            staged_width,
            workers,
            chunk,
            shared,
            has_written: AtomicBool::new(false),
        })
    }

    pub fn workers(&self) -> usize {
        self.workers
    }

    /// Whether any output may have changed.
    pub fn has_written(&self) -> bool {
        self.has_written.load(Ordering::Relaxed)
    }

    /// One worker: streams chunks from the front until none is left.
    ///
    /// # Safety
    /// Nobody has another queue of chunks for this pass.
    pub unsafe fn work(&self, chunks: &Chunks, totals: &Totals) -> Result<()> {
        let slot_bytes =
            self.results_offset() + self.pass.program.folds.len() * size_of::<Partial>();
        // Shared chunks shrink towards the end, so that both devices finish together.
        let most = || {
            if self.shared {
                (chunks.remaining() / 4).clamp(self.chunk / 8, self.chunk)
            } else {
                self.chunk
            }
        };
        let worker = Worker { job: self, totals };
        staging::pipeline(self.queue, slot_bytes, || chunks.take_first(most()), &worker)
            .inspect_err(|_| chunks.abandon())
    }

    /// Where in a slot the reductions' states are: after the arrays.
    fn results_offset(&self) -> usize {
        self.chunk * self.staged_width
    }

    /// Has `copy` move a chunk of each staged input, or of each staged output, at its place in the slot.
    fn stage(
        &self,
        slot: &Slot,
        chunk: &Range<usize>,
        outputs: bool,
        copy: impl Fn(&Array<'_>, *mut u8),
    ) {
        let staged = || {
            self.pass.arrays().zip(&self.places).filter_map(
                |((array, writes), place)| match place {
                    Place::Staged(before) if writes == outputs => {
                        Some((array, before * self.chunk))
                    }
                    _ => None,
                },
            )
        };
        let bytes = staged().map(|(array, _)| chunk.len() * array.dtype.size()).sum();
        let label = if outputs { "empty slot" } else { "fill slot" };
        record::timed(
            slot.queue.recorder().filter(|_| bytes > 0),
            Phase::Stage,
            label,
            bytes,
            || {
                staged().for_each(|(array, offset)| {
                    copy(array, slot.pinned.host_address().wrapping_add(offset))
                });
            },
        );
    }
}

struct Worker<'j> {
    job: &'j Streamed<'j>,
    totals: &'j Totals,
}

impl Stages for Worker<'_> {
    fn begin(&self, slot: &Slot, chunk: Range<usize>) -> Result<()> {
        let job = self.job;
        // SAFETY: the slot has room there, and the chunk is this worker's.
        job.stage(slot, &chunk, false, |input, place| unsafe {
            input.gather(chunk.clone(), place)
        });

        let in_slot = |offset: usize| slot.pinned.device_address() + offset as u64;
        let addresses =
            job.pass.arrays().zip(&job.places).map(|((array, _), &place)| match place {
                Place::Staged(before) => in_slot(before * job.chunk),
                Place::Direct(start) => start + (chunk.start * array.dtype.size()) as u64,
            });
        let mut operands = Operands::at(job.pass, addresses);
        if job.pass.arrays().any(|(array, _)| !array.is_on_device()) {
            operands.phase = Phase::LinkAndKernel;
        }
        let results = in_slot(job.results_offset()) as *mut Partial;
        // SAFETY: the slot and this chunk of each array are this worker's until the slot is waited for.
        let launched = unsafe { job.kernel.launch(&slot.queue, &operands, chunk, results) };
        let refused =
            matches!(launched, Err(Error::Kernel { .. } | Error::OutOfDeviceMemory { .. }));
        let writes_directly = job.places[job.pass.inputs.len()..]
            .iter()
            .any(|place| matches!(place, Place::Direct(_)));
        job.has_written.fetch_or(writes_directly && !refused, Ordering::Relaxed);
        launched
    }

    fn end(&self, slot: &Slot, chunk: Range<usize>) -> Result<()> {
        let job = self.job;
        job.stage(slot, &chunk, true, |output, place| {
            job.has_written.store(true, Ordering::Relaxed);
            // SAFETY: the array is a target's, and the chunk is this worker's.
            unsafe {
                output.scatter(chunk.clone(), place, output.bytes() >= host::STREAMING_BYTES)
            };
            host::end_streaming();
        });
        // SAFETY: the kernel has written each reduction's state there.
        let partials = unsafe {
            let first = slot.pinned.host_address().add(job.results_offset());
            std::slice::from_raw_parts(first.cast(), job.pass.program.folds.len())
        };
        self.totals.add(chunk.start, partials.into());
        Ok(())
    }
}
