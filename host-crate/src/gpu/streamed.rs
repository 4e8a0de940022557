//! A pass with arrays on the host, streamed through the GPU in chunks.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kernels::ops::fold::{Partial, TILE};
use smallvec::SmallVec;

use super::{Launch, Operands};
use crate::driver::DeviceBlock;
use crate::expr::Pass;
use crate::memory::staging::{self, Slot, Stages};
use crate::memory::{Array, Queue, Residence, host};
use crate::parallel::{Chunks, floor_power_of_two};
use crate::record::{self, Phase};
use crate::totals::Totals;
use crate::{Error, Result};

/// One of the pass's arrays.
struct Operand<'p> {
    array: &'p Array<'p>,
    writes: bool,
    /// Whether it goes through the slot's pinned memory.
    staged: bool,
    /// Where the GPU finds its start, if it is pinned or on the device.
    address: u64,
    /// Bytes for each element of the arrays before it in a slot.
    offset: usize,
}

/// How the work is cut up.
#[derive(Clone, Copy, Debug)]
struct Layout {
    workers: usize,
    /// Slots for each worker.
    depth: usize,
    /// The most elements in a chunk: a power of two.
    chunk: usize,
}

/// A pass made ready for workers to stream.
///
/// A slot holds a chunk of each array, staged inputs first and staged outputs next, so that either
/// kind crosses the link in one copy. Without device memory, the kernel works on pinned memory in
/// place, which saves a small job the copies' latency.
pub struct Streamed<'p> {
    queue: &'p Queue,
    pass: &'p Pass<'p>,
    kernel: &'p dyn Launch,
    operands: Vec<Operand<'p>>,
    /// Bytes for each element: of the staged inputs, of all staged arrays, and of all host arrays.
    widths: [usize; 3],
    layout: Layout,
    /// The device half of every slot, and its address.
    device: Option<(Arc<DeviceBlock>, u64)>,
    has_written: AtomicBool,
}

impl<'p> Streamed<'p> {
    /// Takes device memory for a kernel of the pass, for at most `threads` workers. If `shared`,
    /// the CPU will take chunks too.
    pub fn prepare(
        queue: &'p Queue,
        pass: &'p Pass<'p>,
        kernel: &'p dyn Launch,
        threads: usize,
        shared: bool,
    ) -> Result<Self> {
        let mut operands = Vec::new();
        for (array, writes) in pass.arrays() {
            let (staged, address) = match array.residence(queue.info().ordinal) {
                Residence::Ordinary => (true, 0),
                Residence::Pinned(address) => (false, address),
                Residence::Device => (false, queue.claim(array, writes)?),
            };
            if !array.is_on_device() {
                queue.note_transfer(if writes { Phase::Download } else { Phase::Upload }, array);
            }
            operands.push(Operand { array, writes, staged, address, offset: 0 });
        }
        let mut width = 0;
        let widths =
            [(true, Some(false)), (true, Some(true)), (false, None)].map(|(staged, writes)| {
                let in_class = |operand: &&mut Operand<'_>| {
                    !operand.array.is_on_device()
                        && operand.staged == staged
                        && writes.is_none_or(|writes| writes == operand.writes)
                };
                for operand in operands.iter_mut().filter(in_class) {
                    operand.offset = width;
                    width += operand.array.dtype.size();
                }
                width
            });

