//! Selection, and the reduction of runs. Their summary starts with how many were selected.

mod cpu;
mod gpu;
mod pack;
mod runs;

use kernels::scan::{OperatorKind, Order};
use kernels::select::Rule;
use smallvec::smallvec;

use super::scan::Combine;
use super::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::memory::Extent;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result};

/// Keeps some of the first value's elements, in order. The second value, if the rule reads one,
/// says which.
#[derive(Clone, Copy)]
pub struct Selection(pub Rule);

impl Algorithm for Selection {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn access(&self) -> Access {
        Access::Carried
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let dtype = inputs.values[0];
        inputs.expect(&[dtype, Dtype::Bool][..if self.0 == Rule::Unique { 1 } else { 2 }])?;
        Ok(match self.0 {
            Rule::Filter | Rule::Unique => smallvec![(dtype, Extent::Selected)],
            Rule::Partition => smallvec![(dtype, Extent::Selected), (dtype, Extent::Rejected)],
        })
    }

    fn cost(&self, _: &Inputs) -> Cost {
        Cost { cpu: if self.0 == Rule::Partition { 12.0 } else { 6.0 }, ..Cost::default() }
    }

    fn kernels(&self, inputs: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![self.kernel(inputs.values[0])]
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { cpu::select(cx, &operands.pass, self.0, &operands.outputs) }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.run_on_gpu(cx, operands) }
    }
}

/// Gives the key of each run of equal keys, and its values combined.
///
/// So that few kernels serve all types, it reads both as [`widths`](Self::widths) says: the bits
/// of each, with zeros above them.
#[derive(Clone, Copy)]
pub struct Runs {
    keys: Dtype,
    values: Dtype,
    operator: OperatorKind,
    order: Order,
}

impl Runs {
    pub fn new(keys: Dtype, values: Dtype, combine: Combine) -> Result<Self> {
        let (operator, order) = combine.operator(values)?;
        Ok(Self { keys, values, operator, order })
    }

    /// The types in which it reads the keys and the values.
    pub fn widths(&self) -> [Dtype; 2] {
        [Dtype::U64, if self.operator == OperatorKind::FloatSum { self.values } else { Dtype::U64 }]
    }
}

impl Algorithm for Runs {
    fn name(&self) -> &'static str {
        "reduce by key"
    }

    fn access(&self) -> Access {
        Access::Carried
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        inputs.expect(&self.widths())?;
        Ok(smallvec![(self.keys, Extent::Selected), (self.values, Extent::Selected)])
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let gpu_f64 = if self.operator == OperatorKind::FloatSum { 4.0 } else { 0.0 };
        Cost { cpu: 30.0, gpu_f64, variant: self.operator as u64, ..Cost::default() }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![self.kernel()]
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.run_on_cpu(cx, &operands.pass, &operands.outputs) }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.run_on_gpu(cx, operands) }
    }
}
