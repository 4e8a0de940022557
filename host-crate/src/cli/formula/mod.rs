//! The language of `breakeven eval`: NumPy's, read into a program of tensors.

mod array;
mod call;
mod elementwise;
mod evaluate;
mod functions;
mod integers;
mod names;
mod place;
mod resolve;
mod sequence;
mod signature;
mod subscript;
mod syntax;
mod value;

use std::cell::Cell;

use anyhow::{Context, Result};

use crate::Usage;
pub use array::Array;
pub use functions::help;
use resolve::{Action, Resolved, Step};
pub use syntax::is_name;
pub use value::Value;

const MAX_OPERATIONS: usize = 10_000;

/// The most elements in an array that a formula makes: hours of work, rather than years.
const MAX_ELEMENTS: usize = 1 << 44;

/// A formula in which every name has a meaning.
pub struct Formula<'a> {
    text: &'a str,
    steps: Vec<Step<'a>>,
    /// For each variable and local name, whether the value that the user gave it is read.
    used: Vec<bool>,
    budget: Budget,
}

/// The operations that are left. One step may stand for many, as a join of a long list does.
struct Budget(Cell<usize>);

impl Budget {
    fn spend(&self, operations: usize) -> Result<()> {
        let left = self.0.get().checked_sub(operations);
        self.0.set(left.with_context(|| {
            format!("the expression has more than {MAX_OPERATIONS} operations")
        })?);
        Ok(())
    }
}

impl<'a> Formula<'a> {
    /// `variables` are the names that the user has given values.
    pub fn parse(text: &'a str, variables: &[&'a str]) -> Result<Self> {
        let resolved =
            syntax::parse(text).and_then(|nodes| resolve::resolve(text, &nodes, variables));
        let Resolved { steps, used } = resolved.map_err(|mistake| Usage(mistake.show(text)))?;
        let budget = Budget(Cell::new(MAX_OPERATIONS));
        budget.spend(steps.iter().filter(|step| !step.operands.is_empty()).count())?;
        Ok(Self { text, steps, used, budget })
    }

    /// Whether the variable at this position is read.
    pub fn uses(&self, variable: usize) -> bool {
        self.used[variable]
    }

    /// Whether it counts positions among all the elements, which NumPy does in C order.
    pub fn counts_positions(&self) -> bool {
        self.steps.iter().any(|step| match &step.action {
            Action::Call(callee) => {
                ["argmin", "argmax", "cumsum", "index", "arange", "random"].contains(&callee.name)
                    && !callee.parameters.contains(&"axis")
            }
            _ => false,
        })
    }
}
