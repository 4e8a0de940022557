//! Histograms and order statistics, against searching and sorting one element at a time.

use breakeven::{Bins, Dtype, Element, Engine, Error, Placement, batch, index, input, with_dtype};
use kernels::histogram::{FEW_BINS, TILE};

use crate::support::{assert_same, engine, random_bits, uniform};

const LENGTHS: [usize; 7] = [0, 1, 33, TILE - 1, TILE, TILE + 1, 2 * TILE + 3];

on_every_placement!(
    counts_agree_with_the_edges_at_every_length,
    every_type_is_counted,
    bytes_are_counted_at_every_length,
    every_i16_once_gives_256_in_each_bin,
    values_on_and_beside_edges_fall_on_the_right_side,
    many_bins_are_counted_however_the_values_crowd,
    extreme_and_empty_ranges_work,
    denormals_and_narrow_ranges_are_counted,
    expressions_and_batches_are_counted,
    ranks_match_a_sorted_copy,
    ranks_hold_for_ties_and_any_order,
    quantiles_follow_numpy,
);

fn as_f64<T: Element>(value: T) -> f64 {
    match T::DTYPE {
        Dtype::F32 => f32::from_word(value.to_word()).into(),
        Dtype::Bool => value.to_word() as f64,
        _ => value.to_string().parse().unwrap(),
    }
}

fn reference_counts(values: impl IntoIterator<Item = f64>, edges: &[f64]) -> Vec<u64> {
    let mut counts = vec![0; edges.len() - 1];
    for value in
        values.into_iter().filter(|value| (edges[0]..=edges[edges.len() - 1]).contains(value))
    {
        counts[edges[1..edges.len() - 1].partition_point(|&edge| edge <= value)] += 1;
    }
    counts
}

#[track_caller]
fn check<T: Element>(engine: &Engine, values: &[T], bins: Bins<'_>) {
    let histogram = engine.histogram(input(values), bins).unwrap();
    assert!(histogram.edges.is_sorted());
    assert_same(
        &histogram.counts,
        &reference_counts(values.iter().copied().map(as_f64), &histogram.edges),
    );
    if let Bins::Even(_) = bins {
        let numbers = values.iter().filter(|value| !value.is_nan()).count();
        assert_eq!(histogram.counts.iter().sum::<u64>(), numbers as u64);
    }
}

fn between(count: usize, low: f64, high: f64) -> Bins<'static> {
    Bins::Between { count, low, high }
}

fn counts_agree_with_the_edges_at_every_length(engine: &Engine) {
    for len in LENGTHS {
        let mut values = uniform(1, len + 1, -1.0..7.0);
        values.iter_mut().skip(9).step_by(97).for_each(|value| *value = f32::NAN);
        for bins in
            [Bins::Even(10), between(256, 0.0, 6.3), Bins::Edges(&[-0.1, 0.3, 0.3, 1.0, 6.7])]
        {
            check(engine, &values[1..], bins);
        }
    }
}

fn every_type_is_counted(engine: &Engine) {
    let edges = [f64::NEG_INFINITY, -1e18, -3e4, -1.5, 0.0, 1e-30, 1.0, 200.0, 1e9, f64::INFINITY];
    for &dtype in Dtype::ALL {
        with_dtype!(dtype, T => {
            let mut values = random_bits::<T>(2, 3000);
            check(engine, &values, Bins::Edges(&edges));
            values.retain(|&value| !as_f64(value).is_infinite());
            check(engine, &values, Bins::Even(37));
            check(engine, &values, between(100, -50.0, 150.0));
        });
    }
}

fn bytes_are_counted_at_every_length(engine: &Engine) {
    for len in LENGTHS {
        let (unsigned, signed) = (random_bits::<u8>(4, len + 1), random_bits::<i8>(5, len));
        for bins in
            [Bins::Even(7), between(100_000, -100.0, 200.0), Bins::Edges(&[-3.5, 0.0, 127.0])]
        {
            check(engine, &unsigned[1..], bins);
            check(engine, &signed, bins);
        }
    }
}

fn every_i16_once_gives_256_in_each_bin(engine: &Engine) {
    let values: Vec<i16> = (i16::MIN..=i16::MAX).collect();
    for bins in [Bins::Even(256), between(256, -32768.0, 32768.0)] {
        assert_eq!(engine.histogram(input(&values), bins).unwrap().counts, [256; 256]);
    }
    let one_each = engine.histogram(input(&values), between(1 << 16, -32768.0, 32768.0)).unwrap();
    assert_same(&one_each.counts, &vec![1; 1 << 16]);
}

