//! Histograms.

mod bins;
mod cells;
pub(super) mod cpu;
pub(super) mod gpu;

use kernels::histogram::{
    BYTE_VALUES, Binning, ByteValues, Even, FEW_BINS, Intervals, Listed, Ruler, bin_of_byte,
};
use smallvec::smallvec;

pub use self::bins::Bins;
use self::cells::Cells;
use super::{Access, Algorithm, Context, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::memory::{Amount, Extent, host};
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result};

/// Counts one value, [cast](Self::reads) to a float or a byte, into bins. Its outputs are the counts and the
/// edges. Bins that have no range take two parameters: the least and the greatest number, as `f64`.
pub struct Counting {
    /// The type of the data before that cast.
    dtype: Dtype,
    count: usize,
    bins: OwnedBins,
}

enum OwnedBins {
    Even(Bins<'static>),
    Listed(Vec<f64>),
}

/// The device that counts, with what it needs.
enum Counter<'c> {
    Cpu(&'c dyn Cpu),
    Gpu(&'c dyn Gpu),
}

impl Counting {
    pub fn new(dtype: Dtype, bins: Bins<'_>) -> Result<Self> {
        let count = bins.checked_count()?;
        let bins = match bins {
            Bins::Even(count) => OwnedBins::Even(Bins::Even(count)),
            Bins::Between { count, low, high } => {
                OwnedBins::Even(Bins::Between { count, low, high })
            }
            Bins::Edges(edges) => {
                OwnedBins::Listed(host::collected(edges.len(), edges.iter().copied())?)
            }
        };
        Ok(Self { dtype, count, bins })
    }

    /// The type in which it reads the data.
    pub fn reads(&self) -> Dtype {
        if self.dtype.size() == 1 { Dtype::U8 } else { self.ruler() }
    }

    /// The type in which it measures the data against the edges.
    pub fn ruler(&self) -> Dtype {
        if self.dtype == Dtype::F32 || self.dtype.size() <= 2 { Dtype::F32 } else { Dtype::F64 }
    }

    fn edges(&self, operands: &Operands<'_>) -> Result<(Vec<f64>, Option<Even>)> {
        let extremes = operands.parameters.first_chunk().map(|bits| bits.map(f64::from_bits));
        let bins = match &self.bins {
            OwnedBins::Even(bins) => *bins,
            OwnedBins::Listed(edges) => Bins::Edges(edges),
        };
        bins.edges(self.dtype, extremes.filter(|[low, high]| low <= high))
    }

    /// # Safety
    /// As for [`Algorithm::cpu`] or [`Algorithm::gpu`].
    unsafe fn run(&self, counter: Counter<'_>, operands: &Operands<'_>) -> Result<()> {
        let run =
            if self.ruler() == Dtype::F32 { Self::run_as::<f32> } else { Self::run_as::<f64> };
        // SAFETY: the caller's contract, and that is the ruler's type.
        unsafe { run(self, counter, operands) }
    }

    unsafe fn run_as<V: Ruler>(&self, counter: Counter<'_>, operands: &Operands<'_>) -> Result<()> {
        let ((edges, even), whole) = (self.edges(operands)?, !self.dtype.is_float());
        let by_cells = match counter {
            Counter::Cpu(cx) if self.reads().is_float() => Some(move |cells: Cells<V>| {
                // SAFETY: the caller's contract.
                let totals = unsafe { &mut *operands.outputs[0].elements() };
                cpu::count_by(cx, &operands.pass, &cells, totals)
            }),
            _ => None,
        };
        // SAFETY: the edges have been checked, and a cast leaves integers whole. Each table is the
        // one that its kind of edges asks for.
        unsafe {
            if let Some(even) = even {
                let intervals = Intervals::<V, _>::new(even, &edges, whole);
                if let Some(count) = by_cells
                    && cells::repay(&intervals, &edges, whole, operands.pass.len)
                {
                    return count(Cells::new(&edges)?);
                }
                return self.count(counter, operands, intervals, &[]);
            }
            let intervals = Intervals::<V, _>::new(Listed::default(), &edges, whole);
            if let Some(count) = by_cells
                && cells::repay(&intervals, &edges, whole, operands.pass.len)
                && let cells = Cells::new(&edges)?
                && cells.need_no_search()
            {
                return count(cells);
            }
            let starts =
                host::collected(self.count, edges.iter().map(|&edge| V::least_from(edge, whole)))?;
            self.count(counter, operands, intervals, &starts)
        }
    }

    unsafe fn count<B: Binning<Value: Ruler>>(
        &self,
        counter: Counter<'_>,
        Operands { pass, outputs, .. }: &Operands<'_>,
        binning: B,
        table: &[B::Value],
    ) -> Result<()> {
        let (totals, is_signed) = (&outputs[0], self.dtype.is_signed());
        // SAFETY: the caller's contract.
        unsafe {
            match (counter, self.reads()) {
                (Counter::Cpu(cx), Dtype::U8) => {
                    let mut counts = [0; BYTE_VALUES];
                    cpu::count(cx, pass, ByteValues, &[], &mut counts)?;
                    for (byte, count) in (0..=u8::MAX).zip(counts) {
                        if let Some(bin) = bin_of_byte(&binning, table.as_ptr(), byte, is_signed) {
                            (*totals.elements::<u64>())[bin as usize] += count;
                        }
                    }
                    Ok(())
                }
                (Counter::Gpu(cx), Dtype::U8) => {
                    gpu::count_bytes(cx, &pass.program, binning, table, totals, is_signed)
                }
                (Counter::Cpu(cx), _) => {
                    cpu::count(cx, pass, binning, table, &mut *totals.elements())
                }
                (Counter::Gpu(cx), _) => gpu::count(cx, &pass.program, binning, table, totals),
            }
        }
    }
}

/// The cost of one pass into `bins` bins, with a search among `entries` for each element.
pub(super) fn cost_of_counting(bins: usize, entries: usize) -> Cost {
    let probes = f64::from(entries.max(1).ilog2());
    // Many counters miss the CPU's nearest cache, and the GPU's shared memory.
    let (cpu, gpu) = if bins <= FEW_BINS as usize { (8.0, 16.0) } else { (30.0, 200.0) };
    Cost {
        cpu: cpu + 6.0 * probes,
        gpu: gpu + 8.0 * probes,
        launches: 2,
        scratch_bytes: entries * size_of::<f64>(),
        variant: u64::from(bins.ilog2()) << 1 | u64::from(entries > 0),
        ..Cost::default()
    }
}

impl Algorithm for Counting {
    fn name(&self) -> &'static str {
        "histogram"
    }

    fn access(&self) -> Access {
        Access::Merged
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        inputs.expect(&[self.reads()])?;
        let edges = Extent::Appended(Amount::Exactly(self.count + 1));
        Ok(smallvec![(Dtype::U64, Extent::Counters(self.count)), (Dtype::F64, edges)])
    }

    fn cost(&self, _: &Inputs) -> Cost {
        if self.reads() == Dtype::U8 {
            return cost_of_counting(BYTE_VALUES, 0);
        }
        let is_listed = matches!(self.bins, OwnedBins::Listed(_));
        let counting = cost_of_counting(self.count, if is_listed { self.count } else { 0 });
        Cost { gpu_f64: super::in_f64(self.ruler(), 6.0), ..counting }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        let (is_even, bins) = (matches!(self.bins, OwnedBins::Even(_)), self.count);
        smallvec![match (is_even, self.reads()) {
            (true, Dtype::U8) => gpu::kernel_for_bytes::<Intervals<f32, Even>>(),
            (true, Dtype::F32) => gpu::kernel::<Intervals<f32, Even>>(bins),
            (true, _) => gpu::kernel::<Intervals<f64, Even>>(bins),
            (false, Dtype::U8) => gpu::kernel_for_bytes::<Intervals<f32, Listed>>(),
            (false, Dtype::F32) => gpu::kernel::<Intervals<f32, Listed>>(bins),
            (false, _) => gpu::kernel::<Intervals<f64, Listed>>(bins),
        }]
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.run(Counter::Cpu(cx), operands) }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.run(Counter::Gpu(cx), operands) }
    }

    fn finish(&self, cx: &dyn Context, operands: &Operands<'_>) -> Result<()> {
        cx.append(1, &self.edges(operands)?.0)
    }
}
