//! A sweep in which each chunk needs the carry of the one before, streamed through the GPU.
//!
//! Only the kernels have to run in order, so they work on device memory and take microseconds.
//! A chunk is *loaded* (staged, and its upload queued), *computed* (its kernel run, the carry handed
//! on, its download queued) and *drained*. The slots belong to all workers, and each worker takes
//! whichever step is due. So none waits for its turn while there is a copy to be made, and uploads
//! overlap downloads.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::sweep::{GRAIN, LONGEST_CARRIED, Place, Places, Sweep, shared_carried_chunk};
use crate::memory::staging::{Allowance, DEPTH, Division, Slot};
use crate::memory::{Array, host};
use crate::parallel::{self, Carry, floor_power_of_two};
use crate::profile::Phase;
use crate::{Dtype, Error, Result};

/// Elements after each staged array: a chunk may close one run more than it has elements, and the
/// next array has to be aligned.
const PADDING: usize = 64;

/// While there is other work, this many chunks are loaded before the first is computed. Its upload
/// has then arrived.
const LEAD: usize = 3;

/// The CPU's workers hand on the carry without waking anybody, so a worker looks again after this.
const POLL: Duration = Duration::from_micros(100);

/// Pinned memory, which holds a chunk's inputs and later its outputs, and then its summary; and
/// device memory for both.
struct Station {
    slot: Slot,
    _memory: Array<'static>,
    address: u64,
}

#[derive(Default)]
struct Board {
    free: Vec<Station>,
    /// Stations that the workers' allowances cover, and how many of those have been made.
    allowed: usize,
    made: usize,
    /// Whether the device has no memory for another.
    is_full: bool,
    loaded: Vec<(Station, Range<usize>)>,
    /// With how many elements are selected before and after the chunk.
    computed: VecDeque<(Station, Range<usize>, [usize; 2])>,
    /// Stations that a worker has in hand.
    busy: usize,
}

struct Carried<'s> {
    sweep: &'s Sweep<'s>,
    places: &'s Places,
    /// The most elements in a chunk, and the room that each staged array has.
    chunk: usize,
    stride: usize,
    most_stations: usize,
    board: Mutex<Board>,
    changed: Condvar,
}

/// Streams chunks from the front, on `workers` threads, until none is left.
///
/// # Safety
/// As for [`Sweep::run`].
pub(super) unsafe fn run(sweep: &Sweep<'_>, places: &Places, workers: usize) -> Result<()> {
    let (len, [read, written]) = (sweep.pass.len, places.staged);
    let slot_bytes = Division::for_bytes(len.saturating_mul(read + written), workers).slot_bytes;
    let mut chunk = slot_bytes.checked_div(read.max(written)).unwrap_or(LONGEST_CARRIED);
    if sweep.shared {
        chunk = chunk.min(shared_carried_chunk(len));
    }
    let budget = sweep.budget.unwrap_or(usize::MAX);
    let fitting = budget.checked_div(workers * DEPTH * (read + written)).unwrap_or(chunk);
    let chunk = floor_power_of_two(chunk.min(fitting.saturating_sub(PADDING))).max(GRAIN);
    let stride = chunk.min(len).next_multiple_of(PADDING) + PADDING;

    let needed = stride * (read + written);
    let most_stations = budget.checked_div(needed).unwrap_or(usize::MAX);
    if most_stations == 0 {
        return Err(Error::OutOfDeviceMemory { needed, available: budget });
    }
    let (board, changed) = Default::default();
    let carried = Carried { sweep, places, chunk, stride, most_stations, board, changed };
    parallel::workers(workers, |_| {
        let worked = sweep.progress.chain.guard(|| carried.work());
        carried.changed.notify_all();
        worked.inspect_err(|_| sweep.chunks.abandon())
    })
}

