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
use crate::cpu::{Evaluator, extreme, quicksort, vectorized};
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

    /// Gives each row of these keys the indices that would sort it. The keys become ranks.
    ///
    /// What is sorted is a word for each element, with the leading bits of its rank above its index.
    #[inline(always)]
    fn sort(self, keys: &mut [u64], indices: &mut [u64]) {
        const INDEX_BITS: u32 = SLOTS.ilog2();
        const INDEX: u64 = (1 << INDEX_BITS) - 1;
        let (direction, words) = (self.direction(), indices);
        keys.iter_mut().for_each(|key| *key = direction.rank(*key));
        let (ranks, least) = (&*keys, extreme::<u64, false>(keys));
        let dropped =
            INDEX_BITS.saturating_sub((extreme::<u64, true>(ranks) - least).leading_zeros());
        for (words, ranks) in words.chunks_mut(self.len).zip(ranks.chunks(self.len)) {
            for (index, (word, rank)) in words.iter_mut().zip(ranks).enumerate() {
                *word = (rank - least) >> dropped << INDEX_BITS | index as u64;
            }
            quicksort::sort(words);
            let are_tied = |a: &u64, b: &u64| a ^ b <= INDEX;
            let neighbours = words.iter().zip(&words[1..]);
            if dropped > 0 && neighbours.fold(false, |any, (a, b)| any | are_tied(a, b)) {
                for tied in words.chunk_by_mut(are_tied) {
                    tied.sort_by_key(|word| ranks[(word & INDEX) as usize]);
                }
            }
        }
        words.iter_mut().for_each(|word| *word &= INDEX);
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
        let (pass, chunk) = (&operands.pass, SLOTS.next_multiple_of(self.len));
        cx.threads().share(pass.len.div_ceil(chunk), &|chunks| {
            let (mut evaluator, mut keys) = (Evaluator::new(pass), Vec::new());
            for range in chunks.map(|number| number * chunk..pass.len.min((number + 1) * chunk)) {
                keys.clear();
                evaluator
                    .for_each_block(range.clone(), |block| keys.extend(block.result::<u64>(0)));
                let sort = |indices: &mut [u64]| {
                    vectorized(
                        #[inline(always)]
                        || self.sort(&mut keys, indices),
                    );
                };
                // SAFETY: the caller's contract, and each chunk is one thread's.
                unsafe { fill(&operands.outputs[0], range, sort) };
            }
        })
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
