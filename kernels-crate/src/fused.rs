//! How a kernel template evaluates the expression that the host links into it.
//!
//! A thread works on `ROWS` groups of [`GROUP`] neighbouring elements. It loads all of them before
//! it computes on any, so that the loads overlap, and the expression appears once for each row.

use crate::element::Element;
use crate::simt::memory::{self, GROUP};
use crate::simt::placeholder;

/// The elements that one launch evaluates an expression on.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Extent {
    /// How many there are.
    pub len: usize,
    /// The index in the whole job of the first.
    pub position: usize,
    /// How many of them wide accesses may reach: `len`, or 0 if some array is misaligned.
    pub aligned_len: usize,
}

/// Runs `$body` for each constant `$row` below `$rows`; a placeholder must know its row.
macro_rules! for_each_row {
    ($row:ident < $rows:ident => $body:expr) => {
        const { assert!($rows <= 12) };
        for_each_row!($row, $rows, $body; 0 1 2 3 4 5 6 7 8 9 10 11);
    };
    ($row:ident, $rows:ident, $body:expr; $($number:literal)*) => {$({
        const $row: usize = $number;
        if $row < $rows {
            $body;
        }
    })*};
}
pub(crate) use for_each_row;

/// A thread's rows of the expression, computed. Row `r` starts at `first + r * stride`.
///
/// The values live in registers that the linker declares, so only the latest `Rows` is valid.
pub struct Rows<const ROWS: usize> {
    extent: Extent,
    first: usize,
    stride: usize,
    whole: bool,
}

impl<const ROWS: usize> Rows<ROWS> {
    /// Loads and computes the rows. Elements past the extent's end hold arbitrary values.
    ///
    /// # Safety
    /// The kernel's inputs hold the extent, and `first` and `stride` are multiples of [`GROUP`]
    /// unless its `aligned_len` is zero.
    #[inline(always)]
    pub unsafe fn evaluate(extent: &Extent, first: usize, stride: usize) -> Self {
        let whole = first + (ROWS - 1) * stride + GROUP <= extent.aligned_len;
        // SAFETY: the caller's contract, and `whole` is as it says.
        unsafe { Self::evaluate_as(whole, extent, first, stride) }
    }

    /// As [`evaluate`](Self::evaluate), for a caller who knows whether the rows are `whole`. If
    /// that is a constant, the kernel has only one form of each load and store.
    ///
    /// # Safety
    /// As for that, and if `whole`, every group lies within the extent's `aligned_len`.
    #[inline(always)]
    pub unsafe fn evaluate_as(whole: bool, extent: &Extent, first: usize, stride: usize) -> Self {
        let rows = Self { extent: *extent, first, stride, whole };
        // SAFETY: the caller's contract.
        unsafe {
            rows.load();
            for_each_row!(ROW < ROWS => placeholder::locate::<ROW>(rows.position(ROW)));
            for_each_row!(ROW < ROWS => placeholder::compute::<ROW>());
        }
        rows
    }

    /// As [`evaluate_as`](Self::evaluate_as), for a thread that has taken so many `steps` of a
    /// [walk](placeholder::begin_walk).
    ///
    /// # Safety
    /// As for that, and the extent starts the job.
    #[inline(always)]
    pub unsafe fn evaluate_on_walk(
        whole: bool,
        extent: &Extent,
        first: usize,
        stride: usize,
        steps: usize,
    ) -> Self {
        let rows = Self { extent: *extent, first, stride, whole };
        // SAFETY: the caller's contract.
        unsafe {
            rows.load();
            for_each_row!(ROW < ROWS => placeholder::locate_on_walk::<ROW>(rows.index(ROW), steps + ROW));
            for_each_row!(ROW < ROWS => placeholder::compute::<ROW>());
        }
        rows
    }

    #[inline(always)]
    unsafe fn load(&self) {
        // SAFETY: wide loads only where every group is aligned and inside the extent.
        unsafe {
            if self.whole {
                for_each_row!(ROW < ROWS => placeholder::load::<ROW>(self.index(ROW)));
            } else {
                for_each_row!(ROW < ROWS => placeholder::load_partial::<ROW>(self.index(ROW), self.count(ROW)));
            }
        }
    }

    /// Starts bringing the inputs of these rows into the device's cache, if all are in the extent.
    ///
    /// # Safety
    /// The kernel's inputs hold the extent.
    #[inline(always)]
    pub unsafe fn prefetch(extent: &Extent, first: usize, stride: usize) {
        if first + (ROWS - 1) * stride < extent.len {
            // SAFETY: the elements exist.
            for_each_row!(ROW < ROWS => unsafe { placeholder::prefetch::<ROW>(first + ROW * stride, 0) });
        }
    }

    /// The index in the launch of the first element of `row`.
    #[inline(always)]
    pub fn index(&self, row: usize) -> usize {
        self.first + row * self.stride
    }

    /// Whether every element of the rows is known to lie inside the extent.
    #[inline(always)]
    pub fn is_whole(&self) -> bool {
        self.whole
    }

    /// How many elements from the start of `row` lie inside the extent, as far as the rows go.
    #[inline(always)]
    fn count(&self, row: usize) -> u32 {
        let left = self.extent.len.saturating_sub(self.first).min(ROWS * self.stride) as u32;
        left.saturating_sub((row * self.stride) as u32)
    }

