//! Arithmetic on one element: the one source of every result, on the CPU and on the GPU.

pub mod math;
pub mod random;
