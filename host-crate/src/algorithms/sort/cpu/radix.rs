//! Sorts records that fit in one core's cache.

use std::mem;

/// Up to this many records, comparing them is quicker than counting their digits.
const FEW: usize = 96;
/// The widest digit: its counters fill 8 KiB.
const WIDEST_DIGIT: u32 = 11;

/// The lowest and the highest of `keys`.
pub fn extremes<K: Ord + Copy>(first: K, keys: impl Iterator<Item = K>) -> (K, K) {
    keys.fold((first, first), |(low, high), key| (low.min(key), high.max(key)))
}

/// How many bits it takes to write `number`.
pub fn bit_length(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}

/// Sorts `records` by `key`, stably. `spare` has the same length, which is below 2^32.
///
/// Only as many leading bits are sorted as tell most records apart, in two or three passes. The
/// runs that agree in those bits are then sorted in turn.
pub fn sort<R: Copy, K: Ord + Copy + Into<u64>>(
    records: &mut [R],
    spare: &mut [R],
    key: impl Fn(&R) -> K + Copy,
) {
    if records.len() <= FEW {
        return records.sort_by_key(key);
    }
    let (low, high) = extremes(key(&records[0]), records.iter().map(key));
    let above_low = |record: &R| key(record).into() - low.into();
    let varying = bit_length(high.into() - low.into());
    let widest = WIDEST_DIGIT.min(records.len().ilog2());
    let passes = varying.min(records.len().ilog2() + 4).div_ceil(widest);
    let unsorted = varying.saturating_sub(passes * widest);
    let digit_bits = (varying - unsorted).div_ceil(passes.max(1));

    let (mut from, mut to) = (&mut *records, &mut *spare);
    for pass in 0..passes {
        let (shift, mask) = (unsorted + pass * digit_bits, (1 << digit_bits) - 1);
        distribute(from, to, digit_bits, |record| (above_low(record) >> shift) as usize & mask);
        mem::swap(&mut from, &mut to);
    }
    if passes % 2 == 1 {
        records.copy_from_slice(spare);
    }
    if unsorted > 0 {
        let runs = records.chunk_by_mut(|a, b| (above_low(a) ^ above_low(b)) >> unsorted == 0);
        for run in runs.filter(|run| run.len() > 1) {
            sort(run, &mut spare[..run.len()], key);
        }
    }
}

/// A counting sort by one digit.
fn distribute<R: Copy>(from: &[R], to: &mut [R], bits: u32, digit: impl Fn(&R) -> usize) {
    const DIGITS: usize = 1 << WIDEST_DIGIT;
    let mut cursors = [0u32; DIGITS];
    for record in from {
        cursors[digit(record) % DIGITS] += 1;
    }
    let mut start = 0;
    for cursor in &mut cursors[..1 << bits] {
        start += mem::replace(cursor, start);
    }
    for record in from {
        let cursor = &mut cursors[digit(record) % DIGITS];
        to[*cursor as usize] = *record;
        *cursor += 1;
    }
}
