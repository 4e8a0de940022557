//! Several outputs and reductions that share one pass.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use kernels::ops::fold::{FoldKind, Partial};

use super::reduction::Reading;
use super::{AnyExpr, Expr, IntoExpr, Reduction};
use crate::exec::Store;
use crate::memory::Target;
use crate::{Element, Error, Result};

/// Outputs and reductions that [`Engine::run`](crate::Engine::run) computes in one pass, in which
/// each input is read once. All of its arrays have one length.
///
/// ```
/// # use breakeven::{Engine, Job, input};
/// let data = [3.0_f32, -1.0, 2.0];
/// let mut squares = [0.0; 3];
/// let x = input(&data);
///
/// let mut job = Job::new();
/// job.store(&mut squares, x.square());
/// let (least, total) = (job.reduce(x.min()), job.reduce(x.square().sum()));
/// let answers = Engine::new().run(job)?;
///
/// assert_eq!((answers.get(least)?, answers.get(total)?), (-1.0, 14.0));
/// assert_eq!(squares, [9.0, 1.0, 4.0]);
/// # Ok::<(), breakeven::Error>(())
/// ```
///
/// A job holds its targets until it has run:
///
/// ```compile_fail,E0506
/// # use breakeven::{Engine, Job};
/// let mut squares = [0.0_f32; 3];
/// let mut job = Job::new();
/// job.store(&mut squares, 1.0);
/// squares[0] = 2.0;
/// Engine::new().run(job)?;
/// # Ok::<(), breakeven::Error>(())
/// ```
#[must_use = "a job does nothing until an engine runs it"]
pub struct Job<'a> {
    pub(crate) number: u64,
    pub(crate) stores: Vec<Store<'a>>,
    pub(crate) folds: Vec<(AnyExpr<'a>, FoldKind)>,
}

/// Names one reduction of a job, for [`Answers::get`](crate::Answers::get).
#[derive(Clone, Copy, Debug)]
#[must_use = "without its ticket, a reduction's result cannot be read"]
pub struct Ticket<R> {
    job: u64,
    fold: usize,
    reading: Reading<R>,
}

fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl<'a> Job<'a> {
    /// A job with nothing to do yet.
    pub fn new() -> Self {
        Self { number: unique_number(), stores: Vec::new(), folds: Vec::new() }
    }

    /// Has the job write `values` to `target`.
    pub fn store<T: Element>(
        &mut self,
        target: impl Into<Target<'a, T>>,
        values: impl IntoExpr<'a, T>,
    ) {
        self.stores.push(Store {
            target: target.into().array,
            values: values.into_expr().into(),
            update: None,
        });
    }

    /// Has the job replace the elements of `target` by `change` of them.
    ///
    /// `change` gets the old elements, which are also returned for the rest of this job to use.
    /// In any other job they are an error.
    pub fn update<T: Element, E: IntoExpr<'a, T>>(
        &mut self,
        target: impl Into<Target<'a, T>>,
        change: impl FnOnce(Expr<'a, T>) -> E,
    ) -> Expr<'static, T> {
        let (number, target) = (unique_number(), target.into().array);
        let old: Expr<'static, T> = Expr::new(AnyExpr::old(number, T::DTYPE, target.len));
        let values = change(old.clone()).into_expr().into();
        self.stores.push(Store { target, values, update: Some(number) });
        old
    }

    /// Has the job compute `reduction`.
    pub fn reduce<R>(&mut self, reduction: Reduction<'a, R>) -> Ticket<R> {
        self.folds.push((reduction.words, reduction.reading.fold()));
        Ticket { job: self.number, fold: self.folds.len() - 1, reading: reduction.reading }
    }
}

impl fmt::Debug for Job<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stores, reductions) = (self.stores.len(), self.folds.len());
        formatter
            .debug_struct("Job")
            .field("stores", &stores)
            .field("reductions", &reductions)
            .finish()
    }
}

impl Default for Job<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<R> Ticket<R> {
    /// The result, from the final states of the job numbered `job` over `len` elements.
    pub(crate) fn redeem(self, job: u64, totals: &[Partial], len: usize) -> Result<R> {
        if job != self.job {
            return Err(Error::Invalid("the ticket belongs to another job".into()));
        }
        self.reading.result(totals[self.fold], len)
    }
}
