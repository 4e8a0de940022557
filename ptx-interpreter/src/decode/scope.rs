//! What each name means, in nested scopes.

use rustc_hash::FxHashMap;

use super::Result;
use crate::code::Register;
use crate::syntax::{Space, Variable};

pub type Label = usize;

#[derive(Clone)]
pub enum Symbol {
    Register {
        register: Register,
        bits: u32,
    },
    /// Its address counts from the start of its state space.
    Variable {
        space: Space,
        address: u64,
        bytes: usize,
    },
    Label(Label),
    BranchTargets(Vec<Label>),
}

impl Symbol {
    pub fn variable(space: Space, address: u64, declared: &Variable<'_>) -> Self {
        Self::Variable { space, address, bytes: declared.bytes }
    }
}

/// The registers of a declaration such as `%r<9>`.
struct Numbered {
    count: u32,
    first: Register,
    bits: u32,
}

#[derive(Default)]
pub struct Scope<'t> {
    names: FxHashMap<&'t str, Symbol>,
    numbered: FxHashMap<&'t str, Numbered>,
}

impl Scope<'_> {
    fn find(&self, name: &str) -> Option<Symbol> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
        let numbered = (name.len() - digits..name.len()).find_map(|at| {
            let (stem, number) = name.split_at(at);
            let Numbered { count, first, bits } = *self.numbered.get(stem)?;
            let number = number.parse::<u32>().ok().filter(|&number| number < count)?;
            Some(Symbol::Register { register: first + number, bits })
        });
        numbered.or_else(|| self.names.get(name).cloned())
    }
}

/// The module's scope, then those that are open in the current function.
#[derive(Default)]
pub struct Scopes<'t>(Vec<Scope<'t>>);

impl<'t> Scopes<'t> {
    pub fn open(&mut self) {
        self.0.push(Scope::default());
    }

    pub fn close(&mut self) {
        self.0.pop();
    }

    /// Opens a scope for a function's parameters, and returns its caller's, which it must not see.
    pub fn enter_function(&mut self) -> Vec<Scope<'t>> {
        let callers = self.0.split_off(1);
        self.open();
        callers
    }

    pub fn leave_function(&mut self, callers: Vec<Scope<'t>>) {
        self.close();
        self.0.extend(callers);
    }

    pub fn declare(&mut self, name: &'t str, symbol: Symbol) -> Result<()> {
        is_new(name, self.innermost().names.insert(name, symbol))
    }

    pub fn declare_numbered(
        &mut self,
        stem: &'t str,
        count: u32,
        first: Register,
        bits: u32,
    ) -> Result<()> {
        is_new(stem, self.innermost().numbered.insert(stem, Numbered { count, first, bits }))
    }

    pub fn find(&self, name: &str) -> Result<Symbol> {
        let found = self.0.iter().rev().find_map(|scope| scope.find(name));
        found.ok_or_else(|| format!("`{name}` is not declared"))
    }

    fn innermost(&mut self) -> &mut Scope<'t> {
        self.0.last_mut().expect("the module's scope stays open")
    }
}

fn is_new<T>(name: &str, earlier: Option<T>) -> Result<()> {
    earlier.map_or(Ok(()), |_| Err(format!("`{name}` is declared twice in one scope")))
}
