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

/// Raises a 64-bit word to at least `floor`.
///
/// # Safety
/// As for [`add_u32`].
#[inline(always)]
pub unsafe fn max_u64(word: *mut u64, floor: u64) {
    // SAFETY: the caller's contract.
    unsafe { AtomicU64::from_ptr(word) }.fetch_max(floor, Relaxed);
}

/// Sets a word to `owner` if it is still `vacant`, and returns its owner from now on.
///
/// # Safety
/// As for [`add_u32`].
#[inline(always)]
pub unsafe fn claim_u32(word: *mut u32, vacant: u32, owner: u32) -> u32 {
    // SAFETY: the caller's contract.
    let word = unsafe { AtomicU32::from_ptr(word) };
    // Lanes that load one word are served together, and lanes that exchange it one by one.
    match word.load(Relaxed) {
        taken if taken != vacant => taken,
        _ => word.compare_exchange(vacant, owner, Relaxed, Relaxed).err().unwrap_or(owner),
    }
}
