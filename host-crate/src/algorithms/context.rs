//! What the executor lends to an algorithm.

use std::ops::Range;

use smallvec::SmallVec;

use super::Inputs;
use crate::cpu::ThreadBudget;
use crate::gpu::Launch;
use crate::memory::{Array, Queue, Words};
use crate::parallel::CarryChain;
use crate::program::Pass;
use crate::{Element, Result};

/// What an algorithm reads and writes.
#[derive(Clone, Default)]
pub struct Operands<'a> {
    /// Its results are the algorithm's values.
    pub pass: Pass<'a>,
    /// An array that it reaches into at will.
    pub table: Option<Array<'a>>,
    /// The bits of single values that earlier stages have computed.
    pub parameters: SmallVec<[u64; 2]>,
    pub outputs: Vec<Array<'a>>,
}

impl Operands<'_> {
    pub fn inputs(&self) -> Inputs {
        Inputs {
            values: self.pass.program.results.iter().map(|&(_, dtype)| dtype).collect(),
            len: self.pass.len,
            table: self.table.as_ref().map(|table| (table.dtype, table.len)),
        }
    }

    pub(super) fn table(&self) -> &Array<'_> {
        self.table.as_ref().expect("the algorithm takes a table")
    }
}

/// The chunks that one worker is handed.
pub type Chunks<'c> = &'c mut dyn Iterator<Item = Range<usize>>;

/// What is lent on either device.
pub trait Context: Sync {
    /// Notes the summary of the chunk that begins at `start`.
    fn report(&self, start: usize, summary: Words);

    /// Lengthens an [appended](crate::memory::Extent::Appended) output by `more` zeros, on the host.
    ///
    /// # Safety
    /// They are not used once that output has been lengthened again, or the algorithm has returned.
    unsafe fn extend(&self, output: usize, more: usize) -> Result<Array<'_>>;

    /// The values as arrays on this device: the inputs that they are, or else `spare`, filled.
    ///
    /// # Safety
    /// `spare` has an array on this device for each value, of its size, which may be written.
    unsafe fn values_in<'v>(&'v self, spare: &[Array<'v>]) -> Result<Vec<Array<'v>>>;
}

/// What is lent on the CPU.
pub trait Cpu: Context {
    fn threads(&self) -> ThreadBudget<'_>;

    /// Runs `worker` on at most `most_threads` threads, until the CPU's share of the chunks is done.
    /// A chunk has at most 2^24 elements, and goes to one worker.
    fn sweep(
        &self,
        most_threads: usize,
        worker: &(dyn Fn(Chunks<'_>) -> Result<()> + Sync),
    ) -> Result<()>;

    /// Of [`Access::Carried`](super::Access::Carried): each chunk must pass its carry on.
    fn chain(&self) -> &CarryChain;
}

/// What is lent on the GPU.
pub trait Gpu: Context {
    fn queue(&self) -> &Queue;

    /// Runs `kernel` on the GPU's share of the chunks, after all that has been queued. For
    /// [`Access::Axis`](super::Access::Axis) there is one chunk, which has every output.
    ///
    /// # Safety
    /// It was made for these operands.
    unsafe fn sweep(&self, kernel: &dyn Launch) -> Result<()>;

    /// Notes that queued work leaves the summary of all the GPU's chunks in a device array.
    fn report_queued(&self, summary: Array<'static>);

    /// Of [`Access::Whole`](super::Access::Whole): what is queued next changes the outputs.
    fn begin_writing(&self);

    /// Of [`Access::Halo`](super::Access::Halo): `range` of the table, on the device.
    fn window(&self, range: Range<usize>) -> Result<Array<'_>>;

    /// Of the same: has `fill` queue the writing of `range` of the first output, to a device array for just that.
    ///
    /// # Safety
    /// It writes every element.
    unsafe fn fill_window(
        &self,
        range: Range<usize>,
        fill: &dyn Fn(&Array<'_>) -> Result<()>,
    ) -> Result<()>;

    /// The device memory that a window of `len` elements takes.
    fn window_bytes(&self, len: usize) -> usize;

    /// The device memory that windows and scratch may take together.
    fn budget(&self) -> Result<usize>;
}

impl dyn Context + '_ {
    /// Appends elements to an output of their type.
    pub(super) fn append<T: Element>(&self, output: usize, elements: &[T]) -> Result<()> {
        // SAFETY: the new elements are used only here.
        unsafe { (*self.extend(output, elements.len())?.elements()).copy_from_slice(elements) };
        Ok(())
    }
}

/// Has `compute` fill `range` of a host array, of elements of the size of `T`.
///
/// # Safety
/// The array may be written with such elements, and nobody else uses that range.
pub unsafe fn fill<T: Element>(
    output: &Array<'_>,
    range: Range<usize>,
    compute: impl FnOnce(&mut [T]),
) {
    assert!(output.dtype.size() == size_of::<T>() && range.end <= output.len);
    // SAFETY: the caller's contract.
    unsafe {
        if let Some(first) = output.host_address() {
            let first = first.cast::<T>().add(range.start);
            return compute(std::slice::from_raw_parts_mut(first, range.len()));
        }
        let mut elements = vec![T::default(); range.len()];
        compute(&mut elements);
        output.write_range(range, elements.as_ptr().cast(), false);
    }
}
