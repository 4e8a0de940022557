//! The CPU back end. It never names the GPU's.

pub(crate) mod elementwise;
pub(crate) mod histogram;
pub(crate) mod keyed;
pub(crate) mod scan;
pub(crate) mod select;
pub(crate) mod sort;
pub(crate) mod surface;

mod crew;
mod evaluator;
mod fold;
mod loops;
mod vectors;

pub(crate) use crew::Crew;
pub(crate) use evaluator::{BLOCK, Block, Evaluator};
pub(crate) use loops::block_fn;
pub(crate) use vectors::vectorized;
