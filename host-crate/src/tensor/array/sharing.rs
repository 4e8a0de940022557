//! Memory that other libraries have too, on the host or on the GPU.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use smallvec::SmallVec;

use super::base::Base;
use super::{NdArray, Runner, slowly};
use crate::cpu::{ThreadBudget, vectorized};
use crate::memory::{Mutable, Owner};
use crate::parallel;
use crate::tensor::Layout;
use crate::{Dtype, Engine, Error, Result};

/// Who else uses an array's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sharing {
    /// Nobody.
    Owned,
    /// Nobody, until it is [given back](NdArray::give_back). Only then are all writes there.
    Lent,
    /// Others may read it between any two calls, but do not write it while a lazy result is pending.
    Borrowed,
    /// Others may read and write it between any two calls. So what reads it is finished at once, or copies it.
    Volatile,
}

/// Where an array lies, as other libraries describe that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawArray {
    /// That of the element whose indices are all 0.
    pub address: usize,
    /// Whether that is an address on the engine's GPU.
    pub on_gpu: bool,
    /// The type of its elements.
    pub dtype: Dtype,
    /// Each axis's length, and its stride in elements.
    pub axes: SmallVec<[(usize, isize); 4]>,
    /// Whether it may be written.
    pub is_writable: bool,
}

impl RawArray {
    /// Whether each of some bytes is 0 or 1, as those of `bool`s must be. Threads share the reading of many.
    pub fn are_bools(bytes: &[u8]) -> bool {
        const PIECE: usize = 512 << 10;
        let are_bools = |bytes: &[u8]| {
            vectorized(
                #[inline(always)]
                || bytes.iter().fold(0, |all, byte| all | byte),
            ) <= 1
        };
        if bytes.len() <= 2 * PIECE {
            return are_bools(bytes);
        }
        let (all_are, pieces) = (AtomicBool::new(true), bytes.len().div_ceil(PIECE));
        let threads = ThreadBudget { name: "check", count: parallel::threads(), recorder: None };
        let read = threads.share(pieces, &|numbers| {
            for piece in numbers.filter_map(|number| bytes.chunks(PIECE).nth(number)) {
                all_are.fetch_and(are_bools(piece), Relaxed);
            }
        });
        read.is_ok() && all_are.into_inner()
    }
}

/// Keeps [exported](NdArray::export) memory where it is, and [volatile](Sharing::Volatile).
#[derive(Clone)]
pub struct Export(#[expect(dead_code, reason = "it is only held")] Arc<Exported>);

impl std::fmt::Debug for Export {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Export")
    }
}

pub(super) struct Exported {
    _base: Arc<Base>,
    /// That of the GPU, if it is there.
    engine: Option<Engine>,
}

impl Drop for Exported {
    /// The other library's kernels may still be queued, on streams that we know nothing of.
    fn drop(&mut self) {
        let _ = self.engine.as_ref().map(|engine| engine.executor.wait_for_all());
    }
}

impl NdArray {
    /// Another library's array, with no copy.
    ///
    /// # Safety
    /// While `owner` lives, all from its least address to its greatest is memory that holds aligned elements,
    /// and others use it only as `sharing` allows.
    pub unsafe fn from_raw(
        runner: &impl Runner,
        raw: &RawArray,
        owner: Owner,
        sharing: Sharing,
    ) -> Result<Self> {
        // SAFETY: the caller's contract.
        let mut arrays =
            unsafe { Self::from_raw_views(runner, std::slice::from_ref(raw), owner, sharing) }?;
        Ok(arrays.swap_remove(0))
    }

