//! Connected components on the CPU. All threads build one forest, as a GPU's do.

use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use kernels::image::components::{Forest, Labelling};
use kernels::image::counted::{CountedBits, TILE};
use kernels::image::mask::{Mask, WORD};
use kernels::image::{Rounding, Samples, place_of};
use kernels::ops::cast;

use super::{ComponentOutput, Components, Criteria, checked_runs};
use crate::algorithms::image::rows::Writer;
use crate::algorithms::image::{mask_of, on_host};
use crate::algorithms::{Cpu, Operands};
use crate::cpu::{ThreadBudget, vectorized};
use crate::memory::host;
use crate::{Dtype, Element, Result};

/// Words, or runs, that a thread takes at once: whole tiles.
const PIECE: usize = 8 * TILE;

/// Shares the numbers below `count` among the threads, a [`PIECE`] at a time.
fn share(
    threads: ThreadBudget<'_>,
    count: usize,
    work: impl Fn(Range<usize>) + Sync,
) -> Result<()> {
    threads.share(count.div_ceil(PIECE), &|pieces| {
        pieces.for_each(|piece| work(piece * PIECE..count.min((piece + 1) * PIECE)));
    })
}

/// Calls `visit` with the number and the place of each of some words.
#[inline(always)]
fn for_each_word(mask: &Mask, words: Range<usize>, mut visit: impl FnMut(usize, [usize; 3])) {
    let (rows, pitch) = (mask.shape[1], mask.pitch());
    vectorized(
        #[inline(always)]
        move || {
            let mut place = place_of(words.start, [rows, pitch]);
            for index in words {
                visit(index, place);
                place = match place {
                    [plane, row, word] if word + 1 < pitch => [plane, row, word + 1],
                    [plane, row, _] if row + 1 < rows => [plane, row + 1, 0],
                    [plane, ..] => [plane + 1, 0, 0],
                };
            }
        },
    );
}

/// The memory of some [`CountedBits`].
struct Counts {
    bits: CountedBits,
    _vectors: (Vec<u64>, Vec<u16>, Vec<u64>),
}

impl Counts {
    /// Room for so many words.
    fn new(len: usize) -> Result<Self> {
        let (mut words, mut within, mut before) =
            (host::room(len)?, host::room(len)?, host::zeros(len.div_ceil(TILE))?);
        let bits = CountedBits {
            words: words.as_mut_ptr(),
            len,
            within: within.as_mut_ptr(),
            before: before.as_mut_ptr(),
        };
        Ok(Self { bits, _vectors: (words, within, before) })
    }

    /// Completes the counts, and gives that of all.
    ///
    /// # Safety
    /// Every word has been [set](set), and nobody else uses the counts.
    unsafe fn add_up(&self) -> u64 {
        // SAFETY: the caller's contract.
        let totals =
            unsafe { slice::from_raw_parts_mut(self.bits.before, self.bits.len.div_ceil(TILE)) };
        totals.iter_mut().fold(0, |all, tile| all + std::mem::replace(tile, all))
    }
}

/// Sets a word, and counts it within its tile.
///
/// # Safety
/// The tile is this thread's, which has set its earlier words.
#[inline(always)]
unsafe fn set(bits: &CountedBits, index: usize, word: u64) {
    // SAFETY: the caller's contract.
    unsafe {
        let total = bits.before.add(index / TILE);
        bits.words.add(index).write(word);
        bits.within.add(index).write(*total as u16);
        *total += u64::from(word.count_ones());
    }
}

impl Components {
    /// # Safety
    /// As for [`Algorithm::cpu`](crate::algorithms::Algorithm::cpu).
    pub(super) unsafe fn run_on_cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        let (threads, [from, to], words) = (cx.threads(), on_host(operands), operands.table().len);
        let (mask, starts) = (mask_of(from, self.shape), Counts::new(words)?);
        let mut runs = Labelling { starts: starts.bits, ..Labelling::of(mask, self.connectivity) };

