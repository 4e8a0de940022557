//! Queues the kernels of a radix sort.

use std::sync::Arc;

use kernels::sort::{
    COUNT_THREADS, COUNT_TILE, Coding, Column, Count, Route, Sweep, SweepKernel, count_kernel,
};

use super::layout::{CARRIED, Layout, Payload, STARTS, STARTS_ROW, TABLE};
use crate::codegen::Library;
use crate::driver::{DeviceBlock, Shape};
use crate::gpu::{Compiled, KernelId};
use crate::memory::{Array, Queue};
use crate::profile::Phase;
use crate::program::Program;
use crate::{Dtype, Result};

/// Blocks of the counting kernel for each multiprocessor.
const COUNT_BLOCKS: usize = 2;

/// The kernel that counts digits, and the one that sorts by a digit.
pub fn kernels(layout: &Layout, keys: Dtype) -> [KernelId; 2] {
    [
        KernelId::whole(Library::Sort, count_kernel(keys.size()), None),
        KernelId::whole(Library::Sort, layout.kernel.name, Some(SweepKernel::REGISTERS)),
    ]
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
        let [count, sweep] = kernels(layout, keys).map(|id| id.compile(queue, &Program::default()));
        let (count, sweep) = (count?, sweep?);
        let block = queue.block(layout.bytes)?;
        let scratch = block.write_on(queue.stream())?;
        Ok(Self { queue, layout, outputs, keys, count, sweep, block, scratch })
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
        self.count(keys.start, coding)?;
        self.sweep(keys, values, coding)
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

    fn count(&self, keys: Column, coding: Coding) -> Result<()> {
        let (queue, len) = (self.queue, self.layout.len);
        let filling = (queue.info().multiprocessors as usize * COUNT_BLOCKS).max(len >> 31);
        let shape = Shape::new(len.div_ceil(COUNT_TILE).min(filling), COUNT_THREADS);
        let (starts, finished_blocks) = (self.at(STARTS) as _, self.at(size_of::<u32>()) as _);
        // SAFETY: the block is claimed, and starts with that many bytes for the counters and table.
        let zero = || unsafe { queue.stream().zero(self.scratch, self.layout.zeroed) };
        queue.timed(Phase::Kernel, "zero", self.layout.zeroed, zero)?;
        // SAFETY: the keys are claimed and `len` long, the counters are zero, and no block gets
        // 2^32 keys.
        unsafe {
            self.count.launch(queue, shape, &Count { keys, len, coding, starts, finished_blocks })
        }
    }

    fn sweep(&self, keys: &DoubleBuffer, values: &DoubleBuffer, coding: Coding) -> Result<()> {
        let (queue, layout, passes) = (self.queue, self.layout, self.passes());
        let shape = Shape::new(layout.tiles, layout.kernel.threads)
            .with_shared_bytes(layout.kernel.shared_bytes as u32);
        let carried = |part: usize| CARRIED + part % 2 * STARTS_ROW;
        for launch in 0..passes * layout.launches_per_pass {
            let (pass, part) =
                (launch / layout.launches_per_pass, launch % layout.launches_per_pass);
            let arguments = Sweep {
                keys: keys.route(pass, passes),
                values: values.route(pass, passes),
                len: layout.len,
                first: part * layout.span,
                starts: self.at(if part == 0 { STARTS + pass * STARTS_ROW } else { carried(part) })
                    as _,
                next_starts: self.at(carried(part + 1)) as _,
                table: self.at(TABLE) as _,
                tickets: self.at(0) as _,
                coding,
                launch: launch as u32,
                place: pass as u32,
                encode: pass == 0 && !coding.is_identity(),
                decode: pass == passes - 1 && !coding.is_identity(),
            };
            // SAFETY: every column is claimed and `len` long, and a route's two are different
            // arrays. The starts were counted from these keys, so each pass fills its output exactly.
            unsafe { self.sweep.launch(queue, shape, &arguments) }?;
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

    fn route(&self, pass: usize, passes: usize) -> Route {
        let after = |done| match passes - done {
            _ if done == 0 => self.start,
            0 => self.end,
            left if left % 2 == 1 => self.spare,
            _ => self.home,
        };
        Route { from: after(pass), to: after(pass + 1) }
    }
}
