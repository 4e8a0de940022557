//! Writes a template with a program's functions in its placeholders.
//!
//! Each value has a register for each of a thread's elements. Moves take them in and out of the
//! inlined functions, and ptxas removes the moves.

mod lines;
mod occupancy;
mod views;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Write};

use kernels::ops::fold::Partial;
use kernels::simt::memory::GROUP;

use self::occupancy::resident_threads;
use super::element::ElementType;
use super::function::{self, END, Function};
use super::library::Module;
use super::placeholder::Piece;
use super::register::{Operand, Register, Width};
use super::template::{Placeholder, Span, Template};
use super::{Callee, Program, Step, Value, error};
use crate::Result;

/// Words in a thread's state of a fold, which has a [`Partial`] for each element of a group.
const STATE_WORDS: usize = GROUP * size_of::<Partial>() / size_of::<u64>();

/// `writeln!` to a `String`, which cannot fail.
macro_rules! emit {
    ($linker:expr, $($format:tt)*) => {{ let _ = writeln!($linker.code, $($format)*); }};
}
use emit;

/// A module whose one kernel is `template` with `program` in it.
pub fn link(template: &Template, threads: usize, program: &Program) -> Result<String> {
    let mut linker = Linker::new(template, program)?;
    linker.head(threads);
    emit!(linker, "{{");
    linker.declare_registers();
    for piece in &template.body {
        match piece {
            Piece::Code(code) => linker.code += code,
            Piece::Placeholder(placeholder) => linker.fill(*placeholder)?,
        }
    }
    emit!(linker, "}}");

    let mut module = template.prelude.clone();
    for (suffix, (source, items)) in &linker.reached {
        module += &source.ptx.text_of(items, suffix);
    }
    Ok(module + &linker.code)
}

struct Linker<'l> {
    template: &'l Template,
    program: &'l Program,
    inputs: usize,
    scalars: usize,
    /// For each step, its function if it applies one, and whether it has one element for each line.
    operations: Vec<Option<&'static Function>>,
    per_line: Vec<bool>,
    /// And whether it is the same throughout a group. It then has one register, so it is computed once.
    is_uniform: Vec<bool>,
    /// And whether it is computed where a walk begins, once for all rows.
    is_hoisted: Vec<bool>,
    /// Whether some step must be told how many elements exist: a user's function, or a reduction.
    guarded: bool,
    /// The items that the functions refer to, by the suffix of their module.
    reached: BTreeMap<&'static str, (&'static Module, BTreeSet<usize>)>,
    code: String,
}

impl<'l> Linker<'l> {
    /// Finds each step's function, and checks it against the operation's signature.
    fn new(template: &'l Template, program: &'l Program) -> Result<Self> {
        let mut linker = Self {
            template,
            program,
            inputs: 0,
            scalars: 0,
            operations: vec![None; program.steps.len()],
            per_line: program.per_line(),
            is_uniform: program.uniform_in_groups(),
            is_hoisted: walk::hoisted(program, template),
            guarded: false,
            reached: BTreeMap::new(),
            code: String::new(),
        };
        for (number, step) in program.steps.iter().enumerate() {
            match *step {
                Step::Input(input, _) => linker.inputs = linker.inputs.max(usize::from(input) + 1),
                Step::Scalar(scalar, _) => {
                    linker.scalars = linker.scalars.max(usize::from(scalar) + 1);
                }
                Step::Index | Step::View(..) | Step::Spread(..) => {}
                Step::Reduce(..) => linker.guarded = true,
                Step::Apply(callee, _) => {
                    let (module, guarded) = match callee {
                        Callee::Custom(custom) => (Module::of_user(custom.ptx), true),
                        _ => (Module::builtin(), false),
                    };
                    let signature = callee.signature();
                    let function = linker.import(module, signature.name)?;
                    function.check_signature(&signature, guarded)?;
                    linker.operations[number] = Some(function);
                    linker.guarded |= guarded;
                }
            }
        }
        Ok(linker)
    }

