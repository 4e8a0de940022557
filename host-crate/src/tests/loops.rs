//! Long loops on tensors: bounded memory, few kernels, and no deep recursion.

use parking_lot::Mutex;

use super::Rig;
use crate::graph::LIVE_NODES;
use crate::{Engine, Placement, Tensor};

const STEPS: usize = 100_000;
const START: [u32; 5] = [1, 2, 3, 5, 8];

/// Far fewer than any of these loops makes.
const MOST_NODES: isize = 40_000;
const MOST_KERNELS: usize = 16;

/// A recursion over a thousand nodes would overflow its stack.
fn on_a_small_stack(work: impl FnOnce() + Send) {
    let builder = std::thread::Builder::new().stack_size(256 << 10);
    std::thread::scope(|scope| builder.spawn_scoped(scope, work).unwrap().join().unwrap());
}

fn owned(elements: [u32; 5]) -> Tensor<'static> {
    Tensor::from_vec(elements.to_vec(), [5]).unwrap()
}

/// A scalar of a step. Some are equal to their neighbours, which must not change the kernels.
fn odd(step: usize) -> u32 {
    (step as u32).wrapping_mul(0x9e37_79b9) >> 24 | 1
}

/// Runs `steps` turns of a loop on each device. `body` makes that turn of the state.
fn assert_loop<const N: usize>(
    steps: usize,
    body: impl Fn(&Engine, &mut [Tensor<'static>; N], usize) + Sync,
    reference: impl Fn(&mut [[u32; 5]; N], usize),
) {
    let mut expected = [START; N];
    (0..steps).for_each(|step| reference(&mut expected, step));
    for placement in [Placement::Auto, Placement::Gpu] {
        on_a_small_stack(|| {
            let rig = Rig::interpreted(Engine::builder());
            rig.auto.on(placement).scope(|engine| {
                let mut state = [START; N].map(owned);
                for step in 0..steps {
                    body(engine, &mut state, step);
                    assert!(LIVE_NODES.get() < MOST_NODES, "at step {step}");
                }
                assert_eq!(state.map(|x| engine.to_vec::<u32>(&x).unwrap()), expected);
            });
            assert_eq!(rig.launches() > 0, placement == Placement::Gpu);
            assert!(rig.compiles() <= MOST_KERNELS, "{} kernels", rig.compiles());
            let allocations = rig.fake.state().allocations.len();
            assert!(allocations < 2000, "{allocations} allocations");
            rig.finish();
        });
    }
}

fn affine(x: u32, step: usize) -> u32 {
    x.wrapping_mul(odd(step)).wrapping_add(odd(step / 2))
}

#[test]
fn with_changing_scalars() {
    assert_loop(
        STEPS,
        |_, [x], step| *x = &*x * odd(step) + odd(step / 2),
        |[x], step| *x = x.map(|x| affine(x, step)),
    );
}

#[test]
fn with_two_coupled_tensors() {
    assert_loop(
        STEPS / 2,
        |_, [x, y], step| {
            *x += &*y * odd(step);
            *y ^= &*x;
        },
        |[x, y], step| {
            for (x, y) in x.iter_mut().zip(y) {
                *x = x.wrapping_add(y.wrapping_mul(odd(step)));
                *y ^= *x;
            }
        },
    );
}

#[test]
fn with_a_reduction_in_its_body() {
    assert_loop(
        STEPS / 10,
        |_, [x], step| *x = (&*x * odd(step) + odd(step / 2)) + x.max(..) * 2_u32,
        |[x], step| {
            let twice = x.iter().max().unwrap().wrapping_mul(2);
            *x = x.map(|x| affine(x, step).wrapping_add(twice));
        },
    );
}

#[test]
fn that_looks_at_a_result_in_each_turn() {
    assert_loop(
        300,
        |engine, [x], step| {
            *x = &*x * odd(step) + odd(step / 2);
            engine.item::<u32>(&x.max(..)).unwrap();
        },
        |[x], step| *x = x.map(|x| affine(x, step)),
    );
}

#[test]
fn over_more_arrays_than_a_kernel_takes() {
    let array = |number: usize| START.map(|element| affine(element, number));
    let arrays = Mutex::new(Vec::new());
    assert_loop(
        STEPS / 2,
        |_, [x], step| {
            let mut arrays = arrays.lock();
            arrays.extend((step < 600).then(|| owned(array(step))));
            *x = &*x * 3_u32 + &arrays[step % 600];
            if step == STEPS / 2 - 1 {
                // Their copies on the device must not outlive it.
                arrays.clear();
            }
        },
        |[x], step| {
            for (x, added) in x.iter_mut().zip(array(step % 600)) {
                *x = x.wrapping_mul(3).wrapping_add(added);
            }
        },
    );
}

/// A chain that is too large to store, and so is not evaluated as it grows.
fn unstored_chain(finish: impl FnOnce(&Engine, Tensor<'static>) + Send) {
    let engine = Engine::builder().host_budget(16).build().on(Placement::Cpu);
    on_a_small_stack(|| {
        let step = |x, step| x * odd(step) + odd(step / 2);
        let x = engine.scope(|_| (0..STEPS / 2).fold(owned(START), step));
        assert!(LIVE_NODES.get() > STEPS as isize);
        finish(&engine, x);
        assert_eq!(LIVE_NODES.get(), 0);
    });
}

#[test]
fn a_chain_that_is_never_evaluated_is_dropped() {
    unstored_chain(|_, x| drop(x));
}

#[test]
fn a_chain_that_is_too_large_to_store_is_evaluated_at_once() {
    let expected = START.map(|x| (0..STEPS / 2).fold(x, affine));
    unstored_chain(|engine, x| {
        assert_eq!(engine.to_vec::<u32>(&x).unwrap(), expected);
    });
}
