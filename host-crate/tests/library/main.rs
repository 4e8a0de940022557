//! The library, through its public interface.

mod files;
mod harness;
mod histogram;
mod keyed;
mod random_expressions;
mod scan;
mod select;
mod sort;
mod surface;
