//! Copying elements into another order.

use std::io;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::Grid;
use crate::memory::scratch::Buffer;
use crate::parallel;

/// Elements in a block small enough that the lines it reads and writes stay in the nearest cache.
const BLOCK: usize = 1024;

/// Steps of the slowest output axis in one task. In a transpose these are neighbours in the
/// input, so that a task uses the whole of each cache line that it reads.
const STEPS_PER_TASK: usize = 64;

#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    from_stride: usize,
    to_stride: usize,
}

/// Fills `grid` with elements of `width` bytes, whose neighbours lie `strides` apart in `from`.
pub(crate) fn gather(
    from: &[u8],
    width: usize,
    strides: &[usize],
    grid: &Grid,
) -> io::Result<Buffer> {
    let mut to = Buffer::zeroed(grid.len() * width)?;
    if grid.len() <= 1 {
        to.copy_from_slice(&from[..grid.len() * width]);
        return Ok(to);
    }
    let mut axes: Vec<Axis> = (grid.shape().iter().zip(strides).zip(grid.strides()))
        .map(|((&len, &from_stride), to_stride)| Axis { len, from_stride, to_stride })
        .filter(|axis| axis.len > 1)
        .collect();
    axes.sort_by_key(|axis| std::cmp::Reverse(axis.to_stride));
    parallel::in_pool(|| match width {
        1 => copy_in_parallel::<u8>(from, &mut to, &axes),
        2 => copy_in_parallel::<u16>(from, &mut to, &axes),
        4 => copy_in_parallel::<u32>(from, &mut to, &axes),
        _ => copy_in_parallel::<u64>(from, &mut to, &axes),
    });
    Ok(to)
}

/// Reverses an axis of `len` steps, each of `step` bytes.
pub(super) fn reverse(bytes: &mut [u8], len: usize, step: usize) {
    let reverse_line = |line: &mut [u8]| {
        line.reverse();
        line.chunks_exact_mut(step).for_each(<[u8]>::reverse);
    };
    parallel::in_pool(|| bytes.par_chunks_mut(len * step).for_each(reverse_line));
}

/// `axes` run from the slowest in the output to the fastest.
fn copy_in_parallel<T: Pod + Send + Sync>(from: &[u8], to: &mut [u8], axes: &[Axis]) {
    let (from, to, slowest): (&[T], &mut [T], _) = (cast_slice(from), cast_slice_mut(to), axes[0]);
    let steps = STEPS_PER_TASK.max(BLOCK / slowest.to_stride);
    to.par_chunks_mut(steps * slowest.to_stride).enumerate().for_each(|(task, to)| {
        let mut axes = axes.to_vec();
        axes[0].len = to.len() / slowest.to_stride;
        copy_by_halves(&from[task * steps * slowest.from_stride..], to, &mut axes);
    });
}

fn copy_by_halves<T: Copy>(from: &[T], to: &mut [T], axes: &mut [Axis]) {
    if axes.iter().map(|axis| axis.len).product::<usize>() <= BLOCK {
        return copy_block(from, to, axes);
    }
    let longest = (0..axes.len()).max_by_key(|&axis| axes[axis].len).unwrap_or_default();
    let Axis { len, from_stride, to_stride } = axes[longest];
    for (start, end) in [(0, len / 2), (len / 2, len)] {
        axes[longest].len = end - start;
        copy_by_halves(&from[start * from_stride..], &mut to[start * to_stride..], axes);
    }
    axes[longest].len = len;
}

fn copy_block<T: Copy>(from: &[T], to: &mut [T], axes: &[Axis]) {
    let (Axis { len, from_stride, to_stride }, faster) = (axes[0], &axes[1..]);
    for step in 0..len {
        match faster {
            [] => to[step] = from[step * from_stride],
            _ => copy_block(&from[step * from_stride..], &mut to[step * to_stride..], faster),
        }
    }
}
