//! Counting elements into bins on the CPU.

use kernels::histogram::Binning;
use parking_lot::Mutex;

use crate::Result;
use crate::algorithms::{Chunks, Cpu};
use crate::cpu::{Evaluator, vectorized};
use crate::memory::host;
use crate::program::Pass;

/// Elements whose bins are found at once, in vectors.
const BATCH: usize = 32;

/// Neighbouring elements take turns among this many copies of each counter, so that a bin which
/// holds most of them does not make each addition wait for the one before.
const COPIES: usize = 4;

/// With more bins than this, copies would crowd the caches.
const MOST_COPIED_BINS: usize = 1 << 16;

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
    let tally = Tally { binning, table, totals: Mutex::new(totals) };
    // Each worker has counters of its own, which its share of the elements has to repay.
    let most_threads = (pass.len / (2 * binning.bins() as usize)).max(1);
    cx.sweep(most_threads, &|chunks| tally.work(pass, chunks))
}

/// The counts of one pass, which each worker adds its own to.
struct Tally<'t, B: Binning> {
    binning: B,
    table: &'t [B::Value],
    totals: Mutex<&'t mut [u64]>,
}

impl<B: Binning> Tally<'_, B> {
    fn work(&self, pass: &Pass<'_>, chunks: Chunks<'_>) -> Result<()> {
        let bins = self.binning.bins() as usize;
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

    fn count<const COPIES: usize>(&self, values: &[B::Value], counters: &mut [u32]) {
        let (binning, table) = (self.binning, self.table.as_ptr());
        let (counters, _) = counters.as_chunks_mut::<COPIES>();
        assert!(counters.len() > binning.bins() as usize);
        let (batches, rest) = values.as_chunks::<BATCH>();
        // SAFETY: the table is the binning's, which gives no bin past the spare one.
        vectorized(
            #[inline(always)]
            || unsafe {
                for &batch in batches {
                    let bins = binning.bins_of(batch, table);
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
                    counters[binning.bins_of([value], table)[0] as usize][0] += 1;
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
