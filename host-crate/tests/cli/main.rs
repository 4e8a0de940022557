//! The `breakeven` command, run as a user runs it.

mod algorithms;
mod bench;
mod eval;
mod eval_axes;
mod eval_geometry;
mod eval_language;
#[cfg(target_os = "linux")]
mod faults;
mod files;
mod images;
mod released;
mod series;
mod support;
mod surface;
mod survey;
mod usage;
