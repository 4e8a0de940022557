//! Either pass of a scan whose rows are narrow. Only on the GPU does it differ from that of any [`Columns`].

use kernels::axis::THREADS;
use kernels::axis::narrow::{FEWEST_ROWS, Narrow, SLOTS};
use kernels::simt::memory::GROUP;
use kernels::simt::warp::WARP_SIZE;
use smallvec::smallvec;

use super::Columns;
use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::codegen::Library;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::program::Program;
use crate::{DeviceInfo, Result};

/// The most rows of a step. More read longer runs of memory, but leave fewer threads to walk down them. On an H100,
/// 2^17 rows of 1,000 `f32`s take 509, 427, 412 and 435 µs with 32, 64, 128 and 256.
const MOST_ROWS: usize = 128;

/// Its one value is the items. Every row is whole.
#[derive(Clone, Copy)]
pub struct NarrowScan(pub Columns);

impl NarrowScan {
    /// Wider rows fill the cache lines that a warp reads.
    pub const WIDEST: usize = WARP_SIZE - 1;

    fn kernel(&self) -> KernelId {
        KernelId::fused(Library::Axis, format!("narrow_{}", self.0.combiner.name()), THREADS)
    }
}

impl Algorithm for NarrowScan {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn access(&self) -> Access {
        Access::Axis
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        assert!(self.0.pieces.width <= Self::WIDEST && inputs.values.len() == 1);
        self.0.outputs(inputs)
    }

    fn cost(&self, inputs: &Inputs) -> Cost {
        Cost { gpu: 4.0 * self.0.combiner.cost() as f64, ..self.0.cost(inputs) }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![self.kernel()]
    }

    fn keeps_groups_aligned(&self) -> bool {
        (self.0.pieces.slab | self.0.pieces.piece).is_multiple_of(GROUP)
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.0.cpu(cx, operands) }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let queue = cx.queue();
        let kernel = self.kernel().compile(queue, &operands.pass.program)?;
        let earlier = operands.table.as_ref().map_or(Ok(0), |totals| queue.claim(totals, false))?;
        // SAFETY: the kernel is made for this pass, and the table is claimed.
        unsafe { cx.sweep(&Launcher { columns: self.0, kernel, earlier }) }
    }
}

struct Launcher {
    columns: Columns,
    kernel: Compiled,
    /// The address of the table.
    earlier: u64,
}

impl Launch for Launcher {
    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let (Columns { pieces, is_running, .. }, (output, _)) = (self.columns, chunk.outputs[0]);
        let (extent, width) =
            (chunk.extent_of_rows(pieces.slab | pieces.piece), pieces.width.next_power_of_two());
        let rows = (pieces.piece / pieces.width).next_power_of_two().clamp(FEWEST_ROWS, MOST_ROWS);
        let (totals, output) = if is_running { (self.earlier, output) } else { (output, 0) };
        let arguments = Narrow {
            extent,
            pieces,
            rows_log2: rows.ilog2(),
            width_log2: width.ilog2(),
            totals: totals as *mut u8,
            output: output as *mut u8,
        };
        let blocks = self.columns.count(extent.len).div_ceil(SLOTS / (rows * width));
        // SAFETY: the caller's contract; the chunk is the whole pass, and `outputs` has checked the lengths.
        unsafe { self.kernel.launch_on(chunk, blocks, &arguments) }
    }
}
