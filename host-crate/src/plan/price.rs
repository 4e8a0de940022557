//! What one choice for one stage costs, with the transfers that it causes.

use smallvec::SmallVec;

use super::model::{on_both, on_cpu, on_gpu};
use super::{Choice, Goal, Machine, Memory, Placement, Problem, Traffic, Work};

/// The share of a launch that is spent waiting for it.
const WAITING: f64 = 0.7;

/// What a choice costs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Price {
    pub choice: Choice,
    pub seconds: f64,
    /// The uploads of operands that [recur](Operand::recurs), which are not in `seconds`.
    pub one_off_seconds: f64,
    pub uploaded: f64,
    pub downloaded: f64,
    /// Device memory in the program's arrays meanwhile, and all that the stage needs at least.
    pub held_bytes: usize,
    pub needed_bytes: usize,
}

impl Price {
    /// That of a choice which nothing was weighed against.
    pub fn unplanned(choice: Choice) -> Self {
        let (seconds, one_off_seconds, uploaded, downloaded, held_bytes, needed_bytes) =
            Default::default();
        Self { choice, seconds, one_off_seconds, uploaded, downloaded, held_bytes, needed_bytes }
    }
}

/// The copies of the operands that have been made or moved, and are still needed: for each, its
/// number, and whether it is on the host and on the device.
pub(super) type Copies = SmallVec<[(usize, [bool; 2]); 4]>;

impl Problem {
    /// The price of a choice, which also updates `copies`. It is `None` if the choice cannot be
    /// made, or another is the same.
    pub(super) fn price(
        &self,
        number: usize,
        choice: Choice,
        copies: &mut Copies,
        machine: &Machine,
    ) -> Option<Price> {
        let step = &self.steps[number];
        let (reads, writes, before, one_off, after, fetched) = Default::default();
        let work = Work { reads, writes, ..step.work };
        let mut stage = Staging { problem: self, copies, work, before, one_off, after, fetched };
        stage.read(number, choice)?;
        stage.write(number, choice)?;
        let Staging { mut work, before, one_off, after, fetched, .. } = stage;
        let held_bytes = self.held_bytes(copies);
        copies.retain(|(operand, _)| {
            self.is_read_again(*operand, number) || self.operands[*operand].goal == Goal::Kept
        });

        let (prediction, uploaded, downloaded) = match (choice.placement, &machine.gpu) {
            (Placement::Gpu, Some(gpu)) => {
                (on_gpu(&work, &machine.cpu, gpu), work.reads.on_host(), work.writes.on_host())
            }
            (Placement::Both, Some(gpu)) => {
                let alone = [on_cpu(&work, machine), on_gpu(&work, &machine.cpu, gpu)];
                let (both, share) = on_both(&work, &machine.cpu, gpu, &alone[0], &alone[1]);
                (both, share * work.reads.on_host(), share * work.writes.on_host())
            }
            (Placement::Gpu | Placement::Both, None) => return None,
            _ => {
                work.device_bytes = 0;
                (on_cpu(&work, machine), work.writes.device, work.reads.device)
            }
        };
        let [before_seconds, one_off_seconds, after_seconds] =
            machine.gpu.as_ref().map_or([0.0; 3], |gpu| {
                let seconds = |traffic: Traffic, staged: f64, direct: f64| {
                    let waiting = if traffic.total() > 0.0 { gpu.launch_seconds } else { 0.0 };
                    traffic.pageable / staged + traffic.pinned / direct + waiting
                };
                let upload =
                    |traffic| seconds(traffic, gpu.staged_upload_bandwidth, gpu.upload_bandwidth);
                [
                    upload(before),
                    upload(one_off),
                    seconds(after, gpu.staged_download_bandwidth, gpu.download_bandwidth),
                ]
            });
        let is_on_cpu = choice.placement == Placement::Cpu;
        // Most of a launch's time is the wait for it, and nobody waits for one that only feeds the next.
        let is_queued = !is_on_cpu
            && choice.outputs_on_device
            && work.reads.on_host() + work.writes.on_host() == 0.0
            && number + 1 < self.steps.len();
        let unwaited = machine
            .gpu
            .as_ref()
            .filter(|_| is_queued)
            .map_or(0.0, |gpu| WAITING * gpu.launch_seconds);
        let waits = machine
            .gpu
            .as_ref()
            .map_or(0.0, |gpu| f64::from(fetched.saturating_sub(1)) * gpu.launch_seconds);
        Some(Price {
            choice,
            seconds: before_seconds + prediction.seconds + after_seconds + waits - unwaited,
            one_off_seconds,
            uploaded: before.total() + one_off.total() + uploaded,
            downloaded: downloaded + after.total(),
            held_bytes,
            needed_bytes: if is_on_cpu { 0 } else { held_bytes.saturating_add(work.device_bytes) },
        })
    }

