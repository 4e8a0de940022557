//! The window of one [fixed-point sum](fixed) on the CPU, which moves up when a greater term comes.

use std::array::from_fn;

use kernels::accumulate::fixed::{self, Term, WINDOW};

/// Bits in a digit.
const BITS: u32 = i64::BITS - 1 - fixed::MOST_TERMS.ilog2();

pub type Window = [i64; WINDOW];

/// What [`digits`] needs of a level.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Scales {
    /// The reciprocal of each word's unit.
    words: [f64; WINDOW],
    /// A term of this magnitude has a higher level. It is zero if the units are beyond the normal floats.
    limit: f64,
}

static SCALES: [Scales; 256] = {
    const fn power_of_two(exponent: i32) -> f64 {
        f64::from_bits(((exponent + 1023) as u64) << 52)
    }
    let (mut all, mut level) = ([Scales { words: [0.0; WINDOW], limit: 0.0 }; 256], 3);
    while level < 68 {
        let (scales, mut word) = (&mut all[level as usize], 0);
        while word < WINDOW {
            // The unit of place `p` is 2^(30 p - 1074), and a window starts one place below its level.
            scales.words[word] = power_of_two(1074 - BITS as i32 * (level - 1 + word as i32));
            word += 1;
        }
        scales.limit = power_of_two(BITS as i32 * (level + 1) - 1022);
        level += 1;
    }
    all
};

/// What a term adds to a window at `level`, unless it would raise that or the level is an extreme one.
///
/// It is a few operations on one vector, all exact: a word gets the term's whole number of its units,
/// less those that the next word takes.
#[inline(always)]
pub fn digits(term: f64, level: u8) -> Option<Window> {
    const BASE: f64 = (1 << BITS) as f64;
    /// Added to a digit, it leaves that in its own low bits.
    const MAGIC: f64 = (3_u64 << 51) as f64;
    let scales = &SCALES[usize::from(level)];
    let mut digits = [0; WINDOW];
    for (digit, scale) in digits.iter_mut().zip(scales.words) {
        let units = term * scale;
        let left = units.trunc() - (units / BASE).trunc() * BASE;
        *digit = (left + MAGIC).to_bits().wrapping_sub(MAGIC.to_bits()).cast_signed();
    }
    (term.abs() < scales.limit).then_some(digits)
}

/// Adds any term.
#[cold]
#[inline(never)]
pub fn add(level: &mut u8, window: &mut Window, term: f64) {
    let Term { level: own, digits: [low, middle, high] } = Term::new(term);
    merge((level, window), (own as u8, &[0, low, middle, high]));
}

/// Adds a window of any level to another.
#[inline]
pub fn merge((level, window): (&mut u8, &mut Window), (its_level, its): (u8, &Window)) {
    let top = its_level.max(*level);
    let (own, more) = (raised(window, top - *level), raised(its, top - its_level));
    (*level, *window) = (top, from_fn(|word| own[word] + more[word]));
}

/// What is left of a window whose level rises by `rise`.
#[inline]
fn raised(window: &Window, rise: u8) -> Window {
    let padded = [*window, [0; WINDOW]];
    from_fn(|word| padded.as_flattened()[word + usize::from(rise).min(WINDOW)])
}

/// The sum that a bin with these terms gets.
pub fn exact_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let (mut level, mut window) = (0, Window::default());
    terms.for_each(|term| add(&mut level, &mut window, term));
    fixed::round(level.into(), window)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn digits_by_floats_are_those_by_shifts() {
        let mut random = StdRng::seed_from_u64(1);
        for exponent in 0..2048 {
            for mantissa in [0, u64::MAX, random.next_u64(), random.next_u64()] {
                let term = f64::from_bits(mantissa & !(0x7ff << 52) | exponent << 52);
                for level in 0..=80 {
                    let (mut after, mut window) = (level, Window::default());
                    add(&mut after, &mut window, term);
                    let is_usual = after == level && (3..68).contains(&level);
                    assert_eq!(
                        digits(term, level),
                        is_usual.then_some(window),
                        "{term} at {level}"
                    );
                }
            }
        }
    }
}
