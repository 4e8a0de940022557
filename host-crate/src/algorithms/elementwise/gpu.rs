//! Maps and reductions on the GPU.

use kernels::elementwise::{MAP_ROW, Node, REDUCE_BLOCK, Reduce, THREADS, nodes_for};
use kernels::ops::fold::Partial;

use crate::Result;
use crate::algorithms::axis::tiles;
use crate::codegen::Library;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::memory::Queue;
use crate::profile::Phase;
use crate::program::Program;

/// The [cost](Program::cost) up to which a program mostly waits for memory.
const LIGHT: usize = 8;

/// The template for a program, and the rows that each of its threads has.
///
/// More rows keep more loads in flight, which narrow inputs and reductions need to reach the
/// memory's speed. But each is another copy of the expression to compile, and a heavy expression
/// hides the wait for its loads anyway.
fn template(program: &Program) -> (&'static str, usize) {
    match (program.folds.is_empty(), program.cost(), program.input_width()) {
        (true, ..=LIGHT, 1..4) => ("map_4", 4),
        (true, ..) => ("map_1", 1),
        (false, ..=LIGHT, _) => ("reduce_4", 4),
        (false, ..) => ("reduce_1", 1),
    }
}

/// The kernel that stores a program's results and computes its folds.
pub fn kernel(program: &Program) -> KernelId {
    tiles::kernel(program)
        .unwrap_or_else(|| KernelId::fused(Library::Elementwise, template(program).0, THREADS))
}

pub struct Launcher {
    kernel: Compiled,
    rows: usize,
    folds: usize,
}

impl Launcher {
    pub fn compile(queue: &Queue, program: &Program) -> Result<Self> {
        let kernel = kernel(program).compile(queue, program)?;
        Ok(Self { kernel, rows: template(program).1, folds: program.folds.len() })
    }
}

impl Launch for Launcher {
    fn summary_words(&self) -> usize {
        self.folds * size_of::<Partial>() / size_of::<u64>()
    }

    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        if tiles::kernel(&chunk.pass.program).is_some() {
            // SAFETY: the caller's contract.
            return unsafe { tiles::launch(&self.kernel, chunk) };
        }
        let extent = chunk.extent();
        if self.folds == 0 {
            let blocks = extent.len.div_ceil(self.rows * MAP_ROW);
            // SAFETY: the caller's contract, and the blocks cover the extent.
            return unsafe { self.kernel.launch_on(chunk, blocks, &extent) };
        }
        let blocks = extent.len.div_ceil(REDUCE_BLOCK);
        let nodes = self.folds * nodes_for(u32::try_from(blocks).unwrap_or(u32::MAX));
        let trees = chunk.queue.workspace("reduce", nodes * size_of::<Node>())?;
        let arguments = Reduce {
            extent,
            trees: trees.address as *mut Node,
            results: chunk.summary.cast(),
            // Over PCIe, fetching ahead could fetch twice.
            prefetches: chunk.phase == Phase::Kernel,
        };
        // SAFETY: likewise; only this kernel uses the workspace, and it leaves the counters at zero.
        unsafe { self.kernel.launch_on(chunk, blocks, &arguments) }
    }
}
