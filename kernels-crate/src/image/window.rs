//! Filters with a footprint of any shape: weighted sums, and order statistics.

use core::array::from_fn;
use core::hint::select_unpredictable;
use core::ops::BitXor;

use super::{Border, OUTSIDE, Rounding, Slab, place_of};
use crate::element::Element;
use crate::ops::cast;
use crate::ops::math::Float;
use crate::simt::memory::global;
use crate::simt::thread::{index_1d, keep_loop_rolled};

/// Results that a thread computes, in as many rows.
pub const OWN: usize = 4;

/// A member of a footprint.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Neighbour {
    /// How far it is from the result's own place, along each axis.
    pub step: [isize; 3],
    /// Its factor in a sum.
    pub weight: f64,
}

/// The arguments of [`correlate`], [`rank`] and [`median`](super::median::median).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stencil {
    /// The images.
    pub slab: Slab,
    /// The shape of both.
    pub shape: [usize; 3],
    /// The footprint.
    pub neighbours: *mut Neighbour,
    /// The number of its members.
    pub count: usize,
    /// How many rows it reaches, either way.
    pub reach: usize,
    /// For a sum, what it finds beyond the edges. For the others, the mode alone.
    pub border: Border,
    /// For those, the constant.
    pub outside: i64,
    /// For [`rank`], how many members are before the result in ascending order.
    pub rank: usize,
}

/// A thread's results.
struct Places<'w> {
    window: &'w Stencil,
    /// Where the first is.
    first: [usize; 3],
}

impl<'w> Places<'w> {
    #[inline(always)]
    fn new(window: &'w Stencil) -> Option<Self> {
        let Stencil { slab, shape: [_, rows, columns], .. } = *window;
        let [plane, group, column] = place_of(index_1d(), [rows.div_ceil(OWN), columns]);
        (slab.start + plane < slab.end)
            .then_some(Self { window, first: [slab.start + plane, group * OWN, column] })
    }

    /// Their own offsets, with [`OUTSIDE`] for those past the last row.
    #[inline(always)]
    fn offsets(&self) -> [isize; OWN] {
        let ([_, rows, columns], [plane, row, column]) = (self.window.shape, self.first);
        from_fn(|n| {
            if row + n < rows {
                ((plane * rows + row + n) * columns + column) as isize
            } else {
                OUTSIDE
            }
        })
    }

    /// # Safety
    /// The output holds `T`s, and has these results.
    #[inline(always)]
    unsafe fn store<T: Element, K: Key>(&self, slab: Slab, results: [K; OWN]) {
        let offsets = self.offsets();
        for n in 0..OWN {
            if offsets[n] >= 0 {
                // SAFETY: the caller's contract.
                unsafe { slab.to.at::<T>(offsets[n]).write(cast(results[n])) };
            }
        }
    }

    /// Calls `visit` with each member's offset for each result, and its weight.
    ///
    /// # Safety
    /// The footprint is on the device.
    #[inline(always)]
    unsafe fn for_each(&self, mut visit: impl FnMut([isize; OWN], f64)) {
        let Stencil { shape: [planes, rows, columns], border: Border { mode, .. }, reach, .. } =
            *self.window;
        let rows_are_inside = (self.first[1] >= reach) & (self.first[1] + OWN + reach <= rows);
        for number in 0..self.window.count as u32 {
            keep_loop_rolled();
            // SAFETY: the caller's contract.
            let neighbour = unsafe { &*global(self.window.neighbours).add(number as usize) };
            let [z, y, x] = from_fn(|axis| self.first[axis] as isize + neighbour.step[axis]);
            let across = mode.offset(z, planes, rows * columns) + mode.offset(x, columns, 1);
            let down: [isize; OWN] = match rows_are_inside {
                true => from_fn(|n| (y + n as isize) * columns as isize),
                false => from_fn(|n| mode.offset(y + n as isize, rows, columns)),
            };
            visit(down.map(|down| across + down), neighbour.weight);
        }
    }
}

/// Adds up each member times its weight, in their order.
///
/// # Safety
/// The arguments are as [`Stencil`] says, and there is a thread for each [`OWN`] results.
#[inline(always)]
pub unsafe fn correlate<W: Float>(window: &Stencil) {
    let Some(places) = Places::new(window) else { return };
    let mut totals = [W::default(); OWN];
    // SAFETY: the caller's contract.
    unsafe {
        let slab = window.slab.on_device();
        places.for_each(|offsets, weight| {
            let values: [W; OWN] = slab.from.read(offsets, cast(window.border.value));
            totals = from_fn(|n| totals[n] + values[n] * cast(weight));
        });
        slab.to.write(places.offsets(), totals, Rounding::Truncate);
    }
}

/// An integer in which those of an image are compared. On the GPU it is as wide as a register.
pub trait Key: Element + Ord + BitXor<Output = Self> {
    /// The least.
    const LEAST: Self;
    /// The greatest.
    const GREATEST: Self;

    /// The mean of two, rounded down.
    fn halfway(self, other: Self) -> Self;
}

