//! Sorting: keys, pairs and argsort.

mod run;

use super::Engine;
use super::outputs::Output;
use crate::expr::{AnyExpr, IntoExpr, Job, Pass};
use crate::memory::{Array, DeviceVec, Target};
use crate::{Element, Result};
use run::Sorting;

/// The direction of a sort. NaNs come last in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// The least first; -0 before +0.
    #[default]
    Ascending,
    /// The greatest first; +0 before -0.
    Descending,
}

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
        self.sorted(keys, order)
    }

    /// The keys in order, in the GPU's memory.
    pub fn sort_on_device<'a, K: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        order: Order,
    ) -> Result<DeviceVec<K>> {
        self.sorted(keys, order)
    }

    /// Writes the keys in order to an array, wherever it lies.
    pub fn sort_into<'a, K: Element>(
        &self,
        sorted: impl Into<Target<'a, K>>,
        keys: impl IntoExpr<'a, K>,
        order: Order,
    ) -> Result<()> {
        Sorting::new(lower(keys)?, [array(sorted)], order)?.run(self)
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
        Sorting::new(Pass::of_job(&job)?, [], order)?.run(self)
    }

    /// The keys in order, and the values in the order of their keys, in ordinary memory.
    pub fn sort_pairs<'a, K: Element, V: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, V>,
        order: Order,
    ) -> Result<(Vec<K>, Vec<V>)> {
        self.sorted_pairs(keys, values, order)
    }

    /// As [`sort_pairs`](Self::sort_pairs), in the GPU's memory.
    pub fn sort_pairs_on_device<'a, K: Element, V: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, V>,
        order: Order,
    ) -> Result<(DeviceVec<K>, DeviceVec<V>)> {
        self.sorted_pairs(keys, values, order)
    }

    /// As [`sort_pairs`](Self::sort_pairs), into two arrays, wherever they lie.
    pub fn sort_pairs_into<'a, K: Element, V: Element>(
        &self,
        (sorted_keys, sorted_values): (impl Into<Target<'a, K>>, impl Into<Target<'a, V>>),
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, V>,
        order: Order,
    ) -> Result<()> {
        Sorting::new(lower_pairs(keys, values)?, [array(sorted_keys), array(sorted_values)], order)?
            .run(self)
    }

    /// The index of the first key in order, of the second, and so on, in ordinary memory.
    pub fn argsort<'a, K: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        order: Order,
    ) -> Result<Vec<u64>> {
        self.sorting_indices(lower(keys)?, order)
    }

    /// As [`argsort`](Self::argsort), in the GPU's memory.
    pub fn argsort_on_device<'a, K: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        order: Order,
    ) -> Result<DeviceVec<u64>> {
        self.sorting_indices(lower(keys)?, order)
    }

    /// As [`argsort`](Self::argsort), into an array, wherever it lies.
    pub fn argsort_into<'a, K: Element>(
        &self,
        indices: impl Into<Target<'a, u64>>,
        keys: impl IntoExpr<'a, K>,
        order: Order,
    ) -> Result<()> {
        Sorting::new(lower(keys)?, [array(indices)], order)?.for_indices().run(self)
    }

    fn sorted<'a, O: Output>(
        &self,
        keys: impl IntoExpr<'a, O::Element>,
        order: Order,
    ) -> Result<O> {
        let pass = lower(keys)?;
        // SAFETY: a sort writes every element.
        unsafe { self.filled(pass.len, |keys| Sorting::new(pass, [keys.array], order)?.run(self)) }
    }

    fn sorted_pairs<'a, K: Output, V: Output>(
        &self,
        keys: impl IntoExpr<'a, K::Element>,
        values: impl IntoExpr<'a, V::Element>,
        order: Order,
    ) -> Result<(K, V)> {
        let pass = lower_pairs(keys, values)?;
        // SAFETY: the sort fills them, or they are dropped.
        let (mut keys, mut values) =
            unsafe { (K::allocate(self, pass.len)?, V::allocate(self, pass.len)?) };
        Sorting::new(pass, [keys.target().array, values.target().array], order)?.run(self)?;
        Ok((keys, values))
    }

    fn sorting_indices<O: Output<Element = u64>>(&self, keys: Pass<'_>, order: Order) -> Result<O> {
        // SAFETY: a sort writes every element.
        unsafe {
            self.filled(keys.len, |indices| {
                Sorting::new(keys, [indices.array], order)?.for_indices().run(self)
            })
        }
    }
}

fn lower<'a, K: Element>(keys: impl IntoExpr<'a, K>) -> Result<Pass<'a>> {
    Pass::of_values(&[&AnyExpr::from(keys.into_expr())])
}

fn lower_pairs<'a, K: Element, V: Element>(
    keys: impl IntoExpr<'a, K>,
    values: impl IntoExpr<'a, V>,
) -> Result<Pass<'a>> {
    Pass::of_values(&[&keys.into_expr().into(), &values.into_expr().into()])
}

fn array<'a, T: Element>(target: impl Into<Target<'a, T>>) -> Array<'a> {
    target.into().array
}
