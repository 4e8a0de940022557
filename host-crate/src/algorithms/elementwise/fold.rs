//! A reduction on one thread. Floats keep their order, with a tile's lanes side by side in vectors.

use kernels::block::merge_pairwise;
use kernels::ops::fold::{FirstGreatest, FloatSum, Fold, FoldKind, LANES, Moments, Partial, TILE};
use kernels::ops::{Op, cast};

use super::tree::Tree;
use crate::cpu::{Block, Folded, PART_BYTES, extreme, place_of, vectorized};
use crate::program::Callee;
use crate::{Dtype, Element, with_dtype};

type Lanes = [[u64; LANES]; 3];

/// Reduces aligned runs of tiles, whose elements arrive in order.
#[repr(C, align(64))]
pub struct Reducer {
    /// Each word of the state, for all lanes of the current tile. It comes first to be aligned.
    lanes: Lanes,
    /// Which of the pass's folds it is.
    number: usize,
    fold: FoldKind,
    has_one_zero: bool,
    absorb: fn(&mut Self, &Block<'_>),
    /// The index after the last element absorbed.
    next: usize,
    tiles: Tree,
    /// The state of a fold in which the order makes no difference, and which needs no lanes.
    total: Partial,
}

impl Reducer {
    pub fn new(number: usize, folded: &Folded) -> Self {
        let &Folded { fold, dtype, has_one_zero, .. } = folded;
        let absorb: fn(&mut Self, &Block<'_>) = match (fold, folded.callee) {
            (FoldKind::FloatSum, Some(Callee::Builtin(Op::Mul, _))) => match dtype {
                Dtype::F32 => Self::add_products::<f32>,
                _ => Self::add_products::<f64>,
            },
            (FoldKind::FloatSum, Some(_)) => Self::absorb_floats::<FloatSum, f32>,
            (FoldKind::FloatSum, None) => Self::absorb_floats::<FloatSum, f64>,
            (FoldKind::Moments, _) => Self::absorb_floats::<Moments, f64>,
            (FoldKind::IntegerSum, _) => with_dtype!(dtype, T => Self::add_integers::<T>),
            (_, Some(Callee::Builtin(Op::MinKey, _))) => {
                with_dtype!(dtype, T => Self::compare::<T, false>)
            }
            _ => with_dtype!(dtype, T => Self::compare::<T, true>),
        };
        let (lanes, tiles) = ([[0; LANES]; 3], Tree::new(fold));
        Self { lanes, number, fold, has_one_zero, absorb, next: 0, tiles, total: [0; 3] }
    }

    pub fn absorb(&mut self, block: &Block<'_>) {
        (self.absorb)(self, block);
    }

    /// The total of the run, after which another may begin.
    pub fn take(&mut self) -> Partial {
        match self.fold {
            FoldKind::FloatSum | FoldKind::Moments if self.next.is_multiple_of(TILE) => {}
            FoldKind::FloatSum => self.close_tile::<FloatSum>(),
            FoldKind::Moments => self.close_tile::<Moments>(),
            _ => return std::mem::take(&mut self.total),
        }
        self.tiles.take()
    }

    fn add_integers<T: Element>(&mut self, block: &Block<'_>) {
        let [items, _] = block.folded::<T>(self.number);
        let sum = vectorized(
            #[inline(always)]
            || match T::DTYPE {
                Dtype::Bool | Dtype::U8 => sum_in_parts::<T, u16>(items, 1 << 8, u16::wrapping_add),
                Dtype::I8 | Dtype::U16 | Dtype::I16 => {
                    sum_in_parts(items, 1 << 15, i32::wrapping_add)
                }
                _ => sum_in_parts(items, usize::MAX, u64::wrapping_add),
            },
        );
        self.total[0] = self.total[0].wrapping_add(sum);
    }

    /// Only the extreme of each part becomes a key, and only the best one's place is sought.
    fn compare<T: Element, const IS_GREATEST: bool>(&mut self, block: &Block<'_>) {
        let ([items, _], each) = (block.folded::<T>(self.number), PART_BYTES / size_of::<T>());
        vectorized(
            #[inline(always)]
            || {
                let mut best = None;
                for (number, part) in items.chunks(each).enumerate() {
                    let found = match extreme::<T, IS_GREATEST>(part) {
                        zero if self.has_one_zero && zero == T::default() => T::default(),
                        found => found,
                    };
                    let key = match IS_GREATEST {
                        true => found.to_key(),
                        false if found.is_nan() => u64::MAX,
                        false => !found.to_key(),
                    };
                    if key > self.total[0] || self.total == [0; 3] && best.is_none() {
                        (self.total[0], best) = (key, Some((found, number * each, part)));
                    }
                }
                if let (Some((found, first, part)), FoldKind::FirstGreatest) = (best, self.fold) {
                    let place =
                        block.range.start + first + place_of(found, part, self.has_one_zero);
                    self.total = FirstGreatest::absorb([0; 3], self.total[0], place as u64);
                }
            },
        );
    }

    fn absorb_floats<F: Fold, T: Element>(&mut self, block: &Block<'_>) {
        self.absorb_terms::<F, T>(block, |item, _| cast(item));
    }

    fn add_products<T: Element>(&mut self, block: &Block<'_>) {
        self.absorb_terms::<FloatSum, T>(block, |a, b| cast::<T, f64>(a) * cast::<T, f64>(b));
    }

    #[inline(always)]
    fn absorb_terms<F: Fold, T: Element>(
        &mut self,
        block: &Block<'_>,
        term: impl Fn(T, T) -> f64 + Copy,
    ) {
        let mut operands = block.folded::<T>(self.number);
        self.next = block.range.start;
        vectorized(
            #[inline(always)]
            move || {
                while !operands[0].is_empty() {
                    let first = self.next % LANES;
                    let len = operands[0].len().min(LANES - first);
                    let [(a, a_rest), (b, b_rest)] = operands.map(|items| items.split_at(len));
                    // A row of known length needs no loop for its remainder.
                    match len {
                        LANES => {
                            absorb_row::<F, T>(&mut self.lanes, 0, &a[..LANES], &b[..LANES], term)
                        }
                        _ => absorb_row::<F, T>(&mut self.lanes, first, a, b, term),
                    }
                    (self.next, operands) = (self.next + len, [a_rest, b_rest]);
                    if self.next.is_multiple_of(TILE) {
                        self.close_tile::<F>();
                    }
                }
            },
        );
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

/// The wrapping sum in 64 bits, of parts whose own sums fit an `S`.
#[inline(always)]
fn sum_in_parts<T: Element, S: Element>(items: &[T], part: usize, add: impl Fn(S, S) -> S) -> u64 {
    let mut total = 0_u64;
    for part in items.chunks(part) {
        let sum = part.iter().fold(S::default(), |sum, &item| add(sum, cast(item)));
        total = total.wrapping_add(cast(sum));
    }
    total
}

#[inline(always)]
fn absorb_row<F: Fold, T: Element>(
    lanes: &mut Lanes,
    first: usize,
    a: &[T],
    b: &[T],
    term: impl Fn(T, T) -> f64,
) {
    assert!(a.len() == b.len() && first <= LANES && a.len() <= LANES - first);
    for at in 0..a.len() {
        let state = F::absorb(lane::<F>(lanes, first + at), term(a[at], b[at]).to_bits(), 0);
        set_lane::<F>(lanes, first + at, state);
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
