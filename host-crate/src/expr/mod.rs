//! Lazy expressions, as plain data.
//!
//! An [`Expr`] is a graph of shared nodes. A [`Job`] gathers expressions for one pass over the
//! elements, and is lowered to a [`Pass`]: a flat [`Program`], and the arrays and scalars it runs on.

mod any;
mod compare;
mod job;
mod node;
mod operators;
mod program;
mod reduction;
mod typed;

pub use any::AnyExpr;
pub use compare::Comparand;
pub use job::{Job, Ticket};
pub(crate) use node::{BlockFn, Callee, Custom, Signature, Width};
pub(crate) use program::{Pass, Program, Step, Value};
pub use reduction::Reduction;
pub use typed::{Bits, Expr, Float, Integer, IntoExpr, Number, index, input, random};
