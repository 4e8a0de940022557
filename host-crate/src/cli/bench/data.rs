//! Seeded random inputs, made on every core and by no code that is under test.

use std::f32::consts::TAU;

use breakeven::Element;
use rayon::prelude::*;

/// Elements that a worker takes at a time when filling or checking.
pub const BLOCK: usize = 1 << 14;

/// The bits at `index` of sequence `seed`.
pub fn bits(seed: u64, index: usize) -> u32 {
    (scramble((seed << 48) + index as u64) >> 32) as u32
}

/// SplitMix64's output at `position`. Sums of these tell one bag of numbers from another.
pub fn scramble(position: u64) -> u64 {
    let mut state = position.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}

/// `n` elements, each made from its own random bits.
pub fn random<T: Send>(seed: u64, n: usize, from_bits: impl Fn(u32) -> T + Sync) -> Vec<T> {
    (0..n).into_par_iter().with_min_len(BLOCK).map(|index| from_bits(bits(seed, index))).collect()
}

/// Unsigned integers, uniform over all their values.
pub fn unsigned<T: Element>(seed: u64, n: usize) -> Vec<T> {
    let word = |index: usize| scramble((seed << 48) + index as u64) >> (64 - 8 * size_of::<T>());
    (0..n).into_par_iter().with_min_len(BLOCK).map(word).map(T::from_word).collect()
}

/// Uniform in [0, 2π).
pub fn angles(seed: u64, n: usize) -> Vec<f32> {
    random(seed, n, |bits| (bits >> 8) as f32 * (TAU / (1 << 24) as f32))
}

/// Whether `holds` is true of every index below `n`.
pub fn all(n: usize, holds: impl Fn(usize) -> bool + Sync) -> bool {
    let block =
        |start: usize| (start..n.min(start + BLOCK)).fold(true, |all, index| all & holds(index));
    (0..n).into_par_iter().step_by(BLOCK).all(block)
}
