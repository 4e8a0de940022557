//! Reading and writing by masks and by arrays of indices.

use breakeven::Dtype::{Bool, F32, F64, I32, I64, U8};
use breakeven::{Engine, Placement, Tensor, s};

use super::dense::{Dense, assert_is, for_each_index};
use crate::support::engine;

on_every_placement!(arrays_of_indices, masks, assignments, scattered_sums, offsets_past_32_bits);

fn indices<const N: usize>(places: [i32; N]) -> Tensor<'static> {
    Tensor::from_vec(places.to_vec(), [N]).unwrap()
}

fn arrays_of_indices(engine: &Engine) {
    let a = Dense::random(1, F32, &[4, 5, 6]);
    let (x, rows, columns) = (a.tensor(), indices([3, -4, 1]), indices([-1, 2, 2]));
    let (row, column) = ([3, 0, 1], [5, 2, 2]);
    let is = |tensor: Tensor, shape: &[usize], from: &dyn Fn(&[usize]) -> [usize; 3]| {
        assert_is(engine, &tensor, &Dense::from_fn(F32, shape, |at| a.at(&from(at))));
    };
    is(x.index(s![&rows, ..;-2]), &[3, 3, 6], &|at| [row[at[0]], 4 - 2 * at[1], at[2]]);
    is(x.index(s![&rows, .., &columns]), &[3, 5], &|at| [row[at[0]], at[1], column[at[0]]]);
    is(x.index(s![1.., 2, &columns]), &[3, 3], &|at| [at[0] + 1, 2, column[at[1]]]);
    is(x.index(s![rows.expand_dims(1), 0, &columns]), &[3, 3], &|at| {
        [row[at[0]], 0, column[at[1]]]
    });
    is(x.t().take_slices(&rows, -1), &[6, 5, 3], &|at| [row[at[2]], at[1], at[0]]);
    is(x.flip(0).take(&indices([0, -1])), &[2], &|at| [[3, 0, 0], [0, 4, 5]][at[0]]);
    is(x.index(s![indices([])]), &[0, 5, 6], &|_| unreachable!());

    let places = Dense::random(2, U8, &[4, 9, 1]).map(U8, |value| value % 5.0);
    let along = |at: &[usize]| [at[0], places.at(at) as usize, at[2]];
    is(x.take_along_axis(&places.tensor(), 1), &[4, 9, 6], &along);
}

fn masks(engine: &Engine) {
    let (a, mask) = (Dense::random(1, I32, &[7, 5, 3]), Dense::random(2, Bool, &[7, 5]));
    let kept: Vec<_> = (0..35).filter(|&at| mask.values[at] == 1.0).collect();
    let positive: Vec<_> = (0..105).filter(|&at| a.values[at] > 0.0).collect();
    engine.scope(|engine| {
        let (x, mask) = (a.tensor(), mask.tensor());
        assert_is(engine, &x.index(s![&mask]), &a.reshaped(&[35, 3]).take(0, &kept));
        assert_is(engine, &x.index(s![x.gt(0)]), &a.reshaped(&[105]).take(0, &positive));
        assert_is(engine, &x.index(s![.., Tensor::zeros([5], Bool)]), &a.take(1, &[]));
        let [rows, columns] = &mask.nonzero().unwrap()[..] else { panic!("there are two axes") };
        assert_is(engine, rows, &Dense::from_fn(I64, &[kept.len()], |at| (kept[at[0]] / 5) as f64));
        let expected = Dense::from_fn(I64, &[kept.len()], |at| (kept[at[0]] % 5) as f64);
        assert_is(engine, columns, &expected);
    });
}

fn assignments(engine: &Engine) {
    let (a, mask) = (Dense::random(1, I32, &[9, 4]), Dense::random(2, Bool, &[9]));
    let changed = |change: &dyn Fn(&mut Tensor<'static>)| {
        let mut x = a.tensor();
        engine.scope(|_| change(&mut x));
        x
    };
    let expected = |value: &dyn Fn(&[usize]) -> Option<f64>| {
        Dense::from_fn(I32, &a.shape, |at| value(at).unwrap_or(a.at(at)))
    };
    assert_is(
        engine,
        &changed(&|x| x.set(s![mask.tensor()], Tensor::arange(4))),
        &expected(&|at| (mask.values[at[0]] == 1.0).then_some(at[1] as f64)),
    );
    assert_is(
        engine,
        &changed(&|x| x.set(s![x.lt(0)], -x.index(s![x.lt(0)]))),
        &a.map(I32, f64::abs),
    );
    assert_is(
        engine,
        &changed(&|x| x.set(s![indices([2, -7, 2]), 1], indices([10, 20, 30]))),
        &expected(&|at| (at == [2, 1]).then_some(30.0)),
    );
    assert_is(
        engine,
        &changed(&|x| x.set(s![..;-1], x.clone())),
        &expected(&|at| Some(a.at(&[8 - at[0], at[1]]))),
    );
    assert_is(
        engine,
        &a.tensor().put(&indices([-1, 4]), 99),
        &expected(&|at| (at == [8, 3] || at == [1, 0]).then_some(99.0)),
    );
}

/// The values are multiples of 1/8, so that the reference's sums are exact.
fn scattered_sums(engine: &Engine) {
    for (dtype, rows) in [(F32, 3), (F64, 3000), (I32, 7), (U8, 2)] {
        let eighths = |seed, shape: &[usize]| {
            Dense::random(seed, dtype, shape).map(dtype, |value| (value * 8.0).round() / 8.0)
        };
        let (a, values) = (eighths(1, &[rows, 3]), eighths(2, &[1025, 3]));
        let places = Dense::from_fn(I64, &[1025], |at| (at[0] * at[0] % rows) as f64);
        let (mut x, mut expected) = (a.tensor(), a.clone());
        x.add_at(s![places.tensor()], values.tensor());
        for_each_index(&values.shape, |at| {
            expected.values[places.values[at[0]] as usize * 3 + at[1]] += values.at(at);
        });
        assert_is(engine, &x, &expected.map(dtype, |value| value));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_transpose_of_24_axes_reverses_the_bits_of_each_position() {
    let x = Tensor::from_vec((0..1_u32 << 24).collect(), [2; 24]).unwrap();
    let found = engine(Placement::Gpu).to_vec::<u32>(&x.t()).unwrap();
    assert!(found.into_iter().eq((0..1_u32 << 24).map(|at| at.reverse_bits() >> 8)));
}

fn offsets_past_32_bits(engine: &Engine) {
    let x = Tensor::arange(1 << 36).reshape([1 << 18, 1 << 18]).index(s![..;-30_000, 5..;50_000]);
    let offset = |at: &[usize]| (((1 << 18) - 1 - 30_000 * at[0]) << 18) + 5 + 50_000 * at[1];
    let a = Dense::from_fn(I64, &[9, 6], |at| offset(at) as f64);
    // The second operand's loads take wide offsets too.
    let b = Dense::random(1, I64, &[6, 9]);
    let expected = Dense::from_fn(I64, &[9, 6], |at| a.at(at) + b.at(&[at[1], at[0]]));
    let sum = x + b.tensor().t();
    assert_is(engine, &sum, &expected);
    let sums = expected.reduce(&[1], I64, |line| line.iter().sum());
    assert_is(engine, &sum.sum(1), &sums.without(&[1]));
}
