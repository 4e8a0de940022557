//! A reduction on one thread, with a tile's lanes side by side in vectors.

use kernels::block::merge_pairwise;
use kernels::ops::fold::{Fold, FoldKind, LANES, Partial, TILE};
use kernels::with_fold;

use super::tree::Tree;
use crate::cpu::vectorized;

type Lanes = [[u64; LANES]; 3];

/// Reduces aligned runs of tiles, whose elements arrive in order.
#[repr(C, align(64))]
pub struct Reducer {
    /// Each word of the state, for all lanes of the current tile. It comes first to be aligned.
    lanes: Lanes,
    fold: FoldKind,
    /// The index after the last element absorbed.
    next: usize,
    tiles: Tree,
}

impl Reducer {
    pub fn new(fold: FoldKind) -> Self {
        Self { fold, lanes: [[0; LANES]; 3], next: 0, tiles: Tree::new(fold) }
    }

    /// Absorbs `words`, the first of which has the index `start`.
    pub fn absorb(&mut self, start: usize, words: &[u64]) {
        self.next = start;
        with_fold!(self.fold, F => vectorized(#[inline(always)] || self.absorb_as::<F>(words)));
    }

    /// The total of the run, after which another may begin.
    pub fn take(&mut self) -> Partial {
        if !self.next.is_multiple_of(TILE) {
            with_fold!(self.fold, F => vectorized(#[inline(always)] || self.close_tile::<F>()));
        }
        self.tiles.take()
    }

    #[inline(always)]
    fn absorb_as<F: Fold>(&mut self, mut words: &[u64]) {
        while !words.is_empty() {
            let first_lane = self.next % LANES;
            let (row, rest) = words.split_at(words.len().min(LANES - first_lane));
            // A row of known length needs no loop for its remainder.
            match <&[u64; LANES]>::try_from(row) {
                Ok(whole) => absorb_row::<F>(&mut self.lanes, 0, whole, self.next),
                Err(_) => absorb_row::<F>(&mut self.lanes, first_lane, row, self.next),
            }
            self.next += row.len();
            if self.next.is_multiple_of(TILE) {
                self.close_tile::<F>();
            }
            words = rest;
        }
    }

    #[inline(always)]
    fn close_tile<F: Fold>(&mut self) {
        let start = (self.next - 1) / TILE * TILE;
        // Levels of fixed width become vector code. Lanes that absorbed nothing change nothing.
        merge_pairs::<F, 64>(&mut self.lanes);
        merge_pairs::<F, 32>(&mut self.lanes);
        merge_pairs::<F, 16>(&mut self.lanes);
        let sixteen: [Partial; 16] = std::array::from_fn(|number| lane::<F>(&self.lanes, number));
        self.tiles.push(start, merge_pairwise(sixteen, F::merge));
        self.lanes[..F::WORDS].fill([0; LANES]);
    }
}

#[inline(always)]
fn absorb_row<F: Fold>(lanes: &mut Lanes, first_lane: usize, row: &[u64], start: usize) {
    for (offset, &word) in row.iter().enumerate() {
        let state = F::absorb(lane::<F>(lanes, first_lane + offset), word, (start + offset) as u64);
        set_lane::<F>(lanes, first_lane + offset, state);
    }
}

/// Puts the merges of the first `PAIRS` pairs of lanes in the first lanes.
#[inline(always)]
fn merge_pairs<F: Fold, const PAIRS: usize>(lanes: &mut Lanes) {
    let mut merged = [[0; PAIRS]; 3];
    #[expect(clippy::needless_range_loop, reason = "the index is into each word's lanes")]
    for pair in 0..PAIRS {
        let state = F::merge(lane::<F>(lanes, 2 * pair), lane::<F>(lanes, 2 * pair + 1));
        [merged[0][pair], merged[1][pair], merged[2][pair]] = state;
    }
    for word in 0..F::WORDS {
        lanes[word][..PAIRS].copy_from_slice(&merged[word]);
    }
}

#[inline(always)]
fn lane<F: Fold>(lanes: &Lanes, lane: usize) -> Partial {
    let word = |word: usize| if word < F::WORDS { lanes[word][lane] } else { 0 };
    [word(0), word(1), word(2)]
}

#[inline(always)]
fn set_lane<F: Fold>(lanes: &mut Lanes, lane: usize, state: Partial) {
    for word in 0..F::WORDS {
        lanes[word][lane] = state[word];
    }
}
