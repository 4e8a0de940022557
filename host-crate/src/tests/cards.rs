//! Cards that are unlike an H100: slow `f64`, a display, less shared memory, or no use at all.

use std::time::Duration;

use super::{Rig, counting, settings};
use crate::driver::fake::{Card, Fake, Settings};
use crate::own::Shape;
use crate::plan::{Basis, Machine};
use crate::{Dtype, Engine, Error, Tensor, index, input, random};

/// Long arithmetic in one type, on no data.
fn heavy(dtype: Dtype, len: usize) -> Tensor<'static> {
    (0..20).fold(Tensor::from(random::<f32>(1, len)).cast(dtype), |x, _| x.exp().sin()).max(..)
}

#[test]
fn only_work_in_f64_is_priced_by_a_cards_rate_for_it() {
    let seconds = |card, dtype| {
        let rig = Rig::on(Machine::h100(), Settings { card, ..settings() }, Engine::builder());
        rig.gpu.start_gpu().unwrap();
        rig.auto.plan(&[&heavy(dtype, 1 << 26)]).unwrap().all_gpu_seconds.unwrap()
    };
    let slowdown = |dtype| seconds(Card::RTX_4060, dtype) / seconds(Card::H100, dtype);
    assert_eq!(slowdown(Dtype::F32), 1.0);
    assert!((12.0..17.0).contains(&slowdown(Dtype::F64)), "{}", slowdown(Dtype::F64));
}

#[test]
fn a_strong_processor_keeps_f64_from_a_consumer_card() {
    let rig = Rig::on(Machine::h100(), settings(), Engine::builder());
    let place = |card, dtype| {
        let plan = rig.auto.plan(&[&heavy(dtype, 1 << 30)]).unwrap();
        let plan = plan.for_machine(&Machine::h100().with_gpu(card).unwrap());
        plan.all_gpu_seconds.unwrap() < plan.all_cpu_seconds
    };
    assert_eq!([place("rtx4060", Dtype::F32), place("rtx4060", Dtype::F64)], [true, false]);
    assert!(place("v100", Dtype::F64));
}

#[test]
fn a_sum_of_f32_counts_its_additions_in_f64() {
    let mut machine = Machine::h100();
    machine.gpu.as_mut().unwrap().f64_operations_per_second = Some(1e9);
    let rig = Rig::on(machine, settings(), Engine::builder());
    let x = Tensor::from(random::<f32>(1, 1 << 24)).reshape([1 << 12, 1 << 12]);
    let seconds = |result: Tensor<'_>| rig.auto.plan(&[&result]).unwrap().all_gpu_seconds.unwrap();
    for (sum, greatest) in [(x.sum(..), x.max(..)), (x.sum(0), x.max(0)), (x.sum(1), x.max(1))] {
        assert!(seconds(sum) > 0.016 && seconds(greatest) < 0.001);
    }
}

/// The blocks of each launch of a map that may take 3.6 s on the fake's four multiprocessors.
fn grids_of_a_long_map(card: Card) -> Vec<u32> {
    let rig = Rig::with(Settings { card, ..Settings::default() }, Engine::builder());
    let long = (0..1000).fold(index(1 << 24).cast::<f32>(), |x, _| x.exp().sin());
    rig.gpu.eval_on_device(long).unwrap();
    rig.gpu.eval_on_device(index(1 << 20)).unwrap();
    let grids = rig.fake.state().grids.clone();
    rig.finish();
    grids
}

#[test]
fn a_display_gets_long_kernels_in_slices_and_short_ones_whole() {
    let [long, short] = grids_of_a_long_map(Card::H100)[..] else { panic!("a kernel was cut") };
    let sliced = grids_of_a_long_map(Card::RTX_4060);
    let (last, slices) = sliced.split_last().unwrap();
    assert_eq!((slices.iter().sum::<u32>(), *last), (long, short));
    assert!((30..50).contains(&slices.len()), "{slices:?}");
}

