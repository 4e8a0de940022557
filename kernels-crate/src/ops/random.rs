//! Seeded random numbers, each a function of its index alone, so that any device or thread can
//! make any part of a stream. They are not fit for cryptography.

use crate::element::{Dtype, Element};

/// 2^64 over the golden ratio. It is odd, so its multiples visit every word.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The 64 random bits at `index` in the stream of `seed`.
#[inline(always)]
pub fn bits(seed: u64, index: u64) -> u64 {
    let key = mix(seed.wrapping_add(GOLDEN));
    // The inner round alone is SplitMix64, all of whose streams are shifts of one another.
    mix(mix(index.wrapping_mul(GOLDEN).wrapping_add(key)) ^ key)
}

/// Turns random bits into an element: uniform in [0, 1) for floats, and over the type for the rest.
#[inline(always)]
pub fn uniform<T: Element>(bits: u64) -> T {
    T::from_word(match T::DTYPE {
        Dtype::F32 => ((bits >> 40) as i32 as f32 / (1 << 24) as f32).to_word(),
        Dtype::F64 => ((bits >> 11) as i64 as f64 / (1_i64 << 53) as f64).to_word(),
        _ => bits,
    })
}

/// A bijection in which each input bit flips half of the output bits (Stafford's "Mix13").
#[inline(always)]
fn mix(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
