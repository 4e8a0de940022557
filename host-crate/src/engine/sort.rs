//! Sorting: keys, pairs and argsort.

use super::Engine;
use super::output::{Call, erased, existing};
use crate::algorithms::sort::{Order, Sort};
use crate::exec::Task;
use crate::expr::{IntoExpr, Job};
use crate::memory::{DeviceVec, Target};
use crate::{Element, Result};

/// Sorting, by a radix sort on either device.
///
/// Every sort is stable, descending ones too: equal keys stay in their order. NaNs of either sign
/// count as equal and go last, with their bits kept. The inputs are any expressions, and arrays may
/// lie on the host or the device.
///
/// Scratch memory is at most 1.1 times the keys and their values or indices, plus 16 MiB. On the
/// GPU, an output on the host takes its own size besides. A sort that does not fit there runs on
/// the CPU under [`Placement::Auto`](crate::Placement::Auto); under `Gpu` and `Both` it fails with
/// [`OutOfDeviceMemory`](crate::Error::OutOfDeviceMemory), which says how much it needs. A sort also
/// fails if its arrays differ in length, or if the GPU is needed and fails.
///
/// ```
/// use breakeven::{Engine, Order, input};
///
/// let engine = Engine::new();
/// let (heights, labels) = ([2.5_f32, -4.0, 2.5, 1.0], [10_u8, 11, 12, 13]);
/// assert_eq!(engine.sort(input(&heights).abs(), Order::Ascending)?, [1.0, 2.5, 2.5, 4.0]);
/// assert_eq!(engine.argsort(input(&heights), Order::Descending)?, [0, 2, 3, 1]);
///
/// let (_, by_height) = engine.sort_pairs(input(&heights), input(&labels), Order::Ascending)?;
/// assert_eq!(by_height, [11, 13, 10, 12]);
/// # Ok::<(), breakeven::Error>(())
/// ```
impl Engine {
    /// The keys in order, in ordinary memory.
    pub fn sort<'a, K: Element>(&self, keys: impl IntoExpr<'a, K>, order: Order) -> Result<Vec<K>> {
        self.one(of_keys(keys, order))
    }

    /// The keys in order, in the GPU's memory.
    pub fn sort_on_device<'a, K: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        order: Order,
    ) -> Result<DeviceVec<K>> {
        self.one(of_keys(keys, order))
    }

    /// Writes the keys in order to an array, wherever it lies.
    pub fn sort_into<'a, K: Element>(
        &self,
        sorted: impl Into<Target<'a, K>>,
        keys: impl IntoExpr<'a, K>,
        order: Order,
    ) -> Result<()> {
        self.write([existing(sorted)], of_keys(keys, order)).map(drop)
    }

    /// Puts an array in order, wherever it lies. If the GPU fails after it has begun to change the
    /// array, the error is [`PartlyUpdated`](crate::Error::PartlyUpdated).
    pub fn sort_in_place<'a, K: Element>(
        &self,
        keys: impl Into<Target<'a, K>>,
        order: Order,
    ) -> Result<()> {
        let mut job = Job::new();
        let _ = job.update(keys, |unsorted| unsorted);
        self.execute(Task::storing(&Sort::new(K::DTYPE, None, order), &job.stores, &[])?).map(drop)
    }

    /// The keys in order, and the values in the order of their keys, in ordinary memory.
    pub fn sort_pairs<'a, K: Element, V: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, V>,
        order: Order,
    ) -> Result<(Vec<K>, Vec<V>)> {
        self.two(of_pairs(keys, values, order))
    }

    /// As [`sort_pairs`](Self::sort_pairs), in the GPU's memory.
    pub fn sort_pairs_on_device<'a, K: Element, V: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, V>,
        order: Order,
    ) -> Result<(DeviceVec<K>, DeviceVec<V>)> {
        self.two(of_pairs(keys, values, order))
    }

    /// As [`sort_pairs`](Self::sort_pairs), into two arrays, wherever they lie.
    pub fn sort_pairs_into<'a, K: Element, V: Element>(
        &self,
        (sorted_keys, sorted_values): (impl Into<Target<'a, K>>, impl Into<Target<'a, V>>),
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, V>,
        order: Order,
    ) -> Result<()> {
        let targets = [existing(sorted_keys), existing(sorted_values)];
        self.write(targets, of_pairs(keys, values, order)).map(drop)
    }

    /// The index of the first key in order, of the second, and so on, in ordinary memory.
    pub fn argsort<'a, K: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        order: Order,
    ) -> Result<Vec<u64>> {
        self.one(of_indices(keys, order))
    }

    /// As [`argsort`](Self::argsort), in the GPU's memory.
    pub fn argsort_on_device<'a, K: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        order: Order,
    ) -> Result<DeviceVec<u64>> {
        self.one(of_indices(keys, order))
    }

    /// As [`argsort`](Self::argsort), into an array, wherever it lies.
    pub fn argsort_into<'a, K: Element>(
        &self,
        indices: impl Into<Target<'a, u64>>,
        keys: impl IntoExpr<'a, K>,
        order: Order,
    ) -> Result<()> {
        self.write([existing(indices)], of_indices(keys, order)).map(drop)
    }
}

fn of_keys<'a, K: Element>(keys: impl IntoExpr<'a, K>, order: Order) -> Call<'a, Sort, 1> {
    Call(Sort::new(K::DTYPE, None, order), [erased(keys)], None)
}

fn of_pairs<'a, K: Element, V: Element>(
    keys: impl IntoExpr<'a, K>,
    values: impl IntoExpr<'a, V>,
    order: Order,
) -> Call<'a, Sort, 2> {
    Call(Sort::new(K::DTYPE, Some(V::DTYPE), order), [erased(keys), erased(values)], None)
}

fn of_indices<'a, K: Element>(keys: impl IntoExpr<'a, K>, order: Order) -> Call<'a, Sort, 1> {
    Call(Sort::of_indices(K::DTYPE, order), [erased(keys)], None)
}
