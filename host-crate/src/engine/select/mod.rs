//! Selection, and the reduction of runs.

mod count;

pub use count::Count;
use kernels::scan::OperatorKind;
use kernels::select::Rule;

use super::scan::Combine;
use super::{Engine, Site};
use crate::cpu::scan::Crew;
use crate::expr::{AnyExpr, IntoExpr, Pass, index};
use crate::gpu::select::{Selected, Selection};
use crate::memory::{Array, DeviceVec, Target};
use crate::{Dtype, Element, Result, cpu, gpu};

/// Selection. Each keeps the elements' order and is one pass, whatever the expressions, and host
/// data may be larger than the device.
///
/// The `_into` forms fill their targets from the start, wherever those lie, and leave the rest as
/// it was. A target as long as the input always has room.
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

    /// A [`filter`](Self::filter) in the GPU's memory. It waits for the count.
    pub fn filter_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<DeviceVec<T>> {
        let (request, queue) =
            (Request::by_condition(Rule::Filter, values, condition)?, self.queue()?);
        // SAFETY: it is cut down to what has been written, or dropped.
        let allocate = |[len, _]: [usize; 2]| unsafe { queue.allocate::<T>(len) };
        let mut kept = self.make_room::<T, T, _>(&request, allocate)?;
        let room = kept.len();
        let count = self.select(&request, &[Target::from(&mut kept).array])?.get()?;
        kept.truncate(count);
        // A short result should not hold on to the memory of a long one.
        if count < room / 2 { queue.upload(&kept) } else { Ok(kept) }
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

    /// One value of each run of equal neighbours. Sort first to get each distinct value once.
    pub fn unique<'a, T: Element>(&self, values: impl IntoExpr<'a, T>) -> Result<Vec<T>> {
        self.collect_one(&Request::unique(values)?)
    }

    /// Writes [`unique`](Self::unique) to an array.
    pub fn unique_into<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        values: impl IntoExpr<'a, T>,
    ) -> Result<Count> {
        self.select(&Request::unique(values)?, &[target.into().array])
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
        self.collect_two(&Request::runs(
            keys.into_expr().into(),
            values.into_expr().into(),
            combine,
        )?)
    }

    /// Writes a [`reduce_by_key`](Self::reduce_by_key) to two arrays.
    pub fn reduce_by_key_into<'a, K: Element, T: Element>(
        &self,
        (run_keys, totals): (impl Into<Target<'a, K>>, impl Into<Target<'a, T>>),
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, T>,
        combine: Combine,
    ) -> Result<Count> {
        let request = Request::runs(keys.into_expr().into(), values.into_expr().into(), combine)?;
        self.select(&request, &[run_keys.into().array, totals.into().array])
    }

    /// Allocates outputs, of types `A` and `B`, with room for every element: on the host that costs
    /// only addresses. If there is no such room, a first pass finds how much is needed.
    fn make_room<A: Element, B: Element, R>(
        &self,
        request: &Request<'_>,
        allocate: impl Fn([usize; 2]) -> Result<R>,
    ) -> Result<R> {
        let len = request.pass.len;
        allocate([len; 2]).or_else(|_| {
            let nowhere = [Target::<A>::from(&mut []).array, Target::<B>::from(&mut []).array];
            let count =
                self.select(request, &nowhere[..request.selection.outputs()])?.selected.get()?;
            allocate(request.selection.filled(count, len))
        })
    }

    fn collect_one<T: Element>(&self, request: &Request<'_>) -> Result<Vec<T>> {
        let mut output =
            self.make_room::<T, T, _>(request, |[len, _]| self.new_output::<T>(len))?;
        let count = self.select(request, &[Target::from(&mut output).array])?.get()?;
        Ok(shortened(output, count))
    }

    fn collect_two<A: Element, B: Element>(
        &self,
        request: &Request<'_>,
    ) -> Result<(Vec<A>, Vec<B>)> {
        let len = request.pass.len;
        let allocate =
            |[a, b]: [usize; 2]| Ok((self.new_output::<A>(a)?, self.new_output::<B>(b)?));
        let (mut first, mut second) = self.make_room::<A, B, _>(request, allocate)?;
        let outputs = [Target::from(&mut first).array, Target::from(&mut second).array];
        let filled = request.selection.filled(self.select(request, &outputs)?.get()?, len);
        drop(outputs);
        Ok((shortened(first, filled[0]), shortened(second, filled[1])))
    }

    /// `outputs` are targets' arrays, as many and of the types that the request makes.
    fn select(
        &self,
        &Request { ref pass, selection }: &Request<'_>,
        outputs: &[Array<'_>],
    ) -> Result<Count> {
        let (name, cost) = match selection {
            Selection::Elements(rule) => (rule.name(), 6.0 * outputs.len() as f64),
            Selection::Runs(..) => ("reduce by key", 30.0),
        };
        let mut work = self.chained_work(name, pass, outputs, &selection.entry(pass), cost);
        // Nobody knows yet how much will be selected; half is never far off.
        work.writes.ordinary /= 2.0;
        work.writes.pinned /= 2.0;
        work.writes.device /= 2.0;
        // SAFETY: the pass and the outputs are as each back end needs them.
        let selected = self.place(&work, |site| unsafe {
            match site {
                _ if pass.len == 0 => Ok(Selected::Known(0)),
                Site::Cpu => {
                    let run = |crew: Crew<'_>, pass: &Pass<'_>, outputs: &[Array<'_>]| {
                        let count = match selection {
                            Selection::Elements(rule) => {
                                cpu::select::select(crew, pass, rule, outputs)
                            }
                            Selection::Runs(operator, order) => {
                                cpu::select::reduce_runs(crew, pass, (operator, order), outputs)
                            }
                        };
                        Ok(selection.filled(count?, pass.len))
                    };
                    Ok(Selected::Known(self.run_chained_on_cpu(&work, pass, outputs, run)?[0]))
                }
                Site::Gpu(queue) | Site::Both(queue) => {
                    gpu::select::select(queue, pass, selection, outputs)
                }
            }
        })?;
        let rooms = [outputs[0].len, outputs[outputs.len() - 1].len];
        Ok(Count { selected, selection, len: pass.len, rooms })
    }
}

