//! Plain code that judges each algorithm's results.

use std::cmp::Reverse;
use std::ops::{Add, Range};

use breakeven::Dtype;
use rayon::prelude::*;

use super::algorithms::{Algorithm, BINS, LOW_BITS, TABLE, TOP, width};
use super::column::Column;
use crate::bench::data::{BLOCK, all, scramble};

/// `sorted` gives `x` in order, unless the sort has failed.
pub fn is_right<'a>(
    algorithm: Algorithm,
    x: &dyn Column,
    sorted: impl FnOnce() -> Option<&'a dyn Column>,
    outputs: &[Box<dyn Column>],
) -> bool {
    use Algorithm::*;
    let (out, second) = (&*outputs[0], &*outputs[outputs.len() - 1]);
    let (n, width) = (x.len(), width(x.len()));
    let each = |len, holds: &(dyn Fn(usize) -> bool + Sync)| out.len() == len && all(len, holds);
    let row = |row: usize| row * width..(row + 1) * width;
    let each_row = |len, holds: &(dyn Fn(usize) -> bool + Sync)| {
        out.len() == len && (0..n / width).into_par_iter().all(holds)
    };
    match algorithm {
        Add => each(n, &|i| (Total::of(x, i) + Total::of(x, i)).is_at(out, i)),
        Sin => each(n, &|i| is_near(out, i, x.number(i).sin())),
        Log => each(n, &|i| is_near(out, i, x.number(i).ln())),
        Sum => each(1, &|_| totals_by_block(x).into_iter().fold(ZERO, Total::add).is_at(out, 0)),
        Max => each(1, &|_| out.key(0) == x.key(argmax(x))),
        Argmax => each(1, &|_| out.word(0) == argmax(x) as u64),
        Cumsum => {
            let mut before = totals_by_block(x);
            before.iter_mut().fold(ZERO, |sum, total| sum + std::mem::replace(total, sum));
            let blocks = blocks(n).zip(before);
            out.len() == n && blocks.all(|(block, before)| is_running(x, out, block, before))
        }
        Filter => {
            let keeps = |i| !x.is_nan(n / 2) && x.key(i) <= x.key(n / 2);
            is_selection(n, out.len(), &keeps, &|i, place| out.key(place) == x.key(i))
        }
        RunLengths => {
            let is_run = |i: usize, place| {
                let len = (i..n).take_while(|&next| x.key(next) == x.key(i)).count();
                out.key(place) == x.key(i) && second.word(place) == len as u64
            };
            let starts = |i: usize| i == 0 || x.key(i) != x.key(i - 1);
            second.len() == out.len() && is_selection(n, out.len(), &starts, &is_run)
        }
        Histogram => second.len() == BINS + 1 && is_histogram(x, out, second),
        Bincount => are_counts(n, out, LOW_BITS as usize + 1, &|i| (x.integer(i) & LOW_BITS) as _),
        Take => each(n, &|i| out.word(i) == x.word(x.integer(i) as usize & (n - 1))),
        Search => {
            let mut table: Vec<_> = (0..TABLE.min(n)).map(|i| x.key(i)).collect();
            table.sort_unstable();
            each(n, &|i| {
                let (key, place) = (x.key(i), out.word(i) as usize);
                place <= table.len()
                    && table[..place].last().is_none_or(|&below| below < key)
                    && table.get(place).is_none_or(|&above| above >= key)
            })
        }
        Sort => out.len() == n && is_sorting(x, out),
        Argsort => {
            let pair = |i| (x.key(out.word(i) as usize), out.word(i));
            each(n, &|i| out.word(i) < n as u64) && all(n - 1, |i| pair(i) < pair(i + 1))
        }
        Median => sorted().is_some_and(|sorted| {
            let middle = sorted.number((n - 1) / 2) / 2.0 + sorted.number(n / 2) / 2.0;
            each(1, &|_| is_near(out, 0, if sorted.is_nan(n - 1) { f64::NAN } else { middle }))
        }),
        TopK => sorted().is_some_and(|sorted| {
            let numbers = n - (0..n).rev().take_while(|&i| sorted.is_nan(i)).count();
            let key = |i: usize| sorted.key(if i < numbers { numbers - 1 - i } else { i });
            let is_stable = |i: usize| key(i - 1) != key(i) || second.word(i - 1) < second.word(i);
            let is_found = |i| out.key(i) == key(i) && has_key(x, second.word(i), key(i));
            second.len() == out.len()
                && each(TOP.min(n), &|i| is_found(i) && (i == 0 || is_stable(i)))
        }),
        Unique => sorted().is_some_and(|sorted| {
            let starts = |i: usize| i == 0 || sorted.key(i) != sorted.key(i - 1);
            is_selection(n, out.len(), &starts, &|i, place| out.key(place) == sorted.key(i))
        }),
        SumRows => each_row(n / width, &|i| total(x, row(i)).is_at(out, i)),
        SumColumns => {
            let add_row = |mut sums: Vec<Total>, number| {
                sums.iter_mut().zip(row(number)).for_each(|(sum, i)| *sum = *sum + Total::of(x, i));
                sums
            };
            let parts: Vec<_> =
                (0..n / width).into_par_iter().fold(|| vec![ZERO; width], add_row).collect();
            each(width, &|i| parts.iter().fold(ZERO, |sum, part| sum + part[i]).is_at(out, i))
        }
        ArgmaxRows => each_row(n / width, &|i| {
            first_greatest(x, row(i)) == (i * width).wrapping_add(out.word(i) as usize)
        }),
        CumsumRows => each_row(n, &|i| is_running(x, out, row(i), ZERO)),
        SortRows => each_row(n, &|i| {
            row(i).map(|i| out.key(i)).is_sorted() && bag(x, row(i)) == bag(out, row(i))
        }),
    }
}

