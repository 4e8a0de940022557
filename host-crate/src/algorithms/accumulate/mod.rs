//! Scattered sums, which are the same whatever the order of their terms.

mod cpu;
mod gpu;
mod window;

use kernels::accumulate::fixed::{MOST_TERMS, WINDOW};
use smallvec::smallvec;

pub use self::window::exact_sum;
use super::indexing::Subject;
use super::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::memory::Extent;
use crate::program::{Program, Step};
use crate::{DeviceInfo, Dtype, Error, Result};

/// Takes `u64` bins, and weights of `u64` or `f64`. Gives the sum of each bin's.
pub struct Accumulate {
    pub bins: usize,
    pub is_float: bool,
    pub subject: Subject,
}

impl Accumulate {
    /// The words that a bin's sum takes on the way.
    fn words(&self) -> usize {
        if self.is_float { WINDOW } else { 1 }
    }
}

impl Algorithm for Accumulate {
    fn name(&self) -> &'static str {
        "scattered sum"
    }

    fn access(&self) -> Access {
        Access::Repeated
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let dtype = if self.is_float { Dtype::F64 } else { Dtype::U64 };
        inputs.expect(&[Dtype::U64, dtype])?;
        if inputs.len == 0 || self.is_float && inputs.len > MOST_TERMS {
            return Err(Error::Invalid(format!(
                "a scattered sum takes 1 to {MOST_TERMS} floats, not {}",
                inputs.len
            )));
        }
        Ok(smallvec![(dtype, Extent::Fixed(self.bins))])
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let words = self.words() as f64;
        Cost {
            cpu: 12.0 * words,
            gpu: 40.0 * words,
            launches: 3 + u32::from(self.is_float),
            scratch_bytes: self.scratch_words().saturating_mul(size_of::<u64>()),
            variant: self.bins.max(1).ilog2().into(),
            ..Cost::default()
        }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        self.passes().into_iter().chain([self.collector()]).collect()
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        let (program, len) = (&operands.pass.program, operands.pass.len);
        let is_constant = matches!(program.steps[program.results[1].0.step()], Step::Scalar(..));
        // SAFETY: the caller's contract.
        unsafe {
            match self.is_float {
                true => self.run_on_cpu::<cpu::Windows>(cx, operands),
                // Counts end with a pass over all bins, which only many terms repay.
                false if is_constant && len / 16 >= self.bins => {
                    self.run_on_cpu::<cpu::Counts>(cx, operands)
                }
                false => self.run_on_cpu::<Vec<u64>>(cx, operands),
            }
        }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.run_on_gpu(cx, operands) }
    }
}
