//! Scattered sums on the CPU, in one pass: each thread has sums of its own.

use kernels::accumulate::fixed::{self, Term, WINDOW};
use parking_lot::Mutex;

use super::Accumulate;
use crate::algorithms::indexing::Bounds;
use crate::algorithms::{Cpu, Operands};
use crate::cpu::Evaluator;
use crate::{Element, Error, Result};

/// A bin's sum on the way.
pub trait Sum: Copy + Default + Send {
    type Weight: Element;

    fn add(&mut self, weight: Self::Weight);
    fn merge(&mut self, other: Self);
    fn finish(self) -> Self::Weight;
}

impl Sum for u64 {
    type Weight = u64;

    #[inline(always)]
    fn add(&mut self, weight: u64) {
        *self = self.wrapping_add(weight);
    }

    fn merge(&mut self, other: Self) {
        Sum::add(self, other);
    }

    fn finish(self) -> u64 {
        self
    }
}

/// A sum of floats, whose window moves up when a greater term comes. The words that it keeps are
/// those that it would have had all along.
#[derive(Clone, Copy, Default)]
pub struct Window {
    level: u32,
    words: [i64; WINDOW],
}

impl Window {
    #[cold]
    fn raise(&mut self, level: u32) {
        let by = level.saturating_sub(self.level) as usize;
        let words = std::array::from_fn(|word| self.words.get(word + by).copied().unwrap_or(0));
        *self = Self { level: level.max(self.level), words };
    }
}

impl Sum for Window {
    type Weight = f64;

    #[inline(always)]
    fn add(&mut self, weight: f64) {
        let term = Term::new(weight);
        if term.level > self.level {
            self.raise(term.level);
        }
        for number in 0..term.digits.len() {
            if let Some(word) = term.word(number, self.level) {
                self.words[word % WINDOW] += term.digits[number];
            }
        }
    }

    fn merge(&mut self, mut other: Self) {
        self.raise(other.level);
        other.raise(self.level);
        self.words.iter_mut().zip(other.words).for_each(|(word, more)| *word += more);
    }

    fn finish(self) -> f64 {
        fixed::round(self.level, self.words)
    }
}

impl Accumulate {
    /// # Safety
    /// As for [`Algorithm::cpu`](super::Algorithm::cpu), and the weights are those of `S`.
    pub(super) unsafe fn run_on_cpu<S: Sum>(
        &self,
        cx: &dyn Cpu,
        operands: &Operands<'_>,
    ) -> Result<()> {
        let (pass, bounds, all) = (&operands.pass, Bounds::default(), Mutex::new(Vec::<S>::new()));
        // A thread's sums should be far fewer than its terms.
        cx.sweep((pass.len / 8 / self.bins.max(1)).max(1), &|chunks| {
            let (mut evaluator, mut sums) = (Evaluator::new(pass), Vec::new());
            sums.try_reserve_exact(self.bins)
                .map_err(|_| Error::OutOfHostMemory(self.bins.saturating_mul(size_of::<S>())))?;
            sums.resize(self.bins, S::default());
            for chunk in chunks {
                evaluator.for_each_block(chunk, |block| {
                    let (bins, sums) =
                        (bounds.check(block, self.bins).unwrap_or_default(), &mut sums[..]);
                    bins.iter()
                        .zip(block.result(1))
                        .for_each(|(&bin, &weight)| sums[bin as usize].add(weight));
                });
            }
            match &mut *all.lock() {
                first if first.is_empty() => *first = sums,
                all => all.iter_mut().zip(sums).for_each(|(sum, more)| sum.merge(more)),
            }
            Ok(())
        })?;
        self.subject.check_bounds(&[bounds.0.into_inner()], self.bins)?;
        // SAFETY: the caller's contract.
        let output = unsafe { &mut *operands.outputs[0].elements::<S::Weight>() };
        output.iter_mut().zip(all.into_inner()).for_each(|(to, sum)| *to = sum.finish());
        Ok(())
    }
}
