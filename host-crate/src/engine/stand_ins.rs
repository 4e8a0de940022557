//! Copies that stand in for arrays which lie out of a back end's reach.

use super::Engine;
use crate::expr::Pass;
use crate::memory::Array;
use crate::{Dtype, Result};

/// Where a back end needs an array to lie.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    /// On the host, perhaps as a batch.
    Host,
    /// On the host, in one piece.
    Slice,
    Device,
}

impl Reach {
    pub fn covers(self, array: &Array<'_>) -> bool {
        match self {
            Self::Host => !array.is_on_device(),
            Self::Slice => array.host_address().is_some(),
            Self::Device => array.is_on_device(),
        }
    }
}

impl Engine {
    /// `len` zeros on the host, for a job to overwrite.
    pub(super) fn temporary(&self, len: usize, dtype: Dtype) -> Result<Array<'static>> {
        let words = self.new_output(len.div_ceil(size_of::<u64>() / dtype.size()))?;
        Ok(Array::owning(words, len, dtype))
    }

    /// The array itself if it is within reach, or else room for it there.
    ///
    /// # Safety
    /// Room on the device is written before it is read.
    pub(super) unsafe fn room_for<'a>(&self, array: &Array<'a>, reach: Reach) -> Result<Array<'a>> {
        match reach {
            _ if reach.covers(array) => Ok(array.clone()),
            Reach::Host | Reach::Slice => self.temporary(array.len, array.dtype),
            Reach::Device => {
                let block = self.queue()?.block(array.bytes())?;
                // SAFETY: the block has room, and the caller's contract.
                Ok(unsafe { Array::on_device(&block, 0, array.len, array.dtype) })
            }
        }
    }

    /// The array itself if it is within reach, or else a copy there.
    pub(super) fn within<'a>(&self, array: &Array<'a>, reach: Reach) -> Result<Array<'a>> {
        // SAFETY: new room is ours, and is filled before anybody else sees it.
        unsafe {
            let stand_in = self.room_for(array, reach)?;
            self.mirror(&stand_in, array, array.len).map(|()| stand_in)
        }
    }

    /// Copies the first `len` elements between an array and its stand-in, unless they are one.
    ///
    /// # Safety
    /// `to` is a target's array, or room that nobody else uses.
    pub(super) unsafe fn mirror(&self, to: &Array<'_>, from: &Array<'_>, len: usize) -> Result<()> {
        if to.identity() == from.identity() {
            return Ok(());
        }
        // SAFETY: the caller's contract, and a stand-in has its array's type and length.
        unsafe {
            match (to.host_address(), from.host_address()) {
                (Some(to), _) if !from.is_on_device() => from.gather(0..len, to),
                (_, Some(from)) if !to.is_on_device() => to.scatter(0..len, from, false),
                _ => self.queue()?.copy_array(&to.part(0..len), &from.part(0..len))?,
            }
        }
        Ok(())
    }

    /// Calls `run` with the pass as the CPU can run it: its device inputs are downloaded first,
    /// and its device outputs uploaded afterwards.
    pub(super) fn with_host_arrays<R>(
        &self,
        pass: &Pass<'_>,
        run: impl FnOnce(&Pass<'_>) -> Result<R>,
    ) -> Result<R> {
        if pass.arrays().all(|(array, _)| Reach::Host.covers(array)) {
            return run(pass);
        }
        let mut on_host = self.with_inputs_within(pass, Reach::Host)?;
        for output in &mut on_host.outputs {
            // SAFETY: the room is on the host.
            *output = unsafe { self.room_for(output, Reach::Host) }?;
        }
        let result = run(&on_host)?;
        for (output, stand_in) in pass.outputs.iter().zip(&on_host.outputs) {
            // SAFETY: a pass's outputs are targets.
            unsafe { self.mirror(output, stand_in, pass.len) }
                .map_err(|error| pass.failed_midway(error))?;
        }
        Ok(result)
    }

    /// The pass with its inputs on the device, if they fit there beside `other_bytes`: several
    /// launches then cross the link only once.
    pub(super) fn resident_if_it_fits<'a>(
        &self,
        pass: &Pass<'a>,
        other_bytes: usize,
    ) -> Result<Pass<'a>> {
        let bytes = host_bytes(&pass.inputs);
        if bytes > 0 && bytes + other_bytes <= self.queue()?.budget()? {
            self.with_inputs_within(pass, Reach::Device)
        } else {
            Ok(pass.clone())
        }
    }

    fn with_inputs_within<'a>(&self, pass: &Pass<'a>, reach: Reach) -> Result<Pass<'a>> {
        let inputs = pass.inputs.iter().map(|input| self.within(input, reach));
        Ok(Pass { inputs: inputs.collect::<Result<_>>()?, ..pass.clone() })
    }
}

/// Bytes of those arrays that are on the host: what their stand-ins take on the device.
pub(super) fn host_bytes<'a>(arrays: impl IntoIterator<Item = &'a Array<'a>>) -> usize {
    arrays.into_iter().filter(|array| !array.is_on_device()).map(Array::bytes).sum()
}
