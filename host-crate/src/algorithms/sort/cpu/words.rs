//! Keys of 4 or 8 bytes that have no values. Equal ones cannot be told apart, so their codes are sorted
//! where they lie, by a quicksort with vectors.

use bytemuck::Pod;
use kernels::sort::Coding;
use rayon::prelude::*;

use crate::cpu::quicksort::{self, Word};
use crate::cpu::vectorized;

/// Up to this many keys, waking other cores costs more than they save in the sort.
const SERIAL: usize = 1 << 15;
/// The same for a pass over the keys.
const SERIAL_PASS: usize = 1 << 17;

/// Sorts `keys`, which it first takes `from` elsewhere if that is given.
pub fn sort<W: Word + Pod>(coding: Coding, from: Option<&[u8]>, keys: &mut [u8]) {
    let (from, words) = (from.map(bytemuck::cast_slice), bytemuck::cast_slice_mut::<_, W>(keys));
    let greatest = change_all(words, from, move |key| coding.encode(key));
    let mut numbers = words.len();
    // NaNs go last, in their order.
    let first_nan = coding.clamp(W::from_word(u64::MAX));
    if greatest > first_nan {
        for at in (0..words.len()).rev() {
            if words[at] >= first_nan {
                numbers -= 1;
                words.swap(at, numbers);
            }
        }
    }
    match &mut words[..numbers] {
        numbers if numbers.is_sorted() => {}
        numbers if numbers.len() <= SERIAL => quicksort::sort(numbers),
        numbers => quicksort::sort_in_parallel(numbers),
    }
    change_all(words, None, move |code| coding.decode(code));
}

/// Puts the change of each word, or of each in `from`, in its place, and gives the greatest.
fn change_all<W: Word>(
    words: &mut [W],
    from: Option<&[W]>,
    change: impl Fn(W) -> W + Sync + Copy,
) -> W {
    // It is still in the first cache after it has been copied.
    const PIECE: usize = 1 << 11;
    let change_piece = |(number, words): (usize, &mut [W])| {
        if let Some(from) = from {
            words.copy_from_slice(&from[number * PIECE..][..words.len()]);
        }
        vectorized(
            #[inline(always)]
            move || {
                let mut greatest = W::default();
                for word in words {
                    *word = change(*word);
                    greatest = greatest.max(*word);
                }
                greatest
            },
        )
    };
    let greatest = match words.len() {
        ..=SERIAL_PASS => words.chunks_mut(PIECE).enumerate().map(change_piece).max(),
        _ => words.par_chunks_mut(PIECE).enumerate().map(change_piece).max(),
    };
    greatest.unwrap_or_default()
}
