//! Reductions and scans down columns, each of which is worked through from its top to its bottom.
//!
//! A thread has a group of neighbouring columns, so a warp's loads are coalesced.

use crate::element::Element;
use crate::fused::{Extent, Rows, for_each_row};
use crate::ops::cast;
use crate::ops::monoid::Monoid;
use crate::simt::memory::{self, GROUP, store_some};
use crate::simt::placeholder;
use crate::simt::thread::{index_1d, keep_loop_rolled};

/// The most sums that [`reduce`] takes in one pass.
pub const MOST_SUMS: usize = 3;

/// How elements are cut up: into slabs, those into pieces, and those into rows. A slab's last piece
/// may have fewer rows, and its last row fewer elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Pieces {
    /// Elements in a slab.
    pub slab: usize,
    /// Elements in a piece: whole rows.
    pub piece: usize,
    /// Elements in a row.
    pub width: usize,
    /// Pieces in a slab.
    pub count: usize,
}

impl Pieces {
    /// The first element of the piece with this number among all, and the one after its last.
    #[inline(always)]
    pub fn bounds(self, number: usize) -> (usize, usize) {
        let (slab, within) = divide(number, self.count);
        let start = slab * self.slab + within * self.piece;
        (start, ((slab + 1) * self.slab).min(start + self.piece))
    }

    /// Whether that piece is the first of its slab.
    #[inline(always)]
    pub fn is_first(self, number: usize) -> bool {
        divide(number, self.count).1 == 0
    }

    /// How far a thread moves at each step. A piece of one column is read a group of rows at a time.
    #[inline(always)]
    pub fn stride(self) -> usize {
        if self.width == 1 { GROUP } else { self.width }
    }

    /// Whether every row starts at a multiple of [`GROUP`].
    #[inline(always)]
    pub fn is_aligned(self) -> bool {
        (self.slab | self.width).is_multiple_of(GROUP)
    }
}

/// The quotient and the remainder, with no branch for a divisor of zero.
#[inline(always)]
fn divide(number: usize, divisor: usize) -> (usize, usize) {
    let quotient = number / divisor.max(1);
    (quotient, number - quotient * divisor)
}

/// The arguments of [`reduce`] and [`scan`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Columns {
    /// Whole slabs, from the job's first.
    pub extent: Extent,
    /// How they are cut up.
    pub pieces: Pieces,
    /// For each value, a row of totals for each piece. [`scan`] starts a piece from those of the piece before it.
    pub totals: [*mut u8; MOST_SUMS],
    /// For [`scan`], an item for each element, aligned as the extent says.
    pub output: *mut u8,
    /// How many elements ahead [`scan`] starts bringing its inputs into the cache, if the piece goes so far.
    pub ahead: usize,
}

/// A thread's columns of a piece.
struct Walk {
    /// It ends where the piece does.
    extent: Extent,
    /// The steps that it has taken, and where they have led.
    steps: usize,
    first: usize,
    width: usize,
    stride: usize,
    /// The columns that exist, from this thread's first on.
    columns: usize,
    number: usize,
    /// The place among the totals of its first column's.
    place: usize,
}

impl Walk {
    #[inline(always)]
    fn new(&Columns { extent, pieces, .. }: &Columns) -> Option<Self> {
        let (number, group) = divide(index_1d(), pieces.width.div_ceil(GROUP));
        let ((start, len), column, width) = (pieces.bounds(number), group * GROUP, pieces.width);
        let aligned_len = if (extent.aligned_len > 0) & pieces.is_aligned() { len } else { 0 };
        placeholder::begin_walk(start + column, pieces.stride());
        (start < extent.len).then_some(Self {
            extent: Extent { len, position: 0, aligned_len },
            steps: 0,
            first: start + column,
            width,
            stride: pieces.stride(),
            columns: width - column,
            number,
            place: number * width + column,
        })
    }

    /// Evaluates the next `ROWS` groups, and steps past them.
    ///
    /// # Safety
    /// As for [`Rows::evaluate_as`].
    #[inline(always)]
    unsafe fn take<const ROWS: usize>(&mut self, whole: bool) -> Rows<ROWS> {
        // SAFETY: the caller's contract.
        let rows = unsafe {
            Rows::evaluate_on_walk(whole, &self.extent, self.first, self.stride, self.steps)
        };
        (self.steps, self.first) = (self.steps + ROWS, self.first + ROWS * self.stride);
        rows
    }

    /// Absorbs the next group, and gives the running total of each element, and how many exist.
    ///
    /// # Safety
    /// The inputs hold the extent, and the expression gives items.
    #[inline(always)]
    unsafe fn step<M: Monoid, const VALUES: usize>(
        &mut self,
        totals: &mut [[M::Total; GROUP]; VALUES],
    ) -> ([[M::Total; GROUP]; VALUES], usize) {
        let (is_alone, left) = (self.width == 1, self.extent.len - self.first);
        let whole = self.first + GROUP <= self.extent.aligned_len;
        // SAFETY: the caller's contract.
        let items = unsafe { values::<M::Item, 1, VALUES>(&self.take(whole)) };
        let count = if is_alone { left } else { left.min(self.columns) };
        let mut all = *totals;
        // Over a constant, unlike over an iterator, the totals stay in registers.
        for_each_row!(VALUE < VALUES => {
            let (running, [items]) = (&mut all[VALUE % VALUES], items[VALUE % VALUES]);
            for lane in 0..GROUP {
                let before = if is_alone { running[lane.saturating_sub(1)] } else { running[lane] };
                running[lane] = if lane < count { M::absorb(before, items[lane]) } else { before };
            }
            totals[VALUE % VALUES] = if is_alone { [running[GROUP - 1]; GROUP] } else { *running };
        });

        (all, count)
    }
}

