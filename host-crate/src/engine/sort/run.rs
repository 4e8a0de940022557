//! Places a sort, and brings its arrays to where it runs.

use kernels::sort::Coding;

use super::Order;
use crate::cpu::sort::Rows;
use crate::engine::stand_ins::{Reach, host_bytes};
use crate::engine::{Engine, Site};
use crate::expr::Pass;
use crate::gpu::sort::{Cargo, Layout, Limits, Sort};
use crate::memory::{Array, Device, Queue};
use crate::plan::{Placement, Work};
use crate::profile::Phase;
use crate::record;
use crate::{Dtype, Error, Result, cpu};

/// A sort of any types.
pub struct Sorting<'a> {
    /// Its results are the unsorted keys and any values. Its outputs are the sort's, so it is never
    /// run as it stands.
    pass: Pass<'a>,
    keys: Dtype,
    cargo: Cargo,
    coding: Coding,
    limits: Limits,
}

impl<'a> Sorting<'a> {
    /// `outputs` are targets' arrays: with those of `pass`, one of each result's type.
    pub fn new<const N: usize>(
        mut pass: Pass<'a>,
        outputs: [Array<'a>; N],
        order: Order,
    ) -> Result<Self> {
        if let Some(output) = outputs.iter().find(|output| output.len != pass.len) {
            return Err(Error::LengthMismatch(output.len, pass.len));
        }
        pass.outputs.extend(outputs);
        let keys = pass.program.results[0].1;
        let cargo =
            pass.outputs.get(1).map_or(Cargo::Nothing, |values| Cargo::Values(values.dtype.size()));
        let coding = Coding::new(keys, order == Order::Descending);
        Ok(Self { pass, keys, cargo, coding, limits: Limits::default() })
    }

    /// The same sort, whose one output is for `u64` indices instead.
    pub fn for_indices(self) -> Self {
        Self { cargo: Cargo::Indices, ..self }
    }

    pub fn run(&self, engine: &Engine) -> Result<()> {
        let layout = |device: Option<&Device>| {
            Layout::new(self.pass.len, self.keys.size(), self.cargo, self.limits, device)
        };
        let work = self.work(engine, &layout(engine.started_device()));
        engine.place(&work, |site| match site {
            _ if self.pass.len == 0 => Ok(()),
            Site::Cpu => engine.with_host_arrays(&self.pass, |pass| self.on_cpu(engine, pass)),
            Site::Gpu(queue) | Site::Both(queue) => {
                self.on_gpu(engine, queue, &layout(Some(&queue.device)), work.device_bytes)
            }
        })
    }

    fn work(&self, engine: &Engine, layout: &Layout) -> Work {
        let name = match self.cargo {
            Cargo::Nothing => "sort",
            Cargo::Values(_) => "sort of pairs",
            Cargo::Indices => "argsort",
        };
        let reading = engine.work_of(name, &self.pass);
        let (passes, row) = (self.keys.size(), self.keys.size() + layout.value_width);
        let bytes = self.pass.len as f64 * row as f64;
        Work {
            // A core takes about 20 ns for a key of 4 bytes.
            cpu_cost: reading.cpu_cost + 200.0 + 25.0 * row as f64,
            cpu_extra_bytes: 4.0 * bytes,
            // Scattered writes go at about two thirds of a copy's speed.
            gpu_extra_bytes: 3.0 * passes as f64 * bytes,
            extra_launches: passes as u32 + 2,
            device_bytes: layout.bytes.saturating_add(host_bytes(&self.pass.outputs)),
            needs_compile: engine.needs_compile(|device| layout.is_compiled(device)),
            ..reading
        }
    }

    fn on_cpu(&self, engine: &Engine, pass: &Pass<'_>) -> Result<()> {
        let (len, is_slice) = (pass.len, |array: &Array<'_>| Reach::Slice.covers(array));
        // SAFETY: the room is on the host.
        let room = |output| unsafe { engine.room_for(output, Reach::Slice) };
        let outputs = pass.outputs.iter().map(room).collect::<Result<Vec<_>>>()?;
        let inputs = match plain_inputs(pass).filter(|inputs| inputs.iter().all(is_slice)) {
            Some(inputs) => inputs,
            None => {
                let written = if self.cargo == Cargo::Indices {
                    vec![engine.temporary(len, self.keys)?]
                } else {
                    outputs.clone()
                };
                write_out(&engine.on(Placement::Cpu), pass, &written)?;
                written
            }
        };

        let bytes = |array: Option<&Array<'_>>| match array
            .and_then(|array| Some((array.host_address()?, array.bytes())))
        {
            Some((address, bytes)) => std::ptr::slice_from_raw_parts_mut(address, bytes),
            None => std::ptr::from_mut::<[u8]>(&mut []),
        };
        let (keys, values) = if self.cargo == Cargo::Indices {
            (None, outputs.first())
        } else {
            (outputs.first(), outputs.get(1))
        };
        // SAFETY: the outputs are borrowed mutably or are temporaries, and get only the bytes of
        // elements. The inputs are borrowed, and either all are the outputs or none overlaps one.
        unsafe {
            let from = (inputs[0].identity() != outputs[0].identity()).then(|| Rows {
                keys: &*bytes(inputs.first()),
                values: &*bytes(inputs.get(1)),
                len,
            });
            let to = Rows { keys: &mut *bytes(keys), values: &mut *bytes(values), len };
            record::timed(engine.recorder(), Phase::Cpu, "sort", 0, || {
                cpu::sort::sort(self.coding, from, to)
            })?;
            (pass.outputs.iter().zip(&outputs))
                .try_for_each(|(output, sorted)| engine.mirror(output, sorted, len))
        }
    }

    /// `needed` is all the device memory that it takes.
    fn on_gpu(&self, engine: &Engine, queue: &Queue, layout: &Layout, needed: usize) -> Result<()> {
        let (pass, device) = (&self.pass, &queue.device);
        if pass.arrays().any(|(array, _)| !array.is_on_device()) {
            queue.check_budget(needed)?;
        }
        match self.with_device_outputs(engine, queue, layout) {
            Err(Error::OutOfDeviceMemory { .. }) => {
                Err(Error::OutOfDeviceMemory { needed, available: device.device_pool.available()? })
            }
            outcome => outcome,
        }
    }

    fn with_device_outputs(&self, engine: &Engine, queue: &Queue, layout: &Layout) -> Result<()> {
        let pass = &self.pass;
        // SAFETY: the sort fills the room before it is read.
        let room = |output| unsafe { engine.room_for(output, Reach::Device) };
        let outputs = pass.outputs.iter().map(room).collect::<Result<Vec<_>>>()?;
        // SAFETY: these are targets or stand in for them, and the layout was made for this sort.
        let sort = unsafe { Sort::prepare(queue, layout, self.keys, &outputs) }?;

        let inputs = match plain_inputs(pass) {
            Some(mut inputs) => {
                for (number, input) in
                    inputs.iter_mut().enumerate().filter(|(_, input)| !input.is_on_device())
                {
                    let free = sort.free_arrays().swap_remove(number);
                    // SAFETY: the free array is the sort's to write, and has the input's width.
                    unsafe { queue.copy_array(&free, input) }?;
                    *input = free;
                }
                inputs
            }
            None => {
                let free = sort.free_arrays();
                write_out(&engine.on(Placement::Gpu), pass, &free)?;
                free
            }
        };

        let spoiled = |error| pass.failed_midway(error);
        // SAFETY: an input is a free array, or is borrowed apart from the outputs, or is its output.
        let queued = unsafe { sort.run(&inputs, self.coding) };
        if pass.outputs.iter().all(Array::is_on_device) {
            return queued.map_err(spoiled);
        }
        queued.and_then(|()| queue.wait())?;
        for (output, sorted) in pass.outputs.iter().zip(&outputs) {
            // SAFETY: it is a target's array.
            unsafe { engine.mirror(output, sorted, pass.len) }.map_err(spoiled)?;
        }
        Ok(())
    }
}

/// The arrays that hold the keys and any values, unless some have to be computed.
fn plain_inputs<'a>(pass: &Pass<'a>) -> Option<Vec<Array<'a>>> {
    (0..pass.program.results.len()).map(|result| pass.plain_input(result).cloned()).collect()
}

