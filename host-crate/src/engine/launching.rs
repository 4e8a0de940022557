//! Running a kernel on a whole pass, wherever its arrays lie.

use crate::engine::Engine;
use crate::expr::Pass;
use crate::gpu::{Launch, Operands, Streamed};
use crate::memory::{Array, Queue};
use crate::parallel::{self, Chunks};
use crate::totals::Totals;
use crate::{Error, Result};

/// How many threads may compute beside the GPU, and the work of each: it takes chunks from the end.
pub type Helpers<'h> = (usize, &'h (dyn Fn(&Chunks) -> Result<()> + Sync));

impl Engine {
    /// Runs `kernel` on every element that `helpers` do not take. A pass on device arrays alone is
    /// only queued; any other is streamed, and has finished when this returns.
    ///
    /// # Safety
    /// The kernel was made for this pass, which has no reductions.
    pub(in crate::engine) unsafe fn launch_over(
        &self,
        queue: &Queue,
        pass: &Pass<'_>,
        kernel: &dyn Launch,
        helpers: Option<Helpers<'_>>,
    ) -> Result<()> {
        if pass.len == 0 {
            return Ok(());
        }
        if pass.arrays().all(|(array, _)| array.is_on_device()) {
            let operands = Operands::claim(queue, pass)?;
            // SAFETY: the caller's contract; the arrays are claimed, and blocks outlast their work.
            return unsafe { kernel.launch(queue, &operands, 0..pass.len, std::ptr::null_mut()) };
        }
        // The slots' streams know nothing of what was queued to prepare for the kernel.
        queue.wait()?;
        let threads = parallel::threads();
        let feeders = if helpers.is_some() { threads.div_ceil(2) } else { threads };
        let streamed = Streamed::prepare(queue, pass, kernel, feeders, helpers.is_some())?;
        let (feeders, chunks, totals) =
            (streamed.workers(), Chunks::new(pass.len), Totals::default());
        let helping = helpers.map_or(0, |(most, _)| threads.saturating_sub(feeders).clamp(1, most));
        parallel::workers(feeders + helping, |number| match helpers {
            Some((_, help)) if number >= feeders => help(&chunks),
            // SAFETY: the queue hands out each chunk once.
            _ => unsafe { streamed.work(&chunks, &totals) },
        })
    }
}

/// Refuses a job that must hold `needed` bytes of device memory, if that is over the budget.
pub fn check_budget(queue: &Queue, needed: usize) -> Result<()> {
    match queue.device.options.budget {
        Some(available) if needed > available => {
            Err(Error::OutOfDeviceMemory { needed, available })
        }
        _ => Ok(()),
    }
}

/// Bytes of these arrays that are on the host.
pub fn host_bytes(arrays: &[Array<'_>]) -> usize {
    arrays.iter().filter(|array| !array.is_on_device()).map(Array::bytes).sum()
}

/// The array itself if it is on the device, or else a copy there.
pub fn on_device<'a>(queue: &Queue, array: &Array<'a>) -> Result<Array<'a>> {
    if array.is_on_device() {
        return Ok(array.clone());
    }
    // SAFETY: the block has room for the copy, which is filled before anybody else sees it.
    unsafe {
        let copy = Array::on_device(&queue.block(array.bytes())?, 0, array.len, array.dtype);
        queue.copy_array(&copy, array)?;
        Ok(copy)
    }
}

/// The pass with its inputs on the device, if they fit there beside `other_bytes`: several
/// launches then cross the link only once.
pub fn resident_if_it_fits<'a>(
    queue: &Queue,
    pass: &Pass<'a>,
    other_bytes: usize,
) -> Result<Pass<'a>> {
    let mut resident = pass.clone();
    let bytes = host_bytes(&pass.inputs);
    if bytes > 0 && bytes + other_bytes <= queue.budget()? {
        for input in &mut resident.inputs {
            *input = on_device(queue, input)?;
        }
    }
    Ok(resident)
}
