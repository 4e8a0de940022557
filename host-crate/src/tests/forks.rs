//! A forked child, which has neither its parent's threads nor its GPU.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use super::{Rig, pipeline, samples, tensor};
use crate::{Engine, Error, NoGpu, Placement, Tensor};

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

#[test]
fn a_forked_child_computes_on_the_cpu() {
    // At the fork, another test's thread could be holding a lock.
    if std::env::var_os(IS_ALONE).is_none() {
        let mut alone = Command::new(std::env::current_exe().unwrap());
        alone.args(["a_forked_child_computes_on_the_cpu", "--nocapture"]).env(IS_ALONE, "1");
        let ended = alone.output().unwrap();
        return assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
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