fn values_on_and_beside_edges_fall_on_the_right_side(engine: &Engine) {
    // In the last range, bins are narrower than the gaps between `f32`s.
    for (count, low, high) in
        [(1, 0.0, 1.0), (1000, -0.7, 0.1), (777, 1e6, 1e6 + 3.0), (64, 1e8, 1e8 + 20.0)]
    {
        let bins = between(count, low, high);
        let edges = engine.histogram(input(&[0.0_f64]), bins).unwrap().edges;
        let doubles: Vec<f64> =
            edges.iter().flat_map(|&edge| [edge.next_down(), edge, edge.next_up()]).collect();
        let singles = edges.iter().map(|&edge| edge as f32);
        let singles: Vec<f32> =
            singles.flat_map(|edge| [edge.next_down(), edge, edge.next_up()]).collect();
        for bins in [bins, Bins::Edges(&edges), Bins::Even(count)] {
            check(engine, &doubles, bins);
            check(engine, &singles, bins);
        }
    }
}

fn many_bins_are_counted_however_the_values_crowd(engine: &Engine) {
    let spread = uniform(3, TILE + 5, 0.0..1.0);
    let mostly_air: Vec<f32> =
        spread.iter().map(|&value| if value < 0.95 { 0.25 } else { value }).collect();
    for count in [257, FEW_BINS as usize, FEW_BINS as usize + 1, 100_003] {
        check(engine, &spread, between(count, 0.1, 0.9));
        check(engine, &mostly_air, between(count, 0.0, 1.0));
    }
}

fn denormals_and_narrow_ranges_are_counted(engine: &Engine) {
    for (low, high) in [(0.0, 1e-38), (-1e-43, 1e-43), (-1e-33, 0.0), (0.99999, 1.00001)] {
        let mut singles = uniform(4, 3000, low..high);
        singles.extend([low, high, low.next_down(), high.next_up(), f32::NAN]);
        singles.extend([0.0, -0.0].iter().filter(|_| low <= 0.0));
        let shrunk = if high < 0.5 { 1e-278 } else { 1.0 };
        let doubles: Vec<_> = singles.iter().map(|&value| f64::from(value) * shrunk).collect();
        for count in [1, 256, 1000] {
            check(engine, &singles, Bins::Even(count));
            check(engine, &singles, between(count, low.into(), high.into()));
            let edges = engine.histogram(input(&singles), Bins::Even(count)).unwrap().edges;
            check(engine, &singles, Bins::Edges(&edges));
            check(
                engine,
                &doubles,
                between(count, f64::from(low) * shrunk, f64::from(high) * shrunk),
            );
        }
    }
    let decades: Vec<_> = (-30..=30).map(|power| 10_f64.powi(power)).collect();
    let mut spread: Vec<_> = uniform(5, 3000, -75.0..75.0).into_iter().map(f32::exp).collect();
    spread.extend(decades.iter().map(|&edge| edge as f32).chain([0.0, -1.0, f32::NAN]));
    check(engine, &spread, Bins::Edges(&decades));
    check(engine, &(-5..2000).collect::<Vec<i32>>(), Bins::Edges(&decades));
    check(engine, &[-77_i32; 2000], Bins::Even(256));
    check(engine, &[4_i16, 5, 6].repeat(700), between(10, 4.5, 5.5));
}

fn extreme_and_empty_ranges_work(engine: &Engine) {
    check(engine, &[f32::MIN, -1.0, 0.0, 1e-45, f32::MAX], Bins::Even(6));
    check(engine, &[f64::MIN, -1.0, 0.0, 5e-324, f64::MAX], Bins::Even(6));
    check(engine, &[0.0, 5e-324, 1e-323], Bins::Even(7));
    check(engine, &[i64::MIN, -1, 0, i64::MAX], Bins::Even(4));
    check(engine, &[1e30_f32; 3], Bins::Even(4));
    check(
        engine,
        &[f32::NEG_INFINITY, 3.0, f32::MAX, f32::INFINITY],
        Bins::Edges(&[-1e300, 0.0, 1e300]),
    );
    check(engine, &[0_u8, 1], between(3, 0.2, 0.8));

    let all_equal = engine.histogram(input(&[7_u8; 5]), Bins::Even(2)).unwrap();
    assert_eq!((all_equal.counts, all_equal.edges), (vec![0, 5], vec![6.5, 7.0, 7.5]));
    let only_nan = engine.histogram(input(&[f32::NAN]), Bins::Even(2)).unwrap();
    assert_eq!((only_nan.counts, only_nan.edges), (vec![0, 0], vec![0.0, 0.5, 1.0]));
}

