//! Brings a job's arrays within a kernel's reach, in chunks that fit the device.
//!
//! Arrays on the device or in pinned memory are used where they lie. The rest are copied, a chunk
//! at a time. Their copies are bound by the host's memory, so overlapping them would gain little.

use std::ops::Range;
use std::sync::Arc;

use kernels::block::look_back::Chain;
use kernels::scan::tile;
use smallvec::SmallVec;

use crate::driver::DeviceBlock;
use crate::expr::Pass;
use crate::gpu::Operands;
use crate::memory::{Array, Queue, Residence};
use crate::profile::Phase;
use crate::{Error, Result};

/// Chunks hold a multiple of this, which is whole tiles of every kernel.
const GRAIN: usize = tile(1);

/// Kernels count in 32 bits.
const LONGEST_CHUNK: usize = 1 << 31;

/// Larger copies are no faster.
const MOST_BYTES: usize = 512 << 20;

/// How a kernel reaches an array.
enum Window {
    InPlace(u64),
    Copy(Arc<DeviceBlock>),
}

pub struct Feed<'a> {
    queue: &'a Queue,
    pass: &'a Pass<'a>,
    outputs: &'a [Array<'a>],
    /// For each input, then each output.
    windows: SmallVec<[Window; 6]>,
    chunk: usize,
    uses_pinned: bool,
}

impl<'a> Feed<'a> {
    /// A chunk may add one element more to each output than it has itself.
    pub fn new(queue: &'a Queue, pass: &'a Pass<'a>, outputs: &'a [Array<'a>]) -> Result<Self> {
        let residence = |array: &Array<'_>| array.residence(queue.info().ordinal);
        let copied = pass
            .inputs
            .iter()
            .chain(outputs)
            .filter(|array| residence(array) == Residence::Ordinary);
        let width: usize = copied.map(|array| array.dtype.size()).sum();
        let budget = queue.device.options.budget.unwrap_or(usize::MAX);
        let fitting = budget
            .min(MOST_BYTES)
            .checked_div(width)
            .map_or(LONGEST_CHUNK, |room| room.saturating_sub(1));
        let chunk = if fitting >= pass.len { pass.len } else { fitting / GRAIN * GRAIN };
        if chunk == 0 {
            let needed = (pass.len.min(GRAIN) + 1) * width;
            return Err(Error::OutOfDeviceMemory { needed, available: budget });
        }

        let mut feed =
            Self { queue, pass, outputs, windows: SmallVec::new(), chunk, uses_pinned: false };
        loop {
            match feed.open_windows() {
                Err(Error::OutOfDeviceMemory { .. }) if feed.chunk > GRAIN => {
                    feed.chunk = (feed.chunk / 2).next_multiple_of(GRAIN);
                }
                opened => return opened.map(|()| feed),
            }
        }
    }

    fn open_windows(&mut self) -> Result<()> {
        self.windows.clear();
        let outputs = self.outputs.iter().map(|output| (output, true));
        for (array, writes) in self.pass.arrays().chain(outputs) {
            self.windows.push(match array.residence(self.queue.info().ordinal) {
                Residence::Ordinary => {
                    Window::Copy(self.queue.block((self.chunk + 1) * array.dtype.size())?)
                }
                Residence::Device => Window::InPlace(self.queue.claim(array, writes)?),
                Residence::Pinned(address) => {
                    self.queue
                        .note_transfer(if writes { Phase::Download } else { Phase::Upload }, array);
                    self.uses_pinned = true;
                    Window::InPlace(address)
                }
            });
        }
        Ok(())
    }

    /// Whether one launch does the job, on device memory alone, so that nothing has to wait for it.
    pub fn is_resident(&self) -> bool {
        let in_place = |window: &Window| matches!(window, Window::InPlace(_));
        self.chunk == self.pass.len && !self.uses_pinned && self.windows.iter().all(in_place)
    }

    pub fn chunks(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.pass.len)
            .step_by(self.chunk)
            .map(|start| start..self.pass.len.min(start + self.chunk))
    }

