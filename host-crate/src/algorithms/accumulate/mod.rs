//! Scattered sums, which are the same whatever the order of their terms.

mod cpu;
mod gpu;
mod window;

use kernels::accumulate::fixed::{MOST_TERMS, WINDOW};

use self::cpu::{Counted, Counts, Windows};
use self::gpu::OnGpu;
pub use self::window::exact_sum;
use super::indexing::Subject;
use super::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::memory::Extent;
use crate::program::{Program, Step};
use crate::{DeviceInfo, Dtype, Error, Result};

/// Counts end with a pass over all bins, which only so many terms for each repay.
pub const TERMS_PER_BIN: usize = 16;

/// Takes `u64` bins and their weights, and gives the sum of each bin's.
pub struct Accumulate {
    pub bins: usize,
    pub weights: Weights,
    pub subject: Subject,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weights {
    /// `u64` weights.
    Integers,
    /// `f64` weights.
    Floats,
    /// `f64` weights, with a second output that counts each bin's terms.
    CountedFloats,
}

/// What one output holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Total {
    OfIntegers,
    OfFloats,
    Count,
}

impl Total {
    fn dtype(self) -> Dtype {
        if self == Self::OfFloats { Dtype::F64 } else { Dtype::U64 }
    }

    /// The words that a bin's total takes on the way.
    fn words(self) -> usize {
        if self == Self::OfFloats { WINDOW } else { 1 }
    }
}

impl Accumulate {
    fn totals(&self) -> impl Iterator<Item = Total> + use<> {
        let totals: &[Total] = match self.weights {
            Weights::Integers => &[Total::OfIntegers],
            Weights::Floats => &[Total::OfFloats],
            Weights::CountedFloats => &[Total::OfFloats, Total::Count],
        };
        totals.iter().copied()
    }

    /// The type of each output.
    pub fn dtypes(&self) -> impl Iterator<Item = Dtype> + use<> {
        self.totals().map(Total::dtype)
    }

    fn on_gpu(&self) -> impl Iterator<Item = OnGpu> + use<> {
        let bins = self.bins;
        self.totals().map(move |total| OnGpu { bins, total })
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
        let is_float = self.weights != Weights::Integers;
        inputs.expect(&[Dtype::U64, if is_float { Dtype::F64 } else { Dtype::U64 }])?;
        if inputs.len == 0 || is_float && inputs.len > MOST_TERMS {
            return Err(Error::Invalid(format!(
                "a scattered sum takes 1 to {MOST_TERMS} floats, not {}",
                inputs.len
            )));
        }
        Ok(self.dtypes().map(|dtype| (dtype, Extent::Fixed(self.bins))).collect())
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let words = self.totals().map(Total::words).sum::<usize>() as f64;
        let scratch_words = self.on_gpu().map(OnGpu::scratch_words).fold(0, usize::saturating_add);
        Cost {
            cpu: 12.0 * words,
            gpu: 40.0 * words,
            launches: self.on_gpu().map(|total| 2 + total.passes().len() as u32).sum(),
            scratch_bytes: scratch_words.saturating_mul(size_of::<u64>()),
            variant: u64::from(self.bins.max(1).ilog2()) << 2 | self.weights as u64,
            ..Cost::default()
        }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        self.on_gpu()
            .flat_map(|total| total.passes().into_iter().chain([total.collector()]))
            .collect()
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        let (program, len) = (&operands.pass.program, operands.pass.len);
        let is_constant = matches!(program.steps[program.results[1].0.step()], Step::Scalar(..));
        // SAFETY: the caller's contract.
        unsafe {
            match self.weights {
                Weights::Floats => self.run_on_cpu::<Windows>(cx, operands),
                Weights::CountedFloats => self.run_on_cpu::<Counted>(cx, operands),
                Weights::Integers if is_constant && len / TERMS_PER_BIN >= self.bins => {
                    self.run_on_cpu::<Counts>(cx, operands)
                }
                Weights::Integers => self.run_on_cpu::<Vec<u64>>(cx, operands),
            }
        }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        self.on_gpu().zip(&operands.outputs).try_for_each(|(total, output)| {
            // SAFETY: the caller's contract.
            unsafe { total.run(cx, &operands.pass.program, output, &self.subject) }
        })
    }
}
