//! The library, through its public interface.

#[macro_use]
mod support;

mod arrays;
mod axes;
mod beside_cust;
mod elementwise;
mod files;
mod finishing;
mod functions;
mod harness;
mod histogram;
mod images;
mod interpreted;
mod interrupts;
mod keyed;
#[cfg(target_os = "linux")]
mod limits;
mod marks;
mod own;
mod pipelines;
mod programs;
mod random;
mod random_expressions;
mod scan;
mod select;
mod sort;
mod surface;
mod surface_ties;
