//! Links a program that reduces lines, from the functions of [`kernels::axis::lines`].
//!
//! Every thread of a line holds its total, in each register of the first row.

use super::{Linker, Operand, Register, Step, Value};
use crate::Result;

impl Linker<'_> {
    pub(super) fn compute_lines(&mut self, threads_log2: Register) -> Result<()> {
        for number in 0..self.program.steps.len() {
            self.begin_total(number)?;
            if self.per_line[number] {
                (0..self.template.rows).try_for_each(|row| self.absorb_row(number, row))?;
                self.end_step(number, threads_log2)?;
            } else {
                (0..self.template.rows).try_for_each(|row| self.apply(number, row))?;
            }
        }
        Ok(())
    }

    pub(super) fn begin_lines(&mut self) -> Result<()> {
        (0..self.program.steps.len()).try_for_each(|number| self.begin_total(number))
    }

    pub(super) fn absorb_lines(&mut self) -> Result<()> {
        (0..self.program.steps.len()).try_for_each(|number| match self.per_line[number] {
            true => self.absorb_row(number, 0),
            false => self.apply(number, 0),
        })
    }

    pub(super) fn end_lines(&mut self, threads_log2: Register) -> Result<()> {
        let steps = (0..self.program.steps.len()).filter(|&number| self.per_line[number]);
        steps
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|number| self.end_step(number, threads_log2))
    }

    fn begin_total(&mut self, number: usize) -> Result<()> {
        let Step::Reduce(combiner, _) = self.program.steps[number] else { return Ok(()) };
        self.inline_builtin(
            &format!("begin_{}", combiner.name()),
            &[],
            &self.group(Value::new(number, 0), 0),
        )
    }

    fn absorb_row(&mut self, number: usize, row: usize) -> Result<()> {
        let Step::Reduce(combiner, items) = self.program.steps[number] else { return Ok(()) };
        let totals = self.group(Value::new(number, 0), 0);
        let operands = [&[Operand::Present(row)][..], &totals, &self.group(items, row)].concat();
        self.inline_builtin(&format!("absorb_{}", combiner.name()), &operands, &totals)
    }

    /// Finishes a step that has one element for each line.
    fn end_step(&mut self, number: usize, threads_log2: Register) -> Result<()> {
        let Step::Reduce(combiner, _) = self.program.steps[number] else {
            return self.apply(number, 0);
        };
        let totals = self.group(Value::new(number, 0), 0);
        let operands = [&[Operand::Template(threads_log2)][..], &totals].concat();
        self.inline_builtin(&format!("end_{}", combiner.name()), &operands, &totals)
    }
}
