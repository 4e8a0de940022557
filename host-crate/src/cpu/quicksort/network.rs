//! A bitonic network over a few registers.
//!
//! With `N` registers, place `p` of the network is lane `p / N` of register `p % N`. Most stages compare
//! near places, which are then whole registers and need no shuffle.

use super::lanes::Vector;

/// The most registers that it sorts.
pub const REGISTERS: usize = 16;

/// # Safety
/// The processor has such vectors, and the words fit in [`REGISTERS`] of them.
#[inline]
pub unsafe fn sort<V: Vector>(words: &mut [V::Word]) {
    // SAFETY: the caller's contract.
    unsafe {
        match words.len().div_ceil(V::LANES) {
            0..=1 => V::compiled(
                #[inline(always)]
                || sort_in::<V, 1>(words),
            ),
            2 => V::compiled(
                #[inline(always)]
                || sort_in::<V, 2>(words),
            ),
            3..=4 => V::compiled(
                #[inline(always)]
                || sort_in::<V, 4>(words),
            ),
            5..=8 => V::compiled(
                #[inline(always)]
                || sort_in::<V, 8>(words),
            ),
            _ => V::compiled(
                #[inline(always)]
                || sort_in::<V, REGISTERS>(words),
            ),
        }
    }
}

/// Runs `$body` for each `$index` below `N`, written out so that each is a constant.
macro_rules! unrolled {
    (|$index:ident| $body:expr) => {
        unrolled!($index, $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident, $body:expr; $($number:literal)*) => {
        $(if const { $number < N } {
            let $index: usize = $number % N;
            $body;
        })*
    };
}

/// # Safety
/// The processor has such vectors, and the words fill the first `N / 2` of `N`.
#[inline(always)]
unsafe fn sort_in<V: Vector, const N: usize>(words: &mut [V::Word]) {
    let (start, len) = (words.as_mut_ptr(), words.len());
    let place = |vector: usize| start.wrapping_add(vector * V::LANES);
    let count = |vector: usize| match vector < N / 2 {
        true => V::LANES,
        false => len.saturating_sub(vector * V::LANES).min(V::LANES),
    };
    // SAFETY: the caller's contract, and the counts keep to the slice.
    unsafe {
        let mut all = [V::splat(Default::default()); N];
        unrolled!(|register| all[register] = V::load(place(register), count(register)));
        // Each merge compares a run with its mirror image, and then at ever shorter distances.
        macro_rules! merges {
            ($([$mirror:literal $($apart:literal)*])*) => {$(
                if const { $mirror < N * V::LANES } {
                    all = stage::<V, N, $mirror>(all);
                    $(all = stage::<V, N, $apart>(all);)*
                }
            )*};
        }
        merges!([1] [3 1] [7 2 1] [15 4 2 1] [31 8 4 2 1] [63 16 8 4 2 1] [127 32 16 8 4 2 1]
            [255 64 32 16 8 4 2 1]);
        // Each group of registers is transposed. A perfect shuffle moves one bit of a register's number
        // into the lane's.
        let group = N.min(V::LANES);
        for _ in 0..group.ilog2() {
            let before = all;
            unrolled!(|register| {
                let from = register / group * group + register % group / 2;
                all[register] = before[from].interleave(before[from + group / 2], register % 2);
            });
        }
        let groups = N / group;
        unrolled!(|vector| {
            all[vector % groups * group + vector / groups].store(place(vector), count(vector))
        });
    }
}

/// Puts each two places in order whose numbers differ in the bits of `APART`.
///
/// # Safety
/// The processor has such vectors.
#[inline(always)]
unsafe fn stage<V: Vector, const N: usize, const APART: usize>(before: [V; N]) -> [V; N] {
    // The lanes whose number has each bit.
    const WITH_BIT: [u32; 4] = [0xaaaa, 0xcccc, 0xf0f0, 0xff00];
    let mut all = before;
    // SAFETY: the caller's contract.
    unsafe {
        unrolled!(|register| {
            let other = register ^ (APART % N);
            all[register] = if const { APART < N } {
                // Both registers of a pair make the same comparison, so it is made once.
                let (low, high) = (before[register.min(other)], before[register.max(other)]);
                low.pick(high, if register > other { !0 } else { 0 })
            } else {
                let greater = WITH_BIT[(APART / N).ilog2() as usize % 4];
                before[register].pick(before[other].swap(APART / N), greater)
            }
        });
    }
    all
}
