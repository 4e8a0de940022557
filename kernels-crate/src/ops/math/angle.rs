//! Taking whole quarter turns out of an angle.

use core::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4};

use super::real::{Real, exact_product, exact_sum};
use super::{abs, fma};

/// What the nearest `f64` leaves of π/2.
const FRAC_PI_2_LOW: f64 = 6.123233995736766e-17;

/// The bits of 2/π, from 64 places before the point to as far as the largest `f64` needs.
#[rustfmt::skip]
static FRAC_2_PI_BITS: [u32; 40] = [
    0x0000_0000, 0x0000_0000, 0xa2f9_836e, 0x4e44_1529, 0xfc27_57d1, 0xf534_ddc0, 0xdb62_9599,
    0x3c43_9041, 0xfe51_63ab, 0xdebb_c561, 0xb724_6e3a, 0x424d_d2e0, 0x0649_2eea, 0x09d1_921c,
    0xfe1d_eb1c, 0xb129_a73e, 0xe882_35f5, 0x2ebb_4484, 0xe99c_7026, 0xb45f_7e41, 0x3991_d639,
    0x8353_39f4, 0x9c84_5f8b, 0xbdf9_283b, 0x1ff8_97ff, 0xde05_980f, 0xef2f_118b, 0x5a0a_6d1f,
    0x6d36_7ecf, 0x27cb_09b7, 0x4f46_3f66, 0x9e5f_ea2d, 0x7527_bac7, 0xebe5_f17b, 0x3d07_39f7,
    0x8a52_92ea, 0x6bfb_5fb1, 0x1f8d_5d08, 0x5603_3046, 0xfc7b_6bab,
];

/// An angle as whole quarter turns plus `high + low` radians, of about π/4 at most.
#[derive(Clone, Copy)]
pub struct Angle<T: Real> {
    /// Only the last two bits count.
    pub quarter_turns: T::Bits,
    pub high: T,
    pub low: T,
}

/// Whether `x` is beyond the reach of [`Angle::near`].
#[inline(always)]
pub fn is_far<T: Real>(x: T) -> bool {
    abs(x) > T::pick(262_144.0, 1e12)
}

impl<T: Real> Angle<T> {
    /// Subtracts a multiple of π/2 in three pieces (Cody and Waite).
    #[inline(always)]
    pub fn near(x: T) -> Self {
        // Each piece is rounded down, so that all have one sign and -0 comes through.
        let first_piece = -T::pick(const { (FRAC_PI_2 as f32).next_down() }, FRAC_PI_2);
        let second_piece = -T::pick(7.5497894e-8, 6.123233995736765e-17);
        let third_piece = -T::pick(5.3903025e-15, 1.0828566739219139e-32);

        let rounded = fma(x, T::of(FRAC_2_PI), T::of(T::ROUNDER));
        let turns = rounded - T::of(T::ROUNDER);
        let first = fma(turns, first_piece, x); // Exact.
        let second = fma(turns, second_piece, first);
        let high = fma(turns, third_piece, second);

        // What the last two steps rounded away. A caller that ignores it does not pay for it.
        let (product, product_error) = exact_product(turns, second_piece);
        let (sum, sum_error) = exact_sum(first, product);
        let second_error = ((sum - second) + sum_error) + product_error;
        let low = fma(turns, third_piece, second - high) + second_error;
        Self { quarter_turns: rounded.bits(), high, low }
    }

    /// The turns and the `high` of [`far`](Self::far), by way of a near `f64`, and whether they are sure to be
    /// the same. Both ways are within a few `f64`s of the truth, so they differ only close to a tie.
    #[inline(always)]
    pub fn guess(x: T) -> (Self, bool) {
        const DROPPED: u64 = (1 << 29) - 1;
        let Angle { quarter_turns, high, .. } = Angle::<f64>::near(x.widen());
        let is_sure = (T::WIDTH == 32)
            & !is_far(x.widen())
            & (abs(high) < FRAC_PI_4 - 1e-9)
            & (high.to_bits().wrapping_add(DROPPED / 2 + 64) & DROPPED > 128);
        let quarter_turns = T::of(T::ROUNDER + f64::from(quarter_turns.0 as i32 & 3)).bits();
        (Self { quarter_turns, high: T::of(high), low: T::of(0.0) }, is_sure)
    }

    /// Multiplies by just those bits of 2/π that matter modulo a full turn (Payne and Hanek).
    /// `x` must be at least 1 in magnitude.
    #[inline(always)]
    pub fn far(x: T) -> Self {
        let (bits, unused) = (abs(x.widen()).to_bits(), 52 - T::FRACTION_WIDTH as u32);
        let significand = u128::from((bits & ((1 << 52) - 1) | 1 << 52) >> unused);
        // `x` is `significand * 2^(exponent + unused - 1075)`, so earlier bits only add multiples
        // of four. From there on, three times its width in bits is enough.
        let start = ((bits >> 52) as u32).saturating_sub(1075 - 62 - unused);
        let piece = |number: usize| {
            let at = (start / 32).min(33) as usize + number;
            let pair = u64::from(FRAC_2_PI_BITS[at]) << 32 | u64::from(FRAC_2_PI_BITS[at + 1]);
            if 32 * number < 3 * T::WIDTH { pair << (start % 32) >> 32 } else { 0 }
        };
        let product_with =
            |word: usize| significand * u128::from(piece(2 * word) << 32 | piece(2 * word + 1));
        // Quarter turns modulo four, with 126 bits after the point, or 70 good ones for an `f32`.
        // No `f64` cancels over 62, and no `f32` over 30.
        let turns = (product_with(0) << 64).wrapping_add(product_with(1) + (product_with(2) >> 64));
        let turns = if x.has_sign() { turns.wrapping_neg() } else { turns };
        let whole = (turns.wrapping_add(1 << 125) >> 126) as u32;

        // The signed remainder, in three pieces that each convert exactly.
        let (rest, unit) = (turns << 2, 1.0 / (1_u64 << 53) as f64);
        let top = ((rest >> 64) as i64 >> 11) as f64 * unit;
        let middle = ((rest << 53 >> 75) as i64) as f64 * (unit * unit);
        let bottom = ((rest << 106 >> 75) as i64) as f64 * (unit * unit * unit);
        let (rest, rest_error) = exact_sum(top, middle);
        let (radians, error) = exact_product(rest, FRAC_PI_2);
        let error = fma(rest_error + bottom, FRAC_PI_2, fma(rest, FRAC_PI_2_LOW, error));

        let high = T::of(radians + error);
        Self {
            quarter_turns: T::of(T::ROUNDER + f64::from(whole)).bits(),
            // An infinite angle has no direction.
            high: fma(x, T::of(0.0), high),
            low: T::of((radians - high.widen()) + error),
        }
    }
}

#[test]
fn a_sure_guess_is_the_far_angle() {
    let (mut sure, mut all) = (0, 0);
    for bits in (262_144_f32.to_bits()..1e12_f32.to_bits()).step_by(61) {
        for x in [f32::from_bits(bits), -f32::from_bits(bits)] {
            let ((guess, is_sure), far) = (Angle::guess(x), Angle::far(x));
            assert!(
                !is_sure || (guess.quarter_turns, guess.high) == (far.quarter_turns, far.high),
                "{x}"
            );
            (sure, all) = (sure + u32::from(is_sure), all + 1);
        }
    }
    assert!(sure > all - all / 1000);
}
