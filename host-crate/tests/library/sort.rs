//! Sorting: keys, pairs and argsort.

use std::cmp::Ordering;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use breakeven::Order::{self, Ascending, Descending};
use breakeven::plan::Machine;
use breakeven::{
    Dtype, Element, Engine, Error, Placement, batch, batch_mut, index, input, with_dtype,
};
use kernels::sort::{COUNT_TILE, SweepKernel};

use crate::support::{engine, random_bits, uniform};

on_every_placement!(
    every_type_in_both_orders,
    every_width_of_key_with_every_width_of_value,
    lengths_around_each_tile,
    equal_sorted_reversed_and_skewed_keys,
    bytes_in_which_keys_agree,
    extreme_values_zeros_and_nans,
    misaligned_slices,
    expressions_and_batches,
    unequal_lengths_are_refused,
);

/// The indices of `keys` in order, by the standard library's stable sort.
fn reference<K: Element>(keys: &[K], order: Order) -> Vec<u64> {
    let is_nan = |key: K| key.partial_cmp(&key).is_none();
    let is_negative =
        |key: K| K::DTYPE.is_float() && key.to_word() >> (8 * size_of::<K>() - 1) == 1;
    let compare = |a: K, b: K| match a
        .partial_cmp(&b)
        .map(|by_value| by_value.then(is_negative(b).cmp(&is_negative(a))))
    {
        None => is_nan(a).cmp(&is_nan(b)),
        Some(ordering) if order == Descending => Ordering::reverse(ordering),
        Some(ordering) => ordering,
    };
    let mut indices: Vec<u64> = (0..keys.len() as u64).collect();
    reorder(&mut indices, &|a, b| compare(keys[a], keys[b]));
    indices
}

/// Not generic, so that the library's sort is compiled once.
fn reorder(indices: &mut [u64], compare: &dyn Fn(usize, usize) -> Ordering) {
    indices.sort_by(|&a, &b| compare(a as usize, b as usize));
}

/// Asserts that `found` has exactly the bits of `unsorted` taken at `indices`, NaNs included.
#[track_caller]
fn assert_taken<T: Element>(found: &[T], unsorted: &[T], indices: &[u64]) {
    assert_eq!(found.len(), indices.len());
    let wrong = found
        .iter()
        .zip(indices)
        .position(|(found, &at)| found.to_word() != unsorted[at as usize].to_word());
    assert_eq!(wrong, None, "the first wrong element of {} {}", found.len(), T::NAME);
}

/// Checks keys, argsort and pairs.
#[track_caller]
fn check<K: Element>(engine: &Engine, keys: &[K], order: Order) {
    let expected = reference(keys, order);
    assert_taken(&engine.sort(input(keys), order).unwrap(), keys, &expected);
    assert!(
        engine.argsort(input(keys), order).unwrap() == expected,
        "argsort of {} {}",
        keys.len(),
        K::NAME
    );
    check_pairs::<K, u32>(engine, keys, order, &expected);
}

#[track_caller]
fn check_pairs<K: Element, V: Element>(
    engine: &Engine,
    keys: &[K],
    order: Order,
    expected: &[u64],
) {
    let values = random_bits::<V>(9, keys.len());
    let (sorted_keys, sorted_values) =
        engine.sort_pairs(input(keys), input(&values), order).unwrap();
    assert_taken(&sorted_keys, keys, expected);
    assert_taken(&sorted_values, &values, expected);
}

/// Random keys, each of which comes about three times.
fn repeating<K: Element>(seed: u64, len: usize) -> Vec<K> {
    let distinct = random_bits::<K>(seed, len / 3 + 1);
    random_bits::<u32>(seed + 1, len)
        .into_iter()
        .map(|pick| distinct[pick as usize % distinct.len()])
        .collect()
}

fn every_type_in_both_orders(engine: &Engine) {
    for &dtype in Dtype::ALL {
        for order in [Ascending, Descending] {
            with_dtype!(dtype, K => check(engine, &repeating::<K>(1, 40_001), order));
        }
    }
}

