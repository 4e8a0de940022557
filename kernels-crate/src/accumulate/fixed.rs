//! Sums of floats that do not depend on the order of their terms.
//!
//! The whole range of `f64` is cut into *digits* of 30 bits, at fixed places. A term has three. A sum
//! adds the terms' digits as integers, with no carries, in a window of four places that ends at its
//! greatest term's. What lies below that is dropped, which is less than 2^-82 of that term.

/// Bits in a digit. So 2^33 of them can be added in an `i64`.
pub(super) const BITS: u32 = 30;
const MASK: u64 = (1 << BITS) - 1;

/// The most terms in a sum.
pub const MOST_TERMS: usize = 1 << (63 - BITS);

/// Places in a sum's window.
pub const WINDOW: usize = 4;

/// The level of infinities and NaNs, whose window holds no finite digit.
const NOT_FINITE: u32 = 80;

/// A float as digits.
#[derive(Clone, Copy)]
pub struct Term {
    /// The place of its lowest digit.
    pub level: u32,
    /// Each with the term's sign. One that is not finite counts as +inf, -inf or NaN instead.
    pub digits: [i64; 3],
}

impl Term {
    /// The digits of `value`.
    #[inline(always)]
    pub fn new(value: f64) -> Self {
        if !value.is_finite() {
            return Self {
                level: NOT_FINITE,
                digits: [value > 0.0, value < 0.0, value.is_nan()].map(i64::from),
            };
        }
        let (bits, sign) = (value.to_bits(), value.to_bits() as i64 >> 63);
        let exponent = (bits >> 52) as u32 & 0x7ff;
        let mantissa = bits & ((1 << 52) - 1) | u64::from(exponent > 0) << 52;
        let (level, shift) = (exponent.saturating_sub(1) / BITS, exponent.saturating_sub(1) % BITS);
        let digits = [
            mantissa << shift & MASK,
            mantissa >> (BITS - shift) & MASK,
            mantissa >> (2 * BITS - shift),
        ];
        Self { level, digits: digits.map(|digit| (digit as i64 ^ sign) - sign) }
    }

    /// Which word of a window digit `number` goes to, if any, in a sum whose greatest term has `level`.
    #[inline(always)]
    pub fn word(self, number: usize, level: u32) -> Option<usize> {
        (self.level as usize + 1 + number).checked_sub(level as usize)
    }
}

/// The float nearest to a sum, within one unit in its last place.
#[inline(always)]
pub fn round(level: u32, window: [i64; WINDOW]) -> f64 {
    if level == NOT_FINITE {
        let [_, above, below, nans] = window;
        let infinity = if above > 0 { f64::INFINITY } else { f64::NEG_INFINITY };
        return if (nans > 0) | (above > 0) & (below > 0) { f64::NAN } else { infinity };
    }
    let is_negative = carried(window)[WINDOW - 1] < 0;
    let digits = carried(window.map(|word| if is_negative { -word } else { word }));
    let magnitude =
        digits.iter().fold(0.0, |lower, &digit| lower / (MASK + 1) as f64 + digit as f64);
    // The top digit's unit is 2^(30 (level + 2) - 1074), which may be too great for one float.
    let half = f64::from_bits(u64::from(BITS / 2 * (level + 2) + 1023 - 537) << 52);
    (if is_negative { -magnitude } else { magnitude }) * half * half
}

/// The same number, with all but the top word reduced to a digit that is not negative.
#[inline(always)]
fn carried(mut window: [i64; WINDOW]) -> [i64; WINDOW] {
    for word in 0..WINDOW - 1 {
        window[word + 1] = window[word + 1].wrapping_add(window[word] >> BITS);
        window[word] &= MASK as i64;
    }
    window
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(values: &[f64]) -> f64 {
        let terms = || values.iter().map(|&value| Term::new(value));
        let (level, mut window) = (terms().map(|term| term.level).max().unwrap_or(0), [0; WINDOW]);
        for (term, number) in terms().flat_map(|term| [(term, 0), (term, 1), (term, 2)]) {
            term.word(number, level).inspect(|&word| window[word] += term.digits[number]);
        }
        round(level, window)
    }

    #[test]
    fn one_term_comes_back_whole() {
        for power in -1074..1024 {
            for value in [1.0, -1.0 - f64::EPSILON, 2.0 - f64::EPSILON, 1.1] {
                let value = value * 2.0_f64.powi(power / 2) * 2.0_f64.powi(power - power / 2);
                assert_eq!(sum(&[value]), value);
            }
        }
    }

    #[test]
    fn terms_cancel_overflow_and_spread_nan() {
        assert_eq!(sum(&[0.1, 0.2]), 0.1 + 0.2);
        assert_eq!(sum(&[1e16, 1.0, -1e16, -3.0]), -2.0);
        assert_eq!(sum(&[]).to_bits(), 0);
        assert_eq!(sum(&[f64::MAX, f64::MAX]), f64::INFINITY);
        assert_eq!(sum(&[f64::MAX, f64::NEG_INFINITY]), f64::NEG_INFINITY);
        assert!(
            sum(&[f64::INFINITY, f64::NEG_INFINITY]).is_nan() && sum(&[1.0, f64::NAN]).is_nan()
        );
    }
}
