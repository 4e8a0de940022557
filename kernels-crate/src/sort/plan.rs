//! Which passes a sort of 64-bit keys makes. It is decided on the device, so the host waits for
//! nothing: it queues every pass that might be needed, and those that are not return at once.
//!
//! A byte that orders no two keys gets no pass. And a few high bytes usually tell nearly all keys
//! apart, so that passes over those leave only short [runs](super::runs) to put in order. A sample
//! says how many bytes that takes. It affects only the speed.

use super::coding::Coding;
use super::column::Column;
use crate::block::rank::DIGITS;
use crate::block::reduce;
use crate::shared_array;
use crate::simt::atomic;
use crate::simt::memory::global;
use crate::simt::shared::SharedArray;
use crate::simt::thread::{keep_loop_rolled, sync_threads, thread_idx_x};
use crate::simt::warp::WARP_SIZE;

/// Threads in the one block of the planning kernel.
pub const PLAN_THREADS: usize = 1024;
/// Keys in the sample.
pub const SAMPLE: usize = 4096;
/// How many later keys of the sorted sample each is compared with.
const REACH: usize = 8;

const PLACES: usize = size_of::<u64>();

/// Sorting the runs costs this many passes, and one more for each `RUN_PER_PASS` keys in a run.
const RUNS_COST: f32 = 1.0;
const RUN_PER_PASS: f32 = 24.0;
/// The greatest accepted chance that a key which is very common shares its run with another.
const RISK: f32 = 1.0 / 16.0;

/// Passes that follow one another, from lower bytes to higher.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Round {
    /// The byte that each sorts by, in four bits, with the last pass's lowest.
    places: u64,
    /// How many there are.
    pub(super) passes: u32,
    /// How many passes came before the round.
    pub(super) earlier: u32,
}

impl Round {
    /// A pass for each byte that has a bit in `bytes`.
    #[inline(always)]
    fn over(bytes: u32) -> Self {
        let places = (0..PLACES as u64).filter(|place| bytes >> place & 1 == 1);
        let places = places.fold(0, |places, place| places << 4 | place);
        Self { places, passes: bytes.count_ones(), earlier: 0 }
    }

    /// The same, with the last pass made twice if `again`. That only moves the keys to the other array.
    #[inline(always)]
    fn repeating(self, again: bool) -> Self {
        let places = if again { self.places << 4 | self.places & 15 } else { self.places };
        Self { places, passes: self.passes + u32::from(again), ..self }
    }

    /// The byte of the pass that `later` others follow.
    #[inline(always)]
    pub(super) fn place(self, later: u32) -> u32 {
        (self.places >> (4 * later)) as u32 & 15
    }
}

/// What the kernels after the planning one do.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Plan {
    /// The passes over the high bytes. If there are any, the runs are sorted next.
    pub high: Round,
    /// The passes over all bytes, which come last, and as a rule only in place of the others.
    pub all: Round,
    /// What `all` becomes if the runs turn out too long.
    pub(super) retry: Round,
    /// The bits below the high bytes.
    pub(super) low_bits: u32,
}

impl Plan {
    /// The most passes in [`high`](Self::high).
    pub const HIGH_PASSES: usize = PLACES - 2;
    /// The most passes in [`all`](Self::all).
    pub const ALL_PASSES: usize = PLACES + 1;
}

/// The argument of the planning kernel, which follows the [counting](super::Count) one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Planning {
    /// The keys.
    pub keys: Column,
    /// How many there are: at least [`SAMPLE`].
    pub len: usize,
    /// What makes codes of them.
    pub coding: Coding,
    /// As the counting kernel left them.
    pub starts: *mut u64,
    /// Likewise.
    pub varying: *mut u64,
    /// Receives the plan.
    pub plan: *mut Plan,
    /// Whether the data starts where it has to end, and so must move an even number of times.
    pub starts_at_home: bool,
}

/// What the sample shows.
struct Survey {
    /// A bit for each byte that needs a pass.
    bytes: u32,
    /// For each byte, how many pairs of the sorted sample, within [`REACH`], first differ in it.
    splits: [u32; PLACES],
    /// The sum of the reciprocals of the gaps beside keys that the sample has more than once.
    crowding: f32,
}

impl Survey {
    /// The plan that costs least.
    #[inline(always)]
    fn plan(&self, len: usize, starts_at_home: bool) -> Plan {
        let is_astray = |moves: u32| starts_at_home & (moves % 2 == 1);
        let whole = Round::over(self.bytes);
        let all = whole.repeating(is_astray(whole.passes));
        let mut best = Plan { high: Round::default(), all, retry: all, low_bits: 0 };
        let mut least = all.passes as f32;

        let stands_for = len as f32 / SAMPLE as f32;
        let (mut pairs, mut expected) = (self.splits.iter().sum::<u32>(), 0.0_f32);
        for place in (1..PLACES).rev() {
            // The pairs that would share a run. One may be chance. So may none, but a byte parts
            // at most 255 pairs in 256.
            pairs -= self.splits[place];
            expected = (expected / DIGITS as f32).max(pairs as f32 - 0.5);
            let run = expected * stands_for * (2.0 / SAMPLE as f32);
            let risk = self.crowding * stands_for * (1_u64 << (8 * place)) as f32;

            let high = Round::over(self.bytes >> place << place);
            let high = high.repeating(is_astray(high.passes + 1));
            let cost = high.passes as f32 + RUNS_COST + run * (1.0 / RUN_PER_PASS);
            let is_possible =
                (1..=Plan::HIGH_PASSES as u32).contains(&high.passes) & (place < PLACES - 1);
            if is_possible & (risk < RISK) & (cost < least) {
                // The high passes end in the spare array.
                let retry = Round {
                    earlier: high.passes,
                    ..whole.repeating(whole.passes.is_multiple_of(2))
                };
                best = Plan { high, all: Round::default(), retry, low_bits: 8 * place as u32 };
                least = cost;
            }
        }
        best
    }
}

