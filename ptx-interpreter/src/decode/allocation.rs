//! Lets short-lived registers share rows.
//!
//! The compiler declares a register for every value, thousands to a kernel. With a row for each,
//! a block's registers would be far larger than the CPU's cache.

use crate::code::{Code, Instruction, Register};

#[derive(Clone, Copy)]
enum Life {
    Unused,
    /// Set before it is read, and used only between one branch target and the next.
    Brief {
        stretch: usize,
        last_use: usize,
    },
    Lasting,
}

/// Renumbers the registers, so that as few rows as possible remain.
pub fn share_rows(code: &mut Code) {
    let lives = lives(code);
    let (mut rows, mut free, mut count) = (vec![None; code.registers], Vec::new(), 0);
    let mut row_of = |register: Register, free: &mut Vec<Register>| {
        *rows[register as usize].get_or_insert_with(|| {
            let is_brief = matches!(lives[register as usize], Life::Brief { .. });
            free.pop_if(|_| is_brief).unwrap_or_else(|| {
                count += 1;
                count - 1
            })
        })
    };
    let mut ending = Vec::new();
    for (at, instruction) in code.instructions.iter_mut().enumerate() {
        for (register, _) in uses(instruction) {
            let row = row_of(*register, &mut free);
            let ends =
                matches!(lives[*register as usize], Life::Brief { last_use, .. } if last_use == at);
            if ends && !ending.contains(&row) {
                ending.push(row);
            }
            *register = row;
        }
        free.append(&mut ending);
    }
    let constants = code.constants.iter_mut().map(|(register, _)| register);
    for register in constants.chain(code.specials.iter_mut().map(|(register, _)| register)) {
        *register = row_of(*register, &mut free);
    }
    code.registers = count as usize;
}

fn lives(code: &mut Code) -> Vec<Life> {
    let mut is_target = vec![false; code.instructions.len()];
    for instruction in &mut code.instructions {
        instruction.op.targets().iter().for_each(|&target| is_target[target] = true);
    }
    let (mut lives, mut here) = (vec![Life::Unused; code.registers], 0);
    for (at, instruction) in code.instructions.iter_mut().enumerate() {
        here += usize::from(is_target[at]);
        for (&mut register, is_set) in uses(instruction) {
            let (life, brief) =
                (&mut lives[register as usize], Life::Brief { stretch: here, last_use: at });
            *life = match *life {
                Life::Unused if is_set => brief,
                Life::Brief { stretch, .. } if stretch == here => brief,
                _ => Life::Lasting,
            };
        }
    }
    lives
}

/// An instruction's registers in the order of use, each with whether it is sure to be overwritten.
fn uses(instruction: &mut Instruction) -> impl Iterator<Item = (&mut Register, bool)> {
    let Instruction { guard, operands, results, .. } = instruction;
    let is_sure = guard.is_none();
    let read = guard.iter_mut().map(|(predicate, _)| predicate).chain(operands);
    read.map(|register| (register, false)).chain(results.iter_mut().map(move |it| (it, is_sure)))
}
