//! The medians of 3 by 3 and of 3 by 3 by 3, in registers.
//!
//! Either footprint is three slices. A thread has results that lie one behind the other, so it sorts each slice
//! once, and merges the two that a pair of results shares.

use core::array::from_fn;

use super::place_of;
use super::window::{Key, OWN, Stencil};
use crate::element::Element;
use crate::ops::cast;
use crate::simt::thread::index_1d;
use crate::sort::network::{EXCHANGES, WIDTH};

/// Places for each of two lists that are merged.
const HALF: usize = 16;

/// Applies a network of up to 72 exchanges. They are written out, as a loop over so many would stay one on the CPU, and
/// keep the loop round it from being vectorised.
macro_rules! exchange {
    ($items:ident by $network:ident) => {
        exchange!(@eights $items, $network, 0 8 16 24 32 40 48 56 64)
    };
    (@eights $items:ident, $network:ident, $($first:literal)*) => {$(
        exchange!(@each $items, $network, $first, 0 1 2 3 4 5 6 7);
    )*};
    (@each $items:ident, $network:ident, $first:literal, $($step:literal)*) => {$(
        if $first + $step < $network.len() {
            let (low, high) = const { $network[($first + $step) % $network.len()] };
            ($items[low], $items[high]) = ($items[low].min($items[high]), $items[low].max($items[high]));
        }
    )*};
}

/// The exchanges of Batcher's odd-even merge.
const MERGE: [(usize, usize); 4 * HALF + 1] = {
    let (mut exchanges, mut count, mut gap) = ([(0, 0); _], 0, HALF);
    while gap > 0 {
        let mut low = 0;
        while low + gap < 2 * HALF {
            if low & gap == gap % HALF {
                (exchanges[count], count) = ((low, low + gap), count + 1);
            }
            low += 1;
        }
        gap /= 2;
    }
    exchanges
};

/// The compiler drops the exchanges with padding, and those whose results nobody reads.
#[inline(always)]
fn merged<K: Key, const SLICE: usize>(a: [K; SLICE], b: [K; SLICE]) -> [K; 2 * HALF] {
    let mut all = [K::GREATEST; 2 * HALF];
    all[..SLICE].copy_from_slice(&a);
    all[HALF..][..SLICE].copy_from_slice(&b);
    exchange!(all by MERGE);
    all
}

/// The median of two slices that are `merged`, and a `third` that is sorted: of the ways to take the lower half
/// from both, the one whose greatest is least.
#[inline(always)]
fn median_of<K: Key, const SLICE: usize>(merged: &[K; 2 * HALF], third: [K; SLICE]) -> K {
    let middle = 3 * SLICE / 2;
    let mut least = merged[middle];
    for n in 0..SLICE {
        least = least.min(merged[middle - 1 - n].max(third[n]));
    }
    least
}

/// A slice in ascending order.
#[inline(always)]
pub fn sorted_slice<K: Key, const SLICE: usize>(keys: [K; SLICE]) -> [K; SLICE] {
    let mut all = [K::GREATEST; WIDTH];
    all[..SLICE].copy_from_slice(&keys);
    exchange!(all by EXCHANGES);
    *all.first_chunk().expect("the network has room for a slice")
}

/// The median of three such slices.
#[inline(always)]
pub fn median_of_slices<K: Key, const SLICE: usize>([a, b, c]: [[K; SLICE]; 3]) -> K {
    median_of(&merged(a, b), c)
}

/// The medians of each three consecutive slices.
#[inline(always)]
fn medians<K: Key, const SLICE: usize>(slice: impl Fn(usize) -> [K; SLICE]) -> [K; OWN] {
    let slices: [[K; SLICE]; OWN + 2] = from_fn(|number| sorted_slice(slice(number)));
    let mut results = [K::LEAST; OWN];
    for pair in 0..OWN / 2 {
        let shared = merged(slices[2 * pair + 1], slices[2 * pair + 2]);
        results[2 * pair] = median_of(&shared, slices[2 * pair]);
        results[2 * pair + 1] = median_of(&shared, slices[2 * pair + 3]);
    }
    results
}

/// Computes a thread's medians, of slices of 3 or of 9. Those of a cube are in as many planes, not rows.
///
/// # Safety
/// The arguments are as [`Stencil`] says, but need no footprint. Both images hold `T`s, and there is a thread for each
/// [`OWN`] results.
#[inline(always)]
pub unsafe fn median<T: Element, K: Key, const SLICE: usize>(window: &Stencil) {
    // SAFETY: the caller's contract.
    let slab = unsafe { window.slab.on_device() };
    let (is_cube, shape @ [_, rows, columns]) = (SLICE == 9, window.shape);
    let [plane, row, column] =
        place_of(index_1d(), [if is_cube { rows } else { rows.div_ceil(OWN) }, columns]);
    let place = match is_cube {
        true => [slab.start + plane * OWN, row, column],
        false => [slab.start + plane, row * OWN, column],
    };
    if place[0] >= slab.end {
        return;
    }
    let (strides, along) = ([rows * columns, columns, 1], usize::from(!is_cube));
    let count = if is_cube { slab.end - place[0] } else { rows - place[1] };
    let offset = |axis: usize, step: usize| {
        window.border.mode.offset((place[axis] + step) as isize - 1, shape[axis], strides[axis])
    };
    let [ys, xs]: [[isize; 3]; 2] = [1, 2].map(|axis| from_fn(|step| offset(axis, step)));
    let slices: [isize; OWN + 2] = from_fn(|step| offset(along, step.min(count + 1)));
    let across = |n: usize| if is_cube { ys[n / 3] } else { (place[0] * strides[0]) as isize };
    // SAFETY: the caller's contract; no slice is further than the last result's.
    let results = medians::<K, SLICE>(|slice| unsafe {
        from_fn(|n| window.key::<T, K>(slab, slices[slice] + across(n) + xs[n % 3]))
    });
    let first = place[0] * strides[0] + place[1] * columns + column;
    for n in 0..OWN {
        if n < count {
            // SAFETY: the caller's contract.
            unsafe {
                slab.to.at::<T>((first + n * strides[along]) as isize).write(cast(results[n]))
            };
        }
    }
}

/// A network that is right for all zeros and ones is right for anything, and only their number in a slice counts.
#[test]
fn every_count_of_ones_in_three_slices_gives_the_majority() {
    fn check<const SLICE: usize>() {
        for counts in 0..(SLICE + 1).pow(3) {
            let ones = |slice: usize| counts / (SLICE + 1).pow(slice as u32 % 3) % (SLICE + 1);
            let majority = i32::from(2 * (ones(0) + ones(1) + ones(2)) > 3 * SLICE);
            let found = medians::<i32, SLICE>(|slice| from_fn(|n| i32::from(n < ones(slice))));
            assert_eq!(found, [majority; OWN], "{counts}");
        }
    }
    check::<3>();
    check::<9>();
}
