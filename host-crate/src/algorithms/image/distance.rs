//! The Euclidean distance transform of a mask's bits.

use std::slice;

use kernels::image::distance::{Envelope, FAR, LineDistances, Parabola, RowDistances, squared};
use kernels::image::mask::{Mask, WORD};
use kernels::image::{Samples, THREADS};
use kernels::surface::ones;

use super::{CHUNK, Launcher, image_to_image, kernel, mask_of, on_host, words_in};
use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::cpu::{ThreadBudget, convert, vectorized};
use crate::memory::host;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result};

/// Neighbouring lines that a thread of the CPU brings into its cache together.
const BAND: usize = 64;

/// Parabolas that a GPU's threads have room for together, unless that would leave too few threads.
const PARABOLAS: usize = 1 << 25;
const LEAST_THREADS: usize = 1 << 14;

/// Its mask has the last axis as its rows, and all others as one.
pub struct Distance {
    /// The length of each axis, and of a step along it. There is at least one.
    pub axes: Vec<(usize, f64)>,
}

impl Distance {
    fn voxels(&self) -> usize {
        self.axes.iter().map(|(len, _)| len).product()
    }

    /// The mask's shape, and the spacing along its rows.
    fn rows(&self) -> ([usize; 3], f64) {
        let (columns, spacing) = self.axes[self.axes.len() - 1];
        ([1, self.voxels() / columns, columns], spacing)
    }

    /// For each other axis in turn, `[outer, len, inner]` and the spacing. The last pass takes the roots.
    fn passes(&self) -> Vec<([usize; 3], f64)> {
        let (mut passes, mut inner) = (Vec::new(), self.rows().0[2]);
        for &(len, spacing) in self.axes.iter().rev().skip(1).filter(|(len, _)| *len > 1) {
            passes.push(([self.voxels() / len / inner, len, inner], spacing));
            inner *= len;
        }
        if passes.is_empty() {
            passes.push(([1, 1, inner], 1.0));
        }
        passes
    }
}

fn gpu_threads([outer, len, inner]: [usize; 3]) -> usize {
    (outer * inner).min((PARABOLAS / len).max(LEAST_THREADS))
}

/// # Safety
/// The mask exists, and an `f64` may be written for each of its voxels.
unsafe fn measure_rows(
    threads: ThreadBudget<'_>,
    mask: Mask,
    spacing: f64,
    to: Samples,
) -> Result<()> {
    let ([_, rows, columns], pitch) = (mask.shape, mask.pitch());
    let together = CHUNK.div_ceil(columns);
    threads.share(rows.div_ceil(together), &|units| {
        for row in units.flat_map(|unit| (unit * together..rows).take(together)) {
            // SAFETY: the caller's contract, and the row is this thread's.
            let squares = unsafe {
                slice::from_raw_parts_mut(to.at::<f64>((row * columns) as isize), columns)
            };
            let mask = &mask;
            let background = (0..pitch).flat_map(|word| {
                // SAFETY: the caller's contract.
                ones(!unsafe { mask.word(row * pitch + word) } & mask.voxels_of(word))
                    .map(move |bit| word * WORD + bit)
            });
            vectorized(
                #[inline(always)]
                move || {
                    let (mut start, mut gap) = (0, FAR);
                    for next in background.chain([FAR]) {
                        let end = columns.min(next + 1);
                        for (step, square) in squares[start..end].iter_mut().enumerate() {
                            *square = squared((gap + step).min(next - start - step), spacing);
                        }
                        (start, gap) = (end, 1);
                    }
                },
            );
        }
    })
}

/// Lowers the squares in the first `width` columns of a tile to their envelopes. The stack is as long as a column.
#[inline(always)]
fn measure_columns(
    tile: &mut [f64],
    [pitch, width]: [usize; 2],
    stack: &mut [Parabola],
    spacing: f64,
) {
    assert_eq!(tile.len(), pitch * stack.len());
    for column in 0..width {
        // SAFETY: the stack has room for a column.
        let (mut envelope, mut at) =
            (unsafe { Envelope::new(stack.as_mut_ptr(), 1, spacing) }, 0.0);
        for row in tile.chunks_exact(pitch) {
            envelope.push(at, row[column]);
            at += 1.0;
        }
        for row in tile.chunks_exact_mut(pitch).rev() {
            at -= 1.0;
            row[column] = envelope.lowest(at);
        }
    }
}

