//! Which passes a sort makes. It is decided on the device, so the host waits for nothing: it queues
//! every pass that might be needed, and those that are not return at once.
//!
//! A byte that orders no two keys gets no pass. Nor do the low two of four bytes, if the keys are
//! spread so evenly that a block can sort each [piece](super::pieces) that the high two leave.

use super::coding::Code;
use super::count::{COUNT_THREADS, Count};
use super::pieces::{RUNS, USUAL_PIECE};
use crate::block::rank::DIGITS;
use crate::block::reduce;
use crate::simt::memory::global;
use crate::simt::shared::SharedArray;
use crate::simt::thread::thread_idx_x;
use crate::simt::warp::WARP_SIZE;

/// The most bytes in a key.
pub(super) const PLACES: usize = size_of::<u64>();

/// The greatest [roughness](Census::roughness) at which pieces are quicker than two more passes. On
/// an H100, 2^28 pairs break even at 9, and keys alone at about 20.
const MOST_ROUGHNESS: f32 = 8.0;

/// Passes that follow one another, from lower bytes to higher.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Round {
    /// The byte that each sorts by, in four bits, with the last pass's lowest.
    pub(super) places: u64,
    /// How many there are.
    pub(super) passes: u32,
    /// How many passes came before the round.
    pub(super) earlier: u32,
}

impl Round {
    /// A pass for each byte that has a bit in `bytes`.
    #[inline(always)]
    pub(super) fn over(bytes: u32) -> Self {
        let places = (0..PLACES as u64).filter(|place| bytes >> place & 1 == 1);
        let places = places.fold(0, |places, place| places << 4 | place);
        Self { places, passes: bytes.count_ones(), earlier: 0 }
    }

    /// The same, with the last pass made twice if `again`. That only moves the keys to the other array.
    #[inline(always)]
    pub(super) fn repeating(self, again: bool) -> Self {
        let places = if again { self.places << 4 | self.places & 15 } else { self.places };
        Self { places, passes: self.passes + u32::from(again), ..self }
    }

    /// The byte of the pass that `later` others follow.
    #[inline(always)]
    pub(super) fn place(self, later: u32) -> u32 {
        (self.places >> (4 * later)) as u32 & 15
    }
}

/// What the kernels after the counting one do.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Plan {
    /// The passes over the high bytes of keys of 8 bytes. If there are any, the runs are sorted next.
    pub high: Round,
    /// The usual passes. They come last, and as a rule only in place of the others.
    pub all: Round,
    /// What `all` becomes if the runs turn out too long.
    pub(super) retry: Round,
    /// The bits below the high bytes.
    pub(super) low_bits: u32,
    /// A bit for each byte that orders some keys.
    pub(super) bytes: u32,
    /// Zero, unless `all` leaves the low bytes to the sort of pieces.
    pub(super) runs_in_piece: u32,
}

impl Plan {
    /// The most passes in [`high`](Self::high).
    pub const HIGH_PASSES: usize = PLACES - 2;
    /// The most passes in [`all`](Self::all), once it has become a retry.
    pub const ALL_PASSES: usize = PLACES + 1;
}

/// What the counts of the digits show.
struct Census {
    /// A bit for each byte in which the keys differ.
    bytes: u32,
    /// The count of the commonest digit in the highest of four bytes.
    peak: f32,
    /// How much neighbouring digits' counts differ in the middle two of four bytes, as a multiple of
    /// the variance that chance gives. Keys that come `m` times each make it `m`, a cluster or a
    /// gap raises it likewise, and a smooth trend hardly does.
    roughness: f32,
}

/// Where the warps of the counting kernel leave their parts of a [`Census`].
pub(super) type Shares = SharedArray<(u32, [f32; 2]), { COUNT_THREADS / WARP_SIZE }>;

impl Census {
    /// Thread 0 gets it.
    #[inline(always)]
    unsafe fn take<C: Code>(&Count { starts, len, .. }: &Count, shares: Shares) -> Option<Self> {
        let (digit, len) = (thread_idx_x() as usize, len as u64);
        // SAFETY: the contract of `choose`.
        let start =
            |place: usize, digit| unsafe { global(starts).add(place * DIGITS + digit).read() };
        let count = |place, digit| {
            let end = if digit + 1 < DIGITS { start(place, digit + 1) } else { len };
            (end - start(place, digit)) as f32
        };
        // Where all keys have one digit, every digit starts at one end or the other.
        let parts_keys = |place| u32::from((1..len).contains(&start(place, digit)));
        let bytes = (0..size_of::<C>()).fold(0, |bytes, place| bytes | parts_keys(place) << place);
        let [low, high] =
            [1, 2].map(|place| count(place, digit) - count(place, (digit + 1) % DIGITS));
        let own = (bytes, [count(3, digit), low * low + high * high]);
        // SAFETY: likewise.
        let all =
            unsafe { reduce(own, shares, |(a, x), (b, y)| (a | b, [x[0].max(y[0]), x[1] + y[1]])) };
        all.map(|(bytes, [peak, squares])| Self {
            bytes,
            peak,
            roughness: squares / (4.0 * len as f32),
        })
    }

    /// How many runs make a piece that a block is likely to sort at full speed, or zero.
    #[inline(always)]
    fn runs_in_piece(&self) -> u32 {
        let runs = ((USUAL_PIECE * DIGITS as u32) as f32 / self.peak) as u32;
        if self.roughness <= MOST_ROUGHNESS { runs.min(RUNS / 2) } else { 0 }
    }
}

/// Makes the plan.
///
/// # Safety
/// Every thread of the counting kernel's last block calls it, after a barrier that ends the writing
/// of the starts. Nothing else uses `shares`.
#[inline(always)]
pub(super) unsafe fn choose<C: Code>(arguments: &Count, shares: Shares) {
    // SAFETY: the caller's contract.
    unsafe {
        let Some(census) = Census::take::<C>(arguments, shares) else { return };
        // A byte that only repeats the highest bit adds nothing to the highest byte.
        let varying = global(arguments.varying).read_volatile() | 1 << (8 * size_of::<C>() - 1);
        let varies = |place: usize| u32::from((varying >> (8 * place)) as u8 != 0);
        let bytes = census.bytes
            & (0..size_of::<C>()).fold(0, |bytes, place| bytes | varies(place) << place);

        let takes_pieces = arguments.has_pieces & (bytes == 0b1111);
        let runs_in_piece = if takes_pieces { census.runs_in_piece() } else { 0 };
        let bytes = if runs_in_piece > 0 { 0b1100 } else { bytes.max(1) };
        let all = Round::over(bytes);
        let all = all.repeating(arguments.starts_at_home & (all.passes % 2 == 1));
        global(arguments.plan).write(Plan { all, bytes, runs_in_piece, ..Plan::default() });
    }
}
