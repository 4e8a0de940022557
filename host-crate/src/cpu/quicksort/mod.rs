//! Quicksort of unsigned words with AVX-512: partitions in place, down to what a network sorts in registers.

#[cfg(target_arch = "x86_64")]
mod lanes;
#[cfg(target_arch = "x86_64")]
mod network;
#[cfg(target_arch = "x86_64")]
mod partition;

#[cfg(not(target_arch = "x86_64"))]
pub use kernels::sort::Code as Word;

#[cfg(target_arch = "x86_64")]
pub use self::lanes::Word;

/// Sorts on this thread.
pub fn sort<W: Word>(words: &mut [W]) {
    sort_sharing_above(usize::MAX, words);
}

/// Sorts on rayon's threads.
pub fn sort_in_parallel<W: Word>(words: &mut [W]) {
    sort_sharing_above(1 << 14, words);
}

fn sort_sharing_above<W: Word>(_shared: usize, words: &mut [W]) {
    #[cfg(target_arch = "x86_64")]
    if super::has_wide_vectors() {
        // SAFETY: just checked.
        return unsafe { recurse(words, _shared, 2 * words.len().max(1).ilog2()) };
    }
    words.sort_unstable();
}

/// After `depth` more levels the pivots are taken to be bad.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,bmi2,popcnt")]
fn recurse<W: Word>(words: &mut [W], shared: usize, depth: u32) {
    const SAMPLES: usize = 16;
    if words.len() <= network::REGISTERS * W::LANES {
        return network::sort(words);
    } else if depth == 0 {
        return words.sort_unstable();
    }
    let spacing = words.len() / SAMPLES;
    let mut samples: [W; SAMPLES] = std::array::from_fn(|at| words[at * spacing + spacing / 2]);
    network::sort(&mut samples);
    let pivot = samples[SAMPLES / 2];
    let below = partition::partition(words, pivot);
    if below == 0 {
        // The pivot is the least word, so those that equal it are in order once they are first.
        let next = pivot.plus(W::from_word(1));
        let equal = if next > pivot { partition::partition(words, next) } else { words.len() };
        return recurse(&mut words[equal..], shared, depth - 1);
    }
    let (low, high) = words.split_at_mut(below);
    if low.len().min(high.len()) > shared {
        rayon::join(|| recurse(low, shared, depth - 1), || recurse(high, shared, depth - 1));
    } else {
        recurse(low, shared, depth - 1);
        recurse(high, shared, depth - 1);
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
