//! Matrix products on the CPU. A thread packs a block of `b` for its second cache and a strip of `a` for its
//! first, and keeps a tile of the product in registers while it passes along them.

use std::ops::Range;

use kernels::matmul::Factor;

use super::Matmul;
use crate::Result;
use crate::algorithms::{Cpu, Operands};
use crate::cpu::{Evaluator, has_wide_vectors, lies_within, vectorized};
use crate::memory::Array;
use crate::memory::host::{self, Cache, LINE, prefetch};
use crate::program::{self, Pass, Source};

/// Rows of a tile. With two vectors of AVX2 or four of AVX-512 in each, it takes three registers in four.
const ROWS: usize = 6;

/// Steps along `k` that are packed at once.
const DEPTH: usize = 256;

/// The most rows that a thread takes at once. They share the cost of packing each block.
const TALLEST: usize = 512;

/// Some rows of `a`, for the steps of a block.
type Strip<T> = [[T; DEPTH]; ROWS];

/// One step of a panel of `b`, which starts a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Step<T, const COLUMNS: usize>([T; COLUMNS]);

/// Where the elements of `a` lie.
struct Stored<'a> {
    array: Array<'a>,
    offset: usize,
    /// From one row to the next, and from one step to the next.
    strides: [usize; 2],
}

impl<'a> Stored<'a> {
    /// The matrix of this shape that a pass only shows, such as a transpose or a slice.
    fn view<T: Factor>(pass: &Pass<'a>, shape: [usize; 2]) -> Option<Self> {
        let program = &pass.program;
        let program::Step::View(view, _) = program.steps[program.results[0].0.step()] else {
            return None;
        };
        let (view, mapping) = (program.views[usize::from(view)], &pass.mappings[usize::from(view)]);
        let (Source::Array(array, _), [rows, steps]) = (view.source, mapping.axes()) else {
            return None;
        };
        let array = &pass.viewed[usize::from(array)];
        ([rows.len, steps.len] == shape && lies_within(mapping, array.len)).then_some(Self {
            array: array.clone().reinterpret(T::DTYPE),
            offset: mapping.offset.try_into().ok()?,
            strides: [rows.stride.try_into().ok()?, steps.stride.try_into().ok()?],
        })
    }
}

/// A tile has `NARROW` columns, or `WIDE` with AVX-512.
///
/// # Safety
/// As for [`Algorithm::cpu`](super::Algorithm::cpu), and the elements are `T`s.
pub unsafe fn run<T: Factor, const NARROW: usize, const WIDE: usize>(
    product: Matmul,
    cx: &dyn Cpu,
    operands: &Operands<'_>,
) -> Result<()> {
    // SAFETY: the caller's contract. A block takes at most half of such a processor's second cache.
    unsafe {
        match has_wide_vectors() && product.sizes[2] > 2 * NARROW {
            true => run_with::<T, WIDE>(product, 8 * WIDE, cx, operands),
            false => run_with::<T, NARROW>(product, 16 * NARROW, cx, operands),
        }
    }
}

