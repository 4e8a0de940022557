//! Making containers, and copying between them.

use super::Engine;
use crate::expr::input;
use crate::memory::{Array, DeviceVec, PinnedVec, Source, Target};
use crate::plan::Placement;
use crate::profile::Phase;
use crate::record;
use crate::{Element, Error, Result};

/// Containers. Ordinary memory is staged by all threads, and pinned memory is copied directly.
///
/// Each of these fails if memory is short, or if it needs a GPU and there is none to use.
impl Engine {
    /// A copy of an array in the GPU's memory.
    pub fn upload<'a, T: Element>(&self, source: impl Into<Source<'a, T>>) -> Result<DeviceVec<T>> {
        let source = source.into();
        self.executor.with_room(|| self.queue()?.upload(source.clone()))
    }

    /// Device memory that another CUDA library has allocated, with no copy. It waits for all work on the GPU.
    /// `owner` is dropped once the vector is, and the work queued on that has run.
    ///
    /// ```no_run
    /// use breakeven::{Engine, input};
    /// use cust::memory::DeviceBuffer;
    ///
    /// let _context = cust::quick_init()?;
    /// let theirs = DeviceBuffer::from_slice(&[1.0_f32, 2.0, 3.0])?;
    /// let (engine, address, len) = (Engine::new(), theirs.as_device_ptr().as_raw(), theirs.len());
    /// // SAFETY: the buffer holds these elements, and nobody else can reach it now.
    /// let ours = unsafe { engine.adopt::<f32>(address, len, theirs) }?;
    /// assert_eq!(engine.sum(input(&ours))?, 6.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Safety
    /// While `owner` lives, `address` is that of `len` valid elements in the primary context of this engine's GPU.
    /// Others use them only after [`wait`](Self::wait), and have finished before the vector is used again.
    pub unsafe fn adopt<T: Element>(
        &self,
        address: u64,
        len: usize,
        owner: impl Send + Sync + 'static,
    ) -> Result<DeviceVec<T>> {
        if !address.is_multiple_of(size_of::<T>() as u64) {
            return Err(Error::Invalid(format!("{address:#x} is not aligned for {}", T::DTYPE)));
        }
        // SAFETY: the caller's contract.
        Ok(DeviceVec::from_array(unsafe {
            let block =
                self.executor.foreign_block((address, len * size_of::<T>()), Box::new(owner))?;
            Array::on_device(&block, 0, len, T::DTYPE)
        }))
    }

    /// A copy of an array in ordinary memory.
    pub fn download<'a, T: Element>(&self, source: impl Into<Source<'a, T>>) -> Result<Vec<T>> {
        let source = source.into();
        if source.array.is_on_device() {
            self.queue()?.download(source)
        } else {
            self.on(Placement::Cpu).eval(input(source))
        }
    }

    /// Copies an array to another of the same length, wherever each lies.
    pub fn copy<'a, 'b, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        source: impl Into<Source<'b, T>>,
    ) -> Result<()> {
        let (target, source) = (target.into(), source.into());
        if target.array.is_on_device() || source.array.is_on_device() {
            self.queue()?.copy(target, source)
        } else {
            self.on(Placement::Cpu).eval_into(target, input(source))
        }
    }

    /// `len` zeros in pinned memory. It starts the GPU; with none to use, the memory is ordinary.
    pub fn pinned<T: Element>(&self, len: usize) -> Result<PinnedVec<T>> {
        let device = match self.queue() {
            Ok(queue) => Some(&*queue.device),
            Err(Error::NoGpu(_) | Error::GpuLost(_)) => None,
            Err(error) => return Err(error),
        };
        let bytes = len.saturating_mul(size_of::<T>());
        record::timed(self.executor.recorder(), Phase::Allocate, "pinned memory", bytes, || {
            PinnedVec::zeros(device, len)
        })
    }

    /// A copy of an array in pinned memory, as from [`pinned`](Self::pinned).
    pub fn pin<'a, T: Element>(&self, source: impl Into<Source<'a, T>>) -> Result<PinnedVec<T>> {
        let source = source.into();
        let mut copy = self.pinned(source.array.len)?;
        self.copy(&mut copy, source)?;
        Ok(copy)
    }
}
