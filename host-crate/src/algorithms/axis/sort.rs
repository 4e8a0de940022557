//! The order of each short row.

use kernels::axis::THREADS;
use kernels::axis::sort::{self, Direction, SLOTS};
use kernels::simt::memory::GROUP;
use smallvec::smallvec;

use crate::algorithms::sort::Order;
use crate::algorithms::{
    Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs, fill,
};
use crate::codegen::Library;
use crate::cpu::Evaluator;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::memory::Extent;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result};

/// Its value is the `Op::MaxKey` of elements of `dtype`, in whole rows. It gives, for each row, the `u64`
/// indices that would sort it.
#[derive(Clone, Copy)]
pub struct SortRows {
    pub dtype: Dtype,
    pub len: usize,
    pub order: Order,
}

fn kernel() -> KernelId {
    KernelId::fused(Library::Axis, "sort_rows", THREADS)
}

impl SortRows {
    pub const LONGEST: usize = SLOTS;

    fn direction(self) -> Direction {
        let ones = u64::MAX >> (64 - 8 * self.dtype.size());
        Direction {
            flipped: if self.order == Order::Descending { ones } else { 0 },
            nan: ones,
            has_nan: self.dtype.is_float(),
        }
    }

    /// Sorts words that each hold a rank above an index.
    ///
    /// # Safety
    /// As for [`Algorithm::cpu`].
    unsafe fn sort_as<W: Copy + Ord>(
        self,
        cx: &dyn Cpu,
        operands: &Operands<'_>,
        pack: impl Fn(u64, u16) -> W + Sync,
        index: impl Fn(W) -> u16 + Sync,
    ) -> Result<()> {
        let (pass, chunk, direction) =
            (&operands.pass, SLOTS.next_multiple_of(self.len), self.direction());
        cx.threads().share(pass.len.div_ceil(chunk), &|chunks| {
            let (mut evaluator, mut words) = (Evaluator::new(pass), Vec::new());
            for range in chunks.map(|number| number * chunk..pass.len.min((number + 1) * chunk)) {
                words.clear();
                // Indices count through the chunk, which has fewer than 2^16 elements.
                evaluator.for_each_block(range.clone(), |block| {
                    let keys = block
                        .result::<u64>(0)
                        .iter()
                        .zip((block.range.start - range.start) as u16..);
                    words.extend(keys.map(|(&key, place)| pack(direction.rank(key), place)));
                });
                let write = |indices: &mut [u64]| {
                    for (number, (row, indices)) in
                        words.chunks_mut(self.len).zip(indices.chunks_mut(self.len)).enumerate()
                    {
                        row.sort_unstable();
                        indices.iter_mut().zip(row).for_each(|(to, word)| {
                            *to = u64::from(index(*word)) - (number * self.len) as u64
                        });
                    }
                };
                // SAFETY: the caller's contract, and each chunk is one thread's.
                unsafe { fill(&operands.outputs[0], range, write) };
            }
        })
    }
}

impl Algorithm for SortRows {
    fn name(&self) -> &'static str {
        "sort of rows"
    }

    fn access(&self) -> Access {
        Access::Axis
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        assert!(self.len <= Self::LONGEST && inputs.len.is_multiple_of(self.len));
        inputs.expect(&[Dtype::U64]).map(|()| smallvec![(Dtype::U64, Extent::PerElement)])
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let levels = self.len.next_power_of_two().ilog2();
        Cost {
            cpu: 20.0 * f64::from(levels),
            gpu: 8.0 * f64::from(levels * levels),
            variant: levels.into(),
            ..Cost::default()
        }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![kernel()]
    }

    fn keeps_groups_aligned(&self) -> bool {
        self.len.is_multiple_of(GROUP)
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            match self.dtype.size() {
                8 => self.sort_as(
                    cx,
                    operands,
                    |rank, index| u128::from(rank) << 16 | u128::from(index),
                    |word| word as u16,
                ),
                _ => self.sort_as(
                    cx,
                    operands,
                    |rank, index| rank << 16 | u64::from(index),
                    |word| word as u16,
                ),
            }
        }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the kernel is made for this pass.
        unsafe {
            cx.sweep(&Launcher {
                sort: *self,
                kernel: kernel().compile(cx.queue(), &operands.pass.program)?,
            })
        }
    }
}

struct Launcher {
    sort: SortRows,
    kernel: Compiled,
}

impl Launch for Launcher {
    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let (len, extent) = (self.sort.len, chunk.extent_of_rows(self.sort.len));
        let (slots, direction, indices) = (
            len.next_power_of_two().max(GROUP),
            self.sort.direction(),
            chunk.outputs[0].0 as *mut u64,
        );
        let arguments = sort::SortRows {
            extent,
            len: len as u32,
            slots_log2: slots.ilog2(),
            direction,
            indices,
        };
        // SAFETY: the caller's contract; the chunk is the whole pass, and each row has its slots.
        unsafe {
            self.kernel.launch_on(chunk, (extent.len / len * slots).div_ceil(SLOTS), &arguments)
        }
    }
}
