//! Sorts and order statistics along an axis, and counting.

use std::cmp::Ordering;

use breakeven::Dtype::{self, Bool, F32, F64, I16, I32, I64, U8, U64};
use breakeven::tensor::keepdims;
use breakeven::{Bins, Engine, Order, Side, Tensor, s};

use super::dense::{Dense, assert_is, assert_near};

on_every_placement!(
    sorts,
    rows_of_each_number_of_slots,
    rows_longer_than_a_block,
    the_first_few_of_long_lines,
    order_statistics,
    counts_with_weights,
    sums_that_outgrow_a_word,
    means_by_group_in_a_loop,
    distinct_elements_and_searches
);

/// Many are equal. Among floats are NaNs and both zeros.
fn keys(dtype: Dtype, shape: &[usize]) -> Dense {
    let key = |value: f64| if value < -45.0 && dtype.is_float() { f64::NAN } else { value / 4.0 };
    Dense::random(1, dtype, shape).map(dtype, |value| key(value).round())
}

/// NaNs are last in either direction.
fn compare(a: f64, b: f64, order: Order) -> Ordering {
    let ordering = if order == Order::Ascending { a.partial_cmp(&b) } else { b.partial_cmp(&a) };
    ordering.unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

fn argsort(a: &Dense, axis: usize, order: Order) -> Dense {
    a.change_lines(axis, I64, |line| {
        let mut places: Vec<_> = (0..line.len()).collect();
        places.sort_by(|&i, &j| compare(line[i], line[j], order));
        line.iter_mut().zip(places).for_each(|(value, place)| *value = place as f64);
    })
}

fn sorted(a: &Dense, axis: usize, order: Order) -> Dense {
    a.change_lines(axis, a.dtype, |line| line.sort_by(|&a, &b| compare(a, b, order)))
}

fn sorts(engine: &Engine) {
    use Order::{Ascending, Descending};
    let cases: [(_, &[usize], _, _); 15] = [
        (F32, &[3, 0], 1, Ascending),
        (F32, &[3, 1], 1, Ascending),
        (Bool, &[5, 9], 1, Descending),
        (F32, &[700, 2], 1, Descending),
        (F64, &[3, 33, 2], 1, Ascending),
        (U8, &[128, 3], 0, Descending),
        (I64, &[3, 129], 1, Ascending),
        (U64, &[5, 1024], 1, Descending),
        (I16, &[2, 1025], 1, Ascending),
        (F32, &[2, 4096], 1, Ascending),
        (F32, &[2, 2049], 1, Descending),
        (I32, &[4097, 2], 0, Ascending),
        (F32, &[3, 4099], 1, Descending),
        (F64, &[2, 4100], 1, Ascending),
        (U8, &[2, 5000], 1, Descending),
    ];
    for (dtype, shape, axis, order) in cases {
        let a = keys(dtype, shape);
        assert_is(engine, &a.tensor().argsort_in(order, axis), &argsort(&a, axis, order));
        // The reference leaves the zeros in their order.
        assert_near(engine, &a.tensor().sort_in(order, axis), &sorted(&a, axis, order), 1e-9);
    }
}

/// Slots meet within a thread, within a warp and across warps, and have one word, two or three.
fn rows_of_each_number_of_slots(engine: &Engine) {
    for len in [2, 3, 8, 15, 16, 17, 64, 511, 512, 513, 4095] {
        for (dtype, order) in [(F32, Order::Descending), (I64, Order::Ascending)] {
            let a = Dense::random(1, dtype, &[1 + 4096 / len, len]);
            assert_is(engine, &a.tensor().sort_in(order, 1), &sorted(&a, 1, order));
            assert_is(engine, &a.tensor().argsort_in(order, 1), &argsort(&a, 1, order));
        }
    }
}

/// Runs are merged in pairs, of which the last may be short or alone. The longest rows are sorted by digits.
fn rows_longer_than_a_block(engine: &Engine) {
    use Order::{Ascending, Descending};
    let cases = [
        (Dense::random(1, F32, &[2, 8192]), Descending),
        (keys(U8, &[2, 3 * 4096 - 1]), Ascending),
        (Dense::random(1, F64, &[2, 4 * 4096 + 1]), Ascending),
        (Dense::from_fn(I32, &[2, 28_000], |at| [1.0, -1.0][at[0]] * at[1] as f64), Ascending),
        (keys(I16, &[2, (1 << 18) + 1]), Descending),
    ];
    for (a, order) in cases {
        assert_is(engine, &a.tensor().sort_in(order, 1), &sorted(&a, 1, order));
        assert_is(engine, &a.tensor().argsort_in(order, 1), &argsort(&a, 1, order));
    }
}

fn the_first_few_of_long_lines(engine: &Engine) {
    let numbers_are_few = Dense::from_fn(F32, &[2, 5001], |at| match at[1] {
        3000 | 5000 => f64::NEG_INFINITY,
        4000 => f64::INFINITY,
        _ => f64::NAN,
    });
    let zeros = Dense::from_fn(F64, &[4200], |at| if at[0] % 3 == 0 { -0.0 } else { 0.0 });
    let cases = [
        (keys(F32, &[3, 4097]), 1, 5),
        (Dense::random(1, F64, &[8192, 2]), 0, 100),
        (keys(I16, &[2, 1, 5000]), 2, 1),
        (keys(Bool, &[2, 4500]), 1, 7),
        (Dense::from_fn(U64, &[70_001], |at| at[0] as f64), 0, 300),
        (keys(F32, &[2, 70_001]), 1, 1000),
        (numbers_are_few, 1, 6),
        (zeros, 0, 9),
        (keys(I32, &[2, 5000]), 1, 0),
        (keys(I32, &[0, 5000]), 1, 3),
    ];
    for (a, axis, count) in cases {
        let (x, first) = (a.tensor(), Vec::from_iter(0..count));
        for (order, (values, places)) in
            [(Order::Descending, x.top_k(count, axis)), (Order::Ascending, x.bottom_k(count, axis))]
        {
            assert_is(engine, &places, &argsort(&a, axis, order).take(axis, &first));
            assert_is(engine, &values, &sorted(&a, axis, order).take(axis, &first));
        }
    }
}

fn order_statistics(engine: &Engine) {
    let a = Dense::random(1, F64, &[4, 6, 5]);
    let quantile = |axes: &[usize], fraction: f64| {
        a.reduce(axes, F64, |line| {
            let (mut line, place) = (line.to_vec(), fraction * (line.len() - 1) as f64);
            line.sort_by(f64::total_cmp);
            let [below, above] = [place.floor(), place.ceil()].map(|at| line[at as usize]);
            below + (above - below) * place.fract()
        })
    };
    let x = a.tensor();
    for axes in [&[1][..], &[2], &[0, 2], &[0, 1, 2]] {
        assert_near(engine, &x.median(axes), &quantile(axes, 0.5).without(axes), 1e-12);
        assert_near(engine, &x.quantile(0.3, keepdims(axes)), &quantile(axes, 0.3), 1e-12);
    }
    let with_nan = Tensor::from_vec(vec![1.0, f32::NAN, 2.0, 9.0, 4.0, 5.0], [2, 3]).unwrap();
    assert_is(engine, &with_nan.median(1), &Dense::from_fn(F32, &[2], |at| [f64::NAN, 5.0][at[0]]));

    let a = keys(I32, &[40, 3]);
    let (values, places) = a.tensor().top_k(3, 0);
    assert_is(engine, &values, &sorted(&a, 0, Order::Descending).take(0, &[0, 1, 2]));
    assert_is(engine, &places, &argsort(&a, 0, Order::Descending).take(0, &[0, 1, 2]));
}

fn counts_with_weights(engine: &Engine) {
    let weights = Dense::random(2, F64, &[41, 50]).map(F64, |value| (value * 64.0).round() / 64.0);
    let sums = |dtype, count, bins: &Dense, weight: &dyn Fn(usize) -> f64| {
        let mut sums = Dense::from_fn(dtype, &[count], |_| 0.0);
        let inside =
            bins.values.iter().enumerate().filter(|(_, bin)| (0.0..count as f64).contains(bin));
        inside.for_each(|(at, &bin)| sums.values[bin as usize] += weight(at));
        sums
    };
    for spread in [1.0, 200.0] {
        let a = Dense::random(1, U8, &weights.shape).map(I32, |value| value * spread);
        let (x, count) = (a.tensor(), 49 * spread as usize + 1);
        engine.scope(|engine| {
            assert_is(engine, &x.bincount(count + 2), &sums(I64, count + 2, &a, &|_| 1.0));
            let expected = sums(F64, count, &a, &|at| weights.values[at]);
            assert_is(engine, &x.bincount_weighted(&weights.tensor(), 0), &expected);
        });
    }

    let a = keys(F32, &weights.shape);
    let bins = a.map(F64, |value| if value == 8.0 { 3.0 } else { ((value + 8.0) / 4.0).floor() });
    let between = Bins::Between { count: 4, low: -8.0, high: 8.0 };
    assert_is(engine, &a.tensor().histogram(between).0, &sums(I64, 4, &bins, &|_| 1.0));
    let (found, _) = a.tensor().histogram_weighted(&weights.tensor(), between);
    assert_is(engine, &found, &sums(F64, 4, &bins, &|at| weights.values[at]));

    let extremes = [1e300, 1e280, -1e300, f64::INFINITY, 1.0, f64::NAN, 1e-320, 1e-320, -3.0];
    let bins = Tensor::from_vec(vec![0_u8, 0, 0, 1, 1, 2, 3, 3, 5], [9]).unwrap();
    let found = bins.bincount_weighted(&Tensor::from_slice(&extremes, [9]).unwrap(), 0);
    let expected = [1e280, f64::INFINITY, f64::NAN, 2e-320, 0.0, -3.0];
    let expected = Dense::from_fn(F64, &[6], |at| expected[at[0]]);
    let slack = |at| if at == 0 { 1e300 * 2_f64.powi(-81) } else { 0.0 };
    assert_eq!(Dense::read(engine, &found).difference(&expected, slack), None);
}

/// A GPU gathers the first bins in words of 32 bits, and the others in device memory.
fn sums_that_outgrow_a_word(engine: &Engine) {
    const LEN: usize = 60_000;
    for (count, least_len) in [(3, 3), (700, 700), (20_011, 70_000)] {
        // Half of the elements are in the first and the last bin.
        let bin = |at: usize| [0, at * 7919 % count, count - 1, at % count][at % 4];
        let bins = Tensor::from_vec((0..LEN).map(|at| bin(at) as u32).collect(), [LEN]).unwrap();
        let signed = |at: usize| if bin(at) == 0 || at.is_multiple_of(7) { -1 } else { 1 };
        let small = |at: usize| signed(at) * ((at as i64 * 0x2545_f491) & 0x7fff_ffff);
        let integer = |at: usize| small(at) << (at % 3 * 7);
        let mut expected = vec![0_i64; least_len];
        (0..LEN).for_each(|at| expected[bin(at)] += integer(at));

        let integers = Tensor::from_vec((0..LEN).map(integer).collect(), [LEN]).unwrap();
        let mut sums = Tensor::zeros([least_len], I64);
        sums.add_at(s![bins.clone()], &integers);
        assert!(engine.to_vec::<i64>(&sums).unwrap() == expected, "{count} bins");
        // Each scale puts the terms' bits in other digits.
        for scale in [1.0, 2_f64.powi(-13), 2_f64.powi(9)] {
            let weights = integers.cast(F64) * scale;
            let sums = engine.scope(|_| bins.bincount_weighted(&weights, least_len));
            for (sum, &exact) in engine.to_vec::<f64>(&sums).unwrap().into_iter().zip(&expected) {
                let exact = exact as f64 * scale;
                assert!((sum - exact).abs() <= exact.abs() * f64::EPSILON, "{sum} for {exact}");
            }
        }
    }
}

/// From the second turn on, the sums and the counts are one stage. The last has a key that the samples miss.
fn means_by_group_in_a_loop(engine: &Engine) {
    const LEN: usize = (1 << 20) + 5;
    let weights = Tensor::from_vec((0..LEN).map(|at| (at % 9) as f32).collect(), [LEN]).unwrap();
    for (groups, rare) in [(3, 0), (5, 4), (60_000, 7), (700, 900)] {
        let key = |at: usize| match at {
            500_000 => rare,
            _ => [groups - 1, at * 7919 % groups][at % 2],
        };
        let mut expected = vec![(0.0, 0_i64); groups.max(rare + 1)];
        for at in 0..LEN {
            let (sum, count) = &mut expected[key(at)];
            (*sum, *count) = (*sum + (at % 9) as f64, *count + 1);
        }
        let keys = Tensor::from_vec((0..LEN).map(|at| key(at) as u32).collect(), [LEN]).unwrap();
        let (sums, counts) =
            engine.scope(|_| (keys.bincount_weighted(&weights, 0), keys.bincount(0)));
        let found = (engine.to_vec(&sums).unwrap(), engine.to_vec(&counts).unwrap());
        assert!(found == expected.into_iter().unzip::<f64, i64, _, _>(), "{groups} groups");
    }
}

fn distinct_elements_and_searches(engine: &Engine) {
    let a = keys(F32, &[9, 31]);
    let same = |a: f64, b: f64| compare(a, b, Order::Ascending).is_eq();
    let mut values =
        sorted(&a.map(F32, |value| value + 0.0).reshaped(&[279]), 0, Order::Ascending).values;
    values.dedup_by(|a, b| same(*a, *b));
    let (x, distinct) = (a.tensor(), Dense::from_fn(F32, &[values.len()], |at| values[at[0]]));
    assert_is(engine, &x.unique(), &distinct);
    let count = |value| a.values.iter().filter(|&&other| same(value, other)).count() as f64;
    assert_is(engine, &x.unique_counts().1, &distinct.map(I64, count));
    let place = |value| values.iter().position(|&other| same(value, other)).unwrap() as f64;
    assert_is(engine, &x.unique_inverse().1, &a.map(I64, place));
    let after = a.transposed(&[1, 0]).map(I64, |value| place(value) + 1.0);
    assert_is(engine, &distinct.tensor().searchsorted(x.t(), Side::Right), &after);

    // Runs cross the ends of a view's lines, and of tiles.
    let steps = Dense::from_fn(I32, &[1100, 9], |at| ((at[0] * 8 + at[1]) / 3) as f64);
    let (firsts, lengths) = steps.tensor().index(breakeven::s![.., ..8]).run_lengths();
    assert_is(engine, &firsts, &Dense::from_fn(I32, &[2934], |at| at[0] as f64));
    assert_is(
        engine,
        &lengths,
        &Dense::from_fn(I64, &[2934], |at| if at[0] < 2933 { 3.0 } else { 1.0 }),
    );

    let others = Tensor::from_vec(vec![3.0, f64::NAN, -0.0, 2.5, -7.0], [5]).unwrap();
    assert_is(engine, &x.isin(&others), &a.map(Bool, |it| [3.0, 0.0, -7.0].contains(&it).into()));
    assert_is(engine, &x.isin(&Tensor::arange(0)), &a.map(Bool, |_| 0.0));
}
