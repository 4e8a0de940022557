//! The reductions of typed expressions.

use kernels::ops::Op;
use kernels::ops::fold::{FoldKind, Partial};

use super::{AnyExpr, Expr, IntoExpr, Number};
use crate::graph::Statistic;
use crate::{Dtype, Element, Result};

/// A lazy reduction of an expression to one `R`. Its bits are the same on every device.
///
/// [`Engine::reduce`](crate::Engine::reduce) runs one, and a [`Job`](super::Job) several at once.
#[derive(Clone, Debug)]
#[must_use = "a reduction does nothing until an engine runs it"]
pub struct Reduction<'a, R> {
    pub(super) words: AnyExpr<'a>,
    pub(super) reading: Reading<R>,
}

/// How a fold's final state gives an `R`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading<R> {
    statistic: Statistic,
    dtype: Dtype,
    from_word: fn(u64) -> R,
}

impl<R> Reading<R> {
    pub fn fold(&self) -> FoldKind {
        self.statistic.fold(self.dtype)
    }

    pub fn result(&self, state: Partial, len: usize) -> Result<R> {
        self.statistic.result(self.dtype, state, len).map(self.from_word)
    }
}

impl<'a, R: Element> Reduction<'a, R> {
    fn new<T: Element>(statistic: Statistic, elements: &Expr<'a, T>) -> Self {
        let reading = Reading { statistic, dtype: R::DTYPE, from_word: R::from_word };
        Self { words: statistic.words(&elements.clone().into()), reading }
    }
}

/// Reductions.
impl<'a, T: Element> Expr<'a, T> {
    /// The sum: in `f64` for floats, and wrapping in 64 bits for the rest.
    pub fn sum(&self) -> Reduction<'a, T::Sum> {
        Reduction::new(Statistic::Sum, self)
    }

    /// The mean; NaN if there are no elements.
    pub fn mean(&self) -> Reduction<'a, f64> {
        Reduction::new(Statistic::Mean, self)
    }

    /// The mean squared deviation from the mean, in one stable pass; NaN if there are no elements.
    pub fn variance(&self) -> Reduction<'a, f64> {
        Reduction::new(Statistic::Variance, self)
    }

    /// The least element; NaN if there is one. No elements are an error.
    pub fn min(&self) -> Reduction<'a, T> {
        Reduction::new(Statistic::Min, self)
    }

    /// The greatest element, likewise.
    pub fn max(&self) -> Reduction<'a, T> {
        Reduction::new(Statistic::Max, self)
    }

    /// The index of the first least element, or of the first NaN. No elements are an error.
    pub fn argmin(&self) -> Reduction<'a, u64> {
        Reduction::new(Statistic::ArgMin, self)
    }

    /// The index of the first greatest element, likewise.
    pub fn argmax(&self) -> Reduction<'a, u64> {
        Reduction::new(Statistic::ArgMax, self)
    }
}

impl<'a, T: Number> Expr<'a, T> {
    /// The sum of the products, each taken in the type of the sum.
    pub fn dot(&self, other: impl IntoExpr<'a, T>) -> Reduction<'a, T::Sum> {
        let products: Expr<T::Sum> =
            Expr::apply(Op::Mul, [self.cast::<T::Sum>(), other.into_expr().cast()]);
        Reduction::new(Statistic::Sum, &products)
    }
}

impl<'a> Expr<'a, bool> {
    /// How many are true.
    pub fn count(&self) -> Reduction<'a, u64> {
        self.sum()
    }

    /// Whether any is true.
    pub fn any(&self) -> Reduction<'a, bool> {
        Reduction::new(Statistic::Any, self)
    }

    /// Whether all are true.
    pub fn all(&self) -> Reduction<'a, bool> {
        Reduction::new(Statistic::All, self)
    }
}