/// A block has at most `widest` columns.
unsafe fn run_with<T: Factor, const COLUMNS: usize>(
    Matmul { batch, sizes: [m, k, n] }: Matmul,
    widest: usize,
    cx: &dyn Cpu,
    operands: &Operands<'_>,
) -> Result<()> {
    let (threads, across) = (cx.threads(), n.div_ceil(widest));
    let width = n.div_ceil(across).next_multiple_of(COLUMNS);
    // If all of `b` is one block, no thread packs twice, so small parts cost nothing.
    let is_one_block = batch * across == 1 && k <= DEPTH;
    let parts = (batch * across * m.div_ceil(TALLEST)).next_multiple_of(threads.count);
    let parts = if is_one_block { 8 * parts } else { parts };
    let height = m.div_ceil(parts.div_ceil(batch * across)).next_multiple_of(ROWS);
    let (down, across) = (m.div_ceil(height), n.div_ceil(width));
    // Computing `a` as it is packed saves memory, but is repeated for each block, and reads a view in slivers.
    let pass = &operands.pass;
    let is_plain = pass.plain_inputs().is_some_and(|inputs| inputs[0].host_address().is_some());
    let stored = if let Some(view) = Stored::view::<T>(pass, [batch * m, k]) {
        Some(view)
    } else if is_plain || across > 1 || !pass.viewed.is_empty() {
        let spare = Array::from_vec(host::zeros::<T>(if is_plain { 0 } else { pass.len })?);
        // SAFETY: the spare array has the size of `a` if it is needed.
        let array = unsafe { cx.values_in(&[spare]) }?.swap_remove(0).reinterpret(T::DTYPE);
        Some(Stored { array, offset: 0, strides: [k, 1] })
    } else {
        None
    };
    threads.share(batch * down * across, &|parts| {
        // SAFETY: the caller's contract.
        let b = unsafe { &*operands.table().elements::<T>() };
        // SAFETY: likewise.
        let a = stored
            .as_ref()
            .map(|a| (unsafe { &(&*a.array.elements::<T>())[a.offset..] }, a.strides));
        let c = operands.outputs[0].elements::<T>().cast::<T>();
        let mut evaluator = Evaluator::new(pass);
        let (mut strip, mut block) = ([[T::default(); DEPTH]; ROWS], Vec::new());
        for part in parts {
            let (matrix, top, side) =
                (part / across / down, part / across % down * height, part % across * width);
            let (rows, columns) =
                (matrix * m + top..matrix * m + m.min(top + height), side..n.min(side + width));
            for steps in pieces(0..k, k.div_ceil(k.div_ceil(DEPTH))) {
                if !is_one_block || block.is_empty() {
                    let b = &b[(matrix * k + steps.start) * n..][..steps.len() * n];
                    pack::<T, COLUMNS>(b, n, &columns, &mut block);
                }
                for rows in pieces(rows.clone(), ROWS) {
                    if let Some((a, strides @ [down, along])) = a {
                        let corner = &a[rows.start * down + steps.start * along..];
                        copy_strip(corner, strides, &mut strip[..rows.len()], steps.len());
                    } else {
                        for (row, packed) in rows.clone().zip(&mut strip) {
                            let first = row * k + steps.start;
                            evaluator.for_each_block(first..first + steps.len(), |block| {
                                packed[block.range.start - first..][..block.range.len()]
                                    .copy_from_slice(block.result(0));
                            });
                        }
                    }
                    let sums = Sums {
                        first: c.wrapping_add(rows.start * n + side),
                        shape: [rows.len(), columns.len()],
                        stride: n,
                        are_begun: steps.start > 0,
                    };
                    // Each tile fetches its share of what the next strip will need.
                    let share = size_of::<[T; DEPTH]>() / (widest / COLUMNS);
                    for (number, panel) in block.chunks(steps.len()).enumerate() {
                        let below = c.wrapping_add(rows.end * n + side + number * COLUMNS);
                        fetch_rows(below, n, size_of::<[T; COLUMNS]>() + LINE);
                        if let Some((a, [down, 1])) = a {
                            let next = a.as_ptr().wrapping_add(rows.end * down + steps.start);
                            fetch_rows(next.wrapping_byte_add(number * share), down, share);
                        }
                        // SAFETY: the caller's contract, and this part of the product is this thread's.
                        unsafe { sums.add_product(&strip, panel, number * COLUMNS) };
                    }
                }
            }
        }
    })
}

fn pieces(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(len).map(move |start| start..range.end.min(start + len))
}

/// Starts to fetch the first `bytes` of a tile's worth of rows, which need not exist.
#[inline(always)]
fn fetch_rows<T>(first: *const T, stride: usize, bytes: usize) {
    for row in 0..ROWS {
        prefetch(Cache::Second, first.wrapping_add(row * stride).cast(), bytes);
    }
}

/// Fills so many steps of a strip's rows, from the element that `a` starts with.
fn copy_strip<T: Copy>(a: &[T], [down, along]: [usize; 2], strip: &mut [[T; DEPTH]], steps: usize) {
    if along == 1 {
        for (row, packed) in strip.iter_mut().enumerate() {
            packed[..steps].copy_from_slice(&a[row * down..][..steps]);
        }
        return;
    }
    // The rows of a transpose share their cache lines.
    for step in 0..steps {
        for (row, packed) in strip.iter_mut().enumerate() {
            packed[step] = a[row * down + step * along];
        }
    }
}

