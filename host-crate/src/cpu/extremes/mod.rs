//! The least or greatest of many elements, and where it is. There is always at least one element.
//!
//! These are quick only within a [`vectorized`](super::vectorized) loop.

#[cfg(target_arch = "x86_64")]
mod avx2;
pub mod short;

use kernels::ops::{cast, maximum, minimum};

use crate::{Dtype, Element};

/// The search for an extreme's place reads a part of this size again.
pub const PART_BYTES: usize = 8 << 10;

/// What [`maximum`] or [`minimum`] makes of all the items.
#[inline(always)]
pub fn extreme<T: Element, const IS_GREATEST: bool>(items: &[T]) -> T {
    let found = extreme_or_other_zero::<T, IS_GREATEST>(items);
    if !T::DTYPE.is_float() || found != T::default() {
        return found;
    }
    // The greatest is negative if all are, and the least if any is.
    let merge = |a: u64, b: u64| if IS_GREATEST { a & b } else { a | b };
    let signs = items.iter().fold(found.to_word(), |signs, item| merge(signs, item.to_word()));
    T::from_word(signs & sign::<T>())
}

/// The index of the first item that equals the extreme, as either zero does the other, or of the first NaN.
#[inline(always)]
pub fn first_extreme<T: Element, const IS_GREATEST: bool>(items: &[T]) -> usize {
    let (mut best, mut first, each) = (items[0], 0, PART_BYTES / size_of::<T>());
    for (number, part) in items.chunks(each).enumerate() {
        let found = extreme_or_other_zero::<T, IS_GREATEST>(part);
        let is_better = found.is_nan() || if IS_GREATEST { found > best } else { found < best };
        if number == 0 || is_better && !best.is_nan() {
            (best, first) = (found, number * each);
        }
    }
    first + place_of(best, &items[first..], true)
}

/// The index of the first item that is `wanted`, which one is. All NaNs are alike.
#[inline(always)]
pub fn place_of<T: Element>(wanted: T, items: &[T], zeros_are_alike: bool) -> usize {
    let is_any_zero = T::DTYPE.is_float() && zeros_are_alike && wanted == T::default();
    let mask = if is_any_zero { !sign::<T>() } else { u64::MAX };
    let bits = wanted.to_word() & mask;
    let place = match items {
        _ if wanted.is_nan() => items.iter().position(|item| item.is_nan()),
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as the guard says.
        _ if avx2::suits(items) => unsafe { avx2::position(items, bits, mask) },
        _ => items.iter().position(|item| item.to_word() & mask == bits),
    };
    place.expect("it is one of the items")
}

#[inline(always)]
fn extreme_or_other_zero<T: Element, const IS_GREATEST: bool>(items: &[T]) -> T {
    #[cfg(target_arch = "x86_64")]
    if T::DTYPE.is_float() && avx2::suits(items) {
        // SAFETY: it has just been checked.
        let found = unsafe { avx2::extreme::<T, IS_GREATEST>(items) };
        return if found.is_nan() { cast(f32::NAN) } else { found };
    }
    let pick = |a, b| if IS_GREATEST { maximum(a, b) } else { minimum(a, b) };
    let [a, b, c] = match T::DTYPE {
        Dtype::F32 => candidates::<T, i32, u32>(items),
        Dtype::F64 => candidates::<T, i64, u64>(items),
        _ => return items.iter().copied().fold(items[0], pick),
    };
    pick(pick(a, b), c)
}

const fn sign<T>() -> u64 {
    1 << (8 * size_of::<T>() - 1)
}

/// The floats whose bits are least and greatest as signed integers, and greatest as unsigned ones. They
/// are the ends of the positive floats and of the negative ones that can be an extreme, NaNs included.
#[inline(always)]
fn candidates<T: Element, Signed: Element + Ord, Unsigned: Element + Ord>(items: &[T]) -> [T; 3] {
    let signed = |item: T| Signed::from_word(item.to_word());
    let unsigned = |item: T| Unsigned::from_word(item.to_word());
    let (mut low, mut high, mut last) = (signed(items[0]), signed(items[0]), unsigned(items[0]));
    for &item in items {
        (low, high, last) =
            (low.min(signed(item)), high.max(signed(item)), last.max(unsigned(item)));
    }
    [low.to_word(), high.to_word(), last.to_word()].map(T::from_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_three_floats_give_what_comparing_them_gives() {
        let magnitudes = [0.0, 1.0, 2.0, f32::INFINITY, f32::NAN];
        let floats = [magnitudes, magnitudes.map(|x| -x)].concat();
        for number in 0..1000 {
            let items = [1, 10, 100].map(|place| floats[number / place % 10]);
            let found = [extreme::<_, false>(&items), extreme::<_, true>(&items)];
            let mut sorted = items;
            sorted.sort_by(f32::total_cmp);
            if items.iter().any(|x| x.is_nan()) {
                assert!(found.iter().all(|x| x.is_nan()), "{items:?}");
            } else {
                assert_eq!(found.map(f32::to_bits), [sorted[0], sorted[2]].map(f32::to_bits));
            }
        }
    }
}
