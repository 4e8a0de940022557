//! Instructions for sorting by digits.

use super::thread::special_registers;
use super::warp::lanemask_lt;
use crate::element::Element;

special_registers! {
    /// A mask with a bit for this lane and for each lane after it.
    lanemask_ge = "lanemask_ge";
}

/// Byte number `place`, 0 to 3, of `word`.
#[inline(always)]
pub fn byte_of(word: u32, place: u32) -> u32 {
    let byte;
    // SAFETY: computes on registers.
    unsafe {
        ptx!(
            "prmt.b32 {}, {}, 0, {};",
            out(reg32) byte,
            in(reg32) word,
            in(reg32) 0x4440 | place,
            options(pure, nomem, nostack),
        )
    };
    byte
}

/// A mask with a bit for each lane whose `digit` has the same low eight bits as this lane's.
///
/// All 32 lanes must reach the same call. The `match` instruction takes a step for each distinct
/// value, so eight votes are quicker on random digits.
#[inline(always)]
pub fn lanes_with_same_digit(digit: u32) -> u32 {
    // The votes keep the logic unit busy, so a mask is inverted on the multiplier, as `-mask - 1`.
    // The assembler would undo that if it could see the constant.
    let minus_one = lanemask_lt() | lanemask_ge();
    (0..8).fold(u32::MAX, |lanes, bit| {
        let agreeing: u32;
        // SAFETY: combines a register across lanes.
        unsafe {
            ptx!(
                "{{ .reg .pred %set; setp.ne.u32 %set, {1}, 0; \
                 vote.sync.ballot.b32 {0}, %set, -1; @!%set mad.lo.s32 {0}, {0}, {2}, {2}; }}",
                out(reg32) agreeing,
                in(reg32) digit & 1 << bit,
                in(reg32) minus_one,
                options(nomem, nostack),
            )
        };
        lanes & agreeing
    })
}

/// Stores an element in device memory.
///
/// The compiler loses track of what [`global`](super::memory::global) told it when an address is
/// made from an index that was itself loaded.
///
/// # Safety
/// `target` is writable, aligned and in device memory.
#[inline(always)]
pub unsafe fn store_scattered<T: Element>(target: *mut T, element: T) {
    macro_rules! store {
        ($type:ident in $register:ident, $word:expr) => {
            ptx!(
                concat!("st.global.", stringify!($type), " [{}], {};"),
                in(reg64) target,
                in($register) $word,
                options(nostack),
            )
        };
    }
    let word = element.to_word();
    // SAFETY: the caller's contract.
    unsafe {
        match size_of::<T>() {
            1 => store!(u8 in reg32, word as u32),
            2 => store!(u16 in reg32, word as u32),
            4 => store!(u32 in reg32, word as u32),
            _ => store!(u64 in reg64, word),
        }
    }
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