/// A number that tells some elements from others, whatever their order.
fn bag(x: &dyn Column, indices: Range<usize>) -> u64 {
    indices.map(|index| scramble(x.key(index))).fold(0, u64::wrapping_add)
}

pub fn is_sorting(x: &dyn Column, sorted: &dyn Column) -> bool {
    let whole_bag =
        |x: &dyn Column| blocks(x.len()).map(|block| bag(x, block)).reduce(|| 0, u64::wrapping_add);
    whole_bag(x) == whole_bag(sorted)
        && all(sorted.len() - 1, |i| sorted.key(i) <= sorted.key(i + 1))
}

fn blocks(n: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    (0..n).into_par_iter().step_by(BLOCK).map(move |start| start..n.min(start + BLOCK))
}

/// Whether an element is `exact`, as far as the rounding of its type and the order of a sum allow.
fn is_near(out: &dyn Column, index: usize, exact: f64) -> bool {
    let (share, least) = match out.dtype() {
        Dtype::F32 => (1e-6, f32::from_bits(1).into()),
        _ => (1e-9, f64::from_bits(2)),
    };
    let found = out.number(index);
    found == exact
        || (found - exact).abs() <= (share * exact.abs()).max(least) && exact.is_finite()
        || found.is_nan() && exact.is_nan()
}

fn has_key(x: &dyn Column, index: u64, key: u64) -> bool {
    index < x.len() as u64 && x.key(index as usize) == key
}

/// A sum, as integers wrap it and as floats round it.
#[derive(Clone, Copy)]
struct Total(i64, f64);

const ZERO: Total = Total(0, 0.0);

impl Total {
    fn of(x: &dyn Column, index: usize) -> Self {
        if x.dtype().is_float() { Self(0, x.number(index)) } else { Self(x.integer(index), 0.0) }
    }

    fn is_at(self, out: &dyn Column, index: usize) -> bool {
        match out.dtype() {
            dtype if dtype.is_float() => is_near(out, index, self.1),
            dtype => (out.word(index) ^ self.0 as u64) << (64 - 8 * dtype.size()) == 0,
        }
    }
}

impl Add for Total {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0), self.1 + other.1)
    }
}

fn total(x: &dyn Column, indices: Range<usize>) -> Total {
    indices.fold(ZERO, |sum, index| sum + Total::of(x, index))
}

fn totals_by_block(x: &dyn Column) -> Vec<Total> {
    blocks(x.len()).map(|block| total(x, block)).collect()
}

fn is_running(x: &dyn Column, out: &dyn Column, mut indices: Range<usize>, mut sum: Total) -> bool {
    indices.all(|index| {
        sum = sum + Total::of(x, index);
        sum.is_at(out, index)
    })
}

fn first_greatest(x: &dyn Column, indices: impl IntoIterator<Item = usize>) -> usize {
    indices.into_iter().min_by_key(|&index| Reverse(x.key(index))).unwrap_or(0)
}

fn argmax(x: &dyn Column) -> usize {
    first_greatest(x, blocks(x.len()).map(|block| first_greatest(x, block)).collect::<Vec<_>>())
}

/// Whether `len` of `n` indices are kept, and each `matches` its place among those.
fn is_selection(
    n: usize,
    len: usize,
    keeps: &(dyn Fn(usize) -> bool + Sync),
    matches: &(dyn Fn(usize, usize) -> bool + Sync),
) -> bool {
    let mut starts: Vec<_> = blocks(n).map(|block| block.filter(|&i| keeps(i)).count()).collect();
    starts.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum)) == len
        && blocks(n).zip(starts).all(|(block, start)| {
            block.filter(|&i| keeps(i)).zip(start..).all(|(index, place)| matches(index, place))
        })
}

/// Whether `out` has `bins` counts of the bins of `n` indices. A bin past those is not counted.
fn are_counts(
    n: usize,
    out: &dyn Column,
    bins: usize,
    bin: &(dyn Fn(usize) -> usize + Sync),
) -> bool {
    let count = |mut counts: Vec<u64>, block: Range<usize>| {
        block.for_each(|index| counts[bin(index).min(bins)] += 1);
        counts
    };
    let parts: Vec<_> = blocks(n).fold(|| vec![0; bins + 1], count).collect();
    let count = |bin: usize| parts.iter().map(|part| part[bin]).sum::<u64>();
    out.len() == bins && (0..bins).all(|bin| out.word(bin) == count(bin))
}

/// Whether the edges span the numbers, and the counts agree with them.
fn is_histogram(x: &dyn Column, counts: &dyn Column, edges: &dyn Column) -> bool {
    let edges: Vec<_> = (0..=BINS).map(|edge| edges.number(edge)).collect();
    let is_spanned = |i| x.is_nan(i) || (edges[0]..=edges[BINS]).contains(&x.number(i));
    let bin = |index| {
        let number = x.number(index);
        if number.is_nan() { BINS } else { edges[1..BINS].partition_point(|&edge| edge <= number) }
    };
    all(x.len(), is_spanned) && are_counts(x.len(), counts, BINS, &bin)
}
