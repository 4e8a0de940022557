//! Filters along one axis, from which the separable ones are made.
//!
//! A block brings a tile of 32 lines into shared memory, with their borders, in the type that it computes
//! in. Each lane has a line, and each warp a stretch of it, whose results it keeps in registers.

use core::array::from_fn;

use super::{Border, OUTSIDE, Rounding, Samples, Slab, THREADS, place_of};
use crate::ops::cast;
use crate::ops::math::Float;
use crate::shared_array;
use crate::simt::memory::global;
use crate::simt::thread::{block_idx_x, index_1d, keep_loop_rolled, sync_threads, thread_idx_x};
use crate::simt::warp::WARP_SIZE;

/// Lines in a tile.
pub const LINES: usize = WARP_SIZE;
/// The most taps that a tile has room for.
pub const MOST_TAPS: usize = 97;

const WARPS: usize = THREADS / WARP_SIZE;
/// Elements between a tile's positions. With one to spare, a warp meets no bank twice along either axis.
const PITCH: usize = LINES + 1;

/// Results in each line of a tile, which is computed in a type of `size` bytes.
pub const fn tile_len(size: usize) -> usize {
    WARPS * 64 / size
}

/// How the taps become a result. The order of the operations is SciPy's, since integer results are truncated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Combination {
    /// A weighted sum.
    Weighted,
    /// The same, where taps as far before the middle as after it have one weight.
    Even,
    /// The same, where they have opposite weights.
    Odd,
    /// The sum over the number of taps.
    Mean,
    /// The least, where NaN is greater than any number.
    Least,
    /// The greatest, likewise.
    Greatest,
}

/// Evaluates `$body` with `$combination` as the constant `$name`, so that its loops are compiled for each.
#[doc(hidden)]
#[macro_export]
macro_rules! with_combination {
    ($combination:expr, $name:ident => $body:expr) => {
        $crate::with_combination!(@each $combination, $name, $body; Weighted Even Odd Mean Least Greatest)
    };
    (@each $combination:expr, $name:ident, $body:expr; $($variant:ident)*) => {
        match $combination {$(
            $crate::image::line::Combination::$variant => {
                const $name: $crate::image::line::Combination = $crate::image::line::Combination::$variant;
                $body
            }
        )*}
    };
}

impl Combination {
    /// The tap that a result starts from. Each tap before it is a step.
    #[inline(always)]
    pub fn steps(self, taps: usize) -> usize {
        if matches!(self, Self::Even | Self::Odd) { taps / 2 } else { taps - 1 }
    }

    /// What that tap comes to.
    #[inline(always)]
    pub fn start<W: Float>(self, tap: W, weight: W) -> W {
        if matches!(self, Self::Weighted | Self::Even | Self::Odd) { tap * weight } else { tap }
    }

    /// Takes in a tap, and perhaps the one that is as far from the other end.
    #[inline(always)]
    pub fn step<W: Float>(self, total: W, [tap, opposite]: [W; 2], weight: W) -> W {
        match self {
            Self::Weighted => total + tap * weight,
            Self::Even => total + (tap + opposite) * weight,
            Self::Odd => total + (tap - opposite) * weight,
            Self::Mean => total + tap,
            Self::Least if (tap < total) | total.is_nan() => tap,
            Self::Greatest if (tap > total) | tap.is_nan() => tap,
            Self::Least | Self::Greatest => total,
        }
    }

    /// The result, after all steps.
    #[inline(always)]
    pub fn finish<W: Float>(self, total: W, taps: usize) -> W {
        if self == Self::Mean { total / cast(taps as u32) } else { total }
    }
}

/// The arguments of [`filter`] and [`filter_directly`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Filter {
    /// The images, of the shape `[outer, len, inner]`. Its `start` and `end` are positions along the lines.
    pub slab: Slab,
    /// The first line and the one after the last, of the `outer * inner`.
    pub lines: [usize; 2],
    /// Elements in a line.
    pub len: usize,
    /// How far apart they are.
    pub inner: usize,
    /// One for each tap.
    pub weights: *mut f64,
    /// Their number.
    pub taps: usize,
    /// How many lie before a result's own position.
    pub before: usize,
    /// How they are combined.
    pub combination: Combination,
    /// What they find beyond a line's ends.
    pub border: Border,
}

impl Filter {
    /// The offset of a line's first element, if the line is to be filtered.
    #[inline(always)]
    fn line_start(&self, line: usize) -> isize {
        let outer = line / self.inner.max(1);
        let start = line + outer * (self.len - 1) * self.inner;
        if line < self.lines[1] { start as isize } else { OUTSIDE }
    }

    /// The offset within a line of the first tap of a position.
    #[inline(always)]
    fn tap_offset(&self, position: usize) -> isize {
        self.border.mode.offset(position as isize - self.before as isize, self.len, self.inner)
    }
}

