//! A bitonic network over a few registers.
//!
//! With `N` registers, place `p` of the network is lane `p / N` of register `p % N`. Most stages compare
//! near places, which are then whole registers and need no shuffle.

use super::lanes::{Vector, Word, first};

/// The most registers that it sorts.
pub const REGISTERS: usize = 16;

/// The words fit in those.
#[target_feature(enable = "avx512f,bmi2")]
pub fn sort<W: Word>(words: &mut [W]) {
    match words.len().div_ceil(W::LANES) {
        0..=1 => sort_in::<W, 1>(words),
        2 => sort_in::<W, 2>(words),
        3..=4 => sort_in::<W, 4>(words),
        5..=8 => sort_in::<W, 8>(words),
        _ => sort_in::<W, REGISTERS>(words),
    }
}

/// An array of `N` with `$value` for each `$index`, written out so that each is a constant.
macro_rules! unrolled {
    ($like:ident, |$index:ident| $value:expr) => {
        unrolled!($like, $index, $value; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($like:ident, $index:ident, $value:expr; $($number:literal)*) => {{
        let mut array = $like;
        $(if const { $number < N } {
            let $index: usize = $number % N;
            array[$index] = $value;
        })*
        array
    }};
}

#[target_feature(enable = "avx512f,bmi2")]
fn sort_in<W: Word, const N: usize>(words: &mut [W]) {
    let (start, len) = (words.as_mut_ptr(), words.len());
    let place = |register: usize| start.wrapping_add(register * W::LANES);
    let mask = |register: usize| first(len.saturating_sub(register * W::LANES).min(W::LANES));
    // SAFETY: the processor has AVX-512, and the masks keep to the slice.
    unsafe {
        let mut all = [W::default().splat(); N];
        all = unrolled!(all, |register| W::load(place(register), mask(register)));
        // Each merge compares a run with its mirror image, and then at ever shorter distances.
        macro_rules! merges {
            ($([$mirror:literal $($apart:literal)*])*) => {$(
                if const { $mirror < N * W::LANES } {
                    all = stage::<W, N, $mirror>(all);
                    $(all = stage::<W, N, $apart>(all);)*
                }
            )*};
        }
        merges!([1] [3 1] [7 2 1] [15 4 2 1] [31 8 4 2 1] [63 16 8 4 2 1] [127 32 16 8 4 2 1]
            [255 64 32 16 8 4 2 1]);
        // Each perfect shuffle moves one bit of the register's number into the lane's.
        for _ in 0..N.ilog2() {
            all = unrolled!(all, |register| {
                let index = |lane| (register % 2 * W::LANES + lane) / 2 + lane % 2 * W::LANES;
                W::shuffle(all[register / 2], all[register / 2 + N / 2], index)
            });
        }
        for (register, &vector) in all.iter().enumerate() {
            W::store(place(register), mask(register), vector);
        }
    }
}

/// Puts each two places in order whose numbers differ in the bits of `APART`.
///
/// # Safety
/// The processor has AVX-512.
#[inline(always)]
unsafe fn stage<W: Word, const N: usize, const APART: usize>(all: [Vector; N]) -> [Vector; N] {
    // The lanes whose number has each bit.
    const WITH_BIT: [u32; 4] = [0xaaaa, 0xcccc, 0xf0f0, 0xff00];
    // SAFETY: the caller's contract.
    unsafe {
        unrolled!(all, |register| {
            let (own, other) = (all[register], register ^ (APART % N));
            if const { APART < N } {
                W::pick(if register > other { !0 } else { 0 }, own, all[other])
            } else {
                let other = W::shuffle(all[other], all[other], |lane| lane ^ (APART / N));
                W::pick(WITH_BIT[(APART / N).ilog2() as usize % 4], own, other)
            }
        })
    }
}
