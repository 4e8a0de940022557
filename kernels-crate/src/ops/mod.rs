//! Arithmetic on one element: the one source of every result, on the CPU and on the GPU.

#[doc(hidden)]
pub mod fold;
pub mod math;
#[doc(hidden)]
pub mod monoid;
#[doc(hidden)]
pub mod random;

mod cast;
mod extremes;
mod operation;
mod table;
mod user;

pub use cast::cast;
pub use extremes::{maximum, minimum};
pub use table::Op;

#[doc(hidden)]
pub use {
    operation::{Operands, Operation, Results, inlined},
    table::{Visitor, visit, visit_cast},
    user::{ElementFunction, inlined_guarded},
};
