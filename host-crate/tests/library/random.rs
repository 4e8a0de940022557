//! Normal numbers and integers in a range. The kernel crate's tests check their distributions.

use breakeven::{Dtype, Engine, Error, Tensor, index};
use kernels::ops::random::{narrow_integer, normal, wide_integer};

use crate::support::assert_same;

on_every_placement!(
    normal_numbers_depend_on_seed_and_position_alone,
    integers_depend_on_seed_position_and_range_alone,
    integers_reach_both_ends_of_their_range,
);

fn normal_numbers_depend_on_seed_and_position_alone(engine: &Engine) {
    let singles: Vec<f32> = (0..5005).map(|at| normal(7, at)).collect();
    let doubles: Vec<f64> = (0..5005).map(|at| normal(7, at)).collect();
    assert_same(&engine.to_vec(&Tensor::normal(7, [5, 1001], Dtype::F32)).unwrap(), &singles);
    assert_same(&engine.to_vec(&Tensor::normal(7, [5005], Dtype::F64)).unwrap(), &doubles);
    assert_same(&engine.eval((index(5) + 5000).normal(7)).unwrap(), &singles[5000..]);
}

fn integers_depend_on_seed_position_and_range_alone(engine: &Engine) {
    let small: Vec<_> = (0..3003).map(|at| narrow_integer(7, at, 199) as i64 - 100).collect();
    let tensor = Tensor::integers(7, -100..100, [3, 1001], Dtype::I64);
    assert_same(&engine.to_vec(&tensor).unwrap(), &small);
    let bytes = index(3003).integers(7, -100..=99_i8).unwrap();
    assert_same(&engine.eval(bytes.cast()).unwrap(), &small);

    for last in [1 << 32, 3 << 62, u64::MAX] {
        let wide: Vec<_> = (0..1001).map(|at| wide_integer(7, at, last)).collect();
        let tensor = Tensor::integers(7, ..=last, [1001], Dtype::U64);
        assert_same(&engine.to_vec(&tensor).unwrap(), &wide);
    }
}

fn integers_reach_both_ends_of_their_range(engine: &Engine) {
    for range in [i64::MIN..=i64::MIN + 2, -1..=1, 5..=5, i64::MAX - 2..=i64::MAX] {
        let values = index(500).integers(1, range.clone()).unwrap();
        assert_eq!(engine.min(&values).unwrap()..=engine.max(&values).unwrap(), range);
    }
    let coins = engine.to_vec::<bool>(&Tensor::integers(1, 0..2, [99], Dtype::Bool)).unwrap();
    assert!(coins.contains(&true) && coins.contains(&false));
}

#[test]
fn empty_ranges_and_wrong_types_are_refused() {
    let cases = [
        (Tensor::normal(1, [3], Dtype::I32), "f32 or f64, not i32"),
        (Tensor::integers(1, 0..9, [3], Dtype::F32), "cannot be f32"),
        (Tensor::integers(1, 4..4, [3], Dtype::U8), "no integers from 4 to 3"),
        (Tensor::integers(1, 0..257, [3], Dtype::U8), "0 to 256 do not fit in u8"),
        (Tensor::integers(1, -1.., [3], Dtype::U64), "do not fit in u64"),
        (Tensor::integers(1, ..u128::MAX, [3], Dtype::U64), "do not fit in u64"),
    ];
    for (tensor, words) in cases {
        let error = tensor.checked().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let (least, greatest) = (1, 0);
    assert!(matches!(index(3).integers(1, least..=greatest), Err(Error::Invalid(_))));
}
