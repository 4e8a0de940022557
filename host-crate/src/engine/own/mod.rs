//! The user's own code on the GPU: functions on elements, whole kernels, and graphs of launches.

mod argument;
mod entry;
mod function;
mod graph;
mod kernel;

pub use argument::{Argument, Arguments, ByValue, Parameter, Parameters};
pub use function::Function;
pub use graph::{Capture, Graph};
pub use kernel::Kernel;
