//! Queues the kernels of a radix sort.

use std::mem::offset_of;
use std::sync::Arc;

use kernels::sort::{
    COUNT_THREADS, COUNT_TILE, Coding, Column, Count, LEFTOVER_SHARED_BYTES, LEFTOVER_THREADS,
    LONG_RUN, LongRuns, PIECE_BLOCKS, PIECE_REGISTERS, PIECE_THREADS, PLAN_THREADS, Pass, Pieces,
    Plan, Planning, RUN_REGISTERS, RUN_THREADS, RUN_TILE, Route, Runs, Sweep, SweepKernel,
    count_kernel, piece_kernels, piece_shared_bytes,
};

use super::layout::{CARRIED, Ending, Layout, PLAN, Payload, STARTS, STARTS_ROW, TABLE, VARYING};
use crate::codegen::Library;
use crate::driver::{DeviceBlock, Shape};
use crate::gpu::{Compiled, KernelId};
use crate::memory::{Array, Queue};
use crate::profile::Phase;
use crate::program::Program;
use crate::{Dtype, Result};

/// Blocks of the counting kernel for each multiprocessor.
const COUNT_BLOCKS: usize = 2;
/// Blocks for each multiprocessor of an ending's kernels, and of the passes around runs. With a block
/// for each tile, a pass takes 5% less time, but on an H100 each that is left out takes 1 ns a tile.
const RESIDENT_BLOCKS: usize = 2;

/// The kernel that counts digits, the one that sorts by a digit, and then those of any ending.
pub fn kernels(layout: &Layout, keys: Dtype) -> impl Iterator<Item = KernelId> + use<> {
    let mut all =
        vec![(count_kernel(keys.size()), None), (layout.kernel.name, Some(SweepKernel::REGISTERS))];
    match layout.ending {
        None => {}
        Some((Ending::Runs, _)) => {
            all.extend(
                ["sort_plan", "sort_runs", "sort_long_runs"]
                    .map(|name| (name, Some(RUN_REGISTERS))),
            );
        }
        Some((Ending::Pieces, _)) => {
            let [pieces, leftovers] = piece_kernels(layout.value_width);
            all.extend([
                (pieces, Some(PIECE_REGISTERS)),
                (leftovers, Some(SweepKernel::REGISTERS)),
            ]);
        }
    }
    all.into_iter().map(|(name, registers)| KernelId::whole(Library::Sort, name, registers))
}

/// A sort of at least one key, with its kernels compiled and its scratch memory taken.
pub struct Launcher<'a> {
    queue: &'a Queue,
    layout: &'a Layout,
    /// Device arrays: the keys and any values, or else the indices.
    outputs: &'a [Array<'a>],
    keys: Dtype,
    count: Compiled,
    sweep: Compiled,
    /// The kernels of any ending, in their order.
    of_ending: Vec<Compiled>,
    block: Arc<DeviceBlock>,
    /// The address of `block`, which is claimed.
    scratch: u64,
}

