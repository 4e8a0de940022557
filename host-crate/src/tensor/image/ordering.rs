//! Elements of any type as integers of a few types, in the same order. NaNs are all equal, and come last.

use kernels::image::Rounding;

use super::{Layout, Tensor};
use crate::{Dtype, Element, Result, with_dtype};

/// The type that stands for another.
pub(super) fn key_type(dtype: Dtype) -> Dtype {
    match dtype {
        Dtype::Bool => Dtype::U8,
        Dtype::I8 => Dtype::I16,
        Dtype::U32 | Dtype::F32 => Dtype::I32,
        Dtype::U64 | Dtype::F64 => Dtype::I64,
        _ => dtype,
    }
}

/// The key of a number, once it has been converted to `dtype` as a filter's result would be.
pub(super) fn key_of(number: f64, dtype: Dtype) -> i64 {
    with_dtype!(dtype, T => {
        let element: T = Rounding::Truncate.narrow(number);
        match dtype {
            Dtype::U32 | Dtype::F32 | Dtype::U64 | Dtype::F64 => {
                element.to_key().wrapping_sub(1 << (8 * dtype.size() - 1)) as i64
            }
            _ => kernels::ops::cast(element),
        }
    })
}

impl Tensor<'_> {
    pub(super) fn order_keys(&self) -> Result<Self> {
        let (dtype, key) = (self.dtype()?, key_type(self.dtype()?));
        if dtype.is_float() {
            let bits = self.reinterpreted(key)?;
            return Ok(self.is_nan().select(greatest(key), bits.with_negatives_reversed()?));
        }
        Ok(if matches!(dtype, Dtype::U32 | Dtype::U64) {
            self.cast(key) ^ !greatest(key)
        } else {
            self.cast(key)
        })
    }

    /// The elements of `dtype` whose keys these are.
    pub(super) fn unkeyed(&self, dtype: Dtype) -> Result<Self> {
        let keys = self.cast(key_type(dtype));
        match dtype {
            Dtype::F32 | Dtype::F64 => keys.with_negatives_reversed()?.reinterpreted(dtype),
            Dtype::U32 | Dtype::U64 => Ok((keys ^ !greatest(key_type(dtype))).cast(dtype)),
            _ => Ok(keys.cast(dtype)),
        }
    }

    /// A float's bits count away from zero on both sides, and an integer's upwards.
    fn with_negatives_reversed(&self) -> Result<Self> {
        Ok(self.lt(0).select(self ^ greatest(self.dtype()?), self))
    }

    fn reinterpreted(&self, dtype: Dtype) -> Result<Self> {
        Ok(Self::laid_out(
            self.valid()?.row_major().reinterpret(dtype)?,
            Layout::row_major(self.laid()?.shape()),
        ))
    }
}

/// The greatest `i32` or `i64`.
fn greatest(key: Dtype) -> i64 {
    i64::MAX >> (64 - 8 * key.size())
}
