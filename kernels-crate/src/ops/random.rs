//! Seeded random numbers, each a function of its index alone, so that any device or thread can
//! make any part of a stream. They are not fit for cryptography.

use core::f64::consts::FRAC_PI_2;

use super::math::angle::Angle;
use super::math::{self, Float, fma, trigonometry};
use crate::element::{Dtype, Element};

/// 2^64 over the golden ratio. It is odd, so its multiples visit every word.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Each distribution flips other bits of the seed, so that one seed gives unrelated numbers in
/// each. These are the first fractional bits of √2, √3 and √5.
const NORMAL: u64 = 0x6a09_e667_f3bc_c908;
const INTEGER: u64 = 0xbb67_ae85_84ca_a73b;
const WIDE_INTEGER: u64 = 0x3c6e_f372_fe94_f82b;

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

/// The standard normal number at `index` in the stream of `seed`.
#[inline(always)]
pub fn normal<T: Float>(seed: u64, index: u64) -> T {
    let word = bits(seed ^ NORMAL, index);
    // One word has bits enough for both parts of an `f32`.
    box_muller(word, if T::WIDTH == 32 { word << 40 } else { mix(word.wrapping_add(GOLDEN)) })
}

/// Box and Muller's transform of the top bits of two words.
///
/// The radius takes 40 bits for an `f32` and 64 for an `f64`, so that it reaches 7.5 and 9.4.
#[inline(always)]
pub fn box_muller<T: Float>(for_radius: u64, for_angle: u64) -> T {
    let width = if T::WIDTH == 32 { 20 } else { 32 };
    let unit = T::of(1.0 / (1_u64 << width) as f64);
    let top_of = |word: u64| T::of(f64::from((word >> (64 - width)) as u32));
    // The middle of one of the equal parts of (0, 1), so never 0.
    let chance = fma(top_of(for_radius << width) + T::of(0.5), unit, top_of(for_radius)) * unit;
    let radius = math::sqrt(T::of(-2.0) * math::log(chance));

    let quarter_turns = uniform::<T>(for_angle) * T::of(4.0);
    let rounded = quarter_turns + T::of(T::ROUNDER);
    // Half a step keeps the angle off the axes, where it would give exactly 0.
    let half_step = T::pick(f32::EPSILON, f64::EPSILON);
    let high = (quarter_turns - (rounded - T::of(T::ROUNDER)) + half_step) * T::of(FRAC_PI_2);
    radius * trigonometry::sin_cos(Angle { quarter_turns: rounded.bits(), high, low: T::of(0.0) }).0
}

/// The integer from 0 to `last` at `index` in the stream of `seed`.
///
/// It is a random fraction of 64 bits times the number of values, rounded down. Nothing is drawn
/// again, so each value's chance is off by up to 2^-32 of itself.
#[inline(always)]
pub fn narrow_integer(seed: u64, index: u64, last: u32) -> u32 {
    let fraction = bits(seed ^ INTEGER, index);
    // Vector units multiply halves of words.
    let times_count = |half: u64| half * u64::from(last) + half;
    ((times_count(fraction >> 32) + (times_count(fraction & 0xffff_ffff) >> 32)) >> 32) as u32
}

/// As [`narrow_integer`] for a `u64`, with a fraction of 128 bits and a bias of up to 2^-64.
#[inline(always)]
pub fn wide_integer(seed: u64, index: u64, last: u64) -> u64 {
    let times_count = |half: u64| u128::from(half) * u128::from(last) + u128::from(half);
    let (high, low) = (bits(seed ^ INTEGER, index), bits(seed ^ WIDE_INTEGER, index));
    ((times_count(high) + (times_count(low) >> 64)) >> 64) as u64
}

/// A bijection in which each input bit flips half of the output bits (Stafford's "Mix13").
#[inline(always)]
fn mix(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
