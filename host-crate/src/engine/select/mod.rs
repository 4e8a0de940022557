//! Selection, and the reduction of runs.

mod count;
mod running;

pub use count::Count;
use kernels::select::Rule;
use running::Request;

use super::Engine;
use super::scan::Combine;
use crate::expr::{IntoExpr, Pass, index};
use crate::memory::{DeviceVec, Target};
use crate::{Element, Result};

/// Selection. Each keeps the elements' order and is one pass, whatever the expressions, and host
/// data may be larger than the device.
///
/// The `_into` forms fill their targets from the start, wherever those lie, and leave the rest as
/// it was. A target as long as the input always has room. The `_on_device` forms wait for the count.
///
/// Elements or keys are *equal* when a sort takes them to be: all NaNs are, and -0 and +0 are not.
///
/// They fail if the arrays differ in length, if memory is short, or if the GPU is needed and fails.
impl Engine {
    /// The values where the condition holds.
    ///
    /// ```
    /// # use breakeven::{Engine, input};
    /// let (engine, data) = (Engine::new(), [5, -2, 7, 0]);
    /// let x = input(&data);
    /// assert_eq!(engine.filter(x.square(), x.gt(0))?, [25, 49]);
    /// assert_eq!(engine.indices_where(x.gt(0))?, [0, 2]);
    /// assert_eq!(engine.partition(&x, x.gt(0))?, (vec![5, 7], vec![-2, 0]));
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    pub fn filter<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<Vec<T>> {
        self.collect_one(&Request::by_condition(Rule::Filter, values, condition)?)
    }

    /// A [`filter`](Self::filter) in the GPU's memory.
    pub fn filter_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<DeviceVec<T>> {
        self.collect_one(&Request::by_condition(Rule::Filter, values, condition)?)
    }

    /// Writes a [`filter`](Self::filter) to an array.
    pub fn filter_into<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<Count> {
        self.select(
            &Request::by_condition(Rule::Filter, values, condition)?,
            &[target.into().array],
        )
    }

    /// The indices where the condition holds: a [`filter`](Self::filter) of [`index`].
    pub fn indices_where<'a>(&self, condition: impl IntoExpr<'a, bool>) -> Result<Vec<u64>> {
        let condition = condition.into_expr();
        self.filter(index(Pass::of_values(&[&condition.clone().into()])?.len), condition)
    }

    /// The values where the condition holds, and the others.
    pub fn partition<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<(Vec<T>, Vec<T>)> {
        self.collect_two(&Request::by_condition(Rule::Partition, values, condition)?)
    }

    /// A [`partition`](Self::partition) in the GPU's memory.
    pub fn partition_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<(DeviceVec<T>, DeviceVec<T>)> {
        self.collect_two(&Request::by_condition(Rule::Partition, values, condition)?)
    }

    /// Writes a [`partition`](Self::partition) to two arrays, and counts the first.
    pub fn partition_into<'a, T: Element>(
        &self,
        (kept, rejected): (impl Into<Target<'a, T>>, impl Into<Target<'a, T>>),
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<Count> {
        let request = Request::by_condition(Rule::Partition, values, condition)?;
        self.select(&request, &[kept.into().array, rejected.into().array])
    }

    /// One value of each run of equal neighbours, as `Vec::dedup` and Thrust's `unique` leave.
    /// Sort first to get each distinct value once.
    #[doc(alias = "unique")]
    pub fn dedup<'a, T: Element>(&self, values: impl IntoExpr<'a, T>) -> Result<Vec<T>> {
        self.collect_one(&Request::dedup(values)?)
    }

    /// [`dedup`](Self::dedup) in the GPU's memory.
    pub fn dedup_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
    ) -> Result<DeviceVec<T>> {
        self.collect_one(&Request::dedup(values)?)
    }

    /// Writes [`dedup`](Self::dedup) to an array.
    pub fn dedup_into<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        values: impl IntoExpr<'a, T>,
    ) -> Result<Count> {
        self.select(&Request::dedup(values)?, &[target.into().array])
    }

    /// The value and the length of each run of equal neighbours: a
    /// [`reduce_by_key`](Self::reduce_by_key) that sums `1_u64`.
    pub fn run_lengths<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
    ) -> Result<(Vec<T>, Vec<u64>)> {
        self.reduce_by_key(values, 1_u64, Combine::Sum)
    }

    /// The key of each run of equal neighbouring keys, and its values combined.
    ///
    /// ```
    /// # use breakeven::{Combine, Engine, input};
    /// let (engine, days, rain) = (Engine::new(), [1, 1, 2, 1], [0.5, 2.0, 4.0, 1.0]);
    /// let totals = engine.reduce_by_key(input(&days), input(&rain), Combine::Sum)?;
    /// assert_eq!(totals, (vec![1, 2, 1], vec![2.5, 4.0, 1.0]));
    /// assert_eq!(engine.run_lengths(input(&days))?, (vec![1, 2, 1], vec![2, 1, 1]));
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    pub fn reduce_by_key<'a, K: Element, T: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, T>,
        combine: Combine,
    ) -> Result<(Vec<K>, Vec<T>)> {
        self.collect_two(&Request::runs(keys, values, combine)?)
    }

    /// A [`reduce_by_key`](Self::reduce_by_key) in the GPU's memory.
    pub fn reduce_by_key_on_device<'a, K: Element, T: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, T>,
        combine: Combine,
    ) -> Result<(DeviceVec<K>, DeviceVec<T>)> {
        self.collect_two(&Request::runs(keys, values, combine)?)
    }

    /// Writes a [`reduce_by_key`](Self::reduce_by_key) to two arrays.
    pub fn reduce_by_key_into<'a, K: Element, T: Element>(
        &self,
        (run_keys, totals): (impl Into<Target<'a, K>>, impl Into<Target<'a, T>>),
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, T>,
        combine: Combine,
    ) -> Result<Count> {
        let request = Request::runs(keys, values, combine)?;
        self.select(&request, &[run_keys.into().array, totals.into().array])
    }
}