/// Whether a warp moves a line's neighbouring positions, and not a position's neighbouring lines.
pub const fn moves_along_lines(inner: usize) -> bool {
    inner < WARPS
}

/// A tile in shared memory, and where in the image the cells that this thread moves are.
struct LineTile<W, const ALONG: bool> {
    cells: *mut W,
    /// Those of this thread's lines.
    starts: [isize; 4],
    lane: u32,
    warp: u32,
}

impl<W: Float, const ALONG: bool> LineTile<W, ALONG> {
    /// The line and the position of a thread's cell number `n` from `first` on. Each four cover 32 positions.
    #[inline(always)]
    fn cell(&self, first: u32, n: usize) -> (u32, u32) {
        let (lane, warp, n) = (self.lane, self.warp, n as u32);
        if ALONG {
            (warp + n % 4 * 8, first + n / 4 * 32 + lane)
        } else {
            (lane, first + n * 8 + warp)
        }
    }

    #[inline(always)]
    fn at(&self, (line, position): (u32, u32)) -> *mut W {
        self.cells.wrapping_add(position as usize * PITCH + line as usize)
    }

    /// Fills `N` cells from `first` on. The `offsets` are those of each position in its line.
    ///
    /// # Safety
    /// The tile has those positions, and the image has each place that is not negative.
    #[inline(always)]
    unsafe fn fill<const N: usize>(
        &self,
        first: u32,
        from: Samples,
        offsets: *const isize,
        outside: W,
    ) {
        // SAFETY: the caller's contract.
        unsafe {
            let places = from_fn(|n| {
                self.starts[n % 4] + offsets.add(self.cell(first, n).1 as usize).read()
            });
            let values: [W; N] = from.read(places, outside);
            for n in 0..N {
                self.at(self.cell(first, n)).write(values[n]);
            }
        }
    }
}

/// Filters a tile, in which a thread has `OWN` results and a line has room for `ROOM` elements.
///
/// # Safety
/// The arguments are as [`Filter`] says, with at most [`MOST_TAPS`], and there is a block for each tile. `CELLS` is
/// `ROOM` times 33, and `ALONG` is as [`moves_along_lines`] says.
#[inline(always)]
pub unsafe fn filter<
    W: Float,
    const ALONG: bool,
    const OWN: usize,
    const ROOM: usize,
    const CELLS: usize,
>(
    filter: &Filter,
) {
    const { assert!(ROOM == WARPS * OWN + MOST_TAPS - 1 && CELLS == ROOM * PITCH) };
    let (cells, weights) = (shared_array![W; CELLS].as_ptr(), shared_array![W; MOST_TAPS].as_ptr());
    let (starts, offsets) = (shared_array![isize; LINES], shared_array![isize; ROOM]);
    let (thread, taps) = (thread_idx_x() as usize, filter.taps as u32 as usize);
    let (lane, warp) = (thread % WARP_SIZE, thread / WARP_SIZE);

    // Neighbouring blocks have neighbouring elements.
    let across = (filter.lines[1] - filter.lines[0]).div_ceil(LINES) as u32;
    let down = (filter.slab.end - filter.slab.start).div_ceil(WARPS * OWN) as u32;
    let faster = if ALONG { down } else { across }.max(1);
    let (slow, fast) = ((block_idx_x() / faster) as usize, (block_idx_x() % faster) as usize);
    let (line_tile, position_tile) = if ALONG { (slow, fast) } else { (fast, slow) };
    let first = filter.slab.start + position_tile * WARPS * OWN;
    let results = (filter.slab.end - first).min(WARPS * OWN) as u32;

    // SAFETY: the caller's contract. Each cell has one writer between two barriers, and only lines and
    // positions of the slab have offsets.
    unsafe {
        let (slab, needed) = (filter.slab.on_device(), results + taps as u32 - 1);
        let weight = global(filter.weights).add(thread.min(taps - 1)).read();
        if warp == WARPS - 1 {
            starts.write(lane, filter.line_start(filter.lines[0] + line_tile * LINES + lane));
        } else if thread < ROOM {
            let is_needed = (thread as u32) < needed;
            offsets
                .write(thread, if is_needed { filter.tap_offset(first + thread) } else { OUTSIDE });
        }
        sync_threads();

        let mut tile =
            LineTile::<W, ALONG> { cells, starts: [0; 4], lane: lane as u32, warp: warp as u32 };
        tile.starts = from_fn(|n| starts.read(tile.cell(0, n).0 as usize));
        let (outside, filled) =
            (cast(filter.border.value), results.next_multiple_of(OWN as u32) + taps as u32 - 1);
        tile.fill::<OWN>(0, slab.from, offsets.as_ptr(), outside);
        for halo in ((WARPS * OWN) as u32..filled).step_by(WARP_SIZE) {
            keep_loop_rolled();
            tile.fill::<4>(halo, slab.from, offsets.as_ptr(), outside);
        }
        if thread < taps {
            weights.add(thread).write(cast(weight));
        }
        sync_threads();

        let own = (warp * OWN) as u32;
        let mut totals: [W; OWN] = match own < results {
            true => {
                with_combination!(filter.combination, COMBINATION => filter_stretch(COMBINATION, tile.at((lane as u32, own)), weights, taps))
            }
            false => [W::default(); OWN],
        };
        if ALONG {
            sync_threads();
            for n in 0..OWN {
                tile.at((lane as u32, own + n as u32)).write(totals[n]);
            }
            sync_threads();
            totals = from_fn(|n| tile.at(tile.cell(0, n)).read());
        }
        let places = from_fn(|n| match if ALONG { tile.cell(0, n).1 } else { own + n as u32 } {
            position if position < results => {
                tile.starts[n % 4] + ((first + position as usize) * filter.inner) as isize
            }
            _ => OUTSIDE,
        });
        slab.to.write(places, totals, Rounding::Truncate);
    }
}

