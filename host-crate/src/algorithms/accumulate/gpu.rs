//! Scattered sums on the GPU.

use kernels::accumulate::{Bins, THREADS};
use kernels::fused::Extent;
use kernels::simt::memory::GROUP;
use smallvec::smallvec;

use super::Accumulate;
use crate::Result;
use crate::algorithms::{Gpu, Kernels, Operands};
use crate::codegen::Library;
use crate::driver::Shape;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::parallel::floor_power_of_two;

impl Accumulate {
    /// Atomic updates of one word take turns, so few bins have several sets of sums.
    fn copies(&self) -> usize {
        floor_power_of_two((1 << 16) / self.bins.max(1)).min(256)
    }

    /// The position of a bad index, the levels, and the sums.
    pub(super) fn scratch_words(&self) -> usize {
        self.bins
            .saturating_mul(usize::from(self.is_float) + self.copies() * self.words())
            .saturating_add(1)
    }

    pub(super) fn passes(&self) -> Kernels {
        let pass = |entry| KernelId::fused(Library::Accumulate, entry, THREADS);
        if self.is_float {
            smallvec![pass("find_levels"), pass("add_floats")]
        } else {
            smallvec![pass("add_integers")]
        }
    }

    pub(super) fn collector(&self) -> KernelId {
        KernelId::whole(
            Library::Accumulate,
            if self.is_float { "collect_floats" } else { "collect_integers" },
            None,
        )
    }

    /// # Safety
    /// As for [`Algorithm::gpu`](super::Algorithm::gpu).
    pub(super) unsafe fn run_on_gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let (queue, program) = (cx.queue(), &operands.pass.program);
        let scratch = queue.zeros(self.scratch_words())?;
        let addresses = [queue.claim(&scratch, true)?, queue.claim(&operands.outputs[0], true)?];
        for pass in self.passes() {
            // SAFETY: the caller's contract; the scratch is claimed, and each pass follows the last.
            unsafe {
                cx.sweep(&Launcher { sums: self, addresses, kernel: pass.compile(queue, program)? })
            }?;
        }
        self.subject.check_bounds(&queue.download_array(&scratch.part(0..1))?, self.bins)?;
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

    fn arguments(&self, extent: Extent, [scratch, output]: [u64; 2]) -> Bins {
        let (out_of_bounds, output) = (scratch as *mut u64, output as *mut u64);
        let levels = out_of_bounds.wrapping_add(1);
        let sums = levels.wrapping_add(if self.is_float { self.bins } else { 0 }).cast();
        Bins { extent, bins: self.bins, copies: self.copies(), sums, levels, out_of_bounds, output }
    }
}

struct Launcher<'l> {
    sums: &'l Accumulate,
    /// Of the scratch and the output.
    addresses: [u64; 2],
    kernel: Compiled,
}

impl Launch for Launcher<'_> {
    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let arguments = self.sums.arguments(chunk.extent(), self.addresses);
        // SAFETY: the caller's contract and that of `run_on_gpu`; the blocks cover the extent.
        unsafe {
            self.kernel.launch_on(chunk, chunk.range.len().div_ceil(THREADS * GROUP), &arguments)
        }
    }
}
