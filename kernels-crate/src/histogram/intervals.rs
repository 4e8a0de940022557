//! The bins of a histogram.

use core::hint::select_unpredictable;

use super::Binning;
use super::binning::{first_stride, last_reached};
use crate::ops::cast;
use crate::ops::math::{Float, ceil};

/// `f32` or `f64`, in which [`Intervals`] measures.
pub trait Ruler: Float {
    /// The whole part of a number.
    ///
    /// # Safety
    /// It fits. A checked conversion would keep the CPU from using vector instructions.
    unsafe fn whole_part(self) -> i32;
    /// The number brought between `low` and `high`; NaN gives `low`.
    fn within(self, low: Self, high: Self) -> Self;
    /// The next number up.
    fn above(self) -> Self;
    /// The next number down.
    fn below(self) -> Self;

    /// The least of these numbers, or of the `whole` ones, that is not below `edge`.
    #[inline(always)]
    fn least_from(edge: f64, whole: bool) -> Self {
        let edge = if whole { ceil(edge) } else { edge };
        let nearest: Self = cast(edge);
        if cast::<Self, f64>(nearest) < edge { nearest.above() } else { nearest }
    }
}

macro_rules! rulers {
    ($($type:ty),*) => {$(
        impl Ruler for $type {
            #[inline(always)]
            unsafe fn whole_part(self) -> i32 {
                // SAFETY: the caller's contract.
                unsafe { self.to_int_unchecked() }
            }

            #[inline(always)]
            fn within(self, low: Self, high: Self) -> Self {
                self.max(low).min(high)
            }

            #[inline(always)]
            fn above(self) -> Self {
                self.next_up()
            }

            #[inline(always)]
            fn below(self) -> Self {
                self.next_down()
            }
        }
    )*};
}
rulers!(f32, f64);

/// Where the bins of [`Intervals`] begin.
pub trait Edges<V>: Copy + Send + Sync {
    /// [`Binning::NAME`].
    const NAME: &'static str;
    /// Whether searches wait for memory, and so gain by advancing together. If not, each unsure
    /// value is searched for alone, which takes fewer registers.
    const SEARCHED_IN_STEP: bool;

    /// Whether `value` is at least the lower edge of `bin`.
    ///
    /// # Safety
    /// The bin exists, and `table` is as the implementation says.
    unsafe fn is_reached(&self, bin: u32, value: V, table: *const V) -> bool;
}

/// Any edges. The table holds [`Ruler::least_from`] the lower edge of each bin.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Listed([u8; 0]);

impl<V: Ruler> Edges<V> for Listed {
    const NAME: &'static str = "listed";
    const SEARCHED_IN_STEP: bool = true;

    #[inline(always)]
    unsafe fn is_reached(&self, bin: u32, value: V, table: *const V) -> bool {
        // SAFETY: the caller's contract.
        unsafe { table.add(bin as usize).read() <= value }
    }
}

/// Evenly spaced edges, rounded as NumPy's are. They need no table, and so no upload.
///
/// They ascend, though not strictly where bins are narrower than the gaps between floats.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Even {
    /// Like the step, it is divided by the scale.
    low: f64,
    step: f64,
    /// 1, or 2 for a range whose width would overflow.
    scale: f64,
    high: f64,
    bins: u32,
    single_steps: bool,
    single_edges: bool,
}

impl Even {
    /// `bins` bins over a finite range. They are computed as `f32`s if `single_steps`, and rounded
    /// to such if `single_edges`, which that implies.
    pub fn new(bins: u32, [low, high]: [f64; 2], single_steps: bool, single_edges: bool) -> Self {
        let single_steps = single_steps && ((high - low) as f32).is_finite();
        let scale = if (high - low).is_finite() { 1.0 } else { 2.0 };
        let width = rounded(high / scale - low / scale, single_steps);
        let step = rounded(width / f64::from(bins), single_steps);
        Self { low: low / scale, step, scale, high, bins, single_steps, single_edges }
    }

    /// Every edge.
    pub fn all(self) -> impl Iterator<Item = f64> {
        (0..self.bins)
            .map(move |bin| self.lower(bin))
            .chain([rounded(self.high, self.single_edges)])
    }

    #[inline(always)]
    fn lower(&self, bin: u32) -> f64 {
        let offset = rounded(f64::from(bin.cast_signed()) * self.step, self.single_steps);
        let edge = (offset + self.low) * self.scale;
        rounded(if edge < self.high { edge } else { self.high }, self.single_edges)
    }
}

#[inline(always)]
fn rounded(number: f64, single: bool) -> f64 {
    if single { f64::from(number as f32) } else { number }
}

impl<V: Ruler> Edges<V> for Even {
    const NAME: &'static str = "even";
    const SEARCHED_IN_STEP: bool = false;

    #[inline(always)]
    unsafe fn is_reached(&self, bin: u32, value: V, _: *const V) -> bool {
        self.lower(bin) <= cast(value)
    }
}

