//! Maps and reductions.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Engine, Site};
use crate::expr::{AnyExpr, Expr, IntoExpr, Job, Number, Pass, Reduction, Ticket};
use crate::gpu::{self, Streamed};
use crate::memory::{DeviceVec, Queue, Target};
use crate::parallel::{self, Chunks};
use crate::plan::{Explanation, Placement, Work};
use crate::totals::{Partials, Totals};
use crate::{Element, Error, Result, cpu};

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
        let pass = Pass::of_values(&[&AnyExpr::from(values.into_expr())])?;
        let mut output = self.new_output(pass.len)?;
        self.store(pass, (&mut output).into())?;
        Ok(output)
    }

    /// The elements of an expression, in the GPU's memory.
    pub fn eval_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
    ) -> Result<DeviceVec<T>> {
        let pass = Pass::of_values(&[&AnyExpr::from(values.into_expr())])?;
        // SAFETY: the pass fills it, or it is dropped.
        let mut output = unsafe { self.queue()?.allocate(pass.len) }?;
        self.store(pass, (&mut output).into())?;
        Ok(output)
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
    /// GPU fails midway, the error is [`Error::PartlyUpdated`].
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

    /// Runs a pass of one result into `target`, which has its length.
    fn store<'a, T: Element>(&self, mut pass: Pass<'a>, target: Target<'a, T>) -> Result<()> {
        assert!(target.array.len == pass.len && pass.program.results[0].1 == T::DTYPE);
        // SAFETY: just checked.
        unsafe { pass.store_next(target.array) };
        self.run_pass(&pass).map(drop)
    }

    fn elementwise_work(&self, pass: &Pass<'_>) -> Work {
        let name = if pass.program.folds.is_empty() { "map" } else { "reduction" };
        let is_ready = |device| gpu::elementwise::is_compiled(device, &pass.program);
        let needs_compile = !self.started_device().is_some_and(is_ready);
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
                Site::Gpu(queue)
                    if work.has_device_data()
                        && pass.arrays().all(|(array, _)| array.is_on_device()) =>
                {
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
        let (chunks, threads) = (Chunks::new(pass.len), self.threads_for(work));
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
        let threads = parallel::threads();
        let kernel = gpu::elementwise::Elementwise::compile(queue, pass)?;
        let streamed = Streamed::prepare(
            queue,
            pass,
            &kernel,
            if shared { threads.div_ceil(2) } else { threads },
            shared,
        )?;
        let workers = if shared { threads.max(streamed.workers() + 1) } else { streamed.workers() };
        let (chunks, cpu_has_written) = (Chunks::new(pass.len), AtomicBool::new(false));
        let next_for_cpu = || {
            chunks
                .take_last(cpu_chunk(pass.len, threads))
                .inspect(|_| cpu_has_written.store(true, Ordering::Relaxed))
        };
        // SAFETY: the queue hands out each chunk once.
        let outcome = parallel::workers(workers, |number| unsafe {
            if number < streamed.workers() {
                return streamed.work(&chunks, totals);
            }
            cpu::elementwise::work(pass, next_for_cpu, totals, self.recorder());
            Ok(())
        });
        let changed =
            !pass.updated.is_empty() && (streamed.has_written() || cpu_has_written.into_inner());
        outcome.map_err(|error| if changed { Error::PartlyUpdated(Box::new(error)) } else { error })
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
