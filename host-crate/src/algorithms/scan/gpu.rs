//! Scans on the GPU, and what every kernel with a decoupled look-back needs.

use kernels::block::look_back::Chain;
use kernels::scan::{Scan, WARPS, tile};
use kernels::simt::warp::WARP_SIZE;

use super::Scanner;
use crate::Result;
use crate::codegen::Library;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::memory::Queue;
use crate::parallel::Carry;
use crate::profile::Phase;

pub const THREADS: usize = WARPS * WARP_SIZE;

impl Scanner {
    pub(super) fn kernel(&self) -> KernelId {
        let entry = format!("{}_{}", self.operator.name(), self.dtype.size());
        KernelId::fused(Library::Scan, entry, THREADS)
    }
}

pub(super) struct Launcher<'l> {
    pub scanner: &'l Scanner,
    pub kernel: Compiled,
}

impl Launch for Launcher<'_> {
    fn summary_words(&self) -> usize {
        Carry::WORDS
    }

    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let Scanner { dtype, order, exclusive, .. } = *self.scanner;
        let blocks = chunk.range.len().div_ceil(tile(dtype.size()));
        with_tile_status(chunk.queue, blocks, |chain| {
            let arguments = Scan {
                extent: chunk.extent(),
                ahead: prefetch_distance(chunk),
                output: chunk.outputs[0].0 as *mut u8,
                chain,
                order,
                seed: self.scanner.seed(chunk.range.start, chunk.carry),
                carry: chunk.summary.wrapping_add(Carry::TOTAL_WORD),
                exclusive,
            };
            // SAFETY: the caller's contract, and the blocks cover the extent.
            unsafe { self.kernel.launch_on(chunk, blocks, &arguments) }
        })
    }
}

/// How many elements ahead a kernel should prefetch; all of them, if it should not.
///
/// On an H100, with 50 MB of cache, 2 to 5 MB ahead is best, and 10 MB is worse than none.
pub fn prefetch_distance(chunk: &Chunk<'_>) -> usize {
    let (cache, len) = (chunk.queue.info().l2_bytes as usize, chunk.range.len());
    let width = chunk.pass.program.input_width();
    if chunk.phase == Phase::LinkAndKernel || len * width <= cache / 2 {
        return len;
    }
    (cache / 16 / width).next_multiple_of(tile(1))
}

/// Has `launch` queue a kernel of `blocks` blocks, none of whose tiles has a status yet.
pub fn with_tile_status(
    queue: &Queue,
    blocks: usize,
    launch: impl FnOnce(Chain) -> Result<()>,
) -> Result<()> {
    let mut bytes = blocks * Chain::BYTES_PER_BLOCK;
    loop {
        let workspace = queue.workspace("tile status", bytes)?;
        let epoch = workspace.next_launch();
        if epoch <= Chain::LAST_EPOCH.into() {
            return launch(Chain { words: workspace.address as *mut u64, epoch: epoch as u32 });
        }
        // Its epochs are used up, and a larger one starts afresh.
        bytes *= 2;
    }
}
