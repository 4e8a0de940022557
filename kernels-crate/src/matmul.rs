//! Matrix products. Each element is one chain of fused multiply-adds from zero, in the order of `k`.
//!
//! A block computes a square tile of the product. It passes along `k` in strips, each of which it
//! keeps in shared memory while it fetches the next into registers, and from there into a second buffer.

use core::array::from_fn;

use crate::element::Element;
use crate::ops::math;
use crate::shared_array;
use crate::simt::memory::{self, GROUP};
use crate::simt::thread::{block_idx_x, keep_loop_rolled, sync_threads, thread_idx_x};

/// Threads along each side of a block.
const SIDE: usize = 16;
/// Threads in a block.
pub const THREADS: usize = SIDE * SIDE;

/// Elements along each side of a small tile, and of a large one. Only 32-bit elements have those, in which a
/// thread's sums fill 64 registers.
pub const TILES: [usize; 2] = [SIDE * GROUP, 2 * SIDE * GROUP];

/// What a product is computed in.
pub trait Factor: Element {
    /// What times zero leaves any sum as it is, which for floats is -0.
    const PADDING: Self;

    /// `a * b + sum`, with one rounding, or wrapping.
    fn multiply_add(a: Self, b: Self, sum: Self) -> Self;
}

macro_rules! factors {
    ($($type:ident: $padding:expr, $multiply_add:expr;)*) => {$(
        impl Factor for $type {
            const PADDING: Self = $padding;

            #[inline(always)]
            fn multiply_add(a: Self, b: Self, sum: Self) -> Self {
                ($multiply_add)(a, b, sum)
            }
        }
    )*};
}

factors! {
    f32: -0.0, math::fma;
    f64: -0.0, math::fma;
    u32: 0, |a: u32, b, sum| a.wrapping_mul(b).wrapping_add(sum);
    u64: 0, |a: u64, b, sum| a.wrapping_mul(b).wrapping_add(sum);
}

/// The arguments of [`multiply`]. Each array is a batch of row-major matrices.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Product {
    /// Of `m` by `k` elements.
    pub a: *mut u8,
    /// Of `k` by `n`.
    pub b: *mut u8,
    /// Room for `m` by `n`.
    pub c: *mut u8,
    /// `m`, `k` and `n`, none of which is zero.
    pub sizes: [usize; 3],
    /// The tiles down a product, and across it.
    pub tiles: [u32; 2],
}

