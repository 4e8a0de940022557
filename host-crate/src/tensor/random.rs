//! Tensors of random numbers.

use std::ops::{Bound, RangeBounds};

use super::promotion::integer_range;
use super::{Layout, Tensor};
use crate::{AnyExpr, Dtype, Error, Expr, Result, index, with_dtype};

/// Random numbers, which no memory holds. Each depends only on the seed and on its position in
/// row-major order, and one seed gives unrelated numbers in each distribution. They are no good as
/// secrets.
impl<'a> Tensor<'a> {
    /// The elements of [`random`](crate::random): floats uniform in [0, 1), the rest over their type.
    pub fn random(seed: u64, shape: impl AsRef<[usize]>, dtype: Dtype) -> Self {
        Self::drawn(shape.as_ref(), |at| Ok(with_dtype!(dtype, T => at.random::<T>(seed).into())))
    }

    /// Normal numbers of mean 0 and variance 1, as `f32` or `f64`.
    ///
    /// ```
    /// # use breakeven::{Dtype, Engine, Tensor};
    /// let heights = 170.0 + 8.0 * Tensor::normal(7, [100, 100], Dtype::F64);
    /// assert!((Engine::new().item::<f64>(&heights.mean(..))? - 170.0).abs() < 0.4);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    #[doc(alias = "standard_normal", alias = "randn")]
    pub fn normal(seed: u64, shape: impl AsRef<[usize]>, dtype: Dtype) -> Self {
        Self::drawn(shape.as_ref(), |at| match dtype {
            Dtype::F32 => Ok(at.normal::<f32>(seed).into()),
            Dtype::F64 => Ok(at.normal::<f64>(seed).into()),
            _ => Err(Error::Invalid(format!("normal numbers are f32 or f64, not {dtype}"))),
        })
    }

    /// Integers that are uniform in `range`, to one part in 2^32. An open end is that of `dtype`,
    /// which must hold the whole range and makes no other difference to the values.
    ///
    /// ```
    /// # use breakeven::{Dtype, Engine, Tensor};
    /// let dice = Tensor::integers(7, 1..=6, [1000], Dtype::U8);
    /// assert_eq!(Engine::new().item::<u8>(&dice.max(..))?, 6);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    #[doc(alias = "randint")]
    pub fn integers<N: Copy + TryInto<i128>>(
        seed: u64,
        range: impl RangeBounds<N>,
        shape: impl AsRef<[usize]>,
        dtype: Dtype,
    ) -> Self {
        Self::drawn(shape.as_ref(), |at| {
            let (least, greatest) = ends(&range, dtype)?;
            let wide: AnyExpr<'a> = if dtype.is_signed() {
                at.integers(seed, least as i64..=greatest as i64)?.into()
            } else {
                at.integers(seed, least as u64..=greatest as u64)?.into()
            };
            Ok(wide.cast(dtype))
        })
    }

    /// What `draw` makes of the positions in `shape`.
    fn drawn(shape: &[usize], draw: impl FnOnce(Expr<'a, u64>) -> Result<AnyExpr<'a>>) -> Self {
        Self::attempt(|| Ok(Self::from(draw(index(Layout::checked(shape)?.len()))?).reshape(shape)))
    }
}

/// The first and last integers of a range, which must have some, and all of them in `dtype`.
fn ends<N: Copy + TryInto<i128>>(
    range: &impl RangeBounds<N>,
    dtype: Dtype,
) -> Result<(i128, i128)> {
    let Some(held) = integer_range(dtype).or((dtype == Dtype::Bool).then_some(0..=1)) else {
        return Err(Error::Invalid(format!("random integers cannot be {dtype}; cast them after")));
    };
    let end = |bound: Bound<&N>, inwards: i128, open: i128| {
        // Only a `u128` can fail to convert.
        match bound.map(|&number| number.try_into().unwrap_or(i128::MAX)) {
            Bound::Included(number) => number,
            Bound::Excluded(number) => number.saturating_add(inwards),
            Bound::Unbounded => open,
        }
    };
    let least = end(range.start_bound(), 1, *held.start());
    let greatest = end(range.end_bound(), -1, *held.end());
    if least > greatest {
        Err(Error::Invalid(format!("there are no integers from {least} to {greatest}")))
    } else if held.contains(&least) && held.contains(&greatest) {
        Ok((least, greatest))
    } else {
        Err(Error::Invalid(format!(
            "the integers from {least} to {greatest} do not fit in {dtype}"
        )))
    }
}
