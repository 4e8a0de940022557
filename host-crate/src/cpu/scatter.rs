//! Writes at indices into a vector where it lies, on one thread.

use super::vectorized;
use crate::memory::host::{Cache, prefetch};
use crate::memory::window::{Window, WindowMut};
use crate::{Dtype, Element, parallel};

/// How many writes ahead an element is fetched.
const AHEAD: usize = 32;

/// A target of this size stays near enough to the core that fetching ahead costs more than it saves.
const CACHED_BYTES: usize = 1 << 20;

/// Whether `count` writes are quicker this way than by all threads, which first copy the `len` elements and
/// then do about three times the work. So many that they would hold up an interrupt never are.
pub fn repays(count: usize, len: usize) -> bool {
    count <= 1 << 16 || count <= 1 << 22 && count * parallel::threads() <= 3 * count + len / 4
}

/// Writes in order, or writes nothing and gives `None`. The indices are a run of integers of at least 32
/// bits that are in range, the values are as many or one of the target's type, and neither overlaps it.
pub fn write(target: WindowMut<'_>, indices: &Window<'_>, values: &Window<'_>) -> Option<()> {
    let (len, [step]) = Window::one_axis([&target])?;
    let (count, [index_step, value_step]) = Window::one_axis([indices, values])?;
    let is_plain = index_step == indices.dtype.size() as isize && values.dtype == target.dtype;
    (is_plain && !target.overlaps(indices) && !target.overlaps(values)).then_some(())?;
    let writes = Writes { to: target.first(), len, step, from: values.first(), value_step };
    let (first, size) = (indices.first(), target.dtype.size());
    // SAFETY: the windows hold these elements, and the target is apart from the others.
    unsafe {
        match indices.dtype {
            Dtype::I32 => writes.make::<i32>(first.cast(), count, size),
            Dtype::U32 => writes.make::<u32>(first.cast(), count, size),
            Dtype::I64 => writes.make::<i64>(first.cast(), count, size),
            _ => None,
        }
    }
}

/// The target and the values, with their steps in bytes.
#[derive(Clone, Copy)]
struct Writes {
    to: *mut u8,
    len: usize,
    step: isize,
    from: *const u8,
    value_step: isize,
}

impl Writes {
    /// # Safety
    /// There are `count` indices and values, and the target may be written. Its elements have `size` bytes.
    unsafe fn make<I: Element + Into<i64>>(
        self,
        indices: *const I,
        count: usize,
        size: usize,
    ) -> Option<()> {
        // SAFETY: the caller's contract.
        let index = move |number| unsafe { indices.add(number).read().into() };
        let len = self.len as i64;
        let is_any_outside = vectorized(
            #[inline(always)]
            move || {
                let mut is_any_outside = false;
                for number in 0..count {
                    is_any_outside |= !(-len..len).contains(&index(number));
                }
                is_any_outside
            },
        );
        // SAFETY: likewise.
        (!is_any_outside).then(|| unsafe {
            match size {
                1 => self.copy::<u8>(index, count),
                2 => self.copy::<u16>(index, count),
                4 => self.copy::<u32>(index, count),
                _ => self.copy::<u64>(index, count),
            }
        })
    }

    unsafe fn copy<T>(self, index: impl Fn(usize) -> i64, count: usize) {
        let address =
            |place: i64| self.to.wrapping_offset((place as isize).wrapping_mul(self.step));
        let write = |number: usize| {
            let index = index(number);
            let place = index + (index >> 63 & self.len as i64);
            // Another library that has the indices may have changed them since they were checked.
            assert!((place as usize) < self.len);
            // SAFETY: the contract of `make`, and the element exists.
            unsafe {
                let value = self.from.offset(number as isize * self.value_step).cast::<T>().read();
                address(place).cast::<T>().write(value);
            }
        };
        let is_cached = self.len * self.step.unsigned_abs() <= CACHED_BYTES;
        let fetching = if is_cached { 0 } else { count.saturating_sub(AHEAD) };
        for number in 0..fetching {
            prefetch(Cache::First, address(index(number + AHEAD)), 1);
            write(number);
        }
        (fetching..count).for_each(write);
    }
}
