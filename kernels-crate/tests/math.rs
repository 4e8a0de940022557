//! The elementary functions, against the platform's own in `f64` or the correctly rounded ones of
//! the crate pxfm.

use std::cmp::Ordering;
use std::f64::consts::{FRAC_PI_2, LN_2, PI};

use kernels::ops::math;
use kernels::ops::random;

/// Where the special cases are, and where the functions change from one form to another.
#[rustfmt::skip]
const EDGES: &[f64] = &[
    0.0, 5e-324, f64::MIN_POSITIVE, 1e-45, f32::MIN_POSITIVE as f64, 0.5, 0.625, 1.0, 2.0, 2.5, 3.0,
    4.0, 6.0, 20.0, 128.0 * LN_2, 149.0 * LN_2, 1024.0 * LN_2, 1074.0 * LN_2, 262_144.0,
    16_777_215.0, 1e12, 9_007_199_254_740_991.0, f32::MAX as f64, f64::MAX, f64::INFINITY, f64::NAN,
];

/// More of them, for the functions of one argument that are checked by `rounded_references!`.
#[rustfmt::skip]
const MORE_EDGES: &[f64] = &[
    1e-17, 1e-8, 2e-4, 0.5 * LN_2, 10.1, 27.3, 40.0, 127.0, 128.0, 149.0, 150.0, 1023.0, 1024.0,
    1074.0, 1075.0, 129.0 * LN_2, 1025.0 * LN_2, 1e9,
];

/// Makes a test of each `function(reach) = reference`. A correctly rounded reference is off by half
/// a unit at most, so to be within 1.5 ULP of it is to be within 2 of the truth.
macro_rules! rounded_references {
    ($($function:ident($reach:expr) = $reference:ident;)*) => {$(
        #[test]
        fn $function() {
            for x in arguments($reach).chain(delicate_arguments()) {
                let exact = pxfm::$reference(x as f64);
                assert_within(1.5, math::$function(x), exact, x);
            }
        }
    )*};
}

/// Numbers spread evenly from `low` to `high`, in random order.
fn between(low: f64, high: f64, seed: u64) -> impl Iterator<Item = f64> {
    (0..).map(move |at| low + (high - low) * random::uniform::<f64>(random::bits(seed, at)))
}

/// `log(exp(x) + exp(y))`, and how far that is above the greater of the two.
fn log_add_exp(x: f64, y: f64) -> (f64, f64) {
    let (greater, lesser) = if x > y { (x, y) } else { (y, x) };
    let gap = if x == y { 0.0 } else { lesser - greater };
    // The exponential would magnify the difference's rounding.
    let lost = if greater.abs() < lesser.abs() {
        (lesser - gap) - greater
    } else {
        lesser - (gap + greater)
    };
    let ratio = pxfm::f_exp(gap);
    let correction = if lost.is_finite() { lost * ratio / (1.0 + ratio) } else { 0.0 };
    let logarithm = pxfm::f_log1p(ratio) + correction;
    (greater + logarithm, logarithm)
}

