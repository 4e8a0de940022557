//! NumPy 2's rules for the type in which an operation works.

use std::ops::RangeInclusive;

use crate::Dtype;

/// The narrowest type that holds every value of both, or `f64` if there is none.
pub fn promote(a: Dtype, b: Dtype) -> Dtype {
    if a == b {
        return a;
    }
    Dtype::ALL
        .iter()
        .copied()
        .find(|&wider| holds(wider, a) && holds(wider, b))
        .unwrap_or(Dtype::F64)
}

/// The type in which `sin` and its kin take this type. NumPy's `float16` is `f32` here.
pub fn float_for(dtype: Dtype) -> Dtype {
    promote(dtype, Dtype::F32)
}

/// The type of a sum, or of a running sum, in NumPy.
pub fn sum_of(dtype: Dtype) -> Dtype {
    match dtype {
        Dtype::F32 | Dtype::F64 => dtype,
        Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => Dtype::U64,
        _ => Dtype::I64,
    }
}

/// The type of a mean in NumPy.
pub fn mean_of(dtype: Dtype) -> Dtype {
    if dtype == Dtype::F32 { dtype } else { Dtype::F64 }
}

pub fn integer_range(dtype: Dtype) -> Option<RangeInclusive<i128>> {
    let count = 1 << (8 * dtype.size());
    match Family::of(dtype) {
        Family::Unsigned => Some(0..=count - 1),
        Family::Signed => Some(-count / 2..=count / 2 - 1),
        Family::Bool | Family::Float => None,
    }
}

fn holds(wide: Dtype, narrow: Dtype) -> bool {
    match (Family::of(wide), Family::of(narrow)) {
        (_, Family::Bool) => true,
        (wide, narrow) if wide < narrow => false,
        (a, b) if a == b => wide.size() >= narrow.size(),
        _ => wide.size() > narrow.size(),
    }
}

/// Each family holds the narrower types of those before it.
#[derive(PartialEq, PartialOrd)]
enum Family {
    Bool,
    Unsigned,
    Signed,
    Float,
}

impl Family {
    fn of(dtype: Dtype) -> Self {
        match dtype {
            Dtype::Bool => Self::Bool,
            _ if dtype.is_float() => Self::Float,
            _ if dtype.is_signed() => Self::Signed,
            _ => Self::Unsigned,
        }
    }
}
