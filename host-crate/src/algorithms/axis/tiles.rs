//! A map on the GPU that reads a transposed view.

use kernels::axis::THREADS;
use kernels::axis::tiles::{MOST_ROWS, Tiles};
use kernels::simt::memory::GROUP;

use crate::Result;
use crate::codegen::Library;
use crate::gpu::{Chunk, Compiled, KernelId};
use crate::profile::Phase;
use crate::program::Program;

/// The kernel for a program, if it is such a map.
pub fn kernel(program: &Program) -> Option<KernelId> {
    (program.folds.is_empty() && program.views.iter().any(|view| view.is_transposed))
        .then(|| KernelId::fused(Library::Axis, "map_in_tiles", THREADS))
}

/// # Safety
/// As for [`Launch::launch`](crate::gpu::Launch::launch), with the [`kernel`] for the chunk's program.
pub unsafe fn launch(kernel: &Compiled, chunk: &Chunk<'_>) -> Result<()> {
    let (extent, mut views) =
        (chunk.extent(), chunk.pass.program.views.iter().zip(&chunk.pass.mappings));
    let shape = views.find_map(|(view, mapping)| {
        mapping.as_transposed(view.source.dtype()).filter(|_| view.is_transposed)
    });
    // Any shape gives the same results, and PCIe is quickest in order.
    let [rows, width] = shape.filter(|_| chunk.phase == Phase::Kernel).unwrap_or([1, extent.len]);
    let width = width.min(extent.len);
    let all_rows = extent.len.div_ceil(width);
    let rows = rows.min(all_rows).next_power_of_two().min(MOST_ROWS);
    let across = width.div_ceil(THREADS / rows * GROUP);
    let arguments = Tiles { extent, width, rows_log2: rows.ilog2(), across: across as u32 };
    let blocks = all_rows.div_ceil(rows) * across;
    // SAFETY: the caller's contract, and a launch of more blocks than 32 bits count is refused.
    unsafe { kernel.launch_on(chunk, blocks, &arguments) }
}
