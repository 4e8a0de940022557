//! Maps and reductions on the GPU.

use std::ops::Range;

use kernels::elementwise::{MAP_ROW, Node, REDUCE_BLOCK, Reduce, THREADS, nodes_for};
use kernels::ops::fold::Partial;

use super::{Fused, Launch, Operands, fuse};
use crate::Result;
use crate::codegen::Library;
use crate::expr::{Pass, Program, Step};
use crate::memory::{Device, DeviceVec, Queue};
use crate::profile::Phase;

/// The [cost](Program::cost) up to which a program mostly waits for memory.
const LIGHT: usize = 8;

/// The skeleton for a program, and the rows that each of its threads has.
///
/// More rows keep more loads in flight, which narrow inputs and reductions need to reach the
/// memory's speed. But each is another copy of the expression to compile, and a heavy expression
/// hides the wait for its loads anyway.
fn skeleton(program: &Program) -> (&'static str, usize) {
    let width: usize = program
        .steps
        .iter()
        .map(|step| if let Step::Input(_, dtype) = step { dtype.size() } else { 0 })
        .sum();
    match (program.folds.is_empty(), program.cost(), width) {
        (true, ..=LIGHT, 1..4) => ("map_4", 4),
        (true, ..) => ("map_1", 1),
        (false, ..=LIGHT, _) => ("reduce_4", 4),
        (false, ..) => ("reduce_1", 1),
    }
}

/// Whether the kernel of a program is ready.
pub fn is_compiled(device: &Device, program: &Program) -> bool {
    super::is_compiled(device, skeleton(program).0, program)
}

/// The kernel that stores a pass's outputs and computes its reductions.
pub struct Elementwise {
    fused: Fused,
    rows: usize,
    folds: usize,
}

impl Elementwise {
    pub fn compile(queue: &Queue, pass: &Pass<'_>) -> Result<Self> {
        let (entry, rows) = skeleton(&pass.program);
        let fused = fuse(queue, Library::Elementwise, entry, THREADS, pass)?;
        Ok(Self { fused, rows, folds: pass.program.folds.len() })
    }
}

impl Launch for Elementwise {
    unsafe fn launch(
        &self,
        queue: &Queue,
        operands: &Operands,
        elements: Range<usize>,
        results: *mut Partial,
    ) -> Result<()> {
        let extent = operands.extent(elements.start, elements.len());
        if self.folds == 0 {
            // SAFETY: the caller's contract, and the blocks cover the extent.
            return unsafe {
                self.fused.launch(
                    queue,
                    extent.len.div_ceil(self.rows * MAP_ROW),
                    &extent,
                    operands,
                )
            };
        }
        let blocks = extent.len.div_ceil(REDUCE_BLOCK);
        let trees = queue.workspace(
            "reduce",
            self.folds * nodes_for(u32::try_from(blocks).unwrap_or(u32::MAX)) * size_of::<Node>(),
        )?;
        // Over the link, fetching ahead could fetch twice.
        let prefetches = operands.phase == Phase::Kernel;
        let arguments = Reduce { extent, trees: trees.address as *mut Node, results, prefetches };
        // SAFETY: likewise; only this kernel uses the workspace, and it leaves the counters at zero.
        unsafe { self.fused.launch(queue, blocks, &arguments, operands) }
    }
}

/// Queues a pass whose arrays are all on the device. Its reductions' states stay there too.
pub fn run_resident(queue: &Queue, pass: &Pass<'_>) -> Result<Option<DeviceVec<u64>>> {
    let kernel = Elementwise::compile(queue, pass)?;
    let operands = Operands::claim(queue, pass)?;
    // SAFETY: the kernel writes every reduction's state.
    let mut results = (kernel.folds > 0)
        .then(|| unsafe { queue.allocate::<u64>(3 * kernel.folds) })
        .transpose()?;
    let address =
        results.as_mut().map_or(Ok(std::ptr::null_mut()), |results| queue.write(results))?;
    // SAFETY: everything is claimed for this stream, and blocks outlast their work.
    unsafe { kernel.launch(queue, &operands, 0..pass.len, address.cast()) }?;
    Ok(results)
}
