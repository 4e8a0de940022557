//! Reductions and scans along an axis: each kind and type, each way to cut an axis up, and accuracy.

use breakeven::Dtype::{self, Bool, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use breakeven::tensor::keepdims;
use breakeven::{Combine, Engine, Placement, Scan, Tensor, s};

use super::dense::{Dense, assert_is, assert_near};
use super::random::step::{Fold, Step};
use crate::support::{engine, uniform};

on_every_placement!(
    every_type_along_rows_and_columns,
    axes_on_either_side_of_each_rule,
    products_and_truths,
    nan_spreads_or_is_skipped,
    empty_axes_give_identities,
    a_whole_view_is_reduced_once,
    softmax_of_rows_of_each_length,
    columns_of_broadcasts_and_of_slices,
    the_totals_of_many_rows,
    extremes_of_square_roots,
    scans_of_narrow_rows,
    scans_of_wide_rows,
    extremes_order_zeros_and_spread_nan,
    a_row_that_every_row_meets,
);

/// Whole numbers, whose sums do not depend on their order.
fn whole(seed: u64, dtype: Dtype, shape: &[usize]) -> Dense {
    Dense::random(seed, dtype, shape).map(dtype, |value| value.round() + 0.0)
}

#[track_caller]
fn assert_step(engine: &Engine, step: &Step, a: &Dense) {
    let x = a.tensor();
    let found = Dense::read(engine, &step.build(&x, &x));
    let difference = found.difference(&step.expect(a, a), |_| 0.0);
    assert_eq!(difference, None, "{step:?} of {}{:?}", a.dtype, a.shape);
}

fn every_type_along_rows_and_columns(engine: &Engine) {
    for dtype in [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F32, F64] {
        let a = whole(1, dtype, &[3, 7, 9]);
        for (fold, axis) in [(Fold::Sum, 1), (Fold::Min, 2), (Fold::Max, 0), (Fold::ArgMax, 1)] {
            assert_step(engine, &Step::Reduce(fold, vec![axis], false), &a);
        }
        assert_step(engine, &Step::Scan(Fold::Max, 1), &a);
    }
}

fn assert_sums(engine: &Engine, shape: [usize; 3]) {
    let a = whole(1, F32, &shape);
    assert_step(engine, &Step::Reduce(Fold::Sum, vec![1], false), &a);
    assert_step(engine, &Step::Scan(Fold::Sum, 1), &a);
}

fn axes_on_either_side_of_each_rule(engine: &Engine) {
    // Unrolled or not; in one piece or two; a line, or a column of its own.
    let short = [[3, 4, 5], [3, 5, 4], [2, 63, 130], [2, 64, 132], [1, 97, 513]];
    let long = [[2, 8192, 1], [2, 8193, 1], [1, 32_769, 1]];
    // Rows side by side or not, and the last of them cut short.
    let narrow =
        [[1, 63, 128], [2, 65, 128], [1, 65, 129], [1, 2047, 3], [2, 2049, 3], [1, 9001, 4]];
    [&short[..], &long, &narrow].concat().into_iter().for_each(|shape| assert_sums(engine, shape));
}

/// Whole steps through a tile and partial ones, in one piece or several, from an aligned start or not.
fn scans_of_narrow_rows(engine: &Engine) {
    let rows = [[300, 2, 1], [257, 16, 1], [129, 17, 1], [65, 63, 1], [3, 1000, 1], [2, 4097, 1]];
    let columns = [[70, 33, 2], [2, 700, 3], [1, 640, 4], [5, 63, 17], [2, 130, 31], [2, 130, 32]];
    for shape in [rows, columns].concat() {
        for (dtype, fold) in [(F32, Fold::Sum), (I64, Fold::Min)] {
            assert_step(engine, &Step::Scan(fold, 1), &whole(1, dtype, &shape));
        }
    }
    let a = whole(1, F32, &[65_537, 68]);
    let running = |line: &mut [f64]| (1..line.len()).for_each(|at| line[at] += line[at - 1]);
    let shifted = a.tensor().ravel().index(s![1..6801]).reshape([100, 68]);
    let expected = Dense::from_fn(F32, &[100, 68], |at| a.values[1 + at[0] * 68 + at[1]]);
    assert_is(engine, &shifted.cumsum(1), &expected.change_lines(1, F32, running));
    // So many rows are not cut into pieces, and take several steps.
    assert_is(engine, &a.tensor().cumsum(1), &a.change_lines(1, F32, running));
}

fn scans_of_wide_rows(engine: &Engine) {
    for shape in [[1, 3, 36], [2, 21, 64], [1, 63, 33], [1, 200, 40]] {
        assert_step(engine, &Step::Scan(Fold::Sum, 1), &whole(1, F32, &shape));
    }
}

fn extremes_order_zeros_and_spread_nan(engine: &Engine) {
    let pairs = [[0.0, -0.0], [-0.0, 0.0], [f64::NAN, 1.0], [1.0, f64::NAN]];
    let x = Dense::from_fn(F32, &[4, 10], |at| pairs[at[0]][at[1] / 5]).tensor();
    for (found, zero) in [(x.min(1), -0.0), (x.max(1), 0.0)] {
        assert_is(
            engine,
            &found,
            &Dense::from_fn(F32, &[4], |at| if at[0] < 2 { zero } else { f64::NAN }),
        );
    }
}

/// A walk down columns computes it once, unless it has too many parts to hold.
fn a_row_that_every_row_meets(engine: &Engine) {
    for (width, parts) in [(132, 1), (133, 2), (132, 5)] {
        let (a, row) = (whole(1, F32, &[70, width]), whole(2, F32, &[parts, width]));
        let term = |part: usize| (a.tensor() - (row.tensor().index(s![part]) + 1)).abs();
        let terms = Dense::from_fn(F32, &a.shape, |at| {
            (0..parts).map(|part| (a.at(at) - (row.at(&[part, at[1]]) + 1.0)).abs()).sum()
        });
        let found = (1..parts).fold(term(0), |sum, part| sum + term(part)).sum(keepdims(0));
        assert_is(engine, &found, &terms.reduce(&[0], F32, |line| Fold::Sum.of(line)));
    }
}

/// A step down a column passes over some of a view's axes whole, or over all, or over none.
fn columns_of_broadcasts_and_of_slices(engine: &Engine) {
    for [outer, rows, groups, features] in
        [[1, 70, 3, 8], [2, 45, 5, 7], [1, 1100, 2, 4], [3, 9, 1, 5]]
    {
        let (a, b) = (whole(1, F32, &[outer, rows, groups + 1]), whole(2, F32, &[rows, features]));
        let products = Dense::from_fn(F32, &[outer, rows, groups, features], |at| {
            f64::from(u8::from(a.at(&[at[0], at[1], at[2] + 1]) > at[2] as f64))
                * b.at(&[at[1], at[3]])
        });
        let is_member = a.tensor().index(s![.., .., 1..]).gt(Tensor::arange(groups)).cast(F32);
        let x = is_member.expand_dims(3) * b.tensor().expand_dims(1);
        assert_is(
            engine,
            &x.sum(keepdims(1)),
            &products.reduce(&[1], F32, |line| Fold::Sum.of(line)),
        );
    }
}

fn the_totals_of_many_rows(engine: &Engine) {
    for shape in [[1, 8200, 33], [2, 700, 200]] {
        let a = whole(1, F32, &shape);
        assert_step(engine, &Step::Reduce(Fold::Sum, vec![1], false), &a);
        assert_step(engine, &Step::Reduce(Fold::Min, vec![1], false), &a);
    }
}

/// The root is taken last, unless that would hide the NaN of a negative operand.
fn extremes_of_square_roots(engine: &Engine) {
    let a = whole(1, F64, &[6, 9]);
    let x = a.tensor();
    let squares = a.map(F64, |value| value * value + value * value);
    for (radicand, values) in [(&x * &x + x.square(), squares), (x.clone(), a.clone())] {
        let roots = values.map(F64, f64::sqrt);
        for axis in 0..2 {
            let of_roots = |fold: Fold| {
                roots.reduce(&[axis], F64, |line| {
                    if line.iter().any(|root| root.is_nan()) { f64::NAN } else { fold.of(line) }
                })
            };
            assert_is(engine, &radicand.sqrt().min(keepdims(axis)), &of_roots(Fold::Min));
            assert_is(engine, &radicand.sqrt().max(keepdims(axis)), &of_roots(Fold::Max));
        }
    }
}

#[test]
fn columns_wider_than_a_band_or_too_many_to_cut() {
    for shape in [[1, 70, 4097], [2, 64, 8193], [1, 64, 65_536]] {
        assert_sums(&engine(Placement::Cpu), shape);
    }
}

fn products_and_truths(engine: &Engine) {
    let a = Dense::random(1, I32, &[3, 6, 8]).map(I32, |value| value % 3.0 + 1.0);
    let (x, product) = (a.tensor(), |line: &[f64]| line.iter().product());
    for axis in 0..3 {
        let along = |dtype, fold: &dyn Fn(&[f64]) -> f64| a.reduce(&[axis], dtype, fold);
        assert_is(engine, &x.prod(keepdims(axis)), &along(I64, &product));
        assert_is(engine, &x.cast(F32).prod(keepdims(axis)), &along(F32, &product));
        assert_is(engine, &x.all(keepdims(axis)), &along(Bool, &product));
        let any = along(Bool, &|line| line.contains(&-1.0).into());
        assert_is(engine, &x.lt(0).any(keepdims(axis)), &any);
        let deviation =
            |line: &[f64]| (Fold::Var.of(line) / (1.0 - 1.0 / line.len() as f64)).sqrt();
        assert_near(engine, &x.std_ddof(keepdims(axis), 1.0), &along(F64, &deviation), 1e-12);
    }
    let running = |line: &mut [f64]| (1..line.len()).for_each(|at| line[at] *= line[at - 1]);
    assert_is(engine, &x.cumprod(1), &a.change_lines(1, I64, running));
    let before = a.change_lines(2, I32, |line| {
        (0..line.len()).rev().for_each(|at| line[at] = line[..at].iter().sum());
    });
    assert_is(engine, &x.scan(Scan::Exclusive(Combine::Sum), 2), &before);
}

fn nan_spreads_or_is_skipped(engine: &Engine) {
    let numbers = whole(1, F64, &[6, 10]);
    // The first row and column have no NaN but where they meet the last, which have nothing else.
    let has_none = |at: &[usize]| at[0] == 5 || at[1] == 9 || at[0] * at[1] % 7 == 3;
    let a =
        Dense::from_fn(F64, &[6, 10], |at| if has_none(at) { f64::NAN } else { numbers.at(at) });
    let x = a.tensor();
    for axis in 0..2 {
        let axes = keepdims(axis);
        let skipping = |fold: Fold| {
            a.reduce(&[axis], F64, |line| {
                fold.of(&line.iter().copied().filter(|value| !value.is_nan()).collect::<Vec<_>>())
            })
        };
        assert_is(engine, &x.nansum(&axes), &skipping(Fold::Sum));
        assert_is(engine, &x.nanmean(&axes), &skipping(Fold::Mean));
        assert_is(engine, &x.nanmin(&axes), &skipping(Fold::Min));
        assert_is(engine, &x.nanmax(&axes), &skipping(Fold::Max));
        assert_near(engine, &x.nanstd(&axes, 0.0), &skipping(Fold::Var).map(F64, f64::sqrt), 1e-12);
        let place =
            |line: &[f64], place: Option<usize>| place.map_or(-1.0, |at| (at % line.len()) as f64);
        let first_greatest = a.reduce(&[axis], I64, |line| {
            let greatest = line.iter().copied().fold(f64::NAN, f64::max);
            place(line, line.iter().position(|&value| value == greatest))
        });
        assert_is(engine, &x.nanargmax(&axes), &first_greatest);
        let first_nan = |line: &[f64]| place(line, line.iter().position(|value| value.is_nan()));
        assert_is(engine, &x.argmin(&axes), &a.reduce(&[axis], I64, first_nan));
        assert_is(engine, &x.max(&axes), &a.reduce(&[axis], F64, |_| f64::NAN));
    }
}

fn empty_axes_give_identities(engine: &Engine) {
    let x = Dense::random(1, F32, &[3, 0]).tensor();
    let each = |dtype, value| Dense::from_fn(dtype, &[3], |_| value);
    assert_is(engine, &x.sum(1), &each(F32, 0.0));
    assert_is(engine, &x.prod(1), &each(F32, 1.0));
    assert_is(engine, &x.mean(1), &each(F32, f64::NAN));
    assert_is(engine, &x.all(1), &each(Bool, 1.0));
    assert_is(engine, &x.any(1), &each(Bool, 0.0));
    assert_is(engine, &x.max(0), &Dense::random(1, F32, &[0]));
}

/// No array is read in order, so the devices have nothing to stream and still share the work.
fn a_whole_view_is_reduced_once(engine: &Engine) {
    let a = whole(1, I32, &[40_000]);
    let expected: f64 = a.values.iter().step_by(2).sum();
    for _ in 0..10 {
        let sum = a.tensor().index(s![..;2]).sum(..);
        assert_eq!(engine.item::<i64>(&sum), Ok(expected as i64));
    }
}

fn softmax_of_rows_of_each_length(engine: &Engine) {
    for len in [4, 5, 8, 127, 128, 129, 512, 513, 1024, 1025, 2049, 4096, 4097, 8192, 8193] {
        let a = Dense::random(1, F32, &[2 + 1000 / len, len]).map(F32, |value| value / 10.0);
        let softmax = |x: Tensor<'static>| {
            let e = (&x - x.max(keepdims(1))).exp();
            &e / e.sum(keepdims(1))
        };
        let expected = a.change_lines(1, F32, |line| {
            let sum: f64 = line.iter().map(|value| value.exp()).sum();
            line.iter_mut().for_each(|value| *value = value.exp() / sum);
        });
        let on_the_cpu = Dense::read(&engine.on(Placement::Cpu), &softmax(a.tensor()));
        assert_eq!(on_the_cpu.difference(&expected, |at| 2e-6 * expected.values[at]), None);
        assert_is(engine, &softmax(a.tensor()), &on_the_cpu);
    }
}

