//! Gather, scatter and sorted search, against plain loops.

use breakeven::plan::Machine;
use breakeven::{
    Dtype, Element, Engine, Error, Placement, Result, Side, batch, batch_mut, index, input,
    with_dtype,
};
use kernels::keyed::TILE;

use crate::support::{assert_same, engine, random_bits};

const LENGTHS: [usize; 6] = [0, 1, TILE - 1, TILE, TILE + 1, 9 * TILE + 3];

on_every_placement!(
    every_length_works,
    every_type_works,
    the_last_of_equal_indices_wins,
    an_index_out_of_range_is_an_error_and_writes_nothing,
    nans_are_last_and_zeros_are_equal,
    expressions_and_batches_work,
    results_go_into_existing_arrays,
);

fn random_indices(seed: u64, len: usize, below: usize) -> Vec<u32> {
    random_bits::<u32>(seed, len).into_iter().map(|bits| bits % below as u32).collect()
}

fn gathered<T: Element>(source: &[T], indices: &[u32]) -> Vec<T> {
    indices.iter().map(|&index| source[index as usize]).collect()
}

fn scattered<T: Element>(target: &[T], indices: &[u32], values: &[T]) -> Vec<T> {
    let mut target = target.to_vec();
    indices.iter().zip(values).for_each(|(&index, &value)| target[index as usize] = value);
    target
}

fn ascending<T: Element>(mut values: Vec<T>) -> Vec<T> {
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())));
    values
}

fn ranked<T: Element>(sorted: &[T], values: &[T], side: Side) -> Vec<u64> {
    let rank = |&value: &T| match side {
        Side::Left if value.is_nan() => sorted.partition_point(|element| !element.is_nan()),
        Side::Right if value.is_nan() => sorted.len(),
        Side::Left => sorted.partition_point(|&element| element < value),
        Side::Right => sorted.partition_point(|&element| element <= value),
    };
    values.iter().map(|value| rank(value) as u64).collect()
}

/// Runs all three operations with `len` misaligned elements, on an array of `array_len`.
fn check<T: Element>(engine: &Engine, len: usize, array_len: usize) {
    let array = ascending(random_bits::<T>(1, array_len));
    let (indices, values) =
        (&random_indices(2, len + 1, array_len)[1..], &random_bits::<T>(3, len + 1)[1..]);
    let elements = engine.gather(&array, input(indices)).unwrap();
    assert_same(&elements, &gathered(&array, indices));

    for (side, values) in [(Side::Left, values), (Side::Left, &elements), (Side::Right, &elements)]
    {
        assert_same(
            &engine.searchsorted(&array, input(values), side).unwrap(),
            &ranked(&array, values, side),
        );
    }

    let mut target = array.clone();
    engine.scatter(&mut target, input(indices), input(values)).unwrap();
    assert_same(&target, &scattered(&array, indices, values));
}

fn every_length_works(engine: &Engine) {
    for len in LENGTHS {
        check::<f32>(engine, len, 1);
        check::<f32>(engine, len, 3001);
    }
    let nothing: [u8; 0] = [];
    assert_eq!(engine.gather(&nothing, input(&nothing)).unwrap(), nothing);
    assert_eq!(engine.searchsorted(&nothing, input(&[4]), Side::Right).unwrap(), [0]);
}

fn every_type_works(engine: &Engine) {
    for &dtype in Dtype::ALL {
        with_dtype!(dtype, T => check::<T>(engine, TILE + 7, 700));
    }
}

#[test]
fn threads_keep_the_order_of_writes() {
    check::<u32>(&engine(Placement::Cpu), 300_001, 5000);
}

fn the_last_of_equal_indices_wins(engine: &Engine) {
    let mut target = [9_u64; 4];
    engine.scatter(&mut target, index(5000) % 3, index(5000)).unwrap();
    assert_eq!(target, [4998, 4999, 4997, 9]);
    engine.scatter(&mut target, input(&[3, 3]), input(&[1, 2])).unwrap();
    assert_eq!(target[3], 2);
}

#[track_caller]
fn assert_strays_at<R: std::fmt::Debug>(outcome: Result<R>, position: usize) {
    let names_it = |text: &str| text.contains(&format!("position {position} is out of range"));
    assert!(matches!(&outcome, Err(Error::Invalid(text)) if names_it(text)), "{outcome:?}");
}

