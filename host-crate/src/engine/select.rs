//! Selection, and the reduction of runs.

use kernels::select::Rule;

use super::output::{Call, erased, existing};
use super::{Count, Engine};
use crate::algorithms::scan::Combine;
use crate::algorithms::select::{Runs, Selection};
use crate::expr::{AnyExpr, IntoExpr};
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
        self.one(by_condition(Rule::Filter, values, condition))
    }

    /// A [`filter`](Self::filter) in the GPU's memory.
    pub fn filter_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<DeviceVec<T>> {
        self.one(by_condition(Rule::Filter, values, condition))
    }

    /// Writes a [`filter`](Self::filter) to an array.
    pub fn filter_into<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<Count> {
        self.write([existing(target)], by_condition(Rule::Filter, values, condition)).map(Count::of)
    }

    /// The indices where the condition holds: a [`filter`](Self::filter) of [`index`](crate::index).
    pub fn indices_where<'a>(&self, condition: impl IntoExpr<'a, bool>) -> Result<Vec<u64>> {
        let condition = erased(condition);
        let indices = AnyExpr::index(condition.array_len()?);
        self.one(Call(Selection(Rule::Filter), [indices, condition], None))
    }

    /// The values where the condition holds, and the others.
    pub fn partition<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<(Vec<T>, Vec<T>)> {
        self.two(by_condition(Rule::Partition, values, condition))
    }

    /// A [`partition`](Self::partition) in the GPU's memory.
    pub fn partition_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<(DeviceVec<T>, DeviceVec<T>)> {
        self.two(by_condition(Rule::Partition, values, condition))
    }

    /// Writes a [`partition`](Self::partition) to two arrays, and counts the first.
    pub fn partition_into<'a, T: Element>(
        &self,
        (kept, rejected): (impl Into<Target<'a, T>>, impl Into<Target<'a, T>>),
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<Count> {
        let call = by_condition(Rule::Partition, values, condition);
        self.write([existing(kept), existing(rejected)], call).map(Count::of)
    }

    /// One value of each run of equal neighbours, as `Vec::dedup` and Thrust's `unique` leave.
    /// Sort first to get each distinct value once.
    #[doc(alias = "unique")]
    pub fn dedup<'a, T: Element>(&self, values: impl IntoExpr<'a, T>) -> Result<Vec<T>> {
        self.one(first_of_runs(values))
    }

    /// [`dedup`](Self::dedup) in the GPU's memory.
    pub fn dedup_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
    ) -> Result<DeviceVec<T>> {
        self.one(first_of_runs(values))
    }

    /// Writes [`dedup`](Self::dedup) to an array.
    pub fn dedup_into<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        values: impl IntoExpr<'a, T>,
    ) -> Result<Count> {
        self.write([existing(target)], first_of_runs(values)).map(Count::of)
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
        self.two(by_key(keys, values, combine)?)
    }

    /// A [`reduce_by_key`](Self::reduce_by_key) in the GPU's memory.
    pub fn reduce_by_key_on_device<'a, K: Element, T: Element>(
        &self,
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, T>,
        combine: Combine,
    ) -> Result<(DeviceVec<K>, DeviceVec<T>)> {
        self.two(by_key(keys, values, combine)?)
    }

    /// Writes a [`reduce_by_key`](Self::reduce_by_key) to two arrays.
    pub fn reduce_by_key_into<'a, K: Element, T: Element>(
        &self,
        (run_keys, totals): (impl Into<Target<'a, K>>, impl Into<Target<'a, T>>),
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, T>,
        combine: Combine,
    ) -> Result<Count> {
        let call = by_key(keys, values, combine)?;
        self.write([existing(run_keys), existing(totals)], call).map(Count::of)
    }
}

fn by_condition<'a, T>(
    rule: Rule,
    values: impl IntoExpr<'a, T>,
    condition: impl IntoExpr<'a, bool>,
) -> Call<'a, Selection, 2> {
    Call(Selection(rule), [erased(values), erased(condition)], None)
}

fn first_of_runs<'a, T>(values: impl IntoExpr<'a, T>) -> Call<'a, Selection, 1> {
    Call(Selection(Rule::Unique), [erased(values)], None)
}

fn by_key<'a, K, T>(
    keys: impl IntoExpr<'a, K>,
    values: impl IntoExpr<'a, T>,
    combine: Combine,
) -> Result<Call<'a, Runs, 2>> {
    let (runs, operands) = erased(keys).runs(&erased(values), combine)?;
    Ok(Call(runs, operands, None))
}