impl<'a> Launcher<'a> {
    /// # Safety
    /// `outputs` may be written, and `layout` is for them and for keys of type `keys`.
    pub unsafe fn prepare(
        queue: &'a Queue,
        layout: &'a Layout,
        keys: Dtype,
        outputs: &'a [Array<'a>],
    ) -> Result<Self> {
        let mut kernels = kernels(layout, keys).map(|id| id.compile(queue, &Program::default()));
        let mut next = || kernels.next().expect("the sort has this kernel");
        let (count, sweep) = (next()?, next()?);
        let of_ending = kernels.collect::<Result<_>>()?;
        let block = queue.block(layout.bytes)?;
        let scratch = block.write_on(queue.stream())?;
        Ok(Self { queue, layout, outputs, keys, count, sweep, of_ending, block, scratch })
    }

    /// Where unsorted keys, and any values, can be written out at no cost in memory: the arrays
    /// that the first pass does not write.
    pub fn free_arrays(&self) -> Vec<Array<'_>> {
        self.spares_and_homes()
            .map(|[spare, home]| if self.passes() % 2 == 1 { spare } else { home })
            .collect()
    }

    /// Queues the sort.
    ///
    /// # Safety
    /// `inputs` are the keys and any values, on the device, with the outputs' length and widths.
    /// Each is a free array or its own output, or overlaps none of these.
    pub unsafe fn run(&self, inputs: &[Array<'_>], coding: Coding) -> Result<()> {
        let mut buffers = [DoubleBuffer::NONE; 2];
        for ((buffer, input), [spare, home]) in
            buffers.iter_mut().zip(inputs).zip(self.spares_and_homes())
        {
            let mut input = input;
            if self.passes() % 2 == 1 && input.identity() == home.identity() {
                // SAFETY: `spare` is scratch of the same type.
                unsafe { self.queue.copy_array(&spare, input) }?;
                input = &spare;
            }
            let (start, spare, home) =
                (self.column(input, false)?, self.column(&spare, true)?, self.column(&home, true)?);
            *buffer = DoubleBuffer { start, spare, home, end: home };
        }
        let [keys, values] = &mut buffers;
        if self.layout.payload == Payload::Indices {
            let end = self.column(&self.outputs[0], true)?;
            let in_scratch =
                |offset| Column { address: self.at(offset), width: self.layout.value_width as u32 };
            let (spare, home) = (
                in_scratch(self.layout.spare_values),
                self.layout.home_values.map_or(end, in_scratch),
            );
            (keys.end, *values) =
                (Column::ABSENT, DoubleBuffer { start: Column::ABSENT, spare, home, end });
        }
        self.count(&buffers, coding)?;
        if let Some((Ending::Runs, long_runs)) = self.layout.ending {
            return self.run_around_runs(long_runs, &buffers, coding);
        }
        for later in (0..self.passes()).rev() {
            self.launch_pass(
                self.sweep(&buffers, coding, offset_of!(Plan, all), later, 0),
                self.layout.tiles,
            )?;
        }
        self.layout
            .ending
            .map_or(Ok(()), |(_, leftovers)| self.sort_pieces(leftovers, &buffers, coding))
    }

    fn passes(&self) -> usize {
        self.keys.size()
    }

    fn at(&self, offset: usize) -> u64 {
        self.scratch + offset as u64
    }

    fn column(&self, array: &Array<'_>, writes: bool) -> Result<Column> {
        Ok(Column { address: self.queue.claim(array, writes)?, width: array.dtype.size() as u32 })
    }

    /// The spare array and the home of the keys, and then of any values.
    fn spares_and_homes(&self) -> impl Iterator<Item = [Array<'_>; 2]> {
        let layout = self.layout;
        // SAFETY: the layout has room at these offsets, and no key is wider than an index.
        let array =
            |(block, offset), dtype| unsafe { Array::on_device(block, offset, layout.len, dtype) };
        let output = self.outputs[0].device_block().expect("a sort's outputs are on the device");
        let home = layout.home_keys.map_or(output, |offset| (&self.block, offset));
        let keys = [(&self.block, layout.spare_keys), home].map(|place| array(place, self.keys));
        let values = self
            .outputs
            .get(1)
            .map(|home| [array((&self.block, layout.spare_values), home.dtype), home.clone()]);
        std::iter::once(keys).chain(values)
    }

    fn count(&self, buffers: &[DoubleBuffer; 2], coding: Coding) -> Result<()> {
        let (queue, len) = (self.queue, self.layout.len);
        let filling = (queue.info().multiprocessors as usize * COUNT_BLOCKS).max(len >> 31);
        let shape = Shape::new(len.div_ceil(COUNT_TILE).min(filling), COUNT_THREADS);
        let arguments = Count {
            keys: buffers[0].start,
            len,
            coding,
            starts: self.at(STARTS) as _,
            varying: self.at(VARYING) as _,
            finished_blocks: self.at(size_of::<u32>()) as _,
            plan: self.at(PLAN) as _,
            starts_at_home: buffers.iter().any(DoubleBuffer::starts_at_home),
            has_pieces: matches!(self.layout.ending, Some((Ending::Pieces, _))),
        };
        // SAFETY: the block is claimed, and starts with that many bytes for the counters and table.
        let zero = || unsafe { queue.stream().zero(self.scratch, self.layout.zeroed) };
        queue.timed(Phase::Kernel, "zero", self.layout.zeroed, zero)?;
        // SAFETY: the keys are claimed and `len` long, the counters are zero, and no block gets
        // 2^32 keys.
        unsafe { self.count.launch(queue, shape, &arguments) }
    }

    fn resident_blocks(&self) -> usize {
        self.queue.info().multiprocessors as usize * RESIDENT_BLOCKS
    }

    fn sort_pieces(
        &self,
        leftovers: usize,
        buffers: &[DoubleBuffer; 2],
        coding: Coding,
    ) -> Result<()> {
        let [sort_pieces, sort_leftovers] = &self.of_ending[..] else {
            unreachable!("see `kernels`")
        };
        let [keys, values] = buffers.map(|buffer| Route { from: buffer.home, to: buffer.spare });
        let (len, plan, leftovers) =
            (self.layout.len as u32, self.at(PLAN) as _, self.at(leftovers) as _);
        let pieces = Pieces { keys, values, len, coding, plan, leftovers };
        let shape = |blocks, threads, bytes: usize| {
            Shape::new(blocks, threads).with_shared_bytes(bytes as u32)
        };
        let (blocks, bytes) =
            (self.resident_blocks(), piece_shared_bytes(self.layout.value_width > 0));
        // SAFETY: the columns are claimed, and as a layout with this ending has them. The list is empty.
        unsafe {
            sort_pieces.launch(
                self.queue,
                shape(PIECE_BLOCKS.next_multiple_of(blocks), PIECE_THREADS, bytes),
                &pieces,
            )?;
            sort_leftovers.launch(
                self.queue,
                shape(blocks, LEFTOVER_THREADS, LEFTOVER_SHARED_BYTES),
                &pieces,
            )
        }
    }

    /// Queues all that any plan for keys of 8 bytes can need.
    fn run_around_runs(
        &self,
        long_runs: usize,
        buffers: &[DoubleBuffer; 2],
        coding: Coding,
    ) -> Result<()> {
        let [planning, sort_runs, sort_long_runs] = &self.of_ending[..] else {
            unreachable!("see `kernels`")
        };
        let (queue, len, plan) = (self.queue, self.layout.len, self.at(PLAN) as *mut Plan);
        let blocks = self.resident_blocks();
        let round = |round: usize, passes: usize, moves_after: usize| {
            (0..passes).rev().try_for_each(|later| {
                self.launch_pass(
                    self.sweep(buffers, coding, round, later, moves_after),
                    blocks.min(self.layout.tiles),
                )
            })
        };

        let starts_at_home = buffers.iter().any(DoubleBuffer::starts_at_home);
        let arguments = Planning { keys: buffers[0].start, len, coding, plan, starts_at_home };
        // SAFETY: the keys are claimed and counted, and a layout with this ending has enough of them.
        unsafe { planning.launch(queue, Shape::new(1, PLAN_THREADS), &arguments) }?;
        round(offset_of!(Plan, high), Plan::HIGH_PASSES, 1)?;

        let [keys, values] = buffers.map(|buffer| buffer.route(0));
        let (long_runs, reports) =
            (self.at(long_runs) as _, self.at(long_runs + size_of::<LongRuns>()) as _);
        let runs = Runs { keys, values, len, coding, plan, long_runs, reports };
        // SAFETY: the columns are as for a last pass, and the list and the reports are zero.
        unsafe {
            sort_runs.launch(queue, Shape::new(len.div_ceil(RUN_TILE), RUN_THREADS), &runs)?;
            sort_long_runs.launch(
                queue,
                Shape::new(blocks.min(len / LONG_RUN), RUN_THREADS),
                &runs,
            )?;
        }
        round(offset_of!(Plan, all), Plan::ALL_PASSES, 0)
    }

    /// The first launch of a pass, which `later` others follow in the round at this offset in the plan.
    /// After the round the data moves `moves_after` times.
    fn sweep(
        &self,
        buffers: &[DoubleBuffer; 2],
        coding: Coding,
        round: usize,
        later: usize,
        moves_after: usize,
    ) -> Sweep {
        let [keys, values] = buffers.map(|buffer| buffer.route(later + moves_after));
        let (len, encode) = (self.layout.len, !coding.is_identity());
        let decode = encode && later + moves_after == 0;
        Sweep {
            pass: Pass { keys, values, len, coding, place: 0, encode, decode },
            inputs: buffers.map(|buffer| buffer.start),
            round: self.at(PLAN + round) as _,
            later: later as u32,
            launches: self.layout.launches_per_pass as u32,
            launch: 0,
            tiles: self.layout.tiles as u32,
            first: 0,
            starts: self.at(STARTS) as _,
            next_starts: self.at(CARRIED) as _,
            table: self.at(TABLE) as _,
            tickets: self.at(0) as _,
        }
    }

    /// Queues the launches of a pass, given the first.
    fn launch_pass(&self, mut sweep: Sweep, blocks: usize) -> Result<()> {
        let kernel = self.layout.kernel;
        let shape =
            Shape::new(blocks, kernel.threads).with_shared_bytes(kernel.shared_bytes as u32);
        for part in 1..=self.layout.launches_per_pass {
            // SAFETY: every column is claimed and `len` long, and a route's two are different
            // arrays. The starts were counted from these keys, so each pass fills its output exactly.
            unsafe { self.sweep.launch(self.queue, shape, &sweep) }?;
            sweep.first += self.layout.span;
            sweep.launch += 1;
            sweep.starts = sweep.next_starts;
            sweep.next_starts = self.at(CARRIED + part % 2 * STARTS_ROW) as _;
        }
        Ok(())
    }
}

/// The arrays that keys or values pass through.
#[derive(Clone, Copy)]
struct DoubleBuffer {
    start: Column,
    spare: Column,
    home: Column,
    end: Column,
}

impl DoubleBuffer {
    const NONE: Self = Self {
        start: Column::ABSENT,
        spare: Column::ABSENT,
        home: Column::ABSENT,
        end: Column::ABSENT,
    };

    fn starts_at_home(&self) -> bool {
        self.start.width > 0 && self.start.address == self.home.address
    }

    /// The move that `later` others follow, if it is not the first.
    fn route(&self, later: usize) -> Route {
        let before = |moves| match moves {
            0 => self.end,
            _ if moves % 2 == 1 => self.spare,
            _ => self.home,
        };
        Route { from: before(later + 1), to: before(later) }
    }
}
