//! Scans.

use kernels::scan::{OperatorKind, Order};

use super::outputs::Output;
use super::{Engine, Site};
use crate::cpu::Crew;
use crate::expr::{AnyExpr, Expr, IntoExpr, Pass};
use crate::memory::{Array, DeviceVec, Target};
use crate::{Dtype, Element, Error, Result, cpu, gpu};

/// How a scan, or [`Engine::reduce_by_key`], combines elements. The result has their own type.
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

/// Scans. Each is one pass, whatever the expression, and host data may be larger than the device.
///
/// They fail if the arrays differ in length, if memory is short, or if the GPU is needed and fails.
impl Engine {
    /// The running sum, minimum or maximum of an expression, in ordinary memory.
    ///
    /// ```
    /// # use breakeven::{Combine, Engine, Scan, input};
    /// let (engine, sizes) = (Engine::new(), [3, 1, 4, 1]);
    /// assert_eq!(engine.scan(2 * input(&sizes), Scan::Exclusive(Combine::Sum))?, [0, 6, 8, 16]);
    /// assert_eq!(engine.scan(input(&sizes), Scan::Inclusive(Combine::Max))?, [3, 3, 4, 4]);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    pub fn scan<'a, T: Element>(&self, values: impl IntoExpr<'a, T>, scan: Scan) -> Result<Vec<T>> {
        self.scanned(values.into_expr(), scan)
    }

    /// A [`scan`](Self::scan) in the GPU's memory.
    pub fn scan_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        scan: Scan,
    ) -> Result<DeviceVec<T>> {
        self.scanned(values.into_expr(), scan)
    }

    /// Writes a [`scan`](Self::scan) to an array of its length, wherever that lies.
    pub fn scan_into<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        values: impl IntoExpr<'a, T>,
        scan: Scan,
    ) -> Result<()> {
        self.run_scan(
            &Pass::of_values(&[&AnyExpr::from(values.into_expr())])?,
            scan,
            &target.into().array,
        )
    }

    fn scanned<O: Output>(&self, values: Expr<'_, O::Element>, scan: Scan) -> Result<O> {
        let pass = Pass::of_values(&[&AnyExpr::from(values)])?;
        // SAFETY: a scan writes every element.
        unsafe { self.filled(pass.len, |output| self.run_scan(&pass, scan, &output.array)) }
    }

    /// `output` is a target's array, of the type of the pass's one result.
    fn run_scan(&self, pass: &Pass<'_>, scan: Scan, output: &Array<'_>) -> Result<()> {
        let (Scan::Inclusive(combine) | Scan::Exclusive(combine)) = scan;
        let (operator, exclusive) =
            (combine.operator(output.dtype)?, scan == Scan::Exclusive(combine));
        if output.len != pass.len {
            return Err(Error::LengthMismatch(output.len, pass.len));
        }
        let outputs = std::slice::from_ref(output);
        let cost = if operator.0 == OperatorKind::IntegerSum { 6.0 } else { 14.0 };
        let work =
            self.chained_work("scan", pass, outputs, &gpu::scan::entry(pass, operator.0), cost);
        // SAFETY: the output is as each back end needs it.
        self.place(&work, |site| unsafe {
            match site {
                _ if pass.len == 0 => Ok(()),
                Site::Cpu => {
                    let run = |crew: Crew<'_>, pass: &Pass<'_>, outputs: &[Array<'_>]| {
                        cpu::scan::scan(crew, pass, operator, exclusive, &outputs[0])
                            .map(|()| [pass.len; 2])
                    };
                    self.run_chained_on_cpu(&work, pass, outputs, run).map(drop)
                }
                Site::Gpu(queue) | Site::Both(queue) => {
                    gpu::scan::scan(queue, pass, operator, exclusive, output)
                }
            }
        })
    }
}
