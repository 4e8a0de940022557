//! Copies between the host and the device.

use super::{Array, DeviceVec, Queue, Residence, Source, Target, host, ring};
use crate::profile::Phase;
use crate::{Dtype, Element, Error, Result, parallel};

/// Up to this size, the driver's own copy from pageable memory is quicker than waking threads.
pub const DIRECT_BYTES: usize = 256 << 10;

impl Queue {
    /// A device copy of an array.
    pub fn upload<'a, T: Element>(&self, source: impl Into<Source<'a, T>>) -> Result<DeviceVec<T>> {
        let source = source.into();
        // SAFETY: the copy fills it, or it is dropped.
        let mut copy = unsafe { self.allocate(source.array.len) }?;
        self.copy(&mut copy, source)?;
        Ok(copy)
    }

    /// Device copies of small host arrays that each lie in one piece, with one wait for all.
    pub fn upload_together(&self, arrays: &[Array<'_>]) -> Result<Vec<Array<'static>>> {
        // SAFETY: each copy is filled or dropped. The wait ends the copying before the borrow does, even after a failure.
        let upload = |array: &Array<'_>| unsafe {
            let copy = self.allocate_array(array.len, array.dtype)?;
            let (from, to) =
                (array.host_address().expect("it is in one piece"), self.claim(&copy, true)?);
            self.note_transfer(Phase::Upload, array);
            self.copy_over_pcie(Phase::Upload, from, to, array.bytes()).map(|()| copy)
        };
        let copies: Result<_> = arrays.iter().map(upload).collect();
        self.wait().and(copies)
    }

    /// A device copy of a host array, for which it leaves a core to a thread that is busy with something else.
    pub(super) fn upload_beside_caller(&self, host: &Array<'_>) -> Result<Array<'static>> {
        // SAFETY: the copy is filled or dropped.
        let copy = unsafe { self.allocate_array(host.len, host.dtype) }?;
        let transfer =
            Transfer { direction: Phase::Upload, host, device: self.claim(&copy, true)? };
        transfer.run(self, parallel::threads() - 1).map(|()| copy)
    }

    /// A device copy of a kernel's parameters, such as a filter's weights, which must not be written.
    ///
    /// An upload waits for all that is queued. So small ones are kept, and the steps of a loop need none.
    pub fn constants(&self, bytes: &[u8]) -> Result<Array<'static>> {
        const MOST_KEPT: usize = 64;
        const MOST_BYTES: usize = 64 << 10;
        if let Some(kept) = self.device.constants.read().get(bytes) {
            return Ok(kept.clone());
        }
        // SAFETY: the copy is new, and all that a kernel may read of it is filled. That ends before the borrow does.
        let copy = unsafe {
            let copy = self.allocate_array(bytes.len().max(1), Dtype::U8)?;
            self.copy_array(&copy.part(0..bytes.len()), &Source::from(bytes).array).map(|()| copy)
        }?;
        if bytes.len() <= MOST_BYTES {
            let mut kept = self.device.constants.write();
            if kept.len() >= MOST_KEPT {
                kept.clear();
            }
            kept.insert(bytes.into(), copy.clone());
        }
        Ok(copy)
    }

    /// A host copy of a device array. The threads that fill it share its page faults.
    pub fn download<'a, T: Element>(&self, source: impl Into<Source<'a, T>>) -> Result<Vec<T>> {
        self.download_array(&source.into().array)
    }

    /// As [`download`](Self::download), for an array of `T`s.
    pub fn download_array<T: Element>(&self, array: &Array<'_>) -> Result<Vec<T>> {
        assert_eq!(array.dtype, T::DTYPE);
        let room =
            host::output::<T>(self.recorder(), array.len, host::room, || self.device.trim())?;
        // SAFETY: the target is a new vector of the array's type, and is filled or dropped.
        let copy = unsafe {
            let copy = Array::in_room_of(room);
            self.copy_array(&copy, array).map(|()| copy)
        }?;
        Ok(copy.into_vec().expect("a new array is a vector"))
    }

    /// Copies to, from or within the device. Only a copy within it may still be queued afterwards.
    pub fn copy<'a, 'b, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        source: impl Into<Source<'b, T>>,
    ) -> Result<()> {
        // SAFETY: these are a target and a source of one type.
        unsafe { self.copy_array(&target.into().array, &source.into().array) }
    }

    /// # Safety
    /// `to` may be written, and both have elements of one size.
    pub unsafe fn copy_array(&self, to: &Array<'_>, from: &Array<'_>) -> Result<()> {
        if to.len != from.len {
            return Err(Error::LengthMismatch(to.len, from.len));
        }
        let bytes = to.bytes();
        match (to.is_on_device(), from.is_on_device()) {
            _ if bytes == 0 => Ok(()),
            (true, true) => {
                let (from, to) = (self.claim(from, false)?, self.claim(to, true)?);
                // SAFETY: both are claimed, and their blocks outlast the work.
                self.timed(Phase::Kernel, "copy", 2 * bytes, || unsafe {
                    self.stream().copy(to, from, bytes)
                })
            }
            (true, false) => {
                Transfer { direction: Phase::Upload, host: from, device: self.claim(to, true)? }
                    .run(self, usize::MAX)
            }
            (false, _) => {
                Transfer { direction: Phase::Download, host: to, device: self.claim(from, false)? }
                    .run(self, usize::MAX)
            }
        }
    }

    /// Queues a copy over PCIe in `direction`, [`Phase::Upload`] or [`Phase::Download`].
    ///
    /// # Safety
    /// Both ranges stay valid, and free of conflicting access, until the copy has run.
    pub unsafe fn copy_over_pcie(
        &self,
        direction: Phase,
        host: *mut u8,
        device: u64,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        self.timed(direction, direction.name(), bytes, || unsafe {
            match direction {
                Phase::Upload => self.stream().upload(device, host, bytes),
                _ => self.stream().download(host, device, bytes),
            }
        })
    }

    /// Notes in the profile that a host array is about to cross PCIe.
    pub fn note_transfer(&self, direction: Phase, array: &Array<'_>) {
        if let Some(recorder) = self.recorder() {
            let pinned = array.residence(self.info().ordinal) != Residence::Pageable;
            recorder.transfer(direction, array.identity().0, array.bytes(), pinned);
        }
    }
}

/// A host array on its way to or from a claimed device address.
pub(super) struct Transfer<'a> {
    pub direction: Phase,
    pub host: &'a Array<'a>,
    pub device: u64,
}

impl Transfer<'_> {
    fn run(&self, queue: &Queue, most_threads: usize) -> Result<()> {
        queue.note_transfer(self.direction, self.host);
        let bytes = self.host.bytes();
        let direct = bytes <= DIRECT_BYTES
            || queue.device.options.naive
            || self.host.residence(queue.info().ordinal) != Residence::Pageable;
        if let Some(address) = self.host.host_address().filter(|_| direct) {
            // SAFETY: the wait ends the copy before the borrow does, even after a failure.
            let queued =
                unsafe { queue.copy_over_pcie(self.direction, address, self.device, bytes) };
            return queued.and(queue.wait());
        }

        // The slots' streams know nothing of the claim, so what it waits for has to be over.
        queue.wait()?;
        ring::run(queue, self, most_threads.min(parallel::threads()))
    }
}
