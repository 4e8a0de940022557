//! Nearest and linear interpolation, at places that an affine map gives.
//!
//! A result is the sum of its corners in row-major order, each times its three weights in the order of the axes. That
//! is SciPy's order, which decides how an integer rounds at a tie. A corner with a weight of zero is left out.

use core::array::from_fn;
use core::hint::select_unpredictable;

use super::{Border, Mode, OUTSIDE, Rounding, Samples, Slab, place_of};
use crate::element::Element;
use crate::ops::cast;
use crate::ops::math::{Float, floor};
use crate::simt::memory::{global, load_pair};
use crate::simt::thread::{index_1d, keep_loop_rolled};
use crate::with_dtype;

/// The rows in which a thread of [`stretch`] has a result.
pub const OWN: usize = 8;

/// One of the two samples of an axis that a coordinate lies between.
#[derive(Clone, Copy, Debug)]
pub struct Tap {
    /// Its offset, or [`OUTSIDE`].
    pub offset: isize,
    /// Its share. The first tap has none only if the result is the constant.
    pub weight: f64,
}

/// An axis of the input, and how it is sampled.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// Its samples.
    pub len: usize,
    /// How far apart they lie.
    pub stride: usize,
    /// How it goes on.
    pub mode: Mode,
    /// Whether it is interpolated, or the nearest sample taken.
    pub is_linear: bool,
}

impl Axis {
    /// The samples round a coordinate.
    #[inline(always)]
    pub fn taps(self, coordinate: f64) -> [Tap; 2] {
        let Some(at) = self.mode.coordinate(coordinate, self.len) else {
            return [Tap { offset: OUTSIDE, weight: 0.0 }; 2];
        };
        let first = floor(if self.is_linear { at } else { at + 0.5 });
        let weight = if self.is_linear { 1.0 - (at - first) } else { 1.0 };
        // A coordinate just short of a sample may round to it.
        let (first, weight) = if weight == 0.0 { (first + 1.0, 1.0) } else { (first, weight) };
        let tap = |step: isize, weight: f64| Tap {
            offset: match weight == 0.0 {
                true => OUTSIDE,
                false => self.mode.offset(first as isize + step, self.len, self.stride),
            },
            weight,
        };
        [tap(0, weight), tap(1, 1.0 - weight)]
    }
}

/// A total with one more corner.
#[inline(always)]
pub fn add_corner<W: Float>(total: W, value: W, [a, b, c]: [W; 3]) -> W {
    let zero = W::default();
    if (a == zero) | (b == zero) | (c == zero) { total } else { total + value * a * b * c }
}

/// A map from the output's indices to the input's.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Map {
    /// For each axis of the input, the factor of each index, and what is added.
    pub rows: [[f64; 4]; 3],
    /// The input's shape.
    pub from: [usize; 3],
    /// The output's.
    pub to: [usize; 3],
    /// What lies beyond the input.
    pub border: Border,
    /// Whether samples are interpolated, or the nearest taken.
    pub is_linear: bool,
}

impl Map {
    /// An axis of the input.
    #[inline(always)]
    pub fn axis(&self, axis: usize) -> Axis {
        let stride = [self.from[1] * self.from[2], self.from[2], 1][axis];
        Axis { len: self.from[axis], stride, mode: self.border.mode, is_linear: self.is_linear }
    }

    /// The coordinates of a result.
    #[inline(always)]
    pub fn coordinates(&self, place: [usize; 3]) -> [f64; 3] {
        let [z, y, x] = place.map(|index| index as i64 as f64);
        self.rows.map(|[a, b, c, shift]| shift + z * a + y * b + x * c)
    }

    /// The result at a place of the output.
    ///
    /// # Safety
    /// The samples round its coordinates exist, and nobody writes them.
    #[inline(always)]
    pub unsafe fn sample(&self, from: Samples, place: [usize; 3]) -> f64 {
        let at = self.coordinates(place);
        let [z, y, x] =
            [self.axis(0).taps(at[0]), self.axis(1).taps(at[1]), self.axis(2).taps(at[2])];
        if (z[0].weight == 0.0) | (y[0].weight == 0.0) | (x[0].weight == 0.0) {
            return self.border.value;
        }
        let corners: [_; 8] = from_fn(|n| [z[n / 4], y[n / 2 % 2], x[n % 2]]);
        let offsets = corners.map(|[z, y, x]| z.offset + y.offset + x.offset);
        // SAFETY: the caller's contract.
        let values = unsafe { from.read(offsets, self.border.value) };
        (0..8).fold(0.0, |total, n| add_corner(total, values[n], corners[n].map(|tap| tap.weight)))
    }
}

/// The arguments of [`transform`] and [`stretch`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Resampling {
    /// The images.
    pub slab: Slab,
    /// How one lies on the other.
    pub map: Map,
    /// For [`stretch`], two [`Entry`]s for each plane of the output, then for each row up to a multiple of [`OWN`], and
    /// then for each column.
    pub entries: *mut u8,
    /// For each axis, 2 if any second tap has a weight, and else 1.
    pub used: [u32; 3],
}

