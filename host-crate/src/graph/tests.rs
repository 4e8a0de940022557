//! How much work a schedule has, for graphs that use values more than once.

use kernels::ops::Op;

use super::{AnyExpr, Policy, Schedule, Statistic};
use crate::algorithms::scan::Scanner;
use crate::{Combine, Scan, input};

const DEPTH: usize = 60;

fn apply<'a, const N: usize>(op: Op, operands: [&AnyExpr<'a>; N]) -> AnyExpr<'a> {
    AnyExpr::apply(op, &operands.map(AnyExpr::clone)).unwrap()
}

/// The stages of `body` applied so many times, and the steps of all their programs.
fn work(depth: usize, body: impl Fn(&AnyExpr<'static>) -> AnyExpr<'static>) -> (usize, usize) {
    let root = (0..depth).fold(input(&[1.0_f64, 2.0]).into(), |x, _| body(&x));
    let policy = Policy { keeps_roots: true, keeps_held: false, most_stored_bytes: usize::MAX };
    let schedule = Schedule::new(&[root.node()], policy).unwrap();
    let steps = schedule.stages().map(|(_, stage)| stage.program.steps.len()).sum();
    (schedule.stages().count(), steps)
}

#[test]
fn a_value_that_one_stage_uses_twice_is_computed_once() {
    let body =
        |x: &AnyExpr<'static>| apply(Op::Add, [&apply(Op::Abs, [x]), &apply(Op::Mul, [x, x])]);
    assert_eq!(work(DEPTH, body), (1, 1 + 3 * DEPTH));
}

#[test]
fn values_that_several_stages_use_do_not_pile_up() {
    let centred = |x: &AnyExpr<'static>| apply(Op::Sub, [x, &x.reduce(Statistic::Mean)]);
    let integrated = |x: &AnyExpr<'static>| {
        let scanner = Scanner::new(Scan::Inclusive(Combine::Sum), x.dtype()).unwrap();
        let sums = AnyExpr::run(scanner, &[apply(Op::Abs, [x])], None, &[]).unwrap();
        apply(Op::Add, [&sums[0], &apply(Op::Mul, [x, x])])
    };
    for depth in [DEPTH, 10 * DEPTH] {
        for (stages, steps) in [work(depth, centred), work(depth, integrated)] {
            assert!(stages <= 2 * depth && steps <= 12 * depth, "{stages} stages, {steps} steps");
        }
    }
}
