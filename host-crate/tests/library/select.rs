//! Selection and the reduction of runs, against sequential loops.

use breakeven::{Combine, Dtype, Element, Engine, Error, Placement, index, input, with_dtype};
use kernels::select::runs::{PART, SPAN, TILE};

use crate::scan::{
    LENS, LONG, combined, cramped, exact_combines, identity, patterns, rough_floats,
};
use crate::support::{assert_same, engine, random_bits};

/// Conditions that hold for about `share` of the elements.
fn conditions(len: usize, share: f64) -> Vec<bool> {
    random_bits::<u16>(1, len).into_iter().map(|x| f64::from(x) < share * 65536.0).collect()
}

/// Keys in runs of about `run` elements.
fn keys_in_runs(len: usize, run: f64) -> Vec<u32> {
    let next = |key: &mut u32, starts: bool| {
        *key += u32::from(starts);
        Some(*key % 5)
    };
    conditions(len, 1.0 / run).into_iter().scan(0, next).collect()
}

fn those<T: Copy>(data: &[T], conditions: &[bool], wanted: bool) -> Vec<T> {
    data.iter()
        .zip(conditions)
        .filter(|&(_, &condition)| condition == wanted)
        .map(|(&x, _)| x)
        .collect()
}

/// The key of each run, and its values.
fn runs<'v, K: Element, T>(keys: &[K], mut values: &'v [T]) -> (Vec<K>, Vec<&'v [T]>) {
    let runs = keys.chunk_by(|a, b| a.to_word() == b.to_word() || (a.is_nan() && b.is_nan()));
    runs.map(|run| (run[0], values.split_off(..run.len()).unwrap())).unzip()
}

fn check_conditions<T: Element>(engine: &Engine, data: &[T], keep: &[bool]) {
    let kept = those(data, keep, true);
    assert_same(&engine.filter(input(data), input(keep)).unwrap(), &kept);
    let halves = engine.partition(input(data), input(keep)).unwrap();
    assert_same(&halves.0, &kept);
    assert_same(&halves.1, &those(data, keep, false));
}

fn check_runs<T: Element>(engine: &Engine, data: &[T]) {
    let (keys, runs) = runs(data, data);
    assert_same(&engine.dedup(input(data)).unwrap(), &keys);
    let encoded = engine.run_lengths(input(data)).unwrap();
    assert_same(&encoded.0, &keys);
    assert_same(&encoded.1, &runs.iter().map(|run| run.len() as u64).collect::<Vec<_>>());
}

fn check_reductions<T: Element>(engine: &Engine, keys: &[u32], values: &[T]) {
    let (run_keys, runs) = runs(keys, values);
    for &combine in exact_combines::<T>() {
        let total =
            |run: &&[T]| run.iter().fold(identity(combine), |a, &b| combined(combine, a, b));
        let found = engine.reduce_by_key(input(keys), input(values), combine).unwrap();
        assert_same(&found.0, &run_keys);
        assert_same(&found.1, &runs.iter().map(total).collect::<Vec<T>>());
    }
}

fn check_float_sums(engine: &Engine, keys: &[u32], values: &[f32]) {
    let sums = |engine: &Engine| {
        let narrow = engine.reduce_by_key(input(keys), input(values), Combine::Sum).unwrap();
        let wide =
            engine.reduce_by_key(input(keys), input(values).cast::<f64>(), Combine::Sum).unwrap();
        (narrow.1, wide.1)
    };
    let (found, on_cpu, (_, runs)) =
        (sums(engine), sums(&engine.on(Placement::Cpu)), runs(keys, values));
    assert_same(&found.0, &on_cpu.0);
    assert_same(&found.1, &on_cpu.1);
    assert_eq!((found.0.len(), found.1.len()), (runs.len(), runs.len()));
    for ((&narrow, &wide), run) in found.0.iter().zip(&found.1).zip(runs) {
        let terms = || run.iter().map(|&x| f64::from(x));
        let (exact, magnitudes) = (terms().sum::<f64>(), terms().map(f64::abs).sum::<f64>());
        assert!((f64::from(narrow) - exact).abs() <= 1e-6 * magnitudes, "{narrow} is not {exact}");
        assert!((wide - exact).abs() <= 1e-10 * magnitudes, "{wide} is not {exact}");
    }
}

