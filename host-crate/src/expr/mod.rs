//! Typed expressions: lazy flat arrays that run in one pass.
//!
//! An [`Expr`] is a node of the graph with its element type known to the compiler. A [`Job`] gathers
//! expressions for one pass over the elements.

mod compare;
mod isosurface;
mod job;
mod operators;
mod reduction;
mod typed;

pub use compare::Comparand;
pub use isosurface::Isosurface;
pub use job::{Job, Ticket};
pub use reduction::Reduction;
pub use typed::{Bits, Expr, Float, Integer, IntoExpr, Number, index, input, random};

pub use crate::graph::AnyExpr;
