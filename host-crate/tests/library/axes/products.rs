//! Products of matrices, vectors and tensors.

use breakeven::Dtype::{self, Bool, F32, F64, I8, I16, I32, I64, U8, U32, U64};
use breakeven::Engine;

use super::dense::{Dense, assert_is, assert_near, broadcast};

on_every_placement!(every_type, partial_tiles, large_tiles, batches, vectors_and_tensors);

/// Each element as one chain of `fma`s.
fn product(a: &Dense, b: &Dense) -> Dense {
    let ((own, &[rows, depth]), (its, &[_, columns])) =
        (a.shape.split_last_chunk().unwrap(), b.shape.split_last_chunk().unwrap());
    let shape = [&broadcast(own, its).unwrap()[..], &[rows, columns]].concat();
    Dense::from_fn(a.dtype, &shape, |at| {
        let (batch, &[row, column]) = at.split_last_chunk().unwrap();
        let left = a.position(&[batch, &[row, 0]].concat());
        let top = b.position(&[batch, &[0, column]].concat());
        (0..depth).fold(0.0, |sum, step| {
            let (a, b, dtype) = (a.values[left + step], b.values[top + step * columns], a.dtype);
            if dtype == F32 {
                (a as f32).mul_add(b as f32, sum as f32).into()
            } else {
                a.mul_add(b, sum)
            }
        })
    })
}

#[track_caller]
fn assert_product(engine: &Engine, dtype: Dtype, left: &[usize], right: &[usize]) {
    let (a, b) = (Dense::random(1, dtype, left), Dense::random(2, dtype, right));
    let found = Dense::read(engine, &a.tensor().matmul(&b.tensor()));
    assert_eq!(found.difference(&product(&a, &b), |_| 0.0), None, "{left:?} by {right:?}");
}

fn every_type(engine: &Engine) {
    for dtype in [Bool, U8, I8, I16, U32, I32, U64, I64, F32, F64] {
        assert_product(engine, dtype, &[19, 9], &[9, 21]);
    }
}

fn partial_tiles(engine: &Engine) {
    let sizes =
        [[63, 5, 65], [64, 16, 64], [129, 7, 127], [128, 8, 132], [3, 257, 90], [17, 520, 17]];
    for [rows, depth, columns] in sizes {
        assert_product(engine, F32, &[rows, depth], &[depth, columns]);
    }
    assert_product(engine, F64, &[65, 17], &[17, 129]);
    for [rows, depth, columns] in [[0, 7, 30], [30, 0, 30], [30, 7, 0], [1, 1, 1]] {
        assert_product(engine, I32, &[rows, depth], &[depth, columns]);
    }
}

/// Only a product with enough of them for every multiprocessor has those.
fn large_tiles(engine: &Engine) {
    assert_product(engine, I32, &[132, 65, 9], &[132, 9, 67]);
    assert_product(engine, F32, &[132, 68, 12], &[132, 12, 72]);
}

#[test]
fn matrices_of_several_blocks() {
    let engine = crate::support::engine(breakeven::Placement::Cpu);
    assert_product(&engine, F32, &[261, 530], &[530, 290]);
    assert_product(&engine, F64, &[13, 300], &[300, 2100]);
}

fn batches(engine: &Engine) {
    assert_product(engine, F32, &[3, 17, 6], &[3, 6, 19]);
    assert_product(engine, F32, &[2, 3, 5, 6], &[6, 19]);
    assert_product(engine, F32, &[17, 6], &[2, 6, 19]);
    assert_product(engine, F32, &[2, 1, 17, 6], &[3, 6, 19]);
    assert_product(engine, I32, &[40, 3, 3], &[40, 3, 3]);
    assert_product(engine, I32, &[0, 17, 6], &[0, 6, 19]);
}

fn vectors_and_tensors(engine: &Engine) {
    let (a, v) = (Dense::random(1, F64, &[33, 130]), Dense::random(2, F64, &[130]));
    let (x, y, column) = (a.tensor(), v.tensor(), v.reshaped(&[130, 1]));
    assert_near(engine, &x.matmul(&y), &product(&a, &column).without(&[1]), 1e-9);
    assert_near(engine, &y.matmul(&x.t()), &product(&a, &column).without(&[1]), 1e-9);
    let square = product(&v.reshaped(&[1, 130]), &column).without(&[0, 1]);
    assert_near(engine, &y.matmul(&y), &square, 1e-9);
    assert_near(engine, &y.dot(&y), &square, 1e-9);
    assert_is(engine, &y.outer(&y), &product(&column, &v.reshaped(&[1, 130])));
    assert_is(engine, &x.matmul(&x.t()), &product(&a, &a.transposed(&[1, 0])));

    let (a, b) = (Dense::random(1, I32, &[3, 4, 5, 6]), Dense::random(2, I32, &[5, 20, 3]));
    let left = a.transposed(&[1, 3, 2, 0]).reshaped(&[24, 15]);
    let expected = product(&left, &b.transposed(&[0, 2, 1]).reshaped(&[15, 20]));
    let found = a.tensor().tensordot(&b.tensor(), [2, 0], [0, -1]);
    assert_is(engine, &found, &expected.reshaped(&[4, 6, 20]));
}
