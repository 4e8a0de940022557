//! Instructions for sorting by digits.

use super::warp::{lanemask_ge, lanemask_lt};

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
