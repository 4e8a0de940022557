//! Making, joining and repeating tensors.

use breakeven::Dtype::{Bool, F32, F64, I16, I32, I64, U8};
use breakeven::tensor::Pad;
use breakeven::{Engine, Tensor};

use super::dense::{Dense, assert_is};

on_every_placement!(ranges_and_grids, joins, repetitions, margins, triangles_and_differences);

fn ranges_and_grids(engine: &Engine) {
    let is = |tensor: Tensor, dtype, shape: &[usize], value: fn(&[usize]) -> f64| {
        assert_is(engine, &tensor, &Dense::from_fn(dtype, shape, value));
    };
    is(Tensor::zeros([3, 0, 2], U8), U8, &[3, 0, 2], |_| 0.0);
    is(Tensor::ones([3, 5], Bool), Bool, &[3, 5], |_| 1.0);
    is(Tensor::full([2, 3], 1.5_f32), F32, &[2, 3], |_| 1.5);
    is(Tensor::arange_by(10, -3, -4), I64, &[4], |at| 10.0 - 4.0 * at[0] as f64);
    is(Tensor::arange_by(1, 0, 1), I64, &[0], |_| 0.0);
    is(Tensor::arange_by(0.5, 2, 0.25), F64, &[6], |at| 0.5 + 0.25 * at[0] as f64);
    is(Tensor::linspace(-1.0, 1.0, 9), F64, &[9], |at| at[0] as f64 / 4.0 - 1.0);
    is(Tensor::linspace(3.0, 7.0, 1), F64, &[1], |_| 3.0);
    is(Tensor::eye([4, 7], 2, F32), F32, &[4, 7], |at| (at[0] + 2 == at[1]).into());
    is(Tensor::eye([5, 3], -1, I16), I16, &[5, 3], |at| (at[0] == at[1] + 1).into());
    let grids = Tensor::meshgrid(&[&Tensor::arange(3), &Tensor::arange(5).flip(0)]).unwrap();
    is(&grids[0] * 10 + &grids[1], I64, &[3, 5], |at| (at[0] * 10 + 4 - at[1]) as f64);
}

fn joins(engine: &Engine) {
    for (count, axis) in [(1, 0), (3, 0), (9, 1), (70, 1)] {
        let part = |number: usize| {
            let mut shape = [3, 3, 2];
            shape[axis] = number % 4 + usize::from(count == 1);
            Dense::random(number as u64, I32, &shape)
        };
        let parts: Vec<_> = (0..count).map(part).collect();
        let tensors: Vec<_> = parts.iter().map(Dense::tensor).collect();
        let expected = parts.into_iter().reduce(|all, next| all.concat(&next, axis)).unwrap();
        assert_is(engine, &Tensor::concat(&tensors.iter().collect::<Vec<_>>(), axis), &expected);
    }
    let (a, b) = (Dense::random(1, F32, &[4, 5]), Dense::random(2, U8, &[4, 5]));
    let (x, y) = (a.tensor(), b.tensor());
    let stacked = a.reshaped(&[4, 5, 1]).concat(&b.reshaped(&[4, 5, 1]), 2);
    assert_is(engine, &Tensor::stack(&[&x, &y], -1), &stacked);
    assert_is(engine, &Tensor::concat(&[&x, &y], ..), &a.concat(&b, 0).reshaped(&[40]));
    let rolled = a.reshaped(&[20]).change_lines(0, F32, |line| line.rotate_left(7));
    assert_is(engine, &x.roll(-27, ..), &rolled.reshaped(&[4, 5]));
}

fn repetitions(engine: &Engine) {
    let a = Dense::random(1, I16, &[3, 2]);
    let x = a.tensor();
    let tiled = Dense::from_fn(I16, &[2, 3, 6], |at| a.at(&[at[1], at[2] % 2]));
    assert_is(engine, &x.tile([2, 1, 3]), &tiled);
    assert_is(engine, &x.tile([0]), &a.take(1, &[]));
    for endless in [x.tile([0]).tile([usize::MAX]), x.tile([0]).repeat(usize::MAX, 1)] {
        assert_is(engine, &endless, &a.take(1, &[]));
    }
    assert_is(engine, &x.repeat(2, 0), &a.take(0, &[0, 0, 1, 1, 2, 2]));
    assert_is(engine, &x.t().repeat(2, -1).t(), &a.take(0, &[0, 0, 1, 1, 2, 2]));
    let counts = Tensor::from_vec(vec![2_u8, 0, 3], [3]).unwrap();
    assert_is(engine, &engine.scope(|_| x.repeat_each(&counts, 0)), &a.take(0, &[0, 0, 2, 2, 2]));
}

fn margins(engine: &Engine) {
    /// The place that one outside an axis of some length repeats.
    type Source = fn(isize, isize) -> isize;
    let modes: [(Pad, Source); 4] = [
        (Pad::Edge, |at, len| at.clamp(0, len - 1)),
        (Pad::Wrap, isize::rem_euclid),
        (Pad::Symmetric, |at, len| at.rem_euclid(2 * len).min((-1 - at).rem_euclid(2 * len))),
        (Pad::Reflect, |at, len| {
            let period = (2 * len - 2).max(1);
            at.rem_euclid(period).min((-at).rem_euclid(period))
        }),
    ];
    for (mode, source) in modes {
        for (shape, widths) in [([4, 3], [[1, 2], [8, 11]]), ([1, 6], [[2, 0], [0, 1]])] {
            let a = Dense::random(1, F32, &shape);
            let expected = (0..2).fold(a.clone(), |padded, axis| {
                let (len, [before, after]) = (shape[axis] as isize, widths[axis]);
                let places = (-(before as isize)..len + after as isize).map(|at| source(at, len));
                padded.take(axis, &places.map(|at| at as usize).collect::<Vec<_>>())
            });
            assert_is(engine, &a.tensor().pad(&widths, mode), &expected);
        }
    }
}

fn triangles_and_differences(engine: &Engine) {
    let a = Dense::random(1, I32, &[2, 5, 7]);
    let x = a.tensor();
    let only = |stays: fn(usize, usize) -> bool| {
        Dense::from_fn(I32, &a.shape, |at| if stays(at[1], at[2]) { a.at(at) } else { 0.0 })
    };
    assert_is(engine, &x.tril(1), &only(|row, column| column <= row + 1));
    assert_is(engine, &x.triu(-2), &only(|row, column| column + 2 >= row));
    let second = Dense::from_fn(I32, &[2, 3, 7], |at| {
        let below = |rows: usize| a.at(&[at[0], at[1] + rows, at[2]]);
        below(2) - 2.0 * below(1) + below(0)
    });
    assert_is(engine, &x.diff(2, 1), &second);
    assert_is(engine, &x.diff(9, 1), &a.take(1, &[]));
}
