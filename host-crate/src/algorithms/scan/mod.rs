//! Running sums and extremes.

mod cpu;
mod gpu;
mod tile;

use kernels::scan::{OperatorKind, Order};

pub(super) use self::cpu::write;
pub(super) use self::gpu::{THREADS, prefetch_distance, with_tile_status};
pub(super) use self::tile::Tile;
use super::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::memory::Extent;
use crate::parallel::Carry;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Error, Result};

/// How a scan, or [`reduce_by_key`](crate::Engine::reduce_by_key), combines elements. The result has their own type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Combine {
    /// Adds them, starting from 0. Integers wrap, so cast narrow ones first; `bool`s have to be.
    /// Floats are added in `f64`, in an order that depends only on their indices.
    Sum,
    /// Takes the least, starting from the type's greatest. NaN spreads, and -0 is less than +0.
    Min,
    /// Takes the greatest, likewise.
    Max,
}

/// Which elements each result of a scan combines, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    /// All up to and including its own.
    Inclusive(Combine),
    /// All before its own.
    Exclusive(Combine),
}

impl Combine {
    pub(super) fn operator(self, dtype: Dtype) -> Result<(OperatorKind, Order)> {
        Ok(match self {
            Self::Sum if dtype == Dtype::Bool => {
                return Err(Error::Invalid(
                    "a bool cannot hold a sum: cast the elements to an integer type first".into(),
                ));
            }
            Self::Sum if dtype.is_float() => (OperatorKind::FloatSum, Order::ascending(dtype)),
            Self::Sum => (OperatorKind::IntegerSum, Order::ascending(dtype)),
            Self::Min => (OperatorKind::Extreme, Order::descending(dtype)),
            Self::Max => (OperatorKind::Extreme, Order::ascending(dtype)),
        })
    }
}

/// A scan of one value.
#[derive(Clone, Copy)]
pub struct Scanner {
    dtype: Dtype,
    operator: OperatorKind,
    order: Order,
    exclusive: bool,
}

impl Scanner {
    pub fn new(scan: Scan, dtype: Dtype) -> Result<Self> {
        let (Scan::Inclusive(combine) | Scan::Exclusive(combine)) = scan;
        let (operator, order) = combine.operator(dtype)?;
        Ok(Self { dtype, operator, order, exclusive: scan == Scan::Exclusive(combine) })
    }

    /// The bits of the total before the chunk that begins at `start`.
    fn seed(&self, start: usize, carry: Carry) -> u64 {
        if start == 0 { self.operator.seed(self.order) } else { carry.total }
    }
}

impl Algorithm for Scanner {
    fn name(&self) -> &'static str {
        "scan"
    }

    fn access(&self) -> Access {
        Access::Carried
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        inputs.expect(&[self.dtype])?;
        Ok([(self.dtype, Extent::PerElement)].into_iter().collect())
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let cpu = if self.operator == OperatorKind::IntegerSum { 6.0 } else { 14.0 };
        // A float is widened, added twice, and rounded.
        let gpu_f64 = if self.operator == OperatorKind::FloatSum { 4.0 } else { 0.0 };
        Cost { cpu, gpu_f64, variant: self.operator as u64, ..Cost::default() }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        [self.kernel()].into_iter().collect()
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.run_on_cpu(cx, &operands.pass, &operands.outputs[0]) }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let kernel = self.kernel().compile(cx.queue(), &operands.pass.program)?;
        // SAFETY: the kernel is made for this pass.
        unsafe { cx.sweep(&gpu::Launcher { scanner: self, kernel }) }
    }
}