/// Computes one result, for any map.
///
/// # Safety
/// The arguments are as [`Resampling`] says, and there is a thread for each result.
#[inline(always)]
pub unsafe fn transform(&Resampling { slab, ref map, .. }: &Resampling) {
    let index = slab.start * map.to[1] * map.to[2] + index_1d();
    let place = place_of(index, [map.to[1], map.to[2]]);
    if place[0] < slab.end {
        // SAFETY: the caller's contract.
        unsafe {
            let slab = slab.on_device();
            slab.to.write([index as isize], [map.sample(slab.from, place)], Rounding::Nearest);
        }
    }
}

/// A [`Tap`] in a table: its index along its axis, or a negative one, and its weight in the type that is computed in.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Entry<W>([W; 2]);

impl<W: Float> Entry<W> {
    /// That of a tap on an axis of fewer than 2^31 samples.
    pub fn of(tap: Tap, axis: Axis) -> Self {
        let index = if tap.offset < 0 { -1 } else { (tap.offset as usize / axis.stride) as i32 };
        Self([W::from_word(index.to_word()), cast(tap.weight)])
    }

    #[inline(always)]
    fn index(self) -> i32 {
        i32::from_word(self.0[0].to_word())
    }

    #[inline(always)]
    fn weight(self) -> W {
        self.0[1]
    }
}

/// The sums of the corners of [`OWN`] results in a column, given the entries of their plane, rows and column.
///
/// # Safety
/// The input holds `T`s, and the rest is as for [`stretch`].
#[inline(always)]
unsafe fn add_corners<T: Element, W: Float>(
    Resampling { map, used, .. }: &Resampling,
    from: *const T,
    (zs, ys, xs): ([Entry<W>; 2], impl Fn(usize, u32) -> Entry<W>, [Entry<W>; 2]),
) -> [W; OWN] {
    let (mut totals, outside, pitch) =
        ([W::default(); OWN], cast(map.border.value), map.from[2] as u32);
    for corner in 0..used[0] * used[1] * used[2] {
        keep_loop_rolled();
        let pair = corner >> (used[2] - 1);
        let z = select_unpredictable(pair >> (used[1] - 1) == 0, zs[0], zs[1]);
        let x = select_unpredictable(corner & (used[2] - 1) == 0, xs[0], xs[1]);
        let ys: [_; OWN] = from_fn(|n| ys(n, pair & (used[1] - 1)));
        let column = from.wrapping_offset(
            z.index() as isize * (map.from[1] * map.from[2]) as isize + x.index() as isize,
        );
        let is_inside = |n: usize| z.index() | x.index() | ys[n].index() >= 0;
        let stored: [T; OWN] = from_fn(|n| match is_inside(n) {
            // SAFETY: the caller's contract.
            true => unsafe {
                column.wrapping_add(ys[n].index() as u32 as usize * pitch as usize).read()
            },
            false => T::default(),
        });
        totals = from_fn(|n| {
            let value = if is_inside(n) { cast(stored[n]) } else { outside };
            add_corner(totals[n], value, [z.weight(), ys[n].weight(), x.weight()])
        });
    }
    totals
}

/// Computes a column of [`OWN`] results, for a map that takes each axis to itself.
///
/// # Safety
/// The arguments are as [`Resampling`] says, and there is a thread for each such column.
#[inline(always)]
pub unsafe fn stretch<W: Float>(arguments: &Resampling) {
    let Resampling { slab, map: Map { to: [planes, rows, columns], border, .. }, .. } = *arguments;
    let [plane, group, column] = place_of(index_1d(), [rows.div_ceil(OWN), columns]);
    let (plane, row) = (slab.start + plane, group * OWN);
    if plane >= slab.end {
        return;
    }
    // SAFETY: the caller's contract; rows past the last have entries, and are not written.
    unsafe {
        let (slab, table) = (slab.on_device(), global(arguments.entries).cast::<[W; 2]>());
        let entry = |place: usize, tap: u32| {
            Entry(load_pair(table.add(2 * place).add(tap as usize).cast()))
        };
        let [zs, xs] = [plane, planes + rows.next_multiple_of(OWN) + column]
            .map(|place| [entry(place, 0), entry(place, 1)]);
        let ys = |n: usize, tap: u32| entry(planes + row + n, tap);
        let totals = with_dtype!(slab.from.dtype, T => add_corners::<T, W>(arguments, slab.from.at(0), (zs, ys, xs)));

        let (zero, count) = (W::default(), (rows - row).min(OWN) as u32);
        let is_beyond = |n: usize| {
            (zs[0].weight() == zero) | (xs[0].weight() == zero) | (ys(n, 0).weight() == zero)
        };
        let results: [W; OWN] =
            from_fn(|n| if is_beyond(n) { cast(border.value) } else { totals[n] });
        with_dtype!(slab.to.dtype, T => {
            let first = slab.to.at::<T>(((plane * rows + row) * columns + column) as isize);
            for n in 0..OWN {
                if (n as u32) < count {
                    first.add(n * columns).write(Rounding::Nearest.narrow(results[n]));
                }
            }
        });
    }
}

entry_point!("image", "transform", Resampling, transform);
entry_point!("image", "stretch_f32", Resampling, stretch::<f32>);
entry_point!("image", "stretch_f64", Resampling, stretch::<f64>);
