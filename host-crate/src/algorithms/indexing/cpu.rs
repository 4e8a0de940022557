//! Gather, scatter and sorted search on the CPU.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, AtomicPtr, AtomicU64, Ordering::Relaxed};

use parking_lot::RwLock;

use super::searching::Searcher;
use super::{Indexer, Indexing};
use crate::algorithms::{Cpu, Operands, fill};
use crate::cpu::{Block, Evaluator, ThreadBudget, vectorized};
use crate::program::Pass;
use crate::{Element, Result, parallel, with_dtype};

/// Writes of a scatter that a thread sorts at once.
const ROUND: usize = 1 << 15;

/// Elements of a scatter's target that belong to one thread before the next has its turn.
const STRIPE: usize = 1 << 10;

/// A target of this size stays in the caches.
const CACHED_BYTES: usize = 8 << 20;

/// # Safety
/// As for [`Algorithm::cpu`](super::Algorithm::cpu).
pub unsafe fn run(
    &Indexer { indexing, ref subject }: &Indexer,
    cx: &dyn Cpu,
    operands: &Operands<'_>,
) -> Result<()> {
    let (pass, output, bounds) = (&operands.pass, &operands.outputs[0], Bounds::default());
    let for_each_block = |visit: &(dyn Fn(&Block<'_>) + Sync)| {
        cx.sweep(usize::MAX, &|chunks| {
            let mut evaluator = Evaluator::new(pass);
            chunks.for_each(|chunk| evaluator.for_each_block(chunk, visit));
            Ok(())
        })
    };
    // SAFETY: the caller's contract, and each block is one worker's.
    unsafe {
        if indexing == Indexing::Scatter {
            for_each_block(&|block| _ = bounds.check(block, output.len))?;
            subject.check_bounds(&[bounds.0.into_inner()], output.len)?;
            return with_dtype!(output.dtype, T => scatter::<T>(cx.threads(), pass, &mut *output.elements()));
        }
        if indexing == Indexing::Raise {
            let table = &*(output.elements::<i64>() as *const [AtomicI64]);
            for_each_block(&|block| {
                let indices = bounds.check(block, table.len()).unwrap_or_default();
                for (&index, &value) in indices.iter().zip(block.result(1)) {
                    // Few values are records, so the threads seldom take a cache line from each other.
                    if table[index as usize].load(Relaxed) < value {
                        table[index as usize].fetch_max(value, Relaxed);
                    }
                }
            })?;
            return subject.check_bounds(&[bounds.0.into_inner()], output.len);
        }
        with_dtype!(operands.table().dtype, T => {
            let table = &*operands.table().elements::<T>();
            match indexing {
                Indexing::Search(side) => {
                    let searcher = Searcher::new(table, side, pass.len);
                    for_each_block(&|block| {
                        fill(output, block.range.clone(), |ranks| searcher.rank(block.result(0), ranks))
                    })
                }
                _ => for_each_block(&|block| {
                    fill(output, block.range.clone(), |elements: &mut [T]| {
                        let indices = bounds.check(block, table.len()).unwrap_or_default();
                        elements.iter_mut().zip(indices).for_each(|(to, &at)| *to = table[at as usize]);
                    })
                }),
            }
        })?;
    }
    cx.report(0, [bounds.0.into_inner()].into_iter().collect());
    Ok(())
}

/// The summary, as several threads find it.
#[derive(Default)]
pub struct Bounds(pub AtomicU64);

impl Bounds {
    /// Whether no index before this position has been found out of range.
    pub fn hold_before(&self, position: usize) -> bool {
        !self.0.load(Relaxed) >= position as u64
    }

    /// The block's indices, if all are below `len`.
    pub fn check<'b>(&self, block: &'b Block<'_>, len: usize) -> Option<&'b [u64]> {
        let (indices, is_outside) = (block.result::<u64>(0), |index: &u64| *index >= len as u64);
        if !vectorized(
            #[inline(always)]
            || indices.iter().fold(false, |any, index| any | is_outside(index)),
        ) {
            return Some(indices);
        }
        let position = block.range.start + indices.iter().position(is_outside)?;
        self.0.fetch_max(!(position as u64), Relaxed);
        None
    }
}

/// Writes the pass's second result to `target` at its first, which is in range, as if in order.
///
/// Each round, every thread sorts some writes by the thread that owns their stripe, and then each
/// owner makes its writes in the order of the threads.
fn scatter<T: Element>(threads: ThreadBudget<'_>, pass: &Pass<'_>, target: &mut [T]) -> Result<()> {
    let owners = parallel::floor_power_of_two(threads.count);
    // Sorting the writes costs more than making them in a cache.
    if owners == 1 || owners == 2 && size_of_val(target) <= CACHED_BYTES {
        threads.timed(|| for_each_write(pass, 0..pass.len, |index, value| target[index] = value));
        return Ok(());
    }
    let (len, target) = (target.len(), AtomicPtr::new(target.as_mut_ptr()));
    let outboxes: Vec<_> =
        (0..threads.count).map(|_| RwLock::new(vec![Vec::<(usize, T)>::new(); owners])).collect();
    for round in (0..pass.len).step_by(threads.count * ROUND) {
        ThreadBudget { name: "sort writes", ..threads }.run(&|thread| {
            let outbox = &mut **outboxes[thread].write();
            outbox.iter_mut().for_each(Vec::clear);
            let [start, end] = [thread, thread + 1].map(|part| pass.len.min(round + part * ROUND));
            for_each_write(pass, start..end, |index, value| {
                outbox[(index / STRIPE) & (owners - 1)].push((index, value))
            });
        })?;
        ThreadBudget { count: owners, ..threads }.run(&|owner| {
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

/// Calls `write` with each index and value in `range` of a scatter's pass, in order.
fn for_each_write<T: Element>(
    pass: &Pass<'_>,
    range: Range<usize>,
    mut write: impl FnMut(usize, T),
) {
    Evaluator::new(pass).for_each_block(range, |block| {
        let writes = block.result::<u64>(0).iter().zip(block.result(1));
        writes.for_each(|(&index, &value)| write(index as usize, value));
    });
}
