//! PTX as it is written.

mod lexer;
mod parser;

pub use parser::parse;

/// A module: its variables, and the functions that it defines.
#[derive(Default)]
pub struct Unit<'t> {
    pub variables: Vec<Variable<'t>>,
    pub functions: Vec<Function<'t>>,
}

impl<'t> Unit<'t> {
    pub fn variables_in(&self, space: Space) -> impl Iterator<Item = &Variable<'t>> {
        self.variables.iter().filter(move |variable| variable.space == space)
    }
}

pub struct Function<'t> {
    pub name: &'t str,
    pub is_entry: bool,
    pub results: Vec<Variable<'t>>,
    pub parameters: Vec<Variable<'t>>,
    pub max_threads: Option<u64>,
    pub body: Vec<Statement<'t>>,
}

pub struct Variable<'t> {
    pub name: &'t str,
    pub space: Space,
    pub alignment: u64,
    /// Zero for an array whose size is left open.
    pub bytes: usize,
    pub initial: Vec<u8>,
    pub line: u32,
}

pub enum Statement<'t> {
    Block(Vec<Statement<'t>>),
    /// One register, or with a count `name0`, `name1` and so on.
    Registers {
        name: &'t str,
        count: Option<u32>,
        bits: u32,
        line: u32,
    },
    Variable(Variable<'t>),
    Label {
        name: &'t str,
        line: u32,
    },
    BranchTargets {
        name: &'t str,
        labels: Vec<&'t str>,
        line: u32,
    },
    Instruction(Instruction<'t>),
}

pub struct Instruction<'t> {
    /// A predicate, and the value for which a thread takes part.
    pub guard: Option<(&'t str, bool)>,
    /// With its modifiers, as in `ld.global.b32`.
    pub opcode: &'t str,
    pub operands: Vec<Operand<'t>>,
    pub line: u32,
}

pub enum Operand<'t> {
    Name(&'t str),
    Integer(u64),
    Float {
        word: u64,
        bits: u32,
    },
    /// `[base+offset]`
    Address(&'t str, u64),
    /// `{a, b}`
    Vector(Vec<Operand<'t>>),
    /// `(a, b)`
    List(Vec<Operand<'t>>),
}

/// A state space. Constant memory counts as global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" | "const" => Self::Global,
            "shared" => Self::Shared,
            "local" => Self::Local,
            "param" => Self::Param,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub is_signed: bool,
    pub bits: u32,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        let bits = match name {
            "pred" => 1,
            "b8" | "u8" | "s8" => 8,
            "b16" | "u16" | "s16" => 16,
            "b32" | "u32" | "s32" | "f32" => 32,
            "b64" | "u64" | "s64" | "f64" => 64,
            _ => return None,
        };
        Some(Self { is_signed: name.starts_with('s'), bits })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }
}
