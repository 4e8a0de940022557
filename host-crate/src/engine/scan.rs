//! Scans.

use super::Engine;
use super::output::{Call, erased, existing};
use crate::algorithms::scan::{Scan, Scanner};
use crate::expr::IntoExpr;
use crate::memory::{DeviceVec, Target};
use crate::{Element, Result};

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
        self.one(scanning(values, scan)?)
    }

    /// A [`scan`](Self::scan) in the GPU's memory.
    pub fn scan_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        scan: Scan,
    ) -> Result<DeviceVec<T>> {
        self.one(scanning(values, scan)?)
    }

    /// Writes a [`scan`](Self::scan) to an array of its length, wherever that lies.
    pub fn scan_into<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        values: impl IntoExpr<'a, T>,
        scan: Scan,
    ) -> Result<()> {
        self.write([existing(target)], scanning(values, scan)?).map(drop)
    }
}

fn scanning<'a, T: Element>(
    values: impl IntoExpr<'a, T>,
    scan: Scan,
) -> Result<Call<'a, Scanner, 1>> {
    Ok(Call(Scanner::new(scan, T::DTYPE)?, [erased(values)], None))
}
