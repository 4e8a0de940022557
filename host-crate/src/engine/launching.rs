//! Running a kernel on a whole pass, wherever its arrays lie, perhaps with the CPU beside it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Result;
use crate::expr::Pass;
use crate::gpu::{Launch, Operands, Streamed};
use crate::memory::Queue;
use crate::parallel::{self, Chunks};
use crate::totals::Totals;

/// Gives a worker its next chunk.
pub(super) type NextChunk<'n> = &'n dyn Fn() -> Option<Range<usize>>;

/// The threads that compute beside the GPU. They take chunks from the end of the pass.
#[derive(Clone, Copy)]
pub(super) struct Helpers<'h> {
    /// The most threads that are of use.
    pub threads: usize,
    /// The most elements that one takes at once.
    pub chunk: usize,
    pub work: &'h (dyn Fn(NextChunk<'_>) -> Result<()> + Sync),
}

/// Runs `kernel` on every element that `helpers` do not take. A pass on device arrays alone is only
/// queued; any other, even one without arrays, has finished when this returns, so the planner can
/// learn its time.
///
/// # Safety
/// The kernel was made for this pass, which has no reductions.
pub(super) unsafe fn launch(
    queue: &Queue,
    pass: &Pass<'_>,
    kernel: &dyn Launch,
    helpers: Option<Helpers<'_>>,
) -> Result<()> {
    if pass.len == 0 {
        return Ok(());
    }
    if pass.is_resident() {
        let operands = Operands::claim(queue, pass)?;
        // SAFETY: the caller's contract; the arrays are claimed, and blocks outlast their work.
        return unsafe { kernel.launch(queue, &operands, 0..pass.len, std::ptr::null_mut()) };
    }
    // The slots' streams know nothing of what was queued to prepare for the kernel.
    queue.wait()?;
    // SAFETY: the caller's contract.
    unsafe { stream(queue, pass, kernel, &Totals::default(), helpers) }
}

/// Streams through `kernel` every element that `helpers` do not take, and adds the reductions of
/// its chunks to `totals`.
///
/// # Safety
/// The kernel was made for this pass.
pub(super) unsafe fn stream(
    queue: &Queue,
    pass: &Pass<'_>,
    kernel: &dyn Launch,
    totals: &Totals,
    helpers: Option<Helpers<'_>>,
) -> Result<()> {
    let threads = parallel::threads();
    let most_feeders = if helpers.is_some() { threads.div_ceil(2) } else { threads };
    let streamed = Streamed::prepare(queue, pass, kernel, most_feeders, helpers.is_some())?;
    let feeders = streamed.workers();
    let helping =
        helpers.map_or(0, |helpers| threads.saturating_sub(feeders).clamp(1, helpers.threads));

    let (chunks, cpu_has_written) = (Chunks::new(pass.len), AtomicBool::new(false));
    let outcome = parallel::workers(feeders + helping, |number| match helpers {
        Some(Helpers { chunk, work, .. }) if number >= feeders => work(&|| {
            chunks.take_last(chunk).inspect(|_| cpu_has_written.store(true, Ordering::Relaxed))
        }),
        // SAFETY: the queue hands out each chunk once.
        _ => unsafe { streamed.work(&chunks, totals) },
    });
    let changed = streamed.has_written() || cpu_has_written.into_inner();
    outcome.map_err(|error| if changed { pass.failed_midway(error) } else { error })
}