impl Carried<'_> {
    fn summary_offset(&self) -> usize {
        self.stride * self.places.staged[0].max(self.places.staged[1])
    }

    fn slot_bytes(&self) -> usize {
        self.summary_offset() + Carry::WORDS * size_of::<u64>()
    }

    /// Where in a station's device memory an array is.
    fn address(&self, station: &Station, is_output: bool, before: usize) -> u64 {
        let before = before + if is_output { self.places.staged[0] } else { 0 };
        station.address + (self.stride * before) as u64
    }

    /// One worker. It stays until every chunk is drained, as its allowance covers stations that
    /// others may be using.
    fn work(&self) -> Result<()> {
        let (chain, chunks) = (&self.sweep.progress.chain, self.sweep.chunks);
        if chunks.remaining() == 0 {
            return Ok(());
        }
        let _allowance = Allowance::wait_for(self.sweep.queue, DEPTH, self.slot_bytes());
        let mut board = self.board.lock();
        board.allowed = self.most_stations.min(board.allowed + DEPTH);
        while !chain.is_broken() {
            let stepped = (board.loaded.len() >= LEAD && self.compute_next(&mut board)?)
                || self.load_next(&mut board)?
                || self.drain_next(&mut board)?
                || self.compute_next(&mut board)?;
            if stepped {
                self.changed.notify_one();
            } else if board.busy == 0 && board.loaded.is_empty() && chunks.remaining() == 0 {
                board.free.clear();
                break;
            } else {
                self.changed.wait_for(&mut board, POLL);
            }
        }
        Ok(())
    }

    /// Does a step with a station in hand, and the board unlocked.
    fn unlocked<R>(board: &mut MutexGuard<'_, Board>, step: impl FnOnce() -> R) -> R {
        board.busy += 1;
        let result = MutexGuard::unlocked(board, step);
        board.busy -= 1;
        result
    }

    fn load_next(&self, board: &mut MutexGuard<'_, Board>) -> Result<bool> {
        if self.sweep.chunks.remaining() == 0 {
            return Ok(false);
        }
        let Some(mut station) = board.free.pop() else { return self.add_station(board) };
        let Some(range) = self.sweep.chunks.take_first(self.chunk) else { return Ok(false) };
        station.slot.in_flight = Some(range.clone());
        Self::unlocked(board, || self.load(&station, &range))?;
        board.loaded.push((station, range));
        Ok(true)
    }

    fn add_station(&self, board: &mut MutexGuard<'_, Board>) -> Result<bool> {
        if board.is_full || board.made >= board.allowed {
            return Ok(false);
        }
        board.made += 1;
        match Self::unlocked(board, || self.new_station()) {
            Ok(station) => board.free.push(station),
            Err(Error::OutOfDeviceMemory { .. }) if board.made > 1 => {
                (board.made, board.is_full) = (board.made - 1, true);
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    fn compute_next(&self, board: &mut MutexGuard<'_, Board>) -> Result<bool> {
        let chain = &self.sweep.progress.chain;
        let due = |(place, (_, range)): (usize, &(_, Range<usize>))| {
            Some((place, chain.carry_at(range.start)?))
        };
        let Some((place, before)) = board.loaded.iter().enumerate().find_map(due) else {
            return Ok(false);
        };
        let (station, range) = board.loaded.swap_remove(place);
        let counts = Self::unlocked(board, || self.compute(&station, &range, before))?;
        board.computed.push_back((station, range, counts));
        Ok(true)
    }

    fn drain_next(&self, board: &mut MutexGuard<'_, Board>) -> Result<bool> {
        let Some((mut station, range, counts)) = board.computed.pop_front() else {
            return Ok(false);
        };
        Self::unlocked(board, || self.drain(&station, &range, counts))?;
        station.slot.in_flight = None;
        board.free.push(station);
        Ok(true)
    }

    fn new_station(&self) -> Result<Station> {
        let slot = Slot::new(self.sweep.queue, self.slot_bytes())?;
        let bytes = self.stride * (self.places.staged[0] + self.places.staged[1]);
        // SAFETY: each part is written before it is read.
        let memory = unsafe { slot.queue.allocate_array(bytes, Dtype::U8) }?;
        Ok(Station { address: slot.queue.claim(&memory, true)?, _memory: memory, slot })
    }

    fn load(&self, station: &Station, range: &Range<usize>) -> Result<()> {
        let (&Self { sweep, places, stride, .. }, slot) = (self, &station.slot);
        // SAFETY: the station has room for a chunk, is this worker's, and is waited for before it
        // is used again.
        unsafe {
            sweep.fill(slot, places, range, |before| stride * before);
            for (input, &place) in sweep.pass.inputs.iter().zip(&places.inputs) {
                if let Place::Staged(before) = place {
                    let (host, bytes) = (
                        slot.pinned.host_address().add(stride * before),
                        range.len() * input.dtype.size(),
                    );
                    // As in the ring, PCIe should not find the chunk in this core's own caches.
                    host::demote(host, bytes);
                    slot.queue.copy_over_pcie(
                        Phase::Upload,
                        host,
                        self.address(station, false, before),
                        bytes,
                    )?;
                }
            }
        }
        Ok(())
    }

    fn compute(
        &self,
        station: &Station,
        range: &Range<usize>,
        before: Carry,
    ) -> Result<[usize; 2]> {
        let (&Self { sweep, places, stride, .. }, slot) = (self, &station.slot);
        let staged = |is_output, before| self.address(station, is_output, before);
        let mut chunk = sweep.chunk(&slot.queue, places, range.clone(), before, staged);
        chunk.summary = (slot.pinned.device_address() + self.summary_offset() as u64) as *mut u64;
        // SAFETY: the station is this worker's, and has room for the summary and for all that the
        // chunk gives. The counts give each chunk its own part of the outputs.
        unsafe {
            let summary =
                slot.pinned.host_address().add(self.summary_offset()).cast::<[u64; Carry::WORDS]>();
            summary.write([0; _]);
            sweep.kernel.launch(&chunk)?;
            slot.queue.wait()?;
            let after = before.after(summary.read());
            sweep.progress.chain.hand_on(range, after);

            let counts = [before.count, after.count];
            for (output, before, part) in sweep.staged_parts(places, range, counts) {
                let (host, bytes) = (
                    slot.pinned.host_address().add(stride * before),
                    part.len() * output.dtype.size(),
                );
                slot.queue.copy_over_pcie(Phase::Download, host, staged(true, before), bytes)?;
            }
            Ok(counts)
        }
    }

    fn drain(
        &self,
        Station { slot, .. }: &Station,
        range: &Range<usize>,
        counts: [usize; 2],
    ) -> Result<()> {
        slot.queue.wait()?;
        let parts = self.sweep.staged_parts(self.places, range, counts);
        // SAFETY: the downloads have arrived, and these parts are the chunk's own.
        unsafe { self.sweep.empty(slot, parts, |before| self.stride * before) };
        Ok(())
    }
}
