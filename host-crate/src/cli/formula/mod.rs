//! The language of `breakeven eval`: NumPy's, compiled to the library's fused expressions.

mod elementwise;
mod evaluate;
mod functions;
mod integers;
mod ordered;
mod promotion;
mod reductions;
mod resolve;
mod syntax;
mod value;

use anyhow::Result;

use crate::Usage;
pub use functions::help;
use resolve::{Action, Step};
pub use syntax::is_name;
pub use value::{Scalar, Value};

/// A formula in which every name has a meaning.
pub struct Formula<'a> {
    text: &'a str,
    steps: Vec<Step>,
}

impl<'a> Formula<'a> {
    /// `variables` are the names that the user has given values.
    pub fn parse(text: &'a str, variables: &[&str]) -> Result<Self> {
        let steps = syntax::parse(text).and_then(|nodes| resolve::resolve(&nodes, variables));
        Ok(Self { text, steps: steps.map_err(|mistake| Usage(mistake.show(text)))? })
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