fn shortened<T>(mut output: Vec<T>, len: usize) -> Vec<T> {
    output.truncate(len);
    output.shrink_to_fit();
    output
}

/// A selection, and the pass whose results it reads.
struct Request<'a> {
    pass: Pass<'a>,
    selection: Selection,
}

impl<'a> Request<'a> {
    fn by_condition<T: Element>(
        rule: Rule,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<Self> {
        let pass = Pass::of_values(&[&values.into_expr().into(), &condition.into_expr().into()])?;
        Ok(Self { pass, selection: Selection::Elements(rule) })
    }

    fn unique<T: Element>(values: impl IntoExpr<'a, T>) -> Result<Self> {
        let pass = Pass::of_values(&[&values.into_expr().into()])?;
        Ok(Self { pass, selection: Selection::Elements(Rule::Unique) })
    }

    fn runs(keys: AnyExpr<'a>, values: AnyExpr<'a>, combine: Combine) -> Result<Self> {
        let (operator, order) = combine.operator(values.dtype())?;
        let values = if operator == OperatorKind::FloatSum { values } else { widened(&values)? };
        let pass = Pass::of_values(&[&widened(&keys)?, &values])?;
        Ok(Self { pass, selection: Selection::Runs(operator, order) })
    }
}

/// Each element's bits, with zeros above them.
fn widened<'a>(values: &AnyExpr<'a>) -> Result<AnyExpr<'a>> {
    let unsigned =
        [Dtype::U8, Dtype::U16, Dtype::U32, Dtype::U64][values.dtype().size().ilog2() as usize];
    Ok(values.reinterpret(unsigned)?.cast(Dtype::U64))
}
