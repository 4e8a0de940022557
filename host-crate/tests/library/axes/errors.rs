//! What is refused, and in what words.

use breakeven::{Dtype, Engine, Error, Tensor, s};

on_every_placement!(an_index_out_of_range_is_found_in_the_data, a_result_too_large_to_store);

#[track_caller]
fn assert_names(error: &Error, words: &[&str]) {
    let text = error.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{text:?} lacks some of {words:?}");
}

#[test]
fn bad_shapes_and_axes_name_the_operation_and_the_shapes() {
    let [x, y, empty] = [[2, 3], [4, 5], [2, 0]].map(|shape| Tensor::zeros(shape, Dtype::F32));
    let mut assigned = x.clone();
    assigned.set(s![.., 1..], &y);
    let cases: [(_, &[_]); _] = [
        (&x + &y, &["[2, 3] and [4, 5]", "broadcast"]),
        (x.sum(2), &["sum of [2, 3]", "axis 2"]),
        (x.mean([0, -2]), &["mean of [2, 3]", "twice"]),
        (x.cumsum(-3), &["cumsum of [2, 3]", "axis -3"]),
        (x.sort([0, 1]), &["sort of [2, 3]", "one axis"]),
        (empty.max(1), &["max of [2, 0]"]),
        (x.top_k(4, 1).0, &["top_k of [2, 3]"]),
        (x.quantile(1.5, 0), &["quantile of [2, 3]", "1.5"]),
        (x.reshape([7]), &["reshape of [2, 3]", "[7]"]),
        (x.squeeze(0), &["squeeze of [2, 3]"]),
        (x.transpose([0]), &["transpose of [2, 3]"]),
        (x.broadcast_to([3, 3]), &["broadcast_to of [2, 3]", "[3, 3]"]),
        (x.index(s![.., -4]), &["indexing of [2, 3]", "-4"]),
        (x.index(s![0, 0, 0]), &["indexing of [2, 3]"]),
        (x.index(s![..;0]), &["indexing of [2, 3]", "step"]),
        (x.index(s![y.gt(0)]), &["indexing of [2, 3] and [4, 5]", "mask"]),
        (x.take(&y), &["take of [2, 3] and [4, 5]", "integers"]),
        (assigned, &["assignment of [2, 3] and [4, 5]", "[2, 2]"]),
        (Tensor::concat(&[&x, &y], 0), &["concat of [2, 3] and [4, 5]"]),
        (Tensor::arange(1 << 40).diff(5000, 0), &["diff of [1099511627776]", "1000"]),
        (Tensor::arange_by(0, u64::MAX, 1_u64 << 62), &["arange", "18446744073709551615"]),
        (x.matmul(&y), &["matmul of [2, 3] and [4, 5]"]),
        (x.tensordot(&y, 0, 0), &["tensordot of [2, 3] and [4, 5]"]),
        (x.broadcast_to([1 << 40, 1 << 40, 2, 3]), &["broadcast_to of [2, 3]"]),
    ];
    for (tensor, words) in cases {
        assert_names(&(tensor.flip(..) * 2).checked().unwrap_err(), words);
    }
}

fn an_index_out_of_range_is_found_in_the_data(engine: &Engine) {
    let x = Tensor::arange(6).reshape([2, 3]);
    // Each is within the whole array, and beyond its axis.
    for place in [3, -4] {
        let places = Tensor::from_vec(vec![0, place], [2]).unwrap();
        let (mut assigned, mut added) = (x.clone(), x.clone());
        assigned.set(s![0, &places], 1);
        added.add_at(s![.., &places], 1);
        let cases = [
            (x.index(s![0, &places]), "indexing"),
            (x.index(s![&places]), "indexing"),
            (assigned, "assignment"),
            (added, "add_at"),
        ];
        for (tensor, operation) in cases {
            assert_names(
                &engine.to_vec::<i64>(&tensor).unwrap_err(),
                &[operation, "[2, 3] and [2]", "position 1 "],
            );
        }
    }
}

fn a_result_too_large_to_store(engine: &Engine) {
    let x = Tensor::arange(1 << 23);
    let pairs = x.expand_dims(1) * &x;
    for error in [
        engine.to_vec::<i64>(&pairs).unwrap_err(),
        engine.evaluate(&[&pairs]).unwrap_err(),
        // The reductions would take days.
        engine.to_vec::<i64>(&(&pairs - pairs.max(..))).unwrap_err(),
        engine.item::<i64>(&(&pairs - pairs.max(..)).sort(..).max(..)).unwrap_err(),
    ] {
        assert_names(&error, &["memory"]);
    }
    assert_eq!(engine.to_vec::<i64>(&pairs.index(s![-1, 1..3])).unwrap(), [8_388_607, 16_777_214]);
}
