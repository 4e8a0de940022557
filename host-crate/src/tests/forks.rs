//! A forked child, which has neither its parent's threads nor its GPU.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::thread;

use super::prefetching::{UPLOAD, call, input, total};
use super::{Rig, pipeline, samples, tensor};
use crate::{Engine, Error, NoGpu, Placement, Tensor, fork};

const IS_ALONE: &str = "BREAKEVEN_TEST_FORKS";

/// Runs `work` in a forked child, which is killed if it hangs.
fn assert_passes_in_a_child(work: impl FnOnce()) {
    let mut status = 0;
    // SAFETY: the other threads are idle, and the child never returns.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            libc::_exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    assert_eq!(status, 0);
}

/// Runs a test in a process of its own, unless this is that. At a fork, another test's thread could be holding a lock.
fn has_passed_alone(test: &str) -> bool {
    if std::env::var_os(IS_ALONE).is_some() {
        return false;
    }
    let mut alone = Command::new(std::env::current_exe().unwrap());
    alone.args([test, "--nocapture"]).env(IS_ALONE, "1").env("RAYON_NUM_THREADS", "2");
    let ended = alone.output().unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    true
}

#[test]
fn a_forked_child_computes_on_the_cpu() {
    if has_passed_alone("a_forked_child_computes_on_the_cpu") {
        return;
    }
    let (rig, data) = (Rig::interpreted(Engine::builder()), samples(1 << 20));
    let on_all_threads = |engine: &Engine| engine.item::<f32>(&pipeline(&tensor(&data))).unwrap();
    let expected = on_all_threads(&rig.auto.on(Placement::Cpu));
    let resident = Tensor::arange(10_000) * 2;
    rig.gpu.evaluate(&[&resident]).unwrap();

    rig.auto.prepare_fork().unwrap();
    let driver_calls = || rig.fake.state().calls.len();
    let (calls_before, check) = (driver_calls(), || {
        assert_eq!(on_all_threads(&rig.auto), expected);
        assert_eq!(rig.auto.item::<i64>(&resident.max(..)), Ok(19_998));
        assert_eq!(rig.gpu.item::<i64>(&resident.min(..)), Err(Error::NoGpu(NoGpu::Forked)));
    });
    assert_passes_in_a_child(|| {
        check();
        assert_passes_in_a_child(check);
        assert_eq!(driver_calls(), calls_before);
    });
    assert_eq!(rig.gpu.item::<i64>(&resident.max(..)), Ok(19_998));
}

#[test]
fn a_child_can_write_an_input_that_was_being_prefetched() {
    if has_passed_alone("a_child_can_write_an_input_that_was_being_prefetched") {
        return;
    }
    let (rig, x) = (Rig::interpreted(Engine::builder()), input(0));
    for _ in 0..2 {
        call(&rig.gpu, &input(0), || {});
    }
    rig.fake.gate.close(UPLOAD);
    let fork_meanwhile = || {
        while !rig.fake.gate.holds_a_call() {
            thread::yield_now();
        }
        let fake = rig.fake.clone();
        thread::spawn(move || {
            // The upload goes on only once the fork has begun.
            while fork::hold_off().is_some() {
                thread::yield_now();
            }
            fake.gate.open();
        });
        assert_passes_in_a_child(|| {
            x.set(&rig.auto, &[0], 5.into()).unwrap();
            assert_eq!(call(&rig.auto, &x, || {}), total(0) + 5);
        });
    };
    assert_eq!(call(&rig.gpu, &x, fork_meanwhile), total(0));
}
