//! Random programs give the same bits wherever they run, and whenever their parts are evaluated.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{Rig, samples, tensor};
use crate::{Bins, Dtype, Engine, Placement, Tensor};

const OPERATIONS: usize = 14;

/// A tensor of `f32`, with a number that it shares with those of the same length.
type Value<'a> = (Tensor<'a>, usize);

/// The values that a random operation makes of some in `pool`. They stay finite.
fn operation<'a>(rng: &mut StdRng, pool: &[Value<'a>], fresh: usize) -> Vec<Value<'a>> {
    let (x, length) = &pool[pool.len() - 1 - rng.random_range(0..pool.len().min(4))];
    let peers: Vec<_> = pool.iter().filter(|(_, other)| other == length).collect();
    let (y, _) = peers[rng.random_range(0..peers.len())];
    let (any, _) = &pool[rng.random_range(0..pool.len())];
    let mask = || y.gt(y.mean(..));
    let alike = match rng.random_range(0..14) {
        0 | 1 => x + y,
        2 => (x * y).sin(),
        3 => x - x.mean(..),
        4 => x.maximum(y) + (any.sum(..) + any.size().cast(Dtype::F32)).cos(),
        5 => x.cumsum(0).cos(),
        6 => x.sort(0),
        7 => x.take(&y.argsort(0)),
        8 => x.put(&y.argsort(0), y),
        // Longer than a kernel.
        9 => (0..110).fold(x.clone(), |z, step| z * 0.5 + if step % 8 == 0 { y } else { x }),
        // Their lengths are equal, which nothing knows beforehand.
        10 | 11 => return vec![(x.filter(mask()), fresh), (y.filter(mask()) * 3.0, fresh)],
        12 => {
            let (above, below) = x.partition(mask());
            return vec![(above, fresh), (below, fresh + 1)];
        }
        _ => {
            let (counts, _) = x.histogram(Bins::Between { count: 9, low: -1.0, high: 2.0 });
            return vec![(counts.cast(Dtype::F32), fresh)];
        }
    };
    vec![(alike, *length)]
}

/// The bits of a program's results. Each of its values is evaluated early with this probability,
/// by any of the engines.
fn run(engines: &[&Engine], seed: u64, len: usize, eagerness: f64) -> Vec<Vec<u32>> {
    let (mut rng, mut whim) = (StdRng::seed_from_u64(seed), StdRng::seed_from_u64(!seed));
    let data = samples(2 * len);
    let mut pool: Vec<_> = data.chunks(len).map(|half| (tensor(half), 0)).collect();
    for number in 1..=OPERATIONS {
        pool.extend(operation(&mut rng, &pool, 2 * number));
        for (value, _) in pool.iter().rev().take(3) {
            if whim.random_bool(eagerness) {
                let evaluated = engines[whim.random_range(0..engines.len())].evaluate(&[value]);
                assert_eq!(evaluated, Ok(()), "seed {seed}");
            }
        }
        if rng.random_bool(0.4) {
            drop(pool.remove(rng.random_range(0..pool.len() - 1)));
        }
    }
    if whim.random() {
        let all: Vec<_> = pool.iter().map(|(value, _)| value).collect();
        assert_eq!(engines[0].evaluate(&all), Ok(()), "seed {seed}");
    }
    let bits = |(value, _): &Value<'_>| match engines[0].to_vec::<f32>(value) {
        Ok(elements) => elements.into_iter().map(f32::to_bits).collect(),
        Err(error) => panic!("seed {seed}: {error}"),
    };
    pool.iter().rev().map(bits).collect()
}

fn assert_same_bits(engines: &[&Engine], seeds: std::ops::Range<u64>, len: usize) {
    let cpu = Engine::new().on(Placement::Cpu);
    for seed in seeds {
        let step_by_step = run(&[&cpu], seed, len, 1.0);
        for eagerness in [0.0, 0.15] {
            assert!(run(engines, seed, len, eagerness) == step_by_step, "seed {seed}");
        }
    }
}

#[test]
fn on_the_cpu() {
    assert_same_bits(&[&Engine::new().on(Placement::Cpu)], 0..200, 100);
}

#[test]
fn through_scratch_files() {
    assert_same_bits(&[&Engine::builder().host_budget(64).build().on(Placement::Cpu)], 0..50, 100);
}

/// `engines` picks those of a rig that take turns.
fn assert_same_bits_with_gpu(
    rig: Rig,
    engines: impl Fn(&Rig) -> Vec<Engine>,
    seeds: std::ops::Range<u64>,
    len: usize,
) {
    assert_same_bits(&engines(&rig).iter().collect::<Vec<_>>(), seeds, len);
    assert!(rig.launches() > 0);
    assert_eq!(*rig.warnings.lock(), [""; 0]);
    rig.finish();
}

#[test]
fn on_the_gpu() {
    let rig = Rig::interpreted(Engine::builder());
    assert_same_bits_with_gpu(rig, |rig| vec![rig.gpu.clone()], 0..12, 300);
}

#[test]
fn on_each_placement_in_turn() {
    let placements = [Placement::Both, Placement::Auto, Placement::Cpu, Placement::Gpu];
    let engines = |rig: &Rig| placements.map(|placement| rig.auto.on(placement)).to_vec();
    assert_same_bits_with_gpu(Rig::interpreted(Engine::builder()), engines, 12..24, 300);
}

#[test]
fn under_tiny_budgets() {
    let rig = Rig::interpreted(Engine::builder().device_budget(100 << 10).host_budget(1 << 10));
    rig.gpu.start_gpu().unwrap();
    assert_same_bits_with_gpu(rig, |rig| vec![rig.auto.clone()], 24..30, 6000);
}

#[test]
fn what_two_partitions_reject_is_not_taken_for_one_length() {
    let (rig, data) = (Rig::interpreted(Engine::builder()), samples(100));
    let x = tensor(&data);
    let [(first, few), (second, many)] = [0.2, 0.8].map(|level| x.partition(x.gt(level)));
    rig.gpu.evaluate(&[&first, &second]).unwrap();
    let (few, many) = (few * 2.0, many * 2.0);
    rig.gpu.evaluate(&[&few, &many]).unwrap();
    for (doubled, level) in [(few, 0.2), (many, 0.8)] {
        let expected: Vec<_> = data.iter().filter(|&&x| x <= level).map(|x| x * 2.0).collect();
        assert_eq!(rig.gpu.to_vec::<f32>(&doubled), Ok(expected));
    }
}

#[test]
fn a_value_is_stored_before_one_of_another_selection_reads_it() {
    let (engine, data) = (Engine::new(), [1.0, -2.0, 3.0]);
    let x = tensor(&data);
    let [a, b] = [1.0, 10.0].map(|factor| (&x * factor).filter(x.gt(0)));
    let (early, read) = (&a + 1.0, &b + 2.0);
    let late = &a + &read;
    engine.evaluate(&[&early, &read, &late]).unwrap();
    assert_eq!(engine.to_vec::<f32>(&late).unwrap(), [13.0, 35.0]);
}
