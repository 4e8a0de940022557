//! Matrix products. Each element is one chain of fused multiply-adds from zero, in the order of `k`.
//!
//! A block computes a square tile of the product. It passes along `k` in strips, each of which it
//! keeps in shared memory while it fetches the next into registers.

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

/// Elements along each side of a tile, for elements of `size` bytes: a thread's sums fill 64 registers,
/// or 32.
pub const fn tile(size: usize) -> usize {
    SIDE * GROUP * 8 / size
}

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
    /// `m`, `k` and `n`.
    pub sizes: [usize; 3],
    /// The tiles down a product, and across it.
    pub tiles: [u32; 2],
}

/// Computes a tile of `TILE` by `TILE` elements, of which a thread has `OWN` by `OWN`, in strips of
/// `DEPTH`. A strip has a group for each thread.
///
/// # Safety
/// The arguments are as [`Product`] says, and there is a block for each tile of each product.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexing keeps the arrays in registers")]
pub unsafe fn multiply<T: Factor, const TILE: usize, const OWN: usize, const DEPTH: usize>(
    &Product { a, b, c, sizes: [m, k, n], tiles: [down, across] }: &Product,
) {
    const {
        assert!(
            TILE == tile(size_of::<T>()) && TILE == OWN * SIDE && TILE * DEPTH == THREADS * GROUP
        )
    };
    // `a` is kept transposed. A group more in each row spreads the writes over the banks.
    let pitch = TILE + GROUP;
    let left = shared_array![T; THREADS * GROUP + 16 * GROUP].as_ptr();
    let right = shared_array![T; THREADS * GROUP].as_ptr();
    let (thread, above) = (thread_idx_x() as usize, block_idx_x() / across.max(1));
    let matrix = above / down.max(1);
    let top = (above - matrix * down) as usize * TILE;
    let side = (block_idx_x() - above * across) as usize * TILE;
    // A thread's rows and columns come in groups, so that a warp reads shared memory without conflicts.
    let own =
        |place: usize, number: usize| (number / GROUP * SIDE + place) * GROUP + number % GROUP;
    let (y, x) = (thread / SIDE, thread % SIDE);
    // The elements of each strip that it fetches.
    let (a_row, a_step) = (thread * GROUP / DEPTH, thread * GROUP % DEPTH);
    let (b_step, b_column) = (thread * GROUP / TILE, thread * GROUP % TILE);

    // SAFETY: the caller's contract; only elements that exist are read or written. Each thread writes
    // its own group of a strip, and a barrier stands on either side of the reading.
    unsafe {
        let a = memory::global(a).cast::<T>().wrapping_add((matrix as usize * m + top + a_row) * k);
        let b =
            memory::global(b).cast::<T>().wrapping_add(matrix as usize * k * n + side + b_column);
        let fetch = |depth: usize| {
            let (a_depth, b_depth) = (depth + a_step, depth + b_step);
            let in_a = if top + a_row < m { k.saturating_sub(a_depth) } else { 0 };
            let in_b = if b_depth < k { n.saturating_sub(side + b_column) } else { 0 };
            (
                load(a.wrapping_add(a_depth), in_a, T::PADDING),
                load(b.wrapping_add(b_depth * n), in_b, T::default()),
            )
        };
        let (mut sums, mut next, mut depth) = ([[T::default(); OWN]; OWN], fetch(0), 0);
        while depth < k {
            keep_loop_rolled();
            for lane in 0..GROUP {
                left.add((a_step + lane) * pitch + a_row).write(next.0[lane]);
            }
            memory::store_group(right.add(thread * GROUP), next.1);
            sync_threads();
            depth += DEPTH;
            next = fetch(depth);
            for step in 0..DEPTH {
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
            sync_threads();
        }
        let c = memory::global(c).cast::<T>().add(matrix as usize * m * n);
        for i in 0..OWN {
            for j in 0..OWN {
                let (row, column) = (top + own(y, i), side + own(x, j));
                if (row < m) & (column < n) {
                    c.add(row * n + column).write(sums[i][j]);
                }
            }
        }
    }
}

/// A group of which `count` elements exist, and the others are `padding`.
///
/// # Safety
/// That many follow `first`.
#[inline(always)]
unsafe fn load<T: Element>(first: *const T, count: usize, padding: T) -> [T; GROUP] {
    // SAFETY: the caller's contract, and a wide load is aligned.
    unsafe {
        if (count >= GROUP) & first.addr().is_multiple_of(memory::group_alignment(size_of::<T>())) {
            return memory::load_group(first);
        }
        from_fn(|lane| if lane < count { first.add(lane).read() } else { padding })
    }
}

entry_point!("matmul", "multiply_f32", Product, multiply::<f32, 128, 8, 8>);
entry_point!("matmul", "multiply_u32", Product, multiply::<u32, 128, 8, 8>);
entry_point!("matmul", "multiply_f64", Product, multiply::<f64, 64, 4, 16>);
entry_point!("matmul", "multiply_u64", Product, multiply::<u64, 64, 4, 16>);