fn every_width_of_key_with_every_width_of_value(engine: &Engine) {
    fn with_every_value<K: Element>(engine: &Engine) {
        let keys = repeating::<K>(2, 35_000);
        let expected = reference(&keys, Ascending);
        check_pairs::<K, bool>(engine, &keys, Ascending, &expected);
        check_pairs::<K, i16>(engine, &keys, Ascending, &expected);
        check_pairs::<K, f64>(engine, &keys, Ascending, &expected);
    }
    with_every_value::<i8>(engine);
    with_every_value::<u16>(engine);
    with_every_value::<f32>(engine);
    with_every_value::<u64>(engine);
}

fn lengths_around_each_tile(engine: &Engine) {
    fn of_type<K: Element>(engine: &Engine) {
        let tiles =
            [0, 4].map(|value_width| SweepKernel::new(size_of::<K>(), value_width, false).tile);
        let mut lens = Vec::from([1, 32, COUNT_TILE, tiles[0], tiles[1]]);
        lens.dedup();
        for len in lens.into_iter().flat_map(|len| [len - 1, len, len + 1]) {
            check(engine, &repeating::<K>(len as u64, len), Ascending);
        }
    }
    of_type::<u8>(engine);
    of_type::<f32>(engine);
    of_type::<i64>(engine);
}

fn equal_sorted_reversed_and_skewed_keys(engine: &Engine) {
    let noise = random_bits::<u64>(3, 70_000);
    let shapes: [&dyn Fn(u64, u64) -> u64; 6] = [
        &|_, _| u64::MAX,
        &|index, _| index / 2,
        &|index, _| (1 << 20) - index / 2,
        // In order but for the last.
        &|index, _| (index + 1) % 70_000,
        // Every magnitude, so that the lowest bucket is dealt again and again.
        &|_, noise| noise >> (noise % 64),
        // Clusters that only the lowest bits tell apart.
        &|_, noise| noise & 0xc000_0000_c000_0003,
    ];
    for shape in shapes {
        let keys: Vec<u64> = (0..).zip(&noise).map(|(index, &noise)| shape(index, noise)).collect();
        check(engine, &keys, Ascending);
        check(engine, &keys.iter().map(|&key| key as u32).collect::<Vec<_>>(), Descending);
    }
}

/// They get no pass, so the data moves an odd or an even number of times.
fn bytes_in_which_keys_agree(engine: &Engine) {
    fn of_type<K: Element>(engine: &Engine, words: &[u64]) {
        let keys: Vec<K> = words.iter().map(|&word| K::from_word(word)).collect();
        check(engine, &keys, Descending);
        let mut in_place = keys.clone();
        engine.sort_in_place(&mut in_place, Ascending).unwrap();
        assert_taken(&in_place, &keys, &reference(&keys, Ascending));
    }
    let noise = random_bits::<u64>(12, 11_000);
    let masked = [0xff, 0xff00, 0xff_ffff, 0xff00_00ff]
        .map(|mask| noise.iter().map(|word| word & mask).collect());
    let around_zero = noise.iter().map(|&word| (word as i64 >> 57) as u64).collect::<Vec<_>>();
    for words in masked.iter().chain([&around_zero]) {
        of_type::<i16>(engine, words);
        of_type::<i32>(engine, words);
        of_type::<f32>(engine, words);
        of_type::<i64>(engine, words);
    }
}

