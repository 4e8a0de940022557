//! Placing and running a selection, and making room for what it selects.

use kernels::scan::OperatorKind;
use kernels::select::Rule;

use super::Count;
use crate::cpu::Crew;
use crate::engine::outputs::Output;
use crate::engine::scan::Combine;
use crate::engine::{Engine, Site};
use crate::expr::{AnyExpr, IntoExpr, Pass};
use crate::gpu::select::{Selected, Selection};
use crate::memory::{Array, Target};
use crate::{Dtype, Element, Error, Result, cpu, gpu};

/// A selection, and the pass whose results it reads.
pub(super) struct Request<'a> {
    pass: Pass<'a>,
    selection: Selection,
}

impl<'a> Request<'a> {
    pub fn by_condition<T: Element>(
        rule: Rule,
        values: impl IntoExpr<'a, T>,
        condition: impl IntoExpr<'a, bool>,
    ) -> Result<Self> {
        let pass = Pass::of_values(&[&values.into_expr().into(), &condition.into_expr().into()])?;
        Ok(Self { pass, selection: Selection::Elements(rule) })
    }

    pub fn dedup<T: Element>(values: impl IntoExpr<'a, T>) -> Result<Self> {
        let pass = Pass::of_values(&[&values.into_expr().into()])?;
        Ok(Self { pass, selection: Selection::Elements(Rule::Unique) })
    }

    pub fn runs<K: Element, T: Element>(
        keys: impl IntoExpr<'a, K>,
        values: impl IntoExpr<'a, T>,
        combine: Combine,
    ) -> Result<Self> {
        let (keys, values) = (AnyExpr::from(keys.into_expr()), AnyExpr::from(values.into_expr()));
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

impl Engine {
    /// What a request with one output selects, which is of that output's type.
    pub(super) fn collect_one<O: Output>(&self, request: &Request<'_>) -> Result<O> {
        // SAFETY: it is cut down to what has been written, or dropped.
        let allocate = |[len, _]: [usize; 2]| unsafe { O::allocate(self, len) };
        let mut output = self.make_room::<O::Element, O::Element, _>(request, allocate)?;
        let count = self.select(request, &[output.target().array])?.get()?;
        output.shortened(self, count)
    }

    /// Likewise, for two outputs.
    pub(super) fn collect_two<A: Output, B: Output>(
        &self,
        request: &Request<'_>,
    ) -> Result<(A, B)> {
        // SAFETY: they are cut down to what has been written, or dropped.
        let allocate =
            |[a, b]: [usize; 2]| unsafe { Ok((A::allocate(self, a)?, B::allocate(self, b)?)) };
        let (mut first, mut second) =
            self.make_room::<A::Element, B::Element, _>(request, allocate)?;
        let count = self.select(request, &[first.target().array, second.target().array])?.get()?;
        let [a, b] = request.selection.filled(count, request.pass.len);
        Ok((first.shortened(self, a)?, second.shortened(self, b)?))
    }

    /// Allocates outputs, of types `A` and `B`, with room for every element: on the host that costs
    /// only addresses. If there is no such room, a first pass finds how much is needed.
    fn make_room<A: Element, B: Element, R>(
        &self,
        request: &Request<'_>,
        allocate: impl Fn([usize; 2]) -> Result<R>,
    ) -> Result<R> {
        let len = request.pass.len;
        allocate([len; 2]).or_else(|error| {
            let (Error::OutOfDeviceMemory { .. } | Error::OutOfHostMemory(_)) = error else {
                return Err(error);
            };
            let nowhere = [Target::<A>::from(&mut []).array, Target::<B>::from(&mut []).array];
            let count =
                self.select(request, &nowhere[..request.selection.outputs()])?.selected.get()?;
            allocate(request.selection.filled(count, len))
        })
    }

    /// `outputs` are targets' arrays, as many and of the types that the request makes.
    pub(super) fn select(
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
