//! Reads and writes stretches of an image on the CPU, with its border and in the type that is computed in.

use std::slice;

use kernels::image::{Mode, Rounding, Samples};
use kernels::ops::cast;

use crate::cpu::convert;
use crate::memory::host;
use crate::{Element, with_dtype};

/// Some neighbouring lines of an image.
#[derive(Clone, Copy)]
pub struct Band {
    /// The offset of the first's first element. It is negative for lines that lie outside.
    pub start: isize,
    /// Their number.
    pub width: usize,
    /// Elements in each.
    pub len: usize,
    /// How far apart those are.
    pub stride: usize,
}

impl Band {
    /// A row of an image.
    pub fn row(start: isize, len: usize) -> Self {
        Self { start, width: 1, len, stride: 1 }
    }

    /// Fills `to` with its elements from `position` on, which may be outside, a position at a time.
    ///
    /// # Safety
    /// The lines are those of `from`, which nobody writes.
    pub unsafe fn read<W: Element>(
        self,
        from: Samples,
        mut position: isize,
        (mode, outside): (Mode, W),
        mut to: &mut [W],
    ) {
        let (Self { start, width, len, stride }, size) = (self, from.dtype.size());
        if start < 0 {
            return to.fill(outside);
        }
        while !to.is_empty() {
            let is_inside = (position as usize) < len;
            let count = if is_inside && stride == width { len - position as usize } else { 1 };
            let (part, rest) = to.split_at_mut((count * width).min(to.len()));
            match mode.index(position, len).map(|index| start + (index * stride) as isize) {
                Some(offset) => {
                    if stride > width {
                        // No processor foresees a jump to another page.
                        let ahead = from.at::<u8>((offset + 2 * stride as isize) * size as isize);
                        host::prefetch(host::Cache::Second, ahead, width * size);
                    }
                    // SAFETY: the caller's contract.
                    unsafe { read(from, offset, part) }
                }
                None => part.fill(outside),
            }
            (position, to) = (position + count as isize, rest);
        }
    }
}

/// # Safety
/// So many elements from `offset` on exist, and nobody writes them.
#[inline(never)]
pub unsafe fn read<W: Element>(from: Samples, offset: isize, to: &mut [W]) {
    // SAFETY: the caller's contract.
    unsafe {
        match to {
            [one] => [*one] = from.read([offset], W::default()),
            _ if from.dtype == W::DTYPE => {
                to.copy_from_slice(slice::from_raw_parts(from.at(offset), to.len()))
            }
            // Only floats are ever computed in a type of their own.
            _ if const { W::DTYPE.is_float() } => with_dtype!(from.dtype, T => {
                convert(slice::from_raw_parts(from.at::<T>(offset), to.len()), to, cast)
            }),
            _ => unreachable!("integers are read as they are"),
        }
    }
}

/// Stores stretches of an image for one thread. Those of a large one go past the caches, if they need no conversion.
pub struct Writer {
    to: Samples,
    rounding: Rounding,
    streams: bool,
}

impl Writer {
    /// That of an image of `len` elements.
    pub fn new(to: Samples, len: usize, rounding: Rounding) -> Self {
        Self { to, rounding, streams: len * to.dtype.size() >= host::STREAMING_BYTES }
    }

    /// # Safety
    /// So many elements from `offset` on may be written, and nobody else uses them until this is dropped.
    #[inline(always)]
    pub unsafe fn write<W: Element>(&self, offset: usize, values: &[W]) {
        let (first, bytes) = (self.to.at::<W>(offset as isize), size_of_val(values));
        // SAFETY: the caller's contract.
        unsafe {
            match self.to.dtype == W::DTYPE {
                true if self.streams && bytes >= 16 * host::LINE => {
                    host::stream(first.cast(), values.as_ptr().cast(), bytes)
                }
                true => first.copy_from_nonoverlapping(values.as_ptr(), values.len()),
                false if const { W::DTYPE.is_float() } => {
                    write(self.to, offset, values, self.rounding)
                }
                false => unreachable!("integers are stored as they are"),
            }
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        host::end_streaming();
    }
}

/// # Safety
/// As for [`Writer::write`].
#[inline(never)]
unsafe fn write<W: Element>(to: Samples, offset: usize, values: &[W], rounding: Rounding) {
    with_dtype!(to.dtype, T => {
        // SAFETY: the caller's contract.
        let to = unsafe { slice::from_raw_parts_mut(to.at::<T>(offset as isize), values.len()) };
        convert(values, to, #[inline(always)] move |value| rounding.narrow(value));
    });
}
