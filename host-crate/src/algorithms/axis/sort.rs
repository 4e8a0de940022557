//! Sorts of rows.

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
use crate::driver::Shape;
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

impl SortRows {
    /// The longest row that one launch sorts.
    pub const ON_CHIP: usize = SLOTS;
    /// Each doubling from there takes a merge. Longer rows are few, and quicker to sort by digits.
    pub const LONGEST: usize = SLOTS << 6;

    fn merges(self) -> u32 {
        self.len.div_ceil(SLOTS).next_power_of_two().ilog2()
    }

    /// The slots of a row on the GPU.
    fn slots(self) -> usize {
        self.len.next_power_of_two().clamp(GROUP, self.len.next_multiple_of(SLOTS))
    }

    /// The 32-bit words of a slot.
    fn slot_words(self) -> usize {
        self.dtype.size().div_ceil(4) + usize::from(self.gives_indices)
    }

    /// The words of the runs that a merge of `len` elements reads.
    fn run_words(self, len: usize) -> usize {
        (len / self.len).saturating_mul(self.slots() * self.slot_words())
    }

    /// The kernel that sorts on chip, and the one that merges, if any does.
    fn kernel_ids(self) -> (KernelId, Option<KernelId>) {
        let name = if self.gives_indices { "argsort" } else { "sort" };
        let name = format!("{name}_rows_{}", self.dtype.size().max(4));
        let merge = (self.merges() > 0)
            .then(|| KernelId::whole(Library::Axis, format!("{name}_merge"), None));
        (KernelId::fused(Library::Axis, name, THREADS), merge)
    }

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
        let index_bits = self.len.next_power_of_two().ilog2();
        let index_mask = (1 << index_bits) - 1;
        let (direction, words) = (self.direction(), indices);
        keys.iter_mut().for_each(|key| *key = direction.rank(*key));
        let (ranks, least) = (&*keys, extreme::<u64, false>(keys));
        let dropped =
            index_bits.saturating_sub((extreme::<u64, true>(ranks) - least).leading_zeros());
        for (words, ranks) in words.chunks_mut(self.len).zip(ranks.chunks(self.len)) {
            for (index, (word, rank)) in words.iter_mut().zip(ranks).enumerate() {
                *word = (rank - least) >> dropped << index_bits | index as u64;
            }
            quicksort::sort(words);
            let are_tied = |a: &u64, b: &u64| a ^ b <= index_mask;
            let neighbours = words.iter().zip(&words[1..]);
            if dropped > 0 && neighbours.fold(false, |any, (a, b)| any | are_tied(a, b)) {
                for tied in words.chunk_by_mut(are_tied) {
                    tied.sort_by_key(|word| ranks[(word & index_mask) as usize]);
                }
            }
        }
        words.iter_mut().for_each(|word| *word &= index_mask);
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

    fn cost(&self, inputs: &Inputs) -> Cost {
        let (levels, merges) = (self.len.next_power_of_two().ilog2(), self.merges());
        let (on_chip, run_bytes) = (levels - merges, self.run_words(inputs.len).saturating_mul(4));
        Cost {
            cpu: if self.gives_indices { 20.0 } else { 10.0 } * f64::from(levels),
            gpu: f64::from(on_chip * (on_chip + 2 * merges)) * 2.0 * self.slot_words() as f64,
            gpu_bytes: 2.0 * f64::from(merges) * run_bytes as f64,
            launches: merges,
            scratch_bytes: run_bytes.saturating_mul(merges.min(2) as usize),
            variant: u64::from(levels) << 1 | u64::from(self.gives_indices),
            ..Cost::default()
        }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        let (sort, merge) = self.kernel_ids();
        [sort].into_iter().chain(merge).collect()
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

    unsafe fn gpu(&self, cx: &dyn Gpu, Operands { pass, .. }: &Operands<'_>) -> Result<()> {
        let (queue, (sort, merge)) = (cx.queue(), self.kernel_ids());
        let compile = |kernel: KernelId| kernel.compile(queue, &pass.program);
        let (kernel, merge) = (compile(sort)?, merge.map(compile).transpose()?);
        // SAFETY: the kernels are made for this pass, and the runs are claimed, and written before they are read.
        unsafe {
            let allocate = |_| queue.allocate_array(self.run_words(pass.len), Dtype::U32);
            let arrays = (0..self.merges().min(2)).map(allocate).collect::<Result<Vec<_>>>()?;
            let runs =
                arrays.iter().map(|array| queue.claim(array, true)).collect::<Result<_>>()?;
            cx.sweep(&Launcher { sort: *self, kernel, merge, runs })
        }
    }
}

struct Launcher {
    sort: SortRows,
    kernel: Compiled,
    merge: Option<Compiled>,
    /// The addresses of the arrays that the merges read in turn.
    runs: Vec<u64>,
}

impl Launch for Launcher {
    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let (sort, extent) = (self.sort, chunk.extent_of_rows(self.sort.len));
        let read_by = |merge: u32| if merge < sort.merges() { self.runs[merge as usize % 2] } else { 0 } as *mut u32;
        let rows = sort::SortRows {
            extent,
            len: sort.len as u32,
            slots_log2: sort.slots().min(SLOTS).ilog2(),
            direction: sort.direction(),
            decoding: Decoding::new(sort.dtype),
            size: sort.dtype.size() as u32,
            output: chunk.outputs[0].0 as *mut u8,
            runs: read_by(0),
        };
        let blocks = (extent.len / sort.len * sort.slots()).div_ceil(SLOTS);
        // SAFETY: the caller's contract; the chunk is the whole pass, and each row has its slots.
        unsafe {
            self.kernel.launch_on(chunk, blocks, &rows)?;
            let Some(kernel) = &self.merge else { return Ok(()) };
            (0..sort.merges()).try_for_each(|merge| {
                let rows = sort::SortRows { runs: read_by(merge + 1), ..rows };
                let arguments = sort::Merge { rows, from: read_by(merge), run: 1 << merge };
                kernel.launch(chunk.queue, Shape::new(blocks, THREADS), &arguments)
            })
        }
    }
}
