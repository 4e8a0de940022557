//! Counting elements into bins on the CPU.

use kernels::histogram::Binning;
use parking_lot::Mutex;

use crate::algorithms::{Chunks, Cpu};
use crate::cpu::{Evaluator, vectorized};
use crate::memory::host;
use crate::program::Pass;
use crate::{Element, Result};

/// Elements whose bins are found at once, in vectors.
const BATCH: usize = 32;

/// Neighbouring elements take turns among this many copies of each counter, so that a bin which
/// holds most of them does not make each addition wait for the one before.
const COPIES: usize = 4;

/// With more bins than this, copies would crowd the caches.
const MOST_COPIED_BINS: usize = 1 << 16;

/// A way to find bins.
///
/// # Safety
/// It gives none past the spare one, which follows the last.
pub unsafe trait Finder: Sync {
    type Value: Element;

    fn bins(&self) -> usize;

    fn bins_of<const N: usize>(&self, values: [Self::Value; N]) -> [u32; N];
}

/// A binning and its own table.
struct WithTable<'t, B: Binning>(B, &'t [B::Value]);

// SAFETY: a binning promises the same.
unsafe impl<B: Binning> Finder for WithTable<'_, B> {
    type Value = B::Value;

    fn bins(&self) -> usize {
        self.0.bins() as usize
    }

    #[inline(always)]
    fn bins_of<const N: usize>(&self, values: [B::Value; N]) -> [u32; N] {
        let Self(binning, table) = *self;
        // SAFETY: the table is the binning's.
        unsafe { binning.bins_of(values, table.as_ptr()) }
    }
}

/// Adds to `totals` how many of the pass's result fall in each bin.
///
/// # Safety
/// `table` is the binning's.
pub unsafe fn count<B: Binning>(
    cx: &dyn Cpu,
    pass: &Pass<'_>,
    binning: B,
    table: &[B::Value],
    totals: &mut [u64],
) -> Result<()> {
    count_by(cx, pass, &WithTable(binning, table), totals)
}

/// The same for any way to find the bins.
pub fn count_by(
    cx: &dyn Cpu,
    pass: &Pass<'_>,
    finder: &impl Finder,
    totals: &mut [u64],
) -> Result<()> {
    let tally = Tally { finder, totals: Mutex::new(totals) };
    // Each worker has counters of its own, which its share of the elements has to repay.
    let most_threads = (pass.len / (2 * finder.bins())).max(1);
    cx.sweep(most_threads, &|chunks| tally.work(pass, chunks))
}

/// The counts of one pass, which each worker adds its own to.
struct Tally<'t, F> {
    finder: &'t F,
    totals: Mutex<&'t mut [u64]>,
}

impl<F: Finder> Tally<'_, F> {
    fn work(&self, pass: &Pass<'_>, chunks: Chunks<'_>) -> Result<()> {
        let bins = self.finder.bins();
        let copies = if bins <= MOST_COPIED_BINS.min(pass.len / 64) { COPIES } else { 1 };
        let mut counters = host::zeros::<u32>((bins + 1) * copies)?;
        let (mut evaluator, mut counted) = (Evaluator::new(pass), 0);
        for chunk in chunks {
            counted += chunk.len() as u64;
            if counted > u32::MAX.into() {
                self.flush(&mut counters, copies);
                counted = chunk.len() as u64;
            }
            evaluator.for_each_block(chunk, |block| match copies {
                COPIES => self.count::<COPIES>(block.result(0), &mut counters),
                _ => self.count::<1>(block.result(0), &mut counters),
            });
        }
        self.flush(&mut counters, copies);
        Ok(())
    }

    fn count<const COPIES: usize>(&self, values: &[F::Value], counters: &mut [u32]) {
        let finder = self.finder;
        let (counters, _) = counters.as_chunks_mut::<COPIES>();
        assert!(counters.len() > finder.bins());
        let (batches, rest) = values.as_chunks::<BATCH>();
        // SAFETY: a finder gives no bin past the spare one.
        vectorized(
            #[inline(always)]
            || unsafe {
                for &batch in batches {
                    let bins = finder.bins_of(batch);
                    if bins.iter().fold(0, |differences, bin| differences | (bin ^ bins[0])) == 0 {
                        counters.get_unchecked_mut(bins[0] as usize)[0] += BATCH as u32;
                        continue;
                    }
                    // Reading the bins back from memory is quicker than picking them out of vectors.
                    for (index, &bin) in std::hint::black_box(&bins).iter().enumerate() {
                        counters.get_unchecked_mut(bin as usize)[index % COPIES] += 1;
                    }
                }
                for &value in rest {
                    counters[finder.bins_of([value])[0] as usize][0] += 1;
                }
            },
        );
    }

    fn flush(&self, counters: &mut [u32], copies: usize) {
        for (total, copies) in self.totals.lock().iter_mut().zip(counters.chunks(copies)) {
            *total += u64::from(copies.iter().sum::<u32>());
        }
        counters.fill(0);
    }
}
