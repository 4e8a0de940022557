//! Fills a skeleton's holes with a program: see `simt/hole.rs` in the kernel crate.
//!
//! The glue declares a register for each value, and moves them in and out of pasted functions.
//! It does no arithmetic of its own.

use std::collections::BTreeSet;
use std::fmt::Write;

use kernels::simt::memory::GROUP;

use super::ptx::{self, Ptx};
use super::ptx_module;
use crate::expr::{Callee, Program, Step, Value};
use crate::{Error, Result};

/// Steps past which a program may take all the registers that one block can have.
const LONG_PROGRAM: usize = 32;

/// `writeln!` to a `String`, which cannot fail.
macro_rules! emit {
    ($glue:expr, $($format:tt)*) => {{ let _ = writeln!($glue.code, $($format)*); }};
}

/// A module whose one kernel is `entry` of `skeletons` with `program` in its holes, for blocks of
/// `threads` threads. The kernel gains a last parameter: a word for each input, output and scalar.
pub fn fill(skeletons: &Ptx<'_>, entry: &str, threads: usize, program: &Program) -> Result<String> {
    let skeleton = skeletons.definition(entry)?;
    let custom = program.steps.iter().filter_map(|step| match step {
        Step::Apply(Callee::Custom(custom), _) => Some(custom.ptx),
        _ => None,
    });
    let custom: Vec<_> =
        custom.collect::<BTreeSet<_>>().into_iter().map(|text| (text, Ptx::index(text))).collect();
    let mut glue =
        Glue { program, custom: &custom, code: String::new(), pasted: BTreeSet::new(), rows: 0 };

    for line in ptx::body(skeleton).lines() {
        match hole(line) {
            Some((name, arguments)) => glue.fill_hole(name, &arguments)?,
            None => glue.copy_line(line),
        }
    }
    let filled = std::mem::take(&mut glue.code);
    let words = glue.declare_registers();

    // Threads with no elements skip a user's function, so one that waited for them would hang, or
    // pair up with a barrier of the skeleton.
    for (library, name) in glue.pasted.iter().filter(|(library, _)| *library > 0) {
        if glue.library(*library).meets_other_threads(name)? {
            return Err(Error::Invalid(format!(
                "`{name}` uses a barrier or a shuffle, which only a whole kernel may"
            )));
        }
    }

    let mut module = skeletons.header.clone() + &skeletons.support([entry], "")?;
    for library in 0..=custom.len() {
        let used =
            glue.pasted.iter().filter(|(from, _)| *from == library).map(|(_, name)| name.as_str());
        module += &glue.library(library).support(used, &suffix(library))?;
    }
    let parameters = skeleton.split_once("\n)").map_or(skeleton, |(head, _)| head);
    // The assembler would rather spill a long expression's values than fit fewer blocks.
    let registers = if program.steps.len() > LONG_PROGRAM { ".minnctapersm 1\n" } else { "" };
    let (declarations, bytes) = (glue.code, 8 * words.max(1));
    Ok(format!(
        "{module}{parameters},\n\t.param .align 8 .b8 operands[{bytes}]\n)\n.maxntid {threads}, 1, 1\n{registers}{{\n{declarations}{filled}}}\n"
    ))
}

/// A hole's name and arguments.
fn hole(line: &str) -> Option<(&str, Vec<&str>)> {
    let mut words = line.trim_start().strip_prefix("// hole ")?.split_whitespace();
    Some((words.next()?, words.collect()))
}

fn suffix(library: usize) -> String {
    format!("_from{library}")
}

/// The width of the register that holds an element of `size` bytes.
fn bits(size: usize) -> usize {
    8 * size.max(4)
}

/// The width of a register that rustc named.
fn bits_of_register(name: &str) -> usize {
    if name.starts_with("%rd") { 64 } else { 32 }
}

struct Glue<'p> {
    program: &'p Program,
    custom: &'p [(&'static str, Ptx<'static>)],
    code: String,
    /// The functions pasted so far, by library: 0 is the built-in one.
    pasted: BTreeSet<(usize, String)>,
    rows: usize,
}

impl<'p> Glue<'p> {
    fn library(&self, number: usize) -> &'p Ptx<'static> {
        number.checked_sub(1).map_or(ptx_module!("ops"), |custom| &self.custom[custom].1)
    }

