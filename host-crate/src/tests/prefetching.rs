//! A function's inputs are uploaded while it builds its program.

use std::sync::mpsc;

use super::faults::UNKNOWN_ERROR;
use super::{Rig, counting};
use crate::memory::DIRECT_BYTES;
use crate::tensor::{NdArray, Prefetch};
use crate::{Dtype, Engine, Placement, Tensor, parallel};

const LEN: usize = DIRECT_BYTES / size_of::<u32>() + 1;
pub(super) const UPLOAD: &str = "cuMemcpyHtoDAsync_v2";

pub(super) fn input(first: u32) -> NdArray {
    let x = Tensor::from_vec(counting(first, LEN), [LEN]).unwrap();
    NdArray::try_from(x).unwrap()
}

/// A function of two stages, which does `meanwhile` before it builds them.
pub(super) fn call(engine: &Engine, x: &NdArray, meanwhile: impl FnOnce()) -> u32 {
    let _prefetch = Prefetch::begin(engine, 0, &[x]);
    meanwhile();
    let reversed = x.to_tensor(engine).unwrap().flip(0).cumsum(0);
    engine.item(&reversed.max(..).cast(Dtype::U32)).unwrap()
}

/// Its result if `x` counts from `first`.
pub(super) fn total(first: u32) -> u32 {
    counting(first, LEN).into_iter().fold(0, u32::wrapping_add)
}

/// Runs `test` on a fake GPU that has started, with one other thread.
fn with_rig(test: impl FnOnce(&Rig) + Send) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    pool.install(|| {
        let rig = Rig::interpreted(Engine::builder());
        rig.gpu.executor.queue().unwrap();
        test(&rig);
        rig.finish();
    });
}

fn uploads(rig: &Rig) -> usize {
    rig.fake.state().count(UPLOAD)
}

/// It takes its jobs in the order in which they were spawned.
fn let_the_other_thread_finish() {
    let (sender, receiver) = mpsc::channel();
    parallel::spawn(move || sender.send(()).unwrap());
    receiver.recv().unwrap();
}

#[test]
fn a_later_call_uploads_before_it_has_a_program_and_not_again() {
    with_rig(|rig| {
        assert_eq!(call(&rig.gpu, &input(1), || assert_eq!(uploads(rig), 0)), total(1));
        let each = uploads(rig);
        for first in 2..5 {
            let due = first as usize * each;
            let has_uploaded = || {
                let_the_other_thread_finish();
                assert_eq!(uploads(rig), due);
            };
            assert_eq!(call(&rig.gpu, &input(first), has_uploaded), total(first));
            assert_eq!(uploads(rig), due);
        }
    });
}

#[test]
fn a_write_during_or_after_the_upload_is_seen() {
    with_rig(|rig| {
        call(&rig.gpu, &input(0), || {});
        for meanwhile in [let_the_other_thread_finish, std::thread::yield_now, || {}] {
            let x = input(0);
            let write = || {
                meanwhile();
                x.set(&rig.auto.on(Placement::Cpu), &[0], 5.into()).unwrap();
            };
            assert_eq!(call(&rig.gpu, &x, write), total(0) + 5);
            call(&rig.gpu, &input(0), || {});
        }
    });
}

#[test]
fn an_early_upload_that_fails_is_left_to_the_program() {
    with_rig(|rig| {
        call(&rig.gpu, &input(0), || {});
        rig.fake.gate.close(UPLOAD);
        let fail_the_next_call = || {
            while !rig.fake.gate.holds_a_call() {
                std::thread::yield_now();
            }
            let next = rig.fake.state().calls.len();
            rig.fake.state().failure = Some((next, UNKNOWN_ERROR));
            rig.fake.gate.open();
            let_the_other_thread_finish();
        };
        assert_eq!(call(&rig.gpu, &input(1), fail_the_next_call), total(1));
    });
}

#[test]
fn an_input_that_a_call_left_on_the_host_stays_there_in_the_next() {
    with_rig(|rig| {
        call(&rig.gpu, &input(0), || {});
        drop(Prefetch::begin(&rig.gpu, 0, &[&input(0)]));
        let (x, before) = (input(0), uploads(rig));
        let _prefetch = Prefetch::begin(&rig.gpu, 0, &[&x]);
        let_the_other_thread_finish();
        assert_eq!(uploads(rig), before);
    });
}
