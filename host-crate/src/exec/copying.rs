//! New arrays, and copies between any two.

use rayon::prelude::*;

use super::Executor;
use crate::memory::{Array, DeviceVec, host};
use crate::{Dtype, Element, Error, Result, parallel, with_dtype};

/// Bytes that one thread copies at once.
const PIECE: usize = 1 << 20;

impl Executor {
    /// `len` zeros in pageable memory, whose page faults the threads that fill them will share.
    pub(super) fn host_array(&self, len: usize, dtype: Dtype) -> Result<Array<'static>> {
        with_dtype!(dtype, T => host::output::<T>(self.recorder(), len, host::zeros, || self.trim()).map(Array::from_vec))
    }

    /// The same with no elements yet.
    ///
    /// # Safety
    /// Nothing reads more of it than has been written.
    pub(super) unsafe fn host_unfilled(&self, len: usize, dtype: Dtype) -> Result<Array<'static>> {
        with_dtype!(dtype, T => {
            let room = host::output::<T>(self.recorder(), len, host::room, || self.trim())?;
            // SAFETY: the caller's contract.
            Ok(unsafe { Array::in_room_of(room) })
        })
    }

    /// The same for an array that no caller gets, and that may lie in a scratch file.
    pub(super) fn host_temporary(&self, len: usize, dtype: Dtype) -> Result<Array<'static>> {
        match self.shared.options.host_budget {
            Some(budget) if len.saturating_mul(dtype.size()) > budget => {
                Array::in_scratch_file(len, dtype)
            }
            _ => self.host_array(len, dtype),
        }
    }

    /// The same with any elements, in pages that have been touched already if there are such.
    pub(super) fn host_recycled(&self, len: usize, dtype: Dtype) -> Result<Array<'static>> {
        self.shared.host_pool.array(len, dtype, || self.host_temporary(len, dtype))
    }

    /// A copy of an array in one piece on the host.
    pub(super) fn host_copy(&self, array: &Array<'_>) -> Result<Array<'static>> {
        let copy = self.host_recycled(array.len, array.dtype)?;
        // SAFETY: the copy is new.
        unsafe { self.copy(&copy, array) }.map(|()| copy)
    }

    /// A copy of an array on the device.
    pub(super) fn device_copy(&self, array: &Array<'_>) -> Result<Array<'static>> {
        // SAFETY: the copy is new, and is filled or dropped.
        unsafe {
            let copy = self.queue()?.allocate_array(array.len, array.dtype)?;
            self.copy(&copy, array).map(|()| copy)
        }
    }

    /// Copies an array to another of its type and length, unless they are one.
    ///
    /// # Safety
    /// `to` may be written, and nobody else uses it.
    pub(super) unsafe fn copy(&self, to: &Array<'_>, from: &Array<'_>) -> Result<()> {
        assert_eq!((to.len, to.dtype.size()), (from.len, from.dtype.size()));
        if to.identity() == from.identity() {
            return Ok(());
        }
        if to.is_on_device() || from.is_on_device() {
            // SAFETY: the caller's contract.
            return unsafe { self.queue()?.copy_array(to, from) };
        }
        let (size, most) = (to.dtype.size(), PIECE / to.dtype.size());
        let copy_piece = |start: usize| {
            let (mut start, end, mut piece) = (start, to.len.min(start + most), 0);
            while start < end {
                let (run, end_of_run) = to.run_at(start, &mut piece);
                // SAFETY: the caller's contract, and each piece is one thread's.
                unsafe { from.read_range(start..end.min(end_of_run), run) };
                start = end_of_run;
            }
        };
        if to.len * size <= PIECE {
            copy_piece(0);
        } else {
            parallel::in_pool(|| (0..to.len).into_par_iter().step_by(most).for_each(copy_piece));
        }
        Ok(())
    }

    /// The elements of an array of `T`s. A new one on the host is not copied.
    pub fn vec_of<T: Element>(&self, array: Array<'_>) -> Result<Vec<T>> {
        let mut elements = match array.into_vec() {
            Ok(elements) => elements,
            Err(array) => {
                // SAFETY: the copy is new, and is filled or dropped.
                let copy = unsafe {
                    let copy = self.host_unfilled(array.len, array.dtype)?;
                    self.copy(&copy, &array).map(|()| copy)
                }?;
                copy.into_vec().expect("a new array is a vector")
            }
        };
        elements.shrink_to_fit();
        Ok(elements)
    }

    /// A new array of `T`s on the device, without the memory of many more if that can be had.
    pub fn device_vec_of<T: Element>(&self, array: Array<'_>) -> Result<DeviceVec<T>> {
        let room = array.device_block().map_or(usize::MAX, |(block, _)| block.bytes());
        if array.is_on_device() && array.bytes().max(1 << 10) >= room / 2 {
            return Ok(DeviceVec::from_array(array));
        }
        match self.device_copy(&array) {
            Err(Error::OutOfDeviceMemory { .. }) if array.is_on_device() => {
                Ok(DeviceVec::from_array(array))
            }
            copy => copy.map(DeviceVec::from_array),
        }
    }
}
