//! Comparisons, which take a number of any type at its exact value.

use kernels::ops::{Op, cast};

use super::{Expr, IntoExpr};
use crate::Element;

/// What an expression can be compared with: another of its type, or a number of any type.
///
/// Integer data is compared with the number's exact value, so `u8` data `>= 0.5` or `< 256` means
/// what it says. For float data the number is first rounded to the data's type, as in NumPy 2.
pub trait Comparand<'a, T> {
    /// `left op self`, for one of the six comparisons.
    #[doc(hidden)]
    fn compared(self, left: &Expr<'a, T>, op: Op) -> Expr<'a, bool>;
}

impl<'a, T: Element> Comparand<'a, T> for Expr<'a, T> {
    fn compared(self, left: &Self, op: Op) -> Expr<'a, bool> {
        use Op::{Eq, Ge, Gt, Le, Lt, Ne};
        assert!(matches!(op, Eq | Ne | Lt | Le | Gt | Ge));
        Expr::apply(op, [left.clone(), self])
    }
}

impl<'a, T: Element> Comparand<'a, T> for &Expr<'a, T> {
    fn compared(self, left: &Expr<'a, T>, op: Op) -> Expr<'a, bool> {
        self.clone().compared(left, op)
    }
}

impl<'a, T: Element, N: Element> Comparand<'a, T> for N {
    fn compared(self, left: &Expr<'a, T>, op: Op) -> Expr<'a, bool> {
        let (op, bound): (Op, T) =
            if T::DTYPE.is_float() { (op, cast(self)) } else { on_integers(op, neighbours(self)) };
        bound.into_expr().compared(left, op)
    }
}

/// The integers at or just below, and at or just above, a number. NaN has none.
fn neighbours<N: Element>(number: N) -> Option<(i128, i128)> {
    let (real, signed): (f64, i64) = (cast(number), cast(number));
    match N::DTYPE {
        dtype if dtype.is_float() => {
            (!real.is_nan()).then(|| (real.floor() as i128, real.ceil() as i128))
        }
        dtype if dtype.is_signed() => Some((signed.into(), signed.into())),
        _ => Some((number.to_word().into(), number.to_word().into())),
    }
}

/// A comparison with a value of the integer type `T` that holds for the same elements.
fn on_integers<T: Element>(op: Op, number: Option<(i128, i128)>) -> (Op, T) {
    let (least, greatest) = (T::from_key(0), T::from_key(u64::MAX));
    let constant = |holds| (if holds { Op::Le } else { Op::Gt }, greatest);
    let Some((below, above)) = number else { return constant(op == Op::Ne) };
    let bound = match op {
        Op::Eq | Op::Ne if below != above => return constant(op == Op::Ne),
        Op::Lt | Op::Ge => above,
        _ => below,
    };
    if neighbours(least).is_some_and(|(least, _)| bound < least) {
        constant(matches!(op, Op::Ne | Op::Gt | Op::Ge))
    } else if neighbours(greatest).is_some_and(|(greatest, _)| bound > greatest) {
        constant(matches!(op, Op::Ne | Op::Lt | Op::Le))
    } else {
        (op, T::from_word(bound as u64))
    }
}

macro_rules! comparisons {
    ($($name:ident $op:ident $symbol:literal),*) => {
        /// Comparisons. NaN fails all but `ne`.
        impl<'a, T: Element> Expr<'a, T> {$(
            #[doc = concat!("`self ", $symbol, " other`.")]
            pub fn $name(&self, other: impl Comparand<'a, T>) -> Expr<'a, bool> {
                other.compared(self, Op::$op)
            }
        )*}
    };
}
comparisons!(eq Eq "==", ne Ne "!=", lt Lt "<", le Le "<=", gt Gt ">", ge Ge ">=");
