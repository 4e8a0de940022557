//! Scattered sums on the CPU, in one pass: each thread has sums of its own.

use std::array::from_fn;

use kernels::accumulate::fixed::{self, Term, WINDOW};
use parking_lot::Mutex;

use super::Accumulate;
use crate::algorithms::indexing::Bounds;
use crate::algorithms::{Cpu, Operands};
use crate::cpu::{BLOCK, Evaluator, vectorized};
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

/// A block that is read where it lies is followed by the next. Scattering leaves memory idle, so
/// that is the time to fetch it.
#[inline(always)]
fn fetch_next_block<T>(element: &T) {
    host::prefetch(host::Cache::First, std::ptr::from_ref(element).wrapping_add(BLOCK).cast(), 1);
}

impl Sums for Vec<u64> {
    type Weight = u64;

    fn new(bins: usize) -> Result<Self> {
        host::zeros(bins)
    }

    fn add(&mut self, bins: &[u64], weights: &[u64]) {
        let sums = &mut self[..];
        for (bin, weight) in bins.iter().zip(weights) {
            fetch_next_block(bin);
            sums[*bin as usize] = sums[*bin as usize].wrapping_add(*weight);
        }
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
    words: Vec<i64>,
    /// Those of a block's terms: a zero and the three digits of each, and a last zero.
    digits: Vec<i64>,
}

type Window = [i64; WINDOW];

/// What is left of a window whose level rises by `rise`.
fn raised(window: &Window, rise: u8) -> Window {
    from_fn(|word| window.get(word + usize::from(rise)).copied().unwrap_or(0))
}

/// Adds a window of any level to another.
#[cold]
fn merge((level, window): (&mut u8, &mut Window), (its_level, its): (u8, &Window)) {
    let top = its_level.max(*level);
    let (own, more) = (raised(window, top - *level), raised(its, top - its_level));
    (*level, *window) = (top, from_fn(|word| own[word] + more[word]));
}

impl Sums for Windows {
    type Weight = f64;

    fn new(bins: usize) -> Result<Self> {
        Ok(Self {
            levels: host::zeros(bins)?,
            words: host::zeros(bins.saturating_mul(WINDOW))?,
            digits: vec![0; (BLOCK + 1) * WINDOW],
        })
    }

    fn add(&mut self, bins: &[u64], weights: &[f64]) {
        let (levels, windows, digits) =
            (&mut self.levels[..], self.words.as_chunks_mut().0, &mut self.digits[..]);
        let mut own_levels = [0; BLOCK];
        vectorized(
            #[inline(always)]
            || {
                for ((&weight, level), window) in
                    weights.iter().zip(&mut own_levels).zip(digits.as_chunks_mut().0)
                {
                    let Term { level: own, digits: [low, middle, high] } = Term::new(weight);
                    (*level, *window) = (own as u8, [0, low, middle, high]);
                }
                let terms = bins.iter().zip(weights).zip(&own_levels);
                for (number, ((bin, weight), &own)) in terms.enumerate() {
                    fetch_next_block(bin);
                    fetch_next_block(weight);
                    let (level, window) = (&mut levels[*bin as usize], &mut windows[*bin as usize]);
                    let from = |word: usize| {
                        digits[number * WINDOW + word..]
                            .first_chunk()
                            .expect("a window follows each term")
                    };
                    // Nearly every term is at its bin's level or just below, and is then one vector's addition.
                    match level.wrapping_sub(own) {
                        below @ (0 | 1) => {
                            let more: Window = *from(below.into());
                            *window = from_fn(|word| window[word] + more[word]);
                        }
                        _ => merge((level, window), (own, from(0))),
                    }
                }
            },
        );
    }

    fn merge(&mut self, other: Self) {
        let own = self.levels.iter_mut().zip(self.words.as_chunks_mut().0);
        own.zip(other.levels.into_iter().zip(other.words.as_chunks().0))
            .for_each(|(own, its)| merge(own, its));
    }

    fn finish(self, sums: &mut [f64]) {
        let windows = self.levels.into_iter().zip(self.words.as_chunks().0);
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
            for chunk in chunks {
                evaluator.for_each_block(chunk, |block| {
                    sums.add(bounds.check(block, self.bins).unwrap_or_default(), block.result(1))
                });
            }
            match &mut *all.lock() {
                Some(all) => all.merge(sums),
                first => *first = Some(sums),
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
