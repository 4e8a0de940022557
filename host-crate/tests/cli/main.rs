//! The `breakeven` command, run as a user runs it.

mod bench;
mod files;
mod support;
mod surface;
mod usage;
