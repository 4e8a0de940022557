//! Eight threads on one array.

use breakeven::tensor::NdArray;
use breakeven::{Dtype, Engine, s};

use super::{EAGER_LEN, elements, plus};
use crate::support::{assert_same, needs_gpu};

on_every_placement!(no_write_to_a_row_of_ones_own_is_lost, no_reader_sees_half_of_a_write);

const THREADS: usize = 8;

/// Has each thread do `step` with its number and 1, 2, …, and gives the last of those.
fn take_steps(engine: &Engine, step: impl Fn(usize, i32) + Sync) -> i32 {
    let (steps, step) = (if needs_gpu(engine) { 3 } else { 40 }, &step);
    std::thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || (1..=steps).for_each(|number| step(thread, number)));
        }
    });
    steps
}

fn no_write_to_a_row_of_ones_own_is_lost(engine: &Engine) {
    for len in [5, EAGER_LEN / 4] {
        let x = NdArray::zeros(&[THREADS, len], Dtype::I32).unwrap();
        let steps = take_steps(engine, |thread, number| {
            let row = x.view(engine, &s![thread]).unwrap();
            row.assign(engine, (&plus(engine, &row, 1)).into()).unwrap();
            assert_eq!(row.get(engine, &[-1]).unwrap().number(), number.into());
            if thread == 0 {
                drop(x.export(engine).unwrap());
            }
        });
        assert_same(&elements(engine, &x), &vec![steps; THREADS * len]);
    }
}

fn no_reader_sees_half_of_a_write(engine: &Engine) {
    for len in [100, EAGER_LEN + 1] {
        let x = NdArray::zeros(&[len], Dtype::I32).unwrap();
        take_steps(engine, |thread, number| {
            x.assign(engine, (number * 100 + thread as i32).into()).unwrap();
            let seen = elements::<i32>(engine, &plus(engine, &x, 1));
            assert_same(&seen, &vec![seen[0]; len]);
        });
    }
}
