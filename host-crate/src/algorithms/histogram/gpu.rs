//! Counting elements into bins on the GPU.

use kernels::histogram::{Binning, Count, FEW_BINS, THREADS, TILE};

use crate::algorithms::Gpu;
use crate::codegen::Library;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::memory::Array;
use crate::program::Program;
use crate::{Element, Result};

/// Blocks that a multiprocessor runs at once. A launch has a whole number of such waves.
const RESIDENT_BLOCKS: usize = 2;

/// A block counts fewer than twice this many elements, so its counters cannot overflow, and a cache
/// of bins follows the data. That is still plenty to repay clearing and flushing them.
const USUAL_SPAN: usize = 1 << 18;

/// The kernel that counts into `bins` bins of a binning.
pub fn kernel<B: Binning>(bins: usize) -> KernelId {
    named::<B>(if bins <= FEW_BINS as usize { "few" } else { "many" })
}

/// The kernel that counts bytes into the bins of a binning.
pub fn kernel_for_bytes<B: Binning>() -> KernelId {
    named::<B>("bytes")
}

fn named<B: Binning>(way: &str) -> KernelId {
    let entry = format!("count_{way}_{}_{}", B::NAME, B::Value::NAME);
    KernelId::fused(Library::Histogram, entry, THREADS)
}

/// Adds to `totals` how many of the program's result fall in each bin.
///
/// # Safety
/// That result has the type `B::Value`, `table` is the binning's, and `totals` is a device array
/// that may be written, with a `u64` for each bin.
pub unsafe fn count<B: Binning>(
    cx: &dyn Gpu,
    program: &Program,
    binning: B,
    table: &[B::Value],
    totals: &Array<'_>,
) -> Result<()> {
    let kernel = kernel::<B>(binning.bins() as usize).compile(cx.queue(), program)?;
    // SAFETY: the caller's contract.
    unsafe { sweep(cx, kernel, binning, table, totals, false) }
}

/// The same for a result of bytes, which stand for signed numbers if `is_signed`.
///
/// # Safety
/// As for [`count`], but for the result's type.
pub unsafe fn count_bytes<B: Binning>(
    cx: &dyn Gpu,
    program: &Program,
    binning: B,
    table: &[B::Value],
    totals: &Array<'_>,
    is_signed: bool,
) -> Result<()> {
    let kernel = kernel_for_bytes::<B>().compile(cx.queue(), program)?;
    // SAFETY: the caller's contract.
    unsafe { sweep(cx, kernel, binning, table, totals, is_signed) }
}

unsafe fn sweep<B: Binning>(
    cx: &dyn Gpu,
    kernel: Compiled,
    binning: B,
    table: &[B::Value],
    totals: &Array<'_>,
    is_signed: bool,
) -> Result<()> {
    let queue = cx.queue();
    let table = (!table.is_empty()).then(|| queue.upload(table)).transpose()?;
    let launcher = Launcher {
        kernel,
        binning,
        is_signed,
        table: table.as_ref().map_or(Ok(std::ptr::null()), |table| queue.read(table))? as u64,
        totals: queue.claim(totals, true)?,
    };
    // SAFETY: the caller's contract.
    unsafe { cx.sweep(&launcher) }
}

/// Its launches may overlap.
struct Launcher<B> {
    kernel: Compiled,
    binning: B,
    is_signed: bool,
    /// Addresses, which are claimed.
    table: u64,
    totals: u64,
}

impl<B: Binning> Launch for Launcher<B> {
    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let (len, wave) =
            (chunk.range.len(), RESIDENT_BLOCKS * chunk.queue.info().multiprocessors as usize);
        let waves = (len / (wave * USUAL_SPAN)).max(chunk.slices());
        let span = len.div_ceil(waves * wave).next_multiple_of(TILE);
        let arguments = Count {
            extent: chunk.extent(),
            span,
            totals: self.totals as *mut u64,
            table: self.table as *const B::Value,
            binning: self.binning,
            is_signed: self.is_signed,
        };
        // SAFETY: the caller's contract and that of `count`; the blocks cover the extent.
        unsafe { self.kernel.launch_on(chunk, len.div_ceil(span), &arguments) }
    }
}
