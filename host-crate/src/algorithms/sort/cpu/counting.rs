//! Keys of 1 or 2 bytes that have no values: each value is counted, and written out that many times.

use kernels::sort::Coding;
use rayon::prelude::*;

use crate::parallel;

/// Keys that are worth a thread.
const PIECE: usize = 1 << 17;
/// Neighbouring bytes take turns among this many counters for each value, so that equal ones do not
/// wait for each other. Those of wider keys would not fit in the cache.
const COPIES: usize = 4;

/// Whether `len` keys of `width` bytes repay a counter for each value.
pub fn suits(width: usize, len: usize) -> bool {
    width <= 2 && len >= (1 << (8 * width)) / 2
}

/// Sorts `keys`, which it first takes `from` elsewhere if that is given.
pub fn sort<const WIDTH: usize>(coding: Coding, from: Option<&[u8]>, keys: &mut [u8]) {
    let unsorted = from.unwrap_or(keys).as_chunks::<WIDTH>().0;
    let each = unsorted.len().div_ceil(parallel::threads()).clamp(PIECE, u32::MAX as usize);
    let counts: Vec<_> = unsorted.par_chunks(each).map(count).collect();

    let value = |code: usize| coding.decode(code as u32) as usize % (1 << (8 * WIDTH));
    let mut end = 0;
    let end_of = |code| {
        end += counts.iter().map(|counts| counts[value(code)] as usize).sum::<usize>();
        end
    };
    let ends: Vec<_> = (0..1 << (8 * WIDTH)).map(end_of).collect();
    let pieces = keys.as_chunks_mut::<WIDTH>().0.par_chunks_mut(PIECE);
    pieces.enumerate().for_each(|(number, piece)| {
        let (first, mut filled) = (number * PIECE, 0);
        let mut code = ends.partition_point(|&end| end <= first);
        while filled < piece.len() {
            let end = piece.len().min(ends[code] - first);
            piece[filled..end].fill(std::array::from_fn(|byte| (value(code) >> (8 * byte)) as u8));
            (filled, code) = (end, code + 1);
        }
    });
}

/// How often each value occurs.
fn count<const WIDTH: usize>(keys: &[[u8; WIDTH]]) -> Vec<u32> {
    let (values, copies) = (1 << (8 * WIDTH), if WIDTH == 1 { COPIES } else { 1 });
    let value =
        |key: &[u8; WIDTH]| key.iter().rfold(0, |high, &byte| high << 8 | usize::from(byte));
    let mut counts = vec![0; copies * values];
    let (groups, rest) = keys.as_chunks::<COPIES>();
    for group in groups {
        for (turn, key) in group.iter().enumerate() {
            counts[turn % copies * values + value(key)] += 1;
        }
    }
    rest.iter().for_each(|key| counts[value(key)] += 1);
    for place in values..counts.len() {
        counts[place % values] += counts[place];
    }
    counts.truncate(values);
    counts
}