    /// The same for views of one type that may overlap, so that a write through one shows in the others.
    ///
    /// # Safety
    /// As for [`from_raw`](Self::from_raw), from the least address of all to the greatest.
    pub unsafe fn from_raw_views(
        runner: &impl Runner,
        views: &[RawArray],
        owner: Owner,
        sharing: Sharing,
    ) -> Result<SmallVec<[Self; 1]>> {
        let (&RawArray { dtype, on_gpu, .. }, size) = (&views[0], views[0].dtype.size());
        if views
            .iter()
            .any(|view| (view.dtype, view.on_gpu) != (dtype, on_gpu) || view.address % size != 0)
        {
            return Err(Error::Invalid("the views are misaligned, or differ in type".into()));
        }
        let layout = |view: &RawArray, first: usize| {
            Layout::strided(
                (view.address / size).wrapping_sub(first) as isize,
                view.axes.iter().copied(),
            )
        };
        let mut reach = None::<Range<usize>>;
        for view in views {
            let layout = layout(view, 0);
            if Layout::checked_len(layout.shape())? > 0 {
                let own = layout.place().reach();
                reach = Some(
                    reach.map_or(own.clone(), |all| all.start.min(own.start)..all.end.max(own.end)),
                );
            }
        }
        let (first, len) = reach.map_or((1, 0), |reach| (reach.start, reach.len()));

        // A lazy write replaces all the elements, and those between the views' are not ours to write.
        let is_dense = |view: &RawArray| layout(view, 0).len() == len && layout(view, 0).is_dense();
        let may_change = sharing == Sharing::Borrowed;
        let sharing = match sharing {
            Sharing::Lent if !views.iter().any(|view| view.is_writable && is_dense(view)) => {
                Sharing::Borrowed
            }
            sharing => sharing,
        };
        // SAFETY: the caller's contract.
        let mut elements = unsafe {
            match on_gpu {
                true => runner.run(|engine| {
                    engine.executor.foreign((first * size) as u64, len, dtype, owner)
                })?,
                false => Mutable::foreign(
                    std::ptr::with_exposed_provenance_mut(first * size),
                    len,
                    dtype,
                    owner,
                ),
            }
        };
        elements.may_change = may_change;
        let base = Arc::new(Base::of_memory(elements, sharing));
        let array = |view: &RawArray| {
            let layout = layout(view, first);
            let layout = if layout.len() == 0 { Layout::row_major(layout.shape()) } else { layout };
            Self {
                base: base.clone(),
                is_writable: view.is_writable && !layout.is_broadcast(),
                layout: Some(layout),
            }
        };
        Ok(views.iter().map(array).collect())
    }

    /// Its elements where they lie, for another library to read and write while the [`Export`] lives.
    /// They are finished by now, whatever stream that library uses.
    pub fn export(&self, runner: &impl Runner) -> Result<(RawArray, Export)> {
        let layout = self.layout(runner)?;
        slowly(runner, self.is_on_gpu(), |engine| {
            let (exported, array) = self.expose(engine, |memory| {
                let exported = memory.exports.upgrade().unwrap_or_else(|| {
                    Arc::new(Exported {
                        _base: self.base.clone(),
                        engine: self.is_on_gpu().then(|| engine.clone()),
                    })
                });
                memory.exports = Arc::downgrade(&exported);
                (exported, memory.elements.array().clone())
            })?;
            let (first, dtype) = (engine.executor.address_of(&array)?, self.dtype());
            let offset = if layout.len() == 0 { 0 } else { layout.offset() as usize };
            let (address, axes) = (first + offset * dtype.size(), layout.axes().collect());
            let raw = RawArray {
                address,
                on_gpu: self.is_on_gpu(),
                dtype,
                axes,
                is_writable: self.is_writable,
            };
            Ok((raw, Export(exported)))
        })
    }

    /// Ends a [loan](Sharing::Lent): every write is in the memory, and nothing lazy reads it any more.
    /// Views of it that are still about become [volatile](Sharing::Volatile), even if this fails.
    pub fn give_back(&self, runner: &impl Runner) -> Result<()> {
        slowly(runner, self.is_on_gpu(), |engine| {
            let end_loan = || self.expose(engine, |memory| memory.sharing = Sharing::Volatile);
            end_loan().inspect_err(|_| {
                self.drop_pending_writes();
                let _ = end_loan();
            })
        })
    }

    /// Forgets those writes to [lent](Sharing::Lent) memory that are not there yet, as after an interrupt.
    pub fn drop_pending_writes(&self) {
        let state = &mut *self.base.state.lock();
        if let Some(memory) = &mut state.memory {
            (memory.is_current, state.value, state.version) = (true, None, state.version + 1);
        }
    }

    /// Brings it to rest, has `share` make its memory volatile, and ends all leases on that.
    fn expose<R>(
        &self,
        engine: &Engine,
        share: impl FnOnce(&mut super::base::Memory) -> R,
    ) -> Result<R> {
        loop {
            self.base.settle(engine)?;
            let mut state = self.base.state.lock();
            if state.is_at_rest() {
                (state.value, state.version) = (None, state.version + 1);
                let memory = state.memory.as_mut().expect("it is at rest");
                let (shared, leases) = (
                    share(memory),
                    memory.elements.leases(0..usize::MAX).cloned().collect::<Vec<_>>(),
                );
                drop(state);
                return leases
                    .iter()
                    .try_for_each(|lease| engine.executor.revoke(lease))
                    .map(|()| shared);
            }
        }
    }
}
