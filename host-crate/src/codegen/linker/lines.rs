//! Links a program that reduces lines, from the functions of [`kernels::axis::lines`].
//!
//! Every thread of a line holds its total, in each register of the first row.

use super::{Linker, Operand, Register, Step, Value};
use crate::Result;

impl Linker<'_> {
    pub(super) fn compute_lines(&mut self, threads_log2: Register) -> Result<()> {
        for (number, step) in self.program.steps.iter().enumerate() {
            let rows = if self.per_line[number] { 1 } else { self.template.rows };
            let Step::Reduce(combiner, items) = *step else {
                (0..rows).try_for_each(|row| self.apply(number, row))?;
                continue;
            };
            let (name, totals) = (combiner.name(), self.group(Value::new(number, 0), 0));
            self.inline_builtin(&format!("begin_{name}"), &[], &totals)?;
            for row in 0..self.template.rows {
                let operands =
                    [&[Operand::Present(row)][..], &totals, &self.group(items, row)].concat();
                self.inline_builtin(&format!("absorb_{name}"), &operands, &totals)?;
            }
            let operands = [&[Operand::Template(threads_log2)][..], &totals].concat();
            self.inline_builtin(&format!("end_{name}"), &operands, &totals)?;
        }
        Ok(())
    }
}
