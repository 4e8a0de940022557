//! Bins found from the bits of a float, for ranges in which arithmetic cannot find them.
//!
//! A range of denormals has no slope that a float can hold, and in a narrow one the edges
//! are rounded by as much as a bin. Both lie within few powers of two, so the floats' keys are nearly evenly spaced too.
//! So are the keys of edges on a logarithmic scale.

use std::marker::PhantomData;

use kernels::histogram::{Binning, Ruler};

use super::cpu::Finder;
use crate::Result;
use crate::memory::host;

/// With this many for each bin, few cells hold two edges.
const CELLS_PER_BIN: usize = 16;
/// Fewer elements do not repay the samples.
const LEAST_LEN: usize = 1 << 10;
const MOST_CELLS: usize = 1 << 20;

/// Whether `binning` has to search for so many of the numbers between its `edges` that [`Cells`] are faster
/// for `len` elements, which may all be `whole`.
pub fn repay<B: Binning<Value: Ruler>>(
    binning: &B,
    edges: &[f64],
    whole: bool,
    len: usize,
) -> bool {
    // A prime, so that the samples fall on all parts of a bin.
    const SAMPLES: u32 = 251;
    let (low, high) = (edges[0], edges[edges.len() - 1]);
    let sample = |number| {
        let share = f64::from(number) / f64::from(SAMPLES);
        Ruler::least_from(low + (high - low) * share, whole)
    };
    let unsure = (1..SAMPLES).filter(|&number| !binning.guess(sample(number)).1);
    len >= LEAST_LEN.max(edges.len()) && unsure.count() > SAMPLES as usize / 16
}

/// The keys of a range, cut into even cells that each know the bin in which they begin.
pub struct Cells<V> {
    least_key: u64,
    shift: u32,
    first_bins: Vec<u32>,
    /// How far above the least key each bin begins, then the spare one, and then none.
    starts: Vec<u64>,
    value: PhantomData<V>,
}

impl<V: Ruler> Cells<V> {
    /// `edges` ascend, and make at least one bin.
    pub fn new(edges: &[f64]) -> Result<Self> {
        let (bins, zero) = (edges.len() - 1, V::default());
        // The zeros are one number with two keys.
        let key = |number: V, if_zero: V| if number == zero { if_zero } else { number }.to_key();
        let start = |&edge: &f64| key(V::least_from(edge, false), -zero);
        let least_key = start(&edges[0]);
        let end = (key(-V::least_from(-edges[bins], false), zero) + 1).saturating_sub(least_key);
        let starts = edges[..bins].iter().map(|edge| end.min(start(edge) - least_key));
        let starts = host::collected(bins + 2, starts.chain([end, u64::MAX]))?;

        let cell_bits = (CELLS_PER_BIN * bins).min(MOST_CELLS).ilog2();
        let shift = (u64::BITS - end.leading_zeros()).saturating_sub(cell_bits);
        let mut bin = 0;
        let first_bin = |cell: u64| {
            bin += starts[bin + 1..].iter().take_while(|&&start| start <= cell << shift).count();
            bin as u32
        };
        let first_bins = (0..=end >> shift).map(first_bin).chain([bins as u32]);
        let first_bins = host::collected((end >> shift) as usize + 2, first_bins)?;
        Ok(Self { least_key, shift, first_bins, starts, value: PhantomData })
    }

    /// Whether no cell holds more than two edges. Edges that a user lists may crowd into a few.
    pub fn need_no_search(&self) -> bool {
        self.first_bins.array_windows().all(|[first, next]| next - first <= 2)
    }
}

// SAFETY: no offset passes the start of the spare bin, and the start after that is never reached.
unsafe impl<V: Ruler> Finder for Cells<V> {
    type Value = V;

    fn bins(&self) -> usize {
        self.starts.len() - 2
    }

    #[inline(always)]
    fn bins_of<const N: usize>(&self, values: [V; N]) -> [u32; N] {
        let (starts, first_bins, end) =
            (&*self.starts, &*self.first_bins, self.starts[self.bins()]);
        let (mut offsets, mut bins) = ([0; N], [0; N]);
        for (offset, value) in offsets.iter_mut().zip(values) {
            *offset = end.min(value.to_key().wrapping_sub(self.least_key));
        }
        for (found, offset) in bins.iter_mut().zip(offsets) {
            let cell = (offset >> self.shift) as usize;
            let mut bin = first_bins[cell] as usize;
            bin += usize::from(starts[bin + 1] <= offset);
            if starts[bin + 1] <= offset {
                let later = &starts[bin + 1..=first_bins[cell + 1] as usize];
                bin += later.partition_point(|&start| start <= offset);
            }
            *found = bin as u32;
        }
        bins
    }
}
