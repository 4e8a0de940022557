//! Stable radix sorts: of keys, of pairs, and of indices.

mod cpu;
mod gpu;
mod layout;
mod long_rows;

use kernels::sort::Coding;
use smallvec::smallvec;

use self::cpu::Rows;
use self::layout::{Ending, Layout, Limits, Payload};
pub use self::long_rows::SortLongRows;
use super::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs, elementwise};
use crate::memory::{Array, Extent, host};
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result, with_dtype};

/// The direction of a sort. NaNs come last in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// The least first; -0 before +0.
    #[default]
    Ascending,
    /// The greatest first; +0 before -0.
    Descending,
}

/// Puts its first value in order, and with it any second.
#[derive(Clone, Copy)]
pub struct Sort {
    keys: Dtype,
    values: Option<Dtype>,
    payload: Payload,
    coding: Coding,
    limits: Limits,
}

impl Sort {
    pub fn new(keys: Dtype, values: Option<Dtype>, order: Order) -> Self {
        let payload = values.map_or(Payload::Nothing, |values| Payload::Values(values.size()));
        let coding = Coding::new(keys, order == Order::Descending);
        Self { keys, values, payload, coding, limits: Limits::default() }
    }

    /// The sort whose one output is the `u64` indices of the keys in order.
    pub fn of_indices(keys: Dtype, order: Order) -> Self {
        Self { payload: Payload::Indices, ..Self::new(keys, None, order) }
    }

    /// The same sort, which changes its ways at these sizes.
    #[cfg(test)]
    pub fn with_limits(self, launch: usize, narrow_indices: u64, short_tiles: usize) -> Self {
        Self { limits: Limits { launch, narrow_indices, short_tiles, ..self.limits }, ..self }
    }

    /// The same sort, with an ending however few its keys.
    #[cfg(test)]
    pub fn planned(self) -> Self {
        Self { limits: Limits { unplanned: 0, ..self.limits }, ..self }
    }

    fn layout(&self, len: usize, device: Option<&DeviceInfo>) -> Layout {
        Layout::new(len, self.keys, self.payload, self.limits, device)
    }
}

impl Algorithm for Sort {
    fn name(&self) -> &'static str {
        match self.payload {
            Payload::Nothing => "sort",
            Payload::Values(_) => "sort of pairs",
            Payload::Indices => "argsort",
        }
    }

    fn access(&self) -> Access {
        Access::Whole
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let read = [self.keys, self.values.unwrap_or(self.keys)];
        inputs.expect(&read[..1 + usize::from(self.values.is_some())])?;
        Ok(match self.payload {
            Payload::Indices => smallvec![(Dtype::U64, Extent::PerElement)],
            _ => inputs.values.iter().map(|&dtype| (dtype, Extent::PerElement)).collect(),
        })
    }

    fn cost(&self, inputs: &Inputs) -> Cost {
        let layout = self.layout(inputs.len, None);
        let row = self.keys.size() + layout.value_width;
        // A plan usually moves the data five times.
        let passes =
            if matches!(layout.ending, Some((Ending::Runs, _))) { 5 } else { self.keys.size() };
        let bytes = inputs.len as f64 * row as f64;
        Cost {
            // A core takes about 20 ns for a key of 4 bytes.
            cpu: 200.0 + 25.0 * row as f64,
            cpu_bytes: 4.0 * bytes,
            // Scattered writes go at about two thirds of a copy's speed.
            gpu_bytes: 3.0 * passes as f64 * bytes,
            launches: self.keys.size() as u32 + 2,
            scratch_bytes: layout.bytes,
            ..Cost::default()
        }
    }

    fn kernels(&self, inputs: &Inputs, program: &Program, device: Option<&DeviceInfo>) -> Kernels {
        let is_computed =
            (0..inputs.values.len()).any(|value| program.plain_input(value).is_none());
        let roomy = DeviceInfo { shared_bytes_per_multiprocessor: u32::MAX, ..Default::default() };
        let sorting = gpu::kernels(&self.layout(inputs.len, device.or(Some(&roomy))), self.keys);
        sorting.chain(is_computed.then(|| elementwise::kernel(program))).collect()
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        let (len, outputs) = (operands.pass.len, &operands.outputs[..]);
        let bytes = |array: Option<&Array<'_>>| match array {
            Some(array) => {
                let start = array.host_address().expect("a sort's arrays are in one piece");
                std::ptr::slice_from_raw_parts_mut(start, array.bytes())
            }
            None => std::ptr::from_mut::<[u8]>(&mut []),
        };
        // Untouched zeros cost nothing, should the keys turn out to be an array already.
        let (spare, keys, values) = match self.payload {
            Payload::Indices => {
                let keys = with_dtype!(self.keys, T => Array::from_vec(host::zeros::<T>(len)?));
                (&[keys][..], None, outputs.first())
            }
            _ => (outputs, outputs.first(), outputs.get(1)),
        };
        // SAFETY: the caller's contract; the outputs get only the bytes of elements. Either all
        // inputs are the outputs, or none overlaps one.
        unsafe {
            let inputs = cx.values_in(spare)?;
            let from = (inputs[0].host_address() != outputs[0].host_address()).then(|| Rows {
                keys: &*bytes(inputs.first()),
                values: &*bytes(inputs.get(1)),
                len,
            });
            let to = Rows { keys: &mut *bytes(keys), values: &mut *bytes(values), len };
            cx.threads().timed(|| crate::parallel::in_pool(|| cpu::sort(self.coding, from, to)))
        }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let layout = self.layout(operands.pass.len, Some(cx.queue().info()));
        // SAFETY: the caller's contract, and the layout is made for this sort. An input is a free
        // array, or is borrowed apart from the outputs, or is its own output.
        unsafe {
            let sort = gpu::Launcher::prepare(cx.queue(), &layout, self.keys, &operands.outputs)?;
            let inputs = cx.values_in(&sort.free_arrays())?;
            cx.begin_writing();
            sort.run(&inputs, self.coding)
        }
    }
}