    fn register(&self, value: Value, row: usize, lane: usize) -> String {
        match self.program.steps[value.step()] {
            Step::Scalar(number, _) => format!("%scalar{number}"),
            _ => format!("%value{}_{}", value.index(), row * GROUP + lane),
        }
    }

    fn group(&self, value: Value, row: usize) -> Vec<String> {
        (0..GROUP).map(|lane| self.register(value, row, lane)).collect()
    }

    /// A fold's registers: each lane's first word, then each lane's second, then the third.
    fn state(fold: usize) -> Vec<String> {
        (0..3 * GROUP).map(|word| format!("%state{fold}_{word}")).collect()
    }

    /// Declares the glue's registers and loads its operands. Returns how many there are.
    fn declare_registers(&mut self) -> usize {
        let program = self.program;
        let arrays = self.inputs() + program.stored;
        let mut words = arrays;
        for array in 0..arrays {
            emit!(
                self,
                ".reg .b64 %array{array}; ld.param.b64 %array{array}, [operands+{}];",
                8 * array
            );
        }
        for (number, step) in program.steps.iter().enumerate() {
            let (dtype, results) = step.results();
            let bits = bits(dtype.size());
            if let Step::Scalar(scalar, _) = step {
                emit!(
                    self,
                    ".reg .b{bits} %scalar{scalar}; ld.param.b{bits} %scalar{scalar}, [operands+{}];",
                    8 * words
                );
                words += 1;
            }
            for result in 0..results {
                emit!(
                    self,
                    ".reg .b{bits} %value{}_<{}>;",
                    Value::new(number, result).index(),
                    self.rows * GROUP
                );
            }
        }
        if !self.custom.is_empty() {
            emit!(self, ".reg .b32 %present<{}>;", self.rows);
        }
        for register in (0..program.folds.len()).flat_map(Self::state) {
            emit!(self, ".reg .b64 {register}; mov.b64 {register}, 0;");
        }
        words
    }

    fn inputs(&self) -> usize {
        self.program.steps.iter().filter(|step| matches!(step, Step::Input(..))).count()
    }

    fn fill_hole(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        let owned =
            |arguments: &[&str]| arguments.iter().map(ToString::to_string).collect::<Vec<_>>();
        if name == "finish" {
            return self.finish(&owned(arguments));
        }
        let unknown =
            || Error::Kernel { name: name.to_owned(), cause: "there is no such hole".into() };
        let (row, arguments) = arguments.split_first().ok_or_else(unknown)?;
        let (row, arguments): (usize, _) = (row.parse().map_err(|_| unknown())?, owned(arguments));
        self.rows = self.rows.max(row + 1);
        match name {
            "load" | "load_ragged" | "prefetch" => self.load(name, row, &arguments),
            "compute" => self.compute(row, &arguments),
            "store" | "store_ragged" => self.store(name, row, &arguments),
            "absorb" | "absorb_ragged" => self.absorb(name, row, &arguments),
            "values" => {
                let result = arguments[0]
                    .parse()
                    .ok()
                    .and_then(|result: usize| self.program.results.get(result));
                let &(value, _) = result.ok_or_else(unknown)?;
                arguments[1..]
                    .iter()
                    .zip(self.group(value, row))
                    .for_each(|(to, from)| self.assign(to, &from, to));
                Ok(())
            }
            _ => Err(unknown()),
        }
    }

    fn load(&mut self, hole: &str, row: usize, index: &[String]) -> Result<()> {
        // A user's function is told how many of the row's elements exist.
        if !self.custom.is_empty() && hole != "prefetch" {
            let count = index.get(1).cloned().unwrap_or_else(|| GROUP.to_string());
            emit!(self, "mov.b32 %present{row}, {count};");
        }
        for (number, step) in self.program.steps.iter().enumerate() {
            if let Step::Input(input, dtype) = step {
                let operands = [&[format!("%array{input}")], index].concat();
                self.paste(
                    0,
                    &format!("{hole}_{}", dtype.size()),
                    &operands,
                    &self.group(Value::new(number, 0), row),
                )?;
            }
        }
        Ok(())
    }

