//! The exact Euclidean distance to the nearest voxel that is not set.
//!
//! Its square is found along the rows from their bits. Along each further axis it is then the lower envelope of a
//! parabola for each voxel (Maurer, Qi and Raghavan, 2003), which takes the same time whatever the distances are.

use core::array::from_fn;

use super::mask::{Mask, WORD, low_bits};
use crate::ops::math::sqrt;
use crate::simt::memory::global;
use crate::simt::thread::{block_dim_x, grid_dim_x, index_1d, keep_loop_rolled};

/// Further than any row is long.
pub const FAR: usize = 1 << 61;

/// The square of so many steps along a row, which is infinite if they are at least half of [`FAR`].
#[inline(always)]
pub fn squared(steps: usize, spacing: f64) -> f64 {
    let distance = steps as i64 as f64 * spacing;
    if steps < FAR / 2 { distance * distance } else { f64::INFINITY }
}

/// The squared distance to a voxel, from the places along a line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub struct Parabola {
    /// The nearest place.
    at: f64,
    /// The squared distance from there.
    least: f64,
}

/// The parabolas of a line that are lowest somewhere. The last two are kept at hand.
pub struct Envelope {
    /// Room for the others, `stride` apart.
    stack: *mut Parabola,
    stride: usize,
    count: usize,
    top: Parabola,
    below: Parabola,
    spacing: f64,
}

impl Envelope {
    /// # Safety
    /// While it lives, the stack is its own, with room for as many as are pushed.
    #[inline(always)]
    pub unsafe fn new(stack: *mut Parabola, stride: usize, spacing: f64) -> Self {
        let top = Parabola { at: 0.0, least: f64::INFINITY };
        Self { stack, stride, count: 0, top, below: top, spacing }
    }

    /// Adds the squared distance at a place that is after all before it.
    #[inline(always)]
    pub fn push(&mut self, at: f64, least: f64) {
        if least == f64::INFINITY {
            return;
        }
        while self.count >= 2 {
            let (a, b) = (self.top.at - self.below.at, at - self.top.at);
            let neighbours = b * self.below.least + a * least;
            if (a + b) * (self.top.least - self.spacing * self.spacing * a * b) < neighbours {
                // SAFETY: there is room.
                unsafe { self.stack.add((self.count - 2) * self.stride).write(self.below) };
                break;
            }
            self.pop();
        }
        (self.below, self.top, self.count) = (self.top, Parabola { at, least }, self.count + 1);
    }

    /// The least squared distance at a place that is before all that were asked for so far. Nothing is pushed again.
    #[inline(always)]
    pub fn lowest(&mut self, at: f64) -> f64 {
        let spacing = self.spacing;
        let height = |parabola: Parabola| {
            let distance = (at - parabola.at) * spacing;
            parabola.least + distance * distance
        };
        let mut lowest = height(self.top);
        while self.count >= 2 && height(self.below) <= lowest {
            lowest = height(self.below);
            self.pop();
        }
        lowest
    }

    #[inline(always)]
    fn pop(&mut self) {
        (self.top, self.count) = (self.below, self.count - 1);
        if self.count >= 2 {
            // SAFETY: it was pushed.
            self.below = unsafe { self.stack.add((self.count - 2) * self.stride).read() };
        }
    }
}

/// The arguments of [`find_gaps`] and [`measure_rows`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RowDistances {
    /// The image.
    pub mask: Mask,
    /// For each word, how far before its first bit, and after its last, the nearest background of the row is.
    pub gaps: *mut [usize; 2],
    /// Room for a squared distance for each voxel.
    pub squares: *mut f64,
    /// The length of a step along a row.
    pub spacing: f64,
}