        let (layout, copies) = Layout::choose(pass.len, widths, threads, shared);
        let has_written = AtomicBool::new(false);
        let mut this =
            Self { queue, pass, kernel, operands, widths, layout, device: None, has_written };
        if copies {
            this.take_device_memory()?;
        }
        if this.device.is_some() || pass.arrays().any(|(array, _)| array.is_on_device()) {
            // The slots' streams know nothing of the claims, so what those wait for has to be over.
            queue.wait()?;
        }
        Ok(this)
    }

    /// Shrinks the layout until it fits the budget and the free memory. If even one tile does
    /// not, the kernel works in place.
    fn take_device_memory(&mut self) -> Result<()> {
        let budget = self.queue.device.options.budget.unwrap_or(usize::MAX);
        for layout in std::iter::successors(Some(self.layout), Layout::halved) {
            let bytes = layout.workers * layout.depth * layout.chunk * self.widths[2];
            match (bytes <= budget).then(|| self.queue.block(bytes)) {
                None | Some(Err(Error::OutOfDeviceMemory { .. })) => {}
                Some(block) => {
                    let block = block?;
                    let address = block.write_on(self.queue.stream())?;
                    (self.layout, self.device) = (layout, Some((block, address)));
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn workers(&self) -> usize {
        self.layout.workers
    }

    /// Whether any output may have changed.
    pub fn has_written(&self) -> bool {
        self.has_written.load(Ordering::Relaxed)
    }

    /// Worker `number`: streams chunks from the front until none is left.
    ///
    /// # Safety
    /// Nobody has another queue of chunks for this pass, or the same number.
    pub unsafe fn work(&self, number: usize, chunks: &Chunks, totals: &Totals) -> Result<()> {
        let Layout { workers, depth, chunk } = self.layout;
        let slot_bytes =
            chunk * self.widths[1] + self.pass.program.folds.len() * size_of::<Partial>();
        // Chunks shrink towards the end, so that all who share the work finish together.
        let next = || {
            let share = chunks.remaining() / (2 * workers * depth);
            chunks.take_first(if chunk >= self.pass.len {
                chunk
            } else {
                share.clamp(chunk / tune!("BE_TAPER", 8), chunk)
            })
        };
        let worker = Worker { job: self, first_slot: number * depth, totals };
        staging::pipeline(self.queue, (depth, slot_bytes), next, &worker)
            .inspect_err(|_| chunks.abandon())
    }
}

impl Layout {
    /// The layout for `len` elements, and whether chunks are copied to the device.
    fn choose(
        len: usize,
        [_, staged, on_host]: [usize; 3],
        threads: usize,
        shared: bool,
    ) -> (Self, bool) {
        let bytes = len.saturating_mul(on_host);
        let chunk_of =
            |bytes: usize, width: usize| floor_power_of_two(bytes / width.max(1)).max(TILE);
        if staged > 0 {
            let workers = threads.min(tune!("BE_STAGERS", 16)).min(bytes.div_ceil(256 << 10));
            let depth = tune!("BE_DEPTH", 2);
            let slot =
                (bytes / (workers * depth)).clamp(128 << 10, tune!("BE_SLOT_KB", 1536) << 10);
            (
                Self { workers, depth, chunk: chunk_of(slot, staged) },
                bytes >= tune!("BE_STAGED_COPY_MB", 99999) << 20,
            )
        } else if bytes >= tune!("BE_PINNED_COPY_MB", 99999) << 20 {
            let slot = (bytes / 16).min(tune!("BE_PINNED_SLOT_KB", 24576) << 10);
            (
                Self {
                    workers: 1,
                    depth: tune!("BE_PINNED_DEPTH", 4),
                    chunk: chunk_of(slot, on_host),
                },
                true,
            )
        } else {
            let whole = len.next_power_of_two().max(TILE);
            (
                Self {
                    workers: 1,
                    depth: 2,
                    chunk: if shared {
                        (whole / 8).clamp(TILE, tune!("BE_SHARED_CHUNK", 1 << 22))
                    } else {
                        whole
                    },
                },
                false,
            )
        }
    }

    /// A layout that needs half the device memory.
    fn halved(&self) -> Option<Self> {
        if self.chunk > TILE {
            Some(Self { chunk: self.chunk / 2, ..*self })
        } else {
            (self.workers > 1).then(|| Self { workers: self.workers / 2, ..*self })
        }
    }
}

struct Worker<'j> {
    job: &'j Streamed<'j>,
    first_slot: usize,
    totals: &'j Totals,
}

/// Where things are in a slot that holds `chunk`: each array's room is rounded up to stay aligned.
fn room(chunk: &Range<usize>) -> usize {
    chunk.len().next_multiple_of(256)
}

impl Worker<'_> {
    fn staged(&self, writes: bool) -> impl Iterator<Item = &Operand<'_>> {
        self.job.operands.iter().filter(move |operand| operand.staged && operand.writes == writes)
    }

    /// Queues the copies of a chunk's inputs or outputs between the host and `device`.
    ///
    /// # Safety
    /// `device` is the slot's device half, and the chunk is this worker's.
    unsafe fn cross_link(
        &self,
        slot: &Slot,
        device: u64,
        chunk: &Range<usize>,
        writes: bool,
    ) -> Result<()> {
        let [inputs, staged, _] = self.job.widths.map(|width| width * room(chunk));
        let (direction, packed) =
            if writes { (Phase::Download, inputs..staged) } else { (Phase::Upload, 0..inputs) };
        // SAFETY: the caller's contract; the pipeline waits for the slot before any borrow ends.
        unsafe {
            if !packed.is_empty() {
                let host = slot.pinned.host_address().add(packed.start);
                slot.queue.cross_link(
                    direction,
                    host,
                    device + packed.start as u64,
                    packed.len(),
                )?;
            }
            for operand in self
                .job
                .operands
                .iter()
                .filter(|operand| !operand.staged && operand.writes == writes)
            {
                if let Some(host) = operand.array.host_address() {
                    let (size, device) = (
                        operand.array.dtype.size(),
                        device + (operand.offset * room(chunk)) as u64,
                    );
                    slot.queue.cross_link(
                        direction,
                        host.add(chunk.start * size),
                        device,
                        chunk.len() * size,
                    )?;
                }
            }
        }
        Ok(())
    }
}

