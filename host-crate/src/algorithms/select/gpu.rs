//! Selection, and the reduction of runs, on the GPU.

use kernels::scan::Order;
use kernels::select::{Outcome, Output, Select, runs, tile};

use super::{Runs, Selection};
use crate::algorithms::scan::{THREADS, prefetch_distance, with_tile_status};
use crate::algorithms::{Gpu, Operands};
use crate::codegen::Library;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::parallel::Carry;
use crate::{Dtype, Result};

const _: () = assert!(size_of::<Outcome>() == Carry::WORDS * size_of::<u64>());

impl Selection {
    pub(super) fn kernel(self, dtype: Dtype) -> KernelId {
        KernelId::fused(Library::Select, format!("{}_{}", self.0.name(), dtype.size()), THREADS)
    }

    /// # Safety
    /// As for [`Algorithm::gpu`](super::Algorithm::gpu).
    pub(super) unsafe fn run_on_gpu(self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let dtype = operands.outputs[0].dtype;
        let launcher = Launcher {
            kernel: self.kernel(dtype).compile(cx.queue(), &operands.pass.program)?,
            outputs: [(dtype, Order::ascending(dtype)); 2],
            tile: tile(dtype.size()),
            closes_runs: false,
        };
        // SAFETY: the kernel is made for this pass.
        unsafe { cx.sweep(&launcher) }
    }
}

impl Runs {
    pub(super) fn kernel(&self) -> KernelId {
        let entry = format!("runs_{}_{}", self.operator.name(), self.widths()[1].size());
        KernelId::fused(Library::Select, entry, THREADS)
    }

    /// # Safety
    /// As for [`Algorithm::gpu`](super::Algorithm::gpu).
    pub(super) unsafe fn run_on_gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let launcher = Launcher {
            kernel: self.kernel().compile(cx.queue(), &operands.pass.program)?,
            outputs: [(self.keys, Order::ascending(self.keys)), (self.values, self.order)],
            tile: runs::TILE,
            closes_runs: true,
        };
        // SAFETY: the kernel is made for this pass.
        unsafe { cx.sweep(&launcher) }
    }
}

struct Launcher {
    kernel: Compiled,
    outputs: [(Dtype, Order); 2],
    tile: usize,
    /// Whether the last chunk counts one element more, which closes the last run.
    closes_runs: bool,
}

impl Launch for Launcher {
    fn summary_words(&self) -> usize {
        Carry::WORDS
    }

    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let output = |number: usize| {
            let (start, room) = chunk.outputs[number.min(chunk.outputs.len() - 1)];
            let (dtype, order) = self.outputs[number];
            Output { start: start as *mut u8, room, size: dtype.size(), order }
        };
        let closing = usize::from(self.closes_runs && chunk.range.end == chunk.pass.len);
        let blocks = (chunk.range.len() + closing).div_ceil(self.tile);
        with_tile_status(chunk.queue, blocks, |chain| {
            let arguments = Select {
                extent: chunk.extent(),
                ahead: prefetch_distance(chunk),
                outputs: [0, 1].map(output),
                chain,
                previous: Outcome { count: 0, last: chunk.carry.last, total: chunk.carry.total },
                outcome: chunk.summary.cast(),
            };
            // SAFETY: the caller's contract, and the blocks cover the extent.
            unsafe { self.kernel.launch_on(chunk, blocks, &arguments) }
        })
    }
}
