//! How many stages and kernels programs with axes become.

use super::{Rig, samples};
use crate::plan::PlannedStage;
use crate::profile::Phase;
use crate::tensor::keepdims;
use crate::{Dtype, Engine, Placement, Tensor, s};

fn matrix(rows: usize, columns: usize) -> Tensor<'static> {
    Tensor::from_vec(samples(rows * columns), [rows, columns]).unwrap()
}

fn softmax<'a>(x: &Tensor<'a>) -> Tensor<'a> {
    let e = (x - x.max(keepdims(1))).exp();
    &e / e.sum(keepdims(1))
}

/// The mean of each inner element's neighbours.
fn stencil<'a>(u: &Tensor<'a>) -> Tensor<'a> {
    let vertical = u.index(s![..-2, 1..-1]) + u.index(s![2.., 1..-1]);
    (vertical + u.index(s![1..-1, ..-2]) + u.index(s![1..-1, 2..])) * 0.25
}

fn heat(mut u: Tensor<'_>, steps: usize) -> Tensor<'_> {
    (0..steps).for_each(|_| u.set(s![1..-1, 1..-1], stencil(&u)));
    u
}

/// Runs a program on the interpreter, and checks that it has the CPU's bits. Gives how many kernels
/// that launched, and how many it compiled.
#[track_caller]
fn run(rig: &Rig, program: impl Fn() -> Tensor<'static>) -> (usize, usize) {
    let before = (rig.launches(), rig.compiles());
    let [found, expected] = [Placement::Gpu, Placement::Cpu]
        .map(|placement| rig.gpu.on(placement).scope(|on| on.to_vec::<f32>(&program()).unwrap()));
    assert!(found == expected && rig.warnings.lock().is_empty());
    (rig.launches() - before.0, rig.compiles() - before.1)
}

fn stages(rig: &Rig, tensor: &Tensor<'_>) -> Vec<&'static str> {
    rig.gpu.plan(&[tensor]).unwrap().stages.iter().map(|stage| stage.name).collect()
}

#[test]
fn a_softmax_or_a_standardization_of_rows_is_one_stage() {
    let rig = Rig::interpreted(Engine::builder());
    for columns in [5, 100, 8192] {
        let x = matrix(3, columns);
        assert_eq!(stages(&rig, &softmax(&x)), ["rows"]);
        assert_eq!(stages(&rig, &((&x - x.mean(keepdims(1))) / x.std(keepdims(1)))), ["rows"]);
        assert_eq!(run(&rig, || softmax(&x)).0, 1);
    }
    rig.finish();
}

#[test]
fn the_steps_of_a_stencil_are_a_stage_each_and_share_a_kernel() {
    let rig = Rig::interpreted(Engine::builder());
    assert_eq!(stages(&rig, &heat(matrix(12, 16), 1)).len(), 1);
    assert_eq!(run(&rig, || heat(matrix(12, 16), 40)), (40, 1));
    rig.finish();
}

#[test]
fn a_stencil_takes_its_array_over_pcie_once() {
    let rig = Rig::interpreted(Engine::builder());
    let evaluate = |engine: &Engine| engine.evaluate(&[&heat(matrix(100, 100), 2)]).unwrap();
    let ((), profile) = rig.gpu.profile(evaluate).unwrap();
    assert_eq!(profile.transfers.iter().map(|transfer| transfer.bytes).sum::<usize>(), 40_000);
    assert!(profile.spans.iter().all(|span| span.phase != Phase::LinkAndKernel), "it was streamed");
    rig.finish();
}

#[test]
fn a_stencil_of_a_stencil_grows_linearly() {
    let rig = Rig::interpreted(Engine::builder());
    let nested = || (0..20).fold(matrix(64, 61), |u, _| stencil(&u));
    let (launches, compiles) = run(&rig, nested);
    assert!((10..=20).contains(&launches) && compiles <= 4, "{launches} of {compiles} kernels");
    rig.finish();
}

#[test]
fn a_view_copies_nothing() {
    let rig = Rig::interpreted(Engine::builder());
    let x = matrix(12, 16).reshape([3, 4, 16]).transpose([2, 0, 1]).index(s![..;-3, NewAxis, 1..]);
    rig.gpu.evaluate(&[&x]).unwrap();
    assert_eq!((rig.launches(), rig.fake.state().allocations.len()), (0, 0));
    assert_eq!(stages(&rig, &(x.flip(0).diagonal(0, [2, 3]) * 2).sum(..)).len(), 1);
    rig.finish();
}

#[test]
fn a_new_shape_compiles_nothing() {
    let rig = Rig::interpreted(Engine::builder());
    let programs: [fn(Tensor<'static>) -> Tensor<'static>; _] = [
        |x| softmax(&x),
        |x| heat(x, 1),
        |x| &x - x.mean(0),
        |x| x.cumsum(1).t() * 2,
        |x| x.matmul(&x.t()),
    ];
    for program in programs {
        assert_ne!(run(&rig, || program(matrix(20, 24))).1, 0);
        assert_eq!(run(&rig, || program(matrix(28, 44))).1, 0);
    }
    rig.finish();
}

#[test]
fn hundreds_of_views_fit_in_kernels() {
    let rig = Rig::interpreted(Engine::builder());
    let x = matrix(24, 25);
    let window = |at: usize| x.index(s![at / 20..at / 20 + 5, at % 20..at % 20 + 6]);
    let (launches, _) = run(&rig, || (1..400).fold(window(0), |sum, at| sum + window(at)));
    assert!(launches < 40, "{launches}");
    run(&rig, || (0..300).fold(x.clone(), |y, turn| (y.t().reshape([24, 25]) + turn).flip(0)));
    run(&rig, || (0..100).fold(x.clone(), |y, turn| y.roll(1, turn % 2)));
    rig.finish();
}

#[test]
fn a_long_loop_of_assignments_needs_few_kernels() {
    let rig = Rig::interpreted(Engine::builder());
    let rows = || {
        let mut x = matrix(300, 6);
        (1..300).for_each(|row| x.set(s![row], x.index(s![row - 1]) * 0.5 + x.index(s![row])));
        x
    };
    let elements = || {
        let mut x = matrix(30, 20);
        (0..600).for_each(|at| x.set(s![at % 30, at * 7 % 19], at));
        x
    };
    for (launches, compiles) in [run(&rig, rows), run(&rig, elements)] {
        assert!(launches <= 600 && compiles <= 16, "{launches} of {compiles} kernels");
    }
    rig.finish();
}

#[test]
fn a_transpose_may_have_many_axes() {
    let rig = Rig::interpreted(Engine::builder());
    let (first, last) = (Tensor::arange(1 << 24), (1 << 24) - 1);
    let reversed = first.reshape([2; 24]).t().ravel().index(s![..4]);
    let top =
        first.reshape([2; 24]).t().index(s![1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]).ravel();
    assert_eq!(rig.gpu.to_vec::<i64>(&top).unwrap()[1022..], [last - (1 << 23), last]);
    assert_eq!(rig.gpu.plan(&[&reversed]).unwrap().stages[0].placement, Placement::Gpu);
    let x = matrix(64, 64).reshape([2; 12]);
    run(&rig, || (x.t() + x.flip([1, 4, 7]) * x.moveaxis(3, 9)).sum([0, 5]));
    rig.finish();
}

#[test]
fn a_broadcast_that_is_only_reduced_is_not_stored() {
    let rig = Rig::interpreted(Engine::builder());
    let reductions: [fn(&Tensor<'static>, usize) -> Tensor<'static>; _] =
        [|x, axis| x.sum(axis), |x, axis| x.std(axis), |x, axis| x.argmin(axis)];
    for shape @ [rows, columns] in [[1 << 22, 9000], [1 << 22, 3000], [1 << 20, 1 << 20]] {
        let [down, across] = shape.map(|len| Tensor::random(1, [len], Dtype::F32));
        let distances = (down.expand_dims(1) - across).square().sqrt();
        for (reduce, axis) in reductions.iter().flat_map(|reduce| [(reduce, 0), (reduce, 1)]) {
            let plan = rig.gpu.plan(&[&reduce(&distances, axis)]).unwrap();
            let is_modest = |stage: &PlannedStage| {
                stage.len <= 1 << 26 || stage.len == rows * columns && stage.name != "map"
            };
            assert!(plan.stages.iter().all(is_modest), "{plan}");
        }
    }
    rig.finish();
}

#[test]
fn a_mean_and_a_deviation_of_columns_share_one_pass() {
    let (rig, x) = (Rig::interpreted(Engine::builder()), matrix(200, 40));
    let standardized = || (&x - x.mean(0)) / x.std(0);
    let plan = rig.gpu.plan(&[&standardized()]).unwrap();
    assert_eq!(plan.stages.iter().filter(|stage| stage.len == 8000).count(), 2, "{plan}");
    run(&rig, standardized);
    rig.finish();
}

#[test]
fn the_turns_of_a_loop_over_pairs_share_their_kernels() {
    let rig = Rig::interpreted(Engine::builder());
    let simulate = |turns: usize| {
        let (mut position, mut velocity) = (matrix(64, 3), matrix(64, 3) * 0.5);
        for _ in 0..turns {
            let offset = position.expand_dims(0) - position.expand_dims(1);
            velocity += (&offset / (offset.square().sum(keepdims(2)) + 1)).sum(1) * 0.01;
            position += &velocity;
        }
        position
    };
    run(&rig, || simulate(3));
    assert_eq!(run(&rig, || simulate(4)).1, 0);
    rig.finish();
}

#[test]
fn a_second_count_of_the_same_keys_takes_the_range_of_the_first() {
    let (rig, keys) = (Rig::interpreted(Engine::builder()), Tensor::arange(1000) % 7);
    let means = rig.gpu.scope(|_| {
        let sums = keys.bincount_weighted(&keys, 0);
        let launches = rig.launches();
        let counts = keys.bincount(0);
        assert_eq!(rig.launches(), launches);
        sums / counts
    });
    assert_eq!(rig.gpu.to_vec::<f64>(&means).unwrap(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    rig.finish();
}

#[test]
fn after_one_mean_by_group_the_next_uploads_its_keys_once() {
    const LEN: usize = 1 << 20;
    let rig = Rig::interpreted(Engine::builder());
    let weights = Tensor::scalar(0.5).broadcast_to([LEN]);
    let uploads = |groups: usize| {
        let keys = (0..LEN).map(|index| (index % groups) as u8).collect();
        let keys = Tensor::from_vec(keys, [LEN]).unwrap();
        let both = |_: &Engine| (keys.bincount_weighted(&weights, 0), keys.bincount(0));
        let ((sums, counts), profile) = rig.gpu.profile(|engine| engine.scope(both)).unwrap();
        assert_eq!(rig.gpu.to_vec(&sums), Ok(vec![(LEN / groups) as f64 / 2.0; groups]));
        assert_eq!(rig.gpu.to_vec(&counts), Ok(vec![(LEN / groups) as i64; groups]));
        profile.transfers.iter().filter(|transfer| transfer.bytes == LEN).count()
    };
    assert_eq!([uploads(2), uploads(4)], [2, 1]);
    rig.finish();
}
