//! The least or greatest of many elements, by comparisons of integers as narrow as they are.

use kernels::ops::{maximum, minimum};

use crate::{Dtype, Element};

/// What [`maximum`] or [`minimum`] makes of all the items, of which there is at least one.
#[inline(always)]
pub fn extreme<T: Element, const IS_GREATEST: bool>(items: &[T]) -> T {
    let pick = |a, b| if IS_GREATEST { maximum(a, b) } else { minimum(a, b) };
    let [a, b, c] = match T::DTYPE {
        Dtype::F32 => candidates::<T, i32, u32>(items),
        Dtype::F64 => candidates::<T, i64, u64>(items),
        _ => return items.iter().copied().fold(items[0], pick),
    };
    pick(pick(a, b), c)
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