macro_rules! accuracy_tests {
    ($name:ident, $T:ty, $Bits:ty, $samples:expr) => {
        mod $name {
            use super::*;

            const SAMPLES: usize = $samples;

            fn edges() -> impl Iterator<Item = $T> {
                let around = |x: $T| [x.next_down(), x, x.next_up()];
                EDGES.iter().flat_map(move |&x| around(x as $T)).flat_map(|x| [x, -x])
            }

            /// Bit patterns at an odd stride, from the first to the last.
            fn patterns() -> impl Iterator<Item = $T> {
                let stride = (<$Bits>::MAX / SAMPLES as $Bits) | 1;
                (0..SAMPLES as $Bits).map(move |at| <$T>::from_bits(at.wrapping_mul(stride)))
            }

            fn arguments(reach: f64) -> impl Iterator<Item = $T> {
                let usual = between(-reach, reach, 1).take(SAMPLES).map(|x| x as $T);
                edges().chain(patterns()).chain(usual)
            }

            /// Arguments at every distance from 0, 1 and -1, where textbook formulas lose digits.
            fn delicate_arguments() -> impl Iterator<Item = $T> {
                let distances = between(-56.0, 2.0, 8).take(SAMPLES / 4).map(f64::exp2);
                let near = distances.flat_map(|x| [x, 1.0 - x, 1.0 + x]).map(|x| x as $T);
                let around = |x: $T| [x.next_down(), x, x.next_up()];
                let edges = MORE_EDGES.iter().flat_map(move |&x| around(x as $T));
                near.chain(edges).flat_map(|x| [x, -x])
            }

            /// Adds the angles that lose the most bits when quarter turns are taken out.
            fn angles() -> impl Iterator<Item = $T> {
                let every_small = (1..170_000).map(f64::from);
                let large = between(17.0, 42.0, 2).take(50_000).map(|bits| bits.exp2().round());
                let worst = [16_367_173.0 * 2_f64.powi(72)];
                let multiples = every_small.chain(large).map(|turns| turns * FRAC_PI_2);
                arguments(3e5).chain(multiples.chain(worst).map(|x| x as $T))
            }

            fn pairs() -> impl Iterator<Item = ($T, $T)> {
                let any = (0..).map(|at| <$T>::from_bits(random::bits(3, at) as $Bits));
                let usual = between(-9.0, 9.0, 4).zip(between(-9.0, 9.0, 5)).take(SAMPLES);
                let special = edges().flat_map(|x| edges().map(move |y| (x, y)));
                special.chain(patterns().zip(any)).chain(usual.map(|(x, y)| (x as $T, y as $T)))
            }

            /// Zeros, infinities, NaNs and signs must match whatever the bound.
            #[track_caller]
            fn assert_within(ulps: f64, found: $T, exact: f64, case: impl std::fmt::Debug) {
                let nearest = exact as $T;
                let is_close = if nearest.is_nan() {
                    found.is_nan()
                } else if nearest.is_infinite() || exact == 0.0 {
                    found.to_bits() == nearest.to_bits()
                } else {
                    let binade = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits());
                    let ulp = binade.max(<$T>::MIN_POSITIVE as f64) * <$T>::EPSILON as f64;
                    found.is_sign_negative() == nearest.is_sign_negative()
                        && (found as f64 - exact).abs() <= ulps * ulp
                };
                assert!(is_close, "{case:?} gives {found:e}, not {exact:e}");
            }

            #[test]
            fn sin_and_cos() {
                for x in angles() {
                    let (sin, cos) = (math::sin(x), math::cos(x));
                    assert_within(2.0, sin, (x as f64).sin(), ("sin", x));
                    assert_within(2.0, cos, (x as f64).cos(), ("cos", x));
                }
            }

            #[test]
            fn tan() {
                for x in angles() {
                    let found = math::tan(x);
                    assert_within(2.0, found, (x as f64).tan(), x);
                }
            }

            #[test]
            fn exp() {
                for x in arguments(1.1 * (<$T>::MAX as f64).ln()) {
                    let found = math::exp(x);
                    assert_within(2.0, found, (x as f64).exp(), x);
                }
            }

            #[test]
            fn log() {
                for x in arguments(3.0) {
                    let found = math::log(x);
                    assert_within(2.0, found, (x as f64).ln(), x);
                }
            }

            #[test]
            fn tanh() {
                for x in arguments(3.0) {
                    let found = math::tanh(x);
                    assert_within(2.0, found, (x as f64).tanh(), x);
                }
            }

            #[test]
            fn erf() {
                for x in arguments(6.5) {
                    let found = math::erf(x);
                    assert_within(2.0, found, libm::erf(x as f64), x);
                }
            }

            rounded_references! {
                exp2(1.1 * <$T>::MAX_EXP as f64) = f_exp2;
                expm1(0.8 * <$T>::MAX_EXP as f64) = f_expm1;
                log2(3.0) = f_log2;
                log10(30.0) = f_log10;
                log1p(3.0) = f_log1p;
                cbrt(9.0) = f_cbrt;
                asin(1.0) = f_asin;
                acos(1.0) = f_acos;
                sinh(0.8 * <$T>::MAX_EXP as f64) = f_sinh;
                cosh(0.8 * <$T>::MAX_EXP as f64) = f_cosh;
                asinh(9.0) = f_asinh;
                acosh(9.0) = f_acosh;
                atanh(1.0) = f_atanh;
                erfc(28.0) = f_erfc;
            }

            #[test]
            fn atan() {
                for x in arguments(3.0) {
                    assert_within(2.0, math::atan(x), pxfm::f_atan(x as f64), x);
                }
            }

            #[test]
            fn hypot() {
                for (x, y) in pairs() {
                    assert_within(1.0, math::hypot(x, y), libm::hypot(x as f64, y as f64), (x, y));
                }
            }

            #[test]
            fn logaddexp() {
                let far_apart = pairs().map(|(x, y)| (x * 1e-30, y * 20.0));
                for (x, y) in pairs().chain(far_apart) {
                    let (exact, logarithm) = log_add_exp(x as f64, y as f64);
                    let found = math::logaddexp(x, y);
                    // The reference in `f64` is about as far off as the result.
                    let ulps = if size_of::<$T>() == 4 { 2.0 } else { 3.0 };
                    if exact.abs() < logarithm {
                        let ulp = logarithm.max(<$T>::MIN_POSITIVE as f64) * <$T>::EPSILON as f64;
                        assert!((found as f64 - exact).abs() <= ulps * ulp, "{x:e}, {y:e}");
                    } else if exact as $T == 0.0 {
                        assert!(found.abs() <= <$T>::from_bits(1), "{x:e}, {y:e}");
                    } else {
                        assert_within(ulps, found, exact, (x, y));
                    }
                }
            }

            #[test]
            fn signs_and_neighbours_are_exact() {
                for (x, y) in pairs() {
                    let next = match x.partial_cmp(&y) {
                        Some(Ordering::Less) => x.next_up(),
                        Some(Ordering::Greater) => x.next_down(),
                        Some(Ordering::Equal) => y,
                        None => <$T>::NAN,
                    };
                    assert_within(0.0, math::nextafter(x, y), next as f64, (x, y));
                    let sign = if x == 0.0 { 0.0 } else { x.signum() };
                    assert_within(0.0, math::sign(x), sign as f64, x);
                    assert_eq!(math::signbit(x), x.is_sign_negative() && !x.is_nan());
                }
            }

            #[test]
            fn powers_of_two_and_ten_are_exact() {
                let least = <$T>::MIN_EXP - <$T>::MANTISSA_DIGITS as i32;
                for exponent in least..<$T>::MAX_EXP {
                    let power = libm::scalbn(1.0, exponent) as $T;
                    assert_eq!(math::exp2(exponent as $T), power);
                    assert_eq!(math::log2(power), exponent as $T);
                }
                for exponent in <$T>::MIN_10_EXP..=<$T>::MAX_10_EXP {
                    let power: $T = format!("1e{exponent}").parse().unwrap();
                    assert_eq!(math::log10(power), exponent as $T);
                }
            }

            #[test]
            fn whole_roots_are_exact() {
                let limit = 1_i64 << <$T>::MANTISSA_DIGITS;
                for root in (0_i64..).take_while(|root| root.pow(3) <= limit) {
                    assert_eq!(math::cbrt(-root.pow(3) as $T), -root as $T);
                }
                // Euclid's formula gives the sides of right triangles.
                let reach = (limit / 2).isqrt() as f64;
                let small = (0..100).flat_map(|m| (0..m).map(move |n| (m, n)));
                let large = between(0.0, reach, 9).zip(between(0.0, reach, 10)).take(SAMPLES);
                for (m, n) in small.chain(large.map(|(m, n)| (m as i64, n as i64))) {
                    let [x, y, length] = [m * m - n * n, 2 * m * n, m * m + n * n];
                    assert_eq!(math::hypot(x as $T, y as $T), length as $T);
                }
            }

            #[test]
            fn familiar_values_are_the_nearest() {
                let (one, pi): ($T, $T) = (1.0, PI as $T);
                assert_eq!([4.0 * math::atan(one), 2.0 * math::asin(one)], [pi; 2]);
                assert_eq!([math::acos(-one), 2.0 * math::acos(one - one)], [pi; 2]);
                assert_eq!([math::cosh(one - one), math::erfc(one - one)], [one; 2]);
                assert_eq!(math::logaddexp(one - one, 0.0), LN_2 as $T);
                assert_eq!(math::expm1(<$T>::NEG_INFINITY), -one);
            }

            #[test]
            fn atan2() {
                for (y, x) in pairs() {
                    let found = math::atan2(y, x);
                    assert_within(2.0, found, (y as f64).atan2(x as f64), (y, x));
                }
            }

            #[test]
            fn fmod_is_exact() {
                for (x, y) in pairs().step_by(7).chain(pairs().take(edges().count().pow(2))) {
                    let found = math::fmod(x, y);
                    assert_within(0.0, found, x as f64 % y as f64, (x, y));
                }
            }

            #[test]
            fn pow() {
                // Results near both ends of the range magnify the logarithm's error the most.
                let reach = 1.1 * (<$T>::MAX as f64).ln();
                let extreme = between(0.5, 2.0, 6).zip(between(-reach, reach, 7)).take(SAMPLES);
                let extreme = extreme.map(|(x, log)| (x as $T, (log / x.ln()) as $T));
                let whole_exponents = pairs().map(|(x, y)| (x, y.round()));
                for (x, y) in pairs().chain(whole_exponents).chain(extreme) {
                    let found = math::pow(x, y);
                    // C leaves signalling NaNs open, and only here would they matter.
                    let quiet = |x: $T| if x.is_nan() { f64::NAN } else { x as f64 };
                    assert_within(2.0, found, quiet(x).powf(quiet(y)), (x, y));
                }
            }

            #[test]
            fn whole_powers_that_fit_are_exact() {
                let fits = |power: &i128| power.abs() <= 1 << <$T>::MANTISSA_DIGITS;
                for (base, exponent) in (-4096..=4096).flat_map(|x| (0..54).map(move |y| (x, y))) {
                    if let Some(exact) = i128::checked_pow(base, exponent).filter(fits) {
                        let (x, y) = (base as $T, exponent as $T);
                        let found = math::pow(x, y);
                        assert_eq!(found, exact as $T, "{base} to the power {exponent}");
                    }
                }
            }
        }
    };
}

accuracy_tests!(of_f32, f32, u32, 400_000);
accuracy_tests!(of_f64, f64, u64, 100_000);

/// Some platforms are 8 ULP off here, so the right values come from 2000-bit arithmetic.
#[test]
fn the_f64_nearest_to_a_quarter_turn_keeps_its_precision() {
    let x = 6_381_956_970_095_103.0 * 2_f64.powi(797);
    assert_eq!(math::sin_cos(x), (1.0, -4.687165924254628e-19));
    assert_eq!(math::tan(x), -2.133485385753704e18);
}

#[test]
fn every_half_precision_number_converts_exactly() {
    for bits in 0..=u16::MAX {
        let fraction = f32::from(bits & 0x3ff) / 1024.0;
        let size = match i32::from(bits >> 10 & 31) {
            0 => fraction / 16384.0,
            31 if fraction == 0.0 => f32::INFINITY,
            31 => {
                assert!(math::half_to_float(bits).is_nan());
                continue;
            }
            exponent => (1.0 + fraction) * 2_f32.powi(exponent - 15),
        };
        let exact = if bits >> 15 == 1 { -size } else { size };
        assert_eq!(math::half_to_float(bits).to_bits(), exact.to_bits(), "{bits:#x}");
    }
}
