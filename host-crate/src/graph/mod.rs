//! The lazy graph that expressions and tensors build, and its cutting into stages.
//!
//! Nothing here touches an element or a device.

mod axis;
mod calls;
mod cut;
mod expr;
mod fusion;
mod gaps;
mod handle;
mod lines;
mod node;
mod outline;
mod packing;
mod pending;
mod schedule;
mod stage;
mod staging;
mod statistic;
mod storing;
#[cfg(test)]
mod tests;
mod turns;
mod views;

pub(crate) use axis::Along;
pub use expr::AnyExpr;
pub(crate) use expr::{WeakExpr, only_scalars};
pub(crate) use fusion::{Fused, Fusion};
pub(crate) use handle::Handle;
#[cfg(test)]
pub(crate) use node::LIVE_NODES;
pub(crate) use node::{Kind, Length, MOST_BACKLOG, Node, Peek, next_epoch, tick};
pub(crate) use schedule::Schedule;
pub(crate) use stage::{Instruction, Stage, Variable, Wiring};
pub(crate) use statistic::Statistic;
pub(crate) use storing::Policy;