    /// The function `name`. What it refers to becomes part of the kernel's module.
    fn import(&mut self, module: &'static Module, name: &str) -> Result<&'static Function> {
        let function = module.function(name)?;
        let (_, items) = self.reached.entry(&module.suffix).or_insert((module, BTreeSet::new()));
        items.extend(&function.reached);
        Ok(function)
    }

    fn arrays(&self) -> usize {
        self.inputs + self.program.stored
    }

    fn head(&mut self, threads: usize) {
        let bytes = 8 * (self.arrays() + self.scalars + self.program.view_words().len()).max(1);
        emit!(self, "{},\n\t.param .align 8 .b8 operands[{bytes}]\n)", self.template.head);
        emit!(self, ".maxntid {threads}, 1, 1");
        if let Some(resident) = resident_threads(self.program, self.template) {
            emit!(self, ".minnctapersm {}", (resident / threads).max(1));
        }
    }

    fn declare_registers(&mut self) {
        let rows = self.template.rows;
        for array in 0..self.arrays() {
            self.load_parameter(Operand::Array(array), array);
        }
        for (number, step) in self.program.steps.iter().enumerate() {
            let (dtype, results) = step.results();
            let width = ElementType::of(dtype).width;
            if let Step::Scalar(scalar, _) = *step {
                let word = self.arrays() + usize::from(scalar);
                self.load_parameter(Operand::Scalar(scalar, width), word);
            }
            for index in (0..results).map(|result| Value::new(number, result).index()) {
                emit!(self, ".reg .{width} %value{index}_<{}>;", rows * GROUP);
            }
        }
        self.declare_view_registers();
        if self.guarded {
            emit!(self, ".reg .b32 %present<{rows}>;");
        }
        for word in (0..self.program.folds.len()).flat_map(state) {
            emit!(self, ".reg .b64 {word}; mov.b64 {word}, 0;");
        }
    }

    fn load_parameter(&mut self, register: Operand, word: usize) {
        let (width, offset) = (register.width(), 8 * word);
        emit!(self, ".reg .{width} {register}; ld.param.{width} {register}, [operands+{offset}];");
    }

    /// The registers that hold a row of `value`.
    fn group(&self, value: Value, row: usize) -> [Operand; GROUP] {
        let step = &self.program.steps[value.step()];
        if let Step::Spread(of_line, _) = *step {
            return self.group(of_line, 0);
        }
        let row = if self.is_hoisted[value.step()] { 0 } else { row };
        let (index, width) = (value.index(), ElementType::of(step.results().0).width);
        std::array::from_fn(|element| match *step {
            Step::Scalar(scalar, _) => Operand::Scalar(scalar, width),
            _ if self.is_uniform[value.step()] => {
                Operand::Value { index, element: row * GROUP, width }
            }
            _ => Operand::Value { index, element: row * GROUP + element, width },
        })
    }

    /// Each input's address, its type, and the value that it is loaded as.
    fn inputs(&self) -> impl Iterator<Item = (Operand, &'static ElementType, Value)> + use<'l> {
        self.program.steps.iter().enumerate().filter_map(|(number, step)| {
            let Step::Input(input, dtype) = *step else { return None };
            Some((Operand::Array(input.into()), ElementType::of(dtype), Value::new(number, 0)))
        })
    }

    fn fill(&mut self, placeholder: Placeholder) -> Result<()> {
        match placeholder {
            Placeholder::Registers(_) => Ok(()),
            Placeholder::Load(span) => self.load(span),
            Placeholder::Prefetch { index, ahead, .. } => self.prefetch(index, ahead),
            Placeholder::Locate { row, position, steps } => self.locate(row, position, steps),
            Placeholder::BeginWalk { top, stride } => self.begin_walk(top, stride),
            Placeholder::Compute { row } => self.compute(row),
            Placeholder::ComputeLines { threads_log2 } => self.compute_lines(threads_log2),
            Placeholder::BeginLines => self.begin_lines(),
            Placeholder::AbsorbLines => self.absorb_lines(),
            Placeholder::EndLines { threads_log2 } => self.end_lines(threads_log2),
            Placeholder::Values { row, result, into } => self.values(row, result, into),
            Placeholder::Store(span) => self.store(span, false),
            Placeholder::StoreLine(span) => self.store(span, true),
            Placeholder::Absorb(span) => self.absorb(span),
            Placeholder::Finish { trees, results } => self.finish(trees, results),
        }
    }

    fn load(&mut self, span: Span) -> Result<()> {
        let count = span.count.map_or(Operand::Immediate(GROUP, Width::B32), Operand::Template);
        if self.guarded {
            emit!(self, "mov.b32 {}, {count};", Operand::Present(span.row));
        }
        for (array, element, value) in self.inputs() {
            let is_shifted = matches!(array, Operand::Array(input) if self.program.shifted.contains(&(input as u16)));
            let (operands, to) =
                ([array, Operand::Template(span.start), count], self.group(value, span.row));
            match span.count.is_some() || is_shifted {
                true => self.inline_builtin(element.load_partial, &operands, &to),
                false => self.inline_builtin(element.load, &operands[..2], &to),
            }?;
        }
        Ok(())
    }

    fn prefetch(&mut self, index: Register, ahead: Register) -> Result<()> {
        self.inputs().try_for_each(|(array, element, _)| {
            let operands = [array, Operand::Template(index), Operand::Template(ahead)];
            self.inline_builtin(element.prefetch, &operands, &[])
        })
    }

    fn locate(&mut self, row: usize, position: Register, steps: Option<Register>) -> Result<()> {
        for (number, step) in self.program.steps.iter().enumerate() {
            let to = self.group(Value::new(number, 0), row);
            match *step {
                Step::Index => {
                    self.inline_builtin("positions", &[Operand::Template(position)], &to)?
                }
                Step::View(view, _) => {
                    self.find_coordinates(view, position, steps)?;
                    if !self.is_hoisted[number] {
                        self.read_view(view, number, row)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn compute(&mut self, row: usize) -> Result<()> {
        (0..self.program.steps.len())
            .try_for_each(|step| if self.is_hoisted[step] { Ok(()) } else { self.apply(step, row) })
    }

    /// Runs a step on a row, if it applies a function.
    fn apply(&mut self, number: usize, row: usize) -> Result<()> {
        let step = &self.program.steps[number];
        let (Step::Apply(callee, values), Some(function)) = (step, self.operations[number]) else {
            return Ok(());
        };
        let results = (0..step.results().1).map(|result| Value::new(number, result));
        let results: Vec<_> = results.flat_map(|value| self.group(value, row)).collect();
        let groups: Vec<_> = values.iter().map(|&of| self.group(of, row)).collect();
        let operands: Vec<_> = (0..GROUP)
            .flat_map(|element| groups.iter().map(move |group| group[element]))
            .chain(matches!(callee, Callee::Custom(_)).then_some(Operand::Present(row)))
            .collect();
        self.inline(function, &operands, &results)
    }

    fn values(&mut self, row: usize, result: usize, into: [Register; GROUP]) -> Result<()> {
        let (name, results, width) = (&self.template.name, &self.program.results, into[0].width);
        let &(value, dtype) = results.get(result).ok_or_else(|| {
            error(name, format!("it reads result {result}, and the program has {}", results.len()))
        })?;
        let group = self.group(value, row);
        if [ElementType::of(dtype).width, group[0].width()] != [width; 2] {
            let cause =
                format!("it reads result {result} as {width}, and the program's is {dtype}");
            return Err(error(name, format!("{cause} in {}", group[0].width())));
        }
        into.iter().zip(group).for_each(|(to, from)| self.assign(width, to, from));
        Ok(())
    }

    /// Stores the results that have one element for each line, or else the others.
    fn store(&mut self, span: Span, per_line: bool) -> Result<()> {
        let stored = &self.program.results[..self.program.stored];
        for (output, &(value, dtype)) in stored.iter().enumerate() {
            if self.per_line[value.step()] != per_line {
                continue;
            }
            let element = ElementType::of(dtype);
            let name = if span.count.is_some() { element.store_partial } else { element.store };
            let place = [Operand::Array(self.inputs + output)].into_iter().chain(bounds(span));
            let operands: Vec<_> = place.chain(self.group(value, span.row)).collect();
            self.inline_builtin(name, &operands, &[])?;
        }
        Ok(())
    }

    fn absorb(&mut self, span: Span) -> Result<()> {
        let absorb = if span.count.is_some() { "absorb_partial" } else { "absorb" };
        for (fold, &(value, kind)) in self.program.folds.iter().enumerate() {
            let operands: Vec<_> =
                bounds(span).chain(state(fold)).chain(self.group(value, span.row)).collect();
            self.inline_builtin(&format!("{absorb}_{kind:?}"), &operands, &state(fold))?;
        }
        Ok(())
    }

    fn finish(&mut self, trees: Register, results: Register) -> Result<()> {
        let (trees, results) = (Operand::Template(trees), Operand::Template(results));
        for (fold, (_, kind)) in self.program.folds.iter().enumerate() {
            let operands =
                [&[trees, results, Operand::Immediate(fold, Width::B64)], &state(fold)[..]]
                    .concat();
            self.inline_builtin(&format!("finish_{kind:?}"), &operands, &[])?;
        }
        Ok(())
    }

    fn inline_builtin(&mut self, name: &str, operands: &[Operand], to: &[Operand]) -> Result<()> {
        let function = self.import(Module::builtin(), name)?;
        self.inline(function, operands, to)
    }

    /// Writes a function's body in braces, which make its registers and labels local.
    fn inline(&mut self, function: &Function, operands: &[Operand], to: &[Operand]) -> Result<()> {
        let widths = |operands| <[Operand]>::iter(operands).map(Operand::width);
        function.check("the program", widths(operands), widths(to))?;

        emit!(self, "{{");
        // The template's registers have the same names as the body's, which will hide them.
        for (number, operand) in operands.iter().enumerate() {
            if let Operand::Template(Register { width, .. }) = operand {
                emit!(self, ".reg .{width} %operand{number};");
                self.assign(*width, format_args!("%operand{number}"), operand);
            }
        }
        emit!(self, "{{");
        let mut taken = 0;
        for piece in &function.body {
            match piece {
                Piece::Code(code) => self.code += code,
                Piece::Placeholder(function::Placeholder::Take(register)) => {
                    match operands[taken] {
                        Operand::Template(_) => {
                            self.assign(register.width, register, format_args!("%operand{taken}"));
                        }
                        operand => self.assign(register.width, register, operand),
                    }
                    taken += 1;
                }
                Piece::Placeholder(function::Placeholder::Give { first, from }) => {
                    for (to, from) in to[*first..].iter().zip(from) {
                        self.assign(from.width, to, from);
                    }
                }
            }
        }
        emit!(self, "{END}:\n}}\n}}");
        Ok(())
    }

    fn assign(&mut self, width: Width, to: impl Display, from: impl Display) {
        emit!(self, "mov.{width} {to}, {from};");
    }
}

/// Where a row starts and, if it may be partial, how many elements it has.
fn bounds(span: Span) -> impl Iterator<Item = Operand> {
    [span.start].into_iter().chain(span.count).map(Operand::Template)
}

/// A fold's registers: the first word for each element of a group, then the second, then the third.
fn state(fold: usize) -> [Operand; STATE_WORDS] {
    std::array::from_fn(|word| Operand::State { fold, word })
}
