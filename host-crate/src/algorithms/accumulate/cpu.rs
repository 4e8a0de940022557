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
        host::prefetch(host::Cache::First, weights.as_ptr().wrapping_add(BLOCK).cast(), 1);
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
                move || {
                    self.add_with(
                        bins,
                        weights,
                        // SAFETY: just checked.
                        #[inline(always)]
                        |level, window, term| unsafe { window::add_by_vector(level, window, term) },
                    );
                },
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
        // SAFETY: the caller's contract.
        let output = unsafe { &mut *operands.outputs[0].elements() };
        all.into_inner().expect("there is a term").finish(output);
        Ok(())
    }
}