fn extreme_values_zeros_and_nans(engine: &Engine) {
    fn of_type<K: Element>(engine: &Engine, infinity: u64) {
        let sign = 1 << (8 * size_of::<K>() - 1);
        let magnitudes = [0, 1, infinity - 1, infinity, infinity + 1, sign - 1];
        let pick =
            |noise: u8| magnitudes[usize::from(noise / 2) % 6] | (u64::from(noise % 2) * sign);
        for len in [60, 34_000] {
            let keys: Vec<K> =
                random_bits(4, len).into_iter().map(pick).map(K::from_word).collect();
            check(engine, &keys, Ascending);
            check(engine, &keys, Descending);
        }
    }
    of_type::<f32>(engine, f32::INFINITY.to_word());
    of_type::<f64>(engine, f64::INFINITY.to_word());
    of_type::<i32>(engine, 1 << 16);
    of_type::<u64>(engine, 1 << 32);

    let keys = [-f32::NAN, 0.0, f32::INFINITY, -0.0, f32::NAN, f32::NEG_INFINITY];
    assert_eq!(engine.argsort(input(&keys), Ascending).unwrap(), [5, 3, 1, 2, 0, 4]);
    assert_eq!(engine.argsort(input(&keys), Descending).unwrap(), [2, 1, 3, 5, 0, 4]);
}

fn misaligned_slices(engine: &Engine) {
    fn of_type<K: Element>(engine: &Engine) {
        let all = repeating::<K>(5, 34_000);
        let (inner, expected) = (1..all.len() - 2, reference(&all[1..all.len() - 2], Descending));
        let (mut into, mut in_place) = (all.clone(), all.clone());
        engine.sort_into(&mut into[inner.clone()], input(&all[inner.clone()]), Descending).unwrap();
        engine.sort_in_place(&mut in_place[inner.clone()], Descending).unwrap();
        assert_taken(&into, &all, &within(&expected));
        assert_taken(&in_place, &all, &within(&expected));
    }
    of_type::<u8>(engine);
    of_type::<i16>(engine);
    of_type::<f32>(engine);
}

/// The order of an array of which all but the first element and the last two were put in `order`.
fn within(order: &[u64]) -> Vec<u64> {
    let len = order.len() as u64;
    [0].into_iter().chain(order.iter().map(|index| index + 1)).chain([len + 1, len + 2]).collect()
}

fn expressions_and_batches(engine: &Engine) {
    let data = uniform(6, 34_000, -100.0..100.0);
    let x = input(&data);
    let (sizes, rounded): (Vec<f32>, Vec<i8>) = data.iter().map(|&x| (x.abs(), x as i8)).unzip();
    let by_size = reference(&sizes, Ascending);
    assert_taken(&engine.sort(x.abs(), Ascending).unwrap(), &sizes, &by_size);
    assert!(engine.argsort(x.abs(), Ascending).unwrap() == by_size);
    assert!(engine.argsort(x.cast::<i8>(), Descending).unwrap() == reference(&rounded, Descending));

    let (sorted, indices) =
        engine.sort_pairs(x.cast::<i8>(), index(data.len()), Ascending).unwrap();
    assert!(indices == reference(&rounded, Ascending));
    assert_taken(&sorted, &rounded, &indices);
    let (_, values) = engine.sort_pairs(x.abs(), x.clone(), Ascending).unwrap();
    assert_taken(&values, &data, &by_size);

    let mut pieces = [vec![5, 1], vec![], vec![4, 2, 3]];
    assert_eq!(engine.argsort(input(batch(&pieces)), Ascending).unwrap(), [1, 3, 4, 2, 0]);
    engine.sort_in_place(batch_mut(&mut pieces), Ascending).unwrap();
    assert_eq!(pieces, [vec![1, 2], vec![], vec![3, 4, 5]]);
}

fn unequal_lengths_are_refused(engine: &Engine) {
    let (keys, mut output) = ([3_u64, 1, 2], [7_u64; 2]);
    assert_eq!(
        engine.sort_into(&mut output, input(&keys), Ascending),
        Err(Error::LengthMismatch(2, 3))
    );
    assert_eq!(
        engine.argsort_into(&mut output, input(&keys), Ascending),
        Err(Error::LengthMismatch(2, 3))
    );
    assert_eq!(
        engine.sort_pairs(input(&keys), input(&output), Ascending),
        Err(Error::LengthMismatch(3, 2))
    );
    assert_eq!(output, [7; 2]);
}

