//! Scattered sums on the CPU, in one pass: each thread has sums of its own.

use kernels::accumulate::fixed::{self, WINDOW};
use parking_lot::Mutex;

use super::Accumulate;
use super::window::{self, Window};
use crate::algorithms::indexing::Bounds;
use crate::algorithms::{Cpu, Operands};
use crate::cpu::{BLOCK, Evaluator};
use crate::memory::host;
use crate::{Element, Result};

/// The sums of all bins, on the way.
pub trait Sums: Sized + Send {
    type Weight: Element;

    fn new(bins: usize) -> Result<Self>;
    /// Adds at most a block of weights, whose bins exist.
    fn add(&mut self, bins: &[u64], weights: &[Self::Weight]);
    fn merge(&mut self, other: Self);
    fn finish(self, sums: &mut [Self::Weight]);

    /// Gives each bin's number of terms, if it keeps that beside the sum.
    fn take_counts(&mut self) -> Option<Counts> {
        None
    }
}

/// Terms whose bins, or whose weights, fill a cache line.
const RUN: usize = host::LINE / size_of::<u64>();

/// Calls `add` with each of a block's bins and its weight.
///
/// A block that is read where it lies is followed by the next. Scattering leaves memory idle, so that is
/// the time to fetch it.
#[inline(always)]
fn for_each_term<W: Copy>(bins: &[u64], weights: &[W], mut add: impl FnMut(usize, W)) {
    let ((runs, last_bins), (of_runs, last_weights)) =
        (bins.as_chunks::<RUN>(), weights.as_chunks::<RUN>());
    for (bins, weights) in runs.iter().zip(of_runs) {
        host::prefetch(host::Cache::First, bins.as_ptr().wrapping_add(BLOCK).cast(), 1);
        host::prefetch(
            host::Cache::First,
            weights.as_ptr().wrapping_add(BLOCK).cast(),
            size_of::<W>(),
        );
        for (&bin, &weight) in bins.iter().zip(weights) {
            add(bin as usize, weight);
        }
    }
    for (&bin, &weight) in last_bins.iter().zip(last_weights) {
        add(bin as usize, weight);
    }
}

impl Sums for Vec<u64> {
    type Weight = u64;

    fn new(bins: usize) -> Result<Self> {
        host::zeros(bins)
    }

    fn add(&mut self, bins: &[u64], weights: &[u64]) {
        let sums = &mut self[..];
        for_each_term(
            bins,
            weights,
            #[inline(always)]
            |bin, weight| sums[bin] = sums[bin].wrapping_add(weight),
        );
    }

    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(sum, more)| *sum = sum.wrapping_add(more));
    }

    fn finish(self, sums: &mut [u64]) {
        sums.copy_from_slice(&self);
    }
}

/// Sums of integers that are all the same. A bin counts its terms in a byte, so that eight times as many bins stay
/// in the first cache, and its sum takes them when that wraps.
#[derive(Default)]
pub struct Counts {
    recent: Vec<u8>,
    sums: Vec<u64>,
    weight: u64,
}

impl Counts {
    fn into_sums(mut self) -> Vec<u64> {
        for (sum, count) in self.sums.iter_mut().zip(self.recent) {
            *sum = sum.wrapping_add(self.weight.wrapping_mul(count.into()));
        }
        self.sums
    }
}

impl Sums for Counts {
    type Weight = u64;

    fn new(bins: usize) -> Result<Self> {
        Ok(Self { recent: host::zeros(bins)?, sums: host::zeros(bins)?, weight: 0 })
    }

    fn add(&mut self, bins: &[u64], weights: &[u64]) {
        self.weight = weights[0];
        let (recent, sums) = (&mut self.recent[..], &mut self.sums[..]);
        for_each_term(
            bins,
            &[(); BLOCK][..bins.len()],
            #[inline(always)]
            |bin, ()| {
                recent[bin] = recent[bin].wrapping_add(1);
                if recent[bin] == 0 {
                    std::hint::cold_path();
                    sums[bin] = sums[bin].wrapping_add(self.weight << u8::BITS);
                }
            },
        );
    }