/// The index of the sample's key `number`. No two are the same, and they follow no pattern that
/// the data might share: evenly spaced ones would never meet in a run of keys that are in order.
#[inline(always)]
fn sampled(number: u32, len: usize) -> usize {
    let bits = (len | SAMPLE).ilog2().min(30);
    let mix = |word: u32, odd: u32| {
        let product = word.wrapping_mul(odd) & ((1 << bits) - 1);
        product ^ product >> (bits / 2)
    };
    let mixed = [0x9e37_79b1, 0x85eb_ca6b, 0xc2b2_ae35].into_iter().fold(number, mix) as usize;
    mixed * (len >> bits) + ((mixed * (len & ((1 << bits) - 1))) >> bits)
}

/// Sorts the sample with a bitonic network.
///
/// # Safety
/// Every thread of the block calls it, after a barrier. It ends with one.
#[inline(always)]
unsafe fn sort(sample: SharedArray<u64, SAMPLE>) {
    for stage in 0..SAMPLE.ilog2() {
        keep_loop_rolled();
        for step in (0..stage + 1).rev() {
            keep_loop_rolled();
            for turn in 0..SAMPLE / 2 / PLAN_THREADS {
                let pair = (turn * PLAN_THREADS) as u32 + thread_idx_x();
                let low = pair + (pair >> step << step);
                let high = low ^ if step == stage { (2 << step) - 1 } else { 1 << step };
                // SAFETY: each key is in one pair.
                unsafe {
                    let (first, second) = (sample.read(low as usize), sample.read(high as usize));
                    if second < first {
                        sample.write(low as usize, second);
                        sample.write(high as usize, first);
                    }
                }
            }
            sync_threads();
        }
    }
}

/// # Safety
/// The launch is as [`Planning`] describes, with one block of [`PLAN_THREADS`].
#[inline(always)]
pub unsafe fn plan(arguments: &Planning) {
    let Planning { keys, len, coding, .. } = *arguments;
    let sample = shared_array![u64; SAMPLE];
    let splits = shared_array![u32; PLACES];
    let totals = shared_array![(u32, f32); PLAN_THREADS / WARP_SIZE];
    let thread = thread_idx_x() as usize;
    let own =
        |count: usize| (0..count / PLAN_THREADS).map(move |turn| turn * PLAN_THREADS + thread);

    // SAFETY: barriers part the writing, the sorting and the reading of the sample. Every index of
    // a key is below `len`.
    unsafe {
        for number in own(SAMPLE) {
            let [key] = keys.load::<u64, 1, 1>(sampled(number as u32, len), None);
            sample.write(number, coding.clamp(coding.encode(key)));
        }
        if thread < PLACES {
            splits.write(thread, 0);
        }
        // Where all keys have one digit, every digit starts at one end or the other.
        let parts_keys =
            |index: &usize| (1..len as u64).contains(&global(arguments.starts).add(*index).read());
        let bytes = own(PLACES * DIGITS)
            .filter(parts_keys)
            .fold(0, |bytes, index| bytes | 1 << (index / DIGITS));
        sync_threads();
        sort(sample);

        let mut crowding = 0.0;
        for number in own(SAMPLE) {
            let at = |index: usize| sample.read(index % SAMPLE);
            let (key, next) = (at(number), at(number + 1));
            if (key < next) & ((at(number + SAMPLE - 1) == key) | (at(number + 2) == next)) {
                crowding += 1.0 / (next - key) as f32;
            }
            for later in number + 1..(number + 1 + REACH).min(SAMPLE) {
                keep_loop_rolled();
                if let Some(bit) = (key ^ at(later)).checked_ilog2() {
                    atomic::add(splits.as_ptr().add(bit as usize / 8), 1);
                }
            }
        }
        let merged = reduce((bytes, crowding), totals, |a, b| (a.0 | b.0, a.1 + b.1));
        if let Some((bytes, crowding)) = merged {
            // A byte that only repeats the highest bit adds nothing to the highest byte.
            let varying = global(arguments.varying).read() | 1 << 63;
            let varies = |&place: &usize| (varying >> (8 * place)) as u8 != 0;
            let bytes =
                bytes & (0..PLACES).filter(varies).fold(0, |bytes, place| bytes | 1 << place);
            let splits = core::array::from_fn(|place| splits.read(place));
            let survey = Survey { bytes: bytes.max(1), splits, crowding };
            global(arguments.plan).write(survey.plan(len, arguments.starts_at_home));
        }
    }
}
