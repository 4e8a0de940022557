//! Numbers that a user typed, which have no element type yet.

use std::fmt;
use std::str::FromStr;

use kernels::ops::cast;

use super::promotion::integer_range;
use crate::{AnyExpr, Comparand, Dtype, Element, Error, Expr, Op, Result, with_dtype};

/// A number that is exact if it is whole, however large.
///
/// ```
/// use breakeven::tensor::AnyNumber;
///
/// assert_eq!("18446744073709551615".parse::<AnyNumber>()?, u64::MAX.into());
/// assert_eq!("1e3".parse::<AnyNumber>()?, AnyNumber::Float(1000.0));
/// # Ok::<(), breakeven::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AnyNumber {
    /// Written with no point or exponent.
    Integer(i128),
    /// Any other.
    Float(f64),
}

impl AnyNumber {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(whole) => whole as f64,
            Self::Float(real) => real,
        }
    }

    /// Its bits as an element of `dtype`. A whole number that does not fit is refused.
    #[inline]
    pub(super) fn bits_as(self, dtype: Dtype) -> Result<u64> {
        match (self, integer_range(dtype)) {
            (Self::Integer(whole), Some(range)) if !range.contains(&whole) => {
                Err(Error::Invalid(format!(
                    "{whole} does not fit in {dtype}; cast the other operand to a wider type, or write {whole}.0"
                )))
            }
            (Self::Integer(whole), Some(_)) => {
                Ok(with_dtype!(dtype, T => T::from_word(whole as u64).to_word()))
            }
            _ => Ok(with_dtype!(dtype, T => cast::<f64, T>(self.to_f64()).to_word())),
        }
    }
}

impl<T: Element> From<T> for AnyNumber {
    fn from(element: T) -> Self {
        match T::DTYPE {
            dtype if dtype.is_float() => Self::Float(cast(element)),
            dtype if dtype.is_signed() => Self::Integer(cast::<T, i64>(element).into()),
            _ => Self::Integer(element.to_word().into()),
        }
    }
}

impl FromStr for AnyNumber {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.parse().map(Self::Integer).or_else(|_| text.parse().map(Self::Float));
        number
            .map_err(|_| Error::Invalid(format!("{text:?} is not a number like -500, 0.5 or 1e3")))
    }
}

impl fmt::Display for AnyNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(whole) => whole.fmt(formatter),
            Self::Float(real) => fmt::Debug::fmt(real, formatter),
        }
    }
}

/// `values op number`, by the rules of [`Comparand`], for types that are known only at run time.
///
/// # Panics
/// If `op` is not one of the six comparisons.
pub fn compare<'a>(values: &AnyExpr<'a>, op: Op, number: AnyNumber) -> Expr<'a, bool> {
    fn with<'a>(values: &AnyExpr<'a>, op: Op, number: impl Element) -> Expr<'a, bool> {
        with_dtype!(values.dtype(), T => number.compared(&Expr::<T>::new(values.clone()), op))
    }
    match number {
        AnyNumber::Integer(whole) if !values.dtype().is_float() => {
            match (i64::try_from(whole), u64::try_from(whole)) {
                (Ok(signed), _) => with(values, op, signed),
                (_, Ok(unsigned)) => with(values, op, unsigned),
                _ => with(values, op, f64::INFINITY.copysign(whole as f64)),
            }
        }
        _ => with(values, op, number.to_f64()),
    }
}
