//! Scans, against a sequential loop.

use std::cmp::Ordering;

use breakeven::plan::Machine;
use breakeven::profile::Phase;
use breakeven::{
    Combine, Dtype, Element, Engine, Error, Placement, Scan, batch, batch_mut, index, input,
    with_dtype,
};

use crate::support::{assert_same, engine, random_bits, uniform};

/// Around the tiles of wide and of narrow elements, and around a CPU thread's piece.
pub const LENS: [usize; 11] = [0, 1, 4095, 4096, 4097, 8191, 8192, 8193, 32767, 32768, 32769];

/// More tiles than a block looks back over, and enough for several threads.
pub const LONG: usize = 1_100_003;

const RUNNING_SUM: Scan = Scan::Inclusive(Combine::Sum);

/// An engine whose jobs on host data have to go in many chunks.
pub fn cramped() -> Engine {
    Engine::builder().machine(Machine::h100()).device_budget(300_000).build().on(Placement::Gpu)
}

/// The order of `min` and `max`, NaNs aside.
fn compare<T: Element>(a: &T, b: &T) -> Ordering {
    // Only the two zeros are equal and differ in bits, and -0 has the greater word.
    a.partial_cmp(b).expect("neither is NaN").then(b.to_word().cmp(&a.to_word()))
}

/// What `combine` starts from.
pub fn identity<T: Element>(combine: Combine) -> T {
    let sign = 1 << (8 * size_of::<T>() - 1);
    let [least, greatest] = match T::DTYPE {
        Dtype::F32 => [f32::NEG_INFINITY, f32::INFINITY].map(|x| x.to_bits().into()),
        Dtype::F64 => [f64::NEG_INFINITY, f64::INFINITY].map(f64::to_bits),
        dtype if dtype.is_signed() => [sign, sign - 1],
        _ => [0, u64::MAX],
    };
    T::from_word(match combine {
        Combine::Min => greatest,
        Combine::Max => least,
        _ => 0,
    })
}

/// Combines two elements, unless they are floats to be added.
pub fn combined<T: Element>(combine: Combine, a: T, b: T) -> T {
    match combine {
        Combine::Sum => T::from_word(a.to_word().wrapping_add(b.to_word())),
        _ if a.is_nan() => a,
        _ if b.is_nan() => b,
        Combine::Min => std::cmp::min_by(a, b, compare),
        _ => std::cmp::max_by(a, b, compare),
    }
}

/// The ways of combining `T` that [`combined`] knows.
pub fn exact_combines<T: Element>() -> &'static [Combine] {
    let sums = !T::DTYPE.is_float() && T::DTYPE != Dtype::Bool;
    &[Combine::Sum, Combine::Min, Combine::Max][usize::from(!sums)..]
}

/// Random, all equal, sorted, reversed and extreme elements.
pub fn patterns<T: Element>(len: usize) -> [Vec<T>; 5] {
    let random = random_bits::<T>(1, len);
    let mut sorted: Vec<T> = random.iter().copied().filter(|x| !x.is_nan()).collect();
    sorted.sort_by(compare);
    let reversed = sorted.iter().rev().copied().collect();
    let negative_zero = T::from_word(1 << (8 * size_of::<T>() - 1));
    let zeros = [T::default(), negative_zero];
    let ends = [identity(Combine::Min), identity(Combine::Max), T::from_word(u64::MAX)];
    let choices = random_bits::<u8>(2, len).into_iter().map(usize::from).enumerate();
    let extreme =
        choices.map(|(at, choice)| if at < len / 2 { zeros[choice % 2] } else { ends[choice % 3] });
    [vec![random[0]; len], random, sorted, reversed, extreme.collect()]
}

/// The identity, then every inclusive result.
fn reference<T: Element>(data: &[T], combine: Combine) -> Vec<T> {
    let mut results = vec![identity(combine)];
    for (at, &element) in data.iter().enumerate() {
        results.push(combined(combine, results[at], element));
    }
    results
}

