//! One dilation or erosion of a mask's bits.

use std::collections::BTreeMap;
use std::ops::Range;
use std::slice;

use kernels::image::dilation::{self, Span, doubled};
use kernels::image::mask::{Mask, WORD};
use smallvec::smallvec;

use super::{Launcher, image_to_image, kernel, mask_of, on_host, words_in};
use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::cpu::vectorized;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result};

/// Words that a thread of the CPU works on at once.
const PIECE: usize = 1024;

#[derive(Clone)]
pub struct Dilation {
    shape: [usize; 3],
    spans: Vec<Span>,
    rows: Vec<[isize; 2]>,
    complement: u64,
    outside: u64,
}

impl Dilation {
    /// Sets each voxel that has a set one at any of the `steps`, which are in row-major order, or if it `erodes`, at all.
    pub fn new(
        shape: [usize; 3],
        steps: impl Iterator<Item = [isize; 3]>,
        erodes: bool,
        outside: bool,
    ) -> Self {
        let (mut runs, mut steps) = (BTreeMap::<_, Vec<_>>::new(), steps.peekable());
        while let Some([z, y, start]) = steps.next() {
            let more = (1..WORD as isize)
                .take_while(|len| steps.next_if_eq(&[z, y, start + len]).is_some());
            runs.entry((start, 1 + more.count())).or_default().push([z, y]);
        }
        let spans = runs
            .iter()
            .map(|(&(start, len), rows)| Span { start, len, rows: rows.len() })
            .collect();
        let [complement, outside] =
            [erodes, outside != erodes].map(|is_set| u64::from(is_set).wrapping_neg());
        Self { shape, spans, rows: runs.into_values().flatten().collect(), complement, outside }
    }

    fn mask(&self) -> Mask {
        Mask { words: std::ptr::null_mut(), shape: self.shape }
    }

    /// Joins the rows that are some `steps` from those of a plane.
    #[inline(always)]
    fn join(
        &self,
        words: &[u64],
        (plane, rows): (usize, &Range<usize>),
        steps: &[[isize; 2]],
        joined: &mut [u64],
    ) {
        let ([planes, height, _], pitch, complement) =
            (self.shape, self.mask().pitch(), self.complement);
        joined.fill(0);
        for &[dz, dy] in steps {
            let (z, top) = (plane.wrapping_add_signed(dz), rows.start as isize + dy);
            let within = |row: isize| {
                if z < planes { (row - top).clamp(0, rows.len() as isize) as usize } else { 0 }
            };
            let (first, end) = (within(0), within(height as isize));
            if self.outside != 0 {
                joined[..first * pitch].fill(u64::MAX);
                joined[end * pitch..].fill(u64::MAX);
            }
            if first < end {
                let source = &words[(z * height + first.wrapping_add_signed(top)) * pitch..];
                for (joined, word) in joined[first * pitch..end * pitch].iter_mut().zip(source) {
                    *joined |= word ^ complement;
                }
            }
        }
    }

    /// Computes some rows of a plane. Each loop runs over all their words, however short the rows are.
    #[inline(always)]
    fn piece(
        &self,
        words: &[u64],
        rows: (usize, &Range<usize>),
        scratch: &mut Buffers,
        results: &mut [u64],
    ) {
        let (mask, outside, len, mut steps) =
            (self.mask(), self.outside, results.len(), &self.rows[..]);
        let (guard, numbers) = (Buffers::guard(mask.pitch()), &scratch.numbers[..len]);
        let (lows, highs) = (&mut scratch.lows[..len], &mut scratch.highs[..len]);
        results.fill(0);
        for span in &self.spans {
            let own = steps.split_off(..span.rows).expect("each span has its rows");
            self.join(words, rows, own, &mut scratch.joined[guard..][..len]);
            if (span.start, span.len) == (0, 1) {
                add(results, &scratch.joined[guard..]);
                continue;
            }
            let first = span.first_word().clamp(-(guard as isize), mask.pitch() as isize);
            let joined = &scratch.joined[guard.wrapping_add_signed(first)..][..len + 2];
            for at in 0..len {
                let word = |n: usize| {
                    let voxels = mask.voxels_of((numbers[at] + n).wrapping_add_signed(first));
                    joined[at + n] & voxels | outside & !voxels
                };
                [lows[at], highs[at]] = span.aligned([word(0), word(1), word(2)]);
            }
            for step in span.steps() {
                for (low, high) in lows.iter_mut().zip(&mut *highs) {
                    [*low, *high] = doubled([*low, *high], step);
                }
            }
            add(results, lows);
        }
        let complement = self.complement;
        for (result, &number) in results.iter_mut().zip(numbers) {
            *result = (*result ^ complement) & mask.voxels_of(number);
        }
    }
}

