//! Reductions: an expression brought to 64-bit words, a fold, and the reading of its result.

use kernels::ops::Op;
use kernels::ops::fold::{FoldKind, Partial};

use super::{AnyExpr, Expr, IntoExpr, Number};
use crate::Element;

/// Reads the result from a fold's final state and the number of elements.
/// It gives `None` if the reduction needs an element and there was none.
pub(super) type Decode<R> = fn(Partial, usize) -> Option<R>;

/// A lazy reduction of an expression to one `R`. Its bits are the same on every device.
///
/// [`Engine::reduce`](crate::Engine::reduce) runs one, and a [`Job`](super::Job) several at once.
#[derive(Clone, Debug)]
#[must_use = "a reduction does nothing until an engine runs it"]
pub struct Reduction<'a, R> {
    pub(super) words: AnyExpr<'a>,
    pub(super) fold: FoldKind,
    pub(super) decode: Decode<R>,
}

fn reduction<'a, T, R>(words: Expr<'a, T>, fold: FoldKind, decode: Decode<R>) -> Reduction<'a, R> {
    Reduction { words: words.into(), fold, decode }
}

/// Reductions.
impl<'a, T: Element> Expr<'a, T> {
    /// The sum: in `f64` for floats, and wrapping in 64 bits for the rest.
    pub fn sum(&self) -> Reduction<'a, T::Sum> {
        let fold = if T::DTYPE.is_float() { FoldKind::FloatSum } else { FoldKind::IntegerSum };
        reduction(self.cast::<T::Sum>(), fold, |[sum, ..], _| Some(Element::from_word(sum)))
    }

    /// The mean; NaN if there are no elements.
    pub fn mean(&self) -> Reduction<'a, f64> {
        reduction(self.cast::<f64>(), FoldKind::FloatSum, |[sum, ..], len| {
            Some(f64::from_bits(sum) / len as f64)
        })
    }

    /// The mean squared deviation from the mean, in one stable pass; NaN if there are no elements.
    pub fn variance(&self) -> Reduction<'a, f64> {
        reduction(self.cast::<f64>(), FoldKind::Moments, |[.., squares], len| {
            Some(f64::from_bits(squares) / len as f64)
        })
    }

    /// The least element; NaN if there is one. No elements are an error.
    pub fn min(&self) -> Reduction<'a, T> {
        reduction(self.key(Op::MinKey), FoldKind::Greatest, |[key, ..], len| {
            (len > 0).then(|| T::from_key(!key))
        })
    }

    /// The greatest element, likewise.
    pub fn max(&self) -> Reduction<'a, T> {
        reduction(self.key(Op::MaxKey), FoldKind::Greatest, |[key, ..], len| {
            (len > 0).then(|| T::from_key(key))
        })
    }

    /// The index of the first least element, or of the first NaN. No elements are an error.
    pub fn argmin(&self) -> Reduction<'a, u64> {
        self.first_greatest(Op::MinKey)
    }

    /// The index of the first greatest element, likewise.
    pub fn argmax(&self) -> Reduction<'a, u64> {
        self.first_greatest(Op::MaxKey)
    }

    fn first_greatest(&self, key: Op) -> Reduction<'a, u64> {
        reduction(self.key(key), FoldKind::FirstGreatest, |[_, earliness, _], len| {
            (len > 0).then_some(!earliness)
        })
    }

    fn key(&self, key: Op) -> Expr<'a, u64> {
        Self::apply(key, [self.clone()])
    }
}

impl<'a, T: Number> Expr<'a, T> {
    /// The sum of the products, each taken in the type of the sum.
    pub fn dot(&self, other: impl IntoExpr<'a, T>) -> Reduction<'a, T::Sum> {
        let products: Expr<T::Sum> =
            Expr::apply(Op::Mul, [self.cast::<T::Sum>(), other.into_expr().cast()]);
        Reduction { words: products.into(), ..self.sum() }
    }
}

impl<'a> Expr<'a, bool> {
    /// How many are true.
    pub fn count(&self) -> Reduction<'a, u64> {
        self.sum()
    }

    /// Whether any is true.
    pub fn any(&self) -> Reduction<'a, bool> {
        reduction(self.cast::<u64>(), FoldKind::IntegerSum, |[count, ..], _| Some(count > 0))
    }

    /// Whether all are true.
    pub fn all(&self) -> Reduction<'a, bool> {
        reduction(self.cast::<u64>(), FoldKind::IntegerSum, |[count, ..], len| {
            Some(count == len as u64)
        })
    }
}