fn check<T: Element>(engine: &Engine, data: &[T]) {
    for &combine in exact_combines::<T>() {
        let expected = reference(data, combine);
        assert_same(&engine.scan(input(data), Scan::Inclusive(combine)).unwrap(), &expected[1..]);
        assert_same(
            &engine.scan(input(data), Scan::Exclusive(combine)).unwrap(),
            &expected[..data.len()],
        );
    }
}

/// Asserts that `sums[i]` is within 1e-6 of the sum through `data[i]`, relative to its magnitudes.
fn assert_accurate<T: Copy + Into<f64>>(sums: &[T], data: &[T]) {
    assert_eq!(sums.len(), data.len());
    let (mut exact, mut magnitudes) = (0.0, 0.0);
    for (at, (&sum, &element)) in sums.iter().zip(data).enumerate() {
        exact += element.into();
        magnitudes += element.into().abs();
        assert!(
            (sum.into() - exact).abs() <= 1e-6 * magnitudes,
            "sum {at} is {}, not {exact}",
            sum.into()
        );
    }
}

/// Floats so unlike in size that even their sums in `f64` depend on the grouping.
pub fn rough_floats(len: usize) -> Vec<f32> {
    let scales = uniform(3, len, -30.0..30.0);
    uniform(4, len, -1.0..1.0).iter().zip(scales).map(|(x, scale)| x * scale.exp2()).collect()
}

fn every_type_and_pattern(engine: &Engine) {
    for &dtype in Dtype::ALL {
        with_dtype!(dtype, T => patterns::<T>(9001).iter().for_each(|data| check(engine, data)));
    }
}

fn every_length(engine: &Engine) {
    for len in LENS {
        check(engine, &random_bits::<i32>(5, len));
        check(engine, &random_bits::<u64>(6, len));
    }
    let long = random_bits::<u32>(7, LONG);
    assert_same(
        &engine.scan(input(&long), RUNNING_SUM).unwrap(),
        &reference(&long, Combine::Sum)[1..],
    );
}

fn expressions_are_fused(engine: &Engine) {
    let (a, b) = (random_bits::<u8>(8, 20_000), random_bits::<i16>(9, 20_000));
    let terms = input(&a).cast::<i64>() * input(&b).cast::<i64>() + index(a.len()).cast::<i64>();
    let expected: Vec<_> =
        (0..a.len()).map(|at| i64::from(a[at]) * i64::from(b[at]) + at as i64).collect();
    assert_same(
        &engine.scan(terms, RUNNING_SUM).unwrap(),
        &reference(&expected, Combine::Sum)[1..],
    );
}

fn misaligned_slices_and_batches(engine: &Engine) {
    let data = random_bits::<u16>(10, 10_001);
    let expected = reference(&data[1..], Combine::Sum);
    let mut output = vec![7; data.len() + 3];
    engine.scan_into(&mut output[3..10_003], input(&data[1..]), RUNNING_SUM).unwrap();
    assert_same(&output, &[&[7; 3], &expected[1..], &[7]].concat());

    let mut pieces = [vec![0; 9000], vec![], vec![0; 1000]];
    engine
        .scan_into(batch_mut(&mut pieces), input(batch(data[1..].chunks(77))), RUNNING_SUM)
        .unwrap();
    assert_same(&pieces.concat(), &expected[1..]);
}

fn float_sums_are_accurate(engine: &Engine) {
    // Added in f32, the ones would be lost after the first element.
    let mut lopsided = vec![1.0; 100_000];
    lopsided[0] = 1e8;
    let mut near_overflow = vec![0.0; 100];
    [near_overflow[0], near_overflow[40], near_overflow[41]] = [-f32::MAX, f32::MAX, f32::MAX];
    for data in [uniform(11, LONG, 0.0..1.0), rough_floats(50_001), lopsided, near_overflow] {
        assert_accurate(&engine.scan(input(&data), RUNNING_SUM).unwrap(), &data);
    }
    let data: Vec<f64> = rough_floats(50_001).into_iter().map(f64::from).collect();
    assert_accurate(&engine.scan(input(&data), RUNNING_SUM).unwrap(), &data);
    let exclusive = engine.scan(input(&data), Scan::Exclusive(Combine::Sum)).unwrap();
    assert_same(&exclusive[..1], &[0.0]);
    assert_accurate(&exclusive[1..], &data[..data.len() - 1]);

    let special =
        engine.scan(input(&[1.0, f32::INFINITY, 2.0, f32::NEG_INFINITY, 3.0]), RUNNING_SUM);
    assert_same(&special.unwrap(), &[1.0, f32::INFINITY, f32::INFINITY, f32::NAN, f32::NAN]);
}

