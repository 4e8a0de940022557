//! All cores deal rows into buckets of neighbouring keys.
//!
//! The range of the keys is cut into many even bins, and neighbouring bins are joined into buckets
//! of about the same size. So floats, whose leading bits are anything but even, need one pass too.

use std::marker::PhantomData;
use std::ops::Range;

use kernels::sort::Code;
use rayon::prelude::*;

use super::radix::{bit_length, extremes};
use super::rows::{Keys, Rows, take_front, with_width};
use crate::memory::host::{Cache, LINE, prefetch};

/// Rows whose codes are worked out at a time.
const BLOCK: usize = 1024;
/// Each bucket is a stream of writes, and the caches keep up with only so many.
const BUCKETS: usize = 1024;
/// A bucket of this many rows repays the cost of starting on it.
pub(super) const SMALL_BUCKET: usize = 8192;
/// Each chunk has its own counters, of up to 256 KiB.
const MOST_CHUNKS: usize = 32;

/// What one look at some codes tells.
#[derive(Clone, Copy)]
struct Extent {
    low: u64,
    high: u64,
    in_order: bool,
}

impl Extent {
    const EMPTY: Self = Self { low: u64::MAX, high: 0, in_order: true };

    fn then(self, next: Self) -> Self {
        Self {
            low: self.low.min(next.low),
            high: self.high.max(next.high),
            in_order: self.in_order && next.in_order && self.high <= next.low,
        }
    }
}

/// Even bins over the range of some rows' keys.
pub(super) struct Bins<'a, C> {
    keys: Keys<'a>,
    low: u64,
    shift: u32,
    count: usize,
    code: PhantomData<C>,
}

impl<'a, C: Code> Bins<'a, C> {
    /// `None` if the rows are in order already.
    pub fn covering(keys: Keys<'a>, rows: Rows<&[u8]>) -> Option<Self> {
        let of_chunk = |chunk| {
            let mut extent = Extent::EMPTY;
            for_each_block(keys, rows, chunk, |_, codes: &[C]| {
                let (low, high) = extremes(codes[0], codes.iter().copied());
                let (low, high) = (low.to_word(), high.to_word());
                let in_order = extent.in_order && codes.is_sorted();
                extent = extent.then(Extent { low, high, in_order });
            });
            extent
        };
        let Extent { low, high, in_order } =
            chunks(rows.len).into_par_iter().map(of_chunk).reduce(|| Extent::EMPTY, Extent::then);
        (!in_order).then(|| {
            let shift = bit_length(high - low).saturating_sub(rows.len.ilog2().clamp(16, 24) - 8);
            let count = ((high - low) >> shift) as usize + 1;
            Self { keys, low, shift, count, code: PhantomData }
        })
    }

    /// Deals `from` into buckets in `to`, stably, and gives their lengths. Where `to` has values and
    /// `from` has none, they are the rows' indices.
    pub fn partition(&self, from: Rows<&[u8]>, to: Rows<&mut [u8]>) -> Vec<usize> {
        let chunks = chunks(from.len);
        let counts: Vec<_> = chunks.par_iter().map(|chunk| self.count(from, chunk)).collect();
        let buckets = join(&counts, (from.len / BUCKETS).max(SMALL_BUCKET));
        let mut bucket_of_bin = vec![0; self.count];
        for (bucket, bins) in buckets.iter().enumerate() {
            bucket_of_bin[bins.clone()].fill(bucket as u16);
        }

        // In each bucket, each chunk gets a share of its own, after those of the earlier chunks.
        let share = |counts: &[u32]| counts.iter().map(|&count| count as usize).sum();
        let shares: Vec<usize> = (buckets.iter())
            .flat_map(|bins| counts.iter().map(|counts| share(&counts[bins.clone()])))
            .collect();
        let widths = (to.key_width(), to.value_width());
        let mut targets: Vec<_> = chunks.iter().map(|_| (Vec::new(), Vec::new())).collect();
        for (share, chunk) in to.split(&shares).zip((0..chunks.len()).cycle()) {
            targets[chunk].0.push(share.keys);
            targets[chunk].1.push(share.values);
        }

        chunks.par_iter().zip(targets).for_each(|(chunk, (mut keys, mut values))| {
            let (mut buckets, mut indices) = (Vec::new(), Vec::new());
            for_each_block(self.keys, from, chunk.clone(), |block, codes| {
                buckets.clear();
                buckets.extend(codes.iter().map(|&code| bucket_of_bin[self.bin(code)]));
                let mut rows = from.slice(block.clone());
                if rows.value_width() < widths.1 {
                    indices.clear();
                    indices.extend(block.map(|index| (index as u64).to_le_bytes()));
                    rows.values = indices.as_flattened();
                }
                deal(rows.keys, widths.0, &buckets, &mut keys);
                deal(rows.values, widths.1, &buckets, &mut values);
            });
        });
        shares.chunks(chunks.len()).map(|shares| shares.iter().sum()).collect()
    }

