//! Finds the register of an operand, and checks its width as the assembler would.

use std::ops::RangeInclusive;

use super::scope::{Label, Symbol};
use super::{Decoder, Result};
use crate::code::{Register, Special};
use crate::syntax::Operand;

/// The widths of register that an instruction accepts.
pub type Widths = RangeInclusive<u32>;

pub fn exactly(bits: u32) -> Widths {
    bits..=bits
}

/// Loads, stores and conversions may keep a narrow value in a wide register.
pub fn at_least(bits: u32) -> Widths {
    bits..=64
}

impl<'t> Decoder<'t> {
    pub(super) fn symbol(&self, operand: &Operand<'t>) -> Result<Symbol> {
        let Operand::Name(name) = operand else { return Err("expected a name".into()) };
        self.scopes.find(name)
    }

    pub(super) fn label(&self, name: &str) -> Result<Label> {
        match self.scopes.find(name)? {
            Symbol::Label(label) => Ok(label),
            _ => Err(format!("`{name}` is not a label")),
        }
    }

    pub(super) fn register(&self, name: &str, widths: Widths) -> Result<Register> {
        match self.scopes.find(name)? {
            Symbol::Register { register, bits } if widths.contains(&bits) => Ok(register),
            Symbol::Register { bits, .. } => {
                Err(format!("`{name}` has {bits} bits, not {}", widths.start()))
            }
            _ => Err(format!("`{name}` is not a register")),
        }
    }

    /// The register that an instruction writes.
    pub(super) fn result(&mut self, operand: &Operand<'t>, widths: Widths) -> Result<Register> {
        match *operand {
            Operand::Name("_") => Ok(self.new_registers(1)),
            Operand::Name(name) => self.register(name, widths),
            _ => Err("a result must be a register".into()),
        }
    }

    /// A register with the value of an operand. That of a variable is its address.
    pub(super) fn value(&mut self, operand: &Operand<'t>, widths: Widths) -> Result<Register> {
        match *operand {
            Operand::Integer(word) => Ok(self.constant(word)),
            Operand::Float { word, bits } if bits == *widths.start() => Ok(self.constant(word)),
            Operand::Name(name) => match (self.scopes.find(name), special(name)) {
                (Ok(Symbol::Variable { address, .. }), _) => Ok(self.constant(address)),
                (Err(_), Some(special)) if widths.contains(&32) => Ok(self.special(special)),
                _ => self.register(name, widths),
            },
            _ => Err(format!("expected a value of {} bits", widths.start())),
        }
    }

    pub(super) fn constant(&mut self, word: u64) -> Register {
        self.constants.get(&word).copied().unwrap_or_else(|| {
            let register = self.new_registers(1);
            *self.constants.entry(word).or_insert(register)
        })
    }

    fn special(&mut self, special: Special) -> Register {
        self.specials.get(&special).copied().unwrap_or_else(|| {
            let register = self.new_registers(1);
            *self.specials.entry(special).or_insert(register)
        })
    }
}

fn special(name: &str) -> Option<Special> {
    let (stem, axis) = name.split_once('.').unwrap_or((name, ""));
    Some(match (stem, ["x", "y", "z"].iter().position(|&name| name == axis)) {
        ("%tid", Some(axis)) => Special::Thread(axis),
        ("%ntid", Some(axis)) => Special::BlockSize(axis),
        ("%ctaid", Some(axis)) => Special::Block(axis),
        ("%nctaid", Some(axis)) => Special::GridSize(axis),
        _ if name == "%laneid" => Special::Lane,
        _ if name == "%lanemask_lt" => Special::LanesBelow,
        _ if name == "%lanemask_ge" => Special::LanesFromHere,
        _ => return None,
    })
}
