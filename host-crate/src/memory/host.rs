//! Pageable memory, filled at the speed of all cores.

use std::alloc::{Layout, alloc, alloc_zeroed};

use rayon::prelude::*;

use crate::driver::advise_huge_pages;
use crate::profile::Phase;
use crate::record::{self, Recorder};
use crate::{Element, Error, Result, limits, parallel};

/// Outputs this large would push their own start out of the caches, so they go past them, which
/// saves reading each line before it is overwritten.
pub const STREAMING_BYTES: usize = 32 << 20;

/// Bytes in a cache line.
pub const LINE: usize = 64;

/// `len` zeros that are not yet backed by pages: whichever threads write them take the faults.
pub fn zeros<T: Element>(len: usize) -> Result<Vec<T>> {
    // SAFETY: the global allocator gave exactly this, and zero bits are an element.
    allocate::<T>(len, alloc_zeroed).map(|start| unsafe { Vec::from_raw_parts(start, len, len) })
}

/// An empty vector with room for `len` elements. An allocator that reuses memory would clear it for
/// [`zeros`], on one thread, which takes longer than all the threads need to fill it.
pub fn room<T: Element>(len: usize) -> Result<Vec<T>> {
    // SAFETY: the global allocator gave exactly this.
    allocate::<T>(len, alloc).map(|start| unsafe { Vec::from_raw_parts(start, 0, len) })
}

/// The first `len` of some items, as `collect` would give them, but with an error if memory is short.
pub fn collected<T>(len: usize, items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let (mut all, bytes) = (Vec::new(), len.saturating_mul(size_of::<T>()));
    if limits::exceeds_memory(bytes) || all.try_reserve_exact(len).is_err() {
        return Err(Error::OutOfHostMemory(bytes));
    }
    all.extend(items.into_iter().take(len));
    Ok(all)
}

fn allocate<T>(len: usize, allocator: unsafe fn(Layout) -> *mut u8) -> Result<*mut T> {
    let refused = || Error::OutOfHostMemory(len.saturating_mul(size_of::<T>()));
    let layout = Layout::array::<T>(len).map_err(|_| refused())?;
    if len == 0 {
        return Ok(std::ptr::dangling_mut());
    }
    if limits::exceeds_memory(layout.size()) {
        return Err(refused());
    }
    // SAFETY: the layout is not empty.
    let start = unsafe { allocator(layout) };
    if start.is_null() {
        return Err(refused());
    }
    advise_huge_pages(start, layout.size());
    Ok(start.cast())
}

/// What `make` gives for `len`, as a span if there is a recorder. If memory is short, it calls `trim` and tries again.
pub(crate) fn output<T: Element>(
    recorder: Option<&Recorder>,
    len: usize,
    make: fn(usize) -> Result<Vec<T>>,
    trim: impl FnOnce(),
) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    record::timed(recorder, Phase::Allocate, "host memory", bytes, || {
        make(len).or_else(|_| {
            trim();
            make(len)
        })
    })
}

/// Zeroes memory, in parallel if there is much of it.
pub fn zero(bytes: &mut [u8]) {
    parallel::in_pool(|| bytes.par_chunks_mut(8 << 20).for_each(|chunk| chunk.fill(0)));
}

/// Copies without bringing `to` into the caches. [`end_streaming`] must follow on this thread
/// before anything reads it.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub unsafe fn stream(to: *mut u8, from: *const u8, bytes: usize) {
    let head = to.align_offset(LINE).min(bytes);
    let end = head + if cfg!(target_arch = "x86_64") { (bytes - head) / LINE * LINE } else { 0 };
    // SAFETY: the caller's contract; the three parts add up to `bytes`, and the lines are aligned.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        #[cfg(target_arch = "x86_64")]
        for line in (head..end).step_by(LINE) {
            use std::arch::x86_64::{__m128i, _mm_stream_si128};
            // A line is read whole first. Where `to` lies just past `from` within a page, a load would wait
            // for the store before it, and on a Xeon the copy then takes twelve times as long.
            let parts = from.add(line).cast::<[__m128i; 4]>().read_unaligned();
            for (number, part) in parts.into_iter().enumerate() {
                _mm_stream_si128(to.add(line).cast::<__m128i>().add(number), part);
            }
        }
        to.add(end).copy_from_nonoverlapping(from.add(end), bytes - end);
    }
}

/// Orders this thread's streaming stores before whatever it does next.
pub fn end_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Whether this processor can [`demote`].
pub fn can_demote() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::__cpuid_count;
        use std::sync::LazyLock;

        static HAS_CLDEMOTE: LazyLock<bool> =
            LazyLock::new(|| __cpuid_count(7, 0).ecx & (1 << 25) != 0);
        *HAS_CLDEMOTE
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Moves `bytes` at `address` from this core's caches to the one that all cores share, if the processor can.
pub fn demote(address: *const u8, bytes: usize) {
    if !can_demote() {
        return;
    }
    for _line in (0..bytes).step_by(LINE).map(|offset| address.wrapping_add(offset)) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it is only a hint, which never faults.
        unsafe {
            std::arch::asm!("cldemote [{}]", in(reg) _line, options(nostack, preserves_flags, readonly));
        }
    }
}

/// A level of a core's caches.
#[derive(Clone, Copy)]
pub enum Cache {
    First,
    Second,
}

/// Starts bringing `bytes` at `address`, which may be any address, into a cache.
#[inline(always)]
pub fn prefetch(_cache: Cache, address: *const u8, bytes: usize) {
    for _line in (0..bytes).step_by(LINE).map(|offset| address.wrapping_add(offset)) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
            match _cache {
                Cache::First => _mm_prefetch::<_MM_HINT_T0>(_line.cast()),
                Cache::Second => _mm_prefetch::<_MM_HINT_T1>(_line.cast()),
            }
        }
    }
}
