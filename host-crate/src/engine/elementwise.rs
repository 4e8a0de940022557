//! Maps and reductions.

use super::Engine;
use super::output::{Call, erased};
use crate::algorithms::elementwise::Elementwise;
use crate::exec::Task;
use crate::expr::{Expr, IntoExpr, Job, Number, Reduction, Ticket};
use crate::memory::{DeviceVec, Summary, Target};
use crate::plan::Explanation;
use crate::{Element, Result};

/// The results of a job's reductions. After a job on device data alone they are still on the
/// device, and the first [`get`](Self::get) waits for them.
pub struct Answers {
    job: u64,
    len: usize,
    summary: Summary,
}

impl Answers {
    /// The result of one reduction.
    ///
    /// # Errors
    /// The ticket is another job's, the reduction needs an element and had none, or the GPU failed.
    pub fn get<R>(&self, ticket: Ticket<R>) -> Result<R> {
        ticket.redeem(self.job, self.summary.get()?.as_chunks().0, self.len)
    }
}

impl std::fmt::Debug for Answers {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Answers").finish_non_exhaustive()
    }
}

/// Maps and reductions. Each is one pass, whatever the expression.
///
/// They fail if the arrays differ in length, if memory is short, or if the GPU is needed and fails.
impl Engine {
    /// The elements of an expression, in ordinary memory.
    pub fn eval<'a, T: Element>(&self, values: impl IntoExpr<'a, T>) -> Result<Vec<T>> {
        self.one(Call(Elementwise::default(), [erased(values)], None))
    }

    /// The elements of an expression, in the GPU's memory.
    pub fn eval_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
    ) -> Result<DeviceVec<T>> {
        self.one(Call(Elementwise::default(), [erased(values)], None))
    }

    /// Writes the elements of an expression to an array, wherever it lies.
    pub fn eval_into<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        values: impl IntoExpr<'a, T>,
    ) -> Result<()> {
        let mut job = Job::new();
        job.store(target, values);
        self.run(job).map(drop)
    }

    /// Replaces the elements of an array by `change` of them. None is ever changed twice: if the
    /// GPU fails midway, the error is [`PartlyUpdated`](crate::Error::PartlyUpdated).
    pub fn update<'a, T: Element, E: IntoExpr<'a, T>>(
        &self,
        target: impl Into<Target<'a, T>>,
        change: impl FnOnce(Expr<'a, T>) -> E,
    ) -> Result<()> {
        let mut job = Job::new();
        let _ = job.update(target, change);
        self.run(job).map(drop)
    }

    /// The result of a reduction.
    pub fn reduce<R>(&self, reduction: Reduction<'_, R>) -> Result<R> {
        let mut job = Job::new();
        let ticket = job.reduce(reduction);
        self.run(job)?.get(ticket)
    }

    /// Computes all of a job's outputs and reductions in one pass.
    pub fn run(&self, job: Job<'_>) -> Result<Answers> {
        let outcome = self.execute(Task::storing(&algorithm_of(&job), &job.stores, &job.folds)?)?;
        Ok(Answers { job: job.number, len: outcome.len, summary: outcome.summary })
    }

    /// Predicts what a job would cost on each placement, without running it. For 2^24 elements or
    /// more it first measures the machine, if that has not been done.
    pub fn explain(&self, job: &Job<'_>) -> Result<Explanation> {
        let algorithm = algorithm_of(job);
        let task = Task::storing(&algorithm, &job.stores, &job.folds)?;
        self.calibrate(task.len());
        Ok(self.executor.explain(&task))
    }

    /// [`Expr::dot`].
    pub fn dot<'a, T: Number>(
        &self,
        a: impl IntoExpr<'a, T>,
        b: impl IntoExpr<'a, T>,
    ) -> Result<T::Sum> {
        self.reduce(a.into_expr().dot(b))
    }
}

fn algorithm_of(job: &Job<'_>) -> Elementwise {
    Elementwise { folds: job.folds.iter().map(|&(_, fold)| fold).collect(), sought: None }
}

macro_rules! reductions {
    ($($name:ident<$($T:ident)?>($element:ty) -> $result:ty;)*) => {
        /// Shorthands for [`reduce`](Self::reduce).
        impl Engine {$(
            #[doc = concat!("[`Expr::", stringify!($name), "`].")]
            pub fn $name<'a $(, $T: Element)?>(&self, values: impl IntoExpr<'a, $element>) -> Result<$result> {
                self.reduce(values.into_expr().$name())
            }
        )*}
    };
}

reductions! {
    sum<T>(T) -> T::Sum;
    mean<T>(T) -> f64;
    variance<T>(T) -> f64;
    min<T>(T) -> T;
    max<T>(T) -> T;
    argmin<T>(T) -> u64;
    argmax<T>(T) -> u64;
    count<>(bool) -> u64;
    any<>(bool) -> bool;
    all<>(bool) -> bool;
}
