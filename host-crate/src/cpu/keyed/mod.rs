//! Gather, scatter and sorted search on the CPU.

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use kernels::indexing::ranks;
use parking_lot::{Mutex, RwLock};

use super::{Block, Crew, Evaluator, vectorized};
use crate::expr::Pass;
use crate::parallel::{self, Chunks};
use crate::profile::Phase;
use crate::record;
use crate::{Element, Result};

/// Elements that a thread takes at once.
const CHUNK: usize = 1 << 15;

/// Searches that advance in step.
const BATCH: usize = 16;

/// Elements of a scatter's target that belong to one thread before the next has its turn.
const STRIPE: usize = 1 << 10;

/// A pass over host arrays, without outputs, whose elements say where to look in another array.
#[derive(Clone, Copy)]
pub struct Keys<'k> {
    pub pass: &'k Pass<'k>,
    pub crew: Crew<'k>,
}

/// The position of the first index that is out of range, as several threads find it.
struct FirstStray(AtomicUsize);

impl FirstStray {
    fn new() -> Self {
        Self(AtomicUsize::new(usize::MAX))
    }

    /// The block's indices, if all are below `len`.
    fn check<'b>(&self, block: &'b Block<'_>, len: usize) -> Option<&'b [u64]> {
        let (indices, strays) = (block.result::<u64>(0), |index: &u64| *index >= len as u64);
        if !vectorized(
            #[inline(always)]
            || indices.iter().fold(false, |any, index| any | strays(index)),
        ) {
            return Some(indices);
        }
        self.0.fetch_min(block.range.start + indices.iter().position(strays)?, Relaxed);
        None
    }

    fn position(self) -> Option<usize> {
        Some(self.0.into_inner()).filter(|&position| position != usize::MAX)
    }
}

impl Keys<'_> {
    /// Copies the elements of `source` at the pass's indices to `output`. It gives the position of
    /// the first index that is out of range, if any is.
    pub fn gather<T: Element>(self, source: &[T], output: &mut [T]) -> Result<Option<usize>> {
        let first_stray = FirstStray::new();
        self.fill(output, |block, output| {
            let indices = first_stray.check(block, source.len()).unwrap_or_default();
            output
                .iter_mut()
                .zip(indices)
                .for_each(|(place, &index)| *place = source[index as usize]);
        })?;
        Ok(first_stray.position())
    }

    /// Writes the [`ranks`] of the pass's elements in `sorted` to `output`.
    pub fn search<T: Element, const AFTER_EQUALS: bool>(
        self,
        sorted: &[T],
        output: &mut [u64],
    ) -> Result<()> {
        self.fill(output, |block, output| {
            for (output, values) in output.chunks_mut(BATCH).zip(block.result::<T>(0).chunks(BATCH))
            {
                let batch = std::array::from_fn(|index| values[index.min(values.len() - 1)]);
                output.copy_from_slice(
                    &ranks::<T, AFTER_EQUALS, BATCH>(sorted, batch)[..values.len()],
                );
            }
        })
    }

    /// The position of the first of the pass's indices that is not below `len`, if any is.
    pub fn first_stray(self, len: usize) -> Result<Option<usize>> {
        let (first_stray, chunks) = (FirstStray::new(), Chunks::new(self.pass.len));
        Crew { name: "check indices", ..self.crew }.run(&|_| {
            let mut evaluator = Evaluator::new(self.pass);
            while let Some(chunk) = chunks.take_first(CHUNK) {
                evaluator.for_each_block(chunk, |block| _ = first_stray.check(block, len));
            }
        })?;
        Ok(first_stray.position())
    }

    /// Writes the pass's second result to `target` at its first, which is in range, as if in order.
    ///
    /// Each round, every thread sorts a chunk's writes by the thread that owns their stripe, and
    /// then each owner makes its writes in the order of the chunks.
    pub fn scatter<T: Element>(self, target: &mut [T]) -> Result<()> {
        let (pass, owners) = (self.pass, parallel::floor_power_of_two(self.crew.threads));
        if owners == 1 {
            let work = || for_each_write(pass, 0..pass.len, |index, value| target[index] = value);
            record::timed(self.crew.recorder, Phase::Cpu, self.crew.name, 0, work);
            return Ok(());
        }
        let (len, target) = (target.len(), AtomicPtr::new(target.as_mut_ptr()));
        let outboxes: Vec<_> = (0..self.crew.threads)
            .map(|_| RwLock::new(vec![Vec::<(usize, T)>::new(); owners]))
            .collect();
        for round in (0..pass.len).step_by(self.crew.threads * CHUNK) {
            Crew { name: "sort writes", ..self.crew }.run(&|thread| {
                let outbox = &mut **outboxes[thread].write();
                outbox.iter_mut().for_each(Vec::clear);
                let [start, end] =
                    [thread, thread + 1].map(|chunk| pass.len.min(round + chunk * CHUNK));
                for_each_write(pass, start..end, |index, value| {
                    outbox[(index / STRIPE) & (owners - 1)].push((index, value))
                });
            })?;
            Crew { threads: owners, ..self.crew }.run(&|owner| {
                let target = target.load(Relaxed);
                for outbox in &outboxes {
                    for &(index, value) in &outbox.read()[owner] {
                        assert!(index < len);
                        // SAFETY: the element exists, and only its stripe's owner writes it.
                        unsafe { target.add(index).write(value) };
                    }
                }
            })?;
        }
        Ok(())
    }

    /// Has `visit` fill each block's part of `output`.
    fn fill<R: Send>(
        self,
        output: &mut [R],
        visit: impl Fn(&Block<'_>, &mut [R]) + Sync,
    ) -> Result<()> {
        let chunk = (output.len() / (4 * self.crew.threads)).clamp(super::BLOCK, CHUNK);
        let parts = Mutex::new((0..).step_by(chunk).zip(output.chunks_mut(chunk)));
        self.crew.run(&|_| {
            let mut evaluator = Evaluator::new(self.pass);
            for (start, part) in std::iter::from_fn(|| parts.lock().next()) {
                evaluator.for_each_block(start..start + part.len(), |block| {
                    visit(block, &mut part[block.range.start - start..block.range.end - start]);
                });
            }
        })
    }
}

/// Calls `write` with each index and value in `range` of a scatter's pass, in order.
fn for_each_write<T: Element>(
    pass: &Pass<'_>,
    range: std::ops::Range<usize>,
    mut write: impl FnMut(usize, T),
) {
    Evaluator::new(pass).for_each_block(range, |block| {
        block
            .result::<u64>(0)
            .iter()
            .zip(block.result(1))
            .for_each(|(&index, &value)| write(index as usize, value));
    });
}
