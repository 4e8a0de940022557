//! Statistics of the random numbers. Each bound is five standard deviations wide.

use std::collections::HashSet;

use kernels::ops::random::{bits, uniform};

const DRAWS: u64 = 1 << 16;

/// Pearson's test that `draw` gives each byte equally often.
#[track_caller]
fn assert_even(draw: impl Fn(u64) -> u8) {
    let mut counts = [0.0; 256];
    (0..DRAWS).for_each(|at| counts[usize::from(draw(at))] += 1.0);
    let expected = DRAWS as f64 / 256.0;
    let chi_square: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    assert!((chi_square - 255.0).abs() < 5.0 * 510_f64.sqrt(), "χ² is {chi_square}");
}

#[test]
fn every_byte_is_even_along_indices_and_along_seeds() {
    for shift in (0..64).step_by(8) {
        assert_even(|at| (bits(0, at) >> shift) as u8);
        assert_even(|at| (bits(7, at << 32) >> shift) as u8);
        assert_even(|seed| (bits(seed, 0) >> shift) as u8);
    }
}

#[test]
fn neighbouring_indices_and_seeds_are_unrelated() {
    for shift in (0..64).step_by(4) {
        let pair = |a: u64, b: u64| (((a >> shift) & 15) << 4 | (b >> shift) & 15) as u8;
        assert_even(|at| pair(bits(1, 2 * at), bits(1, 2 * at + 1)));
        assert_even(|at| pair(bits(1, at), bits(2, at)));
    }
}

#[test]
fn nearby_streams_share_no_value() {
    let values: HashSet<_> =
        (0..256).flat_map(|seed| (0..256).map(move |at| bits(seed, at))).collect();
    assert_eq!(values.len(), 256 * 256);
}

#[test]
fn floats_fill_zero_to_just_under_one() {
    assert_eq!([0, u64::MAX].map(uniform::<f32>), [0.0, 1_f32.next_down()]);
    assert_eq!([0, u64::MAX].map(uniform::<f64>), [0.0, 1_f64.next_down()]);
    assert_even(|at| (uniform::<f32>(bits(3, at)) * 256.0) as u8);
    assert_even(|at| (uniform::<f64>(bits(4, at)) * 256.0) as u8);
}

#[test]
fn integers_and_booleans_fill_their_type() {
    assert_even(|at| uniform::<u8>(bits(5, at)));
    assert_even(|at| (uniform::<i16>(bits(5, at)) >> 8) as u8);
    assert_even(|at| (uniform::<i64>(bits(5, at)) >> 56) as u8);
    assert_even(|at| {
        (0..8).map(|bit| u8::from(uniform::<bool>(bits(6, 8 * at + bit))) << bit).sum()
    });
}
