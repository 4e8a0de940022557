//! Maps and reductions.

use std::sync::OnceLock;

use super::launching::{self, Helpers, NextChunk};
use super::outputs::Output;
use super::{Engine, Site};
use crate::expr::{AnyExpr, Expr, IntoExpr, Job, Number, Pass, Reduction, Ticket};
use crate::memory::{DeviceVec, Queue, Target};
use crate::parallel::{self, Chunks};
use crate::plan::{Explanation, Placement, Work};
use crate::totals::{Partials, Totals};
use crate::{Element, Result, cpu, gpu};

/// The results of a job's reductions. After a job on device data alone they are still on the
/// device, and the first [`get`](Self::get) waits for them.
pub struct Answers {
    job: u64,
    len: usize,
    totals: OnceLock<Result<Partials>>,
    on_device: Option<(Queue, DeviceVec<u64>)>,
}

impl Answers {
    /// The result of one reduction.
    ///
    /// # Errors
    /// The ticket is another job's, the reduction needs an element and had none, or the GPU failed.
    pub fn get<R>(&self, ticket: Ticket<R>) -> Result<R> {
        let fetch = || match &self.on_device {
            Some((queue, words)) => Ok(queue.download(words)?.as_chunks().0.into()),
            None => Ok(Partials::new()),
        };
        ticket.redeem(
            self.job,
            self.totals.get_or_init(fetch).as_ref().map_err(Clone::clone)?,
            self.len,
        )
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
        self.evaluated(values.into_expr())
    }

    /// The elements of an expression, in the GPU's memory.
    pub fn eval_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
    ) -> Result<DeviceVec<T>> {
        self.evaluated(values.into_expr())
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
        Ok(Answers { job: job.number, ..self.run_pass(&Pass::of_job(&job)?)? })
    }

    /// Predicts what a job would cost on each placement, without running it. For 2^24 elements or
    /// more it first measures the machine, if that has not been done.
    pub fn explain(&self, job: &Job<'_>) -> Result<Explanation> {
        Ok(self.explain_work(&self.elementwise_work(&Pass::of_job(job)?), None))
    }

    /// [`Expr::dot`].
    pub fn dot<'a, T: Number>(
        &self,
        a: impl IntoExpr<'a, T>,
        b: impl IntoExpr<'a, T>,
    ) -> Result<T::Sum> {
        self.reduce(a.into_expr().dot(b))
    }

    fn evaluated<O: Output>(&self, values: Expr<'_, O::Element>) -> Result<O> {
        let pass = Pass::of_values(&[&AnyExpr::from(values)])?;
        // SAFETY: the output has the type and length of the pass's one result, which fills it.
        unsafe {
            self.filled(pass.len, |output| self.run_pass(&pass.storing(output.array)).map(drop))
        }
    }

    fn elementwise_work(&self, pass: &Pass<'_>) -> Work {
        let name = if pass.program.folds.is_empty() { "map" } else { "reduction" };
        let needs_compile =
            self.needs_compile(|device| gpu::elementwise::is_compiled(device, &pass.program));
        Work { overlaps: true, splits: true, needs_compile, ..self.work_of(name, pass) }
    }

    /// Places and runs a pass that stores all of its results.
    pub(crate) fn run_pass(&self, pass: &Pass<'_>) -> Result<Answers> {
        let answers =
            |totals, on_device| Answers { job: u64::MAX, len: pass.len, totals, on_device };
        if self.is_too_small_to_place(pass) {
            let (totals, mut all) = (Totals::default(), Some(0..pass.len));
            // SAFETY: this thread has all of it.
            unsafe { cpu::elementwise::work(pass, || all.take(), &totals, None) };
            return Ok(answers(Ok(totals.merge(&pass.program)).into(), None));
        }
        let work = self.elementwise_work(pass);
        self.place(&work, |site| {
            let totals = Totals::default();
            match site {
                _ if pass.len == 0 => {}
                Site::Cpu => {
                    self.with_host_arrays(pass, |pass| self.run_on_cpu(pass, &work, &totals))?
                }
                Site::Gpu(queue) if pass.is_resident() => {
                    let results = gpu::elementwise::run_resident(queue, pass)?;
                    return Ok(answers(
                        OnceLock::new(),
                        results.map(|results| (queue.clone(), results)),
                    ));
                }
                Site::Gpu(queue) => self.run_streamed(queue, pass, &totals, false)?,
                Site::Both(queue) => self.run_streamed(queue, pass, &totals, true)?,
            }
            Ok(answers(Ok(totals.merge(&pass.program)).into(), None))
        })
    }

    /// Whether placing a pass would be a good part of its time. It spares the smallest calls that.
    fn is_too_small_to_place(&self, pass: &Pass<'_>) -> bool {
        const SMALL_WORK: usize = 1 << 18;
        matches!(self.placement, Placement::Auto | Placement::Cpu)
            && self.recorder().is_none()
            && pass.len.saturating_mul(pass.program.cost() + 1) <= SMALL_WORK
            && pass.arrays().all(|(array, _)| !array.is_on_device())
    }

    fn run_on_cpu(&self, pass: &Pass<'_>, work: &Work, totals: &Totals) -> Result<()> {
        let (chunks, threads) = (Chunks::new(pass.len), self.crew(work).threads);
        let most =
            if threads == 1 { pass.len.next_power_of_two() } else { cpu_chunk(pass.len, threads) };
        parallel::workers(threads, |_| {
            // SAFETY: the queue hands out each chunk once.
            unsafe {
                cpu::elementwise::work(pass, || chunks.take_first(most), totals, self.recorder())
            };
            Ok(())
        })
    }

    /// Streams a pass through the GPU. If `shared`, the threads that this does not need compute
    /// from the other end.
    fn run_streamed(
        &self,
        queue: &Queue,
        pass: &Pass<'_>,
        totals: &Totals,
        shared: bool,
    ) -> Result<()> {
        let kernel = gpu::elementwise::Elementwise::compile(queue, pass)?;
        let help = |next: NextChunk<'_>| {
            // SAFETY: each chunk is handed out once.
            unsafe { cpu::elementwise::work(pass, next, totals, self.recorder()) };
            Ok(())
        };
        let threads = parallel::threads();
        let helpers = Helpers { threads, chunk: cpu_chunk(pass.len, threads), work: &help };
        // SAFETY: the kernel was made for this pass.
        unsafe { launching::stream(queue, pass, &kernel, totals, shared.then_some(helpers)) }
    }
}

/// Elements that a thread takes at once: enough to make the taking cheap, and few enough that all
/// threads finish together.
fn cpu_chunk(len: usize, threads: usize) -> usize {
    (len / (4 * threads)).min(1 << 18)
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
