//! The plans of whole programs, on made-up machines.

use super::{Rig, pipeline, samples, settings, tensor};
use crate::Placement::{self, Cpu, Gpu};
use crate::plan::{Basis, Machine, Plan};
use crate::profile::Phase;
use crate::{Dtype, Engine, EngineBuilder, Tensor};

const LEN: usize = 1 << 27;
const BYTES: u64 = 4 * LEN as u64;

/// Its pages are never touched.
fn large() -> Tensor<'static> {
    Tensor::from_vec(vec![0.0_f32; LEN], [LEN]).unwrap()
}

/// An H100 that is ready at once.
fn ready_h100() -> Machine {
    let mut machine = Machine::h100();
    let gpu = machine.gpu.as_mut().unwrap();
    (gpu.start_up_seconds, gpu.compile_seconds) = (1e-9, 1e-9);
    machine
}

fn plan(machine: Machine, builder: EngineBuilder, program: &Tensor<'_>) -> Plan {
    let rig = Rig::on(machine, settings(), builder);
    let plan = rig.auto.plan(&[program]).unwrap();
    assert_eq!(rig.fake.state().calls, [""; 0]);
    plan
}

fn places(plan: &Plan) -> Vec<Placement> {
    plan.stages.iter().map(|stage| stage.placement).collect()
}

#[test]
fn a_pipeline_uploads_once_and_downloads_nothing() {
    let plan = plan(ready_h100(), Engine::builder(), &pipeline(&large()));
    assert_eq!(places(&plan), [Gpu; 4], "{plan}");
    assert_eq!((plan.stages[0].uploaded_bytes, plan.pcie_bytes), (BYTES, BYTES), "{plan}");
    assert_eq!(Some(plan.seconds), plan.all_gpu_seconds);
    assert!(plan.seconds < plan.all_cpu_seconds / 3.0, "{plan}");
}

#[test]
fn a_pipeline_moves_what_its_plan_says() {
    let (rig, data) = (Rig::interpreted(Engine::builder()), samples(10_000));
    let run = |engine: &Engine| engine.item::<f32>(&pipeline(&tensor(&data))).unwrap();
    let expected = run(&rig.gpu);
    let (mean, profile) = rig.auto.profile(run).unwrap();
    let moved = |direction| -> usize {
        let transfers = profile.transfers.iter().filter(|each| each.direction == direction);
        transfers.map(|transfer| transfer.bytes).sum()
    };
    assert_eq!((mean, moved(Phase::Upload)), (expected, 40_000));
    assert!(moved(Phase::Download) < 100, "{:?}", profile.transfers);
    assert_eq!(profile.plan.unwrap().pcie_bytes, 40_000);
}

#[test]
fn behind_a_slow_link_the_cpu_reads_and_the_gpu_computes() {
    let mut machine = ready_h100();
    let gpu = machine.gpu.as_mut().unwrap();
    (gpu.upload_bandwidth, gpu.staged_upload_bandwidth) = (1e8, 1e8);
    let noise = Tensor::random(1, [LEN], Dtype::F32);
    let plan = plan(machine, Engine::builder(), &(noise * large().mean(..)).sin().exp().sum(..));
    assert_eq!((places(&plan), plan.pcie_bytes), (vec![Cpu, Gpu], 0), "{plan}");
    assert!(plan.seconds < plan.all_cpu_seconds.min(plan.all_gpu_seconds.unwrap()) / 2.0, "{plan}");
}

#[test]
fn a_sort_that_is_past_the_budget_stays_on_the_cpu() {
    let x = large();
    let plan = plan(ready_h100(), Engine::builder().device_budget(64 << 20), &pipeline(&x));
    assert_eq!((plan.stages[1].name, plan.stages[1].placement), ("sort", Cpu), "{plan}");
    assert_eq!(plan.all_gpu_seconds, None);
}

#[test]
fn a_plan_made_without_a_gpu_tells_whether_one_would_help() {
    let (program, without) = (pipeline(&large()), Machine { gpu: None, ..ready_h100() });
    let here = plan(without.clone(), Engine::builder(), &program);
    assert_eq!((places(&here), here.pcie_bytes), (vec![Cpu; 4], 0));
    assert_eq!((here.seconds, here.all_gpu_seconds), (here.all_cpu_seconds, None));

    let there = here.for_machine(&ready_h100());
    assert_eq!(there.stages, plan(ready_h100(), Engine::builder(), &program).stages);
    assert_eq!(there.basis, Basis::OtherMachine);
    assert_eq!(there.for_machine(&without).stages, here.stages);

    // One run does not repay a GPU that is slow to start, but the plan says what later ones gain.
    let mut slow = ready_h100();
    slow.gpu.as_mut().unwrap().start_up_seconds = 10.0;
    let once = here.for_machine(&slow);
    assert_eq!((places(&once), once.all_gpu_seconds), (vec![Cpu; 4], Some(there.seconds)));
    assert!(once.all_gpu_first_use_seconds > Some(10.0));
}
