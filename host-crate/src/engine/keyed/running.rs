//! Placing and running the keyed operations.

use std::slice;

use crate::cpu::keyed::Crew;
use crate::engine::histogram::launching::{
    check_budget, host_bytes, on_device, resident_if_it_fits,
};
use crate::engine::{Engine, Site};
use crate::expr::{AnyExpr, Pass};
use crate::gpu::keyed::{Action, Kernel, Scratch};
use crate::memory::{Array, Queue, Target, host};
use crate::plan::{Traffic, Work};
use crate::{Element, Error, Result};

/// Arrays up to this size stay in the caches, on either device, however they are read.
const CACHED_BYTES: usize = 2 << 20;

/// An action, the array that it works on, and a pass that is as the action says but has no output.
pub(super) struct Lookup<'a> {
    pub action: Action,
    pub array: Array<'a>,
    pub pass: Pass<'a>,
}

impl<'a> Lookup<'a> {
    /// The pass as the GPU runs it, which writes `output` itself rather than a result to it.
    fn writing(&self, output: &Array<'a>) -> Result<Pass<'a>> {
        if output.len != self.pass.len {
            return Err(Error::LengthMismatch(output.len, self.pass.len));
        }
        let mut pass = self.pass.clone();
        pass.outputs.push(output.clone());
        pass.program.stored = 1;
        Ok(pass)
    }

    fn check(&self, first_stray: Option<usize>) -> Result<()> {
        first_stray.map_or(Ok(()), |position| {
            let len = self.array.len;
            Err(Error::Invalid(format!("the index at position {position} is out of range: it must be at least 0 and below {len}")))
        })
    }
}

impl Engine {
    /// `T` is the type of the lookup's array.
    pub(super) fn run_gather<T: Element>(
        &self,
        lookup: &Lookup<'_>,
        output: Target<'_, T>,
    ) -> Result<()> {
        let pass = lookup.writing(&output.array)?;
        let work = self.keyed_work("gather", lookup, &pass, 1);
        let first_stray = self.place(&work, |site| match site {
            Site::Cpu => self.with_crew(lookup, &work, |crew| {
                self.reading(&lookup.array, |source| {
                    self.writing(&output, false, |output| crew.gather(source, output))
                })
            }),
            Site::Gpu(queue) | Site::Both(queue) => {
                // SAFETY: the output is a target of the array's type.
                unsafe { self.look_up_on_gpu(queue, lookup, &pass) }?.first_stray(queue)
            }
        })?;
        lookup.check(first_stray)
    }

    /// `T` is the type of the lookup's array.
    pub(super) fn run_search<T: Element>(
        &self,
        lookup: &Lookup<'_>,
        output: Target<'_, u64>,
    ) -> Result<()> {
        let pass = lookup.writing(&output.array)?;
        let work = self.keyed_work("search", lookup, &pass, lookup.array.len.max(1).ilog2() + 1);
        let after_equals = lookup.action == Action::Search { after_equals: true };
        let search = |crew: Crew<'_>, sorted: &[T], output: &mut [u64]| {
            if after_equals {
                crew.search::<T, true>(sorted, output)
            } else {
                crew.search::<T, false>(sorted, output)
            }
        };
        self.place(&work, |site| match site {
            Site::Cpu => self.with_crew(lookup, &work, |crew| {
                self.reading(&lookup.array, |sorted| {
                    self.writing(&output, false, |output| search(crew, sorted, output))
                })
            }),
            Site::Gpu(queue) | Site::Both(queue) => {
                // SAFETY: the output is a target of `u64`s.
                unsafe { self.look_up_on_gpu(queue, lookup, &pass) }.map(drop)
            }
        })
    }

    /// `indices` are `u64`s, and `values` are `T`s.
    pub(super) fn run_scatter<T: Element>(
        &self,
        target: Target<'_, T>,
        indices: &AnyExpr<'_>,
        values: &AnyExpr<'_>,
    ) -> Result<()> {
        let lookup = Lookup {
            action: Action::Scatter,
            array: target.array.clone(),
            pass: Pass::of_values(&[indices, values])?,
        };
        let mut work = self.keyed_work("scatter", &lookup, &lookup.pass, 2);
        work.writes = Traffic::of([&lookup.array], self.ordinal());
        work.device_bytes += lookup.array.len * size_of::<u64>();
        self.place(&work, |site| match site {
            Site::Cpu => self.with_crew(&lookup, &work, |crew| {
                lookup.check(crew.first_stray(lookup.array.len)?)?;
                self.writing(&target, true, |target| crew.scatter(target))
            }),
            Site::Gpu(queue) | Site::Both(queue) => {
                check_budget(queue, work.device_bytes)?;
                // SAFETY: the array is a target's, and the pass gives its type second.
                unsafe { self.scatter_on_gpu(queue, &lookup, work.device_bytes) }
            }
        })
    }

