//! Precedence climbing, with Python's table.

use std::ops::Range;

use super::lexer::{Token, tokens};
use super::{Kind, MAX_DEPTH, MAX_LENGTH, Mistake, Node};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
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
        "*" | "/" | "//" | "%" => Precedence::Product,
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
    let mut parser = Parser { tokens: tokens(formula)?, next: 0, depth: 0, nodes: Vec::new() };
    parser.expression(Precedence::Whole)?;
    match parser.take() {
        (Token::End, _) => Ok(parser.nodes),
        (Token::Symbol(")"), span) => Err(Mistake::new("this bracket closes nothing", &span)),
        (_, span) => Err(Mistake::new("expected an operator", &span)),
    }
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, Range<usize>)>,
    next: usize,
    depth: usize,
    nodes: Vec<Node<'a>>,
}

impl<'a> Parser<'a> {
    /// Reads an operand and all following operators that bind tighter than `floor`.
    fn expression(&mut self, floor: Precedence) -> Result<usize, Mistake> {
        let mut left = self.operand()?;
        let mut compared = false;
        while let Token::Symbol(operator) = self.peek()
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
    fn nested(&mut self, floor: Precedence, opening: &Range<usize>) -> Result<usize, Mistake> {
        if self.depth == MAX_DEPTH {
            let message = format!("an expression may be nested at most {MAX_DEPTH} deep");
            return Err(Mistake::new(message, opening));
        }
        self.depth += 1;
        let node = self.expression(floor)?;
        self.depth -= 1;
        Ok(node)
    }

    fn operand(&mut self) -> Result<usize, Mistake> {
        let (token, span) = self.take();
        let mut node = match token {
            Token::Integer(value) => self.push(Kind::Integer(value), Vec::new(), span),
            Token::Float(value) => self.push(Kind::Float(value), Vec::new(), span),
            Token::Name(name) if self.peek() == Token::Symbol("(") => {
                self.call(name, Vec::new(), span)?
            }
            Token::Name(name) => self.push(Kind::Name(name), Vec::new(), span),
            Token::Symbol(sign @ ("-" | "+" | "~")) => {
                let operand = self.nested(Precedence::Sign, &span)?;
                self.push(Kind::Operator(sign), vec![operand], span)
            }
            Token::Symbol("(") => {
                let inner = self.nested(Precedence::Whole, &span)?;
                self.close(&span)?;
                inner
            }
            Token::Symbol(_) | Token::End => {
                return Err(Mistake::new("expected a number, a name or `(`", &span));
            }
        };
        while self.take_symbol(".").is_some() {
            node = match self.take() {
                (Token::Name(method), span) => self.call(method, vec![node], span)?,
                (_, span) => return Err(Mistake::new("expected a name after the dot", &span)),
            };
        }
        Ok(node)
    }

    /// Reads the arguments after a function's name. An attribute, as in `x.size`, has none.
    fn call(
        &mut self,
        name: &'a str,
        mut operands: Vec<usize>,
        span: Range<usize>,
    ) -> Result<usize, Mistake> {
        if let Some(opening) = self.take_symbol("(") {
            while !matches!(self.peek(), Token::Symbol(")") | Token::End) {
                operands.push(self.nested(Precedence::Whole, &opening)?);
                if self.take_symbol(",").is_none() {
                    break;
                }
            }
            self.close(&opening)?;
        }
        Ok(self.push(Kind::Call(name), operands, span))
    }

    fn close(&mut self, opening: &Range<usize>) -> Result<(), Mistake> {
        match self.take() {
            (Token::Symbol(")"), _) => Ok(()),
            (Token::End, _) => Err(Mistake::new("this bracket is never closed", opening)),
            (_, span) => Err(Mistake::new("expected an operator or `)`", &span)),
        }
    }

    fn push(&mut self, kind: Kind<'a>, operands: Vec<usize>, span: Range<usize>) -> usize {
        self.nodes.push(Node { kind, operands, span });
        self.nodes.len() - 1
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    fn take(&mut self) -> (Token<'a>, Range<usize>) {
        let taken = self.tokens[self.next].clone();
        self.next += usize::from(taken.0 != Token::End);
        taken
    }

    fn take_symbol(&mut self, symbol: &'static str) -> Option<Range<usize>> {
        (self.peek() == Token::Symbol(symbol)).then(|| self.take().1)
    }
}