    /// The operands of a launch on `chunk`, copied up if need be.
    pub fn inputs(&self, chunk: &Range<usize>) -> Result<Operands> {
        let addresses =
            self.pass.inputs.iter().zip(&self.windows).map(|(input, window)| match window {
                Window::InPlace(address) => Ok(address + (chunk.start * input.dtype.size()) as u64),
                // SAFETY: the block is ours, and has room for a chunk.
                Window::Copy(block) => unsafe {
                    let copy = Array::on_device(block, 0, chunk.len(), input.dtype);
                    self.queue.copy_array(&copy, &input.part(chunk.clone()))?;
                    self.queue.claim(&copy, false)
                },
            });
        let mut operands =
            Operands::at(self.pass, addresses.collect::<Result<SmallVec<[u64; 8]>>>()?);
        if self.uses_pinned {
            operands.phase = Phase::LinkAndKernel;
        }
        Ok(operands)
    }

    /// Where a launch writes output `number` from its element `index` on.
    pub fn output(&self, number: usize, index: usize) -> Result<*mut u8> {
        let address = match &self.windows[self.pass.inputs.len() + number] {
            Window::InPlace(address) => {
                address + (index * self.outputs[number].dtype.size()) as u64
            }
            Window::Copy(block) => block.write_on(self.queue.stream())?,
        };
        Ok(address as *mut u8)
    }

    /// Copies down `range` of output `number`, as far as the output reaches, if need be.
    ///
    /// # Safety
    /// The output is a target's array, and the latest launch has written that range.
    pub unsafe fn collect(&self, number: usize, range: Range<usize>) -> Result<()> {
        let Window::Copy(block) = &self.windows[self.pass.inputs.len() + number] else {
            return Ok(());
        };
        let output = &self.outputs[number];
        let part = output.part(range.start.min(output.len)..range.end.min(output.len));
        // SAFETY: the caller's contract.
        unsafe { self.queue.copy_array(&part, &Array::on_device(block, 0, part.len, part.dtype)) }
    }

    /// How many elements ahead a kernel should prefetch; all of them, if it should not.
    ///
    /// On an H100, with 50 MB of cache, 2 to 5 MB ahead is best, and 10 MB is worse than none.
    pub fn ahead(&self) -> usize {
        let cache = self.queue.info().l2_bytes as usize;
        let width: usize = self.pass.inputs.iter().map(|input| input.dtype.size()).sum();
        if self.uses_pinned || self.chunk * width <= cache / 2 {
            return self.chunk;
        }
        (cache / 16 / width).next_multiple_of(GRAIN)
    }

    /// Has `launch` queue a kernel of `blocks` blocks with a fresh chain.
    pub fn with_chain(
        &self,
        blocks: usize,
        launch: impl FnOnce(Chain) -> Result<()>,
    ) -> Result<()> {
        let mut bytes = blocks * Chain::BYTES_PER_BLOCK;
        loop {
            let workspace = self.queue.workspace("chain", bytes)?;
            let epoch = workspace.next_launch();
            if epoch <= Chain::LAST_EPOCH.into() {
                return launch(Chain { words: workspace.address as *mut u64, epoch: epoch as u32 });
            }
            // Its epochs are used up, and a larger one starts afresh.
            bytes *= 2;
        }
    }

    /// Waits for the kernels, if they use the host's memory, and reports their failure.
    pub fn finish(mut self) -> Result<()> {
        if std::mem::take(&mut self.uses_pinned) { self.queue.wait() } else { Ok(()) }
    }
}

impl Drop for Feed<'_> {
    fn drop(&mut self) {
        if self.uses_pinned {
            // A failure is on its way to the caller, who must find nothing still running.
            let _ = self.queue.wait();
        }
    }
}
