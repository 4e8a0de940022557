//! Recursive descent over the tokens.

use super::lexer::{Lexer, is_in_word};
use super::{Function, Instruction, Operand, Space, Statement, Type, Unit, Variable};
use crate::LoadError;

type Result<T> = std::result::Result<T, LoadError>;

pub fn parse(text: &str) -> Result<Unit<'_>> {
    Parser { tokens: Lexer::new(text) }.unit()
}

struct Parser<'t> {
    tokens: Lexer<'t>,
}

impl<'t> Parser<'t> {
    fn unit(&mut self) -> Result<Unit<'t>> {
        for directive in [".version", ".target"] {
            self.expect(directive)?;
            self.tokens.take();
        }
        self.expect(".address_size")?;
        self.expect("64")?;

        let (mut unit, mut names) = (Unit::default(), rustc_hash::FxHashSet::default());
        loop {
            let line = self.tokens.line();
            let name = match self.tokens.peek() {
                "" => return Ok(unit),
                ".visible" | ".weak" | ".extern" => {
                    self.tokens.take();
                    continue;
                }
                ".entry" | ".func" => {
                    let Some(function) = self.function()? else { continue };
                    unit.functions.push_mut(function).name
                }
                ".global" | ".const" | ".shared" => {
                    let variable = self.variable()?;
                    self.expect(";")?;
                    unit.variables.push_mut(variable).name
                }
                _ => return Err(self.expected("a function or a variable")),
            };
            if !names.insert(name) {
                return Err(LoadError::new(line, format!("`{name}` is defined twice")));
            }
        }
    }

    /// A definition, or none for a declaration.
    fn function(&mut self) -> Result<Option<Function<'t>>> {
        let is_entry = self.tokens.take() == ".entry";
        let (results, name, parameters) = (self.parameters()?, self.name()?, self.parameters()?);
        let mut max_threads = None;
        loop {
            if self.tokens.accept(".maxntid") {
                max_threads = Some(self.separated(Self::integer)?.iter().product());
            } else if self.tokens.accept(".maxnreg") {
                // A block has 64 Ki registers, and a thread takes them eight at a time.
                let registers = self.integer()?.max(1).next_multiple_of(8);
                max_threads = Some(((64 << 10) / registers).min(1024));
            } else if self.tokens.accept(".minnctapersm") {
                self.integer()?;
            } else if self.tokens.accept(";") {
                return Ok(None);
            } else if !self.tokens.accept(".noreturn") {
                let body = self.block()?;
                return Ok(Some(Function {
                    name,
                    is_entry,
                    results,
                    parameters,
                    max_threads,
                    body,
                }));
            }
        }
    }

    fn parameters(&mut self) -> Result<Vec<Variable<'t>>> {
        if self.tokens.accept("(") { self.list(")", Self::variable) } else { Ok(Vec::new()) }
    }

    fn variable(&mut self) -> Result<Variable<'t>> {
        let line = self.tokens.line();
        let space = self.directive("a state space", Space::named)?;
        let mut alignment = self.alignment()?;
        let element = self.directive("a type", Type::named)?.bytes();
        if self.tokens.accept(".ptr") {
            // What follows describes the memory that the parameter points to.
            self.tokens.accept(".global");
            self.alignment()?;
        }
        let (name, mut count, mut initial) = (self.name()?, 1, Vec::new());
        if self.tokens.accept("[") {
            count = self.list("]", Self::integer)?.first().map_or(0, |&count| count as usize);
        }
        if self.tokens.accept("=") {
            let is_array = self.tokens.accept("{");
            let words =
                if is_array { self.list("}", Self::integer)? } else { vec![self.integer()?] };
            initial
                .extend(words.iter().flat_map(|word| word.to_le_bytes().into_iter().take(element)));
        }
        let (bytes, alignment) = (count * element, *alignment.get_or_insert(element as u64));
        if initial.len() > bytes {
            return Err(LoadError::new(line, format!("`{name}` has too many initial values")));
        }
        Ok(Variable { name, space, alignment, bytes, initial, line })
    }

    fn alignment(&mut self) -> Result<Option<u64>> {
        self.tokens.accept(".align").then(|| self.integer()).transpose()
    }

    fn block(&mut self) -> Result<Vec<Statement<'t>>> {
        self.expect("{")?;
        let mut body = Vec::new();
        while !self.tokens.accept("}") {
            let line = self.tokens.line();
            match self.tokens.peek() {
                "{" => {
                    body.push(Statement::Block(self.block()?));
                    continue;
                }
                ".reg" => body.extend(self.registers()?),
                ".shared" | ".local" | ".param" => body.push(Statement::Variable(self.variable()?)),
                ".pragma" => _ = (self.tokens.take(), self.tokens.take()),
                _ => {
                    let (guard, name) = (self.guard()?, self.name()?);
                    if guard.is_some() || !self.tokens.accept(":") {
                        let operands = match self.tokens.peek() {
                            ";" => Vec::new(),
                            _ => self.separated(Self::operand)?,
                        };
                        let instruction = Instruction { guard, opcode: name, operands, line };
                        body.push(Statement::Instruction(instruction));
                    } else if self.tokens.accept(".branchtargets") {
                        let labels = self.separated(Self::name)?;
                        body.push(Statement::BranchTargets { name, labels, line });
                    } else {
                        body.push(Statement::Label { name, line });
                        continue;
                    }
                }
            }
            self.expect(";")?;
        }
        Ok(body)
    }

    fn registers(&mut self) -> Result<Vec<Statement<'t>>> {
        let line = self.tokens.line();
        self.expect(".reg")?;
        let bits = self.directive("a type", Type::named)?.bits;
        self.separated(|this| {
            let (name, mut count) = (this.name()?, None);
            if this.tokens.accept("<") {
                count = Some(this.integer()? as u32);
                this.expect(">")?;
            }
            Ok(Statement::Registers { name, count, bits, line })
        })
    }

    fn guard(&mut self) -> Result<Option<(&'t str, bool)>> {
        if !self.tokens.accept("@") {
            return Ok(None);
        }
        let is_negated = self.tokens.accept("!");
        Ok(Some((self.name()?, !is_negated)))
    }

    fn operand(&mut self) -> Result<Operand<'t>> {
        if self.tokens.accept("{") {
            self.list("}", Self::operand).map(Operand::Vector)
        } else if self.tokens.accept("(") {
            self.list(")", Self::operand).map(Operand::List)
        } else if self.tokens.accept("[") {
            let base = self.name()?;
            let offset = if self.tokens.accept("+") { self.integer()? } else { 0 };
            self.expect("]")?;
            Ok(Operand::Address(base, offset))
        } else if let Some(float) = float(self.tokens.peek()) {
            self.tokens.take();
            Ok(float)
        } else if self.tokens.peek().starts_with(|first: char| first == '-' || first.is_numeric()) {
            self.integer().map(Operand::Integer)
        } else {
            self.name().map(Operand::Name)
        }
    }

    fn integer(&mut self) -> Result<u64> {
        let is_negative = self.tokens.accept("-");
        let magnitude = self.token("an integer", |word| {
            let digits = word.strip_suffix('U').unwrap_or(word);
            match digits.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok(),
                None if digits.starts_with('0') => u64::from_str_radix(digits, 8).ok(),
                None => digits.parse().ok(),
            }
        })?;
        Ok(if is_negative { magnitude.wrapping_neg() } else { magnitude })
    }

    fn name(&mut self) -> Result<&'t str> {
        let starts_name = |first: char| is_in_word(first) && first != '.' && !first.is_numeric();
        self.token("a name", |word| word.starts_with(starts_name).then_some(word))
    }

    fn directive<T>(&mut self, what: &str, named: fn(&str) -> Option<T>) -> Result<T> {
        self.token(what, |word| named(word.strip_prefix('.')?))
    }

    /// One or more items, with commas between them.
    fn separated<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.tokens.accept(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items, and the bracket that ends them.
    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.tokens.peek() == end { Vec::new() } else { self.separated(item)? };
        self.expect(end).map(|()| items)
    }

    fn token<T>(&mut self, what: &str, read: impl FnOnce(&'t str) -> Option<T>) -> Result<T> {
        let value = read(self.tokens.peek()).ok_or_else(|| self.expected(what))?;
        self.tokens.take();
        Ok(value)
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.tokens.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> LoadError {
        let cause = match self.tokens.peek() {
            "" => format!("expected {what}, but the text ends"),
            found => format!("expected {what}, not `{found}`"),
        };
        LoadError::new(self.tokens.line(), cause)
    }
}

/// A float given by its bits, as in `0f3F800000`.
fn float<'t>(word: &str) -> Option<Operand<'t>> {
    let (bits, digits) = match word.split_at_checked(2)? {
        ("0f" | "0F", digits) if digits.len() == 8 => (32, digits),
        ("0d" | "0D", digits) if digits.len() == 16 => (64, digits),
        _ => return None,
    };
    Some(Operand::Float { word: u64::from_str_radix(digits, 16).ok()?, bits })
}
