//! Sorts of rows that are too long for one block of the GPU.

use rayon::prelude::*;
use smallvec::smallvec;

use super::cpu::{self, Rows};
use super::{Order, Sort, gpu};
use crate::algorithms::{
    Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs, elementwise,
};
use crate::memory::{Array, Extent};
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result, parallel};

/// Its values are the elements, in whole rows, and the number of each one's row. It gives each row in order.
///
/// The CPU sorts the rows one by one. The GPU sorts all the elements together, and then puts them back in
/// their rows by a stable sort.
pub struct SortLongRows {
    len: usize,
    by_element: Sort,
    by_row: Sort,
}

impl SortLongRows {
    /// For rows of `len` elements of type `dtype`, whose numbers have the type `numbers`.
    pub fn new(dtype: Dtype, len: usize, order: Order, numbers: Dtype) -> Self {
        let by_row = Sort::new(numbers, Some(dtype), Order::Ascending);
        Self { len, by_element: Sort::new(dtype, Some(numbers), order), by_row }
    }
}

impl Algorithm for SortLongRows {
    fn name(&self) -> &'static str {
        "sort of long rows"
    }

    fn access(&self) -> Access {
        Access::Whole
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        assert!(inputs.len.is_multiple_of(self.len));
        inputs.expect(&[self.by_element.keys, self.by_row.keys])?;
        Ok(smallvec![(self.by_element.keys, Extent::PerElement)])
    }

    fn cost(&self, inputs: &Inputs) -> Cost {
        let [first, second] = [self.by_element, self.by_row].map(|sort| sort.cost(inputs));
        let (levels, numbers) = (self.len.ilog2(), inputs.len * self.by_row.keys.size());
        Cost {
            cpu: 10.0 * f64::from(levels),
            gpu_bytes: first.gpu_bytes + second.gpu_bytes,
            launches: first.launches + second.launches + 1,
            scratch_bytes: first.scratch_bytes.max(second.scratch_bytes) + numbers,
            variant: levels.into(),
            ..Cost::default()
        }
    }

    fn kernels(&self, inputs: &Inputs, program: &Program, device: Option<&DeviceInfo>) -> Kernels {
        let mut kernels = self.by_element.kernels(inputs, program, device);
        for kernel in self.by_row.kernels(inputs, program, device) {
            if !kernels.contains(&kernel) {
                kernels.push(kernel);
            }
        }
        kernels
    }

    unsafe fn cpu(
        &self,
        cx: &dyn Cpu,
        Operands { pass, outputs, .. }: &Operands<'_>,
    ) -> Result<()> {
        let (Sort { coding, keys, .. }, len) = (self.by_element, self.len);
        let start = outputs[0].host_address().expect("a sort's arrays are in one piece");
        // SAFETY: the caller's contract, and the pass fills the output with its first value.
        let bytes = unsafe {
            elementwise::run_on_cpu(cx, pass, outputs)?;
            std::slice::from_raw_parts_mut(start, outputs[0].bytes())
        };
        let sort = |keys| cpu::sort(coding, None, Rows { keys, values: &mut [], len });
        let rows = bytes.par_chunks_mut(len * keys.size());
        cx.threads().timed(|| parallel::in_pool(|| rows.try_for_each(sort)))
    }

    unsafe fn gpu(
        &self,
        cx: &dyn Gpu,
        Operands { pass, outputs, .. }: &Operands<'_>,
    ) -> Result<()> {
        let queue = cx.queue();
        // SAFETY: the caller's contract; the pass fills the numbers, and each layout is made for its sort. An
        // input is borrowed apart from the outputs, or is its own output.
        unsafe {
            let mut arrays =
                [outputs[0].clone(), queue.allocate_array(pass.len, self.by_row.keys)?];
            let sort = |sort: Sort, inputs: &[Array<'_>], outputs: &[Array<'_>]| {
                let layout = sort.layout(pass.len, Some(queue.info()));
                gpu::Launcher::prepare(queue, &layout, sort.keys, outputs)?.run(inputs, sort.coding)
            };
            cx.begin_writing();
            sort(self.by_element, &cx.values_in(&arrays)?, &arrays)?;
            arrays.reverse();
            sort(self.by_row, &arrays, &arrays)
        }
    }
}
