//! Running totals along an axis.

use kernels::ops::monoid::MonoidKind;

use super::layout::Dims;
use super::promotion::sum_of;
use super::{Axes, Tensor};
use crate::algorithms::scan::Scanner;
use crate::graph::{Along, AnyExpr};
use crate::{Combine, Result, Scan};

/// Running totals along one axis. Floats are added and multiplied in `f64`, and each result is rounded.
impl Tensor<'_> {
    /// The running sum, in the type of a [`sum`](Self::sum).
    #[doc(alias = "cumulative_sum")]
    pub fn cumsum(&self, axis: impl Into<Axes>) -> Self {
        self.named("cumsum", &[], || {
            self.cast(sum_of(self.dtype()?)).scanned(Scan::Inclusive(Combine::Sum), &axis.into())
        })
    }

    /// The running product, likewise.
    #[doc(alias = "cumulative_prod")]
    pub fn cumprod(&self, axis: impl Into<Axes>) -> Self {
        self.named("cumprod", &[], || {
            self.cast(sum_of(self.dtype()?)).running(MonoidKind::Product, &axis.into())
        })
    }

    /// The least element so far. NaN spreads.
    pub fn cummin(&self, axis: impl Into<Axes>) -> Self {
        self.named("cummin", &[], || self.scanned(Scan::Inclusive(Combine::Min), &axis.into()))
    }

    /// The greatest element so far, likewise.
    pub fn cummax(&self, axis: impl Into<Axes>) -> Self {
        self.named("cummax", &[], || self.scanned(Scan::Inclusive(Combine::Max), &axis.into()))
    }

    /// The running sum, minimum or maximum, in the elements' own type.
    pub fn scan(&self, scan: Scan, axis: impl Into<Axes>) -> Self {
        self.named("scan", &[], || self.scanned(scan, &axis.into()))
    }

    fn scanned(&self, scan: Scan, axis: &Axes) -> Result<Self> {
        let scanner = Scanner::new(scan, self.dtype()?)?;
        if let Some(scanned) = self.as_one_line(axis, |elements| {
            Ok(AnyExpr::run(scanner, &[elements], None, &[])?.swap_remove(0))
        })? {
            return Ok(scanned);
        }
        let (Scan::Inclusive(combine) | Scan::Exclusive(combine)) = scan;
        let kind = match combine {
            Combine::Sum => MonoidKind::Sum,
            Combine::Min => MonoidKind::Least,
            Combine::Max => MonoidKind::Greatest,
        };
        let (inclusive, along) = (self.running(kind, axis)?.laid()?, axis.one(self.ndim())?);
        let (Scan::Exclusive(_), Some(len)) = (scan, inclusive.shape()[along].checked_sub(1))
        else {
            return Ok(inclusive.tensor());
        };
        let mut shape = Dims::from(inclusive.shape());
        shape[along] = 1;
        let start = Self::zeros([1], self.dtype()?).scan(scan, 0).broadcast_to(shape);
        Ok(Self::concat(&[&start, &inclusive.part(along, 0, len)], along))
    }

    fn running(&self, kind: MonoidKind, axis: &Axes) -> Result<Self> {
        let (laid, axis) = self.along(axis)?;
        let (shape, order) = (laid.shape(), laid.layout.order());
        let product = |axes: &mut dyn Iterator<Item = &usize>| {
            axes.take_while(|&&other| other != axis).map(|&other| shape[other]).product()
        };
        let along = Along {
            outer: product(&mut order.iter()),
            len: shape[axis],
            inner: product(&mut order.iter().rev()),
        };
        Ok(Self::laid_out(laid.array(&order).scan_along(kind, along)?, laid.layout.packed())
            .cast(self.dtype()?))
    }
}
