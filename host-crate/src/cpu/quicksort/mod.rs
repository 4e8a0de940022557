//! Quicksort of unsigned words with vectors: partitions in place, down to what a network sorts in registers.

#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "it has no vectors there"))]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod lanes;
mod network;
mod partition;

use kernels::element::Element;
use kernels::sort::Code;

use self::lanes::Vector;

/// A word of which a vector holds several.
pub trait Word: Code {
    #[cfg(target_arch = "x86_64")]
    type Wide: Vector<Word = Self>;
}

impl Word for u32 {
    #[cfg(target_arch = "x86_64")]
    type Wide = avx512::Avx512<Self>;
}

impl Word for u64 {
    #[cfg(target_arch = "x86_64")]
    type Wide = avx512::Avx512<Self>;
}

/// Sorts on this thread.
pub fn sort<W: Word>(words: &mut [W]) {
    sort_sharing_above(usize::MAX, words);
}

/// Sorts on rayon's threads.
pub fn sort_in_parallel<W: Word>(words: &mut [W]) {
    sort_sharing_above(1 << 12, words);
}

fn sort_sharing_above<W: Word>(_shared: usize, words: &mut [W]) {
    #[cfg(target_arch = "x86_64")]
    {
        let depth = 2 * words.len().max(1).ilog2();
        if super::has_wide_vectors() {
            // SAFETY: just checked.
            return unsafe { recurse::<W::Wide>(words, _shared, depth) };
        } else if super::has_vectors() {
            // SAFETY: likewise.
            return unsafe { recurse::<avx2::Avx2<W>>(words, _shared, depth) };
        }
    }
    words.sort_unstable();
}

/// After `depth` more levels the pivots are taken to be bad.
///
/// # Safety
/// The processor has such vectors.
unsafe fn recurse<V: Vector>(words: &mut [V::Word], shared: usize, depth: u32) {
    const SAMPLES: usize = 16;
    // SAFETY: the caller's contract, and the network gets no more than it holds.
    unsafe {
        if words.len() <= network::REGISTERS * V::LANES {
            return network::sort::<V>(words);
        } else if depth == 0 {
            return words.sort_unstable();
        }
        let spacing = words.len() / SAMPLES;
        let mut samples: [_; SAMPLES] = std::array::from_fn(|at| words[at * spacing + spacing / 2]);
        network::sort::<V>(&mut samples);
        let pivot = samples[SAMPLES / 2];
        let below = partition::partition::<V>(words, pivot);
        let sort = |words| recurse::<V>(words, shared, depth - 1);
        if below == 0 {
            // The pivot is the least word, so those that equal it are in order once they are first.
            let next = pivot.plus(V::Word::from_word(1));
            let equal =
                if next > pivot { partition::partition::<V>(words, next) } else { words.len() };
            return sort(&mut words[equal..]);
        }
        let (low, high) = words.split_at_mut(below);
        if low.len().min(high.len()) > shared {
            rayon::join(|| sort(low), || sort(high));
        } else {
            sort(low);
            sort(high);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn check<W: Word>() {
        let mut random = StdRng::seed_from_u64(1);
        for len in (0..600).chain([5000, 100_000]) {
            for (mask, flipped) in [(u64::MAX, 0), (3, 0), (3, u64::MAX), (0, u64::MAX)] {
                let mut words: Vec<_> =
                    (0..len).map(|_| W::from_word(random.next_u64() & mask ^ flipped)).collect();
                let mut expected = words.clone();
                expected.sort();
                sort_in_parallel(&mut words);
                assert!(words == expected, "{len} words of {mask:x}");
            }
        }
    }

    #[test]
    fn words_of_both_widths_come_out_in_order() {
        check::<u32>();
        check::<u64>();
    }
}