/// Fills the gaps of a row.
///
/// # Safety
/// The arguments are as [`RowDistances`] says, and there is a thread for each row.
#[inline(always)]
pub unsafe fn find_gaps(&RowDistances { mask, gaps, .. }: &RowDistances) {
    if index_1d() >= mask.shape[0] * mask.shape[1] {
        return;
    }
    let (first, mut before, mut after) = (index_1d() * mask.pitch(), FAR, FAR);
    for (word, opposite) in (0..mask.pitch()).zip((0..mask.pitch()).rev()) {
        keep_loop_rolled();
        // SAFETY: the caller's contract.
        unsafe {
            let background = |word| !mask.on_device().word(first + word) & mask.voxels_of(word);
            (*global(gaps).add(first + word))[0] = before;
            (*global(gaps).add(first + opposite))[1] = after;
            let (own, other) = (background(word), background(opposite));
            before = if own == 0 { before + WORD } else { own.leading_zeros() as usize + 1 };
            after = if other == 0 { after + WORD } else { other.trailing_zeros() as usize + 1 };
        }
    }
}

/// Writes a voxel's squared distance along its row.
///
/// # Safety
/// It follows [`find_gaps`], with a thread for each voxel.
#[inline(always)]
pub unsafe fn measure_rows(&RowDistances { mask, gaps, squares, spacing }: &RowDistances) {
    let row = index_1d() / mask.shape[2].max(1);
    let column = index_1d() - row * mask.shape[2];
    if row >= mask.shape[0] * mask.shape[1] {
        return;
    }
    let (word, bit) = (row * mask.pitch() + column / WORD, column % WORD);
    // SAFETY: the caller's contract.
    unsafe {
        let background = !mask.on_device().word(word) & mask.voxels_of(column / WORD);
        let [before, after] = global(gaps).add(word).read();
        let back = match background & low_bits(bit) {
            0 => bit + before,
            earlier => bit - earlier.ilog2() as usize,
        };
        let ahead = match background >> bit {
            0 => WORD - 1 - bit + after,
            later => later.trailing_zeros() as usize,
        };
        global(squares).add(index_1d()).write(squared(back.min(ahead), spacing));
    }
}

/// The arguments of [`measure_lines`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LineDistances {
    /// The squared distances so far, of the shape `[outer, len, inner]`.
    pub squares: *mut f64,
    /// That shape.
    pub shape: [usize; 3],
    /// Room for `len` parabolas for each thread.
    pub stacks: *mut Parabola,
    /// The length of a step along a line.
    pub spacing: f64,
    /// Whether this is the last axis, after which the squares become distances.
    pub is_last: bool,
}

/// Takes one more axis into the squared distances. Each thread has whole lines.
///
/// # Safety
/// The arguments are as [`LineDistances`] says.
#[inline(always)]
pub unsafe fn measure_lines(lines: &LineDistances) {
    /// The loads that a thread has under way.
    const AHEAD: usize = 4;
    let LineDistances { shape: [outer, len, inner], spacing, is_last, .. } = *lines;
    let threads = grid_dim_x() as usize * block_dim_x() as usize;
    let mut line = index_1d();
    while line < outer * inner {
        keep_loop_rolled();
        // SAFETY: the caller's contract; the line and the stack are this thread's.
        unsafe {
            let first = global(lines.squares).add(line + line / inner.max(1) * (len - 1) * inner);
            let mut envelope =
                Envelope::new(global(lines.stacks).add(index_1d()), threads, spacing);
            let read = |start: usize| -> [f64; AHEAD] {
                from_fn(|n| {
                    if start + n < len { *first.add((start + n) * inner) } else { f64::INFINITY }
                })
            };
            let (mut next, mut at) = (read(0), 0.0);
            for batch in 1..=len.div_ceil(AHEAD) {
                keep_loop_rolled();
                for least in core::mem::replace(&mut next, read(batch * AHEAD)) {
                    envelope.push(at, least);
                    at += 1.0;
                }
            }
            at = len as f64;
            for position in (0..len).rev() {
                keep_loop_rolled();
                at -= 1.0;
                let square = envelope.lowest(at);
                first.add(position * inner).write(if is_last { sqrt(square) } else { square });
            }
        }
        line += threads;
    }
}

entry_point!("image", "find_gaps", RowDistances, find_gaps);
entry_point!("image", "measure_rows", RowDistances, measure_rows);
entry_point!("image", "measure_lines", LineDistances, measure_lines);