/// Bins that are intervals of numbers, between the edges `E`.
///
/// A straight line takes a value to a *mark*: a bin with a fixed-point fraction. The line never
/// falls, so trying it on both sides of every edge shows how far from the truth it can be, rounding
/// included. Only a value that close to an edge needs a search: next to none, if the bins are even.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Intervals<V, E> {
    edges: E,
    low: V,
    high: V,
    /// Where the line starts: at the first edge, which need not be a possible element as `low` is.
    origin: V,
    slope: V,
    greatest_mark: V,
    bins: u32,
    fraction_bits: u32,
    /// The most by which a mark lies beyond the true bin.
    overshoot: i32,
    /// With the overshoot taken off, a mark whose fraction is below this lies in the true bin.
    sure_below: i32,
    stride: u32,
}

impl<V: Ruler, E: Edges<V>> Intervals<V, E> {
    /// Marks stay below 2 to this power, so that sums of three fit in an `i32`.
    const MARK_BITS: u32 = 29;

    /// The bins between `numbers`, which `edges` stands for.
    ///
    /// # Safety
    /// The numbers ascend and make from one to [`MAX_BINS`](super::MAX_BINS) bins. If `whole`, so
    /// is every element.
    pub unsafe fn new(edges: E, numbers: &[f64], whole: bool) -> Self {
        let bins = numbers.len() as u32 - 1;
        let start = |bin: u32| V::least_from(numbers[bin as usize], whole);
        let (low, high) = (start(0), -V::least_from(-numbers[bins as usize], whole));
        // Knowing that no element lies just below a whole edge spares those on it the search.
        let previous = |start: V| if whole { start - cast(1) } else { start.below() };
        let fraction_bits = Self::MARK_BITS - bins.next_power_of_two().ilog2();
        let (unit, end) = (1_i32 << fraction_bits, (bins << fraction_bits) as i32);
        let mut this = Self {
            edges,
            low,
            high,
            origin: cast(numbers[0]),
            slope: cast(f64::from(end) / (numbers[bins as usize] - numbers[0])),
            // `high` itself belongs to the last bin, and would otherwise always overshoot.
            greatest_mark: cast(end - unit / 2),
            bins,
            fraction_bits,
            overshoot: -unit,
            sure_below: 0,
            stride: 0,
        };
        let mut shortfall = 0;
        for bin in 0..bins {
            let greatest = if bin + 1 < bins { previous(start(bin + 1)) } else { high };
            let first_mark = bin as i32 * unit;
            shortfall = shortfall.max(first_mark - this.mark(start(bin)));
            this.overshoot = this.overshoot.max(this.mark(greatest) - (first_mark + unit - 1));
        }
        let doubt = (this.overshoot + shortfall).max(0);
        this.sure_below = unit - doubt;
        this.stride =
            first_stride((bins as usize).min((doubt as usize).div_ceil(unit as usize) + 1));
        this
    }

    /// # Safety
    /// As for [`Binning::search`].
    #[inline(always)]
    unsafe fn search_in_step<const N: usize>(
        &self,
        values: [V; N],
        guesses: [u32; N],
        table: *const V,
    ) -> [u32; N] {
        // A guess is never too late.
        // SAFETY: the caller's contract, and no probe passes the last bin.
        let reached = |item: usize, bin| unsafe { self.edges.is_reached(bin, values[item], table) };
        let found = last_reached(guesses, self.stride, self.bins - 1, reached);
        // This keeps the spare bin, which the search may have cut down to the last bin.
        core::array::from_fn(|index| found[index].max(guesses[index]))
    }

    #[inline(always)]
    fn mark(&self, value: V) -> i32 {
        // SAFETY: the greatest mark fits.
        unsafe {
            ((value - self.origin) * self.slope)
                .within(V::default(), self.greatest_mark)
                .whole_part()
        }
    }
}

// SAFETY: a sure guess is the true bin, as `new` has measured, and a search stops at the last.
unsafe impl<V: Ruler, E: Edges<V>> Binning for Intervals<V, E> {
    type Value = V;
    const NAME: &'static str = E::NAME;

    #[inline(always)]
    fn bins(&self) -> u32 {
        self.bins
    }

    #[inline(always)]
    fn guess(&self, value: V) -> (u32, bool) {
        let inside = (self.low <= value) & (value <= self.high);
        let spare = (self.bins << self.fraction_bits).cast_signed();
        let mark = select_unpredictable(inside, (self.mark(value) - self.overshoot).max(0), spare);
        let fraction = mark & ((1 << self.fraction_bits) - 1);
        ((mark >> self.fraction_bits).cast_unsigned(), fraction < self.sure_below)
    }

    #[inline(always)]
    unsafe fn search<const N: usize>(
        &self,
        values: [V; N],
        guesses: [u32; N],
        table: *const V,
    ) -> [u32; N] {
        // SAFETY: the caller's contract.
        unsafe {
            if E::SEARCHED_IN_STEP {
                return self.search_in_step(values, guesses, table);
            }
            let mut bins = guesses;
            for index in 0..N {
                if !self.guess(values[index]).1 {
                    [bins[index]] = self.search_in_step([values[index]], [guesses[index]], table);
                }
            }
            bins
        }
    }
}
