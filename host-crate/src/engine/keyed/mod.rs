//! Gather, scatter and sorted search.

mod running;

use running::Lookup;

use super::Engine;
use super::outputs::Output;
use crate::expr::{AnyExpr, Integer, IntoExpr, Pass};
use crate::gpu::keyed::Action;
use crate::memory::{DeviceVec, Source, Target};
use crate::{Dtype, Element, Result};

/// Where a search puts a value that the sorted array already holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Side {
    /// Before its equals: Thrust's `lower_bound`.
    #[default]
    Left,
    /// After them: Thrust's `upper_bound`.
    Right,
}

/// Work in which an expression says where to look in an array.
///
/// The expression is streamed, but on the GPU the array has to fit in device memory. Indices are
/// of any integer type, and count from 0: a negative one is out of range.
impl Engine {
    /// The elements of `source` at `indices`: NumPy's `take`.
    ///
    /// ```
    /// # use breakeven::{Engine, input};
    /// let engine = Engine::new();
    /// assert_eq!(engine.gather(&[1.5, 2.5, 3.5], input(&[2, 0, 2]))?, [3.5, 1.5, 3.5]);
    /// assert!(engine.gather(&[1.5, 2.5, 3.5], input(&[3])).is_err());
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// An index is out of range; the message gives the position of the first.
    pub fn gather<'a, T: Element, I: Integer>(
        &self,
        source: impl Into<Source<'a, T>>,
        indices: impl IntoExpr<'a, I>,
    ) -> Result<Vec<T>> {
        self.gathered(source.into(), indices.into_expr().into())
    }

    /// As [`gather`](Self::gather), into the GPU's memory. It waits, to learn of any bad index.
    pub fn gather_on_device<'a, T: Element, I: Integer>(
        &self,
        source: impl Into<Source<'a, T>>,
        indices: impl IntoExpr<'a, I>,
    ) -> Result<DeviceVec<T>> {
        self.gathered(source.into(), indices.into_expr().into())
    }

    /// As [`gather`](Self::gather), into an array of the indices' length, wherever it lies. After a
    /// bad index, any of its elements may have been overwritten.
    pub fn gather_into<'a, T: Element, I: Integer>(
        &self,
        target: impl Into<Target<'a, T>>,
        source: impl Into<Source<'a, T>>,
        indices: impl IntoExpr<'a, I>,
    ) -> Result<()> {
        self.run_gather(&gathering(source.into(), indices.into_expr().into())?, target.into())
    }

    /// Writes each of `values` to `target` at its index: NumPy's `put`. Where indices repeat, the
    /// last value stays, on every device. For that the GPU takes 8 bytes for each element of `target`.
    ///
    /// # Errors
    /// An index is out of range; the message gives the position of the first. Nothing has then
    /// been written. If the GPU fails, some of the values may have been, and it is safe to try again.
    pub fn scatter<'a, T: Element, I: Integer>(
        &self,
        target: impl Into<Target<'a, T>>,
        indices: impl IntoExpr<'a, I>,
        values: impl IntoExpr<'a, T>,
    ) -> Result<()> {
        self.run_scatter(
            target.into(),
            &indices.into_expr().cast::<u64>().into(),
            &values.into_expr().into(),
        )
    }

    /// For each of `values`, the index at which it could join `sorted` and keep that ascending.
    ///
    /// As in NumPy, NaNs are greater than any number, and the two zeros are equal. If `sorted` does
    /// not ascend, the indices mean nothing, but are the same on every device.
    ///
    /// # Errors
    /// Memory is short, or the GPU is needed and fails.
    pub fn searchsorted<'a, T: Element>(
        &self,
        sorted: impl Into<Source<'a, T>>,
        values: impl IntoExpr<'a, T>,
        side: Side,
    ) -> Result<Vec<u64>> {
        self.searched(sorted.into(), values.into_expr().into(), side)
    }

    /// As [`searchsorted`](Self::searchsorted), into the GPU's memory.
    pub fn searchsorted_on_device<'a, T: Element>(
        &self,
        sorted: impl Into<Source<'a, T>>,
        values: impl IntoExpr<'a, T>,
        side: Side,
    ) -> Result<DeviceVec<u64>> {
        self.searched(sorted.into(), values.into_expr().into(), side)
    }

    /// As [`searchsorted`](Self::searchsorted), into an array of the values' length, wherever it lies.
    pub fn searchsorted_into<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, u64>>,
        sorted: impl Into<Source<'a, T>>,
        values: impl IntoExpr<'a, T>,
        side: Side,
    ) -> Result<()> {
        self.run_search::<T>(
            &searching(sorted.into(), values.into_expr().into(), side)?,
            target.into(),
        )
    }

    fn gathered<'a, O: Output>(
        &self,
        source: Source<'a, O::Element>,
        indices: AnyExpr<'a>,
    ) -> Result<O> {
        let lookup = gathering(source, indices)?;
        // SAFETY: a gather that succeeds writes every element.
        unsafe { self.filled(lookup.pass.len, |output| self.run_gather(&lookup, output)) }
    }

    fn searched<'a, T: Element, O: Output<Element = u64>>(
        &self,
        sorted: Source<'a, T>,
        values: AnyExpr<'a>,
        side: Side,
    ) -> Result<O> {
        let lookup = searching(sorted, values, side)?;
        // SAFETY: a search that succeeds writes every element.
        unsafe { self.filled(lookup.pass.len, |output| self.run_search::<T>(&lookup, output)) }
    }
}

fn gathering<'a, T>(source: Source<'a, T>, indices: AnyExpr<'a>) -> Result<Lookup<'a>> {
    let pass = Pass::of_values(&[&indices.cast(Dtype::U64)])?;
    Ok(Lookup { action: Action::Gather, array: source.array, pass })
}

fn searching<'a, T>(sorted: Source<'a, T>, values: AnyExpr<'a>, side: Side) -> Result<Lookup<'a>> {
    let action = Action::Search { after_equals: side == Side::Right };
    Ok(Lookup { action, array: sorted.array, pass: Pass::of_values(&[&values])? })
}
