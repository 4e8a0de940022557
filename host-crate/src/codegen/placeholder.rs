//! Splits a body into code and placeholders, and reads the arguments of those.

use std::str::SplitWhitespace;

use kernels::simt::memory::GROUP;

use super::error;
use super::register::{Register, Width};
use crate::Result;

/// What a placeholder's line starts with. Its name and its arguments follow.
pub const MARKER: &str = "// placeholder ";

/// A part of a body whose placeholders are `P`s.
pub enum Piece<P> {
    /// Whole lines, without comments.
    Code(String),
    Placeholder(P),
}

/// A value, or why it cannot be read.
pub type Parsed<T> = std::result::Result<T, String>;

/// The pieces of the body of `owner`. `parse` reads a placeholder from its name and arguments.
pub fn split<P>(
    owner: &str,
    body: &str,
    parse: impl Fn(&str, &mut Arguments<'_>) -> Parsed<P>,
) -> Result<Vec<Piece<P>>> {
    let read = |text: &str| {
        let mut arguments = Arguments(text.split_whitespace());
        let placeholder = parse(arguments.word()?, &mut arguments)?;
        arguments.0.next().map_or(Ok(placeholder), |spare| Err(format!("`{spare}` is too many")))
    };
    let mut pieces = Vec::new();
    for line in body.lines() {
        if let Some(text) = line.trim_start().strip_prefix(MARKER) {
            let malformed = |cause| error(owner, format!("in its placeholder `{text}`, {cause}"));
            pieces.push(Piece::Placeholder(read(text).map_err(malformed)?));
        } else if !(line.is_empty() || line.trim_start().starts_with("//")) {
            match pieces.last_mut() {
                Some(Piece::Code(code)) => code.extend([line, "\n"]),
                _ => pieces.push(Piece::Code([line, "\n"].concat())),
            }
        }
    }
    Ok(pieces)
}

/// The placeholders among `pieces`.
pub fn placeholders<P>(pieces: &[Piece<P>]) -> impl Iterator<Item = &P> {
    pieces.iter().filter_map(|piece| match piece {
        Piece::Code(_) => None,
        Piece::Placeholder(placeholder) => Some(placeholder),
    })
}

/// The arguments of a placeholder that are still to be read.
pub struct Arguments<'t>(SplitWhitespace<'t>);

impl<'t> Arguments<'t> {
    fn word(&mut self) -> Parsed<&'t str> {
        self.0.next().ok_or_else(|| "an argument is missing".into())
    }

    /// The number of a row or a result, or a count.
    pub fn number(&mut self) -> Parsed<usize> {
        let word = self.word()?;
        word.parse::<u8>().map(usize::from).map_err(|_| format!("`{word}` is no small number"))
    }

    pub fn any_register(&mut self) -> Parsed<Register> {
        let word = self.word()?;
        Register::parse(word).ok_or_else(|| format!("`{word}` is no b32 or b64 register"))
    }

    pub fn register(&mut self, width: Width) -> Parsed<Register> {
        match self.any_register()? {
            register if register.width == width => Ok(register),
            register => Err(format!("`{register}` is not {width}")),
        }
    }

    /// A register for each element of a group, all of one width.
    pub fn group(&mut self) -> Parsed<[Register; GROUP]> {
        let first = self.any_register()?;
        let mut group = [first; GROUP];
        for register in &mut group[1..] {
            *register = self.register(first.width)?;
        }
        Ok(group)
    }
}