fn every_type_and_pattern(engine: &Engine) {
    let (keep, keys) = (conditions(9001, 0.5), keys_in_runs(9001, 7.0));
    for &dtype in Dtype::ALL {
        with_dtype!(dtype, T => for data in patterns::<T>(9001) {
            check_conditions(engine, &data, &keep[..data.len()]);
            check_runs(engine, &data);
            check_reductions(engine, &keys[..data.len()], &data);
        });
    }
}

fn every_length_and_share(engine: &Engine) {
    for len in LENS {
        for share in [0.0, 0.01, 0.5, 1.0] {
            check_conditions(engine, &random_bits::<f32>(2, len), &conditions(len, share));
            check_runs(engine, &keys_in_runs(len, 1.0 / share));
        }
        let keep = conditions(len, 0.3);
        let indices: Vec<u64> = (0..len as u64).collect();
        assert_same(&engine.indices_where(input(&keep)).unwrap(), &those(&indices, &keep, true));
    }
}

/// A warp has room for a span's worth of runs, so it goes through dense stretches twice.
fn runs_of_every_density_around_each_tile(engine: &Engine) {
    for len in [SPAN, PART, TILE, 2 * TILE].into_iter().flat_map(|len| [len - 1, len, len + 1]) {
        for run in [1.0, 2.5, 4.0, 300.0] {
            let keys = keys_in_runs(len, run);
            check_reductions(engine, &keys, &random_bits::<i32>(5, len));
            // The first spans of some parts close no run.
            let bursts = (0..len).map(|index| if index % 1700 < 700 { 9 } else { keys[index] });
            check_float_sums(engine, &bursts.collect::<Vec<_>>(), &rough_floats(len));
        }
    }
}

fn long_arrays(engine: &Engine) {
    check_conditions(engine, &random_bits::<u32>(3, LONG), &conditions(LONG, 0.5));
    check_runs(engine, &keys_in_runs(LONG, 3.0));
}

fn float_sums_of_runs_are_accurate_and_the_same_everywhere(engine: &Engine) {
    let values = rough_floats(150_001);
    for run in [2.0, 100.0, 30_000.0] {
        check_float_sums(engine, &keys_in_runs(values.len(), run), &values);
    }
}

fn expressions_on_misaligned_slices(engine: &Engine) {
    let data = &random_bits::<i16>(4, 20_001)[1..];
    let x = input(data);
    let expected: Vec<f32> =
        data.iter().filter(|&&x| x < -100).map(|&x| 0.5 * f32::from(x)).collect();
    let mut output = vec![7.0; data.len()];
    let count = engine.filter_into(&mut output[1..], 0.5 * x.cast::<f32>(), x.lt(-100)).unwrap();
    assert_eq!(count.get(), Ok(expected.len()));
    assert_same(
        &output,
        &[&[7.0], &expected[..], &vec![7.0; data.len() - expected.len() - 1]].concat(),
    );

    let mut signs: Vec<bool> = data.iter().map(|&x| x < 0).collect();
    signs.dedup();
    assert_same(&engine.dedup(x.lt(0)).unwrap(), &signs);
}

fn a_short_target_is_filled_and_reported(engine: &Engine) {
    let mut output = vec![7; 10_001];
    let count = engine.filter_into(&mut output[..10_000], index(50_000), true).unwrap();
    let Err(Error::Invalid(message)) = count.get() else { panic!("50000 elements found room") };
    assert!(message.contains("50000") && message.contains("10000"), "{message}");
    assert_same(&output, &(0..10_000).chain([7]).collect::<Vec<_>>());

    let (mut kept, mut rejected) = ([0; 4], [0; 1]);
    let x = input(&[1, 2, 3, 4]);
    engine.partition_into((&mut kept, &mut rejected), &x, x.gt(2)).unwrap().get().unwrap_err();
    assert_eq!((kept, rejected), ([3, 4, 0, 0], [1]));
}

on_every_placement!(
    every_type_and_pattern,
    every_length_and_share,
    runs_of_every_density_around_each_tile,
    long_arrays,
    float_sums_of_runs_are_accurate_and_the_same_everywhere,
    expressions_on_misaligned_slices,
    a_short_target_is_filled_and_reported,
);

