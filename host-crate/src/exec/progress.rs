//! How far an attempt at a task has come, which the CPU and the GPU share.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rayon::iter::{IndexedParallelIterator, ParallelExtend, repeat_n};
use smallvec::SmallVec;

use super::Task;
use crate::algorithms::Access;
use crate::memory::{Array, Queue, Summary, Words, host};
use crate::parallel::{Carry, CarryChain, Chunks, lock_briefly};
use crate::{Dtype, Element, Error, Result, with_dtype};

pub(super) struct Progress {
    /// Of an algorithm that makes one sweep.
    pub chunks: Chunks,
    pub chain: CarryChain,
    summaries: Mutex<SmallVec<[(usize, Words); 1]>>,
    queued: Mutex<Option<(Queue, Array<'static>)>>,
    /// The outputs that have been appended to, by their numbers.
    appended: Mutex<Vec<Option<Array<'static>>>>,
    has_written: AtomicBool,
    pub gpu_has_joined: AtomicBool,
}

impl Progress {
    pub fn new(len: usize) -> Self {
        let (chain, summaries, queued, appended, has_written, gpu_has_joined) = Default::default();
        Self {
            chunks: Chunks::new(len),
            chain,
            summaries,
            queued,
            appended,
            has_written,
            gpu_has_joined,
        }
    }

    pub fn report(&self, start: usize, summary: Words) {
        lock_briefly(&self.summaries).push((start, summary));
    }

    pub fn report_queued(&self, queue: &Queue, summary: Array<'static>) {
        *self.queued.lock() = Some((queue.clone(), summary));
    }

    /// Waits for the one launch that has done all `len` elements of a carried sweep, and gives its count.
    pub fn wait_for_count(&self, len: usize) -> Result<usize> {
        let (queue, summary) = self.queued.lock().take().expect("the launch is queued");
        let words = queue.download_array::<u64>(&summary)?;
        let carry = Carry::default().after(words.try_into().expect("its summary is a carry"));
        self.chain.hand_on(&(0..len), carry);
        Ok(carry.count)
    }

    /// Notes that the caller's own arrays may have begun to change.
    pub fn begin_writing(&self) {
        self.has_written.store(true, Relaxed);
    }

    pub fn has_written(&self) -> bool {
        self.has_written.load(Relaxed)
    }

    /// See [`Context::extend`](crate::algorithms::Context::extend).
    pub unsafe fn extend(&self, output: usize, dtype: Dtype, more: usize) -> Result<Array<'_>> {
        let take = || {
            let mut appended = self.appended.lock();
            let len = appended.len().max(output + 1);
            appended.resize(len, None);
            appended[output].take()
        };
        with_dtype!(dtype, T => {
            let mut elements = take().and_then(|array| array.into_vec::<T>().ok()).unwrap_or_default();
            let old = elements.len();
            lengthen(&mut elements, more)?;
            let array = Array::from_vec(elements);
            // SAFETY: the memory stays where it is until this output is extended again, or taken.
            let added = unsafe { Array::of_slice(array.part(old..old + more).elements::<T>()) };
            self.appended.lock()[output] = Some(array);
            Ok(added)
        })
    }

    /// Puts the appended outputs among the others.
    pub fn take_appended(&mut self, outputs: &mut [Array<'_>]) {
        for (output, appended) in outputs.iter_mut().zip(self.appended.get_mut().drain(..)) {
            if let Some(appended) = appended {
                *output = appended;
            }
        }
    }

    /// The summary of the whole pass. One that a single launch has left stays on the device.
    pub fn summary(&mut self, task: &Task<'_, '_>) -> Result<Summary> {
        let (chunks, queued) = (self.summaries.get_mut(), self.queued.get_mut().take());
        let summary = match queued {
            Some((queue, words)) if chunks.is_empty() => Summary::queued(&queue, words),
            _ if task.algorithm.access() == Access::Carried => {
                let Carry { count, .. } =
                    self.chain.carry_at(task.len()).expect("every chunk has run");
                Summary::known([count as u64][..].into())
            }
            None if chunks.len() == 1 => Summary::known(chunks.remove(0).1),
            queued => {
                if let Some((queue, words)) = queued {
                    chunks.push((0, queue.download_array(&words)?.into()));
                }
                chunks.sort_unstable_by_key(|(start, _)| *start);
                Summary::known(task.algorithm.merge(chunks))
            }
        };
        let table = task.operands.table.as_ref().map_or(0, |table| table.len);
        Ok(summary.judged_by(task.algorithm.verdict(table)))
    }
}

/// Adds zeros, in such a way that all threads share the page faults.
fn lengthen<T: Element>(elements: &mut Vec<T>, more: usize) -> Result<()> {
    if elements.is_empty() {
        return host::zeros(more).map(|zeros| *elements = zeros);
    }
    let bytes = (elements.len() + more) * size_of::<T>();
    elements.try_reserve(more).map_err(|_| Error::OutOfHostMemory(bytes))?;
    crate::parallel::in_pool(|| {
        elements.par_extend(repeat_n(T::default(), more).with_min_len(1 << 18))
    });
    Ok(())
}