macro_rules! keys {
    ($($type:ty),*) => {$(
        impl Key for $type {
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            #[inline(always)]
            fn halfway(self, other: Self) -> Self {
                (self & other) + ((self ^ other) >> 1)
            }
        }
    )*};
}
keys!(u8, u16, i16, i32, i64);

impl Stencil {
    /// The integer at an offset, or the constant.
    ///
    /// # Safety
    /// As for [`Samples::read`](super::Samples::read), and the input holds `T`s.
    #[inline(always)]
    pub(super) unsafe fn key<T: Element, K: Key>(&self, slab: Slab, offset: isize) -> K {
        // SAFETY: the caller's contract.
        unsafe {
            if offset < 0 { cast(self.outside) } else { cast(slab.from.at::<T>(offset).read()) }
        }
    }
}

/// The members that [`rank_by_insertion`] keeps.
pub const KEPT: usize = 16;

/// Finds a member that is among the [`KEPT`] least or greatest, by keeping those in order as all pass by once.
///
/// # Safety
/// As for [`rank`].
#[inline(always)]
pub unsafe fn rank_by_insertion<T: Element, K: Key>(window: &Stencil) {
    let Some(places) = Places::new(window) else { return };
    // The greatest are the least of the complements.
    let (flip, rank) = match window.rank {
        ..KEPT => (K::default(), window.rank),
        rank => (K::LEAST ^ K::GREATEST, window.count - 1 - rank),
    };
    let mut kept = [[K::GREATEST; KEPT]; OWN];
    // SAFETY: the caller's contract.
    unsafe {
        let slab = window.slab.on_device();
        places.for_each(|offsets, _| {
            let keys = offsets.map(|offset| window.key::<T, K>(slab, offset) ^ flip);
            for n in 0..OWN {
                let mut key = keys[n];
                for place in 0..KEPT {
                    (kept[n][place], key) = (kept[n][place].min(key), kept[n][place].max(key));
                }
            }
        });
        // Indexing by the rank would take them out of the registers.
        let up_to_rank = |kept: [K; KEPT]| {
            (1..KEPT).fold(kept[0], |found, place| {
                select_unpredictable(place <= rank, kept[place], found)
            })
        };
        places.store::<T, K>(slab, kept.map(|kept| up_to_rank(kept) ^ flip));
    }
}

/// Finds the member of any rank by bisecting their range, so that none has to be kept. Each round draws the range in
/// to the nearest members, which makes the rounds few however far apart those are.
///
/// # Safety
/// As for [`correlate`], and both images hold `T`s.
#[inline(always)]
pub unsafe fn rank<T: Element, K: Key>(window: &Stencil) {
    let Some(places) = Places::new(window) else { return };
    let (mut low, mut high) = ([K::GREATEST; OWN], [K::LEAST; OWN]);
    // SAFETY: the caller's contract.
    unsafe {
        let slab = window.slab.on_device();
        let keys = |offsets: [isize; OWN]| offsets.map(|offset| window.key::<T, K>(slab, offset));
        places.for_each(|offsets, _| {
            let keys = keys(offsets);
            (low, high) = (from_fn(|n| low[n].min(keys[n])), from_fn(|n| high[n].max(keys[n])));
        });
        if window.rank == 0 {
            high = low;
        } else if window.rank == window.count - 1 {
            low = high;
        }
        while (0..OWN).fold(false, |is_open, n| is_open | (low[n] < high[n])) {
            keep_loop_rolled();
            let middle: [K; OWN] = from_fn(|n| low[n].halfway(high[n]));
            let (mut counts, mut below, mut above) = ([0_u32; OWN], low, high);
            places.for_each(|offsets, _| {
                let keys = keys(offsets);
                for n in 0..OWN {
                    let is_below = keys[n] <= middle[n];
                    counts[n] += u32::from(is_below);
                    below[n] = if is_below { below[n].max(keys[n]) } else { below[n] };
                    above[n] = if is_below { above[n] } else { above[n].min(keys[n]) };
                }
            });
            for n in 0..OWN {
                let is_below = counts[n] > window.rank as u32;
                low[n] = select_unpredictable(is_below, low[n], above[n]);
                high[n] = select_unpredictable(is_below, below[n], high[n]);
            }
        }
        places.store::<T, K>(slab, low);
    }
}

entry_point!("image", "correlate_f32", Stencil, correlate::<f32>);
entry_point!("image", "correlate_f64", Stencil, correlate::<f64>);

macro_rules! entry_points {
    ($($type:ident in $key:ident),*) => {$(
        entry_point!("image", concat!("rank_", stringify!($type)), Stencil, rank::<$type, $key>);
        entry_point!("image", concat!("rank_by_insertion_", stringify!($type)), Stencil, rank_by_insertion::<$type, $key>);
        entry_point!("image", concat!("median_square_", stringify!($type)), Stencil, super::median::median::<$type, $key, 3>);
        entry_point!("image", concat!("median_cube_", stringify!($type)), Stencil, super::median::median::<$type, $key, 9>);
    )*};
}
entry_points!(u8 in i32, u16 in i32, i16 in i32, i32 in i32, i64 in i64);