impl Stages for Worker<'_> {
    fn begin(&self, slot: &Slot, chunk: Range<usize>) -> Result<()> {
        let Streamed { pass, kernel, operands, widths, layout, .. } = self.job;
        let room = room(&chunk);
        if widths[0] > 0 {
            record::timed(
                slot.queue.recorder(),
                Phase::Stage,
                "fill slot",
                chunk.len() * widths[0],
                || {
                    for input in self.staged(false) {
                        // SAFETY: the slot has room there, and the chunk is this worker's.
                        unsafe {
                            input.array.gather(
                                chunk.clone(),
                                slot.pinned.host_address().add(input.offset * room),
                            )
                        };
                    }
                },
            );
        }

        let slot_start = (self.first_slot + slot.number) * layout.chunk * widths[2];
        let device = self.job.device.as_ref().map(|(_, address)| address + slot_start as u64);
        let addresses: SmallVec<[u64; 8]> = operands
            .iter()
            .map(|operand| match device {
                Some(device) if !operand.array.is_on_device() => {
                    device + (operand.offset * room) as u64
                }
                None if operand.staged => {
                    slot.pinned.device_address() + (operand.offset * room) as u64
                }
                _ => operand.address + (chunk.start * operand.array.dtype.size()) as u64,
            })
            .collect();
        let mut arguments = Operands::at(pass, addresses);
        if device.is_none() && widths[2] > 0 {
            arguments.phase = Phase::LinkAndKernel;
        }
        let results = (slot.pinned.device_address() + (widths[1] * room) as u64) as *mut Partial;

        if operands.iter().any(|operand| operand.writes && !operand.staged) {
            self.job.has_written.store(true, Ordering::Relaxed);
        }
        // SAFETY: the slot and this chunk of each array are this worker's until the slot is waited for.
        unsafe {
            device.map_or(Ok(()), |device| self.cross_link(slot, device, &chunk, false))?;
            kernel.launch(&slot.queue, &arguments, chunk.clone(), results)?;
            device.map_or(Ok(()), |device| self.cross_link(slot, device, &chunk, true))
        }
    }

    fn end(&self, slot: &Slot, chunk: Range<usize>) -> Result<()> {
        let Streamed { pass, widths, .. } = self.job;
        let (room, pinned) = (room(&chunk), slot.pinned.host_address());
        if widths[1] > widths[0] {
            self.job.has_written.store(true, Ordering::Relaxed);
            record::timed(
                slot.queue.recorder(),
                Phase::Stage,
                "empty slot",
                chunk.len() * (widths[1] - widths[0]),
                || {
                    for Operand { array, offset, .. } in self.staged(true) {
                        // SAFETY: the array is a target's, and the chunk is this worker's.
                        unsafe {
                            array.scatter(
                                chunk.clone(),
                                pinned.add(offset * room),
                                array.bytes() >= host::STREAMING_BYTES,
                            )
                        };
                    }
                    host::end_streaming();
                },
            );
        }
        // SAFETY: the kernel has written each reduction's state there.
        let partials = unsafe {
            std::slice::from_raw_parts(
                pinned.add(widths[1] * room).cast(),
                pass.program.folds.len(),
            )
        };
        self.totals.add(chunk.start, partials.into());
        Ok(())
    }
}
