//! Statistics of the random numbers. Each bound is five standard deviations wide.

use std::collections::HashSet;
use std::f64::consts::SQRT_2;

use kernels::ops::random::{bits, box_muller, narrow_integer, normal, uniform, wide_integer};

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

/// A normal number of each type.
const NORMALS: [fn(u64, u64) -> f64; 2] = [|seed, at| normal::<f32>(seed, at).into(), normal];

/// The chance that a standard normal number is below `x`.
fn chance_below(x: f64) -> f64 {
    libm::erfc(-x / SQRT_2) / 2.0
}

#[test]
fn normal_numbers_follow_the_bell_curve_coarsely_and_finely() {
    for normal in NORMALS {
        assert_even(|at| (chance_below(normal(1, at)) * 256.0) as u8);
        assert_even(|at| (chance_below(normal(2, at)) * 65536.0) as u32 as u8);
        assert_even(|seed| (chance_below(normal(seed, 0)) * 256.0) as u8);
    }
}

#[test]
fn normal_numbers_have_the_right_moments_and_tails() {
    for normal in NORMALS {
        let draws: Vec<f64> = (0..1 << 22).map(|at| normal(3, at)).collect();
        let assert_mean = |expected: f64, variance: f64, of: &dyn Fn(f64) -> f64| {
            let count = draws.len() as f64;
            let mean = draws.iter().map(|&x| of(x)).sum::<f64>() / count;
            assert!((mean - expected).abs() < 5.0 * (variance / count).sqrt(), "{mean}");
        };
        for (power, moment, variance) in [(1, 0., 1.), (2, 1., 2.), (3, 0., 15.), (4, 3., 96.)] {
            assert_mean(moment, variance, &|x| x.powi(power));
        }
        for bound in [2.0, 3.0, 4.0] {
            let chance = chance_below(-bound);
            assert_mean(chance, chance, &|x| f64::from(x > bound));
            assert_mean(chance, chance, &|x| f64::from(x < -bound));
        }
    }
}

#[test]
fn the_extreme_bits_give_finite_normal_numbers() {
    let quarter_turn = 1 << 62;
    assert!((7.5..7.6).contains(&box_muller::<f32>(0, quarter_turn)));
    assert!((9.4..9.5).contains(&box_muller::<f64>(0, quarter_turn)));
    assert!(box_muller::<f32>(u64::MAX, quarter_turn).abs() < 1e-5);
    assert!(box_muller::<f64>(u64::MAX, quarter_turn).abs() < 1e-9);
}

#[test]
fn neighbours_and_distributions_of_one_seed_are_unrelated() {
    let pair = |a: f64, b: f64| ((a * 16.0) as u8) << 4 | (b * 16.0) as u8;
    let float = |at| uniform::<f64>(bits(1, at));
    let integer = |at| narrow_integer(1, at, 15) as f64 / 16.0;
    for normal in NORMALS {
        let chance = |at| chance_below(normal(1, at));
        assert_even(|at| pair(chance(2 * at), chance(2 * at + 1)));
        assert_even(|at| pair(chance(at), float(at)));
        assert_even(|at| pair(chance(at), integer(at)));
    }
    assert_even(|at| pair(integer(at), float(at)));
}

#[test]
fn small_ranges_are_filled_to_both_ends() {
    for last in [0, 1, 2, 5, 999] {
        let values: HashSet<_> = (0..DRAWS).map(|at| narrow_integer(4, at, last)).collect();
        assert_eq!(values, (0..=last).collect());
    }
}

/// With three quarters of a word's values in range, a remainder would favour the first third of
/// them, and too short a fraction every third one.
#[test]
fn integers_in_awkward_ranges_are_even() {
    let check = |count: u128, draw: &dyn Fn(u64) -> u64| {
        assert!((0..DRAWS).all(|at| u128::from(draw(at)) < count));
        assert_even(|at| (u128::from(draw(at)) * 256 / count) as u8);
        assert_even(|at| (draw(at) % 768 / 3) as u8);
        assert_even(|at| ((draw(at) % 3 * 256 + draw(at) / 3 % 256) / 3) as u8);
    };
    for last in [767, (3 << 30) - 1, u32::MAX] {
        check(u128::from(last) + 1, &|at| narrow_integer(5, at, last).into());
    }
    for last in [1 << 32, (3 << 62) - 1, u64::MAX] {
        check(u128::from(last) + 1, &|at| wide_integer(6, at, last));
    }
}