fn an_index_out_of_range_is_an_error_and_writes_nothing(engine: &Engine) {
    let mut array = [1_i16, 2, 3];
    for (position, stray) in [(0, 3), (TILE + 2, -1), (3 * TILE - 2, i64::MAX), (5, 1 << 32)] {
        let mut indices = vec![1_i64; 3 * TILE];
        (indices[position], indices[3 * TILE - 1]) = (stray, i64::MIN);
        assert_strays_at(engine.gather(&array, input(&indices)), position);
        assert_strays_at(engine.scatter(&mut array, input(&indices), 0), position);
        assert_eq!(array, [1, 2, 3]);
    }
    assert_strays_at(engine.gather(&[0; 300], input(&[0_i8, -1])), 1);
    assert_strays_at(engine.gather(&array[..0], input(&[0])), 0);
    assert_eq!(
        engine.scatter(&mut array, input(&[0, 1]), input(&[5])),
        Err(Error::LengthMismatch(2, 1))
    );
}

fn nans_are_last_and_zeros_are_equal(engine: &Engine) {
    let sorted = [f64::NEG_INFINITY, 0.0, -0.0, f64::INFINITY, f64::NAN, -f64::NAN];
    let values = input(&[-0.0, 0.0, f64::INFINITY, -f64::NAN]);
    assert_eq!(engine.searchsorted(&sorted, &values, Side::Left).unwrap(), [1, 1, 3, 4]);
    assert_eq!(engine.searchsorted(&sorted, &values, Side::Right).unwrap(), [3, 3, 4, 6]);
}

fn expressions_and_batches_work(engine: &Engine) {
    let mut pieces = [vec![10, 20], vec![], vec![30]];
    assert_eq!(engine.gather(batch(&pieces), 2 - index(3)).unwrap(), [30, 20, 10]);
    assert_eq!(
        engine.searchsorted(batch(&pieces), input(&[1, 3]) * 11, Side::Left).unwrap(),
        [1, 3]
    );
    engine.scatter(batch_mut(&mut pieces), input(&[2_u8, 0]), -input(&[1, 2])).unwrap();
    assert_eq!(pieces, [vec![-2, 20], vec![], vec![-1]]);
}

fn results_go_into_existing_arrays(engine: &Engine) {
    let (source, mut elements, mut ranks) = ([10, 20, 30], [0; 4], [vec![9], vec![9]]);
    engine.gather_into(&mut elements[1..3], &source, input(&[2, 0])).unwrap();
    assert_eq!(elements, [0, 30, 10, 0]);
    engine.searchsorted_into(batch_mut(&mut ranks), &source, input(&[30, 5]), Side::Right).unwrap();
    assert_eq!(ranks, [[3], [0]]);
    assert_eq!(
        engine.gather_into(&mut elements, &source, index(3)),
        Err(Error::LengthMismatch(4, 3))
    );
}

#[test]
#[ignore = "needs a GPU"]
fn device_data_works_on_every_placement() {
    let (array, indices, values) = (
        ascending(random_bits::<i16>(4, 901)),
        random_indices(5, 3 * TILE, 900),
        random_bits(6, 3 * TILE),
    );
    for engine in [Placement::Auto, Placement::Cpu, Placement::Gpu, Placement::Both].map(engine) {
        let (device_indices, device_values) =
            (engine.upload(&indices).unwrap(), engine.upload(&values).unwrap());
        for skipped in [0, 1] {
            let mut device_array = engine.upload(&array).unwrap();
            let (part, indices, values) =
                (&array[skipped..], &indices[skipped..], &values[skipped..]);
            let (at, new) =
                (input(device_indices.slice(skipped..)), input(device_values.slice(skipped..)));

            let elements = engine.gather_on_device(device_array.slice(skipped..), &at).unwrap();
            assert_same(&engine.download(&elements).unwrap(), &gathered(part, indices));
            assert_same(&engine.gather(part, &at).unwrap(), &gathered(part, indices));
            let ranks = engine
                .searchsorted_on_device(device_array.slice(skipped..), &new, Side::Right)
                .unwrap();
            assert_same(&engine.download(&ranks).unwrap(), &ranked(part, values, Side::Right));

            assert!(engine.scatter(device_array.slice_mut(..450), &at, &new).is_err());
            assert_same(&engine.download(&device_array).unwrap(), &array);
            engine.scatter(device_array.slice_mut(skipped..), &at, &new).unwrap();
            assert_same(
                &engine.download(device_array.slice(skipped..)).unwrap(),
                &scattered(part, indices, values),
            );
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn expressions_larger_than_the_budget_are_streamed_but_the_array_must_fit() {
    let engine = Engine::builder()
        .machine(Machine::h100())
        .device_budget(4 << 20)
        .build()
        .on(Placement::Gpu);
    check::<u32>(&engine, 5 << 20, 50_000);
    let too_large = engine.gather(&vec![0_u8; 5 << 20], index(1));
    assert!(matches!(too_large, Err(Error::OutOfDeviceMemory { needed, .. }) if needed == 5 << 20));
}
