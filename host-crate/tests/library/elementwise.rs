//! Maps, updates, batches and reductions.

use breakeven::{Engine, Error, Job, Placement, batch, batch_mut, index, input, random};

use crate::support::{assert_same, engine, random_bits, uniform};

/// Around a group, a row, a block, a tile and a GPU block, and one that takes many threads.
const LENS: [usize; 15] =
    [0, 1, 3, 4, 5, 127, 129, 513, 2047, 2048, 2049, 16383, 16384, 16385, 300_001];

on_every_placement!(
    saxpy_rounds_twice_at_every_length_and_offset,
    outputs_of_mixed_widths_share_a_pass,
    an_update_can_swap_two_arrays,
    a_batch_is_its_jobs_done_apart,
    float_sums_follow_the_documented_order,
    extremes_take_the_first_and_spread_nan,
    variance_survives_a_large_mean,
    numbers_are_compared_exactly,
    sources_need_no_memory,
    nothing_reduces_to_the_identity_or_an_error,
);

fn saxpy_rounds_twice_at_every_length_and_offset(engine: &Engine) {
    for (case, len) in LENS.into_iter().enumerate() {
        let offset = case % 4;
        let (a, b) = (uniform(1, len + offset, -9.0..9.0), uniform(2, len, -9.0..9.0));
        let mut padded = vec![f32::NAN; len + offset + 1];
        engine
            .eval_into(&mut padded[offset..][..len], 1.1 * input(&a[offset..]) + input(&b))
            .unwrap();
        let expected = a[offset..].iter().zip(&b).map(|(a, b)| 1.1 * a + b);
        let expected: Vec<_> =
            vec![f32::NAN; offset].into_iter().chain(expected).chain([f32::NAN]).collect();
        assert_same(&padded, &expected);
    }
}

fn outputs_of_mixed_widths_share_a_pass(engine: &Engine) {
    let voxels = random_bits::<i16>(3, 40_001);
    let (mut mask, mut scaled) = (vec![false; voxels.len()], vec![0.0; voxels.len()]);
    let x = input(&voxels);
    let mut job = Job::new();
    job.store(&mut mask, x.lt(300));
    job.store(&mut scaled, x.cast::<f64>() * 0.1);
    let (count, total) = (job.reduce(x.lt(300).count()), job.reduce(x.sum()));
    let answers = engine.run(job).unwrap();

    assert_eq!(mask, voxels.iter().map(|&voxel| voxel < 300).collect::<Vec<_>>());
    assert_same(&scaled, &voxels.iter().map(|&voxel| f64::from(voxel) * 0.1).collect::<Vec<_>>());
    assert_eq!(answers.get(count), Ok(voxels.iter().filter(|&&voxel| voxel < 300).count() as u64));
    assert_eq!(answers.get(total), Ok(voxels.iter().map(|&voxel| i64::from(voxel)).sum()));
}

fn an_update_can_swap_two_arrays(engine: &Engine) {
    let (old_a, old_b) = (random_bits::<u32>(4, 70_001), random_bits::<u32>(5, 70_001));
    let (mut a, mut b, mut old_sum) = (old_a.clone(), old_b.clone(), vec![0; 70_001]);
    let mut job = Job::new();
    let was_a = job.update(&mut a, |a| a + 1);
    let was_b = job.update(&mut b, |_| &was_a);
    job.store(&mut old_sum, &was_a + was_b);
    engine.run(job).unwrap();

    assert_eq!(a, old_a.iter().map(|a| a.wrapping_add(1)).collect::<Vec<_>>());
    assert_eq!(b, old_a);
    assert_eq!(
        old_sum,
        old_a.iter().zip(&old_b).map(|(a, b)| a.wrapping_add(*b)).collect::<Vec<_>>()
    );
    assert!(matches!(engine.eval(was_a), Err(Error::Invalid(_))));
}