    fn merge(&mut self, other: Self) {
        self.sums.merge(other.into_sums());
    }

    fn finish(self, sums: &mut [u64]) {
        self.into_sums().finish(sums);
    }
}

/// Sums of floats, each of whose windows moves up when a greater term comes. The words that it keeps are
/// those that it would have had all along.
pub struct Windows {
    levels: Vec<u8>,
    /// See [`aligned`].
    words: Vec<i64>,
}

/// So many windows among the words, none of which straddles two cache lines. The words have one to spare.
fn aligned(words: &mut [i64], count: usize) -> &mut [Window] {
    let first = words.as_ptr().addr().wrapping_neg() % size_of::<Window>() / size_of::<i64>();
    &mut words[first..].as_chunks_mut().0[..count]
}

impl Windows {
    #[inline(always)]
    fn add_with(&mut self, bins: &[u64], weights: &[f64], add: impl Fn(&mut u8, &mut Window, f64)) {
        let levels = &mut self.levels[..];
        let windows = aligned(&mut self.words, levels.len());
        for_each_term(
            bins,
            weights,
            #[inline(always)]
            |bin, weight| add(&mut levels[bin], &mut windows[bin], weight),
        );
    }

    /// Mostly the bins soon have one level. If a block's first ones do, and no term would raise it, a term whose bin
    /// has it too needs no test and no scales of its own.
    ///
    /// # Safety
    /// The processor has AVX2 and FMA.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn add_by_vectors(&mut self, bins: &[u64], weights: &[f64]) {
        const SAMPLE: usize = 32;
        let mut levels = bins.iter().take(SAMPLE).map(|&bin| self.levels[bin as usize]);
        let Some(usual) = levels.next() else { return };
        let scales = *window::Scales::of(usual);
        let is_usual = levels.all(|level| level == usual)
            && weights.iter().fold(true, |all, &term| all & scales.hold(term));
        // SAFETY: the caller's contract.
        unsafe {
            match is_usual {
                true => self.add_with(
                    bins,
                    weights,
                    #[inline(always)]
                    |level, window, term| match *level == usual {
                        true => scales.add(window, term),
                        false => window::add_rarely(level, window, term),
                    },
                ),
                false => self.add_with(
                    bins,
                    weights,
                    #[inline(always)]
                    |level, window, term| window::add_by_vector(level, window, term),
                ),
            }
        }
    }
}

impl Sums for Windows {
    type Weight = f64;

    fn new(bins: usize) -> Result<Self> {
        Ok(Self {
            levels: host::zeros(bins)?,
            words: host::zeros(bins.saturating_add(1).saturating_mul(WINDOW))?,
        })
    }

    fn add(&mut self, bins: &[u64], weights: &[f64]) {
        #[cfg(target_arch = "x86_64")]
        if crate::cpu::has_vectors() {
            return crate::cpu::vectorized(
                #[inline(always)]
                // SAFETY: just checked.
                move || unsafe { self.add_by_vectors(bins, weights) },
            );
        }
        self.add_with(bins, weights, window::add);
    }

    fn merge(&mut self, mut other: Self) {
        let bins = self.levels.len();
        let own = self.levels.iter_mut().zip(aligned(&mut self.words, bins));
        own.zip(other.levels.into_iter().zip(&*aligned(&mut other.words, bins)))
            .for_each(|(own, its)| window::merge(own, its));
    }

    fn finish(mut self, sums: &mut [f64]) {
        let windows = self.levels.into_iter().zip(aligned(&mut self.words, sums.len()));
        sums.iter_mut()
            .zip(windows)
            .for_each(|(sum, (level, window))| *sum = fixed::round(level.into(), *window));
    }
}

/// Sums of floats, and the number of terms in each. A block is counted while it is still in the first cache.
pub struct Counted(Windows, Counts);

impl Sums for Counted {
    type Weight = f64;

    fn new(bins: usize) -> Result<Self> {
        Ok(Self(Windows::new(bins)?, Counts::new(bins)?))
    }