/// # Safety
/// The squares have this shape, and may be written.
unsafe fn measure_lines(
    threads: ThreadBudget<'_>,
    squares: Samples,
    ([outer, len, inner], spacing): ([usize; 3], f64),
    is_last: bool,
) -> Result<()> {
    let (bands, together) = (inner.div_ceil(BAND), CHUNK.div_ceil(len * inner.min(BAND)));
    // With a cache line to spare, a column does not fall into a few sets of the cache.
    let pitch = inner.min(BAND + 8);
    threads.share((outer * bands).div_ceil(together), &|units| {
        let (mut tile, mut stack) = (vec![0.0; len * pitch], vec![Parabola::default(); len]);
        for band in units.flat_map(|unit| (unit * together..outer * bands).take(together)) {
            let (left, slab) = (band % bands * BAND, band / bands);
            let (width, first) =
                (BAND.min(inner - left), squares.at::<f64>((slab * len * inner + left) as isize));
            // SAFETY: the caller's contract, and the band is this thread's.
            let row = |position: usize| unsafe {
                slice::from_raw_parts_mut(first.add(position * inner), width)
            };
            for (position, copy) in tile.chunks_mut(pitch).enumerate() {
                host::prefetch(
                    host::Cache::Second,
                    first.wrapping_add((position + 8) * inner).cast(),
                    8 * width,
                );
                copy[..width].copy_from_slice(row(position));
            }
            let (lines, stack) = (&mut tile[..], &mut stack[..]);
            vectorized(
                #[inline(always)]
                move || match spacing {
                    // Without its multiplications, each mispredicted branch is found out sooner.
                    1.0 => measure_columns(lines, [pitch, width], stack, 1.0),
                    _ => measure_columns(lines, [pitch, width], stack, spacing),
                },
            );
            for (position, results) in tile.chunks(pitch).enumerate() {
                match is_last {
                    true => convert(results, row(position), f64::sqrt),
                    false => row(position).copy_from_slice(&results[..width]),
                }
            }
        }
    })
}

impl Algorithm for Distance {
    fn name(&self) -> &'static str {
        "distance"
    }

    fn access(&self) -> Access {
        Access::Whole
    }

    fn stores_values(&self) -> bool {
        false
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        image_to_image(inputs, (Dtype::U64, words_in(self.rows().0)), (Dtype::F64, self.voxels()))
    }

    fn cost(&self, inputs: &Inputs) -> Cost {
        let passes = self.passes();
        let stacks =
            passes.iter().map(|&(shape, _)| gpu_threads(shape) * shape[1]).max().unwrap_or(0);
        let (steps, bytes) = ((passes.len() * self.voxels()) as f64, 2.0 * size_of::<f64>() as f64);
        Cost {
            cpu: 250.0 * steps / inputs.len as f64,
            gpu: 200.0 * steps / inputs.len as f64,
            gpu_f64: 25.0 * steps / inputs.len as f64,
            cpu_bytes: bytes * steps,
            gpu_bytes: 2.0 * bytes * steps,
            launches: 3,
            scratch_bytes: (stacks + inputs.len).saturating_mul(size_of::<Parabola>()),
            ..Cost::default()
        }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        ["find_gaps", "measure_rows", "measure_lines"].into_iter().map(kernel).collect()
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        let ([from, to], (shape, spacing), passes) =
            (on_host(operands), self.rows(), self.passes());
        // SAFETY: the caller's contract.
        unsafe {
            measure_rows(cx.threads(), mask_of(from, shape), spacing, to)?;
            (1..).zip(&passes).try_for_each(|(number, &pass)| {
                measure_lines(cx.threads(), to, pass, number == passes.len())
            })
        }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let (mut launcher, (shape, spacing), passes) =
            (Launcher::new(cx, operands), self.rows(), self.passes());
        let mask = Mask { words: launcher.claim(operands.table(), false)?, shape };
        let squares = launcher.claim(&operands.outputs[0], true)?;
        let rows =
            RowDistances { mask, gaps: launcher.allocate(mask.word_count())?, squares, spacing };
        let threads = |shape| gpu_threads(shape).next_multiple_of(THREADS);
        let stacks = launcher.allocate(
            passes.iter().map(|&(shape, _)| threads(shape) * shape[1]).max().unwrap_or(0),
        )?;
        // SAFETY: the caller's contract. Each pass follows the last, and each thread that has a line has a stack.
        unsafe {
            launcher.launch(&kernel("find_gaps"), shape[1], &rows)?;
            launcher.launch(&kernel("measure_rows"), self.voxels(), &rows)?;
            (1..).zip(&passes).try_for_each(|(number, &(shape, spacing))| {
                let lines = LineDistances {
                    squares,
                    shape,
                    stacks,
                    spacing,
                    is_last: number == passes.len(),
                };
                launcher.launch(&kernel("measure_lines"), threads(shape), &lines)
            })
        }
    }
}
