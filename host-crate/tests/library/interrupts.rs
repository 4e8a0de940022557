//! Stopping long work on the CPU, as Ctrl-C does.

use breakeven::tensor::{NdArray, Sharing};
use breakeven::{Engine, Error, Placement, Tensor};

use crate::arrays::Theirs;
use crate::support::engine;

const LEN: usize = 1 << 20;

/// Each would take minutes.
fn endless() -> [Tensor<'static>; 2] {
    let x = Tensor::arange(1 << 18);
    let waves = (x.expand_dims(1) * &x).sin();
    [Tensor::arange(1 << 36).sin().sum(..), waves.max(1).sum(..)]
}

/// Runs `work` on an engine that has been interrupted.
fn interrupted<R>(engine: &Engine, work: impl FnOnce(&Engine) -> R) -> R {
    engine.interruptible(
        || true,
        |engine| {
            assert_eq!(engine.item::<f64>(&endless()[0]), Err(Error::Interrupted));
            work(engine)
        },
    )
}

#[test]
fn long_work_stops_when_the_caller_says_so() {
    let engine = engine(Placement::Cpu);
    for work in endless() {
        let outcome = engine.interruptible(|| true, |engine| engine.item::<f64>(&work));
        assert_eq!(outcome, Err(Error::Interrupted));
    }
}

#[test]
fn an_interrupted_tensor_can_be_evaluated_later() {
    let (engine, sums) = (engine(Placement::Cpu), Tensor::arange(LEN).cumsum(0));
    assert_eq!(interrupted(&engine, |engine| engine.evaluate(&[&sums])), Err(Error::Interrupted));
    let last = engine.interruptible(|| false, |engine| engine.item::<i64>(&sums.max(..)));
    assert_eq!(last, Ok((LEN * (LEN - 1) / 2) as i64));
}

#[test]
fn an_interrupt_reaches_no_other_thread() {
    let total = |engine: &Engine| engine.item::<i64>(&Tensor::arange(LEN).sum(..));
    let outcome = interrupted(&engine(Placement::Cpu), |engine| {
        std::thread::scope(|scope| scope.spawn(|| total(engine)).join().unwrap())
    });
    assert_eq!(outcome, Ok((LEN * (LEN - 1) / 2) as i64));
}

#[test]
fn an_interrupted_loan_ends_without_its_pending_writes() {
    let (engine, theirs) = (engine(Placement::Cpu), Theirs::new(LEN));
    let (x, old) = (theirs.share(&engine, Sharing::Lent), theirs.elements());
    let tripled = NdArray::compute(&engine, &[&x], |x| &x[0] * 3).unwrap();
    x.assign(&engine, (&tripled).into()).unwrap();

    assert_eq!(interrupted(&engine, |engine| x.give_back(engine)), Err(Error::Interrupted));
    assert!(theirs.elements() == old);
    x.assign(&engine, 1.into()).unwrap();
    assert!(theirs.elements() == vec![1; LEN]);
    assert_eq!(tripled.get(&engine, &[5]).unwrap().number(), 15.into());
}
