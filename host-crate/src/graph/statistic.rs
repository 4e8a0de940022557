//! Reductions: an expression brought to 64-bit words, a fold, and the reading of its result.

use kernels::ops::Op;
use kernels::ops::fold::{FoldKind, Partial};

use super::AnyExpr;
use crate::program::Callee;
use crate::{Dtype, Element, Error, Result, with_dtype};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Statistic {
    Sum,
    Mean,
    Variance,
    Min,
    Max,
    /// As `Min`, but of no elements it is the greatest of the type.
    Infimum,
    /// As `Max`, but of no elements it is the least of the type.
    Supremum,
    ArgMin,
    ArgMax,
    Any,
    All,
}

impl Statistic {
    /// The type of its result for elements of type `of`.
    pub fn dtype(self, of: Dtype) -> Dtype {
        match self {
            Self::Sum => with_dtype!(of, T => <T as Element>::Sum::DTYPE),
            Self::Mean | Self::Variance => Dtype::F64,
            Self::Min | Self::Max | Self::Infimum | Self::Supremum => of,
            Self::ArgMin | Self::ArgMax => Dtype::U64,
            Self::Any | Self::All => Dtype::Bool,
        }
    }

    /// What its fold absorbs.
    pub fn words<'a>(self, elements: &AnyExpr<'a>) -> AnyExpr<'a> {
        let dtype = elements.dtype();
        let key = |op| AnyExpr::call(Callee::Builtin(op, dtype), [elements.clone()], Dtype::U64);
        match self {
            Self::Sum | Self::Mean | Self::Variance => elements.cast(self.dtype(dtype)),
            Self::Min | Self::Infimum | Self::ArgMin => key(Op::MinKey),
            Self::Max | Self::Supremum | Self::ArgMax => key(Op::MaxKey),
            Self::Any | Self::All => elements.cast(Dtype::Bool).cast(Dtype::U64),
        }
    }

    /// Its fold, for a result of type `dtype`.
    pub fn fold(self, dtype: Dtype) -> FoldKind {
        match self {
            Self::Sum | Self::Mean if dtype.is_float() => FoldKind::FloatSum,
            Self::Sum | Self::Mean | Self::Any | Self::All => FoldKind::IntegerSum,
            Self::Variance => FoldKind::Moments,
            Self::Min | Self::Max | Self::Infimum | Self::Supremum => FoldKind::Greatest,
            Self::ArgMin | Self::ArgMax => FoldKind::FirstGreatest,
        }
    }

    /// The element that settles it, whatever the others are.
    pub fn sought(self) -> Option<bool> {
        matches!(self, Self::Any | Self::All).then_some(self == Self::Any)
    }

    /// Refuses no elements, if it needs one.
    pub fn check_len(self, len: usize) -> Result<()> {
        if len == 0 && matches!(self, Self::Min | Self::Max | Self::ArgMin | Self::ArgMax) {
            return Err(Error::Invalid("an empty array has no least or greatest element".into()));
        }
        Ok(())
    }

    /// The bits of its result, of type `dtype`, from its fold's state after `len` elements.
    pub fn result(self, dtype: Dtype, [first, second, third]: Partial, len: usize) -> Result<u64> {
        let element = |key| with_dtype!(dtype, T => T::from_key(key).to_word());
        let per_element = |total| (f64::from_bits(total) / len as f64).to_bits();
        self.check_len(len).map(|()| match self {
            Self::Sum => first,
            Self::Mean => per_element(first),
            Self::Variance => per_element(third),
            Self::Min | Self::Infimum => element(!first),
            Self::Max | Self::Supremum => element(first),
            Self::ArgMin | Self::ArgMax => !second,
            Self::Any => (first > 0).into(),
            Self::All => (first == len as u64).into(),
        })
    }
}
