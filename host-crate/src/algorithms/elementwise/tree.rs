//! Merges the partial results of aligned runs of tiles, in the order of [`kernels::ops::fold`].

use kernels::ops::fold::{Fold, FoldKind, Partial};
use kernels::with_fold;
use smallvec::SmallVec;

/// One fold's tree, built from left to right out of whole subtrees.
pub struct Tree {
    fold: FoldKind,
    /// Subtrees that wait for their right neighbour, each with its first element's index.
    open: SmallVec<[(usize, Partial); 8]>,
}

impl Tree {
    pub fn new(fold: FoldKind) -> Self {
        Self { fold, open: SmallVec::new() }
    }

    /// Adds the next subtree. The more zeros an index ends in, the higher up the runs on either
    /// side of it meet, so whatever meets lower down is merged first.
    pub fn push(&mut self, start: usize, partial: Partial) {
        self.merge_below(start.trailing_zeros());
        self.open.push((start, partial));
    }

    /// The total, which leaves the tree empty.
    pub fn take(&mut self) -> Partial {
        self.merge_below(u32::MAX);
        self.open.pop().map_or([0; 3], |(_, total)| total)
    }

    fn merge_below(&mut self, height: u32) {
        while let [.., (_, earlier), (start, later)] = &mut self.open[..]
            && start.trailing_zeros() < height
        {
            *earlier = with_fold!(self.fold, F => F::merge(*earlier, *later));
            self.open.pop();
        }
    }
}
