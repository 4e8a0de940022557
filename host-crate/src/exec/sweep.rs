//! One kernel over all the chunks of a pass, wherever its arrays lie.

use std::ops::Range;

use kernels::scan::tile;
use smallvec::SmallVec;

use super::progress::Progress;
use super::{Executor, Task, carried, streamed};
use crate::algorithms::Access;
use crate::gpu::{Chunk, Launch};
use crate::memory::staging::{Division, Slot};
use crate::memory::{Array, Extent, Queue, Residence, host};
use crate::parallel::{self, Carry, Chunks, floor_power_of_two};
use crate::profile::Phase;
use crate::program::Pass;
use crate::{Dtype, Result, record};

/// A chunk that hands on a carry holds a multiple of this, which is whole tiles of every kernel,
/// and at most that, as the kernels count in 32 bits.
pub(super) const GRAIN: usize = tile(1);
pub(super) const LONGEST_CARRIED: usize = 1 << 31;

/// The chunk of both devices when they share a carry chain. They take turns, so with a shorter one
/// the CPU's threads would mostly wait.
pub(super) fn shared_carried_chunk(len: usize) -> usize {
    floor_power_of_two(len / 16).clamp(GRAIN, 1 << 18)
}

/// The threads that stage a task's chunks. If it is `shared`, at least half are left to compute.
pub(super) fn feeders(executor: &Executor, task: &Task<'_, '_>, shared: bool) -> usize {
    let width = |array: &Array<'_>| match array.residence(executor.ordinal()) {
        Residence::Pageable => array.dtype.size(),
        _ => 0,
    };
    let outputs =
        task.operands.outputs.iter().enumerate().filter(|(number, _)| task.is_swept(*number));
    let width: usize =
        task.operands.pass.inputs.iter().chain(outputs.map(|(_, array)| array)).map(width).sum();
    let threads = if shared { parallel::threads().div_ceil(2) } else { parallel::threads() };
    Division::for_bytes(task.len().saturating_mul(width), threads).workers
}

/// Where the kernel finds an array.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// Pinned or on the device, from this address.
    Direct(u64),
    /// In a staging buffer, after arrays that have this many bytes for each element.
    Staged(usize),
}

pub(super) struct Sweep<'s> {
    pub queue: &'s Queue,
    pub pass: &'s Pass<'s>,
    pub outputs: &'s [(&'s Array<'s>, Extent)],
    pub kernel: &'s dyn Launch,
    pub progress: &'s Progress,
    pub chunks: &'s Chunks,
    /// Device memory through which host data may pass at one time.
    pub budget: Option<usize>,
    /// Whether the CPU takes chunks too.
    pub shared: bool,
}

/// Where a sweep's arrays are, or go.
#[derive(Default)]
pub(super) struct Places {
    pub inputs: SmallVec<[Place; 4]>,
    pub outputs: SmallVec<[Place; 2]>,
    /// The address of each viewed array, which is on the device.
    pub viewed: Vec<u64>,
    /// Bytes for each element in the staged inputs, and in the staged outputs.
    pub staged: [usize; 2],
    /// The same in the arrays that the kernel reaches over PCIe, where they lie.
    pub pinned: usize,
}

