//! Seeded random jobs: on the CPU against a plain reference, and on the GPU against the CPU.

mod case;
mod outcome;
mod reference;
mod run;

use breakeven::{Dtype, Engine, Placement};
use rayon::prelude::*;

use case::Case;
use run::Home;

/// Lengths on both sides of where a vector, a block, a tile or a task ends.
const LENS: [usize; 15] =
    [0, 1, 2, 31, 511, 512, 513, 1000, 2047, 2048, 2049, 16_383, 16_384, 16_385, 70_001];

fn cpu() -> Engine {
    Engine::new().on(Placement::Cpu)
}

/// Checks each step alone against the reference, and then that fusing them changes no bit.
fn check_on_cpu(case: &Case) {
    let engine = cpu();
    let steps = run::step_by_step(&engine, case);
    run::fused(&engine, case, Home::Host).assert_follows_from(case, &steps);
}

#[test]
fn every_operation_and_cast_is_right_on_edge_values() {
    Dtype::ALL.par_iter().copied().for_each(|dtype| check_on_cpu(&Case::exhaustive(dtype)));
}

#[test]
fn random_jobs_match_the_reference() {
    let seeds = 0..12 * LENS.len();
    seeds
        .into_par_iter()
        .for_each(|seed| check_on_cpu(&Case::random(seed, LENS[seed % LENS.len()])));
}

#[test]
#[ignore = "needs a GPU"]
fn every_operation_and_cast_has_the_same_bits_on_the_gpu() {
    let gpu = Engine::new().on(Placement::Gpu);
    Dtype::ALL.par_iter().copied().for_each(|dtype| {
        let case = Case::exhaustive(dtype);
        let expected = run::fused(&cpu(), &case, Home::Host);
        run::fused(&gpu, &case, Home::Host).assert_same(&expected, &case, "on the GPU");
    });
}

/// A small budget of device memory cuts a job into many chunks.
fn check_on_gpu(seeds: std::ops::Range<usize>, lens: &[usize]) {
    let engine = Engine::new();
    let budgets = [4 << 20, 24 << 20].map(|bytes| Engine::builder().device_budget(bytes).build());
    let ways = [
        ("on the GPU", engine.on(Placement::Gpu), Home::Host),
        ("pinned", engine.on(Placement::Gpu), Home::Pinned),
        ("resident", engine.on(Placement::Gpu), Home::Device),
        ("on both", engine.on(Placement::Both), Home::Host),
        ("in 4 MiB", budgets[0].on(Placement::Gpu), Home::Host),
        ("on both, pinned, in 4 MiB", budgets[0].on(Placement::Both), Home::Pinned),
        ("in 24 MiB", budgets[1].on(Placement::Gpu), Home::Host),
    ];
    seeds.into_par_iter().for_each(|seed| {
        let case = Case::random(seed, lens[seed % lens.len()]);
        let expected = run::fused(&cpu(), &case, Home::Host);
        for (way, engine, home) in &ways {
            run::fused(engine, &case, *home).assert_same(&expected, &case, way);
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn short_random_jobs_have_the_same_bits_on_the_gpu() {
    check_on_gpu(0..2 * LENS.len(), &LENS);
}

#[test]
#[ignore = "needs a GPU"]
fn long_random_jobs_have_the_same_bits_in_any_chunks() {
    check_on_gpu(0..8, &[(1 << 18) - 1, (1 << 19) + 1]);
}
