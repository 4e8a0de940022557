//! Expressions whose element type is known only at run time.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use kernels::ops::Op;

use super::Expr;
use super::node::{Callee, Children, Node};
use crate::memory::Array;
use crate::{Dtype, Element, Error, Result};

/// An [`Expr`] of any element type, for programs that learn the type from a file or a user.
///
/// ```
/// # use breakeven::{AnyExpr, Engine, Op, input};
/// let data = [1_i16, 2];
/// let x = AnyExpr::from(input(&data));
/// let doubled = AnyExpr::apply(Op::Add, &[x.clone(), x])?;
/// assert_eq!(Engine::new().eval(doubled.typed::<i16>()?)?, [2, 4]);
/// # Ok::<(), breakeven::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "an expression does nothing until an engine runs it"]
pub struct AnyExpr<'a> {
    pub(super) node: Arc<Node>,
    /// How the node's bits are read, which may differ from how they were made.
    dtype: Dtype,
    inputs: PhantomData<&'a ()>,
}

impl<'a> AnyExpr<'a> {
    pub(super) fn new(node: Node, dtype: Dtype) -> Self {
        Self { node: Arc::new(node), dtype, inputs: PhantomData }
    }

    /// The elements of an array.
    pub(crate) fn input(array: Array<'a>) -> Self {
        let dtype = array.dtype;
        // SAFETY: `'a` passes to this expression, and to whatever is made from it.
        Self::new(
            Node::Input(unsafe { std::mem::transmute::<Array<'a>, Array<'static>>(array) }),
            dtype,
        )
    }

    /// Applies an operation that is known to take these operands and to give `dtype`.
    pub(crate) fn call(
        callee: Callee,
        operands: impl IntoIterator<Item = Self>,
        dtype: Dtype,
    ) -> Self {
        let children = Children(operands.into_iter().map(|operand| operand.node).collect());
        Self::new(Node::Apply(callee, children), dtype)
    }

    /// The same value for every element.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::new(Node::Scalar(value.to_word(), T::DTYPE), T::DTYPE)
    }

    /// Applies `op` to each element.
    ///
    /// # Errors
    /// It does not take these operands. None is ever converted.
    pub fn apply(op: Op, operands: &[Self]) -> Result<Self> {
        let given: Vec<Dtype> = operands.iter().map(Self::dtype).collect();
        let callee = Callee::Builtin(op, given.last().copied().unwrap_or(Dtype::Bool));
        match callee.checked_signature().filter(|signature| signature.operands == given) {
            Some(signature) => Ok(Self::call(callee, operands.iter().cloned(), signature.result)),
            None => {
                let names: Vec<_> = given.into_iter().map(Dtype::name).collect();
                Err(Error::Invalid(format!("{op:?} does not take ({})", names.join(", "))))
            }
        }
    }

    /// The type of its elements.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// The same expression, typed.
    ///
    /// # Errors
    /// Its elements are not of type `T`.
    pub fn typed<T: Element>(&self) -> Result<Expr<'a, T>> {
        if self.dtype != T::DTYPE {
            return Err(Error::Invalid(format!(
                "the expression gives {}, not {}",
                self.dtype,
                T::NAME
            )));
        }
        Ok(Expr::new(self.clone()))
    }

    /// Converts each element, as [`Expr::cast`] does.
    pub fn cast(&self, to: Dtype) -> Self {
        let from = self.dtype;
        let keeps_bits =
            from.size() == to.size() && !from.is_float() && !to.is_float() && to != Dtype::Bool;
        if from == to || keeps_bits {
            return Self { dtype: to, ..self.clone() };
        }
        Self::call(Callee::Cast { from, to }, [self.clone()], to)
    }

    /// Reads each element's bits as another type, at no cost.
    ///
    /// # Errors
    /// The types differ in size, or a number would be read as `bool`.
    pub fn reinterpret(&self, to: Dtype) -> Result<Self> {
        if self.dtype.size() != to.size() || (to == Dtype::Bool && self.dtype != to) {
            return Err(Error::Invalid(format!(
                "the bits of {} cannot be read as {to}",
                self.dtype
            )));
        }
        Ok(Self { dtype: to, ..self.clone() })
    }
}

impl fmt::Debug for AnyExpr<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Expr<{}>", self.dtype)
    }
}
