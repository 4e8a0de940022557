//! The language of `breakeven eval`: NumPy's, read into a program of tensors.

mod evaluate;
mod functions;
mod integers;
mod reductions;
mod resolve;
mod syntax;
mod value;

use anyhow::{Result, ensure};

use crate::Usage;
pub use functions::help;
use resolve::{Action, Step};
pub use syntax::is_name;
pub use value::Value;

const MAX_OPERATIONS: usize = 10_000;

/// A formula in which every name has a meaning.
pub struct Formula<'a> {
    text: &'a str,
    steps: Vec<Step>,
}

impl<'a> Formula<'a> {
    /// `variables` are the names that the user has given values.
    pub fn parse(text: &'a str, variables: &[&str]) -> Result<Self> {
        let steps = syntax::parse(text).and_then(|nodes| resolve::resolve(&nodes, variables));
        let steps = steps.map_err(|mistake| Usage(mistake.show(text)))?;
        let operations = steps.iter().filter(|step| !step.operands.is_empty()).count();
        ensure!(
            operations <= MAX_OPERATIONS,
            "the expression has more than {MAX_OPERATIONS} operations"
        );
        Ok(Self { text, steps })
    }

    /// Whether the variable at this position appears.
    pub fn uses(&self, variable: usize) -> bool {
        self.steps.iter().any(|step| matches!(step.action, Action::Variable(v) if v == variable))
    }

    /// Whether the arrays must be in C order, in which NumPy counts positions.
    pub fn counts_positions(&self) -> bool {
        let mut actions = self.steps.iter().map(|step| step.action);
        actions.any(|action| matches!(action, Action::Call(call) if call.counts_positions()))
    }
}
