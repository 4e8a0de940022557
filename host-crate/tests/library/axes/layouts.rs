//! Views that the GPU reads in a way of their own: transposes, and the columns of a table.

use breakeven::Dtype::{F32, F64, I16, I32, U8};
use breakeven::{Engine, s};

use super::dense::{Dense, assert_is};

on_every_placement!(operands_that_lie_in_different_orders, several_columns_of_a_table);

fn operands_that_lie_in_different_orders(engine: &Engine) {
    let cases: [(_, &[usize], &[usize]); _] = [
        (F32, &[256, 256], &[1, 0]),
        (I32, &[255, 258], &[1, 0]),
        (F64, &[2049, 33], &[1, 0]),
        (U8, &[22_001, 3], &[1, 0]),
        (I16, &[31, 70, 33], &[0, 2, 1]),
        (F32, &[9, 201, 37], &[2, 1, 0]),
    ];
    for (dtype, shape, order) in cases {
        let a = Dense::random(1, dtype, shape);
        let transposed = a.transposed(order);
        let b = Dense::random(2, dtype, &transposed.shape);
        let expected = Dense::from_fn(dtype, &b.shape, |at| b.at(at) + transposed.at(at));
        assert_is(engine, &(b.tensor() + a.tensor().transpose(order)), &expected);
    }
}

/// They may or may not lie in the same aligned groups, and the last of those may be cut short.
fn several_columns_of_a_table(engine: &Engine) {
    let cases: [(_, _, &[usize]); _] = [
        (F32, [1025, 4], &[0, 1, 2, 3]),
        (F64, [7, 4], &[2, 0]),
        (U8, [300, 12], &[3, 4, 5, 10, 8]),
        (I16, [300, 6], &[0, 1]),
        (I32, [1, 8], &[5, 6]),
    ];
    for (dtype, shape @ [rows, _], columns) in cases {
        let a = Dense::random(1, dtype, &shape).map(dtype, |value| value.round() + 0.0);
        let total = |row: usize| columns.iter().map(|&column| a.at(&[row, column])).sum::<f64>();
        let sum_of = |part: &dyn Fn(usize) -> _| {
            columns[1..]
                .iter()
                .fold(part(columns[0]), |sum: breakeven::Tensor<'_>, &column| sum + part(column))
        };
        let x = a.tensor();
        let backwards = sum_of(&|column| x.index(s![..;-1, column]));
        assert_is(
            engine,
            &backwards,
            &Dense::from_fn(dtype, &[rows], |at| total(rows - 1 - at[0])),
        );
        for repeats in [8, 5] {
            let repeated =
                sum_of(&|column| x.index(s![.., column, NewAxis]).broadcast_to([rows, repeats]));
            assert_is(
                engine,
                &repeated,
                &Dense::from_fn(dtype, &[rows, repeats], |at| total(at[0])),
            );
        }
    }
}