fn expressions_and_batches_are_counted(engine: &Engine) {
    let squares = engine.histogram(index(1000).square() % 7, between(7, 0.0, 7.0)).unwrap();
    let expected =
        reference_counts((0..1000).map(|number| f64::from(number * number % 7)), &squares.edges);
    assert_eq!(squares.counts, expected);
    assert_eq!(engine.median(index(1001) * 3).unwrap(), 1500.0);

    let pieces = [vec![1, 2], vec![], vec![2, 9, 3]];
    assert_eq!(
        engine.histogram(input(batch(&pieces)) + 1, between(3, 2.0, 5.0)).unwrap().counts,
        [1, 2, 1]
    );
    assert_eq!(engine.median(input(batch(&pieces))).unwrap(), 2.0);
}

#[test]
fn edges_are_those_of_numpy() {
    let engine = engine(Placement::Cpu);
    let edges = |values: &[f32], bins| engine.histogram(input(values), bins).unwrap().edges;
    // From `numpy.histogram(numpy.float32([0.1, 0.9]), 6, range)`, without a range and with one.
    assert_eq!(
        edges(&[0.1, 0.9], Bins::Even(6)),
        [0.1, 0.23333332, 0.36666664, 0.49999997, 0.6333333, 0.76666665, 0.9_f32].map(f64::from)
    );
    assert_eq!(
        edges(&[0.1, 0.9], between(6, 0.1, 0.9)),
        [0.1, 0.23333333, 0.36666667, 0.5, 0.6333333, 0.76666665, 0.9_f32].map(f64::from)
    );
    assert_eq!(
        engine.histogram(input(&[0.1, 0.9]), Bins::Even(5)).unwrap().edges,
        [0.1, 0.26, 0.42000000000000004, 0.58, 0.74, 0.9]
    );
}

#[test]
fn bad_arguments_are_refused() {
    let engine = engine(Placement::Cpu);
    let (values, none) = (input(&[1.0, f64::INFINITY]), input::<f32>(&[]));
    let histogram = |bins| engine.histogram(&values, bins).map(drop);
    for (outcome, cause) in [
        (histogram(Bins::Even(0)), "not 0"),
        (histogram(between(Bins::MAX_COUNT + 1, 0.0, 1.0)), "from 1 to 16777216 bins"),
        (histogram(Bins::Edges(&[1.0])), "not 0"),
        (histogram(Bins::Edges(&[0.0, 2.0, 1.0])), "1 follows 2"),
        (histogram(Bins::Edges(&[0.0, f64::NAN])), "NaN follows 0"),
        (histogram(between(2, 1.0, 0.0)), "the lower first"),
        (histogram(between(2, 0.0, f64::NAN)), "finite"),
        (histogram(Bins::Even(2)), "give a finite range"),
        (engine.quantiles(&values, &[1.5]).map(drop), "not at 1.5"),
        (engine.quantiles(&values, &[f64::NAN]).map(drop), "not at NaN"),
        (engine.quantiles(&values, &vec![0.5; (1 << 20) + 1]).map(drop), "at most 1048576"),
        (engine.median(&none).map(drop), "empty"),
        (engine.nth_smallest(&values, &[2]).map(drop), "no rank 2"),
    ] {
        assert!(
            matches!(&outcome, Err(Error::Invalid(text)) if text.contains(cause)),
            "{outcome:?} lacks {cause:?}"
        );
    }
}

#[track_caller]
fn check_ranks<T: Element>(engine: &Engine, values: &[T], ranks: &[usize]) {
    let mut sorted = values.to_vec();
    let zeros = |a: T, b: T| as_f64(a).total_cmp(&as_f64(b));
    sorted.sort_by(|&a, &b| match a.partial_cmp(&b) {
        Some(order) if T::DTYPE.is_float() => order.then_with(|| zeros(a, b)),
        order => order.unwrap_or(a.is_nan().cmp(&b.is_nan())),
    });
    let expected: Vec<T> = ranks.iter().map(|&rank| sorted[rank]).collect();
    assert_same(&engine.nth_smallest(input(values), ranks).unwrap(), &expected);
}

fn ranks_match_a_sorted_copy(engine: &Engine) {
    for &dtype in Dtype::ALL {
        with_dtype!(dtype, T => check_ranks(engine, &random_bits::<T>(4, 3000), &[2999, 0, 1500, 1499, 1500, 2990]));
    }
    for len in LENGTHS.into_iter().filter(|&len| len > 0) {
        check_ranks(engine, &uniform(5, len + 1, -1.0..1.0)[1..], &[len / 2]);
    }
    check_ranks(engine, &random_bits::<i32>(6, 100), &Vec::from_iter(0..100));
    check_ranks(engine, &[1_u8], &[]);
}

