//! What operators stand between: numbers, names, calls, and whatever is in brackets.

use std::ops::Range;

use super::lexer::Token;
use super::parser::{Parser, Precedence};
use super::{Kind, Mistake};

type Span = Range<usize>;

impl<'a> Parser<'a> {
    pub fn operand(&mut self) -> Result<usize, Mistake> {
        let mut node = self.atom()?;
        loop {
            node = match self.continuation() {
                Token::Symbol(".") => match [self.take(), self.take()] {
                    [_, (Token::Name(name), span)] => {
                        self.call(Kind::Method(name), vec![node], span)?
                    }
                    [_, (_, span)] => {
                        return Err(Mistake::new("expected a name after the dot", &span));
                    }
                },
                Token::Symbol("[") => self.subscript(node)?,
                _ => return Ok(node),
            };
        }
    }

    fn atom(&mut self) -> Result<usize, Mistake> {
        let (token, span) = self.take();
        let (kind, operands) = match token {
            Token::Name(name) | Token::Quoted(name)
                if self.continuation() == Token::Symbol("(") =>
            {
                return self.call(Kind::Call(name), Vec::new(), span);
            }
            Token::Integer(value) => (Kind::Integer(value), Vec::new()),
            Token::Huge(value) => (Kind::Huge(value), Vec::new()),
            Token::Float(value) => (Kind::Float(value), Vec::new()),
            Token::Name(name) => (Kind::Name(name), Vec::new()),
            Token::Quoted(word) => (Kind::Quoted(word), Vec::new()),
            Token::Symbol("...") => (Kind::Ellipsis, Vec::new()),
            Token::Symbol(sign @ ("-" | "+" | "~")) => {
                (Kind::Operator(sign), vec![self.nested(Precedence::Sign, &span)?])
            }
            Token::Symbol("(") => match self.items(&span, ")", Self::item)? {
                (items, false) if items.len() == 1 => return Ok(items[0]),
                (items, _) => (Kind::Tuple, items),
            },
            Token::Symbol("[") => (Kind::List, self.items(&span, "]", Self::item)?.0),
            Token::Symbol(_) | Token::End => {
                return Err(Mistake::new("expected a number, a name or `(`", &span));
            }
        };
        Ok(self.push(kind, operands, span))
    }

    /// Reads the arguments after a function's name. An attribute, as in `x.size`, has none.
    fn call(
        &mut self,
        kind: Kind<'a>,
        mut operands: Vec<usize>,
        span: Span,
    ) -> Result<usize, Mistake> {
        let mut follows_keyword = false;
        let argument = |parser: &mut Self, opening: &Span| match parser.take_keyword() {
            Some((name, span)) => {
                follows_keyword = true;
                let value = parser.item(opening)?;
                Ok(parser.push(Kind::Keyword(name), vec![value], span))
            }
            None if follows_keyword => {
                Err(parser.mistake("expected a keyword, as the argument before has one"))
            }
            None => parser.item(opening),
        };
        if self.continuation() == Token::Symbol("(") {
            let (_, opening) = self.take();
            operands.extend(self.items(&opening, ")", argument)?.0);
        }
        Ok(self.push(kind, operands, span))
    }

    fn subscript(&mut self, indexed: usize) -> Result<usize, Mistake> {
        let (_, opening) = self.take();
        let index = match self.items(&opening, "]", Self::entry)? {
            (entries, _) if entries.is_empty() => {
                return Err(Mistake::new("expected an index", &opening));
            }
            (entries, false) => entries[0],
            (entries, true) => self.push(Kind::Tuple, entries, opening.clone()),
        };
        Ok(self.push(Kind::Subscript, vec![indexed, index], opening))
    }

    /// One entry of an index, which may be a slice.
    fn entry(&mut self, opening: &Span) -> Result<usize, Mistake> {
        let part = |parser: &mut Self| match parser.peek() {
            Token::Symbol(":" | "," | "]") => {
                Ok(parser.push(Kind::Omitted, Vec::new(), opening.clone()))
            }
            _ => parser.item(opening),
        };
        let start =
            if self.peek() == Token::Symbol(":") { part(self)? } else { self.item(opening)? };
        let Some(colon) = self.take_symbol(":") else { return Ok(start) };
        let stop = part(self)?;
        let step = match self.take_symbol(":") {
            Some(_) => part(self)?,
            None => self.push(Kind::Omitted, Vec::new(), colon.clone()),
        };
        Ok(self.push(Kind::Slice, vec![start, stop, step], colon))
    }

    fn item(&mut self, opening: &Span) -> Result<usize, Mistake> {
        self.nested(Precedence::Whole, opening)
    }

    /// What stands between a pair of brackets, and whether there is a comma.
    fn items(
        &mut self,
        opening: &Span,
        closing: &'static str,
        mut item: impl FnMut(&mut Self, &Span) -> Result<usize, Mistake>,
    ) -> Result<(Vec<usize>, bool), Mistake> {
        let (mut items, mut has_comma) = (Vec::new(), false);
        self.brackets += 1;
        while ![Token::Symbol(closing), Token::End].contains(&self.peek()) {
            items.push(item(self, opening)?);
            if self.take_symbol(",").is_none() {
                break;
            }
            has_comma = true;
        }
        self.brackets -= 1;
        match self.take() {
            (Token::Symbol(symbol), _) if symbol == closing => Ok((items, has_comma)),
            (Token::End, _) => Err(Mistake::new("this bracket is never closed", opening)),
            (_, span) => Err(Mistake::new(format!("expected an operator or `{closing}`"), &span)),
        }
    }
}
