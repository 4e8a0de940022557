//! Decodes the instructions that reach memory or convert addresses.

use super::instruction::UNKNOWN;
use super::operand::{at_least, exactly};
use super::scope::Symbol;
use super::{Decoder, Result};
use crate::alu;
use crate::code::{Access, Compute, Op, Register, Registers};
use crate::layout::{WINDOW_BITS, window};
use crate::syntax::{Operand, Space, Type};

/// Orderings, scopes and cache hints, which mean nothing where one thread runs at a time.
const HINTS: [&str; 16] = [
    "weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "cta", "gpu", "sys", "nc",
    "ca", "cg", "cs", "lu", "cv", "wb",
];

impl<'t> Decoder<'t> {
    pub(super) fn memory(&mut self, words: &[&str], operands: &[Operand<'t>]) -> Result<()> {
        let space = words.iter().find_map(|word| Space::named(word));
        let is_plain = |word: &&str| Space::named(word).is_none() && !HINTS.contains(word);
        let words: Vec<&str> = words.iter().copied().filter(is_plain).collect();
        match (&words[..], operands) {
            (["ld", shape @ ..], [results, address]) => {
                let (access, base) = self.access(space, shape, address)?;
                let results = elements(results, access)?.iter();
                let results = results.map(|it| self.result(it, at_least(access.element.bits)));
                let results = results.collect::<Result<Registers>>()?;
                self.emit(Op::Load(access), results, [base]);
            }
            (["st", shape @ ..], [address, values]) => {
                let (access, base) = self.access(space, shape, address)?;
                if access.space == Some(Space::Param) {
                    return Err("a kernel cannot write its parameters".into());
                }
                let values = elements(values, access)?;
                let values =
                    self.values(values, &[access.element.bits; 4][..values.len()], at_least)?;
                self.emit(Op::Store(access), [], [base].into_iter().chain(values));
            }
            (["atom", name, type_name], [result, address, values @ ..]) => {
                self.atomic(space, [name, type_name], result, address, values)?;
            }
            (["red", name, type_name], [address, values @ ..]) => {
                self.atomic(space, [name, type_name], &Operand::Name("_"), address, values)?;
            }
            // A prefetch never faults.
            (["prefetch", "L1" | "L2"], [address]) => _ = self.access(space, &["b8"], address)?,
            (["cvta", "u64"] | ["cvta", "to", "u64"], [result, address]) => {
                let start = window(space.ok_or(UNKNOWN)?);
                let shift =
                    self.constant(if words[1] == "to" { start.wrapping_neg() } else { start });
                let add = alu::operation(&["add", "u64"]).ok_or(UNKNOWN)?.compute;
                let operands = [self.value(address, exactly(64))?, shift];
                let result = self.result(result, exactly(64))?;
                self.compute(add, result, &operands);
            }
            (["isspacep"], [result, address]) => {
                let test: Compute = match space.ok_or(UNKNOWN)? {
                    Space::Shared => |[row, ..]| row.map(|it| is_in(Space::Shared, it).into()),
                    Space::Local => |[row, ..]| row.map(|it| is_in(Space::Local, it).into()),
                    Space::Global => |[row, ..]| {
                        row.map(|it| (!is_in(Space::Shared, it) && !is_in(Space::Local, it)).into())
                    },
                    Space::Param => return Err(UNKNOWN.into()),
                };
                let address = self.value(address, exactly(64))?;
                let result = self.result(result, exactly(1))?;
                self.compute(test, result, &[address]);
            }
            _ => return Err(UNKNOWN.into()),
        }
        Ok(())
    }

    fn atomic(
        &mut self,
        space: Option<Space>,
        [name, type_name]: [&str; 2],
        result: &Operand<'t>,
        address: &Operand<'t>,
        values: &[Operand<'t>],
    ) -> Result<()> {
        let update = alu::update(name, type_name).ok_or(UNKNOWN)?;
        let (access, base) = self.access(space, &[type_name], address)?;
        let bits = access.element.bits;
        let values = self.values(values, &[bits; 2][..1 + usize::from(name == "cas")], exactly)?;
        let result = self.result(result, exactly(bits))?;
        self.emit(
            Op::Atomic(access, update),
            [result],
            [base, values[0], values[values.len() - 1]],
        );
        Ok(())
    }

    /// An access to elements of this `shape`, such as `v4.b32`, and the register of its base.
    fn access(
        &mut self,
        space: Option<Space>,
        shape: &[&str],
        address: &Operand<'t>,
    ) -> Result<(Access, Register)> {
        let (count, type_name) = match shape {
            [name] => (1, name),
            ["v2", name] => (2, name),
            ["v4", name] => (4, name),
            _ => return Err(UNKNOWN.into()),
        };
        let element = Type::named(type_name).filter(|it| it.bits >= 8).ok_or(UNKNOWN)?;
        let &Operand::Address(name, offset) = address else {
            return Err("expected an address".into());
        };
        let (space, base, base_bits) = match self.scopes.find(name)? {
            Symbol::Register { register, bits: bits @ (32 | 64) } => (space, register, bits),
            // The parameters of a call are kept in local memory.
            Symbol::Variable { space: home, address, .. }
                if space
                    .is_none_or(|it| it == home || (it, home) == (Space::Param, Space::Local)) =>
            {
                (Some(home), self.constant(address), 64)
            }
            _ => return Err(format!("`{name}` is no address in this state space")),
        };
        Ok((Access { space, element, bytes: count * element.bits / 8, base_bits, offset }, base))
    }
}

/// The operand for each element of an access.
fn elements<'o, 't>(operand: &'o Operand<'t>, access: Access) -> Result<&'o [Operand<'t>]> {
    let elements = match operand {
        Operand::Vector(elements) => elements,
        scalar => std::slice::from_ref(scalar),
    };
    let count = access.bytes as usize / access.element.bytes();
    (elements.len() == count)
        .then_some(elements)
        .ok_or_else(|| format!("expected {count} elements"))
}

fn is_in(space: Space, generic: u64) -> bool {
    (generic ^ window(space)) >> WINDOW_BITS == 0
}