    fn count(&self, rows: Rows<&[u8]>, chunk: &Range<usize>) -> Vec<u32> {
        let mut counts = vec![0; self.count];
        for_each_block(self.keys, rows, chunk.clone(), |_, codes| {
            codes.iter().for_each(|&code| counts[self.bin(code)] += 1);
        });
        counts
    }

    #[inline]
    fn bin(&self, code: C) -> usize {
        ((code.to_word() - self.low) >> self.shift) as usize
    }
}

/// Joins neighbouring bins, as long as they hold no more than `size` rows together.
fn join(counts: &[Vec<u32>], size: usize) -> Vec<Range<usize>> {
    let mut totals = vec![0; counts[0].len()];
    for counts in counts {
        totals.iter_mut().zip(counts).for_each(|(total, &count)| *total += count as usize);
    }
    let (mut buckets, mut start, mut filled) = (Vec::new(), 0, 0);
    for (bin, &total) in totals.iter().enumerate() {
        if filled > 0 && total > 0 && filled + total > size {
            buckets.push(start..bin);
            (start, filled) = (bin, 0);
        }
        filled += total;
    }
    buckets.push(start..totals.len());
    buckets
}

/// Appends each element to the bucket named for it.
fn deal(elements: &[u8], width: usize, buckets: &[u16], targets: &mut [&mut [u8]]) {
    if width > 0 {
        with_width!(width, WIDTH => {
            for (element, &bucket) in elements.as_chunks::<WIDTH>().0.iter().zip(buckets) {
                let target = take_front(&mut targets[usize::from(bucket)], WIDTH);
                target.copy_from_slice(element);
                // There are more streams than the processor's own prefetcher follows.
                prefetch(Cache::Second, target.as_ptr().wrapping_add(LINE), 1);
            }
        })
    }
}

/// The cores' shares of `len` rows, each small enough for 32-bit counters.
fn chunks(len: usize) -> Vec<Range<usize>> {
    let count = (2 * rayon::current_num_threads()).min(MOST_CHUNKS);
    pieces(0..len, len.div_ceil(count).clamp(8 * BLOCK, u32::MAX as usize)).collect()
}

fn pieces(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(len).map(move |start| start..range.end.min(start + len))
}

/// Visits each block of `chunk` with the codes that its rows are sorted by.
fn for_each_block<C: Code>(
    keys: Keys<'_>,
    rows: Rows<&[u8]>,
    chunk: Range<usize>,
    mut visit: impl FnMut(Range<usize>, &[C]),
) {
    let mut codes = Vec::with_capacity(BLOCK);
    for block in pieces(chunk, BLOCK) {
        read_clamped(keys, rows.slice(block.clone()), &mut codes);
        visit(block, &codes);
    }
}

fn read_clamped<C: Code>(keys: Keys<'_>, rows: Rows<&[u8]>, codes: &mut Vec<C>) {
    codes.clear();
    keys.read(rows, codes, move |code, _| keys.coding.clamp(code));
}