/// Computes a tile of `TILE` by `TILE` elements, of which a thread has `OWN` by `OWN`. A strip has a group for each
/// thread.
///
/// # Safety
/// The arguments are as [`Product`] says, and there is a block for each tile of each product. If `ALIGNED`, every row
/// of every matrix is whole, aligned groups.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexing keeps the arrays in registers")]
pub unsafe fn multiply<T: Factor, const TILE: usize, const OWN: usize, const ALIGNED: bool>(
    &Product { a, b, c, sizes: [m, k, n], tiles: [down, across] }: &Product,
) {
    const { assert!(TILE == OWN * SIDE) };
    // `a` is kept transposed. A group more in each row spreads the writes over the banks.
    const STRIP: usize = (THREADS + 16) * GROUP;
    let (depth, pitch) = (THREADS * GROUP / TILE, TILE + GROUP);
    let (left, right) =
        (shared_array![T; 2 * STRIP].as_ptr(), shared_array![T; 2 * STRIP].as_ptr());
    let (thread, above) = (thread_idx_x() as usize, block_idx_x() / across.max(1));
    let matrix = (above / down.max(1)) as usize;
    let top = (above - matrix as u32 * down) as usize * TILE;
    let side = (block_idx_x() - above * across) as usize * TILE;
    // A thread's rows and columns come in groups, so that a warp reads shared memory without conflicts.
    let own =
        |place: usize, number: usize| (number / GROUP * SIDE + place) * GROUP + number % GROUP;
    // Each four lanes have a square of places, as a wide read takes half the time if neighbours share it.
    let (y, x) = (thread / (2 * SIDE) * 2 + thread % 2, thread / 2 % SIDE);
    // The elements of each strip that it fetches. Beyond the product's edges any will do.
    let (a_row, a_step) = (thread * GROUP / depth, thread * GROUP % depth);
    let (b_step, b_column) = (thread * GROUP / TILE, thread * GROUP % TILE);
    let (row, column) =
        ((top + a_row).min(m - 1), if side + b_column < n { side + b_column } else { 0 });
    let columns = if ALIGNED { GROUP } else { (n - column).min(GROUP) } as u32;

    // SAFETY: the caller's contract; only elements that exist are read or written. Each thread writes its own
    // group of a strip, and a barrier stands between that and the reading of either buffer.
    unsafe {
        let mut a = memory::global(a).cast::<T>().wrapping_add((matrix * m + row) * k + a_step);
        let mut b = memory::global(b).cast::<T>().wrapping_add((matrix * k + b_step) * n + column);
        // Only the first strip may be short, so the loop has no bounds to check. No device holds 2^32 strips.
        let (mut strips_left, steps) = (((k - 1) / depth) as u32, (k - 1) % depth + 1);
        let mut next = (
            load::<T, ALIGNED>(a, steps.saturating_sub(a_step) as u32, T::PADDING),
            load::<T, ALIGNED>(b, if b_step < steps { columns } else { 0 }, T::default()),
        );
        (a, b) = (a.wrapping_add(steps), b.wrapping_add(steps * n));
        let (mut sums, mut buffer) = ([[T::default(); OWN]; OWN], 0_u32);
        loop {
            keep_loop_rolled();
            let (left, right) = (left.add(buffer as usize), right.add(buffer as usize));
            for lane in 0..GROUP {
                left.add((a_step + lane) * pitch + a_row).write(next.0[lane]);
            }
            memory::store_group(right.add(thread * GROUP), next.1);
            if strips_left > 0 {
                next.0 = load::<T, ALIGNED>(a, GROUP as u32, T::PADDING);
                next.1 = load::<T, ALIGNED>(b, columns, T::default());
            }
            sync_threads();
            for step in 0..depth {
                let read = |row: *mut T, place| -> [T; OWN] {
                    let groups = [0, OWN - GROUP]
                        .map(|number| memory::load_group(row.add(own(place, number))));
                    from_fn(|number| groups[number / GROUP][number % GROUP])
                };
                let (column, row) =
                    (read(left.add(step * pitch), y), read(right.add(step * TILE), x));
                for i in 0..OWN {
                    for j in 0..OWN {
                        sums[i][j] = T::multiply_add(column[i], row[j], sums[i][j]);
                    }
                }
            }
            if strips_left == 0 {
                break;
            }
            (a, b) = (a.wrapping_add(depth), b.wrapping_add(depth * n));
            (strips_left, buffer) = (strips_left - 1, buffer ^ STRIP as u32);
        }
        let corner = memory::global(c).cast::<T>().add((matrix * m + top) * n + side);
        let [rows, columns] = [m - top, n - side].map(|len| len.min(TILE) as u32);
        for i in 0..OWN {
            for j in (0..OWN / GROUP).map(|group| group * GROUP) {
                let first = corner.wrapping_add(own(y, i) * n + own(x, j));
                let group = from_fn(|lane| sums[i][j + lane]);
                match if (own(y, i) as u32) < rows {
                    columns.saturating_sub(own(x, j) as u32)
                } else {
                    0
                } {
                    0 if ALIGNED => {}
                    _ if ALIGNED => memory::store_group(first, group),
                    count => memory::store_some(first, group, count as usize),
                }
            }
        }
    }
}

/// A group of which `count` elements exist, and the others are `padding`.
///
/// # Safety
/// That many follow `first`. If `ALIGNED`, they are an aligned group or none.
#[inline(always)]
unsafe fn load<T: Element, const ALIGNED: bool>(
    first: *const T,
    count: u32,
    padding: T,
) -> [T; GROUP] {
    // SAFETY: the caller's contract.
    unsafe {
        match count {
            0 if ALIGNED => [padding; GROUP],
            _ if ALIGNED => memory::load_group(first),
            _ => {
                from_fn(|lane| if (lane as u32) < count { first.add(lane).read() } else { padding })
            }
        }
    }
}

macro_rules! entry_points {
    ($($type:ident in $tile:literal),*) => {$(
        entry_point!("matmul", concat!("multiply_", $tile, "_", stringify!($type)), Product, multiply::<$type, $tile, { $tile / SIDE }, false>);
        entry_point!("matmul", concat!("multiply_aligned_", $tile, "_", stringify!($type)), Product, multiply::<$type, $tile, { $tile / SIDE }, true>);
    )*};
}
entry_points!(f32 in 64, f32 in 128, u32 in 64, u32 in 128, f64 in 64, u64 in 64);
