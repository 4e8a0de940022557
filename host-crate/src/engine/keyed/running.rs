//! Placing and running the keyed operations.

use crate::cpu::keyed::Keys;
use crate::engine::stand_ins::{Reach, host_bytes};
use crate::engine::{Engine, Site, launching};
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
            Site::Cpu => self.with_keys(lookup, &work, |keys| {
                self.reading(&lookup.array, |source| {
                    self.writing(&output, false, |output| keys.gather(source, output))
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
        let search = |keys: Keys<'_>, sorted: &[T], output: &mut [u64]| {
            if after_equals {
                keys.search::<T, true>(sorted, output)
            } else {
                keys.search::<T, false>(sorted, output)
            }
        };
        self.place(&work, |site| match site {
            Site::Cpu => self.with_keys(lookup, &work, |keys| {
                self.reading(&lookup.array, |sorted| {
                    self.writing(&output, false, |output| search(keys, sorted, output))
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
            Site::Cpu => self.with_keys(&lookup, &work, |keys| {
                lookup.check(keys.first_stray(lookup.array.len)?)?;
                self.writing(&target, true, |target| keys.scatter(target))
            }),
            Site::Gpu(queue) | Site::Both(queue) => {
                queue.check_budget(work.device_bytes)?;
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
        Work {
            variant: work.variant ^ u64::from(array.bytes().max(1).ilog2()),
            reads: Traffic::of(pass.inputs.iter().chain([array]), self.ordinal()),
            cpu_cost: work.cpu_cost + 8.0 * f64::from(accesses),
            gpu_cost: work.gpu_cost + 16.0 * f64::from(accesses),
            cpu_extra_bytes: missed_bytes,
            gpu_extra_bytes: missed_bytes,
            extra_launches: 3,
            device_bytes: host_bytes([array]),
            needs_compile: self.needs_compile(|device| {
                lookup.action.is_compiled(device, array.dtype, &pass.program)
            }),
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
        queue.check_budget(host_bytes([&lookup.array]))?;
        let (array, scratch) =
            (self.within(&lookup.array, Reach::Device)?, Scratch::new(queue, 0)?);
        // SAFETY: the caller's contract.
        unsafe {
            let kernel = Kernel::prepare(queue, lookup.action, pass, &array, &scratch)?;
            launching::launch(queue, pass, &kernel, None)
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
        let pass = self.resident_if_it_fits(&lookup.pass, device_bytes)?;
        let (array, scratch) =
            (self.within(&lookup.array, Reach::Device)?, Scratch::new(queue, lookup.array.len)?);
        // SAFETY: the caller's contract; all claims are made before the scatter.
        unsafe {
            let run = |action| {
                let kernel = Kernel::prepare(queue, action, &pass, &array, &scratch)?;
                launching::launch(queue, &pass, &kernel, None)
            };
            run(Action::Claim)?;
            lookup.check(scratch.first_stray(queue)?)?;
            run(Action::Scatter)?;
            self.mirror(&lookup.array, &array, array.len)
        }
    }

    fn with_keys<R>(
        &self,
        lookup: &Lookup<'_>,
        work: &Work,
        run: impl FnOnce(Keys<'_>) -> Result<R>,
    ) -> Result<R> {
        self.with_host_arrays(&lookup.pass, |pass| run(Keys { pass, crew: self.crew(work) }))
    }

    /// Shows `read` an array as one slice, which may be a copy.
    fn reading<T: Element, R>(
        &self,
        array: &Array<'_>,
        read: impl FnOnce(&[T]) -> Result<R>,
    ) -> Result<R> {
        let array = self.within(array, Reach::Slice)?;
        // SAFETY: the array borrows or owns these elements.
        read(unsafe { &*array.elements() })
    }

    /// Shows `write` a target as one slice, which may be a copy: of zeros, unless `keep` is set.
    fn writing<T: Element, R>(
        &self,
        target: &Target<'_, T>,
        keep: bool,
        write: impl FnOnce(&mut [T]) -> Result<R>,
    ) -> Result<R> {
        let array = &target.array;
        // SAFETY: the target borrows its elements mutably, any room is on the host and is ours, and
        // nothing else uses either meanwhile.
        unsafe {
            let slice = if keep {
                self.within(array, Reach::Slice)
            } else {
                self.room_for(array, Reach::Slice)
            }?;
            let result = write(&mut *slice.elements())?;
            self.mirror(array, &slice, array.len).map(|()| result)
        }
    }
}