fn assert_accurate(engine: &Engine) {
    const ROWS: usize = 3_000_001;
    let values = uniform(1, 3 * ROWS, 0.0..1.0);
    let x = Tensor::from_slice(&values, [ROWS, 3]).unwrap();
    for sums in [x.sum(0), x.cumsum(0).index(s![-1])] {
        for (column, sum) in engine.to_vec::<f32>(&sums).unwrap().into_iter().enumerate() {
            let exact: f64 = values[column..].iter().step_by(3).copied().map(f64::from).sum();
            assert!((f64::from(sum) / exact - 1.0).abs() < 1e-6, "{sum} is not {exact}");
        }
    }
}

#[test]
fn sums_down_millions_of_rows_do_not_drift() {
    assert_accurate(&engine(Placement::Cpu));
}

#[test]
#[ignore = "needs a GPU"]
fn sums_down_millions_of_rows_do_not_drift_on_the_gpu() {
    assert_accurate(&engine(Placement::Gpu));
}

/// Reduces the differences of all pairs of `len` numbers, in each direction and as a whole.
fn assert_pairs_are_reduced(engine: &Engine, len: usize) {
    let x = Tensor::from_vec((0..len as i32).collect(), [len]).unwrap();
    let (distances, last) = ((x.expand_dims(1) - &x).abs(), len as i64 - 1);
    let sums =
        Vec::from_iter((0..=last).map(|at| (at * (at + 1) + (last - at) * (last - at + 1)) / 2));
    for axis in 0..2 {
        assert!(engine.to_vec::<i64>(&distances.sum(axis)).unwrap() == sums, "along {axis}");
    }
    assert_eq!(engine.item::<i64>(&distances.sum(..)).unwrap(), sums.iter().sum::<i64>());
}

#[test]
fn a_broadcast_that_is_only_reduced() {
    assert_pairs_are_reduced(&engine(Placement::Cpu), 3001);
}

#[test]
#[ignore = "needs a GPU"]
fn a_broadcast_that_is_only_reduced_may_pass_32_bits() {
    assert_pairs_are_reduced(&engine(Placement::Gpu), 70_001);
}