/// Some rows of a matrix, cut into panels of `COLUMNS` of its `columns`. What fills the last is unused.
fn pack<T: Factor, const COLUMNS: usize>(
    rows: &[T],
    width: usize,
    columns: &Range<usize>,
    panels: &mut Vec<Step<T, COLUMNS>>,
) {
    let depth = rows.len() / width;
    panels.resize(depth * columns.len().div_ceil(COLUMNS), Step([T::default(); COLUMNS]));
    vectorized(
        #[inline(always)]
        || {
            for (step, row) in rows.chunks(width).enumerate() {
                let (whole, rest) = row[columns.clone()].as_chunks();
                for (panel, &elements) in whole.iter().enumerate() {
                    panels[panel * depth + step] = Step(elements);
                }
                if !rest.is_empty() {
                    panels[whole.len() * depth + step].0[..rest.len()].copy_from_slice(rest);
                }
            }
        },
    );
}

/// The elements of the product in a strip's rows and a block's columns.
#[derive(Clone, Copy)]
struct Sums<T> {
    first: *mut T,
    shape: [usize; 2],
    /// From one row to the next.
    stride: usize,
    /// Whether they hold the sums of earlier steps.
    are_begun: bool,
}

impl<T: Factor> Sums<T> {
    /// Works on the tile that starts at `column`.
    ///
    /// # Safety
    /// The elements may be read and written.
    unsafe fn add_product<const COLUMNS: usize>(
        self,
        strip: &Strip<T>,
        panel: &[Step<T, COLUMNS>],
        column: usize,
    ) {
        let Self { first, shape: [rows, columns], stride, are_begun } = self;
        let (first, columns) = (first.wrapping_add(column), COLUMNS.min(columns - column));
        // SAFETY: the caller's contract. A partial tile is worked on in a whole one.
        unsafe {
            if [rows, columns] == [ROWS, COLUMNS] {
                return multiply(strip, panel, first, stride, are_begun);
            }
            let mut tile = [[T::default(); COLUMNS]; ROWS];
            for (row, sums) in tile[..rows].iter_mut().enumerate().filter(|_| are_begun) {
                first.add(row * stride).copy_to_nonoverlapping(sums.as_mut_ptr(), columns);
            }
            multiply(strip, panel, tile.as_mut_ptr().cast(), COLUMNS, are_begun);
            for (row, sums) in tile[..rows].iter().enumerate() {
                first.add(row * stride).copy_from_nonoverlapping(sums.as_ptr(), columns);
            }
        }
    }
}

/// Adds the product of a strip and a panel to a tile, or stores it there unless the tile `is_begun`.
///
/// # Safety
/// The tile's rows start at `first`, `stride` apart, and may be read and written.
#[inline(never)]
unsafe fn multiply<T: Factor, const COLUMNS: usize>(
    strip: &Strip<T>,
    panel: &[Step<T, COLUMNS>],
    first: *mut T,
    stride: usize,
    is_begun: bool,
) {
    macro_rules! for_each_row {
        (|$row:ident| $body:expr) => { for_each_row!($row, $body; 0 1 2 3 4 5) };
        ($row:ident, $body:expr; $($number:literal)*) => {$({ let $row: usize = $number; $body; })*};
    }
    vectorized(
        #[inline(always)]
        move || {
            let place = |row: usize| first.wrapping_add(row * stride).cast::<[T; COLUMNS]>();
            let mut sums = [[T::default(); COLUMNS]; ROWS];
            if is_begun {
                // SAFETY: the caller's contract.
                for_each_row!(|row| sums[row] = unsafe { place(row).read() });
            }
            for (step, Step(factors)) in panel[..panel.len().min(DEPTH)].iter().enumerate() {
                for_each_row!(|row| for column in 0..COLUMNS {
                    sums[row][column] =
                        T::multiply_add(strip[row][step], factors[column], sums[row][column]);
                });
            }
            // SAFETY: likewise.
            for_each_row!(|row| unsafe { place(row).write(sums[row]) });
        },
    );
}
