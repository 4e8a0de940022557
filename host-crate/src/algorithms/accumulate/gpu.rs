//! Scattered sums on the GPU.

use kernels::accumulate::fixed::WINDOW;
use kernels::accumulate::{Bins, Private, THREADS};
use kernels::fused::Extent;
use kernels::simt::memory::GROUP;
use kernels::simt::warp::WARP_SIZE;
use smallvec::smallvec;

use super::Total;
use crate::Result;
use crate::algorithms::indexing::Subject;
use crate::algorithms::{Gpu, Kernels};
use crate::codegen::Library;
use crate::driver::Shape;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::memory::Array;
use crate::parallel::floor_power_of_two;
use crate::program::Program;

/// The shared memory that a block may have without asking. Two such blocks share a multiprocessor.
const SMALL_TABLE: u32 = 48 << 10;
/// More would leave too little cache for the loads that are under way.
const LARGE_TABLE: u32 = 195 << 10;
/// What the driver keeps of a multiprocessor's shared memory for each block.
const RESERVED: u32 = 1 << 10;

/// The kernels that make one output.
#[derive(Clone, Copy)]
pub(super) struct OnGpu {
    pub bins: usize,
    pub total: Total,
}

impl OnGpu {
    fn is_float(self) -> bool {
        self.total == Total::OfFloats
    }

    /// Atomic updates of one word take turns, so few bins have several sets of sums. Floats need
    /// fewer, because only their carries leave shared memory.
    fn copies(self) -> usize {
        floor_power_of_two((1 << 16) / self.bins.max(1)).min(if self.is_float() { 8 } else { 256 })
    }

    /// The position of a bad index, the levels, and the sums.
    pub(super) fn scratch_words(self) -> usize {
        self.bins
            .saturating_mul(usize::from(self.is_float()) + self.copies() * self.total.words())
            .saturating_add(1)
    }

    pub(super) fn passes(self) -> Kernels {
        let pass = |entry| KernelId::fused(Library::Accumulate, entry, THREADS);
        match self.total {
            Total::OfIntegers => smallvec![pass("add_integers")],
            Total::OfFloats => smallvec![pass("find_levels"), pass("add_floats")],
            Total::Count => smallvec![pass("count_floats")],
        }
    }

    pub(super) fn collector(self) -> KernelId {
        KernelId::whole(
            Library::Accumulate,
            if self.is_float() { "collect_floats" } else { "collect_integers" },
            // A block has 64 Ki registers.
            Some((64 << 10) / THREADS),
        )
    }

    /// # Safety
    /// As for [`Algorithm::gpu`](super::Algorithm::gpu), and the output is this total's.
    pub(super) unsafe fn run(
        self,
        cx: &dyn Gpu,
        program: &Program,
        output: &Array<'_>,
        subject: &Subject,
    ) -> Result<()> {
        let queue = cx.queue();
        let scratch = queue.zeros(self.scratch_words())?;
        let addresses = [queue.claim(&scratch, true)?, queue.claim(output, true)?];
        for (pass, words) in self.passes().into_iter().zip([1, WINDOW as u32]) {
            let kernel = pass.compile(queue, program)?;
            // SAFETY: the caller's contract; the scratch is claimed, and each pass follows the last.
            unsafe { cx.sweep(&Launcher { sums: self, addresses, kernel, words }) }?;
        }
        subject.check_bounds(&queue.download_array(&scratch.part(0..1))?, self.bins)?;
        let arguments = self.arguments(Extent { len: 0, position: 0, aligned_len: 0 }, addresses);
        // SAFETY: likewise, and each bin has a thread.
        unsafe {
            self.collector().compile(queue, program)?.launch(
                queue,
                Shape::new(self.bins.div_ceil(THREADS), THREADS),
                &arguments,
            )
        }
    }

    fn arguments(self, extent: Extent, [scratch, output]: [u64; 2]) -> Bins {
        let (out_of_bounds, output) = (scratch as *mut u64, output as *mut u64);
        let levels = out_of_bounds.wrapping_add(1);
        let sums = levels.wrapping_add(if self.is_float() { self.bins } else { 0 }).cast();
        let (bins, copies, private) = (self.bins, self.copies(), Private::default());
        Bins { extent, bins, copies, private, sums, levels, out_of_bounds, output }
    }
}

struct Launcher {
    sums: OnGpu,
    /// Of the scratch and the output.
    addresses: [u64; 2],
    kernel: Compiled,
    /// The words of a private bin.
    words: u32,
}

impl Launcher {
    /// The blocks for a chunk, their private bins, and their bytes of shared memory.
    fn shape(&self, chunk: &Chunk<'_>) -> (usize, Private, u32) {
        let (len, device) = (chunk.range.len(), chunk.queue.info());
        let room = device.shared_bytes_per_multiprocessor.saturating_sub(RESERVED).min(LARGE_TABLE);
        let bytes = |bins, copies| Private { bins, copies }.shared_bytes(self.words);
        let (tiles, multiprocessors) = (len.div_ceil(THREADS * GROUP), device.multiprocessors);
        // A block clears and flushes no more bins than it has elements.
        let share = (len / tiles.min(multiprocessors as usize)).min(1 << 30) as u32;
        let bins = self.sums.bins.min(share.min(room / bytes(1, 1)) as usize) as u32;
        let copies = share.min(room.min(SMALL_TABLE) / bytes(1, 1)) / bins.max(1);
        let copies = floor_power_of_two(copies as usize).min(WARP_SIZE) as u32;
        let (shared_bytes, each) = match bytes(bins, copies) {
            small @ ..=SMALL_TABLE => (small, 2),
            _ => (room, 1),
        };
        let blocks = tiles
            .min((multiprocessors * each) as usize * chunk.slices())
            .max(len.div_ceil(1 << 30));
        (blocks, Private { bins, copies }, shared_bytes)
    }
}

impl Launch for Launcher {
    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let (blocks, private, shared_bytes) = self.shape(chunk);
        let arguments = Bins { private, ..self.sums.arguments(chunk.extent(), self.addresses) };
        // SAFETY: the caller's contract and that of `OnGpu::run`; the private bins exist and fit.
        unsafe { self.kernel.launch_with_shared(chunk, blocks, shared_bytes, &arguments) }
    }
}
