//! Computes where a walk begins what is the same at all of its steps, such as a row that every row meets.
//!
//! The assembler would keep a copy of such a load for each row, and repeat the arithmetic on it.

use kernels::simt::memory::GROUP;

use super::{Callee, Linker, Program, Register, Step, Template};
use crate::Result;

/// The most registers that hoisted values may hold throughout the walk.
const MOST_HELD: usize = 4 * GROUP;

/// For each step, whether it is hoisted.
pub(super) fn hoisted(program: &Program, template: &Template) -> Vec<bool> {
    let (mut is_fixed, mut is_held) = (Vec::<bool>::new(), vec![false; program.steps.len()]);
    for step in &program.steps {
        let is_own_fixed = match step {
            Step::Scalar(..) => true,
            &Step::View(view, _) => program.views[usize::from(view)].is_fixed_on_walk(),
            // A user's function is not called on elements past the end.
            Step::Apply(Callee::Custom(_), _) => false,
            Step::Apply(_, operands) => operands.iter().all(|operand| is_fixed[operand.step()]),
            _ => false,
        };
        step.operands().iter().for_each(|operand| is_held[operand.step()] |= !is_own_fixed);
        is_fixed.push(is_own_fixed);
    }
    program.kept().for_each(|value| is_held[value.step()] = true);
    let is_uniform = program.uniform_in_groups();
    let registers = program.steps.iter().enumerate().map(|(number, step)| match step {
        Step::Scalar(..) => 0,
        _ if !(is_fixed[number] && is_held[number]) => 0,
        _ => step.results().0.size().div_ceil(4) * if is_uniform[number] { 1 } else { GROUP },
    });
    let is_worthwhile = (1..=MOST_HELD).contains(&registers.sum()) && template.walks();
    is_fixed.into_iter().map(|is_fixed| is_fixed && is_worthwhile).collect()
}

impl Linker<'_> {
    pub(super) fn begin_walk(&mut self, top: Register, stride: Register) -> Result<()> {
        self.split_walk(top, stride)?;
        if !self.is_hoisted.contains(&true) {
            return Ok(());
        }
        for (number, step) in self.program.steps.iter().enumerate() {
            if let Step::View(view, _) = *step {
                self.find_coordinates(view, top, None)?;
            }
            match *step {
                _ if !self.is_hoisted[number] => {}
                Step::View(view, _) => self.read_view(view, number, 0)?,
                _ => self.apply(number, 0)?,
            }
        }
        Ok(())
    }
}
