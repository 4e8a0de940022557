//! The containers that operations return, so that each is written once for the host and the device.

use super::Engine;
use crate::memory::{DeviceVec, Target, host};
use crate::{Element, Error, Result};

/// `Vec` or [`DeviceVec`].
pub(super) trait Output: Sized {
    type Element: Element;

    /// Room for `len` elements.
    ///
    /// # Safety
    /// Each is written before it is read, and before the user gets it.
    unsafe fn allocate(engine: &Engine, len: usize) -> Result<Self>;

    fn target(&mut self) -> Target<'_, Self::Element>;

    /// Its first `len` elements, without the memory of many more.
    fn shortened(self, engine: &Engine, len: usize) -> Result<Self>;
}

impl<T: Element> Output for Vec<T> {
    type Element = T;

    unsafe fn allocate(engine: &Engine, len: usize) -> Result<Self> {
        engine.new_output(len)
    }

    fn target(&mut self) -> Target<'_, T> {
        self.into()
    }

    fn shortened(mut self, _: &Engine, len: usize) -> Result<Self> {
        self.truncate(len);
        self.shrink_to_fit();
        Ok(self)
    }
}

impl<T: Element> Output for DeviceVec<T> {
    type Element = T;

    unsafe fn allocate(engine: &Engine, len: usize) -> Result<Self> {
        // SAFETY: the caller's contract.
        unsafe { engine.queue()?.allocate(len) }
    }

    fn target(&mut self) -> Target<'_, T> {
        self.into()
    }

    fn shortened(mut self, engine: &Engine, len: usize) -> Result<Self> {
        let room = self.len();
        self.truncate(len);
        if len >= room / 2 {
            return Ok(self);
        }
        match engine.upload(&self) {
            Err(Error::OutOfDeviceMemory { .. }) => Ok(self),
            copy => copy,
        }
    }
}

impl Engine {
    /// `len` zeros for a job to overwrite, whose page faults its threads will share.
    pub(crate) fn new_output<T: Element>(&self, len: usize) -> Result<Vec<T>> {
        host::output(self.recorder(), len, || self.trim())
    }

    /// A new container of `len` elements, as `fill` leaves it.
    ///
    /// # Safety
    /// `fill` reads no element, and writes each unless it fails.
    pub(super) unsafe fn filled<O: Output>(
        &self,
        len: usize,
        fill: impl FnOnce(Target<'_, O::Element>) -> Result<()>,
    ) -> Result<O> {
        // SAFETY: the caller's contract.
        let mut output = unsafe { O::allocate(self, len) }?;
        fill(output.target()).map(|()| output)
    }
}
