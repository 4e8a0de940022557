//! Sums by key, in as few passes over the keys as may be.
//!
//! The number of bins has to be known at once, so these sums cannot wait to share a program with later ones. Yet a
//! mean by group sums weights and then counts the same keys. A thread therefore remembers its latest sum.

use std::cell::Cell;

use super::{Layout, Tensor};
use crate::algorithms::accumulate::{Accumulate, TERMS_PER_BIN, Weights};
use crate::algorithms::indexing::Subject;
use crate::graph::WeakExpr;
use crate::{Dtype, Engine, Error, Result, s};

struct Latest {
    keys: (WeakExpr, Layout, Dtype),
    sums: Sums,
}

enum Sums {
    /// Sums that were left lazy. Until they are computed, other sums of the same keys take their range.
    Lazy { range: usize, sums: WeakExpr },
    /// Sums of weights that were evaluated, perhaps together with the counts.
    Weighted { least_len: usize, counts: Option<Vec<i64>> },
}

thread_local! {
    static LATEST: Cell<Option<Latest>> = const { Cell::new(None) };
    /// Whether the latest sum counted the keys of a weighted one. The next weighted one then expects that too, and
    /// makes the counts in its own pass, so that the keys are read or uploaded once.
    static EXPECTS_COUNTS: Cell<bool> = const { Cell::new(false) };
}

impl Tensor<'_> {
    /// The sum of the `weights` of each key from 0 up, or else its count.
    pub(super) fn binned(&self, weights: Option<&Self>, least_len: usize) -> Result<Self> {
        let expects_counts = EXPECTS_COUNTS.replace(false);
        let (laid, dtype) = (self.laid()?, self.dtype()?);
        let keys = laid.elements.get();
        let is_alike = |Latest { keys: (elements, layout, its), .. }: &Latest| {
            elements.is(&keys) && *layout == laid.layout && *its == dtype
        };
        let remember = |sums| {
            let keys = (WeakExpr::of(&keys), laid.layout.clone(), dtype);
            LATEST.set(Some(Latest { keys, sums }));
        };

        let mut known_range = None;
        match LATEST.take().filter(is_alike).map(|latest| latest.sums) {
            Some(Sums::Lazy { range, sums }) if sums.is_pending() => known_range = Some(range),
            Some(Sums::Weighted { least_len: its, counts })
                if weights.is_none() && its == least_len =>
            {
                EXPECTS_COUNTS.set(true);
                if let Some(counts) = counts {
                    let shape = [counts.len()];
                    return Self::from_vec(counts, shape);
                }
            }
            _ => {}
        }
        if known_range.is_none()
            && let Some(range) = self.likely_range(least_len)
        {
            // Keys on the device cost next to nothing to read again.
            let also_counts = expects_counts
                && keys.is_fixed_on_host()
                && range <= laid.layout.len() / TERMS_PER_BIN;
            let evaluated = match weights.filter(|_| also_counts) {
                Some(weights) => (self.summed_and_counted_now(weights, range))
                    .map(|(sums, counts)| (sums, Some(counts))),
                None => self.summed_now(weights, range).map(|sums| (sums, None)),
            };
            match evaluated {
                Ok((sums, counts)) => {
                    if weights.is_some() {
                        remember(Sums::Weighted { least_len, counts });
                    }
                    return Ok(sums);
                }
                // A key was out of range after all. Any other bad input is met again below.
                Err(Error::Invalid(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let range = known_range.map_or_else(|| self.counts_up_to(), Ok)?;
        let sums = self.summed(weights, range.max(least_len))?;
        remember(Sums::Lazy { range, sums: WeakExpr::of(&sums.valid()?.elements.get()) });
        Ok(sums)
    }

    /// The range of many keys, if samples from both ends agree on it, or lie within `least_len`. Counting checks
    /// each key anyway, so a guess saves a pass over them.
    fn likely_range(&self, least_len: usize) -> Option<usize> {
        const LEAST_KEYS: usize = 1 << 20;
        let &[len @ (LEAST_KEYS..)] = self.laid().ok()?.shape() else { return None };
        let sample = (len / 256) as isize;
        let range_of = |keys: Self| keys.counts_up_to().ok().map(|range| range.max(least_len));
        let range = range_of(self.index(s![..sample]))?;
        (range_of(self.index(s![-sample..]))? == range).then_some(range)
    }

    fn summed(&self, weights: Option<&Self>, bins: usize) -> Result<Self> {
        let (one, bins) = (Self::scalar(1_i64), Layout::checked_len(&[bins])?);
        self.scattered_sums(weights.unwrap_or(&one), bins, Subject::default())
    }

    fn summed_now(&self, weights: Option<&Self>, bins: usize) -> Result<Self> {
        let sums = self.summed(weights, bins)?;
        Engine::current().evaluate(&[&sums]).map(|()| sums)
    }

    /// Evaluates the sums of floats and their counts, in one pass.
    fn summed_and_counted_now(&self, weights: &Self, bins: usize) -> Result<(Self, Vec<i64>)> {
        let both =
            Accumulate { bins, weights: Weights::CountedFloats, subject: Subject::default() };
        let (engine, mut outputs) = (Engine::current(), self.accumulated(weights, both)?);
        engine.evaluate(&[&outputs[0], &outputs[1]])?;
        let counts = engine.to_vec(&outputs[1])?;
        Ok((outputs.swap_remove(0), counts))
    }
}
