//! Under `Auto`, the CPU works while the GPU starts and its kernels are compiled.

use super::{Rig, pipeline, samples, tensor};
use crate::driver::fake::Settings;
use crate::plan::Machine;
use crate::{Engine, Placement, Tensor};

const START_UP: &str = "cuDevicePrimaryCtxRetain";
const COMPILE: &str = "cuModuleLoadDataEx";

/// Only stages that the GPU could join midway, and enough work that the planner is asked.
fn sweeps<'a>(x: &Tensor<'a>) -> Tensor<'a> {
    let waves = (0..8).fold(x.clone(), |wave, _| (wave + x).sin());
    waves.filter(x.gt(0.5)).cumsum(0).mean(..)
}

/// Runs `program` until the driver's function `held` is called, and on while that call hangs.
fn run_past_the_gate(
    rig: &Rig,
    held: &'static str,
    program: for<'a> fn(&Tensor<'a>) -> Tensor<'a>,
) -> impl Fn() {
    let data = samples(20_000);
    let expected = rig.auto.on(Placement::Cpu).item::<f32>(&program(&tensor(&data))).unwrap();
    let run = move || assert_eq!(rig.auto.item::<f32>(&program(&tensor(&data))), Ok(expected));
    rig.fake.gate.close(held);
    assert!((0..2000).any(|_| (run(), rig.fake.gate.holds_a_call()).1), "the GPU was not wanted");
    (0..3).for_each(|_| run());
    assert!(rig.fake.gate.holds_a_call() && rig.launches() == 0);
    run
}

fn assert_nobody_waits(rig: impl Fn() -> Rig, program: for<'a> fn(&Tensor<'a>) -> Tensor<'a>) {
    for held in [START_UP, COMPILE] {
        let rig = rig();
        let run = run_past_the_gate(&rig, held, program);
        rig.fake.gate.open();
        rig.auto.executor.wait_for_background();
        let compiled_in_background = rig.compiles();
        // A short program is planned only now and then.
        assert!((0..100).any(|_| (run(), rig.launches() >= 3).1), "no launches after {held}");
        assert_eq!(rig.compiles(), compiled_in_background);
        assert_eq!(*rig.warnings.lock(), [""; 0]);
        drop(run);
        rig.finish();
    }
}

#[test]
fn sweeps_never_wait_however_slow_the_cpu() {
    assert_nobody_waits(|| Rig::interpreted(Engine::builder()), sweeps);
}

#[test]
fn a_sort_does_not_wait_for_a_gpu_that_only_many_would_repay() {
    let mut machine = Machine::h100();
    machine.cpu.operations_per_second = 1e8;
    let gpu = machine.gpu.as_mut().unwrap();
    (gpu.start_up_seconds, gpu.compile_seconds) = (0.01, 0.004);
    let rig = || Rig::on(machine.clone(), Settings::interpreted(), Engine::builder());
    assert_nobody_waits(rig, pipeline);
}

#[test]
fn a_sort_does_not_count_on_its_kernels_compiling_as_quickly_as_a_sum() {
    let (mut machine, data) = (Machine::h100(), samples(20_000));
    machine.cpu.operations_per_second = 1e3;
    let gpu = machine.gpu.as_mut().unwrap();
    (gpu.start_up_seconds, gpu.compile_seconds) = (1e-9, 1.0);
    let rig = Rig::on(machine, Settings::interpreted(), Engine::builder());
    let (sum, sorted) = (tensor(&data) + 1.0, tensor(&data).sort(0));
    let first_use = |of| rig.auto.plan(&[of]).unwrap().all_gpu_first_use_seconds.unwrap().round();
    let [of_sum, of_sort] = [&sum, &sorted].map(first_use);
    let elsewhere = || {
        let plan = rig.auto.plan(&[&tensor(&data).sort(0)]).unwrap();
        plan.for_machine(&Machine::h100()).all_gpu_first_use_seconds
    };
    let before = elsewhere();
    rig.gpu.to_vec::<f32>(&sorted).unwrap();
    assert_eq!(of_sum, 1.0);
    assert_eq!(elsewhere(), before, "a fresh process has compiled nothing");
    assert!(rig.compiles() > 0 && of_sort >= 5.0 * rig.compiles() as f64, "{of_sort} s");
    drop((sum, sorted));
    rig.finish();
}

#[test]
fn a_long_lived_engine_gives_up_waiting_for_the_compiler() {
    let mut machine = Machine::h100();
    machine.cpu.operations_per_second = 2e7;
    machine.gpu.as_mut().unwrap().compile_seconds = 0.05;
    let rig = Rig::on(machine, Settings::interpreted(), Engine::builder().long_lived(true));
    let run = run_past_the_gate(&rig, COMPILE, sweeps);
    (0..50).for_each(|_| run());
    assert!(rig.fake.gate.holds_a_call() && rig.launches() == 0);
    rig.fake.gate.open();
    rig.auto.executor.wait_for_background();
    assert!((0..100).any(|_| (run(), rig.launches() >= 3).1));
    drop(run);
    rig.finish();
}

#[test]
fn an_engine_can_be_dropped_meanwhile() {
    for held in [START_UP, COMPILE] {
        let rig = Rig::interpreted(Engine::builder());
        drop(run_past_the_gate(&rig, held, sweeps));
        let Rig { fake, auto, gpu, .. } = rig;
        drop((auto, gpu));
        assert!(fake.gate.holds_a_call());
        fake.gate.open();
        // The thread has the fake installed for as long as it lives.
        while std::sync::Arc::strong_count(&fake) > 2 {
            std::thread::yield_now();
        }
        assert!(fake.state().holds_nothing());
    }
}

#[cfg(unix)]
#[test]
fn an_exit_waits_for_the_call_in_progress_and_for_no_other() {
    use std::process::{Command, exit};
    use std::sync::{Arc, OnceLock};

    use crate::driver::fake::Fake;

    const IS_CHILD: &str = "BREAKEVEN_TEST_EXITS";
    const CLEAN: i32 = 40;
    static FAKE: OnceLock<Arc<Fake>> = OnceLock::new();

    extern "C" fn let_the_call_go_on() {
        FAKE.wait().gate.open();
    }
    /// Runs where the driver's libraries would be torn down.
    extern "C" fn report_compiles() {
        let compiles = FAKE.wait().state().count(COMPILE);
        // SAFETY: it only ends the process.
        unsafe { libc::_exit(CLEAN + compiles as i32 - 1) }
    }

    if std::env::var_os(IS_CHILD).is_none() {
        let child = Command::new(std::env::current_exe().unwrap())
            .arg("an_exit_waits_for_the_call_in_progress")
            .env(IS_CHILD, "1")
            .output()
            .unwrap();
        return assert_eq!(child.status.code(), Some(CLEAN), "{child:?}");
    }
    // The main thread would wait before any handler has run.
    let exiting = std::thread::spawn(|| {
        let rig = Rig::interpreted(Engine::builder());
        FAKE.get_or_init(|| rig.fake.clone());
        // SAFETY: the handlers take no arguments, and do not unwind. The later runs first.
        unsafe {
            libc::atexit(report_compiles);
            drop(run_past_the_gate(&rig, COMPILE, sweeps));
            libc::atexit(let_the_call_go_on);
        }
        exit(0)
    });
    exiting.join().unwrap()
}
