//! A warp's registers, and the loop that runs its instructions.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use super::collective;
use super::memory::Memory;
use super::paths::{Path, Paths, Status};
use crate::code::{Code, Instruction, Mask, Op, Register, Row, Special, WARP_SIZE, lanes, mask_of};
use crate::{Fault, FaultKind, GARBAGE, Launch};

/// Backward branches after which a warp lets the others run.
const TIME_SLICE: u32 = 1 << 12;

pub const GARBAGE_WORD: u64 = u64::from_ne_bytes([GARBAGE; 8]);

/// Why a warp has stopped running.
pub enum Pause {
    Exited,
    AtBarrier,
    OutOfTime { thread: usize, line: u32 },
}

pub struct Warp<'c> {
    code: &'c Code,
    registers: Vec<Row>,
    first_thread: usize,
    /// The lanes that have a thread, and those whose thread has not exited.
    present: Mask,
    alive: Mask,
    paths: Paths,
    time_left: u32,
}

impl Hash for Warp<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.registers, &self.paths, self.time_left).hash(state);
    }
}

impl<'c> Warp<'c> {
    /// The warp of the first 32 of these threads.
    pub fn new(code: &'c Code, threads: Range<usize>) -> Self {
        let mut registers = vec![[GARBAGE_WORD; WARP_SIZE]; code.registers];
        for &(register, word) in &code.constants {
            registers[register as usize].fill(word);
        }
        Self {
            code,
            registers,
            first_thread: threads.start,
            present: Mask::MAX >> WARP_SIZE.saturating_sub(threads.len()),
            alive: 0,
            paths: Paths::default(),
            time_left: 0,
        }
    }

    pub fn start_block(&mut self, launch: &Launch, block: [u32; 3]) {
        let strides = [1, launch.block[0], launch.block[0] * launch.block[1]];
        for &(register, special) in &self.code.specials {
            for (lane, word) in (0..).zip(&mut self.registers[register as usize]) {
                *word = u64::from(match special {
                    Special::Thread(axis) => {
                        (self.first_thread as u32 + lane) / strides[axis] % launch.block[axis]
                    }
                    Special::BlockSize(axis) => launch.block[axis],
                    Special::Block(axis) => block[axis],
                    Special::GridSize(axis) => launch.grid[axis],
                    Special::Lane => lane,
                    Special::LanesBelow => !(Mask::MAX << lane),
                    Special::LanesFromHere => Mask::MAX << lane,
                });
            }
        }
        (self.alive, self.time_left) = (self.present, TIME_SLICE);
        self.paths.park(0, self.present, Status::Ready);
    }

    pub fn pass_barrier(&mut self) {
        self.paths.wake(Status::AwaitingBlock);
    }

    /// Runs until no lane can go on, or the time slice ends.
    pub fn run(&mut self, memory: &mut Memory) -> Result<Pause, Fault> {
        while let Some((path, meeting)) = self.paths.take_next() {
            if let Some(pause) = self.follow(path, meeting, memory)? {
                return Ok(pause);
            }
        }
        if let Some(stuck) = self.paths.earliest(Status::AwaitingLanes) {
            let what = "waits for lanes of its warp that never come";
            let fault = self.fault(FaultKind::Deadlock, stuck.lanes, what);
            return Err(fault.at_line(self.code.instructions[stuck.next].line));
        }
        Ok(if self.alive == 0 { Pause::Exited } else { Pause::AtBarrier })
    }

    /// Runs a path until its lanes part, stop, or reach `meeting`, and parks them there.
    fn follow(
        &mut self,
        Path { mut next, lanes: all, .. }: Path,
        meeting: usize,
        memory: &mut Memory,
    ) -> Result<Option<Pause>, Fault> {
        while next != meeting {
            let (here, instruction) = (next, &self.code.instructions[next]);
            next += 1;
            let active = match instruction.guard {
                None => all,
                Some((predicate, true)) => all & mask_of(self.row(predicate)),
                Some((predicate, false)) => all & !mask_of(self.row(predicate)),
            };
            if active == 0 {
                continue;
            }
            let located = |fault: Fault| fault.at_line(instruction.line);
            match instruction.op {
                Op::Branch(target) => {
                    self.time_left -= u32::from(target <= here);
                    if self.time_left == 0 {
                        self.time_left = TIME_SLICE;
                        self.paths.park(target, active, Status::Yielded);
                        self.paths.park(next, all & !active, Status::Ready);
                        let (thread, line) = (self.thread(active), instruction.line);
                        return Ok(Some(Pause::OutOfTime { thread, line }));
                    } else if active == all && self.paths.is_empty() {
                        next = target;
                        continue;
                    }
                    self.paths.park(target, active, Status::Ready);
                }
                Op::IndexedBranch(ref targets) => {
                    self.branch_by_index(instruction, targets, active).map_err(located)?;
                }
                Op::Barrier => self.paths.park(next, active, Status::AwaitingBlock),
                Op::Exit => {
                    self.alive &= !active;
                    self.paths.wake(Status::AwaitingLanes);
                }
                Op::Collective(_) if !self.have_met(instruction, active).map_err(located)? => {
                    self.paths.park(here, active, Status::AwaitingLanes);
                }
                _ => {
                    self.execute(instruction, active, memory).map_err(located)?;
                    continue;
                }
            }
            self.paths.park(next, all & !active, Status::Ready);
            return Ok(None);
        }
        self.paths.park(next, all, Status::Ready);
        Ok(None)
    }

