//! Gather, scatter and sorted search on the GPU.

use kernels::indexing::{Lookup, THREADS, TILE};

use super::{Indexer, Indexing, Side};
use crate::algorithms::{Gpu, Kernels, Operands};
use crate::codegen::Library;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::{Dtype, Result};

/// One for each sweep. In a scatter's first, the last position that names an element claims it.
pub fn kernels(indexing: Indexing, table: Dtype) -> Kernels {
    let entry = match indexing {
        Indexing::Gather => format!("gather_{}", table.size()),
        Indexing::Scatter => format!("scatter_{}", table.size()),
        Indexing::Raise => "raise".into(),
        Indexing::Search(Side::Left) => format!("search_left_{table}"),
        Indexing::Search(Side::Right) => format!("search_right_{table}"),
    };
    let entries =
        (indexing == Indexing::Scatter).then(|| "claim".into()).into_iter().chain([entry]);
    entries.map(|entry| KernelId::fused(Library::Indexing, entry, THREADS)).collect()
}

/// # Safety
/// As for [`Algorithm::gpu`](super::Algorithm::gpu).
pub unsafe fn run(
    &Indexer { indexing, ref subject }: &Indexer,
    cx: &dyn Gpu,
    operands: &Operands<'_>,
) -> Result<()> {
    let (queue, scatters) = (cx.queue(), indexing == Indexing::Scatter);
    let writes = scatters || indexing == Indexing::Raise;
    let table = if writes { &operands.outputs[0] } else { operands.table() };
    // The summary, and then any claims.
    let scratch = queue.zeros(1 + if scatters { table.len } else { 0 })?;
    for (sweep, kernel) in kernels(indexing, table.dtype).iter().enumerate() {
        if sweep > 0 {
            subject.check_bounds(&queue.download_array(&scratch.part(0..1))?, table.len)?;
        }
        let launcher = Launcher {
            kernel: kernel.compile(queue, &operands.pass.program)?,
            table: (queue.claim(table, writes)?, table.len),
            scratch: queue.claim(&scratch, true)?,
        };
        // SAFETY: the caller's contract; all claims are made before the scatter.
        unsafe { cx.sweep(&launcher) }?;
    }
    match indexing {
        Indexing::Gather => cx.report_queued(scratch),
        Indexing::Raise => subject.check_bounds(&queue.download_array(&scratch)?, table.len)?,
        _ => {}
    }
    Ok(())
}

struct Launcher {
    kernel: Compiled,
    /// Its address, which is claimed, and its length.
    table: (u64, usize),
    scratch: u64,
}

impl Launch for Launcher {
    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let claims = self.scratch + size_of::<u64>() as u64;
        let arguments = Lookup {
            extent: chunk.extent(),
            array: self.table.0 as *mut u8,
            array_len: self.table.1,
            output: chunk.outputs.first().map_or(claims, |&(address, _)| address) as *mut u8,
            out_of_bounds: self.scratch as *mut u64,
        };
        // SAFETY: the caller's contract and that of `run`; the blocks cover the extent.
        unsafe { self.kernel.launch_on(chunk, chunk.range.len().div_ceil(TILE), &arguments) }
    }
}
