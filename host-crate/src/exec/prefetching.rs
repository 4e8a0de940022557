//! Uploads a function's inputs while it is still building its program, if its last call uploaded them.
//!
//! The planner sees only the shorter times. A stage that it has put on the GPU finds its upload done.

use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Executor;
use crate::memory::{Buffer, EarlyCopy};
use crate::parallel;
use crate::plan::{Placement, Readiness};

/// More would take far longer than any program takes to build, and a wrong guess would cost that.
pub(crate) const MOST_PREFETCHED_BYTES: usize = 64 << 20;

/// Kinds of call that are remembered. An engine that meets more starts afresh.
const MOST_KINDS: usize = 256;

/// For each kind of call, which of its inputs the latest one uploaded.
pub(super) type Habits = Mutex<FxHashMap<u64, Vec<bool>>>;

/// One call. When it is dropped, none of its copying is still running.
pub(crate) struct Call {
    executor: Executor,
    kind: u64,
    copies: Vec<Arc<EarlyCopy>>,
}

impl Executor {
    /// Begins a call of `function` on host arrays. It asks for those only if it has a use for them.
    pub fn begin_call(
        &self,
        function: usize,
        inputs: impl FnOnce() -> Vec<Arc<Buffer>>,
    ) -> Option<Call> {
        // A profile shows each upload at the line that needs it.
        let may_gain = matches!(self.placement, Placement::Auto | Placement::Gpu)
            && self.readiness() == Readiness::Started
            && self.recorder().is_none()
            && self.shared.options.device_budget.is_none()
            && parallel::threads() > 1;
        let (inputs, queue) = (may_gain.then(inputs)?, self.queue().ok()?);
        let sizes: Vec<_> = inputs.iter().map(|input| input.room * input.dtype.size()).collect();
        let kind = FxBuildHasher.hash_one((function, self.placement, &sizes));
        let copies: Vec<_> =
            inputs.iter().map(|input| input.early_copy.get_or_init(Arc::default).clone()).collect();

        let habit = self.shared.habits.lock().get(&kind).cloned().unwrap_or_default();
        let (mut due, mut room) = (Vec::new(), MOST_PREFETCHED_BYTES);
        for (((input, copy), bytes), was_uploaded) in
            inputs.iter().zip(&copies).zip(sizes).zip(habit)
        {
            if was_uploaded && bytes <= room {
                room -= bytes;
                copy.order(input, queue);
                due.push(copy.clone());
            }
        }
        if !due.is_empty() {
            let make_all = AssertUnwindSafe(move || due.iter().for_each(|copy| copy.make()));
            parallel::spawn(|| drop(catch_unwind(make_all)));
        }
        Some(Call { executor: self.clone(), kind, copies })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        // From the last, so that no further copy begins while one is waited for.
        let mut habit: Vec<_> = self.copies.iter().rev().map(|copy| copy.end()).collect();
        habit.reverse();
        // A forked child may have been left the lock.
        if let Some(mut habits) = self.executor.shared.habits.try_lock() {
            if habits.len() >= MOST_KINDS {
                habits.clear();
            }
            habits.insert(self.kind, habit);
        }
    }
}