    /// Device memory that the program has taken for arrays. The user's own does not count.
    fn held_bytes(&self, copies: &Copies) -> usize {
        let on_device = copies.iter().filter(|(_, [_, on_device])| *on_device);
        let taken = on_device
            .map(|&(operand, _)| &self.operands[operand])
            .filter(|operand| !operand.on_device && operand.goal != Goal::In(Memory::Device));
        taken.fold(0, |bytes, operand| bytes.saturating_add(operand.room))
    }
}

/// Where one choice has a stage find its inputs and put its outputs.
struct Staging<'s> {
    problem: &'s Problem,
    copies: &'s mut Copies,
    work: Work,
    /// Whole arrays that are uploaded before the stage, and downloaded after it.
    before: Traffic,
    one_off: Traffic,
    after: Traffic,
    /// How many inputs are copied whole, each with a wait of its own.
    fetched: u32,
}

impl Staging<'_> {
    fn copies_of(&self, number: usize) -> [bool; 2] {
        let operand = &self.problem.operands[number];
        let moved = self.copies.iter().find(|(other, _)| *other == number);
        moved.map_or([operand.on_host.is_some(), operand.on_device], |&(_, copies)| copies)
    }

    fn set_copies(&mut self, number: usize, copies: [bool; 2]) {
        match self.copies.binary_search_by_key(&number, |(other, _)| *other) {
            Ok(position) => self.copies[position].1 = copies,
            Err(position) => self.copies.insert(position, (number, copies)),
        }
    }

    fn read(&mut self, number: usize, choice: Choice) -> Option<()> {
        let (problem, mut has_kept) = (self.problem, false);
        let step = &problem.steps[number];
        for &input in &step.inputs {
            let (operand, [on_host, on_device]) = (&problem.operands[input], self.copies_of(input));
            let mut memory = operand.host_memory();
            match choice.placement {
                Placement::Both if !on_host => return None,
                Placement::Cpu if !on_host => {
                    (memory, self.fetched) = (Memory::Device, self.fetched + 1);
                    self.set_copies(input, [true, true]);
                }
                Placement::Gpu if on_device => memory = Memory::Device,
                Placement::Gpu if choice.keeps_inputs && problem.is_read_again(input, number) => {
                    let uploads = if operand.recurs { &mut self.one_off } else { &mut self.before };
                    uploads.add(memory, operand.bytes);
                    (memory, has_kept, self.fetched) = (Memory::Device, true, self.fetched + 1);
                    self.set_copies(input, [true, true]);
                }
                _ => {}
            }
            if step.whole.contains(&input) && memory != Memory::Device {
                self.fetched += u32::from(choice.placement != Placement::Cpu);
                self.work.device_bytes = self
                    .work
                    .device_bytes
                    .saturating_add((operand.room as f64 * step.share(input)) as usize);
            }
            self.work.reads.add(memory, operand.bytes * step.share(input));
        }
        (has_kept == choice.keeps_inputs).then_some(())
    }

    fn write(&mut self, number: usize, choice: Choice) -> Option<()> {
        let (problem, mut has_stayed) = (self.problem, false);
        let step = &problem.steps[number];
        for &output in &step.outputs {
            let operand = &problem.operands[output];
            let may_stay = !operand.is_made_on_host
                && (operand.last_use.is_some() || !matches!(operand.goal, Goal::In(_)));
            let stays = choice.outputs_on_device && may_stay;
            has_stayed |= stays;
            let on_device = stays || operand.goal == Goal::In(Memory::Device);
            if on_device && choice.placement == Placement::Both {
                return None;
            }
            let is_fetched =
                stays && matches!(operand.goal, Goal::In(Memory::Pageable | Memory::Pinned));
            if is_fetched {
                self.after.add(operand.host_memory(), operand.bytes);
            }
            if step.has_whole_outputs && !on_device && !operand.is_made_on_host {
                self.work.device_bytes = self.work.device_bytes.saturating_add(operand.room);
            }
            self.work
                .writes
                .add(if on_device { Memory::Device } else { operand.host_memory() }, operand.bytes);
            self.set_copies(output, [!on_device, on_device]);
        }
        (has_stayed == choice.outputs_on_device).then_some(())
    }
}
