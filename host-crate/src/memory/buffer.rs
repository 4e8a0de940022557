//! The elements of a tensor, with a copy on the host, on the device, or on both.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::{Array, Detached, EarlyCopy, Extent, Queue, Summary};
use crate::{Dtype, Result, with_dtype};

/// Elements that never change, so every copy of them stays valid.
pub(crate) struct Buffer {
    pub dtype: Dtype,
    /// The length of each copy. The summary may say that only the start of that is filled.
    pub room: usize,
    /// What the stage that made it left, the output's extent, and the length of the stage's pass.
    origin: Option<(Arc<Summary>, Extent, usize)>,
    copies: Mutex<Copies>,
    pub early_copy: OnceLock<Arc<EarlyCopy>>,
    /// The elements that programs have read, counting each program as at most one whole reading.
    served: AtomicUsize,
    /// Whether its owner may write it between two programs, so that no copy may outlive one.
    may_change: bool,
}

#[derive(Clone)]
struct Copies {
    host: Option<Detached>,
    /// With the queue that made it, unless it is borrowed from a `DeviceVec`.
    device: Option<(Detached, Option<Queue>)>,
}

impl Buffer {
    /// The elements of a user's array.
    pub fn of(array: Detached) -> Self {
        Self::new(array, None, None)
    }

    /// The same, of an array that its owner may write between two programs.
    pub(super) fn of_changing(array: Detached) -> Self {
        Self { may_change: true, ..Self::of(array) }
    }

    /// An output of a stage. If it is on the device, `queue` made it.
    pub fn output(
        array: Detached,
        queue: Option<Queue>,
        origin: (Arc<Summary>, Extent, usize),
    ) -> Self {
        Self::new(array, queue, Some(origin))
    }

    /// Another holder of the same copies, whose further ones are its own.
    pub fn fork(&self) -> Self {
        let copies = Mutex::new(self.copies.lock().clone());
        let (origin, early_copy) = (self.origin.clone(), self.early_copy.clone());
        Self { origin, copies, early_copy, served: 0.into(), ..*self }
    }

    fn new(
        array: Detached,
        queue: Option<Queue>,
        origin: Option<(Arc<Summary>, Extent, usize)>,
    ) -> Self {
        let (dtype, room) = (array.dtype(), array.len());
        let copies = match array.is_on_device() {
            true => Copies { device: Some((array, queue)), host: None },
            false => Copies { host: Some(array), device: None },
        };
        let served = if origin.is_some() { usize::MAX } else { 0 }.into();
        let (copies, early_copy) = (copies.into(), OnceLock::new());
        Self { dtype, room, origin, copies, early_copy, served, may_change: false }
    }

    /// Its length, for which it may have to wait. It fails if the stage that made it met bad data.
    pub fn len(&self) -> Result<usize> {
        let Some((summary, extent, len)) = &self.origin else { return Ok(self.room) };
        summary.filled(*extent, *len, self.room)
    }

    /// Its length, if that is to be had without waiting.
    pub fn known_len(&self) -> Option<usize> {
        match &self.origin {
            Some((summary, extent, _)) if extent.is_counted() => {
                summary.is_known().then(|| self.len().ok())?
            }
            _ => Some(self.room),
        }
    }

    /// Whether it is a result, or earlier programs have read it twice over. More are then likely to.
    pub fn has_served(&self) -> bool {
        self.served.load(Relaxed) / 2 >= self.room && !self.may_change
    }

    pub fn may_change(&self) -> bool {
        self.may_change
    }

    /// Notes that a program has read up to `len` elements.
    pub fn serve(&self, len: usize) {
        self.served.store(self.served.load(Relaxed).saturating_add(len.min(self.room)), Relaxed);
    }

    pub fn count_as_result(&self) {
        self.served.store(usize::MAX, Relaxed);
    }

    /// The copy on the host, and the one on the device. Either may be longer than [`len`](Self::len).
    pub fn copies(&self) -> [Option<Detached>; 2] {
        let copies = self.copies.lock();
        [copies.host.clone(), copies.device.as_ref().map(|(array, _)| array.clone())]
    }

    /// Whether it has each of those.
    pub fn has_copies(&self) -> [bool; 2] {
        let copies = self.copies.lock();
        [copies.host.is_some(), copies.device.is_some()]
    }

    /// The GPU on which it holds memory of its own, and how many bytes.
    pub fn owned_on_device(&self) -> Option<(u32, usize)> {
        let copies = self.copies.lock();
        let (array, queue) = copies.device.as_ref()?;
        Some((queue.as_ref()?.info().ordinal, array.len() * self.dtype.size()))
    }

    /// Keeps `copy`, which holds all of the elements. If it is on the device, `queue` made it.
    pub fn keep(&self, copy: Detached, queue: Option<&Queue>) {
        let mut copies = self.copies.lock();
        match queue {
            Some(queue) => copies.device = Some((copy, Some(queue.clone()))),
            None => copies.host = Some(copy),
        }
    }

    /// Hands over the memory of its copy on one side, if it alone owns that, and from then on borrows
    /// it in the way that `lend` says.
    pub(super) fn disown(
        &self,
        on_device: bool,
        lend: impl FnOnce(&Array<'static>) -> Array<'static>,
    ) -> Option<Array<'static>> {
        let copies = &mut *self.copies.lock();
        let Detached(copy) = match (on_device, &mut copies.device) {
            (true, Some((copy, queue @ Some(_)))) if copy.0.is_sole_owner() => {
                (copy, queue.take()).0
            }
            (true, _) => return None,
            (false, _) => copies.host.as_mut().filter(|copy| copy.0.is_sole_owner())?,
        };
        let lent = lend(copy);
        Some(std::mem::replace(copy, lent))
    }

    /// Replaces its copy on one side, which it borrows from a [`Mutable`](super::Mutable), by what `copy`
    /// makes of the first `len` elements.
    pub(super) fn relocate(
        &self,
        on_device: bool,
        len: usize,
        copy: impl FnOnce(&Array<'static>) -> Result<Array<'static>>,
    ) -> Result<()> {
        let Some(Detached(old)) = self.copies()[usize::from(on_device)].take() else {
            return Ok(());
        };
        let (new, copies) = (copy(&old.truncated(len))?.detach(), &mut *self.copies.lock());
        match on_device {
            true => copies.device = Some((new, None)),
            false => copies.host = Some(new),
        }
        Ok(())
    }

    /// Gives up the device memory that it owns, once the host has a copy.
    pub fn evict(&self) -> Result<()> {
        if self.back_up()? {
            self.copies.lock().device = None;
        }
        Ok(())
    }

    /// Tells whether it owns device memory, and if so gives the host a copy.
    pub fn back_up(&self) -> Result<bool> {
        let (on_host, device) = {
            let copies = self.copies.lock();
            (copies.host.is_some(), copies.device.clone())
        };
        let Some((array, Some(queue))) = device else { return Ok(false) };
        if !on_host {
            // What lies past a selection's end need not be elements at all.
            let len = self.known_len().map_or_else(|| self.len(), Ok)?;
            // SAFETY: a copy that a queue made borrows nothing.
            let array = unsafe { array.attach() }.truncated(len);
            let copy =
                with_dtype!(self.dtype, T => Array::from_vec(queue.download_array::<T>(&array)?));
            self.keep(copy.detach(), None);
        }
        Ok(true)
    }
}
