//! The totals of columns, or their running totals, within each piece.

use std::ops::RangeInclusive;

use kernels::axis::THREADS;
use kernels::axis::columns::{self, MOST_SUMS, Pieces};
use kernels::ops::monoid::MonoidKind;
use kernels::simt::memory::GROUP;
use smallvec::smallvec;

use super::walk;
use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::codegen::Library;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::memory::Extent;
use crate::program::{Combiner, Program};
use crate::{DeviceInfo, Dtype, Error, Result};

/// The [cost](Program::cost) up to which a program mostly waits for memory.
const LIGHT: usize = 32;

/// How far ahead a scan's threads fetch, all together. On an H100, 2^17 columns of 1,000 `f32`s take 386 µs so,
/// 429 µs with twice as much, and 413 µs with nothing.
const AHEAD_BYTES: usize = 4 << 20;
/// The rows for which that is worthwhile. With fewer, the threads are so many that their own loads are enough.
const AHEAD_ROWS: RangeInclusive<usize> = 8..=32;

/// Its value is the items, in whole slabs. A sum of `f64`s may have up to [`MOST_SUMS`] such values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Columns {
    pub combiner: Combiner,
    pub pieces: Pieces,
    /// Whether it is a scan. If a slab has several pieces, its table has the running totals of those.
    pub is_running: bool,
}

impl Columns {
    /// The pieces of all slabs.
    pub(super) fn count(&self, len: usize) -> usize {
        len / self.pieces.slab * self.pieces.count
    }

    /// How many totals they have.
    pub fn totals(&self, len: usize) -> usize {
        self.count(len) * self.pieces.width
    }

    fn kernel(&self, program: &Program) -> KernelId {
        let rows = if program.cost() <= LIGHT * program.results.len() { 4 } else { 1 };
        let entry = match program.results.len() {
            _ if self.is_running => format!("running_{rows}_{}", self.combiner.name()),
            1 => format!("columns_{rows}_{}", self.combiner.name()),
            2 => format!("two_sums_{rows}"),
            _ => format!("three_sums_{rows}"),
        };
        KernelId::fused(Library::Axis, entry, THREADS)
    }
}

impl Algorithm for Columns {
    fn name(&self) -> &'static str {
        if self.is_running { "column scan" } else { "columns" }
    }

    fn access(&self) -> Access {
        Access::Axis
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let is_sum =
            !self.is_running && self.combiner == Combiner::new(MonoidKind::Sum, Dtype::F64);
        let values = if is_sum { inputs.values.len().clamp(1, MOST_SUMS) } else { 1 };
        inputs.expect(&[self.combiner.item; MOST_SUMS][..values])?;
        let totals = (self.combiner.total(), self.totals(inputs.len));
        if !inputs.len.is_multiple_of(self.pieces.slab)
            || inputs.table != (self.is_running && self.pieces.count > 1).then_some(totals)
        {
            return Err(Error::Invalid(format!("{inputs:?} do not fit {:?}", self.pieces)));
        }
        Ok(match self.is_running {
            true => smallvec![(self.combiner.item, Extent::PerElement)],
            false => smallvec![(totals.0, Extent::Fixed(totals.1)); values],
        })
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let cost = self.combiner.cost() as f64 * if self.pieces.width < 16 { 8.0 } else { 1.0 };
        let (gpu_f64, variant) =
            (self.combiner.f64_cost() as f64, self.pieces.width.ilog2().into());
        Cost { cpu: cost, gpu: cost, gpu_f64, variant, ..Cost::default() }
    }

    fn kernels(&self, _: &Inputs, program: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![self.kernel(program)]
    }

    fn keeps_groups_aligned(&self) -> bool {
        self.pieces.is_aligned()
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { walk::run(self, cx, operands) }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let (queue, program) = (cx.queue(), &operands.pass.program);
        let kernel = self.kernel(program).compile(queue, program)?;
        let earlier = operands.table.as_ref().map_or(Ok(0), |totals| queue.claim(totals, false))?;
        // SAFETY: the kernel is made for this pass, and the table is claimed.
        unsafe { cx.sweep(&Launcher { columns: *self, kernel, earlier }) }
    }
}

struct Launcher {
    columns: Columns,
    kernel: Compiled,
    /// The address of a scan's table.
    earlier: u64,
}

impl Launch for Launcher {
    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let (Columns { pieces, is_running, .. }, extent, (output, _)) =
            (self.columns, chunk.extent(), chunk.outputs[0]);
        let totals = std::array::from_fn(|value| match chunk.outputs.get(value) {
            Some(&(totals, _)) if !is_running => totals as *mut u8,
            _ => self.earlier as *mut u8,
        });
        let rows =
            AHEAD_BYTES / (self.columns.totals(extent.len) * self.columns.combiner.item.size());
        let ahead = if rows < *AHEAD_ROWS.start() {
            pieces.piece
        } else {
            rows.min(*AHEAD_ROWS.end()) * pieces.width
        };
        let arguments =
            columns::Columns { extent, pieces, totals, output: output as *mut u8, ahead };
        let threads = self.columns.count(extent.len) * pieces.width.div_ceil(GROUP);
        // SAFETY: the caller's contract; the chunk is the whole pass, and `outputs` has checked the lengths.
        unsafe { self.kernel.launch_on(chunk, threads.div_ceil(THREADS), &arguments) }
    }
}