    fn compute(&mut self, row: usize, position: &[String]) -> Result<()> {
        for (number, step) in self.program.steps.iter().enumerate() {
            match step {
                Step::Input(..) | Step::Scalar(..) => {}
                Step::Index => {
                    self.paste(0, "positions", position, &self.group(Value::new(number, 0), row))?
                }
                Step::Apply(callee, values) => {
                    let own = |(text, _): &(&str, _)| matches!(callee, Callee::Custom(custom) if custom.ptx == *text);
                    let library = self.custom.iter().position(own).map_or(0, |custom| custom + 1);
                    let signature = callee.signature();
                    let lane = |lane| values.iter().map(move |&value| (value, lane));
                    let operands: Vec<_> = (0..GROUP)
                        .flat_map(lane)
                        .map(|(value, lane)| self.register(value, row, lane))
                        .chain((library > 0).then(|| format!("%present{row}")))
                        .collect();
                    let results: Vec<_> = (0..signature.results)
                        .flat_map(|result| self.group(Value::new(number, result), row))
                        .collect();
                    self.paste(library, signature.name, &operands, &results)?;
                }
            }
        }
        Ok(())
    }

    fn store(&mut self, hole: &str, row: usize, index: &[String]) -> Result<()> {
        for (output, &(value, dtype)) in
            self.program.results[..self.program.stored].iter().enumerate()
        {
            let operands =
                [&[format!("%array{}", self.inputs() + output)], index, &self.group(value, row)]
                    .concat();
            self.paste(0, &format!("{hole}_{}", dtype.size()), &operands, &[])?;
        }
        Ok(())
    }

    fn absorb(&mut self, hole: &str, row: usize, arguments: &[String]) -> Result<()> {
        for (number, &(value, fold)) in self.program.folds.iter().enumerate() {
            let operands = [arguments, &Self::state(number), &self.group(value, row)].concat();
            self.paste(0, &format!("{hole}_{fold:?}"), &operands, &Self::state(number))?;
        }
        Ok(())
    }

    fn finish(&mut self, arguments: &[String]) -> Result<()> {
        for (number, (_, fold)) in self.program.folds.iter().enumerate() {
            self.paste(
                0,
                &format!("finish_{fold:?}"),
                &[arguments, &[number.to_string()], &Self::state(number)].concat(),
                &[],
            )?;
        }
        Ok(())
    }

    /// Writes a function's body in braces, which make its registers and labels local.
    fn paste(
        &mut self,
        library: usize,
        name: &str,
        operands: &[String],
        results: &[String],
    ) -> Result<()> {
        let source = self.library(library);
        let body = source.renamed(ptx::body(source.definition(name)?), &suffix(library));
        self.pasted.insert((library, name.to_owned()));

        emit!(self, "{{");
        // The skeleton's registers have the same names as the body's, which will hide them.
        let hidden = |operand: &str| operand.starts_with("%r");
        for (number, operand) in operands.iter().enumerate().filter(|(_, operand)| hidden(operand))
        {
            emit!(self, ".reg .b{} %operand{number};", bits_of_register(operand));
            self.assign(&format!("%operand{number}"), operand, operand);
        }
        let mut operands = operands.iter().enumerate();
        emit!(self, "{{");
        for line in body.lines() {
            match hole(line) {
                Some(("take", registers)) => {
                    let mismatch = || Error::Kernel {
                        name: name.to_owned(),
                        cause: "its PTX takes other operands; rebuild it".into(),
                    };
                    let (number, operand) = operands.next().ok_or_else(mismatch)?;
                    let operand =
                        if hidden(operand) { &format!("%operand{number}") } else { operand };
                    self.assign(registers[0], operand, registers[0]);
                }
                Some((_, given)) => {
                    let wanted = results.iter().skip(given[0].parse().unwrap_or(results.len()));
                    wanted.zip(&given[1..]).for_each(|(to, from)| self.assign(to, from, from));
                }
                None => self.copy_line(&line.replace("ret;", "bra $pasted_end;")),
            }
        }
        emit!(self, "$pasted_end:\n}}\n}}");
        Ok(())
    }

    /// A move as wide as `compiled`, a register that rustc named.
    fn assign(&mut self, to: &str, from: &str, compiled: &str) {
        emit!(self, "mov.b{} {to}, {from};", bits_of_register(compiled));
    }

    fn copy_line(&mut self, line: &str) {
        if !(line.is_empty() || line.trim_start().starts_with("//")) {
            emit!(self, "{line}");
        }
    }
}

#[cfg(test)]
mod tests;
