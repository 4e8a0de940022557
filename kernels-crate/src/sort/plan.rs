//! A better [plan](super::passes) for many keys of 8 bytes.
//!
//! A few high bytes usually tell nearly all keys apart, so that passes over those leave only short
//! [runs](super::runs) to put in order. A sample says how many bytes that takes. It affects only the
//! speed.

use super::coding::Coding;
use super::column::Column;
use super::passes::{PLACES, Plan, Round};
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

/// Sorting the runs costs this many passes, and one more for each `RUN_PER_PASS` keys in a run.
const RUNS_COST: f32 = 1.0;
const RUN_PER_PASS: f32 = 24.0;
/// The greatest accepted chance that a key which is very common shares its run with another.
const RISK: f32 = 1.0 / 16.0;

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
    /// The counting kernel's plan, which it replaces.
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
        let mut best = Plan { all, ..Plan::default() };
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
                best = Plan { high, retry, low_bits: 8 * place as u32, ..Plan::default() };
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
    let totals = shared_array![f32; PLAN_THREADS / WARP_SIZE];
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
        if let Some(crowding) = reduce(crowding, totals, |a, b| a + b) {
            let bytes = global(arguments.plan).read().bytes;
            let splits = core::array::from_fn(|place| splits.read(place));
            let survey = Survey { bytes, splits, crowding };
            global(arguments.plan).write(survey.plan(len, arguments.starts_at_home));
        }
    }
}