fn a_batch_is_its_jobs_done_apart(engine: &Engine) {
    let jobs = |seed: u64| {
        (0..300)
            .map(|job| random_bits::<i32>(seed + job, job as usize * 37 % 1100))
            .collect::<Vec<_>>()
    };
    let (gains, old) = (jobs(0), jobs(1000));
    let mut totals = old.clone();
    engine.update(batch_mut(&mut totals), |total| total + input(batch(&gains))).unwrap();
    for ((total, old), gain) in totals.iter().zip(&old).zip(&gains) {
        assert_eq!(
            *total,
            old.iter().zip(gain).map(|(a, b)| a.wrapping_add(*b)).collect::<Vec<_>>()
        );
    }
    let uneven =
        engine.sum(input(batch(&[vec![1, 2], vec![3]])) + input(batch(&[vec![1], vec![2, 3]])));
    assert_eq!(uneven, Err(Error::LengthMismatch(2, 1)));
}

/// The order that the manual promises, written plainly.
fn ordered_sum(values: &[f32]) -> f64 {
    let lane_sum = |tile: &[f32], lane| {
        tile.iter().skip(lane).step_by(128).fold(0.0, |sum, &x| sum + f64::from(x))
    };
    let mut level: Vec<f64> = values
        .chunks(2048)
        .flat_map(|tile| (0..128).map(move |lane| lane_sum(tile, lane)))
        .collect();
    while level.len() > 1 {
        level = level.chunks(2).map(|pair| pair.iter().sum()).collect();
    }
    level.first().copied().unwrap_or(0.0)
}

/// Magnitudes so far apart that any other order rounds differently.
pub fn wide_ranging(len: usize) -> Vec<f32> {
    uniform(6, len, -1.0..1.0)
        .iter()
        .zip(uniform(7, len, -40.0..40.0))
        .map(|(x, power)| x * power.exp2())
        .collect()
}

fn float_sums_follow_the_documented_order(engine: &Engine) {
    for len in LENS.into_iter().chain([2_200_001]) {
        let values = wide_ranging(len);
        assert_eq!(
            engine.sum(input(&values)).unwrap().to_bits(),
            ordered_sum(&values).to_bits(),
            "{len} elements"
        );
    }
    assert_eq!(engine.sum(input(&[f32::MAX; 4])), Ok(4.0 * f64::from(f32::MAX)));
    assert_eq!(engine.dot(input(&[200_u8, 100]), input(&[200, 3])), Ok(40_300));
}

fn extremes_take_the_first_and_spread_nan(engine: &Engine) {
    let mut values = uniform(8, 50_000, 1.0..2.0);
    (values[30_000], values[20_001], values[40_000], values[7], values[49_999]) =
        (-0.0, 0.0, -0.0, 3.0, 3.0);
    assert_eq!(engine.min(input(&values)).unwrap().to_bits(), (-0.0_f32).to_bits());
    assert_eq!((engine.argmin(input(&values)), engine.argmax(input(&values))), (Ok(30_000), Ok(7)));
    (values[33_333], values[44_444]) = (-f32::NAN, f32::NAN);
    assert!(
        engine.min(input(&values)).unwrap().is_nan()
            && engine.max(input(&values)).unwrap().is_nan()
    );
    assert_eq!(
        (engine.argmin(input(&values)), engine.argmax(input(&values))),
        (Ok(33_333), Ok(33_333))
    );
    assert_eq!(
        (engine.max(input(&[i64::MIN; 3])), engine.argmax(input(&[0_u8; 3]))),
        (Ok(i64::MIN), Ok(0))
    );
    assert_eq!(
        (engine.min(input(&[u64::MAX])), engine.min(input(&[true, false]))),
        (Ok(u64::MAX), Ok(false))
    );
}

fn variance_survives_a_large_mean(engine: &Engine) {
    let values: Vec<f64> = (0..30_000).map(|step| 1e9 + f64::from(step % 3)).collect();
    assert!((engine.variance(input(&values)).unwrap() - 2.0 / 3.0).abs() < 1e-6);
    assert_eq!(engine.variance(input(&[5_u8])), Ok(0.0));
}