impl Sweep<'_> {
    /// Runs the kernel on every chunk that the CPU does not take. On device arrays alone that is
    /// only queued. Any other sweep, even one without arrays, has finished when this returns, so
    /// that the planner can learn its time.
    ///
    /// # Safety
    /// The kernel was made for this pass and these outputs, which may be written. Nobody has
    /// another queue of its chunks.
    pub unsafe fn run(&self, access: Access, feeders: impl FnOnce() -> usize) -> Result<()> {
        let places = self.places()?;
        let has_arrays =
            !(places.inputs.is_empty() && places.outputs.is_empty() && places.viewed.is_empty());
        // Viewed arrays are uploaded whole, though the CPU takes chunks too or has taken some.
        let is_alone = !self.shared && self.chunks.remaining() == self.pass.len;
        let is_resident = has_arrays && is_alone && places.staged == [0, 0] && places.pinned == 0;
        // SAFETY: the caller's contract.
        unsafe {
            if is_resident && (access != Access::Carried || self.pass.len <= LONGEST_CARRIED) {
                return self.queue_whole(&places);
            }
            // The slots' streams know nothing of the claims, or of what was queued to prepare.
            self.queue.wait()?;
            match access {
                Access::Carried => carried::run(self, &places, feeders()),
                _ => streamed::run(self, &places, feeders()),
            }
        }
    }

    fn places(&self) -> Result<Places> {
        let viewed = self.pass.viewed.iter().map(|array| self.queue.claim(array, false));
        let mut places = Places { viewed: viewed.collect::<Result<_>>()?, ..Places::default() };
        let outputs = self.outputs.iter().map(|&(array, _)| (array, true));
        for (array, writes) in self.pass.inputs.iter().map(|input| (input, false)).chain(outputs) {
            let (size, staged) = (array.dtype.size(), &mut places.staged[usize::from(writes)]);
            let place = match array.residence(self.queue.info().ordinal) {
                Residence::Device => Place::Direct(self.queue.claim(array, writes)?),
                Residence::Pinned(address) => {
                    places.pinned += size;
                    Place::Direct(address)
                }
                Residence::Pageable => Place::Staged(std::mem::replace(staged, *staged + size)),
            };
            if !array.is_on_device() {
                self.queue
                    .note_transfer(if writes { Phase::Download } else { Phase::Upload }, array);
            }
            if writes { places.outputs.push(place) } else { places.inputs.push(place) }
        }
        Ok(places)
    }

    unsafe fn queue_whole(&self, places: &Places) -> Result<()> {
        let mut chunk = self.chunk(
            self.queue,
            places,
            0..self.pass.len,
            Carry::default(),
            |_, _| unreachable!(),
        );
        let words = self.kernel.summary_words();
        // SAFETY: the kernel writes as much of the summary as is read. Everything is claimed for
        // this stream, and blocks outlast their work.
        unsafe {
            if words > 0 {
                let summary = self.queue.allocate_array(words, Dtype::U64)?;
                chunk.summary = self.queue.claim(&summary, true)? as *mut u64;
                self.progress.report_queued(self.queue, summary);
            }
            self.kernel.launch(&chunk)
        }
    }

    /// The chunk `range`, after `carry`. `staged` gives the address of a staged array, from whether
    /// it is an output and the bytes for each element before it.
    pub fn chunk<'c>(
        &'c self,
        queue: &'c Queue,
        places: &Places,
        range: Range<usize>,
        carry: Carry,
        staged: impl Fn(bool, usize) -> u64,
    ) -> Chunk<'c> {
        let inputs =
            self.pass.inputs.iter().zip(&places.inputs).map(|(input, &place)| match place {
                Place::Direct(first) => first + (range.start * input.dtype.size()) as u64,
                Place::Staged(before) => staged(false, before),
            });
        let mut chunk = Chunk::new(queue, self.pass, range.clone(), inputs, &places.viewed);
        for (&(output, extent), &place) in self.outputs.iter().zip(&places.outputs) {
            let (size, start) = (output.dtype.size(), extent.after(range.start, carry.count));
            let address = match place {
                Place::Direct(first) => first + (start * size) as u64,
                Place::Staged(before) => staged(true, before),
            };
            let room = output.len.saturating_sub(start);
            chunk.push_output(address, room, (extent == Extent::PerElement).then_some(size));
        }
        chunk.carry = carry;
        if places.pinned > 0 {
            chunk.phase = Phase::LinkAndKernel;
        }
        chunk
    }

    /// Copies `range` of each staged input into a slot, where `offset` says.
    ///
    /// # Safety
    /// The slot has room there, and nothing else uses it.
    pub unsafe fn fill(
        &self,
        slot: &Slot,
        places: &Places,
        range: &Range<usize>,
        offset: impl Fn(usize) -> usize,
    ) {
        let (recorder, bytes) = (slot.queue.recorder(), range.len() * places.staged[0]);
        record::timed(recorder.filter(|_| bytes > 0), Phase::Stage, "fill slot", bytes, || {
            for (input, &place) in self.pass.inputs.iter().zip(&places.inputs) {
                if let Place::Staged(before) = place {
                    // SAFETY: the caller's contract.
                    unsafe {
                        input.read_range(
                            range.clone(),
                            slot.pinned.host_address().add(offset(before)),
                        )
                    };
                }
            }
        });
    }

    /// Each staged output with the bytes for each element before it, and the part of it that a
    /// chunk fills if so many elements are selected before and after that.
    pub fn staged_parts<'p>(
        &'p self,
        places: &'p Places,
        range: &Range<usize>,
        [before, after]: [usize; 2],
    ) -> impl Iterator<Item = (&'p Array<'p>, usize, Range<usize>)> + Clone + use<'p> {
        let ends = [(range.start, before), (range.end, after)];
        self.outputs.iter().zip(&places.outputs).filter_map(move |(&(output, extent), &place)| {
            let Place::Staged(width) = place else { return None };
            let [start, end] = ends.map(|(len, count)| extent.after(len, count).min(output.len));
            (start < end).then_some((output, width, start..end))
        })
    }

    /// Copies `parts` of the outputs out of a slot, from where `offset` says.
    ///
    /// # Safety
    /// The slot holds them, and nobody else has those parts.
    pub unsafe fn empty<'p>(
        &self,
        slot: &Slot,
        parts: impl Iterator<Item = (&'p Array<'p>, usize, Range<usize>)> + Clone,
        offset: impl Fn(usize) -> usize,
    ) {
        let bytes = parts.clone().map(|(output, _, part)| part.len() * output.dtype.size()).sum();
        record::timed(
            slot.queue.recorder().filter(|_| bytes > 0),
            Phase::Stage,
            "empty slot",
            bytes,
            || {
                for (output, before, part) in parts {
                    self.progress.begin_writing();
                    let streaming = output.bytes() >= host::STREAMING_BYTES;
                    // SAFETY: the caller's contract.
                    unsafe {
                        output.write_range(
                            part,
                            slot.pinned.host_address().add(offset(before)),
                            streaming,
                        )
                    };
                }
                host::end_streaming();
            },
        );
    }
}
