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

use anyhow::{Result, ensure};

use crate::Usage;
pub use array::Array;
pub use functions::help;
use resolve::{Resolved, Step};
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
}

impl<'a> Formula<'a> {
    /// `variables` are the names that the user has given values.
    pub fn parse(text: &'a str, variables: &[&'a str]) -> Result<Self> {
        let resolved =
            syntax::parse(text).and_then(|nodes| resolve::resolve(text, &nodes, variables));
        let Resolved { steps, used } = resolved.map_err(|mistake| Usage(mistake.show(text)))?;
        let operations = steps.iter().filter(|step| !step.operands.is_empty()).count();
        ensure!(
            operations <= MAX_OPERATIONS,
            "the expression has more than {MAX_OPERATIONS} operations"
        );
        Ok(Self { text, steps, used })
    }

    /// Whether the variable at this position is read.
    pub fn uses(&self, variable: usize) -> bool {
        self.used[variable]
    }
}
