//! Instructions for sorting by digits.

use super::warp::{lanemask_ge, lanemask_lt};
use crate::element::Element;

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

/// The high half of a product. For the same in Rust the compiler works out both halves.
#[inline(always)]
pub fn high_product(a: u32, b: u32) -> u32 {
    let high;
    // SAFETY: computes on registers.
    unsafe {
        ptx!("mul.hi.u32 {}, {}, {};", out(reg32) high, in(reg32) a, in(reg32) b, options(pure, nomem, nostack))
    };
    high
}

/// The lesser and the greater of two unsigned numbers. For 64 bits, the compiler would compare twice.
#[inline(always)]
pub fn in_order<T: Element + Ord>(a: T, b: T) -> (T, T) {
    if size_of::<T>() < size_of::<u64>() {
        return (a.min(b), a.max(b));
    }
    let (lesser, greater): (u64, u64);
    // SAFETY: computes on registers.
    unsafe {
        ptx!(
            "{{ .reg .pred %less; setp.lt.u64 %less, {2}, {3}; \
             selp.b64 {0}, {2}, {3}, %less; selp.b64 {1}, {3}, {2}, %less; }}",
            out(reg64) lesser,
            out(reg64) greater,
            in(reg64) a.to_word(),
            in(reg64) b.to_word(),
            options(pure, nomem, nostack),
        )
    };
    (T::from_word(lesser), T::from_word(greater))
}
