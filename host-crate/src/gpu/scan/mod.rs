//! Scans on the GPU.

mod feed;

pub(super) use feed::Feed;
use kernels::scan::{OperatorKind, Order, Scan, WARPS, tile};
use kernels::simt::memory::group_alignment;
use kernels::simt::warp::WARP_SIZE;

use super::fuse;
use crate::Result;
use crate::codegen::Library;
use crate::expr::Pass;
use crate::memory::{Array, Queue};

pub(super) const THREADS: usize = WARPS * WARP_SIZE;

/// The skeleton that scans the pass's result.
pub fn entry(pass: &Pass<'_>, operator: OperatorKind) -> String {
    format!("{}_{}", operator.name(), pass.program.results[0].1.size())
}

/// Scans the pass's result, which is not empty, into `output`. On device data it only queues that.
///
/// # Safety
/// `output` is a target's array, of the result's type and length.
pub unsafe fn scan(
    queue: &Queue,
    pass: &Pass<'_>,
    (operator, order): (OperatorKind, Order),
    exclusive: bool,
    output: &Array<'_>,
) -> Result<()> {
    let kernel = fuse(queue, Library::Scan, &entry(pass, operator), THREADS, pass)?;
    let feed = Feed::new(queue, pass, std::slice::from_ref(output))?;
    // SAFETY: each launch writes it before it is read.
    let mut total = unsafe { queue.allocate::<u64>(1) }?;
    let (size, mut seed) = (output.dtype.size(), operator.seed(order));
    for chunk in feed.chunks() {
        let (operands, output) = (feed.inputs(&chunk)?, feed.output(0, chunk.start)?);
        let mut extent = operands.extent(chunk.start, chunk.len());
        if !output.addr().is_multiple_of(group_alignment(size)) {
            extent.aligned_len = 0;
        }
        let (blocks, carry) = (chunk.len().div_ceil(tile(size)), queue.write(&mut total)?);
        feed.with_chain(blocks, |chain| {
            let arguments =
                Scan { extent, ahead: feed.ahead(), output, chain, order, seed, carry, exclusive };
            // SAFETY: the feed's arrays hold the chunk, and outlast the launch.
            unsafe { kernel.launch(queue, blocks, &arguments, &operands) }
        })?;
        if chunk.end < pass.len {
            seed = queue.download(&total)?[0];
        }
        // SAFETY: the caller's contract, and the launch has written the chunk.
        unsafe { feed.collect(0, chunk) }?;
    }
    feed.finish()
}
