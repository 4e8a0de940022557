//! The `breakeven` command, run as a user runs it.

mod algorithms;
mod bench;
mod eval;
mod files;
mod support;
mod surface;
mod usage;
