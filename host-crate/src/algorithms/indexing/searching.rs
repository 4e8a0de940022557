//! Sorted search on the CPU: by halving, or for close integers in a table of every answer.

use kernels::indexing::ranks;

use super::Side;
use crate::Element;

/// Searches that advance in step.
const BATCH: usize = 16;

/// A table is made only for so many searches for each of its answers.
const SEARCHES_PER_ANSWER: usize = 8;

/// So many answers stay in the second cache. More are read no quicker than fewer elements are halved.
const CACHED_ANSWERS: usize = 1 << 16;

/// Checking the order of so many elements takes about as long as one search.
const CHECKS_PER_SEARCH: usize = 16;

pub struct Searcher<'s, T> {
    sorted: &'s [T],
    side: Side,
    /// The rank of each integer from the first element to the last, and then of all above. It is empty if
    /// that is not worthwhile.
    answers: Vec<u64>,
}

impl<'s, T: Element> Searcher<'s, T> {
    /// One that is good for so many searches.
    pub fn new(sorted: &'s [T], side: Side, searches: usize) -> Self {
        let mut searcher = Self { sorted, side, answers: Vec::new() };
        let most = (searches / SEARCHES_PER_ANSWER).min(CACHED_ANSWERS.max(sorted.len()));
        if let [first, .., last] = sorted
            && !T::DTYPE.is_float()
            && last.to_key().wrapping_sub(first.to_key()) < most as u64
            && sorted.len() / CHECKS_PER_SEARCH <= searches
            // Elements that are out of order have to give the GPU's results too.
            && sorted.is_sorted()
        {
            let integers: Vec<_> = (first.to_key()..=last.to_key()).map(T::from_key).collect();
            let mut answers = vec![sorted.len() as u64; integers.len() + 1];
            searcher.halve(&integers, &mut answers[..integers.len()]);
            searcher.answers = answers;
        }
        searcher
    }

    pub fn rank(&self, values: &[T], output: &mut [u64]) {
        let Some(last) = self.answers.len().checked_sub(1) else {
            return self.halve(values, output);
        };
        let first = self.sorted[0].to_key();
        for (rank, value) in output.iter_mut().zip(values) {
            let place = value.to_key().wrapping_sub(first).min(last as u64);
            let answer = self.answers[place as usize];
            *rank = std::hint::select_unpredictable(value.to_key() < first, 0, answer);
        }
    }

    fn halve(&self, values: &[T], output: &mut [u64]) {
        for (output, values) in output.chunks_mut(BATCH).zip(values.chunks(BATCH)) {
            let batch = std::array::from_fn(|index| values[index.min(values.len() - 1)]);
            let ranks = match self.side {
                Side::Left => ranks::<T, false, BATCH>(self.sorted, batch),
                Side::Right => ranks::<T, true, BATCH>(self.sorted, batch),
            };
            output.copy_from_slice(&ranks[..values.len()]);
        }
    }
}