#[inline(always)]
fn add(results: &mut [u64], words: &[u64]) {
    for (result, word) in results.iter_mut().zip(words) {
        *result |= word;
    }
}

/// What a thread of the CPU needs for each word of a piece.
struct Buffers {
    /// Its number in its row.
    numbers: Vec<usize>,
    /// With a [guard](Self::guard) on either side, whose words are read but never used.
    joined: Vec<u64>,
    lows: Vec<u64>,
    highs: Vec<u64>,
}

impl Buffers {
    fn new(rows: usize, pitch: usize) -> Self {
        let (len, numbers) = (rows * pitch, (0..rows).flat_map(|_| 0..pitch).collect());
        Self {
            numbers,
            joined: vec![0; len + 2 * Self::guard(pitch)],
            lows: vec![0; len],
            highs: vec![0; len],
        }
    }

    /// A span that starts further from a word than this is wholly outside its row.
    fn guard(pitch: usize) -> usize {
        pitch + 2
    }
}

impl Algorithm for Dilation {
    fn name(&self) -> &'static str {
        if self.complement == 0 { "dilate" } else { "erode" }
    }

    fn access(&self) -> Access {
        Access::Whole
    }

    fn stores_values(&self) -> bool {
        false
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let mask = (Dtype::U64, words_in(self.shape));
        image_to_image(inputs, mask, mask)
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let (spans, rows) = (self.spans.len() as f64, self.rows.len() as f64);
        let (cpu, gpu) = (20.0 * spans + 8.0 * rows, 40.0 * spans + 30.0 * rows);
        Cost { cpu, gpu, launches: 2, variant: rows as u64, ..Cost::default() }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![kernel("dilate")]
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        let ([from, to], [planes, rows, _]) = (on_host(operands), self.shape);
        // SAFETY: the caller's contract.
        let (words, pitch) =
            (unsafe { &*operands.table().elements() }, mask_of(from, self.shape).pitch());
        let together = PIECE.div_ceil(pitch).min(rows);
        let pieces = rows.div_ceil(together);
        cx.threads().share(planes * pieces, &|units| {
            let mut scratch = Buffers::new(together, pitch);
            for unit in units {
                let (plane, top) = (unit / pieces, unit % pieces * together);
                let (own, first) =
                    (top..rows.min(top + together), to.at(((plane * rows + top) * pitch) as isize));
                // SAFETY: the caller's contract, and the rows are this thread's.
                let results = unsafe { slice::from_raw_parts_mut(first, own.len() * pitch) };
                let scratch = &mut scratch;
                vectorized(
                    #[inline(always)]
                    move || self.piece(words, (plane, &own), scratch, results),
                );
            }
        })
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let mut launcher = Launcher::new(cx, operands);
        // SAFETY: the caller's contract.
        unsafe {
            let arguments = dilation::Dilation {
                spans: launcher.table(&self.spans)?,
                rows: launcher.table(&self.rows)?,
                mask: Mask { words: launcher.claim(operands.table(), false)?, shape: self.shape },
                to: launcher.claim(&operands.outputs[0], true)?,
                count: self.spans.len(),
                complement: self.complement,
                outside: self.outside,
            };
            launcher.launch(&kernel("dilate"), words_in(self.shape), &arguments)
        }
    }
}
