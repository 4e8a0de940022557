//! Atomic updates of shared and device memory. They order nothing but themselves.
//!
//! [`core::sync::atomic`] works in a kernel too, and has the other operations. But the compiler
//! drops the ordering of its `swap` and `fetch_` methods, so use
//! [`device_fence`](super::thread::device_fence) for that.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use crate::element::Element;

macro_rules! updates {
    ($($(#[$doc:meta])* $name:ident = $method:ident;)*) => {
        /// A type that can be updated atomically: `u32`, `i32`, `u64` or `i64`.
        pub trait Word: Element {$(
            #[doc(hidden)]
            unsafe fn $method(word: *mut Self, value: Self) -> Self;
        )*}

        $(
            $(#[$doc])*
            ///
            /// # Safety
            /// `word` is valid and aligned, and any other access at the same time is atomic.
            #[inline(always)]
            pub unsafe fn $name<T: Word>(word: *mut T, value: T) -> T {
                // SAFETY: the caller's contract.
                unsafe { T::$method(word, value) }
            }
        )*

        updates!(@for u32, AtomicU32; $($method)*);
        updates!(@for i32, AtomicI32; $($method)*);
        updates!(@for u64, AtomicU64; $($method)*);
        updates!(@for i64, AtomicI64; $($method)*);
    };
    (@for $type:ty, $atomic:ty; $($method:ident)*) => {
        impl Word for $type {$(
            #[inline(always)]
            unsafe fn $method(word: *mut Self, value: Self) -> Self {
                // SAFETY: the contract of the function that calls this.
                unsafe { <$atomic>::from_ptr(word) }.$method(value, Relaxed)
            }
        )*}
    };
}

updates! {
    /// Adds `value` to `word`, wrapping, and returns what it held.
    add = fetch_add;
    /// Lowers `word` to at most `value`, and returns what it held.
    min = fetch_min;
    /// Raises `word` to at least `value`, and returns what it held.
    max = fetch_max;
}

/// Sets a word to `owner` if it is still `vacant`, and returns its owner from now on.
///
/// # Safety
/// As for [`add`].
#[inline(always)]
pub(crate) unsafe fn claim(word: *mut u32, vacant: u32, owner: u32) -> u32 {
    // SAFETY: the caller's contract.
    let word = unsafe { AtomicU32::from_ptr(word) };
    // Lanes that load one word are served together, and lanes that exchange it one by one.
    match word.load(Relaxed) {
        taken if taken != vacant => taken,
        _ => word.compare_exchange(vacant, owner, Relaxed, Relaxed).err().unwrap_or(owner),
    }
}

#[test]
fn an_update_returns_what_the_word_held() {
    let mut word = 5_i64;
    // SAFETY: the word is this thread's.
    let held = unsafe { [add(&mut word, 2), min(&mut word, -3), max(&mut word, -1)] };
    assert_eq!((held, word), ([5, 7, -3], -1));
}
