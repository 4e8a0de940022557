//! Runs one algorithm on expressions, and hands its outputs to the caller.

use super::Engine;
use crate::algorithms::Algorithm;
use crate::exec::{Destination, Executor, Outcome, Task};
use crate::expr::{AnyExpr, IntoExpr};
use crate::memory::{Array, DeviceVec, Target};
use crate::{Element, Result};

/// A container that a call returns.
pub(super) trait Output: Sized {
    fn destination<'a>() -> Destination<'a>;

    fn of(executor: &Executor, array: Array<'_>) -> Result<Self>;
}

impl<T: Element> Output for Vec<T> {
    fn destination<'a>() -> Destination<'a> {
        Destination::Host
    }

    fn of(executor: &Executor, array: Array<'_>) -> Result<Self> {
        executor.vec_of(array)
    }
}

impl<T: Element> Output for DeviceVec<T> {
    fn destination<'a>() -> Destination<'a> {
        Destination::Device
    }

    fn of(executor: &Executor, array: Array<'_>) -> Result<Self> {
        executor.device_vec_of(array)
    }
}

/// An algorithm, the expressions that it reads, and any table.
pub(super) struct Call<'a, A, const N: usize>(pub A, pub [AnyExpr<'a>; N], pub Option<Array<'a>>);

impl<'a, A: Algorithm, const N: usize> Call<'a, A, N> {
    pub fn task(&self) -> Result<Task<'_, 'a>> {
        Task::new(&self.0, &self.1.each_ref(), self.2.clone())
    }
}

pub(super) fn erased<'a, T>(values: impl IntoExpr<'a, T>) -> AnyExpr<'a> {
    values.into_expr().into()
}

pub(super) fn existing<'a, T: Element>(target: impl Into<Target<'a, T>>) -> Destination<'a> {
    Destination::Existing(target.into().array)
}

impl Engine {
    pub(super) fn execute<'a>(&self, task: Task<'_, 'a>) -> Result<Outcome<'a>> {
        self.executor.run(task).inspect(|_| self.calibrate(0))
    }

    /// The first output of a call.
    pub(super) fn one<O: Output, const N: usize>(
        &self,
        call: Call<'_, impl Algorithm, N>,
    ) -> Result<O> {
        let mut arrays = self.execute(call.task()?.to([O::destination()])?)?.into_arrays()?;
        O::of(&self.executor, arrays.swap_remove(0))
    }

    /// Both outputs of a call.
    pub(super) fn two<A: Output, B: Output, const N: usize>(
        &self,
        call: Call<'_, impl Algorithm, N>,
    ) -> Result<(A, B)> {
        let task = call.task()?.to([A::destination(), B::destination()])?;
        self.pair(self.execute(task)?.into_arrays()?)
    }

    /// Both outputs of an algorithm whose operands come from earlier stages.
    pub(super) fn two_of_graph<A: Output, B: Output>(
        &self,
        outputs: [AnyExpr<'_>; 2],
    ) -> Result<(A, B)> {
        let arrays = self.executor.deliver(&outputs, [A::destination(), B::destination()])?;
        self.calibrate(0);
        self.pair(arrays)
    }

    /// Has a call write to targets. It waits only if the call can meet bad data.
    pub(super) fn write<'a, const N: usize>(
        &self,
        targets: impl IntoIterator<Item = Destination<'a>>,
        call: Call<'a, impl Algorithm, N>,
    ) -> Result<Outcome<'a>> {
        let outcome = self.execute(call.task()?.to(targets)?)?;
        outcome.summary.check().map(|()| outcome)
    }

    fn pair<'a, A: Output, B: Output>(
        &self,
        arrays: impl IntoIterator<Item = Array<'a>>,
    ) -> Result<(A, B)> {
        let mut arrays = arrays.into_iter();
        let mut next = || arrays.next().expect("the algorithm has two outputs");
        Ok((A::of(&self.executor, next())?, B::of(&self.executor, next())?))
    }
}
