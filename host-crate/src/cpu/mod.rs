//! What every algorithm's CPU loop is made of: the evaluator of programs, threads and vectors.

mod aligned;
mod arithmetic;
mod choosing;
#[cfg(target_arch = "x86_64")]
pub(crate) mod compress;
pub(crate) mod direct;
mod evaluator;
mod extremes;
mod loops;
pub(crate) mod quicksort;
pub(crate) mod runs;
pub(crate) mod scatter;
mod shortcuts;
mod steps;
mod threads;
mod uniform;
mod vectors;
pub(crate) mod wavefront;

pub(crate) use aligned::Aligned;
pub(crate) use evaluator::{BLOCK, Block, Evaluator};
pub(crate) use extremes::short::{Short, with_short};
pub(crate) use extremes::{PART_BYTES, extreme, place_of};
pub(crate) use loops::{apply_to_words, block_fn};
pub(crate) use steps::{Folded, lies_within};
pub(crate) use threads::ThreadBudget;
pub(crate) use vectors::{convert, has_vectors, has_wide_vectors, unrolled, vectorized};
