//! The connected components of a mask's bits, by the passes of [`kernels::image::components`].

mod cpu;
mod gpu;

use kernels::image::components::Connectivity;

use super::{image_to_image, words_in};
use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::memory::Extent;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Error, Result};

pub struct Components {
    pub shape: [usize; 3],
    pub connectivity: Connectivity,
    pub output: ComponentOutput,
}

#[derive(Clone, Copy)]
pub enum ComponentOutput {
    /// An `i32` or an `i64` for each voxel, and then the number of components as an `i64`.
    Labels(Dtype),
    /// The mask of those that pass.
    Keep(Criteria),
}

/// Which components are kept. The tests apply in this order.
#[derive(Clone, Copy, Default)]
pub struct Criteria {
    /// Whether those that are connected to the outside go.
    pub clears_border: bool,
    pub least_voxels: u64,
    /// Whether only the largest stays, or the first of several.
    pub keeps_largest: bool,
}

impl Criteria {
    fn needs_sizes(self) -> bool {
        self.least_voxels > 1 || self.keeps_largest
    }

    /// Turns whether each component is at the edge into whether it is kept. There are `sizes` if it needs them.
    fn apply(self, table: &mut [u8], sizes: &[u64]) {
        for (component, verdict) in table.iter_mut().enumerate() {
            *verdict = u8::from(
                *verdict == 0 && sizes.get(component).is_none_or(|&size| size >= self.least_voxels),
            );
        }
        if self.keeps_largest {
            let largest =
                (0..table.len()).rev().filter(|&it| table[it] != 0).max_by_key(|&it| sizes[it]);
            table.fill(0);
            largest.into_iter().for_each(|largest| table[largest] = 1);
        }
    }
}

/// Refuses more runs than the forest can name.
fn checked_runs(count: u64) -> Result<usize> {
    u32::try_from(count).map(|count| count as usize).map_err(|_| {
        Error::Invalid(format!(
            "the mask has {count} runs along its rows, and the limit is {}",
            u32::MAX
        ))
    })
}

impl Algorithm for Components {
    fn name(&self) -> &'static str {
        if let ComponentOutput::Labels(_) = self.output { "label" } else { "components" }
    }

    fn access(&self) -> Access {
        Access::Whole
    }

    fn stores_values(&self) -> bool {
        false
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let mask = (Dtype::U64, words_in(self.shape));
        let ComponentOutput::Labels(dtype) = self.output else {
            return image_to_image(inputs, mask, mask);
        };
        assert!(matches!(dtype, Dtype::I32 | Dtype::I64));
        let mut outputs = image_to_image(inputs, mask, (dtype, self.shape.iter().product()))?;
        outputs.push((Dtype::I64, Extent::Fixed(1)));
        Ok(outputs)
    }

    /// The runs are not known beforehand. These figures are for four in each word, as a noisy scan has.
    fn cost(&self, inputs: &Inputs) -> Cost {
        let scratch_bytes = inputs.len.saturating_mul(10 + 4 * 8);
        Cost { cpu: 4000.0, gpu: 6000.0, launches: 8, scratch_bytes, ..Cost::default() }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        self.gpu_kernels()
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.run_on_cpu(cx, operands) }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.run_on_gpu(cx, operands) }
    }
}
