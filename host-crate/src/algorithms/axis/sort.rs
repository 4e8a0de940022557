//! Sorts of short rows.

use std::ops::Range;

use kernels::axis::THREADS;
use kernels::axis::sort::{self, Decoding, Direction, SLOTS};
use kernels::simt::memory::GROUP;
use smallvec::smallvec;

use crate::algorithms::sort::Order;
use crate::algorithms::{
    Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs, fill,
};
use crate::codegen::Library;
use crate::cpu::quicksort::{self, Word};
use crate::cpu::{Evaluator, convert, extreme, vectorized};
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::memory::{Array, Extent};
use crate::program::{Pass, Program};
use crate::{DeviceInfo, Dtype, Element, Result};

/// Its value is the `Op::MaxKey` of elements of `dtype`, in whole rows. It gives each row's elements in
/// order, or the `u64` indices that would sort it.
#[derive(Clone, Copy)]
pub struct SortRows {
    pub dtype: Dtype,
    pub len: usize,
    pub order: Order,
    pub gives_indices: bool,
}

/// The elements that one thread is handed, in whole rows.
type Ranges<'r> = &'r mut dyn Iterator<Item = Range<usize>>;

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

    fn result(self) -> Dtype {
        if self.gives_indices { Dtype::U64 } else { self.dtype }
    }

    /// Sorts the keys' ranks as words `W`, and stores the elements' bits as `T`s.
    ///
    /// # Safety
    /// The ranges of the output may be written, and nobody else uses them.
    unsafe fn write_elements<T: Element, W: Word>(
        self,
        pass: &Pass<'_>,
        ranges: Ranges<'_>,
        output: &Array<'_>,
    ) {
        let (direction, decoding) = (self.direction(), Decoding::new(self.dtype));
        let (mut evaluator, mut words) = (Evaluator::new(pass), Vec::new());
        for range in ranges {
            words.resize(range.len(), W::default());
            evaluator.for_each_block(range.clone(), |block| {
                let words = &mut words[block.range.start - range.start..];
                convert(block.result(0), words, move |key| W::from_word(direction.rank(key)));
            });
            words.chunks_mut(self.len).for_each(quicksort::sort);
            let element =
                move |word: W| T::from_word(decoding.bits(direction.rank(word.to_word())));
            // SAFETY: the caller's contract.
            unsafe { fill(output, range, |elements| convert(&words, elements, element)) };
        }
    }

    /// # Safety
    /// Likewise.
    unsafe fn write_indices(self, pass: &Pass<'_>, ranges: Ranges<'_>, output: &Array<'_>) {
        let (mut evaluator, mut keys) = (Evaluator::new(pass), Vec::new());
        for range in ranges {
            keys.clear();
            evaluator.for_each_block(range.clone(), |block| keys.extend(block.result::<u64>(0)));
            let sort = |indices: &mut [u64]| {
                vectorized(
                    #[inline(always)]
                    || self.argsort(&mut keys, indices),
                );
            };
            // SAFETY: the caller's contract.
            unsafe { fill(output, range, sort) };
        }
    }

    /// Gives each row of these keys the indices that would sort it. The keys become ranks.
    ///
    /// What is sorted is a word for each element, with the leading bits of its rank above its index.
    #[inline(always)]
    fn argsort(self, keys: &mut [u64], indices: &mut [u64]) {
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
        inputs.expect(&[Dtype::U64]).map(|()| smallvec![(self.result(), Extent::PerElement)])
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let levels = self.len.next_power_of_two().ilog2();
        Cost {
            cpu: if self.gives_indices { 20.0 } else { 10.0 } * f64::from(levels),
            gpu: 8.0 * f64::from(levels * levels),
            variant: u64::from(levels) << 1 | u64::from(self.gives_indices),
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
        let write = match self.dtype.size() {
            _ if self.gives_indices => Self::write_indices,
            1 => Self::write_elements::<u8, u32>,
            2 => Self::write_elements::<u16, u32>,
            4 => Self::write_elements::<u32, u32>,
            _ => Self::write_elements::<u64, u64>,
        };
        cx.threads().share(pass.len.div_ceil(chunk), &|chunks| {
            let mut ranges =
                chunks.map(|number| number * chunk..pass.len.min((number + 1) * chunk));
            // SAFETY: the caller's contract, and each chunk is one thread's.
            unsafe { write(*self, pass, &mut ranges, &operands.outputs[0]) };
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
        let slots = len.next_power_of_two().max(GROUP);
        let arguments = sort::SortRows {
            extent,
            len: len as u32,
            slots_log2: slots.ilog2(),
            direction: self.sort.direction(),
            decoding: Decoding::new(self.sort.dtype),
            gives_indices: self.sort.gives_indices,
            size: self.sort.result().size() as u32,
            output: chunk.outputs[0].0 as *mut u8,
        };
        // SAFETY: the caller's contract; the chunk is the whole pass, and each row has its slots.
        unsafe {
            self.kernel.launch_on(chunk, (extent.len / len * slots).div_ceil(SLOTS), &arguments)
        }
    }
}
