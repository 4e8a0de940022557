//! The search against trying every choice for every stage, on random programs and machines.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::super::price::Copies;
use super::super::*;

const PLACEMENTS: [Placement; 3] = [Placement::Cpu, Placement::Gpu, Placement::Both];

/// Between a tenth of `typical` and ten times as much.
fn around(rng: &mut StdRng, typical: f64) -> f64 {
    typical * 10_f64.powf(rng.random_range(-1.0..1.0))
}

fn machine(rng: &mut StdRng) -> Machine {
    let mut machine = super::server();
    let gpu = machine.gpu.as_mut().unwrap();
    for figure in [
        &mut machine.cpu.operations_per_second,
        &mut machine.cpu.copy_bandwidth,
        &mut gpu.operations_per_second,
        &mut gpu.launch_seconds,
        &mut gpu.upload_bandwidth,
        &mut gpu.staged_upload_bandwidth,
        &mut gpu.staged_download_bandwidth,
    ] {
        *figure = around(rng, *figure);
    }
    machine
}

fn array(rng: &mut StdRng) -> Operand {
    let bytes = around(rng, 1e8);
    Operand { bytes, room: bytes as usize, ..Operand::default() }
}

fn problem(rng: &mut StdRng) -> Problem {
    let mut problem = Problem::default();
    for _ in 0..rng.random_range(1..=3) {
        let (pageable, pinned) = (Some(Memory::Pageable), Some(Memory::Pinned));
        let sides = [(pageable, false), (pinned, false), (pageable, true), (None, true)];
        let (on_host, on_device) = sides[rng.random_range(0..sides.len())];
        let (is_placed, recurs) = (on_host.is_none() && rng.random(), rng.random_bool(0.2));
        problem.operands.push(Operand { on_host, on_device, is_placed, recurs, ..array(rng) });
    }
    for _ in 0..rng.random_range(1..=5) {
        let (is_one_sweep, known) = (rng.random_bool(0.7), problem.operands.len());
        let mut step = Step { has_whole_outputs: !is_one_sweep, ..Step::default() };
        step.inputs.extend((0..known).rev().filter(|_| rng.random_bool(0.5)).take(3));
        step.whole.extend(step.inputs.last().copied().filter(|_| rng.random_bool(0.2)));
        for _ in 0..rng.random_range(0..=2) {
            let goals =
                [Goal::Dropped, Goal::Kept, Goal::In(Memory::Pageable), Goal::In(Memory::Device)];
            let goal = goals[rng.random_range(0..8_usize).saturating_sub(4)];
            step.outputs.push(problem.operands.len());
            problem.operands.push(Operand { goal, ..array(rng) });
        }
        step.work = Work {
            len: 1 << 24,
            cpu_cost: around(rng, 20.0),
            gpu_cost: around(rng, 100.0),
            overlaps: is_one_sweep,
            splits: is_one_sweep,
            device_bytes: if is_one_sweep { 0 } else { array(rng).room },
            ..Work::default()
        };
        problem.push(step);
    }
    problem
}

/// The prices of these choices, if they can be made and fit.
fn prices(problem: &Problem, conditions: Conditions<'_>, choices: &[Choice]) -> Option<Vec<Price>> {
    let mut copies = Copies::new();
    let price = |(step, &choice): (usize, &Choice)| {
        let is_allowed = choice.placement == Placement::Gpu
            || !problem.is_tied_to_gpu(step)
                && (choice.placement == Placement::Cpu || problem.steps[step].work.splits);
        let price = problem.price(step, choice, &mut copies, conditions.machine)?;
        (is_allowed && price.needed_bytes <= conditions.capacity()).then_some(price)
    };
    choices.iter().enumerate().map(price).collect()
}

fn score(conditions: Conditions<'_>, prices: &[Price]) -> f64 {
    prices.iter().map(|price| conditions.score(price)).sum()
}

/// The best score of each of [`PLACEMENTS`], among all the ways to go on from `chosen`.
fn try_all(problem: &Problem, conditions: Conditions<'_>, chosen: &[Choice], best: &mut [f64; 3]) {
    let Some(prices) = prices(problem, conditions, chosen) else { return };
    if chosen.len() == problem.steps.len() {
        let rank = |(step, choice): (usize, &Choice)| match problem.is_tied_to_gpu(step) {
            true => 0,
            false => PLACEMENTS.iter().position(|&each| each == choice.placement).unwrap(),
        };
        let best = &mut best[chosen.iter().enumerate().map(rank).max().unwrap()];
        return *best = best.min(score(conditions, &prices));
    }
    let on_gpu = (1..4).map(|bits| Choice {
        placement: Placement::Gpu,
        keeps_inputs: bits & 1 != 0,
        outputs_on_device: bits & 2 != 0,
    });
    for next in PLACEMENTS.map(Choice::on).into_iter().chain(on_gpu) {
        try_all(problem, conditions, &[chosen, &[next]].concat(), best);
    }
}

#[test]
fn the_search_finds_what_trying_everything_does() {
    let (mut wins, mut mixed) = ([0; 3], 0);
    for seed in 0..1000 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (machine, problem) = (&machine(rng), &problem(rng));
        let budget = rng.random_bool(0.5).then(|| around(rng, 4e8) as usize);
        let conditions = Conditions {
            machine,
            readiness: Readiness::Started,
            placement: Placement::Auto,
            budget,
        };

        let (mut best, mut found) = ([f64::INFINITY; 3], [f64::INFINITY; 3]);
        try_all(problem, conditions, &[], &mut best);
        let least = best.into_iter().fold(f64::INFINITY, f64::min);
        for route in conditions.search(problem).iter().filter(|route| route.fits) {
            let choices: Vec<_> = route.stages.iter().map(|price| price.choice).collect();
            assert_eq!(prices(problem, conditions, &choices).as_ref(), Some(&route.stages));
            let rank = PLACEMENTS.iter().position(|&each| each == route.placement).unwrap();
            found[rank] = score(conditions, &route.stages);
            if found[rank] == least {
                wins[rank] += 1;
                mixed +=
                    usize::from(choices.iter().any(|one| one.placement != choices[0].placement));
            }
        }
        assert_eq!(found, best, "seed {seed}");
    }
    assert!(wins.iter().all(|&wins| wins > 50) && mixed > 50, "{wins:?}, and {mixed} mixed");
}