#[test]
#[ignore = "needs a GPU"]
fn device_and_pinned_arrays_mix() {
    let keys = keys_in_runs(20_001, 3.0);
    let (run_keys, runs) = runs(&keys[1..], &keys[1..]);
    let lengths: Vec<u16> = runs.iter().map(|run| run.len() as u16).collect();
    for placement in [Placement::Auto, Placement::Cpu, Placement::Gpu] {
        let engine = engine(placement);
        let on_device = engine.upload(&keys).unwrap();
        let x = input(on_device.slice(1..));
        for limit in [1, 4] {
            let kept = engine.filter_on_device(&x, x.lt(limit)).unwrap();
            let expected: Vec<u32> = keys[1..].iter().copied().filter(|&key| key < limit).collect();
            assert_same(&engine.download(&kept).unwrap(), &expected);
        }

        let (kept, rejected) = engine.partition_on_device(&x, x.eq(0)).unwrap();
        let zeros: Vec<bool> = keys[1..].iter().map(|&key| key == 0).collect();
        assert_same(&engine.download(&kept).unwrap(), &those(&keys[1..], &zeros, true));
        assert_same(&engine.download(&rejected).unwrap(), &those(&keys[1..], &zeros, false));
        assert_same(&engine.download(&engine.dedup_on_device(&x).unwrap()).unwrap(), &run_keys);
        let found = engine.reduce_by_key_on_device(&x, 1_u16, Combine::Sum).unwrap();
        assert_same(&engine.download(&found.0).unwrap(), &run_keys);
        assert_same(&engine.download(&found.1).unwrap(), &lengths);

        let mut output = engine.upload(&vec![7; run_keys.len() + 2]).unwrap();
        assert_eq!(engine.dedup_into(output.slice_mut(1..), &x).unwrap().get(), Ok(run_keys.len()));
        assert_same(&engine.download(&output).unwrap(), &[&[7], &run_keys[..], &[7]].concat());

        let (mut found_keys, mut found_lengths) =
            (vec![0; runs.len()], engine.pinned::<u16>(runs.len()).unwrap());
        let count =
            engine.reduce_by_key_into((&mut found_keys, &mut found_lengths), &x, 1, Combine::Sum);
        assert_eq!(count.unwrap().get(), Ok(runs.len()));
        assert_same(&found_keys, &run_keys);
        assert_same(&found_lengths, &lengths);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn data_larger_than_the_budget_is_streamed() {
    let engine = cramped();
    for len in [98_304, 100_003] {
        let values = rough_floats(len);
        check_conditions(&engine, &values, &conditions(len, 0.5));
        for run in [1.0, 3.0, 30_000.0] {
            let keys = keys_in_runs(len, run);
            check_runs(&engine, &keys);
            check_reductions(&engine, &keys, &values);
            check_float_sums(&engine, &keys, &values);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn counts_pass_32_bits() {
    for len in [1 << 31, (1 << 32) + 5] {
        let residues = index(len).cast::<u8>();
        let engine = engine(Placement::Gpu);
        let kept = engine.filter_on_device(&residues, true).unwrap();
        assert_eq!(kept.len(), len);
        assert!(engine.all(input(&kept).eq(&residues)).unwrap());
        let mut run = (engine.upload(&[false]).unwrap(), engine.upload(&[0_u64]).unwrap());
        let count =
            engine.reduce_by_key_into((&mut run.0, &mut run.1), index(len).ge(0), 1, Combine::Sum);
        assert_eq!(count.unwrap().get(), Ok(1));
        assert_eq!(engine.download(&run.1).unwrap(), [len as u64]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_short_result_needs_no_room_for_a_long_one() {
    let engine = engine(Placement::Gpu);
    let len = engine.start_gpu().unwrap().memory_bytes / 4;
    let indices = index(len);
    let found = engine.filter_on_device(&indices, (&indices & 0xfff_ffff).eq(0)).unwrap();
    let expected = (0..len as u64).step_by(1 << 28);
    assert_same(&engine.download(&found).unwrap(), &expected.collect::<Vec<_>>());
}

#[test]
#[ignore = "needs 2 GiB of memory"]
fn keeping_all_of_2_to_the_31_elements_counts_them() {
    let mut output = vec![0; 1 << 31];
    for placement in [Placement::Cpu, Placement::Auto] {
        output.fill(0);
        let count = engine(placement).filter_into(&mut output, 1_u8, index(1 << 31).ge(0)).unwrap();
        assert_eq!(count.get(), Ok(2_147_483_648));
        assert!(!output.contains(&0));
    }
}
