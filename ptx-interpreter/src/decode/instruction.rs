//! Decodes one instruction.

use smallvec::SmallVec;

use super::operand::{Widths, at_least, exactly};
use super::scope::Symbol;
use super::{CARRY, Decoder, Result};
use crate::alu::{self, Operation};
use crate::code::{Collective, Compute, Op, Register, Registers, Shuffle};
use crate::syntax::Operand::{Integer, Name, Vector};
use crate::syntax::{Instruction, Operand};

pub const UNKNOWN: &str = "unknown instruction";

impl<'t> Decoder<'t> {
    pub(super) fn instruction(&mut self, instruction: &Instruction<'t>) -> Result<()> {
        self.line = instruction.line;
        self.guard = match instruction.guard {
            Some((name, value)) => Some((self.register(name, exactly(1))?, value)),
            None => None,
        };
        let words: SmallVec<[&str; 8]> = instruction.opcode.split('.').collect();
        let operands = &instruction.operands[..];
        match (&words[..], operands) {
            (["bra"] | ["bra", "uni"], [Name(label)]) => {
                self.emit(Op::Branch(self.label(label)?), [], []);
            }
            (["brx", "idx"], [index, targets]) => {
                let Symbol::BranchTargets(targets) = self.symbol(targets)? else {
                    return Err("expected a list of branch targets".into());
                };
                let index = self.value(index, exactly(32))?;
                self.emit(Op::IndexedBranch(targets), [], [index]);
            }
            (["call"] | ["call", "uni"], _) => self.call(operands)?,
            (["ret"], []) => match self.calls[..] {
                [_, .., (_, end)] => self.emit(Op::Branch(end), [], []),
                _ => self.emit(Op::Exit, [], []),
            },
            (["exit"], []) => self.emit(Op::Exit, [], []),
            (["trap"], []) => self.emit(Op::Trap, [], []),
            (["bar" | "barrier", "sync"], [Integer(0)]) => self.emit(Op::Barrier, [], []),
            (["activemask", "b32"], [result]) => {
                let result = self.result(result, exactly(32))?;
                self.emit(Op::ActiveMask, [result], []);
            }
            (["bar" | "shfl" | "vote" | "match", ..], _) => self.collective(&words, operands)?,
            // One thread runs at a time, so every access is ordered already.
            (["membar", "cta" | "gl" | "sys"], [])
            | (["fence", "sc" | "acq_rel", "cta" | "gpu" | "sys"], []) => {}
            (["ld" | "st" | "atom" | "red" | "prefetch" | "cvta" | "isspacep", ..], _) => {
                self.memory(&words, operands)?;
            }
            (["mov", type_name], [Vector(halves), whole]) if halves.len() == 2 => {
                for (half, operation) in halves.iter().zip(alu::half_of(type_name).ok_or(UNKNOWN)?)
                {
                    self.apply(&operation, half, std::slice::from_ref(whole), exactly)?;
                }
            }
            (["mov", type_name], [whole, Vector(halves)]) => {
                self.apply(&alu::joined(type_name).ok_or(UNKNOWN)?, whole, halves, exactly)?;
            }
            (["add" | "sub" | "addc" | "subc", "cc", _] | ["addc" | "subc", _], [result, a, b]) => {
                self.with_carry(&words, result, [a, b])?;
            }
            (_, [result, operands @ ..]) => {
                let widths = if words[0] == "cvt" { at_least } else { exactly };
                self.apply(&alu::operation(&words).ok_or(UNKNOWN)?, result, operands, widths)?;
            }
            _ => return Err(UNKNOWN.into()),
        }
        Ok(())
    }

    fn apply(
        &mut self,
        operation: &Operation,
        result: &Operand<'t>,
        operands: &[Operand<'t>],
        widths: fn(u32) -> Widths,
    ) -> Result<()> {
        let result = self.result(result, widths(operation.result_bits))?;
        let operands = self.values(operands, operation.operand_bits, widths)?;
        self.compute(operation.compute, result, &operands);
        Ok(())
    }

    pub(super) fn values(
        &mut self,
        operands: &[Operand<'t>],
        bits: &[u32],
        widths: fn(u32) -> Widths,
    ) -> Result<Registers> {
        if operands.len() != bits.len() {
            return Err(format!("expected {} values, not {}", bits.len(), operands.len()));
        }
        operands
            .iter()
            .zip(bits)
            .map(|(operand, &bits)| self.value(operand, widths(bits)))
            .collect()
    }

    /// Repeats the operands until there are three, so that running need not count them.
    pub(super) fn compute(&mut self, compute: Compute, result: Register, operands: &[Register]) {
        self.emit(Op::Compute(compute), [result], operands.iter().copied().cycle().take(3));
    }

    fn with_carry(
        &mut self,
        words: &[&str],
        result: &Operand<'t>,
        [a, b]: [&Operand<'t>; 2],
    ) -> Result<()> {
        let (name, type_name) = (words[0], words[words.len() - 1]);
        let [sum, carry] = alu::with_carry(name.starts_with("sub"), type_name).ok_or(UNKNOWN)?;
        let widths = || exactly(sum.result_bits);
        let carry_in = if name.ends_with('c') { CARRY } else { self.constant(0) };
        let operands = [self.value(a, widths())?, self.value(b, widths())?, carry_in];
        // The result may replace an operand, which the carry still needs.
        let (result, held) = (self.result(result, widths())?, self.new_registers(1));
        self.compute(sum.compute, held, &operands);
        if words[1] == "cc" {
            self.compute(carry.compute, CARRY, &operands);
        }
        self.compute(|[held, ..]| *held, result, &[held]);
        Ok(())
    }

    fn collective(&mut self, words: &[&str], operands: &[Operand<'t>]) -> Result<()> {
        let shuffle = |mode| (Collective::Shuffle(mode), Some(32), &[32; 4][..]);
        let (collective, result_bits, operand_bits) = match words {
            ["shfl", "sync", "up", "b32"] => shuffle(Shuffle::Up),
            ["shfl", "sync", "down", "b32"] => shuffle(Shuffle::Down),
            ["shfl", "sync", "bfly", "b32"] => shuffle(Shuffle::Butterfly),
            ["shfl", "sync", "idx", "b32"] => shuffle(Shuffle::Index),
            ["vote", "sync", "ballot", "b32"] => (Collective::Ballot, Some(32), &[1, 32][..]),
            ["vote", "sync", "all", "pred"] => (Collective::All, Some(1), &[1, 32][..]),
            ["vote", "sync", "any", "pred"] => (Collective::Any, Some(1), &[1, 32][..]),
            ["match", "any", "sync", "b32"] => (Collective::MatchAny(32), Some(32), &[32, 32][..]),
            ["match", "any", "sync", "b64"] => (Collective::MatchAny(64), Some(32), &[64, 32][..]),
            ["match", "all", "sync", "b32"] => (Collective::MatchAll(32), Some(32), &[32, 32][..]),
            ["match", "all", "sync", "b64"] => (Collective::MatchAll(64), Some(32), &[64, 32][..]),
            ["bar", "warp", "sync"] => (Collective::Sync, None, &[32][..]),
            _ => return Err(UNKNOWN.into()),
        };
        let (result, operands) = match (result_bits, operands) {
            (Some(bits), [result, rest @ ..]) => (Some(self.result(result, exactly(bits))?), rest),
            _ => (None, operands),
        };
        let operands = self.values(operands, operand_bits, exactly)?;
        self.emit(Op::Collective(collective), result, operands);
        Ok(())
    }
}
