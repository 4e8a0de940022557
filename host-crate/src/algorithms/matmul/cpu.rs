//! Matrix products on the CPU. A thread packs parts of both factors for its caches, and keeps a tile of
//! the product in registers while it passes along them.

use std::ops::Range;

use kernels::matmul::Factor;

use super::Matmul;
use crate::Result;
use crate::algorithms::{Cpu, Operands};
use crate::cpu::{Evaluator, has_wide_vectors, vectorized};

/// Rows of a tile. With two vectors of AVX2 or four of AVX-512 in each, it takes three registers in four.
const ROWS: usize = 6;

/// Steps along `k` that are packed at once: a panel of `b` then stays in the first cache.
const DEPTH: usize = 128;

/// The most rows and columns of the part of a product that a thread takes at once.
const PART: [usize; 2] = [40 * ROWS, 512];

/// A tile has `NARROW` columns, or `WIDE` with AVX-512.
///
/// # Safety
/// As for [`Algorithm::cpu`](super::Algorithm::cpu), and the elements are `T`s.
pub unsafe fn run<T: Factor, const NARROW: usize, const WIDE: usize>(
    product: Matmul,
    cx: &dyn Cpu,
    operands: &Operands<'_>,
) -> Result<()> {
    // SAFETY: the caller's contract.
    unsafe {
        match has_wide_vectors() && product.sizes[2] > 2 * NARROW {
            true => run_with::<T, WIDE>(product, cx, operands),
            false => run_with::<T, NARROW>(product, cx, operands),
        }
    }
}

unsafe fn run_with<T: Factor, const COLUMNS: usize>(
    Matmul { batch, sizes: [m, k, n] }: Matmul,
    cx: &dyn Cpu,
    operands: &Operands<'_>,
) -> Result<()> {
    let (threads, across) = (cx.threads(), n.div_ceil(PART[1]));
    let height =
        m.div_ceil(threads.count.div_ceil(batch * across)).next_multiple_of(ROWS).min(PART[0]);
    let down = m.div_ceil(height);
    threads.share(batch * down * across, &|parts| {
        // SAFETY: the caller's contract.
        let (b, c) = (
            unsafe { &*operands.table().elements::<T>() },
            operands.outputs[0].elements::<T>().cast::<T>(),
        );
        let mut evaluator = Evaluator::new(&operands.pass);
        let (mut left, mut right, mut sums) = (Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            let (matrix, top, side) =
                (part / across / down, part / across % down * height, part % across * PART[1]);
            let (rows, columns) =
                (matrix * m + top..matrix * m + m.min(top + height), side..n.min(side + PART[1]));
            let strips = rows.len().div_ceil(ROWS);
            sums.clear();
            sums.resize(strips * columns.len().div_ceil(COLUMNS), [[T::default(); COLUMNS]; ROWS]);
            for steps in (0..k).step_by(DEPTH).map(|first| first..k.min(first + DEPTH)) {
                left.resize(strips * ROWS, [T::default(); DEPTH]);
                for (row, packed) in rows.clone().zip(&mut left) {
                    let first = row * k + steps.start;
                    evaluator.for_each_block(first..first + steps.len(), |block| {
                        packed[block.range.start - first..][..block.range.len()]
                            .copy_from_slice(block.result(0));
                    });
                }
                pack(
                    &b[(matrix * k + steps.start) * n..][..steps.len() * n],
                    n,
                    &columns,
                    &mut right,
                );
                for (panel, tiles) in right.chunks(steps.len()).zip(sums.chunks_mut(strips)) {
                    for (strip, tile) in left.as_chunks().0.iter().zip(tiles) {
                        vectorized(
                            #[inline(always)]
                            || multiply(strip, panel, tile),
                        );
                    }
                }
            }
            for (number, row) in rows.enumerate() {
                // SAFETY: the caller's contract, and this part of the product is this thread's.
                let to =
                    unsafe { std::slice::from_raw_parts_mut(c.add(row * n + side), columns.len()) };
                for (to, tiles) in to.chunks_mut(COLUMNS).zip(sums.chunks(strips)) {
                    to.copy_from_slice(&tiles[number / ROWS][number % ROWS][..to.len()]);
                }
            }
        }
    })
}

/// Some rows of a matrix, cut into panels of `COLUMNS` of its `columns`. What fills the last is unused.
fn pack<T: Factor, const COLUMNS: usize>(
    rows: &[T],
    width: usize,
    columns: &Range<usize>,
    panels: &mut Vec<[T; COLUMNS]>,
) {
    let depth = rows.len() / width;
    panels.resize(depth * columns.len().div_ceil(COLUMNS), [T::default(); COLUMNS]);
    for (step, row) in rows.chunks(width).enumerate() {
        for (panel, elements) in row[columns.clone()].chunks(COLUMNS).enumerate() {
            panels[panel * depth + step][..elements.len()].copy_from_slice(elements);
        }
    }
}

/// Adds the product of a strip and a panel to a tile.
#[inline(always)]
fn multiply<T: Factor, const COLUMNS: usize>(
    strip: &[[T; DEPTH]; ROWS],
    panel: &[[T; COLUMNS]],
    tile: &mut [[T; COLUMNS]; ROWS],
) {
    let mut sums = *tile;
    for (step, factors) in panel.iter().enumerate().take(DEPTH) {
        macro_rules! for_each_row {
            ($($row:literal)*) => {$(
                for column in 0..COLUMNS {
                    sums[$row][column] = T::multiply_add(strip[$row][step], factors[column], sums[$row][column]);
                }
            )*};
        }
        for_each_row!(0 1 2 3 4 5);
    }
    *tile = sums;
}
