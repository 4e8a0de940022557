//! Runs a loop of stencils several steps at a time, so that what a step writes is still cached
//! when the next one reads it.
//!
//! The steps, or levels, write two arrays in turn. Each thread takes a piece of the array through
//! a band of levels, every level a little behind the one before. A level stops short of the piece's
//! ends, where it would need the neighbour's results. The gaps are filled once all pieces are done.
//! No element is computed twice.
//!
//! ```text
//! level 2   ------\ gap /------\ gap /------
//! level 1   -------\   /--------\   /-------
//! level 0   --------\ /----------\ /--------
//!             piece      piece       piece
//! ```

use std::ops::Range;

use super::{BLOCK, Evaluator, ThreadBudget};
use crate::Result;
use crate::memory::Array;
use crate::program::Pass;

/// What a band keeps in a core's own cache, which two threads may share.
const CACHED_BYTES: usize = 384 << 10;

/// Elements that a level computes before the next has its turn.
const WAVE: usize = 16 * BLOCK;

/// Shorter arrays stay cached from step to step anyway.
pub const LEAST_LEN: usize = 1 << 17;

/// The most bytes between an element and one that it reads: a band then has two levels.
pub const MOST_REACH: usize = CACHED_BYTES / 4;

/// A pass and its one output.
pub type Level<'a> = (Pass<'a>, [Array<'a>; 1]);

/// How levels are cut into bands, and an array into pieces.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    len: usize,
    /// How far a level is behind the one before. It is no less than any reaches.
    lag: usize,
    /// Levels in a band.
    depth: usize,
    pieces: usize,
}

impl Tiling {
    /// For `levels` over `len` elements of `size` bytes, which read up to `reach` elements away.
    /// There is none if no band could have two levels.
    pub fn new(
        len: usize,
        size: usize,
        reach: usize,
        levels: usize,
        threads: usize,
    ) -> Option<Self> {
        let lag = reach.max(1).next_multiple_of(BLOCK);
        // The gaps at a piece's two ends must not meet.
        let most_depth = (CACHED_BYTES / (2 * lag * size)).min(len / threads / (2 * lag));
        let depth = levels.div_ceil(levels.div_ceil(most_depth.max(1)));
        // Spare pieces help threads finish together, but their gaps are fetched a second time.
        let pieces = threads * (len / threads / (4 * depth * lag)).clamp(1, 4);
        (depth > 1).then_some(Self { len, lag, depth, pieces })
    }

    /// Where a piece starts.
    fn start(self, piece: usize) -> usize {
        if piece == self.pieces { self.len } else { self.len / BLOCK * piece / self.pieces * BLOCK }
    }

    /// The gap that a level leaves around the start of a piece.
    fn gap(self, piece: usize, level: usize) -> Range<usize> {
        let half = if piece.is_multiple_of(self.pieces) { 0 } else { level * self.lag };
        self.start(piece) - half..self.start(piece) + half
    }

    /// What a level computes of a piece before the gaps are filled.
    fn inside(self, piece: usize, level: usize) -> Range<usize> {
        self.gap(piece, level).end..self.gap(piece + 1, level).start
    }

    /// Has `compute` cover the `region` of each of `depth` levels, a wave at a time.
    fn sweep(
        self,
        depth: usize,
        region: impl Fn(usize) -> Range<usize>,
        mut compute: impl FnMut(usize, Range<usize>),
    ) {
        let end = region(depth - 1).end + (depth - 1) * self.lag;
        for front in (region(0).start..end.max(region(0).end)).step_by(WAVE) {
            for level in 0..depth {
                let Range { start, end } = region(level);
                let behind =
                    |front: usize| front.saturating_sub(level * self.lag).clamp(start, end);
                compute(level, behind(front)..behind(front + WAVE));
            }
        }
    }
}

/// Computes every level.
///
/// # Safety
/// The outputs are two host arrays in turn, of the tiling's length, which nobody else uses. A level
/// reads neither but the one that the level before wrote, and that only within the tiling's reach.
pub unsafe fn run(threads: ThreadBudget<'_>, levels: &[Level<'_>], tiling: Tiling) -> Result<()> {
    for band in levels.chunks(tiling.depth) {
        for region in [Tiling::inside, Tiling::gap] {
            threads.share(tiling.pieces, &|pieces| {
                let mut evaluators: Vec<_> = (band.iter().enumerate())
                    .map(|(level, (pass, output))| Evaluator::relaying(pass, output, level > 0))
                    .collect();
                for piece in pieces {
                    let region = |level| region(tiling, piece, level);
                    // SAFETY: the caller's contract. What a level overwrites, the one before has
                    // read for the last time, and no other piece or gap reaches.
                    tiling.sweep(band.len(), region, |level, range| unsafe {
                        evaluators[level].run(range, |_| ())
                    });
                }
            })?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]
        #[test]
        fn every_element_is_computed_once_from_the_level_before(
            len in 1_usize..80_000,
            reach in 0_usize..2000,
            levels in 2_usize..12,
            threads in 1_usize..5,
            backwards: bool,
        ) {
            let Some(tiling) = Tiling::new(len, 8, reach, levels, threads) else { return Ok(()) };
            // How many levels are behind each element of the two arrays.
            let mut pair = [vec![0; len], vec![0; len]];
            for region in [Tiling::inside, Tiling::gap] {
                for piece in 0..tiling.pieces {
                    let piece = if backwards { tiling.pieces - 1 - piece } else { piece };
                    tiling.sweep(tiling.depth, |level| region(tiling, piece, level), |level, range| {
                        if !range.is_empty() {
                            let read = range.start.saturating_sub(reach)..len.min(range.end + reach);
                            assert!(pair[level % 2][read].iter().all(|&done| done == level));
                        }
                        for done in &mut pair[(level + 1) % 2][range] {
                            assert_eq!(std::mem::replace(done, level + 1), level.saturating_sub(1));
                        }
                    });
                }
            }
            prop_assert!(pair[tiling.depth % 2].iter().all(|&done| done == tiling.depth));
        }
    }
}
