//! Memory is reused, not rounded up, and given back.

use super::{Rig, counting, settings};
use crate::driver::fake::Settings;
use crate::{Engine, Error, input};

#[test]
fn a_dropped_vector_serves_the_next_and_nothing_is_filled() {
    let rig = Rig::new();
    let source = rig.gpu.upload(&counting(0, 33_000)).unwrap();
    for _ in 0..5 {
        drop(rig.gpu.eval_on_device(input(&source) + 1).unwrap());
    }
    let state = rig.fake.state();
    assert_eq!(state.allocations, [132_096; 2], "132,000 bytes round up to 512, and no further");
    assert_eq!(
        (state.count("cuMemset"), state.count("cuLaunch"), state.count("cuModuleLoad")),
        (0, 5, 1)
    );
}

#[test]
fn idle_memory_goes_back_when_the_device_is_full() {
    let rig = Rig::with(Settings { memory: 1 << 20, ..settings() }, Engine::builder());
    drop(rig.gpu.upload(&[0_u8; 200_000]).unwrap());
    assert!(rig.fake.state().device_bytes() >= 200_000);
    let large = rig.gpu.upload(&vec![0_u8; 1_000_000]).unwrap();
    let refused = rig.gpu.upload(&[0_u8; 100_000]).unwrap_err();
    assert!(
        matches!(refused, Error::OutOfDeviceMemory { needed: 100_352, available: 48_128 }),
        "{refused:?}"
    );
    drop(large);
    assert_eq!(
        rig.fake.state().device_bytes(),
        0,
        "more than a quarter of the device is never kept idle"
    );
    rig.finish();
}

#[test]
fn idle_memory_is_a_quarter_of_what_other_programs_leave() {
    let rig = Rig::new();
    let idle_after_a_round = |left_by_others| {
        rig.fake.state().settings.memory = left_by_others;
        for kib in [100, 120, 140, 160] {
            drop(rig.gpu.upload(&vec![0_u8; kib << 10]).unwrap());
        }
        rig.fake.state().device_bytes() >> 10
    };
    assert_eq!(idle_after_a_round(1200 << 10), 140 + 160);
    assert_eq!(idle_after_a_round(1 << 30), 100 + 120 + 140 + 160);
}

#[test]
fn pinned_memory_is_reused_as_zeros_and_trimmed_on_request() {
    let rig = Rig::new();
    rig.gpu.pinned::<u32>(5000).unwrap().fill(7);
    let again = rig.gpu.pinned::<u32>(5000).unwrap();
    assert!(again.is_pinned() && again.iter().all(|&element| element == 0));
    assert_eq!(rig.fake.state().count("cuMemHostRegister"), 1);
    drop(again);
    rig.gpu.trim();
    assert_eq!(rig.fake.state().pinned_bytes(), 0);
}

#[test]
fn a_naive_engine_allocates_and_copies_in_one_call_each() {
    let rig = Rig::with(settings(), Engine::builder().naive(true));
    for _ in 0..3 {
        drop(rig.gpu.upload(&counting(0, 1 << 20)).unwrap());
    }
    let calls = ["cuMemAlloc", "cuMemcpyHtoD", "cuMemFree", "cuMemHostRegister"];
    assert_eq!(calls.map(|call| rig.fake.state().count(call)), [3, 3, 3, 0]);
}

#[test]
fn a_vector_may_outlive_its_engine() {
    let rig = Rig::new();
    let (fake, on_device, pinned) =
        (rig.fake.clone(), rig.gpu.upload(&[1_u32]).unwrap(), rig.gpu.pin(&[2_u32]).unwrap());
    drop(rig);
    assert_eq!(*pinned, [2]);
    drop((on_device, pinned));
    assert!(fake.state().holds_nothing());
}

#[test]
fn absurd_sizes_are_errors() {
    let rig = Rig::new();
    assert!(matches!(rig.gpu.pinned::<u64>(usize::MAX), Err(Error::OutOfHostMemory(_))));
    assert!(matches!(rig.gpu.eval(crate::index(usize::MAX)), Err(Error::OutOfHostMemory(_))));
    assert!(matches!(
        rig.gpu.eval_on_device(crate::index(usize::MAX)),
        Err(Error::OutOfDeviceMemory { .. })
    ));
}