fn ranks_hold_for_ties_and_any_order(engine: &Engine) {
    let (ascending, ranks) = (Vec::from_iter(0..5000_u64), [0, 2499, 2500, 4999]);
    check_ranks(engine, &ascending, &ranks);
    check_ranks(engine, &Vec::from_iter(ascending.iter().map(|number| u64::MAX - number)), &ranks);
    check_ranks(engine, &[-7_i16; 5000], &ranks);
    check_ranks(
        engine,
        &[f32::NAN, 0.0, f32::INFINITY, -f32::NAN, -0.0, f32::NEG_INFINITY],
        &[0, 1, 2, 3, 4, 5],
    );
}

fn quantiles_follow_numpy(engine: &Engine) {
    let values = [0.7, -2.3, 10.1, 3.3, 0.2, 5.9];
    let quantiles = engine.quantiles(input(&values), &[0.0, 0.03, 0.37, 0.5, 0.99, 1.0]).unwrap();
    // From `numpy.quantile`.
    assert_eq!(quantiles, [-2.3, -1.9249999999999998, 0.625, 2.0, 9.89, 10.1]);
    assert_eq!(engine.median(input(&values)).unwrap(), 2.0);
    assert_eq!(engine.median(input(&values[1..])).unwrap(), 3.3);
    assert_eq!(engine.median(input(&[u8::MAX, u8::MAX - 1])).unwrap(), 254.5);

    let infinite = [f64::NEG_INFINITY, 1.0, f64::INFINITY];
    assert_eq!(engine.quantiles(input(&infinite), &[0.25, 0.5, 1.0]).unwrap(), infinite);
    assert_eq!(engine.quantiles(input(&[f64::MIN, f64::MAX]), &[0.5]).unwrap(), [0.0]);
    assert!(engine.median(input(&[1.0, 2.0, 3.0, -f32::NAN])).unwrap().is_nan());
    assert!(engine.quantiles(input(&[1.0, f64::NAN]), &[0.0]).unwrap()[0].is_nan());
}

#[test]
fn threads_add_up_their_counts() {
    check(&engine(Placement::Cpu), &uniform(7, 1 << 20, 0.0..1.0), Bins::Even(1000));
}

#[test]
#[ignore = "needs a GPU"]
fn device_data_is_counted_on_every_placement() {
    let values = uniform(8, 3 * TILE, 0.0..1.0);
    let on_device = engine(Placement::Gpu).upload(&values).unwrap();
    for engine in [Placement::Auto, Placement::Cpu, Placement::Gpu, Placement::Both].map(engine) {
        for skipped in [0, 1] {
            let (values, on_device) = (&values[skipped..], input(on_device.slice(skipped..)));
            for source in [&on_device, &input(values)] {
                let histogram = engine.histogram_on_device(source, Bins::Even(50)).unwrap();
                let expected =
                    reference_counts(values.iter().map(|&value| value.into()), &histogram.edges);
                assert_eq!(engine.download(&histogram.counts).unwrap(), expected);
            }
            assert_eq!(engine.median(on_device), engine.on(Placement::Cpu).median(input(values)));
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn data_larger_than_the_budget_is_streamed() {
    let values = uniform(9, 10 << 20, 0.0..1.0);
    let small =
        Engine::builder().machine(breakeven::plan::Machine::h100()).device_budget(4 << 20).build();
    let pinned = small.pin(&values).unwrap();
    for engine in [Placement::Gpu, Placement::Both].map(|placement| small.on(placement)) {
        check(&engine, &values, Bins::Even(256));
        check(&engine, &pinned, between(1 << 20, 0.0, 1.0));
    }
    check_ranks(&small.on(Placement::Gpu), &values, &[0, 5 << 20]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_most_bins_and_counts_past_32_bits_work() {
    let len = (1 << 32) + 5;
    for engine in [Placement::Cpu, Placement::Gpu].map(engine) {
        check(&engine, &uniform(10, 1 << 22, 0.0..6.3), Bins::Even(Bins::MAX_COUNT));
        let all_but_one = index(len).gt(0_u64);
        assert_eq!(
            engine.histogram(all_but_one, between(2, 0.0, 1.0)).unwrap().counts,
            [1, len as u64 - 1]
        );
    }
}
