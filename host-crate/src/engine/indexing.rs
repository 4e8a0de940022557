//! Gather, scatter and sorted search.

use super::Engine;
use super::output::{Call, erased, existing};
use crate::algorithms::indexing::{Indexer, Indexing, Side};
use crate::exec::Destination;
use crate::expr::{Integer, IntoExpr};
use crate::memory::{DeviceVec, Source, Target};
use crate::{Dtype, Element, Result};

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
        self.one(gather(source, indices))
    }

    /// As [`gather`](Self::gather), into the GPU's memory. It waits, to learn of any bad index.
    pub fn gather_on_device<'a, T: Element, I: Integer>(
        &self,
        source: impl Into<Source<'a, T>>,
        indices: impl IntoExpr<'a, I>,
    ) -> Result<DeviceVec<T>> {
        self.one(gather(source, indices))
    }

    /// As [`gather`](Self::gather), into an array of the indices' length, wherever it lies. After a
    /// bad index, any of its elements may have been overwritten.
    pub fn gather_into<'a, T: Element, I: Integer>(
        &self,
        target: impl Into<Target<'a, T>>,
        source: impl Into<Source<'a, T>>,
        indices: impl IntoExpr<'a, I>,
    ) -> Result<()> {
        self.write([existing(target)], gather(source, indices)).map(drop)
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
        let (target, operands) =
            (target.into().array, [erased(indices).cast(Dtype::U64), erased(values)]);
        let call = Call(Indexing::Scatter.algorithm(), operands, Some(target.clone()));
        self.write([Destination::Existing(target)], call).map(drop)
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
        self.one(search(sorted, values, side))
    }

    /// As [`searchsorted`](Self::searchsorted), into the GPU's memory.
    pub fn searchsorted_on_device<'a, T: Element>(
        &self,
        sorted: impl Into<Source<'a, T>>,
        values: impl IntoExpr<'a, T>,
        side: Side,
    ) -> Result<DeviceVec<u64>> {
        self.one(search(sorted, values, side))
    }

    /// As [`searchsorted`](Self::searchsorted), into an array of the values' length, wherever it lies.
    pub fn searchsorted_into<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, u64>>,
        sorted: impl Into<Source<'a, T>>,
        values: impl IntoExpr<'a, T>,
        side: Side,
    ) -> Result<()> {
        self.write([existing(target)], search(sorted, values, side)).map(drop)
    }
}

fn gather<'a, T: Element, I>(
    source: impl Into<Source<'a, T>>,
    indices: impl IntoExpr<'a, I>,
) -> Call<'a, Indexer, 1> {
    Call(
        Indexing::Gather.algorithm(),
        [erased(indices).cast(Dtype::U64)],
        Some(source.into().array),
    )
}

fn search<'a, T: Element>(
    sorted: impl Into<Source<'a, T>>,
    values: impl IntoExpr<'a, T>,
    side: Side,
) -> Call<'a, Indexer, 1> {
    Call(Indexing::Search(side).algorithm(), [erased(values)], Some(sorted.into().array))
}
