//! Binary dilation, a word at a time. Erosion is the dilation of the complement.
//!
//! A structuring element is cut into runs along its rows. Rows that have the same run are joined first, and what
//! that gives is spread along the run by doubling.

use super::mask::{Mask, WORD};
use crate::simt::memory::global;
use crate::simt::thread::keep_loop_rolled;

/// A run of a structuring element, which some of its rows have.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Span {
    /// How many columns after the result's own it starts.
    pub start: isize,
    /// Its length, from 1 to [`WORD`].
    pub len: usize,
    /// The number of those rows.
    pub rows: usize,
}

/// The arguments of [`dilate`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dilation {
    /// The input.
    pub mask: Mask,
    /// Room for as many words.
    pub to: *mut u64,
    /// The structuring element.
    pub spans: *mut Span,
    /// The number of its spans.
    pub count: usize,
    /// For each span in turn, how many planes and rows from the result's own each of its rows is.
    pub rows: *mut [isize; 2],
    /// All ones if the input and the output are complemented, and else zero.
    pub complement: u64,
    /// All ones if what lies outside is set, once it is complemented.
    pub outside: u64,
}

/// Two words, of which the first is being spread along a span.
pub type Pair = [u64; 2];

#[inline(always)]
fn shifted([low, high]: Pair, by: u32) -> u64 {
    low >> by | high << 1 << (WORD as u32 - 1 - by)
}

/// Sets each bit that has a set one `step` further on.
#[inline(always)]
pub fn doubled([low, high]: Pair, step: u32) -> Pair {
    [low | shifted([low, high], step), high | high >> step]
}

impl Span {
    /// How many words after a result's own the three that it depends on start.
    #[inline(always)]
    pub fn first_word(self) -> isize {
        self.start >> WORD.ilog2()
    }

    /// The bits of those from the span's start on.
    #[inline(always)]
    pub fn aligned(self, [a, b, c]: [u64; 3]) -> Pair {
        [[a, b], [b, c]].map(|pair| shifted(pair, self.start as u32 % WORD as u32))
    }

    /// The steps by which they are [`doubled`] to cover the span.
    #[inline(always)]
    pub fn steps(self) -> impl Iterator<Item = u32> {
        let (len, mut covered) = (self.len as u32, 1);
        core::iter::from_fn(move || {
            let step = covered.min(len - covered);
            covered += step;
            (step > 0).then_some(step)
        })
    }
}

/// Dilates one word.
///
/// # Safety
/// The arguments are as [`Dilation`] says, and there is a thread for each word.
#[inline(always)]
pub unsafe fn dilate(dilation: &Dilation) {
    let Dilation {
        mask: mask @ Mask { shape: [planes, height, _], .. }, complement, outside, ..
    } = *dilation;
    let Some((index, [plane, row, word])) = mask.word_of_thread() else { return };
    // SAFETY: the caller's contract; only rows of the image are read.
    unsafe {
        let (mask, mut rows, mut result) = (mask.on_device(), global(dilation.rows), 0);
        for number in 0..dilation.count {
            keep_loop_rolled();
            let span = global(dilation.spans).add(number).read();
            let (first, mut joined) = (word.wrapping_add_signed(span.first_word()), [0; 3]);
            let voxels = [0, 1, 2].map(|number| mask.voxels_of(first.wrapping_add(number)));
            let is_spread = (span.start != 0) | (span.len != 1);
            for number in 0..span.rows {
                keep_loop_rolled();
                let [dz, dy] = rows.add(number).read();
                let (z, y) = (plane.wrapping_add_signed(dz), row.wrapping_add_signed(dy));
                let (is_inside, start) =
                    ((z < planes) & (y < height), (z * height + y) * mask.pitch() + first);
                for n in 0..3 {
                    let is_read = is_inside & (voxels[n] != 0) & ((n == 0) | is_spread);
                    joined[n] |= if is_read {
                        mask.word(start.wrapping_add(n)) ^ complement
                    } else {
                        outside
                    };
                }
            }
            let words = [0, 1, 2].map(|n| joined[n] & voxels[n] | outside & !voxels[n]);
            result |= span.steps().fold(span.aligned(words), doubled)[0];
            rows = rows.add(span.rows);
        }
        global(dilation.to).add(index).write((result ^ complement) & mask.voxels_of(word));
    }
}

entry_point!("image", "dilate", Dilation, dilate);