fn numbers_are_compared_exactly(engine: &Engine) {
    assert_eq!(engine.eval(input(&[0_u8, 1]).ge(0.5)).unwrap(), [false, true]);
    assert_eq!(engine.all(input(&[5_u8, 200]).le(256)), Ok(true));
    assert_eq!(engine.eval(input(&[-1_i8, 0]).gt(-0.5)).unwrap(), [false, true]);
    assert_eq!(
        engine.any(input(&[0_u64, u64::MAX]).eq(-1) | input(&[0_u64, 1]).lt(f64::NAN)),
        Ok(false)
    );
    assert_eq!(
        engine.eval(input(&[i64::MAX - 1, i64::MAX]).lt(i64::MAX as u64)).unwrap(),
        [true, false]
    );
    assert_eq!(engine.all(input(&[i64::MAX]).lt(9_223_372_036_854_775_808.0)), Ok(true));
    assert_eq!(engine.all(input(&[0.1_f32]).eq(0.1_f64)), Ok(true));
}

fn sources_need_no_memory(engine: &Engine) {
    assert_eq!(engine.eval(index(5000)).unwrap(), (0..5000).collect::<Vec<u64>>());
    assert_eq!(engine.argmax(index(100_000) % 99_991), Ok(99_990));
    let noise = engine.eval(random::<f32>(7, 100_000)).unwrap();
    assert!((ordered_sum(&noise) / 1e5 - 0.5).abs() < 0.005);
    assert_same(
        &noise[60_000..],
        &engine.on(Placement::Cpu).eval((index(40_000) + 60_000).random(7)).unwrap(),
    );
}

fn nothing_reduces_to_the_identity_or_an_error(engine: &Engine) {
    let nothing = input(&[0.0_f32; 0]);
    assert_eq!((engine.any(nothing.is_nan()), engine.all(nothing.is_nan())), (Ok(false), Ok(true)));
    assert!(engine.mean(&nothing).unwrap().is_nan());
    assert!(matches!(engine.min(&nothing), Err(Error::Invalid(_))));
    assert_eq!(engine.eval(input(&[1, 2]) + input(&[1])), Err(Error::LengthMismatch(2, 1)));
}

mod large {
    use super::*;

    on_every_placement!(the_mean_of_twenty_million_ones_is_one);

    fn the_mean_of_twenty_million_ones_is_one(engine: &Engine) {
        assert_eq!(engine.mean(input(&vec![1.0_f32; 20_000_000])), Ok(1.0));
    }

    #[test]
    fn a_streamed_output_is_written_whole() {
        let mut output = vec![0_u64; 4_200_003];
        engine(Placement::Cpu).eval_into(&mut output[1..], index(4_200_002) + 1).unwrap();
        assert!(output.iter().copied().eq(0..4_200_003));
    }

    #[test]
    #[ignore = "needs a GPU, and 10 GB of memory"]
    fn ten_billion_ones_add_up_on_either_device() {
        let ones = engine(Placement::Cpu).eval(index(10_000_000_000).ge(0).cast::<u8>()).unwrap();
        for placement in [Placement::Cpu, Placement::Gpu, Placement::Both] {
            assert_eq!(engine(placement).sum(input(&ones)), Ok(10_000_000_000));
        }
        let resident = engine(Placement::Gpu).upload(&ones).unwrap();
        assert_eq!(engine(Placement::Gpu).sum(input(&resident)), Ok(10_000_000_000));
    }
}

#[test]
fn a_long_chain_is_refused_without_overflowing_the_stack() {
    let chain = |steps| (0..steps).fold(input(&[1_u32]), |x, _| x + 1);
    assert_eq!(engine(Placement::Cpu).eval(chain(9_000)).unwrap(), [9_001]);
    assert!(matches!(engine(Placement::Cpu).eval(chain(300_000)), Err(Error::Invalid(_))));
    let doubled = (0..200).fold(input(&[1.0_f64]), |x, _| &x + &x);
    assert_eq!(engine(Placement::Cpu).eval(doubled).unwrap(), [200.0_f64.exp2()]);
}

#[test]
fn the_engine_can_be_called_from_inside_rayon() {
    use rayon::prelude::*;
    let sum = |len| engine(Placement::Auto).sum(index(len)).unwrap();
    assert!((400_000..400_016).into_par_iter().all(|len| sum(len) == (len * (len - 1) / 2) as u64));
}