    fn add(&mut self, bins: &[u64], weights: &[f64]) {
        self.0.add(bins, weights);
        self.1.add(bins, &[1]);
    }

    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }

    fn finish(self, sums: &mut [f64]) {
        self.0.finish(sums);
    }

    fn take_counts(&mut self) -> Option<Counts> {
        Some(std::mem::take(&mut self.1))
    }
}

impl Accumulate {
    /// # Safety
    /// As for [`Algorithm::cpu`](super::Algorithm::cpu), and the weights are those of `S`.
    pub(super) unsafe fn run_on_cpu<S: Sums>(
        &self,
        cx: &dyn Cpu,
        operands: &Operands<'_>,
    ) -> Result<()> {
        let (pass, bounds, all) = (&operands.pass, Bounds::default(), Mutex::new(None::<S>));
        // A thread's sums should be far fewer than its terms.
        cx.sweep((pass.len / 8 / self.bins.max(1)).max(1), &|chunks| {
            let (mut evaluator, mut sums) = (Evaluator::new(pass), S::new(self.bins)?);
            for chunk in chunks.filter(|chunk| bounds.hold_before(chunk.start)) {
                evaluator.for_each_block(chunk, |block| {
                    sums.add(bounds.check(block, self.bins).unwrap_or_default(), block.result(1))
                });
            }
            // Threads that finish together merge in pairs, outside the lock.
            loop {
                let mut all = all.lock();
                let Some(other) = all.take() else { break *all = Some(sums) };
                drop(all);
                sums.merge(other);
            }
            Ok(())
        })?;
        self.subject.check_bounds(&[bounds.0.into_inner()], self.bins)?;
        let mut sums = all.into_inner().expect("there is a term");
        // SAFETY: the caller's contract.
        unsafe {
            if let Some(counts) = sums.take_counts() {
                counts.finish(&mut *operands.outputs[1].elements());
            }
            sums.finish(&mut *operands.outputs[0].elements());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    const BINS: usize = 5;

    /// The sums of two threads, which take blocks in turn.
    fn sums<S: Sums>(bins: &[u64], weights: &[S::Weight]) -> [S::Weight; BINS] {
        let mut threads = [(); 2].map(|()| S::new(BINS).unwrap());
        for (number, (bins, weights)) in bins.chunks(BLOCK).zip(weights.chunks(BLOCK)).enumerate() {
            threads[number % 2].add(bins, weights);
        }
        let ([mut first, second], mut sums) = (threads, [S::Weight::default(); BINS]);
        first.merge(second);
        first.finish(&mut sums);
        sums
    }

    /// The last bin is rare.
    fn skewed_bins(random: &mut StdRng) -> Vec<u64> {
        (0..20 * BLOCK + 3).map(|_| random.random_range(0..4 * 70 + 1) / 70).collect()
    }

    #[test]
    fn counts_outgrow_their_bytes() {
        let bins = skewed_bins(&mut StdRng::seed_from_u64(1));
        for weight in [1, -3_i64 as u64, u64::MAX / 3] {
            let count = |bin| bins.iter().filter(|&&other| other == bin as u64).count() as u64;
            let expected = std::array::from_fn(|bin| count(bin).wrapping_mul(weight));
            assert_eq!(sums::<Counts>(&bins, &vec![weight; bins.len()]), expected);
        }
    }

    #[test]
    fn a_bin_or_a_term_may_leave_the_usual_level() {
        let mut random = StdRng::seed_from_u64(2);
        let bins = skewed_bins(&mut random);
        for (rare_scale, outlier) in [(1.0, 1.0), (1e-40, 1e40), (1e40, f64::INFINITY)] {
            let scale = |bin| if bin == 4 { rare_scale } else { 1.0 };
            let mut weights: Vec<_> =
                bins.iter().map(|&bin| random.random_range(-1.0..1.0) * scale(bin)).collect();
            weights[17 * BLOCK + 100] = outlier;
            let expected = std::array::from_fn(|bin| {
                let own = bins.iter().zip(&weights).filter(|&(&other, _)| other == bin as u64);
                window::exact_sum(own.map(|(_, &weight)| weight))
            });
            assert_eq!(sums::<Windows>(&bins, &weights), expected);
        }
    }
}
