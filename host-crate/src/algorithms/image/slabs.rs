//! Takes an image through the GPU in slabs of whole planes, each with the halo that it depends on.
//!
//! A kernel is given the addresses at which the whole images would start, so it never knows of the cuts.

use std::ops::Range;

use kernels::image::{Mode, Samples, Slab};

use super::Launcher;
use crate::algorithms::Operands;
use crate::memory::Array;
use crate::{Error, Result};

/// How two images are made of planes.
pub struct Planes<'p> {
    /// Those of the output.
    pub count: usize,
    /// Elements in a plane of the input, and in one of the output.
    pub lens: [usize; 2],
    /// The input's planes that some of the output's depend on.
    pub halo: &'p dyn Fn(Range<usize>) -> Range<usize>,
}

/// The indices of an axis that stand for those `before` and `after` a range, and for the range itself.
pub fn widened(
    range: Range<usize>,
    [before, after]: [usize; 2],
    len: usize,
    mode: Mode,
) -> Range<usize> {
    let is_cut = range.start < before || range.end + after > len;
    // What is reflected lies no further from the edge than the reach.
    let reach = before.max(after);
    match mode {
        Mode::Wrap | Mode::GridWrap if is_cut => 0..len,
        _ => range.start.saturating_sub(reach)..len.min(range.end + reach),
    }
}

impl Launcher<'_> {
    /// Calls `launch` for each slab, which is as thick as memory allows.
    ///
    /// # Safety
    /// The first output may be written, and `launch` queues what fills its slab of that.
    pub(super) unsafe fn for_each_slab(
        &self,
        operands: &Operands<'_>,
        Planes { count, lens: [from_len, to_len], halo }: Planes<'_>,
        launch: impl Fn(Slab) -> Result<()>,
    ) -> Result<()> {
        let (cx, mut start) = (self.cx, 0);
        let output = &operands.outputs[0];
        let bytes = |planes: Range<usize>| {
            let written = if output.is_on_device() { 0 } else { planes.len() * to_len };
            cx.window_bytes(halo(planes).len() * from_len) + written * output.dtype.size()
        };
        let available = if bytes(0..count) == 0 { 0 } else { cx.budget()? };
        let samples = |window: &Array<'_>, first: usize, writes: bool| {
            let address = self.claim::<u8>(window, writes)?;
            Ok::<_, Error>(Samples {
                first: address.wrapping_sub(first * window.dtype.size()),
                dtype: window.dtype,
            })
        };
        while start < count {
            let mut end = count;
            while bytes(start..end) > available {
                if end == start + 1 {
                    return Err(Error::OutOfDeviceMemory { needed: bytes(start..end), available });
                }
                end = start + (end - start) * 3 / 4;
            }
            let read = halo(start..end);
            let input = cx.window(read.start * from_len..read.end * from_len)?;
            let from = samples(&input, read.start * from_len, false)?;
            // SAFETY: the caller's contract.
            unsafe {
                cx.fill_window(start * to_len..end * to_len, &|window| {
                    launch(Slab { from, to: samples(window, start * to_len, true)?, start, end })
                })
            }?;
            start = end;
        }
        Ok(())
    }
}
