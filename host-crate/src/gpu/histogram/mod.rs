//! Counting elements into bins on the GPU.

use std::ops::Range;

use kernels::histogram::{Binning, Count, FEW_BINS, THREADS, TILE};
use kernels::ops::fold::Partial;

use super::{Fused, Launch, Operands, fuse};
use crate::codegen::Library;
use crate::expr::{Pass, Program};
use crate::memory::{Device, DeviceVec, Queue};
use crate::{Element, Result};

/// Blocks that a multiprocessor runs at once. A launch has a whole number of such waves.
const RESIDENT_BLOCKS: usize = 2;

/// A block counts fewer than twice this many elements, so its counters cannot overflow, and a cache
/// of bins follows the data. That is still plenty to repay clearing and flushing them.
const USUAL_SPAN: usize = 1 << 18;

fn entry<B: Binning>(binning: &B) -> String {
    let tally = if binning.bins() <= FEW_BINS { "few" } else { "many" };
    format!("count_{tally}_{}_{}", B::NAME, B::Value::NAME)
}

/// Whether the kernel of a binning and a program is ready.
pub fn is_compiled(device: &Device, binning: &impl Binning, program: &Program) -> bool {
    super::is_compiled(device, &entry(binning), program)
}

/// The totals of one pass, and the kernel that adds to them. Its launches may overlap.
pub struct Counter<B: Binning> {
    fused: Fused,
    binning: B,
    totals: DeviceVec<u64>,
    _table: Option<DeviceVec<B::Value>>,
    /// Of the totals and the table, which are claimed.
    addresses: (usize, usize),
}

impl<B: Binning> Counter<B> {
    /// Compiles the kernel, and queues the clearing of the totals.
    ///
    /// # Safety
    /// The pass's result has the type `B::Value`, and `table` is the binning's.
    pub unsafe fn prepare(
        queue: &Queue,
        pass: &Pass<'_>,
        binning: B,
        table: &[B::Value],
    ) -> Result<Self> {
        let fused = fuse(queue, Library::Histogram, &entry(&binning), THREADS, pass)?;
        let table = (!table.is_empty()).then(|| queue.upload(table)).transpose()?;
        let table_address =
            table.as_ref().map_or(Ok(std::ptr::null()), |table| queue.read(table))?;
        // SAFETY: they are cleared next.
        let mut totals = unsafe { queue.allocate(binning.bins() as usize) }?;
        queue.zero(&mut totals)?;
        let addresses = (queue.write(&mut totals)? as usize, table_address as usize);
        Ok(Self { fused, binning, totals, _table: table, addresses })
    }

    pub fn into_counts(self) -> DeviceVec<u64> {
        self.totals
    }
}

impl<B: Binning> Launch for Counter<B> {
    unsafe fn launch(
        &self,
        queue: &Queue,
        operands: &Operands,
        elements: Range<usize>,
        _: *mut Partial,
    ) -> Result<()> {
        let wave = RESIDENT_BLOCKS * queue.info().multiprocessors as usize;
        let waves = (elements.len() / (wave * USUAL_SPAN)).max(1);
        let span = elements.len().div_ceil(waves * wave).next_multiple_of(TILE);
        let arguments = Count {
            extent: operands.extent(elements.start, elements.len()),
            span,
            totals: self.addresses.0 as *mut u64,
            table: self.addresses.1 as *const B::Value,
            binning: self.binning,
        };
        // SAFETY: the caller's contract and that of `prepare`; the blocks cover the extent.
        unsafe { self.fused.launch(queue, elements.len().div_ceil(span), &arguments, operands) }
    }
}
