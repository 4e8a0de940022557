//! All that depends on the samples' type.

use kernels::surface::{Contour, Field, TILE_WORDS, WORD, low_bits};

use crate::Element;
use crate::cpu::vectorized;

/// A volume's samples, of any type.
pub(super) trait Samples: Sync {
    /// Writes the signs of `tile`.
    fn classify(&self, contour: &Contour, tile: usize, words: &mut [u64]);

    /// The value of each of `samples`, `None` being the border.
    fn values(&self, field: &Field, samples: &[Option<usize>]) -> Vec<f64>;
}

impl<T: Element> Samples for &[T] {
    fn classify(&self, contour: &Contour, tile: usize, words: &mut [u64]) {
        let Contour { lattice, inside, .. } = *contour;
        vectorized(
            #[inline(always)]
            || {
                for (index, word) in (tile * TILE_WORDS..).zip(words) {
                    *word = lattice.pack_word(
                        index,
                        #[inline(always)]
                        |run| pack(&self[run.start..], |x| inside.holds(x)) & low_bits(run.len()),
                    );
                }
            },
        );
    }

    fn values(&self, field: &Field, samples: &[Option<usize>]) -> Vec<f64> {
        let value = |sample: usize| field.value(self[sample]);
        samples.iter().map(|sample| sample.map_or(field.border, value)).collect()
    }
}

/// A bit for each of the first [`WORD`] samples, or for all if there are fewer.
#[inline(always)]
fn pack<T: Copy>(samples: &[T], holds: impl Fn(T) -> bool) -> u64 {
    let mut bytes = [0; WORD];
    let mut mark = |samples: &[T]| {
        bytes.iter_mut().zip(samples).for_each(|(byte, &sample)| *byte = holds(sample).into());
    };
    // With its length known, the loop becomes a few vector comparisons.
    match samples.first_chunk::<WORD>() {
        Some(whole) => mark(whole),
        None => mark(samples),
    }
    // The product has a shifted copy of each of eight bytes, and their bits meet in its top byte.
    let gather = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    bytes.as_chunks().0.iter().rfold(0, |bits, &eight| bits << 8 | gather(eight))
}
