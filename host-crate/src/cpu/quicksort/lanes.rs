//! What the sort needs of a processor's vectors.

use kernels::sort::Code;

/// One bit for each lane.
pub type Mask = u32;

/// The mask of the first `count` lanes.
#[inline(always)]
pub fn first(count: usize) -> Mask {
    (1 << count) - 1
}

/// A vector of words, in one set of instructions.
///
/// Every method needs those instructions, and one with a pointer needs its words to exist there.
pub trait Vector: Copy {
    type Word: Code;
    const LANES: usize;

    /// Runs `work` compiled for the instructions. Only code inlined into it gains.
    unsafe fn compiled<R>(work: impl FnOnce() -> R) -> R;

    unsafe fn splat(word: Self::Word) -> Self;
    /// The lanes after the first `count` get the greatest word.
    unsafe fn load(from: *const Self::Word, count: usize) -> Self;
    unsafe fn store(self, to: *mut Self::Word, count: usize);
    /// Of the first `count` lanes, stores the masked ones from `low` on, and the others just before `high`.
    /// It may spoil a vector's length at both places, which are the same or do not overlap.
    unsafe fn split(self, mask: Mask, count: usize, low: *mut Self::Word, high: *mut Self::Word);

    unsafe fn less(self, other: Self) -> Mask;
    /// The greater word in the masked lanes, and the lesser in the others.
    unsafe fn pick(self, other: Self, mask: Mask) -> Self;
    /// Swaps each two lanes whose numbers differ in the bits of `apart`.
    unsafe fn swap(self, apart: usize) -> Self;
    /// The first or second `half` of the lanes of both, in turns.
    unsafe fn interleave(self, other: Self, half: usize) -> Self;
}
