//! Arrays whose type is known only at run time, so that one kernel serves every pair of types.

use core::array::from_fn;

use crate::element::{Dtype, Element};
use crate::ops::cast;
use crate::simt::memory::global;
use crate::with_dtype;

/// The offset of a sample that is not in the image. A sum of up to three offsets is negative if any is this.
pub const OUTSIDE: isize = -1 << 61;

/// How a result becomes an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Towards zero, and then wrapping, as in SciPy's filters.
    Truncate,
    /// To the nearest, away from zero at a tie, and saturating, as in its interpolation.
    Nearest,
}

impl Rounding {
    /// A result in the type of the output.
    #[inline(always)]
    pub fn narrow<W: Element, T: Element>(self, value: W) -> T {
        if const { T::DTYPE.is_float() } {
            return cast(value);
        }
        let value: f64 = cast(value);
        match self {
            Self::Nearest if !matches!(T::DTYPE, Dtype::Bool) => {
                cast(value + if value > 0.0 { 0.5 } else { -0.5 })
            }
            _ if matches!(T::DTYPE, Dtype::U64) && value > 0.0 => cast(value),
            _ => cast(cast::<f64, i64>(value)),
        }
    }
}

/// An image's elements. Only those of one [`Slab`] need exist, so `first` may point to nothing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Samples {
    /// Where the image's first element would be.
    pub first: *mut u8,
    /// Their type.
    pub dtype: Dtype,
}

// SAFETY: every access is `unsafe`, and says what other threads may do.
unsafe impl Sync for Samples {}

impl Samples {
    /// The address of an element.
    #[inline(always)]
    pub fn at<T>(self, offset: isize) -> *mut T {
        self.first.cast::<T>().wrapping_offset(offset)
    }

    /// The elements at some offsets, with `outside` for each that is negative.
    ///
    /// # Safety
    /// The others exist, and nobody writes them.
    #[inline(always)]
    pub unsafe fn read<W: Element, const N: usize>(
        self,
        offsets: [isize; N],
        outside: W,
    ) -> [W; N] {
        with_dtype!(self.dtype, T => {
            // SAFETY: the caller's contract. No conversion waits for its load before the next load starts.
            let stored: [T; N] = from_fn(|n| unsafe {
                if offsets[n] < 0 { T::default() } else { self.at::<T>(offsets[n]).read() }
            });
            from_fn(|n| if offsets[n] < 0 { outside } else { cast(stored[n]) })
        })
    }

    /// Stores each value whose offset is not negative.
    ///
    /// # Safety
    /// Those elements may be written, and nobody else uses them.
    #[inline(always)]
    pub unsafe fn write<W: Element, const N: usize>(
        self,
        offsets: [isize; N],
        values: [W; N],
        rounding: Rounding,
    ) {
        with_dtype!(self.dtype, T => for n in 0..N {
            if offsets[n] >= 0 {
                // SAFETY: the caller's contract.
                unsafe { self.at::<T>(offsets[n]).write(rounding.narrow(values[n])) };
            }
        });
    }
}

/// The part of an output that one launch computes, and the input that it is computed from.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slab {
    /// The input, of which all exists that those planes depend on.
    pub from: Samples,
    /// The output, of which those planes exist.
    pub to: Samples,
    /// The first plane.
    pub start: usize,
    /// The one after the last.
    pub end: usize,
}

impl Slab {
    /// The same, with its pointers marked as [`global`].
    ///
    /// # Safety
    /// They are to device memory.
    #[inline(always)]
    pub(super) unsafe fn on_device(self) -> Self {
        // SAFETY: the caller's contract.
        let [from, to] = unsafe { [global(self.from.first), global(self.to.first)] };
        Self {
            from: Samples { first: from, ..self.from },
            to: Samples { first: to, ..self.to },
            ..self
        }
    }
}
