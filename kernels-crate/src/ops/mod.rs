//! Arithmetic on one element: the one source of every result, on the CPU and on the GPU.
//!
//! The GPU pastes an [`Operation`]'s compiled body into a kernel; the CPU inlines it into a loop.

pub mod fold;
pub mod math;
pub mod random;

mod cast;
mod operation;
mod table;
mod user;

pub use cast::cast;
pub use operation::{Operands, Operation, Results, paste};
pub use table::{Op, Visitor, maximum, minimum, visit, visit_cast};
pub use user::{ElementFunction, paste_guarded};
