//! An inlined function: a body that takes its operands and gives its results through placeholders.

use std::collections::BTreeSet;
use std::iter::repeat_n;

use kernels::simt::memory::GROUP;

use super::element::ElementType;
use super::placeholder::{self, Arguments, Parsed, Piece, placeholders};
use super::ptx::{self, Ptx};
use super::register::{Register, Width};
use super::{Signature, error};
use crate::Result;

/// The label after an inlined body, to which its `ret` has become a branch.
pub const END: &str = "$inlined_end";

/// A place where a function meets its caller.
#[derive(Clone, Copy, Debug)]
pub enum Placeholder {
    /// Takes the next operand.
    Take(Register),
    /// Gives the results from `first` on. Each path through the body may have its own.
    Give { first: usize, from: [Register; GROUP] },
}

impl Placeholder {
    fn parse(name: &str, arguments: &mut Arguments<'_>) -> Parsed<Self> {
        match name {
            "take" => Ok(Self::Take(arguments.any_register()?)),
            "give" => Ok(Self::Give { first: arguments.number()?, from: arguments.group()? }),
            _ => Err(format!("`{name}` is not one that a function can have")),
        }
    }
}

/// A function, parsed.
pub struct Function {
    name: String,
    operands: Vec<Width>,
    results: Vec<Width>,
    pub body: Vec<Piece<Placeholder>>,
    /// The items of its module that it refers to, directly or not.
    pub reached: BTreeSet<usize>,
}

impl Function {
    /// The function `name`, in whose body the names of its module's items get `suffix`.
    pub fn parse(ptx: &Ptx<'_>, name: &str, suffix: &str) -> Result<Self> {
        let text = ptx.renamed(ptx::body(ptx.definition(name)?), suffix);
        let text = text.replace("ret;", &format!("bra {END};"));
        let body = placeholder::split(name, &text, Placeholder::parse)?;

        let (mut operands, mut given) = (Vec::new(), Vec::new());
        for placeholder in placeholders(&body) {
            match *placeholder {
                Placeholder::Take(register) => operands.push(register.width),
                Placeholder::Give { first, from } => given.push((first, from[0].width)),
            }
        }
        given.sort_by_key(|&(first, _)| first);
        given.dedup();
        if given.iter().enumerate().any(|(group, &(first, _))| first != group * GROUP) {
            return Err(error(name, "its PTX skips a result, or gives one in two widths"));
        }
        let results = given.into_iter().flat_map(|(_, width)| [width; GROUP]).collect();
        Ok(Self { name: name.to_owned(), operands, results, body, reached: ptx.reached_by(name)? })
    }

    /// Checks that it is an operation with this signature, on a group. It takes the operands of one
    /// element after another and then, if it is `guarded`, how many of the elements exist.
    pub fn check_signature(&self, signature: &Signature, guarded: bool) -> Result<()> {
        let element = signature.operands.iter().map(|&dtype| ElementType::of(dtype).width);
        let operands = repeat_n(element, GROUP).flatten().chain(guarded.then_some(Width::B32));
        let results = repeat_n(ElementType::of(signature.result).width, signature.results * GROUP);
        self.check("its signature", operands, results)
    }

    /// Checks its operands and results against those that `source` has.
    pub fn check(
        &self,
        source: &str,
        operands: impl Iterator<Item = Width> + Clone,
        results: impl Iterator<Item = Width> + Clone,
    ) -> Result<()> {
        let mismatch = mismatch("operand", &self.operands, source, operands)
            .or_else(|| mismatch("result", &self.results, source, results));
        mismatch.map_or(Ok(()), |cause| Err(error(&self.name, cause)))
    }
}

/// The first difference between two lists of widths, in words.
fn mismatch(
    noun: &str,
    compiled: &[Width],
    source: &str,
    wanted: impl Iterator<Item = Width> + Clone,
) -> Option<String> {
    let (has, count) = (compiled.len(), wanted.clone().count());
    if has != count {
        return Some(format!("it has {has} {noun}s in its PTX, and {count} in {source}"));
    }
    let (number, (has, wanted)) =
        compiled.iter().zip(wanted).enumerate().find(|(_, (has, wanted))| *has != wanted)?;
    Some(format!("{noun} {number} is {has} in its PTX, and {wanted} in {source}"))
}