    /// Runs an instruction after which every lane goes on to the next.
    #[inline(always)]
    fn execute(
        &mut self,
        instruction: &Instruction,
        active: Mask,
        memory: &mut Memory,
    ) -> Result<(), Fault> {
        let (results, operands) = (&instruction.results[..], &instruction.operands[..]);
        match instruction.op {
            Op::Compute(compute) => {
                let row =
                    compute([self.row(operands[0]), self.row(operands[1]), self.row(operands[2])]);
                self.write(results[0], &row, active);
            }
            Op::Load(access) => {
                let places =
                    memory.locate(access, self.row(operands[0]), active, self.first_thread)?;
                for (element, &result) in results.iter().enumerate() {
                    places.load(element, &mut self.registers[result as usize]);
                }
            }
            Op::Store(access) => {
                let mut places =
                    memory.locate(access, self.row(operands[0]), active, self.first_thread)?;
                for (element, &value) in operands[1..].iter().enumerate() {
                    places.store(element, self.row(value));
                }
            }
            Op::Atomic(access, update) => {
                let mut places =
                    memory.locate(access, self.row(operands[0]), active, self.first_thread)?;
                let old = places.update(update, [self.row(operands[1]), self.row(operands[2])]);
                self.write(results[0], &old, active);
            }
            Op::Collective(kind) => {
                if let [result] = *results {
                    let operand = |number: usize| self.row(operands[number]);
                    self.write(result, &collective::exchange(kind, operand, active), active);
                }
            }
            Op::ActiveMask => self.write(results[0], &[active.into(); WARP_SIZE], active),
            Op::Trap => return Err(self.fault(FaultKind::Trap, active, "hit a trap")),
            Op::Barrier | Op::Branch(_) | Op::IndexedBranch(_) | Op::Exit => {
                unreachable!("`follow` moves lanes")
            }
        }
        Ok(())
    }

    fn branch_by_index(
        &mut self,
        instruction: &Instruction,
        targets: &[usize],
        active: Mask,
    ) -> Result<(), Fault> {
        for lane in lanes(active) {
            let index = self.row(instruction.operands[0])[lane] as u32;
            let &target = targets.get(index as usize).ok_or_else(|| {
                let what = format!("branches to target {index} of {}", targets.len());
                self.fault(FaultKind::IllegalInstruction, 1 << lane, &what)
            })?;
            self.paths.park(target, 1 << lane, Status::Ready);
        }
        Ok(())
    }

    /// Whether all the lanes that a warp-wide instruction names are at it, or have exited.
    fn have_met(&self, instruction: &Instruction, active: Mask) -> Result<bool, Fault> {
        let members = self.row(instruction.operands[instruction.operands.len() - 1]);
        let mut named = 0;
        for lane in lanes(active) {
            if members[lane] >> lane & 1 == 0 {
                let what = "is not in its own member mask";
                return Err(self.fault(FaultKind::IllegalInstruction, 1 << lane, what));
            }
            named |= members[lane] as Mask;
        }
        Ok(named & self.alive & !active == 0)
    }

    fn row(&self, register: Register) -> &Row {
        &self.registers[register as usize]
    }

    fn write(&mut self, register: Register, values: &Row, active: Mask) {
        let row = &mut self.registers[register as usize];
        if active == Mask::MAX {
            *row = *values;
        } else {
            lanes(active).for_each(|lane| row[lane] = values[lane]);
        }
    }

    /// The thread of the first of these lanes.
    fn thread(&self, lanes: Mask) -> usize {
        self.first_thread + lanes.trailing_zeros() as usize
    }

    fn fault(&self, kind: FaultKind, lanes: Mask, what: &str) -> Fault {
        Fault::new(kind, format!("thread {} {what}", self.thread(lanes)))
    }
}
