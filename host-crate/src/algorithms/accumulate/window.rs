//! The window of one [fixed-point sum](fixed) on the CPU, which moves up when a greater term comes.

use std::array::from_fn;

use kernels::accumulate::fixed::{self, Term, WINDOW};

/// Bits in a digit.
#[cfg(target_arch = "x86_64")]
const BITS: u32 = i64::BITS - 1 - fixed::MOST_TERMS.ilog2();

pub type Window = [i64; WINDOW];

/// What [`add_by_vector`] needs of a level.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Scales {
    /// The reciprocal of each word's unit.
    words: [f64; WINDOW],
    /// A term of this magnitude has a higher level. It is zero if the units are beyond the normal floats.
    limit: f64,
}

#[cfg(target_arch = "x86_64")]
static SCALES: [Scales; 256] = {
    const fn power_of_two(exponent: i32) -> f64 {
        f64::from_bits(((exponent + 1023) as u64) << 52)
    }
    let (mut all, mut level) = ([Scales { words: [0.0; _], limit: 0.0 }; 256], 3);
    while level < 67 {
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

/// Adds a term.
#[inline]
pub fn add(level: &mut u8, window: &mut Window, term: f64) {
    let term = Term::new(term);
    if term.level > (*level).into() {
        (*level, *window) = (term.level as u8, raised(window, term.level as u8 - *level));
    }
    for (number, digit) in term.digits.into_iter().enumerate() {
        if let Some(word) = term.word(number, (*level).into()) {
            window[word] += digit;
        }
    }
}

/// The same, out of line.
#[cfg(target_arch = "x86_64")]
#[cold]
#[inline(never)]
pub fn add_rarely(level: &mut u8, window: &mut Window, term: f64) {
    add(level, window, term);
}

/// The same, [by floats](Scales::add) unless the term raises the level, or that is an extreme one.
///
/// # Safety
/// The processor has AVX2 and FMA.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub unsafe fn add_by_vector(level: &mut u8, window: &mut Window, term: f64) {
    match Scales::of(*level) {
        // SAFETY: the caller's contract.
        scales if scales.hold(term) => unsafe { scales.add(window, term) },
        _ => add_rarely(level, window, term),
    }
}

#[cfg(target_arch = "x86_64")]
impl Scales {
    #[inline(always)]
    pub fn of(level: u8) -> &'static Self {
        &SCALES[usize::from(level)]
    }

    /// Whether they serve for a term.
    #[inline(always)]
    pub fn hold(&self, term: f64) -> bool {
        // As bits, magnitudes keep their order, and a NaN's is above all others.
        term.abs().to_bits() < self.limit.to_bits()
    }

    /// Adds a term that they [hold](Self::hold) to a window of their level, by a few exact operations on floats:
    /// each word gets the term's whole number of its units, less those that the next word takes.
    ///
    /// # Safety
    /// The processor has AVX2 and FMA.
    #[inline(always)]
    pub unsafe fn add(&self, window: &mut Window, term: f64) {
        use std::arch::x86_64::*;

        const BASE: f64 = (1 << BITS) as f64;
        const TOWARDS_ZERO: i32 = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;
        /// Added to a digit, it leaves that in its own low bits.
        const MAGIC: f64 = (3_u64 << 51) as f64;

        // SAFETY: the caller's contract; the scales and the window each fill a vector.
        unsafe {
            let (term, scales) = (_mm256_set1_pd(term), self.words.as_ptr());
            let own = _mm256_round_pd::<TOWARDS_ZERO>(_mm256_mul_pd(term, _mm256_loadu_pd(scales)));
            // The top word has no next, which its factor of zero stands for.
            let next = _mm256_permute4x64_pd::<0b11_11_10_01>(own);
            let left = _mm256_fnmadd_pd(next, _mm256_setr_pd(BASE, BASE, BASE, 0.0), own);
            let magic = _mm256_set1_pd(MAGIC);
            let digits = _mm256_sub_epi64(
                _mm256_castpd_si256(_mm256_add_pd(left, magic)),
                _mm256_castpd_si256(magic),
            );
            let words = window.as_mut_ptr().cast();
            _mm256_storeu_si256(words, _mm256_add_epi64(_mm256_loadu_si256(words), digits));
        }
    }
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

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn digits_by_floats_are_those_by_shifts() {
        if !crate::cpu::has_vectors() {
            return;
        }
        let mut random = StdRng::seed_from_u64(1);
        for exponent in 0..2048 {
            for mantissa in [0, u64::MAX, random.next_u64(), random.next_u64()] {
                let term = f64::from_bits(mantissa & !(0x7ff << 52) | exponent << 52);
                for level in 0..=80 {
                    let [mut wanted, mut got] = [(level, [1, -2, 3, -4]); 2];
                    add(&mut wanted.0, &mut wanted.1, term);
                    // SAFETY: the processor has been checked.
                    unsafe { add_by_vector(&mut got.0, &mut got.1, term) };
                    assert_eq!(got, wanted, "{term} at {level}");
                }
            }
        }
    }
}
