//! Which values a mask keeps.

use std::fmt;

use super::{AnyNumber, compare};
use crate::{AnyExpr, Expr, Op, Tensor};

/// A range of values, which never holds NaN. Integers are compared with its levels exactly.
///
/// ```
/// use breakeven::volume::Threshold;
/// use breakeven::{Engine, input};
///
/// let range = Threshold::Between(0.5.into(), 256.into());
/// let mask = range.mask(&input(&[0_u8, 1, 255]).into());
/// assert_eq!(Engine::new().eval(mask)?, [false, true, true]);
/// # Ok::<(), breakeven::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Threshold {
    /// Strictly below the level.
    Below(AnyNumber),
    /// Strictly above the level.
    Above(AnyNumber),
    /// From the first level to the second, both included.
    Between(AnyNumber, AnyNumber),
}

impl Threshold {
    /// Whether each value is in the range.
    pub fn mask<'a>(self, values: &AnyExpr<'a>) -> Expr<'a, bool> {
        match self {
            Self::Below(level) => compare(values, Op::Lt, level),
            Self::Above(level) => compare(values, Op::Gt, level),
            Self::Between(low, high) => {
                compare(values, Op::Ge, low) & compare(values, Op::Le, high)
            }
        }
    }

    /// The same of a tensor, in its shape.
    pub fn mask_of<'a>(self, values: &Tensor<'a>) -> Tensor<'a> {
        Tensor::attempt(
            || Ok(Tensor::from(self.mask(&values.elements()?)).reshape(values.shape()?)),
        )
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Below(level) => write!(formatter, "below {level}"),
            Self::Above(level) => write!(formatter, "above {level}"),
            Self::Between(low, high) => write!(formatter, "between {low} and {high}"),
        }
    }
}
