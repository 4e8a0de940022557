//! When `auto` starts the GPU, and what it does when there is none to use.

use super::{Rig, counting, settings};
use crate::driver::fake::{Card, Settings};
use crate::plan::Machine;
use crate::{Engine, Error, Order, Placement, input};

/// Past the size that goes to the CPU without a thought.
const LEN: usize = 1 << 20;

#[test]
fn a_small_job_never_touches_the_driver() {
    let rig = Rig::on(Machine::h100(), settings(), Engine::builder());
    for len in [1, 1000, LEN] {
        assert!(rig.auto.eval(input(&counting(0, len)) + 1).unwrap() == counting(1, len));
    }
    assert_eq!(rig.fake.state().calls, [""; 0]);
}

#[test]
fn a_job_that_repays_the_gpu_starts_it() {
    let (rig, data) = (Rig::new(), counting(0, LEN));
    let job = |engine: &Engine| assert!(engine.eval(input(&data) + 1).unwrap() == counting(1, LEN));
    // The CPU may finish the first one before the GPU is ready.
    job(&rig.auto);
    rig.auto.executor.wait_for_background();
    assert_eq!(rig.fake.state().count("cuDevicePrimaryCtxRetain"), 1);
    assert_ne!(rig.auto.profile(job).unwrap().1.decisions[0].placement, Placement::Cpu);
}

#[test]
fn an_unusable_gpu_is_one_warning_under_auto_and_an_error_under_gpu() {
    let unusable = [
        (Settings { installed: false, ..settings() }, 0, "driver is not installed"),
        (
            Settings { cuda_version: 10_020, ..settings() },
            0,
            "driver is too old (it lacks CUDA 11.4)",
        ),
        (
            Settings { lacks_streams: true, ..settings() },
            0,
            "driver is too old (it lacks cuStreamCreate)",
        ),
        (Settings { devices: 0, ..settings() }, 0, "sees no GPU"),
        (Settings { devices: 2, ..settings() }, 2, "no GPU number 2; the driver sees 2"),
        (
            Settings { card: Card { capability: (6, 1), ..Card::H100 }, ..settings() },
            0,
            "Fake GPU is too old: it has compute capability 6.1",
        ),
    ];
    let data = counting(0, LEN);
    for (settings, ordinal, cause) in unusable {
        let rig = Rig::with(settings, Engine::builder().device(ordinal));
        for _ in 0..3 {
            assert!(rig.auto.eval(input(&data) + 1).unwrap() == counting(1, LEN));
            rig.auto.executor.wait_for_background();
        }
        assert!(
            matches!(&rig.warnings.lock()[..], [warning] if warning.contains(cause)),
            "{:?}",
            rig.warnings
        );
        let refused = rig.gpu.eval(input(&data[..0]) + 1).unwrap_err();
        assert!(
            matches!(refused, Error::NoGpu(_)) && refused.to_string().contains(cause),
            "{refused}"
        );
        assert!(!rig.auto.pinned::<u8>(10).unwrap().is_pinned());
        rig.finish();
    }
}

#[test]
fn a_driver_that_will_not_start_is_no_gpu() {
    let rig = Rig::new();
    rig.fake.state().failure = Some((0, 803));
    let refused = rig.gpu.start_gpu().unwrap_err();
    assert!(
        matches!(refused, Error::NoGpu(_)) && refused.to_string().contains("reboot"),
        "{refused}"
    );
    assert!(!rig.auto.pinned::<u8>(10).unwrap().is_pinned());
}

#[test]
fn a_full_gpu_sends_a_sort_to_the_cpu() {
    let rig = Rig::with(Settings { memory: 100_000, ..settings() }, Engine::builder());
    let reversed: Vec<u32> = counting(0, 200_000).into_iter().rev().collect();
    assert!(rig.auto.sort(input(&reversed), Order::Ascending).unwrap() == counting(0, 200_000));
    assert!(
        matches!(&rig.warnings.lock()[..], [warning] if warning.contains("of GPU memory")),
        "{:?}",
        rig.warnings
    );
    assert!(matches!(
        rig.gpu.sort(input(&reversed), Order::Ascending),
        Err(Error::OutOfDeviceMemory { needed: 1_600_000.., .. })
    ));
}

#[test]
fn after_a_fault_device_data_is_lost_and_host_data_goes_to_the_cpu() {
    let (rig, data) = (Rig::new(), counting(0, LEN));
    let (on_device, pinned) = (rig.gpu.upload(&[1_u32]).unwrap(), rig.gpu.pin(&data).unwrap());
    rig.fake.state().fault = Some(700);

    assert!(rig.auto.eval(input(&pinned) + 1).unwrap() == counting(1, LEN));
    rig.auto.executor.wait_for_background();
    assert!(rig.auto.eval(input(&data) + 1).unwrap() == counting(1, LEN));
    assert!(
        matches!(&rig.warnings.lock()[..], [warning] if warning.contains("reached outside its memory"))
    );
    for lost in [
        rig.auto.download(&on_device),
        rig.auto.eval(input(&on_device) + 1),
        rig.gpu.eval(input(&data) + 1),
    ] {
        assert!(
            matches!(&lost, Err(error @ Error::GpuLost(_)) if error.to_string().contains("data on it is lost"))
        );
    }
    drop((on_device, pinned));
    rig.finish();
}