#[test]
fn a_failure_between_slices_never_gives_a_wrong_result() {
    let values = counting(0, 100_000);
    let sums = |failure| {
        let rig = Rig::interpreted(Engine::builder().longest_launch(Duration::ZERO));
        let resident = rig.gpu.upload(&values).unwrap();
        let before = rig.fake.state().calls.len();
        rig.fake.state().failure = failure;
        let sums = [(); 2].map(|()| rig.gpu.sum(input(&resident)));
        let calls = rig.fake.state().calls.clone();
        (
            sums,
            Vec::from_iter((before..calls.len()).filter(|&call| calls[call] == "cuLaunchKernel")),
        )
    };
    let (right, launches) = sums(None);
    assert!(launches.len() > 2 && right.iter().all(|sum| *sum == Ok(99_999 * 50_000)));
    let ([first, second], _) = sums(Some((launches[0], 999)));
    assert!(matches!(first, Err(Error::Kernel { .. })) && second == right[0]);
    assert!(
        sums(Some((launches[1], 999))).0.iter().all(|sum| matches!(sum, Err(Error::GpuLost(_))))
    );
}

#[test]
fn declared_shared_memory_counts_towards_the_limit() {
    const PTX: &str = ".version 6.0\n.target sm_70\n.address_size 64\n.visible .entry probe(\n.param .u64 array\n)\n\
        {\n.shared .align 4 .b8 table[32768];\n.reg .b32 %one;\nmov.u32 %one, 1;\nst.shared.u32 [table], %one;\nret;\n}\n";
    let rig = Rig::on_card(Card::T4, Engine::builder());
    let kernel = rig.gpu.load_kernel::<(*mut u32,)>(PTX, "probe").unwrap();
    let mut word = rig.gpu.upload(&[0]).unwrap();
    // SAFETY: it touches only its own table.
    let mut launch = |kibibytes: u32| unsafe {
        let shape = Shape::new(1, 1).with_shared_bytes(kibibytes << 10);
        (kernel.launch(&rig.gpu, shape, (&mut word,)).is_ok(), rig.fake.state().count("cuFuncSet"))
    };
    assert_eq!(
        [16, 32, 20, 32, 33].map(&mut launch),
        [(true, 0), (true, 1), (true, 1), (true, 1), (false, 2)]
    );
}

#[test]
fn the_errors_that_users_meet_name_a_remedy() {
    let remedies = [
        (34, "stubs"),
        (46, "nvidia-smi"),
        (221, "ptxjitcompiler"),
        (803, "reboot"),
        (804, "cuda-compat"),
    ];
    for (code, remedy) in remedies {
        let rig = Rig::new();
        rig.fake.state().failure = Some((0, code));
        let error = rig.gpu.start_gpu().unwrap_err().to_string();
        assert!(error.contains(remedy), "{error}");
    }
}

#[test]
fn a_profile_without_a_gpu_serves_until_one_starts() {
    let folder = tempfile::tempdir().unwrap();
    let engine_on = |settings| {
        Fake::install(settings).state().cache_folder = Some(folder.path().into());
        Engine::new()
    };
    let plan = |engine: &Engine| engine.plan(&[&heavy(Dtype::F32, 1 << 16)]).unwrap();
    let old = Settings { card: Card { capability: (6, 1), ..Card::H100 }, ..settings() };

    assert_eq!(plan(&engine_on(old)).basis, Basis::Assumed);
    let measured = engine_on(old).machine().unwrap();
    assert_eq!(plan(&engine_on(old)).basis, Basis::Measured);
    assert_eq!(engine_on(Settings { devices: 0, ..old }).machine(), Ok(measured));

    let upgraded = engine_on(settings());
    assert!(plan(&upgraded).all_gpu_seconds.is_some());
    upgraded.start_gpu().unwrap();
    assert_eq!(plan(&upgraded).basis, Basis::Assumed);
}

#[test]
fn measuring_times_a_kernel_that_no_cache_can_have() {
    let compiled = || {
        let fake = Fake::install(Settings::default());
        Engine::new().machine().unwrap();
        fake.state().compiled.clone()
    };
    let (first, second) = (compiled(), compiled());
    assert_eq!(second.iter().filter(|text| !first.contains(text)).count(), 3);
}