/// The results of `OWN` consecutive positions, from the first's first tap in a tile.
///
/// # Safety
/// The tile has all their taps, and there is a weight for each.
#[inline(always)]
unsafe fn filter_stretch<W: Float, const OWN: usize>(
    combination: Combination,
    first: *const W,
    weights: *const W,
    taps: usize,
) -> [W; OWN] {
    /// Steps that are taken together, and so share their loads.
    const TOGETHER: usize = 4;
    let steps = combination.steps(taps);
    // SAFETY: the caller's contract.
    unsafe {
        let (mut near, mut far, mut weight) = (first, first.add((taps - 1) * PITCH), weights);
        let middle = first.add(steps * PITCH);
        let mut totals =
            from_fn(|n| combination.start(*middle.add(n * PITCH), *weights.add(steps)));
        let mut step = || {
            let pair = |n: usize| [*near.add(n * PITCH), *far.add(n * PITCH)];
            totals = from_fn(|n| combination.step(totals[n], pair(n), *weight));
            (near, far, weight) = (near.add(PITCH), far.sub(PITCH), weight.add(1));
        };
        for _ in 0..(steps / TOGETHER) as u32 {
            keep_loop_rolled();
            (0..TOGETHER).for_each(|_| step());
        }
        for _ in 0..(steps % TOGETHER) as u32 {
            keep_loop_rolled();
            step();
        }
        totals.map(|total| combination.finish(total, taps))
    }
}

/// Computes one result straight from memory: for more taps than a tile holds, or too few lines to fill one.
///
/// # Safety
/// The arguments are as [`Filter`] says, its lines are whole rows of `inner`, and there is a thread for each result.
#[inline(always)]
pub unsafe fn filter_directly<W: Float>(filter: &Filter) {
    let Filter { slab, lines, inner, taps, combination, .. } = *filter;
    let [outer, position, column] = place_of(index_1d(), [slab.end - slab.start, inner]);
    let start = filter.line_start(lines[0] + outer * inner + column);
    if start < 0 {
        return;
    }
    // SAFETY: the caller's contract.
    unsafe {
        let (slab, position) = (slab.on_device(), slab.start + position);
        let weight = |tap: usize| cast::<f64, W>(global(filter.weights).add(tap).read());
        let pair = |tap: usize| -> [W; 2] {
            let places = [tap, taps - 1 - tap].map(|tap| start + filter.tap_offset(position + tap));
            slab.from.read(places, cast(filter.border.value))
        };
        let steps = combination.steps(taps);
        let mut total = combination.start(pair(steps)[0], weight(steps));
        for tap in 0..steps {
            keep_loop_rolled();
            total = combination.step(total, pair(tap), weight(tap));
        }
        let place = start + (position * inner) as isize;
        slab.to.write([place], [combination.finish(total, taps)], Rounding::Truncate);
    }
}

entry_point!("image", "filter_rows_f32", Filter, filter::<f32, true, 16, 224, { 224 * PITCH }>);
entry_point!("image", "filter_rows_f64", Filter, filter::<f64, true, 8, 160, { 160 * PITCH }>);
entry_point!("image", "filter_columns_f32", Filter, filter::<f32, false, 16, 224, { 224 * PITCH }>);
entry_point!("image", "filter_columns_f64", Filter, filter::<f64, false, 8, 160, { 160 * PITCH }>);
entry_point!("image", "filter_directly_f32", Filter, filter_directly::<f32>);
entry_point!("image", "filter_directly_f64", Filter, filter_directly::<f64>);
