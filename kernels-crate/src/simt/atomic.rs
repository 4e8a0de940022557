//! Atomic updates of shared and device memory. They order nothing but themselves.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};

/// Adds to a 32-bit counter, and returns what it held.
///
/// # Safety
/// `counter` is valid, and whatever else reaches it at the same time is atomic too.
#[inline(always)]
pub unsafe fn add_u32(counter: *mut u32, amount: u32) -> u32 {
    // SAFETY: the caller's contract.
    unsafe { AtomicU32::from_ptr(counter) }.fetch_add(amount, Relaxed)
}

/// Adds to a 64-bit counter, and returns what it held.
///
/// # Safety
/// As for [`add_u32`].
#[inline(always)]
pub unsafe fn add_u64(counter: *mut u64, amount: u64) -> u64 {
    // SAFETY: the caller's contract.
    unsafe { AtomicU64::from_ptr(counter) }.fetch_add(amount, Relaxed)
}