    #[inline(always)]
    fn position(&self, row: usize) -> usize {
        self.extent.position + self.index(row)
    }

    /// The values of the expression's result number `RESULT`.
    ///
    /// # Safety
    /// That result exists, and its type is `T`, or has `T`'s size if `T` is not `bool`.
    #[inline(always)]
    pub unsafe fn values<T: Element, const RESULT: usize>(&self) -> [[T; GROUP]; ROWS] {
        let mut values = [[T::default(); GROUP]; ROWS];
        // SAFETY: the caller's contract; `evaluate` has computed the rows.
        for_each_row!(ROW < ROWS => values[ROW % ROWS] = unsafe { placeholder::values::<T, RESULT, ROW>() });
        values
    }

    /// Stores the results that have an output, and absorbs those that have a reduction.
    ///
    /// # Safety
    /// The kernel's outputs hold the extent, and no other thread has these rows.
    #[inline(always)]
    pub unsafe fn emit(&self) {
        // SAFETY: as for the loads.
        unsafe {
            if self.whole {
                for_each_row!(ROW < ROWS => placeholder::store::<ROW>(self.index(ROW)));
                for_each_row!(ROW < ROWS => placeholder::absorb::<ROW>(self.position(ROW)));
            } else {
                for_each_row!(ROW < ROWS => placeholder::store_partial::<ROW>(self.index(ROW), self.count(ROW)));
                for_each_row!(ROW < ROWS => placeholder::absorb_partial::<ROW>(self.position(ROW), self.count(ROW)));
            }
        }
    }
}

/// Evaluates and [emits](Rows::emit) the group at `index`, for a loop that has counted how many
/// elements exist from there on, and so need not work that out again on each turn.
///
/// # Safety
/// As for [`Rows::evaluate_as`] and [`Rows::emit`], and `count` elements are in the extent.
#[inline(always)]
pub unsafe fn emit_group(whole: bool, extent: &Extent, index: usize, count: u32) {
    let position = extent.position + index;
    // SAFETY: the caller's contract.
    unsafe {
        if whole {
            placeholder::load::<0>(index)
        } else {
            placeholder::load_partial::<0>(index, count)
        };
        placeholder::locate::<0>(position);
        placeholder::compute::<0>();
        if whole {
            placeholder::store::<0>(index);
            placeholder::absorb::<0>(position);
        } else {
            placeholder::store_partial::<0>(index, count);
            placeholder::absorb_partial::<0>(position, count);
        }
    }
}

/// The inlined functions that move a group between memory and registers, and number its elements.
#[cfg_attr(not(ptx_module = "ops"), allow(dead_code))]
mod access {
    use super::*;

    /// Takes an array and an index, and gives the element's address.
    #[inline(always)]
    unsafe fn take_address<T>() -> *mut T {
        // SAFETY: the linker passes these operands first, and the array is not in shared memory.
        unsafe {
            let (array, index) =
                (placeholder::take::<u64>() as *mut T, placeholder::take::<u64>() as usize);
            memory::global(array).wrapping_add(index)
        }
    }

    #[inline(always)]
    unsafe fn load<T: Element>() {
        // SAFETY: the contract of the placeholder of this name.
        placeholder::give::<0, T>(unsafe { memory::load_group(take_address::<T>()) });
    }

    #[inline(always)]
    unsafe fn load_partial<T: Element>() {
        // SAFETY: the contract of the placeholder of this name.
        unsafe {
            let (first, count) = (take_address::<T>(), placeholder::take::<u32>() as usize);
            let read = |lane| if lane < count { first.add(lane).read() } else { T::default() };
            placeholder::give::<0, T>(core::array::from_fn(read));
        }
    }

    #[inline(always)]
    unsafe fn prefetch<T: Element>() {
        // SAFETY: the contract of the placeholder of this name.
        unsafe {
            memory::prefetch(take_address::<T>().wrapping_add(placeholder::take::<u32>() as usize))
        }
    }

    #[inline(always)]
    unsafe fn store<T: Element>() {
        // SAFETY: the contract of the placeholder of this name.
        unsafe { memory::store_group(take_address::<T>(), placeholder::take_group()) }
    }

    #[inline(always)]
    unsafe fn store_partial<T: Element>() {
        // SAFETY: the contract of the placeholder of this name.
        unsafe {
            let (first, count) = (take_address::<T>(), placeholder::take::<u32>() as usize);
            for (lane, value) in placeholder::take_group::<T>().into_iter().enumerate() {
                if lane < count {
                    first.add(lane).write(value);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn positions() {
        // SAFETY: the linker passes the position of the group's first element.
        let first = unsafe { placeholder::take::<u64>() };
        placeholder::give::<0, u64>(core::array::from_fn(|lane| first + lane as u64));
    }

    #[cfg(ptx_module = "ops")]
    const _: () = {
        macro_rules! for_each_size {
            ($($function:ident),*) => {$(
                crate::inlined_function!(concat!(stringify!($function), "_1"), $function::<u8>);
                crate::inlined_function!(concat!(stringify!($function), "_2"), $function::<u16>);
                crate::inlined_function!(concat!(stringify!($function), "_4"), $function::<u32>);
                crate::inlined_function!(concat!(stringify!($function), "_8"), $function::<u64>);
            )*};
        }
        for_each_size!(load, load_partial, prefetch, store, store_partial);
        crate::inlined_function!("positions", positions);
    };
}
