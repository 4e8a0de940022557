//! A map on the GPU that reads a transposed view.

use kernels::axis::THREADS;
use kernels::axis::tiles::Tiles;
use kernels::simt::memory::GROUP;

use crate::Result;
use crate::codegen::Library;
use crate::gpu::{Chunk, Compiled, KernelId};
use crate::program::Program;

/// The most rows in a tile, which is then square.
const MOST_ROWS: usize = 32;

/// Neighbouring threads with neighbouring groups, which leaves a warp eight rows.
const ABREAST: u32 = 4;

/// The most tiles in a stack.
const MOST_STACKED: usize = 2;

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
    // Any shape gives the same results.
    let [rows, width] = shape.unwrap_or([1, extent.len]);
    let (rows, width) = (rows.min(extent.len.div_ceil(width)), width.min(extent.len));
    let tile_rows = rows.next_power_of_two().min(MOST_ROWS);
    let stack = (rows / tile_rows).next_power_of_two().min(MOST_STACKED);
    let across = width.div_ceil(THREADS / tile_rows * GROUP);
    let arguments = Tiles {
        extent,
        width,
        rows_log2: tile_rows.ilog2(),
        abreast_log2: ABREAST.ilog2(),
        stack_log2: stack.ilog2(),
        across: across as u32,
    };
    let blocks = extent.len.div_ceil(width).div_ceil(stack * tile_rows) * stack * across;
    // SAFETY: the caller's contract, and a launch of more blocks than 32 bits count is refused.
    unsafe { kernel.launch_on(chunk, blocks, &arguments) }
}
