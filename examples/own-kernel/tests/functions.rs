//! A function on elements gives what a plain loop over it gives, on every placement.

use breakeven::own::Function;
use breakeven::plan::Machine;
use breakeven::tensor::{Pad, keepdims};
use breakeven::{Combine, Engine, Order, Placement, Scan, Tensor, function, input, random};
use own_kernels::functions::{divides, escape, sinc};

static ESCAPE: Function<fn(f32, f32, u32) -> u32> = function!(escape);
static SINC: Function<fn(f64) -> f64> = function!(sinc);
static DIVIDES: Function<fn(u8, u64) -> bool> = function!(divides);

fn engine(placement: Placement) -> Engine {
    Engine::builder().machine(Machine::h100()).build().on(placement)
}

fn check_tensors(engine: &Engine) {
    let parts = Tensor::from_slice(&[1_u8, 2, 3, 4, 5, 6], [2, 3]).unwrap();
    let wholes = Tensor::from_slice(&[12_u32, 10], [2, 1]).unwrap();
    let even = DIVIDES.apply(&parts, &wholes);
    assert_eq!(engine.to_vec::<bool>(&even).unwrap(), [true, true, true, false, true, false]);
    assert!(DIVIDES.apply(&wholes, &parts).checked().is_err());

    // No element is zero, so a panic would come from padding, or from what lies past a row's end.
    let padded = DIVIDES.apply(&parts, 12).pad(&[[1, 0], [0, 2]], Pad::Constant(0.into()));
    assert_eq!(engine.to_vec::<i64>(&padded.count_nonzero(1)).unwrap(), [0, 3, 2]);
    let rows = parts.reshape([1, 6]).tile([3, 1]);
    let by_greatest = DIVIDES.apply(rows.max(keepdims(1)), DIVIDES.apply(&rows, 12));
    assert_eq!(engine.to_vec::<i64>(&by_greatest.count_nonzero(1)).unwrap(), [1; 3]);
}

fn check(engine: &Engine) {
    check_tensors(engine);
    let angles = [0.0, 0.5, -3.0, 1e13, -1e200];
    assert_eq!(engine.eval(SINC.call(input(&angles))).unwrap(), angles.map(sinc));

    let cpu = engine.on(Placement::Cpu);
    for len in [0, 1, 3, 5, 1023, 4097, 100_003] {
        let x = cpu.eval(3.0 * random::<f32>(1, len) - 2.0).unwrap();
        let y = cpu.eval(random::<f32>(2, len)).unwrap();
        let mut expected: Vec<u32> = x.iter().zip(&y).map(|(&x, &y)| escape(x, y, 50)).collect();
        let steps = ESCAPE.call(input(&x), input(&y), 50);
        assert_eq!(engine.eval(&steps).unwrap(), expected);
        assert_eq!(
            engine.sum(&steps).unwrap(),
            expected.iter().map(|&steps| u64::from(steps)).sum::<u64>()
        );
        let totals = engine.scan(&steps, Scan::Inclusive(Combine::Sum)).unwrap();
        assert_eq!(totals.last().copied().unwrap_or(0), expected.iter().sum::<u32>());

        // No element is zero, so a panic would come from what lies past the end.
        let parts = cpu.eval(random::<u8>(3, len + 1) % 7 + 1).unwrap();
        let even = DIVIDES.call(input(&parts[1..]), steps.cast());
        let pairs = expected.iter().zip(&parts[1..]);
        let kept: Vec<u32> = pairs
            .filter(|&(&steps, &parts)| divides(parts, steps.into()))
            .map(|(&steps, _)| steps)
            .collect();
        assert_eq!(engine.filter(&steps, even).unwrap(), kept);

        expected.sort();
        assert_eq!(engine.sort(&steps, Order::Ascending).unwrap(), expected);
    }
}

#[test]
fn on_the_cpu_and_placed() {
    check(&engine(Placement::Cpu));
    check(&engine(Placement::Auto));
}

#[test]
#[ignore = "needs a GPU"]
fn on_the_gpu_and_both() {
    check(&engine(Placement::Gpu));
    check(&engine(Placement::Both));
}

#[test]
#[should_panic(expected = "divide by zero")]
fn a_panic_on_the_cpu_reaches_the_caller() {
    let _ = engine(Placement::Cpu).count(DIVIDES.call(random::<u8>(4, 1 << 20), 12));
}
