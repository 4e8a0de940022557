//! Turning a level into a range of stored values, so that samples are compared as they are stored.

use kernels::surface::{Field, Inside};

use crate::{Dtype, Element};

/// The elements whose value is at or above the field's level, if there are any.
///
/// A value never falls as its element rises, or never rises under a negative slope, even when
/// rounded. So those elements are a range, and bisection finds its end.
pub(super) fn stored_range<T: Element>(field: &Field) -> Option<Inside> {
    let reaches = |key: u64| reaches_level(field, T::from_key(key));
    let (lowest, highest) = match T::DTYPE {
        Dtype::F32 => (f32::NEG_INFINITY.to_key(), f32::INFINITY.to_key()),
        Dtype::F64 => (f64::NEG_INFINITY.to_key(), f64::INFINITY.to_key()),
        Dtype::Bool => (0, 1),
        _ => (0, u64::MAX >> (64 - 8 * size_of::<T>())),
    };
    let (top, mut outside) = if field.slope > 0.0 { (highest, lowest) } else { (lowest, highest) };
    let mut inside = [outside, top].into_iter().find(|&key| reaches(key))?;
    while inside.abs_diff(outside) > 1 {
        let middle = inside.midpoint(outside);
        *(if reaches(middle) { &mut inside } else { &mut outside }) = middle;
    }
    let word = |key| T::from_key(key).to_word();
    Some(Inside { least: word(inside.min(top)), greatest: word(inside.max(top)) })
}

fn reaches_level<T: Element>(field: &Field, stored: T) -> bool {
    // Unscaled integers are compared exactly, and these do not all fit in an `f64`.
    let least = field.level.ceil() as i128;
    match T::DTYPE {
        Dtype::I64 if !field.is_scaled() => i128::from(stored.to_word() as i64) >= least,
        Dtype::U64 if !field.is_scaled() => i128::from(stored.to_word()) >= least,
        _ => field.value(stored) >= field.level,
    }
}
