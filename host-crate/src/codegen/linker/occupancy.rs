//! How many of a kernel's threads a multiprocessor should hold, which bounds the registers of each.
//!
//! Left to itself, the assembler would rather spill a long expression's values than fit fewer blocks. Allowed
//! a single block, it takes twice the registers that they need.

use kernels::simt::memory::GROUP;
use rustc_hash::FxHashSet;

use crate::codegen::template::Template;
use crate::program::{Program, Step};

/// Steps past which the assembler's own choice is poor.
const LONG_PROGRAM: usize = 32;

/// The registers of a multiprocessor.
const REGISTERS: usize = 1 << 16;

/// Threads that have 64 registers each, and 80.
const AT_64: usize = 1024;
const AT_80: usize = 768;

/// The registers of a program's values, in its own order, that the assembler still fits in 80.
const MOST_LIVE: usize = 88;

/// An operation of this cost has constants and values of its own, which the program does not show. So many
/// different ones leave room for the program's.
const COSTLY: u32 = 10;
const MOST_COSTLY_KINDS: usize = 8;

/// `None` leaves it to the assembler.
pub(super) fn resident_threads(program: &Program, template: &Template) -> Option<usize> {
    let rows = template.rows;
    let keeps_lines = program.steps.iter().any(|step| matches!(step, Step::Spread(..)));
    let (live, has_views) = (most_live_words(program), !program.views.is_empty());
    // The rows of a view are computed one after another, and those of a line all at once.
    let copies = if has_views && !keeps_lines { 1 } else { rows };
    if program.steps.len() > LONG_PROGRAM || has_views && rows > 1 && !keeps_lines {
        let fits = live * GROUP * copies <= MOST_LIVE && costly_kinds(program) <= MOST_COSTLY_KINDS;
        Some(if fits { AT_80 } else { 1 })
    } else if let Some(registers) = template.registers() {
        (live <= 4).then_some(REGISTERS / registers)
    } else {
        // A softmax just fits: on an H100 it takes 372 µs so, and 411 µs with two registers more.
        (keeps_lines && rows == 4 && live <= 3).then_some(AT_64)
    }
}

fn costly_kinds(program: &Program) -> usize {
    let costly = program.steps.iter().filter_map(|step| match step {
        Step::Apply(callee, _) if callee.cost() >= COSTLY => Some(callee),
        _ => None,
    });
    costly.collect::<FxHashSet<_>>().len()
}

/// The most 32-bit words that the values of one element take at once. Scalars take none.
fn most_live_words(program: &Program) -> usize {
    let words = |step: &Step| {
        if let Step::Scalar(..) = step { 0 } else { step.results().0.size().div_ceil(4) }
    };
    let mut last_use = vec![0; program.steps.len()];
    for (number, step) in program.steps.iter().enumerate() {
        step.operands().iter().for_each(|operand| last_use[operand.step()] = number);
    }
    program.kept().for_each(|value| last_use[value.step()] = program.steps.len());
    let (mut freed, mut live, mut most) = (vec![0; program.steps.len() + 1], 0, 0);
    for (number, step) in program.steps.iter().enumerate() {
        freed[last_use[number].max(number)] += words(step);
        live = live + words(step) - freed[number];
        most = most.max(live);
    }
    most
}
