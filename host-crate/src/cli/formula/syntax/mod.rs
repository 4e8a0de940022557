//! The text of a formula, read by Python's rules.
//!
//! This module uses nothing else in the crate, so that a fuzz target can include it by path.

mod lexer;
mod operands;
mod parser;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use parser::parse;

/// The most bytes in a formula.
pub const MAX_LENGTH: usize = 16_384;
/// The most brackets, signs and powers that may enclose one another. Python's limit is the same.
pub const MAX_DEPTH: usize = 200;

/// One step of a formula. A formula is a list of them, each after its operands and the whole
/// last, so that nothing needs recursion to walk or drop it.
#[derive(Debug, PartialEq)]
pub struct Node<'a> {
    pub kind: Kind<'a>,
    /// The positions of earlier nodes.
    pub operands: Vec<usize>,
    /// The bytes of the number, name or operator.
    pub span: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind<'a> {
    Integer(i128),
    /// A whole number past 128 bits, rounded.
    Huge(f64),
    Float(f64),
    Name(&'a str),
    /// A word in quotes.
    Quoted(&'a str),
    Ellipsis,
    /// A part of a slice that is left out.
    Omitted,
    /// A sign with one operand, or an operator with two.
    Operator(&'static str),
    /// `f(x, y)`.
    Call(&'a str),
    /// `x.f(y)`, or `x.f`.
    Method(&'a str),
    /// An argument that is given by this name.
    Keyword(&'a str),
    Tuple,
    List,
    /// `start:stop:step`.
    Slice,
    /// `x[index]`.
    Subscript,
    /// A target and its value, with the operator of an assignment such as `+=`.
    Assignment(Option<&'static str>),
    /// Two or more.
    Statements,
}

/// Something wrong at a place in a formula.
#[derive(Debug, PartialEq)]
pub struct Mistake {
    pub message: String,
    pub span: Range<usize>,
}

impl Mistake {
    pub fn new(message: impl Into<String>, span: &Range<usize>) -> Self {
        Self { message: message.into(), span: span.clone() }
    }

    /// The message and the column, over an excerpt of the formula with the place marked.
    pub fn show(&self, formula: &str) -> String {
        const MARGIN: usize = 45;
        let before = formula[..self.span.start].chars().count();
        let width = formula[self.span.clone()].chars().count().clamp(1, MARGIN);
        let skipped = before.saturating_sub(MARGIN);
        let excerpt = formula.chars().skip(skipped).take(2 * MARGIN);
        format!(
            "column {}: {}\n  {}\n  {}{}",
            before + 1,
            self.message,
            excerpt.map(|c| if c.is_control() { ' ' } else { c }).collect::<String>(),
            " ".repeat(before - skipped),
            "^".repeat(width),
        )
    }
}

/// Whether a formula could use `text` as a name.
pub fn is_name(text: &str) -> bool {
    parse(text).is_ok_and(|nodes| matches!(&*nodes, [only] if only.kind == Kind::Name(text)))
}