        // SAFETY: the caller's contract. Each pass follows the last, and a thread writes only for its own words or runs.
        unsafe {
            share(threads, words, |words| {
                let runs = &runs;
                for_each_word(
                    &mask,
                    words,
                    #[inline(always)]
                    |index, place| set(&runs.starts, index, runs.starts_in(index, place)),
                );
            })?;
            runs.count = checked_runs(starts.add_up())?;
            let (mut parents, mut components) =
                (host::room::<u32>(runs.count)?, host::room::<u32>(runs.count)?);
            let roots = Counts::new(runs.count.div_ceil(WORD))?;
            (runs.forest, runs.roots, runs.components) =
                (Forest(parents.as_mut_ptr()), roots.bits, components.as_mut_ptr());
            let runs = &runs;

            share(threads, runs.count, |own| {
                own.for_each(|run| runs.forest.0.add(run).write(run as u32))
            })?;
            share(threads, words, |words| {
                for_each_word(
                    &mask,
                    words,
                    #[inline(always)]
                    |index, place| runs.link(index, place),
                )
            })?;
            share(threads, runs.roots.len, |words| {
                for word in words {
                    let (first, len) = (word * WORD, WORD.min(runs.count - word * WORD));
                    let parents =
                        slice::from_raw_parts(runs.forest.0.add(first), len).iter().enumerate();
                    set(
                        &runs.roots,
                        word,
                        parents.fold(0, |roots, (bit, &parent)| {
                            roots | u64::from(parent as usize == first + bit) << bit
                        }),
                    );
                }
            })?;
            let count = roots.add_up() as usize;
            share(threads, runs.count, |own| {
                vectorized(
                    #[inline(always)]
                    move || {
                        for run in own {
                            runs.components.add(run).write(runs.component_of(run));
                        }
                    },
                );
            })?;

            match self.output {
                ComponentOutput::Keep(criteria) => keep(threads, *runs, count, criteria, to),
                ComponentOutput::Labels(dtype) => {
                    (*operands.outputs[1].elements())[0] = count as i64;
                    let write =
                        if dtype == Dtype::I32 { write_labels::<i32> } else { write_labels::<i64> };
                    share(threads, words, |words| write(runs, words, to))
                }
            }
        }
    }
}

/// # Safety
/// The runs have their components, and these words' labels are `T`s that this thread may write.
unsafe fn write_labels<T: Element>(runs: &Labelling, words: Range<usize>, to: Samples) {
    /// Labels that are stored together.
    const STRETCH: usize = 1024;
    /// Most runs are no longer than this.
    const SHORT: usize = 16;
    let [planes, rows, columns] = runs.mask.shape;
    let (writer, mut labels) = (
        Writer::new(to, planes * rows * columns, Rounding::Truncate),
        [T::default(); STRETCH + 3 * WORD],
    );
    let (pitch, last, mut filled) = (runs.mask.pitch(), words.end - 1, 0);
    let mut first = words.start / pitch * columns + words.start % pitch * WORD;
    for_each_word(
        &runs.mask,
        words,
        #[inline(always)]
        |index, [.., word]| {
            let own: &mut [T; 2 * WORD] =
                labels[filled..].first_chunk_mut().expect("a stretch has room to spare");
            own[..WORD].fill(T::default());
            // SAFETY: the caller's contract.
            unsafe {
                // A run is filled past its end and the rest cleared again, so that its length seldom needs a branch.
                runs.for_each_run(
                    index,
                    #[inline(always)]
                    |bits, component| {
                        let (start, end) = (
                            bits.trailing_zeros() as usize % WORD,
                            WORD - bits.leading_zeros() as usize,
                        );
                        let label = cast(component as u64 + 1);
                        own[start..][..SHORT].fill(label);
                        if end - start > SHORT {
                            own[start..][..WORD].fill(label);
                            own[end..][..WORD].fill(T::default());
                        }
                        own[end..][..SHORT].fill(T::default());
                    },
                );
                filled += WORD.min(columns - word * WORD);
                if filled >= STRETCH || index == last {
                    writer.write(first, &labels[..filled]);
                    first += std::mem::take(&mut filled);
                }
            }
        },
    );
}

/// # Safety
/// The runs have their components, of which there are `count`, and a mask may be written.
unsafe fn keep(
    threads: ThreadBudget<'_>,
    mut runs: Labelling,
    count: usize,
    criteria: Criteria,
    to: Samples,
) -> Result<()> {
    let (mut table, words) = (host::zeros::<u8>(count)?, runs.mask.word_count());
    let mut sizes = host::zeros::<u64>(if criteria.needs_sizes() { count } else { 0 })?;
    runs.table = table.as_mut_ptr();
    let runs = &runs;
    // SAFETY: the caller's contract. While threads set entries of the table, each access to it is atomic.
    unsafe {
        share(threads, if criteria.clears_border { words } else { 0 }, |words| {
            for_each_word(
                &runs.mask,
                words,
                #[inline(always)]
                |index, place| {
                    // Nearly all are one component, whose cache line a store would take from the other threads.
                    runs.for_each_at_edge(
                        index,
                        place,
                        #[inline(always)]
                        |component| {
                            let is_at_edge = AtomicU8::from_ptr(runs.table.add(component));
                            if is_at_edge.load(Relaxed) == 0 {
                                is_at_edge.store(1, Relaxed);
                            }
                        },
                    );
                },
            );
        })?;
        // For the same reason one thread counts.
        threads.timed(|| {
            for_each_word(
                &runs.mask,
                0..if sizes.is_empty() { 0 } else { words },
                #[inline(always)]
                |index, _| {
                    runs.for_each_run(
                        index,
                        #[inline(always)]
                        |bits, component| sizes[component] += u64::from(bits.count_ones()),
                    );
                },
            );
            criteria.apply(slice::from_raw_parts_mut(runs.table, count), &sizes);
        });
        share(threads, words, |words| {
            for_each_word(
                &runs.mask,
                words,
                #[inline(always)]
                |index, _| to.at::<u64>(index as isize).write(runs.kept_in(index)),
            );
        })
    }
}
