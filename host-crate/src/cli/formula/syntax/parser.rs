//! Statements, and operators by precedence climbing with Python's table.

use std::ops::Range;

use super::lexer::{Token, tokens};
use super::{Kind, MAX_DEPTH, MAX_LENGTH, Mistake, Node};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Precedence {
    Whole,
    Comparison,
    Or,
    Xor,
    And,
    Shift,
    Sum,
    Product,
    Sign,
    Power,
}

fn precedence(operator: &str) -> Option<Precedence> {
    Some(match operator {
        "<" | "<=" | ">" | ">=" | "==" | "!=" => Precedence::Comparison,
        "|" => Precedence::Or,
        "^" => Precedence::Xor,
        "&" => Precedence::And,
        "<<" | ">>" => Precedence::Shift,
        "+" | "-" => Precedence::Sum,
        "*" | "/" | "//" | "%" | "@" => Precedence::Product,
        "**" => Precedence::Power,
        _ => return None,
    })
}

/// The nodes of a formula, of which there is at least one.
pub fn parse(formula: &str) -> Result<Vec<Node<'_>>, Mistake> {
    if formula.len() > MAX_LENGTH {
        let end = formula.floor_char_boundary(MAX_LENGTH);
        let message = format!("an expression may be at most {MAX_LENGTH} bytes long");
        return Err(Mistake::new(message, &(end..end)));
    }
    let tokens = tokens(formula)?;
    let mut parser = Parser {
        formula,
        tokens,
        next: 0,
        depth: 0,
        brackets: 0,
        ends_with_line: false,
        nodes: Vec::new(),
    };
    let mut statements = vec![parser.statement()?];
    loop {
        let is_ended = parser.take_symbol(";").is_some() || parser.starts_line();
        match parser.peek() {
            Token::End => break,
            Token::Symbol(")" | "]") => return Err(parser.mistake("this bracket closes nothing")),
            _ if is_ended => statements.push(parser.statement()?),
            _ => return Err(parser.mistake("expected an operator")),
        }
    }
    if statements.len() > 1 {
        parser.push(Kind::Statements, statements, 0..formula.len());
    }
    Ok(parser.nodes)
}

pub(super) struct Parser<'a> {
    formula: &'a str,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    next: usize,
    depth: usize,
    /// How many are open.
    pub brackets: usize,
    /// Whether a line break outside brackets ends a statement. A lone expression may run over lines.
    ends_with_line: bool,
    nodes: Vec<Node<'a>>,
}

impl<'a> Parser<'a> {
    fn statement(&mut self) -> Result<usize, Mistake> {
        let target = self.bare_tuple()?;
        self.ends_with_line = true;
        let Token::Symbol(symbol) = self.continuation() else { return Ok(target) };
        let Some(operator) = symbol.strip_suffix('=') else { return Ok(target) };
        let (_, span) = self.take();
        let value = self.bare_tuple()?;
        let kind = Kind::Assignment(Some(operator).filter(|operator| !operator.is_empty()));
        Ok(self.push(kind, vec![target, value], span))
    }

    /// An expression, or several with commas between them.
    fn bare_tuple(&mut self) -> Result<usize, Mistake> {
        let first = self.expression(Precedence::Whole)?;
        let Some(comma) = self.take_symbol(",") else { return Ok(first) };
        let mut items = vec![first];
        while !matches!(self.continuation(), Token::Symbol("=" | ";") | Token::End) {
            items.push(self.expression(Precedence::Whole)?);
            if self.take_symbol(",").is_none() {
                break;
            }
        }
        Ok(self.push(Kind::Tuple, items, comma))
    }

    /// Reads an operand and all following operators that bind tighter than `floor`.
    fn expression(&mut self, floor: Precedence) -> Result<usize, Mistake> {
        let mut left = self.operand()?;
        let mut compared = false;
        while let Token::Symbol(operator) = self.continuation()
            && let Some(precedence) = precedence(operator).filter(|&found| found > floor)
        {
            let (_, span) = self.take();
            if compared {
                let message = "comparisons cannot be chained, and `&` and `|` bind tighter than \
                               they do; write (a < x) & (x < b)";
                return Err(Mistake::new(message, &span));
            }
            compared = precedence == Precedence::Comparison;
            let right = match precedence {
                // A floor below its own makes `**` group from the right.
                Precedence::Power => self.nested(Precedence::Sign, &span)?,
                _ => self.expression(precedence)?,
            };
            left = self.push(Kind::Operator(operator), vec![left, right], span);
        }
        Ok(left)
    }

    /// An [`expression`](Self::expression) at one of the places where recursion has no other bound.
    pub fn nested(&mut self, floor: Precedence, opening: &Range<usize>) -> Result<usize, Mistake> {
        if self.depth == MAX_DEPTH {
            let message = format!("an expression may be nested at most {MAX_DEPTH} deep");
            return Err(Mistake::new(message, opening));
        }
        self.depth += 1;
        let node = self.expression(floor)?;
        self.depth -= 1;
        Ok(node)
    }

    pub fn push(&mut self, kind: Kind<'a>, operands: Vec<usize>, span: Range<usize>) -> usize {
        self.nodes.push(Node { kind, operands, span });
        self.nodes.len() - 1
    }

    /// A mistake at the next token.
    pub fn mistake(&self, message: &str) -> Mistake {
        Mistake::new(message, &self.tokens[self.next].1)
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    /// The next token, if it may go on with this statement.
    pub fn continuation(&self) -> Token<'a> {
        let is_ended = self.ends_with_line && self.brackets == 0 && self.starts_line();
        if is_ended { Token::End } else { self.peek() }
    }

    fn starts_line(&self) -> bool {
        self.formula[self.tokens[self.next - 1].1.end..self.tokens[self.next].1.start]
            .contains('\n')
    }

    pub fn take(&mut self) -> (Token<'a>, Range<usize>) {
        let taken = self.tokens[self.next].clone();
        self.next += usize::from(taken.0 != Token::End);
        taken
    }

    pub fn take_symbol(&mut self, symbol: &'static str) -> Option<Range<usize>> {
        (self.peek() == Token::Symbol(symbol)).then(|| self.take().1)
    }

    /// The `axis=` before an argument.
    pub fn take_keyword(&mut self) -> Option<(&'a str, Range<usize>)> {
        let [(Token::Name(name), span), (Token::Symbol("="), _), ..] = &self.tokens[self.next..]
        else {
            return None;
        };
        self.next += 2;
        Some((name, span.clone()))
    }
}
