//! Your own code on the GPU.
//!
//! - A [`Function`] on elements runs on either device, fused into any expression.
//! - A [`Kernel`] is a whole entry point in PTX, launched on a [`Shape`] of threads.
//! - A [`Graph`] replays a sequence of launches for the price of one.

mod argument;
mod entry;
mod function;
mod graph;
mod kernel;

pub use argument::{Argument, Arguments, ByValue, Parameter, Parameters};
pub use function::Function;
pub use graph::{Capture, Graph};
pub use kernel::Kernel;

pub use crate::driver::Shape;