#[test]
#[ignore = "needs a GPU"]
fn device_slices_are_sorted_on_every_placement() {
    fn of_type<K: Element>(engine: &Engine) {
        let (all, values) = (repeating::<K>(7, 12_000), random_bits::<u16>(8, 12_000));
        let inner = || 1..all.len() - 2;
        let expected = reference(&all[inner()], Ascending);
        let [unsorted, mut into, mut in_place, mut paired] =
            [(); 4].map(|()| engine.upload(&all).unwrap());
        let (keys, mut sorted_values) =
            (input(unsorted.slice(inner())), engine.upload(&values).unwrap());

        engine.sort_into(into.slice_mut(inner()), keys.clone(), Ascending).unwrap();
        engine.sort_in_place(in_place.slice_mut(inner()), Ascending).unwrap();
        let outputs = (paired.slice_mut(inner()), sorted_values.slice_mut(inner()));
        engine.sort_pairs_into(outputs, keys.clone(), input(&values[inner()]), Ascending).unwrap();
        for sorted in [into, in_place, paired] {
            assert_taken(&engine.download(&sorted).unwrap(), &all, &within(&expected));
        }
        assert_taken(&engine.download(&sorted_values).unwrap(), &values, &within(&expected));

        let indices = engine.argsort_on_device(keys.clone(), Ascending).unwrap();
        let sorted = engine.sort_on_device(keys.clone(), Ascending).unwrap();
        let (_, moved) =
            engine.sort_pairs_on_device(keys, index(expected.len()), Ascending).unwrap();
        assert_taken(&engine.download(&sorted).unwrap(), &all[inner()], &expected);
        assert!(
            [indices, moved].iter().all(|indices| engine.download(indices).unwrap() == expected)
        );
        assert_taken(
            &engine.download(&unsorted).unwrap(),
            &all,
            &Vec::from_iter(0..all.len() as u64),
        );
    }
    for placement in [Placement::Auto, Placement::Cpu, Placement::Gpu, Placement::Both] {
        of_type::<u8>(&engine(placement));
        of_type::<f32>(&engine(placement));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn more_tiles_than_the_gpu_holds_at_once() {
    check(&engine(Placement::Gpu), &repeating::<f32>(10, 6_000_001), Descending);
}

#[test]
#[ignore = "needs a GPU"]
fn more_than_four_billion_keys() {
    let (engine, len) = (engine(Placement::Gpu), (1 << 32) + (1 << 16));
    // Multiplying by an odd number shuffles the 16-bit numbers, so each comes equally often.
    let sorted = engine.sort_on_device(index(len).cast::<u16>() * 40_503, Ascending).unwrap();
    let expected = (index(len) / (len as u64 >> 16)).cast::<u16>();
    assert_eq!(engine.count(input(&sorted).eq(expected)).unwrap(), len as u64);
}

#[test]
#[ignore = "needs a GPU"]
fn a_sort_that_does_not_fit_goes_to_the_cpu_or_says_what_it_needs() {
    let (keys, available) = (random_bits::<u32>(11, 1 << 20), 5 << 20);
    let warnings = Arc::new(AtomicUsize::new(0));
    let counter = warnings.clone();
    let builder = Engine::builder().machine(Machine::h100()).device_budget(available);
    let engine = builder.on_warning(move |_| _ = counter.fetch_add(1, Relaxed)).build();

    let refusal = engine.on(Placement::Gpu).sort(input(&keys), Ascending).unwrap_err();
    let Error::OutOfDeviceMemory { needed, available: had, .. } = refusal else {
        panic!("{refusal}")
    };
    assert!((8 << 20..9 << 20).contains(&needed), "{needed}");
    assert_eq!(had, available);

    let (sorted, profile) = engine.profile(|engine| engine.sort(input(&keys), Ascending)).unwrap();
    assert_taken(&sorted.unwrap(), &keys, &reference(&keys, Ascending));
    assert_eq!(profile.decisions.last().unwrap().placement, Placement::Cpu);
    assert!(warnings.load(Relaxed) <= 1);
}