/// The rows of each of the expression's results.
///
/// # Safety
/// It has so many, of this type.
#[inline(always)]
unsafe fn values<T: Element, const ROWS: usize, const VALUES: usize>(
    rows: &Rows<ROWS>,
) -> [[[T; GROUP]; ROWS]; VALUES] {
    let mut all = [[[T::default(); GROUP]; ROWS]; VALUES];
    // SAFETY: the caller's contract.
    for_each_row!(VALUE < VALUES => all[VALUE % VALUES] = unsafe { rows.values::<T, VALUE>() });
    all
}

/// Writes the total of each column of each piece, for each of `VALUES` results. With `ROWS` above 1 it keeps that many loads in
/// flight, for another copy of the expression each.
///
/// # Safety
/// The inputs hold the extent, the expression gives items, the rest is as [`Columns`] says, and there
/// is a thread for each group of columns of each piece.
#[inline(always)]
pub unsafe fn reduce<M: Monoid, const ROWS: usize, const VALUES: usize>(arguments: &Columns) {
    // With fewer the assembler waits for one row before it loads the next, or spills. On an H100, a sum of 2^27
    // `f32`s takes 184 µs so, and up to 209 µs with 40.
    if ROWS > 1 && VALUES == 1 {
        placeholder::allow_registers::<64>();
    }
    let Some(mut walk) = Walk::new(arguments) else { return };
    let mut totals = [[M::IDENTITY; GROUP]; VALUES];
    // SAFETY: the caller's contract; rows that end within the aligned length are whole.
    unsafe {
        while ROWS > 1 && walk.first + (ROWS - 1) * walk.width < walk.extent.aligned_len {
            keep_loop_rolled();
            let items = values::<M::Item, ROWS, VALUES>(&walk.take(true));
            for_each_row!(VALUE < VALUES => for_each_row!(ROW < ROWS => {
                let (totals, items) = (&mut totals[VALUE % VALUES], items[VALUE % VALUES][ROW % ROWS]);
                *totals = core::array::from_fn(|lane| M::absorb(totals[lane], items[lane]));
            }));
        }
        while walk.first < walk.extent.len {
            keep_loop_rolled();
            walk.step::<M, VALUES>(&mut totals);
        }
        for_each_row!(VALUE < VALUES => {
            let array = memory::global(arguments.totals[VALUE % VALUES]).cast::<M::Total>();
            store_some(array.add(walk.place), totals[VALUE % VALUES], walk.columns);
        });
    }
}

/// Writes the running total of each column. Uncut columns may have few threads, and then each fetches ahead.
///
/// # Safety
/// As for [`reduce`].
#[inline(always)]
pub unsafe fn scan<M: Monoid, const ROWS: usize>(arguments: &Columns) {
    let Some(mut walk) = Walk::new(arguments) else { return };
    let mut totals = [M::IDENTITY; GROUP];
    // SAFETY: the caller's contract; a piece that is not the first has one before it.
    unsafe {
        if !arguments.pieces.is_first(walk.number) {
            let before =
                memory::global(arguments.totals[0]).cast::<M::Total>().add(walk.place - walk.width);
            totals = core::array::from_fn(|lane| before.add(lane.min(walk.columns - 1)).read());
        }
        let output = |index: usize| memory::global(arguments.output).cast::<M::Item>().add(index);
        while ROWS > 1 && walk.first + (ROWS - 1) * walk.width < walk.extent.aligned_len {
            keep_loop_rolled();
            Rows::<ROWS>::prefetch(&walk.extent, walk.first + arguments.ahead, walk.width);
            let first = walk.first;
            let [rows] = values::<M::Item, ROWS, 1>(&walk.take(true));
            for_each_row!(ROW < ROWS => {
                totals = core::array::from_fn(|lane| M::absorb(totals[lane], rows[ROW % ROWS][lane]));
                memory::store_group(output(first + ROW * walk.width), totals.map(cast));
            });
        }
        while walk.first < walk.extent.len {
            keep_loop_rolled();
            Rows::<1>::prefetch(&walk.extent, walk.first + arguments.ahead, walk.width);
            let first = output(walk.first);
            let ([running], count) = walk.step::<M, 1>(core::array::from_mut(&mut totals));
            match walk.extent.aligned_len {
                0 => store_some(first, running.map(cast), count),
                _ => memory::store_group(first, running.map(cast)),
            }
        }
    }
}

#[cfg(ptx_module = "axis")]
const _: () = {
    use crate::ops::monoid::{Greatest, Least, Product, Sum};

    macro_rules! entry_points {
        ($($kind:ident $dtype:ident $item:ident $total:ident = $identity:expr, $merge:expr;)*) => {$(
            entry_point!("axis", concat!("columns_1_", stringify!($kind), "_", stringify!($item)), Columns, reduce::<$kind<$item>, 1, 1>);
            entry_point!("axis", concat!("columns_4_", stringify!($kind), "_", stringify!($item)), Columns, reduce::<$kind<$item>, 4, 1>);
            entry_point!("axis", concat!("running_1_", stringify!($kind), "_", stringify!($item)), Columns, scan::<$kind<$item>, 1>);
            entry_point!("axis", concat!("running_4_", stringify!($kind), "_", stringify!($item)), Columns, scan::<$kind<$item>, 4>);
        )*};
    }
    crate::for_each_monoid!([entry_points]);
    entry_point!("axis", "two_sums_1", Columns, reduce::<Sum<f64>, 1, 2>);
    entry_point!("axis", "two_sums_4", Columns, reduce::<Sum<f64>, 4, 2>);
    entry_point!("axis", "three_sums_1", Columns, reduce::<Sum<f64>, 1, 3>);
    entry_point!("axis", "three_sums_4", Columns, reduce::<Sum<f64>, 4, 3>);
};