fn a_hundred_float_scans_have_the_bits_of_one_thread(engine: &Engine) {
    let data = rough_floats(if engine.placement() == Placement::Gpu { LONG } else { 200_003 });
    let scan = |engine: &Engine| {
        (
            engine.scan(input(&data), RUNNING_SUM).unwrap(),
            engine.scan(input(&data).cast::<f64>(), RUNNING_SUM).unwrap(),
        )
    };
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let expected = one_thread.install(|| scan(&engine.on(Placement::Cpu)));
    for _ in 0..100 {
        let found = scan(engine);
        assert_same(&found.0, &expected.0);
        assert_same(&found.1, &expected.1);
    }
}

on_every_placement!(
    every_type_and_pattern,
    every_length,
    expressions_are_fused,
    misaligned_slices_and_batches,
    float_sums_are_accurate,
    a_hundred_float_scans_have_the_bits_of_one_thread,
);

#[test]
fn wrong_arguments_are_refused() {
    let engine = engine(Placement::Auto);
    let short = engine.scan_into(&mut [0; 2], input(&[1, 2, 3]), RUNNING_SUM);
    assert_eq!(short, Err(Error::LengthMismatch(2, 3)));
    let of_bools = engine.scan(input(&[true]), RUNNING_SUM).unwrap_err();
    assert!(of_bools.to_string().contains("cast"), "{of_bools}");
}

#[test]
#[ignore = "needs a GPU"]
fn device_and_pinned_arrays_mix() {
    let data = random_bits::<u32>(12, 20_002);
    let expected = reference(&data[1..], Combine::Sum);
    for placement in [Placement::Auto, Placement::Cpu, Placement::Gpu] {
        let engine = engine(placement);
        let (on_device, pinned) = (engine.upload(&data).unwrap(), engine.pin(&data[1..]).unwrap());
        let scanned = engine.scan_on_device(input(on_device.slice(1..)), RUNNING_SUM).unwrap();
        assert_same(&engine.download(&scanned).unwrap(), &expected[1..]);

        let mut output = engine.upload(&vec![7; 20_005]).unwrap();
        engine.scan_into(output.slice_mut(3..20_004), input(&pinned), RUNNING_SUM).unwrap();
        assert_same(&engine.download(&output).unwrap(), &[&[7; 3], &expected[1..], &[7]].concat());

        let mut output = engine.pinned::<u32>(20_001).unwrap();
        engine.scan_into(&mut output, input(on_device.slice(1..)), RUNNING_SUM).unwrap();
        assert_same(&output, &expected[1..]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn data_larger_than_the_budget_is_streamed_with_the_same_bits() {
    let (engine, data) = (cramped(), rough_floats(200_003));
    for combine in [Combine::Sum, Combine::Min] {
        let scan = |engine: &Engine| {
            engine.scan(input(&data).cast::<f64>(), Scan::Exclusive(combine)).unwrap()
        };
        let (found, profile) = engine.profile(scan).unwrap();
        assert_same(&found, &scan(&engine.on(Placement::Cpu)));
        assert!(profile.spans.iter().filter(|span| span.phase == Phase::Kernel).count() >= 8);
    }
    let mut pieces = vec![vec![0.0; 997]; 100];
    engine
        .scan_into(batch_mut(&mut pieces), input(batch(data[..99_700].chunks(997))), RUNNING_SUM)
        .unwrap();
    assert_same(
        &pieces.concat(),
        &engine.on(Placement::Cpu).scan(input(&data[..99_700]), RUNNING_SUM).unwrap(),
    );
}