    /// The work of a lookup that reaches into its array `accesses` times for each element.
    fn keyed_work(
        &self,
        name: &'static str,
        lookup: &Lookup<'_>,
        pass: &Pass<'_>,
        accesses: u32,
    ) -> Work {
        let (work, array) = (self.work_of(name, pass), &lookup.array);
        // Only a search's last steps leave the part of the array that every search passes through.
        let misses = accesses
            .min((array.bytes() / CACHED_BYTES).checked_ilog2().map_or(0, |steps| steps + 1));
        let missed_bytes = f64::from(misses) * pass.len as f64 * host::LINE as f64;
        let is_ready = |device| lookup.action.is_compiled(device, array.dtype, &pass.program);
        Work {
            variant: work.variant ^ u64::from(array.bytes().max(1).ilog2()),
            reads: Traffic::of(pass.inputs.iter().chain([array]), self.ordinal()),
            cpu_cost: work.cpu_cost + 8.0 * f64::from(accesses),
            gpu_cost: work.gpu_cost + 16.0 * f64::from(accesses),
            cpu_extra_bytes: missed_bytes,
            gpu_extra_bytes: missed_bytes,
            extra_launches: 3,
            device_bytes: host_bytes(slice::from_ref(array)),
            needs_compile: !self.started_device().is_some_and(is_ready),
            ..work
        }
    }

    /// # Safety
    /// `pass` is the lookup's, [`writing`](Lookup::writing) a target of the type that it gives.
    unsafe fn look_up_on_gpu(
        &self,
        queue: &Queue,
        lookup: &Lookup<'_>,
        pass: &Pass<'_>,
    ) -> Result<Scratch> {
        check_budget(queue, host_bytes(slice::from_ref(&lookup.array)))?;
        let (array, scratch) = (on_device(queue, &lookup.array)?, Scratch::new(queue, 0)?);
        // SAFETY: the caller's contract.
        unsafe {
            self.launch_over(
                queue,
                pass,
                &Kernel::prepare(queue, lookup.action, pass, &array, &scratch)?,
                None,
            )
        }?;
        Ok(scratch)
    }

    /// # Safety
    /// The lookup is a scatter into a target's array.
    unsafe fn scatter_on_gpu(
        &self,
        queue: &Queue,
        lookup: &Lookup<'_>,
        device_bytes: usize,
    ) -> Result<()> {
        let pass = resident_if_it_fits(queue, &lookup.pass, device_bytes)?;
        let (array, scratch) =
            (on_device(queue, &lookup.array)?, Scratch::new(queue, lookup.array.len)?);
        // SAFETY: the caller's contract; all claims are made before the scatter.
        unsafe {
            let run = |action| {
                self.launch_over(
                    queue,
                    &pass,
                    &Kernel::prepare(queue, action, &pass, &array, &scratch)?,
                    None,
                )
            };
            run(Action::Claim)?;
            lookup.check(scratch.first_stray(queue)?)?;
            run(Action::Scatter)?;
            if lookup.array.is_on_device() {
                Ok(())
            } else {
                queue.copy_array(&lookup.array, &array)
            }
        }
    }

    fn with_crew<R>(
        &self,
        lookup: &Lookup<'_>,
        work: &Work,
        run: impl FnOnce(Crew<'_>) -> Result<R>,
    ) -> Result<R> {
        let (threads, recorder) = (self.threads_for(work), self.recorder());
        self.with_host_arrays(&lookup.pass, |pass| run(Crew { pass, threads, recorder }))
    }

    /// Shows `read` an array as one slice, which may be a copy.
    fn reading<T: Element, R>(
        &self,
        array: &Array<'_>,
        read: impl FnOnce(&[T]) -> Result<R>,
    ) -> Result<R> {
        assert_eq!(array.dtype, T::DTYPE);
        match array.host_address() {
            // SAFETY: the array borrows these elements.
            Some(start) => read(unsafe { slice::from_raw_parts(start.cast(), array.len) }),
            None => read(&self.copy_of(array)?),
        }
    }

    /// Shows `write` a target as one slice, which may be a copy: of zeros, unless `keep` is set.
    fn writing<T: Element, R>(
        &self,
        target: &Target<'_, T>,
        keep: bool,
        write: impl FnOnce(&mut [T]) -> Result<R>,
    ) -> Result<R> {
        let array = &target.array;
        if let Some(start) = array.host_address() {
            // SAFETY: the target borrows these elements mutably, and nothing else uses it meanwhile.
            return write(unsafe { slice::from_raw_parts_mut(start.cast(), array.len) });
        }
        let mut copy = if keep { self.copy_of(array) } else { self.new_output(array.len) }?;
        let result = write(&mut copy)?;
        // SAFETY: the array is a target's, and the copy has its type and length.
        unsafe {
            if array.is_on_device() {
                self.queue()?.copy_array(array, &Target::from(&mut copy).array)?;
            } else {
                array.scatter(0..array.len, copy.as_ptr().cast(), false);
            }
        }
        Ok(result)
    }

    /// The elements of a device array or a batch, which are `T`s.
    fn copy_of<T: Element>(&self, array: &Array<'_>) -> Result<Vec<T>> {
        let mut copy = self.new_output::<T>(array.len)?;
        // SAFETY: the copy has the array's type and length.
        unsafe {
            if array.is_on_device() {
                self.queue()?.copy_array(&Target::from(&mut copy).array, array)?;
            } else {
                array.gather(0..array.len, copy.as_mut_ptr().cast());
            }
        }
        Ok(copy)
    }
}
