//! The GPU as one thread sees it. All inline PTX lives here.
//!
//! Names follow `cuda_std` where it has one.

#![cfg_attr(
    not(target_arch = "nvptx64"),
    allow(unused, clippy::if_same_then_else, reason = "operands of `ptx!`")
)]

/// `asm!` on the GPU. On the host, where kernels are only type-checked, it panics.
macro_rules! ptx {
    ($($arguments:tt)*) => {{
        #[cfg(target_arch = "nvptx64")]
        core::arch::asm!($($arguments)*);
        #[cfg(not(target_arch = "nvptx64"))]
        $crate::simt::not_on_a_gpu()
    }};
}

pub mod atomic;
pub mod memory;
pub mod shared;
pub mod thread;
pub mod warp;

pub(crate) mod digits;
pub(crate) mod placeholder;
pub(crate) mod status;
pub(crate) mod truth;

/// Defines a kernel's entry point in the PTX module `$module`; elsewhere it defines nothing.
///
/// The kernel takes one `repr(C)` argument and passes it to `$body`, an `unsafe fn` whose
/// contract the kernel's launcher upholds.
#[allow(unused_macros, reason = "only the PTX modules use it")]
macro_rules! entry_point {
    ($module:literal, $name:expr, $arguments:ty, $body:expr) => {
        #[cfg(ptx_module = $module)]
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "ptx-kernel" fn entry(arguments: $arguments) {
                // SAFETY: the launcher upholds the body's contract.
                unsafe { $body(&arguments) }
            }
        };
    };
}

/// Defines a whole kernel: an `unsafe fn`, and on the GPU an entry point of the same name.
///
/// The crate needs `#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]`. Threads share what
/// they write, so an output is a pointer and never a `&mut`.
///
/// A parameter is a number, a `bool`, a pointer, a `&[T]` or a `repr(C)` struct. The entry point's
/// name has no module path in it, so no two kernels of a crate may share one.
///
/// ```
/// kernels::kernel! {
///     /// # Safety
///     /// `to` has room for as many elements as `from` holds.
///     pub unsafe fn double(from: &[f32], to: *mut f32) {
///         let index = kernels::simt::thread::index_1d();
///         if let Some(value) = from.get(index) {
///             unsafe { to.add(index).write(2.0 * value) };
///         }
///     }
/// }
/// ```
#[macro_export]
macro_rules! kernel {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis unsafe fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block
    )+) => {$(
        $(#[$attribute])*
        #[inline(always)]
        $visibility unsafe fn $name($($parameter: $type),*) $body

        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            #[unsafe(export_name = ::core::stringify!($name))]
            unsafe extern "ptx-kernel" fn __entry($($parameter: $type),*) {
                // SAFETY: whoever launches the kernel upholds its contract.
                unsafe { $name($($parameter),*) }
            }
        };
    )+};
}

#[cfg(target_arch = "nvptx64")]
unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.isspacep.shared"]
    fn is_shared(pointer: *const u8) -> bool;
    #[link_name = "llvm.nvvm.isspacep.global"]
    fn is_global(pointer: *const u8) -> bool;
}

#[cfg(not(target_arch = "nvptx64"))]
unsafe fn not_on_a_gpu() -> ! {
    panic!("this function runs only in a GPU kernel")
}

/// Stops the launch; the host sees an error at its next wait.
#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: `trap` ends the kernel and touches nothing.
    unsafe { core::arch::asm!("trap;", options(noreturn)) }
}
