//! Programs of several stages: what is planned for them, and what they take of the GPU.

use breakeven::plan::{Machine, Plan};
use breakeven::profile::Phase;
use breakeven::{Combine, Dtype, Engine, Placement, Scan, Tensor};

use crate::support::{engine, uniform};

/// Chains a map, a scan and a reduction over `len` elements of 4 bytes.
fn stream_under_budget(len: usize, budget: usize) {
    let data: Vec<u32> = (0..len).map(|i| (i as u32).wrapping_mul(2_654_435_761) >> 8).collect();
    let (mut running, mut expected) = (0_u32, 0_u64);
    for element in &data {
        running = running.wrapping_add(3 * element + 1);
        expected += u64::from(running);
    }

    let engine = Engine::builder().machine(Machine::h100()).device_budget(budget).build();
    let x = Tensor::from_slice(&data, [len]).unwrap();
    let total = (3 * x + 1).scan(Scan::Inclusive(Combine::Sum), 0).sum(0);
    let (found, profile) =
        engine.on(Placement::Gpu).profile(|gpu| gpu.item::<u64>(&total)).unwrap();
    assert_eq!(found.unwrap(), expected);

    let plan = profile.plan.unwrap();
    assert_eq!(places(&plan), [("scan", Placement::Gpu), ("reduction", Placement::Gpu)], "{plan}");
    let spans = |phase| profile.spans.iter().filter(move |span| span.phase == phase);
    assert_eq!(spans(Phase::Cpu).count(), 0);
    assert!(spans(Phase::Kernel).count() >= 2 * size_of_val(&*data) / budget);
    let blocks = spans(Phase::Allocate).filter(|span| span.label == "device memory");
    let blocks: Vec<_> = blocks.map(|span| span.bytes).collect();
    assert!(blocks.iter().max().is_some_and(|&largest| largest <= budget), "{blocks:?}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_map_a_scan_and_a_reduction_of_4_gib_run_under_a_budget_of_256_mib() {
    stream_under_budget(1 << 30, 256 << 20);
}

#[test]
#[ignore = "needs a GPU"]
fn a_map_a_scan_and_a_reduction_run_under_a_sixteenth_of_their_size() {
    stream_under_budget(1 << 20, 256 << 10);
}

/// Keeps the elements above π/2, sorts them, and takes the mean of their running sum.
fn four_steps<'a>(x: &Tensor<'a>) -> Tensor<'a> {
    x.filter(x.gt(std::f32::consts::FRAC_PI_2)).sort(0).cumsum(0).mean(0)
}

fn places(plan: &Plan) -> Vec<(&str, Placement)> {
    plan.stages.iter().map(|stage| (stage.name, stage.placement)).collect()
}

#[test]
fn four_steps_are_planned_with_one_upload() {
    // Planning reads no element, so these pages are never touched.
    let data = vec![0.0_f32; 1 << 27];
    let mean = four_steps(&Tensor::from_slice(&data, [data.len()]).unwrap());
    // A GPU that is ready from the start.
    let mut machine = Machine::h100();
    machine
        .gpu
        .iter_mut()
        .for_each(|gpu| (gpu.start_up_seconds, gpu.compile_seconds) = (1e-9, 1e-9));
    let plan = Engine::builder().machine(machine).build().plan(&[&mean]).unwrap();
    let names = ["filter", "sort", "scan", "reduction"];
    assert_eq!(places(&plan), names.map(|name| (name, Placement::Gpu)), "{plan}");
    assert_eq!(plan.stages[0].uploaded_bytes, 512 << 20);
    assert!(plan.pcie_bytes < (512 << 20) + 1024, "{plan}");
    assert_eq!(Some(plan.seconds), plan.all_gpu_seconds);
    assert!(plan.seconds < plan.all_cpu_seconds / 2.0, "{plan}");
    let of_stages: f64 = plan.stages.iter().map(|stage| stage.seconds).sum();
    assert!((of_stages / plan.seconds - 1.0).abs() < 1e-9, "{plan}");

    let text = plan.to_string();
    for words in ["4 stages", "512.0 MiB over PCIe", "Total", "All on the CPU", "All on the GPU"] {
        assert!(text.contains(words), "no {words:?} in:\n{text}");
    }
}

#[test]
fn four_small_steps_are_planned_on_the_cpu() {
    let mean = four_steps(&Tensor::random(1, [1000], Dtype::F32));
    let plan = engine(Placement::Auto).plan(&[&mean]).unwrap();
    assert!(plan.stages.iter().all(|stage| stage.placement == Placement::Cpu), "{plan}");
    assert_eq!((plan.stages.len(), plan.pcie_bytes), (4, 0));
    assert_eq!(plan.seconds, plan.all_cpu_seconds);
}

#[test]
#[ignore = "needs a GPU"]
fn only_the_input_of_four_steps_crosses_pcie() {
    let data = uniform(1, 50_000, 0.0..3.0);
    let mean = |engine: &Engine| {
        engine.item::<f32>(&four_steps(&Tensor::from_slice(&data, [data.len()]).unwrap())).unwrap()
    };
    // On the shared engine, another test that runs short of memory would evict this one's arrays.
    let (found, profile) = Engine::new().on(Placement::Gpu).profile(mean).unwrap();
    assert_eq!(found, mean(&engine(Placement::Cpu)));
    let moved: Vec<_> = profile.transfers.iter().map(|it| (it.direction, it.bytes)).collect();
    // The two summaries hold the selection's length and the mean.
    assert_eq!(moved, [(Phase::Upload, 200_000), (Phase::Download, 24), (Phase::Download, 24)]);
}