/// Computes the unsorted keys and any values into `arrays`, which are the sort's to write.
fn write_out<'a>(engine: &Engine, pass: &Pass<'a>, arrays: &[Array<'a>]) -> Result<()> {
    let mut pass = Pass { outputs: arrays.to_vec(), updated: Default::default(), ..pass.clone() };
    pass.program.stored = arrays.len();
    engine.run_pass(&pass).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::sort::{array, lower};
    use crate::input;

    #[test]
    #[ignore = "needs a GPU"]
    fn the_ways_of_large_sorts_give_the_same_order() {
        let engine = Engine::new().on(Placement::Gpu);
        let keys: Vec<i32> =
            (0..50_000_i32).map(|index| (index % 9973).wrapping_mul(0x2545_f491)).collect();
        let mut expected: Vec<u64> = (0..keys.len() as u64).collect();
        expected.sort_by_key(|&index| keys[index as usize]);

        let (wide, narrow) = (0, 1 << 32);
        for (launch, narrow_indices, short_tiles) in
            [(9000, narrow, usize::MAX), (17_000, wide, usize::MAX), (20_000, narrow, 0)]
        {
            let mut indices = vec![0_u64; keys.len()];
            let sorting =
                Sorting::new(lower(input(&keys)).unwrap(), [array(&mut indices)], Order::Ascending)
                    .unwrap();
            Sorting {
                limits: Limits { launch, narrow_indices, short_tiles },
                ..sorting.for_indices()
            }
            .run(&engine)
            .unwrap();
            assert!(indices == expected, "{launch} keys a launch");
        }
    }
}
