//! Instructions that the 32 threads of a warp, its lanes, execute together.
//!
//! All 32 lanes must reach the same shuffle, vote or barrier. So a block that uses them has a
//! multiple of 32 threads, and a thread with no element of its own takes part all the same.

use super::thread::special_registers;
use crate::element::Element;

/// Lanes in a warp.
pub const WARP_SIZE: usize = 32;

special_registers! {
    /// The thread's index in its warp.
    lane_id = "laneid";
    /// A mask with a bit for each lane before this one.
    lanemask_lt = "lanemask_lt";
    /// A mask with a bit for this lane and for each lane after it.
    lanemask_ge = "lanemask_ge";
}

/// A value that lanes can pass to each other, 32 bits at a time.
///
/// Elements have it, and so do pairs and arrays of what has it. A struct passes on its fields:
///
/// ```
/// use kernels::simt::warp::Shuffle;
///
/// #[derive(Clone, Copy)]
/// struct Peak {
///     height: f32,
///     index: u64,
/// }
///
/// impl Shuffle for Peak {
///     fn map_pieces(self, exchange: impl Fn(u32) -> u32 + Copy) -> Self {
///         let (height, index) = (self.height, self.index).map_pieces(exchange);
///         Self { height, index }
///     }
/// }
/// ```
pub trait Shuffle: Copy {
    /// Replaces each 32-bit piece of the value by `exchange` of it. Every value of the type has
    /// the same pieces, in the same order.
    fn map_pieces(self, exchange: impl Fn(u32) -> u32 + Copy) -> Self;
}

impl<T: Element> Shuffle for T {
    #[inline(always)]
    fn map_pieces(self, exchange: impl Fn(u32) -> u32 + Copy) -> Self {
        let word = self.to_word();
        let low = exchange(word as u32);
        let high = if size_of::<T>() > 4 { exchange((word >> 32) as u32) } else { 0 };
        T::from_word(u64::from(high) << 32 | u64::from(low))
    }
}

impl<T: Shuffle, const N: usize> Shuffle for [T; N] {
    #[inline(always)]
    fn map_pieces(mut self, exchange: impl Fn(u32) -> u32 + Copy) -> Self {
        for item in &mut self {
            *item = item.map_pieces(exchange);
        }
        self
    }
}

impl<A: Shuffle, B: Shuffle> Shuffle for (A, B) {
    #[inline(always)]
    fn map_pieces(self, exchange: impl Fn(u32) -> u32 + Copy) -> Self {
        (self.0.map_pieces(exchange), self.1.map_pieces(exchange))
    }
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident($operand:ident) = $mode:literal, $clamp:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<T: Shuffle>(value: T, $operand: u32) -> T {
            value.map_pieces(move |piece| {
                let received;
                // SAFETY: moves a register between lanes.
                unsafe {
                    ptx!(
                        concat!("shfl.sync.", $mode, ".b32 {}, {}, {}, ", $clamp, ", -1;"),
                        out(reg32) received,
                        in(reg32) piece,
                        in(reg32) $operand,
                        options(nomem, nostack),
                    )
                };
                received
            })
        }
    )*};
}

shuffles! {
    /// The `value` of the lane `lane`.
    warp_shuffle_idx(lane) = "idx", 31;
    /// The `value` of the lane `distance` before this one; the first lanes keep their own.
    warp_shuffle_up(distance) = "up", 0;
    /// The `value` of the lane `distance` after this one; the last lanes keep their own.
    warp_shuffle_down(distance) = "down", 31;
    /// The `value` of the lane whose index differs from this one's in the bits of `mask`.
    warp_shuffle_xor(mask) = "bfly", 31;
}

/// A mask with a bit for each lane whose `vote` is true.
#[inline(always)]
pub fn warp_vote_ballot(vote: bool) -> u32 {
    let votes;
    // SAFETY: combines a register across lanes.
    unsafe {
        ptx!(
            "{{ .reg .pred %vote; setp.ne.u32 %vote, {1}, 0; vote.sync.ballot.b32 {0}, %vote, -1; }}",
            out(reg32) votes,
            in(reg32) u32::from(vote),
            options(nomem, nostack),
        )
    };
    votes
}

/// Waits for the other lanes, and makes their earlier writes visible.
#[inline(always)]
pub fn sync_warp() {
    // SAFETY: a barrier touches no memory.
    unsafe { ptx!("bar.warp.sync -1;", options(nostack)) }
}
