//! Memory that the threads of a block share.

/// `N` values in shared memory, made by [`shared_array!`](crate::shared_array).
///
/// It starts with no defined content, and threads reach it at the same time, so access is
/// `unsafe`: an index is below `N`, a read follows a write, and a barrier stands between two
/// threads' accesses to one value unless both are reads or both are [atomic](super::atomic).
#[derive(Clone, Copy, Debug)]
pub struct SharedArray<T, const N: usize> {
    start: *mut T,
}

impl<T: Copy, const N: usize> SharedArray<T, N> {
    /// Declares the array. Inlining gives each place that calls this an array of its own.
    #[doc(hidden)]
    #[inline(always)]
    pub fn declare() -> Self {
        const { assert!(align_of::<T>() <= 16) };
        let start: *mut T;
        // SAFETY: declares storage and takes its address.
        unsafe {
            ptx!(
                "{{ .shared .align 16 .b8 array[{}]; cvta.shared.u64 {}, array; }}",
                const size_of::<[T; N]>(),
                out(reg64) start,
                options(nomem, nostack),
            )
        };
        #[cfg(target_arch = "nvptx64")]
        // SAFETY: it was declared there. Knowing so, the compiler uses the cheaper instructions.
        unsafe {
            core::hint::assert_unchecked(super::is_shared(start.cast()))
        };
        Self { start }
    }

    /// The address of the first value, aligned to 16 bytes.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        self.start
    }

    /// The value at `index`.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn read(self, index: usize) -> T {
        // SAFETY: the caller's contract.
        unsafe { self.start.add(index).read() }
    }

    /// Sets the value at `index`.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn write(self, index: usize, value: T) {
        // SAFETY: the caller's contract.
        unsafe { self.start.add(index).write(value) }
    }
}

/// Declares a [`SharedArray`]: `shared_array![f32; 256]`.
///
/// Declare it once, before any branch, and pass it to the code that needs it. The arrays of one
/// kernel hold at most 48 KiB together, and their type is aligned to at most 16 bytes.
#[macro_export]
macro_rules! shared_array {
    ($type:ty; $len:expr) => {
        $crate::simt::shared::SharedArray::<$type, { $len }>::declare()
    };
}

/// The start of the shared memory that the launch asked for, aligned to 16 bytes. Only that kind
/// can be larger than 48 KiB. Call it once, before any branch.
#[inline(always)]
pub(crate) fn dynamic_shared<T>() -> *mut T {
    let start: *mut T;
    // SAFETY: takes an address.
    unsafe {
        ptx!("cvta.shared.u64 {}, dynamic_shared;", out(reg64) start, options(nomem, nostack))
    };
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: it was just made from an address in shared memory.
    unsafe {
        core::hint::assert_unchecked(super::is_shared(start.cast()))
    };
    start
}

#[cfg(ptx_module = "sort")]
core::arch::global_asm!(".extern .shared .align 16 .b8 dynamic_shared[];");
